import { type SubmitEvent, useState } from "react";
import { getOutputPath } from "../api/routes";
import type { ColumnSummary } from "../api/types";
import { useFetch } from "../api/useFetch";
import { showBesideWindow } from "../canvas/viewport";
import { getBoundingBox, getNodeBox, getNoteBox } from "../flow/geometry";
import { getReaderPort, withModel } from "../flow/starter";
import { findNode } from "../flow/wires";
import { formatRange, Histogram } from "../results/ColumnStats";
import { getBlocks } from "../state/catalog";
import { editFlow, getFlow, useDocument } from "../state/document";
import { setOverlay } from "../state/overlay";
import { getNodeState, isFresh, useReport } from "../state/reports";
import { run } from "../state/runs";
import { setSelection } from "../state/selection";
import { catchAndToast } from "../state/toasts";
import { openWindow } from "../state/windows";
import { Callout } from "../widgets/Callout";
import { Dialog } from "../widgets/Dialog";
import { SheetSelect } from "./SheetSelect";

const SEARCH_THRESHOLD = 12;
const MAX_SHOWN_COLUMNS = 200;

function buildModelFlow(id: string, target: string, ignore: string[]) {
  const reader = findNode(getFlow(), id);
  if (!reader) return;
  const { flow, added, note, score } = withModel(getFlow(), getBlocks(), reader, target, ignore);
  editFlow(() => flow);
  setOverlay(null);
  setSelection([]);
  showBesideWindow(getBoundingBox([getNodeBox(reader, getBlocks()), getNoteBox(note)]));
  openWindow(score);
  return run(added.map((node) => node.id));
}

export function TargetDialog({ id }: { id: string }) {
  const reader = useDocument(({ flow }) => findNode(flow, id));
  const port = (reader && getReaderPort(reader, getBlocks())) ?? "table";
  const { path = id } = (reader?.params ?? {}) as { path?: string };
  const report = useReport(id);
  const result = isFresh(report) ? report.result : undefined;
  const columnsPath = result ? `${getOutputPath(result.key, port)}/columns` : null;
  const fetched = useFetch<{ columns: ColumnSummary[] }>(columnsPath);
  // The columns of the previous sheet must not be offered while the next one loads.
  const { data, error }: typeof fetched = fetched.path === columnsPath ? fetched : {};
  const [target, setTarget] = useState<string | null>(null);
  const [ignored, setIgnored] = useState<string[]>([]);
  const [query, setQuery] = useState("");
  const failure = getNodeState(report) === "failed" ? report.attempt?.error : error;
  const columns = data?.columns ?? [];
  const matches = columns.filter(({ name }) => name.toLowerCase().includes(query.toLowerCase()));

  function submit(event: SubmitEvent) {
    event.preventDefault();
    const others = ignored.filter((name) => name !== target);
    if (target !== null) catchAndToast(() => buildModelFlow(id, target, others));
  }

  function readSheet() {
    setTarget(null);
    setIgnored([]);
    catchAndToast(() => run([id]));
  }

  function showTable() {
    setOverlay(null);
    openWindow(id);
  }

  return (
    <Dialog title="What do you want to predict?">
      <form className="stack targets" onSubmit={submit}>
        <p className="help">
          <b>{path}</b>
          {result ? `: ${result.outputs[port]?.headline}.` : ""}
          {data &&
            " Pick the target. Leave out any column that leaks it, or that you will not have when you predict."}
        </p>
        {reader && <SheetSelect reader={reader} onChange={readSheet} />}
        {failure && <Callout tone="error">{failure}</Callout>}
        {!data && !failure && <progress aria-label="Reading the file" />}
        {columns.length > SEARCH_THRESHOLD && (
          <input
            type="search"
            aria-label="Find a column"
            placeholder={`Find among ${columns.length} columns`}
            onChange={(event) => setQuery(event.target.value)}
          />
        )}
        <fieldset aria-label="Target" hidden={!data}>
          {matches.slice(0, MAX_SHOWN_COLUMNS).map((column) => (
            <ColumnChoice
              key={column.name}
              column={column}
              isTarget={column.name === target}
              onTarget={() => setTarget(column.name)}
              isIgnored={ignored.includes(column.name)}
              onIgnore={(on) =>
                setIgnored(
                  on ? [...ignored, column.name] : ignored.filter((n) => n !== column.name),
                )
              }
            />
          ))}
        </fieldset>
        <div className="actions">
          <button type="button" onClick={showTable}>
            Just show the table
          </button>
          <button
            type="submit"
            className="primary"
            disabled={!columns.some(({ name }) => name === target)}
          >
            Build and run
          </button>
        </div>
      </form>
    </Dialog>
  );
}

interface ChoiceProps {
  column: ColumnSummary;
  isTarget: boolean;
  isIgnored: boolean;
  onTarget(): void;
  onIgnore(ignored: boolean): void;
}

function ColumnChoice({ column, isTarget, isIgnored, onTarget, onIgnore }: ChoiceProps) {
  const { name, kind, bars, low } = column;
  const examples = low === null ? bars.slice(0, 3).map((bar) => bar.label) : [];
  return (
    <div className="target">
      <label>
        <input
          type="radio"
          name="target"
          aria-label={name}
          checked={isTarget}
          onChange={onTarget}
        />
        <span>
          <b>{name}</b>
          <small>
            {[kind, formatRange(column), examples.join(", ")].filter(Boolean).join(" · ")}
          </small>
        </span>
        <Histogram bars={bars} />
      </label>
      <label>
        <input
          type="checkbox"
          aria-label={`Leave out ${name}`}
          disabled={isTarget}
          checked={isIgnored && !isTarget}
          onChange={(event) => onIgnore(event.target.checked)}
        />
        Leave out
      </label>
    </div>
  );
}
