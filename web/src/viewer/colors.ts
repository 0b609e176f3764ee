/** From an attribute to a colour for each node, and to the legend that explains them. */

import { countValues } from "./filters.ts";
import { formatCell, type Network } from "./network.ts";
import type { Cell } from "./scene.ts";
import { createScale, isNumeric } from "./sizes.ts";

export type Category = { value: Cell; name: string; count: number; color: string };
export type Legend =
  | { kind: "none" }
  | { kind: "categories"; categories: Category[] }
  | {
      kind: "ramp";
      low: string;
      high: string;
      stops: string[];
      logarithmic: boolean;
      missingCount: number;
    };
export type Coloring = { name: string | null; rgb: Uint8Array; legend: Legend };
type Rgb = [number, number, number];

// Mid-tones, which stand out from both the light and the dark background.
const DEFAULT_COLOR = "#6f74f2";
const PALETTE = [
  ...[DEFAULT_COLOR, "#f5853a", "#17b5a0", "#ee5c8d", "#e8b921", "#35a7ee"],
  ...["#b06be8", "#74bd3c", "#e5484d", "#b98a5e", "#f39fd3", "#3f8f6b"],
];
const RAMP = ["#4a55c7", "#9355cf", "#de5a9b", "#f88456", "#f0c02f"];
export const MISSING_COLOR = "#8d93a3";
const CATEGORICAL_NAME = /^(community|group|cluster|class|category|type|modularity.?class)$/i;

export function computeColoring(network: Network, name: string | null): Coloring {
  const values = name === null ? undefined : network.attributes.get(name);
  const rgb = new Uint8Array(network.count * 3);
  const paint = (getColor: (node: number) => Rgb) => {
    for (let node = 0; node < network.count; node++) rgb.set(getColor(node), node * 3);
  };
  const missing = toRgb(MISSING_COLOR);
  if (name === null || !values) {
    const plain = toRgb(DEFAULT_COLOR);
    paint(() => plain);
    return { name: null, rgb, legend: { kind: "none" } };
  }
  const counts = countValues(values);
  const areCodes = CATEGORICAL_NAME.test(name) || (counts.size <= 8 && !name.endsWith("degree"));
  if (isNumeric(values) && !areCodes) {
    const { low, high, logarithmic, fraction } = createScale(values, true);
    const stops = RAMP.map(toRgb);
    paint((node) =>
      values[node] === null ? missing : interpolateRamp(stops, fraction(values[node])),
    );
    const ends = { low: formatCell(low), high: formatCell(high) };
    return {
      name,
      rgb,
      legend: {
        kind: "ramp",
        ...ends,
        stops: RAMP,
        logarithmic,
        missingCount: counts.get(null) ?? 0,
      },
    };
  }
  const categories = buildCategories(counts, /^colou?r$/i.test(name));
  const parsed = new Map<string, Rgb>();
  for (const { color } of categories) if (!parsed.has(color)) parsed.set(color, toRgb(color));
  const byValue = new Map(categories.map(({ value, color }) => [value, parsed.get(color)]));
  paint((node) => byValue.get(values[node] ?? null) ?? missing);
  return { name, rgb, legend: { kind: "categories", categories } };
}

/** Most frequent first. If `literal`, a value that is a CSS colour gets that colour. */
function buildCategories(counts: Map<Cell, number>, literal: boolean): Category[] {
  const rank = ([value, count]: [Cell, number]) => (value === null ? 0 : count);
  return [...counts]
    .sort((a, b) => rank(b) - rank(a) || Number(a[0]) - Number(b[0]) || 0)
    .map(([value, count], index) => {
      if (value === null) return { value, name: "missing", count, color: MISSING_COLOR };
      const name = String(value);
      const isCssColor = literal && /^[#\w]+$|^rgb/.test(name) && CSS.supports("color", name);
      return { value, name, count, color: isCssColor ? name : getPaletteColor(index) };
    });
}

/** Past the palette, steps of the golden angle keep neighbouring ranks apart. */
function getPaletteColor(index: number): string {
  return PALETTE[index] ?? `hsl(${Math.round(index * 137.5) % 360} 48% ${50 + (index % 3) * 7}%)`;
}

function interpolateRamp(stops: Rgb[], fraction: number): Rgb {
  const segment = Math.min(Math.floor(fraction * (stops.length - 1)), stops.length - 2);
  const remainder = fraction * (stops.length - 1) - segment;
  const [from, to] = stops.slice(segment, segment + 2) as [Rgb, Rgb];
  return from.map((level, part) => level + ((to[part] ?? 0) - level) * remainder) as Rgb;
}

let parser: CanvasRenderingContext2D | null = null;

/** Parses a CSS colour to channels from 0 to 255. A canvas serializes it as hex or rgba(). */
export function toRgb(color: string): Rgb {
  parser ??= document.createElement("canvas").getContext("2d");
  if (!parser) return [128, 128, 128];
  parser.fillStyle = color;
  const serialized = String(parser.fillStyle);
  const levels = serialized.startsWith("#")
    ? serialized.match(/\w\w/g)?.map((pair) => Number.parseInt(pair, 16))
    : serialized.match(/[\d.]+/g)?.map(Number);
  return (levels?.slice(0, 3) ?? [128, 128, 128]) as Rgb;
}
