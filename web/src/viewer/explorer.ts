import { formatCount } from "../widgets/format.ts";
import { type Coloring, computeColoring } from "./colors.ts";
import { downloadAs } from "./download.ts";
import type { Area } from "./drawing/camera.ts";
import type { SceneView } from "./drawing/sceneView.ts";
import {
  computeVisibility,
  countSet,
  countValues,
  findTimeColumns,
  type GetMask,
} from "./filters.ts";
import type { Network } from "./network.ts";
import { DetailsPanel } from "./panels/details.ts";
import { createElement } from "./panels/dom.ts";
import { FilterPanel } from "./panels/filters.ts";
import { LegendPanel } from "./panels/legend.ts";
import { createSearchBox, type NodeActions } from "./panels/search.ts";
import { TablePanel } from "./panels/table.ts";
import { TimeSlider } from "./panels/timeSlider.ts";
import { findNeighbourhood, findShortestPath } from "./queries.ts";
import type { Cell, Scene, Selection, ViewState } from "./scene.ts";
import { Lasso, watchPointer } from "./selection.ts";
import {
  computeSizing,
  computeWeighting,
  isNumeric,
  type Sizing,
  type Weighting,
} from "./sizes.ts";

/** Owns the `ViewState`, and keeps the view and the panels in step with it. */
export class Explorer {
  readonly state: ViewState;
  readonly legend: LegendPanel;
  readonly filters: FilterPanel;
  readonly details: DetailsPanel;
  readonly timeSlider: TimeSlider | null;
  readonly search: ReturnType<typeof createSearchBox>;
  readonly lasso: Lasso;
  /** How much the filters leave. */
  readonly status = createElement("small", { class: "tgv-status", "aria-live": "polite" });
  /** The table and the time slider. */
  readonly dock: HTMLElement;
  colors: Coloring;
  sizes: Sizing;
  weighting: Weighting | null = null;
  private readonly table: TablePanel;
  private selectedNodes: number[] = [];
  private tableRows = { nodes: this.selectedNodes, noun: "node" };

  constructor(
    private readonly network: Network,
    private readonly sceneView: SceneView,
    scene: Scene,
  ) {
    const state = structuredClone(scene.state) ?? createInitialState(network);
    this.state = state;
    const actions: NodeActions = {
      network,
      ranking: () => this.sizes.ranking,
      getColor: (node) => `rgb(${this.colors.rgb.subarray(3 * node, 3 * node + 3).join()})`,
      selectNode: (node) => this.selectNode(node, true),
    };
    const update = () => this.update();
    this.search = createSearchBox(actions, "Find a node");
    this.filters = new FilterPanel(network, state, update);
    const timeColumns = findTimeColumns(network);
    this.timeSlider = timeColumns.length
      ? new TimeSlider(network, timeColumns, state, update)
      : null;
    this.legend = new LegendPanel(
      network,
      { ...scene, weight: state.weight },
      {
        colorBy: (name) => {
          this.colorBy(name);
          state.isolated = null;
          this.select(state.selection);
        },
        sizeBy: (name) => this.sizeBy(name),
        weighBy: (name) => {
          this.weighBy(name);
          update();
        },
        isolate: ({ value }) => this.toggleIsolated(value),
      },
    );
    this.details = new DetailsPanel({
      ...actions,
      getWeights: () => network.getColumn("edge", state.weight)?.values,
      onEdit: update,
      selectPath: (target) => this.selectPath(target, true),
      showTable: () => this.showTable(true),
      close: () => this.select(null),
    });
    this.table = new TablePanel({
      ...actions,
      // Selecting the node would replace the rows that the user is reading.
      selectNode: (node) => this.revealNode(node),
      onSort: (sorting) => {
        state.sorting = sorting;
        this.showTable(true);
      },
      download: (csv) =>
        downloadAs(new Blob([csv], { type: "text/csv" }), scene.title, "-nodes.csv"),
      close: () => this.showTable(false),
    });
    this.dock = createElement(
      "div",
      { class: "tgv-dock" },
      this.table.element,
      this.timeSlider?.element ?? null,
    );
    this.lasso = new Lasso(sceneView, (nodes, isAdded) => {
      const union = isAdded ? [...new Set([...this.selectedNodes, ...nodes])] : nodes;
      state.showTable ||= union.length > 0;
      this.select(union.length ? { kind: "nodes", nodes: union } : null);
    });
    const onClick = (node: number | null, focus: boolean, isShiftHeld: boolean) => {
      if (node === null) this.clear();
      else if (isShiftHeld) this.selectPath(node, false);
      else this.selectNode(node, focus);
    };
    watchPointer(sceneView, onClick, network.columns.edge.length > 0);
    sceneView.showLabels = state.showLabels;
    this.colors = this.colorBy(scene.color);
    this.sizes = this.sizeBy(scene.size);
    this.weighBy(state.weight);
    this.select(state.selection);
  }

