/** The server's JSON, and what follows from it. */

import { Ban, CirclePause, type LucideIcon, RotateCw, TriangleAlert } from "lucide-react";
import { STATES as STUDIO_STATES } from "../widgets/appearance";
import { formatDuration } from "../widgets/format";

/** The colours suit both themes. The order is that of a progress bar's segments. */
export const STATES = {
  finished: { ...STUDIO_STATES.done, label: "Finished", color: "#22ab72" },
  cached: { ...STUDIO_STATES.cached, color: "#1fa9d6" },
  fallback: { label: "Fallback", Icon: TriangleAlert, color: "#d162c4" },
  failed: { ...STUDIO_STATES.failed, color: "#ea4c62" },
  cancelled: { label: "Cancelled", Icon: Ban, color: "#b9825a" },
  skipped: { ...STUDIO_STATES.skipped, color: "#7a8094" },
  retrying: { label: "Retrying", Icon: RotateCw, color: "#f0862b" },
  running: { ...STUDIO_STATES.running, color: "#7d73ff" },
  waiting: { ...STUDIO_STATES.waiting, color: "#a3a8ba" },
  suspended: { label: "Suspended", Icon: CirclePause, color: "#f0862b" },
} satisfies Record<string, { label: string; Icon: LucideIcon; color: string }>;
export const CRITICAL_COLOR = "#eab020";

export type State = keyof typeof STATES;
export type Counts = Partial<Record<State, number>>;
/** Times are seconds since the run began. */
export type Attempt = [start: number, end: number | null, worker: string | null, state: State];

/** A node, or an item of a control node. Only one with children has `counts`. */
export interface Entry {
  id: number;
  name: string;
  state: State;
  parent?: number;
  counts?: Counts;
  isGraph?: boolean;
  sources?: number[];
  attempts?: Attempt[];
  isCritical?: boolean;
  fraction?: number | null;
  message?: string;
}

export interface Run {
  id: number;
  name: string;
  state: State;
  startTime: number;
  endTime: number | null;
  error: string;
  counts: Counts;
  version: number;
  unlistedCount: number;
  droppedEventCount: number;
}

export interface Overview {
  title: string;
  isTrace: boolean;
  exitStatus: number | null;
  time: number;
  runCount: number;
  runs: Run[];
}

export const ROOT_ID = 0;

/** The entries of one run. */
export class RunTree {
  readonly entries = new Map<number, Entry>();
  private readonly childIds = new Map<number, number[]>();

  merge(changes: Entry[]): void {
    for (const entry of changes.sort((a, b) => a.id - b.id)) {
      if (entry.parent !== undefined && !this.entries.has(entry.id)) {
        const siblings = this.childIds.get(entry.parent);
        if (siblings) siblings.push(entry.id);
        else this.childIds.set(entry.parent, [entry.id]);
      }
      this.entries.set(entry.id, entry);
    }
  }

  getChildren(id: number): Entry[] {
    return (this.childIds.get(id) ?? []).map((child) => this.entries.get(child) as Entry);
  }

  /** Returns the entries from the root to `id`. */
  getAncestry(id: number | undefined): Entry[] {
    const entry = id === undefined ? undefined : this.entries.get(id);
    return entry ? [...this.getAncestry(entry.parent), entry] : [];
  }

  /** Returns a path such as `train[3]/fit`. */
  getPath({ name, parent }: Entry): string {
    const outer = parent ? this.entries.get(parent) : undefined;
    return outer ? `${this.getPath(outer)}${outer.isGraph ? "/" : ""}${name}` : name;
  }

  /** Returns the states of the children of `entry`: now, or at `replayTime`. */
  getCounts(entry: Entry, replayTime: number | null): Counts | undefined {
    if (!entry.counts || replayTime === null) return entry.counts;
    const counts: Counts = {};
    for (const child of this.getChildren(entry.id)) {
      const state = getState(child, replayTime);
      counts[state] = (counts[state] ?? 0) + 1;
    }
    return counts;
  }
}

/** Returns the state of `entry`: now, or at `replayTime`. */
export function getState(entry: Entry, replayTime: number | null): State {
  if (replayTime === null) return entry.state;
  const attempt = entry.attempts?.findLast(([start]) => start <= replayTime);
  if (!attempt) return "waiting";
  return (attempt[1] ?? Infinity) > replayTime ? "running" : attempt[3];
}

/** Returns the duration of the last attempt that began by `now`, or "" if there is none. */
export function formatElapsed(entry: Entry, now: number): string {
  const [start, end] = entry.attempts?.findLast(([start]) => start <= now) ?? [];
  return start === undefined ? "" : formatSeconds(Math.min(end ?? now, now) - start);
}

export const formatSeconds = (seconds: number) =>
  seconds > 0 && seconds < 0.000995 ? `${Math.round(seconds * 1e6)} µs` : formatDuration(seconds);

export const listCounts = (counts: Counts) =>
  (Object.keys(STATES) as State[]).flatMap((state) =>
    counts[state] ? [[state, counts[state]] as const] : [],
  );

export const sumCounts = (counts: Counts) => Object.values(counts).reduce((a, b) => a + b, 0);

export const countEnded = ({ waiting, running, retrying, ...ended }: Counts) => sumCounts(ended);
