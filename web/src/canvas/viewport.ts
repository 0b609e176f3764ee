/** The viewport, for the commands that position or reveal elements. */

import { getViewportForBounds, type ReactFlowInstance, type Viewport } from "@xyflow/react";
import { create } from "zustand";
import { type Box, getBoundingBox } from "../flow/geometry";
import type { Point } from "../flow/types";
import { getWindowWidth } from "../state/windows";
import type { ScreenPoint } from "../widgets/Dialog";

/** The bottom padding keeps nodes clear of the minimap. */
const FIT_OPTIONS = { padding: { x: "28px", top: "24px", bottom: "120px" }, maxZoom: 1 } as const;

export const MIN_ZOOM = 0.05;
const DETAIL_ZOOM_THRESHOLD = 0.25;

/** Whether the zoom is too low for readable text, so that nodes render as plain rectangles. */
export const useZoomedOut = create(() => false);

export const trackZoom = ({ zoom }: Viewport) =>
  useZoomedOut.setState(zoom < DETAIL_ZOOM_THRESHOLD, true);

/** The viewport that fits `boxes`. Computing it before the first frame saves a render. */
export function getInitialViewport(boxes: Box[], { clientWidth, clientHeight }: Element): Viewport {
  if (!boxes.length) return { x: 0, y: 0, zoom: 1 };
  return getViewportForBounds(
    getBoundingBox(boxes),
    clientWidth,
    clientHeight,
    MIN_ZOOM,
    FIT_OPTIONS.maxZoom,
    FIT_OPTIONS.padding,
  );
}

export const view = {
  canvas: null as ReactFlowInstance | null,
  pointer: null as ScreenPoint | null,
};

/** The note or group whose text is being typed. */
export const useEditing = create(() => ({ id: null as string | null }));

export const getCanvasElement = () => document.getElementById("canvas") as HTMLElement;

export function toFlowPoint(screenPoint: ScreenPoint): Point {
  const { x, y } = view.canvas?.screenToFlowPosition(screenPoint) ?? screenPoint;
  return [Math.round(x), Math.round(y)];
}

/** The pointer position if it is over the canvas, or else a point near the center. */
export function getActiveScreenPoint(): ScreenPoint {
  const { x, y, width, height } = getCanvasElement().getBoundingClientRect();
  return view.pointer ?? { x: x + width / 2 - 160, y: y + height / 4 };
}

export function getVisibleBox(margin = 0): Box {
  const { left, top, right, bottom } = getCanvasElement().getBoundingClientRect();
  const [x, y] = toFlowPoint({ x: left + margin, y: top + margin });
  const [lastX, lastY] = toFlowPoint({ x: right - margin, y: bottom - margin });
  return { x, y, width: lastX - x, height: lastY - y };
}

export const fitView = (ids?: string[]) =>
  view.canvas?.fitView({ ...FIT_OPTIONS, nodes: ids?.map((id) => ({ id })) });

/** Fits the view to the flow if the box is not fully visible. */
export function ensureVisible({ x, y, width, height }: Box) {
  const visible = getVisibleBox();
  const overflows =
    x + width > visible.x + visible.width || y + height > visible.y + visible.height;
  if (overflows || x < visible.x || y < visible.y) fitView();
}

export function focusElement(id: string) {
  const find = () => getCanvasElement()?.querySelector<HTMLElement>(`[data-id="${id}"]`);
  requestAnimationFrame(() => {
    // The user may have focused something else since.
    if (document.activeElement?.closest("[role=dialog], dialog, input, textarea")) return;
    (find() ?? getCanvasElement())?.focus({ preventScroll: true });
  });
}

/** Scrolls `box` to the left part of the canvas, which a node window does not cover. */
export function showBesideWindow(box: Box) {
  const { width, height } = getCanvasElement().getBoundingClientRect();
  const freeWidth = width - getWindowWidth(false) - 48;
  const zoom = Math.max(0.5, Math.min(1, freeWidth / box.width));
  const y = Math.max(24, (height - box.height * zoom) / 3) - box.y * zoom;
  view.canvas?.setViewport({ x: 20 - box.x * zoom, y, zoom });
}
