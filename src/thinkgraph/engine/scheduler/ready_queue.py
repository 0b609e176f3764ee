"""Which jobs are ready, and which goes first. The scheduler's lock is held in every method."""

from abc import ABC, abstractmethod
from bisect import bisect_left, insort
from collections import deque
from collections.abc import Callable
from functools import partial
from heapq import heappop, heappush
from itertools import count
from typing import Any

from thinkgraph.engine.planning.options import DEFAULT_SPEC, RunSettings
from thinkgraph.engine.planning.plan import get_fast_seconds
from thinkgraph.engine.scheduler import inline
from thinkgraph.engine.scheduler.remote import BackendRegistry
from thinkgraph.engine.scheduler.state import Frame, Group, Job
from thinkgraph.engine.scope import Scope
from thinkgraph.engine.tracing.events import EventDispatcher
from thinkgraph.engine.tracing.spans import SpanRecorder
from thinkgraph.engine.values import find_iterators

type Heap = list[tuple[float, float, int, Any]]

FAST_STREAK = 16
"""After this many fast nodes in a row, one thread is faster than several."""
_CRITICAL_SHARE = 0.25
"""A path is critical once it is this long, as a share of the remaining work for each worker."""
_MAX_RANKED_NODES = 256
_MAX_INLINE_ITEMS = 16_384
_MAX_COROUTINE_ITEMS = 4096


