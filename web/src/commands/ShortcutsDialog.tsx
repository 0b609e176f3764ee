import { Dialog } from "../widgets/Dialog";
import { Keys } from "../widgets/Keys";
import type { MenuItem } from "../widgets/Menu";

type Shortcut = Pick<MenuItem, "label" | "keys">;

const GESTURES: Record<string, Shortcut[]> = {
  "On the canvas": [
    { label: "Search for a block", keys: ["Double-click"] },
    { label: "See what fits a port", keys: ["Drop its wire"] },
    { label: "Select an area", keys: ["Shift+Drag"] },
    { label: "Add to the selection", keys: ["Shift+Click"] },
  ],
  "Without a mouse": [
    { label: "Go from node to node", keys: ["Tab"] },
    { label: "Select a node", keys: ["Space"] },
    { label: "Move a node or a window", keys: ["Arrows"] },
    { label: "Close a window", keys: ["Escape"] },
  ],
};

export function ShortcutsDialog({
  sections,
}: {
  sections: Record<string, Record<string, Shortcut>>;
}) {
  return (
    <Dialog title="Shortcuts">
      <div className="shortcuts">
        {Object.entries({ ...sections, ...GESTURES }).map(([title, shortcuts]) => (
          <section key={title}>
            <h3>{title}</h3>
            <dl>
              {Object.values<Shortcut>(shortcuts).map(({ label, keys }) => (
                <div key={label}>
                  <dt>{label}</dt>
                  <dd>
                    <Keys keys={keys?.[0] ?? ""} />
                  </dd>
                </div>
              ))}
            </dl>
          </section>
        ))}
      </div>
    </Dialog>
  );
}
