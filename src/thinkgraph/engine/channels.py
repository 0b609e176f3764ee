"""Synchronisation between running nodes: channels, barriers and locked state."""

import gc
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from threading import RLock
from types import FunctionType, MethodType
from typing import Any, Literal, Self, get_args

from thinkgraph.engine.errors import ChannelClosed, ChannelError
from thinkgraph.engine.lifecycle import Task
from thinkgraph.engine.planning.options import check_integer
from thinkgraph.engine.scope import NO_SCOPE, SCOPE, Wait, WaitResource
from thinkgraph.engine.threads import wait_interruptibly
from thinkgraph.engine.values import ATOMIC_TYPES

WhenFull = Literal["wait", "replace", "drop"]


class Monitor:
    """State behind a condition. A node that waits on it frees its worker, and can be cancelled."""

    def __init__(self) -> None:
        self._condition = WaitResource()

    def _call_when[Result](
        self, is_ready: Callable[[], object], action: Callable[[], Result], timeout: float | None
    ) -> Result:
        """Wait until `is_ready()`, then call `action` under the lock."""
        with self._condition:
            if is_ready():
                return action()
        scope, wait = SCOPE.get(), Wait(self._condition, is_ready, self._notify, timeout)

        def wait_once(seconds: float | None) -> object:
            return self._condition.wait_for(
                lambda: scope.is_cancelled() or wait.error or is_ready(), seconds
            )

        with scope.enter_wait(wait), self._condition:
            has_ended = wait_interruptibly(wait_once, timeout)
            wait.is_blocked = False
            if not has_ended:
                raise TimeoutError(f"still waiting for {self!r} after {timeout:g} s")
            scope.raise_if_cancelled()
            if wait.error:
                raise wait.error
            return action()

    def _notify(self) -> None:
        with self._condition:
            self._condition.notify_all()


def find_wait_resources(values: Iterable[Any], depth: int = 3) -> set[object]:
    """Return the `Wait.resource` of each channel and rendezvous that `values` refer to."""
    resources: set[object] = set()
    for value in values:
        if isinstance(value, Monitor):
            resources.add(value._condition)
        elif depth and type(value) not in ATOMIC_TYPES:
            resources |= find_wait_resources(list(islice(_get_referents(value), 32)), depth - 1)
    return resources


def _get_referents(value: Any) -> Iterable[Any]:
    if type(value) is FunctionType:
        named = map(value.__globals__.get, value.__code__.co_names)
        contents = gc.get_referents(*value.__closure__ or ())
        return [*contents, *(value.__defaults__ or ()), *filter(_is_monitor, named)]
    if type(value) in (list, tuple, dict):
        return value.values() if type(value) is dict else value
    if isinstance(value, partial):
        return [value.func, *value.args, *value.keywords.values()]
    if isinstance(value, MethodType):
        return [value.__self__]
    return vars(value).values() if isinstance(value, Task) else ()


def _is_monitor(value: object) -> bool:
    return isinstance(value, Monitor)


