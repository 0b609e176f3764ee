/** The colours and icons of port types, palette groups and node states. */

import * as icons from "lucide-react";
import type { CSSProperties } from "react";
import type { NodeState } from "../state/reports";

const TYPE_HUES = new Map(
  Object.entries({
    table: 250,
    number: 200,
    learner: 60,
    model: 320,
    scores: 150,
    chart: 10,
    network: 290,
    path: 105,
    layers: 35,
    loss: 350,
    optimizer: 175,
  }),
);

const GROUPS = new Map<string, [icons.LucideIcon, number]>([
  ["Data", [icons.Database, 250]],
  ["Tables", [icons.Table2, 230]],
  ["Numbers", [icons.Hash, 200]],
  ["Preparation", [icons.WandSparkles, 175]],
  ["Learners", [icons.Brain, 60]],
  ["Neural layers", [icons.Layers, 35]],
  ["Scoring", [icons.Target, 150]],
  ["Clusters", [icons.Shapes, 330]],
  ["Plots", [icons.ChartScatter, 10]],
  ["Networks", [icons.Waypoints, 290]],
  ["Export", [icons.PackageOpen, 105]],
]);

const hashToHue = (name: string) =>
  [...name].reduce((hue, letter) => (hue * 31 + letter.charCodeAt(0)) % 360, 7);

/** Sets the CSS variable `--tint`, to grey if `hue` is null. */
const getTintStyle = (hue: number | null) =>
  ({ "--tint": hue === null ? "var(--faint)" : `oklch(var(--tint-tone) ${hue})` }) as CSSProperties;

export const getTypeTint = (type?: string) =>
  getTintStyle(type ? (TYPE_HUES.get(type) ?? hashToHue(type)) : null);

export const getGroupTint = (group?: string) =>
  getTintStyle(group ? (GROUPS.get(group)?.[1] ?? hashToHue(group)) : null);

export const getGroupIcon = (group?: string) => GROUPS.get(group ?? "")?.[0] ?? icons.Puzzle;

export const STATES: Record<NodeState, { label: string; Icon: icons.LucideIcon }> = {
  idle: { label: "Not run yet", Icon: icons.CircleDashed },
  incomplete: { label: "Needs attention", Icon: icons.TriangleAlert },
  waiting: { label: "Waiting", Icon: icons.Clock },
  running: { label: "Running", Icon: icons.LoaderCircle },
  done: { label: "Done", Icon: icons.CircleCheck },
  cached: { label: "Cached", Icon: icons.Zap },
  stale: { label: "Stale", Icon: icons.History },
  failed: { label: "Failed", Icon: icons.CircleX },
  skipped: { label: "Skipped", Icon: icons.CircleSlash },
};

/** Chart series colours that are legible in both themes. */
export const SERIES_COLORS =
  "#6c63f0 #f08a24 #14a896 #e0526f #3a9be0 #b59a12 #b065d6 #5fa83c #9c6f52 #8a8fa3".split(" ");
