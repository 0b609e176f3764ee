"""The timeline of a run. Consecutive inline calls are stored as columns, and expanded on demand."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import repeat
from typing import Any, NamedTuple

from thinkgraph.engine.planning.structure import Node
from thinkgraph.engine.tracing.events import Location

type Record = tuple[Node[Any], Location | None, object, str, float, float, int | str]
"""A span as recorded: node, parent, label, state, start time, end time and worker."""
type _Block = Callable[[], Iterable[Record]]

_MAX_NESTED_SPANS = 100_000  # A loop may be endless.


class Span(NamedTuple):
    """One attempt at one node. Times are seconds since the run's first node started."""

    node: Node[Any]
    path: str
    state: str
    """One of "finished", "failed", "retried" and "cancelled"."""
    start_time: float
    end_time: float
    worker: int | str


class SpanRecorder:
    """Collects records and cache lookups. The scheduler's lock guards it."""

    def __init__(self) -> None:
        self.cache_lookups: dict[Node[Any], bool] = {}
        self._top_level: list[Record | _Block] = []
        self._nested: deque[tuple[int, Record | _Block]] = deque()
        self._nested_count = 0

    def add_cache_lookup(self, node: Node[Any], is_hit: bool) -> None:
        if not is_hit:
            self.cache_lookups[node] = False
        self.cache_lookups.setdefault(node, True)

    def add(self, record: Record) -> None:
        if record[1] is None:
            self._top_level.append(record)
        else:
            self._add_nested(1, record)

    def add_nodes(
        self,
        nodes: Sequence[Node[Any]],
        indices: Sequence[int],
        parent: Location | None,
        label: object,
        stamps: list[float],
        worker: int | str,
    ) -> None:
        """Record that the nodes at `indices` finished in turn, between consecutive `stamps`."""

        def expand() -> Iterator[Record]:
            for index, start, end in zip(indices, stamps, stamps[1:], strict=False):
                yield nodes[index], parent, label, "finished", start, end, worker

        if parent is None:
            self._top_level.append(expand)
        else:
            self._add_nested(len(indices), expand)

    def add_items(
        self,
        location: Location,
        labels: Sequence[int],
        start_times: list[float],
        end_times: list[float],
        worker: int | str,
    ) -> None:
        """Record that the node at `location` finished once for each of `labels`."""
        constants = repeat(location.node), repeat(location.parent)
        columns = *constants, labels, repeat("finished"), start_times, end_times, repeat(worker)
        self._add_nested(len(labels), lambda: zip(*columns, strict=False))

    def iter_top_level_records(self) -> Iterator[Record]:
        return _expand_blocks(self._top_level.copy())

    def get_records(self) -> list[Record]:
        """Return all records, by start time."""
        nested = list(_expand_blocks(entry for _, entry in self._nested.copy()))
        records = [*self.iter_top_level_records(), *nested[-_MAX_NESTED_SPANS:]]
        return sorted(records, key=lambda record: record[4])

    def get_spans(self) -> list[Span]:
        records = self.get_records()
        zero = records[0][4] if records else 0.0
        return [
            Span(node, Location(node, parent, label).path, state, start - zero, end - zero, worker)
            for node, parent, label, state, start, end, worker in records
        ]

    def _add_nested(self, count: int, entry: Record | _Block) -> None:
        if count:
            self._nested.append((count, entry))
            self._nested_count += count
            while self._nested_count - self._nested[0][0] >= _MAX_NESTED_SPANS:
                self._nested_count -= self._nested.popleft()[0]


def _expand_blocks(entries: Iterable[Record | _Block]) -> Iterator[Record]:
    for entry in entries:
        if isinstance(entry, tuple):
            yield entry
        else:
            yield from entry()
