"""Hop distances from the pivots."""

from typing import Any

import numpy as np
from numba import cuda
from numpy import int64

from thinkgraph.layout.backends.cuda.abi import I32, I64, Rows
from thinkgraph.layout.backends.cuda.kernels.primitives import view_as_array


def enqueue_slots(rows: Any, node: Any, queue: Any, base: Any, counters: Any) -> None:
    """A queue item is up to four slots, so that every thread of a block shares a hub's edges."""
    slot, end = int64(rows.offsets[node]), int64(rows.offsets[node + 1])
    index = base + cuda.atomic.add(counters, 0, (end - slot + 3) >> 2)
    cuda.atomic.add(counters, 1, 1)
    while slot < end:
        queue[index] = slot << 2 | min(int(end - slot) - 1, 3)
        index, slot = index + 1, slot + 4


def compute_hops(
    rows: Rows, pivots: I32, component_count: int, queues: I32, queue_size: int, hops: I32
) -> None:
    """A block searches from one row of pivots, level by level."""
    counters = cuda.shared.array(2, np.int32)  # Items enqueued, and nodes reached.
    thread, width, row = int64(cuda.threadIdx.x), int64(cuda.blockDim.x), int64(cuda.blockIdx.x)
    base, queue_base = row * rows.node_count, row * queue_size
    counters[0] = counters[1] = 0
    for node in range(thread, rows.node_count, width):
        hops[base + node] = -1
    cuda.syncthreads()
    for component in range(thread, component_count, width):
        root = pivots[row * component_count + component]
        hops[base + root] = 0
        enqueue_slots(rows, root, queues, queue_base, counters)
    head, level = int64(0), 0
    while True:
        cuda.syncthreads()
        tail, reached_count, level = int64(counters[0]), counters[1], level + 1
        cuda.syncthreads()
        if reached_count == rows.node_count:
            return
        for index in range(head + thread, tail, width):
            item = int64(queues[queue_base + index])
            for slot in range(item >> 2, (item >> 2) + (item & 3) + 1):
                other = rows.neighbours[slot]
                entry = base + other
                if hops[entry] < 0 and cuda.atomic.cas(view_as_array(hops), entry, -1, level) < 0:
                    enqueue_slots(rows, other, queues, queue_base, counters)
        head = tail


def gather_integers(values: I32, indices: I64, count: int, output: I32) -> None:
    for index in range(cuda.grid(1), count, cuda.gridsize(1)):
        output[index] = values[indices[index]]


KERNELS = (compute_hops, gather_integers)
