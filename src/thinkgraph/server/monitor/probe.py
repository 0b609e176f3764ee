"""Observes every run of this process, and sends them to the server in batches.

A listener only appends to a bounded queue. One background thread does all the sending, so a slow
server delays no run.
"""

import atexit
import pickle
from collections import deque
from contextlib import suppress
from itertools import count, islice
from math import isfinite
from multiprocessing.connection import Connection
from threading import Lock, Thread, get_ident
from time import time
from traceback import format_exception_only
from typing import Any
from weakref import WeakKeyDictionary

from thinkgraph.engine.errors import RunCancelled, RunError
from thinkgraph.engine.planning.plan import Plan, get_plan
from thinkgraph.engine.planning.structure import get_function_name
from thinkgraph.engine.scheduler.core import RUN_OBSERVERS, RunControl
from thinkgraph.engine.tracing.analysis import Topology, describe_topology
from thinkgraph.engine.tracing.events import Event, Location
from thinkgraph.server.monitor.messages import (
    MAX_DEPTH,
    MAX_ENDED_RUNS,
    MAX_FAILED_RUNS,
    NodeUpdate,
    ProgressUpdate,
    RunUpdate,
)
from thinkgraph.server.monitor.previews import (
    MAX_PREVIEW_LENGTH,
    format_preview,
    format_traceback,
    truncate_text,
)

MAX_QUEUED_EVENTS = 100_000
"""Beyond this many in one run, those of nested nodes are dropped, except failures."""
_BATCH_SECONDS = 0.1
_EXIT_TIMEOUT_SECONDS = 10
_STATES = {"started": "running"} | {
    kind: kind for kind in ("retrying", "finished", "failed", "skipped", "cancelled")
}
_topologies: WeakKeyDictionary[Plan, Topology] = WeakKeyDictionary()
_pickled_topologies: WeakKeyDictionary[Plan, bytes] = WeakKeyDictionary()


class RunProbe:
    """The observer of one run. It holds no value and no exception, only their texts."""

    def __init__(self, probe: Probe, run_id: int, plan: Plan, control: RunControl) -> None:
        self.run_id = run_id
        self.control: RunControl | None = control
        self.is_announced = False
        self._probe, self._name, self._start_time = probe, get_function_name(plan.graph), time()
        if (topology := _topologies.get(plan)) is None:
            topology = _topologies[plan] = describe_topology(plan)
        self._topology: Topology | None = topology
        self._max_queued_count = MAX_QUEUED_EVENTS + 2 * len(plan.order)
        self._updates: deque[NodeUpdate] = deque()
        self._progress: dict[tuple[str, ...], ProgressUpdate] = {}
        self._outcome: tuple[str, float, str] | None = None
        self._dropped_count = 0

    def handle_event(self, event: Event) -> None:
        node, parent, topology = event.node, event._parent, None
        state = _STATES.get(event.kind)
        if parent is None:
            segments: tuple[str, ...] = (node.name,)
        else:
            limit = self._max_queued_count * (2 if state == "failed" else 1)
            if len(self._updates) >= limit or _is_too_deep(parent):
                self._dropped_count += 1
                return
            segments = Location(node, parent, event._label).segments
            if not node.spec.is_anonymous:
                topology = _pickle_topology(get_plan(node.graph))
        if state is None:
            self._progress[segments] = segments, *_describe_progress(event)
            return
        preview, seconds = "", event.seconds
        traceback = "" if event.error is None else format_traceback(event.error)
        if state == "finished":
            state, preview = "cached" if event.cached else state, format_preview(event._value)
            if event.error is not None:  # `seconds` covers only `on_error`, not the failed attempt.
                state, seconds = "fallback", 0.0
        worker = get_ident() if event.worker is None else event.worker
        details = preview, traceback, event.cache_miss_reason, node.spec.bodies is not None
        self._updates.append((segments, topology, state, event.time, seconds, worker, *details))

    def handle_end(self, error: BaseException | None) -> None:
        state, text = "finished", ""
        if error is not None:
            state = "cancelled" if isinstance(error, RunCancelled | KeyboardInterrupt) else "failed"
            text = (
                str(error) if isinstance(error, RunError) else "".join(format_exception_only(error))
            )
        self._outcome, self.control = (state, time(), truncate_text(text, MAX_PREVIEW_LENGTH)), None
        self._probe.end_run(self, state == "failed")

    def take_update(self) -> RunUpdate:
        """Return what has happened since the last call."""
        control, outcome = self.control, self._outcome  # Read first: no event follows the outcome.
        is_suspended = control is not None and control.is_suspended
        state, end_time, error = outcome or ("suspended" if is_suspended else "running", None, "")
        progress = [self._progress.popitem()[1] for _ in range(len(self._progress))]
        nodes = [self._updates.popleft() for _ in range(len(self._updates))]
        topology, self._topology = self._topology, None
        header = self.run_id, self._name, state, self._start_time, end_time
        return RunUpdate(*header, topology, nodes, progress, error, self._dropped_count)


