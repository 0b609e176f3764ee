/** Each command is defined once, for its shortcut, menu item, button and help entry. */

import { BlockSearch } from "../canvas/BlockSearch";
import { fitView, getActiveScreenPoint, view } from "../canvas/viewport";
import { toggleBypass } from "../flow/edits";
import { editFlow, redo, undo, useDocument } from "../state/document";
import { setOverlay } from "../state/overlay";
import { togglePreference } from "../state/preferences";
import { run, stopRuns, useQueue } from "../state/runs";
import { getSelectedItems, setSelection, useSelection } from "../state/selection";
import { autosaver } from "../state/session";
import type { MenuItem } from "../widgets/Menu";
import { renameNode } from "../windows/renameNode";
import { duplicateSelected, pasteFromMenu } from "./clipboard";
import * as editing from "./editing";
import { ShortcutsDialog } from "./ShortcutsDialog";

export interface Command extends MenuItem {
  /** Where its keys work besides the canvas: in a node's window, or even while typing. */
  scope?: "windows" | "fields";
  /** The browser fires a clipboard event for its keys. */
  native?: boolean;
}

const hasSelection = () => useSelection.getState().ids.size > 0;
const hasSelectedNodes = () => getSelectedItems().nodes.length > 0;

const RUNNING = {
  run: { label: "Run", keys: ["Mod+Enter"], scope: "fields", run: () => run() },
  runTo: {
    label: "Run up to here",
    keys: ["Mod+Shift+Enter"],
    enabled: hasSelectedNodes,
    run: () => run(getSelectedItems().nodes),
  },
  stop: {
    label: "Stop",
    keys: ["Mod+."],
    scope: "fields",
    enabled: () => useQueue.getState().runs.size > 0,
    run: stopRuns,
  },
  timeline: {
    label: "Show or hide the timeline",
    keys: ["L"],
    run: () => togglePreference("timeline"),
  },
  save: { label: "Save now", keys: ["Mod+S"], scope: "fields", run: () => autosaver?.save() },
} satisfies Record<string, Command>;

const BUILDING = {
  add: {
    label: "Add a block",
    keys: ["A", "/"],
    run: () => setOverlay(<BlockSearch at={getActiveScreenPoint()} autoPosition={!view.pointer} />),
  },
  note: { label: "Add a note", keys: ["N"], run: editing.addNote },
  open: {
    label: "Open",
    keys: ["Enter"],
    enabled: hasSelection,
    run: () => [...useSelection.getState().ids].slice(0, 4).forEach(editing.openItem),
  },
  rename: {
    label: "Rename…",
    keys: ["F2"],
    enabled: () => getSelectedItems().nodes.length === 1,
    run: () => getSelectedItems().nodes.forEach(renameNode),
  },
  bypass: {
    label: "Bypass",
    keys: ["Mod+B"],
    enabled: hasSelectedNodes,
    run: () => editFlow((flow) => toggleBypass(flow, getSelectedItems().nodes)),
  },
  group: { label: "Group", keys: ["Mod+G"], enabled: hasSelectedNodes, run: editing.groupSelected },
  ungroup: {
    label: "Ungroup",
    keys: ["Mod+Shift+G"],
    enabled: hasSelection,
    run: editing.ungroupSelected,
  },
  autoLayout: { label: "Tidy the layout", keys: ["T"], run: editing.autoLayoutFlow },
} satisfies Record<string, Command>;

const createClipboardCommand = (label: string, keys: string): Command => ({
  label,
  keys: [keys],
  native: true,
  enabled: hasSelection,
  run: () => document.execCommand(label.toLowerCase()),
});

const EDITING = {
  undo: {
    label: "Undo",
    keys: ["Mod+Z"],
    scope: "windows",
    enabled: () => useDocument.getState().past.length > 0,
    run: undo,
  },
  redo: {
    label: "Redo",
    keys: ["Mod+Shift+Z", "Mod+Y"],
    scope: "windows",
    enabled: () => useDocument.getState().future.length > 0,
    run: redo,
  },
  cut: createClipboardCommand("Cut", "Mod+X"),
  copy: createClipboardCommand("Copy", "Mod+C"),
  paste: {
    label: "Paste",
    keys: ["Mod+V"],
    native: true,
    run: pasteFromMenu,
  },
  duplicate: { label: "Duplicate", keys: ["Mod+D"], enabled: hasSelection, run: duplicateSelected },
  remove: {
    label: "Delete",
    keys: ["Delete", "Backspace"],
    enabled: hasSelection,
    run: () => editing.deleteSelected(),
  },
  selectAll: { label: "Select all", keys: ["Mod+A"], run: editing.selectAll },
  selectNone: { label: "Select nothing", keys: ["Escape"], run: () => setSelection([]) },
} satisfies Record<string, Command>;

const VIEWING = {
  fit: { label: "Fit to view", keys: ["F"], run: () => fitView() },
  zoomIn: { label: "Zoom in", keys: ["+", "="], run: () => view.canvas?.zoomIn() },
  zoomOut: { label: "Zoom out", keys: ["-"], run: () => view.canvas?.zoomOut() },
  minimap: {
    label: "Show or hide the minimap",
    keys: ["M"],
    run: () => togglePreference("minimap"),
  },
  sidebar: {
    label: "Show or hide the sidebar",
    keys: ["S"],
    run: () => togglePreference("sidebar"),
  },
  shortcuts: {
    label: "Shortcuts",
    keys: ["?"],
    scope: "windows",
    run: (): void => setOverlay(<ShortcutsDialog sections={SECTIONS} />),
  },
} satisfies Record<string, Command>;

const SECTIONS: Record<string, Record<string, Command>> = {
  Building: BUILDING,
  Editing: EDITING,
  Running: RUNNING,
  Viewing: VIEWING,
};

export const COMMANDS = { ...RUNNING, ...BUILDING, ...EDITING, ...VIEWING };

export const CANVAS_MENU = [
  [BUILDING.add, BUILDING.note],
  [EDITING.paste, EDITING.selectAll],
  [BUILDING.autoLayout, VIEWING.fit, VIEWING.minimap],
];

export const SELECTION_MENU = [
  [BUILDING.open, RUNNING.runTo],
  [BUILDING.rename, BUILDING.bypass, BUILDING.group, BUILDING.ungroup],
  [EDITING.cut, EDITING.copy, EDITING.duplicate, EDITING.remove],
];

export const EDIT_MENU = [
  [BUILDING.add, BUILDING.note, BUILDING.autoLayout],
  [EDITING.cut, EDITING.copy, EDITING.paste, EDITING.duplicate, EDITING.remove, EDITING.selectAll],
  [BUILDING.bypass, BUILDING.group, BUILDING.ungroup],
];
