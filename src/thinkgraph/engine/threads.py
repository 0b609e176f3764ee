"""The daemon threads that all runs share: workers, one timer, and background event loops."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from heapq import heapify, heappop, heappush
from itertools import count
from math import inf
from queue import Empty, SimpleQueue
from threading import Lock, Thread, get_ident, main_thread
from time import perf_counter
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

type _Inbox = SimpleQueue[tuple[Callable[..., object], tuple[Any, ...]]]

FAST_NODE_SECONDS = 50e-6
"""A shorter node takes less time than passing it to another thread."""
POLL_SECONDS = 1e-3
SCHEDULER_THREAD_NAMES = _WORKER_NAME, _TIMER_NAME = "thinkgraph-worker", "thinkgraph-timer"
_IDLE_TIMEOUT_SECONDS = 30
_MAX_SLEEP_SECONDS = 86_400.0
# Ctrl-C does not interrupt an untimed wait on a lock on Windows, nor on any system once polars is
# imported, whose signal handler restarts system calls. So the main thread waits in intervals.
_SIGNAL_POLL_SECONDS = 0.1

_idle_inboxes: list[_Inbox] = []
_background_loops: dict[int, AbstractEventLoop] = {}


def register_fork_handler(reset: Callable[[], object]) -> None:
    """Call `reset` in each forked child, which has none of its parent's threads."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=reset)


def run_in_thread(function: Callable[..., object], *args: Any) -> None:
    """Call `function(*args)` on an idle thread, or on a new one."""
    try:
        inbox = _idle_inboxes.pop()
    except IndexError:
        inbox = SimpleQueue()
        Thread(target=_serve_inbox, args=(inbox,), name=_WORKER_NAME, daemon=True).start()
    inbox.put((function, args))


def _serve_inbox(inbox: _Inbox) -> None:
    while True:
        try:
            function, args = inbox.get(timeout=_IDLE_TIMEOUT_SECONDS)
        except Empty:
            try:
                _idle_inboxes.remove(inbox)
            except ValueError:  # `run_in_thread` has just taken this inbox.
                continue
            return
        function(*args)
        del function, args
        _idle_inboxes.append(inbox)


def is_main_thread() -> bool:
    """Return whether the calling thread is the one that handles signals."""
    return get_ident() == main_thread().ident


def get_interruptibly[Item](queue: SimpleQueue[Item]) -> Item:
    """Return the next item of `queue`. Ctrl-C interrupts the wait."""
    timeout = _SIGNAL_POLL_SECONDS if is_main_thread() else None
    while True:
        try:
            return queue.get(timeout=timeout)
        except Empty:
            continue


def wait_interruptibly(wait: Callable[[float | None], object], timeout: float | None) -> bool:
    """Call `wait(seconds)` until it returns true. Return False after `timeout` seconds."""
    if not is_main_thread():
        return bool(wait(timeout))
    deadline = perf_counter() + (inf if timeout is None else timeout)
    while not wait(max(0, min(_SIGNAL_POLL_SECONDS, deadline - perf_counter()))):
        if perf_counter() >= deadline:
            return False
    return True


def get_running_loop() -> AbstractEventLoop | None:
    """Return the calling thread's running event loop, if any, without importing asyncio."""
    try:
        loop: AbstractEventLoop = sys.modules["asyncio"].get_running_loop()
    except KeyError, AttributeError, RuntimeError:
        return None
    return loop


def get_free_loop_depth() -> int:
    """Return the depth of a background loop that is not blocked while this thread waits."""
    if _background_loops and (running := get_running_loop()):
        for depth, loop in _background_loops.copy().items():
            if loop is running:
                return depth + 1
    return 0


def get_background_loop(depth: int) -> AbstractEventLoop:
    """Return the background event loop for `depth`, and start it at first use."""
    if depth not in _background_loops:
        from asyncio import new_event_loop

        loop = new_event_loop()
        if _background_loops.setdefault(depth, loop) is loop:
            Thread(target=loop.run_forever, name="thinkgraph-loop", daemon=True).start()
        else:
            loop.close()
    return _background_loops[depth]


