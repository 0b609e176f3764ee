"""Which thread takes which ready job.

A run has `workers` slots. A thread that holds one takes the first ready job, executes it, settles
it, and takes the next. It never waits for other nodes while it holds the slot.
"""

from abc import abstractmethod
from collections.abc import Callable
from contextvars import Context
from functools import partial
from queue import SimpleQueue
from threading import Lock, get_ident
from time import perf_counter
from typing import Any

from thinkgraph.engine.limits import Limit
from thinkgraph.engine.planning.options import RunSettings
from thinkgraph.engine.scheduler.deadlock import ACTIVE_RUNS, DeadlockDetector
from thinkgraph.engine.scheduler.ready_queue import FAST_STREAK
from thinkgraph.engine.scheduler.state import Frame, Group, Job
from thinkgraph.engine.threads import (
    FAST_NODE_SECONDS,
    POLL_SECONDS,
    TIMER,
    get_interruptibly,
    run_in_thread,
)

COROUTINE_WORKER = "coroutines"
_SLOW_NODE_SECONDS = 1e-3
"""A node that takes this long, or is expected to, ends a streak of fast nodes."""
_PARALLELIZE_SECONDS_PER_NODE = 0.5e-6
_MAX_STALL_SECONDS = 0.05


def get_stall_timeout(node_count: int) -> float:
    """Return how long a sequential frame may be slow: about the cost of parallelizing it."""
    return POLL_SECONDS + min(node_count * _PARALLELIZE_SECONDS_PER_NODE, _MAX_STALL_SECONDS)


