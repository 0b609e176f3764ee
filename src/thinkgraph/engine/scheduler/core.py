"""A run from its start to its result: blocking, in the background, or awaited."""

from collections.abc import Callable
from contextlib import ExitStack, nullcontext
from contextvars import Context, copy_context
from functools import partial
from threading import Event, get_ident
from typing import Any, Protocol

from thinkgraph.engine import threads
from thinkgraph.engine.errors import (
    Cancelled,
    ChannelError,
    NodeError,
    RunCancelled,
    RunError,
    RunTimeout,
    format_names,
)
from thinkgraph.engine.lifecycle import LEASES
from thinkgraph.engine.planning.options import RunSettings, check_number
from thinkgraph.engine.planning.plan import Plan, get_fast_seconds
from thinkgraph.engine.run import Run
from thinkgraph.engine.scheduler.deadlock import ACTIVE_RUNS
from thinkgraph.engine.scheduler.execution import JobExecutor
from thinkgraph.engine.scheduler.remote import needs_preparation
from thinkgraph.engine.scheduler.state import Frame
from thinkgraph.engine.scheduler.transitions import GRACE_SECONDS
from thinkgraph.engine.scope import SCOPE
from thinkgraph.engine.tracing import events
from thinkgraph.engine.tracing.events import EventDispatcher
from thinkgraph.engine.values import resolve_value


class RunObserver(Protocol):
    """Receives the events of one run. Neither method may raise or block."""

    def handle_event(self, event: events.Event) -> None: ...

    def handle_end(self, error: BaseException | None) -> None: ...


RUN_OBSERVERS: list[Callable[[Plan, RunControl], RunObserver]] = []
"""Each is called at the start of every run in this process, and returns that run's observer."""
threads.register_fork_handler(RUN_OBSERVERS.clear)


