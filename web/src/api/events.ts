import { getErrorStatus, loadToken, token, useConnection } from "./request";
import { api } from "./routes";
import type { ServerEvent } from "./types";

const RETRY_MS = 1000;
/** Events are batched, so that a run of many quick nodes causes few renders. */
const BATCH_MS = 25;

interface EventHandlers {
  onEvents(events: ServerEvent[]): void;
  onDisconnected(): void;
  onConnected(isReconnect: boolean): void;
}

/** Subscribes to the server's events, and reconnects when needed. Returns the unsubscriber. */
export function subscribeToEvents({
  onEvents,
  onDisconnected,
  onConnected,
}: EventHandlers): () => void {
  let socket: WebSocket | undefined;
  let batch: ServerEvent[] = [];
  let closed = false;
  let rejectedToken = "";

  function flush() {
    if (!closed && batch.length) onEvents(batch);
    batch = [];
  }

  function connect() {
    if (closed) return;
    const address = new URL(`/api/events?token=${encodeURIComponent(token)}`, location.href);
    socket = new WebSocket(address.href.replace(/^http/, "ws"));
    socket.onopen = () => {
      if (closed) return socket?.close();
      const isReconnect = useConnection.getState().state !== "online";
      useConnection.setState({ state: "online" });
      onConnected(isReconnect);
    };
    socket.onmessage = ({ data }) => {
      if (batch.push(JSON.parse(data)) === 1) setTimeout(flush, BATCH_MS);
    };
    socket.onclose = () => {
      if (closed) return;
      flush();
      if (useConnection.getState().state === "online") useConnection.setState({ state: "offline" });
      onDisconnected();
      retry();
    };
  }

  // A WebSocket cannot distinguish a rejected token from a stopped server, so probe by HTTP.
  function retry() {
    if (!closed) setTimeout(probe, RETRY_MS);
  }

  function probe() {
    loadToken();
    if (token === rejectedToken) return retry();
    const sentToken = token;
    api.flows().then(connect, (error) => {
      if (getErrorStatus(error) === 401) rejectedToken = sentToken;
      retry();
    });
  }

  connect();
  return () => {
    closed = true;
    if (socket?.readyState === WebSocket.OPEN) socket.close();
  };
}
