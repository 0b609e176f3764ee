import { formatCount } from "../../widgets/format.ts";
import { getTableColumns, serializeCsv, sortRows } from "../nodeTable.ts";
import type { Column, Sorting } from "../scene.ts";
import { createButton, createElement, createIconButton } from "./dom.ts";
import type { NodeActions } from "./search.ts";
import { VirtualList } from "./virtualList.ts";

/** The CSV has them all. */
const MAX_SHOWN_COLUMNS = 60;

type Actions = NodeActions & {
  onSort: (sorting: Sorting) => void;
  download: (csv: string) => void;
  close: () => void;
};

/** A sortable table of nodes, which downloads as CSV. */
export class TablePanel {
  readonly element: HTMLElement;
  private readonly columns: Column[];
  private readonly headers: HTMLElement[];
  private readonly heading = createElement("strong");
  private readonly list: VirtualList<number>;
  private rows: number[] = [];
  private sorting: Sorting | null = null;
  private order: Uint32Array | null = null;

  constructor(private readonly actions: Actions) {
    this.columns = getTableColumns(actions.network);
    const shown = this.columns.slice(0, MAX_SHOWN_COLUMNS);
    this.headers = shown.map(({ name }, column) => {
      const sort = () =>
        actions.onSort({
          column,
          descending: this.sorting?.column === column && !this.sorting.descending,
        });
      return createElement(
        "div",
        { role: "columnheader" },
        createButton({ title: name }, sort, name),
      );
    });
    const createRow = (node: number, index: number) => {
      const cells = shown.map(({ values }, column) => {
        const text = String(values[node] ?? "");
        const content = column ? text : createButton({}, () => actions.selectNode(node), text);
        return createElement("div", { role: "cell", title: text }, content);
      });
      return createElement("div", { role: "row", "aria-rowindex": String(index + 2) }, ...cells);
    };
    const header = createElement(
      "div",
      { role: "row", class: "tgv-table-header" },
      ...this.headers,
    );
    this.list = new VirtualList(createRow, { role: "table", "aria-label": "Nodes" }, header);
    const download = () => actions.download(serializeCsv(this.columns, this.rows));
    this.element = createElement(
      "section",
      { class: "tgv-card tgv-table", "aria-label": "Table" },
      createElement(
        "div",
        { class: "tgv-head" },
        this.heading,
        createButton({ class: "tgv-button" }, download, "Download CSV"),
        createIconButton("close", "Close the table", actions.close),
      ),
      this.list.element,
    );
  }

  /** Lists `nodes`, in their own order unless there is a `sorting`. `noun` describes one. */
  show(nodes: number[], noun: string, sorting: Sorting | null): void {
    if (sorting !== this.sorting) {
      const column = sorting && this.columns[sorting.column];
      this.order = column ? sortRows(column, sorting.descending) : null;
      this.sorting = sorting;
      for (const header of this.headers) header.ariaSort = null;
      if (sorting)
        this.headers[sorting.column]?.setAttribute(
          "aria-sort",
          sorting.descending ? "descending" : "ascending",
        );
    }
    const isListed = new Uint8Array(this.actions.network.count);
    for (const node of nodes) isListed[node] = 1;
    this.rows = this.order ? Array.from(this.order.filter((node) => isListed[node])) : nodes;
    this.heading.textContent = formatCount(nodes.length, noun);
    this.list.element.ariaRowCount = String(nodes.length + 1);
    this.list.show(this.rows);
  }
}
