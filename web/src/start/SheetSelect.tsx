import { useFetch } from "../api/useFetch";
import { setParam } from "../flow/edits";
import { TABLE_READER } from "../flow/starter";
import type { FlowNode } from "../flow/types";
import { editFlow } from "../state/document";
import { isFresh, useReport } from "../state/reports";

/** Sets the `sheet` param of `reader`. It renders nothing unless the file has several sheets. */
export function SheetSelect({ reader, onChange }: { reader: FlowNode; onChange(): void }) {
  const { path = "", sheet = "" } = (reader.params ?? {}) as { path?: string; sheet?: string };
  const report = useReport(reader.id);
  const route =
    reader.block === TABLE_READER && path ? `sheets?path=${encodeURIComponent(path)}` : null;
  const { sheets = [] } = useFetch<{ sheets: string[] }>(route).data ?? {};
  if (sheets.length < 2) return null;

  function selectSheet(name: string) {
    editFlow((flow) => setParam(flow, reader.id, "sheet", name || undefined));
    onChange();
  }

  return (
    <>
      <label className="field">
        Sheet
        <select value={sheet} onChange={(event) => selectSheet(event.target.value)}>
          <option value="">Automatic</option>
          {sheets.map((name) => (
            <option key={name} value={name}>
              {name}
            </option>
          ))}
        </select>
      </label>
      {!sheet && isFresh(report) && (
        <p className="hint">{report.result?.notes.find((note) => note.includes("sheet"))}</p>
      )}
    </>
  );
}
