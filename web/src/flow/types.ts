/** A flow file. Edits copy objects whole, so fields that this page does not know survive. */

export type Point = [x: number, y: number];

export interface FlowNode {
  id: string;
  /** Read it with `getIdentity`. */
  identity?: string;
  block: string;
  params?: Record<string, unknown>;
  inputs?: Record<string, string | string[]>;
  at: Point;
  bypass?: boolean;
}

export interface Note {
  identity: string;
  text: string;
  at: Point;
  size?: Point;
}

export interface Group {
  identity: string;
  title: string;
  nodes: string[];
}

export interface Flow {
  format: number;
  identity?: string;
  title?: string;
  description?: string;
  nodes: FlowNode[];
  notes?: Note[];
  groups?: Group[];
}

type WithOptional<T, Key extends keyof T> = Omit<T, Key> & Partial<Pick<T, Key>>;

/** A flow as stored, in which positions and identities are optional. */
export type StoredFlow = Omit<Flow, "nodes" | "notes" | "groups"> & {
  nodes: WithOptional<FlowNode, "at">[];
  notes?: WithOptional<Note, "identity">[];
  groups?: WithOptional<Group, "identity">[];
};

export interface Endpoint {
  node: string;
  port: string;
}

export interface Wire {
  from: Endpoint;
  to: Endpoint;
}

export const EMPTY_FLOW: Flow = { format: 1, nodes: [] };
