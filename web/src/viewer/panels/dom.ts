/** Elements are built here and never from markup, so that a network's text stays text. */

import { normalizeText } from "../network.ts";

type Child = Node | string | null;

export function createElement<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Record<string, string> = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.filter((child) => child !== null));
  return element;
}

export function createButton(
  attributes: Record<string, string>,
  onClick: () => void,
  ...children: Child[]
): HTMLButtonElement {
  const element = createElement("button", { type: "button", ...attributes }, ...children);
  element.addEventListener("click", onClick);
  return element;
}

/** A labelled drop-down list of `options`, each a value and its text. */
export function createSelect<Value>(
  label: string,
  options: [Value, string][],
  initial: Value,
  onChange: (value: Value) => void,
  ariaLabel = label,
): HTMLElement {
  const items = options.map(([, text]) => createElement("option", {}, text));
  const select = createElement("select", { "aria-label": ariaLabel }, ...items);
  select.selectedIndex = Math.max(
    options.findIndex(([value]) => value === initial),
    0,
  );
  select.addEventListener("change", () =>
    onChange((options[select.selectedIndex] as [Value, string])[0]),
  );
  return createElement("label", { class: "tgv-field" }, label, select);
}

export function createCheckbox(
  checked: boolean,
  onChange: (checked: boolean) => void,
  ...label: Child[]
): HTMLElement {
  const input = createElement("input", { type: "checkbox" });
  input.checked = checked;
  input.addEventListener("change", () => onChange(input.checked));
  return createElement("label", { class: "tgv-row" }, input, ...label);
}

/** A text box that reports its normalized text. */
export function createQueryInput(label: string, onInput: (query: string) => void): HTMLElement {
  const input = createElement("input", {
    type: "search",
    class: "tgv-input",
    placeholder: label,
    "aria-label": label,
  });
  input.addEventListener("input", () => onInput(normalizeText(input.value.trim())));
  return input;
}

export function createSwatch(color: string): HTMLElement {
  const dot = createElement("span", { class: "tgv-swatch" });
  dot.style.background = color;
  return dot;
}

const ICONS = {
  search: "M13.5 13.5 17 17M15 9A6 6 0 1 1 3 9a6 6 0 0 1 12 0",
  fit: "M3 7V3h4M13 3h4v4M17 13v4h-4M7 17H3v-4M8.5 10a1.5 1.5 0 1 0 3 0 1.5 1.5 0 1 0-3 0",
  plus: "M10 4.5v11M4.5 10h11",
  minus: "M4.5 10h11",
  labels: "M4 6V4h12v2M10 4v12M7.5 16h5",
  theme: "M16.5 11.6A6.8 6.8 0 0 1 8.4 3.5a6.8 6.8 0 1 0 8.1 8.1",
  image: "M3 4h14v12H3zM3 14l4.5-4.5 3.5 3.5 2-2 4 4M13 7.5h.01",
  page: "M10 3v9.5M6 9l4 4 4-4M4 16.5h12",
  lasso:
    "M6 12.6C4.2 11.7 3 10.2 3 8.5 3 5.7 6.1 3.5 10 3.5s7 2.2 7 5-3.1 5-7 5H8.5M8.5 13.2a1.5 1.5 0 1 1-3 0 1.5 1.5 0 1 1 3 0M7 14.7c0 1.3-.7 2.3-2 2.8",
  table: "M3 4h14v12H3zM3 8h14M3 12h14M8 4v12",
  play: "M6.5 4.5v11l9-5.5z",
  pause: "M7 5v10M13 5v10",
  close: "M5.5 5.5l9 9M14.5 5.5l-9 9",
};
export type IconName = keyof typeof ICONS;

export function createIcon(name: IconName): SVGElement {
  const namespace = "http://www.w3.org/2000/svg";
  const svg = document.createElementNS(namespace, "svg");
  svg.setAttribute("viewBox", "0 0 20 20");
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(document.createElementNS(namespace, "path")).setAttribute("d", ICONS[name]);
  return svg;
}

export function createIconButton(name: IconName, label: string, onClick: () => void, key?: string) {
  const title = key ? `${label} (${key})` : label;
  return createButton({ class: "tgv-icon", "aria-label": label, title }, onClick, createIcon(name));
}
