import { dequal } from "dequal";
import * as fc from "fast-check";
import { afterEach, expect, test, vi } from "vitest";
import { setParam, updateItem } from "../src/flow/edits";
import { assignIdentities, findByIdentity, getIdentity } from "../src/flow/identity";
import type { Flow, Point } from "../src/flow/types";
import { findNode } from "../src/flow/wires";
import {
  applyExternalChange,
  editFlow,
  endUndoStep,
  getFlow,
  redo,
  undo,
  useDocument,
} from "../src/state/document";
import { applyEdit, createFlow, createNode, editList, validFlow } from "./fixtures";

const BASE = createFlow(createNode("x", { params: { a: 0, b: 0 } }));

function openDocument(flow: Flow) {
  endUndoStep();
  useDocument.setState({ flow, past: [], future: [] });
}

const editParam = (name: string, value: number, stepName?: string) =>
  editFlow((flow) => setParam(flow, "x", name, value), stepName);

const getParams = () => findNode(getFlow(), "x")?.params;

/** Returns the current flow and the flow after each call of `move`, until `stack` is empty. */
function walkHistory(stack: "past" | "future", move: () => void): Flow[] {
  const flows = [getFlow()];
  for (const _ of useDocument.getState()[stack]) {
    move();
    flows.push(getFlow());
  }
  return flows;
}

afterEach(() => vi.useRealTimers());

test("edits with one step name are one undo step until a pause", () => {
  vi.useFakeTimers({ toFake: ["performance"] });
  openDocument(BASE);
  for (const [value, pauseMs] of [
    [1, 1400],
    [12, 1600],
    [123, 0],
  ] as const) {
    editParam("a", value, "x.a");
    vi.advanceTimersByTime(pauseMs);
  }
  editParam("b", 7, "x.b");
  expect(walkHistory("past", undo).map((flow) => flow.nodes[0]?.params)).toEqual([
    { a: 123, b: 7 },
    { a: 123, b: 0 },
    { a: 12, b: 0 },
    { a: 0, b: 0 },
  ]);
});

test("an edit after an undo clears the redo stack, but an edit that changes nothing does not", () => {
  openDocument(BASE);
  editParam("a", 1);
  undo();
  editParam("a", 0);
  expect(useDocument.getState().future).toHaveLength(1);
  editParam("b", 1);
  redo();
  expect(getParams()).toEqual({ a: 0, b: 1 });
});

test("the history keeps the last 200 steps", () => {
  openDocument(BASE);
  for (let value = 1; value <= 250; value++) editParam("a", value);
  walkHistory("past", undo);
  expect(getParams()).toEqual({ a: 50, b: 0 });
});

test("undo does not revert an external change to a param that was edited here before", () => {
  openDocument(BASE);
  editParam("b", 5);
  editParam("a", 1);
  applyExternalChange(setParam(getFlow(), "x", "a", 2));
  undo();
  expect(getParams()).toEqual({ a: 2, b: 0 });
});

test("undo visits every earlier state in reverse, and redo returns through them", async () => {
  await fc.assert(
    fc.property(validFlow, editList, (base, edits) => {
      openDocument(base);
      const states = [base];
      for (const edit of edits) {
        editFlow((flow) => applyEdit(flow, edit));
        if (getFlow() !== states.at(-1)) states.push(getFlow());
      }
      expect(walkHistory("past", undo)).toEqual(states.toReversed());
      expect(walkHistory("future", redo)).toEqual(states);
    }),
  );
});

test("after an external change, every state keeps it and every step changes something", async () => {
  await fc.assert(
    fc.property(validFlow, editList, fc.nat(3), fc.nat(), (base, edits, undoCount, index) => {
      openDocument(base);
      for (const edit of edits) editFlow((flow) => applyEdit(flow, edit));
      for (let count = 0; count < undoCount; count++) undo();
      const node = getFlow().nodes[index % getFlow().nodes.length];
      if (!node) return;
      applyExternalChange(setParam(getFlow(), node.id, "a", "external"));
      walkHistory("past", undo);
      walkHistory("future", redo).forEach((flow, step, flows) => {
        expect(findByIdentity(flow, getIdentity(node))?.params?.a).toBe("external");
        expect(dequal(flow, flows[step - 1])).toBe(false);
      });
    }),
  );
});

test("undo neither reverts nor duplicates a note that another program edited", () => {
  const note = { identity: "n", text: "old", at: [0, 0] as Point };
  openDocument({ ...BASE, notes: [note] });
  editFlow((flow) => updateItem(flow, "notes", "n", { at: [50, 0] }));
  const file = { ...BASE, notes: [{ text: "new", at: [50, 0] as Point }] };
  applyExternalChange(assignIdentities(file, getFlow()) as Flow);
  undo();
  expect(getFlow().notes).toEqual([{ ...note, text: "new" }]);
});

test("undo keeps a node from which another program drew a wire", () => {
  openDocument(BASE);
  editFlow((flow) => ({ ...flow, nodes: [...flow.nodes, createNode("y")] }));
  const file = createFlow(...getFlow().nodes, createNode("z", { inputs: { a: "y.value" } }));
  applyExternalChange(file);
  undo();
  expect(getFlow()).toEqual(file);
});
