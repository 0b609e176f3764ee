/** Each node's problems, result and state in the latest run. */

import { dequal } from "dequal";
import { create } from "zustand";
import type { Curve, Outcome, Problem, Result, RunEvent, Status } from "../api/types";
import { findByIdentity } from "../flow/identity";
import type { Flow } from "../flow/types";

/** Bounds the memory used by a block that prints indefinitely. */
const MAX_PRINTED_LENGTH = 100_000;

/** One node's execution in a run. */
export interface Attempt {
  key: string | null;
  state: "waiting" | Outcome;
  printed: string;
  curve: Curve;
  fraction?: number | null;
  message?: string;
  error?: string;
  traceback?: string;
  started?: number;
  ended?: number;
}

export interface Report {
  /** The current cache key. Null if the node or one upstream has a problem. */
  key: string | null;
  problems: Problem[];
  result?: Result;
  attempt?: Attempt;
}

export interface Run {
  id: string;
  nodes: string[];
  /** Each node's identity, by the id that it had when the run started. */
  identities: Record<string, string>;
  state: "started" | "finished" | "stopped";
  started: number;
  ended?: number;
}

export type NodeState = Attempt["state"] | "idle" | "stale" | "incomplete";

const EMPTY_REPORT: Report = { key: null, problems: [] };

export const useReports = create(() => ({
  reports: new Map<string, Report>(),
  problems: [] as Problem[],
  run: null as Run | null,
}));

export const getReport = (id: string) => useReports.getState().reports.get(id) ?? EMPTY_REPORT;
export const useReport = (id: string) =>
  useReports(({ reports }) => reports.get(id) ?? EMPTY_REPORT);
export const isFresh = ({ key, result }: Report) => result?.key === key;
export const isActive = (state?: NodeState) => state === "waiting" || state === "running";

export function getNodeState(report: Report): NodeState {
  const { attempt, key, problems, result } = report;
  if (attempt && isActive(attempt.state)) return attempt.state;
  const outcome = attempt?.key === key ? attempt.state : null;
  if (outcome === "failed" && (key || problems.length)) return outcome;
  if (problems.length) return "incomplete";
  if (isFresh(report)) return outcome === "done" ? outcome : "cached";
  if (outcome === "skipped") return outcome;
  return result ? "stale" : "idle";
}

export function applyStatus({ nodes, problems }: Status) {
  const problemsByNode = Map.groupBy(problems, (problem) => problem.node);
  const reports = new Map<string, Report>();
  for (const [id, { key, result }] of Object.entries(nodes)) {
    const old = getReport(id);
    const kept = !result || result.key === old.result?.key ? old.result : result;
    const report = { ...old, key, problems: problemsByNode.get(id) ?? [], result: kept };
    // A failure caused by validation problems is obsolete once those have changed.
    const problemsChanged = old.problems.length && !dequal(old.problems, report.problems);
    if (problemsChanged && old.attempt?.key === null && !isActive(old.attempt.state))
      report.attempt = undefined;
    reports.set(id, dequal(report, old) ? old : report);
  }
  useReports.setState({ reports, problems });
}

/** Moves the reports of the nodes that `names` renames. */
export function renameReports(names: Map<string, string>) {
  const { reports: oldReports, run } = useReports.getState();
  const reports = new Map([...oldReports].filter(([id]) => !names.has(id)));
  for (const [id, name] of names) reports.set(name, getReport(id));
  const nodes = run?.nodes.map((id) => names.get(id) ?? id) ?? [];
  useReports.setState({ reports, run: run && { ...run, nodes } });
}

/** Applies `events` to the nodes of `flow`, which may have been renamed since the run started. */
export function applyEvents(events: RunEvent[], flow: Flow) {
  const reports = new Map(useReports.getState().reports);
  let { run } = useReports.getState();
  const getCurrentId = (id: string) => findByIdentity(flow, run?.identities[id] ?? id)?.id ?? "";
  for (const event of events) {
    if (event.type !== "run") {
      const id = getCurrentId(event.node);
      const report = reports.get(id);
      if (report?.attempt) reports.set(id, applyNodeEvent(report, report.attempt, event));
    } else if (event.state === "started") {
      const { identities, time: started } = event;
      run = { id: event.run, nodes: [], identities, state: "started", started };
      for (const idAtStart of event.nodes) {
        const [id, key] = [getCurrentId(idAtStart), event.keys[idAtStart] ?? null];
        if (!id) continue;
        run.nodes.push(id);
        const attempt: Attempt = { key, state: "waiting", printed: "", curve: [] };
        reports.set(id, { ...(reports.get(id) ?? { key, problems: [] }), attempt });
      }
    } else if (run?.id === event.run) {
      run = { ...run, state: event.state, ended: event.time };
    }
  }
  useReports.setState({ reports, run });
}

function applyNodeEvent(
  report: Report,
  attempt: Attempt,
  event: Exclude<RunEvent, { type: "run" }>,
) {
  if (event.type === "printed") {
    const printed = (attempt.printed + event.text).slice(-MAX_PRINTED_LENGTH);
    return { ...report, attempt: { ...attempt, printed } };
  }
  if (event.type === "progress") {
    const { fraction, message } = event;
    const curve = attempt.curve.concat(event.curve);
    return { ...report, attempt: { ...attempt, fraction, message, curve } };
  }
  const { state, error, traceback, time } = event;
  const times = state === "running" ? { started: time } : { ended: time };
  // A run that began before an edit must not replace a result with the current key.
  const isSuperseded = isFresh(report) && event.result?.key !== report.key;
  const result = isSuperseded ? report.result : (event.result ?? report.result);
  return { ...report, result, attempt: { ...attempt, ...times, state, error, traceback } };
}

/** Clears the run state on disconnection. The server replays it on reconnection. */
export function clearActiveRun() {
  const reports = new Map(useReports.getState().reports);
  for (const [id, { attempt, ...rest }] of reports) {
    if (isActive(attempt?.state)) reports.set(id, rest);
  }
  useReports.setState({ reports, run: null });
}
