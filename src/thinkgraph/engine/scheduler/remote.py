"""The scheduler's side of remote execution: backends, checks before a run, and chains of calls."""

import sys
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from time import perf_counter
from typing import Any

from thinkgraph.engine.errors import NodeError
from thinkgraph.engine.executors.base import (
    Backend,
    Call,
    PendingTask,
    RunSession,
    TaskRequest,
    TaskResult,
)
from thinkgraph.engine.lifecycle import open_tasks
from thinkgraph.engine.planning.options import NodeSpec
from thinkgraph.engine.planning.plan import Plan, find_constant_objects, get_plan
from thinkgraph.engine.planning.structure import Node
from thinkgraph.engine.scheduler.state import Job
from thinkgraph.engine.tracing.events import Location
from thinkgraph.engine.values import PREVIOUS, RemoteValue, split_arguments

type WorkerPool = Any
"""The class of that name in `workers`, which depends on this module."""


class BackendRegistry:
    """The backends of one run."""

    is_in_use = False
    """Some node runs remotely, so values may be `RemoteValue`s."""
    may_delegate_workers = False
    """All nodes go to one backend, which may then enforce `workers` itself."""
    session: RunSession
    _backends: dict[object, Backend]

    def get(self, executor: Any) -> Backend | None:
        """Return the backend for an `executor` option, or None for the scheduler's threads."""
        if executor is None or executor == "threads":
            return None
        if not self.is_in_use:
            self._backends, self.session, self.is_in_use = {}, RunSession(), True
        key = executor if isinstance(executor, str) else id(executor)
        if key not in self._backends:
            self._backends[key] = _get_backend(executor)
        return self._backends[key]

    def prepare(self, plan: Plan, executor: Any, loop: Any) -> ExitStack:
        """Open the plan's tasks until the result is closed, and check what must be serialized.

        Raises:
            NodeError: A task's `init` failed, or a node cannot be sent to its executor.
        """
        backend = self.get(executor)
        if not (plan.bodies or plan.has_tasks or plan.has_executors):
            if backend is not None:
                _check_objects(backend, plan.constant_objects)
            return ExitStack()
        leaves = list(plan.iter_leaves(executor))
        nodes_by_backend: dict[Backend, list[Node[Any]]] = {}
        for node, effective in leaves:
            if effective is not None and (backend := self.get(effective)) is not None:
                nodes_by_backend.setdefault(backend, []).append(node)
        with open_tasks(leaves, loop) as tasks:
            for backend, nodes in nodes_by_backend.items():
                _check_objects(backend, find_constant_objects(nodes))
            return tasks.pop_all()


def _get_backend(executor: Any) -> Backend:
    from concurrent.futures import Executor

    create: Callable[[Any], Backend]
    if isinstance(executor, Backend):
        return executor
    if isinstance(executor, str) and executor == "processes":
        from thinkgraph.engine.executors.processes.backend import PROCESS_BACKEND

        return PROCESS_BACKEND
    if isinstance(executor, Executor):
        from thinkgraph.engine.executors.futures import FuturesBackend as create  # noqa: N813
    elif (dask := sys.modules.get("distributed")) and isinstance(executor, dask.Client):
        from thinkgraph.engine.executors.cluster.backend import ClusterBackend as create  # noqa: N813
    else:
        raise (ValueError if isinstance(executor, str) else TypeError)(
            'executor must be "threads", "processes", a concurrent.futures.Executor or a '
            f"dask.distributed.Client, not {executor!r}"
        )
    # The backend refers to its executor, so a weak table of backends would never release one.
    attributes = vars(executor)
    backend: Backend = attributes.get("_thinkgraph") or attributes.setdefault(
        "_thinkgraph", create(executor)
    )
    return backend


def needs_preparation(plan: Plan, executor: Any) -> bool:
    """Return whether `plan`, or a graph nested in it, has a task or a remote node."""
    if executor is not None or plan.has_tasks or plan.has_remote_nodes:
        return True
    if not plan.bodies:
        return False
    stack, visited = [*plan.bodies], {plan.graph}
    while stack:
        if (graph := stack.pop()) not in visited:
            visited.add(graph)
            if (inner := get_plan(graph)).has_tasks or inner.has_remote_nodes:
                return True
            stack += inner.bodies
    return False


def _check_objects(backend: Backend, objects: Iterable[tuple[Node[Any], Any]]) -> None:
    backend.start_run()
    for node, value in objects:
        try:
            backend.check_serializable(value)
        except Exception as error:
            raise NodeError(node, node.name, error, " before the run") from error


