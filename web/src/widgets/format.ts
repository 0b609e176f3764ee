/** Formatting of values for display. */

const createFormatter = (options: Intl.NumberFormatOptions) =>
  new Intl.NumberFormat("en", options).format;

const MAX_ALIGNED_DECIMALS = 5;

export const formatInteger = createFormatter({});
const formatDecimals = createFormatter({ maximumFractionDigits: 4, useGrouping: "min2" });
const formatSignificant = createFormatter({ maximumSignificantDigits: 3 });

export const formatCount = (count: number, noun: string) =>
  `${formatInteger(count)} ${noun}${count === 1 ? "" : "s"}`;

export function formatNumber(value: number): string {
  const size = Math.abs(value);
  if (size >= 1e16 || (size < 1e-6 && size > 0)) return value.toExponential(3);
  return size < 0.01 ? formatSignificant(value) : formatDecimals(value);
}

/** Returns a formatter for one column, which gives its numbers equal decimals. */
export function createColumnFormatter(values: unknown[]): (value: unknown) => string {
  const numbers = values.filter((value) => typeof value === "number");
  const texts = numbers.map(formatNumber);
  const decimalCount = Math.max(0, ...texts.map((text) => text.split(".")[1]?.length ?? 0));
  if (decimalCount > MAX_ALIGNED_DECIMALS || texts.some((text) => text.includes("e")))
    return formatValue;
  // No thousands separators: integers may be ids or years.
  return (value) => (typeof value === "number" ? value.toFixed(decimalCount) : formatValue(value));
}

export function formatValue(value: unknown): string {
  if (typeof value === "number") return formatNumber(value);
  if (Array.isArray(value)) return value.map(formatValue).join(", ");
  if (value && typeof value === "object") {
    return Object.entries(value)
      .map(([name, item]) => `${name} → ${formatValue(item)}`)
      .join(", ");
  }
  return `${value ?? ""}`;
}

export function formatDuration(seconds: number): string {
  if (seconds < 0.9995) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 60) return `${seconds.toFixed(1)} s`;
  return `${Math.floor(seconds / 60)} min ${Math.floor(seconds % 60)} s`;
}

export function formatBytes(bytes: number): string {
  const step = Math.min(3, Math.floor(Math.log10(Math.max(bytes, 1)) / 3));
  return `${Number((bytes / 1000 ** step).toFixed(1))} ${["B", "kB", "MB", "GB"][step]}`;
}

export const formatLabel = (name: string) =>
  name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");
