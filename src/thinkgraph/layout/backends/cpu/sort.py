"""A parallel least-significant-digit radix sort of int64 keys."""

from typing import Any

import numpy as np
from numpy import uint64

from thinkgraph.layout.arrays import Integers
from thinkgraph.layout.compilation import compile_kernel
from thinkgraph.layout.parallel import ThreadPool

_MAX_DIGIT_BITS = 13
# Below this many keys, the digit tables cost more than NumPy's quicksort.
_MIN_RADIX_COUNT = 30_000


@compile_kernel("i1 i i u1")
def _count_digits(keys: Any, shift: int, mask: int, counts: Any) -> None:
    counts[:] = 0
    for key in keys:
        counts[uint64(key >> shift & mask)] += 1


@compile_kernel("u2")
def _scan_counts(counts: Any) -> None:
    """Replace each range's count of each digit by the index of its first key in the output."""
    total = 0
    for digit in range(counts.shape[1]):
        for part in range(len(counts)):
            counts[part, digit], total = total, total + counts[part, digit]


@compile_kernel("i1 i i u1 i1")
def _scatter_keys(keys: Any, shift: int, mask: int, cursors: Any, output: Any) -> None:
    for key in keys:
        digit = uint64(key >> shift & mask)
        output[cursors[digit]] = key
        cursors[digit] += 1


class KeySorter:
    """Sorts arrays of one length, and reuses its buffer between them."""

    def __init__(self, pool: ThreadPool, count: int) -> None:
        self._pool = pool
        if count >= _MIN_RADIX_COUNT:
            self._ranges = pool.split_evenly(count, item_nanoseconds=2)
            self._part_by_first = {first: part for part, (first, _) in enumerate(self._ranges)}
            self._buffer: Integers = np.empty(count, dtype=np.int64)

    def sort(self, keys: Integers, low_bit: int, high_bit: int) -> Integers:
        """Sort keys that are in order by the bits below `low_bit`. `keys` is then owned by this."""
        if len(keys) < _MIN_RADIX_COUNT:
            keys.sort()
            return keys
        pass_count = -(-(high_bit - low_bit) // _MAX_DIGIT_BITS)
        digit_bits = -(-(high_bit - low_bit) // pass_count)
        for shift in range(low_bit, high_bit, digit_bits):
            self._sort_by_digit(keys, shift, digit_bits)
            keys, self._buffer = self._buffer, keys
        return keys

    def _sort_by_digit(self, keys: Integers, shift: int, bits: int) -> None:
        counts = np.empty((len(self._ranges), 1 << bits), dtype=np.uint32)

        def run_kernel(first: int, last: int, kernel: Any, *outputs: Integers) -> None:
            own_counts = counts[self._part_by_first[first]]
            kernel(keys[first:last], shift, (1 << bits) - 1, own_counts, *outputs)

        self._pool.run(run_kernel, self._ranges, _count_digits)
        _scan_counts(counts)
        self._pool.run(run_kernel, self._ranges, _scatter_keys, self._buffer)
