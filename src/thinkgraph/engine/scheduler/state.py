"""A run is a tree: a frame has jobs, a control node's job has a group, and a group has frames."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from queue import SimpleQueue
from time import perf_counter
from typing import Any

from thinkgraph.engine.errors import NodeError
from thinkgraph.engine.limits import Limit
from thinkgraph.engine.planning.control import Batch, Driver
from thinkgraph.engine.planning.plan import Forecast, Plan, get_plan
from thinkgraph.engine.scheduler.inline import InlineRunner
from thinkgraph.engine.scope import Tracker, Wait
from thinkgraph.engine.tracing.events import Location

_MAX_USED_CHANNELS = 64
_MAX_OPEN_ITEMS = 16_384
_MAX_OPEN_LAZY_ITEMS = 1024


class Frame:
    """One execution of a plan. It ends when it has no job left.

    A frame starts *sequential*: it has one job, for the node at `cursor - 1`, and no counters.
    Once nodes should overlap, it becomes *parallel*, and counts each node's pending predecessors.
    """

    reader_counts: list[int]
    successors: list[list[int]]
    ranks: list[float]
    estimates: list[float]

    def __init__(self, plan: Plan, values: list[Any]) -> None:
        self.plan = plan
        self.values = values
        self.jobs: set[Job] = set()
        self.cursor, self.remaining_count = 0, len(plan.order)
        self.special_positions = plan.special_positions
        self.pending_counts: list[int] | None = None  # -1 for a node that can no longer run.
        self.remaining_seconds = self.busy_seconds = 0.0
        self.is_halted = False  # After a failure or cancellation, only `always` nodes start.
        # The position of a nested frame, and what its nodes inherit.
        self.group: Group | None = None
        self.parent: Location | None = None
        self.position = self.depth = 0
        self.label: object = None
        self.executor: Any = None
        self.limits: tuple[Limit, ...] = ()
        self.priority = self.rank = 0.0
        self.trackers: tuple[Tracker, ...] = ()
        self.may_be_abandoned = False
        self.event_location: Location | None = None  # In a silent batch, the control node.

    # Rarely set, so they are class attributes, which cost nothing to initialise.
    errors: Sequence[NodeError] = ()
    finished_nodes: set[int] | None = None  # Recorded only for a plan with `always` nodes.
    guarded_sources: frozenset[int] = frozenset()  # Their values hold iterators, and are shared.
    iterator_readers: dict[tuple[int, int], tuple[int, int]] | None = None
    """By source and iterator id: the node that received it, and the argument's position."""
    item_results: dict[int, Any] | None = None  # Set if one job covers `item_count` map items.
    item_count = 1
    inner_workers: dict[int, int | str] | None = None  # Who ran each node's silent batch.

    def set_forecast(self, forecast: Forecast) -> None:
        self.ranks, self.estimates, self.remaining_seconds = forecast

    def get_executor(self, index: int) -> Any:
        """Return the executor of node `index`, or None for the scheduler's threads."""
        executor = self.plan.specs[index].executor
        return self.executor if executor is None else None if executor == "threads" else executor


