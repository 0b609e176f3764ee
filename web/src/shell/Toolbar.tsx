import { ChevronDown, Keyboard, PanelLeft, Play, Redo2, Square, Undo2 } from "lucide-react";
import { CommandButton, getCommandProps } from "../commands/CommandButton";
import { COMMANDS, EDIT_MENU } from "../commands/commands";
import {
  downloadScript,
  getFlowMenuItems,
  importFlow,
  openNewFlow,
  renameFlow,
} from "../commands/flows";
import logo from "../logo.svg";
import { useDocument } from "../state/document";
import { getStem } from "../state/flowFiles";
import { togglePreference, usePreferences } from "../state/preferences";
import { runOutdated, useQueue } from "../state/runs";
import { getFlowHash, openFlow } from "../state/session";
import { catchAndToast } from "../state/toasts";
import { getMenuButtonProps } from "../widgets/Menu";
import { ThemeButton } from "./ThemeButton";

export function Toolbar() {
  const name = useDocument((document) => document.name ?? "");
  const canUndo = useDocument(({ past }) => past.length > 0);
  const canRedo = useDocument(({ future }) => future.length > 0);
  const empty = useDocument(({ flow }) => !flow.nodes.length);
  const busy = useQueue(({ runs }) => runs.size > 0);
  const autoRun = usePreferences((preferences) => preferences.autoRun);
  const flowMenu = [
    [
      { label: "New flow", run: () => openNewFlow() },
      { label: "All flows and templates", run: () => openFlow(null) },
      { label: "Import a flow…", run: () => importFlow() },
    ],
    getFlowMenuItems(name),
    [{ label: "Download Python script", run: downloadScript }],
  ];

  function switchAutoRun() {
    togglePreference("autoRun");
    if (!autoRun) catchAndToast(runOutdated);
  }

  return (
    <header className="toolbar">
      <a href={getFlowHash(null)} className="logo" title="All flows and templates">
        <img src={logo} alt="Start page" />
      </a>
      <h1>
        <button
          type="button"
          className="borderless"
          title="Rename"
          onClick={() => renameFlow(name)}
        >
          <span>{getStem(name)}</span>
        </button>
      </h1>
      <button type="button" className="borderless" {...getMenuButtonProps("Flow", flowMenu)}>
        Flow <ChevronDown />
      </button>
      <button type="button" className="borderless" {...getMenuButtonProps("Edit", EDIT_MENU)}>
        Edit <ChevronDown />
      </button>
      <CommandButton icon={Undo2} command={COMMANDS.undo} disabled={!canUndo} />
      <CommandButton icon={Redo2} command={COMMANDS.redo} disabled={!canRedo} />
      <span className="spacer" />
      <CommandButton icon={PanelLeft} command={COMMANDS.sidebar} />
      <CommandButton icon={Keyboard} command={COMMANDS.shortcuts} />
      <ThemeButton />
      <label className="switch" title="Run what changed after each edit">
        <input
          type="checkbox"
          role="switch"
          aria-checked={autoRun}
          checked={autoRun}
          onChange={switchAutoRun}
        />
        Auto-run
      </label>
      <button type="button" disabled={!busy} {...getCommandProps(COMMANDS.stop)}>
        <Square /> Stop
      </button>
      <button type="button" className="primary" disabled={empty} {...getCommandProps(COMMANDS.run)}>
        <Play /> Run
      </button>
    </header>
  );
}
