"""The main loop of a worker process."""

import importlib
import os
import signal
import sys
import time
import traceback
from contextlib import suppress
from pathlib import Path
from socket import socket
from threading import Lock, Thread
from typing import NamedTuple

from thinkgraph.engine.errors import Cancelled
from thinkgraph.engine.executors.processes.transport import Connection, move_to_shared_memory
from thinkgraph.engine.executors.serialization import (
    SerializedValue,
    serialize_error,
    serialize_value,
)
from thinkgraph.engine.executors.worker import (
    BatchDeadline,
    BatchExecutor,
    TaskBatch,
    WorkerScope,
    destroy_open_tasks,
    destroy_task,
)
from thinkgraph.engine.threads import TIMER, register_fork_handler

# A worker sends a serialized event, a result, or the number of requests that it will not start.
EVENT, RESULT, RETURNED = "event", "result", "returned"
EXIT_TIMEOUT_SECONDS = 5
_UNWIND_TIMEOUT_SECONDS = 1
_INTERRUPT_COUNT = 20


class ProcessState(NamedTuple):
    """What a new process would inherit, and a running one must be sent."""

    working_directory: Path
    import_path: list[str]
    argv: list[str]
    environment: dict[str, str]

    @classmethod
    def capture(cls) -> ProcessState:
        return cls(Path.cwd(), list(sys.path), list(sys.argv), dict(os.environ))

    def apply(self) -> None:
        with suppress(OSError):
            os.chdir(self.working_directory)
        sys.path[:], sys.argv[:] = self.import_path, self.argv
        importlib.invalidate_caches()
        for name in os.environ.keys() - self.environment.keys():
            del os.environ[name]
        os.environ.update(self.environment)


def serve_requests(endpoint: socket, parent_monitor: socket, shared_directory: Path) -> None:
    """Serve until `endpoint` closes. If `parent_monitor` closes, destroy the tasks and exit."""
    # Ctrl-C in a terminal is for the parent to handle.
    if sys.platform == "win32":
        signal.signal(signal.SIGINT, signal.SIG_IGN)
    else:
        os.setpgid(0, 0)
    connection = Connection(endpoint)
    # If a node's own children held the connection, the parent would not see this process die.
    register_fork_handler(connection.close)
    exit_claim = Lock()  # Taken by the interruption or by the normal exit, whichever is first.

    def interrupt(*_: object) -> None:
        if exit_claim.acquire(blocking=False):
            connection.close()
            raise Cancelled

    if sys.platform != "win32":
        signal.signal(signal.SIGUSR2, interrupt)
    Thread(target=_exit_with_parent, args=(Connection(parent_monitor),), daemon=True).start()
    try:
        with suppress(ConnectionError):
            while True:
                _handle_message(connection, shared_directory)
    finally:
        if not exit_claim.acquire(blocking=False):
            _destroy_tasks_and_exit()


def interrupt_worker(process_id: int) -> None:
    """Raise `Cancelled` in the worker's node, so that `destroy` runs on the thread of `init`."""
    if sys.platform != "win32":
        with suppress(OSError):
            os.kill(process_id, signal.SIGUSR2)


def kill_process_group(process_id: int) -> None:
    """Kill a worker and, where there are process groups, the processes that it started."""
    if sys.platform != "win32":
        with suppress(OSError):
            os.killpg(process_id, signal.SIGKILL)
    with suppress(OSError):
        os.kill(process_id, getattr(signal, "SIGKILL", signal.SIGTERM))


def _handle_message(connection: Connection, shared_directory: Path) -> None:
    """A message is a serialized batch, or the token of a `Task` to destroy."""
    message, state = connection.receive()
    if state is not None:
        state.apply()
    if not isinstance(message, str):
        _execute_batch(message.load(), connection, shared_directory)
        return
    failure = None
    try:
        destroy_task(message)
    except BaseException as error:
        failure = serialize_error(error)
    _flush_output()
    connection.send((RESULT, failure))


def _execute_batch(batch: TaskBatch, connection: Connection, shared_directory: Path) -> None:
    def return_unstarted(started_count: int) -> None:
        if started_count < len(batch.requests):
            connection.send((RETURNED, len(batch.requests) - started_count))

    executor = BatchExecutor(batch)
    with BatchDeadline(len(batch.requests), return_unstarted) as positions:
        for position in positions:
            scope = WorkerScope(lambda *event: connection.send((EVENT, serialize_value(event))))
            result = executor.execute(position, scope)
            scope.is_observed = False  # A thread that the node left must not emit for the next.
            if type(result.value) is SerializedValue:
                result = result._replace(
                    value=move_to_shared_memory(result.value, shared_directory)
                )
            _flush_output()
            connection.send((RESULT, tuple(result)))
            if result.error is not None:
                break


def _exit_with_parent(connection: Connection) -> None:
    with suppress(OSError):
        connection.receive()
    TIMER.call_later(EXIT_TIMEOUT_SECONDS, lambda: kill_process_group(os.getpid()))
    # A signal that arrives just before a blocking call does not interrupt it, so it is repeated.
    for _ in range(_INTERRUPT_COUNT):
        interrupt_worker(os.getpid())
        time.sleep(_UNWIND_TIMEOUT_SECONDS / _INTERRUPT_COUNT)
    _destroy_tasks_and_exit()  # The node may be in native code, or catch `Cancelled`.


def _destroy_tasks_and_exit() -> None:
    try:
        destroy_open_tasks()
    except Exception:
        traceback.print_exc()
    finally:
        _flush_output()
        kill_process_group(os.getpid())


def _flush_output() -> None:
    with suppress(AttributeError, OSError, ValueError):
        sys.stdout.flush()
        sys.stderr.flush()
