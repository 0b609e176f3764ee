import { Maximize } from "lucide-react";
import { useEffect, useEffectEvent, useRef, useState } from "react";
import { request } from "../api/request";
import { useTheme } from "../state/preferences";
import { toRgb } from "../viewer/colors";
import { SceneView } from "../viewer/drawing/sceneView";
import { Network } from "../viewer/network";
import { toBase64 } from "../viewer/scene";
import { watchPointer } from "../viewer/selection";
import { computeSizing } from "../viewer/sizes";
import { formatCount } from "../widgets/format";
import { IconButton } from "../widgets/IconButton";
import { CRITICAL_COLOR, type Entry, getState, STATES } from "./model";
import { activateEntry, updateView, useMonitor } from "./store";

const COLORS = new Map(Object.entries(STATES).map(([state, { color }]) => [state, toRgb(color)]));
const CRITICAL_RGB = toRgb(CRITICAL_COLOR);

/** The entries of a graph have consecutive ids, so a node's index is its id less the first. */
function createSceneView(entries: Entry[], positions: Float32Array): SceneView {
  const firstId = entries[0]?.id ?? 0;
  const edges = Uint32Array.from(
    entries.flatMap(({ sources = [] }, index) => sources.flatMap((id) => [id - firstId, index])),
  );
  const network = new Network({
    title: "",
    dim: 3,
    directed: true,
    ids: entries.map(({ name }) => name),
    positions: "",
    edges: toBase64(new Float32Array(edges.buffer)),
    attributes: [],
    color: null,
    size: null,
    label: null,
  });
  const view = new SceneView(network, positions, false);
  view.setSizes(computeSizing(network, "degree"));
  return view;
}

/** A graph in the 3D viewer, with its dependencies from left to right. */
export default function LargeGraph({ entries }: { entries: Entry[] }) {
  const { run, tree, scopeId, selectedId, focusCount, stateFilter, replayTime } = useMonitor();
  const theme = useTheme();
  const container = useRef<HTMLDivElement>(null);
  const [view, setView] = useState<SceneView | null>(null);
  const [error, setError] = useState("");
  const selectedIndex = (selectedId ?? -1) - (entries[0]?.id ?? 0);
  const selected = entries[selectedIndex] ? selectedIndex : null;

  useEffect(() => {
    let [created, isUnmounted] = [null as SceneView | null, false];
    request("GET", `runs/${run?.id}/nodes/${scopeId}/positions`)
      .then((response) => response.arrayBuffer())
      .then((buffer) => {
        if (isUnmounted) return;
        created = createSceneView(tree.getChildren(scopeId), new Float32Array(buffer));
        watchPointer(created, (index) => {
          const entry = tree.getChildren(scopeId)[index ?? -1];
          if (entry) activateEntry(entry);
          else updateView({ selectedId: null });
        });
        setView(created);
      })
      .catch(({ message }) => setError(`The graph cannot be drawn in 3D: ${message}`));
    return () => {
      isUnmounted = true;
      created?.destroy();
    };
  }, [run?.id, tree, scopeId]);

  useEffect(() => {
    const element = container.current;
    if (!view || !element) return;
    element.replaceChildren(view.renderer.canvas, view.overlay);
    const { backgroundColor, color, accentColor, fontFamily } = getComputedStyle(element);
    view.setTheme({
      background: backgroundColor,
      text: color,
      accent: accentColor,
      font: fontFamily,
    });
    const observer = new ResizeObserver(() =>
      view.resize(element.clientWidth, element.clientHeight, 0),
    );
    observer.observe(element);
    return () => observer.disconnect();
  }, [view, theme]);

  useEffect(() => {
    const [rgb, mask] = [new Uint8Array(3 * entries.length), new Uint8Array(entries.length)];
    entries.forEach((entry, index) => {
      const state = getState(entry, replayTime);
      const isCritical = entry.isCritical && state === "finished";
      rgb.set(isCritical ? CRITICAL_RGB : (COLORS.get(state) ?? []), 3 * index);
      mask[index] = Number(state === stateFilter);
    });
    if (!view) return;
    view.emphasis.selected = selected;
    view.setColors(rgb);
    view.highlight(stateFilter ? mask : null);
  }, [view, run?.version, replayTime, stateFilter, selected]);

  const focusSelected = useEffectEvent(() => {
    if (selected !== null)
      view?.cameraController.focusOn(view.positions.slice(3 * selected, 3 * selected + 3));
    view?.redraw();
  });
  useEffect(() => {
    if (focusCount && view) focusSelected();
  }, [focusCount, view]);

  const fitView = () => {
    view?.cameraController.fit(view.positions);
    view?.redraw();
  };
  return (
    <div className="view">
      <div ref={container} className="scene" role="img" aria-label="The graph in 3D" />
      {view ? (
        <IconButton className="fit" icon={Maximize} label="Fit" onClick={fitView} />
      ) : (
        <p className="notice">{error || `Laying out ${formatCount(entries.length, "node")}…`}</p>
      )}
    </div>
  );
}
