/** A layered (Sugiyama) layout in near-linear time: dagre needs seconds for 300 nodes. */

const SWEEP_COUNT = 6;
/** An edge that crosses at most this many columns gets a dummy vertex in each. */
const MAX_DUMMY_VERTICES = 4;
const DUMMY_HEIGHT = 30;

export interface Vertex {
  height: number;
  sources: Vertex[];
  targets: Vertex[];
  column: number;
  centerY: number;
}

export const createVertex = (height: number, column = 0): Vertex => ({
  height,
  column,
  sources: [],
  targets: [],
  centerY: 0,
});

export function addEdge(source: Vertex, target: Vertex) {
  source.targets.push(target);
  target.sources.push(source);
}

/** Sets each vertex's `column` and `centerY`, with at least `gap` between neighbors. */
export function layOutLayers(vertices: Vertex[], gap: number) {
  assignColumns(vertices);
  const columns: Vertex[][] = [];
  for (const vertex of [...vertices, ...vertices.flatMap(insertDummyVertices)]) {
    columns[vertex.column] ??= [];
    columns[vertex.column]?.push(vertex);
  }
  for (let sweep = 0; sweep < SWEEP_COUNT; sweep++) {
    const forward = sweep % 2 === 1;
    for (const column of (forward ? columns : columns.toReversed()).filter(Boolean)) {
      positionColumn(column, forward ? "sources" : "targets", gap);
    }
  }
}

function assignColumns(vertices: Vertex[]) {
  const inDegrees = new Map(vertices.map((vertex) => [vertex, vertex.sources.length]));
  const order: Vertex[] = [];
  // Vertices that no source vertex releases are on a cycle, which is broken at the first one.
  for (const seed of [...vertices.filter((vertex) => !vertex.sources.length), ...vertices]) {
    const ready = inDegrees.delete(seed) ? [seed] : [];
    for (const vertex of ready) {
      order.push(vertex);
      for (const target of vertex.targets) {
        const inDegree = inDegrees.get(target);
        if (!inDegree) continue;
        target.column = Math.max(target.column, vertex.column + 1);
        inDegrees.set(target, inDegree - 1);
        if (inDegree === 1 && inDegrees.delete(target)) ready.push(target);
      }
    }
  }
  // Move each vertex right, next to its nearest target, to shorten edges.
  for (const vertex of order.reverse()) {
    const later = vertex.targets
      .map(({ column }) => column)
      .filter((column) => column > vertex.column);
    if (later.length) vertex.column = Math.min(...later) - 1;
  }
}

/** Routes the long edges of `source` through dummy vertices, so that no node hides them. */
function insertDummyVertices(source: Vertex): Vertex[] {
  const dummies: Vertex[] = [];
  for (const target of [...source.targets]) {
    const span = target.column - source.column - 1;
    if (span < 1 || span > MAX_DUMMY_VERTICES) continue;
    while (dummies.length < span) {
      const dummy = createVertex(DUMMY_HEIGHT, source.column + dummies.length + 1);
      addEdge(dummies.at(-1) ?? source, dummy);
      dummies.push(dummy);
    }
    const last = dummies[span - 1] as Vertex;
    source.targets.splice(source.targets.indexOf(target), 1);
    target.sources[target.sources.indexOf(source)] = last;
    last.targets.push(target);
  }
  return dummies;
}

/** Moves each vertex as close to the mean of its neighbors as is possible without overlap. */
function positionColumn(column: Vertex[], side: "sources" | "targets", gap: number) {
  for (const vertex of column) {
    const neighbors = vertex[side];
    // Offset the source by its port index, so that wires do not cross.
    const getPreferredY = (other: Vertex) =>
      other.centerY + (side === "targets" ? other.sources.indexOf(vertex) : 0);
    if (neighbors.length)
      vertex.centerY =
        neighbors.reduce((sum, other) => sum + getPreferredY(other), 0) / neighbors.length;
  }
  column.sort((a, b) => a.centerY - b.centerY);
  // Pool adjacent violators: overlapping vertices form a run at their mean preferred position.
  const runs: { count: number; sum: number }[] = [];
  let totalHeight = 0;
  const offsets = column.map((vertex) => {
    const offset = totalHeight + vertex.height / 2;
    totalHeight += vertex.height + gap;
    let run = { count: 1, sum: vertex.centerY - offset };
    for (
      let last = runs.at(-1);
      last && last.sum / last.count > run.sum / run.count;
      last = runs.at(-1)
    ) {
      run = { count: run.count + last.count, sum: run.sum + last.sum };
      runs.pop();
    }
    runs.push(run);
    return offset;
  });
  const tops = runs.flatMap(({ count, sum }) => Array<number>(count).fill(sum / count));
  column.forEach((vertex, index) => {
    vertex.centerY = (tops[index] ?? 0) + (offsets[index] ?? 0);
  });
}
