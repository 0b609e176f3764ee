"""The GPU baseline: a thread for each node, no tiles, three launches an iteration."""

from numba import cuda

from thinkgraph.layout.backends.cuda.abi import F32, Rows
from thinkgraph.layout.backends.cuda.kernels.fr import add_attraction, add_repulsion, apply_step
from thinkgraph.layout.backends.cuda.kernels.primitives import ZERO, load_point, store_point


def plain_repel(points: F32, forces: F32, n: int):
    node = cuda.grid(1)
    if node < n:
        own, force = load_point(points, n, node), (ZERO, ZERO, ZERO)
        other = 0
        while other < n:  # As in our kernel, since a range compiles to more instructions.
            force = add_repulsion(force, own, load_point(points, n, other))
            other += 1
        store_point(forces, n, node, force)


def plain_attract(points: F32, forces: F32, n: int, rows: Rows):
    node = cuda.grid(1)
    if node < n:
        own, force = load_point(points, n, node), load_point(forces, n, node)
        for slot in range(rows.offsets[node], rows.offsets[node + 1]):
            force = add_attraction(force, own, points, rows, slot)
        store_point(forces, n, node, force)


def plain_step(points: F32, forces: F32, n: int, extents: F32, cooling: F32, iteration: int):
    node = cuda.grid(1)
    if node < n:
        own, force = load_point(points, n, node), load_point(forces, n, node)
        store_point(points, n, node, apply_step(own, force, extents[node] * cooling[iteration]))


KERNELS = (plain_repel, plain_attract, plain_step)
