/** The timeline's bars, and how they are painted on a canvas. */

import { CRITICAL_COLOR, type Entry, formatSeconds, type RunTree, STATES } from "./model";

export const LABEL_WIDTH = 104;
const RIGHT_MARGIN = 14;
const AXIS_HEIGHT = 20;
const CRITICAL_HEIGHT = 22;
const MAX_TRACK_HEIGHT = 20;
const MAX_BODY_HEIGHT = 150;
const MAX_TRACKS_PER_WORKER = 24;

export interface Bar {
  entry: Entry;
  start: number;
  end: number;
  color: string;
  top: number;
  height: number;
}

export interface Lanes {
  bars: Bar[];
  labels: { text: string; top: number; height: number }[];
  height: number;
}

export type TimeRange = [from: number, to: number];

const compareNames = new Intl.Collator("en", { numeric: true }).compare;

/** Returns a lane for the critical path, and one for each worker. Overlapping bars are stacked. */
export function arrangeLanes(tree: RunTree): Lanes {
  const bars: Bar[] = [];
  const barsByWorker = new Map<string, Bar[]>();
  for (const entry of tree.entries.values()) {
    for (const [index, [start, end, worker, state]] of (entry.attempts ?? []).entries()) {
      const { color } = STATES[state];
      const bar = { entry, start, end: end ?? Infinity, color, top: 0, height: CRITICAL_HEIGHT };
      if (entry.isCritical && entry.parent === 0 && index + 1 === entry.attempts?.length)
        bars.push({ ...bar, color: CRITICAL_COLOR, top: AXIS_HEIGHT });
      if (entry.counts || worker === null) continue;
      if (!barsByWorker.get(worker)?.push(bar)) barsByWorker.set(worker, [bar]);
    }
  }
  const labels = bars.length
    ? [{ text: "critical path", top: AXIS_HEIGHT, height: CRITICAL_HEIGHT }]
    : [];
  let top = AXIS_HEIGHT + (bars.length ? CRITICAL_HEIGHT + 4 : 0);
  const lanes = [...barsByWorker]
    .sort(([a], [b]) => compareNames(a, b))
    .map(([text, own]) => ({ text, own, trackCount: assignTracks(own) }));
  const totalTracks = lanes.reduce((sum, lane) => sum + lane.trackCount, 0);
  const height = Math.min(MAX_TRACK_HEIGHT, MAX_BODY_HEIGHT / totalTracks);
  for (const { text, own, trackCount } of lanes) {
    for (const bar of own) bars.push(Object.assign(bar, { top: top + bar.top * height, height }));
    labels.push({ text, top, height: trackCount * height });
    top += trackCount * height;
  }
  return { bars, labels, height: Math.ceil(top) + 6 };
}

/** Sets each bar's `top` to the first track that is free, and returns the number of tracks. */
function assignTracks(bars: Bar[]): number {
  const ends: number[] = [];
  for (const bar of bars.sort((a, b) => a.start - b.start)) {
    // Event times are slightly late, so consecutive bars may overlap a little.
    const tolerance = Math.min((bar.end - bar.start) / 2, 0.02) + 2e-4;
    const free = ends.findIndex((end) => end <= bar.start + tolerance);
    bar.top = free >= 0 ? free : Math.min(ends.length, MAX_TRACKS_PER_WORKER - 1);
    ends[bar.top] = bar.end;
  }
  return ends.length;
}

export const getPixelsPerSecond = (width: number, [from, to]: TimeRange) =>
  (width - LABEL_WIDTH - RIGHT_MARGIN) / (to - from);

export function paintTimeline(
  canvas: HTMLCanvasElement,
  tree: RunTree,
  { bars, labels, height }: Lanes,
  range: TimeRange,
  now: number,
  selectedId: number | null,
): void {
  const [context, width] = [canvas.getContext("2d"), canvas.clientWidth];
  if (!context || width <= LABEL_WIDTH + RIGHT_MARGIN) return;
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  context.scale(devicePixelRatio, devicePixelRatio);
  const { color, borderColor, accentColor, fontFamily } = getComputedStyle(canvas);
  const scale = getPixelsPerSecond(width, range);
  const toX = (time: number) => LABEL_WIDTH + (time - range[0]) * scale;
  context.font = `500 10.5px ${fontFamily}`;
  context.textBaseline = "middle";

  const magnitude = 10 ** Math.floor(Math.log10(90 / scale));
  const step = magnitude * ([1, 2, 5].find((factor) => factor * magnitude * scale >= 90) ?? 10);
  const [unit, perSecond] = step < 0.1 && range[1] < 1 ? ["ms", 1000] : ["s", 1];
  for (let tick = Math.ceil(range[0] / step); tick * step <= range[1]; tick++) {
    const x = Math.round(toX(tick * step));
    context.fillStyle = borderColor;
    context.fillRect(x, 4, 1, height);
    context.fillStyle = color;
    if (x < width - 50)
      context.fillText(`${Number((tick * step * perSecond).toPrecision(9))} ${unit}`, x + 4, 10);
  }
  let labelBottom = 0;
  for (const label of labels) {
    const y = label.top + label.height / 2;
    if (y - 5 < labelBottom) continue;
    context.fillText(label.text.replace(/^tcp:\/\//, ""), 14, y, LABEL_WIDTH - 20);
    labelBottom = y + 6;
  }

  const paintedRight = new Map<string, number>();
  for (const bar of bars) {
    const end = Math.min(bar.end, range[1]);
    if (bar.end < range[0] || bar.start > range[1]) continue;
    const left = toX(Math.max(bar.start, range[0]));
    const [length, gap] = [Math.max(toX(end) - left - 0.6, 1), bar.height > 6 ? 1.5 : 0];
    const isSelected = bar.entry.id === selectedId;
    // Of many bars within one pixel, only the first is painted.
    const key = bar.top + bar.color;
    if (length === 1 && !isSelected && Math.abs(left - (paintedRight.get(key) ?? 0)) < 0.7)
      continue;
    paintedRight.set(key, left);
    context.globalAlpha = bar.start > now ? 0.25 : 1;
    context.fillStyle = bar.color;
    context.beginPath();
    context.roundRect(left, bar.top + gap, length, bar.height - 2 * gap, length > 6 ? 3 : 0);
    context.fill();
    if (isSelected) {
      [context.strokeStyle, context.lineWidth] = [accentColor, 2];
      context.stroke();
    }
    const text = length > 30 && bar.height >= 13 ? tree.getPath(bar.entry) : "";
    context.fillStyle = "#0c0e16";
    if (text && context.measureText(text).width < length - 8)
      context.fillText(text, left + 5, bar.top + bar.height / 2 + 0.5);
  }
  context.globalAlpha = 1;
  context.fillStyle = accentColor;
  if (now < range[1] && now >= range[0]) context.fillRect(toX(now) - 0.5, 2, 1.5, height);
}

export const describeBar = (tree: RunTree, { entry, start, end }: Bar) =>
  `${tree.getPath(entry)}${end === Infinity ? "" : ` · ${formatSeconds(end - start)}`}`;
