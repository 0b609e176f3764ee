"""The result of a run: its values and its timeline."""

from os import PathLike
from typing import Any, overload

from thinkgraph.engine.planning.plan import Plan
from thinkgraph.engine.planning.structure import Node, NodeOrName
from thinkgraph.engine.tracing.spans import Record, Span, SpanRecorder
from thinkgraph.engine.values import SKIPPED, resolve_value


class Run:
    """`run[node]` or `run["name"]` is the value of a node that the run kept, or a `KeyError`."""

    __slots__ = ("_is_complete", "_last_records", "_plan", "_timeline", "_values")

    def __init__(
        self,
        plan: Plan,
        values: list[Any],
        timeline: SpanRecorder | tuple[list[float], int],
        is_complete: bool,
    ) -> None:
        self._plan = plan
        self._values = values
        self._timeline = timeline  # Of a run that was never interrupted: its stamps and thread.
        self._is_complete = is_complete
        self._last_records: dict[int, Record] | None = None

    @overload
    def __getitem__[Value](self, node: Node[Value]) -> Value: ...

    @overload
    def __getitem__(self, node: str) -> Any: ...

    def __getitem__(self, node: NodeOrName) -> Any:
        node = self._plan.graph[node]
        if not self._has_value(node):
            raise KeyError(f'node "{node.name}" has no value here: {self._explain_absence(node)}')
        value = self._values[node.index]
        return (
            value if self._is_complete and type(self._timeline) is tuple else resolve_value(value)
        )

    def __contains__(self, node: NodeOrName) -> bool:
        """Return whether `run[node]` has a value."""
        return self._has_value(self._plan.graph[node])

    __iter__ = None

    @property
    def outputs(self) -> dict[str, Any]:
        """The kept values, by name."""
        nodes = (self._plan.nodes[index] for index in sorted(self._plan.kept))
        return {node.name: self[node] for node in nodes if self._has_value(node)}

    def state(self, node: NodeOrName) -> str:
        """Return "finished", "failed", "cancelled" or, if `node` did not run, "skipped"."""
        record = self._get_last_records().get(self._plan.graph[node].index)
        return "skipped" if record is None else record[3].replace("retried", "cancelled")

    @property
    def times(self) -> dict[Node[Any], float]:
        """The seconds that each node took, in its last attempt."""
        return {node: end - start for node, *_, start, end, _ in self._get_last_records().values()}

    @property
    def spans(self) -> list[Span]:
        """Every attempt at a node, by start time. Of nested nodes, the last 100,000."""
        return self._get_recorder().get_spans()

    @property
    def cache_hits(self) -> set[Node[Any]]:
        """The nodes, nested ones too, whose every call was answered from the cache."""
        return {node for node, is_hit in self._get_recorder().cache_lookups.items() if is_hit}

    def critical_path(self) -> list[Node[Any]]:
        """Return the chain of nodes with the greatest total time."""
        from thinkgraph.engine.tracing.analysis import find_longest_path

        return find_longest_path(self._plan, self.times)

    def save_trace(self, path: str | PathLike[str]) -> None:
        """Write a timeline to `path`, for `thinkgraph watch` or ui.perfetto.dev."""
        from thinkgraph.engine.tracing.trace_file import save_trace

        save_trace(self._plan, self._get_recorder(), path, self._is_complete)

    def __repr__(self) -> str:
        return f"<Run: {len(self._get_last_records())} of {len(self._plan.order)} nodes ran>"

    def _repr_svg_(self) -> str | None:
        from thinkgraph.engine.tracing.svg import render_svg

        return render_svg(self._plan, self.state, self.times)

    def _has_value(self, node: Node[Any]) -> bool:
        if node.index not in self._plan.kept or self._values[node.index] is SKIPPED:
            return False
        return self._is_complete or node.index in self._plan.given or self.state(node) == "finished"

    def _explain_absence(self, node: Node[Any]) -> str:
        if node.index >= len(self._plan.nodes):
            return "it was added after the run"
        if node.index not in self._plan.kept:
            return "the run did not keep it. Name it in outputs=[...]"
        return "it failed" if (state := self.state(node)) == "failed" else f"it was {state}"

    def _get_recorder(self) -> SpanRecorder:
        if isinstance(timeline := self._timeline, SpanRecorder):
            return timeline
        recorder = SpanRecorder()
        recorder.add_nodes(self._plan.nodes, self._plan.order, None, None, *timeline)
        return recorder

    def _get_last_records(self) -> dict[int, Record]:
        if self._last_records is None:
            records = self._get_recorder().iter_top_level_records()
            self._last_records = {record[0].index: record for record in records}
        return self._last_records
