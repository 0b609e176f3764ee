"""Jobs as tasks on an event loop, where they wait without a thread.

Tasks start eagerly, so a coroutine that does not suspend costs no iteration of the loop.
"""

from asyncio import AbstractEventLoop, CancelledError, Task
from collections.abc import Callable, Coroutine
from contextvars import copy_context
from functools import partial
from time import perf_counter
from typing import Any

from thinkgraph.engine.errors import Cancelled
from thinkgraph.engine.scheduler.state import Job
from thinkgraph.engine.scheduler.workers import COROUTINE_WORKER
from thinkgraph.engine.scope import SCOPE, Scope
from thinkgraph.engine.threads import call_on_loop, get_background_loop, get_running_loop
from thinkgraph.engine.values import SKIPPED

type JobExecutor = Any
"""The class of that name in `execution`, which imports this module."""

_tasks: dict[Job, object] = {}  # A loop holds only weak references to its tasks.


def _get_loop(scheduler: JobExecutor) -> AbstractEventLoop:
    loop: AbstractEventLoop | int = scheduler.loop
    return get_background_loop(loop) if isinstance(loop, int) else loop


def schedule_ready_jobs(scheduler: JobExecutor, create_scope: Callable[..., Scope]) -> None:
    """Start the scheduler's ready coroutines, at once if this is their loop's thread."""
    if (loop := _get_loop(scheduler)) is get_running_loop():
        _start_ready_jobs(scheduler, create_scope, loop)
    else:
        loop.call_soon_threadsafe(_start_ready_jobs, scheduler, create_scope, loop)


def _start_ready_jobs(
    scheduler: JobExecutor, create_scope: Callable[..., Scope], loop: AbstractEventLoop
) -> None:
    ready = scheduler.ready_coroutines
    while True:
        jobs: list[Job] = []
        with scheduler.lock:
            while ready and not scheduler.is_suspended and (job := scheduler.pop_job(ready)):
                job.is_started = job.is_running = True
                job.worker = COROUTINE_WORKER
                jobs.append(job)
            # While this is set, a job that finishes eagerly leaves its successors to this loop.
            scheduler.is_loop_notified = bool(jobs)
        if scheduler.ready:  # A wait for a permit has parallelized the run.
            scheduler.update(bool)
        if not jobs:
            return
        for job in jobs:
            context, scope = scheduler.context.copy(), create_scope(scheduler, job)
            if job.frame.item_results is None:
                _start_task(scheduler, job, scope, None, loop, context)
            else:
                context.run(_start_items, scheduler, job, scope, loop)


def await_result(scheduler: JobExecutor, job: Job, scope: Scope) -> None:
    """Await the coroutine that the job's function has returned on a worker thread."""
    coroutine, job.value, job.worker = job.value, None, COROUTINE_WORKER
    loop = _get_loop(scheduler)
    loop.call_soon_threadsafe(_start_task, scheduler, job, scope, coroutine, loop, copy_context())


def _start_task(
    scheduler: JobExecutor,
    job: Job,
    scope: Scope,
    coroutine: Coroutine[Any, Any, Any] | None,
    loop: AbstractEventLoop,
    context: Any,
) -> None:
    wrapper = _run_job(scheduler, job, scope, coroutine)
    task = Task(wrapper, loop=loop, context=context, eager_start=True)
    if not task.done():
        _tasks[job] = task
        scheduler.add_cancel_callback(job, partial(call_on_loop, loop, task.cancel))


async def _run_job(
    scheduler: JobExecutor, job: Job, scope: Scope, coroutine: Coroutine[Any, Any, Any] | None
) -> None:
    SCOPE.set(scope)
    try:
        if coroutine is None and (arguments := scheduler.get_call_arguments(job)) is None:
            job.value = SKIPPED
        elif job.is_cancelled:
            raise Cancelled
        else:
            scheduler.announce_job(job)
            if job.spec.is_builtin and coroutine is None:
                job.value = job.frame.plan.calls[job.index](*arguments)
            elif scheduler.settings.around is None and not job.frame.trackers:
                job.value = await (coroutine or job.frame.plan.calls[job.index](*arguments))
            else:
                with scheduler.enter_hooks(job):
                    job.value = await (coroutine or job.frame.plan.calls[job.index](*arguments))
                    scope.check_cancelled()  # It may have caught the cancellation.
    except GeneratorExit as error:
        if get_running_loop() is None:  # The task is being collected with its closed loop.
            raise
        job.error = error
    except BaseException as error:  # SystemExit would otherwise stop the loop.
        is_cancellation = job.is_cancelled and isinstance(error, CancelledError)
        job.error = Cancelled() if is_cancellation else error
        if coroutine is not None:
            coroutine.close()
        if isinstance(error, KeyboardInterrupt):
            scheduler.abort(error)
    _tasks.pop(job, None)
    job.record_end()
    scheduler.report_job(job)


def _start_items(scheduler: JobExecutor, job: Job, scope: Scope, loop: AbstractEventLoop) -> None:
    """Run many items of a map under one job. Only an item that fails gets a job of its own."""
    frame, items, job.value = job.frame, job.value, None
    assert frame.group is not None
    assert frame.item_results is not None
    group, results, function = frame.group, frame.item_results, frame.plan.calls[job.index]
    arguments, context = group.batch.arguments, copy_context()
    context.run(SCOPE.set, scope)
    start_times: list[float] = []
    end_times: list[float] = []
    tasks: list[Task[None]] = []
    pending_count = 1

    def adopt_failure(position: int, item: Any, error: BaseException, start_time: float) -> None:
        if not job.is_closed:
            scheduler.prepare_frame(item_frame := group.create_frame(position, [item], False))
            item_frame.cursor, item_frame.is_halted = 1, frame.is_halted
            failed = Job(item_frame, job.index)
            failed.error, failed.start_time, failed.worker = error, start_time, job.worker
            failed.record_end()
            scheduler.settle_job(failed)

    async def run_item(position: int, item: Any) -> None:
        start_time = perf_counter()
        try:
            results[position] = await function(item, *arguments)
            start_times.append(start_time)
            end_times.append(perf_counter())
        except BaseException as error:
            if isinstance(error, KeyboardInterrupt):
                scheduler.abort(error)
            elif not (job.is_cancelled and isinstance(error, CancelledError | Cancelled)):
                scheduler.update(adopt_failure, position, item, error, start_time)
        finish_item()

    def finish_item() -> None:
        nonlocal pending_count
        pending_count -= 1
        if not pending_count:
            _tasks.pop(job, None)
            tasks.clear()
            with scheduler.lock:
                times = start_times, end_times
                scheduler.recorder.add_items(job.location, list(results), *times, job.worker)
            scheduler.report_job(job)

    for position, item in enumerate(items, frame.position):
        if job.is_cancelled:
            break
        pending_count += 1
        task = Task(run_item(position, item), loop=loop, context=context.copy(), eager_start=True)
        if not task.done():
            tasks.append(task)
    _tasks[job] = tasks
    scheduler.add_cancel_callback(job, partial(call_on_loop, loop, _cancel_tasks, tasks))
    finish_item()


def _cancel_tasks(tasks: list[Task[None]]) -> None:
    for task in tasks:
        task.cancel()
