"""Runs tasks in batches on a pool of processes: one for each core, or a run's `workers`."""

from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, suppress
from heapq import heappop, heappush
from itertools import count
from threading import Lock
from time import perf_counter
from typing import Any
from weakref import WeakKeyDictionary

from loky import cpu_count

from thinkgraph.engine.errors import Cancelled
from thinkgraph.engine.executors.base import MAX_BATCH_SIZE, PendingTask, RunSession, TaskResult
from thinkgraph.engine.executors.client import BatchEncoder, RemoteBackend
from thinkgraph.engine.executors.processes.child import EVENT, RESULT, ProcessState
from thinkgraph.engine.executors.processes.pool import ProcessPool, WorkerProcess
from thinkgraph.engine.executors.processes.transport import MappedValue, move_to_shared_memory
from thinkgraph.engine.executors.serialization import SerializedValue
from thinkgraph.engine.executors.worker import BATCH_SECONDS
from thinkgraph.engine.threads import register_fork_handler, run_in_thread

_BATCH_GROWTH_FACTOR = 8


class ProcessBackend(RemoteBackend):
    stop_description = "its process was killed"
    counts_workers = True

    def __init__(self) -> None:
        super().__init__()
        self.process_state = ProcessState.capture()
        self._reset()
        register_fork_handler(lambda: list(map(WorkerProcess.close_sockets, self.pool.workers)))
        register_fork_handler(self._reset)

    def _reset(self) -> None:
        self.pool = ProcessPool()
        self._shared_queue = TaskQueue(cpu_count(), self._run_batch)
        self._run_queues: WeakKeyDictionary[RunSession, TaskQueue] = WeakKeyDictionary()

    def start_run(self) -> None:
        self.pool.detect_reloads()
        if (state := ProcessState.capture()) != self.process_state:
            self.process_state = state

    def submit(self, task: PendingTask) -> None:
        self.bind_tasks(task)
        task.backend_handle, session, queue = None, task.session, self._shared_queue
        if session.workers is not None:
            queue = self._run_queues.get(session) or self._run_queues.setdefault(
                session, TaskQueue(session.workers, self._run_batch)
            )
        queue.put(task)

    def stop(self, task: PendingTask) -> None:
        if (batch := task.backend_handle) is not None:
            batch.kill_if_stopped()

    def destroy_task(self, token: str) -> None:
        """A worker that is busy with another run destroys its copy when its batch ends."""
        with ExitStack() as stack:
            stack.callback(self.pool.join_stopping_holders, token)
            for worker in self.pool.acquire_holders(token):
                stack.callback(self.release_worker, worker)

    def release_worker(self, worker: WorkerProcess) -> None:
        """Have `worker` destroy its tasks that are closed, and return it to the pool."""
        failure = None
        try:
            for token in worker.task_tokens - self.open_tasks.keys():
                worker.task_tokens.remove(token)
                worker.send(token, self.process_state)
                failure = worker.receive()[1] or failure
        except BaseException:
            self.pool.discard(worker, stops=True)
            raise
        self.pool.release(worker)
        if failure is not None:
            raise failure.load()

    def _run_batch(self, tasks: list[PendingTask]) -> None:
        RunningBatch(self, tasks).run()