  get canClear(): boolean {
    return Boolean(this.lasso.active || this.state.selection || this.state.isolated);
  }

  /** Ends the lasso, or else the selection, or else the isolation of a group. */
  clear(): void {
    if (this.lasso.active) this.lasso.active = false;
    else if (this.state.selection) this.select(null);
    else if (this.state.isolated) this.toggleIsolated(this.state.isolated.value);
  }

  showTable(isShown: boolean): void {
    const { element } = this.table;
    if (!isShown && element.contains(document.activeElement)) this.sceneView.overlay.focus();
    this.state.showTable = isShown;
    element.hidden = !isShown;
    if (isShown) this.table.show(this.tableRows.nodes, this.tableRows.noun, this.state.sorting);
    this.sceneView.redraw("overlay");
  }

  private select(selection: Selection | null): void {
    const { element } = this.details;
    const hadFocus = element.contains(document.activeElement);
    this.state.selection = selection;
    this.details.showControls(selection);
    this.update();
    if (hadFocus) (element.querySelector("button") ?? this.sceneView.overlay).focus();
  }

  private selectNode(node: number, focus: boolean): void {
    this.select({ kind: "node", node, hops: 1, direction: "both" });
    if (focus) this.focusOn(this.selectedNodes);
  }

  /** Selects the shortest path from the selected node or the path's source, if there is one. */
  private selectPath(target: number, focus: boolean): void {
    const { selection } = this.state;
    if (selection?.kind === "node") {
      const direction = selection.direction === "in" ? "in" : "out";
      this.select({ kind: "path", source: selection.node, target, direction, length: null });
    } else if (selection?.kind === "path") this.select({ ...selection, target });
    else this.selectNode(target, false);
    const nodes = this.selectedNodes;
    if (focus) this.focusOn([nodes[nodes.length >> 1] ?? target, ...nodes]);
  }

  private revealNode(node: number): void {
    this.sceneView.emphasis.hovered = node;
    this.focusOn([node, ...this.network.getNeighbours(node)]);
  }

  private toggleIsolated(value: Cell): void {
    this.state.isolated = value === this.state.isolated?.value ? null : { value };
    this.update();
  }

  /** Recomputes what is visible, selected and highlighted. */
  private update(): void {
    const { network, sceneView, state } = this;
    const { selection, isolated } = state;
    const focused = selection?.kind === "node" ? selection.node : null;
    this.applyFilters(focused);
    const isVisible = (node: number) => network.visibility?.nodes[node] !== 0;
    const path = selection?.kind === "path" ? findShortestPath(network, selection) : null;
    let selected: number[] = [];
    if (selection?.kind === "node")
      selected = findNeighbourhood(network, selection.node, selection.hops, selection.direction);
    else if (selection?.kind === "path")
      selected = path?.nodes ?? [selection.source, selection.target];
    else if (selection) selected = selection.nodes;
    this.selectedNodes = selected.filter(isVisible);
    if (selection) this.details.showResult(selection, this.selectedNodes, path);

    const groups = network.attributes.get(this.colors.name ?? "");
    const highlighted = new Uint8Array(network.count);
    const members: number[] = [];
    for (let node = 0; node < network.count; node++) {
      if (!isVisible(node) || (isolated && groups?.[node] !== isolated.value)) continue;
      members.push(node);
      if (isolated) highlighted[node] = 1;
    }
    for (const node of this.selectedNodes) highlighted[node] = 1;
    Object.assign(sceneView.emphasis, { selected: focused, path });
    sceneView.highlight(selection || isolated ? highlighted : null);
    this.legend.showIsolated(isolated);
    const { visibility } = network;
    const { legend } = this.colors;
    const hasCounts = legend.kind === "ramp" ? legend.missingCount : groups;
    this.legend.showCounts(
      groups && hasCounts && visibility ? countValues(groups, visibility.nodes) : null,
    );
    this.tableRows = selection
      ? { nodes: this.selectedNodes, noun: "selected node" }
      : { nodes: members, noun: isolated || network.visibility ? "matching node" : "node" };
    this.showTable(state.showTable);
  }

