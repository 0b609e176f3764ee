import { useEffect, useState } from "react";
import { useReports } from "../state/reports";
import { openWindow } from "../state/windows";
import { formatDuration } from "../widgets/format";

const TICK_MS = 100;

function useNow(ticking: boolean): number {
  const [, redraw] = useState({});
  useEffect(() => {
    const timer = ticking ? setInterval(() => redraw({}), TICK_MS) : undefined;
    return () => clearInterval(timer);
  }, [ticking]);
  return Date.now() / 1000;
}

/** The latest run, a bar for each node. Bars above each other ran in parallel. */
export function Timeline() {
  const { run, reports } = useReports();
  const now = useNow(run?.state === "started");
  const rows = (run?.nodes ?? [])
    .flatMap((id) => {
      const { started, ended = now, state } = reports.get(id)?.attempt ?? {};
      return started ? { id, started, ended, state } : [];
    })
    .sort((a, b) => a.started - b.started);
  const start = rows[0]?.started ?? 0;
  const length = Math.max(1e-3, ...rows.map((row) => row.ended - start));
  const toPercent = (seconds: number) => `${(100 * seconds) / length}%`;
  const emptyMessage = run
    ? "No node has had to run: the rest are cached or skipped."
    : "Run the flow to see what runs in parallel.";
  return (
    <section className="timeline" aria-label="Timeline">
      {!rows.length && <p className="empty">{emptyMessage}</p>}
      {rows.map(({ id, started, ended, state }) => (
        <button key={id} type="button" data-tone={state} onClick={() => openWindow(id)}>
          <span>{id}</span>
          <span className="track">
            <i style={{ left: toPercent(started - start), width: toPercent(ended - started) }} />
          </span>
          <small>{formatDuration(Math.max(0, ended - started))}</small>
        </button>
      ))}
    </section>
  );
}
