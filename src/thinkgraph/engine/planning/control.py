"""Control nodes. Each is a *driver*: a generator that yields batches and receives their values.

A batch's nodes join the run's one schedule, and no thread waits while the driver does.
"""

from collections.abc import (
    Callable,
    Generator,
    Hashable,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
)
from functools import partial
from types import FunctionType, MethodType
from typing import Any, NamedTuple

from thinkgraph.engine.errors import format_names, format_unknown_name
from thinkgraph.engine.lifecycle import Task
from thinkgraph.engine.planning.options import DEFAULT_SPEC, NodeOptions, NodeSpec, check_integer
from thinkgraph.engine.planning.structure import Node, Structure, get_function_name
from thinkgraph.engine.scope import Tracker
from thinkgraph.engine.values import (
    REQUIRED,
    SKIPPED,
    RemoteValue,
    create_shared_iterator_error,
    find_iterators,
    resolve_value,
)

type Body = Callable[..., Any] | Structure
type Driver = Generator[Any, Any, Any]

CO_COROUTINE = 0x80  # As in `inspect`, whose import would double the engine's import time.
PER_CALL_OPTIONS = frozenset({"retries", "retry_on", "backoff", "timeout", "cache"})
_MAX_ROUNDS_PER_BATCH = 16_384


class StopCondition:
    """Evaluates `until` once for each round, whether the driver or the scheduler asks first."""

    def __init__(self, until: Callable[[Any], object]) -> None:
        self._until = until
        self.tested_count = 0
        self.is_met = False
        self.error: BaseException | None = None

    def test(self, value: Any) -> bool:
        self.tested_count += 1
        try:
            self.is_met = bool(self._until(value))
        except Exception as error:
            self.is_met, self.error = True, error
        return self.is_met


class Batch:
    """Nested runs that may overlap: one for each of `items`, or else one for each of `graphs`."""

    items: Iterable[Any] | None = None
    """Each is passed before `arguments`."""
    required_count: int | None = None
    """How many runs must succeed. If this is set, a failure stops nothing outside the batch."""
    is_race = is_numbered = False
    label: Any = None
    is_silent = False
    """The runs are the control node's own work, and have no events of their own."""
    tracker: Tracker | None = None
    round_count = 1
    """The scheduler may run up to this many rounds of a loop. It sets `label` to the last."""
    condition: StopCondition | None = None

    def __init__(
        self,
        graphs: Sequence[Structure],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        **attributes: Any,
    ) -> None:
        self.graphs = graphs
        self.arguments, self.keywords = (*args, *kwargs.values()), tuple(kwargs)
        for name, value in attributes.items():
            setattr(self, name, value)
        for graph in graphs:
            check_call(graph, len(args) + (self.items is not None), kwargs)
        if len(graphs) > 1 or self.items is not None:
            _check_shareable(self.arguments, "every call of the body receives it")


def _check_shareable(values: tuple[Any, ...], readers: str) -> None:
    if iterators := find_iterators(values):
        raise create_shared_iterator_error(iterators[0], readers)


def check_call(graph: Structure, positional_count: int, keywords: Iterable[str]) -> None:
    """Raise `TypeError` if the arguments do not match the inputs of `graph`."""
    if positional_count == len(graph._inputs) and not keywords:
        return
    names = list(graph._inputs)
    if positional_count > len(names):
        raise TypeError(f"the graph has {len(names)} inputs, but gets {positional_count} arguments")
    unbound = {
        name: graph._defaults[graph._inputs[name].index] for name in names[positional_count:]
    }
    for name in keywords:
        if name in names[:positional_count]:
            raise TypeError(f'the graph\'s input "{name}" gets two values')
        if name not in unbound:
            raise TypeError(format_unknown_name("input", name, names))
        del unbound[name]
    if missing := [name for name, default in unbound.items() if default is REQUIRED]:
        raise TypeError(f"no value is given for the graph's input {format_names(missing)}")


