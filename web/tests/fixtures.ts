/** A small block catalog, and generators of the edits that the page can make to a flow. */

import * as fc from "fast-check";
import type { Block, Blocks, Port } from "../src/api/types";
import * as edits from "../src/flow/edits";
import { extractFragment, withFragment } from "../src/flow/fragment";
import { createIdentity } from "../src/flow/identity";
import { EMPTY_FLOW, type Flow, type FlowNode } from "../src/flow/types";
import { findNode, getIncomingWires, validateWire } from "../src/flow/wires";

fc.configureGlobal({ seed: Number(import.meta.env.VITE_SEED ?? 1), numRuns: 300 });

function createBlock(name: string, inputs: Port[], outputType: string): [string, Block] {
  const outputs = [{ name: "value", type: outputType }];
  const texts = { name, title: name, group: "Test", help: "" };
  return [name, { ...texts, extra: null, unavailable: null, inputs, params: [], outputs }];
}

export const BLOCKS: Blocks = new Map([
  createBlock(
    "add",
    ["a", "constructor"].map((name) => ({ name, type: "number" })),
    "number",
  ),
  createBlock("total", [{ name: "a", type: "number", many: true }], "number"),
  createBlock("table", [], "table"),
]);

export const createNode = (id: string, fields: Partial<FlowNode> = {}): FlowNode => ({
  id,
  block: "add",
  at: [0, 0],
  ...fields,
});

export const createFlow = (...nodes: FlowNode[]): Flow => ({ format: 1, nodes });

export const getIds = (flow: Flow) => flow.nodes.map((node) => node.id);

export const getWires = (flow: Flow) => flow.nodes.flatMap(getIncomingWires);

// These include names that collide with generated ids and with Object.prototype.
const id = fc.constantFrom("x", "x_2", "x_3", "_2", "y", "__proto__");
const field = fc.constantFrom("a", "constructor");
const index = fc.nat(20);
const value = fc.option(
  fc.oneof(fc.nat(3), fc.dictionary(field, fc.nat(2), { noNullPrototype: true })),
  { nil: undefined },
);

const editRecord = fc.record({
  kind: fc.constantFrom(
    ...(["add", "add", "connect", "connect", "connect", "param", "param"] as const),
    ...([
      "disconnect",
      "rename",
      "remove",
      "move",
      "bypass",
      "note",
      "group",
      "duplicate",
    ] as const),
  ),
  block: fc.constantFrom("add", "add", "total", "table"),
  first: index,
  second: index,
  id,
  field,
  value,
});

export type Edit = typeof editRecord extends fc.Arbitrary<infer T> ? T : never;

/** Applies an edit as the page would, which skips those that it rejects. */
export function applyEdit(flow: Flow, edit: Edit): Flow {
  if (edit.kind === "add" && !findNode(flow, edit.id)) {
    return {
      ...flow,
      nodes: [...flow.nodes, edits.createNode(flow, edit.id, { block: edit.block, at: [0, 0] })],
    };
  }
  const [node, other] = [edit.first, edit.second].map((n) => flow.nodes[n % flow.nodes.length]);
  if (!node || !other) return flow;
  const wire = { from: { node: other.id, port: "value" }, to: { node: node.id, port: edit.field } };
  switch (edit.kind) {
    case "connect":
      return validateWire(flow, BLOCKS, wire) ? flow : edits.connect(flow, BLOCKS, wire);
    case "disconnect":
      return getIncomingWires(node).slice(0, 1).reduce(edits.disconnect, flow);
    case "param":
      // No block has a mapping param named "constructor", which dequal could not compare.
      return edits.setParam(
        flow,
        node.id,
        edit.value instanceof Object ? "a" : edit.field,
        edit.value,
      );
    case "rename":
      return findNode(flow, edit.id)
        ? flow
        : edits.renameNodes(flow, new Map([[node.id, edit.id]]));
    case "remove":
      return edits.removeNodes(flow, [node.id]);
    case "move":
      return edits.updateNode(flow, node.id, (old) => ({ ...old, at: [edit.second, 0] }));
    case "bypass":
      return edits.toggleBypass(flow, [node.id]);
    case "note":
      return {
        ...flow,
        notes: [
          ...(flow.notes ?? []),
          { identity: createIdentity(), text: edit.id, at: [edit.first, 0] },
        ],
      };
    case "group":
      return {
        ...flow,
        groups: [
          ...(flow.groups ?? []),
          { identity: createIdentity(), title: edit.id, nodes: [node.id] },
        ],
      };
    case "duplicate":
      return withFragment(flow, extractFragment(flow, [node.id, other.id], []), [10, 10]);
    default:
      return flow;
  }
}

export const editList = fc.array(editRecord, { maxLength: 6 });

export const validFlow = fc
  .array(editRecord, { minLength: 10, maxLength: 40, size: "max" })
  .map((list) => list.reduce(applyEdit, EMPTY_FLOW));

/** A flow and two independently edited versions of it. */
export const divergedFlows = fc
  .tuple(validFlow, editList, editList)
  .map(([base, ours, others]) => ({
    base,
    mine: ours.reduce(applyEdit, base),
    theirs: others.reduce(applyEdit, base),
  }));
