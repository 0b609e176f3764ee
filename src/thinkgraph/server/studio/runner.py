"""Runs flows in a worker process, one at a time, and replaces the worker when it dies."""

import asyncio
import json
import os
import signal
import sys
import time
from asyncio.subprocess import PIPE, Process
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from starlette.exceptions import HTTPException

from thinkgraph.flows.format import Flow, get_identity
from thinkgraph.server.studio.events import EventBroadcaster

MAX_QUEUED_RUNS = 20
_MAX_EVENT_BYTES = 2**28


@dataclass
class Run:
    """A request to run some nodes, and the state of each so far."""

    name: str
    flow: Flow
    targets: list[str] | None
    keys: dict[str, str | None]
    id: str = field(default_factory=lambda: os.urandom(6).hex())
    states: dict[str, str] = field(default_factory=dict)
    stopped: bool = False


class WorkerSupervisor:
    """Stopping a run kills the worker, since nothing else interrupts native code.

    Args:
        arguments: The worker's command-line arguments.
        events: Receives the events of every run.
    """

    def __init__(self, arguments: list[str], events: EventBroadcaster) -> None:
        # -P keeps the working directory, which may be untrusted, off the import path.
        self._command = [sys.executable, "-P", "-m", f"{__package__}.worker", *arguments]
        self._events = events
        self._queue: list[Run] = []
        self._current: Run | None = None
        self._worker: Process | None = None
        self._needs_restart = False
        self._wakeup = asyncio.Event()

    def submit(self, run: Run) -> None:
        """Queue `run`.

        Raises:
            HTTPException: 429, if `MAX_QUEUED_RUNS` are queued.
        """
        if len(self._queue) >= MAX_QUEUED_RUNS:
            raise HTTPException(429, f"{MAX_QUEUED_RUNS} runs are waiting already. Stop some.")
        self._queue.append(run)
        self._wakeup.set()

    def stop(self, run_id: str) -> None:
        """Stop the run `run_id`, if it is queued or running. Finished results stay cached."""
        for run in [run for run in self._queue if run.id == run_id]:
            self._queue.remove(run)
            self._publish(run, {"type": "run", "state": "stopped"})
        if self._current and self._current.id == run_id:
            self._current.stopped = True
            self._kill_worker()

    def dequeue(self, name: str) -> None:
        """Stop the queued runs of the flow `name`."""
        for run in [run for run in self._queue if run.name == name]:
            self.stop(run.id)

    def restart_worker(self) -> None:
        """Use a new process for later runs, which reloads blocks and libraries."""
        self._needs_restart = True
        self._wakeup.set()

    async def serve(self) -> None:
        """Process the queue until cancelled."""
        try:
            while True:
                self._wakeup.clear()
                worker = await self._ensure_worker()
                if self._queue:
                    await self._run(self._queue.pop(0), worker)
                else:
                    await self._wakeup.wait()
        finally:
            await self._stop_worker()

    async def _ensure_worker(self) -> Process:
        if self._needs_restart or self._worker is None or self._worker.returncode is not None:
            self._needs_restart = False
            await self._stop_worker()
            self._worker = await asyncio.create_subprocess_exec(
                *self._command,
                stdin=PIPE,
                stdout=PIPE,
                limit=_MAX_EVENT_BYTES,
                start_new_session=True,
            )
        return self._worker

    async def _stop_worker(self) -> None:
        self._kill_worker()
        if self._worker:
            await self._worker.wait()
        self._worker = None

    def _kill_worker(self) -> None:
        if self._worker is None:
            return
        self._needs_restart = self._current is not None
        with suppress(OSError):
            if sys.platform == "win32":
                self._worker.kill()
            else:  # Also kill the processes that its blocks started.
                os.killpg(self._worker.pid, signal.SIGKILL)

    async def _run(self, run: Run, worker: Process) -> None:
        self._current = run
        identities = {node["id"]: get_identity(node, node["id"]) for node in run.flow["nodes"]}
        nodes = {"nodes": list(run.keys), "keys": run.keys, "identities": identities}
        self._publish(run, {"type": "run", "state": "started", **nodes})
        if not await self._forward_events(run, worker):
            self._kill_worker()
            self._finalize_nodes(run, await worker.wait())
        self._current = None
        self._publish(run, {"type": "run", "state": "stopped" if run.stopped else "finished"})

    async def _forward_events(self, run: Run, worker: Process) -> bool:
        """Publish the worker's events. Return False if the worker exits before the run ends."""
        if worker.stdin and worker.stdout:
            request = {"flow": run.flow, "targets": run.targets}
            worker.stdin.write(f"{json.dumps(request)}\n".encode())
            while (line := await worker.stdout.readline()).endswith(b"\n"):
                event = json.loads(line)
                if event["type"] == "end":
                    return True
                if event["type"] == "node":
                    run.states[event["node"]] = event["state"]
                self._publish(run, event)
        return False

    def _finalize_nodes(self, run: Run, exit_status: int) -> None:
        """Publish a final state for each node that the dead worker did not finish."""
        unfinished = [node for node in run.keys if run.states.get(node, "running") == "running"]
        failed_nodes = {node for node in unfinished if node in run.states} or set(unfinished[:1])
        for node in unfinished:
            failed = {"state": "failed", "error": _describe_worker_exit(exit_status)}
            outcome = failed if node in failed_nodes and not run.stopped else {"state": "skipped"}
            self._publish(run, {"type": "node", "node": node, **outcome})

    def _publish(self, run: Run, event: dict[str, Any]) -> None:
        self._events.publish({"run": run.id, "name": run.name, "time": time.time(), **event})


def _describe_worker_exit(exit_status: int) -> str:
    if exit_status == -9:
        reason = "was killed, most likely for lack of memory"
    elif exit_status < 0:
        reason = f"crashed ({signal.strsignal(-exit_status)})"
    else:
        reason = f"ended with status {exit_status}"
    return f"The process that runs the blocks {reason}. Finished results are kept."
