/** The optional dependencies that the server can install, and the progress of each installation. */

import { create } from "zustand";
import { api } from "../api/routes";
import type { Extra } from "../api/types";
import { getBlocks } from "./catalog";
import { getFlow } from "./document";
import { getReport, useReports } from "./reports";
import { run } from "./runs";
import { catchAndToast, showToast } from "./toasts";

export const useExtras = create(() => ({ extras: [] as Extra[] }));

/** The extras that the user asked for in this tab. */
const requested = new Set<string>();
let latestRequest = 0;

/** Fetches the state of each extra. Responses to older requests are ignored. */
export async function loadExtras() {
  const requestNumber = ++latestRequest;
  const { extras } = await api.extras();
  if (requestNumber !== latestRequest) return;
  useExtras.setState({ extras });
  for (const { name, state } of extras) {
    if (state === "installed" && requested.delete(name)) catchAndToast(() => resumeRun(name));
  }
}

/** Starts an installation. Its progress arrives as server events. */
export async function installExtra(name: string) {
  requested.add(name);
  await api.install(name);
  await loadExtras();
}

/** Repeats the latest run, if a node in it failed because it needs the extra `name`. */
async function resumeRun(name: string) {
  showToast(`The ${name} extra is installed.`);
  const runIds = new Set(useReports.getState().run?.nodes);
  const nodes = getFlow().nodes.filter((node) => runIds.has(node.id));
  const wasBlocked = nodes.some(
    ({ id, block }) =>
      getBlocks().get(block)?.extra === name && getReport(id).attempt?.state === "failed",
  );
  if (wasBlocked) await run(nodes.map((node) => node.id));
}
