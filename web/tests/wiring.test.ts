import * as fc from "fast-check";
import { expect, test } from "vitest";
import { autoLayout } from "../src/flow/autoLayout";
import { connect, disconnect, removeNodes, renameNodes } from "../src/flow/edits";
import { extractFragment, withFragment } from "../src/flow/fragment";
import { boxesOverlap, getNodeBox } from "../src/flow/geometry";
import type { Flow } from "../src/flow/types";
import { findNode, findPort, parseEndpoint, validateWire } from "../src/flow/wires";
import { BLOCKS, createFlow, createNode, getIds, getWires, validFlow } from "./fixtures";

const CHAIN = createFlow(
  createNode("x"),
  createNode("y", { inputs: { a: "x.value" } }),
  createNode("sum", { block: "total", inputs: { a: ["y.value"] } }),
  createNode("data", { block: "table" }),
);

const toWire = (from: string, to: string) => ({ from: parseEndpoint(from), to: parseEndpoint(to) });

/** Kahn's algorithm, as a reference that shares no code with `validateWire`. */
function isAcyclic(flow: Flow): boolean {
  let wires = getWires(flow);
  while (wires.length) {
    const targets = new Set(wires.map((wire) => wire.to.node));
    const remaining = wires.filter((wire) => targets.has(wire.from.node));
    if (remaining.length === wires.length) return false;
    wires = remaining;
  }
  return true;
}

function expectValid(flow: Flow) {
  const ids = getIds(flow);
  expect(new Set(ids).size).toBe(ids.length);
  expect(isAcyclic(flow)).toBe(true);
  for (const { from } of getWires(flow)) expect(ids).toContain(from.node);
  for (const id of flow.groups?.flatMap((group) => group.nodes) ?? []) expect(ids).toContain(id);
}

test.each([
  ["x.value", "x.a", "wired to itself"],
  ["data.value", "x.a", "type number, not table"],
  ["sum.value", "x.a", "sum already depends on x"],
])("the wire from %s to %s is rejected", (from, to, reason) => {
  expect(validateWire(CHAIN, BLOCKS, toWire(from, to))).toContain(reason);
});

test("a new wire replaces that of a single port, and is appended once to a port for many", () => {
  const wires = [toWire("x.value", "sum.a"), toWire("x.value", "sum.a"), toWire("z.value", "y.a")];
  const flow = wires.reduce((old, wire) => connect(old, BLOCKS, wire), CHAIN);
  expect(findNode(flow, "sum")?.inputs).toEqual({ a: ["y.value", "x.value"] });
  expect(findNode(flow, "y")?.inputs).toEqual({ a: "z.value" });
});

test("removing a node's last wire removes its inputs field", () => {
  expect(findNode(disconnect(CHAIN, toWire("y.value", "sum.a")), "sum")).toStrictEqual(
    createNode("sum", { block: "total" }),
  );
});

test("an edit elsewhere does not rewrite a malformed wire", () => {
  const flow = createFlow(
    createNode("x"),
    createNode("y", { inputs: { a: "x" } }),
    createNode("z"),
  );
  expect(findNode(removeNodes(flow, ["z"]), "y")?.inputs).toEqual({ a: "x" });
});

test("every sequence of edits gives a valid flow", async () => {
  await fc.assert(fc.property(validFlow, expectValid));
});

test("a wire is accepted exactly if its types match and it creates no cycle", async () => {
  await fc.assert(
    fc.property(validFlow, (flow) => {
      for (const source of getIds(flow)) {
        for (const target of flow.nodes.filter((node) => node.block !== "table")) {
          const wire = toWire(`${source}.value`, `${target.id}.a`);
          const typesMatch = findPort(flow, BLOCKS, wire.from, "outputs")?.type === "number";
          const isValid = typesMatch && isAcyclic(connect(flow, BLOCKS, wire));
          expect(validateWire(flow, BLOCKS, wire) === null).toBe(isValid);
        }
      }
    }),
  );
});

test("renaming a node and renaming it back restores the flow", async () => {
  await fc.assert(
    fc.property(validFlow, (flow) => {
      for (const id of getIds(flow)) {
        const renamed = renameNodes(flow, new Map([[id, "new"]]));
        expectValid(renamed);
        expect(renameNodes(renamed, new Map([["new", id]]))).toEqual(flow);
      }
    }),
  );
});

test("pasting into any flow adds each node, and only the wires whose source exists", async () => {
  await fc.assert(
    fc.property(validFlow, validFlow, fc.nat(), (source, target, mask) => {
      const ids = getIds(source).filter((_, index) => (mask >> index) & 1);
      const fragment = extractFragment(source, ids, []);
      const pasted = withFragment(target, fragment, [0, 0]);
      expectValid(pasted);
      expect(pasted.nodes).toHaveLength(target.nodes.length + ids.length);
      const keptWires = getWires(fragment).filter(
        ({ from }) => ids.includes(from.node) || findNode(target, from.node),
      );
      expect(getWires(pasted)).toHaveLength(getWires(target).length + keptWires.length);
    }),
  );
});

test("the automatic layout runs every wire left to right, and overlaps no nodes", async () => {
  await fc.assert(
    fc.property(validFlow, ({ nodes }) => {
      const flow = autoLayout(createFlow(...nodes), BLOCKS);
      const getX = (id: string) => findNode(flow, id)?.at[0] ?? Number.NaN;
      for (const { from, to } of getWires(flow))
        expect(getX(from.node)).toBeLessThan(getX(to.node));
      const boxes = flow.nodes.map((node) => getNodeBox(node, BLOCKS));
      for (const box of boxes)
        expect(boxes.filter((other) => boxesOverlap(box, other))).toHaveLength(1);
    }),
  );
});
