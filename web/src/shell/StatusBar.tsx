import { ChartGantt, TriangleAlert } from "lucide-react";
import { useConnection } from "../api/request";
import type { Problem } from "../api/types";
import { fitView } from "../canvas/viewport";
import { getCommandProps } from "../commands/CommandButton";
import { COMMANDS } from "../commands/commands";
import { useSaving } from "../state/autosave";
import { usePreferences } from "../state/preferences";
import { type Attempt, isActive, type Run, useReports } from "../state/reports";
import { useQueue } from "../state/runs";
import { elementId, setSelection } from "../state/selection";
import { openWindow } from "../state/windows";
import { formatCount, formatDuration } from "../widgets/format";
import { getMenuButtonProps } from "../widgets/Menu";

const MAX_LISTED_PROBLEMS = 30;

export function StatusBar() {
  const timeline = usePreferences((preferences) => preferences.timeline);
  return (
    <footer className="status-bar">
      <Progress />
      <span className="spacer" />
      <Problems />
      <SaveState />
      <button
        type="button"
        className="borderless"
        aria-pressed={timeline}
        {...getCommandProps(COMMANDS.timeline)}
      >
        <ChartGantt /> Timeline
      </button>
    </footer>
  );
}

function formatRunSummary({ state, started, ended = started }: Run, attempts: Attempt[]): string {
  const counts = ["done", "cached", "failed", "skipped"]
    .map((outcome) => [attempts.filter((attempt) => attempt.state === outcome).length, outcome])
    .filter(([count]) => count)
    .map((pair) => pair.join(" "));
  const time = formatDuration(ended - started);
  const lead = state === "stopped" ? `Stopped after ${time}` : `Finished in ${time}`;
  return counts.length ? `${lead}: ${counts.join(", ")}` : lead;
}

function Progress() {
  const { run, reports } = useReports();
  const busy = useQueue(({ runs }) => runs.size > 0);
  const attempts = run?.nodes.flatMap((id) => reports.get(id)?.attempt ?? []) ?? [];
  const isRunning = run?.state === "started";
  const finished = attempts.filter((attempt) => !isActive(attempt.state)).length;
  const partialProgress = attempts.reduce(
    (sum, a) => sum + (a.state === "running" ? (a.fraction ?? 0) : 0),
    0,
  );
  const failed = !busy && attempts.some((attempt) => attempt.state === "failed");
  const idleText = run ? formatRunSummary(run, attempts) : "Ready";
  return (
    <>
      <span role="status" aria-label="Run" data-tone={failed ? "failed" : undefined}>
        {isRunning ? "Running…" : busy ? "Waiting to start…" : idleText}
      </span>
      {isRunning && (
        <>
          <progress
            aria-label="Run progress"
            max={attempts.length || 1}
            value={finished + partialProgress}
          />
          <span>
            {finished} of {formatCount(attempts.length, "node")}
          </span>
        </>
      )}
    </>
  );
}

function Problems() {
  const problems = useReports((state) => state.problems);
  if (!problems.length) return null;
  const toMenuItem = ({ node, message }: Problem) => ({
    label: node ? `${node}: ${message}` : message,
    run() {
      if (!node) return;
      setSelection([elementId.node(node)]);
      fitView([elementId.node(node)]);
      openWindow(node);
    },
  });
  const items = problems.slice(0, MAX_LISTED_PROBLEMS).map(toMenuItem);
  return (
    <button
      type="button"
      className="borderless"
      data-tone="incomplete"
      {...getMenuButtonProps("Problems", [items])}
    >
      <TriangleAlert /> {formatCount(problems.length, "problem")}
    </button>
  );
}

function SaveState() {
  const { unsaved, error } = useSaving();
  const online = useConnection((connection) => connection.state === "online");
  const isBlocked = error || !online;
  return (
    <span className="save-state" data-testid="save-state">
      {isBlocked && (unsaved || error) ? "Not saved yet" : unsaved ? "Saving…" : "Saved"}
    </span>
  );
}
