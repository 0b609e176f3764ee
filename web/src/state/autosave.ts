/** Synchronizes the open flow with its file, so that neither side loses an edit. */

import { dequal } from "dequal";
import { create } from "zustand";
import { getErrorStatus, useConnection } from "../api/request";
import { api } from "../api/routes";
import type { FlowVersion } from "../api/types";
import { prepareFlow } from "../flow/autoLayout";
import type { Flow } from "../flow/types";
import { getBlocks } from "./catalog";
import { applyExternalChange, editFlow, getFlow, useDocument } from "./document";
import { createDraftStore, type Draft, mergeDraft, recoverDrafts, saveDraftAsCopy } from "./drafts";
import { findUnusedFlowName, getStem } from "./flowFiles";
import { describeError, showToast } from "./toasts";

const SAVE_DEBOUNCE_MS = 250;
const RETRY_MS = 2000;

export type SaveError =
  | { kind: "conflict"; conflicts: string[] }
  | { kind: "deleted" }
  | { kind: "unreadable" | "failed"; message: string };

export const useSaving = create(() => ({
  unsaved: false,
  trashed: false,
  error: null as SaveError | null,
}));

export class Autosaver {
  private sent?: Flow;
  private draftStore;
  private queue: Promise<unknown> = Promise.resolve();
  private timer?: number;
  private closed = false;
  private listeners = new AbortController();
  private unsubscribe;
  private name: string;
  private revision: string | null;
  private locator?: string;
  private recoverDrafts = () => {};
  private draftListeners = new AbortController();

  constructor(
    private base: Flow,
    { name, revision, locator }: FlowVersion,
  ) {
    [this.name, this.revision, this.locator] = [name, revision, locator];
    this.draftStore = createDraftStore(name);
    useSaving.setState(useSaving.getInitialState());
    this.unsubscribe = useDocument.subscribe(() => this.scheduleSave(SAVE_DEBOUNCE_MS));
    const { signal } = this.listeners;
    addEventListener("beforeunload", (event) => this.storeDraft() || event.preventDefault(), {
      signal,
    });
    document.addEventListener("visibilitychange", () => this.storeDraft(), { signal });
    this.watchDrafts();
  }

  /** Writes what is unsaved. */
  save = () => this.enqueue(() => this.write());

  /** Reads the file, merges its changes, and writes what is unsaved. */
  sync = (winner?: "mine" | "theirs") =>
    this.enqueue(async () => {
      await this.read(winner);
      this.recoverDrafts();
      await this.write();
    });

  /** Moves the file out of the trash or, if it was deleted, writes it again. */
  restore = async () => {
    const name = await findUnusedFlowName(getStem(this.name));
    if (useSaving.getState().error?.kind !== "deleted") return this.rename(name);
    await this.enqueue(async () => {
      [this.revision, this.locator, this.sent] = [null, undefined, undefined];
      this.setName(name);
      useSaving.setState({ error: null });
      await this.write();
    });
  };

  /** Renames the file between two saves. */
  rename(to: string): Promise<void> {
    const renamed = this.queue.then(async () => {
      this.setName((await api.rename(this.name, to, this.locator)).name);
      useSaving.setState({ trashed: false });
      this.storeDraft();
    });
    this.queue = renamed.catch(() => {});
    return renamed;
  }

  /** Tries a final save. Edits that cannot be saved remain as a draft. */
  async close() {
    await this.save();
    this.storeDraft();
    this.closed = true;
    this.unsubscribe();
    this.listeners.abort();
    this.draftListeners.abort();
    this.draftStore.release();
  }

  /** Records the file's version, and follows it to a new name. */
  private setVersion({ name, trashed, revision, locator }: FlowVersion) {
    [this.revision, this.locator] = [revision, locator];
    useSaving.setState({ trashed });
    if (!trashed) this.setName(name);
  }

