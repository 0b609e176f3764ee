"""The functions through which a node's code communicates with its run."""

import threading
from collections.abc import Callable, Iterable
from collections.abc import Set as AbstractSet
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from os import PathLike, fsdecode
from typing import Any, Protocol

from thinkgraph.engine.errors import Cancelled
from thinkgraph.engine.threads import register_fork_handler

LIFE_CYCLE_KINDS = frozenset({"started", "finished", "failed", "skipped", "cancelled"})
_BUILT_IN_KINDS = LIFE_CYCLE_KINDS | {"retrying", "progress"}


class WaitResource(threading.Condition):
    """The condition of a rendezvous, or of a channel and its subscribers, and who may use it.

    Once a node has used a channel, a thread that is older than the channel, and has neither
    created nor used it, is assumed to be unrelated, as those of a notebook's kernel are.
    """

    def __init__(self) -> None:
        super().__init__()
        self._older_threads = set(threading.enumerate()) - {threading.current_thread()}
        self.unrelated_threads: set[threading.Thread] = set()

    def record_transfer(self, is_by_node: bool) -> None:
        self._older_threads.discard(threading.current_thread())
        if is_by_node:
            self.unrelated_threads = self._older_threads


class Wait:
    """A blocking call on a channel or rendezvous.

    Attributes:
        resource: The same object for a channel and all its subscribers.
        is_ready: Returns whether the call can proceed.
        wake: Makes the blocked thread test `is_ready`, `error` and cancellation again.
        timeout: The seconds after which the call raises `TimeoutError`, or None.
        error: Set by the scheduler if the call can never proceed.
    """

    def __init__(
        self,
        resource: WaitResource,
        is_ready: Callable[[], object],
        wake: Callable[[], object],
        timeout: float | None,
    ) -> None:
        self.resource = resource
        self.is_ready = is_ready
        self.wake = wake
        self.timeout = timeout
        self.is_blocked = True
        self.error: Exception | None = None


class Tracker(Protocol):
    """Records the dependencies of one cached call while it is entered."""

    def __enter__(self) -> object: ...

    def __exit__(self, *exception: object) -> None: ...

    def track_path(self, path: str) -> None: ...

    def track_instances(self, instance_ids: AbstractSet[int]) -> None:
        """Also depend on what other calls read while they set attributes of these objects."""

    def merge(self, dependencies: Any) -> None: ...

    def refuse(self, reason: str) -> None:
        """Prevent the result from being stored. An empty `reason` gives no warning."""


class Scope:
    """Implements the functions below. This base class serves code outside any node."""

    __slots__ = ()

    def is_cancelled(self) -> bool:
        return False

    def emit(self, kind: str, **fields: Any) -> None:
        """Send an event with these `Event` attributes to the run's listener."""

    def spread(self, function: Callable[[Any], Any], items: list[Any]) -> list[Any]:
        results = []
        for item in items:
            self.raise_if_cancelled()
            results.append(function(item))
            self.emit("progress", fraction=len(results) / len(items))
        return results

    def enter_wait(self, wait: Wait) -> AbstractContextManager[object]:
        """Release the node's worker slot while it blocks."""
        return nullcontext()

    def enter_nested_run(self, cancel: Callable[[], object]) -> AbstractContextManager[object]:
        """Call `cancel` if the node is cancelled while it runs another graph."""
        return nullcontext()

    def call_on_exit(self, callback: Callable[[BaseException | None], object]) -> None:
        """Call `callback` with the node's exception, or None, when its function exits."""
        callback(None)

    def report_transfer(self, resource: object) -> None:
        """Record that the node put or took an item of the channel with that `Wait.resource`."""

    def report_cache_lookup(self, miss_reason: str | None) -> None:
        """Record a cache hit, or the reason for a miss."""

    def check_cancelled(self) -> bool:
        """As `is_cancelled`, for a node that may react by returning a partial result."""
        if not self.is_cancelled():
            return False
        for tracker in TRACKERS.get():
            tracker.refuse("")
        return True

    def raise_if_cancelled(self) -> None:
        if self.check_cancelled():
            raise Cancelled


NO_SCOPE = Scope()
SCOPE: ContextVar[Scope] = ContextVar("thinkgraph_scope", default=NO_SCOPE)
TRACKERS: ContextVar[tuple[Tracker, ...]] = ContextVar("thinkgraph_trackers", default=())
# A process that a node forks is not part of that node's run.
register_fork_handler(lambda: (SCOPE.set(NO_SCOPE), TRACKERS.set(())))


def progress(fraction: float | None = None, message: str = "", **extra: Any) -> None:
    """Send a "progress" event with `fraction` (0 to 1), `message` and `extra`.

    Raises:
        Cancelled: The node should stop.
    """
    scope = SCOPE.get()
    scope.raise_if_cancelled()
    scope.emit("progress", fraction=fraction, message=message, extra=extra)


def cancelled() -> bool:
    """Return whether this node should stop, after a cancel, timeout, failure or lost race."""
    return SCOPE.get().check_cancelled()


def emit(kind: str, value: Any = None) -> None:
    """Send an event of a custom `kind`, with `value`, to the run's `on_event`.

    Raises:
        ValueError: `kind` is one of the engine's.
    """
    if kind in _BUILT_IN_KINDS:
        raise ValueError(f'"{kind}" is a built-in event kind: choose another kind')
    SCOPE.get().emit(kind, value=value)


def spread[Item, Result](fn: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Return `fn(item)` for each of `items`, in order, computed on the run's executor.

    The first exception of an item is raised unchanged. Outside a run, this is a plain loop.
    """
    return SCOPE.get().spread(fn, list(items))


def track_file[Path: (str, PathLike[str])](path: Path) -> Path:
    """Declare that the running cached node depends on `path`, and return `path`.

    Args:
        path: A file, a directory with all that it contains, or a glob pattern. It need not exist.
    """
    text = fsdecode(path)
    for tracker in TRACKERS.get():
        tracker.track_path(text)
    return path
