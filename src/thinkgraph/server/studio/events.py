"""Broadcasts live events to every open page."""

import asyncio
import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

# A subscriber with this many unread events is dropped. It reconnects and gets the replay.
_MAX_BACKLOG = 100_000

EventQueue = asyncio.Queue[str | None]


class EventBroadcaster:
    """Replays the latest run's events to each new subscriber."""

    def __init__(self) -> None:
        self._queues: set[EventQueue] = set()
        self._replay_buffer: dict[object, str] = {}

    @property
    def has_subscribers(self) -> bool:
        return bool(self._queues)

    def publish(self, event: dict[str, Any]) -> None:
        """Send `event`, a JSON object, to every subscriber."""
        text = json.dumps(event)
        if event.get("state") == "started":
            self._replay_buffer.clear()
        if "run" in event:
            # Progress with no points for the curve is superseded by the next.
            is_replaceable = event["type"] == "progress" and not event["curve"]
            key = event["node"] if is_replaceable else object()
            self._replay_buffer.pop(key, None)
            self._replay_buffer[key] = text
        for queue in list(self._queues):
            if queue.qsize() < _MAX_BACKLOG:
                queue.put_nowait(text)
            else:
                queue.put_nowait(None)
                self._queues.discard(queue)

    @contextmanager
    def subscribe(self) -> Iterator[EventQueue]:
        """Yield a queue of JSON events, which ends with None if its backlog exceeds the limit."""
        queue = EventQueue()
        for text in self._replay_buffer.values():
            queue.put_nowait(text)
        self._queues.add(queue)
        try:
            yield queue
        finally:
            self._queues.discard(queue)
