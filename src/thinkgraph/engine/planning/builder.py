"""The methods that add nodes to a graph."""

from collections.abc import Callable, Coroutine, Iterable, Iterator, Mapping
from functools import partial
from types import FunctionType
from typing import Any, TypeVar, Unpack, overload

from thinkgraph.engine.planning import control
from thinkgraph.engine.planning.control import CO_COROUTINE, Body, add_body, add_control
from thinkgraph.engine.planning.options import (
    DEFAULT_SPEC,
    NodeOptions,
    NodeSpec,
    check_callable,
    check_integer,
)
from thinkgraph.engine.planning.structure import (
    Node,
    NodeOrName,
    Nodes,
    Structure,
    get_function_name,
)
from thinkgraph.engine.values import REQUIRED, ReplayableIterator

Key = TypeVar("Key")
Value = TypeVar("Value")
_ORDERING_OPTIONS = frozenset({"name", "after"})
_PER_ITEM_OPTIONS = control.PER_CALL_OPTIONS | {"on_error"}


class Builder(Structure):
    """Wherever a method takes a body, that is a function, a coroutine function, a task or a graph.

    All take the options of `add`. In control nodes, `retries`, `retry_on`, `backoff`, `timeout` and
    `cache` apply to each call of a body. Nested nodes inherit `executor`, `limit` and `priority`.
    Each returns the new node, and raises `TypeError` or `ValueError` for an invalid argument.
    """

    def input(self, name: str, default: Any = REQUIRED) -> Node[Any]:
        """Add a node whose value each run supplies under `name`, or else is `default`."""
        return self._add_input(name, default)

    def output(self, node: NodeOrName | None = None, /, **named: NodeOrName) -> None:
        """Set this graph's value as a node of another: that of `node`, or a dict of `named`.

        By default that is its last node's value, or a dict by name if several nodes come last.
        """
        if (node is None) == (not named):
            raise TypeError("give output() one node, or nodes by keyword")
        self._output = (
            {key: self[item] for key, item in named.items()} if node is None else self[node]
        )
        self._plans = {}

    @overload
    def add(
        self,
        fn: Callable[..., Coroutine[Any, Any, Value]],
        *args: Any,
        **options: Unpack[NodeOptions],
    ) -> Node[Value]: ...
    @overload
    def add(
        self, fn: Callable[..., Value], *args: Any, **options: Unpack[NodeOptions]
    ) -> Node[Value]: ...
    @overload
    def add(self, fn: Structure, *args: Any, **options: Unpack[NodeOptions]) -> Node[Any]: ...
    def add(self, fn: Body, *args: Any, **options: Unpack[NodeOptions]) -> Node[Any]:
        """Add a node that calls `fn(*args, **kwargs)`. A node among the arguments gives its value.

        Nodes inside lists, tuples, sets, dicts and dataclasses do so too, at any depth.

        Args:
            fn: A function, a coroutine function, a `Task`, or a `Graph`, whose inputs then take
                the arguments.
            kwargs: Keyword arguments, which may be nodes too.
            name: A name that is unique in this graph. By default, the function's.
            after: Nodes, or names of nodes, that must end first.
            when: A node. Unless its value is true, this one and its readers are skipped.
            always: Run once the `after` nodes have ended, even if they failed or were cancelled.
            cost: The expected seconds, so that long paths start first even in the first run.
            priority: Among ready nodes, higher goes first.
            retries: How many more times to try after an `Exception` or a timeout.
            retry_on: The exception type, or a tuple of types, to retry. By default, all.
            backoff: Seconds before the first retry. Each further delay doubles, up to 60 s.
            timeout: The seconds that one attempt may take.
            on_error: After the last attempt, `on_error(error)` gives the node's value.
            limit: A `Limit`, or several, from which it needs a permit.
            executor: Where it runs, if not on the run's executor.
            cache: Reuse an earlier result for the same code and arguments: True keeps results on
                disk as well, "memory" does not.
        """
        if type(fn) is FunctionType and not fn.__code__.co_flags & CO_COROUTINE:
            if not options:
                return self._add_node(fn, args)
            if options.keys() <= _ORDERING_OPTIONS:
                return self._add_ordered_node(fn, args, options)
        return add_body(self, fn, args, options, DEFAULT_SPEC)

    def sequence(self, *steps: Body | Node[Any], after: Nodes = ()) -> Node[Any]:
        """Run steps one after another, and return the last. A step may be a node already."""
        if not steps:
            raise TypeError("a sequence needs at least one step")
        for step in steps:
            node = self[step] if isinstance(step, Node) else self.add(step)
            self._add_ordering(node, after)
            after = node
        return node

    @overload
    def gather(  # type: ignore[overload-overlap]
        self, nodes: Mapping[Key, Node[Value]], **options: Unpack[NodeOptions]
    ) -> Node[dict[Key, Value]]: ...

    @overload
    def gather(
        self, nodes: Iterable[Node[Value]], **options: Unpack[NodeOptions]
    ) -> Node[list[Value]]: ...

    def gather(self, nodes: Any, **options: Unpack[NodeOptions]) -> Node[Any]:
        """The list of the values of `nodes`, or their dict for a mapping, without skipped ones."""
        function: Any = partial(control.create_list)
        spec = NodeSpec(is_builtin=True, omits_skipped=True)
        if isinstance(nodes, Mapping):
            function, nodes = partial(control.create_dict, list(nodes)), nodes.values()
            spec = NodeSpec(is_builtin=True, accepts_skipped=True)
        vars(function)["__name__"] = "gather"
        return self._add_configured_node(function, tuple(nodes), spec, options)

    @overload
    def map(
        self,
        body: Callable[..., Coroutine[Any, Any, Value]],
        items: Any,
        *args: Any,
        **options: Unpack[NodeOptions],
    ) -> Node[list[Value]]: ...
    @overload
    def map(
        self, body: Callable[..., Value], items: Any, *args: Any, **options: Unpack[NodeOptions]
    ) -> Node[list[Value]]: ...
    @overload
    def map(
        self, body: Structure, items: Any, *args: Any, **options: Unpack[NodeOptions]
    ) -> Node[list[Any]]: ...
    def map(
        self, body: Body, items: Any, *args: Any, **options: Unpack[NodeOptions]
    ) -> Node[list[Any]]:
        """The list of `body(item, *args)` for each of `items`, a collection or a node."""
        if isinstance(items, Iterator):
            items = ReplayableIterator(items)
        driver, name = (
            partial(control.drive_map, bool(options.get("cache"))),
            get_function_name(body),
        )
        arity = 1 + len(args)
        return add_control(
            self, name, driver, [body], (items, *args), arity, options, per_call=_PER_ITEM_OPTIONS
        )

    def branch(
        self,
        choice: Node[Any],
        arms: Mapping[Any, Body],
        *args: Any,
        default: Body | None = None,
        **options: Unpack[NodeOptions],
    ) -> Node[Any]:
        """The value of `arms[choice](*args)`. No other arm runs.

        If the choice is a list or a set of keys, those arms run, and give a dict by key.
        """
        if not isinstance(arms, Mapping):
            raise TypeError(f"arms must be a mapping from each choice to its body, not {arms!r}")
        bodies = [*arms.values()] if default is None else [*arms.values(), default]
        driver = partial(control.drive_branch, list(arms))
        return add_control(self, "branch", driver, bodies, (choice, *args), len(args), options)

    def repeat(
        self,
        body: Body,
        *args: Any,
        times: int | Node[int] | None = None,
        until: Callable[[Any], object] | None = None,
        **options: Unpack[NodeOptions],
    ) -> Node[Any]:
        """Call `body(*args)` in rounds, each round's value being the next one's first argument.

        It ends after `times` rounds or once `until(value)` is true, and gives the last value.
        """
        if times is None and until is None:
            raise TypeError("repeat needs times, until, or both")
        if times is not None and not isinstance(times, Node):
            check_integer("times", times, minimum=0)
        driver = partial(control.drive_repeat, check_callable("until", until))
        return add_control(
            self, get_function_name(body), driver, [body], (times, *args), len(args), options
        )

    def first(
        self,
        bodies: Iterable[Body],
        *args: Any,
        k: int | None = None,
        **options: Unpack[NodeOptions],
    ) -> Node[Any]:
        """Race `body(*args)` for each body, and give the first value, or a list of the first `k`.

        The others are cancelled and abandoned. It fails only if too few can still succeed.
        """
        bodies = list(bodies)
        if check_integer("k", 1 if k is None else k) > len(bodies):
            raise ValueError(f"k must be at most the number of bodies, {len(bodies)}, not {k or 1}")
        return add_control(
            self, "first", partial(control.drive_race, k), bodies, args, len(args), options
        )

    def expand(
        self, make: Callable[..., Any], *args: Any, **options: Unpack[NodeOptions]
    ) -> Node[Any]:
        """Call `make(*args)`, which returns a graph, and run that graph as part of this run."""
        if "cache" in options:
            raise TypeError("expand takes no cache: cache the nodes of the graph that it makes")
        # A graph cannot be returned from a worker, so `make` runs in this process.
        keywords = tuple(options.get("kwargs") or ())
        factory = control.wrap_body(make, len(args), {"executor": "threads"}, keywords)
        driver = control.bind_driver(control.drive_expand, [factory], get_function_name(make))
        return self._add_configured_node(driver, args, NodeSpec(bodies=(factory,)), options)
