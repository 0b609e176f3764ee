"""The forces of the spring methods."""

import math
from typing import Any

import numpy as np
from numba import cuda
from numpy import float32, int64

from thinkgraph.layout.backends.cuda.abi import (
    BLOCK_SIZE,
    F32,
    HUB_CHUNK_SIZE,
    HUB_DEGREE,
    I64,
    WARP_SIZE,
    Curve,
    Frames,
    Motion,
    Rows,
    Sample,
    Springs,
)
from thinkgraph.layout.backends.cuda.kernels.graph import get_degree
from thinkgraph.layout.backends.cuda.kernels.primitives import (
    ZERO,
    Vector,
    add_scaled,
    count_grid_warps,
    find_interval,
    get_grid_warp,
    get_lane,
    load_point,
    scan_in_place,
    store_point,
    subtract_points,
    sum_lane_vectors,
    sum_lanes,
)
from thinkgraph.layout.backends.interface import (
    EDGE_GAIN,
    FAR_COUNT,
    FAR_GAIN,
    FAR_SOFTENING,
    FAR_STRENGTH,
    LENGTH_GAIN,
    MAX_NEAR_OFFSET,
    MOMENTUM,
    NEAR_COUNT,
    NEAR_GAIN,
    NEAR_INNER_SOFTENING,
    NEAR_OUTER_SOFTENING,
    NEAR_SATURATION,
    PIVOT_GAIN,
    PIVOT_GROUP_SIZE,
    PIVOT_SOFTENING,
    PIVOT_STRENGTH,
    RATE,
    SHORT_EDGE_DECAY,
    SHORT_EDGE_GAIN,
)
from thinkgraph.layout.laws import (
    NEAR_STIFFNESS,
    ONE,
    PADDING_COORDINATE,
    apply_edge_weight,
    compute_base_stiffness,
    compute_curve_key,
    compute_edge_length,
    compute_edge_stiffness,
    compute_far_repulsion,
    compute_near_repulsion,
    compute_near_scale,
    compute_pivot_stiffness,
    compute_spring_force,
    get_key_node,
)

_CURVE_SIZE = BLOCK_SIZE + 2 * MAX_NEAR_OFFSET
_CURVE_FLOATS = 3 * _CURVE_SIZE


def initialize_springs(
    rows: Rows, mean_log_weight: F32, exponents: F32, springs: Springs, motion: Motion, sync: I64
) -> None:
    """Also set the nodes at rest and mobile, and divide the hubs' edges into chunks."""
    for slot in range(cuda.grid(1), rows.slot_count, cuda.gridsize(1)):
        own = math.log(float32(get_degree(rows, rows.sources[slot])))
        other = math.log(float32(get_degree(rows, rows.neighbours[slot])))
        length = compute_edge_length(own, other)
        stiffness = compute_base_stiffness(own, other, exponents)
        if rows.has_weights:
            log_weight = math.log(rows.weights[slot]) - mean_log_weight[0]
            length, stiffness = apply_edge_weight(length, stiffness, log_weight, exponents)
        springs.lengths[slot], springs.stiffness[slot] = length, stiffness
    for node in range(cuda.grid(1), rows.node_count, cuda.gridsize(1)):
        store_point(motion.velocity, rows.node_count, node, (ZERO, ZERO, ZERO))
        motion.mobility[node], degree = ONE, get_degree(rows, node)
        chunk_count = (degree + HUB_CHUNK_SIZE - 1) // HUB_CHUNK_SIZE
        springs.hub_chunk_offsets[node] = chunk_count if degree > HUB_DEGREE else 0
    scan_in_place(springs.hub_chunk_offsets, rows.node_count, sync)


def compute_cell(transform: Any, row: int, point: Any) -> Any:
    x, y, z = load_point(transform, 1, 4 * row)
    return int64(x * point[0] + y * point[1] + z * point[2] + transform[4 * row + 3])


def compute_curve_keys(points: F32, node_count: int, transform: F32, keys: I64) -> None:
    for node in range(cuda.grid(1), node_count, cuda.gridsize(1)):
        point = load_point(points, node_count, node)
        x, y = compute_cell(transform, 0, point), compute_cell(transform, 1, point)
        keys[node] = compute_curve_key(x, y, compute_cell(transform, 2, point), node)


def repel_near_nodes(points: F32, node_count: int, curve: Curve, gains: F32, forces: F32) -> None:
    """A thread for each rank on the curve."""
    tile = cuda.shared.array(_CURVE_FLOATS, np.float32)
    thread, low = int64(cuda.threadIdx.x), int64(cuda.blockIdx.x) * BLOCK_SIZE
    keys, margin = curve.keys, curve.offsets[NEAR_COUNT - 1]
    for index in range(thread, BLOCK_SIZE + 2 * margin, BLOCK_SIZE):
        point = PADDING_COORDINATE, PADDING_COORDINATE, PADDING_COORDINATE
        if 0 <= low + index - margin < node_count:
            point = load_point(points, node_count, get_key_node(keys[low + index - margin]))
        store_point(tile, _CURVE_SIZE, index, point)
    cuda.syncthreads()
    if low + thread < node_count:
        own, force, total = load_point(tile, _CURVE_SIZE, thread + margin), (ZERO, ZERO, ZERO), ZERO
        inner, outer = gains[NEAR_INNER_SOFTENING], gains[NEAR_OUTER_SOFTENING]
        for sample in range(NEAR_COUNT):
            for shift in (margin - curve.offsets[sample], margin + curve.offsets[sample]):
                delta = subtract_points(own, load_point(tile, _CURVE_SIZE, thread + shift))
                factor = curve.weights[sample] * compute_near_repulsion(delta[3], inner, outer)
                force, total = add_scaled(force, factor, delta), total + factor
        node = get_key_node(keys[low + thread])
        scale = compute_near_scale(total, gains[NEAR_GAIN], gains[NEAR_SATURATION])
        store_point(forces, 1, 4 * node, add_scaled((ZERO, ZERO, ZERO), scale, force))
        forces[4 * node + 3] = scale * total * NEAR_STIFFNESS