def add_body(
    graph: Structure, body: Body, args: tuple[Any, ...], options: NodeOptions, spec: NodeSpec
) -> Node[Any]:
    """Add a function, task or graph to `graph`, and return its node."""
    name = get_function_name(body)
    if mode := options.get("cache"):
        from thinkgraph.engine.cache.calls import CachedFunction

        driver = partial(_drive_cached, CachedFunction(body, mode, options.get("name") or name))
        options = {**options, "cache": False}
        return add_control(graph, name, driver, [body], args, len(args), options, spec)
    if isinstance(body, Structure):
        if body is not graph:  # A graph that contains itself is still incomplete.
            check_call(body, len(args), options.get("kwargs") or ())
        function = bind_driver(drive_nested, (body,), name)
        return graph._add_configured_node(function, args, spec._replace(bodies=(body,)), options)
    if not callable(body):
        raise TypeError(f"a node needs a function, a Task or a Graph, not {body!r}")
    if isinstance(body, type) and issubclass(body, Task):
        raise TypeError(f"a node needs an instance of a Task: {body.__name__}(...)")
    if _is_coroutine_function(body):
        spec = spec._replace(is_async=True)
    return graph._add_configured_node(body, args, spec, options)


def add_control(
    graph: Structure,
    name: str,
    driver: Callable[..., Driver],
    bodies: Iterable[Body],
    args: tuple[Any, ...],
    arity: int,
    options: NodeOptions,
    spec: NodeSpec = DEFAULT_SPEC,
    per_call: frozenset[str] = PER_CALL_OPTIONS,
) -> Node[Any]:
    """Add a control node whose `bodies` take `arity` arguments and the `per_call` options."""
    outer: Any = {key: value for key, value in options.items() if key not in per_call}
    inner: Any = {key: value for key, value in options.items() if key in per_call}
    keywords = tuple(options.get("kwargs") or ())
    graphs = tuple(wrap_body(body, arity, inner, keywords) for body in bodies)
    function = bind_driver(driver, graphs, name)
    return graph._add_configured_node(function, args, spec._replace(bodies=graphs), outer)


def wrap_body(
    body: Body, arity: int, options: NodeOptions, keywords: tuple[str, ...] = ()
) -> Structure:
    """Return a graph of one node that calls `body` with `arity` arguments and `keywords`."""
    if isinstance(body, Structure) and not options:
        return body
    graph = Structure()
    args = tuple(graph._add_input(f"#{position}") for position in range(arity))
    options = {**options, "kwargs": {name: graph._add_input(name) for name in keywords}}
    graph._output = add_body(graph, body, args, options, NodeSpec(is_anonymous=True))
    return graph


def bind_driver(
    driver: Callable[..., Driver], graphs: Sequence[Structure], name: str
) -> Callable[..., Driver]:
    """Return `driver` with `graphs` as its first argument, and `name` as the node's name."""
    function = partial(driver, graphs)
    vars(function)["__name__"] = name
    return function


def _is_coroutine_function(function: object) -> bool:
    while isinstance(function, partial):
        function = function.func
    if isinstance(function, Task):
        function = function.run
    elif not isinstance(function, FunctionType | MethodType):
        function = type(function).__call__
    code = getattr(function, "__code__", None)
    return code is not None and bool(code.co_flags & CO_COROUTINE)


def drive_nested(graphs: Sequence[Structure], /, *args: Any, **kwargs: Any) -> Driver:
    """Run one graph."""
    (value,) = yield Batch(graphs, args, kwargs)
    return value


class _SessionItem(NamedTuple):
    """An item of a cached map, with the session that holds the shared arguments' digests."""

    item: Any
    session: Any


def _drive_cached(
    function: Any, graphs: Sequence[Structure], /, *args: Any, **kwargs: Any
) -> Driver:
    session = None
    if args and type(args[0]) is _SessionItem:
        session, args = args[0].session, (args[0].item, *args[1:])
    create_batch = partial(Batch, graphs, args, kwargs, is_silent=True)
    return (yield from function.drive_call(args, kwargs, session, create_batch))


def drive_branch(
    keys: Sequence[Hashable], arms: Sequence[Structure], choice: Any, /, *args: Any, **kwargs: Any
) -> Driver:
    """Run the arms that `choice` selects. An arm beyond `keys` is the default."""
    choice = resolve_value(choice)
    arm_by_key = dict(zip(keys, arms, strict=False))

    def get_arm(key: Hashable) -> Structure:
        if key not in arm_by_key and len(arms) == len(keys):
            raise KeyError(f"no arm for {key!r}, only for {', '.join(map(repr, keys))}")
        return arm_by_key.get(key, arms[-1])

    if not isinstance(choice, list | set):
        (value,) = yield Batch([get_arm(choice)], args, kwargs, label=choice)
        return value
    chosen = list(dict.fromkeys(choice))
    values = yield Batch(list(map(get_arm, chosen)), args, kwargs, is_numbered=True)
    return (yield from _collect_dict(dict(zip(chosen, values, strict=True))))


