import { useEffect, useState } from "react";
import { describeError } from "../state/toasts";
import { requestJson, useConnection } from "./request";

interface FetchState<Data> {
  data?: Data;
  error?: string;
  /** The path that `data` came from. Old data stays visible while new data loads. */
  path?: string;
}

export function useFetch<Data>(path: string | null): FetchState<Data> {
  const [state, setState] = useState<FetchState<Data>>({});
  const online = useConnection((connection) => connection.state === "online");
  useEffect(() => {
    if (!path || !online) return;
    let isCurrent = true;
    requestJson<Data>("GET", path).then(
      (data) => isCurrent && setState({ data, path }),
      (error) => isCurrent && setState({ error: describeError(error), path }),
    );
    return () => {
      isCurrent = false;
    };
  }, [path, online]);
  return state;
}