class Channel[Item](Monitor):
    """A bounded queue between nodes, graphs or threads. Iteration ends when it is closed.

    An exception that leaves `with channel:` makes the other side raise `ChannelError`.

    Args:
        size: The capacity.
        when_full: What `put` does at capacity: "wait", "replace" the oldest item, or "drop" the
            new one.
    """

    def __init__(self, size: int = 1, when_full: WhenFull = "wait") -> None:
        if when_full not in get_args(WhenFull):
            raise ValueError(f'when_full must be "wait", "replace" or "drop", not {when_full!r}')
        super().__init__()
        self.size = check_integer("size", size)
        self.when_full = when_full
        self._items: deque[Item] = deque(maxlen=size)
        self._is_closed = False
        self._error: BaseException | None = None
        self._subscribers: list[Channel[Item]] | None = None

    def put(self, item: Item, timeout: float | None = None) -> bool:
        """Send `item`. Return False if it was dropped for any reader.

        Raises:
            ChannelClosed: The channel is closed.
            ChannelError: It was closed by a failure.
            TimeoutError: It is still full after `timeout` seconds.
        """

        def has_capacity() -> bool:
            is_full = any(len(queue._items) == self.size for queue in self._get_queues())
            return self.when_full != "wait" or self._is_closed or not is_full

        def send() -> bool:
            if self._is_closed:
                raise self._create_closed_error()
            is_delivered = True
            for queue in self._get_queues():
                if self.when_full == "drop" and len(queue._items) == self.size:
                    is_delivered = False
                else:
                    queue._items.append(item)
            self._announce_transfer()
            return is_delivered

        return self._call_when(has_capacity, send, timeout)

    def get(self, timeout: float | None = None) -> Item:
        """Return the next item.

        Raises:
            ChannelClosed: The channel is closed and empty.
            ChannelError: It is empty, and was closed by a failure.
            TimeoutError: It is still empty after `timeout` seconds.
        """
        if self._subscribers is not None:
            raise RuntimeError("this channel's items go to its subscribers: read from one of those")

        def receive() -> Item:
            if not self._items:
                raise self._create_closed_error()
            self._announce_transfer()
            return self._items.popleft()

        return self._call_when(self._is_readable, receive, timeout)

    def subscribe(self) -> Channel[Item]:
        """Return a channel that receives every item sent from now on. Close it to unsubscribe."""
        subscriber: Channel[Item] = Channel(self.size, self.when_full)
        subscriber._condition = self._condition
        with self._condition:
            if self._subscribers is None:
                subscriber._items, self._items = self._items, subscriber._items
                self._subscribers = []
            self._subscribers = [*self._get_queues(), subscriber]
            subscriber._is_closed, subscriber._error = self._is_closed, self._error
        return subscriber

    def close(self) -> None:
        """Accept no more items. Those in the channel can still be read."""
        if sys.exception() is None:
            self._close(None)
        else:  # In `finally` or `except`, the node's outcome tells whether the items are complete.
            SCOPE.get().call_on_exit(self._close)

    def __iter__(self) -> Iterator[Item]:
        while True:
            try:
                item = self.get()
            except ChannelClosed:
                return
            yield item

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._close(error)

    def __repr__(self) -> str:
        return f"Channel({self.size}, {self.when_full!r})"

    def _announce_transfer(self) -> None:
        self._condition.notify_all()
        self._condition.record_transfer(SCOPE.get() is not NO_SCOPE)
        if self.when_full == "wait":  # The other kinds do not promise each item exactly once.
            SCOPE.get().report_transfer(self._condition)

    def _close(self, error: BaseException | None) -> None:
        with self._condition:
            for channel in (self, *self._get_queues()):
                if not channel._is_closed:
                    channel._is_closed, channel._error = True, error
            self._condition.notify_all()

    def _create_closed_error(self) -> Exception:
        if self._error is None:
            return ChannelClosed("the channel is closed")
        error = ChannelError(f"the channel was closed by a failure: {self._error!r}")
        error.__cause__ = self._error
        return error

    def _is_readable(self) -> bool:
        return bool(self._items) or self._is_closed

    def _get_queues(self) -> list[Channel[Item]]:
        if self._subscribers is None:
            return [self]
        return [subscriber for subscriber in self._subscribers if not subscriber._is_closed]


class Rendezvous(Monitor):
    """A reusable barrier for `parties` running nodes."""

    def __init__(self, parties: int) -> None:
        super().__init__()
        self.parties = check_integer("parties", parties)
        self._arrival_count = self._generation = 0

    def wait(self, timeout: float | None = None) -> None:
        """Return once `parties` callers wait. Raise `TimeoutError` after `timeout` seconds."""
        with self._condition:
            generation = self._generation
            self._arrival_count += 1
            if self._arrival_count == self.parties:
                self._arrival_count, self._generation = 0, generation + 1
                self._condition.notify_all()
        try:
            self._call_when(lambda: self._generation > generation, lambda: None, timeout)
        finally:
            with self._condition:
                if self._generation == generation:  # A failed wait must not count in a later run.
                    self._arrival_count -= 1

    def __repr__(self) -> str:
        return f"Rendezvous({self.parties})"


class Shared[Item]:
    """A value with a lock, which `with shared as value:` holds.

    As a constant argument it lasts as long as the graph. Created by a node, it lasts for one run.
    """

    def __init__(self, value: Item) -> None:
        self.value = value
        self._lock = RLock()

    def update(self, change: Callable[[Item], Item]) -> Item:
        """Replace the value with `change(value)`, and return the new value."""
        with self._lock:
            self.value = change(self.value)
            return self.value

    def __enter__(self) -> Item:
        self._lock.acquire()
        return self.value

    def __exit__(self, *exception: object) -> None:
        self._lock.release()

    def __repr__(self) -> str:
        return f"Shared({self.value!r})"
