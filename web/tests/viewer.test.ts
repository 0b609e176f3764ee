import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { computeHistogram, computeVisibility, findTimeColumns } from "../src/viewer/filters";
import { Network } from "../src/viewer/network";
import { getTableColumns, serializeCsv, sortRows } from "../src/viewer/nodeTable";
import {
  createNodeFinder,
  findNeighbourhood,
  findPointsInPolygon,
  findShortestPath,
} from "../src/viewer/queries";
import type { Cell, Column, Filter, Scene } from "../src/viewer/scene";
import { computeSizing, computeWeighting, createScale } from "../src/viewer/sizes";

function createNetwork(count: number, edges: number[][], fields: Partial<Scene> = {}): Network {
  return new Network({
    ...{ title: "", dim: 2, directed: true, positions: "", color: null, size: null, label: null },
    ids: Array.from({ length: count }, (_, node) => String(node)),
    edges: btoa(String.fromCharCode(...new Uint8Array(Uint32Array.from(edges.flat()).buffer))),
    attributes: [],
    ...fields,
  });
}

const NODE_COUNT = 9;
const PROPERTY_OPTIONS = { seed: 1, numRuns: 150 };
const anyNode = fc.nat(NODE_COUNT - 1);
const anyEdges = fc.array(fc.tuple(anyNode, anyNode, fc.nat(9), fc.boolean()), {
  maxLength: 30,
  size: "max",
});

describe("queries", () => {
  test("paths and neighbourhoods agree with Bellman-Ford over the visible edges", async () => {
    const direction = fc.constantFrom("both" as const, "out" as const, "in" as const);
    const property = fc.property(
      anyEdges,
      anyNode,
      direction,
      fc.boolean(),
      (edges, source, direction, isWeighted) => {
        const edgeAttributes = ["km", "open"].map((name, index) => ({
          name,
          values: edges.map((edge) => edge[2 + index] as Cell),
        }));
        const network = createNetwork(
          NODE_COUNT,
          edges.map(([a, b]) => [a, b]),
          { edgeAttributes },
        );
        network.visibility = computeVisibility(
          network,
          [{ owner: "edge", name: "open", included: [true] }],
          false,
        );
        const expected = Array.from({ length: NODE_COUNT }, (_, node): number =>
          node === source ? 0 : Infinity,
        );
        const relax = (from: number, to: number, km: number) => {
          expected[to] = Math.min(expected[to] ?? 0, (expected[from] ?? 0) + (isWeighted ? km : 1));
        };
        for (let round = 0; round < NODE_COUNT; round++) {
          for (const [a, b, km] of edges.filter((edge) => edge[3])) {
            if (direction !== "in") relax(a, b, km);
            if (direction !== "out") relax(b, a, km);
          }
        }
        for (const [target, distance] of expected.entries()) {
          const path = findShortestPath(network, {
            kind: "path",
            source,
            target,
            direction,
            length: isWeighted ? "km" : null,
          });
          expect(path?.length ?? Infinity).toBe(distance);
          if (!path) continue;
          expect([path.nodes[0], path.nodes.at(-1)]).toEqual([source, target]);
          expect(
            path.edges.reduce((sum, edge) => sum + (isWeighted ? (edges[edge]?.[2] ?? 0) : 1), 0),
          ).toBe(distance);
        }
        if (!isWeighted) {
          const within = [...expected.keys()].filter((node) => (expected[node] ?? 0) <= 2);
          expect(findNeighbourhood(network, source, 2, direction).sort()).toEqual(within);
        }
      },
    );
    await fc.assert(property, PROPERTY_OPTIONS);
  });

  test("an exact label precedes an equal id, a prefix and a substring", () => {
    const attributes = [{ name: "label", values: ["Other", "a1", "12", "1", null] }];
    const network = createNetwork(5, [], {
      ids: ["1", "b", "c", "d", "e"],
      attributes,
      label: "label",
    });
    expect(createNodeFinder(network)("1", [0, 1, 2, 3, 4])).toEqual([3, 0, 2, 1]);
  });

  test("a concave lasso excludes its notch and hidden nodes", () => {
    const polygon = [0, 0, 10, 0, 10, 10, 5, 3.5, 0, 10];
    const points = Float32Array.of(5, 2, 5, 8, 1, 7, 11, 5, NaN, NaN, 5, 3.7);
    expect(findPointsInPolygon(points, polygon)).toEqual([0, 2]);
  });
});

