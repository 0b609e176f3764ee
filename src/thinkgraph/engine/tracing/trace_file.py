"""A run's timeline in the Trace Event format of Perfetto and Chrome.

The key `thinkgraph`, which those ignore, holds the graph's name and the topology of each graph.
The first is the run's. A nested span has the `segments` of its path, and its graph's index.
"""

import json
from heapq import heappop, heappush
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from thinkgraph.engine.planning.plan import Plan, get_plan
from thinkgraph.engine.planning.structure import Structure, get_function_name
from thinkgraph.engine.tracing.analysis import describe_topology
from thinkgraph.engine.tracing.events import Location
from thinkgraph.engine.tracing.spans import SpanRecorder


def save_trace(
    plan: Plan, recorder: SpanRecorder, path: str | PathLike[str], is_complete: bool
) -> None:
    """Write the spans in `recorder`, of a run of `plan`, to `path`, atomically.

    `is_complete` is false if the run stopped before all of its nodes had ended.
    """
    path = Path(path)
    events, nested_graphs = _create_trace_events(recorder)
    topologies = [
        describe_topology(each)._asdict() for each in (plan, *map(get_plan, nested_graphs))
    ]
    metadata = {
        "name": get_function_name(plan.graph),
        "graphs": topologies,
        "complete": is_complete,
    }
    with TemporaryDirectory(prefix=".trace-", dir=path.parent) as directory:
        temporary_file = Path(directory, path.name)
        temporary_file.write_text(
            json.dumps({"traceEvents": events, "thinkgraph": metadata}), encoding="utf-8"
        )
        temporary_file.replace(path)


def _create_trace_events(recorder: SpanRecorder) -> tuple[list[dict[str, Any]], list[Structure]]:
    """Spans of one worker that overlap, as coroutines do, go on further tracks."""
    events: list[dict[str, Any]] = []
    tracks_by_worker: dict[str, list[tuple[float, int]]] = {}
    threads: dict[int, int] = {}
    track_count = 0
    graph_indices: dict[Structure, int] = {}
    for span, (node, parent, label, *_) in zip(
        recorder.get_spans(), recorder.get_records(), strict=True
    ):
        location = Location(node, parent, label)
        args: dict[str, Any] = {"state": span.state}
        if parent is not None:
            args["segments"] = location.segments
            if not node.spec.is_anonymous:
                args["graph"] = graph_indices.setdefault(node.graph, len(graph_indices) + 1)
        if recorder.cache_lookups.get(location.owner):
            args["cached"] = True
        if span.node.spec.bodies is not None:
            worker = "control nodes"
        elif isinstance(span.worker, int):
            worker = f"thread {threads.setdefault(span.worker, len(threads) + 1)}"
        else:
            worker = span.worker
        tracks = tracks_by_worker.setdefault(worker, [])
        if tracks and tracks[0][0] <= span.start_time:
            track = heappop(tracks)[1]
        else:
            track = track_count = track_count + 1
            events.append(
                {"ph": "M", "name": "thread_name", "pid": 1, "tid": track, "args": {"name": worker}}
            )
        heappush(tracks, (span.end_time, track))
        events.append(
            {
                "ph": "X",
                "name": span.path,
                "pid": 1,
                "tid": track,
                "ts": span.start_time * 1e6,
                "dur": (span.end_time - span.start_time) * 1e6,
                "args": args,
            }
        )
    return events, list(graph_indices)
