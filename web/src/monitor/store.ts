import { create } from "zustand";
import { getErrorStatus, requestJson } from "../api/request";
import { type Entry, type Overview, ROOT_ID, type Run, RunTree, type State } from "./model";

const POLL_MS = 150;
const IDLE_POLL_MS = 600;
/** A run stays in view this long, so that a busy service does not make the page flicker. */
const MIN_FOLLOW_MS = 1500;

const createRunView = () => ({
  run: null as Run | null,
  tree: new RunTree(),
  /** The entry whose children are shown. */
  scopeId: ROOT_ID,
  selectedId: null as number | null,
  /** Counts the requests to bring the selected node into view. */
  focusCount: 0,
  stateFilter: null as State | null,
  replayTime: null as number | null,
});

export const useMonitor = create(() => ({
  overview: null as Overview | null,
  connection: "online" as "online" | "offline" | "unauthorized",
  /** The run that the user chose. If null, the page follows the script. */
  pinnedRunId: null as number | null,
  ...createRunView(),
}));

/** Returns the seconds since the run began: to its end, to now, or to the replay's position. */
export function useRunTime(includesReplay = true): number {
  return useMonitor(({ run, overview, replayTime }) => {
    if (includesReplay && replayTime !== null) return replayTime;
    return run ? Math.max(0, (run.endTime ?? overview?.time ?? 0) - run.startTime) : 0;
  });
}

let wakePoller = () => {};
let shownSince = 0;

export function pinRun(pinnedRunId: number | null) {
  useMonitor.setState({ pinnedRunId });
  shownSince = 0;
  wakePoller();
}

/** Changes the view of the current run, which then stays in view. */
export function updateView(change: Partial<ReturnType<typeof createRunView>>) {
  useMonitor.setState(({ run }) => ({ ...change, pinnedRunId: run?.id ?? null }));
}

export const openScope = (scopeId: number) =>
  updateView({ scopeId, selectedId: scopeId || null, stateFilter: null });

/** Opens a folded entry, and selects any other. */
export const activateEntry = (entry: Entry) =>
  entry.counts ? openScope(entry.id) : updateView({ selectedId: entry.id });

/** Selects `entry` wherever it is, and brings it into view. */
export function revealEntry({ id, parent = ROOT_ID }: Entry) {
  const focusCount = useMonitor.getState().focusCount + 1;
  updateView({ scopeId: parent, selectedId: id, stateFilter: null, focusCount });
}

function chooseRunId({ runs }: Overview): number | undefined {
  const { run, pinnedRunId } = useMonitor.getState();
  if (pinnedRunId !== null) return pinnedRunId;
  if (run && (run.endTime === null || Date.now() - shownSince < MIN_FOLLOW_MS)) return run.id;
  return (runs.findLast(({ endTime }) => endTime === null) ?? runs[0])?.id;
}

async function fetchUpdates() {
  const overview = await requestJson<Overview>("GET", "runs");
  const runId = chooseRunId(overview);
  const listed = overview.runs.find(({ id }) => id === runId);
  const shown = useMonitor.getState().run;
  const isSameRun = shown?.id === runId;
  if (!listed || (isSameRun && listed.version === shown?.version)) {
    // A run that the server has evicted stays in view if it is complete.
    const isLost = !listed && !(isSameRun && shown?.endTime !== null);
    const view = isLost ? { ...createRunView(), pinnedRunId: null } : { run: listed ?? shown };
    return useMonitor.setState({ overview, connection: "online", ...view });
  }
  const path = `runs/${runId}?since=${isSameRun ? shown?.version : 0}`;
  const { run, nodes } = await requestJson<{ run: Run; nodes: Entry[] }>("GET", path);
  const view = isSameRun ? { tree: useMonitor.getState().tree } : createRunView();
  if (!isSameRun) shownSince = Date.now();
  view.tree.merge(nodes);
  useMonitor.setState({ overview, connection: "online", ...view, run });
}

/** Polls until the token is rejected. A slow page or a large run makes the interval longer. */
export async function pollServer() {
  while (useMonitor.getState().connection !== "unauthorized") {
    const startTime = performance.now();
    await fetchUpdates().catch((error) => {
      const status = getErrorStatus(error);
      if (status !== 404)
        useMonitor.setState({ connection: status === 401 ? "unauthorized" : "offline" });
    });
    await new Promise(requestAnimationFrame); // A hidden tab waits here.
    const { overview, connection } = useMonitor.getState();
    const isLive = connection === "online" && overview?.exitStatus === null && !overview.isTrace;
    const delay = Math.max(isLive ? POLL_MS : IDLE_POLL_MS, performance.now() - startTime);
    await new Promise<void>((resolve) => {
      wakePoller = resolve;
      setTimeout(resolve, delay);
    });
  }
}
