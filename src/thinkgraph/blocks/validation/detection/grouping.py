"""Group labels for rows: making them, merging them, and judging whether they matter."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from thinkgraph.blocks.transforms.matrix import Array
from thinkgraph.blocks.validation.detection.sample import (
    BIN_COUNT,
    Pairs,
    RowSample,
    measure_effect,
    normalize_text,
)

MAX_GROUP_SHARE = 0.1
"""A value that more of the rows share is a placeholder, such as 0 or "unknown", not a key."""
MIN_RESIDUAL_GAIN = 0.12
"""The share of the unexplained variance that related rows must reveal to count."""
MIN_TOTAL_GAIN = 0.012
"""The same, as a share of the target's whole variance."""
MIN_CONSTANT_SHARE = 0.9


class Grouping(NamedTuple):
    """Rows that must stay on one side of any split."""

    labels: Array
    """For each row, the index of the first row of its group."""
    subject: str
    """What a message calls these rows, such as "copies of a row"."""
    key: tuple[str, ...] = ()
    """The columns whose values define the groups, if the groups are entities."""


def label_equal_values(values: pl.Series) -> Array:
    """Return, for each row, the index of the first row with its value. Nulls are one value."""
    indexed = values.to_frame("key").with_row_index("row")
    return indexed.select(pl.col("row").min().over("key")).to_series().to_numpy().astype(np.intp)


def label_keys(keys: pl.DataFrame) -> Array:
    """Label rows by `keys`. Rows whose key is missing or a placeholder get a group each."""
    labels = label_equal_values(normalize_text(keys).hash_rows())
    is_missing = keys.select(pl.all_horizontal(pl.all().is_null())).to_series().to_numpy()
    is_placeholder = np.bincount(labels)[labels] > max(MAX_GROUP_SHARE * len(labels), 10)
    return np.where(is_missing | is_placeholder, np.arange(len(labels)), labels)


def merge_labels(labelings: Sequence[Array]) -> Array:
    """Return the connected components of rows that share a label in any of `labelings`."""
    if len(labelings) == 1:
        return labelings[0]
    rows = np.arange(len(labelings[0]))
    return label_components((np.tile(rows, len(labelings)), np.concatenate(labelings)), len(rows))


def label_components(pairs: Pairs, row_count: int) -> Array:
    """Return the labels of the connected components of the graph whose edges are `pairs`."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(pairs[0]), bool), pairs), (row_count, row_count))
    return label_equal_values(pl.Series(connected_components(graph, directed=False)[1]))


def find_first_rows(labels: Array) -> Array:
    """Return the index of the first row of each group."""
    return np.flatnonzero(labels == np.arange(len(labels)))


def measure_repeat_share(labels: Array) -> float:
    """Return the share of rows that are not the first of their group."""
    return 1 - len(find_first_rows(labels)) / len(labels)


def is_divisible(labels: Array) -> bool:
    """Return whether the groups are small enough to fill folds of similar sizes."""
    return bool(np.bincount(labels).max() <= 2 * MAX_GROUP_SHARE * len(labels))


def measure_leak(
    sample: RowSample, pairs: Pairs, controls: Pairs, key: Sequence[int] = ()
) -> float:
    """Return the smallest share of repeated rows at which `pairs` would inflate a score.

    Rows leak where they share a part of the target that the features do not explain. The result
    is infinite if they share none. The columns with the indices `key` do not count as features.
    """
    if (effect := measure_effect(sample.y, pairs, controls)).share >= MIN_CONSTANT_SHARE:
        return MIN_TOTAL_GAIN / effect.reduction
    residual = sample.compute_residual(key, BIN_COUNT) if key else sample.residual
    if not (effect := measure_effect(residual, pairs, controls)).share:
        return np.inf
    return max(MIN_RESIDUAL_GAIN / effect.share, MIN_TOTAL_GAIN / effect.reduction)
