import { type Edge, type Node, ViewportPortal } from "@xyflow/react";
import { memo } from "react";

/** A drag repaints only the paths that contain a moved wire. */
const WIRES_PER_PATH = 50;

function getHandlePosition(node: Node | undefined, type: string, port?: string | null) {
  const handle = node?.handles?.find((item) => item.type === type && item.id === port);
  if (!node || !handle) return undefined;
  return { x: node.position.x + handle.x, y: node.position.y + handle.y };
}

const segmentCache = new WeakMap<Edge, { source?: Node; target?: Node; line: string }>();

function getSegment(edge: Edge, source?: Node, target?: Node): string {
  const cached = segmentCache.get(edge);
  if (cached && cached.source === source && cached.target === target) return cached.line;
  const from = getHandlePosition(source, "source", edge.sourceHandle);
  const to = getHandlePosition(target, "target", edge.targetHandle);
  const line = from && to ? `M${from.x} ${from.y}L${to.x} ${to.y}` : "";
  segmentCache.set(edge, { source, target, line });
  return line;
}

/** When zoomed out, wires are straight segments in a few SVG paths instead of components. */
export const OverviewWires = memo(({ nodes, edges }: { nodes: Node[]; edges: Edge[] }) => {
  const byId = new Map(nodes.map((node) => [node.id, node]));
  const batches = Map.groupBy(edges, (_, index) => Math.floor(index / WIRES_PER_PATH));
  return (
    <ViewportPortal>
      <svg className="overview-wires" aria-hidden="true">
        {[...batches].map(([index, batch]) => (
          <path
            key={index}
            d={batch
              .map((edge) => getSegment(edge, byId.get(edge.source), byId.get(edge.target)))
              .join("")}
          />
        ))}
      </svg>
    </ViewportPortal>
  );
});
