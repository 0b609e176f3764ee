"""Copies of a row: exact, or with one cell changed."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from thinkgraph.blocks.transforms.matrix import Array
from thinkgraph.blocks.validation.detection.grouping import (
    MAX_GROUP_SHARE,
    MIN_TOTAL_GAIN,
    Grouping,
    find_first_rows,
    is_divisible,
    label_equal_values,
    label_keys,
    measure_leak,
    measure_repeat_share,
    merge_labels,
)
from thinkgraph.blocks.validation.detection.sample import (
    MIN_PAIR_COUNT,
    RowSample,
    count_pairs,
    measure_effect,
    normalize_text,
)

MIN_COPY_SHARE = 0.001
MIN_SHARE_WITHOUT_TARGET = 0.1
MIN_PERVASIVE_SHARE = 0.5
MIN_CLUSTER_COUNT = 15
MAX_NEAR_COPY_COLUMNS = 64


def find_exact_copies(sample: RowSample, columns: Sequence[int]) -> Grouping | None:
    """Return the groups of rows that are equal in `columns`, unless chance explains them."""
    labels = _label_equal_rows(sample, columns)
    if labels is None or measure_repeat_share(labels) < MIN_COPY_SHARE:
        return None
    sizes, row_count = np.bincount(labels), len(labels)
    if np.count_nonzero(sizes) < row_count**0.5:
        return None
    expected = estimate_chance_rate(sample, columns) * row_count**2 / 2
    observed = count_pairs(sizes[sizes <= _get_pattern_size(row_count)])
    # An unknown target is among the columns, and makes near misses rarer if the others fix it.
    if observed <= (2 if sample.target else 3) * expected + 3 * expected**0.5:
        return None
    if sample.target is not None:
        y, is_copy = sample.target.y, labels != np.arange(row_count)
        by_chance = np.mean(y[sample.rows] == y[sample.rows[sample.permutation]])
        if np.mean(y[is_copy] == y[labels[is_copy]]) < (1 + by_chance) / 2:
            return None
    is_placeholder = sizes[labels] > max(MAX_GROUP_SHARE * row_count, 10)
    return Grouping(np.where(is_placeholder, np.arange(row_count), labels), "copies of a row")


def estimate_chance_rate(sample: RowSample, columns: Sequence[int]) -> float:
    """Estimate the probability that two unrelated rows are equal in all of `columns`.

    Dependent columns coincide more often than the product of their match rates. Near misses
    measure that: chance produces pairs that differ in one column alone, and copying does not.
    """
    rates = sample.match_rates[columns]
    _, miss_counts = count_near_misses(sample, columns)
    is_variable = rates <= 0.8
    odds = rates[is_variable] / (1 - rates[is_variable])
    by_near_misses = (miss_counts[is_variable] * odds).max(initial=0) / sample.pair_count
    return float(max(rates.prod(), by_near_misses))


def count_near_misses(sample: RowSample, columns: Sequence[int]) -> tuple[float, Array]:
    """Count the pairs that are equal in `columns`, and those that differ in each one alone."""
    keys, *partial_keys = hash_columns(sample, columns)
    _, inverse, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    # A few very frequent rows, such as all zeros, would outweigh every other pair.
    is_counted = sizes <= _get_pattern_size(sample.size)
    equal_count, rows = count_pairs(sizes[is_counted]), is_counted[inverse]
    counts = [count_pairs(np.unique_counts(partial[rows]).counts) for partial in partial_keys]
    return equal_count, np.array(counts) - equal_count


def hash_columns(sample: RowSample, columns: Sequence[int]) -> Iterator[Array]:
    """Yield each sampled row's hash over `columns`, then over all but each one of them."""
    factors = np.random.default_rng(0).integers(2**64, size=len(columns), dtype=np.uint64)
    terms = sample.codes[columns].astype(np.uint64) * factors[:, None]
    total = terms.sum(axis=0)
    yield total
    yield from (total - term for term in terms)


def find_edited_copies(sample: RowSample, columns: Sequence[int]) -> Grouping | None:
    """Return the groups of rows that differ in only one of `columns`, beyond chance."""
    rates = sample.match_rates[columns]
    if not 4 <= len(columns) <= MAX_NEAR_COPY_COLUMNS:
        return None
    _, miss_counts = count_near_misses(sample, columns)
    expected = sum(np.delete(rates, i).prod() for i in range(len(rates))) * sample.pair_count
    if miss_counts.sum() < max(MIN_PAIR_COUNT, 10 * expected):
        return None
    _, *partial_keys = hash_columns(sample, columns)
    sampled_labels = merge_labels([label_equal_values(pl.Series(keys)) for keys in partial_keys])
    # Dependent columns make far more pairs that differ in two columns than in one.
    queries = np.flatnonzero(sampled_labels != np.arange(sample.size))[:100]
    differences = np.zeros((len(queries), sample.size), np.uint8)
    for codes in sample.codes[columns]:
        differences += codes[queries, None] != codes
    if np.count_nonzero(differences == 2) > np.count_nonzero(differences == 1):
        return None
    if (min_share := find_min_repeat_share(sample, sampled_labels)) >= 1:
        return None
    frame = sample.frame[:, columns]
    labels = merge_labels([label_keys(frame.drop(name)) for name in frame.columns])
    return accept_near_copies(labels, min_share)


def _get_pattern_size(row_count: int) -> float:
    return max(20, row_count / 100)


def _label_equal_rows(sample: RowSample, columns: Sequence[int]) -> Array | None:
    """Compare a few diverse columns first, which rules out most rows of a large table."""
    frame = sample.frame
    by_diversity = sorted(columns, key=lambda index: sample.match_rates[index])
    dtypes = frame.dtypes
    screened = [index for index in by_diversity if dtypes[index] != pl.String][:3] or by_diversity
    hashes = normalize_text(frame[:, screened]).hash_rows()
    ordered = np.sort(hashes.to_numpy())
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    if not len(repeated):
        return None
    rows = hashes.is_in(pl.Series(repeated).implode()).arg_true().to_numpy()
    labels = np.arange(frame.height)
    labels[rows] = rows[label_equal_values(normalize_text(frame[:, columns][rows]).hash_rows())]
    return labels


def find_min_repeat_share(sample: RowSample, sampled_labels: Array) -> float:
    """Return the share of repeated rows at which near copies like `sampled_labels` matter."""
    if sample.target is None:
        return MIN_SHARE_WITHOUT_TARGET
    pairs = sample.pair_within_groups(sampled_labels)
    controls = sample.pair_at_random(pairs[0])
    # Similar rows have similar targets anyway, so they must share what the features do not explain.
    reduction = measure_effect(sample.residual, pairs, controls).reduction
    min_share = min(MIN_TOTAL_GAIN / max(reduction, 1e-9), MIN_PERVASIVE_SHARE)
    return max(measure_leak(sample, pairs, controls), min_share)


def accept_near_copies(labels: Array, min_share: float) -> Grouping | None:
    """Return the groups `labels` if they are many and small, and repeat `min_share` of the rows."""
    is_fine = len(find_first_rows(labels)) >= max(
        MIN_CLUSTER_COUNT, len(labels) ** 0.5 / 2
    ) and is_divisible(labels)
    if is_fine and measure_repeat_share(labels) >= min_share:
        return Grouping(labels, "nearly identical rows")
    return None
