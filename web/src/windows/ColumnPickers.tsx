import { useState } from "react";
import { run } from "../state/runs";
import { catchAndToast } from "../state/toasts";
import type { ControlProps } from "./controlProps";
import { Select } from "./Select";
import type { Upstream } from "./useColumns";

/** A longer list gets a search field. */
const SEARCH_THRESHOLD = 12;
const MAX_SHOWN_COLUMNS = 200;

function ColumnsPlaceholder({ source, columns, loading }: Upstream) {
  if (columns) return null;
  if (!source) return <p className="hint">Wire in a table to list its columns.</p>;
  if (loading) return <p className="hint">Reading the columns…</p>;
  return (
    <button type="button" onClick={() => catchAndToast(() => run([source]))}>
      Run {source} to list its columns
    </button>
  );
}

export function ColumnPicker({ param, value, upstream, labelProps, onChange }: ControlProps) {
  const names = upstream.columns?.map((column) => column.name) ?? [];
  const options = names.map((name) => ({ value: name as unknown, label: name }));
  if (param.nullable) options.unshift({ value: null, label: "Not set" });
  return (
    <>
      <Select
        {...labelProps}
        {...{ value, options }}
        prompt="Choose a column…"
        onChoose={onChange}
      />
      <ColumnsPlaceholder {...upstream} />
    </>
  );
}

export function ColumnsPicker({ param, value, upstream, labelProps, onChange }: ControlProps) {
  const [query, setQuery] = useState("");
  const selectedNames = [value ?? []].flat().map(String);
  const known = upstream.columns ?? [];
  const unknownNames = selectedNames.filter(
    (name) => !known.some((column) => column.name === name),
  );
  const all = [
    ...unknownNames.map((name) => ({ name, kind: upstream.columns ? "not found" : "" })),
    ...known,
  ];
  const matches = all.filter(({ name }) => name.toLowerCase().includes(query.toLowerCase()));

  // An empty selection means the block's default, such as all applicable columns.
  const choose = (names: string[]) =>
    onChange(
      names.length || (Array.isArray(param.default) && param.default.length) ? names : undefined,
    );
  const toggle = (name: string) =>
    choose(
      selectedNames.includes(name)
        ? selectedNames.filter((other) => other !== name)
        : [...selectedNames, name],
    );

  return (
    <>
      {all.length > SEARCH_THRESHOLD && (
        <div className="row">
          <input
            type="search"
            aria-label="Find a column"
            placeholder={`Find among ${all.length} columns`}
            value={query}
            onChange={(event) => setQuery(event.target.value)}
          />
          <button
            type="button"
            onClick={() =>
              choose([...new Set([...selectedNames, ...matches.map(({ name }) => name)])])
            }
          >
            Select all
          </button>
        </div>
      )}
      <fieldset {...labelProps} className="column-list" hidden={!all.length}>
        {matches.slice(0, MAX_SHOWN_COLUMNS).map(({ name, kind }) => (
          <label key={name}>
            <input
              type="checkbox"
              aria-label={name}
              checked={selectedNames.includes(name)}
              onChange={() => toggle(name)}
            />
            <span>{name}</span>
            <small>{kind}</small>
          </label>
        ))}
        {matches.length > MAX_SHOWN_COLUMNS && <p className="hint">Search to see the others.</p>}
      </fieldset>
      <ColumnsPlaceholder {...upstream} />
    </>
  );
}
