"""Hop distances on the CPU: SIMD relaxation sweeps, with breadth-first search as the fallback.

Nodes are in breadth-first order, so a shortest path mostly descends and then ascends in index.
Alternating backward and forward sweeps therefore converge in a few visits to each node, and a
visit relaxes the distances to 16 pivots with one vector instruction.
"""

from functools import cache
from typing import Any

import numba
import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba.core import cgutils
from numba.extending import intrinsic
from numpy import uint64

from thinkgraph.layout.adjacency import Adjacency, search_breadth_first
from thinkgraph.layout.arrays import Integers
from thinkgraph.layout.compilation import compile_kernel
from thinkgraph.layout.parallel import ThreadPool

_LANES = 16
# At this many visits per node, the sweeps have cost about as much as one search for each lane.
_MAX_VISITS_PER_NODE = 40
# Testing a node's flag costs about this fraction of a visit.
_SCAN_COST = 1 / 16

_search_breadth_first = compile_kernel("u1 u1 u1 s1 u1")(search_breadth_first)


def search_from_roots(
    offsets: Integers, neighbours: Integers, roots: Integers
) -> tuple[Integers, Integers]:
    """The hops and the queue of `search_breadth_first`."""
    hops = np.full(len(offsets) - 1, -1, dtype=np.int32)
    queue = np.empty(len(hops), dtype=np.uint32)
    _search_breadth_first(offsets, neighbours, roots, hops, queue)
    return hops, queue


@intrinsic  # type: ignore[untyped-decorator]
def _relax_row(_: Any, table: Any, target: Any, source: Any) -> Any:
    """table[target] = minimum(table[target], table[source] + 1); true if that changed a lane.

    Numba vectorizes only loops, so this is written as LLVM vector operations.
    """

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(context.get_data_type(table.dtype), _LANES)
        data = cgutils.create_struct_proxy(table)(context, builder, value=arguments[0]).data
        rows = builder.bitcast(data, vector.as_pointer())
        pointers = [builder.gep(rows, [row]) for row in arguments[1:]]
        current, other = (builder.load(pointer, align=2) for pointer in pointers)
        candidate = builder.add(other, ir.Constant(vector, [1] * _LANES))
        is_shorter = builder.icmp_unsigned("<", candidate, current)
        builder.store(builder.select(is_shorter, candidate, current), pointers[0], align=2)
        mask = builder.bitcast(is_shorter, ir.IntType(_LANES))
        return builder.icmp_unsigned("!=", mask, mask.type(0))

    return numba.boolean(table, numba.uint64, numba.uint64), generate_code


def _sweep_distances(offsets: Any, neighbours: Any, table: Any, is_stale: Any, rows: Any) -> bool:
    """Relax (n, _LANES) distances to convergence and transpose them into `rows`, within budget."""
    node_count = len(table)
    budget, is_backward, visits = _MAX_VISITS_PER_NODE * float(node_count), True, 1
    while visits:
        if budget < 0:
            return False
        visits = 0
        for step in range(node_count):
            node = uint64(node_count - 1 - step if is_backward else step)
            if is_stale[node]:
                is_stale[node] = 0
                visits += 1
                for slot in range(offsets[node], offsets[node + uint64(1)]):
                    other = uint64(neighbours[slot])
                    is_stale[other] |= _relax_row(table, other, node)
        budget -= visits + _SCAN_COST * node_count
        is_backward = not is_backward
    for first in range(0, node_count, 512):
        for lane in range(_LANES):
            for column in range(uint64(first), uint64(min(first + 512, node_count))):
                rows[lane, column] = table[column, lane]
    return True


@cache
def _compile_sweep(hop_code: str) -> Any:
    return compile_kernel(f"u1 u1 {hop_code}2 b1 {hop_code}2")(_sweep_distances)


def get_hop_code(hops: Integers) -> str:
    """The type code of `compile_kernel` for the array that `compute_hops` returns."""
    return "h" if hops.dtype == np.uint16 else "u"


def compute_hops(graph: Adjacency, pivots: Integers, pool: ThreadPool) -> Integers:
    """(rows, n) distances, for rows of one pivot in each component."""
    node_count, unreached = graph.components.node_count, 2 * graph.components.depth + 1
    # 16 bits halve the memory traffic of every iteration. Only long chains need more.
    hops = np.empty((len(pivots), node_count), np.uint16 if unreached < 0xFFFF else np.uint32)
    sweep = _compile_sweep(get_hop_code(hops))
    unfinished: list[int] = []

    def sweep_groups(first: int, last: int) -> None:
        table = np.empty((node_count, _LANES), dtype=hops.dtype)
        for low in range(first * _LANES, last * _LANES, _LANES):
            roots = pivots[low : low + _LANES]
            is_stale = np.zeros(node_count, dtype=np.uint8)
            table.fill(unreached)
            table[roots, np.arange(_LANES)[:, None]], is_stale[roots] = 0, 1
            # Where one group has not converged, the others are unlikely to.
            rows = hops[low : low + _LANES]
            if unfinished or not sweep(graph.offsets, graph.neighbours, table, is_stale, rows):
                unfinished.extend(range(low, low + _LANES))

    def search_rows(first: int, last: int) -> None:
        for row in unfinished[first:last]:
            hops[row] = search_from_roots(graph.offsets, graph.neighbours, pivots[row])[0]

    slot_count = len(graph.neighbours)
    pool.run(sweep_groups, pool.split_evenly(len(pivots) // _LANES, 10 * slot_count))
    if unfinished:
        pool.run(search_rows, pool.split_evenly(len(unfinished), 3 * slot_count))
    return hops


_compile_sweep("h")
