/** Immutable edits. Each returns a new flow that shares its unchanged parts with the old one. */

import type { Blocks } from "../api/types";
import { createIdentity, getIdentity, withName } from "./identity";
import type { Endpoint, Flow, FlowNode, Wire } from "./types";
import { findNode, findPort, formatEndpoint, getSources, parseEndpoint } from "./wires";

/** Sets a field, or drops it where the value is undefined. */
export function withField<T extends object>(object: T, name: string, value: unknown): T {
  if (value !== undefined) return { ...object, [name]: value };
  return Object.fromEntries(Object.entries(object).filter(([key]) => key !== name)) as T;
}

/** Sets a field, or drops it if `collection` is empty: flow files omit empty collections. */
export const withCollection = <T extends object>(
  object: T,
  name: keyof T & string,
  collection: object,
) => withField(object, name, Object.keys(collection).length ? collection : undefined);

export function findUniqueName(
  stem: string,
  isTaken: (name: string) => boolean,
  separator = "_",
): string {
  let name = stem;
  for (let number = 2; isTaken(name); number++) name = `${stem}${separator}${number}`;
  return name;
}

export const updateNode = (flow: Flow, id: string, change: (node: FlowNode) => FlowNode): Flow => ({
  ...flow,
  nodes: flow.nodes.map((node) => (node.id === id ? change(node) : node)),
});

export const setParam = (flow: Flow, id: string, name: string, value: unknown) =>
  updateNode(flow, id, (node) =>
    withCollection(node, "params", withField(node.params ?? {}, name, value)),
  );

function withSources(node: FlowNode, port: string, sources: string[], many: boolean): FlowNode {
  const value = many && sources.length ? sources : sources[0];
  return withCollection(node, "inputs", withField(node.inputs ?? {}, port, value));
}

/** Maps the source of each wire into `node`. A wire that is mapped to null is removed. */
export function mapSources(
  node: FlowNode,
  replace: (from: Endpoint, port: string) => Endpoint | null,
) {
  let changed = node;
  for (const [port, value] of Object.entries(node.inputs ?? {})) {
    const old = getSources(node, port);
    const sources = old.flatMap((text) => {
      const from = parseEndpoint(text);
      const replacement = replace(from, port);
      return replacement === from ? text : replacement ? formatEndpoint(replacement) : [];
    });
    if (old.some((text, index) => text !== sources[index])) {
      changed = withSources(changed, port, sources, Array.isArray(value));
    }
  }
  return changed;
}

export function connect(flow: Flow, blocks: Blocks, { from, to }: Wire): Flow {
  const many = findPort(flow, blocks, to, "inputs")?.many ?? false;
  return updateNode(flow, to.node, (node) => {
    const kept = many ? getSources(node, to.port) : [];
    return withSources(node, to.port, [...new Set([...kept, formatEndpoint(from)])], many);
  });
}

export const disconnect = (flow: Flow, wire: Wire) =>
  updateNode(flow, wire.to.node, (node) =>
    mapSources(node, (from, port) =>
      port === wire.to.port && formatEndpoint(from) === formatEndpoint(wire.from) ? null : from,
    ),
  );

/** Renames each node that `names` maps to a name, and removes each that it maps to null. */
export function renameNodes(flow: Flow, names: Map<string, string | null>): Flow {
  const getNewId = (id: string) => (names.has(id) ? names.get(id) : id);
  const renameSource = (from: Endpoint) => {
    const node = getNewId(from.node);
    return node === from.node ? from : node ? { ...from, node } : null;
  };
  const nodes = flow.nodes.flatMap((node) => {
    const id = getNewId(node.id);
    return id ? mapSources(withName(node, id, getIdentity(node)), renameSource) : [];
  });
  const groups = (flow.groups ?? [])
    .map((group) => ({ ...group, nodes: group.nodes.flatMap((id) => getNewId(id) ?? []) }))
    .filter((group) => group.nodes.length);
  return withCollection({ ...flow, nodes }, "groups", groups);
}

export const removeNodes = (flow: Flow, ids: string[]) =>
  renameNodes(flow, new Map(ids.map((id) => [id, null])));

/** Bypasses the nodes, or clears the flag if all of them are bypassed. */
export function toggleBypass(flow: Flow, ids: string[]): Flow {
  const bypass = ids.every((id) => findNode(flow, id)?.bypass) ? undefined : true;
  const idSet = new Set(ids);
  const toggled = (node: FlowNode) =>
    idSet.has(node.id) ? withField(node, "bypass", bypass) : node;
  return { ...flow, nodes: flow.nodes.map(toggled) };
}

export function updateItem(flow: Flow, list: "notes" | "groups", identity: string, fields: object) {
  const items = flow[list]?.map((item) =>
    item.identity === identity ? { ...item, ...fields } : item,
  );
  return withField(flow, list, items);
}

export function removeItems(flow: Flow, list: "notes" | "groups", identities: string[]) {
  const items = flow[list]?.filter((item) => !identities.includes(item.identity));
  return withCollection(flow, list, items ?? []);
}

export const getGroupMembers = ({ groups = [] }: Flow, identities: string[]) =>
  groups.flatMap((group) => (identities.includes(group.identity) ? group.nodes : []));

/** Returns a node with a new identity, and an id from `stem` that `flow` does not use. */
export const createNode = (flow: Flow, stem: string, fields: Omit<FlowNode, "id">): FlowNode => ({
  ...fields,
  id: findUniqueName(stem, (id) => !!findNode(flow, id)),
  identity: createIdentity(),
});
