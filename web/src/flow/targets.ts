/** Keeps the params that define the prediction problem equal on the nodes that learn from one table. */

import { dequal } from "dequal";
import type { Blocks } from "../api/types";
import { setParam } from "./edits";
import type { Flow, FlowNode } from "./types";
import { findNode, getSource } from "./wires";

const REQUIRED_PARAMS = ["target", "ignore"];
export const SHARED_PARAMS = [
  ...REQUIRED_PARAMS,
  "keep",
  "task",
  "positive_class",
  "target_transform",
];

export const findParam = (blockName: string, name: string, blocks: Blocks) =>
  blocks.get(blockName)?.params.find((param) => param.name === name);

export const hasSharedParams = (blockName: string, blocks: Blocks) =>
  REQUIRED_PARAMS.every((name) => findParam(blockName, name, blocks));

export const getModelPort = (node: FlowNode, blocks: Blocks) =>
  blocks.get(node.block)?.outputs.find((port) => port.type === "model")?.name;

/** Returns the id of the first node in the chain of table wires that ends at `node`. */
function findTableRoot(flow: Flow, node: FlowNode): string {
  const chain = new Set([node.id]);
  for (const id of chain) {
    const source = getSource(findNode(flow, id) ?? {}, "table");
    if (source) chain.add(source.node);
  }
  return [...chain].at(-1) as string;
}

/** Returns the other nodes with the shared params whose table has the same root as `node`'s. */
export function findPeers(flow: Flow, blocks: Blocks, node: FlowNode): FlowNode[] {
  if (!hasSharedParams(node.block, blocks)) return [];
  const root = findTableRoot(flow, node);
  const isPeer = (other: FlowNode) =>
    !other.bypass && hasSharedParams(other.block, blocks) && findTableRoot(flow, other) === root;
  return flow.nodes.filter((other) => other.id !== node.id && isPeer(other));
}

const getSortedValue = (node: FlowNode, name: string, blocks: Blocks) =>
  [node.params?.[name] ?? findParam(node.block, name, blocks)?.default ?? []].flat().sort();

/** Returns the shared params that the blocks of both nodes have, and whose values differ. */
export const getDifferingParams = (a: FlowNode, b: FlowNode, blocks: Blocks) =>
  SHARED_PARAMS.filter(
    (name) =>
      [a, b].every((node) => findParam(node.block, name, blocks)) &&
      !dequal(getSortedValue(a, name, blocks), getSortedValue(b, name, blocks)),
  );

/** Returns the peers that an edit of `node` also changes: those that agree with it now. */
export const findLinkedPeers = (flow: Flow, blocks: Blocks, node: FlowNode) =>
  findPeers(flow, blocks, node).filter((peer) => !getDifferingParams(node, peer, blocks).length);

/** Copies the shared params of the node `id` to `peers`. */
export function copySharedParams(flow: Flow, blocks: Blocks, id: string, peers: FlowNode[]): Flow {
  const node = findNode(flow, id);
  if (!node) return flow;
  let changed = flow;
  for (const peer of peers)
    for (const name of getDifferingParams(node, peer, blocks))
      changed = setParam(changed, peer.id, name, node.params?.[name]);
  return changed;
}

const mismatchCache = new WeakMap<FlowNode[], { blocks: Blocks; found: Map<string, FlowNode[]> }>();

/** Maps each model that agrees with no score on its table to those scores, and vice versa. */
export function findMismatches(flow: Flow, blocks: Blocks): Map<string, FlowNode[]> {
  const cached = mismatchCache.get(flow.nodes);
  if (cached?.blocks === blocks) return cached.found;
  const found = new Map<string, FlowNode[]>();
  const learning = flow.nodes.filter((node) => !node.bypass && hasSharedParams(node.block, blocks));
  for (const peers of Map.groupBy(learning, (node) => findTableRoot(flow, node)).values()) {
    const scores = peers.filter((node) => !getModelPort(node, blocks));
    const models = peers.filter((node) => getModelPort(node, blocks));
    for (const node of peers) {
      const others = scores.includes(node) ? models : scores;
      if (others.length && others.every((other) => getDifferingParams(node, other, blocks).length))
        found.set(node.id, others);
    }
  }
  mismatchCache.set(flow.nodes, { blocks, found });
  return found;
}
