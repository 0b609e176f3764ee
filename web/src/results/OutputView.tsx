import { Download } from "lucide-react";
import { lazy, Suspense } from "react";
import { request } from "../api/request";
import { getOutputPath } from "../api/routes";
import type { Output, Panel, Result } from "../api/types";
import { useFetch } from "../api/useFetch";
import { Callout } from "../widgets/Callout";
import { ErrorBoundary } from "../widgets/ErrorBoundary";
import { downloadBlob } from "../widgets/files";
import { createColumnFormatter } from "../widgets/format";
import { getMenuButtonProps } from "../widgets/Menu";
import { PagedTable } from "./PagedTable";

const NetworkView = lazy(() => import("./NetworkView"));
const SelectableChart = lazy(() => import("./SelectableChart"));

interface Props {
  id: string;
  port: string;
  output: Output;
  result: Result;
}

export function OutputView({ id, port, output, result }: Props) {
  const path = getOutputPath(result.key, port);
  const { data, error, path: loadedPath } = useFetch<{ panels: Panel[] }>(path);
  const stem = Object.keys(result.outputs).length > 1 ? `${id}-${port}` : id;
  const downloads = output.formats.map((format) => ({
    label: stem + format,
    async run() {
      const file = await request("GET", `${path}/download?format=${encodeURIComponent(format)}`);
      downloadBlob(stem + format, await file.blob());
    },
  }));
  return (
    <div className="output" aria-busy={loadedPath !== path}>
      <div className="row">
        <p className="headline spacer">{output.headline}</p>
        {downloads.length > 0 && (
          <button type="button" {...getMenuButtonProps("Download", [downloads])}>
            <Download />
            Download
          </button>
        )}
      </div>
      {result.notes.length > 0 && (
        <ul className="notes" aria-label="Notes">
          {[...new Set(result.notes)].map((note) => (
            <li key={note}>{note}</li>
          ))}
        </ul>
      )}
      {error && <Callout tone="warning">{error}</Callout>}
      {data?.panels.map((panel, index) => (
        <section key={index} className="panel" data-kind={panel.kind}>
          {panel.title && panel.title !== output.headline && <h3>{panel.title}</h3>}
          <ErrorBoundary>
            <PanelView id={id} panel={panel} path={loadedPath ?? path} />
          </ErrorBoundary>
        </section>
      ))}
    </div>
  );
}

function PanelView({ id, panel, path }: { id: string; panel: Panel; path: string }) {
  switch (panel.kind) {
    case "table":
      return <PagedTable key={path} path={path} />;
    case "network":
      return (
        <Suspense>
          <NetworkView path={path} />
        </Suspense>
      );
    case "text":
      return <pre>{panel.text}</pre>;
    case "grid":
      return <Grid {...panel} />;
    case "chart":
      return (
        <Suspense fallback={<div className="chart" />}>
          <SelectableChart id={id} panel={panel} />
        </Suspense>
      );
  }
}

function Grid({ title, columns, rows }: Extract<Panel, { kind: "grid" }>) {
  const cells = columns.map((name, columnIndex) => ({
    name,
    columnIndex,
    format: createColumnFormatter(rows.map((row) => row[columnIndex])),
    kind: rows.some((row) => typeof row[columnIndex] === "number") ? "number" : "text",
  }));
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
    <div className="scroller" tabIndex={0}>
      <table aria-label={title}>
        <thead>
          <tr>
            {cells.map(({ name, columnIndex, kind }) => (
              <th key={columnIndex} data-kind={kind}>
                {name}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {[...rows.entries()].map(([rowIndex, row]) => (
            <tr key={rowIndex}>
              {cells.map(({ columnIndex, kind, format }) => (
                <td key={columnIndex} data-kind={kind}>
                  {format(row[columnIndex])}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
