"""Tasks, the reference counts that keep them initialised, and periodic calls."""

import os
import signal
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine, Iterable
from contextlib import ExitStack, suppress
from contextvars import copy_context
from threading import Event, Lock, RLock, Thread
from time import monotonic
from types import CoroutineType
from typing import TYPE_CHECKING, Any

from thinkgraph.engine import threads
from thinkgraph.engine.errors import NodeError

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

_loops_by_task: dict[int, AbstractEventLoop] = {}
"""For each task whose `init` is a coroutine, the loop that its resources are bound to."""


class Task[Value](ABC):
    """A node that initialises a resource once and uses it in many runs.

    `with graph:` calls each `init`, and on exit each `destroy` in reverse order. Outside such a
    block, each run does so. Tasks are initialised by `init_order`, then in the graph's order.
    Each of the three methods may be a coroutine function.
    """

    init_order: float = 0

    def init(self) -> Any:  # noqa: B027
        """Acquire the resources that `run` needs."""

    @abstractmethod
    def run(self, *args: Any, **kwargs: Any) -> Value:
        """Return the node's value. Overlapping runs call this concurrently."""

    def destroy(self) -> Any:  # noqa: B027
        """Release the resources that `init` acquired."""

    def __call__(self, *args: Any, **kwargs: Any) -> Value:
        value: Any = self.run(*args, **kwargs)
        if _loops_by_task and type(value) is CoroutineType and id(self) in _loops_by_task:
            value = _await_on_loop(value, _loops_by_task[id(self)])
        return value  # type: ignore[no-any-return]


async def _await_on_loop(coroutine: Coroutine[Any, Any, Any], loop: AbstractEventLoop) -> Any:
    from asyncio import run_coroutine_threadsafe, wrap_future

    if loop is threads.get_running_loop():
        return await coroutine
    return await wrap_future(run_coroutine_threadsafe(coroutine, loop))


def initialize_task(task: Task[Any], loop: AbstractEventLoop | None = None) -> Callable[[], None]:
    """Call `task.init`, and return a function that calls `task.destroy`.

    A coroutine runs on `loop`, or else on a background loop, while the calling thread waits.
    """

    def await_if_coroutine(result: object) -> bool:
        nonlocal loop
        if not isinstance(result, CoroutineType):
            return False
        from asyncio import run_coroutine_threadsafe

        if loop is None or not loop.is_running() or loop is threads.get_running_loop():
            loop = threads.get_background_loop(threads.get_free_loop_depth())
        run_coroutine_threadsafe(result, loop).result()
        return True

    def destroy() -> None:
        _loops_by_task.pop(id(task), None)
        await_if_coroutine(task.destroy())

    if await_if_coroutine(task.init()) and loop is not None:
        _loops_by_task[id(task)] = loop
    return destroy


class Lease:
    """The reference count of a task that runs or graphs hold open."""

    def __init__(self, task: Task[Any]) -> None:
        self.task = task
        self.token = os.urandom(16).hex()
        self.process_id = os.getpid()
        self.exit_stack = ExitStack()
        self.holder_count = 0
        self.is_initialized = False
        self.lock = RLock()
        self._state_before_init = dict(vars(task))

    def copy_uninitialized(self) -> Task[Any]:
        """Return a copy of the task without the attributes that `init` set here."""
        from copy import copy

        duplicate = copy(self.task)
        duplicate.__dict__ = dict(self._state_before_init)
        return duplicate