def call_on_loop(loop: AbstractEventLoop, callback: Callable[..., object], *args: Any) -> None:
    """Schedule `callback(*args)` on `loop` from any thread, unless the loop is closed."""
    with suppress(RuntimeError):
        loop.call_soon_threadsafe(callback, *args)


class Monitored(Protocol):
    """A run whose ready nodes may be waiting behind one thread."""

    def count_finished_nodes(self) -> int: ...

    def get_stall_timeout(self) -> float: ...

    def handle_stall(self) -> None: ...


class Timer:
    """One thread that calls delayed callbacks and detects stalled runs. It sleeps when idle."""

    def __init__(self) -> None:
        self.monitored: dict[Monitored, bool] = {}
        self.reset()

    def reset(self) -> None:
        self.monitored.clear()
        self._is_polling = False
        self._callbacks: list[list[Any]] = []
        self._compaction_size = 64
        self._wake_time = inf
        self._sequence = count()
        self._lock = Lock()
        self._wakeups: SimpleQueue[None] | None = None

    def call_later(self, seconds: float, callback: Callable[[], object]) -> Callable[[], None]:
        """Call `callback` on a worker thread after `seconds`. Return a function to cancel it."""
        due_time = perf_counter() + seconds
        entry = [due_time, next(self._sequence), callback]
        with self._lock:
            if len(self._callbacks) >= self._compaction_size:
                self._callbacks = [pending for pending in self._callbacks if pending[2]]
                heapify(self._callbacks)
                self._compaction_size = 64 + 2 * len(self._callbacks)
            heappush(self._callbacks, entry)
            is_earliest = due_time < self._wake_time
        if is_earliest:
            self._wake()
        return lambda: entry.__setitem__(2, None)

    def monitor(self, run: Monitored) -> None:
        """Poll `run` until it stalls, or removes itself from `monitored`."""
        self.monitored[run] = True
        if not self._is_polling:
            self._wake()

    def _wake(self) -> None:
        with self._lock:
            self._is_polling, self._wake_time = True, -inf
            if self._wakeups is None:
                self._wakeups = SimpleQueue()
                Thread(
                    target=self._run, args=[self._wakeups], name=_TIMER_NAME, daemon=True
                ).start()
            self._wakeups.put(None)

    def _run(self, wakeups: SimpleQueue[None]) -> None:
        checkpoints: dict[Monitored, tuple[float, int]] = {}
        while True:
            # Cleared before polling, so that a run which the poll misses wakes this thread.
            self._is_polling = False
            if checkpoints := self._poll_runs(checkpoints):
                self._is_polling = True
            seconds = self._call_due(POLL_SECONDS if checkpoints else _MAX_SLEEP_SECONDS)
            with suppress(Empty):
                wakeups.get(timeout=seconds)

    def _poll_runs(
        self, checkpoints: dict[Monitored, tuple[float, int]]
    ) -> dict[Monitored, tuple[float, int]]:
        """A checkpoint is the last time at which a run was fast, and its node count then."""
        updated = {}
        for run in self.monitored.copy():
            now, node_count = perf_counter(), run.count_finished_nodes()
            since, previous_count = checkpoints.get(run, (now, node_count))
            if (node_count - previous_count) * FAST_NODE_SECONDS >= now - since:
                updated[run] = now, node_count
            elif now - since < run.get_stall_timeout():
                updated[run] = since, previous_count
            elif self.monitored.pop(run, False):
                run_in_thread(run.handle_stall)
        return updated

    def _call_due(self, max_seconds: float) -> float:
        """Start the callbacks that are due, and return the seconds to sleep."""
        with self._lock:
            now, callbacks = perf_counter(), self._callbacks
            while callbacks and callbacks[0][0] <= now:
                if callback := heappop(callbacks)[2]:
                    run_in_thread(callback)
            seconds = min(callbacks[0][0] - now, max_seconds) if callbacks else max_seconds
            self._wake_time = now + seconds
            return seconds


TIMER = Timer()
register_fork_handler(TIMER.reset)
register_fork_handler(_idle_inboxes.clear)
register_fork_handler(_background_loops.clear)
