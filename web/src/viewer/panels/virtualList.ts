import { createElement } from "./dom.ts";

/** As in viewer.css. */
const ROW_HEIGHT = 24;
const WINDOW_ROWS = 120;
const STEP_ROWS = 30;

/** A scrolling list that has elements only for the rows near its viewport. */
export class VirtualList<Item> {
  readonly element: HTMLElement;
  private readonly body = createElement("div");
  private items: ArrayLike<Item> = [];
  private rows = new Map<number, HTMLElement>();

  constructor(
    private readonly createRow: (item: Item, index: number) => HTMLElement,
    attributes: Record<string, string> = {},
    header: HTMLElement | null = null,
  ) {
    this.element = createElement("div", { class: "tgv-list", ...attributes }, header, this.body);
    this.element.addEventListener("scroll", () => this.render());
  }

  show(items: ArrayLike<Item>): this {
    this.items = items;
    this.rows = new Map();
    this.body.replaceChildren();
    this.render();
    return this;
  }

  /** Edits the rows in the window without replacing them, which would lose the focus. */
  updateRows(updateRow: (row: HTMLElement, item: Item) => void): void {
    for (const [index, row] of this.rows) updateRow(row, this.items[index] as Item);
  }

  /** Rows that stay in the window keep their elements, and so the keyboard's focus. */
  private render(): void {
    const { items, rows, body } = this;
    const step = Math.floor(this.element.scrollTop / ROW_HEIGHT / STEP_ROWS);
    const first = Math.max(Math.min((step - 1) * STEP_ROWS, items.length - WINDOW_ROWS), 0);
    const end = Math.min(first + WINDOW_ROWS, items.length);
    for (const [index, row] of rows) {
      if (index >= first && index < end) continue;
      row.remove();
      rows.delete(index);
    }
    let next: HTMLElement | null = null;
    for (let index = end - 1; index >= first; index--) {
      const row: HTMLElement =
        rows.get(index) ?? body.insertBefore(this.createRow(items[index] as Item, index), next);
      rows.set(index, row);
      next = row;
    }
    body.style.paddingTop = `${first * ROW_HEIGHT}px`;
    body.style.height = `${items.length * ROW_HEIGHT}px`;
  }
}
