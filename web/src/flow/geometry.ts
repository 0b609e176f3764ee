/** Sizes are computed from the flow alone, so that a large canvas never measures the DOM. */

import type { Block, Blocks, Param } from "../api/types";
import type { Flow, FlowNode, Note, Point } from "./types";
import { getOwnField } from "./wires";

export interface Box {
  x: number;
  y: number;
  width: number;
  height: number;
}

/** These must match canvas/nodes.css. */
export const NODE_SIZE = { width: 220, head: 38, port: 22, param: 20, gap: 6, foot: 42 };
export const GAP: Point = [70, 40];
const MAX_SHOWN_PARAMS = 3;

/** The params shown on a node: the required ones, then those that are set. */
export function getShownParams(node: Pick<FlowNode, "params" | "inputs">, block?: Block): Param[] {
  // A wire into a port of the same name overrides a param.
  const params = block?.params.filter((param) => !getOwnField(node.inputs, param.name)) ?? [];
  const changed = params.filter(
    (param) => !param.required && Object.hasOwn(node.params ?? {}, param.name),
  );
  return [...params.filter((param) => param.required), ...changed].slice(0, MAX_SHOWN_PARAMS);
}

export const getNodeHeight = (portRows: number, params: number) =>
  NODE_SIZE.head +
  2 * NODE_SIZE.gap +
  portRows * NODE_SIZE.port +
  params * NODE_SIZE.param +
  NODE_SIZE.foot;

export function getNodeBox(node: FlowNode, blocks: Blocks): Box {
  const block = blocks.get(node.block);
  const inputs = block?.inputs ?? Object.keys(node.inputs ?? {});
  const rows = Math.max(inputs.length, block?.outputs.length ?? 1);
  const height = getNodeHeight(rows, getShownParams(node, block).length);
  return { x: node.at[0], y: node.at[1], width: NODE_SIZE.width, height };
}

export function getNoteBox({ at: [x, y], size: [width, height] = [260, 120] }: Note): Box {
  return { x, y, width: Math.round(width), height: Math.round(height) };
}

export const getBoxes = (flow: Flow, blocks: Blocks): Box[] => [
  ...flow.nodes.map((node) => getNodeBox(node, blocks)),
  ...(flow.notes ?? []).map(getNoteBox),
];

export function getBoundingBox(boxes: Box[]): Box {
  if (!boxes.length) return { x: 0, y: 0, width: 0, height: 0 };
  const x = Math.min(...boxes.map((box) => box.x));
  const y = Math.min(...boxes.map((box) => box.y));
  const width = Math.max(...boxes.map((box) => box.x + box.width)) - x;
  return { x, y, width, height: Math.max(...boxes.map((box) => box.y + box.height)) - y };
}

/** The box of a group, with padding above its members for the title. */
export const getGroupBox = ({ x, y, width, height }: Box): Box => ({
  x: x - 20,
  y: y - 44,
  width: width + 40,
  height: height + 64,
});

export const boxesOverlap = (a: Box, b: Box, [marginX, marginY]: Point = [0, 0]) =>
  a.x < b.x + b.width + marginX &&
  b.x < a.x + a.width + marginX &&
  a.y < b.y + b.height + marginY &&
  b.y < a.y + a.height + marginY;

/** The first free position in `view`, in row-major order, or else below it. */
export function findFreePosition(occupied: Box[], view: Box, width: number, height: number): Point {
  const lastX = Math.max(view.x, view.x + view.width - width);
  for (let y = Math.round(view.y); ; y += GAP[1]) {
    const row = occupied.filter((box) => boxesOverlap(box, { ...view, y, height }, GAP));
    for (let x = Math.round(view.x); x <= lastX + 1; x += 10) {
      if (!row.some((box) => boxesOverlap(box, { x, y, width, height }, GAP))) return [x, y];
    }
  }
}
