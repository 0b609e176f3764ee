import {
  Background,
  getViewportForBounds,
  ReactFlow,
  ReactFlowProvider,
  useReactFlow,
  useViewportStore,
  ViewportPortal,
} from "@xyflow/react";
import "@xyflow/react/dist/base.css";
import { Maximize } from "lucide-react";
import { type CSSProperties, useEffect, useEffectEvent, useState } from "react";
import { IconButton } from "../widgets/IconButton";
import { CARD, layOutDiagram, type Point, traceEdge } from "./diagramLayout";
import { CRITICAL_COLOR, type Entry, getState } from "./model";
import { NodeCard, useCardProps } from "./NodeCard";
import { updateView, useMonitor } from "./store";

const MIN_ZOOM = 0.01;
const MAX_FIT_ZOOM = 1.15;
/** Below this zoom, a card is a block of colour with only its name. */
const MIN_TEXT_ZOOM = 0.36;
const MIN_PREFIX_LENGTH = 12;

type EdgePaths = Record<"pending" | "done" | "active" | "critical" | "selected", string>;

/** A graph as layers of cards, from left to right. */
export function Diagram({ entries }: { entries: Entry[] }) {
  return (
    <ReactFlowProvider>
      <DiagramCanvas key={entries.length} entries={entries} />
    </ReactFlowProvider>
  );
}

function DiagramCanvas({ entries }: { entries: Entry[] }) {
  const [positions] = useState(() => layOutDiagram(entries));
  const [prefixLength] = useState(() => measureCommonPrefix(entries));
  const paths = useEdgePaths(entries, positions);
  const [isFitted, setFitted] = useState(true);
  const { selectedId, focusCount } = useMonitor();
  const getCardProps = useCardProps();
  const { setViewport, setCenter, viewportInitialized } = useReactFlow();
  const width = useViewportStore((state) => state.width);
  const height = useViewportStore((state) => state.height);
  const isZoomedOut = useViewportStore((state) => state.transform[2] < MIN_TEXT_ZOOM);
  const isReady = viewportInitialized && width > 0 && positions.size > 0;

  useEffect(() => {
    if (!isFitted || !isReady) return;
    const bounds = getBounds([...positions.values()]);
    setViewport(getViewportForBounds(bounds, width, height, MIN_ZOOM, MAX_FIT_ZOOM, "28px"));
  }, [isFitted, isReady, positions, width, height, setViewport]);

  const focusSelected = useEffectEvent(() => {
    const point = positions.get(selectedId ?? -1);
    if (!point || (isFitted && positions.size < 30)) return;
    setFitted(false);
    setCenter(point.x + CARD.width / 2, point.y + CARD.height / 2, { zoom: 0.9, duration: 300 });
  });
  useEffect(() => {
    if (focusCount && isReady) focusSelected();
  }, [focusCount, isReady]);

  return (
    <div
      className="view"
      style={{ "--critical": CRITICAL_COLOR } as CSSProperties}
      data-zoomed-out={isZoomedOut ? "" : undefined}
    >
      <ReactFlow
        minZoom={MIN_ZOOM}
        zoomOnDoubleClick={false}
        proOptions={{ hideAttribution: true }}
        onMove={(event) => event && setFitted(false)}
        onPaneClick={() => updateView({ selectedId: null })}
      >
        {!isZoomedOut && <Background color="var(--edge)" gap={22} />}
        <ViewportPortal>
          <Edges paths={paths} kinds={["pending", "done", "active"]} />
          {entries.map((entry) => (
            <NodeCard
              key={entry.id}
              {...getCardProps(entry)}
              prefixLength={prefixLength}
              position={positions.get(entry.id)}
            />
          ))}
          <Edges paths={paths} kinds={["critical", "selected"]} />
        </ViewportPortal>
      </ReactFlow>
      <IconButton className="fit" icon={Maximize} label="Fit" onClick={() => setFitted(true)} />
    </div>
  );
}

/** Returns the length of a long namespace that all names share, which the cards leave out. */
function measureCommonPrefix(entries: Entry[]): number {
  let prefix = entries.length > 1 ? (entries[0]?.name ?? "") : "";
  for (const { name } of entries) while (!name.startsWith(prefix)) prefix = prefix.slice(0, -1);
  const length = prefix.search(/[^.:/]*$/);
  return length >= MIN_PREFIX_LENGTH ? length : 0;
}

function getBounds(points: Point[]) {
  const [xs, ys] = [points.map(({ x }) => x), points.map(({ y }) => y)];
  const [x, y] = [Math.min(...xs), Math.min(...ys)];
  return {
    x,
    y,
    width: Math.max(...xs) - x + CARD.width,
    height: Math.max(...ys) - y + CARD.height,
  };
}

/** All edges of one kind are one path, so that thousands of edges are cheap to redraw. */
function useEdgePaths(entries: Entry[], positions: Map<number, Point>): EdgePaths {
  const { selectedId, replayTime } = useMonitor();
  const critical = entries.filter((entry) => entry.isCritical).map(({ id }) => id);
  const paths = { pending: "", done: "", active: "", critical: "", selected: "" };
  for (const entry of entries) {
    const state = getState(entry, replayTime);
    const criticalSource = critical[critical.indexOf(entry.id) - 1];
    for (const source of entry.sources ?? []) {
      const [from, to] = [positions.get(source), positions.get(entry.id)];
      let kind: keyof typeof paths = "done";
      if (source === selectedId || entry.id === selectedId) kind = "selected";
      else if (state === "running") kind = "active";
      else if (state === "waiting" || state === "skipped") kind = "pending";
      else if (source === criticalSource) kind = "critical";
      if (from && to) paths[kind] += traceEdge(from, to);
    }
  }
  return paths;
}

function Edges({ paths, kinds }: { paths: EdgePaths; kinds: (keyof EdgePaths)[] }) {
  return (
    <svg className="edges" aria-hidden="true">
      {kinds.map((kind) => (
        <path key={kind} className={kind} d={paths[kind]} />
      ))}
    </svg>
  );
}
