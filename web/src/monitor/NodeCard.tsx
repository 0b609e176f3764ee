import { Layers, RotateCw } from "lucide-react";
import { memo } from "react";
import { formatInteger } from "../widgets/format";
import {
  type Counts,
  countEnded,
  type Entry,
  formatElapsed,
  getState,
  STATES,
  type State,
  sumCounts,
} from "./model";
import { CountBar, getStateStyle, StateIcon } from "./StateWidgets";
import { activateEntry, useMonitor, useRunTime } from "./store";

interface CardProps {
  entry: Entry;
  state: State;
  elapsed: string;
  counts: Counts | undefined;
  isSelected: boolean;
  isDimmed: boolean;
  prefixLength?: number;
  position?: { x: number; y: number };
}

/** Returns a function that gives the props of an entry's card. */
export function useCardProps(): (entry: Entry) => CardProps {
  const { tree, selectedId, stateFilter, replayTime } = useMonitor();
  const now = useRunTime();
  return (entry) => {
    const state = getState(entry, replayTime);
    return {
      entry,
      state,
      elapsed: formatElapsed(entry, now),
      counts: tree.getCounts(entry, replayTime),
      isSelected: entry.id === selectedId,
      isDimmed: stateFilter !== null && state !== stateFilter,
    };
  };
}

function describeProgress({ entry, state, counts }: CardProps): string {
  const { fraction, message, isGraph } = entry;
  if (!counts) {
    const percent = typeof fraction === "number" && `${Math.round(100 * fraction)}%`;
    return [percent, message].filter(Boolean).join(" · ") || STATES[state].label;
  }
  const ended = countEnded(counts);
  const total = formatInteger(sumCounts(counts));
  if (counts.failed) return `${formatInteger(counts.failed)} of ${total} failed`;
  if (state !== "running") {
    if (counts.fallback) return `${formatInteger(counts.fallback)} of ${total} fell back`;
    if (counts.cached) return `${formatInteger(counts.cached)} of ${total} cached`;
    return `${total} ${isGraph ? "node" : "item"}${total === "1" ? "" : "s"}`;
  }
  if (isGraph) return `${formatInteger(ended)} of ${total} nodes`;
  return `${formatInteger(ended)} done · ${formatInteger(counts.running ?? 0)} running`;
}

export const NodeCard = memo((props: CardProps) => {
  const { entry, state, elapsed, counts, position } = props;
  const retryCount = entry.attempts?.filter((attempt) => attempt[3] === "retrying").length ?? 0;
  const fraction = entry.fraction ?? null;
  return (
    <button
      type="button"
      className="card"
      title={entry.name}
      style={{ ...getStateStyle(state), left: position?.x, top: position?.y }}
      data-state={state}
      data-critical={entry.isCritical && ""}
      data-folded={counts && ""}
      data-dimmed={props.isDimmed ? "" : undefined}
      aria-current={props.isSelected}
      onClick={() => activateEntry(entry)}
    >
      <span className="card-row">
        <StateIcon state={state} />
        <b>{entry.name.slice(props.prefixLength)}</b>
        {retryCount > 0 && (
          <span className="retries" title="Retries">
            <RotateCw />
            {retryCount}
          </span>
        )}
        {counts && <Layers />}
      </span>
      <span className="card-row">
        <small>{describeProgress(props)}</small>
        <small>{elapsed}</small>
      </span>
      {fraction !== null ? (
        <CountBar counts={{ running: 100 * fraction, waiting: 100 * (1 - fraction) }} />
      ) : (
        counts && <CountBar counts={counts} />
      )}
    </button>
  );
});
