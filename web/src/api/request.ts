import { create } from "zustand";
import { serializeJson } from "./json";

/** Whether the server is reachable and accepts the token. */
export const useConnection = create<{ state: "online" | "offline" | "unauthorized" }>(() => ({
  state: "online",
}));

export class ApiError extends Error {
  /** The HTTP status, or 0 where the server could not be reached. */
  status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

export const getErrorStatus = (error: unknown) => (error instanceof ApiError ? error.status : null);

export let token = "";

/** Each server start has a new token, which the tab it opens shares through localStorage. */
export function loadToken() {
  token = localStorage.getItem("token") ?? "";
}

/** Moves the token from the URL to localStorage, to keep it out of bookmarks and screenshots. */
export function storeTokenFromUrl() {
  const urlToken = new URLSearchParams(location.search).get("token");
  if (urlToken) {
    localStorage.setItem("token", urlToken);
    history.replaceState(null, "", location.pathname + location.hash);
  }
  loadToken();
  if (!token) useConnection.setState({ state: "unauthorized" });
}

function throwUnreachable(): never {
  throw new ApiError(0, "The studio's server cannot be reached.");
}

export async function request(method: string, path: string, body?: unknown): Promise<Response> {
  const isBinary = body === undefined || body instanceof Blob;
  const response = await fetch(`/api/${path}`, {
    method,
    headers: {
      Authorization: `Bearer ${token}`,
      "Content-Type": isBinary ? "application/octet-stream" : "application/json",
    },
    body: isBinary ? body : serializeJson(body),
  }).catch(throwUnreachable);
  if (response.ok) return response;
  if (response.status === 401) useConnection.setState({ state: "unauthorized" });
  const { detail } = await response.json().catch(() => ({}));
  const fallback = `The server responded with ${response.status} ${response.statusText}.`;
  throw new ApiError(response.status, typeof detail === "string" ? detail : fallback);
}

export async function requestJson<Data>(
  method: string,
  path: string,
  body?: unknown,
  parse: (text: string) => Data = JSON.parse,
): Promise<Data> {
  return parse(await (await request(method, path, body)).text().catch(throwUnreachable));
}
