"""Reads a file that `Run.save_trace` wrote."""

import json
import pickle
from math import isfinite
from pathlib import Path
from typing import Any

from thinkgraph.engine.tracing.analysis import Topology
from thinkgraph.server.monitor.messages import MAX_DEPTH, NodeUpdate, RunUpdate
from thinkgraph.server.monitor.run_store import RunStore

MAX_TRACE_BYTES = 256 * 2**20
_STATES = {"retried": "retrying"} | {state: state for state in ("finished", "failed", "cancelled")}


class TraceError(Exception):
    """The file is not a trace. The message names the cause."""


def read_trace(path: Path) -> RunStore:
    """Return a store with the run in the file at `path`.

    A trace without the key `thinkgraph` has a node for each span name, and no edges.

    Raises:
        TraceError: The file is unreadable, too large or not a trace.
    """
    store = RunStore(path.name, is_trace=True)
    try:
        if path.stat().st_size > MAX_TRACE_BYTES:
            raise TraceError(f"{path} is larger than the limit of {MAX_TRACE_BYTES >> 20} MiB.")
        store.apply_update(_parse_trace(json.loads(path.read_bytes()), path.stem))
    except OSError as error:
        raise TraceError(f"cannot read {path}: {error.strerror}.") from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else error
        raise TraceError(f"{path} is not a trace that Run.save_trace wrote: {cause}.") from None
    return store


def _parse_trace(document: Any, default_name: str) -> RunUpdate:
    if not isinstance(document, dict):
        raise TypeError("expected a JSON object")
    events, metadata = document["traceEvents"], document.get("thinkgraph", {})
    workers = {
        e["tid"]: str(e["args"]["name"])
        for e in events
        if e["name"] == "thread_name" and e["ph"] == "M"
    }
    spans = [event for event in events if event["ph"] == "X"]
    names = list(dict.fromkeys(span["name"] for span in spans))
    graphs = metadata.get("graphs") or [{"names": names, "predecessors": [[]] * len(names)}]
    topologies = [_parse_topology(graph) for graph in graphs]
    pickled = [pickle.dumps(topology) for topology in topologies]
    ordered: list[tuple[tuple[float, int, int], NodeUpdate]] = []
    for number, span in enumerate(spans):
        args, start, seconds = span["args"], span["ts"] / 1e6, span["dur"] / 1e6
        if not (isfinite(start + seconds) and seconds >= 0):
            raise ValueError(f"span {span['name']!r} has an invalid ts or dur")
        segments = tuple(map(str, args.get("segments") or [span["name"]]))
        state = _STATES[args["state"]]
        state = "cached" if state == "finished" and args.get("cached") else state
        if len(segments) <= 2 * MAX_DEPTH:
            node = segments, pickled[args["graph"]] if "graph" in args else None
            details = workers[span["tid"]], "", "", None, False
            ordered.append(((start, number, 0), (*node, "running", start, 0, *details)))
            end = start + seconds
            ordered.append(((end, number, 1), (*node, state, end, seconds, *details)))
    ordered.sort(key=lambda pair: pair[0])
    nodes = [update for _, update in ordered]
    states = {update[0]: update[2] for update in nodes if len(update[0]) == 1}.values()
    default_state = "finished" if metadata.get("complete", True) else "cancelled"
    state = next((each for each in ("failed", "cancelled") if each in states), default_state)
    name, end_time = str(metadata.get("name", default_name)), nodes[-1][3] if nodes else 0.0
    return RunUpdate(1, name, state, 0.0, end_time, topologies[0], nodes, [])


def _parse_topology(graph: Any) -> Topology:
    topology = Topology(list(map(str, graph["names"])), graph["predecessors"])
    if not len({*topology.names}) == len(topology.names) == len(topology.predecessors):
        raise ValueError("a graph needs distinct names, and a list of predecessors for each")
    for position, others in enumerate(topology.predecessors):
        if not all(type(other) is int and 0 <= other < position for other in others):
            raise ValueError(
                f"a predecessor of {topology.names[position]!r} is not an earlier node"
            )
    return topology
