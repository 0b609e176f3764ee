"""Columns that are no features: identifiers, row counters, and near-copies of the target."""

from collections.abc import Collection

import numpy as np

from thinkgraph.blocks.transforms.matrix import Array
from thinkgraph.blocks.validation.detection.drift import (
    get_whole_numbers,
    is_sorted_by_target,
    measure_nonuniformity,
)
from thinkgraph.blocks.validation.detection.sample import (
    BIN_COUNT,
    RowSample,
    assign_bins,
    measure_effect,
    measure_explained_share,
)

MIN_ROW_COUNT = 20
MIN_RANDOM_IDENTIFIER = 100_000
MIN_PREDICTIVE_SHARE = {"classification": 0.92, "regression": 0.97}


def find_counters(sample: RowSample, key: Collection[str] = ()) -> list[str]:
    """Return the integer columns that number the rows.

    Args:
        sample: The rows.
        key: Columns that were made unique by keeping one row for each value. Their uniqueness
            is no evidence, so they must be evenly spaced or random.
    """
    is_diverse = sample.distinct_counts >= max(MIN_ROW_COUNT, sample.size / 4)
    is_diverse |= np.isin(sample.names, list(key)) & (sample.distinct_counts == sample.size)
    return [
        sample.names[index]
        for index in np.flatnonzero(is_diverse).tolist()
        if _is_counter(sample, index, sample.names[index] in key)
    ]


def _is_counter(sample: RowSample, index: int, is_key: bool) -> bool:
    if (sampled := get_whole_numbers(sample.values.to_series(index))) is None:
        return False
    if (values := get_whole_numbers(sample.frame.to_series(index))) is None:
        return False
    steps = np.diff(values)
    if max(np.mean(steps == 1), np.mean(steps == -1)) >= 0.9:
        return True
    if sample.distinct_counts[index] < 0.9 * len(sampled):
        return False
    ordered = np.sort(values)
    gaps = np.diff(ordered)
    tie_count, gaps = int((gaps == 0).sum()), gaps[gaps > 0]
    # Between independent draws, the smaller of two adjacent gaps averages a quarter of their sum.
    evenness = np.mean(np.minimum(gaps[1:], gaps[:-1]) / (gaps[1:] + gaps[:-1]))
    if is_key:
        if evenness > 0.48 or (evenness > 0.3 and measure_nonuniformity(ordered) < 0.05):
            return True
    elif _estimate_tie_count(gaps) > 10 * max(tie_count, 1):
        return True
    if tie_count:
        return False
    if not is_key and evenness > 0.25 + max(0.03, 0.8 / len(gaps) ** 0.5):
        return True
    is_monotone = (steps > 0).all() or (steps < 0).all()
    is_uniform = measure_nonuniformity(ordered) < max(0.05, 1.7 / len(ordered) ** 0.5)
    is_random = is_uniform and np.median(ordered) >= MIN_RANDOM_IDENTIFIER
    if is_monotone and is_uniform:
        return True
    if sample.target is None:
        return bool(is_random)
    if sample.target.class_count and is_sorted_by_target(sample, index):
        return bool(is_monotone or is_random)
    # A random identifier, or a key that orders the file, differs from a measurement in saying
    # nothing about the target.
    bins = assign_bins(sample.codes[index], BIN_COUNT)
    may_be_id = is_random or (is_key and is_monotone)
    return bool(may_be_id and not measure_explained_share(sample.y, bins))


def _estimate_tie_count(gaps: Array) -> float:
    """Return how many ties independent draws of this local density would have."""
    window = min(8, len(gaps))
    spans = np.convolve(gaps, np.ones(window), "valid")
    return float((window / spans).sum() / 2)


def find_predictive_columns(sample: RowSample, groups: Array | None) -> list[str]:
    """Return the columns that alone predict the target almost perfectly.

    Each row's target is compared with that of the row with the nearest value, unless both have
    the same label in `groups`.
    """
    assert sample.target is not None
    threshold = MIN_PREDICTIVE_SHARE[
        "classification" if sample.target.class_count else "regression"
    ]
    labels = np.arange(sample.size) if groups is None else groups[sample.rows]
    min_pair_count = len(np.unique(labels)) / 2
    controls, names = (sample.permutation, np.roll(sample.permutation, 1)), []
    for name, codes, is_ordered in zip(sample.names, sample.codes, sample.is_ordered, strict=True):
        first, second = (sample.pair_adjacent_rows if is_ordered else sample.pair_within_groups)(
            codes
        )
        is_unrelated = labels[first] != labels[second]
        pairs = first[is_unrelated], second[is_unrelated]
        if (
            len(pairs[0]) > min_pair_count
            and measure_effect(sample.y, pairs, controls).share >= threshold
        ):
            names.append(name)
    return names
