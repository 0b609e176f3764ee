"""The threads of one layout. NumPy and the compiled kernels release the GIL while they run."""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from thinkgraph.layout.arrays import Floats, Integers

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

Ranges = list[tuple[int, int]]

# Each further thread adds this much latency, so the best count is the square root of work over it.
_DISPATCH_NANOSECONDS = 40_000
# The temporary arrays of a NumPy expression on this many items stay in the L2 cache.
_CHUNK_SIZE = 32_768


class ThreadPool:
    """Runs a function on index ranges. Threads start on demand and end with `close`."""

    def __init__(self, max_threads: int) -> None:
        self._max_threads = max_threads
        self._executor: ThreadPoolExecutor | None = None

    def split_evenly(self, count: int, item_nanoseconds: float) -> Ranges:
        """One range for each thread that `count` items of equal cost can keep busy."""
        parts = self._count_threads(count, count * item_nanoseconds)
        return list(pairwise(count * part // parts for part in range(parts + 1)))

    def split_by_cost(self, nanoseconds: Floats | Integers) -> Ranges:
        """Like `split_evenly`, for items whose costs differ."""
        totals = nanoseconds.cumsum()
        parts = self._count_threads(len(totals), float(totals[-1]))
        if parts == 1:
            return [(0, len(totals))]
        cuts = np.searchsorted(totals - nanoseconds / 2, totals[-1] / parts * np.arange(1, parts))
        return list(pairwise([0, *cuts.tolist(), len(totals)]))

    def run(self, function: Callable[..., object], ranges: Ranges, *arguments: object) -> None:
        """Call `function(first, last, *arguments)` for every range, and wait for all calls."""
        own, *others = ranges
        futures = [self._get_executor().submit(function, *span, *arguments) for span in others]
        function(*own, *arguments)
        for span, future in zip(others, futures, strict=True):
            # On a loaded machine, running a range here is sooner than waiting for its thread.
            if future.cancel():
                function(*span, *arguments)
        for future in futures:
            if not future.cancelled():
                future.result()

    def run_chunks(self, function: Callable[[int, int], object], count: int) -> None:
        """Call `function(first, last)` on cache-sized chunks of `count` items, in parallel."""

        def run_range(first: int, last: int) -> None:
            for start in range(first, last, _CHUNK_SIZE):
                function(start, min(start + _CHUNK_SIZE, last))

        self.run(run_range, self.split_evenly(count, item_nanoseconds=2))

    def close(self) -> None:
        if self._executor:
            self._executor.shutdown(cancel_futures=True)

    def _count_threads(self, item_count: int, nanoseconds: float) -> int:
        useful = int(math.sqrt(nanoseconds / _DISPATCH_NANOSECONDS))
        return max(1, min(self._max_threads, item_count, useful))

    def _get_executor(self) -> "ThreadPoolExecutor":
        if self._executor is None:
            from concurrent.futures import ThreadPoolExecutor

            self._executor = ThreadPoolExecutor(self._max_threads - 1, "thinkgraph-layout")
        return self._executor
