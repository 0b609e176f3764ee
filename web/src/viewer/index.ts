/** The 3D network viewer. It needs no framework, and follows the page's `color-scheme`. */

import { formatCount } from "../widgets/format.ts";
import { toRgb } from "./colors.ts";
import { type Command, createToolbar, createViewCommands, watchKeys } from "./commands.ts";
import { savePng } from "./download.ts";
import { SceneView } from "./drawing/sceneView.ts";
import { Explorer } from "./explorer.ts";
import { Network } from "./network.ts";
import { createElement, createSelect } from "./panels/dom.ts";
import { fromBase64, type Scene, toBase64 } from "./scene.ts";
import styles from "./viewer.css?raw";

export type { Scene };

export type ViewerOptions = {
  scene: Scene;
  /** More positions will arrive through `show`. */
  isStreaming?: boolean;
  /** Adds a button that passes the current scene to this callback. */
  savePage?: (scene: Scene) => void;
  /** Adds a choice of layout method. The callback passes the new positions to `show`. */
  switchMethod?: (method: string) => Promise<void>;
};

export type Viewer = {
  /** Animates to new positions, three values per node. `fraction` is the layout's progress. */
  show(positions: Float32Array, fraction: number): void;
  destroy(): void;
};

const WIDE_LAYOUT_WIDTH = 860;
const LEGEND_WIDTH = 240;
const TIME_SLIDER_HEIGHT = 90;
const METHOD_NAMES: Record<string, string> = {
  auto: "auto (distances)",
  cluster: "cluster (groups)",
};

/** Fill `element` with a message in the viewer's own look. */
export function mountNotice(element: HTMLElement, text: string): Viewer {
  const root = createRoot(createElement("p", { class: "tgv-notice", role: "status" }, text));
  element.append(root);
  return { show() {}, destroy: () => root.remove() };
}

/** Fill `element` with the viewer, which follows its size. */
export function mountViewer(element: HTMLElement, options: ViewerOptions): Viewer {
  const { scene, savePage, switchMethod } = options;
  const network = new Network(scene);
  if (!network.count) return mountNotice(element, "This network has no nodes.");
  let latest: Float32Array = new Float32Array(fromBase64(scene.positions));
  let sceneView: SceneView;
  try {
    sceneView = new SceneView(network, latest.slice(), scene.dim === 2);
  } catch {
    return mountNotice(element, "The viewer needs WebGL 2, which this browser has turned off.");
  }
  const explorer = new Explorer(network, sceneView, scene);
  const progress = createElement("progress", { value: "0", "aria-label": "Layout" });
  progress.hidden = !options.isStreaming;
  const layout = { method: scene.method ?? null, explanation: scene.explanation ?? null };
  const methodControl = createMethodControl(
    layout,
    switchMethod &&
      (async (method) => {
        [progress.hidden, progress.value] = [false, 0];
        root.dataset.state = "moving";
        sceneView.cameraController.fit(sceneView.positions);
        await switchMethod(method).catch((error) => {
          progress.hidden = true;
          throw error;
        });
      }),
  );

  const getCurrentScene = (): Scene => ({
    ...scene,
    ...layout,
    state: { ...explorer.state, showLabels: sceneView.showLabels },
    positions: toBase64(latest),
    color: explorer.colors.name,
    size: explorer.sizes.name,
    viewpoint: sceneView.cameraController.autoFit
      ? undefined
      : sceneView.cameraController.viewpoint,
  });
  const commands: Command[] = [
    ...createViewCommands(sceneView),
    {
      icon: "lasso",
      label: "Select with a lasso",
      keys: ["S"],
      run: () => {
        explorer.lasso.active = !explorer.lasso.active;
      },
      isPressed: () => explorer.lasso.active,
    },
    {
      icon: "table",
      label: "Show or hide the table",
      keys: ["T"],
      run: () => explorer.showTable(!explorer.state.showTable),
      isPressed: () => explorer.state.showTable,
    },
    {
      icon: "theme",
      label: "Light or dark",
      run: () => {
        const [red] = toRgb(getComputedStyle(root).backgroundColor);
        root.style.colorScheme = explorer.state.theme = red > 128 ? "dark" : "light";
      },
    },
    {
      icon: "image",
      label: "Save as PNG",
      run: () => savePng(sceneView, scene.title, explorer),
    },
  ];
  if (savePage)
    commands.push({ icon: "page", label: "Save as HTML", run: () => savePage(getCurrentScene()) });

  const totals = `${formatCount(network.count, "node")} · ${formatCount(network.edges.length / 2, "edge")}`;
  const title = createElement("strong", { title: scene.title }, scene.title || "Network");
  const heading = createElement(
    "div",
    { class: "tgv-title" },
    title,
    createElement("small", {}, totals),
    explorer.status,
    progress,
  );
  const toolbar = createToolbar(sceneView, commands);
  const hint = `Drag to ${scene.dim === 2 ? "pan" : "rotate"} · scroll to zoom · click a node`;
  const root = createRoot(
    sceneView.renderer.canvas,
    makeAccessible(sceneView.overlay, totals),
    createElement(
      "div",
      { class: "tgv-left" },
      heading,
      explorer.search.element,
      methodControl,
      explorer.filters.element,
      explorer.legend.element,
    ),
    createElement("div", { class: "tgv-right" }, toolbar.element, explorer.details.element),
    createElement("small", { class: "tgv-hint" }, hint),
    explorer.dock,
  );
  root.style.colorScheme = explorer.state.theme ?? "";
  watchKeys(root, sceneView, [
    ...commands,
    { icon: "search", label: "Find", keys: ["/"], run: () => explorer.search.input.focus() },
    {
      icon: "close",
      label: "Clear",
      keys: ["Escape"],
      run: () => explorer.clear(),
      isPressed: () => explorer.canClear,
    },
  ]);
  sceneView.onFrame = (moving) => {
    toolbar.refresh();
    explorer.legend.setRadiusScale(sceneView.radiusScale);
    root.dataset.state = moving || !progress.hidden ? "moving" : "settled";
  };
  if (scene.viewpoint) {
    sceneView.cameraController.autoFit = false;
    sceneView.cameraController.viewpoint = scene.viewpoint;
  }
  element.append(root);
  explorer.legend.element.open = root.clientWidth >= WIDE_LAYOUT_WIDTH;
  const observer = observeSizeAndTheme(
    root,
    sceneView,
    explorer.timeSlider ? TIME_SLIDER_HEIGHT : 0,
  );

  return {
    show(positions, fraction) {
      latest = positions;
      progress.value = fraction;
      progress.hidden = fraction >= 1;
      sceneView.moveTo(positions);
    },
    destroy() {
      observer.disconnect();
      explorer.timeSlider?.pause();
      sceneView.destroy();
      root.remove();
    },
  };
}

