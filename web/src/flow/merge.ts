import { dequal } from "dequal";
import { findUniqueName, removeNodes, renameNodes, withCollection } from "./edits";
import { getIdentity } from "./identity";
import type { Flow, FlowNode, Group, Note } from "./types";
import { findNode, formatEndpoint, getIncomingWires, getOwnField } from "./wires";

type Fields = Record<string, unknown>;
type Versions<T> = [base: T, mine: T, theirs: T];

const isFields = (value: unknown): value is Fields =>
  typeof value === "object" && value !== null && !Array.isArray(value);

const mapVersions = <T, U>(versions: Versions<T>, change: (version: T) => U) =>
  versions.map(change) as Versions<U>;

/**
 * Three-way merge, which matches nodes, notes and groups by identity.
 *
 * Where both sides changed a field, `winner` decides and `conflicts` has the field's path.
 */
export function mergeFlows(
  base: Flow,
  mine: Flow,
  theirs: Flow,
  winner: "mine" | "theirs" = "mine",
): { flow: Flow; conflicts: string[] } {
  const conflicts = new Set<string>();

  function resolveConflict<T>(ours: T, other: T, path: string[]): T {
    conflicts.add(path.filter((name) => name !== "params").join("."));
    return winner === "mine" ? ours : other;
  }

  function mergeValues([old, ours, other]: Versions<unknown>, path: string[]): unknown {
    if (dequal(other, old) || dequal(other, ours)) return ours;
    if (dequal(ours, old)) return other;
    // The members of a group, and the wires of a port that takes many.
    const isSet = path.length === 2 ? path[1] === "nodes" : path[1] === "inputs";
    if (isSet && Array.isArray(ours) && Array.isArray(other))
      return mergeSets([[old ?? []].flat(), ours, other]);
    // Files omit empty `params` and `inputs`, so at that depth absent means empty.
    const absent = path.length === 2 ? {} : undefined;
    const [a = path.length > 1 ? {} : undefined, b = absent, c = absent] = [old, ours, other];
    if (isFields(a) && isFields(b) && isFields(c)) return mergeFields([a, b, c], path);
    return resolveConflict(ours, other, path);
  }

  function mergeFields(versions: Versions<Fields>, path: string[]): Fields {
    const entries = Object.keys({ ...versions[1], ...versions[2] }).map((name) => {
      const values = mapVersions(versions, (fields) => getOwnField(fields, name));
      return [name, mergeValues(values, [...path, name])];
    });
    return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
  }

  function mergeItems<T>(
    lists: Versions<T[]>,
    getKey: (item: T) => string,
    mergeItem: (versions: Versions<T | undefined>, key: string) => unknown,
  ): T[] {
    const maps = mapVersions(lists, (list) => new Map(list.map((item) => [getKey(item), item])));
    const [old, ours, other] = mapVersions(maps, (map) => [...map.keys()]);
    // The order comes from the side that changed it, so that an external edit is not rewritten.
    const keys = new Set(dequal(ours, old) ? [...other, ...ours] : [...ours, ...other]);
    return [...keys].flatMap((key) => {
      const versions = mapVersions(maps, (map) => map.get(key));
      return (mergeItem(versions, key) as T | undefined) ?? [];
    });
  }

  const flows = unifyNames([base, mine, theirs], (versions, name) =>
    mergeValues(versions, [name, "id"]),
  );
  const newSources = new Set(flows.slice(1).flatMap((flow) => getNewSources(flows[0], flow)));
  const removedSources: string[] = [];
  const nodes = mergeItems<FlowNode>(
    mapVersions(flows, (flow) => flow.nodes),
    (node) => node.id,
    (versions, id) => {
      const [, ours, other] = versions;
      if (!versions[0] || !ours === !other || !newSources.has(id))
        return mergeValues(versions, [id]);
      // One side removed the node, and the other drew a wire from it.
      const kept = resolveConflict(ours, other, [id]);
      if (!kept) removedSources.push(id);
      return kept;
    },
  );
  const otherFields = mapVersions(flows, ({ nodes, notes, groups, ...fields }): Fields => fields);
  let flow = { ...mergeFields(otherFields, []), nodes } as Flow;
  for (const list of ["notes", "groups"] as const) {
    const items = mergeItems<Note | Group>(
      mapVersions(flows, (version) => version[list] ?? []),
      (item) => item.identity,
      (versions) => mergeValues(versions, [list.slice(0, -1)]),
    );
    flow = withCollection(flow, list, items);
  }
  if (removedSources.length) flow = removeNodes(flow, removedSources);
  return { flow, conflicts: [...conflicts] };
}

function mergeSets<T>([old, ours, other]: Versions<T[]>): T[] {
  const isKept = (item: T) => !old.includes(item) || (ours.includes(item) && other.includes(item));
  return [...new Set([...ours, ...other])].filter(isKept);
}

/** Returns the nodes from which `flow` has a wire that `base` lacks. */
function getNewSources(base: Flow, flow: Flow): string[] {
  return flow.nodes.flatMap((node) => {
    const old = findNode(base, node.id);
    if (old?.inputs === node.inputs) return [];
    const known = old ? getIncomingWires(old).map(({ from }) => formatEndpoint(from)) : [];
    return getIncomingWires(node).flatMap(({ from }) =>
      known.includes(formatEndpoint(from)) || !findNode(flow, from.node) ? [] : from.node,
    );
  });
}

/** Renames nodes and their wires, so that each identity has one distinct id in all versions. */
function unifyNames(
  flows: Versions<Flow>,
  mergeName: (versions: Versions<string>, name: string) => unknown,
): Versions<Flow> {
  const [old, ours, other] = mapVersions(
    flows,
    (flow) => new Map(flow.nodes.map((node) => [getIdentity(node), node.id])),
  );
  const isRemoved = (key: string) => old.has(key) && !(ours.has(key) && other.has(key));
  const requests = [...new Set([...other.keys(), ...ours.keys(), ...old.keys()])].map((key) => {
    const first = (old.get(key) ?? other.get(key) ?? ours.get(key)) as string;
    const name = mergeName(
      [first, ours.get(key) ?? first, other.get(key) ?? first],
      first,
    ) as string;
    // Where two nodes request one name, the file's node keeps it, and a removed node comes last.
    return { key, name, rank: isRemoved(key) ? 2 : Number(name !== other.get(key)) };
  });
  const names = new Map<string, string>();
  const assigned = new Set<string>();
  const isTaken = (name: string) =>
    assigned.has(name) || flows.some((flow) => findNode(flow, name));
  for (const { key, name } of requests.sort((a, b) => a.rank - b.rank)) {
    const uniqueName = assigned.has(name) ? findUniqueName(name.slice(0, 90), isTaken) : name;
    names.set(key, uniqueName);
    assigned.add(uniqueName);
  }
  return mapVersions(flows, (flow) => {
    const renames = flow.nodes
      .map((node) => [node.id, names.get(getIdentity(node)) as string] as const)
      .filter(([id, name]) => id !== name);
    return renames.length ? renameNodes(flow, new Map(renames)) : flow;
  });
}
