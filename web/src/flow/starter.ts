/** Builds the starter flow. */

import type { Blocks } from "../api/types";
import { createNode } from "./edits";
import { findFreePosition, GAP, getBoxes, getNodeBox, NODE_SIZE } from "./geometry";
import { createIdentity } from "./identity";
import type { Flow, FlowNode, Note } from "./types";

export const TABLE_READER = "read_table";

/** The width and height of the starter flow on the canvas. */
export const STARTER_SIZE = [540, 515] as const;

const NOTE_TEXT =
  "Cross-validate scores the learner on rows that it has not seen. The baseline is the score of a constant prediction.\n" +
  "Train fits it on all rows. Open that node to download the model, or drop a new file on it for predictions.";

const stripCompression = (path: string) =>
  path.replace(/(\.tar)?\.(gz|tgz|bz2|xz|zstd?|zip)$/i, "");

const OTHER_READERS: [RegExp, string][] = [
  [
    /\.(edges|edgelist|graphml|gexf|dot|gv|mtx|graph|metis|gml|net|paj|pajek|sif|cyjs|adjlist|konect)$/i,
    "load_network",
  ],
  [/\.model$/i, "load_model"],
];

/** The node that reads `path`, chosen by its suffix. */
export const getReaderNode = (path: string) => ({
  block:
    OTHER_READERS.find(([pattern]) => pattern.test(stripCompression(path)))?.[1] ?? TABLE_READER,
  params: { path },
});

export const hasTableSuffix = (path: string) =>
  /\.(csv|tsv|tab|arff|xls[xmb]?|ods|parquet|jsonl|ndjson|sqlite3?|db)$/i.test(
    stripCompression(path),
  );

/** Returns the table output of a node that needs no input, such as a file's reader. */
export function getReaderPort(node: FlowNode, blocks: Blocks): string | undefined {
  const block = blocks.get(node.block);
  if (!block || block.inputs.some((port) => port.required)) return undefined;
  return block.outputs.find((port) => port.type === "table")?.name;
}

/** Adds nodes that score and train a model on the table of `reader`. */
export function withModel(
  flow: Flow,
  blocks: Blocks,
  reader: FlowNode,
  target: string,
  ignore: string[],
) {
  const { x, y: top, height } = getNodeBox(reader, blocks);
  // The nodes go beside and below the reader or, if other nodes are there, further down.
  const boxes = getBoxes({ ...flow, nodes: flow.nodes.filter((node) => node !== reader) }, blocks);
  const [, y] = findFreePosition(boxes, { x, y: top, width: 0, height }, ...STARTER_SIZE);
  const [right, below] = [x + NODE_SIZE.width + GAP[0] + 30, y + 220];
  const learner = createNode(flow, "learner", { block: "gradient_boosting", at: [x, below] });
  const params = ignore.length ? { target, ignore } : { target };
  const inputs = {
    table: `${reader.id}.${getReaderPort(reader, blocks)}`,
    learner: `${learner.id}.learner`,
  };
  const score = createNode(flow, "score", {
    block: "cross_validate",
    params,
    inputs,
    at: [right, y],
  });
  const model = createNode(flow, "model", { block: "train", params, inputs, at: [right, below] });
  const added = [learner, score, model];
  const note: Note = {
    identity: createIdentity(),
    text: NOTE_TEXT,
    at: [x, below + 190],
    size: [right + NODE_SIZE.width - x, 105],
  };
  const notes = [...(flow.notes ?? []), note];
  return {
    flow: { ...flow, nodes: [...flow.nodes, ...added], notes },
    added,
    note,
    score: score.id,
  };
}
