import type { Blocks, Port } from "../api/types";
import type { Endpoint, Flow, FlowNode, Wire } from "./types";

/** Reads a field whose name a user chose, and which may be "constructor" or "__proto__". */
export const getOwnField = <T>(fields: Record<string, T> | undefined, name: string) =>
  fields && Object.hasOwn(fields, name) ? fields[name] : undefined;

export const formatEndpoint = (end: Endpoint) => `${end.node}.${end.port}`;

/** A node's id may contain dots, but a port's name may not. */
export function parseEndpoint(text: string): Endpoint {
  const dot = text.includes(".") ? text.lastIndexOf(".") : text.length;
  return { node: text.slice(0, dot), port: text.slice(dot + 1) };
}

export const getSources = (node: Pick<FlowNode, "inputs">, port: string): string[] =>
  [getOwnField(node.inputs, port) ?? []].flat();

/** Returns the output that the first wire into `port` comes from. */
export const getSource = (node: Pick<FlowNode, "inputs">, port: string): Endpoint | undefined =>
  getSources(node, port).map(parseEndpoint)[0];

export const getIncomingWires = (node: Pick<FlowNode, "id" | "inputs">): Wire[] =>
  Object.keys(node.inputs ?? {}).flatMap((port) =>
    getSources(node, port).map((text) => ({
      from: parseEndpoint(text),
      to: { node: node.id, port },
    })),
  );

const indexes = new WeakMap<FlowNode[], Map<string, FlowNode>>();

export function findNode({ nodes }: Flow, id: string): FlowNode | undefined {
  if (!indexes.has(nodes)) indexes.set(nodes, new Map(nodes.map((node) => [node.id, node])));
  return indexes.get(nodes)?.get(id);
}

/** The given nodes, and all that they depend on. */
export function getUpstreamIds(flow: Flow, ids: string[]): Set<string> {
  const found = new Set(ids);
  for (const id of found) {
    const node = findNode(flow, id);
    for (const wire of node ? getIncomingWires(node) : []) found.add(wire.from.node);
  }
  return found;
}

export function findPort(
  flow: Flow,
  blocks: Blocks,
  end: Endpoint,
  side: "inputs" | "outputs",
): Port | undefined {
  const block = blocks.get(findNode(flow, end.node)?.block ?? "");
  return block?.[side].find((port) => port.name === end.port);
}

/** Returns the reason why the wire is invalid, or null if it is valid. */
export function validateWire(flow: Flow, blocks: Blocks, { from, to }: Wire): string | null {
  if (from.node === to.node) return "A node cannot be wired to itself.";
  const output = findPort(flow, blocks, from, "outputs");
  const input = findPort(flow, blocks, to, "inputs");
  if (output && input && output.type !== input.type) {
    return `“${to.port}” takes a wire of type ${input.type}, not ${output.type}.`;
  }
  if (getUpstreamIds(flow, [from.node]).has(to.node)) {
    return `That would create a cycle: ${from.node} already depends on ${to.node}.`;
  }
  return null;
}
