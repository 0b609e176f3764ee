import { formatInteger } from "../../widgets/format.ts";
import { countValues, type GetMask, getOrderedValues } from "../filters.ts";
import { type Network, normalizeText } from "../network.ts";
import type { Cell, Column, Filter, ViewState } from "../scene.ts";
import {
  createButton,
  createCheckbox,
  createElement,
  createIconButton,
  createQueryInput,
  createSelect,
} from "./dom.ts";
import { RangeControl } from "./rangeControl.ts";
import { VirtualList } from "./virtualList.ts";

const MAX_UNSEARCHED_CATEGORIES = 6;

type Control = { element: HTMLElement; showCounts(getMask: GetMask): void };

/** The list of filters. It edits `state.filters` and `state.hidesUnlinked`. */
export class FilterPanel {
  readonly element: HTMLDetailsElement;
  private readonly list = createElement("div");
  readonly controls = new Set<Control>();

  constructor(
    private readonly network: Network,
    private readonly state: ViewState,
    private readonly onChange: () => void,
  ) {
    const choices = (["node", "edge"] as const).flatMap((owner) =>
      network.columns[owner].map(({ name }): [Filter, string] => [
        { owner, name },
        describeFilter({ owner, name }),
      ]),
    );
    const select = createSelect<Filter | null>(
      "Add",
      [[null, "an attribute…"], ...choices],
      null,
      (choice) => {
        (select.lastChild as HTMLSelectElement).selectedIndex = 0;
        if (!choice) return;
        const filter = { ...choice };
        state.filters.push(filter);
        this.addControl(filter).scrollIntoView({ block: "nearest" });
        onChange();
      },
      "Add a filter",
    );
    const setHidesUnlinked = (checked: boolean) => {
      state.hidesUnlinked = checked;
      onChange();
    };
    this.element = createElement(
      "details",
      { class: "tgv-card tgv-filters" },
      createElement("summary", {}, "Filters"),
      select,
      createCheckbox(state.hidesUnlinked, setHidesUnlinked, "Hide nodes without edges"),
      this.list,
    );
    this.element.open = state.filters.length > 0;
    for (const filter of state.filters) this.addControl(filter);
  }

  private addControl(filter: Filter): HTMLElement {
    const column = this.network.getColumn(filter.owner, filter.name) as Column;
    const label = describeFilter(filter);
    const control = getOrderedValues(column)
      ? new RangeControl(filter, column, this.onChange)
      : createCategoryControl(filter, column, this.onChange);
    this.controls.add(control);
    const remove = () => {
      this.controls.delete(control);
      this.state.filters = this.state.filters.filter((other) => other !== filter);
      element.remove();
      this.element.querySelector("select")?.focus();
      this.onChange();
    };
    const element = createElement(
      "div",
      { class: "tgv-filter", role: "group", "aria-label": `Filter on ${label}` },
      createElement(
        "div",
        { class: "tgv-head" },
        createElement("b", {}, label),
        createIconButton("close", "Remove the filter", remove),
      ),
      column.note ? createElement("small", { class: "tgv-note" }, column.note) : null,
      control.element,
    );
    return this.list.appendChild(element);
  }
}

function describeFilter({ owner, name }: Filter): string {
  return owner === "edge" ? `${name} (edges)` : name;
}

/** A checkbox and a bar for each value. "All" and "None" apply to the values that match the search. */
function createCategoryControl(filter: Filter, column: Column, onChange: () => void): Control {
  let counts = countValues(column.values);
  let mask: Uint8Array | undefined;
  const categories = [...counts].sort((a, b) => b[1] - a[1]);
  const included = new Set(filter.included ?? categories.map(([value]) => value));
  let matches = categories;
  const setIncluded = (changed: [Cell, number][], isIncluded: boolean) => {
    for (const [value] of changed) included[isIncluded ? "add" : "delete"](value);
    filter.included = included.size < categories.length ? [...included] : undefined;
    onChange();
  };
  const showCount = (row: HTMLElement, [value]: [Cell, number]) => {
    const count = counts.get(value) ?? 0;
    (row.lastChild as HTMLElement).textContent = formatInteger(count);
    row.style.setProperty("--tgv-share", `${(100 * count) / (categories[0]?.[1] ?? 1)}%`);
  };
  const list = new VirtualList<[Cell, number]>((category) => {
    const row = createCheckbox(
      included.has(category[0]),
      (checked) => setIncluded([category], checked),
      createElement("span", {}, String(category[0] ?? "missing")),
      createElement("small"),
    );
    showCount(row, category);
    return row;
  }).show(categories);
  const search = createQueryInput("Find a value", (query) => {
    matches = categories.filter(([value]) =>
      normalizeText(String(value ?? "missing")).includes(query),
    );
    list.show(matches);
  });
  const buttons = [true, false].map((isIncluded) =>
    createButton(
      { class: "tgv-button" },
      () => {
        setIncluded(matches, isIncluded);
        list.show(matches);
      },
      isIncluded ? "All" : "None",
    ),
  );
  const isSearchable = categories.length > MAX_UNSEARCHED_CATEGORIES;
  const element = createElement(
    "div",
    {},
    createElement("div", { class: "tgv-actions" }, isSearchable ? search : null, ...buttons),
    list.element,
  );
  const showCounts = (getMask: GetMask) => {
    const previous = mask;
    mask = getMask(filter);
    if (mask === previous) return;
    counts = countValues(column.values, mask);
    list.updateRows(showCount);
  };
  return { element, showCounts };
}
