import type { Block } from "../api/types";
import type { Endpoint, Wire } from "../flow/types";

/** A wire that is being dragged, and is connected at one end only. */
export interface PendingWire {
  end: Endpoint;
  side: "inputs" | "outputs";
  type?: string;
}

export const completeWire = ({ end, side }: PendingWire, other: Endpoint): Wire =>
  side === "outputs" ? { from: end, to: other } : { from: other, to: end };

export const getCompatiblePorts = ({ side, type }: PendingWire, block?: Block) =>
  block?.[side === "outputs" ? "inputs" : "outputs"].filter((port) => port.type === type) ?? [];
