import { downloadBlob } from "../widgets/files.ts";
import { type Coloring, MISSING_COLOR } from "./colors.ts";
import type { SceneView } from "./drawing/sceneView.ts";
import { getKeyRadius } from "./panels/legend.ts";
import type { ViewState } from "./scene.ts";
import type { Sizing, Weighting } from "./sizes.ts";

const PNG_PIXEL_RATIO = 2;
const MARGIN = 22;
const TITLE_HEIGHT = 50;
const ROW_HEIGHT = 20;
const MAX_TEXT_WIDTH = 190;
const RAMP_WIDTH = 160;

type Appearance = {
  colors: Coloring;
  sizes: Sizing;
  weighting: Weighting | null;
  state: ViewState;
  status: HTMLElement;
};
/** A line of the legend. `drawSymbol` draws in a box of `symbolWidth`, centred on y = 0. */
type Row = {
  text: string;
  isHeading?: boolean;
  height?: number;
  symbolWidth?: number;
  drawSymbol?: (context: CanvasRenderingContext2D) => void;
};

export function downloadAs(content: Blob, title: string, suffix: string): void {
  downloadBlob(`${title.replace(/\.\w+(\.gz)?$/, "") || "network"}${suffix}`, content);
}

/** Downloads the current view as a PNG, with its title and the keys of colour, size and width. */
export function savePng(sceneView: SceneView, title: string, appearance: Appearance): void {
  const canvas = sceneView.snapshot(PNG_PIXEL_RATIO);
  const context = canvas.getContext("2d");
  if (!context) return;
  const { text, font, background } = sceneView.theme;
  const { width, height } = sceneView.projection;
  const drawText = (label: string, x: number, y: number, style: string, maxWidth: number) => {
    context.font = `${style} ${font}`;
    let length = Math.min(label.length, 200);
    while (length && context.measureText(label.slice(0, length)).width > maxWidth) length--;
    const shown = length < label.length ? `${label.slice(0, length)}…` : label;
    Object.assign(context, { fillStyle: text, strokeStyle: background, lineWidth: 3 });
    context.strokeText(shown, x, y);
    context.fillText(shown, x, y);
  };
  context.scale(PNG_PIXEL_RATIO, PNG_PIXEL_RATIO);
  context.textBaseline = "middle";
  context.lineJoin = "round";
  drawText(title, MARGIN, MARGIN + 4, "650 16px", width - 3 * MARGIN);
  drawText(appearance.status.textContent, MARGIN, MARGIN + 24, "12px", width - 3 * MARGIN);

  const sizeRows = buildSizeRows(appearance, sceneView.radiusScale);
  const freeHeight = height - 2 * MARGIN - TITLE_HEIGHT - sumHeights(sizeRows);
  const rows = [
    ...buildColorRows(appearance, Math.floor(freeHeight / ROW_HEIGHT) - 2),
    ...sizeRows,
  ];
  context.translate(MARGIN, height - MARGIN - sumHeights(rows));
  for (const row of rows) {
    const { height = ROW_HEIGHT, symbolWidth, isHeading } = row;
    context.translate(0, height / 2);
    row.drawSymbol?.(context);
    const style = isHeading ? "650 12px" : "12px";
    drawText(row.text, symbolWidth ? symbolWidth + 7 : 0, isHeading ? 3 : 0, style, MAX_TEXT_WIDTH);
    context.translate(0, height / 2);
  }
  canvas.toBlob((png) => png && downloadAs(png, title, ".png"));
}

function sumHeights(rows: Row[]): number {
  return rows.reduce((sum, { height = ROW_HEIGHT }) => sum + height, 0);
}

function createHeading(text: string): Row {
  return { text, isHeading: true, height: ROW_HEIGHT + 8 };
}

function createCircleRow(
  text: string,
  color: string,
  radius = 5,
  symbolWidth = 10,
  isRing = false,
): Row {
  const drawSymbol = (context: CanvasRenderingContext2D) => {
    context.fillStyle = color;
    context.beginPath();
    context.arc(symbolWidth / 2, 0, radius, 0, 2 * Math.PI);
    if (isRing) context.arc(symbolWidth / 2, 0, 0.62 * radius, 0, 2 * Math.PI);
    context.fill("evenodd");
  };
  return { text, symbolWidth, drawSymbol, height: Math.max(ROW_HEIGHT, 2 * radius + 4) };
}

/** Lists `maxCount` groups at most, among them the isolated one. */
function buildColorRows({ colors: { name, legend }, state }: Appearance, maxCount: number): Row[] {
  if (legend.kind === "none") return [];
  const heading = createHeading(`Colour: ${name}`);
  if (legend.kind === "categories") {
    const listed = legend.categories.filter(
      ({ value }, index) => index < maxCount - 1 || value === state.isolated?.value,
    );
    const restCount = legend.categories.length - listed.length;
    const rows = listed.map(({ name, color }) => createCircleRow(name, color));
    return [heading, ...rows, ...(restCount ? [{ text: `and ${restCount} more` }] : [])];
  }
  const drawSymbol = (context: CanvasRenderingContext2D) => {
    const ramp = context.createLinearGradient(0, 0, RAMP_WIDTH, 0);
    for (const [index, stop] of legend.stops.entries())
      ramp.addColorStop(index / (legend.stops.length - 1), stop);
    context.fillStyle = ramp;
    context.fillRect(0, -4, RAMP_WIDTH, 8);
  };
  const range = `${legend.low} to ${legend.high}${legend.logarithmic ? ", log scale" : ""}`;
  const missing = legend.missingCount ? [createCircleRow("missing", MISSING_COLOR)] : [];
  return [heading, { text: "", drawSymbol }, { text: range }, ...missing];
}

function buildSizeRows({ sizes, weighting }: Appearance, radiusScale: number): Row[] {
  const diameter = 2 * Math.max(5, ...sizes.key.map((entry) => getKeyRadius(entry, radiusScale)));
  const circles = sizes.key.map((entry) =>
    createCircleRow(
      entry.label,
      MISSING_COLOR,
      getKeyRadius(entry, radiusScale),
      diameter,
      entry.isMissing,
    ),
  );
  const lines = (weighting?.key ?? []).map(({ label, size, isMissing }) => ({
    text: label,
    symbolWidth: 26,
    drawSymbol(context: CanvasRenderingContext2D) {
      context.fillStyle = MISSING_COLOR;
      for (const x of isMissing ? [0, 8, 16, 24] : [0])
        context.fillRect(x, -size / 2, isMissing ? 4 : 26, size);
    },
  }));
  return [
    ...(circles.length ? [createHeading(`Size: ${sizes.name}`), ...circles] : []),
    ...(weighting ? [createHeading(`Edge width: ${weighting.column.name}`), ...lines] : []),
  ];
}
