import type { NodeState } from "../state/reports";
import { STATES } from "./appearance";

export function StateBadge({ state }: { state: NodeState }) {
  const { label, Icon } = STATES[state];
  return (
    <span className="state-badge" data-tone={state}>
      <Icon />
      {label}
    </span>
  );
}