describe("filters", () => {
  const network = createNetwork(
    4,
    [
      [0, 1],
      [1, 2],
      [2, 3],
    ],
    {
      attributes: [{ name: "year", values: [2001, 2002, null, 2004] }],
      edgeAttributes: [{ name: "sent", values: ["c", "b", "a"], times: [10, 20, 30] }],
    },
  );
  const getMasks = (filter: Filter, hidesUnlinked = false, keptNode: number | null = null) => {
    const visibility = computeVisibility(network, [filter], hidesUnlinked, keptNode);
    return `${visibility?.nodes.join("")} ${visibility?.edges.join("")}`;
  };

  test("a range is inclusive, and hides the edges of hidden nodes", () => {
    const filter: Filter = { owner: "node", name: "year", range: [2001, 2002] };
    expect(getMasks(filter)).toBe("1100 100");
    expect(getMasks({ ...filter, keepsMissing: true })).toBe("1110 110");
    expect(getMasks(filter, false, 3)).toBe("1101 100");
  });

  test("dates compare by time, and nodes without a visible edge can be hidden", () => {
    const filter: Filter = { owner: "edge", name: "sent", range: [25, 30] };
    expect([getMasks(filter), getMasks(filter, true)]).toEqual(["1111 001", "0011 001"]);
    expect(findTimeColumns(network).map(({ name }) => name)).toEqual(["sent", "year"]);
  });

  test("a histogram counts every value once", () => {
    const values = [0, 0, 5, 10, null];
    const { counts, missingCount } = computeHistogram(values, createScale(values, false));
    expect([counts[0], counts[16], counts.at(-1), missingCount]).toEqual([2, 1, 1, 1]);
  });
});

describe("table", () => {
  test("text sorts naturally, dates by time, and missing values last in both orders", () => {
    const column: Column = { name: "a", values: ["n10", null, "N2", "é"] };
    expect([...sortRows(column, false), ...sortRows(column, true)]).toEqual([
      3, 2, 0, 1, 0, 2, 3, 1,
    ]);
    expect([...sortRows({ ...column, times: [1, null, 3, 2] }, false)]).toEqual([0, 3, 2, 1]);
  });

  test("CSV has exact numbers and no formula", () => {
    const attributes = [
      { name: "id", values: [0.1 + 0.2, null] },
      { name: "@x", values: ['a,"b"', "-2"] },
    ];
    const columns = getTableColumns(createNetwork(2, [], { ids: ["=1+1", "b"], attributes }));
    expect(serializeCsv(columns, [1, 0])).toBe(
      `\ufeffnode id,id,'@x,degree\r\nb,,-2,0\r\n'=1+1,0.30000000000000004,"a,""b""",0\r\n`,
    );
  });
});

describe("sizes", () => {
  test("missing values are marked, and the key has the radii that are drawn", () => {
    const network = createNetwork(3, [], { attributes: [{ name: "age", values: [10, null, 40] }] });
    const { radii, missing, key } = computeSizing(network, "age");
    expect([...missing]).toEqual([0, 1, 0]);
    expect(key.map(({ label }) => label)).toEqual(["10", "20", "40", "missing"]);
    expect(key[2]?.size).toBeCloseTo(radii[2] ?? 0);
    expect(radii[2]).toBeCloseTo(2 * (radii[0] ?? 0));
  });

  test("a heavier edge is wider, and equal weights need no key", () => {
    const weighting = computeWeighting({ name: "weight", values: [2, 9, 1] });
    expect([...(weighting?.ranking ?? [])]).toEqual([1, 0, 2]);
    expect([weighting?.widths[1], weighting?.widths[2]]).toEqual([7, 1]);
    expect(computeWeighting({ name: "weight", values: [1, 1] })).toBeNull();
  });
});

test("the time slider recognizes a time word in any naming convention", () => {
  const names = ["pubYear", "year_founded", "Start Time", "years_active", "runtime", "day_rate"];
  const attributes = names.map((name) => ({ name, values: [1999, 2004] }));
  const columns = findTimeColumns(createNetwork(2, [], { attributes }));
  expect(columns.map(({ name }) => name)).toEqual(names.slice(0, 3));
});
