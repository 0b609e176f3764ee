import type { Network } from "../network.ts";
import type { Sizing, Weighting } from "../sizes.ts";
import { CameraController } from "./camera.ts";
import {
  drawEdgeLabels,
  drawEdges,
  drawFocus,
  drawLabels,
  drawLasso,
  type Emphasis,
  type Theme,
} from "./overlay.ts";
import { Projection } from "./projection.ts";
import { NetworkRenderer, type ViewParams } from "./renderer.ts";
import { ZOOM_POWER } from "./shaders.ts";
import { Tween } from "./tween.ts";

/** The renderer, overlay and camera. It draws a frame only when something has changed. */
export class SceneView {
  readonly renderer: NetworkRenderer;
  readonly overlay = document.createElement("canvas");
  readonly cameraController: CameraController;
  readonly emphasis: Emphasis = {
    hovered: null,
    selected: null,
    highlighted: null,
    hoveredEdge: null,
    path: null,
    lasso: [],
  };
  theme: Theme = { background: "#fff", text: "#000", accent: "#000", font: "sans-serif" };
  showLabels = true;
  /** Called after each frame, with whether another is due. */
  onFrame: (moving: boolean) => void = () => {};
  private readonly layoutTween = new Tween();
  private sizes: Pick<Sizing, "radii" | "ranking">;
  private size = { width: 0, height: 0, ratio: 1 };
  private weighting: Weighting | null = null;
  private cachedProjection: Projection | null = null;
  private frameRequest = 0;
  private needsRender = true;

  constructor(
    private readonly network: Network,
    readonly positions: Float32Array,
    flat: boolean,
  ) {
    this.renderer = new NetworkRenderer(network, positions);
    this.cameraController = new CameraController(this.overlay, flat, () => this.redraw());
    this.sizes = { radii: new Float32Array(network.count), ranking: new Uint32Array() };
    this.renderer.canvas.addEventListener("webglcontextrestored", () => this.setTheme(this.theme));
  }

  get projection(): Projection {
    const { width, height } = this.size;
    this.cachedProjection ??= new Projection(
      width,
      height,
      this.cameraController.camera,
      this.viewParams,
      this.positions,
      this.sizes.radii,
      this.network,
    );
    return this.cachedProjection;
  }

  /** The pixels for each unit of radius, at the depth of the camera's target. */
  get radiusScale(): number {
    const { unitRadius, fitDistance, distance } = this.viewParams;
    return unitRadius * (fitDistance / distance) ** ZOOM_POWER;
  }

  private get viewParams(): ViewParams {
    const side = Math.sqrt(this.size.width * this.size.height);
    const unitRadius = (0.04 * side) / (this.network.count + 40) ** 0.34;
    const { fitDistance, distance, boundingRadius } = this.cameraController;
    return { unitRadius, fitDistance, distance, boundingRadius };
  }

  setTheme(theme: Theme): void {
    this.theme = theme;
    this.renderer.setBackground(theme.background);
    this.redraw();
  }

  setColors(rgb: Uint8Array): void {
    this.renderer.set("tint", rgb);
    this.redraw();
  }

  setSizes(sizes: Sizing): void {
    this.sizes = sizes;
    const signedRadii = sizes.radii.map((radius, node) => (sizes.missing[node] ? -radius : radius));
    this.renderer.set("radius", signedRadii);
    this.redraw();
  }

  setWeighting(weighting: Weighting | null): void {
    this.weighting = weighting;
    this.renderer.setWeighting(weighting);
    this.redraw();
  }

  /** Applies the network's `visibility`. */
  updateVisibility(): void {
    this.renderer.updateVisibility();
    this.redraw();
  }

  /** Dims every node whose mask value is 0. Null dims none. */
  highlight(highlighted: Uint8Array | null): void {
    this.emphasis.highlighted = highlighted;
    this.renderer.set("highlighted", highlighted ?? new Uint8Array(this.network.count).fill(1));
    this.redraw();
  }

