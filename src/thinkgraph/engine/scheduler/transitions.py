"""What follows when a job finishes, fails or is cancelled.

The scheduler's lock is held in every method, so nothing here waits or calls the user's code.
"""

import os
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import accumulate
from time import perf_counter
from typing import Any

from thinkgraph.engine.channels import find_wait_resources
from thinkgraph.engine.errors import Cancelled, NodeError
from thinkgraph.engine.scheduler.ready_queue import ReadyQueue
from thinkgraph.engine.scheduler.state import Frame, Group, Job
from thinkgraph.engine.scope import LIFE_CYCLE_KINDS
from thinkgraph.engine.threads import TIMER
from thinkgraph.engine.tracing.events import Location, create_event
from thinkgraph.engine.values import (
    ORDINARY_TYPES,
    SKIPPED,
    find_iterators,
    is_unstarted_generator,
    resolve_value,
    split_arguments,
)

GRACE_SECONDS = 2.0
"""How long cancelled work, and the `always` nodes after it, may take before being abandoned."""
_MAX_BACKOFF_SECONDS = 60.0
_BACKOFF_JITTER = 0.25


class RunState(ReadyQueue):
    """The transitions of jobs, frames and groups.

    Attributes:
        failed_resources: The channels and barriers of nodes that failed or were skipped.
    """

    is_abandoned = False
    has_ended: bool
    failed_resources: frozenset[object]

    @abstractmethod
    def update(self, action: Callable[..., object], *args: Any) -> None:
        """Call `action(*args)` under the lock, then start whatever has become possible."""

    @abstractmethod
    def free_slot(self, job: Job) -> None: ...

    def update_later(self, seconds: float, *call: Any) -> Callable[[], None]:
        return TIMER.call_later(seconds, partial(self.update, *call))

    # Events and spans

    def post_event(self, job: Job, kind: str, **fields: Any) -> None:
        location = job.frame.event_location
        if not self.dispatcher:
            return
        worker = "remote" if job.backend is not None and type(job.worker) is int else job.worker
        if job.driver is not None and job.frame.inner_workers:
            worker = job.frame.inner_workers.get(job.index, worker)
        if not (location and kind in LIFE_CYCLE_KINDS):
            event = create_event(kind, location or job.location, **fields)
            event.worker = worker
            if job.driver is not None:
                event.cached, event.cache_miss_reason = job.is_cache_hit, job.cache_miss_reason
            self.dispatcher.events.append(event)
        elif group := job.frame.group:
            outer = group.job.frame
            outer.inner_workers = outer.inner_workers or {}
            outer.inner_workers[group.job.index] = worker

    def _post_skipped(self, frame: Frame, indices: Sequence[int]) -> None:
        if self.dispatcher and not frame.event_location:
            for index in indices:
                location = Location(frame.plan.nodes[index], frame.parent, frame.label)
                self.dispatcher.events.append(create_event("skipped", location))

    def _post_unreached(self, frame: Frame) -> None:
        if self.dispatcher and frame.remaining_count:
            order, counts = frame.plan.order, frame.pending_counts
            unreached = [i for i in order if counts[i] > 0] if counts else order[frame.cursor :]
            self._post_skipped(frame, unreached)

    def _record_span(self, job: Job, state: str) -> float:
        frame = job.frame
        node, start, end = frame.plan.nodes[job.index], job.start_time, job.end_time
        self.recorder.add((node, frame.parent, frame.label, state, start, end, job.worker))
        return end - start

    # Outcomes

    def settle_job(self, job: Job) -> None:
        """Take the outcome of a job whose code has stopped executing."""
        job.is_running, job.cancel_callbacks = False, ()
        if job.is_closed:
            job.value = job.error = None
            self.effects.append(job.release_resources)
        elif job.is_withdrawn:
            self._requeue_withdrawn(job)
        elif job.group is not None and job.group.is_fetching:
            job.group.is_fetching = False
            self.serialized.discard(job.group)
            self.advance_group(job.group)
        else:
            job.group, job.next_group = job.next_group, None
            if job.chain:
                self._settle_chain(job, *job.chain)
            if job.inner_errors:
                self._fail_job(job, job.inner_errors)
            elif job.error is None and job.group is None and job.awaited_call is None:
                self._finish_job(job)
            elif job.is_cancelled and (job.error is None or isinstance(job.error, Cancelled)):
                self.drop_job(job)
            elif job.error is not None:
                self._fail_job(job, [self._create_error(job, job.error)])
            elif (group := job.group) is not None:
                if group.batch.items is None and len(group.plans) == 1:
                    self.open_next_frame(group)  # Queueing the group for one frame gains nothing.
                else:
                    self.advance_group(group)
            else:
                self.parallelize_run()
                resume = partial(self.update, self._requeue_job, job)
                self.effects.append(partial(job.awaited_call.add_done_callback, resume))
                job.awaited_call = None

    def _requeue_job(self, job: Job) -> None:
        if not job.is_closed:
            self.push_job(job)

    def _requeue_withdrawn(self, job: Job) -> None:
        if job.is_halted:
            self.drop_job(job)
            return
        replacement = self.create_job(job.frame, job.index)
        replacement.attempt, replacement.is_announced = job.attempt, job.is_announced
        self.push_job(replacement)
        self.effects.append(job.release_permits)
        self.close_job(job)

    def _settle_chain(self, job: Job, indices: Sequence[int], durations: Sequence[float]) -> None:
        """Account for the nodes of a remote chain before its last, and move the job to that."""
        frame, finished = job.frame, indices[:-1]
        stamps = list(accumulate(durations[:-1], initial=job.end_time - sum(durations)))
        self.recorder.add_nodes(
            frame.plan.nodes, finished, frame.parent, frame.label, stamps, job.worker
        )
        frame.plan.record_durations(finished, stamps)
        frame.busy_seconds += stamps[-1] - stamps[0]
        frame.remaining_count -= len(finished)
        self.release_sources(frame, indices[0])
        frame.remaining_seconds -= frame.ranks[indices[1]] - frame.ranks[indices[-1]]
        if frame.finished_nodes is not None:
            frame.finished_nodes.update(finished)
        job.move_to(indices[-1])

    def _finish_job(self, job: Job) -> None:
        frame, index, plan = job.frame, job.index, job.frame.plan
        value, job.value = job.value, None
        frame.values[index] = value
        frame.remaining_count -= 1
        pending_counts = frame.pending_counts
        if value is SKIPPED:
            self.post_event(job, "skipped")
            # Only a channel that this run created: one from outside may have other users.
            sources = [s for s in plan.sources[index] if s >= 0 and s not in plan.given]
            self.failed_resources |= find_wait_resources([frame.values[s] for s in sources])
            if pending_counts is None:
                self.exclude_from_inline(frame, plan.dependencies.successors[index])
        elif frame.item_results is None:
            seconds = plan.graph._durations[index] = self._record_span(job, "finished")
            frame.busy_seconds += seconds
            if self.dispatcher:
                error = job.handled_error
                self.post_event(job, "finished", value=value, seconds=seconds, error=error)
            if type(value) not in ORDINARY_TYPES and index in plan.shared_nodes:
                self.guard_iterators(frame, [index])
        if pending_counts is None:
            self.release_position(frame, frame.cursor - 1)
            self.advance_cursor(frame)
        else:
            if not frame.reader_counts[index]:
                frame.values[index] = None
            self.release_sources(frame, index)
            if frame.finished_nodes is not None:
                frame.finished_nodes.add(index)
            for successor in () if frame.is_halted else frame.successors[index]:
                pending_counts[successor] -= 1
                if not pending_counts[successor]:
                    self.push_successor(self.create_job(frame, successor))
        self.close_job(job)

    def time_out_job(self, job: Job, detail: str) -> None:
        if not job.is_closed:
            error = TimeoutError(f"it took more than {job.spec.timeout:g} s, and {detail}")
            self._abandon_jobs([job], silent_job=job)
            job.start_time = job.start_time or job.end_time
            self._fail_job(job, [self._create_error(job, error)])

    def _create_error(self, job: Job, cause: BaseException) -> NodeError:
        location, arguments, keywords = job.location, job.get_arguments(), job.spec.keywords
        detail = f" after {job.attempt} attempts" if job.attempt > 1 else ""
        if job.handled_error is not None:
            detail = " in on_error"

        def get_call() -> tuple[tuple[Any, ...], dict[str, Any]]:
            return split_arguments(keywords, map(resolve_value, arguments))

        return NodeError(location.owner, location.path, cause, detail, get_call)

    def _fail_job(self, job: Job, errors: Sequence[NodeError]) -> None:
        frame, spec, cause = job.frame, job.spec, errors[0].__cause__
        job.is_closed, job.error = True, None
        may_continue = all(isinstance(error.__cause__, Exception) for error in errors)
        may_continue = may_continue and not job.is_halted and job.handled_error is None
        if may_continue and self._should_retry(job, errors):
            self._record_span(job, "retried")
            self.post_event(job, "retrying", error=cause)
            self._schedule_retry(job)
            self.close_job(job)
            return
        seconds = self._record_span(job, "failed")
        self.failed_resources |= self._find_resources(frame, job.index)
        if may_continue and spec.on_error is not None:
            handler = Job(frame, job.index)
            handler.handled_error, handler.is_announced = cause, True
            self.push_job(handler)
        else:
            self.post_event(job, "failed", error=cause, seconds=seconds)
            frame.errors = [*frame.errors, *errors]
            self.parallelize_frame(frame)
            self._skip_descendants(frame, job.index)
            if not self.settings.keep_going:
                while frame.group is not None and not frame.group.isolates_failures:
                    frame = frame.group.job.frame
                self.halt_frame(frame)
        self.close_job(job)

    def _should_retry(self, job: Job, errors: Sequence[NodeError]) -> bool:
        spec = job.spec
        if job.attempt > spec.retries:
            return False
        if not all(isinstance(error.__cause__, spec.retry_on) for error in errors):
            return False
        if job.used_channels and self._find_resources(job.frame, job.index) & {*job.used_channels}:
            errors[0]._detail += (
                ", and was not retried, because the items that it passed through a channel would "
                "be lost or sent twice"
            )
            return False
        used = find_iterators(job.get_arguments())
        if not (used := [it for it in used if job.is_running or not is_unstarted_generator(it)]):
            return True
        errors[0]._detail += (
            f", and was not retried, because an argument is an iterator ({type(used[0]).__name__})"
            " that it may have partly consumed"
        )
        return False

    def _schedule_retry(self, job: Job) -> None:
        retry, backoff = self.create_job(job.frame, job.index), job.spec.backoff
        retry.attempt = job.attempt + 1
        if not backoff:
            self.push_job(retry)
            return
        # `os.urandom` leaves the state of the `random` module, which the user may seed, alone.
        jitter = 1 + _BACKOFF_JITTER * os.urandom(1)[0] / 255
        delay = min(backoff * 2 ** min(job.attempt - 1, 32), max(backoff, _MAX_BACKOFF_SECONDS))
        retry.cancel_timer = self.update_later(delay * jitter, self._requeue_job, retry)
        self.parallelize_run()

    def _skip_descendants(self, frame: Frame, failed_index: int) -> None:
        pending_counts, plan, stack = frame.pending_counts, frame.plan, [failed_index]
        while stack and pending_counts is not None:
            self.release_sources(frame, index := stack.pop())
            for successor in frame.successors[index]:
                if pending_counts[successor] <= 0:
                    continue
                if plan.specs[successor].always and index not in plan.sources[successor]:
                    pending_counts[successor] -= 1
                    if not pending_counts[successor]:
                        self.push_job(self.create_job(frame, successor))
                else:
                    pending_counts[successor] = -1
                    stack.append(successor)
                    self._post_skipped(frame, [successor])
                    self.failed_resources |= self._find_resources(frame, successor)

    def _find_resources(self, frame: Frame, index: int) -> set[object]:
        values = [frame.values[source] for source in frame.plan.sources[index]]
        return find_wait_resources([frame.plan.functions[index], *values])

    def close_job(self, job: Job) -> None:
        job.is_closed = True
        if job.cancel_timer is not None:
            job.cancel_timer()
        jobs = job.frame.jobs
        jobs.remove(job)
        if not jobs:
            self.end_frame(job.frame)

    # Frames and groups

    def end_frame(self, frame: Frame) -> None:
        if frame.finished_nodes is not None and self._start_cleanup(frame, frame.finished_nodes):
            return
        self._post_unreached(frame)
        self.serialized.discard(frame)
        plan, group = frame.plan, frame.group
        if frame.busy_seconds > plan.fast_seconds:
            plan.forecast = None
        if group is None:
            self.has_ended = True
            return
        plan.is_fast = frame.busy_seconds < plan.fast_seconds
        group.frames.remove(frame)
        group.open_item_count -= frame.item_count
        if frame.remaining_count:
            group.errors += frame.errors
            group.failed_count += 1
            is_lost = group.size - group.failed_count < group.required_count
            if is_lost and group.batch.required_count is not None and not group.is_closed:
                group.is_closed = True
                for sibling in list(group.frames):
                    self.halt_frame(sibling)
        elif frame.item_results is not None:
            group.results.update(frame.item_results)
        else:
            group.results[frame.position] = plan.get_result(frame.values)
            if group.batch.is_numbered and self.dispatcher:
                fraction = None if group.iterator else len(group.results) / group.required_count
                self.post_event(group.job, "progress", fraction=fraction)
        self.advance_group(group)

    def _start_cleanup(self, frame: Frame, finished_nodes: set[int]) -> bool:
        """In a halted frame, start the next `always` node that has its arguments, if any."""
        plan, pending_counts = frame.plan, frame.pending_counts or []
        for index in sorted(plan.cleanup_nodes, key=plan.positions.__getitem__):
            sources = {source for source in plan.sources[index] if source >= 0} - plan.given
            if pending_counts[index] > 0 and sources <= finished_nodes and not self.is_abandoned:
                pending_counts[index] = 0
                self.push_job(self.create_job(frame, index))
                return True
        return False

    def advance_group(self, group: Group) -> None:
        """Queue the group's next frame, or its control job to fetch items or take the results."""
        if group.is_dissolved:
            return
        can_open, can_fetch = group.can_open, group.iterator is not None and not group.is_closed
        if not group.is_fetching and (
            group.is_successful or not (group.frames or can_open or can_fetch)
        ):
            if group.frames:
                self._abandon_jobs(self._dissolve_group(group))
            group.is_closed = group.is_dissolved = True
            self.push_job(group.job)
        elif group.has_runner or group.open_item_count >= group.max_open_items:
            pass
        elif can_open:
            if not group.is_queued:
                self.push_group(group)
        elif can_fetch and not group.is_fetching:
            group.is_fetching, group.offset, group.items = True, group.size, []
            if group.fetch_size > 1:
                self.serialized.add(group)
            self.push_job(group.job)

    # Cancellation

    def halt_frame(self, frame: Frame, remote_grace: float = GRACE_SECONDS) -> None:
        """Start nothing more in or under `frame`, and cancel what runs there, but for `always`."""
        frames, groups, idle_jobs = [frame], [], []
        while frames:
            frame = frames.pop()
            if frame.is_halted:
                continue
            if frame.plan.cleanup_nodes:
                self.parallelize_frame(frame)
            frame.is_halted = True
            for job in list(frame.jobs):
                self.detach_runner(job)
                if job.is_closed or job.spec.always:
                    continue
                if not job.is_running and job.group is None:
                    idle_jobs.append(job)
                elif job.backend is not None:  # It cannot be asked to stop, only killed.
                    self.update_later(remote_grace, self.drop_job, job)
                else:
                    self._signal_cancellation(job)
                if job.group is not None:
                    job.group.is_closed = True
                    groups.append(job.group)
                    frames += job.group.frames
        for job in idle_jobs:
            self.drop_job(job)
        for group in groups:
            self.advance_group(group)

    def iter_jobs(self, frame: Frame, includes_cleanup: bool = True) -> Iterator[Job]:
        """Yield the jobs in and under `frame` that are not waiting for a group."""
        stack = list(frame.jobs)
        while stack:
            if (job := stack.pop()).spec.always and not includes_cleanup:
                continue
            group = job.group
            if group is None or group.is_fetching or group.is_dissolved:
                yield job
            if group is not None:
                stack += [inner for nested in group.frames for inner in nested.jobs]

    def drop_job(self, job: Job) -> None:
        """Continue without `job`, whatever it is doing."""
        job.frame.is_halted |= not job.is_closed
        self.detach_runner(job)
        if not job.is_closed:
            self._abandon_jobs([job])
            self.close_job(job)

    def _abandon_jobs(self, jobs: list[Job], silent_job: Job | None = None) -> None:
        while jobs:
            if (job := jobs.pop()).is_closed:
                continue
            job.is_closed = True
            self._signal_cancellation(job)
            self.free_slot(job)
            if job.cancel_timer is not None:
                job.cancel_timer()
            if job.slot_queue is not None:
                job.slot_queue.put(None)
            if job.is_running:
                for limit in job.limits:
                    limit._mark_abandoned(job)
            else:
                self.effects.append(job.release_resources)
            if job.group is not None:
                jobs += self._dissolve_group(job.group)
            job.end_time = perf_counter()
            if job is not silent_job:
                self.post_event(
                    job, "cancelled" if job.is_announced or job.attempt > 1 else "skipped"
                )
                if job.is_announced:
                    job.start_time = job.start_time or job.end_time
                    self._record_span(job, "cancelled")

    def _dissolve_group(self, group: Group) -> list[Job]:
        """End a group, and return the jobs that were still in it."""
        group.is_closed = group.is_dissolved = True
        self.serialized.discard(group)
        for frame in list(group.frames):
            frame.is_halted = True
            for job in list(frame.jobs):
                self.detach_runner(job)
        frames, group.frames = group.frames, set()
        for frame in frames:
            self.serialized.discard(frame)
            self._post_unreached(frame)
        return [job for frame in frames for job in frame.jobs]

    def _signal_cancellation(self, job: Job) -> None:
        job.is_cancelled = True
        self.effects += job.cancel_callbacks
        job.cancel_callbacks = ()
