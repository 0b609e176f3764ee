"""One run as a tree of entries: nodes, and the items, rounds or arms of control nodes."""

import pickle
from collections import Counter
from functools import lru_cache
from itertools import count, takewhile
from typing import Any

from thinkgraph.engine.tracing.analysis import Topology, find_longest_chain
from thinkgraph.server.monitor.messages import NodeUpdate, RunUpdate

MAX_NESTED_ENTRIES = 100_000
"""Later nested nodes are counted, and are listed only if they fail."""
_MAX_EXTRA_FAILURES = 1000
_MAX_ATTEMPTS = 100
_ACTIVE_STATES = ("running", "retrying")
_OPEN_STATES = ("waiting", *_ACTIVE_STATES)

type Attempt = list[Any]
"""Start and end in seconds since the run began, worker, and state. The end is None if running."""

_load_topology = lru_cache(16)(pickle.loads)


class Entry:
    """A node of the tree. `counts` holds the states of its children, even of unlisted ones."""

    state = "waiting"
    version = 0
    sources: tuple[int, ...] = ()
    attempts: tuple[Attempt, ...] = ()
    fraction: float | None = None
    message = preview = traceback = ""
    cache_miss_reason: str | None = None
    children: dict[str, Entry] | None = None
    counts: Counter[str]
    has_events = is_critical = False
    topology: Topology | None = None

    def __init__(self, entry_id: int, parent: Entry | None, name: str, is_listed: bool) -> None:
        self.id, self.parent, self.name, self.is_listed = entry_id, parent, name, is_listed

    def to_json(self) -> dict[str, Any]:
        """Return the fields that the page draws. Those with a default value are left out."""
        row = {"id": self.id, "name": self.name, "state": self.state}
        if self.parent is not None:
            row["parent"] = self.parent.id
        if self.children is not None:
            row["counts"], row["isGraph"] = +self.counts, self.topology is not None
        if self.sources:
            row["sources"] = self.sources
        if self.attempts:
            row["attempts"] = self.attempts
        if self.is_critical:
            row["isCritical"] = True
        if self.state == "running" and (self.message or self.fraction is not None):
            row["fraction"], row["message"] = self.fraction, self.message
        return row


