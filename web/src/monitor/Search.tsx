import { Search as SearchIcon } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import type { Entry, RunTree } from "./model";
import { StateIcon } from "./StateWidgets";
import { revealEntry, useMonitor } from "./store";

const MAX_MATCHES = 12;

/** Returns the entries whose path contains `query`, an exact match first. */
function findMatches(tree: RunTree, query: string): Entry[] {
  const matches: Entry[] = [];
  for (const entry of query ? tree.entries.values() : []) {
    const path = entry.id ? tree.getPath(entry).toLowerCase() : "";
    if (path === query) matches.unshift(entry);
    else if (matches.length < MAX_MATCHES && path.includes(query)) matches.push(entry);
  }
  return matches;
}

export function Search() {
  const { tree } = useMonitor();
  const [query, setQuery] = useState("");
  const input = useRef<HTMLInputElement>(null);
  useEffect(() => {
    const focusOnSlash = (event: KeyboardEvent) => {
      if (event.key !== "/" || event.target === input.current) return;
      event.preventDefault();
      input.current?.focus();
    };
    addEventListener("keydown", focusOnSlash);
    return () => removeEventListener("keydown", focusOnSlash);
  }, []);
  const matches = findMatches(tree, query.trim().toLowerCase());
  const selectMatch = (entry: Entry | undefined) => {
    if (entry) revealEntry(entry);
    setQuery("");
  };
  return (
    <search className="search">
      <SearchIcon />
      <input
        ref={input}
        type="search"
        aria-label="Find a node"
        placeholder="Find a node"
        value={query}
        onChange={({ target }) => setQuery(target.value)}
        onKeyDown={({ key }) => key === "Enter" && selectMatch(matches[0])}
      />
      {query.trim() && (
        <div className="matches">
          {matches.map((entry) => (
            <button key={entry.id} type="button" onClick={() => selectMatch(entry)}>
              <StateIcon state={entry.state} />
              <span>{tree.getPath(entry)}</span>
            </button>
          ))}
          {!matches.length && <p className="empty">No node matches.</p>}
        </div>
      )}
    </search>
  );
}
