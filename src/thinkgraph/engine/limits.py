"""A semaphore for nodes, shared across runs and graphs."""

from collections.abc import Callable
from heapq import heappop, heappush
from itertools import count
from threading import Lock
from typing import Any
from weakref import WeakSet

from thinkgraph.engine.threads import register_fork_handler

_sequence = count()


class Limit:
    """At most `size` of the nodes that have this limit run at once.

    A node that waits for a permit holds no thread. Permits are granted by priority, then in order
    of arrival. As a run's `workers`, a limit is a pool that many runs share.

    Raises:
        ValueError: `size` is not an integer of 1 or more.
    """

    def __init__(self, size: int, name: str = "") -> None:
        if not isinstance(size, int) or size < 1:
            raise ValueError(f"a limit's size must be an integer, 1 or more, not {size!r}")
        self.size = size
        self.name = name
        self._reset()
        _all_limits.add(self)

    def __repr__(self) -> str:
        return f"Limit({self.size}, {self.name!r})" if self.name else f"Limit({self.size})"

    def _reset(self) -> None:
        self._free_count = self.size
        self._waiters: list[tuple[float, int, Callable[[Any, Limit], bool], Any]] = []
        self._abandoned_jobs: WeakSet[Any] = WeakSet()
        self._lock = Lock()

    def _acquire(self, priority: float, grant: Callable[[Any, Limit], bool], job: object) -> bool:
        """Take a permit now, or queue `job`. `grant` returns whether it accepts a later one."""
        with self._lock:
            if self._free_count:
                self._free_count -= 1
                return True
            heappush(self._waiters, (-priority, next(_sequence), grant, job))
            return False

    def _release(self) -> None:
        """Release one permit. This calls into other runs, so the caller must hold no lock."""
        while True:
            with self._lock:
                if not self._waiters:
                    self._free_count += 1
                    return
                *_, grant, job = heappop(self._waiters)
            if grant(job, self):
                return

    def _mark_abandoned(self, job: object) -> None:
        with self._lock:
            self._abandoned_jobs.add(job)

    def _is_exhausted_by_abandoned_jobs(self) -> bool:
        with self._lock:
            return sum(self in job.held_permits for job in self._abandoned_jobs) >= self.size


_all_limits: WeakSet[Limit] = WeakSet()
register_fork_handler(lambda: list(map(Limit._reset, _all_limits)))
