"""Fails the waits on channels and rendezvous that nothing can end."""

import sys
import threading
from collections.abc import Iterator

from thinkgraph.engine.channels import find_wait_resources
from thinkgraph.engine.errors import ChannelError
from thinkgraph.engine.scheduler.state import Frame, Job
from thinkgraph.engine.scheduler.transitions import RunState
from thinkgraph.engine.scope import Wait
from thinkgraph.engine.threads import SCHEDULER_THREAD_NAMES, TIMER, register_fork_handler

_CHECK_INTERVAL_SECONDS = 0.25
_DEADLOCK_MESSAGE = (
    "deadlock: it waits for a channel or rendezvous that no other node or thread can still use. "
    "A writer must close its channel, as `with channel:` does, and a reader must take every item"
)

ACTIVE_RUNS: set[DeadlockDetector] = set()
register_fork_handler(ACTIVE_RUNS.clear)


class DeadlockDetector(RunState):
    """Inspects a run whose jobs are all blocked."""

    root: Frame
    lock: threading.Lock
    blocked_caller: int | None = None
    """The identifier of the thread that does nothing else until the run ends."""
    _is_check_scheduled = False

    def fail_waits_for_failed_nodes(self) -> None:
        """If every job is blocked, fail those that wait for a node that failed or was skipped."""
        for wait in self._get_waits() or ():
            if wait.resource in self.failed_resources:
                self._fail_wait(wait, "it waits for a node that has failed or was skipped")

    def schedule_deadlock_check(self, previous: set[Wait] | None = None) -> None:
        """Check periodically, for as long as any job waits. The lock is held."""
        if not self._is_check_scheduled:
            self._is_check_scheduled = True
            TIMER.call_later(_CHECK_INTERVAL_SECONDS, lambda: self._check_deadlock(previous))

    def _check_deadlock(self, previous: set[Wait] | None) -> None:
        """Threads and runs cannot be read atomically, so two consecutive checks must agree."""
        waits = self._find_deadlocked_waits()

        def apply_result() -> None:
            self._is_check_scheduled = False
            own = [job.wait for job in self.iter_jobs(self.root) if job.wait]
            if waits and waits == previous and waits.issuperset(own):
                for wait in own:
                    self._fail_wait(wait, _DEADLOCK_MESSAGE)
            if own:
                self.schedule_deadlock_check(waits)

        self.update(apply_result)

    def _find_deadlocked_waits(self) -> set[Wait] | None:
        """Return the waits of all runs, or None if any node, thread or timeout may end one."""
        threads = {t for t in threading.enumerate() if t.name not in SCHEDULER_THREAD_NAMES}
        threads = {thread for thread in threads if thread.ident != self.blocked_caller}
        all_waits: set[Wait] = set()
        for run in ACTIVE_RUNS.copy():
            with run.lock:
                waits = run._get_waits()
                if waits is None or any(map(_has_timeout, run.iter_jobs(run.root))):
                    return None
            all_waits.update(waits)
        if any(threads - wait.resource.unrelated_threads for wait in all_waits):
            return None
        visible = find_wait_resources(value for t in threads for value in _iter_variables(t))
        return None if any(wait.resource in visible for wait in all_waits) else all_waits

    def _get_waits(self) -> list[Wait] | None:
        """Return the jobs' waits, or None if any job is not blocked."""
        waits = []
        for job in self.iter_jobs(self.root):
            if job.awaited_limit is not None:
                continue
            if (wait := job.wait) is None or wait.is_ready() or not wait.is_blocked or wait.error:
                return None
            waits.append(wait)
        return waits

    def _fail_wait(self, wait: Wait, message: str) -> None:
        wait.error = ChannelError(message)
        self.effects.append(wait.wake)


def _iter_variables(thread: threading.Thread) -> Iterator[object]:
    """Yield the values of the variables that the functions on the stack of `thread` name."""
    frame = sys._current_frames().get(thread.ident or 0)
    while frame:
        yield from list(frame.f_locals.values())
        yield from map(frame.f_globals.get, frame.f_code.co_names)
        frame = frame.f_back


def _has_timeout(job: Job) -> bool:
    """Return whether the job's wait, its node or an enclosing node has a timeout."""
    if job.wait and job.wait.timeout is not None:
        return True
    while job.spec.timeout is None and job.frame.group is not None:
        job = job.frame.group.job
    return job.spec.timeout is not None
