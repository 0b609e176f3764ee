/** The columns, order and CSV of a table of nodes. */

import { type Network, normalizeText } from "./network.ts";
import type { Cell, Column } from "./scene.ts";

/** The ids, the labels, and then the other attributes. */
export function getTableColumns(network: Network): Column[] {
  let idName = "id";
  while (network.attributes.has(idName)) idName = `node ${idName}`;
  const isLabel = ({ name }: Column) => Number(name === network.labelName);
  const attributes = network.columns.node.toSorted((a, b) => isLabel(b) - isLabel(a));
  return [{ name: idName, values: network.ids }, ...attributes];
}

/** Returns all rows in order. Dates sort by time, "n2" precedes "n10", and missing values are last. */
export function sortRows({ values, times }: Column, descending: boolean): Uint32Array {
  const keys = Array.from(times ?? values, (value) =>
    typeof value === "string"
      ? normalizeText(value).replace(/\d+/g, (digits) => digits.padStart(20, "0"))
      : value,
  );
  const sign = descending ? -1 : 1;
  return Uint32Array.from(keys.keys()).sort((a, b) => {
    const [first = null, second = null] = [keys[a], keys[b]];
    if (first === null || second === null) return Number(first === null) - Number(second === null);
    return first < second ? -sign : first > second ? sign : 0;
  });
}

/** RFC 4180, with exact numbers. The byte order mark makes Excel read it as UTF-8. */
export function serializeCsv(columns: Column[], rows: Iterable<number>): string {
  const lines = [columns.map(({ name }) => formatField(name)).join()];
  for (const row of rows) lines.push(columns.map(({ values }) => formatField(values[row])).join());
  return `\ufeff${lines.join("\r\n")}\r\n`;
}

/** An apostrophe keeps text from running as a formula, as in `table_io.escaping`. */
function formatField(cell: Cell | undefined): string {
  if (typeof cell !== "string") return String(cell ?? "");
  const text = /^'*[=+\-@\t\r]./s.test(cell) && !Number.isFinite(Number(cell)) ? `'${cell}` : cell;
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}
