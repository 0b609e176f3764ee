/** A chart, and the rows that are selected in it. */

import { useEffect, useState } from "react";
import { getOutputPath } from "../api/routes";
import type { Panel, Result } from "../api/types";
import { fitView } from "../canvas/viewport";
import { withSelectedRows } from "../flow/recipes";
import { findNode } from "../flow/wires";
import { getBlocks } from "../state/catalog";
import { editFlow, getFlow } from "../state/document";
import { isFresh, useReport } from "../state/reports";
import { run, runInBackground } from "../state/runs";
import { elementId, setSelection } from "../state/selection";
import { catchAndToast, describeError, showToast } from "../state/toasts";
import { Callout } from "../widgets/Callout";
import Chart from "./Chart";
import { getSelectionMetadata } from "./conditions";
import { PagedTable } from "./PagedTable";

function buildSelectionStep(id: string, condition: string) {
  const node = findNode(getFlow(), id);
  return node && withSelectedRows(getFlow(), getBlocks(), node, condition);
}

export default function SelectableChart({
  id,
  panel,
}: {
  id: string;
  panel: Extract<Panel, { kind: "chart" }>;
}) {
  const [condition, setCondition] = useState<string | null>(null);
  const metadata = getSelectionMetadata(panel.spec);
  // A stale chart shows other rows than its inputs now have.
  const isSelectable = isFresh(useReport(id)) && metadata && buildSelectionStep(id, "");
  const canBrush = !!metadata?.axes.x;
  return (
    <>
      <Chart {...panel} onSelect={isSelectable ? setCondition : undefined} />
      {isSelectable && condition && <SelectedRows key={condition} {...{ id, condition }} />}
      {isSelectable && !condition && (
        <p className="hint">
          {canBrush ? "Drag across the chart" : "Click a bar or cell"} to see its rows.
        </p>
      )}
    </>
  );
}

/** Under a tall chart, the selected rows would appear below the window's edge. */
function scrollIntoView(element: HTMLElement | null) {
  element?.scrollIntoView({ block: "nearest" });
}

/** The rows come from the very step that can be kept, run outside the flow. */
function SelectedRows({ id, condition }: { id: string; condition: string }) {
  const [{ result, error }, setOutcome] = useState<{ result?: Result; error?: string }>({});
  useEffect(() => {
    const [step, cancellation] = [buildSelectionStep(id, condition), new AbortController()];
    if (!step) return;
    runInBackground(step.flow, step.added.id, cancellation.signal).then(
      (result) => setOutcome({ result }),
      (failure) => setOutcome({ error: describeError(failure) }),
    );
    return () => cancellation.abort();
  }, [id, condition]);

  function keepAsStep() {
    const step = buildSelectionStep(id, condition);
    if (!step) return;
    editFlow(() => step.flow);
    setSelection([elementId.node(step.added.id)]);
    fitView();
    showToast(`Added the node ${step.added.id}.`);
    return run([step.added.id]);
  }

  return (
    <section className="selected-rows" aria-label="Selected rows">
      <div className="row" ref={scrollIntoView}>
        <p className="spacer">
          <b>{result?.outputs.table?.headline ?? (error ? "" : "Selecting…")}</b>{" "}
          <code>{condition}</code>
        </p>
        <button type="button" disabled={!result} onClick={() => catchAndToast(keepAsStep)}>
          Keep as a step
        </button>
      </div>
      {error && <Callout tone="error">{error}</Callout>}
      {result && <PagedTable path={getOutputPath(result.key, "table")} />}
    </section>
  );
}
