"""Arrange components side by side, so that neither their boxes nor their spheres overlap."""

import math

import numpy as np

from thinkgraph.layout.arrays import Floats, Integers, Mask


def compute_centres(points: Floats, bounds: Integers) -> Floats:
    """The float64 centroid of each component of the (dim, n) points."""
    sums = np.add.reduceat(points, bounds[:-1], axis=1, dtype=np.float64)
    return np.asarray(sums / (bounds[1:] - bounds[:-1]))


def compute_radii(points: Floats, bounds: Integers, centres: Floats) -> Floats:
    """The greatest distance of a point from the centre of its component."""
    local = points - centres.astype(points.dtype).repeat(np.diff(bounds), axis=1)
    return np.asarray(np.sqrt(np.maximum.reduceat(np.square(local).sum(axis=0), bounds[:-1])))


def pack_components(
    centres: Floats, radii: Floats, margin: float, is_fixed: Mask | None = None
) -> Floats:
    """The (dim, components) translations that give each component a cube of its own.

    Components in `is_fixed` stay where they are. Without any, the largest moves to the origin.
    """
    sides = 2 * radii.astype(np.float64) + margin
    movable = np.argsort(-sides, kind="stable")
    if is_fixed is not None and is_fixed.any():
        low = (centres - sides / 2)[:, is_fixed].min(axis=1)
        high = (centres + sides / 2)[:, is_fixed].max(axis=1)
        targets, movable = centres.copy(), movable[~is_fixed[movable]]
    else:
        high = np.full(len(centres), sides[movable[0]] / 2)
        targets, low, movable = np.zeros_like(centres), -high, movable[1:]
    targets[:, movable] = _stack_slabs(low, high, sides[movable])
    return np.asarray(targets - centres)


def _stack_slabs(low: Floats, high: Floats, sides: Floats) -> Floats:
    """Centres for cubes, largest first, in slabs on the widest face of a growing box."""
    centres = np.empty((len(low), len(sides)))
    ascending, middle, packed_count = -sides, (low + high) / 2, 0
    while packed_count < len(sides):
        side = sides[packed_count]
        # Exact ties are common, so a tolerance keeps rounding from deciding them.
        axis = int(np.argmax(high - low <= np.min(high - low) + side / 100))
        similar_count = int(np.searchsorted(ascending, -side / 2, side="right")) - packed_count
        slab = _build_grid(np.delete(high - low, axis), side, similar_count)
        slab = np.insert(slab, axis, 0, axis=0) + ((low + high) / 2)[:, None]
        upward = high[axis] - middle[axis] <= middle[axis] - low[axis] + side / 100
        slab[axis] = high[axis] + side / 2 if upward else low[axis] - side / 2
        low = np.minimum(low, slab.min(axis=1) - side / 2)
        high = np.maximum(high, slab.max(axis=1) + side / 2)
        centres[:, packed_count : packed_count + slab.shape[1]] = slab
        packed_count += slab.shape[1]
    return centres


def _build_grid(face: Floats, side: float, max_cells: int) -> Floats:
    """Up to `max_cells` cells of a grid that fits the face, from its centre outwards."""
    max_width = math.ceil(max_cells ** (1 / len(face)))
    counts = [min(max_width, max(1, round(extent / side))) for extent in face]
    cells = np.indices(counts).reshape(len(face), -1) - (np.array(counts)[:, None] - 1) / 2
    nearest = np.argsort(np.square(cells).sum(axis=0), kind="stable")[:max_cells]
    return np.asarray(cells[:, nearest] * side)
