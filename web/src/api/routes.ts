import type { Flow, StoredFlow } from "../flow/types";
import { parseJson } from "./json";
import { request, requestJson } from "./request";
import type { Block, Extra, FileEntry, FlowEntry, FlowFile, FlowVersion, Status } from "./types";

const encode = encodeURIComponent;

export const api = {
  blocks: () => requestJson<{ blocks: Block[]; errors: string[] }>("GET", "blocks"),
  extras: () => requestJson<{ extras: Extra[] }>("GET", "extras"),
  install: (extra: string) => request("POST", `extras/${encode(extra)}/install`),
  flows: () => requestJson<{ directory: string; flows: FlowEntry[] }>("GET", "flows"),
  files: () => requestJson<{ files: FileEntry[]; upload_limit: number }>("GET", "files"),
  upload: (name: string, content: Blob) =>
    requestJson<{ path: string }>("PUT", `files/${encode(name)}`, content),
  /** With a `locator`, these three find the flow even if it has moved. */
  read: (name: string, locator = "") =>
    requestJson<FlowFile>(
      "GET",
      `flows/${encode(name)}?locator=${encode(locator)}`,
      undefined,
      parseJson,
    ),
  write: (name: string, flow: StoredFlow, revision: string | null, locator = "") =>
    requestJson<FlowVersion>("PUT", `flows/${encode(name)}`, { flow, revision, locator }),
  rename: (name: string, to: string, locator?: string) =>
    requestJson<{ name: string }>("POST", `flows/${encode(name)}/rename`, { to, locator }),
  /** `label` is the subject of error messages. */
  parse: (label: string, content: Blob) =>
    requestJson<{ flow: StoredFlow }>("POST", `parse?label=${encode(label)}`, content, parseJson),
  trash: (name: string) => request("DELETE", `flows/${encode(name)}`),
  status: (flow: unknown) => requestJson<Status>("POST", "status", { flow }),
  run: (name: string, flow: Flow, targets?: string[]) =>
    requestJson<{ run: string }>("POST", "runs", { name, flow, targets }),
  stop: (run: string) => request("POST", `runs/${encode(run)}/stop`),
  dequeue: (name: string) => request("POST", "runs/dequeue", { name }),
  script: (flow: Flow) => request("POST", "export", { flow }),
};

/** The route of one cached output. */
export const getOutputPath = (key: string, port: string) =>
  `results/${encode(key)}/${encode(port)}`;
