/** The controls that keep a node's shared params equal to those of its peers. */

import { create } from "zustand";
import { setParam } from "../flow/edits";
import { getIdentity } from "../flow/identity";
import {
  copySharedParams,
  findLinkedPeers,
  findMismatches,
  getDifferingParams,
  SHARED_PARAMS,
} from "../flow/targets";
import type { Flow, FlowNode } from "../flow/types";
import { findNode } from "../flow/wires";
import { getBlocks } from "../state/catalog";
import { editFlow, useDocument } from "../state/document";
import { Callout } from "../widgets/Callout";
import { formatLabel } from "../widgets/format";

/** The identity of the node whose edits the user has chosen not to share. */
const useUnlinked = create(() => ({ identity: null as string | null }));

const formatIds = (nodes: FlowNode[]) => nodes.map((node) => node.id).join(", ");

/** Sets a param and, if it is a shared one, sets it on the linked peers too. */
export function setLinkedParam(flow: Flow, id: string, name: string, value: unknown): Flow {
  const [node, changed] = [findNode(flow, id), setParam(flow, id, name, value)];
  if (!node || !SHARED_PARAMS.includes(name)) return changed;
  if (useUnlinked.getState().identity === getIdentity(node)) return changed;
  return copySharedParams(changed, getBlocks(), id, findLinkedPeers(flow, getBlocks(), node));
}

export function SharedParams({ node }: { node: FlowNode }) {
  const flow = useDocument((document) => document.flow);
  const isLinked = useUnlinked(({ identity }) => identity !== getIdentity(node));
  const linked = findLinkedPeers(flow, getBlocks(), node);
  const differing = findMismatches(flow, getBlocks()).get(node.id) ?? [];
  const names = new Set(differing.flatMap((other) => getDifferingParams(node, other, getBlocks())));

  function applyToOthers() {
    editFlow((current) => copySharedParams(current, getBlocks(), node.id, differing));
    useUnlinked.setState({ identity: null });
  }

  return (
    <>
      {differing.length > 0 && (
        <Callout tone="warning">
          <span>
            {[...names].map(formatLabel).join(" and ")} {names.size > 1 ? "differ" : "differs"} on{" "}
            {formatIds(differing)}, so the score does not describe the trained model.
          </span>
          <button type="button" onClick={applyToOthers}>
            Use these there too
          </button>
        </Callout>
      )}
      {linked.length > 0 && (
        <label className="row help">
          <input
            type="checkbox"
            checked={isLinked}
            onChange={() => useUnlinked.setState({ identity: isLinked ? getIdentity(node) : null })}
          />
          Use the same target and features on {formatIds(linked)}
        </label>
      )}
    </>
  );
}
