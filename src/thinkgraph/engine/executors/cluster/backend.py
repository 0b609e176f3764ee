"""Sends ready tasks to Dask in batches, and follows each to its result."""

import math
import os
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import count
from threading import Lock
from time import sleep
from typing import Any

from dask.task_spec import DataNode, Task, TaskRef
from distributed import Client, Future, KilledWorker

from thinkgraph.engine.errors import Cancelled
from thinkgraph.engine.executors.base import PendingTask, TaskResult
from thinkgraph.engine.executors.client import BatchEncoder, RemoteBackend, get_call_parts
from thinkgraph.engine.executors.cluster import ClusterError, worker
from thinkgraph.engine.executors.cluster.health import HEALTH_POLL_SECONDS, HealthMonitor
from thinkgraph.engine.executors.cluster.worker import InputReference, MessageKind, StoredValue
from thinkgraph.engine.executors.serialization import SerializedValue, WorkerDied
from thinkgraph.engine.planning.structure import get_function_name
from thinkgraph.engine.threads import TIMER, run_in_thread
from thinkgraph.engine.values import RemoteValue

type _Completion = tuple[PendingTask, TaskResult, str]

_COALESCE_SECONDS = 0.005
_UNKNOWN_TASK_SECONDS = 1.0
_MIN_BATCH_SECONDS = 0.002
_BATCHES_PER_THREAD = 2
_MIN_SHARED_BYTES = 2**16
_MAX_PATH_SECONDS = 1e6
_MAX_CRASH_TRIALS = 3
_SHARED_ID = -1
_task_ids = count()


class _Placement:
    """`backend_handle` of a task. Dask keeps a batch for as long as someone holds its future."""

    def __init__(self) -> None:
        self.task_id = next(_task_ids)
        self.future: Future[Any] | None = None
        self.trial_count = 0


class ClusterValue(RemoteValue):
    """A value that is the result of a Dask task."""

    backend: ClusterBackend

    def __init__(self, backend: ClusterBackend, future: Future[Any], task_id: int) -> None:
        self.backend, self.future, self.task_id = backend, future, task_id

    def fetch(self) -> Any:
        stored = self.backend.health.wait_for(partial(self.backend.client.gather, self.future))
        return worker.get_stored_value(stored, self.task_id).load()

    def __reduce__(self) -> tuple[Any, ...]:
        return InputReference.load, (InputReference(self.future.key, self.task_id),)


class _BatchingQueue[Item]:
    """Passes items to `handle` in order, in batches, on a thread that it holds only meanwhile."""

    def __init__(
        self, handle: Callable[[list[Item]], object], coalesce: Callable[[int], object] = int
    ) -> None:
        self._handle, self._coalesce = handle, coalesce
        self._items: list[Item] = []
        self._is_draining = False
        self._lock = Lock()

    def put(self, *items: Item) -> None:
        with self._lock:
            self._items += items
            was_draining, self._is_draining = self._is_draining, True
        if not was_draining:
            run_in_thread(self._drain_queue)

    def _drain_queue(self) -> None:
        try:
            while items := self._take_items():
                self._handle(items)
        except BaseException:
            run_in_thread(self._drain_queue)
            raise

    def _take_items(self) -> list[Item]:
        if self._items:
            self._coalesce(len(self._items))
        with self._lock:
            items, self._items = self._items, []
            self._is_draining = bool(items)
        return items


