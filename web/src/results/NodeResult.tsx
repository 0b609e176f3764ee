import { useState } from "react";
import type { Result } from "../api/types";
import {
  type Attempt,
  getNodeState,
  isActive,
  type NodeState,
  type Report,
} from "../state/reports";
import { run } from "../state/runs";
import { catchAndToast as tryTo } from "../state/toasts";
import { Callout } from "../widgets/Callout";
import { StateBadge } from "../widgets/StateBadge";
import { LossCurve } from "./LossCurve";
import { NextSteps, PredictionSheet } from "./NextSteps";
import { OutputView } from "./OutputView";
import "./results.css";

const EMPTY_MESSAGES: Partial<Record<NodeState, string>> = {
  idle: "Run this node to see its result here.",
  incomplete: "Fill in what is missing, then run this node.",
  waiting: "It starts when its inputs are ready.",
  skipped: "A node before it failed, or the run was stopped.",
};

/** A node's progress, error, outputs, loss curve and printed text. */
export function NodeResult({ id, report }: { id: string; report: Report }) {
  const state = getNodeState(report);
  // A stopped node is skipped, but its loss curve and output up to then are still of use.
  const wasStopped = report.attempt?.state === "skipped" && !!report.attempt.started;
  const live = state === "running" || state === "failed" || wasStopped ? report.attempt : undefined;
  const result = state === "failed" ? undefined : report.result;
  const stale = !!result && result.key !== report.key;
  const { curve = [], printed = "" } = live ?? result ?? {};
  return (
    <section className="result" aria-label="Result">
      <PredictionSheet id={id} />
      {state === "running" && (
        <div className="running">
          <progress aria-label="Progress" value={live?.fraction ?? undefined} />
          <span>{live?.message || "Running…"}</span>
        </div>
      )}
      {wasStopped && (
        <Callout tone="warning">The run was stopped before this node finished.</Callout>
      )}
      {state === "failed" && live && <Failure {...live} />}
      {stale && !isActive(state) && (
        <Callout tone="warning">
          <span>This result is stale: it is from before the last change.</span>
          <button type="button" onClick={() => tryTo(() => run([id]))}>
            Run again
          </button>
        </Callout>
      )}
      {live && curve.length > 0 && <LossCurve curve={curve} />}
      {result && !stale && <NextSteps id={id} />}
      {result && <Outputs id={id} result={result} stale={stale} />}
      {!result && !live && (
        <div className="no-result">
          <StateBadge state={state} />
          <p>{EMPTY_MESSAGES[state]}</p>
        </div>
      )}
      {!live && curve.length > 0 && <LossCurve curve={curve} />}
      {printed && (
        <section className="panel">
          <h3>Printed</h3>
          <pre>{printed}</pre>
        </section>
      )}
    </section>
  );
}

function Failure({ error, traceback }: Attempt) {
  return (
    <>
      <Callout tone="error">{error}</Callout>
      {traceback && (
        <details>
          <summary>Traceback</summary>
          <pre>{traceback}</pre>
        </details>
      )}
    </>
  );
}

function Outputs({ id, result, stale }: { id: string; result: Result; stale: boolean }) {
  const ports = Object.keys(result.outputs);
  const [selectedPort, setSelectedPort] = useState("");
  const port = ports.includes(selectedPort) ? selectedPort : (ports[0] ?? "");
  const output = result.outputs[port];
  return (
    <div className="outputs" data-stale={stale || undefined}>
      {ports.length > 1 && (
        <fieldset className="segments" aria-label="Output">
          {ports.map((name) => (
            <button
              key={name}
              type="button"
              aria-pressed={name === port}
              onClick={() => setSelectedPort(name)}
            >
              {name}
            </button>
          ))}
        </fieldset>
      )}
      {output && <OutputView key={port} {...{ id, port, output, result }} />}
    </div>
  );
}
