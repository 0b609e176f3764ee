"""Any `concurrent.futures.Executor` as a backend, whether its workers are threads or processes."""

import os
import threading
from concurrent.futures import Executor, Future
from contextvars import copy_context
from functools import partial
from typing import Any

from thinkgraph.engine.errors import Cancelled
from thinkgraph.engine.executors.base import PendingTask, TaskResult
from thinkgraph.engine.executors.client import BatchEncoder, RemoteBackend
from thinkgraph.engine.executors.serialization import SerializedValue, serialize_value
from thinkgraph.engine.executors.worker import (
    BatchExecutor,
    WorkerScope,
    destroy_task,
    execute_request,
)
from thinkgraph.engine.limits import Limit
from thinkgraph.engine.threads import run_in_thread

type _Response = tuple[TaskResult, str, list[SerializedValue]]
"""The result, the worker's name, and the events that could not be sent earlier."""


class FuturesBackend(RemoteBackend):
    """An executor has no channel to a call in progress, unless that runs in this process."""

    stop_description = "it was abandoned, since an Executor cannot stop a call that has started"

    def __init__(self, executor: Executor) -> None:
        super().__init__()
        self._executor = executor
        # The standard library's and loky's both have this name.
        self._pickles = any(cls.__name__ == "ProcessPoolExecutor" for cls in type(executor).__mro__)
        if size := getattr(executor, "_max_workers", None):
            self.limit = Limit(size)

    def check_serializable(self, value: object) -> None:
        if self._pickles:
            super().check_serializable(value)

    def submit(self, task: PendingTask) -> None:
        self.bind_tasks(task)
        future = task.backend_handle = self._executor.submit(_SubmittedCall(task))
        future.add_done_callback(partial(run_in_thread, self._handle_response, task))

    def stop(self, task: PendingTask) -> None:
        if future := task.backend_handle:
            future.cancel()

    def destroy_task(self, token: str) -> None:
        """Workers in other processes cannot be addressed. They destroy their tasks at exit."""
        destroy_task(token)

    def _handle_response(self, task: PendingTask, future: Future[_Response]) -> None:
        try:
            if future.cancelled() and task.is_stopped:
                raise Cancelled
            result, worker, events = future.result()
            if self.should_resend(task, result):
                self.submit(task)
                return
            for event in events:
                task.handle_event(*event.load())
        except BaseException as error:
            result, worker = TaskResult(error=error), ""
        self.complete_task(task, result, worker)


class _SubmittedCall(WorkerScope):
    """What the executor calls. If it is pickled, it becomes a serialized batch of one."""

    def __init__(self, task: PendingTask) -> None:
        super().__init__(task.handle_event)
        self._task, self._context = task, copy_context()

    def is_cancelled(self) -> bool:
        return self._task.is_stopped

    def __call__(self) -> _Response:
        result = self._context.run(execute_request, self._task.request, self)
        return result, threading.current_thread().name, []

    def __reduce__(self) -> tuple[Any, ...]:
        if (task := self._task).request.is_observed:  # The worker cannot report the start.
            run_in_thread(task.handle_event, "started", {})
        return partial, (_execute_serialized, BatchEncoder([task]).encode([task]))


def _execute_serialized(batch: SerializedValue) -> _Response:
    events: list[SerializedValue] = []
    scope = WorkerScope(lambda *event: events.append(serialize_value(event)))
    return BatchExecutor(batch.load()).execute(0, scope), f"process {os.getpid()}", events
