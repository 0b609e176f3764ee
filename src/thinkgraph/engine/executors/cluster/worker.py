"""What runs on a Dask worker: a batch of requests, as one Dask task."""

import asyncio
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from enum import Enum
from importlib import import_module
from threading import Lock
from typing import Any, NamedTuple

from distributed import Event, get_client, get_worker, worker_client

from thinkgraph.engine.errors import NodeError
from thinkgraph.engine.executors.base import TaskResult
from thinkgraph.engine.executors.serialization import (
    SerializedValue,
    WorkerDied,
    serialize_error,
    serialize_value,
)
from thinkgraph.engine.executors.worker import (
    BatchDeadline,
    BatchExecutor,
    WorkerScope,
    destroy_task,
)
from thinkgraph.engine.planning.options import Hook

PYTHON_VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"
# Smaller values are sent with the result, which saves a round trip and survives the worker.
_MAX_INLINE_BYTES = 2**10
_MAX_INLINE_BYTES_IF_NEEDED = 2**14
_MAX_MESSAGE_BYTES = 2**16
_SPREAD_PRIORITY = 10**6

_dask_inputs: ContextVar[dict[Any, Any]] = ContextVar("dask_inputs")


class MessageKind(Enum):
    """What a worker tells the client about a task."""

    EVENT = "a serialized event"
    RESULT = "a result with its value"
    STORED = "a result whose value is that of the Dask task"
    RETURNED = "it was not started; the content is the number of requests that were"


class StoredValue(NamedTuple):
    """The result of a Dask task: one large value, and the id of the task that it belongs to."""

    task_id: int
    value: SerializedValue


def get_stored_value(stored: StoredValue | None, task_id: int) -> SerializedValue:
    """Return the value. Raise `LookupError` if Dask ran its batch again with another outcome."""
    if stored is None or stored.task_id != task_id:
        raise LookupError("a value was lost with its worker, and could not be computed again")
    return stored.value


class InputReference(NamedTuple):
    """Stands in a request for a value that Dask brings to the task."""

    key: Any
    task_id: int

    def load(self, copies_buffers: bool = True) -> Any:
        """Other tasks on this worker receive the same buffers, so they are always copied."""
        return get_stored_value(_dask_inputs.get()[self.key], self.task_id).load(True)


async def destroy_task_async(token: str) -> None:
    """As `destroy_task`, for `Client.run`, which calls it on the worker's event loop."""
    await asyncio.to_thread(destroy_task, token)


@contextmanager
def mark_running(prefix: str, around: Hook | None, path: str) -> Iterator[None]:
    """A hook that keeps a flag on the Dask scheduler, to tell which node killed its worker."""
    is_running = Event(f"{prefix}-{path}", get_client())
    try:
        if is_running.is_set():
            raise WorkerDied("it was running on workers that died, repeatedly")
        is_running.set()
        with around(path) if around else nullcontext():
            yield
    finally:
        is_running.clear()


def run_batch(
    topic: str,
    python_version: str,
    task_ids: list[int],
    batch: SerializedValue,
    input_keys: list[Any],
    *inputs: Any,
) -> StoredValue | None:
    """Execute requests while they are fast and small, and return the rest to the client."""
    reporter = _Reporter(topic, task_ids)
    token = _dask_inputs.set(dict(zip(input_keys, inputs, strict=True)))
    try:
        if python_version == PYTHON_VERSION:
            return _execute_requests(batch, reporter)
        message = f"the client has Python {python_version}, but this worker has {PYTHON_VERSION}"
        result = TaskResult(error=serialize_error(RuntimeError(message)))
        for task_id in task_ids:
            reporter.add(task_id, MessageKind.RESULT, result)
        return None
    finally:
        _dask_inputs.reset(token)
        reporter.flush()


def _execute_requests(serialized: SerializedValue, reporter: _Reporter) -> StoredValue | None:
    batch, free_bytes = serialized.load(copies_buffers=True), _MAX_MESSAGE_BYTES
    executor = BatchExecutor(batch)
    with BatchDeadline(len(batch.requests), reporter.return_unstarted) as positions:
        for position in positions:
            task_id, is_needed = reporter.task_ids[position], batch.requests[position][3]
            result = executor.execute(position, _ClusterScope(reporter, task_id))
            size = sys.getsizeof(result.value)
            max_size = _MAX_INLINE_BYTES_IF_NEEDED if is_needed else _MAX_INLINE_BYTES
            if size > max_size and result.error is None:
                reporter.add(task_id, MessageKind.STORED, tuple(result._replace(value=None)))
                return StoredValue(task_id, result.value)
            reporter.add(task_id, MessageKind.RESULT, tuple(result))
            free_bytes -= size
            if free_bytes < 0 or result.error is not None:
                break
    return None


class _Reporter:
    """Sends messages through Dask's event stream, so that no round trip follows a task."""

    def __init__(self, topic: str, task_ids: list[int]) -> None:
        self.worker = get_worker()
        self.key = self.worker.get_current_task()
        self.task_ids = task_ids
        self._topic = topic
        self._messages: list[tuple[int, MessageKind, object]] = []
        self._lock = Lock()

    def return_unstarted(self, started_count: int) -> None:
        for task_id in self.task_ids[started_count:]:
            self.add(task_id, MessageKind.RETURNED, started_count)
        self.flush()

    def add(self, task_id: int, kind: MessageKind, content: object) -> None:
        with self._lock:
            self._messages.append((task_id, kind, content))

    def flush(self) -> None:
        with self._lock:
            if self._messages:
                payload, self._messages = (str(self.worker.name), self.key, self._messages), []
                self.worker.log_event(self._topic, pickle.dumps(payload, protocol=5))


class _ClusterScope(WorkerScope):
    def __init__(self, reporter: _Reporter, task_id: int) -> None:
        def send_event(*event: object) -> None:
            reporter.add(task_id, MessageKind.EVENT, serialize_value(event))
            reporter.flush()

        super().__init__(send_event)
        self._reporter = reporter

    def is_cancelled(self) -> bool:
        """Dask marks a running task so, once no client holds its future."""
        task = self._reporter.worker.state.tasks.get(self._reporter.key)
        return task is None or task.state == "cancelled"

    def spread(self, function: Callable[[Any], Any], items: list[Any]) -> list[Any]:
        """Run the items as a graph of their own. Meanwhile this task releases its thread."""
        self.raise_if_cancelled()
        # The worker is now a client, so it uses the public API, which is built on this package.
        graph = import_module("thinkgraph").Graph()
        # Items go first, or every waiting node would start and hold its memory.
        nodes = [graph.add(function, item, priority=_SPREAD_PRIORITY) for item in items]
        with worker_client() as client:
            handle = graph.start(executor=client)
            while True:
                try:
                    run = handle.wait(0.1)
                except NodeError as failure:
                    error = failure.__cause__ or failure
                    break
                except TimeoutError:
                    if self.is_cancelled():
                        handle.cancel()
                        self.raise_if_cancelled()
                else:
                    return [run[node] for node in nodes]
        raise error
