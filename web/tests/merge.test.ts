import { dequal } from "dequal";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { removeNodes, renameNodes, setParam, updateNode } from "../src/flow/edits";
import { assignIdentities, getIdentity } from "../src/flow/identity";
import { mergeFlows } from "../src/flow/merge";
import type { Flow } from "../src/flow/types";
import { findNode, getIncomingWires } from "../src/flow/wires";
import { createFlow, createNode, divergedFlows, getIds } from "./fixtures";

const BASE = createFlow(createNode("x", { params: { a: 1, b: 1 } }), createNode("y"));

const indexNodes = (flow: Flow) => new Map(flow.nodes.map((node) => [node.id, node]));

/** Each node, position, param, wire and note, by identity, so that a rename changes none. */
function listFacts(flow: Flow): string[] {
  const getKey = (id: string) => getIdentity(findNode(flow, id) ?? { id: `dangling ${id}` });
  const facts = flow.nodes.flatMap((node) =>
    [
      node.at,
      ...Object.entries(node.params ?? {}).filter(([, value]) => typeof value === "number"),
      ...getIncomingWires(node).map(({ from, to }) => [getKey(from.node), to.port]),
    ].map((fact) => `${getIdentity(node)} ${fact}`),
  );
  return [...facts, ...(flow.notes ?? []).map((note) => note.identity)].sort();
}

test("edits of different params of one node are both kept", () => {
  const merged = mergeFlows(BASE, setParam(BASE, "x", "a", 2), setParam(BASE, "x", "b", 3));
  expect(merged.conflicts).toEqual([]);
  expect(findNode(merged.flow, "x")?.params).toEqual({ a: 2, b: 3 });
});

test("edits of the same param conflict, and mine wins", () => {
  const mine = setParam(BASE, "x", "a", 2);
  const merged = mergeFlows(BASE, mine, setParam(BASE, "x", "a", 3));
  expect(merged).toEqual({ flow: mine, conflicts: ["x.a"] });
});

test("removing a node conflicts with editing it", () => {
  const [removed, edited] = [removeNodes(BASE, ["x"]), setParam(BASE, "x", "a", 3)];
  expect(mergeFlows(BASE, removed, edited)).toEqual({ flow: removed, conflicts: ["x"] });
  const { flow, conflicts } = mergeFlows(BASE, edited, removed);
  expect([indexNodes(flow), conflicts]).toEqual([indexNodes(edited), ["x"]]);
});

test("a removed param stays removed if Object.prototype has its name", () => {
  const base = setParam(BASE, "x", "constructor", 1);
  const { flow } = mergeFlows(base, BASE, setParam(base, "x", "a", 2));
  expect(Object.entries(findNode(flow, "x")?.params ?? {})).toEqual([
    ["a", 2],
    ["b", 1],
  ]);
});

test("a node inserted into the file keeps its index", () => {
  const theirs = createFlow(createNode("first"), ...BASE.nodes);
  const { flow } = mergeFlows(BASE, setParam(BASE, "x", "a", 2), theirs);
  expect(getIds(flow)).toEqual(["first", "x", "y"]);
});

test("unknown fields are merged like known ones", () => {
  const [mine, theirs] = [
    { ...BASE, author: "me" },
    { ...BASE, licence: "MIT" },
  ];
  expect(mergeFlows(BASE, mine, theirs).flow).toEqual({ ...mine, ...theirs });
});

test("if one side is unchanged, or both are equal, the result is the other side", async () => {
  await fc.assert(
    fc.property(divergedFlows, ({ base, mine: changed }) => {
      for (const [mine, theirs] of [
        [changed, base],
        [base, changed],
        [changed, changed],
      ] as const) {
        const { flow, conflicts } = mergeFlows(base, mine, theirs);
        expect(conflicts).toEqual([]);
        expect(dequal(flow, changed)).toBe(true);
      }
    }),
  );
});

test("swapping the sides gives the same conflicts, and the same nodes if there are none", async () => {
  await fc.assert(
    fc.property(divergedFlows, ({ base, mine, theirs }) => {
      const [merged, swapped] = [mergeFlows(base, mine, theirs), mergeFlows(base, theirs, mine)];
      expect(merged.conflicts.length).toBe(swapped.conflicts.length);
      if (!merged.conflicts.length) expect(listFacts(merged.flow)).toEqual(listFacts(swapped.flow));
    }),
  );
});

test("without a conflict, each addition and each removal of either side is kept", async () => {
  await fc.assert(
    fc.property(divergedFlows, ({ base, mine, theirs }) => {
      const { flow, conflicts } = mergeFlows(base, mine, theirs);
      if (conflicts.length) return;
      const [old, ours, other] = [listFacts(base), listFacts(mine), listFacts(theirs)];
      const isKept = (fact: string) =>
        !old.includes(fact) || (ours.includes(fact) && other.includes(fact));
      expect(listFacts(flow)).toEqual([...new Set([...ours, ...other])].filter(isKept).sort());
    }),
  );
});

test("two nodes that were added under one id are both kept, each with its wires", () => {
  const addWired = (identity: string, target: string) =>
    updateNode(createFlow(...BASE.nodes, createNode("add", { identity })), target, (node) => ({
      ...node,
      inputs: { a: "add.value" },
    }));
  const { flow, conflicts } = mergeFlows(BASE, addWired("m", "x"), addWired("t", "y"));
  expect(conflicts).toEqual([]);
  expect(flow.nodes.map(({ id, inputs }) => [id, inputs?.a])).toEqual([
    ["x", "add_2.value"],
    ["y", "add.value"],
    ["add_2", undefined],
    ["add", undefined],
  ]);
});

test("a wire and a param follow a node that the other side renamed", () => {
  const renamed = renameNodes(BASE, new Map([["x", "z"]]));
  const wired = updateNode(setParam(BASE, "x", "a", 2), "y", (node) => ({
    ...node,
    inputs: { a: "x.value" },
  }));
  for (const merged of [mergeFlows(BASE, renamed, wired), mergeFlows(BASE, wired, renamed)]) {
    expect(merged.conflicts).toEqual([]);
    expect(findNode(merged.flow, "y")?.inputs).toEqual({ a: "z.value" });
    expect(findNode(merged.flow, "z")?.params).toEqual({ a: 2, b: 1 });
  }
});

test("a node that a text editor renamed or copied keeps or gets its own identity", () => {
  const previous = createFlow(createNode("x", { identity: "i" }), createNode("y", { at: [9, 9] }));
  const file = createFlow(
    createNode("copy", { identity: "i" }),
    createNode("x", { identity: "i" }),
    createNode("renamed", { at: [9, 9] }),
  );
  expect(assignIdentities(file, previous).nodes.map(getIdentity)).toEqual(["copy", "i", "y"]);
});

test("the result has unique ids, and survives being saved as JSON", async () => {
  await fc.assert(
    fc.property(divergedFlows, ({ base, mine, theirs }) => {
      const { flow } = mergeFlows(base, mine, theirs);
      expect(new Set(getIds(flow)).size).toBe(flow.nodes.length);
      expect(dequal(JSON.parse(JSON.stringify(flow)), flow)).toBe(true);
    }),
  );
});
