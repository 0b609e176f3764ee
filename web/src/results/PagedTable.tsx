import { ArrowDown, ArrowUp } from "lucide-react";
import { memo, useEffect, useRef, useState } from "react";
import type { ColumnSummary, Rows } from "../api/types";
import { useFetch } from "../api/useFetch";
import { Callout } from "../widgets/Callout";
import { createColumnFormatter } from "../widgets/format";
import { ColumnStats } from "./ColumnStats";
import { Pager } from "./Pager";

const PAGE_ROWS = 50;
const PAGE_COLUMNS = 40;
const MAX_CELL_LENGTH = 500;

type Order = { sort: string; descending: string } | null;

export function PagedTable({ path }: { path: string }) {
  const [offset, setOffset] = useState(0);
  const [firstColumn, setFirstColumn] = useState(0);
  const [order, setOrder] = useState<Order>(null);
  const scroller = useRef<HTMLDivElement>(null);
  const query = new URLSearchParams({ offset: `${offset}`, limit: `${PAGE_ROWS}`, ...order });
  const requestedPath = `${path}/rows?${query}`;
  const { data, error, path: loadedPath } = useFetch<Rows>(requestedPath);
  // Summaries scan every row, so the first page is requested before them.
  const summaries = useFetch<{ columns: ColumnSummary[] }>(loadedPath ? `${path}/columns` : null);

  useEffect(() => {
    if (data) scroller.current?.scrollTo({ top: 0 });
  }, [data]);

  function sortBy(sort: string) {
    const next = order?.sort !== sort ? "false" : order.descending === "false" && "true";
    setOrder(next ? { sort, descending: next } : null);
    setOffset(0);
  }

  if (error) return <Callout tone="warning">{error}</Callout>;
  if (!data) return <p className="hint">Loading rows…</p>;
  const columns = data.columns.slice(firstColumn, firstColumn + PAGE_COLUMNS);
  return (
    <>
      <div className="scroller" ref={scroller}>
        <table aria-label="Rows" aria-busy={loadedPath !== requestedPath}>
          <thead>
            <tr>
              {columns.map(({ name, kind }) => {
                const isDescending = order?.sort === name ? order.descending === "true" : null;
                const direction = isDescending ? "descending" : "ascending";
                return (
                  <th
                    key={name}
                    data-kind={kind}
                    aria-sort={isDescending === null ? undefined : direction}
                  >
                    <button type="button" title={`Sort by ${name}`} onClick={() => sortBy(name)}>
                      {name}
                      {isDescending !== null && (isDescending ? <ArrowDown /> : <ArrowUp />)}
                    </button>
                  </th>
                );
              })}
            </tr>
            <tr className="column-stats-row">
              {columns.map((column, index) => (
                <td key={column.name} data-kind={column.kind}>
                  <ColumnStats {...column} summary={summaries.data?.columns[firstColumn + index]} />
                </td>
              ))}
            </tr>
          </thead>
          <Body page={data} first={firstColumn} />
        </table>
      </div>
      <div className="pagers">
        <Pager
          noun="Rows"
          total={data.total}
          size={PAGE_ROWS}
          offset={offset}
          onOffset={setOffset}
        />
        {data.columns.length > PAGE_COLUMNS && (
          <Pager
            noun="Columns"
            total={data.columns.length}
            size={PAGE_COLUMNS}
            offset={firstColumn}
            onOffset={setFirstColumn}
          />
        )}
      </div>
    </>
  );
}

const Body = memo(({ page, first }: { page: Rows; first: number }) => {
  const columns = page.columns.slice(first, first + PAGE_COLUMNS).map((column, index) => {
    const columnIndex = first + index;
    return {
      ...column,
      columnIndex,
      format: createColumnFormatter(page.rows.map((row) => row[columnIndex])),
    };
  });
  return (
    <tbody>
      {page.rows.map((row, rowIndex) => (
        <tr key={rowIndex}>
          {columns.map(({ kind, columnIndex, format }) => (
            <td
              key={columnIndex}
              data-kind={kind}
              className={row[columnIndex] === null ? "missing" : undefined}
              title={`${row[columnIndex] ?? "Missing"}`.slice(0, MAX_CELL_LENGTH)}
            >
              {format(row[columnIndex]).slice(0, MAX_CELL_LENGTH)}
            </td>
          ))}
        </tr>
      ))}
    </tbody>
  );
});