class Job:
    """One attempt at one node. The scheduler's lock guards it; its executor writes its outcome."""

    __slots__ = ("__weakref__", *"""attempt awaited_call awaited_limit backend cache_miss_reason
        cancel_callbacks cancel_timer chain driver end_time error exit_callbacks frame group
        handled_error held_permits holds_slot index inline_count inline_runner inner_errors
        is_announced is_cache_hit is_cancelled is_closed is_running is_started is_withdrawn limits
        needs_slot next_group resources runner runs_on_loop slot_queue spec start_time
        used_channels value wait worker""".split())  # fmt: skip  # noqa: SIM905

    def __init__(self, frame: Frame, index: int) -> None:
        self.frame, self.index, self.spec = frame, index, frame.plan.specs[index]
        frame.jobs.add(self)
        self.attempt = 1
        self.handled_error: BaseException | None = None  # Set if the job calls `on_error`.
        # Set while the job also covers the plain nodes, items or rounds after its own.
        self.runner: InlineRunner | None = None
        self.inline_runner: InlineRunner | None = None  # The same, until a thread starts it.
        self.inline_count = 0
        # Requirements.
        self.backend: Any = None
        self.needs_slot, self.runs_on_loop = True, False
        self.limits: tuple[Limit, ...] = ()
        self.held_permits: list[Limit] = []
        self.awaited_limit: Limit | None = None
        # Progress.
        self.is_started = self.is_announced = self.holds_slot = self.is_cancelled = False
        self.is_running = False  # Its code is executing, and will report even if it is abandoned.
        self.is_closed = False  # The run has its outcome or has abandoned it, and ignores reports.
        self.slot_queue: SimpleQueue[None] | None = None  # Its thread waits here for a slot.
        self.wait: Wait | None = None
        self.used_channels: tuple[object, ...] = ()
        self.cancel_timer: Callable[[], object] | None = None
        self.cancel_callbacks: tuple[Callable[[], object], ...] = ()
        self.exit_callbacks: tuple[Callable[[BaseException | None], object], ...] = ()
        # Outcome.
        self.start_time = self.end_time = 0.0
        self.worker: int | str = 0
        self.value: Any = None
        self.error: BaseException | None = None
        self.is_withdrawn = self.is_cache_hit = False  # Withdrawn: it was not called after all.
        self.cache_miss_reason: str | None = None
        # The nodes that ran remotely as one task, and their durations.
        self.chain: tuple[Sequence[int], Sequence[float]] | None = None
        # For a control node.
        self.driver: Driver | None = None
        self.group: Group | None = None
        self.next_group: Group | None = None
        self.awaited_call: Any = None  # An identical cached call in progress.
        self.inner_errors: Sequence[NodeError] = ()
        self.resources: ExitStack | None = None

    def move_to(self, index: int) -> None:
        """Make this the job of node `index`, which it has reached inline or in a remote chain."""
        self.index, self.spec = index, self.frame.plan.specs[index]

    @property
    def location(self) -> Location:
        frame = self.frame
        return Location(frame.plan.nodes[self.index], frame.parent, frame.label)

    @property
    def is_halted(self) -> bool:
        return self.frame.is_halted and not self.spec.always

    def get_sort_key(self) -> tuple[float, float]:
        """The lowest goes first: by priority, then by the longest path from here to the end."""
        frame = self.frame
        return -frame.priority - self.spec.priority, -frame.rank - frame.ranks[self.index]

    def get_arguments(self) -> list[Any]:
        values, sources = self.frame.values, self.frame.plan.sources[self.index]
        return [values[source] for source in (sources[:-1] if self.spec.has_condition else sources)]

    def record_transfer(self, resource: object) -> None:
        """Add a channel's `resource` to `used_channels`, here and in the enclosing jobs."""
        job: Job | None = self
        while job is not None and resource not in job.used_channels:
            job.used_channels = (*job.used_channels[-_MAX_USED_CHANNELS:], resource)
            job = job.frame.group.job if job.frame.group else None

    def record_end(self) -> None:
        """Note that the job's function has exited."""
        self.end_time = perf_counter()
        self.start_time = self.start_time or self.end_time
        for callback in self.exit_callbacks:
            callback(self.error)

    def release_permits(self, only: Limit | None = None) -> None:
        """Release each permit in `held_permits` once, even if threads race here."""
        for limit in self.limits:
            if only is None or only is limit:
                try:
                    self.held_permits.remove(limit)
                except ValueError:
                    continue
                limit._release()

    def close_driver(self) -> None:
        if self.driver is not None:
            self.driver.close()
        if self.resources is not None:
            self.resources.close()

    def release_resources(self) -> None:
        self.release_permits()
        self.close_driver()


