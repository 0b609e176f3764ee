import {
  BufferAttribute,
  DoubleSide,
  InstancedBufferGeometry,
  InstancedInterleavedBuffer,
  InterleavedBufferAttribute,
  type IUniform,
  Mesh,
  ShaderMaterial,
} from "three";
import type { Network } from "../network.ts";
import type { Weighting } from "../sizes.ts";
import { WIDE_EDGE_SHADERS } from "./shaders.ts";

/** More would cover the picture, and cost several times as much as their lines. */
const MAX_WIDE_EDGES = 10_000;
const MIN_WIDTH = 1.2;
const STRIDE = 11;

type NodeAttributes = Record<"position" | "tint" | "highlighted", BufferAttribute>;

/** The heaviest visible edges, as instanced quads over their lines. */
export class WideEdges {
  readonly mesh: Mesh;
  private readonly geometry = new InstancedBufferGeometry();
  private readonly buffer: InstancedInterleavedBuffer;

  constructor(
    private readonly network: Network,
    uniforms: Record<string, IUniform>,
  ) {
    const capacity = Math.min(network.edges.length / 2, MAX_WIDE_EDGES);
    this.buffer = new InstancedInterleavedBuffer(new Float32Array(capacity * STRIDE), STRIDE);
    const corners = new Float32Array([0, -1, 0, 1, -1, 0, 1, 1, 0, 0, 1, 0]);
    this.geometry
      .setIndex([0, 1, 2, 0, 2, 3])
      .setAttribute("position", new BufferAttribute(corners, 3));
    for (const [index, name] of ["source", "target", "tint", "style"].entries()) {
      const size = name === "style" ? 2 : 3;
      this.geometry.setAttribute(
        name,
        new InterleavedBufferAttribute(this.buffer, size, 3 * index),
      );
    }
    const blending = {
      transparent: true,
      depthTest: false,
      side: DoubleSide,
      forceSinglePass: true,
    };
    this.mesh = new Mesh(
      this.geometry,
      new ShaderMaterial({ ...WIDE_EDGE_SHADERS, uniforms, ...blending }),
    );
    this.mesh.frustumCulled = false;
  }

  update(weighting: Weighting | null, { position, tint, highlighted }: NodeAttributes): void {
    const { edges, visibility } = this.network;
    const { array } = this.buffer;
    let offset = 0;
    for (const edge of weighting?.ranking ?? []) {
      const width = weighting?.widths[edge] ?? 0;
      if (width < MIN_WIDTH || offset === array.length) break;
      if (visibility?.edges[edge] === 0) continue;
      const [source, target] = [edges[2 * edge] ?? 0, edges[2 * edge + 1] ?? 0];
      for (let axis = 0; axis < 3; axis++) {
        array[offset + axis] = position.getComponent(source, axis);
        array[offset + 3 + axis] = position.getComponent(target, axis);
        array[offset + 6 + axis] =
          (tint.getComponent(source, axis) + tint.getComponent(target, axis)) / 2;
      }
      array[offset + 9] = weighting?.column.values[edge] === null ? -width : width;
      array[offset + 10] = highlighted.getX(source) * highlighted.getX(target);
      offset += STRIDE;
    }
    this.geometry.instanceCount = offset / STRIDE;
    this.mesh.visible = offset > 0;
    this.buffer.needsUpdate = true;
  }
}
