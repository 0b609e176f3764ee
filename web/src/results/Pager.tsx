import { ChevronLeft, ChevronRight, ChevronsLeft, ChevronsRight } from "lucide-react";
import { useState } from "react";
import { formatInteger } from "../widgets/format";
import { IconButton } from "../widgets/IconButton";

interface Props {
  noun: "Rows" | "Columns";
  total: number;
  size: number;
  offset: number;
  onOffset(offset: number): void;
}

export function Pager({ noun, total, size, offset, onOffset }: Props) {
  const [typed, setTyped] = useState<string | null>(null);
  const [page, last] = [offset / size + 1, Math.max(1, Math.ceil(total / size))];
  const goTo = (pageNumber: number) =>
    onOffset((Math.min(last, Math.max(1, pageNumber)) - 1) * size);
  const renderButton = (label: string, icon: typeof ChevronLeft, to: number) => (
    <IconButton
      icon={icon}
      label={`${label} ${noun === "Rows" ? "page" : "columns"}`}
      disabled={to === page || to < 1 || to > last}
      onClick={() => goTo(to)}
    />
  );
  return (
    <div className="pager">
      <span className="spacer">
        {noun} {formatInteger(Math.min(total, offset + 1))}–
        {formatInteger(Math.min(total, offset + size))} of {formatInteger(total)}
      </span>
      {renderButton("First", ChevronsLeft, 1)}
      {renderButton("Previous", ChevronLeft, page - 1)}
      <input
        aria-label={noun === "Rows" ? "Page" : "Page of columns"}
        inputMode="numeric"
        value={typed ?? page}
        onBlur={() => setTyped(null)}
        onChange={({ target }) => {
          setTyped(target.value);
          if (/^\d+$/.test(target.value)) goTo(Number(target.value));
        }}
      />
      {renderButton("Next", ChevronRight, page + 1)}
      {renderButton("Last", ChevronsRight, last)}
    </div>
  );
}
