import type { ReactNode } from "react";
import { create } from "zustand";

/** The open dialog or menu, if any. */
export const useOverlay = create(() => ({ overlay: null as ReactNode, serial: 0 }));

export function setOverlay(overlay: ReactNode) {
  useOverlay.setState(({ serial }) => ({ overlay, serial: serial + 1 }));
}
