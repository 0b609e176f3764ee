"""Initializing, measuring, moving and exporting the points."""

from typing import Any

from numba import cuda
from numpy import float32, int64

from thinkgraph.layout.backends.cuda.abi import (
    F32,
    I32,
    WARP_SIZE,
    LandmarkArrays,
    Numbering,
    Tiles,
)
from thinkgraph.layout.backends.cuda.kernels.primitives import (
    ZERO,
    Vector,
    add_scaled,
    count_grid_warps,
    get_grid_warp,
    get_lane,
    load_point,
    maximize_lanes,
    store_point,
    subtract_points,
    sum_lane_vectors,
)
from thinkgraph.layout.laws import (
    NOISE_ANCESTORS,
    ONE,
    START_NOISE,
    generate_random_bits,
    to_signed_unit,
)


def generate_point(seed: int, node_count: int, dim: int, node: Any) -> Vector:
    """One column of `noise.generate_points`."""
    x = to_signed_unit(float32(generate_random_bits(seed, node)))
    y = to_signed_unit(float32(generate_random_bits(seed, node_count + node)))
    z = to_signed_unit(float32(generate_random_bits(seed, 2 * node_count + node)))
    return x, y, z if dim == 3 else ZERO


def randomize_points(points: F32, node_count: int, extents: F32, seed: int, dim: int) -> None:
    for node in range(cuda.grid(1), node_count, cuda.gridsize(1)):
        unit = generate_point(seed, node_count, dim, node)
        store_point(points, node_count, node, add_scaled((ZERO, ZERO, ZERO), extents[node], unit))


def project_landmarks(
    points: F32,
    node_count: int,
    numbering: Numbering,
    landmarks: LandmarkArrays,
    hops: I32,
    seed: int,
    dim: int,
) -> None:
    for node in range(cuda.grid(1), node_count, cuda.gridsize(1)):
        point, component = (ZERO, ZERO, ZERO), numbering.component_labels[node]
        for entry in range(landmarks.offsets[component], landmarks.offsets[component + 1]):
            distance = float32(hops[landmarks.pivot_rows[entry] * node_count + node])
            basis = load_point(landmarks.basis, 1, 3 * entry)
            point = add_scaled(point, distance * distance - landmarks.means[entry], basis)
        noise, ancestor = (ZERO, ZERO, ZERO), int64(node)
        for _ in range(NOISE_ANCESTORS + 1):
            noise = add_scaled(noise, ONE, generate_point(seed, node_count, dim, ancestor))
            ancestor = int64(numbering.parents[ancestor])
        store_point(points, node_count, node, add_scaled(point, START_NOISE, noise))


def measure_tiles(points: F32, plane_size: int, tiles: Tiles, centres: F32, results: F32) -> None:
    """For each tile, the sum and the largest square of the offsets from the centre."""
    for tile in range(get_grid_warp(), tiles.tile_count, count_grid_warps()):
        first, end, component = load_point(tiles.rows, 1, 3 * tile)
        total, largest, centre = (ZERO, ZERO, ZERO), ZERO, load_point(centres, 1, 3 * component)
        for node in range(first + get_lane(), end, WARP_SIZE):
            offset = subtract_points(load_point(points, plane_size, node), centre)
            total, largest = add_scaled(total, ONE, offset), max(largest, offset[3])
        total, largest = sum_lane_vectors(total), maximize_lanes(largest)
        if get_lane() == 0:
            store_point(results, 1, 4 * tile, total)
            results[4 * tile + 3] = largest


def translate_components(points: F32, node_count: int, component_labels: I32, offsets: F32) -> None:
    for node in range(cuda.grid(1), node_count, cuda.gridsize(1)):
        offset = load_point(offsets, 1, 3 * component_labels[node])
        moved = add_scaled(load_point(points, node_count, node), ONE, offset)
        store_point(points, node_count, node, moved)


def export_positions(
    points: F32,
    linked_count: int,
    node_count: int,
    numbering: Numbering,
    offsets: F32,
    dim: int,
    positions: F32,
) -> None:
    for node in range(cuda.grid(1), node_count, cuda.gridsize(1)):
        for axis in range(dim):
            coordinate = points[axis * linked_count + node] if node < linked_count else ZERO
            offset = offsets[3 * numbering.component_labels[node] + axis]
            positions[dim * numbering.order[node] + axis] = coordinate + offset


KERNELS = (
    randomize_points,
    project_landmarks,
    measure_tiles,
    translate_components,
    export_positions,
)
