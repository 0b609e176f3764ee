import logo from "../logo.svg";
import { formatCount, formatInteger } from "../widgets/format";
import { formatSeconds, type Overview, sumCounts } from "./model";
import { CountBar, StateIcon } from "./StateWidgets";
import { pinRun, useMonitor } from "./store";

const formatClock = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" }).format;

function describeScript({ isTrace, exitStatus }: Overview): string {
  if (isTrace) return "Saved trace";
  return exitStatus === null ? "Script running" : `Exited with status ${exitStatus}`;
}

export function RunList() {
  const { overview, run: shown, pinnedRunId } = useMonitor();
  if (!overview) return <aside className="runs" />;
  const { runs, runCount, time, isTrace } = overview;
  return (
    <aside className="runs" aria-label="Runs">
      <header>
        <img src={logo} alt="thinkgraph" />
        <div>
          <b title={overview.title}>{overview.title}</b>
          <small>{describeScript(overview)}</small>
        </div>
      </header>
      <div className="runs-title">
        <small>
          {runs.length < runCount && `${formatInteger(runs.length)} of `}
          {formatCount(runCount, "run")}
        </small>
        {!isTrace && (
          <label>
            <input
              type="checkbox"
              checked={pinnedRunId === null}
              onChange={({ target }) => pinRun(target.checked ? null : (shown?.id ?? null))}
            />
            <small>Follow</small>
          </label>
        )}
      </div>
      <ul>
        {runs.map((run) => (
          <li key={run.id}>
            <button
              type="button"
              aria-current={run.id === shown?.id}
              onClick={() => pinRun(run.id)}
            >
              <StateIcon state={run.state} />
              <b>{run.name}</b>
              <small>{formatSeconds(Math.max(0, (run.endTime ?? time) - run.startTime))}</small>
              <small className="run-caption">
                #{run.id} · {formatCount(sumCounts(run.counts), "node")}
                {!isTrace && ` · ${formatClock(run.startTime * 1000)}`}
              </small>
              <CountBar counts={run.counts} />
            </button>
          </li>
        ))}
      </ul>
    </aside>
  );
}
