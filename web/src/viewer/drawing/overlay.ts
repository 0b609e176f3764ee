/** The 2D overlay: labels, and the lasso, and the hovered or selected nodes and edges. */

import { formatCell, type Network } from "../network.ts";
import type { Column } from "../scene.ts";
import type { ProjectedNode, Projection } from "./projection.ts";

export type Theme = { background: string; text: string; accent: string; font: string };
export type Emphasis = {
  hovered: number | null;
  selected: number | null;
  highlighted: Uint8Array | null;
  hoveredEdge: number | null;
  /** The selected path's nodes and edges, in order. */
  path: { nodes: number[]; edges: number[] } | null;
  /** The x and y of each vertex of the lasso being drawn. */
  lasso: number[];
};
type Box = { left: number; top: number; right: number; bottom: number };

const MAX_FOCUS_EDGES = 1500;
const MAX_WEIGHT_LABELS = 60;
const MAX_CANDIDATES = 1500;
const MAX_LABEL_LENGTH = 32;
const TYPICAL_LABEL_WIDTH = 55;
const PIXELS_PER_LABEL = 22_000;

export function drawFocus(
  context: CanvasRenderingContext2D,
  screen: Projection,
  network: Network,
  node: number,
  theme: Theme,
): void {
  const centre = screen.project(node, Infinity);
  if (!centre) return;
  context.strokeStyle = theme.accent;
  context.beginPath();
  let drawn = 0;
  for (const { other, outgoing } of network.getLinks(node)) {
    const end = screen.project(other, Infinity);
    if (end) traceEdge(context, outgoing ? centre : end, outgoing ? end : centre, network.directed);
    if (++drawn === MAX_FOCUS_EDGES) break;
  }
  context.lineWidth = drawn > 60 ? 0.8 : 1.4;
  context.globalAlpha = drawn > 60 ? 0.5 : 0.8;
  context.stroke();
  context.globalAlpha = 1;
  context.lineWidth = 2;
  context.beginPath();
  context.arc(centre.x, centre.y, centre.radius + 3, 0, 2 * Math.PI);
  context.stroke();
}

/** Draws `edges` in the accent colour, for a path or a hovered edge. */
export function drawEdges(
  context: CanvasRenderingContext2D,
  screen: Projection,
  network: Network,
  edges: number[],
  theme: Theme,
): void {
  context.beginPath();
  for (const edge of edges) {
    const [from, to] = projectEdge(screen, network, edge);
    if (from && to) traceEdge(context, from, to, network.directed);
  }
  context.strokeStyle = theme.accent;
  context.lineWidth = 2.5;
  context.stroke();
}

/** Writes the weight on each of `edges` that has room, and all attributes on the hovered one. */
export function drawEdgeLabels(
  context: CanvasRenderingContext2D,
  screen: Projection,
  network: Network,
  edges: number[],
  weights: Column | undefined,
  hoveredEdge: number | null,
  theme: Theme,
): void {
  const occupied: { x: number; y: number }[] = [];
  const drawLabel = (edge: number, text: string, isForced: boolean) => {
    const [from, to] = projectEdge(screen, network, edge);
    if (!from || !to || !text) return;
    // Off the middle, which has the arrow, so that two opposite edges get a label each.
    const [x, y] = [0.38 * from.x + 0.62 * to.x, 0.38 * from.y + 0.62 * to.y];
    const isShort = Math.hypot(to.x - from.x, to.y - from.y) < from.radius + to.radius + 30;
    const collides = occupied.some((box) => Math.abs(box.x - x) < 30 && Math.abs(box.y - y) < 15);
    if (!isForced && (isShort || collides)) return;
    occupied.push({ x, y });
    const { width } = context.measureText(text);
    context.fillStyle = theme.background;
    context.beginPath();
    context.roundRect(x - width / 2 - 4, y - 8, width + 8, 16, 8);
    context.fill();
    context.fillStyle = theme.accent;
    context.fillText(text, x - width / 2, y);
  };
  context.textBaseline = "middle";
  context.font = `600 11px ${theme.font}`;
  for (const edge of weights ? edges.slice(0, MAX_FOCUS_EDGES) : []) {
    if (occupied.length < MAX_WEIGHT_LABELS)
      drawLabel(edge, formatCell(weights?.values[edge]), false);
  }
  if (hoveredEdge !== null)
    drawLabel(hoveredEdge, network.describeEdge(hoveredEdge).slice(0, 120), true);
}

export function drawLasso(context: CanvasRenderingContext2D, lasso: number[], theme: Theme): void {
  context.beginPath();
  for (let offset = 0; offset < lasso.length; offset += 2) {
    context.lineTo(lasso[offset] ?? 0, lasso[offset + 1] ?? 0);
  }
  context.closePath();
  context.fillStyle = context.strokeStyle = theme.accent;
  context.lineWidth = 1.5;
  context.stroke();
  context.globalAlpha = 0.1;
  context.fill("evenodd");
  context.globalAlpha = 1;
}

