import type { Network } from "../network.ts";
import type { Column, Filter, ViewState } from "../scene.ts";
import { createElement, createIconButton, createSelect } from "./dom.ts";
import { RangeControl } from "./rangeControl.ts";

const PLAYBACK_MS = 12_000;
/** Slow frames slow the playback down, and do not make it skip. */
const MAX_FRAME_MS = 200;

/** A range filter on one of `choices`, with playback. It edits `state.timeFilter`. */
export class TimeSlider {
  readonly element = createElement("section", { class: "tgv-card tgv-time", "aria-label": "Time" });
  private readonly playButton = createIconButton("play", "Play", () => this.play());
  private readonly pauseButton = createIconButton("pause", "Pause", () => this.pause());
  control: RangeControl;
  private frameRequest = 0;

  constructor(network: Network, choices: Filter[], state: ViewState, onChange: () => void) {
    const saved = state.timeFilter;
    const initial = (choices.find(
      ({ owner, name }) => owner === saved?.owner && name === saved.name,
    ) ?? choices[0]) as Filter;
    const createControl = (filter: Filter) => {
      state.timeFilter = filter;
      return new RangeControl(
        filter,
        network.getColumn(filter.owner, filter.name) as Column,
        onChange,
      );
    };
    const options = choices.map((choice): [Filter, string] => [
      choice,
      `${choice.name} (${choice.owner}s)`,
    ]);
    const select = createSelect(
      "",
      options,
      initial,
      (choice) => {
        this.pause();
        const previous = this.control.element;
        this.control = createControl({ ...choice });
        previous.replaceWith(this.control.element);
        onChange();
      },
      "Time attribute",
    );
    this.control = createControl(saved ?? { ...initial });
    this.element.append(
      createElement("div", {}, select, this.playButton, this.pauseButton),
      this.control.element,
    );
    this.element.addEventListener("input", () => this.pause());
    this.pause();
  }

  pause(): void {
    cancelAnimationFrame(this.frameRequest);
    this.showPlaying(false);
  }

  /** A range that starts at the first date grows. Any other slides at its width. */
  private play(): void {
    const [from, to] = this.control.fractions;
    const width = from > 0 ? to - from : 1;
    let end = to < 1 ? to : width % 1;
    let previous = performance.now();
    const advance = () => {
      const now = performance.now();
      end = Math.min(end + Math.min(now - previous, MAX_FRAME_MS) / PLAYBACK_MS, 1);
      previous = now;
      this.control.fractions = [Math.max(end - width, 0), end];
      if (end < 1) this.frameRequest = requestAnimationFrame(advance);
      else this.pause();
    };
    this.showPlaying(true);
    advance();
  }

  private showPlaying(isPlaying: boolean): void {
    const [shown, hidden] = isPlaying
      ? [this.pauseButton, this.playButton]
      : [this.playButton, this.pauseButton];
    const hadFocus = document.activeElement === hidden;
    [shown.hidden, hidden.hidden] = [false, true];
    if (hadFocus) shown.focus();
  }
}