class WorkerPool(DeadlockDetector):
    """The threads of one run, and the one lock that guards its state."""

    _caller_queue: SimpleQueue[bool]
    keeps_caller = False
    """The caller's thread executes slow nodes too."""

    def __init__(self, root: Frame, settings: RunSettings, context: Context) -> None:
        super().__init__(settings, root.plan.is_fast)
        self.root = root
        self.context = context
        self.lock = Lock()
        self.on_end: Callable[[], object] | None = None
        self.has_ended = self.is_suspended = self.is_loop_notified = self.is_caller_idle = False
        self.failed_resources = frozenset()
        self.busy_seconds = 0.0
        self.active_count = 0  # The slots in use.
        self._arriving_count = 0  # Of those, the ones whose thread has yet to take a job.
        self._last_worker: int | str = 0

    @abstractmethod
    def abort(self, error: BaseException) -> None:
        """End the run at once, and make it raise `error`."""

    @abstractmethod
    def execute_job(self, job: Job) -> bool:
        """Return whether the job has its outcome. If not, it is reported later."""

    @abstractmethod
    def notify_loop(self) -> None:
        """Have the event loop start the jobs in `ready_coroutines`."""

    def update(self, action: Callable[..., object], *args: Any) -> None:
        with self.lock:
            action(*args)
            self._dispatch()
        if self.effects or self.dispatcher:
            self._flush()

    # The worker loop

    def serve_on_caller(self, start: Callable[[], object]) -> None:
        """Call `start`, then work on this thread whenever it is woken, until the run ends."""
        queue = self._caller_queue = SimpleQueue()
        self.on_end, self.blocked_caller = partial(queue.put, False), get_ident()
        start()
        while get_interruptibly(queue):
            self.run_jobs(None, is_caller=True)

    def run_jobs(self, job: Job | None, is_caller: bool = False) -> None:
        """Hold a slot for as long as there are jobs. `job` is one that came with the slot."""
        try:
            job = job or self.exchange_job(None, is_caller, None)
            while job is not None:
                start_time, keeps_slot = perf_counter(), job.needs_slot
                has_outcome = self.context.copy().run(self.execute_job, job)
                if keeps_slot and not has_outcome:  # The slot went with the job.
                    if is_caller:
                        self.update(setattr, self, "is_caller_idle", True)
                    return
                seconds = perf_counter() - start_time
                job = self.exchange_job(job if has_outcome else None, is_caller, seconds)
        except BaseException as error:  # Ctrl-C.
            self.abort(error)

    def exchange_job(self, done: Job | None, is_caller: bool, seconds: float | None) -> Job | None:
        """Settle `done` and return the next job, or None if this thread has lost its slot.

        `seconds` is how long the thread was busy, or None if it has just arrived.
        """
        job = None
        with self.lock:
            should_continue = has_slot = True
            if seconds is None:
                self._arriving_count -= 1
            else:
                self.executed_count += 1
                self.busy_seconds += seconds
                if done is not None and done.inline_count:
                    seconds /= done.inline_count
                is_streak = self.fast_streak >= FAST_STREAK
                is_fast = seconds < (_SLOW_NODE_SECONDS if is_streak else FAST_NODE_SECONDS)
                self.fast_streak = self.fast_streak + 1 if is_fast else 0
            if done is not None:
                has_slot, done.holds_slot = done.holds_slot, False
                should_continue = self._should_continue(done.worker, is_caller)
                self.settle_job(done)
            if has_slot:
                if should_continue and not self.is_suspended:
                    job = self.pop_job(self.ready)
                if job is None:
                    self.active_count -= 1
                else:
                    job = self._assign_slot(job, is_caller)
            if job is None and is_caller:
                self.is_caller_idle = True
            self._dispatch()
        if self.effects or self.dispatcher:
            self._flush()
        return job

    def _should_continue(self, worker: int | str, is_caller: bool) -> bool:
        """Return whether a thread that has finished a job should take another."""
        last_worker, self._last_worker = self._last_worker, worker
        if self.settings.is_serial:
            return not self.is_caller_idle
        if self.fast_streak < FAST_STREAK:
            # Ctrl-C might not reach the caller inside a slow node.
            return not is_caller or self.keeps_caller
        return is_caller or last_worker == worker or self.active_count == 1

    def _assign_slot(self, job: Job, is_caller: bool) -> Job | None:
        """Give this thread's slot to `job`. Return it if this thread is to execute it."""
        frame, spec = job.frame, job.spec
        if job.slot_queue is not None:
            job.holds_slot = True
            job.slot_queue.put(None)
            job.slot_queue = None
            return None
        job.is_started = job.is_running = True
        job.holds_slot = job.needs_slot
        is_slow = False
        if spec.bodies is None:
            if is_slow := frame.estimates[job.index] > _SLOW_NODE_SECONDS and not self.keeps_caller:
                self.fast_streak = 0
            if frame.pending_counts is None:
                self.attach_runner(job)
        if is_caller and (is_slow or frame.may_be_abandoned or spec.timeout is not None):
            run_in_thread(self.run_jobs, job)
            return None
        return job

    def _dispatch(self) -> None:
        """Wake threads and the event loop for the ready jobs, or announce the run's end."""
        if self.has_ended:
            TIMER.monitored.pop(self, None)
            ACTIVE_RUNS.discard(self)
            if self.on_end is not None:
                self.effects.append(self.on_end)
                self.on_end = None
            return
        if self.is_suspended:
            return
        settings = self.settings
        if self.ready_coroutines and not self.is_loop_notified:
            self.is_loop_notified = True
            self.effects.append(self.notify_loop)
        if self.failed_resources and not (self.active_count or self.ready):
            self.fail_waits_for_failed_nodes()
        if self.serialized and not settings.is_serial and self not in TIMER.monitored:
            TIMER.monitor(self)
        if not self.ready:
            return
        count = min(len(self.ready) - self._arriving_count, settings.workers - self.active_count)
        is_fast = self.fast_streak >= FAST_STREAK
        if count > 0 and is_fast and self.active_count:
            if self not in TIMER.monitored:
                TIMER.monitor(self)
            return
        for _ in range(1 if is_fast and count > 0 else count):
            if self.is_caller_idle and (is_fast or settings.is_serial or self.keeps_caller):
                self.is_caller_idle = False
                self._caller_queue.put(True)
            else:
                run_in_thread(self.run_jobs, None)
            self.active_count += 1
            self._arriving_count += 1

    def _flush(self) -> None:
        """Deliver the events and run the effects that had to wait for the lock's release."""
        if self.dispatcher:
            self.dispatcher.deliver()
        while self.effects:
            try:
                effect = self.effects.popleft()
            except IndexError:  # Another thread took the last one.
                return
            try:
                effect()
            except Exception as error:
                self.abort(error)

    # Stall detection

    def count_finished_nodes(self) -> int:
        runners = [job.runner for job in self.inline_jobs.copy()]
        return self.executed_count + sum(len(runner.stamps) for runner in runners if runner)

    def get_stall_timeout(self) -> float:
        return get_stall_timeout(self.root.remaining_count if self.root in self.serialized else 0)

    def handle_stall(self) -> None:
        def end_streak() -> None:
            self.parallelize_run()
            self.fast_streak = 0

        self.update(end_streak)

    # Permits

    def acquire_permits(self, job: Job) -> bool:
        for limit in job.limits:
            if limit not in job.held_permits:
                if not limit._acquire(
                    job.frame.priority + job.spec.priority, self._grant_permit, job
                ):
                    job.awaited_limit = limit
                    self._check_permit_wait(job, is_due=False)
                    self.parallelize_run()
                    return False
                job.held_permits.append(limit)
        return True

    def _check_permit_wait(self, job: Job, is_due: bool) -> None:
        """Apply the job's timeout to its wait, if abandoned jobs hold all the permits."""
        limit, timeout = job.awaited_limit, job.spec.timeout
        if limit is None or timeout is None or job.is_started or job.is_closed:
            return
        if is_due and limit._is_exhausted_by_abandoned_jobs():
            job.awaited_limit = None
            self.time_out_job(job, f"never started: abandoned calls hold every permit of {limit!r}")
        else:
            self._set_timer(job, max(timeout, POLL_SECONDS), self._check_permit_wait, job, True)

    def _grant_permit(self, job: Job, limit: Limit) -> bool:
        with self.lock:
            if job.is_closed:
                return False
            # A suspended run asks again later, and does not block other runs meanwhile.
            if is_accepted := not self.is_suspended:
                job.held_permits.append(limit)
            job.awaited_limit = None
            self.push_job(job)
            self._dispatch()
        if self.effects:
            run_in_thread(self._flush)  # Starting the job here could recurse through its release.
        return is_accepted

    def _set_timer(self, job: Job, seconds: float, *call: Any) -> None:
        if job.cancel_timer is not None:
            job.cancel_timer()
        job.cancel_timer = self.update_later(seconds, *call)

    # Calls from executing jobs

    def announce_job(self, job: Job) -> None:
        """Record that the node's own code starts now."""
        if not job.is_announced and (self.dispatcher or job.spec.timeout is not None):
            self.update(self._announce_job, job)
        job.is_announced, job.start_time = True, job.start_time or perf_counter()

    def _announce_job(self, job: Job) -> None:
        if not (job.is_closed or job.is_announced):
            job.is_announced = True
            self.post_event(job, "started")
            if (timeout := job.spec.timeout) is not None:
                self._set_timer(job, timeout, self._expire_job, job)

    def _expire_job(self, job: Job) -> None:
        if job.backend is not None:
            detail = job.backend.stop_description
        elif job.worker == COROUTINE_WORKER:
            detail = "its coroutine was cancelled"
        elif job.spec.bodies is not None:
            detail = "the nodes running in it were cancelled and abandoned"
        else:
            detail = "was abandoned: its thread runs until it returns or sees the cancellation"
        self.time_out_job(job, detail)

    def report_job(self, job: Job, sends_successors: bool = False) -> None:
        """Settle a job that ran without a worker thread.

        With `sends_successors`, this thread also sends the next jobs for the same backend.
        """
        successors: list[Job] = []
        if job.limits:
            job.release_permits()
        with self.lock:
            if job.holds_slot:
                self.free_slot(job)
            self.settle_job(job)
            if sends_successors and not (self.is_suspended or job.needs_slot):
                while successor := self.pop_remote_job(job.backend):
                    successor.is_started = successor.is_running = True
                    successors.append(successor)
            self._dispatch()
        if self.effects or self.dispatcher:
            self._flush()
        for successor in successors:
            self.context.copy().run(self.execute_job, successor)

    def emit_event(self, job: Job, kind: str, fields: dict[str, Any]) -> None:
        if self.dispatcher:
            self.update(lambda: None if job.is_closed else self.post_event(job, kind, **fields))

    def add_cancel_callback(self, job: Job, callback: Callable[[], object]) -> None:
        with self.lock:
            if not job.is_cancelled:
                job.cancel_callbacks += () if job.is_closed else (callback,)
                return
        callback()

    def remove_cancel_callback(self, job: Job, callback: Callable[[], object]) -> None:
        with self.lock:
            job.cancel_callbacks = tuple(c for c in job.cancel_callbacks if c is not callback)

    def free_slot(self, job: Job) -> None:
        if job.holds_slot:
            job.holds_slot = False
            self.active_count -= 1
            if self.settings.pool is not None:
                self.effects.append(partial(job.release_permits, only=self.settings.pool))

    def release_slot(self, job: Job) -> None:
        """Free the slot of a job that is about to wait."""
        if self.settings.pool is not None:
            job.release_permits(only=self.settings.pool)

        def release() -> None:
            if job.wait is not None:
                self.schedule_deadlock_check()
            self.active_count -= job.holds_slot
            job.holds_slot = False
            self.parallelize_run()

        self.update(release)

    def reacquire_slot(self, job: Job, after: Group | None = None) -> None:
        """Block until the job has a slot again, which is once the group `after` has ended."""
        queue: SimpleQueue[None] = SimpleQueue()

        def enqueue() -> None:
            if job.is_closed:
                return queue.put(None)
            job.slot_queue = queue
            if after is None or job.is_cancelled:
                return self.push_job(job)
            job.group = after
            return self.advance_group(after)

        self.update(enqueue)
        get_interruptibly(queue)

    def set_suspended(self, is_suspended: bool) -> None:
        self.is_suspended = is_suspended
        if is_suspended:
            for job in list(self.inline_jobs):
                self.detach_runner(job)
            for *_, entry in (*self.ready, *self.ready_coroutines):
                if type(entry) is Job and entry.held_permits and not entry.is_started:
                    self.effects += [limit._release for limit in entry.held_permits]
                    entry.held_permits = []
