import { catchAndToast } from "../state/toasts";
import { copySelected, paste } from "./clipboard";
import { COMMANDS, type Command } from "./commands";
import { deleteSelected } from "./editing";

const FIELD_SELECTOR = "textarea, select, input:not([type=checkbox])";

function getScope(target: EventTarget | null): "modal" | "fields" | "windows" | "canvas" {
  const within = (selector: string) => target instanceof Element && target.closest(selector);
  if (within("dialog")) return "modal";
  if (within(FIELD_SELECTOR)) return "fields";
  return within("[role=dialog]") ? "windows" : "canvas";
}

function formatShortcut({
  key: typed,
  code,
  ctrlKey,
  metaKey,
  shiftKey,
  altKey,
}: KeyboardEvent): string {
  // On a non-Latin layout, use the physical key.
  const key = /^(?![a-z])\p{L}$/iu.test(typed) ? code.replace("Key", "") : typed;
  // Shift is part of how symbols such as ? and + are typed, and no modifier there.
  const isSymbol = key.length === 1 && key.toLowerCase() === key.toUpperCase();
  const name = key.length === 1 ? key.toUpperCase() : key;
  const parts = [(ctrlKey || metaKey) && "Mod", altKey && "Alt", shiftKey && !isSymbol && "Shift"];
  return [...parts.filter(Boolean), name].join("+");
}

function onKeyDown(event: KeyboardEvent) {
  const [keys, scope] = [formatShortcut(event), getScope(event.target)];
  const command = Object.values<Command>(COMMANDS).find((item) => item.keys?.includes(keys));
  if (!command || command.native || scope === "modal") return;
  if (scope !== "canvas" && command.scope !== "fields" && command.scope !== scope) return;
  if (keys === "Enter" && (event.target as Element).closest("button, a, summary, input")) return;
  event.preventDefault();
  event.stopPropagation();
  if (command.enabled?.() !== false) catchAndToast(command.run);
}

function onClipboard(event: ClipboardEvent) {
  const { type, clipboardData } = event;
  // The event goes to where the caret last was, which may not be where the focus is.
  const scope = getScope(document.activeElement);
  if (scope !== "canvas" || !clipboardData) return;
  if (type === "paste") catchAndToast(() => paste(clipboardData));
  else if (!copySelected(clipboardData)) return;
  if (type === "cut") deleteSelected({ withMembers: true });
  event.preventDefault();
}

/** Installs the keyboard and clipboard listeners. Returns the function that removes them. */
export function installShortcuts(): () => void {
  const listeners = new AbortController();
  const { signal } = listeners;
  // A focused node takes any Enter as a click, so keys with Ctrl are caught before it sees them.
  addEventListener("keydown", (event) => (event.ctrlKey || event.metaKey) && onKeyDown(event), {
    signal,
    capture: true,
  });
  addEventListener("keydown", onKeyDown, { signal });
  for (const type of ["cut", "copy", "paste"] as const) {
    document.addEventListener(type, onClipboard, { signal });
  }
  return () => listeners.abort();
}
