/** Hovering, clicking and the lasso. */

import type { SceneView } from "./drawing/sceneView.ts";
import { findPointsInPolygon } from "./queries.ts";

const CLICK_TOLERANCE = 4;
const LASSO_STEP = 4;

/** Hovering shows a node's edges, a click selects it, and a double click goes to it. */
export function watchPointer(
  sceneView: SceneView,
  select: (node: number | null, focus: boolean, isShiftHeld: boolean) => void,
  hoversEdges = false,
): void {
  const { overlay, emphasis } = sceneView;
  const pickNode = (event: MouseEvent) =>
    sceneView.projection.pick(event.offsetX, event.offsetY, emphasis.highlighted);
  const hover = (event: MouseEvent | null) => {
    const node = event && pickNode(event);
    const edge =
      event && node === null && hoversEdges
        ? sceneView.projection.pickEdge(event.offsetX, event.offsetY, emphasis.highlighted)
        : null;
    if (node === emphasis.hovered && edge === emphasis.hoveredEdge) return;
    emphasis.hovered = node;
    emphasis.hoveredEdge = edge;
    overlay.style.cursor = node === null ? "" : "pointer";
    sceneView.redraw("overlay");
  };
  let pressed = { x: 0, y: 0 };
  let isDragged = false;
  overlay.addEventListener("pointerdown", ({ x, y }) => {
    pressed = { x, y };
    isDragged = false;
  });
  overlay.addEventListener("pointermove", ({ x, y }) => {
    isDragged ||= Math.hypot(x - pressed.x, y - pressed.y) > CLICK_TOLERANCE;
  });
  overlay.addEventListener("pointermove", (event) => hover(event.buttons ? null : event));
  overlay.addEventListener("pointerleave", () => hover(null));
  overlay.addEventListener("click", (event) => {
    if (!isDragged) select(pickNode(event), event.detail > 1, event.shiftKey);
  });
}

/** While it is active, a drag selects the nodes that it encloses, and does not move the camera. */
export class Lasso {
  private isActive = false;

  constructor(
    private readonly sceneView: SceneView,
    select: (nodes: number[], isShiftHeld: boolean) => void,
  ) {
    const { overlay, emphasis } = sceneView;
    overlay.addEventListener("pointerdown", (event) => {
      if (!this.isActive) return;
      overlay.setPointerCapture(event.pointerId);
      emphasis.lasso = [event.offsetX, event.offsetY];
    });
    overlay.addEventListener("pointermove", ({ offsetX, offsetY }) => {
      const [x, y] = emphasis.lasso.slice(-2);
      if (x === undefined || Math.hypot(offsetX - x, offsetY - (y ?? 0)) < LASSO_STEP) return;
      emphasis.lasso.push(offsetX, offsetY);
      sceneView.redraw("overlay");
    });
    overlay.addEventListener("pointerup", ({ shiftKey }) => {
      const polygon = emphasis.lasso;
      if (!polygon.length) return;
      this.active = false;
      if (polygon.length >= 6)
        select(findPointsInPolygon(sceneView.projection.points, polygon), shiftKey);
    });
  }

  get active(): boolean {
    return this.isActive;
  }

  set active(isActive: boolean) {
    const { sceneView } = this;
    this.isActive = isActive;
    sceneView.cameraController.enabled = !isActive;
    sceneView.overlay.classList.toggle("tgv-lasso", isActive);
    sceneView.emphasis.lasso = [];
    sceneView.redraw("overlay");
  }
}
