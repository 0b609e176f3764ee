"""The events that a run sends to its listener."""

from collections import deque
from collections.abc import Callable, Mapping
from threading import RLock
from time import time
from types import MappingProxyType
from typing import Any, NamedTuple

from thinkgraph.engine.planning.structure import Node
from thinkgraph.engine.values import resolve_value


class Location(NamedTuple):
    """Where a node runs: in which control node, if any, and for which item, round or arm."""

    node: Node[Any]
    parent: Location | None = None
    label: object = None

    @property
    def path(self) -> str:
        parts, location = [], self
        while location.parent is not None:
            if not location.node.spec.is_anonymous:
                parts.append(f"/{location.node.name}")
            if location.label is not None:
                parts.append(f"[{location.label}]")
            location = location.parent
        return location.node.name + "".join(reversed(parts))

    @property
    def segments(self) -> tuple[str, ...]:
        """The parts of `path`, such as `("train", "[3]", "fit")`."""
        parts, location = [], self
        while location.parent is not None:
            if not (is_anonymous := location.node.spec.is_anonymous):
                parts.append(location.node.name)
            if is_anonymous or location.label is not None:
                parts.append(f"[{location.label}]")
            location = location.parent
        return location.node.name, *reversed(parts)

    @property
    def owner(self) -> Node[Any]:
        """The innermost node here that the user added."""
        location = self
        while location.node.spec.is_anonymous and location.parent is not None:
            location = location.parent
        return location.node


class Event:
    """Something happened to `node`, at `time` seconds since the epoch.

    Every node of a run ends with one of "finished" (with `value` and `seconds`), "failed" (with
    `error`), "skipped" or "cancelled". Before that may come "started", "retrying" (with `error`),
    "progress" (with `fraction`, `message` and `extra`) and custom kinds (with `value`).

    Attributes:
        error: On a "finished" node, the exception that `on_error` replaced with the value.
        cached: The value of this "finished" node came from the cache.
        cache_miss_reason: Why this cached node had to run, on the event that ends it.
        worker: A thread's identifier or a worker's name. None for the thread that calls the
            listener. A remote worker is "remote" until the node has ended.
    """

    kind: str
    node: Node[Any]
    time: float
    error: BaseException | None = None
    seconds = 0.0
    fraction: float | None = None
    message = ""
    extra: Mapping[str, Any] = MappingProxyType({})
    cached = False
    cache_miss_reason: str | None = None
    worker: int | str | None = None
    _value: Any = None
    _parent: Location | None = None
    _label: object = None

    @property
    def nested(self) -> bool:
        """Whether the node runs inside a control node."""
        return self._parent is not None

    @property
    def path(self) -> str:
        """The node's name, after those of the nodes that contain it."""
        return Location(self.node, self._parent, self._label).path

    @property
    def value(self) -> Any:
        """A value on a cluster is fetched only if this is read."""
        return resolve_value(self._value)

    def __repr__(self) -> str:
        return f"<Event {self.kind} {self.path}>"


def create_event(kind: str, location: Location, **fields: Any) -> Event:
    """Return an event of `kind` for the node at `location`, with the attributes in `fields`."""
    event = Event()
    event.kind, event.time, event._value = kind, time(), fields.pop("value", None)
    event.node, event._parent, event._label = location
    for name, value in fields.items():
        setattr(event, name, value)
    return event


class EventDispatcher:
    """Delivers `events` in order, one at a time, outside the scheduler's lock."""

    def __init__(
        self, listener: Callable[[Event], object], on_failure: Callable[[BaseException], None]
    ) -> None:
        self.listener = listener
        self.events: deque[Event] = deque()
        self.lock = RLock()
        self.is_delivering = False
        self._on_failure = on_failure

    def deliver(self) -> None:
        """Return once every event posted so far has been delivered."""
        with self.lock:
            if self.is_delivering:  # The listener called back into its run.
                return
            self.is_delivering = True
            try:
                while self.events:
                    self.listener(self.events.popleft())
            except BaseException as error:
                self.handle_failure(error)
            finally:
                self.is_delivering = False

    def handle_failure(self, error: BaseException) -> None:
        """Detach the listener that raised `error`, and end the run."""
        self.listener = id
        self._on_failure(error)
        if isinstance(error, KeyboardInterrupt):  # It must stop this thread's node too.
            raise error
