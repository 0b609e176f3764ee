/** What the page offers to do with a node's result. */

import { FileUp, Sparkles } from "lucide-react";
import {
  AUTO_LEARNER,
  findComparableScores,
  findSourceNode,
  withImprovedModel,
} from "../flow/recipes";
import { getReaderPort } from "../flow/starter";
import { getModelPort } from "../flow/targets";
import type { FlowNode } from "../flow/types";
import { findNode } from "../flow/wires";
import { askForTarget, predictFiles } from "../start/fromFile";
import { SheetSelect } from "../start/SheetSelect";
import { getBlocks } from "../state/catalog";
import { editFlow, getFlow, useDocument } from "../state/document";
import { getNodeState, isActive, isFresh, useReport } from "../state/reports";
import { run } from "../state/runs";
import { catchAndToast } from "../state/toasts";
import { openWindow } from "../state/windows";
import { chooseFiles } from "../widgets/files";
import { StateBadge } from "../widgets/StateBadge";

/** The choice of sheet for a `predict` node that reads a workbook, even if it failed on one. */
export function PredictionSheet({ id }: { id: string }) {
  const reader = useDocument(({ flow }) => {
    const node = findNode(flow, id);
    return node?.block === "predict" ? findSourceNode(flow, node, "table") : undefined;
  });
  return reader && <SheetSelect reader={reader} onChange={() => catchAndToast(() => run([id]))} />;
}

export function NextSteps({ id }: { id: string }) {
  const node = useDocument(({ flow }) => findNode(flow, id));
  if (!node) return null;
  if (node.block === "cross_validate") return <ScoreComparison score={node} />;
  if (getReaderPort(node, getBlocks())) {
    return (
      <button
        type="button"
        className="next-step"
        onClick={() => catchAndToast(() => askForTarget(id))}
      >
        <Sparkles /> Build a model from this
      </button>
    );
  }
  if (!getModelPort(node, getBlocks())) return null;
  return (
    <button
      type="button"
      className="next-step"
      title="You can also drop a file on this node or window"
      onClick={() => catchAndToast(async () => predictFiles(id, await chooseFiles()))}
    >
      <FileUp /> Predict a new file
    </button>
  );
}

function improveModel(score: FlowNode) {
  const { flow, added } = withImprovedModel(getFlow(), getBlocks(), score);
  editFlow(() => flow);
  return run(added.map((node) => node.id));
}

/** The scores of all learners on the same folds, and a button that adds the automatic learner. */
function ScoreComparison({ score }: { score: FlowNode }) {
  const flow = useDocument((document) => document.flow);
  const rows = findComparableScores(flow, score).map(({ id, ...node }) => ({
    id,
    learner: findSourceNode(flow, { id, ...node }, "learner")?.block ?? "",
  }));
  const canImprove =
    getBlocks().has(AUTO_LEARNER) && !rows.some((row) => row.learner === AUTO_LEARNER);
  return (
    <>
      {rows.length > 1 && (
        <div className="scroller score-comparison">
          <table aria-label="Scores on the same folds">
            <tbody>
              {rows.map((row) => (
                <ScoreRow key={row.id} {...row} />
              ))}
            </tbody>
          </table>
        </div>
      )}
      {canImprove && (
        <div className="row">
          <button
            type="button"
            className="primary"
            onClick={() => catchAndToast(() => improveModel(score))}
          >
            <Sparkles /> Improve
          </button>
          <span className="hint">Scores a blend of models on the same folds. It takes longer.</span>
        </div>
      )}
    </>
  );
}

function ScoreRow({ id, learner }: { id: string; learner: string }) {
  const report = useReport(id);
  const state = getNodeState(report);
  return (
    <tr>
      <th>
        <button type="button" title={`Open ${id}`} onClick={() => openWindow(id)}>
          {getBlocks().get(learner)?.title ?? id}
        </button>
      </th>
      <td>
        {isFresh(report) ? report.result?.outputs.scores?.headline : <StateBadge state={state} />}{" "}
        {isActive(state) && (
          <progress aria-label="Progress" value={report.attempt?.fraction ?? undefined} />
        )}
      </td>
    </tr>
  );
}
