"""Worker processes: as many as are needed at once, kept for reuse while idle."""

import os
import signal
import sys
import tempfile
from contextlib import suppress
from multiprocessing.util import Finalize
from pathlib import Path
from socket import socketpair
from threading import Lock
from time import monotonic
from typing import Any

from loky.backend import get_context, resource_tracker

from thinkgraph.engine.executors.processes.child import (
    EXIT_TIMEOUT_SECONDS,
    ProcessState,
    interrupt_worker,
    kill_process_group,
    serve_requests,
)
from thinkgraph.engine.executors.processes.transport import Connection
from thinkgraph.engine.executors.serialization import WorkerDied
from thinkgraph.engine.threads import TIMER, run_in_thread

_IDLE_TIMEOUT_SECONDS = 300


class WorkerProcess:
    """The parent's handle on one process. A loky executor would fail all tasks when one dies."""

    def __init__(self, generation: int, shared_directory: Path) -> None:
        self.generation = generation
        self.task_tokens: set[str] = set()
        self.idle_since = 0.0
        self.is_stopping = False
        self._state: ProcessState | None = None
        (endpoint, child_endpoint), (self._monitor, child_monitor) = socketpair(), socketpair()
        self.connection = Connection(endpoint)
        # loky spawns a new interpreter, as is safe beside threads, without the main script.
        arguments = (child_endpoint, child_monitor, shared_directory)
        self.process = get_context("loky").Process(target=serve_requests, args=arguments)
        with child_endpoint, child_monitor:
            self.process.start()
        self.name = f"process {self.process.pid}"

    def send(self, message: object, state: ProcessState) -> None:
        """If the process is dead, the next `receive` raises."""
        changed_state, self._state = None if state is self._state else state, state
        with suppress(OSError):
            self.connection.send((message, changed_state))

    def receive(self) -> tuple[str, Any]:
        """Return the next message's kind and content. Raise `WorkerDied` if the process ended."""
        try:
            message: tuple[str, Any] = self.connection.receive()
        except OSError:
            self.process.join(EXIT_TIMEOUT_SECONDS)
            raise WorkerDied(f"its worker {self.name} {self._describe_exit()}") from None
        return message

    def stop(self) -> None:
        """End the process whatever it is doing: at once, or after it has destroyed its tasks."""
        if not self.task_tokens:
            self._kill()
        elif not self.is_stopping and self.process.is_alive():
            self.is_stopping = True
            interrupt_worker(self.process.pid)  # Its own thread for this may not get the GIL.
            self._monitor.close()
            TIMER.call_later(EXIT_TIMEOUT_SECONDS, self._kill)

    def _kill(self) -> None:
        if self.process.is_alive():
            kill_process_group(self.process.pid)

    def close(self) -> None:
        """Let the process destroy its tasks and exit, and kill it if it does not."""
        self.connection.close()
        self.process.join(EXIT_TIMEOUT_SECONDS)
        self._kill()
        self.process.join()
        self.close_sockets()

    def close_sockets(self) -> None:
        self.connection.close()
        self._monitor.close()

    def _describe_exit(self) -> str:
        if (code := self.process.exitcode) is None or code >= 0:
            return f"ended with exit status {code}"
        hint = ", perhaps for lack of memory" if -code == getattr(signal, "SIGKILL", None) else ""
        return f"was ended by signal {-code} ({signal.strsignal(-code)}){hint}"


class ProcessPool:
    """Lends workers, and replaces them when the client reloads a module."""

    def __init__(self) -> None:
        self.workers: set[WorkerProcess] = set()
        self._idle: list[WorkerProcess] = []
        self._generation = 0
        self._module_specs: dict[str, object] = {}
        self._shared_directory: Path | None = None
        self._is_closed = self._has_idle_timer = False
        self._lock, self._start_lock = Lock(), Lock()

    def acquire(self) -> WorkerProcess:
        while True:
            with self._lock:
                if not self._idle:
                    break
                worker = self._idle.pop()
            if worker.generation == self._generation and worker.process.is_alive():
                return worker
            self.discard(worker)
        directory = self.shared_directory
        with self._start_lock:
            if self._is_closed:
                raise RuntimeError("the interpreter is exiting")
            self.workers.add(worker := WorkerProcess(self._generation, directory))
        return worker

    def acquire_holders(self, token: str) -> list[WorkerProcess]:
        """Return the idle workers that have a copy of the task that `token` identifies."""
        with self._lock:
            holders = [worker for worker in self._idle if token in worker.task_tokens]
            self._idle = [worker for worker in self._idle if worker not in holders]
        return holders

    def join_stopping_holders(self, token: str) -> None:
        """Wait for the stopped workers that have a copy of the task that `token` identifies."""
        for worker in self.workers.copy():
            if worker.is_stopping and token in worker.task_tokens:
                worker.process.join(EXIT_TIMEOUT_SECONDS)

    def release(self, worker: WorkerProcess) -> None:
        worker.idle_since = monotonic()
        with self._lock:
            self._idle.append(worker)
            if not self._has_idle_timer:
                self._has_idle_timer = True
                TIMER.call_later(_IDLE_TIMEOUT_SECONDS, self._discard_expired)

    def discard(self, worker: WorkerProcess, stops: bool = False) -> None:
        def close() -> None:
            worker.close()
            self.workers.discard(worker)

        if stops:
            worker.stop()
        run_in_thread(close)

    def detect_reloads(self) -> None:
        """Start a new generation of workers if a module was reloaded in this process."""
        specs = {name: _get_module_spec(module) for name, module in sys.modules.copy().items()}
        if any(specs.get(name, spec) is not spec for name, spec in self._module_specs.items()):
            self._generation += 1
        self._module_specs = self._module_specs | specs

    @property
    def shared_directory(self) -> Path:
        with self._lock:
            if self._shared_directory is None:
                parent = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
                self._shared_directory = Path(tempfile.mkdtemp(prefix="thinkgraph-", dir=parent))
                # loky removes it when this process has ended, however it ends.
                resource_tracker.register(str(self._shared_directory), "folder")
                # This runs before multiprocessing waits for its children at exit.
                Finalize(None, self._close, exitpriority=10)
            return self._shared_directory

    def _close(self) -> None:
        with self._start_lock, self._lock:
            self._is_closed = True
            workers, idle, self._idle = list(self.workers), self._idle, []
        for worker in workers:
            worker.connection.close() if worker in idle else worker.stop()
        for worker in workers:
            worker.close()
        resource_tracker.maybe_unlink(str(self.shared_directory), "folder")

    def _discard_expired(self) -> None:
        with self._lock:
            cutoff = monotonic() - _IDLE_TIMEOUT_SECONDS
            expired = [w for w in self._idle if w.idle_since <= cutoff and not w.task_tokens]
            self._idle = [worker for worker in self._idle if worker not in expired]
            self._has_idle_timer = bool(self._idle)
            if self._has_idle_timer:
                TIMER.call_later(_IDLE_TIMEOUT_SECONDS / 5, self._discard_expired)
        for worker in expired:
            self.discard(worker)


def _get_module_spec(module: object) -> object:
    """Each import or reload creates a new spec. `getattr` would load a lazy module."""
    try:
        return object.__getattribute__(module, "__spec__")
    except AttributeError:
        return None
