"""Arguments that contain nodes: find the nodes, and rebuild the containers around their values."""

from collections.abc import Collection
from itertools import chain
from typing import Any, NamedTuple

from thinkgraph.engine.values import ATOMIC_TYPES, COLLECTIONS, FROZEN_DICT, is_container


def _get_children(value: Any) -> Collection[Any]:
    if isinstance(value, (dict, FROZEN_DICT)):
        return list(chain.from_iterable(value.items()))
    if isinstance(value, COLLECTIONS):
        return value
    return [getattr(value, name) for name in _get_field_names(value)]


def _get_field_names(value: Any) -> list[str]:
    from dataclasses import fields

    return [field.name for field in fields(value) if hasattr(value, field.name)]


def find_node_containers(root: object, node_type: type) -> tuple[set[int], int]:
    """Return the ids of the containers in `root` that hold a node, and the number of items seen."""
    parents: dict[int, list[int]] = {id(root): []}
    stack, found, item_count = [root], [], 0
    while stack:
        children = _get_children(container := stack.pop())
        item_count += len(children)
        if ATOMIC_TYPES.issuperset(map(type, children)):
            continue
        for child in children:
            if type(child) is node_type:
                found.append(id(container))
            elif type(child) not in ATOMIC_TYPES and is_container(child):
                if id(child) not in parents:
                    stack.append(child)
                parents.setdefault(id(child), []).append(id(container))
    container_ids: set[int] = set()
    while found:
        if (identity := found.pop()) not in container_ids:
            container_ids.add(identity)
            found += parents[identity]
    return container_ids, item_count


class _Slot(NamedTuple):
    position: int


class Template:
    """A function that returns a copy of a container, with its arguments in place of the nodes."""

    def __init__(
        self, container: Any, container_ids: set[int], node_type: type, nodes: list[Any]
    ) -> None:
        """Append the nodes in `container` to `nodes`, in the order of the arguments."""
        from copy import copy

        self.__name__ = type(container).__name__
        self._parts: list[Any] = []
        if id(container) not in container_ids:
            raise ValueError(f"a {self.__name__} that contains nodes must not contain itself")
        container_ids.remove(id(container))
        for child in _get_children(container):
            if type(child) is node_type:
                self._parts.append(_Slot(len(nodes)))
                nodes.append(child)
            elif is_container(child) and (
                id(child) in container_ids or find_node_containers(child, node_type)[0]
            ):
                self._parts.append(Template(child, container_ids, node_type, nodes))
            else:
                self._parts.append(child)
        container_ids.add(id(container))
        # An empty copy keeps the type and attributes, such as a defaultdict's factory.
        self._prototype: Any = type(container)
        if not isinstance(container, (tuple, frozenset, FROZEN_DICT)):
            self._prototype = copy(container)
            _replace_children(self._prototype, ())

    def __call__(self, *values: Any) -> Any:
        from copy import copy

        children = [
            values[part.position]
            if type(part) is _Slot
            else (part(*values) if type(part) is Template else part)
            for part in self._parts
        ]
        if isinstance(self._prototype, type):
            if issubclass(self._prototype, FROZEN_DICT):
                return self._prototype(zip(children[::2], children[1::2], strict=True))
            return getattr(self._prototype, "_make", self._prototype)(children)
        _replace_children(container := copy(self._prototype), children)
        return container


def _replace_children(container: Any, children: Any) -> None:
    if not isinstance(container, COLLECTIONS):
        for index, name in enumerate(_get_field_names(container)):
            object.__setattr__(container, name, children[index] if children else None)
        return
    target: Any = container
    target.clear()
    if isinstance(container, dict):
        for key, value in zip(children[::2], children[1::2], strict=True):
            container[key] = value
    else:
        (target.update if isinstance(container, set) else target.extend)(children)
