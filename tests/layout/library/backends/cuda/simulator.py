"""Stands in for `numba.cuda`, with a greenlet for each thread.

Unlike Numba's own simulator, it has warp intrinsics and runs the blocks of a grid concurrently.
Threads switch at barriers and atomics, in a seeded random order, which exposes missing barriers.
"""

import random
import sys
from types import SimpleNamespace

import numpy as np
from greenlet import getcurrent, greenlet

from thinkgraph.layout.backends.cuda import abi

MAX_ROUNDS = 1_000_000
_random = random.Random(0)


class Buffer:
    """A pointer with bounds checks. Integers load as `int`, since Numba widens them too."""

    def __init__(self, array):
        self._array, self._is_integer = array, array.dtype.kind == "i"

    def __getitem__(self, index):
        assert index >= 0
        return self._array.item(index) if self._is_integer else self._array[index]

    def __setitem__(self, index, value):
        assert index >= 0
        self._array[index] = int(value) if self._is_integer else value


class Group:
    """A warp or a block."""

    def __init__(self, size):
        self.size, self.values, self.shared = size, {}, {}

    def exchange(self, member, value):
        """Wait for every member, and return their values."""
        values = self.values
        values[member] = value
        if len(values) == self.size:
            self.values = {}
        while len(values) < self.size:
            getcurrent().parent.switch()
        return values


def launch_kernel(kernel, block_count, block_size, arguments):
    threads = []
    for block_index in range(block_count):
        block = Group(block_size)
        warps = [Group(abi.WARP_SIZE) for _ in range(block_size // abi.WARP_SIZE)]
        for index in range(block_size):
            thread = greenlet(lambda: kernel(*arguments))
            thread.block, thread.warp = block, warps[index // abi.WARP_SIZE]
            thread.lane = index % abi.WARP_SIZE
            thread.indices = {
                "threadIdx": SimpleNamespace(x=index),
                "blockIdx": SimpleNamespace(x=block_index),
                "blockDim": SimpleNamespace(x=block_size),
                "gridDim": SimpleNamespace(x=block_count),
            }
            threads.append(thread)
    for _ in range(MAX_ROUNDS):
        _random.shuffle(threads)
        for thread in threads:
            thread.switch()
        if not (threads := [thread for thread in threads if not thread.dead]):
            return
    raise AssertionError(f"{kernel.__name__} is deadlocked")


def __getattr__(name):
    if name not in ("threadIdx", "blockIdx", "blockDim", "gridDim"):
        raise AttributeError(name)
    return getcurrent().indices[name]


def grid(_):
    indices = getcurrent().indices
    return indices["blockIdx"].x * indices["blockDim"].x + indices["threadIdx"].x


def gridsize(_):
    return getcurrent().indices["gridDim"].x * getcurrent().block.size


def syncthreads():
    getcurrent().block.exchange(getcurrent(), None)


def threadfence():
    """Simulated memory is sequentially consistent."""


def exchange_lanes(value):
    return getcurrent().warp.exchange(getcurrent().lane, value)


def syncwarp(_):
    exchange_lanes(None)


def shfl_sync(_, value, lane):
    return exchange_lanes(value)[lane]


def shfl_up_sync(_, value, delta):
    return exchange_lanes(value).get(getcurrent().lane - delta, value)


def shfl_xor_sync(_, value, mask):
    return exchange_lanes(value)[getcurrent().lane ^ mask]


def match_any_sync(_, value):
    return sum(1 << lane for lane, other in exchange_lanes(value).items() if other == value)


def popc(value):
    return int(value).bit_count()


def allocate_shared(size, dtype):
    arrays, call_site = getcurrent().block.shared, sys._getframe(1).f_code
    if call_site not in arrays:
        arrays[call_site] = Buffer(np.full(size * dtype(0).itemsize, 0xFF, np.uint8).view(dtype))
    return arrays[call_site]


def update_atomically(buffer, index, update):
    getcurrent().parent.switch()
    previous = buffer[index]
    buffer[index] = update(previous)
    return previous


shared = SimpleNamespace(array=allocate_shared)
atomic = SimpleNamespace(
    add=lambda buffer, index, value: update_atomically(buffer, index, lambda old: old + value),
    min=lambda buffer, index, value: update_atomically(buffer, index, lambda old: min(old, value)),
    cas=lambda buffer, index, expected, value: update_atomically(
        buffer, index, lambda old: value if old == expected else old
    ),
)
