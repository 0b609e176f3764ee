import { ChevronRight, File as FileIcon, Search, Sparkles, Upload } from "lucide-react";
import { type MouseEvent, useState } from "react";
import { addNode, getDragProps } from "../canvas/addNode";
import { getBlockSummary, searchBlocks } from "../canvas/searchBlocks";
import { getReaderNode, hasTableSuffix } from "../flow/starter";
import { startFromFile } from "../start/fromFile";
import { useCatalog } from "../state/catalog";
import { uploadFile } from "../state/flowFiles";
import { usePreferences } from "../state/preferences";
import { catchAndToast, showToast } from "../state/toasts";
import { BlockIcon } from "../widgets/BlockIcon";
import { Callout } from "../widgets/Callout";
import { chooseFiles } from "../widgets/files";
import { formatBytes } from "../widgets/format";
import { IconButton } from "../widgets/IconButton";

const MAX_SHOWN_FILES = 300;

export function Sidebar() {
  const [query, setQuery] = useState("");
  return (
    <aside className="sidebar" aria-label="Blocks and files">
      <div className="search">
        <Search />
        <input
          type="search"
          aria-label="Filter blocks and files"
          placeholder="Filter blocks and files"
          value={query}
          onChange={(event) => setQuery(event.target.value)}
        />
      </div>
      <Palette query={query} />
      <Files query={query} />
    </aside>
  );
}

function toggleGroup(event: MouseEvent, group: string) {
  event.preventDefault();
  usePreferences.setState(({ openGroups: open }) => ({
    openGroups: open.includes(group) ? open.filter((other) => other !== group) : [...open, group],
  }));
}

function Palette({ query }: { query: string }) {
  const openGroups = usePreferences((preferences) => preferences.openGroups);
  const blocks = useCatalog((catalog) => catalog.blocks);
  const errors = useCatalog((catalog) => catalog.blockErrors);
  const groups = Map.groupBy(searchBlocks([...blocks.values()], query), (block) => block.group);
  return (
    <section className="palette" aria-label="Palette">
      {errors.map((error) => (
        <Callout key={error} tone="error">
          {error}
        </Callout>
      ))}
      {[...groups].map(([group, members]) => (
        <details key={group} open={!!query || openGroups.includes(group)}>
          {/* biome-ignore lint/a11y/noStaticElementInteractions: a summary is a button */}
          <summary onClick={(event) => toggleGroup(event, group)}>
            <BlockIcon block={members[0]} />
            <span className="spacer">{group}</span>
            <small>{members.length}</small>
            <ChevronRight />
          </summary>
          {members.map((block) => (
            <button
              key={block.name}
              type="button"
              className="item"
              title={block.unavailable ?? getBlockSummary(block)}
              onClick={() => addNode({ block: block.name })}
              {...getDragProps({ block: block.name })}
            >
              <span>{block.title}</span>
              {block.unavailable && <small>not installed</small>}
            </button>
          ))}
        </details>
      ))}
      {!groups.size && <p className="empty">No block matches.</p>}
    </section>
  );
}

async function uploadChosenFiles() {
  for (const file of await chooseFiles({ multiple: true }))
    showToast(`Uploaded ${await uploadFile(file)}.`);
}

function Files({ query }: { query: string }) {
  const files = useCatalog((catalog) => catalog.files);
  const matches = files.filter(({ path }) =>
    path.toLowerCase().includes(query.trim().toLowerCase()),
  );
  return (
    <section className="files" aria-label="Data files">
      <div className="row">
        <h2 className="spacer">Data files</h2>
        <button
          type="button"
          className="borderless"
          onClick={() => catchAndToast(uploadChosenFiles)}
        >
          <Upload /> Upload
        </button>
      </div>
      <ul>
        {matches.slice(0, MAX_SHOWN_FILES).map(({ path, size }) => {
          const reader = getReaderNode(path);
          return (
            <li key={path}>
              <button
                type="button"
                className="item"
                title={`Add a node that reads ${path}`}
                onClick={() => addNode(reader)}
                {...getDragProps(reader)}
              >
                <FileIcon />
                <span>{path}</span>
              </button>
              <small>{formatBytes(size)}</small>
              {hasTableSuffix(path) && (
                <IconButton
                  icon={Sparkles}
                  label={`Build a model from ${path}`}
                  onClick={() => catchAndToast(() => startFromFile(path))}
                />
              )}
            </li>
          );
        })}
      </ul>
      {matches.length > MAX_SHOWN_FILES && <p className="empty">Filter to see the others.</p>}
      {!matches.length && (
        <p className="empty">
          {files.length ? "No file matches." : "None yet. Upload or drop one."}
        </p>
      )}
    </section>
  );
}
