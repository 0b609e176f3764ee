/** What the viewer draws, as `thinkgraph.layout.viewer.scene` makes it. */

export type Cell = string | number | boolean | null;
export type Point = [number, number, number];
/** `shift` is the target's offset from its default position on the screen, in pixels. */
export type Viewpoint = { eye: Point; target: Point; shift?: [number, number] };
export type Values = ArrayLike<Cell> & Iterable<Cell>;
export type Column = {
  name: string;
  values: Values;
  /** For dates: milliseconds since 1970, UTC. */
  times?: (number | null)[];
  /** Why values that look like dates have no `times`. */
  note?: string;
};

export type Direction = "both" | "out" | "in";
export type Selection =
  | { kind: "node"; node: number; hops: number; direction: Direction }
  | { kind: "nodes"; nodes: number[] }
  /** `length` names the edge attribute to minimize. Null counts hops. */
  | { kind: "path"; source: number; target: number; direction: Direction; length: string | null };

export type Filter = {
  owner: "node" | "edge";
  name: string;
  /** Inclusive bounds on numbers or times. */
  range?: [number, number] | undefined;
  /** Whether missing values pass `range`. */
  keepsMissing?: boolean;
  /** The categories that pass. By default all do. */
  included?: Cell[] | undefined;
};
export type Sorting = { column: number; descending: boolean };

/** What the user has set, besides the colour, size and viewpoint. */
export type ViewState = {
  theme: "light" | "dark" | null;
  showLabels: boolean;
  /** The edge attribute that sets the edges' widths. */
  weight: string | null;
  isolated: { value: Cell } | null;
  selection: Selection | null;
  filters: Filter[];
  timeFilter: Filter | null;
  hidesUnlinked: boolean;
  showTable: boolean;
  sorting: Sorting | null;
};

export type Scene = {
  title: string;
  dim: 2 | 3;
  directed: boolean;
  ids: string[];
  /** Base64 of three float32 for each node. */
  positions: string;
  /** Base64 of two uint32 for each edge: indices into `ids`. */
  edges: string;
  attributes: Column[];
  edgeAttributes?: Column[];
  /** The layout method, and a sentence on why it was chosen. */
  method?: string | null;
  explanation?: string | null;
  /** The attributes that colour, size and name the nodes at first. */
  color: string | null;
  size: string | null;
  label: string | null;
  /** The camera's position when the page was saved. */
  viewpoint?: Viewpoint | undefined;
  state?: ViewState;
};

export function fromBase64(text: string): ArrayBuffer {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let offset = 0; offset < bytes.length; offset++) bytes[offset] = binary.charCodeAt(offset);
  return bytes.buffer;
}

export function toBase64(numbers: Float32Array): string {
  const bytes = new Uint8Array(numbers.buffer);
  const chunks: string[] = [];
  for (let offset = 0; offset < bytes.length; offset += 8192) {
    chunks.push(String.fromCharCode(...bytes.subarray(offset, offset + 8192)));
  }
  return btoa(chunks.join(""));
}
