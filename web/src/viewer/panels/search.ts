import type { Network } from "../network.ts";
import { createNodeFinder } from "../queries.ts";
import { createElement, createIcon, createSwatch } from "./dom.ts";

let instanceCount = 0;

export type NodeActions = {
  network: Network;
  ranking: () => Iterable<number>;
  getColor: (node: number) => string;
  selectNode: (node: number) => void;
};

/** A combobox that passes the chosen node to `selectNode`. */
export function createSearchBox(
  { network, ranking, getColor, selectNode }: NodeActions,
  label: string,
) {
  const id = `tgv-matches-${++instanceCount}`;
  const input = createElement("input", {
    type: "text",
    placeholder: label,
    autocomplete: "off",
    spellcheck: "false",
    role: "combobox",
    "aria-label": label,
    "aria-autocomplete": "list",
    "aria-controls": id,
  });
  const list = createElement("ul", {
    id,
    class: "tgv-card",
    role: "listbox",
    "aria-label": "Matches",
  });
  const findNodes = createNodeFinder(network);
  let matches: number[] = [];
  let active = 0;

  function show(open: boolean) {
    const options = matches.map((node, index) => {
      const state = {
        id: `${id}-${index}`,
        role: "option",
        "aria-selected": String(index === active),
      };
      const option = createElement(
        "li",
        state,
        createSwatch(getColor(node)),
        createElement("span", {}, network.getLabel(node)),
        network.getLabel(node) === network.ids[node]
          ? null
          : createElement("small", {}, network.ids[node] ?? ""),
      );
      option.addEventListener("click", () => acceptMatch(node));
      return option;
    });
    const placeholder = createElement(
      "li",
      { role: "option", "aria-disabled": "true" },
      "No node matches",
    );
    list.replaceChildren(...(options.length ? options : [placeholder]));
    list.hidden = !open;
    input.setAttribute("aria-expanded", String(open));
    input.setAttribute("aria-activedescendant", open && options.length ? `${id}-${active}` : "");
  }

  function acceptMatch(node: number) {
    input.value = "";
    matches = [];
    show(false);
    selectNode(node);
  }

  input.addEventListener("input", () => {
    const query = input.value.trim();
    [matches, active] = [query ? findNodes(query, ranking()) : [], 0];
    show(query !== "");
  });
  input.addEventListener("keydown", (event) => {
    const match = matches[active];
    if (event.key === "Enter" && match !== undefined) acceptMatch(match);
    else if (event.key === "Escape" && !list.hidden) show(false);
    else if (matches.length && (event.key === "ArrowDown" || event.key === "ArrowUp")) {
      active = (active + (event.key === "ArrowDown" ? 1 : matches.length - 1)) % matches.length;
      show(true);
    } else return;
    event.preventDefault();
    event.stopPropagation();
  });
  input.addEventListener("blur", () => show(false));
  // Pressing on the list would take the focus, and close it before the click.
  list.addEventListener("mousedown", (event) => event.preventDefault());
  show(false);
  return {
    input,
    element: createElement("div", { class: "tgv-search" }, createIcon("search"), input, list),
  };
}
