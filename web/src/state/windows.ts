import { create } from "zustand";

export interface NodeWindow {
  /** A stable id, which does not change when the node is renamed. */
  serial: number;
  node: string;
  /** Higher is in front. */
  zIndex: number;
}

export const useWindows = create(() => ({ windows: [] as NodeWindow[] }));

let counter = 0;

const updateWindows = (update: (windows: NodeWindow[]) => NodeWindow[]) =>
  useWindows.setState(({ windows }) => ({ windows: update(windows) }));

function updateWindow(node: string, fields: Partial<NodeWindow>) {
  updateWindows((windows) =>
    windows.map((open) => (open.node === node ? { ...open, ...fields } : open)),
  );
}

export function renameWindows(names: Map<string, string>) {
  updateWindows((windows) =>
    windows.map((open) => ({ ...open, node: names.get(open.node) ?? open.node })),
  );
}

/** Opens a node's window, or brings it to the front. */
export function openWindow(node: string) {
  const open = useWindows.getState().windows.find((item) => item.node === node);
  if (open?.zIndex === counter) return;
  const zIndex = ++counter;
  if (open) updateWindow(node, { zIndex });
  else updateWindows((windows) => [...windows, { serial: zIndex, node, zIndex }]);
}

export function closeWindow(node: string) {
  updateWindows((windows) => windows.filter((open) => open.node !== node));
}

/** A window with a pane for its result takes a little over half of a laptop's screen. */
export const getWindowWidth = (small: boolean) =>
  small
    ? 400
    : Math.min(innerWidth - 24, Math.max(720, Math.min(1000, Math.round(innerWidth * 0.56))));
