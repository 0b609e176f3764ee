/** Parts of a flow, for copy and paste. */

import { findUniqueName, mapSources, renameNodes, withCollection } from "./edits";
import { createIdentity } from "./identity";
import type { Flow, Point } from "./types";
import { findNode } from "./wires";

/** Returns the given nodes and notes, with the groups whose members are all among them. */
export function extractFragment(flow: Flow, ids: string[], notes: string[]): Flow {
  const idSet = new Set(ids);
  return {
    format: flow.format,
    nodes: flow.nodes.filter((node) => idSet.has(node.id)),
    notes: flow.notes?.filter((note) => notes.includes(note.identity)),
    groups: flow.groups?.filter((group) => group.nodes.every((id) => idSet.has(id))),
  };
}

/** Appends a fragment under new ids and identities. Wires from outside it stay where `flow` has their source. */
export function withFragment(flow: Flow, fragment: Flow, [dx, dy]: Point): Flow {
  const taken = new Set([...flow.nodes, ...fragment.nodes].map((node) => node.id));
  // Drop wires before renaming, or a new id could capture a wire whose source is absent.
  const wired = fragment.nodes.map((node) =>
    mapSources(node, (from) => (taken.has(from.node) ? from : null)),
  );
  const names = new Map<string, string>();
  for (const { id } of fragment.nodes.filter((node) => findNode(flow, node.id))) {
    const stem = id.replace(/(?<=.)_\d+$/, "").slice(0, 90);
    const uniqueId = findUniqueName(stem, (name) => taken.has(name));
    taken.add(uniqueId);
    names.set(id, uniqueId);
  }
  const renew = <T>(item: T): T => ({ ...item, identity: createIdentity() });
  const translate = <T extends { at: Point }>(item: T): T => ({
    ...renew(item),
    at: [item.at[0] + dx, item.at[1] + dy],
  });
  const { nodes, notes = [], groups = [] } = renameNodes({ ...fragment, nodes: wired }, names);
  let result = { ...flow, nodes: [...flow.nodes, ...nodes.map(translate)] };
  result = withCollection(result, "notes", [...(flow.notes ?? []), ...notes.map(translate)]);
  return withCollection(result, "groups", [...(flow.groups ?? []), ...groups.map(renew)]);
}
