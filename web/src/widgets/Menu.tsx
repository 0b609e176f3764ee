import type { KeyboardEvent, MouseEvent } from "react";
import { flushSync } from "react-dom";
import { setOverlay } from "../state/overlay";
import { catchAndToast } from "../state/toasts";
import { Modal, type ScreenPoint } from "./Dialog";
import { Keys } from "./Keys";

export interface MenuItem {
  label: string;
  keys?: string[];
  enabled?(): boolean;
  run(): unknown;
}

function moveFocus(event: KeyboardEvent) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  event.preventDefault();
  const items = [...event.currentTarget.querySelectorAll<HTMLElement>("button:enabled")];
  items.at((items.indexOf(event.target as HTMLElement) + step) % items.length)?.focus();
}

function activateItem(item: MenuItem) {
  // Close first, which restores the focus, since the item may move it again.
  flushSync(() => setOverlay(null));
  catchAndToast(item.run);
}

export function showMenu(label: string, at: ScreenPoint, sections: MenuItem[][]) {
  setOverlay(
    <Modal className="popup" aria-label={label} at={at}>
      <div role="menu" aria-label={label} className="menu" onKeyDown={moveFocus}>
        {sections.flatMap((items, section) =>
          items.map((item, index) => (
            <button
              key={item.label}
              type="button"
              role="menuitem"
              className={section && !index ? "separated" : undefined}
              disabled={item.enabled?.() === false}
              onClick={() => activateItem(item)}
            >
              {item.label}
              {item.keys?.[0] && (
                <span aria-hidden>
                  <Keys keys={item.keys[0]} />
                </span>
              )}
            </button>
          )),
        )}
      </div>
    </Modal>,
  );
}

/** The props of a button that opens a menu below itself. */
export const getMenuButtonProps = (label: string, sections: MenuItem[][]) => ({
  "aria-haspopup": "menu" as const,
  onClick({ currentTarget }: MouseEvent) {
    const { left, bottom } = currentTarget.getBoundingClientRect();
    showMenu(label, { x: left, y: bottom + 4 }, sections);
  },
});
