import type { Blocks } from "../api/types";
import { type Box, GAP, getBoundingBox, getBoxes, getGroupBox, getNodeBox } from "./geometry";
import { assignIdentities, getIdentity } from "./identity";
import { addEdge, createVertex, layOutLayers, type Vertex } from "./layering";
import type { Flow, FlowNode, Group, Point, StoredFlow } from "./types";
import { getIncomingWires } from "./wires";

/** Nodes that are positioned together: a single node, or a group with its own inner layout. */
interface LayoutUnit {
  box: Box;
  vertex: Vertex;
  nodes: FlowNode[];
}

function createUnit(nodes: FlowNode[], blocks: Blocks, isGroup: boolean): LayoutUnit {
  const bounds = getBoundingBox(nodes.map((node) => getNodeBox(node, blocks)));
  const box = isGroup ? getGroupBox(bounds) : bounds;
  return { box, nodes, vertex: createVertex(box.height) };
}

function getWiresInPortOrder(node: FlowNode, blocks: Blocks) {
  const ports = blocks.get(node.block)?.inputs.map((port) => port.name) ?? [];
  return getIncomingWires(node).sort((a, b) => ports.indexOf(a.to.port) - ports.indexOf(b.to.port));
}

/** Lays the nodes out in columns along their wires, from the corner `[left, top]`. */
function arrangeNodes(
  nodes: FlowNode[],
  blocks: Blocks,
  [left, top]: Point,
  groups: Group[] = [],
): FlowNode[] {
  const groupById = new Map(groups.flatMap((group) => group.nodes.map((id) => [id, group])));
  const units = [...Map.groupBy(nodes, (node) => groupById.get(node.id) ?? node.id)].map(
    ([key, members]) =>
      typeof key === "string"
        ? createUnit(members, blocks, false)
        : createUnit(arrangeNodes(members, blocks, [0, 0]), blocks, true),
  );
  const vertexById = new Map(
    units.flatMap(({ nodes, vertex }) => nodes.map(({ id }) => [id, vertex])),
  );
  for (const { from, to } of nodes.flatMap((node) => getWiresInPortOrder(node, blocks))) {
    const [source, target] = [vertexById.get(from.node), vertexById.get(to.node)];
    if (source && target && source !== target) addEdge(source, target);
  }
  layOutLayers(
    units.map((unit) => unit.vertex),
    GAP[1],
  );

  const minY = Math.min(...units.map(({ vertex }) => vertex.centerY - vertex.height / 2));
  const positions = new Map<string, Point>();
  let x = left;
  for (const column of Object.values(
    Object.groupBy(units, ({ vertex }) => vertex.column),
  ) as LayoutUnit[][]) {
    for (const { box, vertex, nodes } of column) {
      const y = Math.round(top + vertex.centerY - vertex.height / 2 - minY);
      for (const { id, at } of nodes) positions.set(id, [x + at[0] - box.x, y + at[1] - box.y]);
    }
    x += Math.max(...column.map(({ box }) => box.width)) + GAP[0];
  }
  return nodes.map((node) => ({ ...node, at: positions.get(node.id) ?? node.at }));
}

/** Positions all nodes, with the notes in a row above them. */
export function autoLayout(flow: Flow, blocks: Blocks): Flow {
  const { x, y } = getBoundingBox(getBoxes(flow, blocks));
  if (!flow.notes?.length)
    return { ...flow, nodes: arrangeNodes(flow.nodes, blocks, [x, y], flow.groups) };
  const boxes = getBoxes({ ...flow, nodes: [] }, blocks);
  let next = x;
  const notes = flow.notes.map((note, index) => {
    const at: Point = [next, y];
    next += (boxes[index]?.width ?? 0) + GAP[1];
    return { ...note, at };
  });
  const below = y + Math.max(...boxes.map((box) => box.height)) + 2 * GAP[1];
  return { ...flow, notes, nodes: arrangeNodes(flow.nodes, blocks, [x, below], flow.groups) };
}

/**
 * Completes a file's identities and positions from `previous`, an earlier version of it.
 *
 * Nodes that have a position in neither are laid out below the others.
 */
export function prepareFlow(file: StoredFlow, blocks: Blocks, previous?: Flow): Flow {
  const stored = assignIdentities(file, previous);
  const positions = new Map(previous?.nodes.map((node) => [getIdentity(node), node.at]));
  const nodes = stored.nodes.map((node) =>
    node.at ? node : { ...node, at: positions.get(getIdentity(node)) },
  );
  const flow = { ...stored, nodes: nodes.filter((node): node is FlowNode => !!node.at) };
  const unpositioned = nodes
    .filter((node) => !node.at)
    .map((node) => ({ ...node, at: [0, 0] as Point }));
  if (!unpositioned.length) return flow;
  const { x, y, height } = getBoundingBox(getBoxes(flow, blocks));
  const positioned = arrangeNodes(
    unpositioned,
    blocks,
    [x, height && y + height + GAP[1]],
    flow.groups,
  ).values();
  return {
    ...flow,
    nodes: nodes.map((node) => (node.at ? node : positioned.next().value) as FlowNode),
  };
}
