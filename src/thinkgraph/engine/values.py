"""The values that the scheduler treats specially: markers, remote references and iterators."""

import builtins
import gc
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Reversible
from enum import Enum
from io import IOBase
from itertools import count, cycle, islice, repeat
from threading import Lock
from types import AsyncGeneratorType, CoroutineType, GeneratorType, SimpleNamespace
from typing import Any

ATOMIC_TYPES = frozenset({type(None), bool, int, float, complex, str, bytes})
ORDINARY_TYPES = set(ATOMIC_TYPES)
"""Types known to be no coroutine, iterator or container: one lookup checks a node's value."""
CONTAINER_TYPES: set[type] = set()
"""Types known to be containers, which may hold an iterator."""
FROZEN_DICT: Any = getattr(builtins, "frozendict", ())  # New in Python 3.15.
COLLECTIONS = (list, tuple, dict, set, frozenset, deque, FROZEN_DICT)
_COMMON_COLLECTIONS = frozenset({list, tuple, dict})
_MAX_MEMOIZED_TYPES = 4096
# The search for iterators is bounded, so that a large lookup table is cheap to pass.
_MAX_ITEMS_PER_END = 1024
_MAX_SEARCHED_ITEMS = 16_384
MAX_REPLAYED_ITEMS = 1024
_MAX_REPLAYED_BYTES = 2**24


class Marker(Enum):
    SKIPPED = "the value of a node that is disabled, or that reads a skipped value"
    REQUIRED = "the default of an input that has none"
    PREVIOUS = "the value of the previous call in a remote chain"


SKIPPED, REQUIRED, PREVIOUS = Marker.SKIPPED, Marker.REQUIRED, Marker.PREVIOUS


class RemoteValue:
    """A reference to a value that `backend` holds. It is dropped after its last use.

    This is not an ABC, whose `isinstance` check is several times slower.
    """

    backend: Any

    def fetch(self) -> Any:
        """Return the value. This may block."""
        raise NotImplementedError


def resolve_value(value: Any) -> Any:
    """Return `value`, or the value that it refers to if it is a `RemoteValue`."""
    return value.fetch() if isinstance(value, RemoteValue) else value


def split_arguments(
    keywords: tuple[str, ...], values: Iterable[Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Return positional and keyword arguments, from `values` that end with those of `keywords`."""
    values = tuple(values)
    boundary = len(values) - len(keywords)
    return values[:boundary], dict(zip(keywords, values[boundary:], strict=True))


def is_container(value: object) -> bool:
    """Return whether `value` is a built-in collection or a dataclass instance."""
    return isinstance(value, COLLECTIONS) or hasattr(type(value), "__dataclass_fields__")


def is_ordinary(value: object) -> bool:
    """Return whether `value` is neither a coroutine nor an iterator, and memoise its type."""
    if (kind := type(value)) in ORDINARY_TYPES or kind in CONTAINER_TYPES:
        return True
    if kind in (CoroutineType, AsyncGeneratorType) or hasattr(kind, "__next__"):
        return False
    types = CONTAINER_TYPES if is_container(value) or kind is SimpleNamespace else ORDINARY_TYPES
    if len(types) >= _MAX_MEMOIZED_TYPES:
        types.clear()
    types.add(kind)
    return True


def _is_one_shot(value: object) -> bool:
    """Return whether `value` is an iterator whose items one reader would take from another.

    Endless counters, writable files and database cursors are shared on purpose.
    """
    if is_ordinary(value) or isinstance(value, count | cycle | repeat | CoroutineType):
        return False
    if isinstance(value, IOBase):
        return not (value.closed or value.writable())
    return not hasattr(value, "execute")


def find_iterators(root: Any) -> list[Any]:
    """Return the one-shot iterators that `root` is or contains, breadth first."""
    if type(root) in _COMMON_COLLECTIONS and len(root) <= _MAX_ITEMS_PER_END:
        for item in gc.get_referents(root):
            if type(item) not in ORDINARY_TYPES:
                break
        else:
            return []  # The usual case, several times faster than the search below.
    iterators, visited, pending, item_count = [], set(), [root], 0
    for value in pending:
        if type(value) in ORDINARY_TYPES or id(value) in visited:
            continue
        visited.add(id(value))
        if type(value) not in CONTAINER_TYPES and _is_one_shot(value):
            iterators.append(value)
        elif type(value) in CONTAINER_TYPES and item_count < _MAX_SEARCHED_ITEMS:
            if isinstance(value, COLLECTIONS) and len(value) > 2 * _MAX_ITEMS_PER_END:
                view = value.values() if isinstance(value, (dict, FROZEN_DICT)) else value
                ends = view, reversed(view) if isinstance(view, Reversible) else ()
                items = [item for end in ends for item in list(islice(end, _MAX_ITEMS_PER_END))]
            else:
                items = gc.get_referents(value)  # Atomic, and calls none of the user's code.
            item_count += len(items)
            if not ORDINARY_TYPES.issuperset(map(type, items)):
                pending += items
    return iterators


def is_unstarted_generator(value: object) -> bool:
    """Return whether `value` is a generator that has produced no item."""
    from inspect import GEN_CREATED, getgeneratorstate

    return isinstance(value, GeneratorType) and getgeneratorstate(value) == GEN_CREATED


def create_shared_iterator_error(iterator: object, readers: str) -> TypeError:
    """Return the error for an `iterator` that several `readers` would consume."""
    return TypeError(
        f"an argument is or contains an iterator ({type(iterator).__name__}), which can be "
        f"consumed only once, but {readers}. Use a list in place of the iterator"
    )


class ReplayableIterator:
    """A constant iterator, consumed lazily. A short one is kept for later runs."""

    def __init__(self, iterator: Iterator[Any]) -> None:
        self._iterator = iterator
        self._items: list[Any] = []
        self._consumed_count = self._consumed_bytes = 0
        self._lock = Lock()

    def __iter__(self) -> Iterator[Any]:
        for index in count():
            with self._lock:
                if index < len(self._items):
                    item = self._items[index]
                elif index < self._consumed_count:
                    raise TypeError(
                        "items is an iterator that an earlier run consumed, and that was too long "
                        "to keep. Pass a list, an input, or a node that returns an iterator"
                    )
                else:
                    try:
                        item = next(self._iterator)
                    except StopIteration:
                        return
                    except BaseException:  # A failed generator would look complete next time.
                        self._consumed_count += 1
                        raise
                    self._consumed_count += 1
                    self._consumed_bytes += sys.getsizeof(item)
                    if index < MAX_REPLAYED_ITEMS and self._consumed_bytes < _MAX_REPLAYED_BYTES:
                        self._items.append(item)
                    else:
                        self._items.clear()
            yield item

    def __reduce__(self) -> tuple[Any, ...]:
        self._items = list(self)
        return list, (self._items,)