class RunTree:
    """A run's state. Each change has a version, so that a page fetches only what is new."""

    def __init__(self, update: RunUpdate) -> None:
        assert update.topology is not None
        self.header = update._replace(topology=None, nodes=[], progress=[])
        self.entries: dict[int, Entry] = {}  # The listed ones, by version.
        self.version = self.unlisted_count = self._extra_failure_count = 0
        self._ids = count()
        self._thread_names: dict[int, str] = {}
        self._max_entries = MAX_NESTED_ENTRIES + len(update.topology.names)
        self.root = Entry(next(self._ids), None, update.name, is_listed=True)
        self.root.has_events = True
        self._add_graph(self.root, update.topology)

    def apply_update(self, update: RunUpdate) -> None:
        for node_update in update.nodes:
            self._apply_node_update(node_update)
        for segments, fraction, message in update.progress:
            entry: Entry | None = self.root
            for segment in segments:
                entry = entry.children.get(segment) if entry and entry.children else None
            if entry is not None:
                entry.fraction = entry.fraction if fraction is None else fraction
                entry.message = message
                self._mark_changed(entry)
        self.header = update._replace(topology=None, nodes=[], progress=[])
        if update.end_time is not None:
            self._close_children(self.root, update.end_time - update.start_time)

    def get_summary(self) -> dict[str, Any]:
        header = self.header
        return {
            "id": header.run_id,
            "name": header.name,
            "state": header.state,
            "startTime": header.start_time,
            "endTime": header.end_time,
            "error": header.error,
            "counts": +self.root.counts,
            "version": self.version,
            "unlistedCount": self.unlisted_count,
            "droppedEventCount": header.dropped_event_count,
        }

    def get_changes(self, since: int) -> list[dict[str, Any]]:
        """Return the entries that have changed after version `since`."""
        changed = takewhile(lambda entry: entry.version > since, reversed(self.entries.values()))
        return [entry.to_json() for entry in changed]

    def _mark_changed(self, entry: Entry) -> None:
        if entry.is_listed:
            self.version = entry.version = self.version + 1
            self.entries.pop(entry.id, None)
            self.entries[entry.id] = entry

    def _add_child(self, parent: Entry, name: str, is_listed: bool) -> Entry:
        if parent.children is None:
            parent.children, parent.counts = {}, Counter()
        entry = parent.children[name] = Entry(next(self._ids), parent, name, is_listed)
        parent.counts["waiting"] += 1
        self.unlisted_count += not is_listed
        self._mark_changed(entry)
        return entry

    def _add_graph(self, parent: Entry, topology: Topology) -> None:
        is_listed = parent.is_listed and len(self.entries) <= self._max_entries
        parent.topology, parent.children, parent.counts = topology, {}, Counter()
        entries = [self._add_child(parent, name, is_listed) for name in topology.names]
        for entry, positions in zip(entries, topology.predecessors, strict=True):
            entry.sources = tuple([entries[position].id for position in positions])
        self._mark_changed(parent)

    def _get_entry(self, segments: tuple[str, ...], topology: bytes | None) -> Entry:
        entry = self.root
        for depth, segment in enumerate(segments, 1):
            if topology is not None and depth == len(segments) and entry.children is None:
                self._add_graph(entry, _load_topology(topology))
            child = entry.children.get(segment) if entry.children else None
            is_listed = entry.is_listed and len(self.entries) <= self._max_entries
            entry = child or self._add_child(entry, segment, is_listed)
        return entry

    def _apply_node_update(self, update: NodeUpdate) -> None:
        segments, topology, state, time, seconds, worker = update[:6]
        preview, traceback, miss_reason, is_control = update[6:]
        entry, time = self._get_entry(segments, topology), time - self.header.start_time
        entry.has_events = True
        if isinstance(worker, int):
            name = f"thread {len(self._thread_names) + 1}"
            worker = self._thread_names.setdefault(worker, name)
        if state == "running":
            entry.fraction, entry.message, entry.is_critical = None, "", False
            entry.attempts = (*entry.attempts[1 - _MAX_ATTEMPTS :], [time, None, worker, state])
        elif entry.attempts and entry.state == "running":
            # The event's time includes the transfer of a remote result, and `seconds` does not.
            start = time - seconds if seconds and not is_control else entry.attempts[-1][0]
            if state == "fallback":  # The event's worker is that of `on_error`.
                worker = entry.attempts[-1][2]
            entry.attempts = (*entry.attempts[:-1], [start, time, worker, state])
        elif seconds:
            entry.attempts = (*entry.attempts, [time - seconds, time, worker, state])
        if preview:
            entry.preview = preview
        if traceback:
            entry.traceback = traceback
        if miss_reason is not None:
            entry.cache_miss_reason = miss_reason
        if state == "failed" and not entry.is_listed:
            self._list_failure(entry)
        self._set_state(entry, state, time)

    def _list_failure(self, entry: Entry) -> None:
        self._extra_failure_count += 1
        while self._extra_failure_count <= _MAX_EXTRA_FAILURES and not entry.is_listed:
            assert entry.parent is not None
            entry.is_listed = True
            self.unlisted_count -= 1
            self._mark_changed(entry)
            entry = entry.parent

    def _set_state(self, entry: Entry, state: str, time: float) -> None:
        parent = entry.parent
        assert parent is not None
        assert parent.children is not None
        if state not in _OPEN_STATES:
            if entry.children:
                self._close_children(entry, time)
            if not entry.is_listed and parent.topology is None:
                parent.children.pop(entry.name, None)
        parent.counts[entry.state] -= 1
        parent.counts[state] += 1
        entry.state = state
        self._mark_changed(entry)
        self._mark_changed(parent)
        if not parent.has_events:
            self._derive_state(parent, time)

    def _derive_state(self, item: Entry, time: float) -> None:
        """An item whose body is a graph has no events: its state follows from its nodes'."""
        counts, state = item.counts, "running"
        if item.topology is not None and not any(counts[each] for each in _OPEN_STATES):
            state = next((each for each in ("failed", "cancelled") if counts[each]), "finished")
        start = item.attempts[0][0] if item.attempts else time
        end = None
        if state != "running":
            started = [child for child in (item.children or {}).values() if child.attempts]
            end = max([child.attempts[-1][1] for child in started], default=time)
        item.attempts = ([start, end, None, state],)
        if state != item.state:
            self._set_state(item, state, time)

    def _close_children(self, parent: Entry, time: float) -> None:
        """End the children whose last event was lost, and mark the critical path among them."""
        children = list((parent.children or {}).values())
        for child in children:
            if child.children and not child.has_events and child.state in _OPEN_STATES:
                self._close_children(child, time)
            if child.state in _OPEN_STATES:
                state = "skipped" if child.state == "waiting" else "cancelled"
                if child.attempts and child.attempts[-1][1] is None:
                    start, _, worker, _ = child.attempts[-1]
                    child.attempts = (*child.attempts[:-1], [start, time, worker, state])
                child.has_events = True
                self._set_state(child, state, time)
        if parent.is_listed and parent.topology is not None:
            timed = {child.id: child for child in children if child.attempts}
            seconds = {key: c.attempts[-1][1] - c.attempts[-1][0] for key, c in timed.items()}
            for key in find_longest_chain(seconds, lambda key: timed[key].sources):
                timed[key].is_critical = True
                self._mark_changed(timed[key])
