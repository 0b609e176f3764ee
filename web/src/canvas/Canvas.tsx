import {
  type Edge,
  type Node,
  type NodeChangeset,
  ReactFlow,
  type ReactFlowProps,
  ReactFlowProvider,
  useReactFlow,
  type Viewport,
} from "@xyflow/react";
import { type DragEvent, type MouseEvent, useCallback, useMemo, useRef, useState } from "react";
import { CANVAS_MENU, SELECTION_MENU } from "../commands/commands";
import { openItem } from "../commands/editing";
import { getBoxes, NODE_SIZE } from "../flow/geometry";
import { getBlocks, useCatalog } from "../state/catalog";
import { endUndoStep, getFlow, useDocument } from "../state/document";
import { setOverlay } from "../state/overlay";
import { setSelection, useSelection } from "../state/selection";
import { showMenu } from "../widgets/Menu";
import { GroupNode, NoteNode } from "./Annotations";
import { addNode, NODE_DRAG_TYPE } from "./addNode";
import { BlockNode } from "./BlockNode";
import { BlockSearch } from "./BlockSearch";
import { CanvasControls } from "./CanvasControls";
import { applyMoves, applySelection } from "./changes";
import { createElementBuilder } from "./elements";
import { OverviewWires } from "./OverviewWires";
import {
  getInitialViewport,
  MIN_ZOOM,
  toFlowPoint,
  trackZoom,
  useZoomedOut,
  view,
} from "./viewport";
import { wiringProps } from "./wiring";
import "@xyflow/react/dist/base.css";
import "./canvas.css";
import "./nodes.css";

/** Up to this many nodes, all stay in the DOM, so that the Tab key reaches them. */
const VIRTUALIZATION_THRESHOLD = 150;

const NO_EDGES: Edge[] = [];

type PointerLike = Pick<MouseEvent, "clientX" | "clientY" | "preventDefault">;

const getScreenPoint = (event: PointerLike) => ({ x: event.clientX, y: event.clientY });

function showSelectionMenu(event: PointerLike, { id }: { id: string }) {
  event.preventDefault();
  if (!useSelection.getState().ids.has(id)) setSelection([id]);
  showMenu("Selection", getScreenPoint(event), SELECTION_MENU);
}

const STATIC_PROPS: ReactFlowProps = {
  ...wiringProps,
  id: "canvas",
  "aria-label": "Canvas",
  tabIndex: -1,
  nodeTypes: { block: BlockNode, note: NoteNode, frame: GroupNode },
  minZoom: MIN_ZOOM,
  onViewportChange: trackZoom,
  deleteKeyCode: null,
  multiSelectionKeyCode: ["Shift", "Control", "Meta"],
  zoomOnDoubleClick: false,
  // Wires are chosen by keyboard in a node's window, so Tab need not stop at each.
  edgesFocusable: false,
  ariaLabelConfig: {
    "node.a11yDescription.default":
      "Enter opens it. Space selects it; then the arrow keys move it and Delete removes it.",
  },

  onEdgesChange: applySelection,
  onNodeDragStart: endUndoStep,
  onNodeDragStop: endUndoStep,
  onNodeDoubleClick: (_, { id }) => openItem(id),
  onNodeContextMenu: showSelectionMenu,
  onEdgeContextMenu: showSelectionMenu,
  onPaneContextMenu(event) {
    event.preventDefault();
    showMenu("Canvas", getScreenPoint(event), CANVAS_MENU);
  },
  onDoubleClick(event) {
    const onPane = (event.target as Element).matches(".react-flow__pane");
    if (onPane) setOverlay(<BlockSearch at={getScreenPoint(event)} />);
  },
  onPointerMove(event) {
    view.pointer = getScreenPoint(event);
  },
  onPointerLeave() {
    // A context menu covers the canvas, and its commands still need the pointer position.
    if (!document.querySelector("dialog[open]")) view.pointer = null;
  },
  onDragOver: (event) => event.preventDefault(),
  onDrop(event: DragEvent) {
    const text = event.dataTransfer.getData(NODE_DRAG_TYPE);
    const [x, y] = toFlowPoint(getScreenPoint(event));
    if (text) addNode(JSON.parse(text), [x - NODE_SIZE.width / 2, y - NODE_SIZE.head / 2]);
  },
};

export function Canvas() {
  const [initialViewport, setInitialViewport] = useState<Viewport>();
  const measure = useCallback((container: HTMLElement | null) => {
    if (!container) return;
    const viewport = getInitialViewport(getBoxes(getFlow(), getBlocks()), container);
    trackZoom(viewport);
    setInitialViewport(viewport);
  }, []);
  return (
    <div className="canvas-container" ref={measure}>
      <ReactFlowProvider>
        {initialViewport && <Graph initialViewport={initialViewport} />}
      </ReactFlowProvider>
    </div>
  );
}

function Graph({ initialViewport }: { initialViewport: Viewport }) {
  const flow = useDocument((open) => open.flow);
  const blocks = useCatalog((catalog) => catalog.blocks);
  const selection = useSelection((state) => state.ids);
  const [buildElements] = useState(createElementBuilder);
  const { nodes, edges } = useMemo(
    () => buildElements(flow, blocks, selection),
    [buildElements, flow, blocks, selection],
  );
  const large = nodes.length > VIRTUALIZATION_THRESHOLD;
  const overview = useZoomedOut() && large;
  view.canvas = useReactFlow();
  const latest = useRef<Node[]>(nodes);
  latest.current = nodes;
  const onNodesChange = useCallback((changes: NodeChangeset) => {
    applySelection(changes);
    applyMoves(changes, latest.current);
  }, []);
  return (
    <ReactFlow
      {...STATIC_PROPS}
      nodes={nodes}
      edges={overview ? NO_EDGES : edges}
      defaultViewport={initialViewport}
      onlyRenderVisibleElements={large}
      onNodesChange={onNodesChange}
    >
      {overview && <OverviewWires nodes={nodes} edges={edges} />}
      <CanvasControls empty={!nodes.length} overview={overview} />
    </ReactFlow>
  );
}
