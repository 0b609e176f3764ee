/** What the server sends. */

import type { StoredFlow } from "../flow/types";

export interface Port {
  name: string;
  type: string;
  help?: string;
  required?: boolean;
  many?: boolean;
}

export type ParamKind =
  | "boolean"
  | "integer"
  | "number"
  | "string"
  | "text"
  | "choice"
  | "column"
  | "columns"
  | "integers"
  | "strings"
  | "mapping"
  | "read_path"
  | "write_path";

export interface Param {
  name: string;
  kind: ParamKind;
  help: string;
  required: boolean;
  default: unknown;
  nullable: boolean;
  choices: unknown[];
  low: number | null;
  high: number | null;
  of: string | null;
  suffixes: string[];
}

export interface Block {
  name: string;
  title: string;
  group: string;
  help: string;
  extra: string | null;
  unavailable: string | null;
  inputs: Port[];
  params: Param[];
  outputs: Port[];
}

export type Blocks = ReadonlyMap<string, Block>;

export interface Extra {
  name: string;
  /** The shell command that installs it in the server's environment. */
  command: string;
  state: "installed" | "missing" | "installing" | "failed";
  /** The installer's latest lines of output. */
  output: string[];
}

export interface FlowEntry {
  name: string;
  title: string | null;
  modified: number;
}

export interface FlowVersion {
  name: string;
  trashed: boolean;
  revision: string;
  /** An opaque token by which the server finds the file after a move. */
  locator: string;
}

export interface FlowFile extends FlowVersion {
  flow: StoredFlow;
}

export interface FileEntry {
  path: string;
  size: number;
}

export interface Problem {
  node: string | null;
  message: string;
  param: string | null;
  port: string | null;
}

export type Curve = Record<string, number | null>[];

export interface Output {
  type: string;
  headline: string;
  summary: unknown;
  formats: string[];
}

export interface Result {
  key: string;
  seconds: number;
  notes: string[];
  printed: string;
  curve: Curve;
  outputs: Record<string, Output>;
}

export interface Status {
  problems: Problem[];
  nodes: Record<string, { key: string | null; result: Result | null }>;
}

export type Panel =
  | { kind: "grid"; title: string; columns: string[]; rows: unknown[][] }
  | { kind: "text"; title: string; text: string }
  | { kind: "chart"; title: string; spec: Record<string, unknown> }
  | { kind: "table" | "network"; title?: undefined };

export interface Column {
  name: string;
  kind: string;
}

export interface Rows {
  total: number;
  columns: Column[];
  rows: unknown[][];
}

export interface ColumnSummary extends Column {
  missing: number;
  distinct: number | null;
  low: number | string | null;
  high: number | string | null;
  mean: number | string | null;
  bars: { label: string; count: number }[];
}

export type Outcome = "running" | "done" | "cached" | "failed" | "skipped";

export type RunEvent = { run: string; name: string; time: number } & (
  | {
      type: "run";
      state: "started";
      nodes: string[];
      keys: Record<string, string | null>;
      identities: Record<string, string>;
    }
  | { type: "run"; state: "finished" | "stopped" }
  | {
      type: "node";
      node: string;
      state: Outcome;
      result?: Result;
      error?: string;
      traceback?: string;
    }
  | { type: "progress"; node: string; fraction: number | null; message: string; curve: Curve }
  | { type: "printed"; node: string; text: string }
);

export type ServerEvent =
  RunEvent | { type: "changed"; what: "blocks" | "extras" | "files" | "flows" };
