"""Nearest-neighbour search: a k-d tree, brute force or an inverted index, by the input's shape."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from thinkgraph.blocks.context import note, progress, threads
from thinkgraph.blocks.errors import BlockError
from thinkgraph.blocks.learners.base import limit_blas_threads

Neighbours = tuple[NDArray[np.float64], NDArray[np.int32]]
"""For each query, the distances to its nearest rows in ascending order, and their indices."""
SearchTask = tuple[NDArray[np.int32], NDArray[np.int32]]
"""The indices of the candidate rows, and of the queries that search them."""

MAX_KD_TREE_COLUMNS = 6
MAX_EXACT_PAIRS = 1_000_000_000
MAX_TOTAL_NEIGHBOURS = 100_000_000
CELLS_PER_ROW = 8


def find_nearest_neighbours(
    rows: NDArray[np.float64], queries: NDArray[np.float64], k: int, max_distance: float = math.inf
) -> Neighbours:
    """Return the distances and indices of the `k` nearest of `rows` to each query.

    Args:
        rows: The points to search.
        queries: The points to search for.
        k: The number of neighbours.
        max_distance: Neighbours beyond this distance may be reported incorrectly.

    Raises:
        BlockError: The number of queries times `k` exceeds `MAX_TOTAL_NEIGHBOURS`.
    """
    if len(queries) * k > MAX_TOTAL_NEIGHBOURS:
        raise BlockError(
            f"{k:,} neighbours for each of {len(queries):,} rows exceed the limit of "
            f"{MAX_TOTAL_NEIGHBOURS:,} in total. Use fewer neighbours, or sample the rows."
        )
    # Duplicates share a leaf or cell, where the search is quadratic. At most k can be returned.
    hashes = pl.DataFrame(rows, orient="row").hash_rows().to_frame("hash")
    is_kept = hashes.select(pl.int_range(pl.len()).over("hash") < k).to_series()
    kept_rows = is_kept.arg_true().to_numpy().astype(np.int32)
    rows = rows if len(kept_rows) == len(rows) else rows[kept_rows]
    if rows.shape[1] <= MAX_KD_TREE_COLUMNS:
        distances, indices = _search_kd_tree(rows, queries, k, max_distance)
    elif len(rows) * len(queries) <= MAX_EXACT_PAIRS or len(rows) <= 100 * k:
        distances, indices = _search_exhaustively(rows, queries, k)
    else:
        note("At this size, nearest neighbours are found approximately.")
        distances, indices = _search_inverted_index(rows, queries, k)
    return distances, kept_rows.take(indices, mode="clip")


def _allocate_neighbours(query_count: int, k: int) -> Neighbours:
    return np.empty((query_count, k)), np.empty((query_count, k), np.int32)


def _search_kd_tree(
    rows: NDArray[np.float64], queries: NDArray[np.float64], k: int, max_distance: float
) -> Neighbours:
    tree = KDTree(rows, balanced_tree=False)
    distances, indices = _allocate_neighbours(len(queries), k)
    # Querying in the tree's order improves cache locality.
    order = tree.indices if queries is rows else np.arange(len(queries))
    for start in range(0, len(queries), 50_000):
        progress(start / len(queries), "Finding nearest neighbours")
        batch = order[start : start + 50_000]
        distances[batch], indices[batch] = tree.query(
            queries[batch], range(1, k + 1), distance_upper_bound=max_distance, workers=threads()
        )
    return distances, indices


def _search_exhaustively(
    rows: NDArray[np.float64], queries: NDArray[np.float64], k: int
) -> Neighbours:
    all_rows, batch_size = (
        np.arange(len(rows), dtype=np.int32),
        20_000_000 // max(len(rows), 500) + 32,
    )
    batches = np.split(
        np.arange(len(queries), dtype=np.int32), range(batch_size, len(queries), batch_size)
    )
    return _run_search_tasks(rows, queries, k, [(all_rows, batch) for batch in batches])


def _search_inverted_index(
    rows: NDArray[np.float64], queries: NDArray[np.float64], k: int
) -> Neighbours:
    """Index each row under its few nearest centroids, and search only a query's nearest cell."""
    centroids, all_rows = _fit_centroids(rows), np.arange(len(rows), dtype=np.int32)
    row_cells = _search_exhaustively(centroids, rows, CELLS_PER_ROW)[1]
    query_cells = (
        row_cells[:, :1] if queries is rows else _search_exhaustively(centroids, queries, 1)[1]
    )
    cells = zip(
        _group_rows_by_cell(row_cells, centroids),
        _group_rows_by_cell(query_cells, centroids),
        strict=True,
    )
    tasks = [
        (candidates if len(candidates) >= k else all_rows, query_rows)
        for candidates, query_rows in cells
        if len(query_rows)
    ]
    return _run_search_tasks(rows, queries, k, tasks)


