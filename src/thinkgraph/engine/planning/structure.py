"""A graph's nodes and edges, stored as columns."""

from collections.abc import Callable, Iterable
from functools import partial
from operator import getitem
from threading import Lock
from typing import Any, NoReturn, Self

from thinkgraph.engine.errors import format_unknown_name
from thinkgraph.engine.planning.options import DEFAULT_SPEC, NodeOptions, NodeSpec, apply_options
from thinkgraph.engine.planning.templates import Template, find_node_containers
from thinkgraph.engine.values import ATOMIC_TYPES, REQUIRED, find_iterators, is_container

type NodeOrName = Node[Any] | str
type Nodes = NodeOrName | Iterable[NodeOrName]

_INPUT_SPEC = NodeSpec(is_input=True)
_MIN_MEMOIZED_ITEMS = 256


class Node[Value]:
    """A step of a graph. Pass it as an argument of another node to pass its value."""

    __slots__ = ("graph", "index")
    graph: Structure
    index: int

    @property
    def name(self) -> str:
        """The name given to it, or else its function's, numbered if that is taken."""
        return self.graph._get_name(self.index)

    @property
    def function(self) -> Callable[..., Any]:
        return self.graph._functions[self.index]

    @property
    def spec(self) -> NodeSpec:
        return self.graph._specs.get(self.index, DEFAULT_SPEC)

    @property
    def enabled(self) -> bool:
        """Set this to False to skip the node, and those that read its value, in later runs."""
        return self.index not in self.graph._disabled

    @enabled.setter
    def enabled(self, enabled: bool) -> None:
        graph = self.graph
        if self.spec.is_input:
            raise ValueError(f'input "{self.name}" cannot be disabled')
        graph._disabled = (graph._disabled - {self.index}) | (set() if enabled else {self.index})
        graph._plans = {}

    def after(self, *others: NodeOrName) -> Self:
        """Add an ordering edge from each of `others`, and return this node."""
        self.graph._add_ordering(self, others)
        return self

    def __getitem__(self, key: Any) -> Node[Any]:
        """Return a node for one item of this node's value."""
        item_nodes = self.graph._item_nodes
        identity = self.index, repr(key) if type(key) is slice else key
        if identity not in item_nodes:
            item_nodes[identity] = self.graph._add_node(getitem, (self, key))
        return item_nodes[identity]

    __iter__ = None  # Python would otherwise iterate without end through `__getitem__`.

    def __bool__(self) -> NoReturn:
        raise TypeError(
            f'node "{self.name}" has no truth value before it runs: use when=node or branch()'
        )

    def __str__(self) -> NoReturn:
        raise TypeError(
            f'node "{self.name}" has no value to format before it runs: format it in a node, '
            "or use node.name or repr(node)"
        )

    def __repr__(self) -> str:
        return f"<Node {self.name}>"