function projectEdge(screen: Projection, { edges }: Network, edge: number) {
  return [0, 1].map((end) => screen.project(edges[2 * edge + end] ?? 0, Infinity));
}

function traceEdge(
  context: CanvasRenderingContext2D,
  from: ProjectedNode,
  to: ProjectedNode,
  arrow: boolean,
): void {
  const length = Math.hypot(to.x - from.x, to.y - from.y);
  if (length <= from.radius + to.radius) return;
  const [dx, dy] = [(to.x - from.x) / length, (to.y - from.y) / length];
  context.moveTo(from.x + dx * from.radius, from.y + dy * from.radius);
  context.lineTo(to.x - dx * to.radius, to.y - dy * to.radius);
  if (!arrow || length < 24) return;
  // Halfway along, where the arrows into one node do not pile up.
  const [x, y] = [(from.x + to.x) / 2, (from.y + to.y) / 2];
  context.moveTo(x - 6 * dx - 3 * dy, y - 6 * dy + 3 * dx);
  context.lineTo(x, y);
  context.lineTo(x - 6 * dx + 3 * dy, y - 6 * dy - 3 * dx);
}

/** Labels the hovered and selected nodes, then the highest-ranked visible ones that fit. */
export function drawLabels(
  context: CanvasRenderingContext2D,
  screen: Projection,
  network: Network,
  ranking: Iterable<number>,
  { hovered, selected, highlighted, path, hoveredEdge }: Emphasis,
  theme: Theme,
): void {
  const occupied: Box[] = [];
  const labeled = new Set<number>();
  let used = 0;
  context.textBaseline = "middle";
  context.lineJoin = "round";
  context.lineWidth = 3.5;
  context.strokeStyle = theme.background;
  context.fillStyle = theme.text;

  const drawLabel = (node: number, point: ProjectedNode, strong: boolean, spacing: number) => {
    const gap = point.radius + (strong ? 8 : 4);
    const [top, bottom] = [point.y - 8, point.y + 8];
    const collides = (left: number, right: number) =>
      occupied.some(
        (box) =>
          left < box.right + spacing &&
          right > box.left - spacing &&
          top < box.bottom + spacing &&
          bottom > box.top - spacing,
      );
    if (labeled.has(node) || (!strong && collides(point.x, point.x + gap))) return;
    const text = truncateLabel(network.getLabel(node));
    context.font = `${strong ? "650 13px" : "500 11.5px"} ${theme.font}`;
    const { width } = context.measureText(text);
    const left = point.x + gap + width < screen.width ? point.x + gap : point.x - gap - width;
    if (!strong && collides(left, left + width)) return;
    occupied.push({ left: Math.min(left, point.x - gap), right: left + width, top, bottom });
    labeled.add(node);
    used += Math.max(width / TYPICAL_LABEL_WIDTH, 1);
    context.globalAlpha = 0.8;
    context.strokeText(text, left, point.y);
    context.globalAlpha = 1;
    context.fillText(text, left, point.y);
  };

  const drawLabelsUpTo = (
    nodes: Iterable<number>,
    maxCount: number,
    spacing: number,
    mask = highlighted,
  ) => {
    let candidates = 0;
    for (const node of nodes) {
      const point = mask && !mask[node] ? null : screen.project(node);
      if (point) drawLabel(node, point, false, spacing);
      if (used >= maxCount || (point && ++candidates > MAX_CANDIDATES)) break;
    }
  };

  const edgeEnds =
    hoveredEdge === null ? [] : network.edges.subarray(2 * hoveredEdge, 2 * hoveredEdge + 2);
  for (const node of [
    hovered,
    selected,
    path?.nodes[0] ?? null,
    path?.nodes.at(-1) ?? null,
    ...edgeEnds,
  ]) {
    const point = node === null ? null : screen.project(node);
    if (node !== null && point) drawLabel(node, point, true, 0);
  }
  const capacity = (screen.width * screen.height) / PIXELS_PER_LABEL;
  if (hovered !== null) drawLabelsUpTo(network.getNeighbours(hovered), capacity / 2, 1, null);
  // A dense network gets fewer labels with more spacing, so that its shape stays visible.
  const isDense = network.count > 300 && selected === null && !path;
  drawLabelsUpTo(ranking, isDense ? capacity * 0.6 : capacity * 2, isDense ? 22 : 2);
}

function truncateLabel(text: string): string {
  const letters = [...text.slice(0, 4 * MAX_LABEL_LENGTH)];
  return letters.length > MAX_LABEL_LENGTH
    ? `${letters.slice(0, MAX_LABEL_LENGTH - 1).join("")}…`
    : text;
}