class ClusterBackend(RemoteBackend):
    """Dask spends about a millisecond on a task, so fast requests share one."""

    stop_description = "it was abandoned, since Dask cannot stop a task that has started"

    def __init__(self, client: Client) -> None:
        super().__init__()
        self.client = client
        self.health = HealthMonitor(client)
        self._tasks: dict[int, PendingTask] = {}  # Whoever removes a task from here completes it.
        self._outbox = _BatchingQueue(self._send_tasks, self._coalesce)
        self._inbox = _BatchingQueue(self._read_messages)
        self._failures = _BatchingQueue(self._complete_tasks)
        self._crash_candidates: dict[int, None] = {}
        self._isolated_task_id: int | None = None
        self._polling_lock, self._subscription_lock = Lock(), Lock()
        self._subscribed_comm: object = None
        self._mean_task_seconds = _UNKNOWN_TASK_SECONDS

    def start_run(self) -> None:
        if not self._tasks:
            self.health.reset()
            self._mean_task_seconds = _UNKNOWN_TASK_SECONDS
        self.health.check_timeouts()

    def submit(self, task: PendingTask) -> None:
        self.bind_tasks(task)
        task.backend_handle = _Placement()
        self._tasks[task.backend_handle.task_id] = task
        self._outbox.put(task)
        self._schedule_poll()

    def stop(self, task: PendingTask) -> None:
        self._fail_task(task, Cancelled())

    def destroy_task(self, token: str) -> None:
        with suppress(ClusterError):
            self.health.wait_for(partial(self.client.run, worker.destroy_task_async, token))

    # Sending

    def _coalesce(self, queued_count: int) -> None:
        """A graph costs Dask milliseconds. While the workers are busy, let the next one grow."""
        if len(self._tasks) > queued_count:
            sleep(_COALESCE_SECONDS)

    def _send_tasks(self, tasks: list[PendingTask]) -> None:
        if not (tasks := [task for task in tasks if not task.is_stopped]):
            return
        graph: dict[str, Any] = {}
        priorities: dict[str, float] = {}
        keys: list[str] = []

        def store_once(payload: SerializedValue) -> Any:
            if len(tasks) == 1 or sys.getsizeof(payload) < _MIN_SHARED_BYTES:
                return payload
            key = _create_key("shared")
            graph[key], priorities[key] = DataNode(key, StoredValue(_SHARED_ID, payload)), math.inf
            return InputReference(key, _SHARED_ID)

        try:
            self._subscribe()
            encoder, batches = BatchEncoder(tasks, store_once), list(self._split_batches(tasks))
            for batch in batches:
                try:
                    dask_task = self._create_dask_task(batch, encoder)
                except TypeError as error:
                    if len(batch) == 1:
                        self._fail_task(batch[0], error)
                    else:
                        batches += [[task] for task in batch]
                    continue
                keys.append(key := dask_task.key)
                priority, rank = batch[0].sort_key
                graph[key], priorities[key] = dask_task, -priority * _MAX_PATH_SECONDS - rank
                # The future comes first, since a result may arrive before `get` returns.
                future: Future[Any] = Future(key, self.client)
                for task in batch:
                    task.backend_handle.future = future
            if keys:
                self.client.get(graph, keys, sync=False, priority=priorities.get)
        except Exception as error:
            for task in tasks:
                self._fail_task(task, error)

    def _split_batches(self, tasks: list[PendingTask]) -> Iterator[list[PendingTask]]:
        """A task that reads a stored value goes alone, so that Dask can place it near that."""
        even_size = len(tasks) // (self.health.get_thread_count() * _BATCHES_PER_THREAD)
        size = max(even_size, int(_MIN_BATCH_SECONDS / (self._mean_task_seconds + 1e-6)))
        batch: list[PendingTask] = []
        for task in sorted(tasks, key=lambda task: task.sort_key):
            if min(size, task.max_batch_size) <= 1 or _get_input_keys(task):
                yield [task]
                continue
            batch.append(task)
            if len(batch) >= min(size, task.max_batch_size):
                yield batch
                batch = []
        if batch:
            yield batch

    def _create_dask_task(self, batch: list[PendingTask], encoder: BatchEncoder) -> Any:
        serialized = encoder.encode(batch)
        shared = [p.key for p in encoder.used_payloads.values() if isinstance(p, InputReference)]
        input_keys = [*shared, *_get_input_keys(batch[0])]
        key = _create_key(get_function_name(batch[0].request.calls[0][1]))
        task_ids = [task.backend_handle.task_id for task in batch]
        arguments = self.client.id, worker.PYTHON_VERSION, task_ids, serialized, input_keys
        return Task(key, worker.run_batch, *arguments, *map(TaskRef, input_keys))

    # Receiving

    def _subscribe(self) -> None:
        """The topic is the client's id, which the scheduler clears when the client leaves."""

        def receive(event: tuple[float, object]) -> None:
            if isinstance(event[1], bytes):
                self._inbox.put(event[1])

        with self._subscription_lock:
            if self._subscribed_comm is not self.client.scheduler_comm:
                self._subscribed_comm = self.client.scheduler_comm
                self.client.subscribe_topic(self.client.id, receive)

    def _unsubscribe_if_idle(self) -> None:
        """The scheduler logs an error if a client leaves while it is subscribed."""
        with self._subscription_lock:
            if not self._tasks and self._subscribed_comm is not None:
                self._subscribed_comm = None
                if self.client.status == "running":
                    self.client.unsubscribe_topic(self.client.id)

    def _read_messages(self, payloads: list[bytes]) -> None:
        resent: list[PendingTask] = []
        needed: list[_Completion] = []
        for worker_name, key, messages in map(pickle.loads, payloads):
            for task_id, kind, content in messages:
                task = self._tasks.get(task_id)
                # A batch that Dask runs again, after losing a worker, repeats old messages.
                if (
                    task is None
                    or (future := task.backend_handle.future) is None
                    or future.key != key
                ):
                    continue
                if kind is MessageKind.EVENT:
                    try:
                        task.handle_event(*content.load())
                    except Exception as error:
                        self._fail_task(task, error)
                elif kind is MessageKind.RETURNED:
                    task.max_batch_size, task.backend_handle.future = content, None
                    resent.append(task)
                elif self.should_resend(task, result := TaskResult(*content)):
                    task.backend_handle.future = None
                    resent.append(task)
                elif kind is MessageKind.RESULT:
                    self._mean_task_seconds += (sum(result.durations) - self._mean_task_seconds) / 4
                    self._complete_tasks([(task, result, worker_name)])
                else:
                    result = result._replace(value=ClusterValue(self, future, task_id))
                    handle = needed.extend if task.request.is_value_needed else self._complete_tasks
                    handle([(task, result, worker_name)])
        if resent:
            self._outbox.put(*resent)
        if needed:
            run_in_thread(self._fetch_values, needed)

    def _fetch_values(self, completions: list[_Completion]) -> None:
        """One request for all. If that fails, the scheduler later fetches each value by itself."""
        with suppress(Exception):
            futures = [result.value.future for _, result, _ in completions]
            values = self.health.wait_for(partial(self.client.gather, futures))
            completions = [
                (
                    task,
                    result._replace(value=worker.get_stored_value(v, result.value.task_id)),
                    name,
                )
                for (task, result, name), v in zip(completions, values, strict=True)
            ]
        self._complete_tasks(completions)

    def _fail_task(self, task: PendingTask, error: BaseException) -> None:
        self._failures.put((task, TaskResult(error=error), ""))

    def _complete_tasks(self, completions: list[_Completion]) -> None:
        for task, result, worker_name in completions:
            task.backend_handle.future = None  # A traceback may keep the task alive.
            if self._tasks.pop(task.backend_handle.task_id, None):
                if not self._tasks:
                    self._unsubscribe_if_idle()
                self.complete_task(task, result, worker_name)

    # Failures that no worker reports

    def _schedule_poll(self) -> None:
        if self._tasks and self._polling_lock.acquire(blocking=False):
            TIMER.call_later(HEALTH_POLL_SECONDS, self._poll_futures)

    def _poll_futures(self) -> None:
        tasks = list(self._tasks.copy().values())
        try:
            self.health.check_timeouts()
            for task in tasks:
                if (future := task.backend_handle.future) and future.status in (
                    "error",
                    "cancelled",
                ):
                    self._handle_lost_task(task, self.health.wait_for(future.exception))
            while self._crash_candidates and self._isolated_task_id not in self._tasks:
                self._isolated_task_id = task_id = next(iter(self._crash_candidates))
                del self._crash_candidates[task_id]
                if candidate := self._tasks.get(task_id):
                    self._outbox.put(candidate)
        except Exception as error:
            for task in tasks:
                self._fail_task(task, error)
        self._polling_lock.release()
        self._schedule_poll()

    def _handle_lost_task(self, task: PendingTask, error: BaseException | None) -> None:
        """Dask fails every task that was queued on a dying worker, so each is retried alone."""
        placement = task.backend_handle
        if not isinstance(error, KilledWorker):
            self._fail_task(task, error or ClusterError("the Dask scheduler cancelled its task"))
            return
        if not placement.trial_count:
            prefix = f"{self.client.id}-{placement.task_id}"
            hook = partial(worker.mark_running, prefix, task.request.around)
            task.request = task.request._replace(around=hook)
        placement.trial_count += 1
        placement.future, task.max_batch_size = None, 1
        if self._isolated_task_id == placement.task_id:
            self._isolated_task_id = None
        if placement.trial_count <= _MAX_CRASH_TRIALS:
            self._crash_candidates[placement.task_id] = None
        else:
            self._fail_task(task, WorkerDied("workers kept dying while they had its task"))


def _get_input_keys(task: PendingTask) -> set[Any]:
    parts = (part for call in task.request.calls for part in get_call_parts(call))
    return {part.future.key for part in parts if type(part) is ClusterValue}


def _create_key(name: str) -> str:
    """Dask's dashboard and its estimates of duration use the part before the dash."""
    return f"{name}-{os.urandom(16).hex()}"
