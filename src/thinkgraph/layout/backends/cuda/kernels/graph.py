"""From an edge list to renumbered sparse rows, with exactly the result of the host back ends."""

import math
from typing import Any

from numba import cuda
from numpy import float32, int64

from thinkgraph.layout.backends.cuda.abi import F32, I32, I64, Numbering, Records, Rows, SearchState
from thinkgraph.layout.backends.cuda.kernels.primitives import (
    ZERO,
    find_interval,
    scan_in_place,
    synchronize_grid,
    view_as_array,
)
from thinkgraph.layout.laws import MIN_WEIGHT

_LOW_WORD, _UNCLAIMED = 0xFFFFFFFF, 2**31 - 1
_FIXED_POINT_ONE = float32(2**32)


def pack_edges(
    words: I32,
    stride: int,
    edge_count: int,
    weights: F32,
    has_weights: int,
    bits: int,
    out: Records,
) -> None:
    """A key for each direction. A node number is the first of `stride` little-endian words."""
    for index in range(cuda.grid(1), 2 * edge_count, cuda.gridsize(1)):
        out.keys[index] = int64(words[index * stride]) << bits | words[(index ^ 1) * stride]
        if has_weights:
            out.weights[index] = weights[index >> 1]


def sum_repeated_weights(records: Any, first: int, count: int) -> Any:
    """Sum a run of equal keys in fixed point, so that the order of the edges does not matter."""
    last, largest = first, ZERO
    while last < count and records.keys[last] == records.keys[first]:
        last, largest = last + 1, max(largest, records.weights[last])
    total: Any = 0
    for index in range(first, last):
        total += int64(records.weights[index] / largest * _FIXED_POINT_ONE)
    return float32(total) / _FIXED_POINT_ONE * largest


def build_rows(records: Records, count: int, bits: int, slots: I64, rows: Rows, sync: I64) -> None:
    """From sorted keys, without self-loops or repeats. `slots[count]` receives the slot count."""
    keys, mask = records.keys, (1 << bits) - 1
    for index in range(cuda.grid(1), count, cuda.gridsize(1)):
        is_repeat = index > 0 and keys[index] == keys[index - 1]
        slots[index] = 0 if is_repeat or keys[index] >> bits == keys[index] & mask else 1
    scan_in_place(slots, count, sync)
    for index in range(cuda.grid(1), count, cuda.gridsize(1)):
        slot = slots[index]
        if slots[index + 1] > slot:
            rows.sources[slot], rows.neighbours[slot] = keys[index] >> bits, keys[index] & mask
            if rows.has_weights:
                rows.weights[slot] = sum_repeated_weights(records, index, count)
    for node in range(cuda.grid(1), rows.node_count + 1, cuda.gridsize(1)):
        rows.offsets[node] = slots[find_interval(keys, -1, count, (node << bits) - 1) + 1]


def find_root(links: Any, node: Any) -> Any:
    """Union-find with path halving. A stale link still leads to an ancestor, so races are safe."""
    parent = int64(links[node])
    while parent != node:
        grandparent = int64(links[parent])
        if grandparent != parent:
            links[node] = grandparent
        node, parent = parent, grandparent
    return node


def label_components(
    rows: Rows, bits: int, links: I32, roots: I32, keys: I64, root_count: I64, sync: I64
) -> None:
    """Find each node's root, the lowest node of its component, and keys that sort roots by size."""
    for node in range(cuda.grid(1), rows.node_count, cuda.gridsize(1)):
        links[node], keys[node] = node, rows.node_count << bits | node
    synchronize_grid(sync)
    for slot in range(cuda.grid(1), rows.slot_count, cuda.gridsize(1)):
        low, high = int64(rows.sources[slot]), int64(rows.neighbours[slot])
        if low > high:
            continue
        while low != high:
            low, high = find_root(links, low), find_root(links, high)
            low, high = min(low, high), max(low, high)
            if low != high:
                previous = int64(cuda.atomic.cas(view_as_array(links), high, high, low))
                high = low if previous == high else previous
    synchronize_grid(sync)
    for node in range(cuda.grid(1), rows.node_count, cuda.gridsize(1)):
        roots[node] = root = find_root(links, node)
        cuda.atomic.add(view_as_array(keys), root, -1 << bits)
        if root == node:
            cuda.atomic.add(view_as_array(root_count), 0, 1)


def get_degree(rows: Any, node: Any) -> Any:
    return int64(rows.offsets[node + 1] - rows.offsets[node])


