/** Edits of what is selected on the canvas. */

import { findFreePositionInView } from "../canvas/addNode";
import { fitView, getCanvasElement, toFlowPoint, useEditing, view } from "../canvas/viewport";
import { autoLayout } from "../flow/autoLayout";
import {
  disconnect,
  getGroupMembers,
  removeItems,
  removeNodes,
  withCollection,
} from "../flow/edits";
import { createIdentity } from "../flow/identity";
import { getBlocks } from "../state/catalog";
import { editFlow, getFlow } from "../state/document";
import { elementId, getSelectedItems, parseElementIds, setSelection } from "../state/selection";
import { openWindow } from "../state/windows";

/** Opens a node's window, or starts typing in a note or a group's title. */
export function openItem(id: string) {
  const { nodes, wires } = parseElementIds([id]);
  if (nodes[0]) openWindow(nodes[0]);
  else if (!wires.length) useEditing.setState({ id });
}

export function selectAll() {
  const { nodes, notes = [] } = getFlow();
  setSelection([
    ...nodes.map((node) => elementId.node(node.id)),
    ...notes.map((note) => elementId.note(note.identity)),
  ]);
}

/** Deleting a group keeps its members, unless `withMembers` is set. */
export function deleteSelected({ withMembers = false } = {}) {
  const { nodes, notes, groups, wires } = getSelectedItems();
  if (withMembers) nodes.push(...getGroupMembers(getFlow(), groups));
  editFlow((flow) => {
    const withoutAnnotations = removeItems(removeItems(flow, "notes", notes), "groups", groups);
    const removed = new Set(nodes);
    const kept = wires.filter(({ from, to }) => !removed.has(from.node) && !removed.has(to.node));
    return removeNodes(kept.reduce(disconnect, withoutAnnotations), nodes);
  });
  setSelection([]);
  getCanvasElement().focus();
}

export function addNote() {
  const [{ notes = [] }, identity] = [getFlow(), createIdentity()];
  const at = view.pointer ? toFlowPoint(view.pointer) : findFreePositionInView(260, 120);
  editFlow(
    (flow) => ({ ...flow, notes: [...notes, { identity, text: "", at }] }),
    elementId.note(identity),
  );
  setSelection([elementId.note(identity)]);
  openItem(elementId.note(identity));
}

export function groupSelected() {
  const { nodes } = getSelectedItems();
  const others = withoutMembers(nodes);
  const identity = createIdentity();
  const id = elementId.group(identity);
  editFlow((flow) => ({ ...flow, groups: [...others, { identity, title: "Group", nodes }] }), id);
  setSelection([id]);
  openItem(id);
}

export function ungroupSelected() {
  const { nodes, groups } = getSelectedItems();
  const members = getGroupMembers(getFlow(), groups);
  editFlow((flow) => withCollection(flow, "groups", withoutMembers([...nodes, ...members])));
  setSelection(nodes.map(elementId.node));
}

const withoutMembers = (ids: string[]) =>
  (getFlow().groups ?? [])
    .map((group) => ({ ...group, nodes: group.nodes.filter((id) => !ids.includes(id)) }))
    .filter((group) => group.nodes.length);

export function autoLayoutFlow() {
  editFlow((flow) => autoLayout(flow, getBlocks()));
  fitView();
}
