import { formatInteger } from "../../widgets/format.ts";
import { computeHistogram, type GetMask } from "../filters.ts";
import type { Column, Filter, Values } from "../scene.ts";
import { createScale, type Scale } from "../sizes.ts";
import { createCheckbox, createElement } from "./dom.ts";

const SLIDER_STEPS = 1000;
const DAY_MS = 86_400_000;

/** A histogram with two sliders and two exact inputs, which edit `filter.range`. */
export class RangeControl {
  readonly element: HTMLElement;
  private readonly scale: Scale;
  /** The resolution of dates in milliseconds, or 0 for numbers. */
  private readonly timeUnit: number;
  private readonly values: Values;
  private mask: Uint8Array | undefined;
  private readonly bars: HTMLElement[];
  private readonly missingLabel = createElement("span");
  private readonly sliders: HTMLInputElement[];
  private readonly inputs: HTMLInputElement[];

  constructor(
    private readonly filter: Filter,
    { times, values }: Column,
    private readonly onChange: () => void,
  ) {
    this.values = times ?? values;
    this.scale = createScale(this.values, !times);
    const { low, high, logarithmic } = this.scale;
    const isDaily = high - low > 30 * DAY_MS || times?.every((time) => (time ?? 0) % DAY_MS === 0);
    this.timeUnit = times ? (isDaily ? DAY_MS : 1000) : 0;
    const { counts, missingCount } = computeHistogram(this.values, this.scale);
    this.bars = counts.map(() => createElement("i"));
    this.drawHistogram(counts, missingCount);
    const labels = [`${filter.name} from`, `${filter.name} to`];
    this.sliders = labels.map((label, end) => {
      const slider = createElement("input", {
        type: "range",
        max: String(SLIDER_STEPS),
        "aria-label": `${label}, slider`,
      });
      // The slider keeps its own position, since a step may be too small to change the bound.
      slider.addEventListener("input", () => {
        const { value } = slider;
        this.setBound(end, this.scale.getValue(Number(value) / SLIDER_STEPS));
        slider.value = value;
      });
      return slider;
    });
    const type = times ? (isDaily ? "date" : "datetime-local") : "number";
    this.inputs = labels.map((label, end) => {
      const input = createElement("input", {
        type,
        step: times ? "1" : "any",
        class: "tgv-input",
        "aria-label": label,
      });
      input.addEventListener("change", () => {
        const value = input.valueAsNumber;
        this.setBound(end, Number.isNaN(value) ? (end ? high : low) : value, true);
      });
      return input;
    });
    const setKeepsMissing = (checked: boolean) => {
      filter.keepsMissing = checked;
      onChange();
    };
    this.element = createElement(
      "div",
      { class: "tgv-range" },
      createElement("div", { class: "tgv-histogram", "aria-hidden": "true" }, ...this.bars),
      createElement("div", { class: "tgv-sliders" }, ...this.sliders),
      createElement(
        "div",
        { class: "tgv-bounds" },
        ...this.inputs,
        logarithmic ? createElement("small", {}, "log scale") : null,
        missingCount
          ? createCheckbox(filter.keepsMissing ?? false, setKeepsMissing, this.missingLabel)
          : null,
      ),
    );
    this.refresh(false);
  }

  showCounts(getMask: GetMask): void {
    const mask = getMask(this.filter);
    if (mask === this.mask) return;
    this.mask = mask;
    const { counts, missingCount } = computeHistogram(this.values, this.scale, mask);
    this.drawHistogram(counts, missingCount);
  }

  private drawHistogram(counts: number[], missingCount: number): void {
    const maxCount = Math.max(...counts);
    for (const [bin, bar] of this.bars.entries()) {
      const count = counts[bin];
      bar.style.height = count ? `max(${(100 * count) / maxCount}%, 2px)` : "0";
    }
    this.missingLabel.textContent = `Keep ${formatInteger(missingCount)} missing`;
  }

  /** The bounds as fractions of the column's range. */
  get fractions(): [number, number] {
    const { range } = this.filter;
    const clamp = (value: number) => Math.min(Math.max(this.scale.fraction(value), 0), 1);
    return range ? [clamp(range[0]), clamp(range[1])] : [0, 1];
  }

  set fractions([from, to]: [number, number]) {
    this.setRange(this.scale.getValue(from), this.scale.getValue(to), false);
  }

  private get range(): [number, number] {
    return this.filter.range ?? [this.scale.low, this.scale.high];
  }

  /** A dragged bound pushes the other. A typed one does not, since it may be half typed. */
  private setBound(end: number, value: number, isTyped = false): void {
    const [from, to] = this.range;
    if (end) this.setRange(isTyped ? from : Math.min(from, value), value, isTyped);
    else this.setRange(value, isTyped ? to : Math.max(to, value), isTyped);
  }

  private setRange(from: number, to: number, isTyped: boolean): void {
    const { timeUnit: unit, scale } = this;
    // A date includes its whole day.
    const range: [number, number] = unit
      ? [Math.floor(from / unit) * unit, (Math.floor(to / unit) + 1) * unit - 1]
      : [from, to];
    this.filter.range = range[0] <= scale.low && range[1] >= scale.high ? undefined : range;
    this.refresh(isTyped);
    this.onChange();
  }

  private refresh(isTyped: boolean): void {
    const { fractions, range, timeUnit: unit } = this;
    for (const [end, slider] of this.sliders.entries())
      slider.valueAsNumber = (fractions[end] ?? 0) * SLIDER_STEPS;
    for (const [end, input] of isTyped ? [] : this.inputs.entries()) {
      const value = range[end] ?? 0;
      input.valueAsNumber = unit ? Math.floor(value / unit) * unit : value;
    }
    const { length } = this.bars;
    for (const [bin, bar] of this.bars.entries()) {
      bar.classList.toggle(
        "tgv-excluded",
        (bin + 1) / length < fractions[0] || bin / length > fractions[1],
      );
    }
  }
}