def search_in_order(
    rows: Rows,
    root_keys: I64,
    root_count: int,
    bits: int,
    state: SearchState,
    free_levels: int,
    visits_per_level: int,
    depth: I64,
    sync: I64,
) -> None:
    """Breadth-first search from all roots, which fills the queue in the order of a serial search.

    A thread takes a visit, not a node, so hubs are balanced. Beyond `free_levels`, the search
    stops with a `depth` of -1 if it has averaged fewer than `visits_per_level`.
    """
    queue, first_visits, claims, targets, counts = state
    thread, stride = cuda.grid(1), cuda.gridsize(1)
    for node in range(thread, rows.node_count, stride):
        claims[node] = _UNCLAIMED
    for index in range(thread, root_count, stride):
        queue[index] = root = root_keys[index] & (1 << bits) - 1
        counts[index] = get_degree(rows, root)
    head, tail, begin, end, level = 0, root_count, 0, scan_in_place(counts, root_count, sync), 0
    for index in range(thread, root_count, stride):
        claims[queue[index]], first_visits[index] = -1, counts[index]
    synchronize_grid(sync)
    while tail < rows.node_count and (level - free_levels) * visits_per_level <= end:
        for visit in range(thread, end - begin, stride):
            index = find_interval(first_visits, head, tail, begin + visit)
            slot = rows.offsets[queue[index]] + begin + visit - first_visits[index]
            targets[visit] = node = rows.neighbours[slot]
            if claims[node] > begin + visit:
                cuda.atomic.min(view_as_array(claims), node, begin + visit)
        synchronize_grid(sync)
        # One scan counts the new nodes in the high word, and their slots in the low word.
        for visit in range(thread, end - begin, stride):
            is_first = claims[targets[visit]] == begin + visit
            counts[visit] = 1 << 32 | get_degree(rows, targets[visit]) if is_first else 0
        total = scan_in_place(counts, end - begin, sync)
        for visit in range(thread, end - begin, stride):
            if counts[visit + 1] > counts[visit]:
                index = tail + (counts[visit] >> 32)
                queue[index], first_visits[index] = (
                    targets[visit],
                    end + (counts[visit] & _LOW_WORD),
                )
        synchronize_grid(sync)
        head, tail, begin, end = tail, tail + (total >> 32), end, end + (total & _LOW_WORD)
        level += 1
    depth[0] = level if tail == rows.node_count else -1


def pack_queue(
    node_count: int,
    queue: I32,
    roots: I32,
    root_keys: I64,
    root_count: int,
    bits: int,
    root_ranks: I32,
    keys: I64,
    sync: I64,
) -> None:
    """Keys of (component, node) in queue order. A stable sort by component gives the new order."""
    for index in range(cuda.grid(1), root_count, cuda.gridsize(1)):
        root_ranks[root_keys[index] & (1 << bits) - 1] = index
    synchronize_grid(sync)
    for index in range(cuda.grid(1), node_count, cuda.gridsize(1)):
        keys[index] = int64(root_ranks[roots[queue[index]]]) << 32 | queue[index]


def renumber_rows(old: Rows, keys: I64, new: Rows, numbering: Numbering, sync: I64) -> None:
    """Number the nodes in the order of `keys`, which is then overwritten."""
    order, ranks, component_labels, parents = numbering
    for rank in range(cuda.grid(1), old.node_count, cuda.gridsize(1)):
        node = keys[rank] & _LOW_WORD
        order[rank], component_labels[rank] = node, keys[rank] >> 32
        ranks[node], parents[rank], keys[rank] = rank, rank, get_degree(old, node)
    scan_in_place(keys, old.node_count, sync)
    for rank in range(cuda.grid(1), new.node_count + 1, cuda.gridsize(1)):
        new.offsets[rank] = keys[rank]
    for slot in range(cuda.grid(1), old.slot_count, cuda.gridsize(1)):
        source, target = ranks[old.sources[slot]], ranks[old.neighbours[slot]]
        new_slot = keys[source] + slot - old.offsets[old.sources[slot]]
        new.sources[new_slot], new.neighbours[new_slot] = source, target
        if old.has_weights:
            new.weights[new_slot] = old.weights[slot]
        if source < target:
            cuda.atomic.min(view_as_array(parents), target, source)


def normalize_weights(rows: Rows, mean: F32, log_weights: F32) -> None:
    for slot in range(cuda.grid(1), rows.slot_count, cuda.gridsize(1)):
        rows.weights[slot] = weight = max(rows.weights[slot] / mean[0], MIN_WEIGHT)
        log_weights[slot] = math.log(weight)


KERNELS = (
    pack_edges,
    build_rows,
    label_components,
    search_in_order,
    pack_queue,
    renumber_rows,
    normalize_weights,
)
