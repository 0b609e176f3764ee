import { renameNodes } from "../flow/edits";
import { findByIdentity, getIdentity } from "../flow/identity";
import { findNode } from "../flow/wires";
import { editFlow, getFlow } from "../state/document";
import { setOverlay } from "../state/overlay";
import { elementId, setSelection } from "../state/selection";
import { NameDialog } from "../widgets/NameDialog";

export function renameNode(id: string) {
  const identity = getIdentity(findNode(getFlow(), id) ?? { id });
  function rename(name: string) {
    // Another tab may have renamed the node while the dialog was open.
    const node = findByIdentity(getFlow(), identity);
    if (!node) throw new Error(`The node ${id} was removed outside this tab.`);
    if (name.includes(".")) throw new Error("A node's name cannot contain a dot.");
    if (findNode(getFlow(), name)) throw new Error(`There is already a node named ${name}.`);
    editFlow((flow) => renameNodes(flow, new Map([[node.id, name]])));
    setSelection([elementId.node(name)]);
  }
  setOverlay(<NameDialog title="Rename node" name={id} onName={rename} />);
}
