import { dequal } from "dequal";
import { create } from "zustand";
import { mergeFlows } from "../flow/merge";
import { EMPTY_FLOW, type Flow } from "../flow/types";

const MAX_UNDO_STEPS = 200;
/** Edits with the same step name are one undo step, until they pause this long. */
const COALESCE_MS = 1500;

/** The open flow and its history. `name` is null on the start page. */
export const useDocument = create(() => ({
  name: null as string | null,
  flow: EMPTY_FLOW,
  past: [] as Flow[],
  future: [] as Flow[],
  /** Incremented when a flow is opened, to reset the view. */
  openCount: 0,
}));

export const getFlow = () => useDocument.getState().flow;

let step: { name?: string; until: number } = { until: 0 };

export function endUndoStep() {
  step = { until: 0 };
}

/** Applies a change. Changes that follow each other under one `name` are undone together. */
export function editFlow(change: (flow: Flow) => Flow, name?: string, coalesceMs = COALESCE_MS) {
  const { flow, past } = useDocument.getState();
  const changed = change(flow);
  if (dequal(changed, flow)) return;
  const continues = name !== undefined && name === step.name && performance.now() < step.until;
  step = { name, until: performance.now() + coalesceMs };
  useDocument.setState({
    flow: changed,
    past: continues ? past : [...past.slice(1 - MAX_UNDO_STEPS), flow],
    future: [],
  });
}

function moveInHistory(from: "past" | "future", to: "past" | "future") {
  const state = useDocument.getState();
  const flow = state[from].at(-1);
  endUndoStep();
  if (!flow) return;
  useDocument.setState({
    flow,
    [from]: state[from].slice(0, -1),
    [to]: [...state[to], state.flow],
  });
}

export const undo = () => moveInHistory("past", "future");
export const redo = () => moveInHistory("future", "past");

/** Applies an external change to the flow and to its whole history, so undo cannot revert it. */
export function applyExternalChange(changed: Flow) {
  const { flow, past, future } = useDocument.getState();
  const rebase = (stack: Flow[]) =>
    stack
      .map((old) => mergeFlows(flow, old, changed, "theirs").flow)
      // A step is dropped if the external change has overwritten all that it did.
      .filter((state, index, states) => !dequal(state, states[index + 1] ?? changed));
  endUndoStep();
  useDocument.setState({ flow: changed, past: rebase(past), future: rebase(future) });
}
