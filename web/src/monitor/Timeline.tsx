import { Pause, Play } from "lucide-react";
import { type MouseEvent, useEffect, useMemo, useRef, useState, type WheelEvent } from "react";
import { useTheme } from "../state/preferences";
import { formatCount } from "../widgets/format";
import { IconButton } from "../widgets/IconButton";
import { formatSeconds, ROOT_ID } from "./model";
import { revealEntry, updateView, useMonitor, useRunTime } from "./store";
import {
  arrangeLanes,
  describeBar,
  getPixelsPerSecond,
  LABEL_WIDTH,
  paintTimeline,
  type TimeRange,
} from "./timelineDrawing";

const MIN_RANGE_SECONDS = 1e-5;
/** A replay takes the run's own time, within these bounds. */
const REPLAY_SECONDS = { min: 4, max: 20 };
const REPLAY_STEP_MS = 50;

/** What each worker ran when. The wheel zooms, and a click selects a node. */
export function Timeline() {
  const { run, tree, selectedId } = useMonitor();
  const [now, duration] = [useRunTime(), Math.max(useRunTime(false), MIN_RANGE_SECONDS)];
  const canvas = useRef<HTMLCanvasElement>(null);
  const [zoomedRange, setZoomedRange] = useState<TimeRange | null>(null);
  const [width, setWidth] = useState(0);
  const theme = useTheme();
  const lanes = useMemo(() => arrangeLanes(tree), [tree, run?.version]);
  const [from, to] = zoomedRange ?? [0, duration];

  useEffect(() => {
    const observer = new ResizeObserver(() => setWidth(canvas.current?.clientWidth ?? 0));
    observer.observe(canvas.current as HTMLCanvasElement);
    return () => observer.disconnect();
  }, []);
  useEffect(() => {
    if (canvas.current && width && theme)
      paintTimeline(canvas.current, tree, lanes, [from, to], now, selectedId);
  }, [tree, lanes, from, to, now, selectedId, width, theme]);

  const scale = getPixelsPerSecond(width, [from, to]);
  const getTime = (event: MouseEvent) => from + (event.nativeEvent.offsetX - LABEL_WIDTH) / scale;
  const findBar = (event: MouseEvent) => {
    const [time, y] = [getTime(event), event.nativeEvent.offsetY];
    const track = lanes.bars.filter(({ top, height }) => top <= y && y < top + height);
    const findWithin = (margin: number) =>
      track.find(({ start, end }) => start - margin <= time && time <= end + margin);
    return findWithin(0) ?? findWithin(2 / scale);
  };
  const zoomRange = (event: WheelEvent) => {
    const [time, factor] = [getTime(event), Math.exp(event.deltaY / 300)];
    const start = Math.max(0, time - (time - from) * factor);
    const end = Math.min(duration, time + (to - time) * factor);
    if (end - start >= MIN_RANGE_SECONDS)
      setZoomedRange(end - start < duration ? [start, end] : null);
  };

  const critical = lanes.bars.filter(({ top }) => top === lanes.labels[0]?.top);
  const hasCriticalPath = tree.getChildren(ROOT_ID).some((entry) => entry.isCritical);
  const criticalSeconds = critical.reduce((sum, { start, end }) => sum + end - start, 0);
  return (
    <section className="workers" aria-label="Timeline">
      <header>
        <h2>Timeline</h2>
        {hasCriticalPath && (
          <small>
            Critical path: {formatCount(critical.length, "node")}, {formatSeconds(criticalSeconds)}
          </small>
        )}
        <span className="spacer" />
        {run?.endTime !== null && <Replay duration={duration} />}
      </header>
      <canvas
        ref={canvas}
        role="img"
        aria-label={`Lanes: ${lanes.labels.map(({ text }) => text).join(", ")}`}
        style={{ height: lanes.height }}
        onWheel={zoomRange}
        onClick={(event) => {
          const bar = findBar(event);
          if (bar) revealEntry(bar.entry);
        }}
        onMouseMove={(event) => {
          const bar = findBar(event);
          event.currentTarget.title = bar ? describeBar(tree, bar) : "";
          event.currentTarget.style.cursor = bar ? "pointer" : "";
        }}
      />
    </section>
  );
}

function Replay({ duration }: { duration: number }) {
  const replayTime = useMonitor((state) => state.replayTime);
  const [isRequested, setRequested] = useState(false);
  const isPlaying = isRequested && replayTime !== null;
  useEffect(() => {
    if (!isPlaying) return;
    const speed = duration / Math.min(REPLAY_SECONDS.max, Math.max(REPLAY_SECONDS.min, duration));
    const [origin, startTime] = [useMonitor.getState().replayTime ?? 0, performance.now()];
    const timer = setInterval(() => {
      const time = origin + (speed * (performance.now() - startTime)) / 1000;
      updateView({ replayTime: time < duration ? time : null });
    }, REPLAY_STEP_MS);
    return () => clearInterval(timer);
  }, [isPlaying, duration]);
  return (
    <>
      <IconButton
        icon={isPlaying ? Pause : Play}
        label={isPlaying ? "Pause the replay" : "Replay"}
        onClick={() => {
          setRequested(!isPlaying);
          updateView({ replayTime: replayTime ?? 0 });
        }}
      />
      <input
        type="range"
        aria-label="Replay position"
        max={1000}
        value={(1000 * (replayTime ?? duration)) / duration}
        onChange={({ target }) => {
          const fraction = target.valueAsNumber / 1000;
          setRequested(false);
          updateView({ replayTime: fraction < 1 ? fraction * duration : null });
        }}
      />
    </>
  );
}
