/** Stable identities, which survive renames and reordering. Flow files need not have them. */

import { dequal } from "dequal";
import type { Flow, FlowNode, StoredFlow } from "./types";

type Item = { identity?: string };
type NodeName = Pick<FlowNode, "id" | "identity">;

export const createIdentity = () => crypto.randomUUID().slice(-12);

/** A node's identity defaults to its id, so that files store it only where the two differ. */
export const getIdentity = (node: NodeName) => node.identity ?? node.id;

const indexes = new WeakMap<FlowNode[], Map<string, FlowNode>>();

export function findByIdentity({ nodes }: Flow, identity: string): FlowNode | undefined {
  if (!indexes.has(nodes))
    indexes.set(nodes, new Map(nodes.map((node) => [getIdentity(node), node])));
  return indexes.get(nodes)?.get(identity);
}

/** Returns `node` with the given id and identity. */
export function withName<Node extends NodeName>(node: Node, id: string, identity: string): Node {
  const stored = identity === id ? undefined : identity;
  if (node.id === id && node.identity === stored) return node;
  const { identity: _, ...fields } = node;
  return (stored === undefined ? { ...fields, id } : { ...fields, id, identity }) as Node;
}

/** Returns the new id of each node of `before` that has another id in `after`. */
export function findRenames(before: Flow, after: Flow): Map<string, string> {
  const renames = new Map<string, string>();
  for (const [index, node] of before.nodes.entries()) {
    const other = after.nodes[index];
    if (node.id === other?.id && node.identity === other.identity) continue;
    const id = findByIdentity(after, getIdentity(node))?.id ?? node.id;
    if (id !== node.id) renames.set(node.id, id);
  }
  return renames;
}

/**
 * Returns a unique identity for each of `items`.
 *
 * An item keeps its own. One that has none, or a copy of another's, inherits that of an unclaimed
 * item of `previous` with the same match key. Earlier `matchKeys` take precedence.
 */
function resolveIdentities<T extends Item>(
  items: T[],
  previous: (T & Required<Item>)[],
  matchKeys: ((item: T) => unknown)[],
  getDefault: (item: T) => string,
): string[] {
  const resolved = new Map<T, string>();
  const claimed = new Set<string>();
  function claim(item: T, identity?: string) {
    if (identity === undefined || resolved.has(item) || claimed.has(identity)) return;
    resolved.set(item, identity);
    claimed.add(identity);
  }
  const previousByIdentity = new Map(previous.map((item) => [item.identity, item]));
  // A line copied in a text editor repeats an identity. The original keeps it.
  const isOriginal = (item: T) => {
    const old = previousByIdentity.get(item.identity ?? "");
    return old && dequal(matchKeys[0]?.(old), matchKeys[0]?.(item));
  };
  for (const item of [...items.filter(isOriginal), ...items]) {
    // The field is free-form in files that predate it.
    if (typeof item.identity === "string") claim(item, item.identity);
  }
  for (const getKey of matchKeys) {
    const serializeKey = (item: T) => JSON.stringify(getKey(item));
    const unclaimed = previous.filter((item) => !claimed.has(item.identity));
    const candidates = Map.groupBy(unclaimed, serializeKey);
    for (const item of items) {
      const key = resolved.has(item) ? undefined : serializeKey(item);
      if (key) claim(item, candidates.get(key)?.shift()?.identity);
    }
  }
  const suffixes = new Map<string, number>();
  for (const item of items.filter((item) => !resolved.has(item))) {
    const stem = getDefault(item);
    claim(item, stem);
    while (!resolved.has(item)) {
      suffixes.set(stem, (suffixes.get(stem) ?? 1) + 1);
      claim(item, `${stem}~${suffixes.get(stem)}`);
    }
  }
  return items.map((item) => resolved.get(item) as string);
}

/** FNV-1a. Tabs that open the same file must derive the same identities. */
function hashText(text: string): string {
  let hash = 0x811c9dc5;
  for (const character of text) hash = Math.imul(hash ^ character.charCodeAt(0), 0x01000193);
  return (hash >>> 0).toString(16);
}

function identifyAnnotations<T extends Item>(
  items: T[],
  previous: (T & Required<Item>)[] = [],
  ...fields: [keyof T, keyof T]
) {
  const getContent = (item: T) => fields.map((field) => item[field]);
  const matchKeys = [getContent, ...fields.map((field) => (item: T) => item[field])];
  const getDefault = (item: T) => hashText(getContent(item).join());
  const identities = resolveIdentities(items, previous, matchKeys, getDefault);
  return items.map((item, index) => ({ ...item, identity: identities[index] as string }));
}

export type IdentifiedFlow = Omit<Flow, "nodes"> & Pick<StoredFlow, "nodes">;

/** Gives all items of a file an identity, consistent with `previous`, an earlier version of it. */
export function assignIdentities(stored: StoredFlow, previous?: Flow): IdentifiedFlow {
  const identities = resolveIdentities<StoredFlow["nodes"][number]>(
    stored.nodes,
    previous?.nodes.map((node) => ({ ...node, identity: getIdentity(node) })) ?? [],
    [(node) => node.id, (node) => node.at && [node.block, node.at]],
    (node) => node.id,
  );
  const { notes, groups, ...fields } = stored;
  return {
    ...fields,
    nodes: stored.nodes.map((node, index) => withName(node, node.id, identities[index] as string)),
    ...(notes && { notes: identifyAnnotations(notes, previous?.notes, "text", "at") }),
    ...(groups && { groups: identifyAnnotations(groups, previous?.groups, "title", "nodes") }),
  };
}
