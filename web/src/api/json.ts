/** JSON in which integers past 2⁵³ keep every digit, as `bigint`. */

declare global {
  interface JSON {
    rawJSON(text: string): unknown;
  }
}

/** Returns the number in `text`, or NaN. */
export function parseExactNumber(text: string): number | bigint {
  const value = Number(text);
  return !Number.isSafeInteger(value) && /^\s*-?\d+\s*$/.test(text) ? BigInt(text) : value;
}

const reviveNumber = (_: string, value: unknown, context?: { source: string }) =>
  typeof value === "number" && context ? parseExactNumber(context.source) : value;

/** A reviver makes parsing several times slower, so it is used only if an integer needs it. */
export const parseJson = (text: string) =>
  JSON.parse(text, /(?<![.\d])\d{16}/.test(text) ? reviveNumber : undefined);

export const serializeJson = (value: unknown, indent?: number) =>
  JSON.stringify(
    value,
    (_, item) => (typeof item === "bigint" ? JSON.rawJSON(`${item}`) : item),
    indent,
  );
