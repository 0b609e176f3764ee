import { ChevronRight, Pause, Play, Square } from "lucide-react";
import { lazy, Suspense, useEffect } from "react";
import { request } from "../api/request";
import { ThemeButton } from "../shell/ThemeButton";
import { Callout } from "../widgets/Callout";
import { formatCount, formatInteger } from "../widgets/format";
import { Details } from "./Details";
import { Diagram } from "./Diagram";
import { ItemGrid } from "./ItemGrid";
import { type Entry, formatSeconds, listCounts, type Run, STATES } from "./model";
import { RunList } from "./RunList";
import { Search } from "./Search";
import { getStateStyle, StateIcon } from "./StateWidgets";
import { openScope, revealEntry, updateView, useMonitor, useRunTime } from "./store";
import { Timeline } from "./Timeline";

const LargeGraph = lazy(() => import("./LargeGraph"));
const MAX_DIAGRAM_NODES = 400;
const CONNECTION_ERRORS = {
  offline: "The monitor has stopped. This page shows what it last received.",
  unauthorized: "The token is missing or wrong. Open the URL that thinkgraph watch printed.",
};

export function App() {
  const { overview, run, connection } = useMonitor();
  useEffect(() => {
    if (overview) document.title = `${overview.title} · thinkgraph watch`;
  }, [overview]);
  const emptyMessage =
    overview?.exitStatus === null
      ? "Waiting for the script to run a graph…"
      : "The script has ended, and ran no graph.";
  return (
    <div className="monitor">
      <RunList />
      <main>
        {connection !== "online" && <Callout tone="error">{CONNECTION_ERRORS[connection]}</Callout>}
        {run ? (
          <RunView key={run.id} run={run} />
        ) : (
          overview && <p className="notice">{overview.runs.length ? "Loading…" : emptyMessage}</p>
        )}
      </main>
    </div>
  );
}

function RunView({ run }: { run: Run }) {
  const { tree, scopeId, selectedId } = useMonitor();
  const scope = tree.entries.get(scopeId) as Entry;
  const selected = selectedId === null ? undefined : tree.entries.get(selectedId);
  const entries = tree.getChildren(scopeId);
  const Graph = entries.length > MAX_DIAGRAM_NODES ? LargeGraph : Diagram;
  const View = scope.isGraph ? Graph : ItemGrid;
  return (
    <>
      <RunHeader run={run} />
      <RunNotices run={run} />
      <div className="stage">
        <section className="scope" aria-label="Graph">
          <ScopeBar scope={scope} />
          <Suspense>
            <View key={scopeId} entries={entries} />
          </Suspense>
        </section>
        {selected && <Details key={selected.id} entry={selected} />}
      </div>
      <Timeline />
    </>
  );
}

function RunHeader({ run }: { run: Run }) {
  const seconds = useRunTime(false);
  // The run may have ended meanwhile, which the next poll shows.
  const sendCommand = (command: string) =>
    request("POST", `runs/${run.id}/${command}`).catch(() => {});
  const isSuspended = run.state === "suspended";
  return (
    <header className="run-header">
      <h1>{run.name}</h1>
      <span className="run-state" role="status" style={getStateStyle(run.state)}>
        <StateIcon state={run.state} />
        {STATES[run.state].label}
      </span>
      <span className="elapsed">{formatSeconds(seconds)}</span>
      <span className="spacer" />
      <Search />
      {run.endTime === null && (
        <>
          <button type="button" onClick={() => sendCommand(isSuspended ? "resume" : "suspend")}>
            {isSuspended ? <Play /> : <Pause />}
            {isSuspended ? "Resume" : "Suspend"}
          </button>
          <button type="button" onClick={() => sendCommand("cancel")}>
            <Square />
            Cancel
          </button>
        </>
      )}
      <ThemeButton />
    </header>
  );
}

function RunNotices({ run }: { run: Run }) {
  const tree = useMonitor((state) => state.tree);
  const failed =
    run.state === "failed" &&
    [...tree.entries.values()].find(({ state, counts }) => state === "failed" && !counts?.failed);
  return (
    <>
      {run.error && (
        <Callout tone={run.state === "failed" ? "error" : "warning"}>
          <span>{run.error}</span>
          {failed && (
            <button type="button" onClick={() => revealEntry(failed)}>
              Show the node
            </button>
          )}
        </Callout>
      )}
      {run.unlistedCount > 0 && (
        <Callout tone="warning">
          {formatCount(run.unlistedCount, "later nested node")} counted, but not listed.
        </Callout>
      )}
      {run.droppedEventCount > 0 && (
        <Callout tone="warning">
          {formatCount(run.droppedEventCount, "event")} of nested nodes dropped, so their counts and
          states are incomplete.
        </Callout>
      )}
    </>
  );
}

/** The path to the open scope, and its counts, each of which is a filter. */
function ScopeBar({ scope }: { scope: Entry }) {
  const { tree, stateFilter, replayTime } = useMonitor();
  const counts = listCounts(tree.getCounts(scope, replayTime) ?? {});
  if (stateFilter && !counts.some(([state]) => state === stateFilter))
    counts.push([stateFilter, 0]);
  return (
    <div className="scope-bar">
      <nav aria-label="Path">
        {tree.getAncestry(scope.id).map(({ id, name }) => (
          <button key={id} type="button" className="borderless" onClick={() => openScope(id)}>
            {id > 0 && <ChevronRight />}
            {name}
          </button>
        ))}
      </nav>
      {counts.map(([state, count]) => (
        <button
          key={state}
          type="button"
          className="chip"
          style={getStateStyle(state)}
          aria-pressed={state === stateFilter}
          onClick={() => updateView({ stateFilter: state === stateFilter ? null : state })}
        >
          <b>{formatInteger(count)}</b> {state}
        </button>
      ))}
    </div>
  );
}
