/** Edits that the server has not confirmed are kept in localStorage. */

import { dequal } from "dequal";
import { parseJson, serializeJson } from "../api/json";
import { getErrorStatus } from "../api/request";
import { api } from "../api/routes";
import { prepareFlow } from "../flow/autoLayout";
import { mergeFlows } from "../flow/merge";
import type { Flow } from "../flow/types";
import { getBlocks, useCatalog } from "./catalog";
import { createFlow, getStem } from "./flowFiles";
import { catchAndToast, showToast } from "./toasts";

export interface Draft {
  /** The file as it was last seen. */
  base: Flow;
  /** Lets the server find that file after a move. */
  locator?: string;
  /** A save that got no response, and may or may not have been written. */
  sent?: Flow;
  flow: Flow;
}

/** Merges a draft with the file's current content, `theirs`. */
export function mergeDraft({ base, sent, flow }: Draft, theirs: Flow, winner?: "mine" | "theirs") {
  const wasWritten =
    sent && dequal(mergeFlows(base, sent, theirs).flow, mergeFlows(base, base, theirs).flow);
  return mergeFlows(wasWritten ? sent : base, flow, theirs, winner);
}

/** A draft from an earlier release has no identities. */
function parseDraft(text: string): Draft {
  const draft: Draft = parseJson(text);
  const base = prepareFlow(draft.base, getBlocks());
  const addIdentities = (flow: Flow) =>
    draft.locator ? flow : prepareFlow(flow, getBlocks(), base);
  const sent = draft.sent && addIdentities(draft.sent);
  return { ...draft, base, sent, flow: addIdentities(draft.flow) };
}

const getKeyPrefix = (name: string) =>
  `draft ${JSON.stringify([useCatalog.getState().directory, name])} `;

export const hasDraft = (name: string) =>
  Object.keys(localStorage).some((key) => key.startsWith(getKeyPrefix(name)));

/** Stores one tab's draft of one flow. A Web Lock shows other tabs that the owner is open. */
export function createDraftStore(name: string) {
  const key = getKeyPrefix(name) + crypto.randomUUID();
  const { promise: released, resolve: release } = Promise.withResolvers<void>();
  navigator.locks.request(key, () => released);
  return {
    release,
    clear: () => localStorage.removeItem(key),
    /** Returns false if the storage quota is exceeded. */
    write(draft: Draft): boolean {
      try {
        localStorage.setItem(key, serializeJson(draft));
        return true;
      } catch {
        return false;
      }
    },
  };
}

/** Saves a draft that cannot be merged into the flow `name` as a new flow. */
export async function saveDraftAsCopy(name: string, draft: Draft) {
  const copy = await createFlow(`${getStem(name)} recovered`, draft.flow);
  showToast(`${name} changed while some edits were unsaved. They are kept in ${copy}.`, "error");
}

/** If the draft's flow is no longer the file `name`, saves the draft and returns true. */
async function saveIfMoved(name: string, draft: Draft): Promise<boolean> {
  const file = await api.read(name, draft.locator).catch((error) => {
    if (getErrorStatus(error) !== 404) throw error;
  });
  if (file?.name === name && !file.trashed) return false;
  const merged = file && mergeDraft(draft, prepareFlow(file.flow, getBlocks(), draft.base));
  if (!file || !merged || merged.conflicts.length) await saveDraftAsCopy(name, draft);
  else await api.write(file.name, merged.flow, file.revision, file.locator);
  return true;
}

/** Saves the drafts of closed tabs whose flows were moved, trashed or deleted since. */
export function recoverMovedDrafts() {
  for (const key of Object.keys(localStorage)) {
    const [, name] = JSON.parse(key.match(/^draft (\[.*\]) /)?.[1] ?? "[]");
    if (!key.startsWith(getKeyPrefix(name))) continue;
    const recover = async (lock: Lock | null) => {
      const text = lock && localStorage.getItem(key);
      if (text && (await saveIfMoved(name, parseDraft(text)))) localStorage.removeItem(key);
    };
    // After a failure the draft stays, for the next attempt.
    navigator.locks.request(key, { ifAvailable: true }, recover).catch(() => {});
  }
}

/** Passes each closed tab's draft of `name` to `recover`, and deletes it if that returns true. */
export function recoverDrafts(
  name: string,
  recover: (draft: Draft) => Promise<boolean>,
  signal: AbortSignal,
) {
  const watchedKeys = new Set<string>();
  function recoverWhenUnlocked(key: string | null) {
    if (!key?.startsWith(getKeyPrefix(name)) || watchedKeys.has(key)) return;
    watchedKeys.add(key);
    catchAndToast(() =>
      navigator.locks
        .request(key, async () => {
          const text = localStorage.getItem(key);
          if (!text || signal.aborted) return;
          const draft = parseDraft(text);
          if ((await saveIfMoved(name, draft)) || (!signal.aborted && (await recover(draft))))
            localStorage.removeItem(key);
        })
        .finally(() => watchedKeys.delete(key)),
    );
  }
  const recoverAll = () => Object.keys(localStorage).forEach(recoverWhenUnlocked);
  recoverAll();
  addEventListener("storage", ({ key }) => recoverWhenUnlocked(key), { signal });
  return recoverAll;
}
