"""The columns that a run of a graph executes, computed once and reused until the graph changes."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from heapq import heapify, heappop, heappush
from itertools import chain, pairwise
from operator import itemgetter, sub
from types import GeneratorType
from typing import Any, NamedTuple

from thinkgraph.engine.errors import CycleError, format_names, format_unknown_name
from thinkgraph.engine.lifecycle import Task
from thinkgraph.engine.planning.options import DEFAULT_SPEC, NodeSpec
from thinkgraph.engine.planning.structure import Node, Nodes, Structure, iter_nodes
from thinkgraph.engine.threads import FAST_NODE_SECONDS
from thinkgraph.engine.values import (
    ATOMIC_TYPES,
    REQUIRED,
    SKIPPED,
    find_iterators,
    split_arguments,
)

_THREAD_WAKE_SECONDS = 200e-6
_UNKNOWN_SECONDS = 1e-6
_MAX_CACHED_PLANS = 32
_MIN_NODES_PER_COROUTINE = 100


class Dependencies(NamedTuple):
    """The initial counters of a run that is scheduled by dependencies, by node index."""

    successors: list[list[int]]
    predecessor_counts: list[int]
    reader_counts: list[int]
    """A kept value has one further reader that never finishes."""
    roots: list[int]


class Forecast(NamedTuple):
    """Expected seconds by node index: of the longest path from each node, and of each node."""

    ranks: list[float]
    estimates: list[float]
    total: float


class Plan:
    """The nodes that some outputs need, in a topological order.

    Attributes:
        order: The indices of the nodes to run. A *position* is an index into this list.
        kept: The indices of the values that a run keeps.
        steps: By position: the callable, node index, arity, source or sources, and the first value
            that is released after the node, or -1. `next_released` links that to the others.
        special_positions: The nodes that need more than a direct call.
        is_fast: In the last run, or by their `cost`, the nodes took less than `fast_seconds`.
    """

    def __init__(
        self, graph: Structure, outputs: tuple[int, ...] | None, overridden: tuple[int, ...] = ()
    ) -> None:
        self.graph = graph
        self.nodes, self.sources = graph._nodes.copy(), graph._sources.copy()
        self.functions, self.disabled = graph._functions.copy(), graph._disabled
        self.specs = [DEFAULT_SPEC] * len(self.nodes)
        for index, spec in graph._specs.items():
            self.specs[index] = spec
        self.after, has_forward_edges = _resolve_ordering(graph)
        self.initial_values: list[Any] = [None] * len(self.nodes) + graph._constants[::-1]
        for index, default in graph._defaults.items():
            self.initial_values[index] = default
        self.given = {*graph._defaults, *overridden}
        needed, kept = self._select_nodes(outputs, overridden)
        self.required = [
            index
            for index in (needed if self.given else ())
            if self.initial_values[index] is REQUIRED and index not in overridden
        ]
        order = [index for index in needed if index not in self.given] if self.given else needed
        self.graph_order = self.order = self._sort(order) if has_forward_edges else order
        specs = graph._specs
        if outputs is not None or overridden:
            specs = {index: specs[index] for index in order if index in specs}
        if any(spec.priority for spec in specs.values()):
            self.order = self._sort(order, lambda index: -self.specs[index].priority)
        self._iterator_uses = [
            (index, source)
            for index in (order if graph._iterator_sources else ())
            for source in self.sources[index]
            if source in graph._iterator_sources
        ]
        self._summarize(specs)
        self._create_steps(specs, kept)
        self.forecast: Forecast | None = None
        self.chains: dict[int, Any] = {}  # For remote runs, by first node.

    def _select_nodes(
        self, outputs: tuple[int, ...] | None, overridden: tuple[int, ...]
    ) -> tuple[list[int], Iterable[int] | None]:
        """Return the needed nodes, and the kept ones or None for those that no node reads."""
        self._all_indices = list(range(len(self.nodes)))
        if outputs is None and not overridden:
            return self._all_indices, None
        kept = targets = {*(self._get_declared_outputs().values() if outputs is None else outputs)}
        if outputs is None:
            unread = set(self._all_indices).difference(*self.sources)
            targets = kept | unread.difference(*self.after.values())
            kept = kept | unread | {*overridden}
        for index in overridden:
            self.sources[index], self.after[index] = (), []
        needed = self.find_ancestors(targets)
        return sorted(needed), needed & kept

    def _summarize(self, specs: dict[int, NodeSpec]) -> None:
        values = specs.values()
        self.fast_seconds = get_fast_seconds(len(self.order))
        self.is_fast = sum(spec.cost or 0 for spec in values) < self.fast_seconds
        self.cleanup_nodes = [index for index, spec in specs.items() if spec.always]
        self.bodies = [body for spec in values for body in spec.bodies or ()]
        self.has_executors = any(spec.executor is not None for spec in values)
        self.has_remote_nodes = any(spec.executor not in (None, "threads") for spec in values)
        self.has_tasks = any(isinstance(self.functions[index], Task) for index in specs)
        coroutine_count = sum(spec.is_async for spec in values)
        self.is_mostly_async = coroutine_count * _MIN_NODES_PER_COROUTINE > len(self.order)
        special = self.disabled.union(index for index, spec in specs.items() if _is_special(spec))
        self.special_positions = (
            [position for position, index in enumerate(self.order) if index in special]
            if special
            else []
        )

    def _create_steps(self, specs: dict[int, NodeSpec], kept: Iterable[int] | None) -> None:
        """One backward pass finds each value's last reader, and creates no container per node."""
        order, all_sources = self.order, self.sources
        unread: list[int] = []
        is_live = [False] * len(self.nodes) + [True] * len(self.graph._constants)
        for index in self._get_declared_outputs().values() if kept is None else kept:
            is_live[index] = True
            unread.append(index)
        next_released = self.next_released = [-1] * len(self.nodes)
        first_released = []
        for index in reversed(order):
            head = -1
            if not is_live[index]:
                if kept is None:
                    unread.append(index)
                else:
                    head = index
            for source in all_sources[index]:
                if not is_live[source]:
                    is_live[source] = True
                    next_released[source] = head
                    head = source
            first_released.append(head)
        first_released.reverse()
        if kept is None:
            unread += [index for index in self.given if not is_live[index]]
        self.kept = frozenset(unread)
        calls = self.functions.copy()
        for index, spec in specs.items():
            if spec.keywords:
                calls[index] = partial(_call_with_keywords, calls[index], spec.keywords)
        self.calls = calls
        sources = all_sources
        if order is not self._all_indices:
            calls, sources = [calls[i] for i in order], [all_sources[i] for i in order]
        arities = list(map(len, sources))
        getters = [
            group[0] if arity == 1 else group if arity <= 3 else itemgetter(*group)
            for group, arity in zip(sources, arities, strict=True)
        ]
        self.steps = calls, order, arities, getters, first_released

    def create_values(
        self, inputs: Mapping[Any, Any] | None, overrides: Mapping[Any, Any] | None = None
    ) -> list[Any]:
        """Return a run's list of values. Raise `ValueError` for an unknown or missing input."""
        values = self.initial_values.copy()
        if inputs:
            if type(inputs) is not dict and not isinstance(inputs, Mapping):
                raise TypeError(f"inputs must be a mapping from names to values, not {inputs!r}")
            by_name = self.graph._inputs
            for key, value in inputs.items():
                name = self.graph[key].name if isinstance(key, Node) else key
                if name not in by_name:
                    raise ValueError(format_unknown_name("input", name, by_name))
                values[by_name[name].index] = value
        if overrides:
            for key, value in overrides.items():
                values[self.graph[key].index] = value
        for index, source in self._iterator_uses:
            iterators = find_iterators(values[source])
            if any(type(it) is GeneratorType and it.gi_frame is None for it in iterators):
                raise ValueError(
                    f'an argument of node "{self.nodes[index].name}" is or contains an exhausted '
                    "generator. Pass a list, or a node that returns a new generator in each run"
                )
        for index in self.required:
            if values[index] is REQUIRED:
                missing = [self.nodes[i].name for i in self.required if values[i] is REQUIRED]
                raise ValueError(f"no value was given for the input {format_names(missing)}")
        return values

    def bind_arguments(self, arguments: tuple[Any, ...], keywords: tuple[str, ...]) -> list[Any]:
        """As `create_values`, for a nested run. The last `arguments` are those of `keywords`."""
        values, inputs = self.initial_values.copy(), self.graph._inputs
        if keywords:
            arguments, kwargs = split_arguments(keywords, arguments)
            for name, value in kwargs.items():
                values[inputs[name].index] = value
        for index, value in zip(self.graph._defaults, arguments, strict=False):
            values[index] = value
        return values

    def get_result(self, values: list[Any]) -> Any:
        """Return the value of a nested run: its declared output, or else that of its sinks."""
        if isinstance(output := self._output, int):
            return values[output]
        return {name: values[i] for name, i in output.items() if values[i] is not SKIPPED}

    def _get_declared_outputs(self) -> dict[str, int]:
        if isinstance(declared := self.graph._output, Node):
            return {"": declared.index}
        return {name: node.index for name, node in (declared or {}).items()}

    @cached_property
    def _output(self) -> int | dict[str, int]:
        if isinstance(self.graph._output, Node):
            return self.graph._output.index
        if self.graph._output is not None:
            return self._get_declared_outputs()
        sink_set = self.kept.difference(*self.after.values())
        sinks = [index for index in self.graph_order if index in sink_set]
        return sinks[0] if len(sinks) == 1 else {self.nodes[index].name: index for index in sinks}

    def get_predecessors(self, index: int) -> list[int]:
        """Return the nodes, inputs included, that node `index` waits for, with repetitions."""
        return [source for source in self.sources[index] if source >= 0] + self.after.get(index, [])

    def find_ancestors(self, indices: Iterable[int]) -> set[int]:
        """Return `indices` and all the nodes that they wait for."""
        stack = list(found := set(indices))
        while stack:
            for index in self.get_predecessors(stack.pop()):
                if index not in found:
                    found.add(index)
                    stack.append(index)
        return found

    @cached_property
    def constant_objects(self) -> list[tuple[Node[Any], Any]]:
        """Each distinct function and non-atomic constant, with the first node that uses it."""
        return find_constant_objects(self.nodes[i] for i in self.order if i not in self.disabled)

    @cached_property
    def positions(self) -> dict[int, int]:
        return {index: position for position, index in enumerate(self.order)}

    @cached_property
    def is_chain(self) -> bool:
        """Each node waits for the previous one, so no two can overlap."""
        return all(
            first in self.sources[second] or first in self.after.get(second, ())
            for first, second in pairwise(self.order)
        )

    @cached_property
    def shared_nodes(self) -> set[int]:
        """The nodes, inputs included, whose values are read more than once."""
        counts = Counter(chain.from_iterable(map(self.sources.__getitem__, self.order)))
        return {source for source, count in counts.items() if count > 1 and source >= 0}

    @cached_property
    def shared_initial_sources(self) -> list[int]:
        """The inputs and constants through which several readers may receive one iterator."""
        constants = {source for _, source in self._iterator_uses if len(self._iterator_uses) > 1}
        return [*constants, *(index for index in self.given if index in self.shared_nodes)]

    @cached_property
    def dependencies(self) -> Dependencies:
        return self._count_dependencies(self.order, self.kept)

    def _count_dependencies(self, order: list[int], kept: Iterable[int]) -> Dependencies:
        successors: list[list[int]] = [[] for _ in self.nodes]
        predecessor_counts, reader_counts = [0] * len(self.nodes), [0] * len(self.initial_values)
        for index in kept:
            reader_counts[index] = 1
        for index in order:
            for source in self.sources[index]:
                reader_counts[source] += 1
            for predecessor in self.get_predecessors(index):
                if predecessor not in self.given:
                    successors[predecessor].append(index)
                    predecessor_counts[index] += 1
        roots = [index for index in order if not predecessor_counts[index]]
        return Dependencies(successors, predecessor_counts, reader_counts, roots)

    def record_durations(self, indices: Sequence[int], stamps: list[float]) -> None:
        """Record that the nodes at `indices` ran between consecutive `stamps`."""
        self.graph._durations.update(
            zip(indices, map(sub, stamps[1:], stamps, strict=False), strict=False)
        )
        if stamps[-1] - stamps[0] > self.fast_seconds:
            self.forecast = None

    def get_forecast(self, is_serial: bool) -> Forecast:
        """Return ranks by longest remaining path, or by plan order if `is_serial`."""
        if is_serial:
            return self._serial_forecast
        if (forecast := self.forecast) is None:
            durations = self.graph._durations
            known = {
                index: seconds
                for index in self.order
                if (seconds := self.specs[index].cost) is not None
                or (seconds := durations.get(index)) is not None
            }
            # After a run, a node has no duration if it ran inline among other fast nodes.
            is_first_run = known and not durations
            default_seconds = sum(known.values()) / len(known) if is_first_run else _UNKNOWN_SECONDS
            ranks, estimates = [0.0] * len(self.nodes), [0.0] * len(self.nodes)
            successors = self.dependencies.successors
            for index in reversed(self.order):
                estimates[index] = known.get(index, default_seconds)
                ranks[index] = estimates[index] + max(
                    [0, *map(ranks.__getitem__, successors[index])]
                )
            forecast = self.forecast = Forecast(ranks, estimates, sum(estimates))
        return forecast

    @cached_property
    def uniform_forecast(self) -> Forecast:
        """Equal ranks, for a fast plan that runs in order and so needs no `dependencies`."""
        seconds = [_UNKNOWN_SECONDS] * len(self.nodes)
        return Forecast(seconds, seconds, 0.0)

    @cached_property
    def _serial_forecast(self) -> Forecast:
        ranks = [0.0] * len(self.nodes)
        for rank, index in enumerate(reversed(self.order), 1):
            ranks[index] = rank
        return Forecast(ranks, [0.0] * len(ranks), 0.0)

    def iter_leaves(self, executor: Any) -> Iterator[tuple[Node[Any], Any]]:
        """Yield each node that calls a function, nested ones too, with its effective executor."""
        visited = {(id(self.graph), id(executor))}
        stack = [(self, iter(self.graph_order), executor)]
        while stack:
            plan, indices, inherited = stack[-1]
            if (index := next(indices, None)) is None:
                stack.pop()
            elif index not in plan.disabled:
                spec = plan.specs[index]
                effective = inherited if spec.executor is None else spec.executor
                if spec.bodies is None:
                    yield plan.nodes[index], effective
                for body in reversed(spec.bodies or ()):
                    if (id(body), id(effective)) not in visited:
                        visited.add((id(body), id(effective)))
                        stack.append((inner := get_plan(body), iter(inner.graph_order), effective))

    def _sort(self, order: list[int], key: Callable[[int], float] = float) -> list[int]:
        """Sort topologically, by `key` and then by index. Raise `CycleError` if that fails."""
        successors, counts, _, roots = self._count_dependencies(order, ())
        heapify(ready := [(key(index), index) for index in roots])
        result = []
        while ready:
            result.append(index := heappop(ready)[1])
            for successor in successors[index]:
                counts[successor] -= 1
                if not counts[successor]:
                    heappush(ready, (key(successor), successor))
        if len(result) == len(order):
            return result
        # Each remaining node waits for another, so following predecessors reaches a cycle.
        path: dict[int, int] = {}
        index = next(index for index in order if counts[index])
        while index not in path:
            path[index] = len(path)
            index = next(other for other in self.get_predecessors(index) if counts[other])
        first, *backwards = list(path)[path[index] :]
        raise CycleError([self.nodes[index] for index in (first, *reversed(backwards))])


