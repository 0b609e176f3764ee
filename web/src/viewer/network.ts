import { type Cell, type Column, fromBase64, type Scene, type Values } from "./scene.ts";

export type Link = { other: number; outgoing: boolean; edge: number };
/** Masks that are 1 for each node and edge that passes the filters. */
export type Visibility = { nodes: Uint8Array; edges: Uint8Array };

/** A scene's nodes and edges, with an adjacency index. A node is its index in `ids`. */
export class Network {
  readonly count: number;
  readonly ids: string[];
  readonly directed: boolean;
  readonly edges: Uint32Array;
  readonly degrees: Uint32Array;
  /** The values of each node attribute, by name. */
  readonly attributes: Map<string, Values>;
  readonly columns: { node: Column[]; edge: Column[] };
  /** Links and neighbours follow only visible edges. Null if nothing is hidden. */
  visibility: Visibility | null = null;
  readonly labelName: string | null;
  private readonly labels: Values;
  /** The edge ends at node i are `ends[starts[i]]` up to `ends[starts[i + 1]]`. */
  private readonly starts: Uint32Array;
  private readonly ends: Uint32Array;

  constructor(scene: Scene) {
    this.count = scene.ids.length;
    this.ids = scene.ids;
    this.directed = scene.directed;
    this.edges = new Uint32Array(fromBase64(scene.edges));
    this.labelName = scene.label;
    this.labels = scene.attributes.find(({ name }) => name === scene.label)?.values ?? [];

    const degrees = new Uint32Array(this.count);
    for (const node of this.edges) degrees[node] = (degrees[node] ?? 0) + 1;
    this.degrees = degrees;
    this.columns = { node: [...scene.attributes], edge: scene.edgeAttributes ?? [] };
    if (!this.getColumn("node", "degree"))
      this.columns.node.push({ name: "degree", values: degrees });
    this.attributes = new Map(this.columns.node.map(({ name, values }) => [name, values]));
    this.starts = new Uint32Array(this.count + 1);
    degrees.forEach((degree, node) => {
      this.starts[node + 1] = (this.starts[node] ?? 0) + degree;
    });
    const next = this.starts.slice();
    this.ends = new Uint32Array(this.edges.length);
    this.edges.forEach((node, end) => {
      const offset = next[node] ?? 0;
      this.ends[offset] = end;
      next[node] = offset + 1;
    });
  }

  getLabel(node: number): string {
    return String(this.labels[node] ?? "") || (this.ids[node] ?? "");
  }

  getColumn(owner: "node" | "edge", name: string | null): Column | undefined {
    return this.columns[owner].find((column) => column.name === name);
  }

  /** The visible edges of `node`, with both ends of each self-loop if `includesLoops`. */
  getLinks(node: number, includesLoops = false): Link[] {
    const links: Link[] = [];
    const visible = this.visibility?.edges;
    for (let offset = this.starts[node] ?? 0; offset < (this.starts[node + 1] ?? 0); offset++) {
      const end = this.ends[offset] ?? 0;
      const [other, edge] = [this.edges[end ^ 1] ?? node, end >>> 1];
      if ((includesLoops || other !== node) && visible?.[edge] !== 0)
        links.push({ other, outgoing: end % 2 === 0, edge });
    }
    return links;
  }

  /** Each attribute of `edge` with its exact value, as in "weight 2.5, year 2020". */
  describeEdge(edge: number): string {
    return this.columns.edge
      .filter(({ values }) => values[edge] !== null)
      .map(({ name, values }) => `${name} ${values[edge]}`)
      .join(", ");
  }

  getNeighbours(node: number): number[] {
    return [...new Set(Array.from(this.getLinks(node), ({ other }) => other))];
  }
}

/** Lower case and without accents, for searching and sorting. */
export function normalizeText(text: string): string {
  return text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
}

/** Rounds numbers, for keys and labels. */
export function formatCell(cell: Cell | undefined): string {
  if (typeof cell !== "number" || Number.isInteger(cell)) return String(cell ?? "");
  return String(Number(Math.abs(cell) < 1000 ? cell.toPrecision(4) : cell.toFixed(1)));
}