class TaskQueue:
    """Runs at most `concurrency` batches at once. Their size follows how long the last one took."""

    def __init__(self, concurrency: int, run_batch: Callable[[list[PendingTask]], object]) -> None:
        self._concurrency = self._free_count = concurrency
        self._run_batch = run_batch
        self._heap: list[tuple[tuple[float, float], int, PendingTask]] = []
        self._sequence = count()
        self._batch_size = 1
        self._lock = Lock()

    def put(self, task: PendingTask) -> None:
        with self._lock:
            heappush(self._heap, (task.sort_key, next(self._sequence), task))
            if not self._free_count:
                return
            self._free_count -= 1
        run_in_thread(self._run_batches)

    def _run_batches(self) -> None:
        while tasks := self._take_batch():
            start_time, size = perf_counter(), len(tasks)
            self._run_batch(tasks)
            # Aim at half the time after which a worker returns the rest of a batch.
            fitting_size = int(size * BATCH_SECONDS / 2 / (perf_counter() - start_time + 1e-6))
            max_size = min(max(self._batch_size, size * _BATCH_GROWTH_FACTOR), MAX_BATCH_SIZE)
            self._batch_size = max(1, min(fitting_size, max_size))
            del tasks

    def _take_batch(self) -> list[PendingTask]:
        with self._lock:
            if not (heap := self._heap):
                self._free_count += 1
                return []
            size = min(self._batch_size, len(heap) // self._concurrency)
            tasks = [heappop(heap)[-1]]
            while (
                len(tasks) < min(size, tasks[0].max_batch_size) and heap[0][-1].max_batch_size > 1
            ):
                tasks.append(heappop(heap)[-1])
            return tasks


class RunningBatch:
    """A worker reports each task as it ends. So if it dies, the first unreported task failed."""

    def __init__(self, backend: ProcessBackend, tasks: list[PendingTask]) -> None:
        self._backend = backend
        self._tasks = deque(filter(self._should_start, tasks))
        self._worker: WorkerProcess | None = None
        self._is_killed = False
        self._lock = Lock()  # Keeps a late stop from killing a worker that has another batch.

    def run(self) -> None:
        backend, tasks = self._backend, self._tasks
        if not tasks:
            return
        try:
            # The encoder keeps the shared payloads, and so their files, until the batch ends.
            encoder = BatchEncoder(tasks, self._share_value)
            batch = self._share_value(encoder.encode(tasks))
            self._worker = worker = backend.pool.acquire()
        except Exception as error:
            for task in tasks:  # Among several tasks, the faulty one is unknown.
                task.max_batch_size = 1
                backend.submit(task) if len(tasks) > 1 else self._fail_task(task, error, "")
            return
        try:
            for task in tasks:
                task.backend_handle = self
                worker.task_tokens.update(task.task_tokens)
            self.kill_if_stopped()
            worker.send(batch, backend.process_state)
            while tasks:
                self._handle_message(*worker.receive(), worker.name)
        except BaseException as error:
            self._is_killed = True
            self._release_worker()
            for position, task in enumerate(tasks):
                backend.submit(task) if position else self._fail_task(task, error, worker.name)

    def kill_if_stopped(self) -> None:
        with self._lock:
            if self._worker and self._tasks and all(task.is_stopped for task in self._tasks):
                self._is_killed = True
                self._worker.stop()

    def _share_value(self, value: SerializedValue) -> SerializedValue:
        value = move_to_shared_memory(value, self._backend.pool.shared_directory)
        if isinstance(value, MappedValue):
            value.take_ownership()
        return value

    def _should_start(self, task: PendingTask) -> bool:
        if task.is_stopped:
            self._fail_task(task, Cancelled(), "")
            return False
        return not task.withdraw()

    def _fail_task(self, task: PendingTask, error: BaseException, worker: str) -> None:
        result = TaskResult(error=Cancelled() if task.is_stopped else error)
        self._backend.complete_task(task, result, worker)

    def _handle_message(self, kind: str, content: Any, worker: str) -> None:
        backend = self._backend
        if kind == EVENT:
            self._tasks[0].handle_event(*content.load())
        elif kind == RESULT:
            if type((result := TaskResult(*content)).value) is MappedValue:
                result.value.take_ownership()
            (task,) = self._remove_tasks(1, self._tasks.popleft)
            if backend.should_resend(task, result):
                backend.submit(task)
            else:
                backend.complete_task(task, result, worker)
        else:
            for task in reversed(self._remove_tasks(content, self._tasks.pop)):
                backend.submit(task)

    def _remove_tasks(self, task_count: int, pop: Callable[[], PendingTask]) -> list[PendingTask]:
        with self._lock:
            removed = [pop() for _ in range(task_count)]
        for task in removed:
            task.backend_handle = None
        if not self._tasks:
            self._release_worker()
        elif self._tasks[0].is_stopped:
            self.kill_if_stopped()
        return removed

    def _release_worker(self) -> None:
        with self._lock:
            worker, self._worker = self._worker, None
        if worker is not None and self._is_killed:
            self._backend.pool.discard(worker, stops=True)
        elif worker is not None:
            with suppress(Exception):  # A `destroy` that fails now belongs to a run that has ended.
                self._backend.release_worker(worker)


PROCESS_BACKEND = ProcessBackend()
