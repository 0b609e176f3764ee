import { Handle, type Node, type NodeProps, Position } from "@xyflow/react";
import { AppWindow, Play } from "lucide-react";
import { memo } from "react";
import type { Port } from "../api/types";
import { getShownParams } from "../flow/geometry";
import { findMismatches } from "../flow/targets";
import { getBlocks } from "../state/catalog";
import { useDocument } from "../state/document";
import { getNodeState, type NodeState, type Report, useReport } from "../state/reports";
import { run } from "../state/runs";
import { catchAndToast } from "../state/toasts";
import { openWindow } from "../state/windows";
import { getGroupTint, getTypeTint } from "../widgets/appearance";
import { BlockIcon } from "../widgets/BlockIcon";
import { formatDuration, formatValue } from "../widgets/format";
import { IconButton } from "../widgets/IconButton";
import { StateBadge } from "../widgets/StateBadge";
import type { BlockData } from "./elements";
import { useZoomedOut } from "./viewport";
import { useWiring } from "./wiring";

export const BlockNode = memo(
  ({ data }: NodeProps<Node<BlockData>>) => {
    const isZoomedOut = useZoomedOut();
    const report = useReport(data.node.id);
    const state = getNodeState(report);
    return (
      <div
        className={isZoomedOut ? "node zoomed-out" : "node"}
        style={getGroupTint(data.block?.group)}
        data-node={data.node.id}
        data-state={state}
        data-bypassed={data.node.bypass || undefined}
        data-unknown={!data.block || undefined}
      >
        {!isZoomedOut && <NodeContent {...data} report={report} state={state} />}
      </div>
    );
  },
  (before, now) => before.data === now.data,
);

function NodeContent(props: BlockData & { report: Report; state: NodeState }) {
  const { node, block, inputs, outputs, report, state } = props;
  const hasMismatch = useDocument(({ flow }) => findMismatches(flow, getBlocks()).has(node.id));
  const fraction = report.attempt?.fraction;
  // The install command is too long for a node. The banner and the node's window show it.
  const missingExtra = block?.unavailable && !node.bypass && `Needs the ${block.extra} extra.`;
  const summaryLine = missingExtra || getSummaryLine(report, state);
  return (
    <>
      <div className="node-head">
        <BlockIcon block={block} />
        <span className="node-title">
          <b>{block?.title ?? node.block}</b>
          {node.id !== node.block && <small>{node.id}</small>}
        </span>
        <span className="node-tools nodrag">
          <IconButton
            icon={Play}
            label="Run up to here"
            tabIndex={-1}
            onClick={() => catchAndToast(() => run([node.id]))}
          />
          <IconButton
            icon={AppWindow}
            label="Open"
            tabIndex={-1}
            onClick={() => openWindow(node.id)}
          />
        </span>
      </div>
      <div className="node-ports">
        <Ports ports={inputs} side="inputs" />
        <Ports ports={outputs} side="outputs" />
      </div>
      {getShownParams(node, block).map(({ name }) => (
        <div key={name} className="node-param">
          <span>{name.replaceAll("_", " ")}</span>
          <b>{formatValue(node.params?.[name]) || "—"}</b>
        </div>
      ))}
      <div className="node-foot">
        <div className="node-state">
          <StateBadge state={state} />
          {hasMismatch && (
            <span
              data-tone="stale"
              title="The score and the trained model differ in Target or Ignore."
            >
              settings differ
            </span>
          )}
          {node.bypass && <span>bypassed</span>}
          {state === "done" && <span>{formatDuration(report.result?.seconds ?? 0)}</span>}
          {state === "running" && <progress aria-label="Progress" value={fraction ?? undefined} />}
        </div>
        <p title={summaryLine}>{summaryLine}</p>
      </div>
      {state === "failed" && !missingExtra && <p className="node-error">{report.attempt?.error}</p>}
    </>
  );
}

function getSummaryLine({ attempt, problems, result }: Report, state: NodeState) {
  if (state === "running") return attempt?.message;
  if (state === "incomplete") return problems[0]?.message;
  if (!result || !["done", "cached", "stale"].includes(state)) return "";
  return Object.values(result.outputs)
    .map((output) => output.headline)
    .join(" · ");
}

function Ports({ ports, side }: { ports: Port[]; side: "inputs" | "outputs" }) {
  const pending = useWiring((wiring) => wiring.pending);
  const isCompatible = (port: Port) => pending?.side !== side && pending?.type === port.type;
  return (
    <div className={side}>
      {ports.map((port) => (
        <div
          key={port.name}
          className="port"
          style={getTypeTint(port.type)}
          title={`${port.name}: ${port.type || "unknown type"}. ${port.help ?? ""}`}
          data-compatible={pending ? isCompatible(port) : undefined}
        >
          <Handle
            id={encodeURIComponent(port.name)}
            type={side === "inputs" ? "target" : "source"}
            position={side === "inputs" ? Position.Left : Position.Right}
            role="img"
            aria-label={`${side === "inputs" ? "Input" : "Output"} ${port.name}`}
            data-optional={(side === "inputs" && port.required === false) || undefined}
            data-many={port.many || undefined}
          />
          <span>
            {port.name.replaceAll("_", " ")}
            {!port.name.startsWith(port.type) && <small> {port.type}</small>}
          </span>
        </div>
      ))}
    </div>
  );
}
