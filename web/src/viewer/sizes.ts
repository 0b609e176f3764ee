/** From an attribute to a size for each node. */

import { formatCell, type Network } from "./network.ts";
import type { Cell, Column } from "./scene.ts";

const AREA_RANGE = 40;
const MISSING_RADIUS = 0.85;
const MISSING_EDGE_WIDTH = 2.5;
const MAX_EDGE_WIDTH = 7;

/** A value and its radius or width. */
export type KeyEntry = { label: string; size: number; isMissing?: boolean };
export type Weighting = {
  column: Column;
  /** Each edge's width in pixels. */
  widths: Float32Array;
  /** The edges from the widest to the thinnest. */
  ranking: Uint32Array;
  key: KeyEntry[];
};

export type Sizing = {
  name: string | null;
  /** Each node's radius, as a multiple of the average node's. */
  radii: Float32Array;
  /** The nodes from the most important to the least, which is the order that they get labels in. */
  ranking: Uint32Array;
  /** 1 for each node whose value is missing, which is drawn as a ring. */
  missing: Uint8Array;
  key: KeyEntry[];
};

export function computeSizing(network: Network, name: string | null): Sizing {
  const values = name === null ? undefined : network.attributes.get(name);
  const source = values ?? network.degrees;
  const scale = createScale(source, false);
  const { low, high, fraction } = scale;
  const fractions = Float32Array.from(source, fraction);
  const missing = Uint8Array.from(source, (value) => Number(value === null));
  const missingCount = missing.reduce((sum, flag) => sum + flag, 0);
  // Area follows the value. Where values differ little, as in a mesh, so do the sizes.
  const spread = values ? Math.min(low > 0 ? high / low : Infinity, AREA_RANGE) - 1 : 0;
  const total = fractions.reduce((sum, part) => sum + part, 0);
  const meanArea = 1 + (spread * total) / Math.max(fractions.length - missingCount, 1);
  const getRadius = (part: number) => Math.sqrt((1 + part * spread) / meanArea);
  const radii = fractions.map((part, node) => (missing[node] ? MISSING_RADIUS : getRadius(part)));
  const key = values ? buildKey(scale, getRadius) : [];
  if (missingCount) key.push({ label: "missing", size: MISSING_RADIUS, isMissing: true });
  return { name: values ? name : null, radii, ranking: rankDescending(fractions), missing, key };
}

/** Returns null if `column` is absent or constant. An edge with a missing value is dashed. */
export function computeWeighting(column: Column | undefined): Weighting | null {
  if (!column) return null;
  const scale = createScale(column.values, false);
  const hasMissing = Array.from(column.values).includes(null);
  if (!(scale.low < scale.high || hasMissing)) return null;
  // Many wide edges would hide the nodes.
  const maxWidth = Math.max(MAX_EDGE_WIDTH * Math.min((2000 / column.values.length) ** 0.2, 1), 3);
  const getWidth = (part: number) => 1 + (maxWidth - 1) * part ** 0.7;
  const widths = Float32Array.from(column.values, (value) =>
    value === null ? MISSING_EDGE_WIDTH : getWidth(scale.fraction(value)),
  );
  const key = buildKey(scale, getWidth);
  if (hasMissing) key.push({ label: "missing", size: MISSING_EDGE_WIDTH, isMissing: true });
  return { column, widths, ranking: rankDescending(widths), key };
}

function rankDescending(values: Float32Array): Uint32Array {
  return new Uint32Array(values.length)
    .map((_, index) => index)
    .sort((a, b) => (values[b] ?? 0) - (values[a] ?? 0));
}

/** The lowest value, a round one between, and the highest. */
function buildKey(scale: Scale, getSize: (fraction: number) => number): KeyEntry[] {
  const { low, high, fraction, getValue } = scale;
  if (low > high) return [];
  const middle = Number(getValue(1 / 3).toPrecision(2));
  const values = new Set([low, ...(low < middle && middle < high ? [middle] : []), high]);
  return [...values].map((value) => ({ label: formatCell(value), size: getSize(fraction(value)) }));
}

export function isNumeric(values: Iterable<Cell>): boolean {
  let found = false;
  for (const value of values) {
    if (typeof value === "number") found = true;
    else if (value !== null) return false;
  }
  return found;
}

export type Scale = ReturnType<typeof createScale>;

/** Maps the numbers to 0…1, by logarithms if allowed and a few are far above the rest. */
export function createScale(values: Iterable<Cell>, allowLogarithm: boolean) {
  let [low, high, minPositive, sum, count] = [Infinity, -Infinity, Infinity, 0, 0];
  let isInteger = true;
  for (const value of values) {
    if (typeof value !== "number") continue;
    isInteger &&= Number.isInteger(value);
    low = Math.min(low, value);
    high = Math.max(high, value);
    if (value > 0) minPositive = Math.min(minPositive, value);
    sum += value;
    count += 1;
  }
  const logarithmic = allowLogarithm && low >= 0 && sum / count - low < (high - low) / 8;
  const transform = (value: number) =>
    logarithmic ? Math.log(Math.max(value, minPositive / 2)) : value;
  const [start, span] = [transform(low), transform(high) - transform(low)];
  const fraction = (value: Cell | undefined) =>
    typeof value === "number" && span > 0 ? (transform(value) - start) / span || 0 : 0;
  /** The inverse of `fraction`: exact at both ends, and rounded between. */
  const getValue = (part: number) => {
    if (part <= 0 || part >= 1) return part <= 0 ? low : high;
    const value = logarithmic ? Math.exp(start + part * span) : start + part * span;
    const precision = logarithmic ? 3 : 4 + Math.max(Math.log10(Math.abs(value) / span), 0);
    const rounded = isInteger
      ? Math.round(value)
      : Number(value.toPrecision(Math.min(precision, 17)));
    return Math.min(Math.max(rounded, low), high);
  };
  return { low, high, logarithmic, fraction, getValue };
}