def get_plan(
    graph: Structure, outputs: Nodes | None = None, overrides: Mapping[Any, Any] | None = None
) -> Plan:
    """Return the cached plan for `outputs`, in which the keys of `overrides` are inputs.

    Raises:
        CycleError: The needed nodes form a cycle.
    """
    indices = None if outputs is None else tuple([graph[n].index for n in iter_nodes(outputs)])
    if overrides is not None and not isinstance(overrides, Mapping):
        raise TypeError(f"overrides must be a mapping from nodes to values, not {overrides!r}")
    overridden = tuple(sorted(graph[node].index for node in overrides)) if overrides else ()
    plans, key = graph._plans, (indices, overridden) if overridden else indices
    plan: Plan | None = plans.get(key)
    if plan is None:
        if len(plans) >= _MAX_CACHED_PLANS:
            plans.clear()
        plan = plans[key] = Plan(graph, indices, overridden)
    return plan


def find_constant_objects(nodes: Iterable[Node[Any]]) -> list[tuple[Node[Any], Any]]:
    """As `Plan.constant_objects`, for any `nodes`."""
    found: dict[int, tuple[Node[Any], Any]] = {}
    for node in nodes:
        constants = [node.graph._constants[~s] for s in node.graph._sources[node.index] if s < 0]
        for value in (node.function, *constants):
            if type(value) not in ATOMIC_TYPES:
                found.setdefault(id(value), (node, value))
    return list(found.values())


def get_fast_seconds(node_count: int) -> float:
    """Return the total time of `node_count` nodes below which one thread is the fastest."""
    return _THREAD_WAKE_SECONDS + FAST_NODE_SECONDS * node_count


def _resolve_ordering(graph: Structure) -> tuple[dict[int, list[int]], bool]:
    """Return the ordering edges by index, and whether any starts at a node added later."""
    edges, has_forward_edges = {}, False
    for index, after in graph._after.items():
        try:
            edges[index] = [graph[item].index if isinstance(item, str) else item for item in after]
        except KeyError as error:
            name = graph._nodes[index].name
            raise ValueError(f'"{name}" is to run after another, but {error.args[0]}') from None
        has_forward_edges = has_forward_edges or max(edges[index], default=-1) >= index
    return edges, has_forward_edges


def _is_special(spec: NodeSpec) -> bool:
    return (
        bool(spec.is_async or spec.has_condition or spec.limits or spec.always)
        or spec.bodies is not None
        or spec.timeout is not None
        or spec.executor not in (None, "threads")
    )


def _call_with_keywords(
    function: Callable[..., Any], keywords: tuple[str, ...], *values: Any
) -> Any:
    args, kwargs = split_arguments(keywords, values)
    return function(*args, **kwargs)
