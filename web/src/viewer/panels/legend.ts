import { formatInteger } from "../../widgets/format.ts";
import { type Category, type Coloring, MISSING_COLOR } from "../colors.ts";
import { MAX_RADIUS, MIN_RADIUS, MIN_RING_RADIUS } from "../drawing/shaders.ts";
import { type Network, normalizeText } from "../network.ts";
import type { Cell, Column } from "../scene.ts";
import { isNumeric, type KeyEntry } from "../sizes.ts";
import {
  createButton,
  createElement,
  createQueryInput,
  createSelect,
  createSwatch,
} from "./dom.ts";
import { VirtualList } from "./virtualList.ts";

const MAX_UNSEARCHED_CATEGORIES = 8;

type Choices = Record<"color" | "size" | "weight", string | null>;
type Actions = {
  colorBy: (name: string | null) => void;
  sizeBy: (name: string | null) => void;
  weighBy: (name: string | null) => void;
  isolate: (category: Category) => void;
};

/** The radius in pixels at which the view draws `entry`. */
export function getKeyRadius({ size, isMissing }: KeyEntry, radiusScale: number): number {
  return Math.min(
    Math.max(size * radiusScale, isMissing ? MIN_RING_RADIUS : MIN_RADIUS),
    MAX_RADIUS,
  );
}

/** The choice of attributes for colour, size and edge width, and the key of each. */
export class LegendPanel {
  readonly element: HTMLDetailsElement;
  private readonly colorKey = createElement("div");
  private readonly sizeKey = createElement("div", { class: "tgv-size-key" });
  private readonly widthKey = createElement("div", { class: "tgv-size-key" });
  private readonly rowCategories = new WeakMap<Element, Category>();
  private dots = new Map<KeyEntry, HTMLElement>();
  private visibleCounts: Map<Cell, number> | null = null;
  private isolated: { value: Cell } | null = null;

  constructor(
    network: Network,
    initial: Choices,
    private readonly actions: Actions,
  ) {
    const createChoice = (
      label: string,
      columns: Column[],
      name: string | null,
      onChange: Actions["colorBy"],
    ) => {
      const options = columns.map(({ name }): [string, string] => [name, name]);
      return createSelect(label, [[null, "uniform"], ...options], name, onChange, `${label} by`);
    };
    const [sizes = [], weights = []] = [network.columns.node, network.columns.edge].map((columns) =>
      columns.filter(({ values }) => isNumeric(values)),
    );
    this.element = createElement(
      "details",
      { class: "tgv-card tgv-legend" },
      createElement("summary", {}, "Legend"),
      createChoice("Colour", network.columns.node, initial.color, actions.colorBy),
      this.colorKey,
      createChoice("Size", sizes, initial.size, actions.sizeBy),
      this.sizeKey,
      weights.length ? createChoice("Width", weights, initial.weight, actions.weighBy) : null,
      this.widthKey,
    );
  }

  showColors({ legend }: Coloring): void {
    this.colorKey.replaceChildren();
    if (legend.kind === "categories") {
      const { categories } = legend;
      const list = new VirtualList<Category>((category) => this.createCategoryRow(category));
      const search = createQueryInput(
        `Find among ${formatInteger(categories.length)} groups`,
        (query) => {
          const matches = categories.filter(({ name }) => normalizeText(name).includes(query));
          const isExact = ({ name }: Category) => Number(normalizeText(name) === query);
          list.show(matches.sort((a, b) => isExact(b) - isExact(a)));
        },
      );
      if (categories.length > MAX_UNSEARCHED_CATEGORIES)
        this.colorKey.append(createElement("div", { class: "tgv-actions" }, search));
      this.colorKey.append(list.show(categories).element);
    } else if (legend.kind === "ramp") {
      const ramp = createElement("div", { class: "tgv-ramp" });
      ramp.style.background = `linear-gradient(90deg, ${legend.stops.join()})`;
      const labels = [legend.low, legend.logarithmic ? "log scale" : "", legend.high].map((text) =>
        createElement("small", {}, text),
      );
      this.colorKey.append(ramp, createElement("div", { class: "tgv-scale-labels" }, ...labels));
      const count = legend.missingCount;
      if (count)
        this.colorKey.append(
          this.createCategoryRow({ value: null, name: "missing", count, color: MISSING_COLOR }),
        );
    }
  }

  showSizes(key: KeyEntry[]): void {
    this.dots = new Map(
      key.map((entry) => [
        entry,
        createElement("i", { class: entry.isMissing ? "tgv-ring" : "tgv-dot" }),
      ]),
    );
    this.sizeKey.replaceChildren(
      ...[...this.dots].map(([{ label }, dot]) => createElement("small", {}, dot, label)),
    );
  }

  /** Keeps the key's circles as large as the nodes are at the current zoom. */
  setRadiusScale(radiusScale: number): void {
    for (const [entry, dot] of this.dots)
      dot.style.width = `${(2 * getKeyRadius(entry, radiusScale)).toFixed(1)}px`;
  }

  showWidths(key: KeyEntry[]): void {
    const entries = key.map(({ label, size, isMissing }) => {
      const line = createElement("i", { class: isMissing ? "tgv-line tgv-dashed" : "tgv-line" });
      line.style.height = `${size}px`;
      return createElement("small", {}, line, label);
    });
    this.widthKey.replaceChildren(...entries);
  }

  showIsolated(isolated: { value: Cell } | null): void {
    this.isolated = isolated;
    for (const row of this.colorKey.querySelectorAll("button"))
      row.ariaPressed = String(this.rowCategories.get(row)?.value === isolated?.value);
  }

  /** `visibleCounts` has the visible nodes of each value, or is null if none is hidden. */
  showCounts(visibleCounts: Map<Cell, number> | null): void {
    this.visibleCounts = visibleCounts;
    for (const row of this.colorKey.querySelectorAll("button")) {
      const category = this.rowCategories.get(row);
      if (category) (row.lastChild as HTMLElement).textContent = this.formatVisibleCount(category);
    }
  }

  private formatVisibleCount({ value, count }: Category): string {
    const visibleCount = this.visibleCounts ? (this.visibleCounts.get(value) ?? 0) : count;
    const total = formatInteger(count);
    return visibleCount < count ? `${formatInteger(visibleCount)} of ${total}` : total;
  }

  private createCategoryRow(category: Category): HTMLElement {
    const { value, name, color } = category;
    const row = createButton(
      {
        class: "tgv-row",
        "aria-pressed": String(value === this.isolated?.value),
        title: `Show only ${name}`,
      },
      () => this.actions.isolate(category),
      createSwatch(color),
      createElement("span", {}, name),
      createElement("small", {}, this.formatVisibleCount(category)),
    );
    this.rowCategories.set(row, category);
    return row;
  }
}
