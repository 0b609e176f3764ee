import type { Block } from "../api/types";
import { getGroupIcon, getGroupTint } from "./appearance";

export function BlockIcon({ block }: { block?: Block }) {
  const Icon = getGroupIcon(block?.group);
  return (
    <span className="block-icon" style={getGroupTint(block?.group)}>
      <Icon />
    </span>
  );
}
