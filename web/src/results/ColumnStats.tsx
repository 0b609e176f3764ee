import type { ColumnSummary } from "../api/types";
import { formatInteger, formatValue } from "../widgets/format";

const formatShort = new Intl.NumberFormat("en", { maximumFractionDigits: 2, useGrouping: "min2" })
  .format;

const formatBound = (value: number | string) =>
  typeof value === "string"
    ? value.slice(0, 10)
    : Math.abs(value) < 1
      ? formatValue(value)
      : formatShort(value);

/** Formats a column's range, or its count of distinct values. */
export function formatRange({ low, high, distinct }: ColumnSummary): string {
  if (low !== null && high !== null) return `${formatBound(low)} to ${formatBound(high)}`;
  return distinct === null ? "" : `${formatInteger(distinct)} distinct`;
}

export function Histogram({ bars }: Pick<ColumnSummary, "bars">) {
  const maxCount = Math.max(1, ...bars.map((bar) => bar.count));
  return (
    <span className="histogram" aria-hidden>
      {[...bars.entries()].map(([index, { label, count }]) => (
        <i
          key={index}
          title={`${label}: ${formatInteger(count)}`}
          style={{ height: `${count && Math.max(6, (100 * count) / maxCount)}%` }}
        />
      ))}
    </span>
  );
}

export function ColumnStats({ kind, summary }: { kind: string; summary?: ColumnSummary }) {
  const mean = summary?.mean ?? null;
  return (
    <div className="column-stats" title={mean === null ? undefined : `Mean: ${formatValue(mean)}`}>
      <Histogram bars={summary?.bars ?? []} />
      <span>
        {kind}
        {!!summary?.missing && <b> · {formatInteger(summary.missing)} missing</b>}
      </span>
      <span>{summary && formatRange(summary)}</span>
    </div>
  );
}
