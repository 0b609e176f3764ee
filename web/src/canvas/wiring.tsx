/** Drawing wires with the pointer. */

import {
  type Connection,
  type ConnectionLineComponentProps,
  type Edge,
  type FinalConnectionState,
  getBezierPath,
  type ReactFlowProps,
} from "@xyflow/react";
import { create } from "zustand";
import type { Port } from "../api/types";
import { connect, disconnect } from "../flow/edits";
import type { Endpoint, Flow, Wire } from "../flow/types";
import { findNode, findPort, getSources, validateWire } from "../flow/wires";
import { getBlocks } from "../state/catalog";
import { editFlow, getFlow } from "../state/document";
import { setOverlay } from "../state/overlay";
import { parseElementIds } from "../state/selection";
import { showToast } from "../state/toasts";
import { getTypeTint } from "../widgets/appearance";
import { BlockSearch } from "./BlockSearch";
import { completeWire, getCompatiblePorts, type PendingWire } from "./pendingWire";

type Handle = { nodeId: string | null; id?: string | null; type: string | null };

/** The wire being dragged. Incompatible ports are dimmed while it is set. */
export const useWiring = create(() => ({ pending: null as PendingWire | null }));

const toEndpoint = (node?: string | null, port?: string | null): Endpoint => ({
  node: decodeURIComponent(node ?? ""),
  port: decodeURIComponent(port ?? ""),
});

const toWire = ({ source, sourceHandle, target, targetHandle }: Connection | Edge): Wire => ({
  from: toEndpoint(source, sourceHandle),
  to: toEndpoint(target, targetHandle),
});

function toPendingWire({ nodeId, id, type }: Handle): PendingWire {
  const [end, side] = [toEndpoint(nodeId, id), type === "source" ? "outputs" : "inputs"] as const;
  return { end, side, type: findPort(getFlow(), getBlocks(), end, side)?.type };
}

const getWireError = (wire: Wire) => validateWire(getFlow(), getBlocks(), wire);

function getHandlePairError(from: Handle, to: Handle): string | null {
  if (from.type === to.type) return "A wire runs from an output to an input.";
  return getWireError(completeWire(toPendingWire(from), toEndpoint(to.nodeId, to.id)));
}

/** An existing wire whose target end is being dragged. */
let detachedWire: Wire | null = null;

const withoutDetachedWire = (flow: Flow) => (detachedWire ? disconnect(flow, detachedWire) : flow);

function addWire(wire: Wire) {
  const reason = getWireError(wire);
  if (reason) showToast(reason, "error");
  else editFlow((flow) => connect(withoutDetachedWire(flow), getBlocks(), wire));
}

function dropOnNode(pending: PendingWire, id: string) {
  const node = findNode(getFlow(), id);
  if (!node || id === pending.end.node) return;
  const ports = getCompatiblePorts(pending, getBlocks().get(node.block));
  const isFree = (port: Port) => !getSources(node, port.name).length;
  const port = ports.find(isFree) ?? ports[0];
  if (port) return addWire(completeWire(pending, { node: id, port: port.name }));
  const sideName = pending.side === "outputs" ? "input" : "output";
  showToast(`${id} has no ${sideName} of type ${pending.type ?? "unknown"}.`, "error");
}

function onConnectEnd(event: MouseEvent | TouchEvent, state: FinalConnectionState) {
  useWiring.setState({ pending: null });
  const { isValid, fromHandle, toHandle } = state;
  if (isValid || !fromHandle) return;
  if (toHandle) {
    const unmoved = toHandle.nodeId === fromHandle.nodeId && toHandle.type === fromHandle.type;
    const reason = unmoved ? null : getHandlePairError(fromHandle, toHandle);
    return reason ? showToast(reason, "error") : undefined;
  }
  const { clientX: x, clientY: y } =
    "touches" in event ? (event.changedTouches[0] as Touch) : event;
  const below = document.elementFromPoint(x, y);
  const [node] = parseElementIds(
    [below?.closest<HTMLElement>(".react-flow__node-block")?.dataset.id ?? []].flat(),
  ).nodes;
  if (node) dropOnNode(toPendingWire(fromHandle), node);
  else if (detachedWire) editFlow(withoutDetachedWire);
  else if (below?.closest("#canvas"))
    setOverlay(<BlockSearch at={{ x, y }} pending={toPendingWire(fromHandle)} />);
}

function PendingWireLine(props: ConnectionLineComponentProps) {
  const { fromX, fromY, toX, toY, fromHandle, toHandle } = props;
  const [path] = getBezierPath({
    sourceX: fromX,
    sourceY: fromY,
    sourcePosition: props.fromPosition,
    targetX: toX,
    targetY: toY,
    targetPosition: props.toPosition,
  });
  const isOtherNode = toHandle && toHandle.nodeId !== fromHandle.nodeId;
  const reason = isOtherNode && getHandlePairError(fromHandle, toHandle);
  return (
    <g
      className="pending-wire"
      data-invalid={!!reason}
      style={getTypeTint(toPendingWire(fromHandle).type)}
    >
      <path d={path} />
      {reason && (
        <foreignObject x={toX - 130} y={toY + 16} width={260} height={90}>
          <p className="wire-error">{reason}</p>
        </foreignObject>
      )}
    </g>
  );
}

export const wiringProps: ReactFlowProps = {
  connectionLineComponent: PendingWireLine,
  connectOnClick: false,
  defaultEdgeOptions: { reconnectable: "target" },
  isValidConnection: (connection) => !getWireError(toWire(connection)),
  onConnectStart: (_, { nodeId, handleId, handleType }) =>
    useWiring.setState({ pending: toPendingWire({ nodeId, id: handleId, type: handleType }) }),
  onConnect: (connection) => addWire(toWire(connection)),
  onConnectEnd,
  onReconnectStart: (_, edge) => {
    detachedWire = toWire(edge);
  },
  onReconnect: (_, connection) => addWire(toWire(connection)),
  onReconnectEnd: () => {
    detachedWire = null;
  },
};
