import { create } from "zustand";
import { api } from "../api/routes";
import type { Result, RunEvent } from "../api/types";
import type { Flow } from "../flow/types";
import { findNode, getUpstreamIds } from "../flow/wires";
import { getBlocks } from "./catalog";
import { getFlow, useDocument } from "./document";
import { usePreferences } from "./preferences";
import {
  applyEvents,
  applyStatus,
  getNodeState,
  getReport,
  isActive,
  isFresh,
  useReports,
} from "./reports";
import { catchAndToast } from "./toasts";

const STATUS_DEBOUNCE_MS = 40;
const AUTO_RUN_DEBOUNCE_MS = 400;
const GRACE_SECONDS = 2;
/** The block groups that are quick and have no side effects, so may run automatically. */
const PREVIEW_GROUPS = ["Data", "Tables", "Preparation"];

/** The flow name of each running or queued run, by run id. */
export const useQueue = create(() => ({ runs: new Map<string, string>() }));

/** A quick run can end before the response with its id arrives. */
const endedRuns = new Set<string>();

function trackRun(run: string, name: string) {
  const runs = new Map(useQueue.getState().runs);
  if (endedRuns.has(run)) runs.delete(run);
  else runs.set(run, name);
  useQueue.setState({ runs });
}

/** The listener of each background run, by the name under which it was submitted. */
const backgroundListeners = new Map<string, (event: RunEvent) => void>();

/** Runs the node `id` of a flow that is not the open one. `signal` drops the run if still queued. */
export function runInBackground(flow: Flow, id: string, signal: AbortSignal): Promise<Result> {
  const name = crypto.randomUUID();
  signal.onabort = () => backgroundListeners.has(name) && api.dequeue(name).catch(() => {});
  return new Promise<Result>((resolve, reject) => {
    backgroundListeners.set(name, (event) => {
      if (event.type === "node" && event.node === id && event.result) resolve(event.result);
      if (event.type === "node" && event.error) reject(new Error(event.error));
      if (event.type === "run" && event.state !== "started")
        reject(new Error("The run was stopped."));
    });
    api.run(name, flow, [id]).catch(reject);
  }).finally(() => backgroundListeners.delete(name));
}

export function handleRunEvents(events: RunEvent[]) {
  for (const event of events) {
    backgroundListeners.get(event.name)?.(event);
    if (event.type !== "run") continue;
    if (event.state !== "started") endedRuns.add(event.run);
    trackRun(event.run, event.name);
  }
  const belongsToOpenFlow = ({ name, run }: RunEvent) =>
    name === useDocument.getState().name || run === useReports.getState().run?.id;
  applyEvents(events.filter(belongsToOpenFlow), getFlow());
}

export async function run(targets?: string[]) {
  const { name, flow } = useDocument.getState();
  if (name && flow.nodes.length) trackRun((await api.run(name, flow, targets)).run, name);
}

export async function stopRuns() {
  // After a reload, only the server knows which runs are queued.
  await api.dequeue(useDocument.getState().name ?? "");
  // In reverse order, so that a queued run does not start when the one before it stops.
  for (const id of [...useQueue.getState().runs.keys()].reverse()) await api.stop(id);
}

const needsRun = (id: string) => {
  const report = getReport(id);
  const state = getNodeState(report);
  return report.key !== null && !isFresh(report) && !isActive(state) && state !== "failed";
};

/** Whether a node has no current result, and all nodes that must run for it are cheap. */
export function canPreview(id: string): boolean {
  const flow = getFlow();
  const isCheap = (item: string) => {
    const block = getBlocks().get(findNode(flow, item)?.block ?? "");
    const writes = block?.params.some((param) => param.kind === "write_path");
    return isFresh(getReport(item)) || (!!block && PREVIEW_GROUPS.includes(block.group) && !writes);
  };
  return (
    needsRun(id) &&
    getNodeState(getReport(id)) !== "skipped" &&
    [...getUpstreamIds(flow, [id])].every(isCheap)
  );
}

/** Runs the valid, stale nodes, and first stops any run of an older version of the flow. */
export async function runOutdated(): Promise<void> {
  const isOutdated = (id: string) => {
    const { attempt: activeAttempt, key } = getReport(id);
    return isActive(activeAttempt?.state) && activeAttempt?.key !== key;
  };
  const ids = getFlow().nodes.map((node) => node.id);
  const obsolete = ids.some(isOutdated);
  if (obsolete) {
    // Stopping restarts the worker, so a recent run gets GRACE_SECONDS to finish.
    const age = Date.now() / 1000 - (useReports.getState().run?.started ?? 0);
    if (age < GRACE_SECONDS) return scheduleAutoRun();
    await stopRuns();
  }
  const targets = ids.filter((id) => (obsolete ? getReport(id).key !== null : needsRun(id)));
  if (targets.length) await run(targets);
}

let latestRequest = 0;
let statusTimer: number | undefined;
let autoTimer: number | undefined;

/** Fetches each node's cache key and problems. Responses to older requests are ignored. */
export async function refreshStatus() {
  const requestNumber = ++latestRequest;
  const { name, flow, openCount } = useDocument.getState();
  const status = name && (await api.status(flow).catch(() => null));
  if (!status || requestNumber !== latestRequest || openCount !== useDocument.getState().openCount)
    return;
  const changed = Object.entries(status.nodes).some(([id, { key }]) => key !== getReport(id).key);
  applyStatus(status);
  if (changed) scheduleAutoRun();
}

function scheduleAutoRun() {
  clearTimeout(autoTimer);
  const runIfOn = () => usePreferences.getState().autoRun && catchAndToast(runOutdated);
  autoTimer = setTimeout(runIfOn, AUTO_RUN_DEBOUNCE_MS);
}

const differsOnlyInPositions = (now: Flow, before: Flow) =>
  now.nodes.length === before.nodes.length &&
  now.nodes.every((node, index) =>
    (["id", "block", "params", "inputs", "bypass"] as const).every(
      (field) => node[field] === before.nodes[index]?.[field],
    ),
  );

useDocument.subscribe((now, before) => {
  if (now.openCount === before.openCount && differsOnlyInPositions(now.flow, before.flow)) return;
  latestRequest++;
  clearTimeout(statusTimer);
  statusTimer = setTimeout(
    refreshStatus,
    now.openCount === before.openCount ? STATUS_DEBOUNCE_MS : 0,
  );
});
