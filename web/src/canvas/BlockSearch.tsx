import { Search } from "lucide-react";
import { type KeyboardEvent, useState } from "react";
import type { Block } from "../api/types";
import { NODE_SIZE } from "../flow/geometry";
import { useCatalog } from "../state/catalog";
import { setOverlay } from "../state/overlay";
import { BlockIcon } from "../widgets/BlockIcon";
import { Modal, type ScreenPoint } from "../widgets/Dialog";
import { addNode } from "./addNode";
import { getCompatiblePorts, type PendingWire } from "./pendingWire";
import { getBlockSummary, searchBlocks } from "./searchBlocks";
import { toFlowPoint } from "./viewport";

interface Props {
  at: ScreenPoint;
  pending?: PendingWire;
  /** Choose a free position for the node, since `at` is only the position of the list. */
  autoPosition?: boolean;
}

const scrollIntoView = (option: HTMLElement | null) => {
  option?.scrollIntoView({ block: "nearest" });
};

export function BlockSearch({ at, pending, autoPosition }: Props) {
  const blocks = [...useCatalog((catalog) => catalog.blocks).values()];
  const [query, setQuery] = useState("");
  const [active, setActive] = useState(0);
  const compatible = pending
    ? blocks.filter((block) => getCompatiblePorts(pending, block).length)
    : blocks;
  const matches = searchBlocks(compatible, query);

  function add(block: Block) {
    const [x, y] = toFlowPoint(at);
    const left = pending?.side === "inputs" ? x - NODE_SIZE.width : x;
    const top = pending ? y - NODE_SIZE.head - NODE_SIZE.gap - NODE_SIZE.port / 2 : y;
    setOverlay(null);
    addNode({ block: block.name }, autoPosition ? undefined : [left, top], pending);
  }

  function onKeyDown(event: KeyboardEvent) {
    const step = { ArrowDown: 1, ArrowUp: matches.length - 1 }[event.key];
    const activeBlock = matches[active];
    if (step && activeBlock) setActive((active + step) % matches.length);
    else if (event.key === "Enter" && activeBlock) add(activeBlock);
    else return;
    event.preventDefault();
  }

  return (
    <Modal className="popup block-search" aria-label="Add a block" at={at}>
      <div className="search">
        <Search />
        <input
          role="combobox"
          aria-label="Search blocks"
          aria-expanded={matches.length > 0}
          aria-controls="found-blocks"
          aria-activedescendant={matches.length ? `found-${active}` : undefined}
          placeholder={
            pending ? `Blocks that fit this ${pending.type ?? ""} wire` : "Search blocks"
          }
          value={query}
          onKeyDown={onKeyDown}
          onChange={(event) => {
            setQuery(event.target.value);
            setActive(0);
          }}
        />
      </div>
      <div id="found-blocks" role="listbox" aria-label="Blocks" hidden={!matches.length}>
        {matches.map((block, index) => (
          <button
            key={block.name}
            id={`found-${index}`}
            ref={index === active ? scrollIntoView : undefined}
            type="button"
            role="option"
            tabIndex={-1}
            aria-selected={index === active}
            onPointerMove={() => setActive(index)}
            onClick={() => add(block)}
          >
            <BlockIcon block={block} />
            <span>
              <b>{block.title}</b>
              <small>{getBlockSummary(block)}</small>
            </span>
          </button>
        ))}
      </div>
      {!matches.length && <p className="empty">No block matches. Try another word.</p>}
    </Modal>
  );
}
