import { addEdge, createVertex, layOutLayers } from "../flow/layering";
import type { Entry } from "./model";

/** As `.card` in views.css. */
export const CARD = { width: 172, height: 54 };
const LAYER_GAP = 54;
const GAP = 16;
const MIN_WRAPPED_ROWS = 10;

export type Point = { x: number; y: number };

/** Returns each entry's top left corner. A layer that is too tall wraps into several columns. */
export function layOutDiagram(entries: Entry[]): Map<number, Point> {
  const vertices = new Map(entries.map(({ id }) => [id, createVertex(CARD.height)]));
  for (const { id, sources = [] } of entries) {
    for (const source of sources) {
      const [from, to] = [vertices.get(source), vertices.get(id)];
      if (from && to) addEdge(from, to);
    }
  }
  layOutLayers([...vertices.values()], GAP);
  const layers = Object.values(Object.groupBy(vertices, ([, { column }]) => column)).map((layer) =>
    (layer ?? []).sort(([, a], [, b]) => a.centerY - b.centerY),
  );
  const maxRows = Math.max(MIN_WRAPPED_ROWS, Math.ceil(1.4 * Math.sqrt(entries.length)));
  const wraps = layers.some((layer) => layer.length > maxRows);
  const positions = new Map<number, Point>();
  let left = 0;
  for (const layer of layers) {
    const columnCount = Math.ceil(layer.length / maxRows);
    const rowCount = Math.ceil(layer.length / columnCount);
    layer.forEach(([id, { centerY }], index) => {
      // The columns are staggered, so that their cards do not look like a chain.
      const row = index / columnCount - rowCount / 2;
      const x = left + (index % columnCount) * (CARD.width + GAP);
      positions.set(id, { x, y: wraps ? row * (CARD.height + GAP) : centerY });
    });
    left += columnCount * (CARD.width + GAP) - GAP + LAYER_GAP * (wraps ? 2 : 1);
  }
  return positions;
}

/** Returns the SVG path of an edge between two cards. */
export function traceEdge(from: Point, to: Point): string {
  const [x, y, endY] = [from.x + CARD.width, from.y + CARD.height / 2, to.y + CARD.height / 2];
  const middle = (x + to.x) / 2;
  return `M${x} ${y}C${middle} ${y} ${middle} ${endY} ${to.x} ${endY}`;
}
