import { Play } from "lucide-react";
import { memo, useEffect } from "react";
import type { Block } from "../api/types";
import type { FlowNode } from "../flow/types";
import { findNode } from "../flow/wires";
import { NodeResult } from "../results/NodeResult";
import { useCatalog } from "../state/catalog";
import { useDocument } from "../state/document";
import { getNodeState, useReport } from "../state/reports";
import { run } from "../state/runs";
import { catchAndToast } from "../state/toasts";
import { closeWindow, getWindowWidth, type NodeWindow, useWindows } from "../state/windows";
import { BlockIcon } from "../widgets/BlockIcon";
import { ErrorBoundary } from "../widgets/ErrorBoundary";
import { StateBadge } from "../widgets/StateBadge";
import { Form } from "./Form";
import { Frame } from "./Frame";
import { renameNode } from "./renameNode";
import { usePreview } from "./usePreview";
import "./windows.css";

/** Results of these types are a line of text, and need no pane of their own. */
const SMALL_TYPES = ["number", "learner", "layers", "loss", "optimizer", "path"];

export function Windows() {
  const windows = useWindows((state) => state.windows);
  return (
    <div className="windows">
      {windows.map((open) => (
        <WindowContainer key={open.serial} open={open} />
      ))}
    </div>
  );
}

const WindowContainer = memo(({ open }: { open: NodeWindow }) => {
  const node = useDocument(({ flow }) => findNode(flow, open.node));
  const block = useCatalog(({ blocks }) => blocks.get(node?.block ?? ""));
  useEffect(() => {
    if (!node) closeWindow(open.node);
  }, [node, open.node]);
  return node && <Window open={open} node={node} block={block} />;
});

function Window({ open, node, block }: { open: NodeWindow; node: FlowNode; block?: Block }) {
  const report = useReport(node.id);
  const small = !block || block.outputs.every((port) => SMALL_TYPES.includes(port.type));
  const title = block?.title ?? node.block;
  usePreview(block?.inputs.every((port) => !port.required) ? node.id : undefined);
  const head = (
    <>
      <BlockIcon block={block} />
      <h2>{title}</h2>
      <button type="button" className="node-id" title="Rename" onClick={() => renameNode(node.id)}>
        {node.id}
      </button>
      <span className="spacer" />
      {!small && <StateBadge state={getNodeState(report)} />}
      <button
        type="button"
        aria-label="Run up to here"
        title="Run this node and what it needs"
        onClick={() => catchAndToast(() => run([node.id]))}
      >
        <Play />
        {small ? "Run" : "Run up to here"}
      </button>
    </>
  );
  return (
    <Frame open={open} label={`${title} (${node.id})`} width={getWindowWidth(small)} head={head}>
      <div className={small ? "window-body small" : "window-body"}>
        <Form node={node} block={block} problems={report.problems} />
        <ErrorBoundary key={report.result?.key}>
          <NodeResult id={node.id} report={report} />
        </ErrorBoundary>
      </div>
    </Frame>
  );
}
