/** Edits that add several wired nodes at once: a better model, predictions and selected rows. */

import { dequal } from "dequal";
import type { Blocks } from "../api/types";
import { createNode } from "./edits";
import { findFreePosition, GAP, getBoxes, getNodeBox, NODE_SIZE } from "./geometry";
import { TABLE_READER } from "./starter";
import { getModelPort } from "./targets";
import type { Flow, FlowNode } from "./types";
import { findNode, formatEndpoint, getSource } from "./wires";

export const AUTO_LEARNER = "auto_model";

/** For each block that makes scores, the block that gives its rows with their predictions. */
const PREDICTION_BLOCKS = new Map([
  ["cross_validate", "out_of_fold_predictions"],
  ["evaluate", "predict"],
]);

/** Appends nodes to a flow, each at the first free position below a given one. */
class FlowBuilder {
  constructor(
    public flow: Flow,
    private blocks: Blocks,
  ) {}

  add(stem: string, fields: Omit<FlowNode, "id" | "at">, anchor: FlowNode, columnOffset = 0) {
    const { width, height } = getNodeBox({ ...fields, id: "", at: [0, 0] }, this.blocks);
    const x = anchor.at[0] + columnOffset * (NODE_SIZE.width + GAP[0]);
    const column = { x, y: anchor.at[1], width, height };
    const at = findFreePosition(getBoxes(this.flow, this.blocks), column, width, height);
    const node = createNode(this.flow, stem, { ...fields, at });
    this.flow = { ...this.flow, nodes: [...this.flow.nodes, node] };
    return node;
  }
}

export const findSourceNode = (flow: Flow, node: FlowNode, port: string) =>
  findNode(flow, getSource(node, port)?.node ?? "");

/** Returns the nodes that score a learner exactly as `score` does, including `score`. */
export const findComparableScores = (flow: Flow, score: FlowNode) =>
  flow.nodes.filter(
    (node) =>
      node.block === score.block &&
      node.inputs?.table === score.inputs?.table &&
      dequal(node.params, score.params),
  );

/** Repeats `score`, and the training of its learner, with the automatic learner. */
export function withImprovedModel(flow: Flow, blocks: Blocks, score: FlowNode) {
  const builder = new FlowBuilder(flow, blocks);
  const anchor = findSourceNode(flow, score, "learner") ?? score;
  const learner = builder.add(AUTO_LEARNER, { block: AUTO_LEARNER }, anchor);
  const isTrainer = (node: FlowNode) =>
    node.block === "train" && node.inputs?.learner === score.inputs?.learner;
  const added = [score, ...flow.nodes.filter(isTrainer).slice(0, 1)].map((node) => {
    const inputs = { ...node.inputs, learner: `${learner.id}.learner` };
    const fields = { block: node.block, ...(node.params && { params: node.params }), inputs };
    return builder.add(`improved_${node.id.slice(0, 80)}`, fields, {
      ...node,
      at: [node.at[0], learner.at[1]],
    });
  });
  return { flow: builder.flow, added };
}

/** Adds nodes that read the file `path`, and apply the model of the node `model` to it. */
export function withPredictions(flow: Flow, blocks: Blocks, model: FlowNode, path: string) {
  const builder = new FlowBuilder(flow, blocks);
  const reader = builder.add("new_rows", { block: TABLE_READER, params: { path } }, model);
  const inputs = {
    model: `${model.id}.${getModelPort(model, blocks)}`,
    table: `${reader.id}.table`,
  };
  const fields = { block: "predict", params: { predictions_first: true }, inputs };
  const added = builder.add("predictions", fields, model, 1);
  return { flow: builder.flow, added };
}

/** Adds a node that keeps the rows behind `chart` that meet `condition`, if those are known. */
export function withSelectedRows(flow: Flow, blocks: Blocks, chart: FlowNode, condition: string) {
  const builder = new FlowBuilder(flow, blocks);
  let table = getSource(chart, "table");
  const scorer = findSourceNode(flow, chart, "scores");
  const block = scorer && blocks.get(PREDICTION_BLOCKS.get(scorer.block) ?? "");
  if (scorer && block) {
    const params = Object.entries(scorer.params ?? {}).filter(([name]) =>
      block.params.some((param) => param.name === name),
    );
    const fields = { block: block.name, params: Object.fromEntries(params), inputs: scorer.inputs };
    table = { node: builder.add("predictions", fields, scorer).id, port: "table" };
  }
  if (!table) return undefined;
  const fields = {
    block: "filter_rows",
    params: { condition },
    inputs: { table: formatEndpoint(table) },
  };
  const added = builder.add("selection", fields, chart);
  return { flow: builder.flow, added };
}
