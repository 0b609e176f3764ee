/** Questions about a network: search, neighbourhoods, shortest paths and the lasso's contents. */

import { type Link, type Network, normalizeText } from "./network.ts";
import type { Direction, Selection, Values } from "./scene.ts";

const MAX_MATCHES = 8;

export type Path = { nodes: number[]; edges: number[]; length: number };

const searchIndexes = new WeakMap<Network, { labels: string[]; ids: string[] }>();

/** Returns a search that ranks exact labels first, then exact ids, prefixes and substrings. */
export function createNodeFinder(network: Network) {
  return (text: string, ranking: Iterable<number>): number[] => {
    const index = searchIndexes.get(network) ?? {
      labels: network.ids.map((_, node) => normalizeText(network.getLabel(node))),
      ids: network.ids.map(normalizeText),
    };
    searchIndexes.set(network, index);
    const query = normalizeText(text);
    const tiers: number[][] = [[], [], [], [], [], []];
    for (const node of ranking) {
      const [label, id] = [index.labels[node] ?? "", index.ids[node] ?? ""];
      if (!label.includes(query) && !id.includes(query)) continue;
      // A node without a label shows its id, and must not outrank one that has this label.
      const isLabelled = label !== id;
      const tier = [
        isLabelled && network.getLabel(node) === text,
        isLabelled && label === query,
        network.ids[node] === text,
        id === query,
        label.startsWith(query) || id.startsWith(query),
        true,
      ].indexOf(true);
      tiers[tier]?.push(node);
    }
    return tiers.flatMap((nodes) => nodes.slice(0, MAX_MATCHES)).slice(0, MAX_MATCHES);
  };
}

function getDirectedLinks(network: Network, node: number, direction: Direction): Link[] {
  const links = network.getLinks(node);
  if (direction === "both" || !network.directed) return links;
  return links.filter(({ outgoing }) => outgoing === (direction === "out"));
}

/** Returns `node` and the nodes within `hops` of it, nearest first. */
export function findNeighbourhood(
  network: Network,
  node: number,
  hops: number,
  direction: Direction,
): number[] {
  const isReached = new Uint8Array(network.count);
  isReached[node] = 1;
  const nodes = [node];
  for (let hop = 0, next = 0; hop < hops && next < nodes.length; hop++) {
    for (const end = nodes.length; next < end; next++) {
      for (const { other } of getDirectedLinks(network, nodes[next] ?? 0, direction)) {
        if (!isReached[other]) nodes.push(other);
        isReached[other] = 1;
      }
    }
  }
  return nodes;
}

/** Whether `values` can be the lengths of a shortest path: none is missing or negative. */
export function areValidLengths(values: Values): boolean {
  for (const value of values) if (typeof value !== "number" || value < 0) return false;
  return true;
}

/** Dijkstra's algorithm over the visible edges. Returns null if there is no path. */
export function findShortestPath(
  network: Network,
  { source, target, direction, length }: Selection & { kind: "path" },
): Path | null {
  const lengths = network.getColumn("edge", length)?.values;
  const distances = new Float64Array(network.count).fill(Infinity);
  const lastEdges = new Uint32Array(network.count);
  const heap: HeapEntry[] = [{ node: source, distance: 0 }];
  distances[source] = 0;
  for (let entry = popHeap(heap); entry && entry.node !== target; entry = popHeap(heap)) {
    if (entry.distance > (distances[entry.node] ?? 0)) continue;
    for (const { other, edge } of getDirectedLinks(network, entry.node, direction)) {
      const distance = entry.distance + Number(lengths?.[edge] ?? 1);
      if (distance >= (distances[other] ?? 0)) continue;
      distances[other] = distance;
      lastEdges[other] = edge;
      pushHeap(heap, { node: other, distance });
    }
  }
  if (distances[target] === Infinity) return null;
  const [nodes, edges]: [number[], number[]] = [[target], []];
  for (let node = target; node !== source; nodes.push(node)) {
    const edge = lastEdges[node] ?? 0;
    edges.push(edge);
    node = (network.edges[2 * edge] ?? 0) + (network.edges[2 * edge + 1] ?? 0) - node;
  }
  return { nodes: nodes.reverse(), edges: edges.reverse(), length: distances[target] ?? 0 };
}

type HeapEntry = { node: number; distance: number };

function pushHeap(heap: HeapEntry[], entry: HeapEntry): void {
  let index = heap.length;
  for (; index > 0; index = (index - 1) >> 1) {
    const parent = heap[(index - 1) >> 1] as HeapEntry;
    if (parent.distance <= entry.distance) break;
    heap[index] = parent;
  }
  heap[index] = entry;
}

function popHeap(heap: HeapEntry[]): HeapEntry | undefined {
  const [first, last] = [heap[0], heap.pop()];
  if (!last || !heap.length) return first;
  const getDistance = (index: number) => heap[index]?.distance ?? Infinity;
  let index = 0;
  while (true) {
    const child = 2 * index + (getDistance(2 * index + 2) < getDistance(2 * index + 1) ? 2 : 1);
    if (getDistance(child) >= last.distance) break;
    heap[index] = heap[child] as HeapEntry;
    index = child;
  }
  heap[index] = last;
  return first;
}

/** Returns the indices of the `points` inside `polygon`. Both hold x and y alternately. */
export function findPointsInPolygon(points: Float32Array, polygon: number[]): number[] {
  // The polygon's sides by the rows of pixels that they span, so that a point tests only a few.
  const rows = new Map<number, [number, number, number, number][]>();
  for (let offset = 0; offset < polygon.length; offset += 2) {
    const [x1 = 0, y1 = 0, x2 = 0, y2 = 0] = [0, 1, 2, 3].map(
      (step) => polygon[(offset + step) % polygon.length],
    );
    for (let row = Math.floor(Math.min(y1, y2)); row <= Math.max(y1, y2); row++) {
      rows.set(row, [...(rows.get(row) ?? []), [x1, y1, x2, y2]]);
    }
  }
  const indices: number[] = [];
  for (let index = 0; 2 * index < points.length; index++) {
    const [x, y] = [points[2 * index] ?? NaN, points[2 * index + 1] ?? NaN];
    let isInside = false;
    for (const [x1, y1, x2, y2] of rows.get(Math.floor(y)) ?? []) {
      if (y1 > y !== y2 > y && x < x1 + ((y - y1) * (x2 - x1)) / (y2 - y1)) isInside = !isInside;
    }
    if (isInside) indices.push(index);
  }
  return indices;
}
