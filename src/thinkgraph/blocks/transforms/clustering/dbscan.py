"""DBSCAN in linear memory.

Listing every neighbour within the radius is quadratic on dense data. Here each row lists a fixed
number of neighbours, and a second pass finds the edges between components that those lists omit.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from thinkgraph.blocks.context import note
from thinkgraph.blocks.transforms.clustering.neighbours import find_nearest_neighbours

MIN_NEIGHBOUR_COUNT = 12
RADIUS_TOLERANCE = 1 + 1e-6
"""Rows exactly one radius apart, as on a grid, are neighbours despite rounding errors."""


def compute_dbscan_labels(
    points: NDArray[np.float64], radius: float | None, min_rows: int
) -> NDArray[np.integer]:
    """Return each row's cluster label, or -1 for noise.

    Args:
        points: One row per point.
        radius: The neighbourhood radius. None takes the knee of the k-distance curve.
        min_rows: The neighbours, itself included, that make a point a core point.

    Raises:
        BlockError: The rows times `min_rows` exceed the neighbour search's limit.
    """
    neighbour_count = min(len(points), max(min_rows, MIN_NEIGHBOUR_COUNT))
    distances, indices = find_nearest_neighbours(points, points, neighbour_count)
    if radius is None:
        radius = _find_knee(distances[:, min_rows - 1])
        note(f"Chose a radius of {radius:g}. A smaller radius gives more clusters and more noise.")
    max_distance = radius * RADIUS_TOLERANCE
    is_core = distances[:, min_rows - 1] <= max_distance
    is_edge = (distances <= max_distance) & is_core[indices]
    labels = _label_components(indices, is_edge & is_core[:, None])
    labels = _merge_adjacent_components(
        points, np.flatnonzero(distances[:, -1] <= max_distance), labels, max_distance
    )
    nearest_core = indices[np.arange(len(points)), is_edge.argmax(axis=1)]
    return np.where(is_core, labels, np.where(is_edge.any(axis=1), labels[nearest_core], -1))


def _find_knee(distances: NDArray[np.float64]) -> float:
    """Return the knee of the sorted `distances`, but at least their 90th percentile."""
    curve = np.sort(distances)[: int(0.995 * len(distances)) + 1]
    knee = np.argmax(np.linspace(curve[0], curve[-1], len(curve)) - curve)
    return float(f"{curve[max(int(knee), int(0.9 * len(curve)))]:.3g}")


def _label_components(
    indices: NDArray[np.int32], is_edge: NDArray[np.bool_]
) -> NDArray[np.integer]:
    """Return the connected components of the edges in the neighbour lists."""
    starts = np.append(0, is_edge.sum(axis=1).cumsum()).astype(np.int32)
    graph = csr_array((np.ones(starts[-1]), indices[is_edge], starts), (len(is_edge), len(is_edge)))
    components: NDArray[np.integer] = connected_components(graph, directed=False)[1]
    return components


def _merge_adjacent_components(
    points: NDArray[np.float64],
    saturated_rows: NDArray[np.integer],
    labels: NDArray[np.integer],
    max_distance: float,
) -> NDArray[np.integer]:
    """Merge components within `max_distance`. Only a row with a full list can omit an edge."""

    def find_edges(
        rows: NDArray[np.integer], query_rows: NDArray[np.integer]
    ) -> NDArray[np.integer]:
        distances, indices = find_nearest_neighbours(
            points[rows], points[query_rows], 1, max_distance + 1e-100
        )
        is_within = distances[:, 0] <= max_distance
        return np.array([query_rows[is_within], rows[indices[is_within, 0]]])

    # One search from all other rows finds every component adjacent to a large one.
    sizes, edge_lists = np.bincount(labels[saturated_rows]), [np.empty((2, 0), int)]
    for large_label in np.flatnonzero(sizes > len(saturated_rows) / 16):
        is_member = labels[saturated_rows] == large_label
        rows, saturated_rows = saturated_rows[is_member], saturated_rows[~is_member]
        edge_lists += [find_edges(rows, saturated_rows)] if len(saturated_rows) else []
    # The indices of any two small components differ in some bit, so one search across each
    # bit's bipartition covers every pair.
    while True:
        labels = _merge_labels(labels, *np.hstack(edge_lists))
        components = np.unique(labels[saturated_rows], return_inverse=True)[1]
        bits = range(int(components.max(initial=0)).bit_length())
        partitions = ((components >> bit & 1).astype(bool) for bit in bits)
        edge_lists = [
            find_edges(saturated_rows[partition], saturated_rows[~partition])
            for partition in partitions
        ]
        if not any(edges.size for edges in edge_lists):
            return labels


def _merge_labels(
    labels: NDArray[np.integer], starts: NDArray[np.integer], ends: NDArray[np.integer]
) -> NDArray[np.integer]:
    """Return `labels` with the components of each row in `starts` and `ends` merged."""
    size = len(labels)
    graph = csr_array((np.ones(len(starts), bool), (labels[starts], labels[ends])), (size, size))
    merged: NDArray[np.integer] = connected_components(graph, directed=False)[1]
    return merged.take(labels)