def _run_search_tasks(
    rows: NDArray[np.float64], queries: NDArray[np.float64], k: int, tasks: list[SearchTask]
) -> Neighbours:
    distances, indices = _allocate_neighbours(len(queries), k)

    def run_task(task: SearchTask) -> None:
        candidates, query_rows = task
        distances[query_rows], nearest = _compute_neighbours(
            rows[candidates], queries[query_rows], k
        )
        indices[query_rows] = candidates[nearest]

    with limit_blas_threads(), ThreadPoolExecutor(threads()) as pool:
        for done_count, _ in enumerate(pool.map(run_task, tasks), 1):
            progress(done_count / len(tasks), "Finding nearest neighbours")
    return distances, indices


def _compute_neighbours(
    rows: NDArray[np.float64], queries: NDArray[np.float64], k: int
) -> Neighbours:
    # One product gives |row|² - 2 query·row, which ranks the rows as their distances do.
    offset = rows.mean(axis=0)
    weights = np.vstack([-2 * (rows - offset).T, np.square(rows - offset).sum(axis=1)])
    padded = np.column_stack([queries - offset, np.ones(len(queries))])
    distances, indices = _allocate_neighbours(len(queries), k)
    batch_size = max(32, 200_000 // max(len(rows), k * rows.shape[1]))
    for start in range(0, len(queries), batch_size):
        batch = slice(start, start + batch_size)
        scores = padded[batch] @ weights
        nearest = scores.argmin(axis=1)[:, None] if k == 1 else scores.argpartition(k - 1)[:, :k]
        differences = rows[nearest] - queries[batch, None]
        nearest_distances = np.sqrt(np.einsum("qkc,qkc->qk", differences, differences))
        order = np.arange(len(nearest))[:, None], nearest_distances.argsort()
        distances[batch], indices[batch] = nearest_distances[order], nearest[order]
    return distances, indices


def _fit_centroids(rows: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return random rows, refined by two k-means iterations on a sample."""
    count = max(CELLS_PER_ROW, math.isqrt(2 * len(rows)))
    sample = np.random.default_rng(0).choice(rows, min(len(rows), 30 * count), replace=False)
    centroids = sample[:count]
    for _ in range(2):
        cells = _group_rows_by_cell(_search_exhaustively(centroids, sample, 1)[1], centroids)
        centroids = np.array(
            [sample[[*cell, index]].mean(axis=0) for index, cell in enumerate(cells)]
        )
    return centroids


def _group_rows_by_cell(
    cells_of_row: NDArray[np.int32], centroids: NDArray[np.float64]
) -> list[NDArray[np.int32]]:
    count, cells_per_row = cells_of_row.shape
    csr_arrays = (
        np.ones(count * cells_per_row, bool),
        cells_of_row.ravel(),
        np.arange(count + 1) * cells_per_row,
    )
    by_cell = csr_array(csr_arrays, (count, len(centroids))).tocsc()
    return np.split(by_cell.indices, by_cell.indptr[1:-1])