def _is_too_deep(location: Location | None) -> bool:
    for _ in range(MAX_DEPTH):
        if location is None:
            return False
        location = location.parent
    return True


def _pickle_topology(plan: Plan) -> bytes:
    if (pickled := _pickled_topologies.get(plan)) is None:
        pickled = _pickled_topologies[plan] = pickle.dumps(describe_topology(plan))
    return pickled


def _describe_progress(event: Event) -> tuple[float | None, str]:
    if event.kind != "progress":
        return None, f"{event.kind}: {format_preview(event._value)}"
    parts = [event.message if type(event.message) is str else format_preview(event.message)]
    for name, value in islice(event.extra.items(), 4):
        parts.append(
            f"{name} {f'{value:.4g}' if isinstance(value, float) else format_preview(value)}"
        )
    fraction = None
    with suppress(TypeError, ValueError):
        if event.fraction is not None and isfinite(event.fraction):
            fraction = float(event.fraction)
    return fraction, truncate_text(" · ".join(filter(None, parts)), MAX_PREVIEW_LENGTH)


class Probe:
    """Sends this process's runs over `connection`, and applies the commands that it receives."""

    def __init__(self, connection: Connection[Any, Any]) -> None:
        self._connection = connection
        self._lock = Lock()
        self._run_ids = count(1)
        self._active: dict[int, RunProbe] = {}
        # Runs that began and ended since the last batch. The server would evict the older ones.
        self._ended: deque[RunProbe] = deque(maxlen=MAX_ENDED_RUNS)
        self._failed: deque[RunProbe] = deque(maxlen=MAX_FAILED_RUNS)
        self._is_exiting = False
        self._thread = Thread(target=self._serve, name="thinkgraph-watch", daemon=True)

    def start(self) -> None:
        """Observe runs until the process exits or the server stops."""
        RUN_OBSERVERS.append(self.observe_run)
        atexit.register(self._flush_at_exit)
        self._thread.start()

    def observe_run(self, plan: Plan, control: RunControl) -> RunProbe:
        run = RunProbe(self, next(self._run_ids), plan, control)
        with self._lock:
            self._active[run.run_id] = run
        return run

    def end_run(self, run: RunProbe, has_failed: bool) -> None:
        with self._lock:
            if not run.is_announced:
                del self._active[run.run_id]
                (self._failed if has_failed else self._ended).append(run)

    def send_batch(self) -> None:
        with self._lock:
            runs = [*self._active.values(), *self._ended, *self._failed]
            self._ended.clear()
            self._failed.clear()
            for run in runs:
                run.is_announced = True
        updates = [run.take_update() for run in sorted(runs, key=lambda run: run.run_id)]
        with self._lock:
            for update in updates:
                if update.end_time is not None:
                    self._active.pop(update.run_id, None)
        if updates:
            self._connection.send(updates)

    def _serve(self) -> None:
        try:
            while not self._is_exiting:
                if self._connection.poll(_BATCH_SECONDS):
                    self._apply_command(*self._connection.recv())
                self.send_batch()
            self.send_batch()
        except EOFError, OSError:  # The server has stopped. The script continues unobserved.
            RUN_OBSERVERS.remove(self.observe_run)
            for run_id in list(self._active):
                self._apply_command(run_id, "resume")

    def _apply_command(self, run_id: int, command: str) -> None:
        if (run := self._active.get(run_id)) and (control := run.control):
            # It may call the script's own listener, which must not block this thread.
            Thread(target=getattr(control, command), daemon=True).start()

    def _flush_at_exit(self) -> None:
        self._is_exiting = True
        self._thread.join(_EXIT_TIMEOUT_SECONDS)
