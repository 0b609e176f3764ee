/** From filters to the visible nodes and edges, and from a column to its histogram. */

import type { Network, Visibility } from "./network.ts";
import type { Cell, Column, Filter, Values } from "./scene.ts";
import { isNumeric, type Scale } from "./sizes.ts";

/** Returns the nodes or edges that a filter's control counts, or undefined for all. */
export type GetMask = (filter: Filter) => Uint8Array | undefined;

const MAX_BINS = 32;
const NUMERIC_TIME_NAME = /(^| )(year( |$)|(time|timestamp|date|day|month|week)$)/i;

/** Whether `name` denotes a time, as "pubYear", "year_founded" and "start time" do. */
function isTimeName(name: string): boolean {
  return NUMERIC_TIME_NAME.test(name.replace(/[\W_]+|(?<=[a-z])(?=[A-Z])/g, " "));
}

/** Returns the numbers or times that a range filter compares, or null for categories. */
export function getOrderedValues(column: Column): Values | null {
  return column.times ?? (isNumeric(column.values) ? column.values : null);
}

/** The attributes that the time slider can follow: dates first, then numbers such as `year`. */
export function findTimeColumns(network: Network): Filter[] {
  const select = (isTime: (column: Column) => unknown) =>
    (["node", "edge"] as const).flatMap((owner) =>
      network.columns[owner].filter(isTime).map(({ name }) => ({ owner, name })),
    );
  return [
    ...select(({ times }) => times),
    ...select(({ name, times, values }) => !times && isTimeName(name) && isNumeric(values)),
  ];
}

/**
 * Returns what passes all `filters`, or null if none is set. An edge also needs both its ends.
 * With `hidesUnlinked`, a node needs a visible edge. `keptNode` is visible in any case.
 */
export function computeVisibility(
  network: Network,
  filters: Filter[],
  hidesUnlinked: boolean,
  keptNode: number | null = null,
): Visibility | null {
  const active = filters.filter(({ range, included }) => range || included);
  if (!active.length && !hidesUnlinked) return null;
  const nodes = new Uint8Array(network.count).fill(1);
  const edges = new Uint8Array(network.edges.length / 2).fill(1);
  for (const filter of active) {
    const column = network.getColumn(filter.owner, filter.name);
    if (column) applyFilter(filter, column, filter.owner === "node" ? nodes : edges);
  }
  if (keptNode !== null) nodes[keptNode] = 1;
  const linked = new Uint8Array(network.count);
  for (let edge = 0; edge < edges.length; edge++) {
    const source = network.edges[2 * edge] ?? 0;
    const target = network.edges[2 * edge + 1] ?? 0;
    if (edges[edge] && nodes[source] && nodes[target]) linked[source] = linked[target] = 1;
    else edges[edge] = 0;
  }
  if (keptNode !== null) linked[keptNode] = 1;
  return { nodes: hidesUnlinked ? linked : nodes, edges };
}

function applyFilter(
  { range, keepsMissing, included }: Filter,
  column: Column,
  mask: Uint8Array,
): void {
  const values = range ? (column.times ?? column.values) : column.values;
  const [low, high] = range ?? [0, 0];
  const categories = new Set(included);
  for (let index = 0; index < mask.length; index++) {
    const value = values[index] ?? null;
    if (!range) {
      if (!categories.has(value)) mask[index] = 0;
    } else if (typeof value === "number" ? value < low || value > high : !keepsMissing)
      mask[index] = 0;
  }
}

/** Counts the `values` that `mask` includes in equal bins of `scale`. */
export function computeHistogram(values: Values, { fraction }: Scale, mask?: Uint8Array) {
  const counts = new Array<number>(MAX_BINS).fill(0);
  let missingCount = 0;
  for (let index = 0; index < values.length; index++) {
    if (mask?.[index] === 0) continue;
    const value = values[index] ?? null;
    const bin = Math.min(Math.floor(fraction(value) * MAX_BINS), MAX_BINS - 1);
    if (value === null) missingCount++;
    else counts[bin] = (counts[bin] ?? 0) + 1;
  }
  return { counts, missingCount };
}

/** The count of each distinct value among those that `mask` includes. */
export function countValues(values: Values, mask?: Uint8Array): Map<Cell, number> {
  const counts = new Map<Cell, number>();
  for (let index = 0; index < values.length; index++) {
    const value = values[index] ?? null;
    if (mask?.[index] !== 0) counts.set(value, (counts.get(value) ?? 0) + 1);
  }
  return counts;
}

/** The number of ones in `mask`. A loop, since it runs on every frame of the time slider. */
export function countSet(mask: Uint8Array): number {
  let count = 0;
  for (let index = 0; index < mask.length; index++) count += mask[index] ?? 0;
  return count;
}
