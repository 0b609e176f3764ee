import { Ellipsis, FileUp, FolderOpen, KeyRound, Plus, Workflow } from "lucide-react";
import { useConnection } from "../api/request";
import { getFlowMenuItems, importFlow, openNewFlow } from "../commands/flows";
import { hasTableSuffix } from "../flow/starter";
import logo from "../logo.svg";
import { ThemeButton } from "../shell/ThemeButton";
import { useCatalog } from "../state/catalog";
import { hasDraft } from "../state/drafts";
import { getStem } from "../state/flowFiles";
import { getFlowHash } from "../state/session";
import { catchAndToast } from "../state/toasts";
import { Callout } from "../widgets/Callout";
import { chooseFiles } from "../widgets/files";
import { IconButton } from "../widgets/IconButton";
import { getMenuButtonProps } from "../widgets/Menu";
import { importFiles, startFromFile } from "./fromFile";
import { Thumbnail } from "./Thumbnail";
import { openTemplate, TEMPLATES } from "./templates";
import "./start.css";

const MAX_LISTED_TABLES = 8;

const formatDate = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" })
  .format;

export function Home() {
  const offline = useConnection(({ state }) => state === "offline");
  return (
    <div className="home">
      <header className="toolbar">
        <span className="logo">
          <img src={logo} alt="" />
        </span>
        <h1>thinkgraph</h1>
        <span className="spacer" />
        <ThemeButton />
        <button type="button" onClick={() => catchAndToast(() => importFlow())}>
          <FolderOpen /> Import a flow
        </button>
        <button type="button" onClick={() => catchAndToast(() => openNewFlow())}>
          <Plus /> New flow
        </button>
      </header>
      <Flows />
      <main>
        {offline && <Callout tone="error">The studio's server cannot be reached.</Callout>}
        <section className="hero">
          <FileUp />
          <div className="spacer">
            <h2>From your data to a scored model</h2>
            <p>Drop a CSV or Excel file anywhere on this page, and pick the column to predict.</p>
            <WorkspaceTables />
          </div>
          <button
            type="button"
            className="primary"
            onClick={() =>
              catchAndToast(async () => importFiles(await chooseFiles({ multiple: true })))
            }
          >
            Choose a file
          </button>
        </section>
        <section aria-labelledby="templates">
          <h2 id="templates">Or start from a template</h2>
          <ul className="gallery">
            {TEMPLATES.map((template) => (
              <li key={template.stem}>
                <Thumbnail stored={template.flow} />
                <button
                  type="button"
                  className="stretched-link"
                  aria-describedby={`about-${template.stem}`}
                  onClick={() => catchAndToast(() => openTemplate(template))}
                >
                  {template.flow.title}
                </button>
                <small id={`about-${template.stem}`}>{template.flow.description}</small>
              </li>
            ))}
          </ul>
        </section>
      </main>
    </div>
  );
}

function WorkspaceTables() {
  const paths = useCatalog((catalog) => catalog.files)
    .map((file) => file.path)
    .filter(hasTableSuffix);
  if (!paths.length) return null;
  return (
    <div className="workspace-tables">
      In this directory:
      {paths.slice(0, MAX_LISTED_TABLES).map((path) => (
        <button key={path} type="button" onClick={() => catchAndToast(() => startFromFile(path))}>
          {path}
        </button>
      ))}
    </div>
  );
}

function Flows() {
  const { flows, directory } = useCatalog();
  return (
    <nav className="flows" aria-labelledby="flows">
      <h2 id="flows">Your flows</h2>
      <p className="directory" title={directory}>
        {directory.split(/[\\/]/).at(-1)}
      </p>
      {!flows.length && (
        <p className="empty">None yet. Flows are saved in this directory as you edit.</p>
      )}
      <ul>
        {flows
          .toSorted((a, b) => b.modified - a.modified)
          .map(({ name, modified }) => (
            <li key={name}>
              <Workflow />
              <span>
                <a href={getFlowHash(name)} className="stretched-link">
                  {getStem(name)}
                </a>
                {hasDraft(name) ? (
                  <small data-tone="stale">Open it to save its last edits</small>
                ) : (
                  <small>{formatDate(modified * 1000)}</small>
                )}
              </span>
              <IconButton
                icon={Ellipsis}
                label={`More for ${getStem(name)}`}
                {...getMenuButtonProps(getStem(name), [getFlowMenuItems(name)])}
              />
            </li>
          ))}
      </ul>
    </nav>
  );
}

export function UnauthorizedPage() {
  return (
    <main className="unauthorized">
      <KeyRound />
      <h1>This page needs the studio's link</h1>
      <p>
        Open the address that <code>thinkgraph studio</code> printed in the terminal. It holds a
        token, which is new at each start. Any unsaved edits wait in this browser.
      </p>
    </main>
  );
}