def sum_edge_springs(
    points: Any, rows: Any, springs: Any, gains: Any, node: Any, slots: Any
) -> tuple[Vector, Any]:
    """The force and stiffness of `slots`, a (first, end, step) within the row of `node`."""
    own, force, total = load_point(points, rows.node_count, node), (ZERO, ZERO, ZERO), ZERO
    slot, end, step = slots
    while slot < end:
        delta = subtract_points(own, load_point(points, rows.node_count, rows.neighbours[slot]))
        base = gains[EDGE_GAIN] * springs.stiffness[slot]
        stiffness = compute_edge_stiffness(
            delta[3], base, gains[SHORT_EDGE_GAIN], gains[SHORT_EDGE_DECAY]
        )
        factor = compute_spring_force(
            delta[3], gains[LENGTH_GAIN] * springs.lengths[slot], stiffness
        )
        force, total, slot = add_scaled(force, factor, delta), total + stiffness, slot + step
    return force, total


def sum_hub_springs(points: F32, rows: Rows, springs: Springs, gains: F32) -> None:
    """A warp for each chunk of a hub's edges."""
    chunk_offsets = springs.hub_chunk_offsets
    for chunk in range(get_grid_warp(), chunk_offsets[rows.node_count], count_grid_warps()):
        node = find_interval(chunk_offsets, 0, rows.node_count, chunk)
        first = rows.offsets[node] + (chunk - chunk_offsets[node]) * HUB_CHUNK_SIZE
        slots = first + get_lane(), min(first + HUB_CHUNK_SIZE, rows.offsets[node + 1]), WARP_SIZE
        force, total = sum_edge_springs(points, rows, springs, gains, node, slots)
        force, total = sum_lane_vectors(force), sum_lanes(total)
        if get_lane() == 0:
            store_point(springs.hub_forces, 1, 4 * chunk, force)
            springs.hub_forces[4 * chunk + 3] = total


def add_stored_force(force: Any, total: Any, stored: Any, index: Any) -> tuple[Vector, Any]:
    return add_scaled(force, ONE, load_point(stored, 1, 4 * index)), total + stored[4 * index + 3]


def move_nodes(
    frames: Frames, rows: Rows, springs: Springs, motion: Motion, sample: Sample, gains: F32
) -> None:
    points, node_count = frames.points, rows.node_count
    for node in range(cuda.grid(1), node_count, cuda.gridsize(1)):
        own, component = load_point(points, node_count, node), sample.component_labels[node]
        first, end = int64(rows.offsets[node]), int64(rows.offsets[node + 1])
        is_hub = end - first > HUB_DEGREE
        slots = first, first if is_hub else end, 1
        force, total = sum_edge_springs(points, rows, springs, gains, node, slots)
        if is_hub:
            for chunk in range(
                springs.hub_chunk_offsets[node], springs.hub_chunk_offsets[node + 1]
            ):
                force, total = add_stored_force(force, total, springs.hub_forces, chunk)
        force, total = add_stored_force(force, total, motion.near_forces, node)

        strength = sample.coefficients[4 * component + PIVOT_STRENGTH] * gains[PIVOT_GAIN]
        softening = sample.coefficients[4 * component + PIVOT_SOFTENING]
        for row in range(PIVOT_GROUP_SIZE):
            pivot = sample.pivots[row * sample.component_count + component]
            delta = subtract_points(own, load_point(points, node_count, pivot))
            length = float32(sample.hops[row * node_count + node])
            stiffness = strength * compute_pivot_stiffness(length, softening)
            force = add_scaled(force, compute_spring_force(delta[3], length, stiffness), delta)
            total += stiffness

        strength = sample.coefficients[4 * component + FAR_STRENGTH] * gains[FAR_GAIN]
        softening = sample.coefficients[4 * component + FAR_SOFTENING]
        end = int64(sample.component_bounds[component + 1])
        size = end - sample.component_bounds[component]
        for row in range(FAR_COUNT):
            partner = node + int64(sample.strides[row] * float32(size))
            partner -= size if partner >= end else 0
            delta = subtract_points(own, load_point(points, node_count, partner))
            force = add_scaled(force, strength * compute_far_repulsion(delta[3], softening), delta)

        velocity = load_point(motion.velocity, node_count, node)
        velocity = add_scaled((ZERO, ZERO, ZERO), gains[MOMENTUM], velocity)
        velocity = add_scaled(velocity, gains[RATE] * motion.mobility[node] / total, force)
        store_point(motion.velocity, node_count, node, velocity)
        store_point(frames.next_points, node_count, node, add_scaled(own, ONE, velocity))


KERNELS = (initialize_springs, compute_curve_keys, repel_near_nodes, sum_hub_springs, move_nodes)
