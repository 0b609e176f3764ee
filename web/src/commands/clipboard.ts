/** Copy and paste go through the system's clipboard, so they work across tabs and as text. */

import { parseJson, serializeJson } from "../api/json";
import { api } from "../api/routes";
import { ensureVisible, getVisibleBox, toFlowPoint, view } from "../canvas/viewport";
import { prepareFlow } from "../flow/autoLayout";
import { getGroupMembers } from "../flow/edits";
import { extractFragment, withFragment } from "../flow/fragment";
import { findFreePosition, getBoundingBox, getBoxes } from "../flow/geometry";
import type { Flow, Point } from "../flow/types";
import { getBlocks } from "../state/catalog";
import { editFlow, getFlow } from "../state/document";
import { elementId, getSelectedItems, setSelection } from "../state/selection";

/** The clipboard type of a fragment copied from a studio, which needs no validation. */
const FLOW_CLIPBOARD_TYPE = "application/x-thinkgraph-flow";

function getSelectedFragment(): Flow {
  const flow = getFlow();
  const { nodes, notes, groups } = getSelectedItems();
  const members = getGroupMembers(flow, groups);
  return extractFragment(flow, [...nodes, ...members], notes);
}

/** Inserts `fragment` at the pointer, or at the next free position. */
function insertFragment(fragment: Flow) {
  const [before, blocks] = [getFlow(), getBlocks()];
  const box = getBoundingBox(getBoxes(fragment, blocks));
  const [left, top]: Point = view.pointer
    ? toFlowPoint(view.pointer)
    : [getVisibleBox(48).x, getVisibleBox(48).y];
  const [x, y] = findFreePosition(
    getBoxes(before, blocks),
    { ...box, x: left, y: top },
    box.width,
    box.height,
  );
  editFlow((flow) => withFragment(flow, fragment, [x - box.x, y - box.y]));
  const { nodes, notes = [] } = getFlow();
  setSelection([
    ...nodes.slice(before.nodes.length).map((node) => elementId.node(node.id)),
    ...notes.slice(before.notes?.length).map((note) => elementId.note(note.identity)),
  ]);
  ensureVisible({ ...box, x, y });
}

export const duplicateSelected = () => insertFragment(getSelectedFragment());

/** Returns whether there was something to copy. */
export function copySelected(clipboard: DataTransfer): boolean {
  const fragment = getSelectedFragment();
  if (!fragment.nodes.length && !fragment.notes?.length) return false;
  for (const type of [FLOW_CLIPBOARD_TYPE, "text/plain"])
    clipboard.setData(type, serializeJson(fragment));
  return true;
}

export function paste(clipboard: DataTransfer) {
  const fragmentJson = clipboard.getData(FLOW_CLIPBOARD_TYPE);
  return fragmentJson
    ? insertFragment(parseJson(fragmentJson))
    : pasteText(clipboard.getData("text/plain"));
}

export async function pasteFromMenu() {
  const text = await navigator.clipboard.readText().catch(() => {
    throw new Error("The browser denied access to the clipboard. Paste with the keyboard instead.");
  });
  await pasteText(text);
}

async function pasteText(text: string) {
  if (!text.trimStart().startsWith("{")) throw new Error("The clipboard contains no nodes.");
  const { flow } = await api.parse("The pasted text", new Blob([text]));
  insertFragment(prepareFlow(flow, getBlocks()));
}
