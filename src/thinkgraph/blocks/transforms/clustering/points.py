"""Convert a table's rows to points, and cluster labels to a column."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from thinkgraph.blocks.columns import format_names
from thinkgraph.blocks.context import note
from thinkgraph.blocks.errors import BlockError
from thinkgraph.blocks.table import Table
from thinkgraph.blocks.transforms.matrix import MatrixEncoder, fit_matrix_encoder

NOISE_LABEL = "noise"


def fit_point_encoder(
    frame: pl.DataFrame, names: Sequence[str], standardise: bool
) -> MatrixEncoder:
    """Return the encoder that converts the columns `names` to points, imputing missing values.

    Raises:
        BlockError: `names` is empty, or `frame` has fewer than 2 rows.
    """
    if not names:
        raise BlockError('The table has no number column to compute distances from. Set "columns".')
    if frame.height < 2:
        raise BlockError(f"Distances need at least 2 rows, but the table has {frame.height}.")
    matrix = fit_matrix_encoder(frame, names, "scaled" if standardise else "filled")
    note(f"Distances are computed from {format_names(matrix.columns)}.")
    if incomplete := [name for name in matrix.numbers if frame[name].has_nulls()]:
        note(f"Missing values in {format_names(incomplete)} are imputed with the median.")
    return replace(matrix, single_precision=False)


def build_point_matrix(
    table: Table, columns: Sequence[str], standardise: bool
) -> tuple[NDArray[np.float64], list[str]]:
    """Return the rows of `table` as points, and the names of the columns used.

    Args:
        table: The rows.
        columns: The columns to use. If empty, all number columns.
        standardise: Whether to scale each column to unit variance.

    Raises:
        BlockError: A column does not exist, none is usable, or there are fewer than 2 rows.
    """
    selected = [table.column(name).name for name in dict.fromkeys(columns)]
    numbers = [name for name, kind in table.kinds.items() if kind == "number"]
    matrix = fit_point_encoder(table.frame, selected or numbers, standardise)
    return np.ascontiguousarray(matrix.encode(table.frame)), matrix.columns


def sample_row_indices(row_count: int, max_count: int, seed: int) -> NDArray[np.intp]:
    """Return at most `max_count` distinct random indices below `row_count`, in ascending order."""
    return np.sort(
        np.random.default_rng(seed).choice(row_count, min(row_count, max_count), replace=False)
    )


def relabel_by_size(labels: NDArray[np.integer]) -> NDArray[np.integer]:
    """Renumber `labels` from 0 by descending size, then by first row. Noise stays -1."""
    unique_labels, first_rows, sizes = np.unique(
        labels[labels >= 0], return_index=True, return_counts=True
    )
    new_labels = np.full(labels.max(initial=0) + 2, -1)
    new_labels[unique_labels[np.lexsort((first_rows, -sizes))]] = np.arange(len(unique_labels))
    return new_labels.take(labels)


def build_cluster_column(name: str, labels: NDArray[np.integer], cluster_count: int) -> pl.Series:
    """Return `labels` as the column `name`, with the categories C1, C2, …, and noise for -1."""
    names = [f"C{number + 1}" for number in range(cluster_count)] + [NOISE_LABEL] * bool(
        (labels < 0).any()
    )
    return pl.Series(name, names, pl.Enum(names)).gather(labels)
