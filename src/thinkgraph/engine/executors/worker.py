"""What every kind of worker does: decode a request, make its calls, and encode the result."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from contextvars import copy_context
from functools import cache, partial
from threading import Lock
from time import perf_counter
from types import CoroutineType, FunctionType, ModuleType
from typing import Any, NamedTuple, Self

from thinkgraph.engine.executors.base import Call, TaskRequest, TaskResult
from thinkgraph.engine.executors.module_state import Variable, find_stale_module
from thinkgraph.engine.executors.serialization import serialize_error, serialize_unless_atomic
from thinkgraph.engine.lifecycle import Task, initialize_task
from thinkgraph.engine.scope import SCOPE, TRACKERS, Scope
from thinkgraph.engine.threads import TIMER, register_fork_handler
from thinkgraph.engine.values import PREVIOUS, split_arguments

BATCH_SECONDS = 0.05
_MAX_FAILED_ARGUMENT_BYTES = 2**20


class WorkerScope(Scope):
    """Passes a node's events to `send_event`, if the request is observed."""

    is_observed = False

    def __init__(self, send_event: Callable[[str, dict[str, Any]], object]) -> None:
        self._send_event = send_event

    def emit(self, kind: str, **fields: Any) -> None:
        if self.is_observed:
            self._send_event(kind, fields)


def execute_request(request: TaskRequest, scope: WorkerScope) -> TaskResult:
    """Make the calls of `request` in turn, up to the first that raises."""
    return copy_context().run(_execute_calls, request, scope)


def _execute_calls(request: TaskRequest, scope: WorkerScope) -> TaskResult:
    SCOPE.set(scope)
    scope.is_observed = request.is_observed
    scope.emit("started")
    durations: list[float] = []
    value = tracker = None
    start_time = perf_counter()
    if request.is_tracked:
        from thinkgraph.engine.cache.tracking import DependencyTracker

        tracker = DependencyTracker()
    try:
        for call in request.calls:
            start_time = perf_counter()
            scope.raise_if_cancelled()
            if request.around is None and tracker is None:
                value = _make_call(call, value)
            else:
                with ExitStack() as stack:
                    for hook in filter(None, [request.around and request.around(call[0]), tracker]):
                        stack.enter_context(hook)
                    value = _make_call(call, value)
            durations.append(perf_counter() - start_time)
    except BaseException as error:
        return TaskResult([*durations, perf_counter() - start_time], value, error)
    return TaskResult(durations, value, None, tracker and tracker.dependencies)


def _make_call(call: Call, previous: Any) -> Any:
    _, function, args, kwargs = call
    if kwargs:
        kwargs = {name: previous if arg is PREVIOUS else arg for name, arg in kwargs.items()}
    value = function(*[previous if arg is PREVIOUS else arg for arg in args], **kwargs)
    if type(value) is CoroutineType:
        from asyncio import run

        return run(value)
    return value


class TaskBatch(NamedTuple):
    """Requests for one worker in another process, as `BatchEncoder` encodes them.

    An encoded call is its path, its function and arguments, its keywords, and its payloads. A
    payload is a serialized list, the positions that it fills, and whether other calls share it.
    If only the function needs a payload, the keywords are None and the list omits the function.
    """

    requests: list[tuple[Any, ...]]
    module_digests: dict[Variable, str]


class BatchExecutor:
    """Executes the requests of one batch. Each call gets its own copy of every mutable object."""

    def __init__(self, batch: TaskBatch) -> None:
        self._batch = batch
        self._stateless: dict[int, list[Any]] = {}

    def execute(self, position: int, scope: WorkerScope) -> TaskResult:
        """Return the serialized result of the request at `position`."""
        calls, around, *flags = self._batch.requests[position]
        digests = self._batch.module_digests
        loaded: dict[int, Any] = {}
        try:
            if digests and (module := find_stale_module(digests, flags[-1])):
                message = f"the worker's copy of module \"{module}\" differs from this process's"
                return TaskResult(error=serialize_error(RuntimeError(message)), stale_module=module)
            # Each payload is loaded before any call, so that the request can still be sent again.
            for payloads in {id(call[3]): call[3] for call in calls}.values():
                for payload, _, is_shared in payloads:
                    if id(payload) not in loaded and id(payload) not in self._stateless:
                        values = payload.load(is_shared)
                        is_reusable = is_shared and all(map(_is_stateless, values))
                        (self._stateless if is_reusable else loaded)[id(payload)] = values
            around = around and around.load()
        except BaseException as error:
            module = error.name if isinstance(error, ModuleNotFoundError) else None
            return TaskResult(error=serialize_error(error), stale_module=module)
        decoded: Any = self._decode_calls(calls, loaded)
        return _serialize_result(execute_request(TaskRequest(decoded, around, *flags), scope))

    def _decode_calls(self, calls: list[Any], loaded: dict[int, Any]) -> Iterator[Call]:
        stateless = self._stateless
        for path, parts, keywords, payloads in calls:
            if keywords is None and (values := stateless.get(id(payloads[0][0]))):
                yield path, values[0], parts, {}
                continue
            parts = [None, *parts] if keywords is None else parts.copy()
            for payload, positions, _ in payloads:
                key = id(payload)
                values = stateless.get(key) or loaded.pop(key, None) or payload.load(True)
                for position, value in zip(positions, values, strict=True):
                    parts[position] = value
            yield path, parts[0], *split_arguments(keywords or (), parts[1:])


