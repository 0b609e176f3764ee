/** The control for each kind of param. */

import { dequal } from "dequal";
import { Upload } from "lucide-react";
import { type ComponentType, useRef, useState } from "react";
import { parseExactNumber } from "../api/json";
import type { ParamKind } from "../api/types";
import { useCatalog } from "../state/catalog";
import { uploadFile } from "../state/flowFiles";
import { catchAndToast } from "../state/toasts";
import { chooseFiles } from "../widgets/files";
import { formatValue } from "../widgets/format";
import { ColumnPicker, ColumnsPicker } from "./ColumnPickers";
import type { ControlProps } from "./controlProps";
import { Select } from "./Select";

/** Non-numeric text is passed through, and the server reports the error. */
const parseNumber = (text: string) =>
  Number.isFinite(Number(text)) ? parseExactNumber(text) : text;
const splitTrimmed = (text: string, separator: RegExp) =>
  text
    .split(separator)
    .map((part) => part.trim())
    .filter(Boolean);

const parsePair = (line: string) => {
  const [, name = line, value = ""] = line.match(/^(.*?)\s*=\s*(.*)$/) ?? [];
  return [name, value];
};

const PARSERS: Partial<Record<ParamKind, (text: string) => unknown>> = {
  integer: parseNumber,
  number: parseNumber,
  integers: (text) => splitTrimmed(text, /[,\s]/).map(parseNumber),
  strings: (text) => splitTrimmed(text, /\n/),
  mapping: (text) => Object.fromEntries(splitTrimmed(text, /\n/).map(parsePair)),
};

function formatParam(value: unknown, kind: ParamKind): string {
  if (Array.isArray(value)) return value.join(kind === "strings" ? "\n" : ", ");
  if (!value || typeof value !== "object") return `${value ?? ""}`;
  return Object.entries(value)
    .map((pair) => pair.join(" = "))
    .join("\n");
}

const PLACEHOLDERS: Partial<Record<ParamKind, string>> = {
  strings: "One per line",
  mapping: "name = value, one per line",
  integers: "Comma-separated integers",
};

/** Each keystroke is an edit. The typed text is kept while it parses to the current value. */
function TextControl({ param, value, upstream, labelProps, onChange }: ControlProps) {
  const { kind } = param;
  const [typed, setTyped] = useState<{ text: string; value: unknown } | null>(null);
  const area = useRef<HTMLTextAreaElement>(null);
  const text = typed && dequal(typed.value, value) ? typed.text : formatParam(value, kind);
  const isNumber = kind === "integer" || kind === "number";

  function type(text: string) {
    const unset = param.required || param.nullable || isNumber || kind === "write_path";
    const emptyValue = param.nullable && param.default !== null ? null : undefined;
    const parsed = !text.trim() && unset ? emptyValue : (PARSERS[kind]?.(text) ?? text);
    setTyped({ text, value: parsed === undefined ? param.default : parsed });
    onChange(parsed);
  }

  function insertColumn(column: string) {
    const field = area.current as HTMLTextAreaElement;
    // In a formula, even a one-word name needs quotes if it is a keyword such as null.
    const quoted = `"${column.replaceAll('"', '""')}"`;
    const added = kind === "mapping" ? `${text && "\n"}${column} = ` : quoted;
    field.focus();
    if (kind === "mapping") field.setSelectionRange(text.length, text.length);
    field.setRangeText(added, field.selectionStart, field.selectionEnd, "end");
    type(field.value);
  }

  const fieldProps = {
    ...labelProps,
    value: text,
    spellCheck: false,
    placeholder:
      PLACEHOLDERS[kind] ?? (param.nullable ? "Not set" : formatParam(param.default, kind)),
    onChange: (event: { target: { value: string } }) => type(event.target.value),
    onBlur: () => setTyped(null),
  };
  if (!["text", "strings", "mapping"].includes(kind)) {
    return (
      <input {...fieldProps} autoComplete="off" inputMode={isNumber ? "decimal" : undefined} />
    );
  }
  return (
    <>
      <textarea {...fieldProps} ref={area} rows={3} />
      {upstream.columns && (
        <Select
          aria-label="Insert a column"
          prompt="Insert a column…"
          options={upstream.columns.map(({ name }) => ({ value: name, label: name }))}
          onChoose={(name) => insertColumn(name as string)}
        />
      )}
    </>
  );
}

function Choice({ param, value, labelProps, onChange }: ControlProps) {
  const choices = param.kind === "boolean" ? [true, false] : param.choices;
  const options = choices.map((choice) => ({ value: choice, label: formatValue(choice) }));
  if (param.nullable) options.unshift({ value: null, label: "Automatic" });
  return <Select {...labelProps} {...{ value, options }} prompt="Choose…" onChoose={onChange} />;
}

function Switch(props: ControlProps) {
  const { param, value, labelProps, onChange } = props;
  if (param.nullable) return <Choice {...props} />;
  return (
    <input
      {...labelProps}
      type="checkbox"
      checked={value === true}
      onChange={(event) => onChange(event.target.checked)}
    />
  );
}

function FilePicker({ param, value, labelProps, onChange }: ControlProps) {
  const files = useCatalog((catalog) => catalog.files);
  const hasAllowedSuffix = (path: string) =>
    !param.suffixes.length || param.suffixes.some((suffix) => path.toLowerCase().endsWith(suffix));
  const paths = files.map((file) => file.path).filter(hasAllowedSuffix);
  const options = paths.map((path) => ({ value: path as unknown, label: path }));
  if (param.nullable) options.unshift({ value: null, label: "None" });

  async function uploadOne() {
    const [file] = await chooseFiles({ accept: param.suffixes.join(",") });
    if (file) onChange(await uploadFile(file));
  }

  return (
    <div className="row">
      <Select {...labelProps} {...{ value, options }} prompt="Choose a file…" onChoose={onChange} />
      <button type="button" onClick={() => catchAndToast(uploadOne)}>
        <Upload />
        Upload
      </button>
    </div>
  );
}

export const CONTROLS: Record<ParamKind, ComponentType<ControlProps>> = {
  boolean: Switch,
  choice: Choice,
  column: ColumnPicker,
  columns: ColumnsPicker,
  read_path: FilePicker,
  integer: TextControl,
  integers: TextControl,
  mapping: TextControl,
  number: TextControl,
  string: TextControl,
  strings: TextControl,
  text: TextControl,
  write_path: TextControl,
};

export const isTextKind = (kind: ParamKind) => CONTROLS[kind] === TextControl;
