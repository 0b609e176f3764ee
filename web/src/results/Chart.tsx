import { useEffect, useRef, useState } from "react";
import { type Loader, parse, View } from "vega";
import { expressionInterpreter } from "vega-interpreter";
import { type Config, compile, type TopLevelSpec } from "vega-lite";
import { Handler } from "vega-tooltip";
import { type Theme, useTheme } from "../state/preferences";
import { describeError } from "../state/toasts";
import { SERIES_COLORS } from "../widgets/appearance";
import { Callout } from "../widgets/Callout";
import {
  getBrushCondition,
  getClickCondition,
  getSelectionMetadata,
  type SelectionMetadata,
} from "./conditions";

const THEME_COLORS = {
  light: { text: "#1c1e27", muted: "#585d70", grid: "#e9eaf0" },
  dark: { text: "#e9eaf2", muted: "#a3a7ba", grid: "#2f3240" },
};

const RAMP = ["#eef0ff", "#3f38b8"];

function buildConfig(theme: Theme): Config {
  const { text, muted, grid } = THEME_COLORS[theme];
  const labels = {
    labelColor: muted,
    titleColor: text,
    labelFontSize: 11,
    titleFontWeight: 500,
  } as const;
  return {
    background: "transparent",
    font: "Inter, system-ui, sans-serif",
    view: { stroke: null },
    mark: { color: SERIES_COLORS[0] },
    text: { color: text },
    rule: { color: muted },
    title: { color: text, subtitleColor: muted },
    axis: { ...labels, gridColor: grid, domainColor: muted, tickColor: muted },
    legend: labels,
    header: labels,
    range: { category: SERIES_COLORS, heatmap: RAMP, ramp: RAMP },
  };
}

const MIN_HEIGHT_SCALE = 0.5;
const MAX_HEIGHT_SCALE = 1.7;
const TITLE_HEIGHT = 40;
const PANE_PADDING = 14;

const rejectLoad = () => Promise.reject(new Error("A chart may not load anything."));
const REJECTING_LOADER: Loader = {
  load: rejectLoad,
  sanitize: rejectLoad,
  http: rejectLoad,
  file: rejectLoad,
};

type Spec = Record<string, unknown>;
type SelectionListener = (condition: string | null) => void;

/** Adds the parameter that draws the brush, or that highlights the clicked mark. */
function withSelectionParameter(spec: Spec, { axes, groups }: SelectionMetadata): Spec {
  if (axes.x) {
    const select = { type: "interval", encodings: Object.keys(axes), zoom: false };
    return { ...spec, params: [{ name: "brush", select }] };
  }
  const select = { type: "point", fields: Object.keys(groups), toggle: false };
  const opacity = { condition: { param: "clicked", value: 1 }, value: 0.4 };
  const addParameter = (unit: Spec) => ({
    ...unit,
    params: [{ name: "clicked", select }],
    encoding: { ...(unit.encoding as Spec), opacity },
  });
  const [first, ...others] = (spec.layer ?? []) as Spec[];
  return first ? { ...spec, layer: [addParameter(first), ...others] } : addParameter(spec);
}

/** Reports the selection whenever a gesture that began on the chart ends. */
function watchSelection(
  view: View,
  spec: Spec,
  metadata: SelectionMetadata,
  onSelect: SelectionListener,
) {
  const { values } = spec.data as { values: Spec[] };
  view.addEventListener("pointerdown", (_, item) => {
    async function report() {
      await view.runAsync();
      const ranges = metadata.axes.x ? Object.values(view.signal("brush")) : [];
      const brushed = getBrushCondition(metadata, ranges as [number, number][], values);
      onSelect(brushed ?? getClickCondition(metadata, item?.datum ?? {}));
    }
    addEventListener("pointerup", () => setTimeout(report), { once: true });
  });
}

/** Returns the height that `element` can have and still be seen whole in its window. */
function getAvailableHeight(element: HTMLElement, pane: Element): number {
  const top =
    element.getBoundingClientRect().top - pane.getBoundingClientRect().top + pane.scrollTop;
  // A chart far down the pane is seen by scrolling to its title.
  return pane.clientHeight - (top < pane.clientHeight / 2 ? top : TITLE_HEIGHT) - PANE_PADDING;
}

async function renderChart(
  element: HTMLElement,
  spec: Spec,
  theme: Theme,
  onSelect?: SelectionListener,
) {
  const stretches = "mark" in spec || "layer" in spec;
  const metadata = onSelect && getSelectionMetadata(spec);
  const interactive = metadata ? withSelectionParameter(spec, metadata) : spec;
  const sized = stretches
    ? {
        ...interactive,
        width: element.clientWidth,
        autosize: { type: "fit-x", contains: "padding" },
      }
    : interactive;
  const compiled = compile(sized as unknown as TopLevelSpec, { config: buildConfig(theme) }).spec;
  // Expressions are interpreted, since the Content-Security-Policy forbids eval.
  const view = new View(parse(compiled, undefined, { ast: true }), {
    container: element,
    renderer: "canvas",
    hover: true,
    expr: expressionInterpreter,
    loader: REJECTING_LOADER,
    tooltip: new Handler({ theme }).call,
  });
  await view.runAsync();
  if (metadata) watchSelection(view, spec, metadata, onSelect);
  const pane = element.closest(".result") ?? document.documentElement;
  const { width, height } = spec;
  const axesHeight = element.offsetHeight - view.height();
  const observer = new ResizeObserver(() => {
    const availableWidth = element.clientWidth;
    if (!stretches || !availableWidth) return;
    if (typeof width === "number" && typeof height === "number") {
      // The height grows with the width, unless selected rows need the space, and shrinks to fit.
      const grown = metadata ? 1 : Math.max(1, Math.min(MAX_HEIGHT_SCALE, availableWidth / width));
      const fitted = (getAvailableHeight(element, pane) - axesHeight) / height;
      view.height(Math.floor(height * Math.max(MIN_HEIGHT_SCALE, Math.min(grown, fitted))));
    }
    view.width(availableWidth).runAsync();
  });
  observer.observe(element);
  observer.observe(pane);
  return () => {
    observer.disconnect();
    view.finalize();
  };
}

interface Props {
  title: string;
  spec: Spec;
  /** Receives the condition of the selected rows, or null when the selection is cleared. */
  onSelect?: SelectionListener;
}

export default function Chart({ title, spec, onSelect }: Props) {
  const ref = useRef<HTMLDivElement>(null);
  const theme = useTheme();
  const [error, setError] = useState("");
  useEffect(() => {
    setError("");
    onSelect?.(null);
    const rendering = renderChart(ref.current as HTMLElement, spec, theme, onSelect).catch(
      (failure) => setError(describeError(failure)),
    );
    return () => void rendering.then((end) => end?.());
  }, [spec, theme, onSelect]);
  return (
    <div role="img" aria-label={`Chart: ${title}`}>
      <div className="chart" ref={ref} />
      {error && <Callout tone="error">This chart could not be drawn. {error}</Callout>}
    </div>
  );
}
