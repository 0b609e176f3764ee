"""Exact Fruchterman-Reingold: many iterations in one launch, with a warp for each tile of nodes.

The lanes of a warp stride over the other nodes of the component, and then sum their forces.
"""

from typing import Any

from numba import cuda
from numpy import int64

from thinkgraph.layout.backends.cuda.abi import F32, I32, I64, WARP_SIZE, Frames, Rows, Tiles
from thinkgraph.layout.backends.cuda.kernels.primitives import (
    ZERO,
    Vector,
    add_scaled,
    count_grid_warps,
    get_block_warp,
    get_lane,
    load_point,
    store_point,
    subtract_points,
    sum_lane_vectors,
    synchronize_grid,
)
from thinkgraph.layout.laws import ONE, compute_fr_attraction, compute_fr_repulsion, compute_fr_step


def add_repulsion(force: Any, own: Any, other: Any) -> Vector:
    delta = subtract_points(own, other)
    return add_scaled(force, compute_fr_repulsion(delta[3]), delta)


def add_attraction(force: Any, own: Any, points: Any, rows: Any, slot: Any) -> Vector:
    delta = subtract_points(own, load_point(points, rows.node_count, rows.neighbours[slot]))
    weight = rows.weights[slot] if rows.has_weights else ONE
    return add_scaled(force, compute_fr_attraction(delta[3], weight), delta)


def apply_step(own: Any, force: Any, cap: Any) -> Vector:
    force2 = force[0] * force[0] + force[1] * force[1] + force[2] * force[2]
    return add_scaled(own, compute_fr_step(force2, cap), force)


def load_four_points(points: Any, node_count: int, first: Any, last: Any) -> Any:
    return (
        load_point(points, node_count, min(first, last)),
        load_point(points, node_count, min(first + 1, last)),
        load_point(points, node_count, min(first + 2, last)),
        load_point(points, node_count, min(first + 3, last)),
    )


def repel_tile(f: Any, own: Any, other: Any) -> Any:
    """Add a repulsion to each of the eight forces `f`. A tuple, unlike an array, is registers."""
    return (
        add_repulsion(f[0], own[0], other),
        add_repulsion(f[1], own[1], other),
        add_repulsion(f[2], own[2], other),
        add_repulsion(f[3], own[3], other),
        add_repulsion(f[4], own[4], other),
        add_repulsion(f[5], own[5], other),
        add_repulsion(f[6], own[6], other),
        add_repulsion(f[7], own[7], other),
    )


def sum_tile_repulsion(points: Any, node_count: int, first: Any, end: Any, others: Any) -> Any:
    """This lane's part of the repulsion on each node of a tile, from the range `others`."""
    zero, other, limit = (ZERO, ZERO, ZERO), others[0] + get_lane(), others[1]
    forces: Any = zero, zero, zero, zero, zero, zero, zero, zero
    if end - first == 1:
        own, force = load_point(points, node_count, first), zero
        while other < limit:
            force = add_repulsion(force, own, load_point(points, node_count, other))
            other += WARP_SIZE
        return force, zero, zero, zero, zero, zero, zero, zero
    low_half = load_four_points(points, node_count, first, end - 1)
    tile = low_half + load_four_points(points, node_count, first + 4, end - 1)
    # A pair costs 11 instructions. Unrolling leaves under one more for loads and the loop.
    while other + 3 * WARP_SIZE < limit:
        a = load_point(points, node_count, other)
        b = load_point(points, node_count, other + WARP_SIZE)
        c = load_point(points, node_count, other + 2 * WARP_SIZE)
        d = load_point(points, node_count, other + 3 * WARP_SIZE)
        forces = repel_tile(repel_tile(forces, tile, a), tile, b)
        forces = repel_tile(repel_tile(forces, tile, c), tile, d)
        other += 4 * WARP_SIZE
    while other < limit:
        forces = repel_tile(forces, tile, load_point(points, node_count, other))
        other += WARP_SIZE
    return forces


def run_fr_iterations(
    frames: Frames,
    rows: Rows,
    tiles: Tiles,
    component_bounds: I32,
    extents: F32,
    cooling: F32,
    iteration_count: int,
    sync: I64,
) -> None:
    """Each iteration swaps the frames."""
    (points, next_points), node_count = frames, rows.node_count
    # Consecutive tiles go to different blocks, which balances the multiprocessors.
    first_tile = get_block_warp() * cuda.gridDim.x + cuda.blockIdx.x
    for iteration in range(iteration_count):
        for tile in range(first_tile, tiles.tile_count, count_grid_warps()):
            first, end, component = load_point(tiles.rows, 1, 3 * tile)
            others = int64(component_bounds[component]), int64(component_bounds[component + 1])
            forces = sum_tile_repulsion(points, node_count, int64(first), int64(end), others)
            for node in range(first, end):
                own, force = load_point(points, node_count, node), forces[0]
                f = forces
                forces = f[1], f[2], f[3], f[4], f[5], f[6], f[7], f[0]
                for slot in range(
                    rows.offsets[node] + get_lane(), rows.offsets[node + 1], WARP_SIZE
                ):
                    force = add_attraction(force, own, points, rows, slot)
                moved = apply_step(own, sum_lane_vectors(force), extents[node] * cooling[iteration])
                if get_lane() == 0:
                    store_point(next_points, node_count, node, moved)
        synchronize_grid(sync)
        points, next_points = next_points, points


KERNELS = (run_fr_iterations,)