class Scheduler(JobExecutor):
    """One run of a plan."""

    stop_reason: BaseException | None = None
    """Why the run was stopped from outside, if it was."""
    _resources: ExitStack | None = None
    _cancel_timeout: Callable[[], object] | None = None
    _is_cleaning_up = False

    def __init__(self, plan: Plan, values: list[Any], settings: RunSettings, context: Context):
        root = Frame(plan, values)
        root.executor, root.may_be_abandoned = settings.executor, settings.timeout is not None
        super().__init__(root, settings, context)
        if settings.executor is not None:
            is_uniform = not (plan.has_executors or plan.bodies or settings.pool)
            self.backends.may_delegate_workers = is_uniform and not settings.is_serial
        if settings.on_event:
            self.dispatcher = EventDispatcher(settings.on_event, self.abort)

    @property
    def needs_preparation(self) -> bool:
        return self.settings.progress or needs_preparation(self.root.plan, self.settings.executor)

    def prepare(self) -> None:
        """Initialise tasks and check executors. This may block, and raises what fails."""
        plan, settings = self.root.plan, self.settings
        with self.prepare_plan(plan, settings.executor) as resources:
            if settings.progress:
                from thinkgraph.engine.tracing.progress_bar import show_progress_bar

                bar = show_progress_bar(len(plan.order), settings.on_event)
                self.dispatcher = EventDispatcher(resources.enter_context(bar), self.abort)
            self._resources = resources.pop_all()

    def start(self, has_caller: bool = False) -> None:
        for create_observer in RUN_OBSERVERS:
            self._attach_observer(create_observer(self.root.plan, RunControl(self)))
        if self.settings.timeout is not None:
            self._cancel_timeout = self.update_later(self.settings.timeout, self._expire_run)
        self.update(self._open_root, has_caller)

    def _attach_observer(self, observer: RunObserver) -> None:
        listener, on_end = self.dispatcher and self.dispatcher.listener, self.on_end

        def handle_event(event: events.Event) -> None:
            observer.handle_event(event)
            if listener:
                listener(event)

        def handle_end() -> None:
            dispatcher.deliver()
            observer.handle_end(self.stop_reason or next(iter(self.root.errors), None))
            if on_end:
                on_end()

        dispatcher = EventDispatcher(
            handle_event if listener else observer.handle_event, self.abort
        )
        self.dispatcher, self.on_end = dispatcher, handle_end

    def _open_root(self, has_caller: bool) -> None:
        self.is_caller_idle = has_caller
        ACTIVE_RUNS.add(self)
        if self.stop_reason is None:
            self.open_frame(self.root)
        else:
            self.has_ended = True

    def run(self) -> Run:
        """Run to the end with the help of the calling thread, and return the result."""
        self.loop = threads.get_free_loop_depth()
        # If a node makes this run, the run is cancelled with the node.
        cancel = partial(self.update, self.stop, Cancelled(), GRACE_SECONDS)
        with SCOPE.get().enter_nested_run(cancel):
            if self.needs_preparation:
                self.prepare()
            return self.serve_until_end(partial(self.start, has_caller=True))

    def serve_until_end(self, start: Callable[[], object]) -> Run:
        try:
            self.serve_on_caller(start)
        except BaseException as error:  # Ctrl-C.
            self.abort(error)
            if self._is_cleaning_up:
                self.serve_on_caller(partial(self.update, setattr, self, "is_caller_idle", False))
        return self.build_run()

    async def run_async(self) -> Run:
        """Await the run, whose coroutines use the running loop. Cancelling this cancels the run."""
        loop: Any = threads.get_running_loop()
        self.loop, ended, is_notified = loop, loop.create_future(), False

        def notify(outcome: Run | BaseException | None = None) -> None:
            nonlocal is_notified
            if threads.get_running_loop() is not loop:
                threads.call_on_loop(loop, notify, outcome)
                return
            is_notified = True
            if not ended.done():
                ended.set_result(outcome)

        if not (is_blocking := self.needs_preparation):
            self.on_end = notify
            self.start()
        else:
            LEASES.install_sigterm_handler()
            self.on_end = partial(threads.run_in_thread, lambda: notify(self.get_outcome()))
            threads.run_in_thread(copy_context().run, self._prepare_and_start)
        try:
            await ended
        except BaseException:  # The awaiting task was cancelled.
            ended = loop.create_future()
            self.cancel(grace=0)
            if not is_notified:
                await ended  # For `always` nodes and `destroy`.
            raise
        finally:
            if is_blocking:
                LEASES.remove_sigterm_handler()
            elif self._cancel_timeout:
                self._cancel_timeout()
        return _return_or_raise(ended.result()) if is_blocking else self.build_run()

    def _prepare_and_start(self) -> None:
        try:
            self.prepare()
        except BaseException as error:
            self.stop_reason = error
        self.start()

    # Stopping

    def cancel(self, grace: float) -> None:
        self.update(self.stop, RunCancelled("the run was cancelled"), grace)

    def abort(self, error: BaseException) -> None:
        self.stop_reason = error
        self.update(self.stop, error, 0)

    def stop(self, reason: BaseException, grace: float) -> None:
        """Start no more nodes, and abandon the running ones after `grace` seconds."""
        if self.has_ended:
            return
        self.stop_reason, self.is_suspended = self.stop_reason or reason, False
        if grace:
            self.halt_frame(self.root, remote_grace=0)
            self.update_later(grace, self.stop, reason, 0)
        elif not self.has_cleanup_nodes:
            self._abandon_run()
        elif not self._is_cleaning_up:
            self._is_cleaning_up, self.is_caller_idle = True, False
            self.halt_frame(self.root, remote_grace=0)
            for job in list(self.iter_jobs(self.root, includes_cleanup=False)):
                self.drop_job(job)
            self.update_later(GRACE_SECONDS, self._abandon_run)

    def _abandon_run(self) -> None:
        self.is_abandoned = True
        for job in list(self.root.jobs):
            self.drop_job(job)

    def _expire_run(self) -> None:
        for job in list(self.inline_jobs):
            self.detach_runner(job)
        message = f"the run took more than {self.settings.timeout:g} s"
        if names := sorted(job.location.path for job in self.root.jobs if job.is_announced):
            message += f"; still running, and now cancelled and abandoned: {format_names(names)}"
        self.stop(RunTimeout(message), 0)

    # The result

    def build_run(self) -> Run:
        """After the run has ended, close its tasks, and return its result or raise its error."""
        root, plan = self.root, self.root.plan
        if self._cancel_timeout:
            self._cancel_timeout()
        if self.dispatcher:
            self.dispatcher.deliver()
        if self.executed_count:
            plan.is_fast = self.busy_seconds < get_fast_seconds(self.executed_count)
        run = Run(plan, root.values, self.recorder, is_complete=not root.remaining_count)
        # The run's parts form reference cycles, which must not keep its values alive.
        errors, root.errors, root.values = list(root.errors), (), plan.initial_values.copy()
        if not (errors or self.stop_reason or self._resources or self.backends.is_in_use):
            return run
        with self._resources or nullcontext():
            if self.backends.is_in_use and not errors and self.stop_reason is None:
                errors = _fetch_outputs(run)
            # A channel's error is a consequence of another.
            errors.sort(key=lambda error: isinstance(error.__cause__, ChannelError))
            if (error := self.stop_reason or (errors.pop(0) if errors else None)) is None:
                return run
            if isinstance(error, RunError):
                error.others = errors or error.others
                is_init_error = error is self.stop_reason and isinstance(error, NodeError)
                if not hasattr(error, "run") and not is_init_error:
                    error.run = run
            raise error

    def get_outcome(self) -> Run | BaseException:
        try:
            return self.build_run()
        except BaseException as error:
            return error


