/** Starts a flow, or predictions, from dropped or chosen files. */

import { flushSync } from "react-dom";
import { addNode, findFreePositionInView } from "../canvas/addNode";
import { showBesideWindow } from "../canvas/viewport";
import { importFlow, openNewFlow } from "../commands/flows";
import { getBoundingBox, getNodeBox } from "../flow/geometry";
import { findByIdentity, getIdentity } from "../flow/identity";
import { withPredictions } from "../flow/recipes";
import { getReaderNode, STARTER_SIZE, TABLE_READER } from "../flow/starter";
import { getModelPort } from "../flow/targets";
import { findNode } from "../flow/wires";
import { getBlocks } from "../state/catalog";
import { editFlow, getFlow, useDocument } from "../state/document";
import { FLOW_SUFFIX, getStem, uploadFile } from "../state/flowFiles";
import { setOverlay } from "../state/overlay";
import { run } from "../state/runs";
import { showToast } from "../state/toasts";
import { openWindow } from "../state/windows";
import { TargetDialog } from "./TargetDialog";

const isFlowFile = (file: File) => file.name.toLowerCase().endsWith(FLOW_SUFFIX);

/** Runs the reader `id`, and asks what to predict from its table. */
export function askForTarget(id: string) {
  setOverlay(<TargetDialog id={id} />);
  return run([id]);
}

/** Adds the node that reads a file and, for a table, asks what to predict. */
export async function startFromFile(path: string) {
  if (!useDocument.getState().name) {
    await openNewFlow(getStem(path.replace(/.*\//, "")));
    flushSync(() => {}); // Positioning a node needs the canvas to be mounted.
  }
  const fields = getReaderNode(path);
  const { id } = addNode(fields, findFreePositionInView(...STARTER_SIZE));
  if (fields.block === TABLE_READER) return askForTarget(id);
  openWindow(id);
  await run([id]);
}

/** Returns each file's path in the workspace, by its name. */
async function uploadFiles(files: File[]): Promise<Map<string, string>> {
  const paths = new Map<string, string>();
  for (const file of files) {
    if (file.size > 5e6) showToast(`Uploading ${file.name}…`);
    paths.set(file.name, await uploadFile(file));
  }
  return paths;
}

/** Shows the predictions of the node `id`'s model for each of `files`. */
export async function predictFiles(id: string, files: File[]) {
  const identity = getIdentity(findNode(getFlow(), id) ?? { id });
  for (const path of (await uploadFiles(files)).values()) {
    const model = findByIdentity(getFlow(), identity);
    if (!model) return;
    const { flow, added } = withPredictions(getFlow(), getBlocks(), model, path);
    editFlow(() => flow);
    showBesideWindow(getBoundingBox([model, added].map((node) => getNodeBox(node, getBlocks()))));
    openWindow(added.id);
    await run([added.id]);
  }
}

/** `targetId` is the node on which the files were dropped, if any. */
export async function importFiles(files: File[], targetId = "") {
  const target = findNode(getFlow(), targetId);
  const isTable = (file: File) =>
    !isFlowFile(file) && getReaderNode(file.name).block === TABLE_READER;
  if (target && getModelPort(target, getBlocks()) && files.every(isTable))
    return predictFiles(targetId, files);
  const paths = await uploadFiles(files.filter((file) => !isFlowFile(file)));
  const [firstPath] = paths.values();
  for (const file of files.filter(isFlowFile)) await importFlow(file, paths);
  if (files.some(isFlowFile) || !firstPath) return;
  await startFromFile(firstPath);
  if (paths.size > 1) showToast("The other files are under Data files.");
}