/** Names the layout method, and offers the others if there is an `onSwitch`. It updates `layout`. */
function createMethodControl(
  layout: { method: string | null; explanation: string | null },
  onSwitch: ViewerOptions["switchMethod"],
): HTMLElement | null {
  const { method, explanation } = layout;
  const title = explanation ?? "";
  if (!onSwitch) {
    const text = `Layout: ${METHOD_NAMES[method ?? ""] ?? method}`;
    return method ? createElement("small", { class: "tgv-note", title }, text) : null;
  }
  const options = Object.entries(METHOD_NAMES);
  if (!METHOD_NAMES[method ?? ""]) options.unshift(["", method ?? "the file's own"]);
  const alert = createElement("small", { class: "tgv-note", role: "alert" });
  const select = createSelect(
    "Layout",
    options,
    method ?? "",
    (chosen) => {
      Object.assign(layout, { method: chosen, explanation: null });
      [alert.textContent, card.title] = ["", ""];
      onSwitch(chosen).catch((error) => alert.replaceChildren(error.message));
    },
    "Layout method",
  );
  // The server cannot return to the first option.
  if (!options[0]?.[0]) select.querySelector("option")?.setAttribute("disabled", "");
  const card = createElement("div", { class: "tgv-card", title }, select, alert);
  return card;
}

function createRoot(...children: Node[]): HTMLElement {
  return createElement("div", { class: "tgv" }, createElement("style", {}, styles), ...children);
}

function makeAccessible(canvas: HTMLElement, totals: string): HTMLElement {
  canvas.tabIndex = 0;
  canvas.role = "application";
  canvas.ariaLabel = `Network: ${totals}. Arrow keys move the view, and / finds a node.`;
  return canvas;
}

/** Keeps the view's size and theme in sync with `root`. */
function observeSizeAndTheme(
  root: HTMLElement,
  sceneView: SceneView,
  panelHeight: number,
): ResizeObserver {
  const readTheme = () => {
    const { backgroundColor, color, accentColor, fontFamily } = getComputedStyle(root);
    sceneView.setTheme({
      background: backgroundColor,
      text: color,
      accent: accentColor,
      font: fontFamily,
    });
  };
  // The background has a transition, so this fires on a change of theme, whatever caused it.
  root.addEventListener("transitionend", (event) => event.target === root && readTheme());
  const observer = new ResizeObserver(() => {
    const { clientWidth, clientHeight } = root;
    readTheme();
    sceneView.resize(
      clientWidth,
      clientHeight,
      clientWidth >= WIDE_LAYOUT_WIDTH ? LEGEND_WIDTH : 0,
      Math.min(panelHeight, clientHeight / 3),
    );
  });
  observer.observe(root);
  return observer;
}
