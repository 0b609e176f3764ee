import { type Camera, Matrix4 } from "three";
import type { Network } from "../network.ts";
import type { ViewParams } from "./renderer.ts";
import { MAX_RADIUS, MIN_RADIUS, ZOOM_POWER } from "./shaders.ts";

const PICK_TOLERANCE = 7;
const EDGE_PICK_TOLERANCE = 4;

export type ProjectedNode = { x: number; y: number; radius: number; depth: number };

/** Projects nodes to screen coordinates for one frame, in CSS pixels. */
export class Projection {
  private readonly matrix: Matrix4["elements"];
  private cachedPoints: Float32Array | undefined;

  constructor(
    readonly width: number,
    readonly height: number,
    camera: Camera,
    private readonly viewParams: ViewParams,
    private readonly positions: Float32Array,
    private readonly radii: Float32Array,
    private readonly network: Network,
  ) {
    const { projectionMatrix, matrixWorldInverse } = camera;
    this.matrix = new Matrix4().multiplyMatrices(projectionMatrix, matrixWorldInverse).elements;
  }

  /** Null for a node that is hidden, behind the camera, or `margin` pixels off the canvas. */
  project(node: number, margin = 0): ProjectedNode | null {
    if (this.network.visibility?.nodes[node] === 0) return null;
    const m = this.matrix;
    const a = this.positions[3 * node] ?? 0;
    const b = this.positions[3 * node + 1] ?? 0;
    const c = this.positions[3 * node + 2] ?? 0;
    const depth = m[3] * a + m[7] * b + m[11] * c + m[15];
    const x = (1 + (m[0] * a + m[4] * b + m[8] * c + m[12]) / depth) * (this.width / 2);
    const y = (1 - (m[1] * a + m[5] * b + m[9] * c + m[13]) / depth) * (this.height / 2);
    const outside = Math.max(-x, x - this.width, -y, y - this.height);
    if (depth < this.viewParams.distance / 50 || outside > margin) return null;
    const scale = this.viewParams.unitRadius * (this.viewParams.fitDistance / depth) ** ZOOM_POWER;
    const radius = Math.max((this.radii[node] ?? 1) * scale, MIN_RADIUS);
    return { x, y, radius: Math.min(radius, MAX_RADIUS), depth };
  }

  /** The x and y of each node, or NaN where `project` gives null. */
  get points(): Float32Array {
    if (this.cachedPoints) return this.cachedPoints;
    const points = new Float32Array(2 * this.radii.length);
    for (let node = 0; node < this.radii.length; node++) {
      const point = this.project(node, Infinity);
      points[2 * node] = point?.x ?? NaN;
      points[2 * node + 1] = point?.y ?? NaN;
    }
    this.cachedPoints = points;
    return points;
  }

  /** The nearest visible edge within tolerance. With `highlighted`, both its ends must be. */
  pickEdge(x: number, y: number, highlighted: Uint8Array | null): number | null {
    const { points } = this;
    const { edges, visibility } = this.network;
    let best: number | null = null;
    let bestSquare = EDGE_PICK_TOLERANCE ** 2;
    for (let edge = 0; 2 * edge < edges.length; edge++) {
      const source = edges[2 * edge] ?? 0;
      const target = edges[2 * edge + 1] ?? 0;
      if (visibility?.edges[edge] === 0) continue;
      if (highlighted && !(highlighted[source] && highlighted[target])) continue;
      const fromX = (points[2 * source] ?? 0) - x;
      const fromY = (points[2 * source + 1] ?? 0) - y;
      const dx = (points[2 * target] ?? 0) - x - fromX;
      const dy = (points[2 * target + 1] ?? 0) - y - fromY;
      const along = Math.min(Math.max(-(fromX * dx + fromY * dy) / (dx * dx + dy * dy), 0), 1);
      const square = (fromX + along * dx) ** 2 + (fromY + along * dy) ** 2;
      if (square < bestSquare) [best, bestSquare] = [edge, square];
    }
    return best;
  }

  /** The frontmost node at a point, or the nearest within tolerance. Highlighted nodes win. */
  pick(x: number, y: number, highlighted: Uint8Array | null): number | null {
    let [best, bestCost]: [number | null, number] = [null, Infinity];
    for (let node = 0; node < this.radii.length; node++) {
      const point = this.project(node);
      if (!point) continue;
      const gap = Math.sqrt((point.x - x) ** 2 + (point.y - y) ** 2) - point.radius;
      if (gap > PICK_TOLERANCE) continue;
      const dimmed = highlighted && !highlighted[node] ? PICK_TOLERANCE : 0;
      const cost = (gap > 0 ? gap : -1 / point.depth) + dimmed;
      if (cost < bestCost) [best, bestCost] = [node, cost];
    }
    return best;
  }
}
