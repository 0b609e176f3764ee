import { api } from "../api/routes";
import { findUniqueName } from "../flow/edits";
import { createIdentity } from "../flow/identity";
import type { StoredFlow } from "../flow/types";
import { formatBytes } from "../widgets/format";
import { load, useCatalog } from "./catalog";

export const FLOW_SUFFIX = ".flow.json";

export const getStem = (name: string) => name.replace(/(\.flow)?\.[^.]*$/i, "");

export async function findUnusedFlowName(stem: string): Promise<string> {
  await load.flows();
  const taken = new Set(useCatalog.getState().flows.map(({ name }) => name.toLowerCase()));
  const isTaken = (candidate: string) => taken.has((candidate + FLOW_SUFFIX).toLowerCase());
  return findUniqueName(stem, isTaken, " ") + FLOW_SUFFIX;
}

/** Writes a flow under an unused name and a new identity, and returns that name. */
export async function createFlow(stem: string, flow: StoredFlow): Promise<string> {
  const name = await findUnusedFlowName(stem);
  await api.write(name, { ...flow, identity: createIdentity() }, null);
  await load.flows();
  return name;
}

/** Uploads a file to the workspace, and returns its path there. */
export async function uploadFile(file: File): Promise<string> {
  const { uploadLimit } = useCatalog.getState();
  if (file.size > uploadLimit) {
    throw new Error(
      `${file.name} is larger than the upload limit of ${formatBytes(uploadLimit)}. ` +
        "Copy it into the studio's directory instead.",
    );
  }
  const { path } = await api.upload(file.name, file);
  await load.files();
  return path;
}