def _return_or_raise(outcome: Run | BaseException) -> Run:
    if isinstance(outcome, BaseException):
        raise outcome
    return outcome


def _fetch_outputs(run: Run) -> list[NodeError]:
    for index in run._plan.kept:
        try:
            run._values[index] = resolve_value(run._values[index])
        except Exception as error:
            node = run._plan.nodes[index]
            return [NodeError(node, node.name, error, " to return its value")]
    return []


class RunControl:
    """Suspends, resumes and cancels a run. Any thread may use it."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler

    @property
    def is_suspended(self) -> bool:
        """Whether `suspend` is in effect."""
        return self._scheduler.is_suspended

    def cancel(self, grace: float = GRACE_SECONDS) -> None:
        """Start no more nodes, cancel the running ones, and abandon them after `grace` seconds."""
        self._scheduler.cancel(check_number("grace", grace))

    def suspend(self) -> None:
        """Start no more nodes until `resume`. The running ones finish."""
        scheduler = self._scheduler
        scheduler.update(lambda: scheduler.set_suspended(scheduler.stop_reason is None))

    def resume(self) -> None:
        """Undo `suspend`."""
        self._scheduler.update(self._scheduler.set_suspended, False)


class Handle(RunControl):
    """Controls a run that `Graph.start` began. Any thread may use it."""

    def __init__(self, scheduler: Scheduler) -> None:
        super().__init__(scheduler)
        self._outcome: Run | BaseException
        self._ended = Event()
        self._on_end: Callable[[], object] = lambda: None
        # `_build_run` may block, so it must not run on the thread of an event loop or a backend.
        scheduler.on_end = partial(threads.run_in_thread, self._build_run)

    @property
    def done(self) -> bool:
        return self._ended.is_set()

    def wait(self, timeout: float | None = None) -> Run:
        """Return the result, or raise what `Graph.run` would raise, or `RunCancelled`.

        After `timeout` seconds this raises a plain `TimeoutError`, and the run continues.
        """
        if timeout is None:
            self._scheduler.blocked_caller = get_ident()
        try:
            has_ended = threads.wait_interruptibly(self._ended.wait, timeout)
        except KeyboardInterrupt:
            self.cancel(grace=0)
            self._ended.wait(2 * GRACE_SECONDS)  # For `always` nodes and `destroy`.
            raise
        if not has_ended:
            raise TimeoutError(f"the run is still going after {timeout:g} s")
        LEASES.remove_sigterm_handler()
        return _return_or_raise(self._outcome)

    def _build_run(self) -> None:
        self._outcome = self._scheduler.get_outcome()
        self._ended.set()
        self._on_end()