class ReadyQueue(ABC):
    """Opens frames, creates their jobs, and orders them.

    Attributes:
        ready: Jobs that need a thread, and groups that have frames to open.
        ready_coroutines: Jobs that need only the event loop.
        effects: Calls to make once the lock is released.
        serialized: The frames and groups whose ready work waits behind one job.
    """

    has_cleanup_nodes = uses_loop = False

    def __init__(self, settings: RunSettings, is_fast: bool) -> None:
        self.settings = settings
        self.dispatcher: EventDispatcher | None = None
        self.executed_count = 0
        self.ready: Heap = []
        self.ready_coroutines: Heap = []
        self.effects: deque[Callable[[], object]] = deque()
        self.serialized: set[Frame | Group] = set()
        self.inline_jobs: set[Job] = set()
        self.backends = BackendRegistry()
        self.recorder = SpanRecorder()
        self.fast_streak = FAST_STREAK if is_fast else 0
        self._sequence = count(1)

    @abstractmethod
    def end_frame(self, frame: Frame) -> None: ...

    @abstractmethod
    def close_job(self, job: Job) -> None: ...

    @abstractmethod
    def advance_group(self, group: Group) -> None: ...

    @abstractmethod
    def acquire_permits(self, job: Job) -> bool: ...

    @abstractmethod
    def promote_job(self, job: Job) -> Scope: ...

    # Frames

    def open_frame(self, frame: Frame) -> None:
        if self.prepare_frame(frame):
            self.advance_cursor(frame)
        else:
            self.parallelize_frame(frame)
        if not frame.jobs:
            self.end_frame(frame)

    def prepare_frame(self, frame: Frame) -> bool:
        """Rank the frame's nodes, and return whether it starts sequential."""
        plan, is_serial = frame.plan, self.settings.is_serial
        is_local = frame.executor is None and not plan.has_remote_nodes
        is_sequential = len(plan.order) == 1 or (
            is_local and (plan.is_chain or is_serial or (plan.is_fast and not plan.is_mostly_async))
        )
        if is_sequential and plan.is_fast and len(plan.order) > _MAX_RANKED_NODES and not is_serial:
            frame.set_forecast(plan.uniform_forecast)
        else:
            frame.set_forecast(plan.get_forecast(is_serial))
        if is_sequential and not plan.is_chain:
            self.serialized.add(frame)
        if plan.cleanup_nodes:
            self.has_cleanup_nodes = True
        if sources := plan.shared_initial_sources:
            self.guard_iterators(frame, sources)
        return is_sequential

    def advance_cursor(self, frame: Frame) -> None:
        """Create the job for a sequential frame's next node."""
        if frame.remaining_count and not frame.is_halted:
            frame.cursor += 1
            self.push_job(self.create_job(frame, frame.plan.order[frame.cursor - 1]))

    def parallelize_frame(self, frame: Frame) -> None:
        """Create the frame's counters, and a job for each node that is ready."""
        if frame.cursor:
            self.serialized.discard(frame)
            for job in frame.jobs & self.inline_jobs:
                self.detach_runner(job)
        if frame.pending_counts is not None or frame.is_halted or not frame.remaining_count:
            return
        plan = frame.plan
        frame.successors, pending_counts, reader_counts, ready = plan.dependencies
        pending_counts = frame.pending_counts = pending_counts.copy()
        frame.reader_counts = reader_counts.copy()
        finished = plan.order[: len(plan.order) - frame.remaining_count]
        if plan.cleanup_nodes:
            frame.finished_nodes = set(finished)
        if frame.cursor:
            for index in finished:
                self.release_sources(frame, index)
                for successor in frame.successors[index]:
                    pending_counts[successor] -= 1
            ready = [index for index in plan.order[frame.cursor :] if not pending_counts[index]]
        for index in ready:
            self.push_job(self.create_job(frame, index))

    def parallelize_run(self) -> None:
        """Let all ready work start, because a job is slow or is about to wait."""
        while self.serialized:
            entry = self.serialized.pop()
            if isinstance(entry, Frame):
                self.parallelize_frame(entry)
            else:
                self.advance_group(entry)

    def release_sources(self, frame: Frame, index: int) -> None:
        """In a parallel frame, free the values of which node `index` was the last reader."""
        frame.remaining_seconds -= frame.estimates[index]
        reader_counts = frame.reader_counts
        for source in frame.plan.sources[index]:
            reader_counts[source] -= 1
            if not reader_counts[source]:
                frame.values[source] = None

    def release_position(self, frame: Frame, position: int) -> None:
        """As `release_sources`, in a sequential frame."""
        released = frame.plan.steps[-1][position]
        while released >= 0:
            frame.values[released] = None
            released = frame.plan.next_released[released]

    def exclude_from_inline(self, frame: Frame, indices: list[int]) -> None:
        """Give each of these nodes a job of its own, which checks its arguments."""
        if frame.special_positions is frame.plan.special_positions:
            frame.special_positions = frame.special_positions.copy()
        for index in indices:
            insort(frame.special_positions, frame.plan.positions[index])

    def guard_iterators(self, frame: Frame, sources: list[int]) -> None:
        """Let only one reader receive each iterator in the values at `sources`."""
        if guarded := {source for source in sources if find_iterators(frame.values[source])}:
            plan, frame.guarded_sources = frame.plan, frame.guarded_sources | guarded
            readers = [i for i in plan.order if not guarded.isdisjoint(plan.sources[i])]
            self.exclude_from_inline(frame, readers)

    # Jobs

    def create_job(self, frame: Frame, index: int) -> Job:
        job, settings = Job(frame, index), self.settings
        spec, pool = job.spec, settings.pool
        if spec is DEFAULT_SPEC and frame.executor is None and not (frame.limits or pool):
            return job
        if spec.bodies is None:
            if spec.executor is not None or frame.executor is not None:
                job.backend = self.backends.get(frame.get_executor(index))
            if frame.limits or spec.limits:
                # Every job acquires permits in the same order, which prevents deadlock.
                job.limits = limits = spec.limits + frame.limits
                if pool or len(limits) > 1:
                    job.limits = tuple(sorted({*limits} - {pool}, key=id))
        # Work that waits elsewhere takes no thread, and counts only against explicit `workers`.
        if (backend := job.backend) is not None:
            is_delegated = backend.counts_workers and self.backends.may_delegate_workers
            job.needs_slot = settings.has_worker_count and not is_delegated
            if backend.limit is not None and not settings.has_worker_count:
                job.limits += (backend.limit,)
        elif not settings.is_serial and (spec.is_async or (spec.is_builtin and self.uses_loop)):
            job.runs_on_loop = not self.backends.is_in_use  # Fetching a remote value blocks.
            job.needs_slot = not (spec.is_async or job.runs_on_loop)
            self.uses_loop = True
        if pool is not None and job.needs_slot:
            job.limits += (pool,)
        return job

    def push_job(self, job: Job) -> None:
        heap = self.ready_coroutines if job.runs_on_loop else self.ready
        priority, rank = job.get_sort_key()
        heappush(heap, (priority, rank, next(self._sequence), job))

    def push_successor(self, job: Job) -> None:
        """While no path is critical, go depth first, which keeps few values in memory."""
        if job.runs_on_loop or not self.ready:
            return self.push_job(job)
        (priority, rank), sequence, frame = job.get_sort_key(), next(self._sequence), job.frame
        top_priority, top_rank, _, _ = self.ready[0]
        slack = _CRITICAL_SHARE * frame.remaining_seconds / self.settings.workers
        if top_priority == priority and top_rank <= rank and 0 < -top_rank - frame.rank < slack:
            rank, sequence = top_rank, -sequence
        return heappush(self.ready, (priority, rank, sequence, job))

    def push_group(self, group: Group) -> None:
        group.is_queued = True
        heappush(self.ready, (*group.job.get_sort_key(), next(self._sequence), group))

    def pop_job(self, heap: Heap) -> Job | None:
        """Return the first job of `heap` that has its permits."""
        while heap:
            entry = heappop(heap)[3]
            if type(entry) is Group:
                entry.is_queued = False
                if entry.can_open and not entry.has_runner:
                    self.open_next_frame(entry)
                    self.advance_group(entry)
            elif not entry.is_closed and (not entry.limits or self.acquire_permits(entry)):
                job: Job = entry
                return job
        return None

    def pop_remote_job(self, backend: object) -> Job | None:
        """Return the first ready job if it can be sent to `backend` without blocking."""
        job = self.ready[0][3] if self.ready else None
        if type(job) is not Job or job.backend is not backend or job.spec.has_condition:
            return None
        heappop(self.ready)
        return job if not job.is_closed and self.acquire_permits(job) else None

    def open_next_frame(self, group: Group) -> None:
        position = group.opened_count
        items = group.get_items(position, _MAX_COROUTINE_ITEMS if group.is_coroutine_map else 1)
        frame = group.create_frame(position, items, self.settings.is_serial)
        if group.is_coroutine_map:
            frame.item_count, frame.item_results = len(items), {}
            group.open_item_count += len(items) - 1
        group.opened_count += len(items)
        self.open_frame(frame)
        if group.is_coroutine_map:
            next(iter(frame.jobs)).value = items

    # Inline execution

    def attach_runner(self, job: Job) -> None:
        """Extend a job that is about to start over the plain calls after its own, if any."""
        frame, settings = job.frame, self.settings
        plan, group, start = frame.plan, frame.group, frame.cursor - 1
        if job.backend or frame.trackers or settings.around or frame.limits:
            return
        if job.attempt > 1 or job.is_announced or self.backends.is_in_use:
            return
        special = frame.special_positions
        following = bisect_left(special, start)
        stop = special[following] if following < len(special) else len(plan.order)
        runner: inline.InlineRunner
        if stop - start > 1:
            if self.dispatcher is None:
                steps = inline.get_steps(plan, start, stop)
                runner = inline.InlineRunner(frame.values, steps, plan, stop - start)
            elif frame.event_location is None:
                context = self.dispatcher, frame.parent, frame.label
                runner = inline.ObservedRunner(plan, frame.values, range(start, stop), *context)
            else:
                return
        elif group is None or stop == start or not job.spec.is_anonymous or self.dispatcher:
            return
        elif group.batch.round_count > 1:
            runner = inline.create_loop_runner(plan, group.batch)
        elif group.batch.items is not None and self._can_inline_items(group, frame):
            items = group.get_items(frame.position, _MAX_INLINE_ITEMS)
            runner = inline.create_map_runner(plan, group.batch, items)
            group.has_runner = True
            self.serialized.add(frame)
        else:
            return
        self.register_runner(job, runner)
        if settings.pool is not None:  # A slow chain must not keep the permit from other runs.
            self.serialized.add(frame)

    def register_runner(self, job: Job, runner: inline.InlineRunner) -> None:
        job.runner = job.inline_runner = runner
        runner.job, runner.promote = job, partial(self.promote_job, job)
        self.inline_jobs.add(job)

    def _can_inline_items(self, group: Group, frame: Frame) -> bool:
        is_fast = self.fast_streak >= FAST_STREAK or (frame.plan.is_fast and not frame.position)
        is_latest = group.can_open and group.offset < group.opened_count == frame.position + 1
        return is_latest and not group.is_fetching and (is_fast or self.settings.is_serial)

    def detach_runner(self, job: Job) -> None:
        """Account for the calls that the job's runner has finished, and move the job to the next.

        If there is no next call, the job is closed.
        """
        if (runner := job.runner) is None:
            return
        job.runner = None
        self.inline_jobs.remove(job)
        stamps, frame = runner.interrupt(), job.frame
        finished_count, seconds = runner.finished_count, stamps[-1] - stamps[0]
        is_complete = finished_count >= runner.count
        self.executed_count += finished_count
        if seconds < get_fast_seconds(finished_count):
            self.fast_streak += finished_count
        job.is_announced, job.start_time = True, stamps[-1]
        if job.spec.is_anonymous and frame.group is not None:
            self._detach_item_runner(job, frame.group, runner, stamps)
        else:
            plan, start = frame.plan, frame.cursor - 1
            indices = plan.order[start : start + finished_count]
            self.recorder.add_nodes(
                plan.nodes, indices, frame.parent, frame.label, stamps, job.worker
            )
            if seconds > get_fast_seconds(finished_count):
                plan.record_durations(indices, stamps)
            if finished_count:
                self.release_position(frame, start + finished_count - 1)
            frame.busy_seconds += seconds
            frame.remaining_count -= finished_count
            frame.cursor += finished_count - is_complete
            if is_complete:
                self.advance_cursor(frame)
            else:
                job.move_to(plan.order[frame.cursor - 1])
        if is_complete:
            self.close_job(job)

    def _detach_item_runner(
        self, job: Job, group: Group, runner: inline.InlineRunner, stamps: list[float]
    ) -> None:
        frame, batch, finished_count = job.frame, group.batch, runner.finished_count
        is_complete, plan = finished_count >= runner.count, frame.plan
        first = batch.label if batch.items is None else frame.position
        labels = range(first, first + finished_count)
        self.recorder.add_items(job.location, labels, stamps, stamps[1:], job.worker)
        frame.label = labels.stop - is_complete
        if batch.items is None:
            batch.label = frame.label
            arguments = tuple(runner.values[len(runner.values) - len(batch.arguments) :])
            last_value = runner.values[0]
            # A call that is withdrawn may start another runner, which continues from here.
            batch.arguments, batch.round_count = arguments, batch.round_count - finished_count
        else:
            group.results.update(zip(labels, runner.values, strict=False))
            frame.position = labels.stop - is_complete
            group.has_runner, group.opened_count = False, frame.position + 1
            arguments = (*group.get_items(frame.position, 1), *batch.arguments)
            last_value = runner.values[finished_count - 1]
            self.serialized.discard(frame)
        frame.values = plan.bind_arguments(arguments, batch.keywords)
        if is_complete:
            frame.values[job.index], frame.remaining_count = last_value, 0
        else:
            self.advance_group(group)