  moveTo(target: Float32Array): void {
    const start = this.positions.slice();
    this.layoutTween.start((fraction) => {
      for (let offset = 0; offset < start.length; offset++) {
        this.positions[offset] =
          (start[offset] ?? 0) * (1 - fraction) + (target[offset] ?? 0) * fraction;
      }
      this.renderer.set("position", this.positions);
      this.cameraController.updateBounds(this.positions);
    });
    this.redraw();
  }

  resize(width: number, height: number, panelWidth: number, panelHeight = 0): void {
    this.size = { width, height, ratio: Math.min(devicePixelRatio, 2) };
    if (!width || !height) return;
    this.cameraController.resize(width, height, panelWidth, panelHeight);
    this.cameraController.updateBounds(this.positions);
    // Resizing clears a canvas, so waiting for the next frame would flicker.
    this.paintAt(this.size.ratio);
    this.redraw("overlay");
  }

  redraw(part: "all" | "overlay" = "all"): void {
    this.needsRender ||= part === "all";
    this.frameRequest ||= requestAnimationFrame(() => this.drawFrame());
  }

  /** Both layers at this many pixels for each CSS pixel, whatever the screen has. */
  snapshot(ratio: number): HTMLCanvasElement {
    this.paintAt(ratio);
    const copy = document.createElement("canvas");
    [copy.width, copy.height] = [this.overlay.width, this.overlay.height];
    for (const layer of [this.renderer.canvas, this.overlay]) {
      copy.getContext("2d")?.drawImage(layer, 0, 0, copy.width, copy.height);
    }
    this.paintAt(this.size.ratio);
    return copy;
  }

  destroy(): void {
    cancelAnimationFrame(this.frameRequest);
    this.cameraController.destroy();
    this.renderer.destroy();
  }

  private drawFrame(): void {
    if (this.layoutTween.advance()) this.needsRender = true;
    this.cameraController.transition.advance();
    this.frameRequest = 0;
    if (this.size.width && this.size.height) this.paint();
    const moving = this.layoutTween.running || this.cameraController.transition.running;
    if (moving) this.redraw("overlay");
    this.onFrame(moving);
  }

  private paintAt(ratio: number): void {
    const { width, height } = this.size;
    this.renderer.resize(width, height, ratio);
    [this.overlay.width, this.overlay.height] = [width * ratio, height * ratio];
    this.overlay.getContext("2d")?.scale(ratio, ratio);
    this.needsRender = true;
    this.paint();
  }

  private paint(): void {
    this.cameraController.updateMatrices();
    if (this.needsRender) {
      this.cachedProjection = null;
      this.renderer.draw(this.cameraController.camera, this.viewParams);
    }
    this.needsRender = false;
    const context = this.overlay.getContext("2d");
    if (!context) return;
    const { projection, network, emphasis, theme } = this;
    context.clearRect(0, 0, projection.width, projection.height);
    const { selected, hovered, hoveredEdge, path, lasso } = emphasis;
    const focused = [...new Set([hovered, selected])].filter((node) => node !== null);
    for (const node of focused) drawFocus(context, projection, network, node, theme);
    const marked = [...(path?.edges ?? []), ...(hoveredEdge === null ? [] : [hoveredEdge])];
    drawEdges(context, projection, network, marked, theme);
    const weights = this.weighting?.column;
    const links = weights ? focused.flatMap((node) => network.getLinks(node)) : [];
    const weighted = [...(path?.edges ?? []), ...links.map(({ edge }) => edge)];
    drawEdgeLabels(context, projection, network, weighted, weights, null, theme);
    drawLabels(
      context,
      projection,
      network,
      this.showLabels ? this.sizes.ranking : [],
      emphasis,
      theme,
    );
    drawEdgeLabels(context, projection, network, [], undefined, hoveredEdge, theme);
    drawLasso(context, lasso, theme);
  }
}
