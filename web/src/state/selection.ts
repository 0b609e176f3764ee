import { create } from "zustand";
import type { Endpoint, Wire } from "../flow/types";
import { findNode, formatEndpoint, parseEndpoint } from "../flow/wires";
import { getFlow } from "./document";

/** Canvas element ids. They are escaped, since React Flow uses them in CSS selectors. */
export const elementId = {
  node: (id: string) => encodeURIComponent(id),
  note: (identity: string) => `note/${encodeURIComponent(identity)}`,
  group: (identity: string) => `group/${encodeURIComponent(identity)}`,
  wire: ({ from, to }: Wire) =>
    `wire/${encodeURIComponent(formatEndpoint(from))}/${encodeURIComponent(formatEndpoint(to))}`,
};

/** Parses element ids into nodes, notes, groups and wires. */
export function parseElementIds(ids: Iterable<string>) {
  const items = {
    nodes: [] as string[],
    notes: [] as string[],
    groups: [] as string[],
    wires: [] as Wire[],
  };
  for (const id of ids) {
    const [kind = "", first, second = ""] = id.split("/").map(decodeURIComponent);
    if (first === undefined) items.nodes.push(kind);
    else if (kind === "wire")
      items.wires.push({ from: parseEndpoint(first), to: parseEndpoint(second) });
    else items[kind === "note" ? "notes" : "groups"].push(first);
  }
  return items;
}

export const useSelection = create(() => ({ ids: new Set<string>() }));

export const setSelection = (ids: Iterable<string>) => useSelection.setState({ ids: new Set(ids) });

/** The selected items, except nodes that an undo has removed since. */
export function getSelectedItems() {
  const items = parseElementIds(useSelection.getState().ids);
  return { ...items, nodes: items.nodes.filter((id) => findNode(getFlow(), id)) };
}

/** Keeps the selection on the nodes that `names` renames, and on their wires. */
export function renameSelected(names: Map<string, string>) {
  const rename = (end: Endpoint) => ({ ...end, node: names.get(end.node) ?? end.node });
  const { nodes, notes, groups, wires } = parseElementIds(useSelection.getState().ids);
  setSelection([
    ...nodes.map((id) => elementId.node(names.get(id) ?? id)),
    ...notes.map(elementId.note),
    ...groups.map(elementId.group),
    ...wires.map(({ from, to }) => elementId.wire({ from: rename(from), to: rename(to) })),
  ]);
}
