import { X } from "lucide-react";
import {
  type ComponentProps,
  type MouseEvent,
  type ReactNode,
  useLayoutEffect,
  useRef,
} from "react";
import { setOverlay } from "../state/overlay";
import { IconButton } from "./IconButton";

export interface ScreenPoint {
  x: number;
  y: number;
}

const MARGIN = 8;

/** A modal dialog, centered or at `at`. Closing it restores the focus. */
export function Modal({ at, ...rest }: ComponentProps<"dialog"> & { at?: ScreenPoint }) {
  const ref = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const dialog = ref.current as HTMLDialogElement;
    dialog.showModal();
    dialog.querySelector<HTMLElement>("[data-first]")?.focus();
    if (at) {
      const clampToPixels = (offset: number, maxOffset: number) =>
        `${Math.max(MARGIN, Math.min(offset, maxOffset - MARGIN))}px`;
      dialog.style.left = clampToPixels(at.x, innerWidth - dialog.offsetWidth);
      dialog.style.top = clampToPixels(at.y, innerHeight - dialog.offsetHeight);
    }
    return () => dialog.close();
  }, [at]);

  function closeOnBackdrop({ target, currentTarget, clientX: x, clientY: y }: MouseEvent) {
    const { left, right, top, bottom } = currentTarget.getBoundingClientRect();
    if (target === currentTarget && (x < left || x > right || y < top || y > bottom))
      setOverlay(null);
  }

  return (
    <dialog ref={ref} onCancel={() => setOverlay(null)} onPointerDown={closeOnBackdrop} {...rest} />
  );
}

export function Dialog({ title, children }: { title: string; children: ReactNode }) {
  return (
    <Modal className="dialog" aria-label={title}>
      <div className="dialog-head">
        <h2>{title}</h2>
        <IconButton icon={X} label="Close" onClick={() => setOverlay(null)} />
      </div>
      {children}
    </Modal>
  );
}
