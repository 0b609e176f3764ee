/** The toolbar's buttons, and the keys that do the same. */

import type { SceneView } from "./drawing/sceneView.ts";
import { createElement, createIconButton, type IconName } from "./panels/dom.ts";

export type Command = {
  icon: IconName;
  label: string;
  keys?: string[];
  run: () => void;
  isPressed?: () => boolean;
};

const ZOOM_STEP = 1.5;
const ARROWS: Record<string, [number, number]> = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, 1],
  ArrowDown: [0, -1],
};

export function createViewCommands(sceneView: SceneView): Command[] {
  const { cameraController } = sceneView;
  const toggleLabels = () => {
    sceneView.showLabels = !sceneView.showLabels;
  };
  return [
    {
      icon: "plus",
      label: "Zoom in",
      keys: ["+", "="],
      run: () => cameraController.zoom(ZOOM_STEP),
    },
    {
      icon: "minus",
      label: "Zoom out",
      keys: ["-"],
      run: () => cameraController.zoom(1 / ZOOM_STEP),
    },
    {
      icon: "fit",
      label: "Fit to view",
      keys: ["F"],
      run: () => cameraController.fit(sceneView.positions),
    },
    {
      icon: "labels",
      label: "Show or hide labels",
      keys: ["L"],
      run: toggleLabels,
      isPressed: () => sceneView.showLabels,
    },
  ];
}

/** Returns the toolbar, and a function that refreshes its toggle buttons. */
export function createToolbar(sceneView: SceneView, commands: Command[]) {
  const buttons = commands.map((command) =>
    createIconButton(
      command.icon,
      command.label,
      () => runCommand(sceneView, command),
      command.keys?.[0],
    ),
  );
  const element = createElement(
    "div",
    { class: "tgv-card tgv-tools", role: "group", "aria-label": "View" },
    ...buttons,
  );
  const refresh = () => {
    for (const [index, { isPressed }] of commands.entries()) {
      if (isPressed) buttons[index]?.setAttribute("aria-pressed", String(isPressed()));
    }
  };
  return { element, refresh };
}

/** Handles keys inside `root`, and stops the propagation of those that it handles. */
export function watchKeys(root: HTMLElement, sceneView: SceneView, commands: Command[]): void {
  root.addEventListener("keydown", (event) => {
    const typing = (event.target as Element).matches("input, select") && event.key !== "Escape";
    if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
    const arrow = event.target === sceneView.overlay ? ARROWS[event.key] : undefined;
    const key = event.key.toLowerCase();
    const command = commands.find(({ keys }) => keys?.some((item) => item.toLowerCase() === key));
    if (arrow) sceneView.cameraController.step(...arrow, event.shiftKey);
    else if (command && (key !== "escape" || command.isPressed?.())) runCommand(sceneView, command);
    else return;
    event.preventDefault();
    event.stopPropagation();
  });
}

function runCommand(sceneView: SceneView, command: Command): void {
  command.run();
  sceneView.redraw("overlay");
}
