import { useEffect } from "react";
import { useReports } from "../state/reports";
import { canPreview, run } from "../state/runs";

/** Debounced per node: several fields may need one table, and each keystroke changes the key. */
const timers = new Map<string, number>();
const DEBOUNCE_MS = 60;

/** Runs a node automatically whenever it has no current result and is cheap to run. */
export function usePreview(id?: string) {
  const key = useReports(({ reports }) => reports.get(id ?? "")?.key);
  useEffect(() => {
    if (!id || !key) return;
    clearTimeout(timers.get(id));
    const preview = () => canPreview(id) && run([id]).catch(() => {});
    timers.set(id, setTimeout(preview, DEBOUNCE_MS));
  }, [id, key]);
}
