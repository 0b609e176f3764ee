"""The kernels of the spring methods on the CPU.

They work on tiles of nodes that fit the cache. Inner loops run along a tile, with unsigned
indices and no dependency between nodes, so LLVM vectorizes them. A node's sums do not depend on
the number of threads, so neither does their rounding.
"""

from functools import cache
from typing import Any, NamedTuple

from numpy import empty, float32, int32, int64, uint64

from thinkgraph.layout.arrays import Floats, Integers
from thinkgraph.layout.backends.interface import (
    EDGE_GAIN,
    FAR_GAIN,
    FAR_SOFTENING,
    FAR_STRENGTH,
    LENGTH_GAIN,
    MOMENTUM,
    NEAR_GAIN,
    NEAR_INNER_SOFTENING,
    NEAR_OUTER_SOFTENING,
    NEAR_SATURATION,
    PIVOT_GAIN,
    PIVOT_SOFTENING,
    PIVOT_STRENGTH,
    RATE,
    SHORT_EDGE_DECAY,
    SHORT_EDGE_GAIN,
    Landmarks,
)
from thinkgraph.layout.compilation import compile_kernel, register_helper
from thinkgraph.layout.laws import (
    NEAR_STIFFNESS,
    ONE,
    PADDING_COORDINATE,
    compute_curve_key,
    compute_edge_stiffness,
    compute_far_repulsion,
    compute_near_repulsion,
    compute_near_scale,
    compute_pivot_stiffness,
    compute_spring_force,
    get_key_node,
)

MAX_TILE_SIZE = 2048
_EDGE_BATCH_SIZE = uint64(512)
# Points and sums are rows of one scratch array, which the compiler can prove do not overlap.
_ROW_SIZE = MAX_TILE_SIZE + 80  # The padding keeps the rows in different cache sets.
X, Y, Z, FX, FY, FZ, STIFFNESS, DX, DY, DZ, EDGE_STIFFNESS = (
    uint64(row * _ROW_SIZE) for row in range(11)
)
_UNSIGNED_ONE = uint64(1)


class State(NamedTuple):
    points: Floats
    next_points: Floats
    velocity: Floats
    near_forces: Floats
    """(n, 4): the force, and its stiffness."""
    mobility: Floats


class Springs(NamedTuple):
    offsets: Integers
    neighbours: Integers
    lengths: Floats
    stiffness: Floats


class Curve(NamedTuple):
    """The sorted keys and the near nodes of one iteration."""

    keys: Integers
    offsets: Integers
    weights: Floats


class Sample(NamedTuple):
    """The pivots and far nodes of one iteration."""

    component_bounds: Integers
    coefficients: Floats
    pivots: Integers
    hops: Integers
    strides: Floats


@register_helper
def _add_force(scratch: Any, index: Any, factor: Any, dx: Any, dy: Any, dz: Any) -> None:
    scratch[FX + index] += factor * dx
    scratch[FY + index] += factor * dy
    scratch[FZ + index] += factor * dz


@register_helper
def _truncate_coordinate(value: Any) -> Any:
    """AVX2 converts floats only to 32-bit integers, and a cell needs no more bits."""
    return int64(int32(value))