class Structure:
    """The data of a `Graph`. Control nodes also use bare instances, to wrap a function."""

    def __init__(self) -> None:
        self._nodes: list[Node[Any]] = []
        self._functions: list[Callable[..., Any]] = []
        # Indices into a run's list of values: a node's index, or negative for a constant.
        self._sources: list[tuple[int, ...]] = []
        self._specs: dict[int, NodeSpec] = {}  # Only those that differ from `DEFAULT_SPEC`.
        self._after: dict[int, list[int | str]] = {}
        self._constants: list[Any] = []
        self._constant_sources: dict[int, tuple[int, int]] = {}
        self._iterator_sources: set[int] = set()  # Constants that are or contain iterators.
        self._inputs: dict[str, Node[Any]] = {}
        self._defaults: dict[int, Any] = {}
        self._item_nodes: dict[tuple[int, Any], Node[Any]] = {}
        self._disabled: set[int] = set()
        self._output: Node[Any] | dict[str, Node[Any]] | None = None
        self._durations: dict[int, float] = {}
        self._plans: dict[Any, Any] = {}
        # Default names are generated on demand, since most runs need none.
        self._given_names: dict[int, str] = {}
        self._index_by_name: dict[str, int] = {}
        self._names: list[str] = []
        self._name_counts: dict[str, int] = {}
        self._naming_lock = Lock()

    def __getitem__(self, name: NodeOrName) -> Node[Any]:
        """Return the node with that name. Raise `KeyError` if there is none."""
        if isinstance(name, str):
            if name not in self._index_by_name:
                self._generate_names(len(self._nodes))
                if name not in self._index_by_name:
                    raise KeyError(format_unknown_name("node", name, self._index_by_name))
            return self._nodes[self._index_by_name[name]]
        if not isinstance(name, Node):
            raise TypeError(f"expected a node or its name, not {name!r}")
        if name.graph is not self:
            raise ValueError(f'node "{name.name}" belongs to another graph')
        return name

    __iter__ = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_plans": {}, "_constant_sources": {}, "_naming_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _naming_lock=Lock())

    # Adding nodes

    def _add_node(
        self,
        function: Callable[..., Any],
        args: Iterable[Any],
        name: str | None = None,
        executor: Any = None,
    ) -> Node[Any]:
        if name is not None:
            self._check_name(name)
        sources = []
        for arg in args:
            if type(arg) is Node and arg.graph is self:
                sources.append(arg.index)
            else:
                sources.append(self._add_constant(arg, args, executor))
        node: Node[Any] = Node()
        node.graph = self
        node.index = len(self._nodes)
        self._nodes.append(node)
        self._functions.append(function)
        self._sources.append(tuple(sources))
        if name is not None:
            self._reserve_name(node.index, name)
        if self._plans:
            self._plans = {}
        return node

    def _add_constant(self, value: Any, args: Iterable[Any], executor: Any) -> int:
        """Return the source of an argument that is not a node of this graph."""
        source = ~len(self._constants)
        if type(value) in ATOMIC_TYPES:
            self._constants.append(value)
            return source
        if type(value) is Node:
            return self[value].index
        if is_container(value):
            # Many nodes may share one large container, which is searched once.
            length = len(value) if isinstance(value, list | dict | set) else 0
            if (known := self._constant_sources.get(id(value))) and known[1] == length:
                return known[0]
            container_ids, item_count = find_node_containers(value, Node)
            if container_ids:
                nodes: list[Node[Any]] = []
                template = Template(value, container_ids, Node, nodes)
                for node in (*nodes, *(arg for arg in args if type(arg) is Node)):
                    self[node]  # Validated first, so that an error leaves the graph unchanged.
                # The template ignores the iterators: as arguments, their readers are counted.
                index = self._add_node(template, [*nodes, *find_iterators(value)]).index
                self._specs[index] = NodeSpec(is_builtin=True, executor=executor)
                return index
            if item_count >= _MIN_MEMOIZED_ITEMS:
                self._constant_sources[id(value)] = source, length
        if find_iterators(value):
            self._iterator_sources.add(source)
        self._constants.append(value)
        return source

    def _add_ordered_node(
        self,
        function: Callable[..., Any],
        args: Iterable[Any],
        options: NodeOptions,
    ) -> Node[Any]:
        after = options.get("after")
        references = None if after is None else self._get_references(after)
        node = self._add_node(function, args, options.get("name"), options.get("executor"))
        if references:
            self._after[node.index] = references
        return node

    def _add_configured_node(
        self,
        function: Callable[..., Any],
        args: tuple[Any, ...],
        spec: NodeSpec,
        options: NodeOptions,
    ) -> Node[Any]:
        """Add a node with `options`. If one is invalid, the graph is left unchanged."""
        spec = apply_options(spec, options)
        if kwargs := options.get("kwargs"):
            args = (*args, *kwargs.values())
        if (when := options.get("when")) is not None:
            if not isinstance(when, Node):
                raise TypeError(f"when must be a node, not {when!r}: see also Node.enabled")
            args = (*args, when)
        node = self._add_ordered_node(function, args, options)
        self._specs[node.index] = spec
        return node

    def _add_input(self, name: str, default: Any = REQUIRED) -> Node[Any]:
        self._check_name(name)
        node = self._inputs[name] = self._add_node(object, (), name)
        self._specs[node.index], self._defaults[node.index] = _INPUT_SPEC, default
        return node

    def _get_references(self, nodes: Nodes) -> list[int | str]:
        # A name may belong to a node that is added later.
        return [node if isinstance(node, str) else self[node].index for node in iter_nodes(nodes)]

    def _add_ordering(self, node: Node[Any], after: Nodes) -> None:
        if node.spec.is_input:
            raise ValueError(f'input "{node.name}" cannot wait for a node')
        self._after.setdefault(node.index, []).extend(self._get_references(after))
        self._plans = {}

    # Names

    def _check_name(self, name: object) -> None:
        if not isinstance(name, str):
            raise TypeError(f"name must be a string, not {name!r}")
        if self._index_by_name.get(name) in self._given_names:
            raise ValueError(f'the graph already has a node named "{name}"')

    def _reserve_name(self, index: int, name: str) -> None:
        if name in self._index_by_name:  # A given name takes precedence over a generated one.
            self._index_by_name = {given: other for other, given in self._given_names.items()}
            self._names, self._name_counts = [], {}
        self._given_names[index], self._index_by_name[name] = name, index

    def _get_name(self, index: int) -> str:
        if index in self._given_names:
            return self._given_names[index]
        if index >= len(self._names):
            self._generate_names(index + 1)
        return self._names[index]

    def _generate_names(self, node_count: int) -> None:
        with self._naming_lock:
            for index in range(len(self._names), node_count):
                if (name := self._given_names.get(index)) is None:
                    name = stem = self._get_default_name(index)
                    while name in self._index_by_name:
                        self._name_counts[stem] = self._name_counts.get(stem, 1) + 1
                        name = f"{stem}#{self._name_counts[stem]}"
                    self._index_by_name[name] = index
                self._names.append(name)

    def _get_default_name(self, index: int) -> str:
        function, sources = self._functions[index], self._sources[index]
        if function is getitem and len(sources) == 2 and sources[1] < 0 <= sources[0]:
            return f"{self._names[sources[0]][:100]}[{self._constants[~sources[1]]}]"
        return get_function_name(function)


def get_function_name(function: object) -> str:
    """Return the name of a function, task or graph."""
    while isinstance(function, partial) and not hasattr(function, "__name__"):
        function = function.func
    return str(getattr(function, "__name__", type(function).__name__)).strip("<>")


def iter_nodes(nodes: Nodes) -> Iterable[NodeOrName]:
    """Return `nodes` as an iterable, if it is one node or name. Raise `TypeError` for a dict."""
    if isinstance(nodes, list | tuple):
        return nodes
    if isinstance(nodes, dict):
        raise TypeError("expected nodes or their names, not a dict: values go in inputs={...}")
    return nodes if isinstance(nodes, Iterable) and not isinstance(nodes, str) else (nodes,)
