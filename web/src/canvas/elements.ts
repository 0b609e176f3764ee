/** Converts a flow to React Flow elements. Unchanged elements keep their identity. */

import { type Edge, type Node, type NodeHandle, Position } from "@xyflow/react";
import type { Block, Blocks, Port } from "../api/types";
import {
  type Box,
  getBoundingBox,
  getGroupBox,
  getNodeHeight,
  getNoteBox,
  getShownParams,
  NODE_SIZE,
} from "../flow/geometry";
import type { Flow, FlowNode, Group, Note, Wire } from "../flow/types";
import { findNode, findPort, formatEndpoint, getIncomingWires } from "../flow/wires";
import { elementId } from "../state/selection";
import { getTypeTint } from "../widgets/appearance";

const HANDLE_SIZE = 12;

export type BlockData = { node: FlowNode; block?: Block; inputs: Port[]; outputs: Port[] };
export type NoteData = { note: Note };
export type GroupData = { group: Group };

/** A block's ports, then those that only wires name, so that no wire is hidden. */
function withUnknownPorts(ports: Port[] = [], wired: Iterable<string> = []): Port[] {
  const unknown = [...wired].filter((name) => !ports.some((port) => port.name === name));
  return [...ports, ...unknown.map((name) => ({ name, type: "" }))];
}

function buildHandles(ports: Port[], type: "source" | "target"): NodeHandle[] {
  return ports.map((port, row) => ({
    id: encodeURIComponent(port.name),
    type,
    position: type === "source" ? Position.Right : Position.Left,
    x: (type === "source" ? NODE_SIZE.width : 0) - HANDLE_SIZE / 2,
    y: NODE_SIZE.head + NODE_SIZE.gap + (row + 0.5) * NODE_SIZE.port - HANDLE_SIZE / 2,
    width: HANDLE_SIZE,
    height: HANDLE_SIZE,
  }));
}

const toNodeGeometry = ({ x, y, width, height }: Box) => ({
  position: { x, y },
  width,
  height,
  measured: { width, height },
});

function buildBlockElement(
  node: FlowNode,
  block?: Block,
  wiredOutputs?: Set<string>,
): Node<BlockData> {
  const inputs = withUnknownPorts(block?.inputs, Object.keys(node.inputs ?? {}));
  const outputs = withUnknownPorts(block?.outputs, wiredOutputs);
  const height = getNodeHeight(
    Math.max(inputs.length, outputs.length),
    getShownParams(node, block).length,
  );
  return {
    id: elementId.node(node.id),
    type: "block",
    ariaLabel: `${block?.title ?? node.block} (${node.id})`,
    data: { node, block, inputs, outputs },
    handles: [...buildHandles(inputs, "target"), ...buildHandles(outputs, "source")],
    ...toNodeGeometry({ x: node.at[0], y: node.at[1], width: NODE_SIZE.width, height }),
  };
}

const buildNoteElement = (note: Note, index: number): Node<NoteData> => ({
  id: elementId.note(note.identity),
  type: "note",
  ariaLabel: `Note ${index + 1}`,
  data: { note },
  handles: [],
  ...toNodeGeometry(getNoteBox(note)),
});

function buildGroupElement(group: Group, members: Node[]): Node<GroupData> {
  const box = getBoundingBox(
    members.map(({ position, width = 0, height = 0 }) => ({ ...position, width, height })),
  );
  return {
    id: elementId.group(group.identity),
    type: "frame",
    ariaLabel: `Group ${group.title}`,
    data: { group },
    handles: [],
    zIndex: -1001, // Stays below the wires when selection lifts it by 1,000.
    style: { pointerEvents: "none" },
    ...toNodeGeometry(getGroupBox(box)),
  };
}

const buildWireElement = (id: string, { from, to }: Wire, type?: string): Edge => ({
  id,
  source: elementId.node(from.node),
  sourceHandle: encodeURIComponent(from.port),
  target: elementId.node(to.node),
  targetHandle: encodeURIComponent(to.port),
  ariaLabel: `Wire from ${formatEndpoint(from)} to ${formatEndpoint(to)}`,
  style: getTypeTint(type),
});

const haveSameItems = (a: unknown[], b: unknown[]) =>
  a.length === b.length && a.every((item, index) => item === b[index]);

const wireCache = new WeakMap<FlowNode, (Wire & { id: string })[]>();

function getWiresWithIds(node: FlowNode) {
  const wires =
    wireCache.get(node) ?? getIncomingWires(node).map((w) => ({ ...w, id: elementId.wire(w) }));
  wireCache.set(node, wires);
  return wires;
}

export function createElementBuilder() {
  let cache = new Map<string, { from: unknown[]; element: Node | Edge }>();
  let lastEdges: Edge[] = [];

  return (flow: Flow, blocks: Blocks, selection: Set<string>) => {
    const previousCache = cache;
    cache = new Map();

    function memoize<Element extends Node | Edge>(
      id: string,
      from: unknown[],
      build: () => Element,
    ) {
      const selected = selection.has(id);
      const old = previousCache.get(id);
      from.push(selected);
      const entry =
        old && haveSameItems(old.from, from) ? old : { from, element: { ...build(), selected } };
      cache.set(id, entry);
      return entry.element as Element;
    }

    const edges: Edge[] = [];
    const unknownOutputs = new Map<string, Set<string>>();
    for (const wire of flow.nodes.flatMap(getWiresWithIds)) {
      const { node, port } = wire.from;
      if (!findNode(flow, node) || cache.has(wire.id)) continue;
      const type = findPort(flow, blocks, wire.from, "outputs")?.type;
      if (!type)
        unknownOutputs.set(node, (unknownOutputs.get(node) ?? new Set<string>()).add(port));
      edges.push(memoize(wire.id, [type], () => buildWireElement(wire.id, wire, type)));
    }
    if (!haveSameItems(edges, lastEdges)) lastEdges = edges;

    const nodes = flow.nodes.map((node) => {
      const [block, unknownPorts] = [blocks.get(node.block), unknownOutputs.get(node.id)];
      const from = [node, block, ...(unknownPorts ?? [])];
      return memoize(elementId.node(node.id), from, () =>
        buildBlockElement(node, block, unknownPorts),
      );
    });
    const notes = (flow.notes ?? []).map((note, index) =>
      memoize(elementId.note(note.identity), [note, index], () => buildNoteElement(note, index)),
    );
    const groups = (flow.groups ?? []).flatMap((group) => {
      const members = group.nodes.flatMap(
        (id) => (cache.get(elementId.node(id))?.element as Node) ?? [],
      );
      if (!members.length) return [];
      return memoize(elementId.group(group.identity), [group, ...members], () =>
        buildGroupElement(group, members),
      );
    });
    return { nodes: [...groups, ...notes, ...nodes] as Node[], edges: lastEdges };
  };
}
