"""The fast path of `Graph.run`: a plan of plain nodes, run without a scheduler."""

from collections.abc import Callable
from contextlib import nullcontext
from contextvars import copy_context
from functools import partial
from threading import Lock, get_ident
from time import perf_counter
from typing import Any

from thinkgraph.engine import threads
from thinkgraph.engine.planning.options import RunOptions, RunSettings
from thinkgraph.engine.planning.plan import Plan
from thinkgraph.engine.run import Run
from thinkgraph.engine.scheduler.core import Scheduler
from thinkgraph.engine.scheduler.deadlock import ACTIVE_RUNS
from thinkgraph.engine.scheduler.inline import InlineRunner
from thinkgraph.engine.scheduler.state import Job
from thinkgraph.engine.scheduler.workers import get_stall_timeout
from thinkgraph.engine.scope import NO_SCOPE, Scope
from thinkgraph.engine.threads import TIMER
from thinkgraph.engine.values import ORDINARY_TYPES, find_iterators

_promotion_lock = [Lock()]
threads.register_fork_handler(lambda: _promotion_lock.__setitem__(0, Lock()))


class RootRunner(InlineRunner):
    """Runs a whole plan of plain nodes on the caller's thread.

    It creates the run's `Scheduler` only if it is interrupted, which saves most of the cost of a
    small run.
    """

    _scheduler: Scheduler | None = None
    _job: Job
    _is_aborted = False

    def __init__(self, plan: Plan, values: list[Any], workers: int | None, options: RunOptions):
        self.values, self._steps, self._plan = values, zip(*plan.steps), plan  # noqa: B905
        self._workers, self._options = workers, options
        self._context, self._thread, self.is_interrupted = copy_context(), get_ident(), False

    def run_plan(self) -> Run:
        """Return the result. Call this in a context of its own."""
        plan = self._plan
        for source in plan.shared_initial_sources:
            if type(value := self.values[source]) not in ORDINARY_TYPES and find_iterators(value):
                return self._create_scheduler().run()
        stamps = self.stamps = [perf_counter()]
        try:
            if is_monitored := not plan.is_chain and self._workers != 1:
                TIMER.monitor(self)
            value, error, is_new = self.run(stamps)
        except KeyboardInterrupt as interrupt:
            TIMER.monitored.pop(self, None)
            with _promotion_lock[0]:
                self._is_aborted = True
            if self._scheduler is not None:
                self._scheduler.abort(interrupt)
            raise
        if is_monitored:
            TIMER.monitored.pop(self, None)
        if (is_new or self.is_interrupted) and (scheduler := self._get_scheduler()):
            return scheduler.serve_until_end(partial(self._join, scheduler, value, error, is_new))
        if error is not None:  # From a signal handler, just after the last node.
            raise error
        plan.is_fast = stamps[-1] - stamps[0] < plan.fast_seconds
        if not plan.is_fast:
            plan.record_durations(plan.order, stamps)
        return Run(plan, self.values, (stamps, self._thread), True)

    def _create_scheduler(self) -> Scheduler:
        settings = RunSettings(self._workers, None, self._options)
        scheduler = Scheduler(self._plan, self.values, settings, self._context)
        scheduler.blocked_caller = self._thread
        return scheduler

    def _get_scheduler(self) -> Scheduler | None:
        """Interrupt this runner, and return its scheduler, or None if every node has finished."""
        self.is_interrupted, plan = True, self._plan
        with _promotion_lock[0]:
            is_running = len(self.stamps) <= len(plan.order) and not self._is_aborted
            if self._scheduler is None and is_running:
                scheduler, self.count = self._create_scheduler(), len(plan.order)
                scheduler.prepare_frame(scheduler.root)
                scheduler.root.cursor = scheduler.active_count = 1
                job = self._job = Job(scheduler.root, plan.order[0])
                job.is_started = job.is_running = job.holds_slot = True
                job.worker = self._thread
                scheduler.register_runner(job, self)
                ACTIVE_RUNS.add(scheduler)
                self._scheduler = scheduler
            return self._scheduler

    def _join(self, scheduler: Scheduler, *outcome: Any) -> None:
        job = self._job
        job.inline_runner = None
        scheduler.take_inline_outcome(job, self, *outcome)
        if not scheduler.complete_execution(job):
            scheduler.update(setattr, scheduler, "is_caller_idle", True)
        elif following := scheduler.exchange_job(job, True, job.end_time - self.stamps[0]):
            scheduler.run_jobs(following, is_caller=True)

    def promote(self) -> Scope:
        scheduler = self._get_scheduler()
        return scheduler.promote_job(self._job) if scheduler else NO_SCOPE

    def enter_nested_run(self, cancel: Callable[[], object]) -> Any:
        if self._plan.is_chain or self._workers == 1:  # No other node can fail meanwhile.
            return nullcontext()
        return super().enter_nested_run(cancel)

    def count_finished_nodes(self) -> int:
        return len(self.stamps)

    def get_stall_timeout(self) -> float:
        return get_stall_timeout(len(self._plan.order))

    def handle_stall(self) -> None:
        if scheduler := self._get_scheduler():
            scheduler.handle_stall()
