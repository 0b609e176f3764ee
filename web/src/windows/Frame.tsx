import { GripVertical, Maximize2, Minimize2, X } from "lucide-react";
import {
  type KeyboardEvent,
  type PointerEvent,
  type ReactNode,
  useEffect,
  useRef,
  useState,
} from "react";
import { focusElement, getCanvasElement } from "../canvas/viewport";
import { elementId } from "../state/selection";
import { closeWindow, type NodeWindow, openWindow, useWindows } from "../state/windows";
import { IconButton } from "../widgets/IconButton";

const MARGIN = 12;
const CASCADE_OFFSET = 32;
/** This much of a window always stays on the screen, so that it can be dragged back. */
const MIN_VISIBLE_PIXELS = 90;
const ARROWS: Record<string, [number, number]> = {
  ArrowLeft: [-20, 0],
  ArrowRight: [20, 0],
  ArrowUp: [0, -20],
  ArrowDown: [0, 20],
};

/** On the side of the canvas away from the node, offset from other windows. */
function getInitialPosition(node: string, width: number) {
  const area = getCanvasElement().getBoundingClientRect();
  const box = getCanvasElement()
    .querySelector(`[data-id="${elementId.node(node)}"]`)
    ?.getBoundingClientRect();
  const step =
    (useWindows.getState().windows.findIndex((open) => open.node === node) % 5) * CASCADE_OFFSET;
  const atRight = innerWidth - width - MARGIN;
  const toLeft = box && box.right > atRight && box.left > width + MARGIN;
  return { x: Math.max(0, toLeft ? MARGIN + step : atRight - step), y: area.top + MARGIN + step };
}

interface Props {
  open: NodeWindow;
  label: string;
  width: number;
  head: ReactNode;
  children: ReactNode;
}

/** A window that floats over the canvas, and can be moved and resized. */
export function Frame({ open, label, width, head, children }: Props) {
  const ref = useRef<HTMLDivElement>(null);
  const dragOffset = useRef({ x: 0, y: 0 });
  const [{ x, y }, setPosition] = useState(() => getInitialPosition(open.node, width));
  const [large, setLarge] = useState(false);

  useEffect(() => {
    if (!ref.current?.contains(document.activeElement)) ref.current?.focus();
  }, [open.zIndex]);

  const moveTo = (left: number, top: number) =>
    setPosition({
      x: Math.max(MIN_VISIBLE_PIXELS * 2 - (ref.current?.offsetWidth ?? 0), left),
      y: Math.max(0, top),
    });

  function close() {
    closeWindow(open.node);
    focusElement(elementId.node(open.node));
  }

  function onPointerDown(event: PointerEvent) {
    if ((event.target as Element).closest("button:not(.grip)")) return;
    const { left, top } = (ref.current as HTMLElement).getBoundingClientRect();
    dragOffset.current = { x: event.clientX - left, y: event.clientY - top };
    event.currentTarget.setPointerCapture(event.pointerId);
  }

  function onPointerMove({ currentTarget, pointerId, clientX, clientY }: PointerEvent) {
    if (!currentTarget.hasPointerCapture(pointerId) || large) return;
    moveTo(clientX - dragOffset.current.x, clientY - dragOffset.current.y);
  }

  function onArrow({ key }: KeyboardEvent) {
    const [dx, dy] = ARROWS[key] ?? [0, 0];
    moveTo(x + dx, y + dy);
  }

  const clampToViewport = (at: number, limit: string) =>
    `min(${at}px, ${limit} - ${MIN_VISIBLE_PIXELS}px)`;
  return (
    <div
      ref={ref}
      role="dialog"
      aria-label={label}
      tabIndex={-1}
      className="window"
      data-node={open.node}
      data-large={large || undefined}
      style={{
        left: clampToViewport(x, "100vw"),
        top: clampToViewport(y, "100vh"),
        width,
        zIndex: open.zIndex,
      }}
      onFocus={() => openWindow(open.node)}
      onKeyDown={(event) => event.key === "Escape" && !event.defaultPrevented && close()}
    >
      <div className="window-head" onPointerDown={onPointerDown} onPointerMove={onPointerMove}>
        <IconButton icon={GripVertical} label="Move window" className="grip" onKeyDown={onArrow} />
        {head}
        <IconButton
          icon={large ? Minimize2 : Maximize2}
          label={large ? "Restore size" : "Enlarge"}
          onClick={() => setLarge(!large)}
        />
        <IconButton icon={X} label="Close" onClick={close} />
      </div>
      {children}
    </div>
  );
}
