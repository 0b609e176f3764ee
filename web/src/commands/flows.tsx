/** Commands on flow files. */

import { serializeJson } from "../api/json";
import { api } from "../api/routes";
import { EMPTY_FLOW, type StoredFlow } from "../flow/types";
import { useSaving } from "../state/autosave";
import { getBlocks, load, useCatalog } from "../state/catalog";
import { getFlow, useDocument } from "../state/document";
import { createFlow, FLOW_SUFFIX, getStem } from "../state/flowFiles";
import { setOverlay } from "../state/overlay";
import { autosaver, openFlow } from "../state/session";
import { describeError, showToast } from "../state/toasts";
import { chooseFiles, downloadBlob } from "../widgets/files";
import type { MenuItem } from "../widgets/Menu";
import { NameDialog } from "../widgets/NameDialog";

const isOpen = (name: string) => useDocument.getState().name === name;

const readFlow = async (name: string) => (isOpen(name) ? getFlow() : (await api.read(name)).flow);

export const openNewFlow = async (stem = "Untitled", flow: StoredFlow = EMPTY_FLOW) =>
  openFlow(await createFlow(stem, flow));

/** Points each input file of `flow` at the uploaded file of the same name, if there is one. */
function withUploadedPaths(flow: StoredFlow, uploads: Map<string, string>): StoredFlow {
  const nodes = flow.nodes.map((node) => {
    const replaced = (getBlocks().get(node.block)?.params ?? []).flatMap(({ name, kind }) => {
      const path = uploads.get(`${node.params?.[name]}`.replace(/.*[\\/]/, ""));
      return kind === "read_path" && path ? [[name, path]] : [];
    });
    return replaced.length
      ? { ...node, params: { ...node.params, ...Object.fromEntries(replaced) } }
      : node;
  });
  return { ...flow, nodes };
}

/** `uploads` has the workspace path of each data file that came with the flow, by name. */
export async function importFlow(file?: File, uploads = new Map<string, string>()) {
  const chosenFile = file ?? (await chooseFiles({ accept: ".json" }))[0];
  if (!chosenFile) return;
  try {
    const { flow } = await api.parse("It", chosenFile);
    await openNewFlow(getStem(chosenFile.name), withUploadedPaths(flow, uploads));
  } catch (error) {
    throw new Error(`${chosenFile.name} could not be imported. ${describeError(error)}`);
  }
}

export const duplicateFlow = async (name: string) =>
  openNewFlow(`${getStem(name)} copy`, await readFlow(name));

export async function downloadFlow(name: string) {
  downloadBlob(name, new Blob([`${serializeJson(await readFlow(name), 2)}\n`]));
}

export async function downloadScript() {
  const { name, flow } = useDocument.getState();
  downloadBlob(`${getStem(name ?? "")}.py`, await (await api.script(flow)).blob());
}

export function renameFlow(name: string) {
  async function rename(stem: string) {
    const to = stem + FLOW_SUFFIX;
    if (useCatalog.getState().flows.some((flow) => flow.name === to)) {
      throw new Error(`There is already a flow named ${stem}.`);
    }
    await (isOpen(name) ? autosaver?.rename(to) : api.rename(name, to));
    await load.flows();
  }
  setOverlay(<NameDialog title="Rename flow" name={getStem(name)} onName={rename} />);
}

async function trashFlow(name: string) {
  const isTrashed = isOpen(name) && useSaving.getState().trashed;
  if (isOpen(name)) await openFlow(null);
  if (!isTrashed) await api.trash(name);
  await load.flows();
  showToast(`${name} was moved to the directory .trash.`);
}

export const getFlowMenuItems = (name: string): MenuItem[] => [
  { label: "Rename…", run: () => renameFlow(name) },
  { label: "Duplicate", run: () => duplicateFlow(name) },
  { label: "Download flow", run: () => downloadFlow(name) },
  { label: "Move to trash", run: () => trashFlow(name) },
];