  private setName(name: string) {
    if (name === this.name) return;
    this.name = name;
    this.draftStore.clear();
    this.draftStore.release();
    this.draftStore = createDraftStore(name);
    this.watchDrafts();
    useDocument.setState({ name });
  }

  private watchDrafts() {
    this.draftListeners.abort();
    this.draftListeners = new AbortController();
    const { signal } = this.draftListeners;
    this.recoverDrafts = recoverDrafts(this.name, (draft) => this.recover(draft), signal);
  }

  private get unsaved() {
    return this.revision === null || !!this.sent || !dequal(getFlow(), this.base);
  }

  private get draft(): Draft {
    return { base: this.base, locator: this.locator, sent: this.sent, flow: getFlow() };
  }

  /** Returns whether the edits would survive this tab. */
  private storeDraft(): boolean {
    useSaving.setState({ unsaved: this.unsaved });
    if (this.unsaved) return this.draftStore.write(this.draft);
    this.draftStore.clear();
    return true;
  }

  private scheduleSave(delay: number) {
    if (!useSaving.getState().unsaved) useSaving.setState({ unsaved: true });
    clearTimeout(this.timer);
    this.timer = setTimeout(() => {
      if (this.closed) return;
      this.storeDraft();
      this.save();
    }, delay);
  }

  private enqueue(job: () => Promise<void>) {
    this.queue = this.queue.then(async () => {
      if (this.closed) return;
      await job().catch((error) => {
        if (getErrorStatus(error) !== 0 && getErrorStatus(error) !== 401) {
          useSaving.setState({ error: { kind: "failed", message: describeError(error) } });
        }
        if (this.unsaved) this.scheduleSave(RETRY_MS);
      });
      this.storeDraft();
    });
    return this.queue;
  }

  private async write() {
    if (useConnection.getState().state !== "online") return;
    // After a save that got no response, read the file to learn whether it was written.
    if (this.sent) await this.read();
    const { error: saveError } = useSaving.getState();
    if (!this.unsaved || (saveError && saveError.kind !== "failed")) return;
    const flow = getFlow();
    this.sent = flow;
    this.storeDraft();
    try {
      this.setVersion(await api.write(this.name, flow, this.revision, this.locator));
    } catch (error) {
      if (getErrorStatus(error) !== 0) this.sent = undefined;
      if (getErrorStatus(error) !== 409) throw error;
      await this.read();
      return this.scheduleSave(0);
    }
    this.base = flow;
    this.sent = undefined;
    useSaving.setState({ error: null });
  }

  private async read(winner?: "mine" | "theirs") {
    const file = await api.read(this.name, this.locator).catch((error) => {
      const status = getErrorStatus(error);
      if (status !== 404 && status !== 422) throw error;
      const { message } = error;
      useSaving.setState({
        error: status === 404 ? { kind: "deleted" } : { kind: "unreadable", message },
      });
    });
    if (!file) return;
    if (file.revision !== this.revision) {
      const theirs = prepareFlow(file.flow, getBlocks(), this.base);
      const { draft } = this;
      const { flow, conflicts } = mergeDraft(draft, theirs);
      if (conflicts.length && !winner) {
        return useSaving.setState({ error: { kind: "conflict", conflicts } });
      }
      if (!dequal(flow, getFlow())) {
        if (this.unsaved) showToast("Your edits were merged with changes made outside this tab.");
        applyExternalChange(flow);
      }
      if (winner === "theirs") editFlow(() => mergeDraft(draft, theirs, winner).flow);
      this.base = theirs;
    }
    this.setVersion(file);
    this.sent = undefined;
    useSaving.setState({ error: null });
  }

  private async recover(draft: Draft): Promise<boolean> {
    if (useSaving.getState().trashed || useSaving.getState().error) return false;
    const { flow, conflicts } = mergeDraft(draft, getFlow());
    if (!conflicts.length) {
      editFlow(() => flow);
      return this.storeDraft();
    }
    await saveDraftAsCopy(this.name, draft);
    return true;
  }
}
