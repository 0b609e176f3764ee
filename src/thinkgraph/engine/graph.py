"""A graph of callables: build it once, run it often."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from contextvars import copy_context
from threading import RLock
from typing import Any, Self, Unpack

from thinkgraph.engine.channels import Channel
from thinkgraph.engine.lifecycle import LEASES, open_tasks, start_periodic_call
from thinkgraph.engine.limits import Limit
from thinkgraph.engine.planning.builder import Builder
from thinkgraph.engine.planning.options import RunOptions, RunSettings, check_integer, check_number
from thinkgraph.engine.planning.plan import Plan, get_plan
from thinkgraph.engine.planning.structure import Node, NodeOrName, Nodes
from thinkgraph.engine.run import Run
from thinkgraph.engine.scheduler.core import RUN_OBSERVERS, Handle, Scheduler
from thinkgraph.engine.scheduler.root_runner import RootRunner
from thinkgraph.engine.scope import NO_SCOPE, SCOPE

type Inputs = Mapping[Any, Any]

_INLINE_OPTIONS = frozenset({"keep_going", "overrides"})


class Graph(Builder):
    """Nodes and the edges between them. Build it on one thread; run it from any number.

    `with graph:` or `async with graph:` initialises its tasks once for all the runs within.
    """

    def __init__(self, name: str = "graph") -> None:
        super().__init__()
        self.__name__ = name
        self._periodic_calls: list[tuple[float, Callable[[], object]]] = []
        self._open_lock = RLock()
        self._open_count = 0
        self._resources: ExitStack | None = None
        self._opened_plans: object = None
        self._loop: Any = None

    # Running

    def run(
        self,
        outputs: Nodes | None = None,
        inputs: Inputs | None = None,
        workers: int | Limit | None = None,
        executor: Any = None,
        **options: Unpack[RunOptions],
    ) -> Run:
        """Run what `outputs` need, and return their values. Others are freed after their last use.

        Args:
            outputs: Nodes or names. By default all nodes run, and those that none reads are kept.
            inputs: The value of each input, by its name or its node.
            workers: The most nodes that run at once, or a `Limit` that runs share. With 1, all
                run in order on this thread.
            executor: "threads", "processes", a `concurrent.futures.Executor` or a Dask `Client`.
            overrides: Values by node or name. These nodes do not run, nor what only they need.
            keep_going: After a failure, still run all that does not depend on it.
            timeout: The seconds that the whole run may take.
            on_event: Called with each `Event`, one at a time.
            around: Called with each node's path, for a context manager to run that node in.
            progress: Show a progress bar on standard error.

        Raises:
            NodeError: A node failed. Its `run` holds what did finish.
            RunTimeout: The run exceeded `timeout`.
            CycleError: The needed nodes form a cycle.
        """
        overrides = options.get("overrides") if options else None
        plan: Plan = (outputs is overrides is None and self._plans.get(None)) or get_plan(
            self, outputs, overrides
        )
        values = plan.create_values(inputs, overrides)
        if self._resources is not None and self._opened_plans is not self._plans:
            self._open_new_tasks()
        if (
            not plan.special_positions
            and (executor is None or executor == "threads")
            and (plan.is_fast or plan.is_chain or workers == 1)
            and (workers is None or (type(workers) is int and workers > 0))
            and (not options or options.keys() <= _INLINE_OPTIONS)
            and SCOPE.get() is NO_SCOPE
        ):
            if RUN_OBSERVERS:
                settings = RunSettings(workers, executor, options)
                scheduler = Scheduler(plan, values, settings, copy_context())
                scheduler.keeps_caller = plan.is_chain  # As without observers.
                return scheduler.run()
            runner = RootRunner(plan, values, workers, options)
            if not plan.has_tasks:
                return copy_context().run(runner.run_plan)
            with open_tasks(plan.iter_leaves(None)) if self._resources is None else self:
                return copy_context().run(runner.run_plan)
        return Scheduler(
            plan, values, RunSettings(workers, executor, options), copy_context()
        ).run()

    def start(
        self,
        outputs: Nodes | None = None,
        inputs: Inputs | None = None,
        workers: int | Limit | None = None,
        executor: Any = None,
        **options: Unpack[RunOptions],
    ) -> Handle:
        """As `run`, in the background. Return the run's `Handle`."""
        scheduler = self._create_scheduler(outputs, inputs, workers, executor, options)
        self._open_new_tasks()
        if scheduler.needs_preparation:
            scheduler.prepare()
        handle = Handle(scheduler)
        scheduler.start()
        return handle

    async def run_async(
        self,
        outputs: Nodes | None = None,
        inputs: Inputs | None = None,
        workers: int | Limit | None = None,
        executor: Any = None,
        **options: Unpack[RunOptions],
    ) -> Run:
        """As `run`, without blocking the event loop, on which the coroutine nodes then run."""
        scheduler = self._create_scheduler(outputs, inputs, workers, executor, options)
        if self._resources is not None and self._opened_plans is not self._plans:
            from asyncio import to_thread

            await to_thread(self._open_new_tasks)
        return await scheduler.run_async()

    def stream(
        self,
        inputs: Iterable[Inputs],
        outputs: Nodes | None = None,
        in_flight: int = 4,
        workers: int | Limit | None = None,
        executor: Any = None,
        **options: Unpack[RunOptions],
    ) -> Iterator[Run]:
        """Yield one run for each mapping of `inputs`, in order, at most `in_flight` ahead."""

        def start(item: Inputs) -> Handle:
            return self.start(outputs, item, workers, executor, **options)

        return self._stream_runs(start, inputs, check_integer("in_flight", in_flight))

    def _stream_runs(
        self, start: Callable[[Inputs], Handle], items: Iterable[Inputs], in_flight: int
    ) -> Iterator[Run]:
        handles: deque[Handle] = deque()

        def is_oldest_done() -> bool:
            if isinstance(items, Channel):  # The next item may depend on the oldest result.
                handles[0]._on_end = items._notify
                items._call_when(lambda: handles[0].done or items._is_readable(), bool, None)
            return handles[0].done

        with self:
            try:
                for item in items:
                    handles.append(start(item))
                    while handles and (len(handles) >= in_flight or is_oldest_done()):
                        yield handles.popleft().wait()
                while handles:
                    yield handles.popleft().wait()
            finally:
                for handle in handles:
                    handle.cancel()
                for handle in handles:
                    with suppress(Exception):
                        handle.wait()

    def _create_scheduler(
        self,
        outputs: Nodes | None,
        inputs: Inputs | None,
        workers: int | Limit | None,
        executor: Any,
        options: RunOptions,
    ) -> Scheduler:
        settings, overrides = RunSettings(workers, executor, options), options.get("overrides")
        plan = get_plan(self, outputs, overrides)
        return Scheduler(plan, plan.create_values(inputs, overrides), settings, copy_context())

    # Life cycle

    def every(self, seconds: float, fn: Callable[[], object]) -> None:
        """Call `fn` every `seconds`, in the background, while the graph is open."""
        if not callable(fn):
            raise TypeError(f"every needs a function, not {fn!r}")
        call = check_number("seconds", seconds, minimum=1e-6), fn
        with self._open_lock:
            self._periodic_calls.append(call)
            if self._resources is not None:
                self._resources.callback(start_periodic_call(*call))

    def __enter__(self) -> Self:
        return self._open(None)

    def __exit__(self, *exception: object) -> None:
        with self._open_lock:
            self._open_count -= 1
            if self._open_count or self._resources is None:
                return
            resources, self._resources, self._loop = self._resources, None, None
        resources.close()

    async def __aenter__(self) -> Self:
        from asyncio import CancelledError, create_task, get_running_loop, shield, to_thread

        LEASES.install_sigterm_handler()
        opening = create_task(to_thread(self._open, get_running_loop()))
        try:
            return await shield(opening)
        except CancelledError:
            with suppress(Exception):
                await opening
                await self.__aexit__()
            raise

    async def __aexit__(self, *exception: object) -> None:
        from asyncio import to_thread

        try:
            await to_thread(self.__exit__)
        finally:
            LEASES.remove_sigterm_handler()

    def _open(self, loop: Any) -> Self:
        with self._open_lock:
            if self._resources is None:
                with open_tasks(get_plan(self).iter_leaves(None), loop) as stack:
                    for call in self._periodic_calls:
                        stack.callback(start_periodic_call(*call))
                    self._resources, self._opened_plans = stack.pop_all(), self._plans
                    self._loop = loop
            self._open_count += 1
        return self

    def _open_new_tasks(self) -> None:
        """Initialise the tasks that were added since the graph was opened."""
        with self._open_lock:
            if self._resources is not None and self._opened_plans is not self._plans:
                leaves = get_plan(self).iter_leaves(None)
                self._resources.enter_context(open_tasks(leaves, self._loop))
                self._opened_plans = self._plans

    # Analysis

    @property
    def nodes(self) -> list[Node[Any]]:
        """All nodes, inputs too, in the order in which they were added."""
        return self._nodes.copy()

    def layers(self) -> list[list[Node[Any]]]:
        """Return the nodes, without the inputs, by the length of the longest chain before them."""
        from thinkgraph.engine.tracing.analysis import compute_layers

        return compute_layers(get_plan(self))

    def max_parallelism(self) -> int:
        """Return the most nodes that can run at once. A control node counts as one."""
        from thinkgraph.engine.tracing.analysis import compute_width

        return compute_width(get_plan(self))

    def can_overlap(self, first: NodeOrName, second: NodeOrName) -> bool:
        """Return whether neither of the two nodes waits for the other."""
        plan, a, b = get_plan(self), self[first].index, self[second].index
        return a not in plan.find_ancestors([b]) and b not in plan.find_ancestors([a])

    def trim(self) -> int:
        """Remove the ordering edges that other edges imply, and return their number."""
        from thinkgraph.engine.tracing.analysis import reduce_ordering_edges

        plan = get_plan(self)
        reduced = reduce_ordering_edges(plan)
        self._after = {index: [*after] for index, after in reduced.items()}
        self._plans = {}
        return sum(map(len, plan.after.values())) - sum(map(len, reduced.values()))

    def to_dot(self) -> str:
        """Return the graph in Graphviz's language. Ordering edges are dashed."""
        from thinkgraph.engine.tracing.diagrams import format_dot

        return format_dot(get_plan(self))

    def to_mermaid(self) -> str:
        """Return the graph as a Mermaid flowchart. Ordering edges are dotted."""
        from thinkgraph.engine.tracing.diagrams import format_mermaid

        return format_mermaid(get_plan(self))

    def _repr_svg_(self) -> str | None:
        from thinkgraph.engine.tracing.svg import render_svg

        return render_svg(get_plan(self))

    def __repr__(self) -> str:
        return f"<Graph {self.__name__}: {len(self._nodes)} nodes>"

    def __getstate__(self) -> dict[str, Any]:
        """A copy, such as the one that is sent with a remote node, is closed."""
        cleared = dict.fromkeys(["_resources", "_opened_plans", "_open_lock", "_loop"])
        return {**super().__getstate__(), **cleared, "_open_count": 0}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({**state, "_open_lock": RLock()})
