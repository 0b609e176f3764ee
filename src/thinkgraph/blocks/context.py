"""The calls through which a running block reports to its run and uses the run's cores."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class BlockContext:
    """Implements the functions below for a direct call from Python. A flow's run subclasses it."""

    def progress(self, fraction: float | None, message: str, curve: dict[str, float]) -> None:
        pass

    def note(self, text: str) -> None:
        pass

    def threads(self) -> int:
        return os.process_cpu_count() or 1

    def spread[Item, Result](
        self, work: Callable[[Item], Result], items: list[Item]
    ) -> list[Result]:
        return [work(item) for item in items]


DEFAULT_CONTEXT = BlockContext()
CURRENT_CONTEXT: ContextVar[BlockContext] = ContextVar("block_context", default=DEFAULT_CONTEXT)
_COLLECTED_NOTES: ContextVar[dict[str, None] | None] = ContextVar("collected_notes", default=None)


def progress(fraction: float | None = None, message: str = "", **curve: float) -> None:
    """Report the block's progress, and stop the block here if the run was cancelled.

    Args:
        fraction: The completed share of the work, from 0 to 1, if known.
        message: The text beside the progress bar.
        curve: A point for the node's live curve, such as `loss=0.3`.

    Raises:
        thinkgraph.Cancelled: The run was cancelled.
    """
    CURRENT_CONTEXT.get().progress(fraction, message, curve)


def note(text: str) -> None:
    """Tell the user what the block decided, on its node and in its result's `notes`.

    Args:
        text: A sentence. Duplicates are shown once.
    """
    if (notes := _COLLECTED_NOTES.get()) is not None:
        notes[text] = None
    CURRENT_CONTEXT.get().note(text)


def threads() -> int:
    """Return the number of threads that a native call may use if it starts now."""
    return CURRENT_CONTEXT.get().threads()


def spread[Item, Result](work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Map over independent items, such as folds, on the run's free cores or its cluster.

    Progress is reported as items finish. Outside a flow this is a serial loop.

    Args:
        work: The function to call with each item. Any error that it raises propagates.
        items: Its arguments.

    Returns:
        The results, in the order of `items`.
    """
    return CURRENT_CONTEXT.get().spread(work, list(items))


@contextmanager
def collect_notes(propagate: bool = True) -> Iterator[dict[str, None]]:
    """Yield an ordered set that receives each `note` of the body.

    Args:
        propagate: Whether an enclosing `collect_notes` receives them too.
    """
    enclosing = _COLLECTED_NOTES.get()
    notes: dict[str, None] = {}
    token = _COLLECTED_NOTES.set(notes)
    try:
        yield notes
    finally:
        _COLLECTED_NOTES.reset(token)
        if propagate and enclosing is not None:
            enclosing.update(notes)


def log_notes(source: str, notes: Iterable[str]) -> None:
    """Send `notes` to the logger "thinkgraph", unless a run or an enclosing block received them.

    Args:
        source: The name of the block or method that made them.
        notes: What `collect_notes` collected.
    """
    if CURRENT_CONTEXT.get() is DEFAULT_CONTEXT and _COLLECTED_NOTES.get() is None:
        for text in notes:
            logging.getLogger("thinkgraph").warning("%s: %s", source, text)