def _get_chain(plan: Plan, first: int) -> tuple[list[int], list[Call | None]]:
    """Return `first` and the nodes after it, each of which alone waits for the one before.

    Also return the top-level call of each later node, if it is the same in every run.
    """
    if first not in plan.chains:
        indices = [index := first]
        calls: list[Call | None] = []
        successors, predecessor_counts, *_ = plan.dependencies
        while successors[index] and index not in plan.kept and _is_chainable(plan.specs[index]):
            edges, spec = successors[index], plan.specs[index]
            other, sources = plan.specs[following := edges[0]], plan.sources[following]
            if not edges.count(following) == len(edges) == predecessor_counts[following]:
                break
            if (other.priority, other.executor) != (spec.priority, spec.executor):
                break
            if following in plan.disabled or not _is_chainable(other):
                break
            values = [PREVIOUS if s == index else plan.initial_values[s] for s in sources]
            call = _create_call(plan, following, plan.nodes[following].name, values)
            calls.append(call if plan.given.isdisjoint(sources) else None)
            indices.append(index := following)
        plan.chains[first] = indices, calls
    chain: tuple[list[int], list[Call | None]] = plan.chains[first]
    return chain


def _create_call(plan: Plan, index: int, path: str, values: list[Any]) -> Call:
    if keywords := plan.specs[index].keywords:
        return path, plan.functions[index], *split_arguments(keywords, values)
    return path, plan.functions[index], tuple(values), {}


def _is_chainable(spec: NodeSpec) -> bool:
    has_conditions = spec.has_condition or spec.omits_skipped or spec.accepts_skipped or spec.always
    has_policy = spec.retries or spec.limits or spec.on_error or spec.timeout is not None
    return spec.bodies is None and not (has_conditions or has_policy)


class RemoteTask(PendingTask):
    """A job, with the chain of nodes that can follow it on the same worker."""

    def __init__(self, scheduler: WorkerPool, job: Job, arguments: list[Any]) -> None:
        self._scheduler, self._job, self._is_submitted = scheduler, job, False
        frame, settings = job.frame, scheduler.settings
        self._indices = [job.index]
        calls = [self._create_call(job.index, arguments)]
        # A listener is sent each node's events as they happen, with its value.
        if not scheduler.dispatcher and frame.pending_counts and not frame.guarded_sources:
            self._indices, constant_calls = _get_chain(frame.plan, job.index)
            for position, call in enumerate(constant_calls):
                if call is None or frame.parent is not None:
                    previous, index = self._indices[position : position + 2]
                    sources = frame.plan.sources[index]
                    arguments = [PREVIOUS if s == previous else frame.values[s] for s in sources]
                    call = self._create_call(index, arguments)
                calls.append(call)
        request = TaskRequest(
            calls,
            settings.around,
            is_observed=bool(scheduler.dispatcher) or job.spec.timeout is not None,
            is_value_needed=self._is_value_needed(self._indices[-1]),
            is_tracked=bool(frame.trackers),
        )
        session = scheduler.backends.session
        session.workers = settings.workers if settings.has_worker_count else None
        super().__init__(request, job.get_sort_key(), session)

    def submit(self) -> None:
        job = self._job
        job.backend.submit(self)
        self._is_submitted = True
        self._scheduler.add_cancel_callback(job, self._stop)

    def withdraw(self) -> bool:
        if not (self._scheduler.is_suspended or self._job.is_halted):
            return False
        self._job.is_withdrawn = True
        self._scheduler.report_job(self._job)
        return True

    def handle_event(self, kind: str, fields: dict[str, Any]) -> None:
        if kind == "started":
            self._scheduler.announce_job(self._job)
        else:
            self._scheduler.emit_event(self._job, kind, fields)

    def complete(self, result: TaskResult, worker: str) -> None:
        job, durations = self._job, result.durations or [0.0]
        self._scheduler.announce_job(job)
        job.end_time, job.worker = perf_counter(), worker or "remote"
        job.start_time, job.error = job.end_time - durations[-1], result.error
        if len(durations) > 1:
            job.chain = self._indices[: len(durations)], durations
        if result.error is None:
            job.value = result.value
        elif len(durations) > 1:  # For `NodeError.arguments`.
            job.frame.values[self._indices[len(durations) - 2]] = result.value
        for tracker in job.frame.trackers if result.dependencies is not None else ():
            tracker.merge(result.dependencies)
        self.request = TaskRequest([])
        # Sending successors from within `submit` could recurse along the whole graph.
        self._scheduler.report_job(job, sends_successors=self._is_submitted)

    def _stop(self) -> None:
        self.is_stopped = True
        self._job.backend.stop(self)

    def _create_call(self, index: int, arguments: list[Any]) -> Call:
        frame, backend = self._job.frame, self._job.backend
        plan = frame.plan
        node = plan.nodes[index]
        path = node.name if frame.parent is None else Location(node, frame.parent, frame.label).path
        for position, value in enumerate(arguments):
            if isinstance(value, RemoteValue) and value.backend is not backend:
                arguments[position] = value.fetch()
        return _create_call(plan, index, path, arguments)

    def _is_value_needed(self, index: int) -> bool:
        frame, plan = self._job.frame, self._job.frame.plan
        if frame.group is None and index in plan.kept:
            return True
        return plan.has_executors and any(
            plan.specs[reader].bodies is None
            and frame.get_executor(reader) is None
            and index in plan.sources[reader]
            for reader in plan.dependencies.successors[index]
        )
