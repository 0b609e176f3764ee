"""The `BlockContext` of a flow's node: progress events, captured output and thread counts."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import polars as pl

import thinkgraph as tg
from thinkgraph.blocks.context import CURRENT_CONTEXT, BlockContext, collect_notes, note
from thinkgraph.flows.preloading import preload_modules
from thinkgraph.flows.printing import capture_stdout

MAX_PRINTED_LENGTH = 100_000
_MAX_CURVE_POINTS = 2000
_PROGRESS_INTERVAL_SECONDS = 0.05

# polars respects affinity masks and container quotas, which os.cpu_count() does not.
_CORE_COUNT = pl.thread_pool_size()
_active_contexts: set[BlockContext] = set()
_core_permits = threading.Semaphore(_CORE_COUNT)


@contextmanager
def activate_context(
    context: NodeContext | _ItemContext, preloads: list[str]
) -> Iterator[dict[str, None]]:
    """Run a block, or one item of its `spread`, under `context`, and yield its notes.

    Args:
        context: Receives the body's progress and printed text.
        preloads: Modules to import first. A cluster's worker has not done so yet.
    """
    preload_modules(preloads)
    token = CURRENT_CONTEXT.set(context)
    _active_contexts.add(context)
    try:
        with capture_stdout(context.record_output), collect_notes(propagate=False) as notes:
            yield notes
    finally:
        _active_contexts.discard(context)
        CURRENT_CONTEXT.reset(token)


class NodeContext(BlockContext):
    """The context of one run of one node.

    Args:
        workers: The run's limit on concurrent nodes, if it has one.
        preloads: Passed to `activate_context` for each item of a `spread`.
    """

    def __init__(self, workers: int | None, preloads: list[str]) -> None:
        self.printed = ""
        self._workers = workers or _CORE_COUNT
        self._preloads = preloads
        self._curve: list[dict[str, float]] = []
        self._sent_point_count = self._sent_text_length = 0
        self._next_progress_time = 0.0

    @property
    def curve(self) -> list[dict[str, float]]:
        """The reported points, downsampled to at most `_MAX_CURVE_POINTS`."""
        return self._curve[:: len(self._curve) // _MAX_CURVE_POINTS + 1]

    def progress(self, fraction: float | None, message: str, curve: dict[str, float]) -> None:
        if curve:
            self._curve.append({name: float(value) for name, value in curve.items()})
        if (now := time.monotonic()) >= self._next_progress_time:
            self._next_progress_time = now + _PROGRESS_INTERVAL_SECONDS
            points = self._curve[self._sent_point_count :]
            self._sent_point_count = len(self._curve)
            tg.progress(None if fraction is None else float(fraction), message, curve=points)

    def record_output(self, text: str) -> None:
        """Append `text` to `printed`, up to `MAX_PRINTED_LENGTH`, and emit each complete line."""
        if text and (capacity := MAX_PRINTED_LENGTH - len(self.printed)) > 0:
            self.printed += text if len(text) < capacity else f"{text[:capacity]}\n(truncated)\n"
            if self.printed.endswith("\n"):
                unsent = self.printed[self._sent_text_length :]
                self._sent_text_length = len(self.printed)
                tg.progress(printed=unsent)

    def threads(self) -> int:
        return max(1, _CORE_COUNT // max(1, len(_active_contexts)))

    def spread[Item, Result](
        self, work: Callable[[Item], Result], items: list[Item]
    ) -> list[Result]:
        concurrency = max(1, min(len(items), self._workers))
        thread_count = max(1, self.threads() // concurrency)
        _active_contexts.discard(self)
        try:
            results = tg.spread(partial(_run_item, work, thread_count, self._preloads), items)
        finally:
            _active_contexts.add(self)
        for _, notes, printed in results:
            for text in notes:
                note(text)
            self.record_output(printed)
        return [result for result, _, _ in results]


class _ItemContext(BlockContext):
    """An item already holds a core permit, so a nested `spread` is a serial loop."""

    def __init__(self, thread_count: int) -> None:
        self.printed: list[str] = []
        self.record_output = self.printed.append
        self._thread_count = thread_count

    def progress(self, fraction: float | None, message: str, curve: dict[str, float]) -> None:
        if tg.cancelled():
            raise tg.Cancelled

    def threads(self) -> int:
        return min(self._thread_count, _CORE_COUNT)


def _run_item[Item, Result](
    work: Callable[[Item], Result], thread_count: int, preloads: list[str], item: Item
) -> tuple[Result, list[str], str]:
    """Return the item's result, notes and printed text. At most one item runs on each core."""
    context = _ItemContext(thread_count)
    with _core_permits, activate_context(context, preloads) as notes:
        context.progress(0, "", {})
        return work(item), list(notes), "".join(context.printed)