class _LeaseRegistry:
    def __init__(self) -> None:
        self.leases: dict[int, Lease] = {}
        self._handles_sigterm = False
        self.reset_locks()

    def reset_locks(self) -> None:
        self._lock = Lock()
        for lease in self.leases.values():
            lease.lock = RLock()

    def acquire(self, task: Task[Any]) -> Lease:
        while True:
            with self._lock:
                if (lease := self.leases.get(id(task))) is None:
                    lease = self.leases[id(task)] = Lease(task)
            # This waits for a `destroy` in progress, after which the lease is invalid.
            with lease.lock:
                if self.leases.get(id(task)) is lease:
                    lease.holder_count += 1
                    return lease

    def release(self, lease: Lease) -> None:
        with lease.lock:
            lease.holder_count -= 1
            if not lease.holder_count:
                try:
                    lease.exit_stack.close()
                finally:
                    del self.leases[id(lease.task)]
                    self.remove_sigterm_handler()

    def install_sigterm_handler(self) -> None:
        """Destroy the open tasks on SIGTERM, unless the program has a handler of its own."""
        if threads.is_main_thread() and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
            signal.signal(signal.SIGTERM, self._handle_sigterm)
            self._handles_sigterm = True

    def remove_sigterm_handler(self) -> None:
        if self._handles_sigterm and not self.leases and threads.is_main_thread():
            self._handles_sigterm = False
            if signal.getsignal(signal.SIGTERM) == self._handle_sigterm:
                signal.signal(signal.SIGTERM, signal.SIG_DFL)

    def _handle_sigterm(self, *_: object) -> None:
        """The SIGTERM that `_destroy_all` sends afterwards has the default action."""
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        thread = Thread(target=self._destroy_all, name="thinkgraph-sigterm")
        thread.start()
        if threads.get_running_loop() is None:  # A running loop may have to await a `destroy`.
            thread.join()

    def _destroy_all(self) -> None:
        try:
            with ExitStack() as stack:
                for lease in list(self.leases.values()):
                    if lease.process_id == os.getpid():
                        stack.callback(lease.exit_stack.close)
        finally:
            with suppress(Exception):
                sys.stdout.flush()
            os.kill(os.getpid(), signal.SIGTERM)


LEASES = _LeaseRegistry()
threads.register_fork_handler(LEASES.reset_locks)
threads.register_fork_handler(_loops_by_task.clear)


def open_tasks(
    leaves: Iterable[tuple[Any, Any]], loop: AbstractEventLoop | None = None
) -> ExitStack:
    """Hold the tasks among `leaves` open until the returned stack is closed.

    Args:
        leaves: Nodes, each with its executor. Tasks that run in this process are initialised.
        loop: The event loop for `init` and `destroy` coroutines.

    Raises:
        NodeError: An `init` failed. The tasks before it have been destroyed.
    """
    tasks = [(node, executor) for node, executor in leaves if isinstance(node.function, Task)]
    with ExitStack() as stack:
        for node, executor in sorted(tasks, key=lambda leaf: leaf[0].function.init_order):
            lease = LEASES.acquire(task := node.function)
            stack.callback(LEASES.release, lease)
            if lease.holder_count == 1 and type(task).destroy is not Task.destroy:
                LEASES.install_sigterm_handler()
            if executor is None or executor == "threads":
                _initialize_lease(lease, node, loop)
        return stack.pop_all()


def _initialize_lease(lease: Lease, node: Any, loop: AbstractEventLoop | None) -> None:
    try:
        with lease.lock:
            if not lease.is_initialized:
                lease.exit_stack.callback(initialize_task(lease.task, loop))
                lease.is_initialized = True
    except Exception as error:
        raise NodeError(node, node.name, error, " to initialise") from error
    if (
        task_loop := _loops_by_task.get(id(lease.task))
    ) and task_loop is threads.get_running_loop():
        raise RuntimeError(
            f'node "{node.name}" was initialised on the event loop that this call would block: '
            "use run_async"
        )


def start_periodic_call(seconds: float, function: Callable[[], object]) -> Callable[[], None]:
    """Call `function` every `seconds` on a new thread. Return a function that stops it."""
    stopped = Event()

    def call_repeatedly() -> None:
        start_time = monotonic()
        while not stopped.wait(seconds - (monotonic() - start_time) % seconds):
            try:
                function()
            except Exception:
                from logging import getLogger

                getLogger("thinkgraph").exception("the periodic call of %r failed", function)

    def stop() -> None:
        stopped.set()
        thread.join()

    run = copy_context().run
    thread = Thread(target=run, args=(call_repeatedly,), name="thinkgraph-periodic", daemon=True)
    thread.start()
    return stop
