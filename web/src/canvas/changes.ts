/** Turns what the user does on the canvas into edits of the flow. */

import type { EdgeChangeset, Node, NodeChangeset } from "@xyflow/react";
import { getGroupMembers, updateItem } from "../flow/edits";
import type { Flow, Point } from "../flow/types";
import { findNode } from "../flow/wires";
import { editFlow, getFlow } from "../state/document";
import { elementId, parseElementIds, setSelection, useSelection } from "../state/selection";

export function applySelection(changes: NodeChangeset | EdgeChangeset) {
  const toggles = [...changes].filter((change) => change.type === "select");
  if (!toggles.length) return;
  const ids = new Set(useSelection.getState().ids);
  for (const { id, selected } of toggles) ids[selected ? "add" : "delete"](id);
  setSelection(ids);
}

function withPositions(flow: Flow, nodes: Map<string, Point>, notes: Map<string, Point>): Flow {
  const moved = <T>(item: T, at?: Point) => (at ? { ...item, at } : item);
  const changed = { ...flow, nodes: flow.nodes.map((node) => moved(node, nodes.get(node.id))) };
  if (notes.size) changed.notes = flow.notes?.map((note) => moved(note, notes.get(note.identity)));
  return changed;
}

export function applyMoves(changes: NodeChangeset, elements: Node[]) {
  const flow = getFlow();
  const [nodes, notes] = [new Map<string, Point>(), new Map<string, Point>()];
  let dragging = false;
  for (const change of changes.getByType("position")) {
    if (!change.position) continue;
    dragging ||= !!change.dragging;
    const [x, y] = [Math.round(change.position.x), Math.round(change.position.y)];
    const items = parseElementIds([change.id]);
    for (const id of items.nodes) nodes.set(id, [x, y]);
    for (const identity of items.notes) notes.set(identity, [x, y]);
    for (const identity of items.groups) {
      const frame = elements.find((element) => element.id === elementId.group(identity))?.position;
      for (const id of getGroupMembers(flow, [identity])) {
        const at = findNode(flow, id)?.at;
        if (at && frame && !nodes.has(id))
          nodes.set(id, [at[0] + x - frame.x, at[1] + y - frame.y]);
      }
    }
  }
  if (!nodes.size && !notes.size) return;
  editFlow(
    () => withPositions(flow, nodes, notes),
    "move",
    dragging ? Number.POSITIVE_INFINITY : undefined,
  );
}

export function resizeNote(identity: string, size: Point) {
  const resized = (flow: Flow) =>
    updateItem(flow, "notes", identity, { size: size.map(Math.round) });
  editFlow(resized, "resize", Number.POSITIVE_INFINITY);
}