  private applyFilters(keptNode: number | null): void {
    const { network } = this;
    const { filters, timeFilter, hidesUnlinked } = this.state;
    const previous = network.visibility;
    const all = timeFilter ? [...filters, timeFilter] : filters;
    const visibility = computeVisibility(network, all, hidesUnlinked, keptNode);
    network.visibility = visibility;
    // A control ignores its own filter, so that it shows what widening that would add.
    const getMask: GetMask = (filter) => {
      const others = all.filter((other) => other !== filter);
      const isActive = filter.range || filter.included;
      const passed = isActive
        ? computeVisibility(network, others, hidesUnlinked, keptNode)
        : visibility;
      return filter.owner === "node" ? passed?.nodes : passed?.edges;
    };
    for (const control of [...this.filters.controls, this.timeSlider?.control])
      control?.showCounts(getMask);
    if (visibility || previous) this.sceneView.updateVisibility();
    const count = (mask: Uint8Array, noun: string) => formatCount(countSet(mask), noun);
    this.status.textContent = visibility
      ? `${count(visibility.nodes, "node")} · ${count(visibility.edges, "edge")} shown`
      : "";
  }

  private focusOn(nodes: number[]): void {
    const { positions, cameraController } = this.sceneView;
    const points = new Float32Array(3 * nodes.length);
    for (const [index, node] of nodes.entries())
      points.set(positions.subarray(3 * node, 3 * node + 3), 3 * index);
    cameraController.focusOn(points, this.findFreeArea());
    this.sceneView.redraw();
  }

  /** The larger of the uncovered areas beside the selection's card and below it. */
  private findFreeArea(): Area {
    const canvas = this.sceneView.overlay.getBoundingClientRect();
    const card = this.details.element.getBoundingClientRect();
    const dock = this.dock.getBoundingClientRect();
    const open = [this.legend.element, this.filters.element].find((panel) => panel.open);
    const left = open?.getBoundingClientRect().right ?? canvas.left;
    const bottom = dock.height ? dock.top : canvas.bottom;
    const createArea = (top: number, right: number): Area => ({
      x: left - canvas.left,
      y: top - canvas.top,
      width: Math.max(right - left, 1),
      height: Math.max(bottom - top, 1),
    });
    if (!card.width) return createArea(canvas.top, canvas.right);
    const [beside, below] = [
      createArea(canvas.top, card.left),
      createArea(card.bottom, canvas.right),
    ];
    return Math.min(beside.width, beside.height) >= Math.min(below.width, below.height)
      ? beside
      : below;
  }

  private colorBy(name: string | null): Coloring {
    this.colors = computeColoring(this.network, name);
    this.sceneView.setColors(this.colors.rgb);
    this.legend.showColors(this.colors);
    return this.colors;
  }

  private sizeBy(name: string | null): Sizing {
    this.sizes = computeSizing(this.network, name);
    this.sceneView.setSizes(this.sizes);
    this.legend.showSizes(this.sizes.key);
    return this.sizes;
  }

  private weighBy(name: string | null): void {
    this.state.weight = name;
    this.weighting = computeWeighting(this.network.getColumn("edge", name));
    this.sceneView.setWeighting(this.weighting);
    this.legend.showWidths(this.weighting?.key ?? []);
  }
}

function createInitialState(network: Network): ViewState {
  const numeric = network.columns.edge.filter(({ values }) => isNumeric(values));
  const weight = ["weight", "value"].flatMap((word) =>
    numeric.filter(({ name }) => name.toLowerCase() === word),
  );
  return {
    theme: null,
    showLabels: true,
    weight: weight[0]?.name ?? null,
    isolated: null,
    selection: null,
    filters: [],
    timeFilter: null,
    hidesUnlinked: false,
    showTable: false,
    sorting: null,
  };
}
