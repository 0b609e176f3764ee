import { connect, createNode } from "../flow/edits";
import { findFreePosition, getBoxes, getNodeBox, NODE_SIZE } from "../flow/geometry";
import { findParam, hasSharedParams, SHARED_PARAMS } from "../flow/targets";
import type { FlowNode, Point } from "../flow/types";
import { getBlocks } from "../state/catalog";
import { editFlow, getFlow } from "../state/document";
import { elementId, setSelection } from "../state/selection";
import { completeWire, getCompatiblePorts, type PendingWire } from "./pendingWire";
import { ensureVisible, focusElement, getVisibleBox } from "./viewport";

/** The drag data type of a node from the palette or the file list. */
export const NODE_DRAG_TYPE = "application/x-thinkgraph-node";

export type NewNode = Pick<FlowNode, "block" | "params">;

export const getDragProps = (node: NewNode) => ({
  draggable: true,
  onDragStart: ({ dataTransfer }: { dataTransfer: DataTransfer }) =>
    dataTransfer.setData(NODE_DRAG_TYPE, JSON.stringify(node)),
});

/** A flow mostly has one target, so a new node takes that of the others, and their shared params. */
function withTarget(fields: NewNode): NewNode {
  const needsTarget = getBlocks()
    .get(fields.block)
    ?.params.some(({ name, kind, required }) => name === "target" && kind === "column" && required);
  const [target, other] = new Set(getFlow().nodes.flatMap((node) => node.params?.target ?? []));
  if (!needsTarget || !target || other) return fields;
  const peer = getFlow().nodes.find(
    (node) => node.params?.target && hasSharedParams(node.block, getBlocks()),
  );
  const isShared = ([name]: [string, unknown]) =>
    SHARED_PARAMS.includes(name) && findParam(fields.block, name, getBlocks());
  const shared = hasSharedParams(fields.block, getBlocks())
    ? Object.entries(peer?.params ?? {}).filter(isShared)
    : [];
  return { ...fields, params: { target, ...Object.fromEntries(shared) } };
}

export const findFreePositionInView = (width: number, height: number) =>
  findFreePosition(getBoxes(getFlow(), getBlocks()), getVisibleBox(48), width, height);

/** Adds a node at `at` or at a free visible position, and connects `pending` to it if given. */
export function addNode(newNode: NewNode, at?: Point, pending?: PendingWire): FlowNode {
  const [flow, blocks, fields] = [getFlow(), getBlocks(), withTarget(newNode)];
  const { height } = getNodeBox({ id: "", ...fields, at: [0, 0] }, blocks);
  const position = at ?? findFreePositionInView(NODE_SIZE.width, height);
  const node = createNode(flow, fields.block, { ...fields, at: position });
  const { id } = node;
  const added = { ...flow, nodes: [...flow.nodes, node] };
  const [port] = pending ? getCompatiblePorts(pending, blocks.get(node.block)) : [];
  editFlow(() =>
    pending && port
      ? connect(added, blocks, completeWire(pending, { node: id, port: port.name }))
      : added,
  );
  setSelection([elementId.node(id)]);
  if (!at) ensureVisible(getNodeBox(node, blocks));
  focusElement(elementId.node(id));
  return node;
}
