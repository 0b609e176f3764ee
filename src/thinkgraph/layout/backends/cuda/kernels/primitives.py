"""Device functions that the kernels share: vectors, and operations of a warp or the whole grid."""

from typing import Any

import numpy as np
from numba import cuda
from numpy import float32, int64

from thinkgraph.layout.backends.cuda.abi import BLOCK_SIZE, WARP_SIZE

Vector = tuple[Any, Any, Any]

ZERO = float32(0)
ALL_LANES = 0xFFFFFFFF
WARPS_PER_BLOCK = BLOCK_SIZE // WARP_SIZE
_SHUFFLE_STEPS = WARP_SIZE.bit_length() - 1


def view_as_array(pointer: Any) -> Any:
    """Atomics need an array. The build script compiles this to `carray`."""
    return pointer


def load_point(points: Any, plane_size: int, index: Any) -> Vector:
    return points[index], points[plane_size + index], points[2 * plane_size + index]


def store_point(points: Any, plane_size: int, index: Any, point: Any) -> None:
    points[index], points[plane_size + index], points[2 * plane_size + index] = point


def subtract_points(own: Any, other: Any) -> tuple[Any, Any, Any, Any]:
    """The vector from `other` to `own`, and its squared length."""
    dx, dy, dz = own[0] - other[0], own[1] - other[1], own[2] - other[2]
    return dx, dy, dz, dx * dx + dy * dy + dz * dz


def add_scaled(total: Any, factor: Any, vector: Any) -> Vector:
    return (
        total[0] + factor * vector[0],
        total[1] + factor * vector[1],
        total[2] + factor * vector[2],
    )


def find_interval(bounds: Any, low: int, high: int, value: int) -> int:
    """The last index from `low` up to `high` at which the ascending `bounds` is at most `value`."""
    while high - low > 1:
        middle = (low + high) >> 1
        if bounds[middle] <= value:
            low = middle
        else:
            high = middle
    return low


def get_lane() -> Any:
    return int64(cuda.threadIdx.x) & (WARP_SIZE - 1)


def get_block_warp() -> Any:
    return int64(cuda.threadIdx.x) >> _SHUFFLE_STEPS


def get_grid_warp() -> Any:
    return cuda.grid(1) >> _SHUFFLE_STEPS


def count_grid_warps() -> Any:
    return cuda.gridsize(1) >> _SHUFFLE_STEPS


def get_warp_range(count: int) -> tuple[Any, Any]:
    """This warp's contiguous part of `count` items."""
    span = (count + cuda.gridsize(1) - 1) // cuda.gridsize(1) * WARP_SIZE
    first = get_grid_warp() * span
    return first, min(first + span, count)


def sum_lanes(value: Any) -> Any:
    for step in range(_SHUFFLE_STEPS):
        value += cuda.shfl_xor_sync(ALL_LANES, value, 1 << step)
    return value


def sum_lane_vectors(vector: Any) -> Vector:
    return sum_lanes(vector[0]), sum_lanes(vector[1]), sum_lanes(vector[2])


def maximize_lanes(value: Any) -> Any:
    for step in range(_SHUFFLE_STEPS):
        value = max(value, cuda.shfl_xor_sync(ALL_LANES, value, 1 << step))
    return value


def synchronize_grid(sync: Any) -> None:
    """A barrier for all blocks. Their arrivals add up to 2**32, so `sync[0]` needs no reset."""
    cuda.syncthreads()
    if cuda.gridDim.x > 1:
        if cuda.threadIdx.x == 0:
            arrival = 2**32 - (int64(cuda.gridDim.x) - 1) if cuda.blockIdx.x == 0 else 1
            cuda.threadfence()
            generation = cuda.atomic.add(view_as_array(sync), 0, arrival) >> 32
            while cuda.atomic.add(view_as_array(sync), 0, 0) >> 32 == generation:
                pass
            cuda.threadfence()
        cuda.syncthreads()


def scan_in_place(values: Any, count: int, sync: Any) -> Any:
    """Exclusive prefix sums of int64 values, between two grid barriers.

    Returns the total, and also stores it at `values[count]`.
    """
    warp_totals = cuda.shared.array(WARPS_PER_BLOCK, np.int64)
    lane, (first, last) = get_lane(), get_warp_range(count)
    synchronize_grid(sync)
    total: Any = 0
    for index in range(first + lane, last, WARP_SIZE):
        total += values[index]
    warp_totals[get_block_warp()] = sum_lanes(total)
    cuda.syncthreads()
    warp_total = warp_totals[lane] if lane < WARPS_PER_BLOCK else 0
    sync[1 + cuda.blockIdx.x] = sum_lanes(warp_total)
    synchronize_grid(sync)
    carry, total = warp_total if lane < get_block_warp() else 0, 0
    for block in range(lane, int64(cuda.gridDim.x), WARP_SIZE):
        total += sync[1 + block]
        carry += sync[1 + block] if block < cuda.blockIdx.x else 0
    carry, total = sum_lanes(carry), sum_lanes(total)
    for low in range(first, last, WARP_SIZE):
        inclusive = value = values[low + lane] if low + lane < last else 0
        for step in range(_SHUFFLE_STEPS):
            lower = cuda.shfl_up_sync(ALL_LANES, inclusive, 1 << step)
            inclusive += lower if lane >= 1 << step else 0
        if low + lane < last:
            values[low + lane] = carry + inclusive - value
        carry += cuda.shfl_sync(ALL_LANES, inclusive, WARP_SIZE - 1)
    if cuda.grid(1) == 0:
        values[count] = total
    synchronize_grid(sync)
    return total
