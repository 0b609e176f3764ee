import {
  BufferAttribute,
  BufferGeometry,
  type Camera,
  Color,
  LineSegments,
  MathUtils,
  Points,
  Scene,
  ShaderMaterial,
  Sphere,
  SRGBColorSpace,
  Vector2,
  Vector3,
  WebGLRenderer,
} from "three";
import { toRgb } from "../colors.ts";
import type { Network } from "../network.ts";
import type { Weighting } from "../sizes.ts";
import { EDGE_SHADERS, NODE_SHADERS } from "./shaders.ts";
import { WideEdges } from "./wideEdges.ts";

// Above this, antialiasing is not visible and would halve the frame rate.
const MAX_ANTIALIASED_EDGES = 500_000;
const SAMPLED_EDGES = 500;

export type ViewParams = {
  unitRadius: number;
  fitDistance: number;
  distance: number;
  boundingRadius: number;
};

/** The network in WebGL: one draw call each for edges, wide edges and nodes. */
export class NetworkRenderer {
  readonly canvas: HTMLCanvasElement;
  private readonly renderer: WebGLRenderer;
  private readonly scene = new Scene();
  private readonly attributes;
  private readonly lines: BufferGeometry;
  private readonly wideEdges: WideEdges;
  private weighting: Weighting | null = null;
  private areWideEdgesStale = false;
  private readonly uniforms = {
    background: { value: new Vector3() },
    fog: { value: new Vector2() },
    unitRadius: { value: 1 },
    fitDistance: { value: 1 },
    pixelRatio: { value: 1 },
    opacity: { value: 1 },
    resolution: { value: new Vector2() },
  };

  constructor(
    private readonly network: Network,
    positions: Float32Array,
  ) {
    const edgeCount = network.edges.length / 2;
    this.renderer = new WebGLRenderer({ antialias: edgeCount <= MAX_ANTIALIASED_EDGES });
    this.renderer.sortObjects = false;
    this.canvas = this.renderer.domElement;
    this.attributes = {
      position: new BufferAttribute(positions, 3),
      tint: new BufferAttribute(new Uint8Array(network.count * 3), 3, true),
      radius: new BufferAttribute(new Float32Array(network.count), 1),
      highlighted: new BufferAttribute(new Float32Array(network.count).fill(1), 1),
      visible: new BufferAttribute(new Float32Array(network.count).fill(1), 1),
    };
    const shared = { uniforms: this.uniforms, transparent: true };
    this.lines = this.createGeometry().setIndex(new BufferAttribute(network.edges.slice(), 1));
    this.wideEdges = new WideEdges(network, this.uniforms);
    const edgeMaterial = new ShaderMaterial({ ...EDGE_SHADERS, ...shared, depthTest: false });
    this.scene.add(new LineSegments(this.lines, edgeMaterial), this.wideEdges.mesh);
    this.scene.add(
      new Points(this.createGeometry(), new ShaderMaterial({ ...NODE_SHADERS, ...shared })),
    );
  }

  private createGeometry(): BufferGeometry {
    const geometry = new BufferGeometry();
    for (const [name, values] of Object.entries(this.attributes)) {
      geometry.setAttribute(name, values);
    }
    // The nodes move, so disable frustum culling.
    geometry.boundingSphere = new Sphere(new Vector3(), Infinity);
    return geometry;
  }

  set(name: keyof NetworkRenderer["attributes"], values: ArrayLike<number>): void {
    this.attributes[name].set(values).needsUpdate = true;
    this.areWideEdgesStale = true;
  }

  setWeighting(weighting: Weighting | null): void {
    this.weighting = weighting;
    this.areWideEdgesStale = true;
  }

  /** Applies the network's `visibility`. */
  updateVisibility(): void {
    const { edges, visibility, count } = this.network;
    const index = this.lines.index as BufferAttribute;
    let length = 0;
    for (let offset = 0; offset < edges.length; offset += 2) {
      if (visibility?.edges[offset / 2] === 0) continue;
      index.array[length++] = edges[offset] ?? 0;
      index.array[length++] = edges[offset + 1] ?? 0;
    }
    index.needsUpdate = true;
    this.lines.setDrawRange(0, length);
    this.set("visible", visibility?.nodes ?? new Uint8Array(count).fill(1));
  }

  setBackground(color: string): void {
    const { value } = this.uniforms.background;
    value.fromArray(toRgb(color)).divideScalar(255);
    this.renderer.setClearColor(new Color().setRGB(value.x, value.y, value.z, SRGBColorSpace));
  }

  resize(width: number, height: number, pixelRatio: number): void {
    this.renderer.setDrawingBufferSize(width, height, pixelRatio);
    this.uniforms.pixelRatio.value = pixelRatio;
    this.uniforms.resolution.value.set(width, height).multiplyScalar(pixelRatio);
  }

  draw(camera: Camera, viewParams: ViewParams): void {
    const { uniforms } = this;
    const boundingRadius = Math.min(viewParams.boundingRadius, viewParams.distance);
    uniforms.fog.value.set(viewParams.distance - boundingRadius / 4, 1 / (1.25 * boundingRadius));
    uniforms.unitRadius.value = viewParams.unitRadius;
    uniforms.fitDistance.value = viewParams.fitDistance;
    uniforms.opacity.value = this.computeEdgeOpacity(viewParams);
    if (this.areWideEdgesStale) this.wideEdges.update(this.weighting, this.attributes);
    this.areWideEdgesStale = false;
    this.renderer.render(this.scene, camera);
  }

  /** Opacity falls as the estimated overdraw rises, so that dense areas do not saturate. */
  private computeEdgeOpacity({ boundingRadius, distance, fitDistance }: ViewParams): number {
    const edges = (this.lines.index as BufferAttribute).array.subarray(
      0,
      this.lines.drawRange.count,
    );
    const stride = Math.ceil(edges.length / 2 / SAMPLED_EDGES);
    const [from, to] = [new Vector3(), new Vector3()];
    let length = 0;
    for (let offset = 0; offset < edges.length; offset += 2 * stride) {
      from.fromBufferAttribute(this.attributes.position, edges[offset] ?? 0);
      to.fromBufferAttribute(this.attributes.position, edges[offset + 1] ?? 0);
      length += stride * from.distanceTo(to);
    }
    // Overdraw falls with the zoom, since each line is one device pixel wide.
    const zoom = Math.max(fitDistance / distance, 1);
    const pixels = Math.min(this.canvas.width, this.canvas.height);
    const overdraw = length / boundingRadius / zoom / pixels;
    return MathUtils.clamp(0.21 / overdraw ** 0.6, 0.015, 0.65);
  }

  /** Browsers limit the number of WebGL contexts, so release this one immediately. */
  destroy(): void {
    this.renderer.dispose();
    this.renderer.forceContextLoss();
  }
}
