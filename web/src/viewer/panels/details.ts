import { formatCount } from "../../widgets/format.ts";
import type { Link } from "../network.ts";
import { areValidLengths, type Path } from "../queries.ts";
import type { Direction, Selection, Values } from "../scene.ts";
import {
  createButton,
  createElement,
  createIconButton,
  createSelect,
  createSwatch,
} from "./dom.ts";
import { createSearchBox, type NodeActions } from "./search.ts";
import { VirtualList } from "./virtualList.ts";

const DIRECTIONS: [Direction, string][] = [
  ["both", "any direction"],
  ["out", "outgoing edges"],
  ["in", "incoming edges"],
];

type Actions = NodeActions & {
  getWeights: () => Values | undefined;
  /** Called after a control has edited the selection in place. */
  onEdit: () => void;
  selectPath: (target: number) => void;
  showTable: () => void;
  close: () => void;
};
type Row = { node: number; edges: number[] };

/** The card of the selection: its controls, and a result that follows them and the filters. */
export class DetailsPanel {
  readonly element = createElement("section", { class: "tgv-card tgv-details" });
  private readonly summary = createElement("b", { role: "status" });
  private readonly lists = createElement("div");

  constructor(private readonly actions: Actions) {}

  showControls(selection: Selection | null): void {
    this.element.hidden = !selection;
    if (!selection) {
      this.element.replaceChildren();
      return;
    }
    const { network, getColor, close, showTable, onEdit } = this.actions;
    const createHead = (...title: Node[]) =>
      createElement(
        "div",
        { class: "tgv-head" },
        ...title,
        createIconButton("close", "Close", close, "Esc"),
      );
    const parts: (Node | null)[] = [];
    if (selection.kind === "node") {
      const { node } = selection;
      const hops = createElement("input", {
        type: "number",
        min: "1",
        class: "tgv-input",
        value: String(selection.hops),
      });
      hops.addEventListener("input", () => {
        selection.hops = Math.max(Math.floor(hops.valueAsNumber) || 1, 1);
        onEdit();
      });
      parts.push(
        createHead(
          createSwatch(getColor(node)),
          createElement("strong", {}, network.getLabel(node)),
        ),
        this.createAttributeList(node),
        createSearchBox(
          { ...this.actions, selectNode: this.actions.selectPath },
          "Shortest path to…",
        ).element,
        createElement("label", { class: "tgv-field" }, "Hops", hops),
      );
    } else if (selection.kind === "path") {
      const title = `${network.getLabel(selection.source)} to ${network.getLabel(selection.target)}`;
      const lengths = network.columns.edge
        .filter(({ values }) => areValidLengths(values))
        .map(({ name }): [string, string] => [name, `sum of ${name}`]);
      const setLength = (length: string | null) => {
        selection.length = length;
        onEdit();
      };
      parts.push(
        createHead(createElement("strong", {}, title)),
        lengths.length
          ? createSelect("Length", [[null, "hops"], ...lengths], selection.length, setLength)
          : null,
      );
    } else parts.push(createHead(createElement("strong", {}, "Selection")));
    if (selection.kind !== "nodes" && network.directed) {
      parts.push(
        createSelect("Follow", DIRECTIONS, selection.direction, (direction) => {
          selection.direction = direction;
          onEdit();
        }),
      );
    }
    const result = createElement(
      "div",
      { class: "tgv-actions" },
      this.summary,
      createButton({ class: "tgv-button" }, showTable, "Table"),
    );
    this.element.ariaLabel = {
      node: "Selected node",
      path: "Shortest path",
      nodes: "Selected nodes",
    }[selection.kind];
    this.element.replaceChildren(...parts.filter((part) => part !== null), result, this.lists);
  }

  /** `nodes` are the selected nodes that are visible. */
  showResult(selection: Selection, nodes: number[], path: Path | null): void {
    this.summary.textContent = `${formatCount(nodes.length, "node")} selected`;
    this.lists.replaceChildren();
    if (selection.kind === "node") {
      const links = this.actions.network.getLinks(selection.node, true);
      if (this.actions.network.directed) {
        this.listNeighbours(
          "outgoing neighbour",
          links.filter(({ outgoing }) => outgoing),
        );
        this.listNeighbours(
          "incoming neighbour",
          links.filter(({ outgoing }) => !outgoing),
        );
      } else {
        // A self-loop has two ends at this node, and is listed once.
        const distinct = links.filter(
          ({ other, outgoing }) => outgoing || other !== selection.node,
        );
        this.listNeighbours("neighbour", distinct);
      }
    } else if (selection.kind === "path" && path) {
      // Fifteen digits hide the rounding error of the sum.
      const total = selection.length
        ? `, ${selection.length} ${Number(path.length.toPrecision(15))}`
        : "";
      this.summary.textContent = `${formatCount(path.edges.length, "hop")}${total}`;
      const rows = path.nodes.map((node, step) => ({
        node,
        edges: path.edges.slice(Math.max(step - 1, 0), step),
      }));
      this.lists.append(this.createList("Steps", rows));
    } else if (selection.kind === "path") {
      this.summary.textContent = this.actions.network.visibility
        ? "No path within the filters"
        : "No path";
    }
  }

  private createAttributeList(node: number): HTMLElement {
    const { network } = this.actions;
    const label = network.getLabel(node);
    const rows = [{ name: "id", values: network.ids }, ...network.columns.node].flatMap(
      ({ name, values }) => {
        const text = String(values[node] ?? "");
        const repeatsTitle = text === label && (name === "id" || name === network.labelName);
        return text && !repeatsTitle
          ? [createElement("dt", {}, name), createElement("dd", {}, text)]
          : [];
      },
    );
    return createElement("dl", {}, ...rows);
  }

  /** One row for each neighbour, by descending weight and then degree. */
  private listNeighbours(noun: string, links: Link[]): void {
    const { degrees } = this.actions.network;
    const weights = this.actions.getWeights();
    const rows = [...Map.groupBy(links, ({ other }) => other)].map(([node, group]) => ({
      node,
      edges: group.map(({ edge }) => edge),
      weight: group.reduce((sum, { edge }) => sum + Number(weights?.[edge] ?? 0), 0),
    }));
    rows.sort((a, b) => b.weight - a.weight || (degrees[b.node] ?? 0) - (degrees[a.node] ?? 0));
    const title = formatCount(rows.length, noun);
    this.lists.append(createElement("p", {}, title), this.createList(title, rows));
  }

  private createList(label: string, rows: Row[]): HTMLElement {
    const { network, getColor, selectNode, getWeights } = this.actions;
    const weights = getWeights();
    const createRow = ({ node, edges }: Row) => {
      const repeats = edges.length > 1 ? `×${edges.length}` : "";
      const text = weights ? edges.map((edge) => weights[edge] ?? "missing").join(", ") : repeats;
      const title = [
        network.getLabel(node),
        ...edges.slice(0, 20).map((edge) => network.describeEdge(edge)),
      ];
      return createButton(
        { class: "tgv-row", title: title.join("\n").trim() },
        () => selectNode(node),
        createSwatch(getColor(node)),
        createElement("span", {}, network.getLabel(node)),
        createElement("small", {}, text),
      );
    };
    return new VirtualList(createRow, { role: "group", "aria-label": label }).show(rows).element;
  }
}
