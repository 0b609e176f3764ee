import type { ComponentProps } from "react";
import { serializeJson } from "../api/json";
import { formatValue } from "../widgets/format";

type Props = Omit<ComponentProps<"select">, "value"> & {
  value?: unknown;
  options: { value: unknown; label: string }[];
  /** Shown while nothing is chosen. */
  prompt: string;
  onChoose(value: unknown): void;
};

const toOptionKey = (value: unknown) =>
  typeof value === "string" ? value : `\0${serializeJson(value)}`;

/** A list of any JSON values. A value that is not among them is shown, and kept. */
export function Select({ value = null, options, prompt, onChoose, ...rest }: Props) {
  const listed = options.some((option) => toOptionKey(option.value) === toOptionKey(value));
  return (
    <select
      {...rest}
      value={toOptionKey(value)}
      onChange={({ target }) =>
        onChoose(options.find((o) => toOptionKey(o.value) === target.value)?.value)
      }
    >
      {!listed && (
        <option value={toOptionKey(value)} disabled>
          {value === null ? prompt : formatValue(value)}
        </option>
      )}
      {options.map((option) => (
        <option key={toOptionKey(option.value)} value={toOptionKey(option.value)}>
          {option.label}
        </option>
      ))}
    </select>
  );
}
