/** Opens and closes flows, and dispatches server events. The URL hash names the open flow. */

import { subscribeToEvents } from "../api/events";
import { api } from "../api/routes";
import type { ServerEvent } from "../api/types";
import { prepareFlow } from "../flow/autoLayout";
import { findRenames } from "../flow/identity";
import { EMPTY_FLOW } from "../flow/types";
import { Autosaver } from "./autosave";
import { getBlocks, load, loadCatalog } from "./catalog";
import { useDocument } from "./document";
import { recoverMovedDrafts } from "./drafts";
import { loadExtras } from "./extras";
import { getStem } from "./flowFiles";
import { usePreferences } from "./preferences";
import { clearActiveRun, renameReports, useReports } from "./reports";
import { handleRunEvents, refreshStatus, useQueue } from "./runs";
import { renameSelected, useSelection } from "./selection";
import { catchAndToast } from "./toasts";
import { renameWindows, useWindows } from "./windows";

export let autosaver: Autosaver | null = null;
let unsubscribe: (() => void) | undefined;
let switchQueue: Promise<unknown> = Promise.resolve();

export const getFlowHash = (name: string | null) => (name ? `#${encodeURIComponent(name)}` : "#");

/** Shows a flow or, for null, the start page. */
export function openFlow(name: string | null): Promise<void> {
  const switched = switchQueue.then(() => switchTo(name)).finally(updateLocation);
  switchQueue = switched.catch(() => {});
  return switched;
}

async function switchTo(name: string | null) {
  await autosaver?.save();
  const file = name === null ? null : await api.read(name);
  const flow = file ? prepareFlow(file.flow, getBlocks()) : EMPTY_FLOW;
  await autosaver?.close();
  useReports.setState(useReports.getInitialState());
  useQueue.setState(useQueue.getInitialState());
  useSelection.setState(useSelection.getInitialState());
  useWindows.setState(useWindows.getInitialState());
  usePreferences.setState({ autoRun: false });
  useDocument.setState(({ openCount }) => ({
    name,
    flow,
    past: [],
    future: [],
    openCount: openCount + 1,
  }));
  autosaver = file && new Autosaver(flow, file);
  // A new connection replays the latest run, which may be of this flow.
  unsubscribe?.();
  unsubscribe = subscribeToEvents({ onEvents, onDisconnected, onConnected });
}

// The view follows a renamed node or flow, whether this tab, an undo or another program renamed it.
useDocument.subscribe((now, before) => {
  if (now.openCount !== before.openCount) return;
  if (now.name !== before.name) {
    history.replaceState(null, "", getFlowHash(now.name));
    updateLocation();
  }
  const names = findRenames(before.flow, now.flow);
  if (!names.size) return;
  renameReports(names);
  renameSelected(names);
  renameWindows(names);
});

function updateLocation() {
  const { name } = useDocument.getState();
  document.title = name ? `${getStem(name)} · thinkgraph` : "thinkgraph";
  if ((location.hash || "#") !== getFlowHash(name)) history.pushState(null, "", getFlowHash(name));
}

function syncFlows() {
  autosaver?.sync();
  recoverMovedDrafts();
}

function onEvents(events: ServerEvent[]) {
  handleRunEvents(events.filter((event) => event.type !== "changed"));
  const changed = new Set(events.flatMap((event) => (event.type === "changed" ? event.what : [])));
  for (const what of changed) (what === "extras" ? loadExtras : load[what])().catch(() => {});
  if (changed.has("flows")) syncFlows();
  if (changed.has("files") || changed.has("blocks")) refreshStatus();
}

function onDisconnected() {
  clearActiveRun();
  useQueue.setState({ runs: new Map() });
}

/** Reloads the state that may have changed while disconnected. */
function onConnected(isReconnect: boolean) {
  syncFlows();
  loadExtras().catch(() => {});
  (isReconnect
    ? loadCatalog().then(refreshStatus)
    : Promise.all([load.flows(), load.files()])
  ).catch(() => {});
}

/** Unlike `decodeURIComponent`, `URLSearchParams` accepts a stray percent sign. */
const openFlowFromHash = () =>
  catchAndToast(() =>
    openFlow(
      new URLSearchParams(
        `name=${location.hash.slice(1).replace(/[+&]/g, encodeURIComponent)}`,
      ).get("name") || null,
    ),
  );

export async function startSession() {
  await catchAndToast(loadCatalog);
  await openFlowFromHash();
  if (!unsubscribe) await openFlow(null);
  addEventListener("hashchange", openFlowFromHash);
}
