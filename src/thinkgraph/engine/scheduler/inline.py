"""One thread calls consecutive plain nodes, map items or loop rounds, with no queue or lock.

Any thread can interrupt it. The call that it has reached then becomes an ordinary job.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from itertools import repeat
from time import perf_counter, time
from types import SimpleNamespace
from typing import Any

from thinkgraph.engine.planning.control import Batch
from thinkgraph.engine.planning.plan import Plan
from thinkgraph.engine.scope import NO_SCOPE, SCOPE, Scope, Wait
from thinkgraph.engine.tracing.events import Event, EventDispatcher, Location
from thinkgraph.engine.values import CONTAINER_TYPES, ORDINARY_TYPES, find_iterators, is_ordinary

type Steps = Iterable[tuple[Any, ...]]
"""As the rows of `Plan.steps`."""


class InlineRunner(Scope):
    """Makes `count` calls, each of which reads its arguments from `values` and writes to it.

    Attributes:
        stamps: The start time, then the end time of each call. Its length is the progress.
        promote: Interrupts the runner, and returns the scope of the call that it has reached.
    """

    has_listener = False
    promote: Callable[[], Scope] = staticmethod(lambda: NO_SCOPE)
    job: Any = None
    _used_channels: tuple[object, ...] = ()
    _transfer_stamp_count = 0  # Identifies the call that `_used_channels` belongs to.
    finished_count: int
    """The number of calls that had finished at the interruption."""

    def __init__(self, values: list[Any], steps: Steps, plan: Plan, count: int) -> None:
        self.values = values
        self.count = count
        self.is_interrupted = False
        self.stamps = [perf_counter()]
        self._steps = steps
        self._plan = plan

    def run(self, stamps: Any) -> tuple[Any, BaseException | None, bool]:
        """Return the last call's value and exception, and whether that call has no stamp.

        `stamps.append` takes each end time. A coroutine, iterator or error ends the loop, and so
        does a container that holds an iterator and has several readers.
        """
        values, links, clock = self.values, self._plan.next_released, perf_counter
        value = ordinary_type = None
        SCOPE.set(self)
        try:
            # Spelling out the common arities halves the cost of a call.
            for function, index, arity, sources, released in self._steps:
                if arity == 1:
                    value = function(values[sources])
                elif arity == 2:
                    first, second = sources
                    value = function(values[first], values[second])
                elif arity == 0:
                    value = function()
                elif arity == 3:
                    first, second, third = sources
                    value = function(values[first], values[second], values[third])
                else:
                    value = function(*sources(values))
                if type(value) is not ordinary_type:
                    ordinary_type = type(value)
                    if ordinary_type not in ORDINARY_TYPES:
                        if ordinary_type not in CONTAINER_TYPES and not is_ordinary(value):
                            return value, None, True
                        if shared_nodes := self._plan.shared_nodes:
                            ordinary_type = None  # The next container is checked too.
                            if index in shared_nodes and find_iterators(value):
                                return value, None, True
                values[index] = value
                stamps.append(clock())
                if self.is_interrupted:
                    break
                while released >= 0:
                    values[released] = value = None
                    released = links[released]
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            return None, error, True
        return value, None, False

    def start(self) -> tuple[Any, BaseException | None, bool]:
        """As `run`, on the thread that the scheduler has chosen."""
        if len(self.stamps) == 1:
            self.stamps[0] = perf_counter()
        return (None, None, False) if self.is_interrupted else self.run(self.stamps)

    def interrupt(self) -> list[float]:
        """Return the stamps so far. At most one further call is made, or is in progress.

        The loop appends a stamp and then reads the flag; this sets the flag and then reads stamps.
        """
        self.is_interrupted = True
        stamps = self.stamps.copy()
        self.finished_count = len(stamps) - 1
        return stamps

    def has_announced(self, call_index: int) -> bool:
        """Return whether the "started" event for that call has been sent."""
        return False

    def is_cancelled(self) -> bool:
        return self.job is not None and self.job.is_cancelled

    def emit(self, kind: str, **fields: Any) -> None:
        if self.has_listener:
            self.promote().emit(kind, **fields)

    def report_transfer(self, resource: object) -> None:
        if self._transfer_stamp_count != len(self.stamps):
            self._transfer_stamp_count, self._used_channels = len(self.stamps), ()
        if resource not in self._used_channels:
            self._used_channels += (resource,)
            if self.job is not None and self.job.frame.group is not None:
                self.job.frame.group.job.record_transfer(resource)

    def get_used_channels(self) -> tuple[object, ...]:
        """Return the resources that the call without a stamp has reported as transfers."""
        return self._used_channels if self._transfer_stamp_count == len(self.stamps) else ()

    def spread(self, function: Callable[[Any], Any], items: list[Any]) -> list[Any]:
        return self.promote().spread(function, items)

    def enter_wait(self, wait: Wait) -> AbstractContextManager[object]:
        return self.promote().enter_wait(wait)

    def enter_nested_run(self, cancel: Callable[[], object]) -> AbstractContextManager[object]:
        return self.promote().enter_nested_run(cancel)

    def call_on_exit(self, callback: Callable[[BaseException | None], object]) -> None:
        self.promote().call_on_exit(callback)


def get_steps(plan: Plan, start: int, stop: int) -> Steps:
    """Return the steps of `plan` from position `start` to `stop`."""
    return zip(*[column[start:stop] for column in plan.steps], strict=False)


class ObservedRunner(InlineRunner):
    """Runs the nodes of `plan` from position `start` to `stop`, and sends their events itself."""

    has_listener = True

    def __init__(
        self,
        plan: Plan,
        values: list[Any],
        positions: range,
        dispatcher: EventDispatcher,
        parent: Location | None,
        label: object,
    ) -> None:
        steps = get_steps(plan, positions.start, positions.stop)
        super().__init__(values, steps, plan, len(positions))
        self._nodes = [plan.nodes[index] for index in plan.order[positions.start : positions.stop]]
        self._context = dispatcher, parent, label
        self._announced_count = 0

    def has_announced(self, call_index: int) -> bool:
        return call_index < self._announced_count

    def start(self) -> tuple[Any, BaseException | None, bool]:
        dispatcher, parent, label = self._context
        nodes, values, stamps, lock = self._nodes, self.values, self.stamps, dispatcher.lock

        def stamp(now: float | None) -> None:
            # The dispatcher's lock keeps the events of other threads behind these.
            with lock:
                dispatcher.is_delivering = True
                try:
                    position, listener = self._announced_count, dispatcher.listener
                    if now is not None:
                        # As `create_event`, whose two calls would double the cost of a node.
                        event = Event()
                        event.kind, event.time, event.seconds = "finished", time(), now - stamps[-1]
                        event.node = node = nodes[position - 1]
                        event._value = values[node.index]
                        if parent is not None:
                            event._parent, event._label = parent, label
                        stamps.append(now)
                        if self.is_interrupted:
                            self.promote()
                            if self.finished_count < position:  # Its job sends the event.
                                return
                        listener(event)
                    if position < self.count and not self.is_interrupted:
                        self._announced_count = position + 1
                        event = Event()
                        event.kind, event.time, event.node = "started", time(), nodes[position]
                        if parent is not None:
                            event._parent, event._label = parent, label
                        listener(event)
                except BaseException as error:
                    dispatcher.handle_failure(error)
                finally:
                    dispatcher.is_delivering = False
            if dispatcher.events:
                dispatcher.deliver()

        dispatcher.deliver()
        stamp(None)
        return (
            (None, None, False) if self.is_interrupted else self.run(SimpleNamespace(append=stamp))
        )


def create_map_runner(plan: Plan, batch: Batch, items: Sequence[Any]) -> InlineRunner:
    """Return a runner for the one node of `plan` that replaces each item with its result."""
    function, arity, count = plan.calls[plan.order[0]], 1 + len(batch.arguments), len(items)
    values, indices = [*items, *batch.arguments], range(count)
    if arity > 3:
        function, arity = _bind_trailing_arguments(function, batch.arguments), 1
    shared = [repeat(count + offset) for offset in range(arity - 1)]
    sources = zip(indices, *shared, strict=False) if shared else indices
    steps = zip(repeat(function), indices, repeat(arity), sources, repeat(-1), strict=False)
    return InlineRunner(values, steps, plan, count)


def create_loop_runner(plan: Plan, batch: Batch) -> InlineRunner:
    """Return a runner for the one node of `plan` that writes each round's value to `values[0]`."""
    function, arity = plan.calls[plan.order[0]], len(batch.arguments)
    has_state = arity > len(batch.keywords)
    values = [*batch.arguments] if has_state else [None, *batch.arguments]
    sources = tuple(range(len(values) - arity, len(values)))
    if arity > 3:
        function, arity = _bind_trailing_arguments(function, batch.arguments[1:]), 1
    if (condition := batch.condition) is not None:
        body = function

        def function(*arguments: Any) -> Any:
            value = body(*arguments)
            if is_ordinary(value) and condition.test(value):
                runner.count, runner.is_interrupted = len(runner.stamps), True
            return value

    steps = repeat(
        (function, 0, arity, sources[0] if arity == 1 else sources, -1), batch.round_count
    )
    runner = InlineRunner(values, steps, plan, batch.round_count)
    return runner


def _bind_trailing_arguments(
    function: Callable[..., Any], arguments: tuple[Any, ...]
) -> Callable[..., Any]:
    return lambda first: function(first, *arguments)