def drive_repeat(
    until: Callable[[Any], object] | None,
    graphs: Sequence[Structure],
    times: Any,
    /,
    *args: Any,
    **kwargs: Any,
) -> Driver:
    """Run rounds in sequence. Each round's value replaces the first argument, if there is one."""
    total = float("inf") if times is None else check_integer("times", resolve_value(times), 0)
    condition = None if until is None else StopCondition(until)
    if total > 1:
        _check_shareable((*args[1:], *kwargs.values()), "every round receives it")
    value, finished_count = args[0] if args else None, 0
    while finished_count < total:
        batch = Batch(graphs, args, kwargs, label=finished_count, condition=condition)
        batch.round_count = int(min(total - finished_count, _MAX_ROUNDS_PER_BATCH))
        (value,) = yield batch
        finished_count = batch.label + 1
        if value is SKIPPED:
            break
        if condition:
            if condition.tested_count < finished_count:
                condition.test(resolve_value(value))
            if condition.error:
                raise condition.error
            if condition.is_met:
                break
        args = (value, *args[1:]) if args else ()
    return value


def drive_map(
    is_cached: bool, graphs: Sequence[Structure], items: Any, /, *args: Any, **kwargs: Any
) -> Driver:
    """Run the body for each item. Items without a length are consumed lazily."""
    items = resolve_value(items)
    if type(items) not in (range, tuple):
        items = list(items) if hasattr(items, "__len__") else iter(items)
    session = None
    if is_cached:
        from thinkgraph.engine.cache.calls import MapSession

        wrapped = map(partial(_SessionItem, session=(session := MapSession())), items)
        items = wrapped if isinstance(items, Iterator) else list(wrapped)
    try:
        values = yield Batch(graphs, args, kwargs, items=items, is_numbered=True)
    finally:
        if session:
            session.close()
    return (yield from _collect_list(values))


def drive_race(k: int | None, graphs: Sequence[Structure], /, *args: Any, **kwargs: Any) -> Driver:
    """Run all the graphs, and return the first value or a list of the first `k`."""
    values = yield Batch(
        graphs, args, kwargs, required_count=k or 1, is_race=True, is_numbered=True
    )
    return values[0] if k is None else (yield from _collect_list(values))


def drive_expand(factories: Sequence[Structure], /, *args: Any, **kwargs: Any) -> Driver:
    """Run the function that returns a graph, then that graph."""
    (graph,) = yield Batch(factories, args, kwargs, is_silent=True)
    if not isinstance(graph, Structure):
        raise TypeError(f"the function of expand must return a Graph, not {graph!r}")
    # It may be the first graph of its run to use a remote executor.
    return (yield from pack_remote_outputs(drive_nested([graph])))


def pack_remote_outputs(driver: Driver) -> Driver:
    """Forward to `driver`, but turn each dict of remote outputs into one remote value."""
    values: Any = None
    try:
        while True:
            values = yield driver.send(values)
            for position, value in enumerate(values or ()):
                if type(value) is dict and _find_backend(value.values()):
                    values[position] = yield from _collect_dict(value)
    except StopIteration as stop:
        return stop.value
    finally:
        driver.close()


def create_list(*values: Any) -> list[Any]:
    """Return the list of `values`."""
    return list(values)


def create_dict(keys: Sequence[Any], *values: Any) -> dict[Any, Any]:
    """Return the dict of `keys` and `values`, without the skipped values."""
    return {key: value for key, value in zip(keys, values, strict=True) if value is not SKIPPED}


def _find_backend(values: Iterable[Any]) -> Any:
    values = list(values)
    if not any(issubclass(kind, RemoteValue) for kind in set(map(type, values))):
        return None
    return next(value.backend for value in values if isinstance(value, RemoteValue))


def _collect_list(values: Iterable[Any]) -> Driver:
    return _collect_values(create_list, [value for value in values if value is not SKIPPED])


def _collect_dict(values: Mapping[Any, Any]) -> Driver:
    present = {key: value for key, value in values.items() if value is not SKIPPED}
    return _collect_values(partial(create_dict, list(present)), list(present.values()))


def _collect_values(create: Callable[..., Any], values: list[Any]) -> Driver:
    """Put `values` into one container, on their backend if they are remote."""
    if (backend := _find_backend(values)) is None:
        return create(*values)
    graph = wrap_body(create, len(values), {"executor": backend})
    (container,) = yield Batch([graph], tuple(values), {}, is_silent=True)
    return container