class Group:
    """The frames of one batch. They are opened one at a time, as workers become idle.

    Attributes:
        items: The items from position `offset` on, or the latest ones taken from `iterator`.
    """

    def __init__(self, job: Job, batch: Batch) -> None:
        self.job = job
        self.batch = batch
        self.location = job.location
        self.opened_count = self.open_item_count = self.failed_count = self.offset = 0
        self.is_queued = self.is_closed = self.is_dissolved = False
        self.has_runner = self.is_fetching = self.is_coroutine_map = False
        self.iterator: Iterator[Any] | None = None
        self.fetch_size, self.max_open_items = 1, _MAX_OPEN_ITEMS
        self.fetch_error: BaseException | None = None
        self.plans = [get_plan(graph) for graph in batch.graphs]
        self.items: Any = self.plans if batch.items is None else batch.items
        if batch.items is not None and isinstance(batch.items, Iterator):
            self.iterator, self.items, self.max_open_items = batch.items, [], _MAX_OPEN_LAZY_ITEMS
        self.frames: set[Frame] = set()
        self.results: dict[int, Any] = {}
        self.errors: list[NodeError] = []

    @property
    def size(self) -> int:
        """The number of runs that are known so far."""
        return self.offset + len(self.items)

    @property
    def required_count(self) -> int:
        return self.batch.required_count or self.size

    @property
    def can_open(self) -> bool:
        return not self.is_closed and self.opened_count < self.offset + len(self.items)

    @property
    def is_successful(self) -> bool:
        required_count = self.batch.required_count or self.offset + len(self.items)
        return self.iterator is None and len(self.results) >= required_count

    @property
    def isolates_failures(self) -> bool:
        """A failure inside does not halt the enclosing frame."""
        spec = self.job.spec
        has_fallback = self.job.attempt <= spec.retries or spec.on_error is not None
        return has_fallback or self.batch.required_count is not None

    def get_items(self, position: int, count: int) -> Sequence[Any]:
        start = position - self.offset
        items: Sequence[Any] = self.items[start : start + count]
        return items

    def create_frame(self, position: int, items: Sequence[Any], is_serial: bool) -> Frame:
        """Return the frame for `position`. `items` holds its item, if the batch has items."""
        job, batch = self.job, self.batch
        plan = self.plans[position if batch.items is None else 0]
        arguments = batch.arguments if batch.items is None else (items[0], *batch.arguments)
        frame = Frame(plan, plan.bind_arguments(arguments, batch.keywords))
        outer, spec = job.frame, job.spec
        frame.group, frame.position, frame.parent = self, position, self.location
        frame.label = position if batch.is_numbered else batch.label
        frame.depth, frame.priority = outer.depth + 1, outer.priority + spec.priority
        frame.trackers = (*outer.trackers, batch.tracker) if batch.tracker else outer.trackers
        frame.event_location = outer.event_location or (self.location if batch.is_silent else None)
        is_raced = batch.is_race and self.required_count < self.size and not is_serial
        frame.may_be_abandoned = outer.may_be_abandoned or spec.timeout is not None or is_raced
        # Open items outrank those that are still to open, so that few are held at once.
        frame.rank = outer.rank + outer.ranks[job.index]
        if not (is_serial or batch.is_numbered):
            frame.rank -= outer.estimates[job.index]
        if job.driver is None:  # It called `spread`, and holds its permits itself.
            frame.executor = outer.executor
        else:
            frame.executor = outer.get_executor(job.index)
            frame.limits = (*outer.limits, *spec.limits)
        self.frames.add(frame)
        self.open_item_count += 1
        return frame

    def get_values(self) -> list[Any]:
        """Return the results: in order of finishing for a race, and otherwise by position."""
        if self.batch.is_race:
            return list(self.results.values())
        return list(map(self.results.__getitem__, range(self.size)))