def allocate_scratch() -> Floats:
    """The working memory of one thread, aligned to a cache line."""
    buffer = empty(11 * _ROW_SIZE + 16, dtype=float32)
    return buffer[-buffer.ctypes.data % 64 // 4 :]


def _triangulate_tiles(tiles: Any, scratch: Any, landmarks: Any, hops: Any, points: Any) -> None:
    for tile in range(len(tiles)):
        first, component = uint64(tiles[tile, 0]), tiles[tile, 2]
        size = uint64(tiles[tile, 1]) - first
        for index in range(size):
            scratch[FX + index] = scratch[FY + index] = scratch[FZ + index] = 0
        for entry in range(landmarks.offsets[component], landmarks.offsets[component + 1]):
            row, mean = hops[landmarks.pivot_rows[entry]], landmarks.means[entry]
            x, y, z = landmarks.basis[entry]
            for index in range(size):
                distance = float32(row[first + index])
                _add_force(scratch, index, distance * distance - mean, x, y, z)
        for index in range(size):
            points[0, first + index], points[1, first + index] = (
                scratch[FX + index],
                scratch[FY + index],
            )
            points[2, first + index] = scratch[FZ + index]


@compile_kernel("i i f2 f2 i1 f2")
def compute_keys(
    first: int, last: int, points: Any, transform: Any, keys: Any, forces: Any
) -> None:
    """Also copy each point into its row of `forces`, which `repel_near_nodes` overwrites."""
    (a, b, c, d), (e, f, g, h), (i, j, k, m) = transform[0], transform[1], transform[2]
    for node in range(uint64(first), uint64(last)):
        x, y, z = points[0, node], points[1, node], points[2, node]
        u, v, w = a * x + b * y + c * z + d, e * x + f * y + g * z + h, i * x + j * y + k * z + m
        keys[node] = compute_curve_key(
            _truncate_coordinate(u), _truncate_coordinate(v), _truncate_coordinate(w), int64(node)
        )
    for node in range(uint64(first), uint64(last)):
        forces[node, 0], forces[node, 1] = points[0, node], points[1, node]
        forces[node, 2] = points[2, node]


@register_helper
def _gather_curve(
    scratch: Any, points: Any, forces: Any, keys: Any, low: Any, size: Any, margin: Any
) -> None:
    """Load the points of `size` keys from `low`, between two margins of the adjacent points."""
    for index in range(uint64(size)):
        node, own = uint64(get_key_node(keys[uint64(low) + index])), uint64(margin) + index
        scratch[X + own], scratch[Y + own] = forces[node, 0], forces[node, 1]
        scratch[Z + own] = forces[node, 2]
    # The rows of adjacent tiles may hold forces already, so the margins come from `points`.
    for step in range(2 * margin):
        index = step if step < margin else step + size
        x = y = z = PADDING_COORDINATE
        if 0 <= low + index - margin < len(keys):
            node = uint64(get_key_node(keys[uint64(low + index - margin)]))
            x, y, z = points[0, node], points[1, node], points[2, node]
        own = uint64(index)
        scratch[X + own], scratch[Y + own], scratch[Z + own] = x, y, z


@compile_kernel("i i f1 f2", (Curve, "i1 u1 f1"), "f1 f2")
def repel_near_nodes(
    first: int, last: int, scratch: Any, points: Any, curve: Any, gains: Any, forces: Any
) -> None:
    """Repel the nodes of the tiles that start from `first` up to `last` in the sorted keys.

    Reading a point and writing its force share one row of `forces`, and so one cache miss.
    """
    keys, margin = curve.keys, int64(curve.offsets[-1])
    inner, outer = gains[NEAR_INNER_SOFTENING], gains[NEAR_OUTER_SOFTENING]
    tile_size = 256 if margin <= 32 else 1024
    for low in range(-(-first // tile_size) * tile_size, last, tile_size):
        size = uint64(min(tile_size, len(keys) - low))
        _gather_curve(scratch, points, forces, keys, low, int64(size), margin)
        for index in range(size):
            scratch[FX + index] = scratch[FY + index] = scratch[FZ + index] = 0
            scratch[STIFFNESS + index] = 0
        for sample in range(len(curve.offsets)):
            shift, weight = uint64(curve.offsets[sample]), curve.weights[sample]
            for index in range(size):
                own = uint64(index) + uint64(margin)
                x, y, z = scratch[X + own], scratch[Y + own], scratch[Z + own]
                ax, ay = x - scratch[X + own - shift], y - scratch[Y + own - shift]
                az = z - scratch[Z + own - shift]
                bx, by = x - scratch[X + own + shift], y - scratch[Y + own + shift]
                bz = z - scratch[Z + own + shift]
                a = weight * compute_near_repulsion(ax * ax + ay * ay + az * az, inner, outer)
                b = weight * compute_near_repulsion(bx * bx + by * by + bz * bz, inner, outer)
                scratch[FX + index] += a * ax + b * bx
                scratch[FY + index] += a * ay + b * by
                scratch[FZ + index] += a * az + b * bz
                scratch[STIFFNESS + index] += a + b
        for index in range(size):
            force = forces[uint64(get_key_node(keys[uint64(low) + index]))]
            scale = compute_near_scale(
                scratch[STIFFNESS + index], gains[NEAR_GAIN], gains[NEAR_SATURATION]
            )
            force[0], force[1] = scale * scratch[FX + index], scale * scratch[FY + index]
            force[2] = scale * scratch[FZ + index]
            force[3] = scale * scratch[STIFFNESS + index] * NEAR_STIFFNESS


@register_helper
def _add_pivot_springs(
    scratch: Any, points: Any, pivot: Any, hops: Any, strength: Any, softening: Any
) -> None:
    x, y, z = points[0, pivot], points[1, pivot], points[2, pivot]
    for index in range(uint64(len(hops))):
        dx, dy, dz = scratch[X + index] - x, scratch[Y + index] - y, scratch[Z + index] - z
        length = float32(hops[index])
        stiffness = strength * compute_pivot_stiffness(length, softening)
        factor = compute_spring_force(dx * dx + dy * dy + dz * dz, length, stiffness)
        _add_force(scratch, index, factor, dx, dy, dz)
        scratch[STIFFNESS + index] += stiffness


@register_helper
def _add_far_repulsion(
    scratch: Any, begin: Any, end: Any, points: Any, partner: Any, strength: Any, softening: Any
) -> None:
    """Repel the tile's nodes `begin` to `end` from consecutive nodes, starting at `partner`."""
    for step in range(uint64(end - begin)):
        index, other = uint64(begin) + step, uint64(partner) + step
        dx, dy = scratch[X + index] - points[0, other], scratch[Y + index] - points[1, other]
        dz = scratch[Z + index] - points[2, other]
        factor = strength * compute_far_repulsion(dx * dx + dy * dy + dz * dz, softening)
        _add_force(scratch, index, factor, dx, dy, dz)


@register_helper
def _add_edge_springs(
    scratch: Any, first: Any, end: Any, points: Any, springs: Any, gains: Any
) -> None:
    """Gather a batch of edges, evaluate them as vectors, and then sum them by node."""
    offsets, neighbours, lengths, base_stiffness = springs
    gain, length_gain = gains[EDGE_GAIN], gains[LENGTH_GAIN]
    short_gain, decay = gains[SHORT_EDGE_GAIN], gains[SHORT_EDGE_DECAY]
    batch_node, end_slot = first, uint64(offsets[end])
    for low in range(uint64(offsets[first]), end_slot, _EDGE_BATCH_SIZE):
        size = min(_EDGE_BATCH_SIZE, end_slot - low)
        node, index = batch_node, uint64(0)
        while index < size:
            own, stop = node - first, min(uint64(offsets[node + _UNSIGNED_ONE]) - low, size)
            x, y, z = scratch[X + own], scratch[Y + own], scratch[Z + own]
            while index < stop:
                other = neighbours[low + index]
                scratch[DX + index], scratch[DY + index] = (
                    x - points[0, other],
                    y - points[1, other],
                )
                scratch[DZ + index] = z - points[2, other]
                index += _UNSIGNED_ONE
            node += _UNSIGNED_ONE
        for edge in range(size):
            dx, dy, dz = scratch[DX + edge], scratch[DY + edge], scratch[DZ + edge]
            d2 = dx * dx + dy * dy + dz * dz
            stiffness = compute_edge_stiffness(
                d2, gain * base_stiffness[low + edge], short_gain, decay
            )
            factor = compute_spring_force(d2, length_gain * lengths[low + edge], stiffness)
            scratch[DX + edge], scratch[DY + edge] = factor * dx, factor * dy
            scratch[DZ + edge], scratch[EDGE_STIFFNESS + edge] = factor * dz, stiffness
        node, index = batch_node, uint64(0)
        while index < size:
            own, stop = node - first, min(uint64(offsets[node + _UNSIGNED_ONE]) - low, size)
            fx, fy, fz = scratch[FX + own], scratch[FY + own], scratch[FZ + own]
            total = scratch[STIFFNESS + own]
            while index < stop:
                fx, fy, fz = (
                    fx + scratch[DX + index],
                    fy + scratch[DY + index],
                    fz + scratch[DZ + index],
                )
                total += scratch[EDGE_STIFFNESS + index]
                index += _UNSIGNED_ONE
            scratch[FX + own], scratch[FY + own], scratch[FZ + own] = fx, fy, fz
            scratch[STIFFNESS + own] = total
            node += _UNSIGNED_ONE
        batch_node = node - _UNSIGNED_ONE


def _move_tiles(
    tiles: Any, scratch: Any, state: Any, springs: Any, sample: Any, gains: Any
) -> None:
    points, next_points, velocity, near_forces, mobility = state
    bounds, coefficients, pivots, hops, strides = sample
    for tile in range(len(tiles)):
        first, end, component = uint64(tiles[tile, 0]), uint64(tiles[tile, 1]), tiles[tile, 2]
        for index in range(end - first):
            node = first + index
            scratch[X + index], scratch[Y + index] = points[0, node], points[1, node]
            scratch[Z + index] = points[2, node]
            scratch[FX + index], scratch[FY + index] = near_forces[node, 0], near_forces[node, 1]
            scratch[FZ + index], scratch[STIFFNESS + index] = (
                near_forces[node, 2],
                near_forces[node, 3],
            )

        strength = coefficients[component, PIVOT_STRENGTH] * gains[PIVOT_GAIN]
        softening = coefficients[component, PIVOT_SOFTENING]
        # A small component repeats its pivots and far nodes. Each distinct one is applied once.
        repeats = ONE
        for row in range(len(pivots)):
            pivot = pivots[row, component]
            if row + 1 < len(pivots) and pivots[row + 1, component] == pivot:
                repeats += ONE
                continue
            lengths = hops[row, first:end]
            _add_pivot_springs(scratch, points, pivot, lengths, repeats * strength, softening)
            repeats = ONE

        strength = coefficients[component, FAR_STRENGTH] * gains[FAR_GAIN]
        softening = coefficients[component, FAR_SOFTENING]
        low, size = int64(bounds[component]), int64(end - first)
        count = int64(bounds[component + 1]) - low
        for row in range(len(strides)):
            shift = int64(strides[row] * float32(count))
            if row + 1 < len(strides) and int64(strides[row + 1] * float32(count)) == shift:
                repeats += ONE
                continue
            partner = int64(first) - low + shift
            partner -= count if partner >= count else 0
            wrap, gain = min(size, count - partner), repeats * strength
            if shift:
                _add_far_repulsion(scratch, int64(0), wrap, points, low + partner, gain, softening)
                _add_far_repulsion(scratch, wrap, size, points, low, gain, softening)
            repeats = ONE

        _add_edge_springs(scratch, first, end, points, springs, gains)

        rate, momentum = gains[RATE], gains[MOMENTUM]
        for axis in range(uint64(3)):
            plane = axis * uint64(_ROW_SIZE)
            for index in range(end - first):
                node = first + index
                step = (
                    rate * mobility[node] / scratch[STIFFNESS + index] * scratch[FX + plane + index]
                )
                velocity[axis, node] = step = momentum * velocity[axis, node] + step
                next_points[axis, node] = scratch[X + plane + index] + step


@cache
def compile_triangulation(hop_code: str) -> Any:
    return compile_kernel("u2 f1", (Landmarks, "u1 u1 f1 f2"), f"{hop_code}2 f2")(
        _triangulate_tiles
    )


@cache
def compile_move(hop_code: str) -> Any:
    state, springs = (State, "f2 f2 f2 f2 f1"), (Springs, "u1 u1 f1 f1")
    sample = Sample, f"u1 f2 u2 {hop_code}2 f1"
    return compile_kernel("u2 f1", state, springs, sample, "f1")(_move_tiles)


compile_triangulation("h")
compile_move("h")
