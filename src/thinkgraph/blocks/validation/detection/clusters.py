"""Rows whose numbers are nearly equal: perturbed copies, or repeated measurements of one entity."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from thinkgraph.blocks.transforms.matrix import Array
from thinkgraph.blocks.validation.detection.copies import (
    MAX_NEAR_COPY_COLUMNS,
    accept_near_copies,
    find_min_repeat_share,
)
from thinkgraph.blocks.validation.detection.grouping import (
    Grouping,
    find_first_rows,
    label_components,
    label_equal_values,
)
from thinkgraph.blocks.validation.detection.sample import RowSample, measure_effect

QUERY_COUNT = 200
NEIGHBOUR_COUNT = 64
SEARCHED_ROW_COUNT = 5000
MAX_CLUSTERED_CLASSES = 10
"""With more, small clusters that share a target may be the classes themselves."""


def find_clusters(sample: RowSample, columns: Sequence[int]) -> Grouping | None:
    """Return groups of rows that are far closer in `columns` than the table's density explains."""
    is_continuous = sample.is_ordered & (sample.distinct_counts >= 20) & (sample.match_rates < 0.2)
    columns = [index for index in columns if is_continuous[index]][:MAX_NEAR_COPY_COLUMNS]
    if len(columns) < 3 or sample.size < NEIGHBOUR_COUNT:
        return None
    dense_rows = _select_dense_rows(sample, columns)
    points = _standardize_numbers(sample, columns, dense_rows)
    queries = np.arange(0, len(points), len(points) // QUERY_COUNT + 1)
    neighbours, distances = _find_neighbours(points, queries)
    if (radius := _estimate_copy_radius(distances)) is not None:
        labels = _link_close_rows(_standardize_numbers(sample, columns, None), radius)
        grouping = accept_near_copies(labels, find_min_repeat_share(sample, labels[sample.rows]))
        # Without a target, a few large clusters may be the classes.
        min_count = 0 if sample.target else len(labels) ** 0.5
        if grouping and len(find_first_rows(labels)) >= min_count:
            return grouping
    if (
        dense_rows is None
        and _is_clustered(distances)
        and (size := _estimate_cluster_size(sample, queries, neighbours))
    ):
        from scipy.cluster.hierarchy import fcluster, ward

        # Twice the size keeps an entity whole although its cluster overlaps another.
        clusters = fcluster(
            ward(points), max(len(points) / (2 * size), 0.6 * len(points) ** 0.5), "maxclust"
        )
        return accept_near_copies(label_equal_values(pl.Series(clusters)), 0)
    return None


def _find_neighbours(points: Array, queries: Array) -> tuple[Array, Array]:
    """Return the indices and the distances of each query's nearest other points, in order."""
    norms, count = (points**2).sum(axis=1), min(NEIGHBOUR_COUNT, len(points) // 4)
    squared = norms[queries, None] + norms - 2 * points[queries] @ points.T
    squared[np.arange(len(queries)), queries] = np.inf
    neighbours = np.argpartition(squared, count, axis=1)[:, :count]
    squared = np.take_along_axis(squared, neighbours, axis=1)
    neighbours = np.take_along_axis(neighbours, np.argsort(squared, axis=1), axis=1)
    return neighbours, np.maximum(np.sort(squared, axis=1), 1e-12) ** 0.5


def _estimate_inverse_dimension(log_distances: Array) -> float:
    """Return 1 / D. The distance to the k-th neighbour grows as k to that power."""
    middle = log_distances.shape[1] // 2 - 1
    return float(np.mean(log_distances[:, -1] - log_distances[:, middle]) / np.log(2))


def _is_clustered(distances: Array) -> bool:
    """Return whether nearest neighbours are closer than the farther ones lead one to expect."""
    logs = np.log(distances)
    expected = _estimate_inverse_dimension(logs) * (np.log(logs.shape[1]) + np.euler_gamma)
    return bool(np.mean(logs[:, -1] - logs[:, 0]) > 1.05 * expected)


def _estimate_copy_radius(distances: Array) -> float | None:
    """Return a distance that separates copies from other neighbours, if a gap exists.

    In a smooth density of dimension D, a row's next neighbour is r times as far as the one before
    with probability at most r to the power -D.
    """
    logs = np.log(distances)
    jumps = np.diff(logs, axis=1)
    last_copy, jump = jumps.argmax(axis=1), jumps.max(axis=1)
    threshold = max(np.log(2), min(_estimate_inverse_dimension(logs), 1 / 2) * np.log(200))
    has_copy = np.flatnonzero(jump > threshold)
    if len(has_copy) < max(0.08 * len(distances), 8):
        return None
    inner = logs[has_copy, last_copy[has_copy]]
    outer = inner + jump[has_copy]
    return float(np.exp(max(np.quantile(inner, 0.9), np.quantile(outer, 0.1) - np.log(3))))


def _link_close_rows(points: Array, radius: float) -> Array:
    from scipy.spatial import KDTree

    # `eps` lets the search skip most of the tree. A missed link is found through another copy.
    distances, neighbours = KDTree(points).query(points, 8, eps=1, distance_upper_bound=2 * radius)
    rows, ranks = np.nonzero(distances <= radius)
    return label_components((rows, neighbours[rows, ranks]), len(points))


def _estimate_cluster_size(sample: RowSample, queries: Array, neighbours: Array) -> float | None:
    """Return the size of clusters within which, and only within which, the target is shared.

    A real effect of the features fades slowly with distance. That of an entity ends with its rows.
    """
    if sample.target is None or sample.target.class_count > MAX_CLUSTERED_CLASSES:
        return None
    half = neighbours.shape[1] // 2
    far = np.repeat(queries, neighbours.shape[1] - half), neighbours[:, half:].ravel()
    if measure_effect(sample.y, (queries, neighbours[:, 0]), far).share < 0.5:
        return None
    if measure_effect(sample.y, far, sample.pair_at_random(far[0])).share > 0.15:
        return None
    differences = ((sample.y[queries, None] - sample.y[neighbours]) ** 2).sum(axis=2).mean(axis=0)
    shares = 1 - differences[:half] / differences[half:].mean()
    return float(1 + max(shares.sum() / shares[0], 1))


def _select_dense_rows(sample: RowSample, columns: Sequence[int]) -> Array | None:
    """Return the rows around the median. Unlike a random sample, they include their copies."""
    if sample.frame.height <= SEARCHED_ROW_COUNT:
        return None
    first = pl.nth(columns[0]).to_physical()
    margin = min(0.5, max(0.05, 2 * SEARCHED_ROW_COUNT / sample.frame.height))
    low, high = sample.values.select(
        low=first.quantile(0.5 - margin), high=first.quantile(0.5 + margin)
    ).row(0)
    rows = sample.frame.select(first.is_between(low, high).arg_true()).to_series().to_numpy()
    distances = np.square(_standardize_numbers(sample, columns[:3], rows)).sum(axis=1)
    return (
        rows[np.argsort(distances)[:SEARCHED_ROW_COUNT]]
        if len(rows) > NEIGHBOUR_COUNT
        else sample.rows
    )


def _standardize_numbers(sample: RowSample, columns: Sequence[int], rows: Array | None) -> Array:
    """Return the columns about their median, in units of their 10% to 90% range."""
    numbers = pl.all().to_physical().cast(pl.Float64)
    sampled = sample.values[:, columns].select(numbers).to_numpy()
    sampled = np.where(np.isfinite(sampled), sampled, np.nan)
    positions = np.outer([0.1, 0.5, 0.9], np.isfinite(sampled).sum(axis=0)).astype(int)
    low, median, high = np.take_along_axis(np.sort(sampled, axis=0), positions, axis=0)
    frame = sample.frame[:, columns]
    points = (frame if rows is None else frame[rows]).select(numbers).to_numpy(writable=True)
    points -= median
    points /= np.where(high > low, high - low, 1)
    points[~np.isfinite(points)] = 0
    return points
