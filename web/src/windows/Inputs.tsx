import { X } from "lucide-react";
import type { Port } from "../api/types";
import { connect, disconnect } from "../flow/edits";
import type { FlowNode } from "../flow/types";
import { formatEndpoint, getSources, parseEndpoint, validateWire } from "../flow/wires";
import { getBlocks } from "../state/catalog";
import { editFlow, getFlow } from "../state/document";
import { useReports } from "../state/reports";
import { showToast } from "../state/toasts";
import { getTypeTint } from "../widgets/appearance";
import { IconButton } from "../widgets/IconButton";
import { Select } from "./Select";

/** A select for each input port, which allows wiring by keyboard. */
export function Inputs({ node, ports }: { node: FlowNode; ports: Port[] }) {
  // Re-render when nodes are added or removed, but not when they move.
  useReports(({ reports }) => [...reports.keys()].join());
  return (
    <section className="inputs-form">
      <h3>Inputs</h3>
      {ports.map((port) => (
        <Input key={port.name} node={node} port={port} />
      ))}
    </section>
  );
}

function Input({ node, port }: { node: FlowNode; port: Port }) {
  const [flow, blocks] = [getFlow(), getBlocks()];
  const wired = getSources(node, port.name);
  const toWire = (text: string) => ({
    from: parseEndpoint(text),
    to: { node: node.id, port: port.name },
  });
  const sources = flow.nodes
    .filter((other) => other.id !== node.id)
    .flatMap((other) =>
      (blocks.get(other.block)?.outputs ?? [])
        .filter((output) => output.type === port.type)
        .map((output) => formatEndpoint({ node: other.id, port: output.name })),
    );
  const options = sources.map((text) => ({ value: text as unknown, label: text }));
  const removeWires = (texts: string[]) =>
    editFlow((now) => texts.map(toWire).reduce(disconnect, now));

  function choose(text: unknown) {
    if (typeof text !== "string") return removeWires(wired);
    const reason = validateWire(getFlow(), blocks, toWire(text));
    if (reason) showToast(reason, "error");
    else editFlow((now) => connect(now, blocks, toWire(text)));
  }

  return (
    <div className="input-row" style={getTypeTint(port.type)} title={port.help}>
      <span className="dot">{port.name.replaceAll("_", " ")}</span>
      <div>
        {port.many &&
          wired.map((text) => (
            <div key={text} className="row">
              <span className="spacer">{text}</span>
              <IconButton icon={X} label={`Unwire ${text}`} onClick={() => removeWires([text])} />
            </div>
          ))}
        <Select
          aria-label={`Input ${port.name}`}
          prompt="Add a wire…"
          value={port.many ? null : wired[0]}
          options={port.many ? options : [{ value: null, label: "Not wired" }, ...options]}
          onChoose={choose}
        />
      </div>
    </div>
  );
}
