"""A stable radix sort in one launch."""

import numpy as np
from numba import cuda
from numpy import int64

from thinkgraph.layout.backends.cuda.abi import I64, RADIX_BITS, WARP_SIZE, Records
from thinkgraph.layout.backends.cuda.kernels.primitives import (
    ALL_LANES,
    WARPS_PER_BLOCK,
    count_grid_warps,
    get_block_warp,
    get_grid_warp,
    get_lane,
    get_warp_range,
    scan_in_place,
    synchronize_grid,
)

_RADIX = 1 << RADIX_BITS
_CURSOR_COUNT = _RADIX * WARPS_PER_BLOCK


def sort_records(
    source: Records,
    target: Records,
    has_weights: int,
    count: int,
    low_bit: int,
    high_bit: int,
    table: I64,
    sync: I64,
) -> None:
    """Each pass swaps `source` and `target`. `table` has an entry for each digit and warp."""
    cursors = cuda.shared.array(_CURSOR_COUNT, np.int32)
    lane, warp, warp_count = get_lane(), get_grid_warp(), count_grid_warps()
    base, (first, last) = get_block_warp() * _RADIX, get_warp_range(count)
    for shift in range(low_bit, high_bit, RADIX_BITS):
        radix = 1 << min(RADIX_BITS, high_bit - shift)
        for digit in range(lane, radix, WARP_SIZE):
            cursors[base + digit] = 0
        cuda.syncwarp(ALL_LANES)
        for index in range(first + lane, last, WARP_SIZE):
            cuda.atomic.add(cursors, base + (source.keys[index] >> shift & radix - 1), 1)
        cuda.syncwarp(ALL_LANES)
        for digit in range(lane, radix, WARP_SIZE):
            table[digit * warp_count + warp] = cursors[base + digit]
        scan_in_place(table, radix * warp_count, sync)
        for digit in range(lane, radix, WARP_SIZE):
            cursors[base + digit] = table[digit * warp_count + warp]
        for low in range(first, last, WARP_SIZE):
            index, is_active = min(low + lane, last - 1), low + lane < last
            key = source.keys[index]
            digit = key >> shift & radix - 1
            peers = int64(cuda.match_any_sync(ALL_LANES, np.int32(digit if is_active else -1)))
            rank = int64(cuda.popc(peers & (1 << lane) - 1))
            cuda.syncwarp(ALL_LANES)
            output = cursors[base + digit] + rank
            cuda.syncwarp(ALL_LANES)
            if is_active:
                if (peers & ALL_LANES) >> lane == 1:  # The last of the lanes with this digit.
                    cursors[base + digit] = output + 1
                target.keys[output] = key
                if has_weights:
                    target.weights[output] = source.weights[index]
        synchronize_grid(sync)
        source, target = target, source


KERNELS = (sort_records,)
