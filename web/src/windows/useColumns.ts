import type { Block, Column, Output, Param } from "../api/types";
import type { FlowNode } from "../flow/types";
import { getSources, parseEndpoint } from "../flow/wires";
import { getNodeState, isActive, useReport } from "../state/reports";
import { usePreview } from "./usePreview";

export interface Upstream {
  /** The node that makes the table, if one is wired. */
  source?: string;
  columns?: Column[];
  loading: boolean;
}

interface TableSummary {
  columns?: Record<string, string>;
  /** Columns that a step such as encoding has replaced by others. */
  consumed?: string[];
}

/** These params name a column of the raw rows, so it may be one that a step has replaced. */
const RAW_PARAMS = ["target", "ignore", "keep", "group", "time", "stratify"];

function getColumns(param: Param, output?: Output): Column[] | undefined {
  const { columns, consumed = [] } = (output?.summary ?? {}) as TableSummary;
  const replaced = RAW_PARAMS.includes(param.name) ? consumed : [];
  return (
    columns && [
      ...Object.entries(columns).map(([name, kind]) => ({ name, kind })),
      ...replaced.map((name) => ({ name, kind: "replaced" })),
    ]
  );
}

/** The columns of the input table that `param` refers to. */
export function useColumns(node: FlowNode, block: Block, param: Param): Upstream {
  const port = param.of ?? block.inputs.find((input) => input.type === "table")?.name;
  const usesColumns = port && ["column", "columns", "mapping", "text"].includes(param.kind);
  const [from] = usesColumns ? getSources(node, port).map(parseEndpoint) : [];
  const report = useReport(from?.node ?? "");
  usePreview(from?.node);
  const columns = getColumns(param, report.result?.outputs[from?.port ?? ""]);
  return { source: from?.node, columns, loading: isActive(getNodeState(report)) };
}
