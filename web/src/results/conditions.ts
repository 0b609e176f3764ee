/** Turns a brush or a click on a chart into a condition for `filter_rows`. */

type Range = [low: number, high: number];
type Datum = Record<string, unknown>;

interface Axis {
  operand: string;
  kind: "number" | "date" | "datetime";
}

/** What `describe_selection` puts in a chart's spec. */
export interface SelectionMetadata {
  axes: { x?: Axis; y?: Axis };
  groups: Record<string, Record<string, string>>;
  required: string[];
  binned: boolean;
}

const DAY_MS = 86_400_000;

export const getSelectionMetadata = (spec: Record<string, unknown>) =>
  (spec.usermeta as { selection?: SelectionMetadata } | undefined)?.selection;

/** Formats one end of a half-open range of `width`, to about three digits of that width. */
function formatBound(value: number, width: number, { kind }: Axis): string {
  if (kind === "number") {
    const step = 10 ** (Math.floor(Math.log10(width)) - 2);
    return `${Number((Math.round(value / step) * step).toPrecision(15))}`;
  }
  const time = kind === "date" ? Math.ceil(value / DAY_MS) * DAY_MS : value;
  const text = new Date(time).toISOString().replace("T", " ");
  return `'${text.replace(/( 00:00:00\.000|\.000)?Z$/, "")}'`;
}

function formatRange([low, high]: Range, axis: Axis, width = high - low): string {
  const [start, end] = [low, high].map((value) => formatBound(value, width, axis));
  return `${axis.operand} >= ${start} and ${axis.operand} < ${end}`;
}

function formatBins(bins: Datum[], axis: Axis): string | null {
  const ranges = bins.map(({ start, end }): Range => [Number(start), Number(end)]);
  if (!ranges[0]) return null;
  const edges = ranges.flat();
  return formatRange([Math.min(...edges), Math.max(...edges)], axis, ranges[0][1] - ranges[0][0]);
}

function joinConditions(conditions: (string | null | undefined)[], required: string[]) {
  return conditions.length && conditions.every(Boolean)
    ? [...conditions, ...required].join(" and ")
    : null;
}

/** `ranges` has the brushed range of each axis, in order. `data` has the chart's marks. */
export function getBrushCondition(metadata: SelectionMetadata, ranges: Range[], data: Datum[]) {
  const conditions = Object.values(metadata.axes).map((axis, index) => {
    const [low = 0, high = 0] = ranges[index]?.map(Number).sort((a, b) => a - b) ?? [];
    if (low === high) return null;
    if (!metadata.binned) return formatRange([low, high], axis);
    const overlaps = ({ start, end }: Datum) => Number(start) < high && Number(end) > low;
    return formatBins(data.filter(overlaps), axis);
  });
  return joinConditions(conditions, metadata.required);
}

export function getClickCondition(
  { axes, groups, required, binned }: SelectionMetadata,
  datum: Datum,
) {
  if (binned && axes.x) return "start" in datum ? formatBins([datum], axes.x) : null;
  const conditions = Object.entries(groups).map(([field, byValue]) =>
    field in datum ? byValue[`${datum[field]}`] : null,
  );
  return joinConditions(conditions, required);
}
