import type { CSSProperties } from "react";
import { type Counts, listCounts, STATES, type State } from "./model";

/** Sets the CSS variable `--state`. */
export const getStateStyle = (state: State) =>
  ({ "--state": STATES[state].color }) as CSSProperties;

export function StateIcon({ state }: { state: State }) {
  const { label, Icon } = STATES[state];
  return (
    <span className="state-icon" data-state={state} style={getStateStyle(state)}>
      <Icon role="img" aria-hidden={false} aria-label={label} />
    </span>
  );
}

/** A bar with one segment for each state. */
export function CountBar({ counts }: { counts: Counts }) {
  return (
    <span className="count-bar">
      {listCounts(counts).map(([state, count]) => (
        <i key={state} data-state={state} style={{ ...getStateStyle(state), flexGrow: count }} />
      ))}
    </span>
  );
}
