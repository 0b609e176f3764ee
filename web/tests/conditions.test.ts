import { expect, test } from "vitest";
import {
  getBrushCondition,
  getClickCondition,
  type SelectionMetadata,
} from "../src/results/conditions";

const createMetadata = (
  kind: "number" | "date" | "datetime",
  binned = false,
): SelectionMetadata => ({
  axes: { x: { operand: "x", kind } },
  groups: {},
  required: [],
  binned,
});

test.each([
  ["number", [4.56789, 1.23456], "x >= 1.23 and x < 4.57"],
  ["number", [1e12 + 0.5, 1e12 + 200], "x >= 1000000000001 and x < 1000000000200"],
  [
    "date",
    [Date.UTC(2024, 0, 1, 5), Date.UTC(2024, 0, 3, 5)],
    "x >= '2024-01-02' and x < '2024-01-04'",
  ],
  [
    "datetime",
    [Date.UTC(2024, 0, 1), Date.UTC(2024, 0, 1, 5)],
    "x >= '2024-01-01' and x < '2024-01-01 05:00:00'",
  ],
  ["number", [2, 2], null],
] as const)("a %s brush over %j gives %s", (kind, range, expected) => {
  expect(getBrushCondition(createMetadata(kind), [[...range]], [])).toBe(expected);
});

test("a histogram's selection extends to whole bins, whose edges have no rounding error", () => {
  const bins = [0, 1, 2, 3].map((n) => ({ start: -0.3 + n * 0.1, end: -0.3 + (n + 1) * 0.1 }));
  const metadata = createMetadata("number", true);
  expect(getBrushCondition(metadata, [[-0.15, -0.05]], bins)).toBe("x >= -0.2 and x < 0");
  expect(getClickCondition(metadata, bins[3] ?? {})).toBe("x >= 0 and x < 0.1");
  expect(getClickCondition(metadata, {})).toBe(null);
});
