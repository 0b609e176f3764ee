"""The ways to execute a job: inline, by a call, through its driver, on a loop, or remotely."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cache
from itertools import islice
from operator import getitem
from threading import get_ident
from time import perf_counter
from types import CoroutineType
from typing import Any

from thinkgraph.engine.errors import Cancelled
from thinkgraph.engine.planning.control import Batch, pack_remote_outputs, wrap_body
from thinkgraph.engine.planning.options import Hook
from thinkgraph.engine.planning.plan import Plan, get_plan
from thinkgraph.engine.scheduler.inline import InlineRunner
from thinkgraph.engine.scheduler.remote import RemoteTask
from thinkgraph.engine.scheduler.state import Group, Job
from thinkgraph.engine.scheduler.workers import COROUTINE_WORKER, WorkerPool
from thinkgraph.engine.scope import SCOPE, Scope, Wait
from thinkgraph.engine.threads import FAST_NODE_SECONDS
from thinkgraph.engine.values import (
    SKIPPED,
    create_shared_iterator_error,
    find_iterators,
    resolve_value,
    split_arguments,
)

_MAX_NESTING_DEPTH = 100_000
_MAX_FETCH_SIZE = 64
_LARGE_ITEM_BYTES = 2**16
_MAX_OPEN_LAZY_BYTES = 2**26
_MAX_FETCH_SECONDS = 4 * FAST_NODE_SECONDS


class JobExecutor(WorkerPool):
    """Calls the user's code, without the lock."""

    loop: Any = 0
    """Where coroutines run: an event loop, or the depth of a background loop."""

    def execute_job(self, job: Job) -> bool:
        job.worker = get_ident()
        try:
            if job.inline_runner is not None:
                runner, job.inline_runner = job.inline_runner, None
                self.take_inline_outcome(job, runner, *runner.start())
            else:
                SCOPE.set(JobScope(self, job))
                if self._start_job(job):
                    return False
        except KeyboardInterrupt:
            job.release_permits()
            raise
        except BaseException as error:
            job.error = error
        return self.complete_execution(job)

    def complete_execution(self, job: Job) -> bool:
        if type(job.value) is CoroutineType:  # Also from a lambda or a decorator around one.
            if job.holds_slot and not self.settings.is_serial:
                self.release_slot(job)
            _import_coroutines().await_result(self, job, JobScope(self, job))
            return False
        job.record_end()
        if not job.needs_slot:
            self.report_job(job)
        elif job.limits:
            job.release_permits()
        return job.needs_slot

    def _start_job(self, job: Job) -> bool:
        """Set the job's value, or return True if it was sent to a backend."""
        spec = job.spec
        if job.driver is not None:
            self._drive(job)
        elif job.handled_error is not None and spec.on_error is not None:
            for tracker in job.frame.trackers:
                tracker.refuse("it contains a node that failed, whose value came from on_error")
            job.start_time = perf_counter()
            job.value = spec.on_error(job.handled_error)
        elif (arguments := self.get_call_arguments(job)) is None:
            job.value = SKIPPED
        elif job.backend is not None:
            RemoteTask(self, job, arguments).submit()
            return True
        elif spec.bodies is not None:
            self.announce_job(job)
            args, kwargs = split_arguments(spec.keywords, arguments)
            job.driver = job.frame.plan.functions[job.index](*args, **kwargs)
            if self.backends.is_in_use:
                job.driver = pack_remote_outputs(job.driver)
            self._drive(job)
        else:
            if self.backends.is_in_use:
                arguments = [resolve_value(argument) for argument in arguments]
            function = job.frame.plan.calls[job.index]
            if spec.is_async:
                job.value = function(*arguments)
            else:
                self.announce_job(job)
                if self.settings.around is None and not job.frame.trackers:
                    job.value = function(*arguments)
                else:
                    with self.enter_hooks(job):
                        job.value = function(*arguments)
        return False

    def get_call_arguments(self, job: Job) -> list[Any] | None:
        """Return the node's arguments, or None if it is to be skipped."""
        frame, spec, index = job.frame, job.spec, job.index
        sources = frame.plan.sources[index]
        values = frame.values
        arguments = [values[source] for source in sources]
        if job.is_cancelled:
            raise Cancelled
        if index in frame.plan.disabled:
            return None
        if spec.has_condition and ((test := arguments.pop()) is SKIPPED or not resolve_value(test)):
            return None
        if spec.omits_skipped:
            arguments = [argument for argument in arguments if argument is not SKIPPED]
        elif not spec.accepts_skipped:
            for argument in arguments:
                if argument is SKIPPED:
                    return None
        if frame.guarded_sources:
            self._claim_iterators(job, sources[:-1] if spec.has_condition else sources)
        return arguments

    def _claim_iterators(self, job: Job, sources: tuple[int, ...]) -> None:
        frame, claims = job.frame, []
        for position, source in enumerate(sources):
            if source in frame.guarded_sources:
                value = frame.values[source]
                if frame.plan.functions[job.index] is getitem and not position:  # `node[key]`
                    value = value[resolve_value(frame.values[sources[1]])]
                # All constants count as one source, since several may hold the same iterator.
                claims += [(max(source, -1), position, it) for it in find_iterators(value)]
        with self.lock:
            readers = frame.iterator_readers = frame.iterator_readers or {}
            for source, position, iterator in claims:
                reader = readers.setdefault((source, id(iterator)), (job.index, position))
                if reader != (job.index, position):
                    detail = f'node "{frame.plan.nodes[reader[0]].name}" has already received it'
                    raise create_shared_iterator_error(iterator, detail)

    def enter_hooks(self, job: Job) -> AbstractContextManager[object]:
        """Enter the run's `around` hook, and the trackers of the enclosing cached calls."""
        return self._enter_trackers(job, self.settings.around)

    def _enter_trackers(
        self, job: Job, around: Hook | None = None
    ) -> AbstractContextManager[object]:
        if around is None and not job.frame.trackers:
            return _NO_HOOKS
        with ExitStack() as stack:
            if around is not None:
                stack.enter_context(around(job.location.path))
            for tracker in job.frame.trackers:
                stack.enter_context(tracker)
            return stack.pop_all()

    # Inline execution

    def promote_job(self, job: Job) -> Scope:
        if job.runner is not None:
            self.update(self.detach_runner, job)
        else:
            with self.lock:  # Another thread may be detaching it.
                pass
        return JobScope(self, job)

    def take_inline_outcome(
        self, job: Job, runner: InlineRunner, value: Any, error: BaseException | None, is_new: bool
    ) -> None:
        """Give the job the outcome of the call that the runner has reached."""
        with self.lock:
            self.detach_runner(job)
        job.inline_count, job.used_channels = len(runner.stamps), runner.get_used_channels()
        runner.promote, runner.values = JobScope(self, job).get_self, []
        if is_new or len(runner.stamps) - 1 > runner.finished_count:
            job.value, job.error = value, error
        else:
            job.is_withdrawn, job.is_announced = True, runner.has_announced(runner.finished_count)

    # Control nodes

    def _drive(self, job: Job) -> None:
        """Send a control node the results of its last batch, and take its next batch or value."""
        assert job.driver is not None
        group = job.group
        if group is not None and group.is_fetching:
            self._fetch_items(job, group)
            return
        try:
            if group is not None and not group.is_successful:
                job.inner_errors = group.errors
                raise group.fetch_error or Cancelled
            with self._enter_trackers(job):
                batch = job.driver.send(group.get_values() if group else None)
            if isinstance(batch, Batch):
                job.next_group = self._create_group(job, batch)
            else:
                job.awaited_call = batch
        except StopIteration as stop:
            job.value = stop.value
        finally:
            if job.next_group is None and job.awaited_call is None:
                job.close_driver()

    def _create_group(self, job: Job, batch: Batch) -> Group:
        frame, settings = job.frame, self.settings
        if frame.depth >= _MAX_NESTING_DEPTH:
            raise RecursionError(f"graphs are nested more than {_MAX_NESTING_DEPTH:,} deep")
        executor = frame.get_executor(job.index)
        for graph in batch.graphs:
            if graph not in (job.spec.bodies or ()):  # It was created during the run.
                job.resources = job.resources or ExitStack()
                job.resources.enter_context(self.prepare_plan(get_plan(graph), executor))
        group = Group(job, batch)
        if batch.items is not None and len((plan := group.plans[0]).order) == 1:
            spec = plan.specs[plan.order[0]]
            has_hooks = self.dispatcher or settings.around or frame.trackers or settings.is_serial
            has_limits = frame.limits or job.spec.limits or spec.timeout is not None
            is_plain = not (has_hooks or has_limits or self.backends.is_in_use)
            group.is_coroutine_map = spec.is_async and spec.is_anonymous and is_plain
        return group

    def prepare_plan(self, plan: Plan, executor: Any) -> ExitStack:
        """Open the plan's tasks until the result is closed, and check what must be serialized."""
        loop = self.loop
        if isinstance(loop, int):
            loop = None
        return self.backends.prepare(plan, executor, loop)

    def _fetch_items(self, job: Job, group: Group) -> None:
        """Take items from a map's iterator: one at a time, or more while it is fast."""
        assert group.iterator is not None
        deadline = perf_counter() + _MAX_FETCH_SECONDS
        try:
            with self._enter_trackers(job):
                for item in islice(group.iterator, 0 if group.is_closed else group.fetch_size):
                    group.items.append(item)
                    if (size := sys.getsizeof(item)) > _LARGE_ITEM_BYTES:
                        count = min(group.max_open_items, _MAX_OPEN_LAZY_BYTES // size)
                        group.max_open_items, deadline = max(count, self.settings.workers), 0
                    has_stalled = group.fetch_size > 1 and group not in self.serialized
                    if has_stalled or perf_counter() > deadline:
                        group.fetch_size = 1
                        return
            if len(group.items) < group.fetch_size and not group.is_closed:
                group.iterator = None
            elif group.plans[0].is_fast or group.is_coroutine_map:
                group.fetch_size = min(2 * group.fetch_size, _MAX_FETCH_SIZE)
            else:
                group.fetch_size = 1
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            group.fetch_error, group.is_closed = error, True

    def notify_loop(self) -> None:
        _import_coroutines().schedule_ready_jobs(self, JobScope)


@cache
def _import_coroutines() -> Any:
    """Importing asyncio would double the engine's import time."""
    from thinkgraph.engine.scheduler import coroutines

    return coroutines


_NO_HOOKS = nullcontext()


class JobScope(Scope):
    """What the code of one job can do with its run."""

    __slots__ = ("_job", "_scheduler")

    def __init__(self, scheduler: JobExecutor, job: Job) -> None:
        self._scheduler = scheduler
        self._job = job

    def get_self(self) -> Scope:
        return self

    def is_cancelled(self) -> bool:
        return self._job.is_cancelled

    def emit(self, kind: str, **fields: Any) -> None:
        self._scheduler.emit_event(self._job, kind, fields)

    def call_on_exit(self, callback: Callable[[BaseException | None], object]) -> None:
        job = self._job
        if job.is_running and job.frame.item_results is None:
            job.exit_callbacks += (callback,)
        else:
            callback(sys.exception() if job.worker == COROUTINE_WORKER else None)

    def report_transfer(self, resource: object) -> None:
        self._job.record_transfer(resource)

    def report_cache_lookup(self, miss_reason: str | None) -> None:
        job = self._job
        job.is_cache_hit, job.cache_miss_reason = miss_reason is None, miss_reason
        self._scheduler.recorder.add_cache_lookup(job.location.owner, miss_reason is None)

    def spread(self, function: Callable[[Any], Any], items: list[Any]) -> list[Any]:
        self.raise_if_cancelled()
        scheduler, job = self._scheduler, self._job
        executor = job.frame.executor
        is_serial = scheduler.settings.is_serial and executor is None
        if is_serial or not items or job.driver is not None or not self._is_on_worker():
            return super().spread(function, items)
        body = wrap_body(function, 1, {})
        options = {"items": items, "required_count": len(items), "is_numbered": True}
        group = Group(job, Batch([body], (), {}, is_silent=True, **options))
        with scheduler.prepare_plan(get_plan(body), executor):
            scheduler.release_slot(job)
            scheduler.reacquire_slot(job, after=group)
            if group.errors:
                raise group.errors[0].__cause__ or group.errors[0]
            self.raise_if_cancelled()
            return [resolve_value(value) for value in group.get_values()]

    @contextmanager
    def enter_wait(self, wait: Wait) -> Iterator[None]:
        if is_on_worker := self._is_on_worker():
            self._job.wait = wait
        try:
            with self._enter_blocking(wait.wake, is_on_worker):
                yield
        finally:
            if is_on_worker:
                self._job.wait = None

    def enter_nested_run(self, cancel: Callable[[], object]) -> AbstractContextManager[object]:
        # The inner run has workers of its own, unless both may draw on one pool.
        has_pool = self._scheduler.settings.pool is not None
        return self._enter_blocking(cancel, has_pool and self._is_on_worker())

    def _is_on_worker(self) -> bool:
        return self._job.holds_slot and self._job.worker == get_ident()

    @contextmanager
    def _enter_blocking(self, on_cancel: Callable[[], object], frees_slot: bool) -> Iterator[None]:
        scheduler, job = self._scheduler, self._job
        scheduler.add_cancel_callback(job, on_cancel)
        try:
            self.raise_if_cancelled()
            if frees_slot:
                scheduler.release_slot(job)
            try:
                yield
            except Exception:
                if frees_slot:
                    scheduler.reacquire_slot(job)
                raise
            if frees_slot:
                scheduler.reacquire_slot(job)
        finally:
            scheduler.remove_cancel_callback(job, on_cancel)
