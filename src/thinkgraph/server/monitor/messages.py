"""What the script's process sends to the server."""

from typing import NamedTuple

from thinkgraph.engine.tracing.analysis import Topology

MAX_ENDED_RUNS = 200
MAX_FAILED_RUNS = 50
"""Failed runs are kept apart, so that later successes do not evict them."""
MAX_DEPTH = 32

type NodeUpdate = tuple[
    tuple[str, ...], bytes | None, str, float, float, int | str | None, str, str, str | None, bool
]
"""A node's new state, as a plain tuple, which is the fastest to pickle.

It holds the segments of the path, the pickled `Topology` of a nested node's graph, the state, the
time, the seconds taken, the worker, the preview, the traceback, the reason for a cache miss, and
whether the node is a control node.
"""
type ProgressUpdate = tuple[tuple[str, ...], float | None, str]
"""The segments of a node's path, its fraction and its message."""


class RunUpdate(NamedTuple):
    """What has happened to a run since its last update. Only its first has `topology`."""

    run_id: int
    name: str
    state: str
    start_time: float
    end_time: float | None
    topology: Topology | None
    nodes: list[NodeUpdate]
    progress: list[ProgressUpdate]
    error: str = ""
    dropped_event_count: int = 0
