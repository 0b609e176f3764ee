import { ChevronLeft, ChevronRight } from "lucide-react";
import { useEffect, useEffectEvent, useRef, useState } from "react";
import { formatInteger } from "../widgets/format";
import { IconButton } from "../widgets/IconButton";
import { type Entry, getState } from "./model";
import { NodeCard, useCardProps } from "./NodeCard";
import { useMonitor } from "./store";

const PAGE_SIZE = 300;

/** The items, rounds or arms of a control node, in order of their labels. */
export function ItemGrid({ entries }: { entries: Entry[] }) {
  const { stateFilter, replayTime, selectedId, focusCount } = useMonitor();
  const getCardProps = useCardProps();
  const [requestedPage, setPage] = useState(0);
  const grid = useRef<HTMLDivElement>(null);
  const items = entries
    .filter((entry) => !stateFilter || getState(entry, replayTime) === stateFilter)
    .sort((a, b) => Number(a.name.slice(1, -1)) - Number(b.name.slice(1, -1)) || 0);
  const lastPage = Math.max(0, Math.ceil(items.length / PAGE_SIZE) - 1);
  const page = Math.min(requestedPage, lastPage);
  const shown = items.slice(page * PAGE_SIZE, (page + 1) * PAGE_SIZE);

  const focusSelected = useEffectEvent(() => {
    const index = items.findIndex(({ id }) => id === selectedId);
    setPage(Math.floor(Math.max(0, index) / PAGE_SIZE));
    requestAnimationFrame(() =>
      grid.current?.querySelector("[aria-current=true]")?.scrollIntoView({ block: "nearest" }),
    );
  });
  useEffect(() => {
    if (focusCount) focusSelected();
  }, [focusCount]);

  return (
    <div className="view items">
      <div ref={grid} className="item-grid">
        {shown.map((entry) => (
          <NodeCard key={entry.id} {...getCardProps(entry)} />
        ))}
      </div>
      {lastPage > 0 && (
        <div className="actions">
          <small>
            {formatInteger(page * PAGE_SIZE + 1)}–{formatInteger(page * PAGE_SIZE + shown.length)}{" "}
            of {formatInteger(items.length)}
          </small>
          <IconButton
            icon={ChevronLeft}
            label="Previous page"
            disabled={page === 0}
            onClick={() => setPage(page - 1)}
          />
          <IconButton
            icon={ChevronRight}
            label="Next page"
            disabled={page === lastPage}
            onClick={() => setPage(page + 1)}
          />
        </div>
      )}
    </div>
  );
}