def _is_stateless(value: object) -> bool:
    """Return whether a call cannot change `value`, so that calls may share one copy."""
    if type(value) is partial:
        return value.func is call_task  # A worker keeps one copy of a `Task` by design.
    if type(value) is not FunctionType or value.__closure__ or vars(value):
        return False
    if value.__defaults__ or value.__kwdefaults__:
        return False
    variables = value.__globals__.items()
    return all(name[:2] == "__" or type(item) is ModuleType for name, item in variables)


def _serialize_result(result: TaskResult) -> TaskResult:
    if result.error is None:
        try:
            value = serialize_unless_atomic(result.value)
            return TaskResult(result.durations, value, None, result.dependencies)
        except Exception as error:
            message = f"its result cannot be sent from the worker: {error}"
            return TaskResult(result.durations, error=serialize_error(TypeError(message)))
    argument = PREVIOUS
    with suppress(Exception):
        if (
            sys.getsizeof(value := serialize_unless_atomic(result.value))
            < _MAX_FAILED_ARGUMENT_BYTES
        ):
            argument = value
    return TaskResult(result.durations, argument, serialize_error(result.error))


class BatchDeadline:
    """Yields a batch's positions for `BATCH_SECONDS`, so that a slow request delays no other.

    `on_close` is called once with the number of started requests: on exit, or from another thread
    as soon as the time is up.
    """

    def __init__(self, size: int, on_close: Callable[[int], object]) -> None:
        self._size = size
        self._on_close: Callable[[int], object] | None = on_close
        self._started_count = 1  # The first always starts, or a batch could be returned for ever.
        self._lock = Lock()

    def __enter__(self) -> Self:
        self._cancel_timer = self._size > 1 and TIMER.call_later(BATCH_SECONDS, self._close)
        return self

    def __exit__(self, *_: object) -> None:
        if self._cancel_timer:
            self._cancel_timer()
        self._close()

    def __iter__(self) -> Iterator[int]:
        for position in range(self._size):
            with self._lock:
                if position and self._on_close is None:
                    return
                self._started_count = position + 1
            yield position

    def _close(self) -> None:
        with self._lock:
            if self._on_close is not None:
                self._on_close(self._started_count)
                self._on_close = None


# A worker initialises its copy of a `Task` at first use, and destroys it on request or at exit.
_open_tasks: dict[str, tuple[Task[Any], Callable[[], None]]] = {}
_task_locks: dict[str, Lock] = {}
_exit_lock = Lock()


def call_task(token: str, prototype: Task[Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call this worker's copy of the task that `token` identifies."""
    with _task_locks.setdefault(token, Lock()):
        if token not in _open_tasks:
            _open_tasks[token] = prototype, initialize_task(prototype)
            _register_exit_handler()
        task = _open_tasks[token][0]
    for tracker in TRACKERS.get():
        tracker.track_instances({id(task)})
    return task(*args, **kwargs)


def destroy_task(token: str) -> None:
    """Destroy this worker's copy of the task that `token` identifies, if it has one."""
    with _task_locks.pop(token, None) or Lock():
        if token in _open_tasks:
            _open_tasks.pop(token)[1]()


def destroy_open_tasks() -> None:
    """Destroy this worker's tasks in reverse order, or wait for the thread that is doing so."""
    with _exit_lock, ExitStack() as stack:
        for token in list(_open_tasks):
            stack.callback(destroy_task, token)


@cache
def _register_exit_handler() -> None:
    from multiprocessing.util import Finalize

    # Unlike `atexit`, this also works in a process that multiprocessing started.
    Finalize(None, destroy_open_tasks, exitpriority=0)


for _reset in (_open_tasks.clear, _task_locks.clear, _register_exit_handler.cache_clear):
    register_fork_handler(_reset)
