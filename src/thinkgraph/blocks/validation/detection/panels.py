"""Panels that only their arrangement reveals: each entity is observed on the same occasions."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from thinkgraph.blocks.transforms.matrix import Array
from thinkgraph.blocks.validation.detection.drift import is_sorted_panel_id, parse_calendar
from thinkgraph.blocks.validation.detection.entities import MIN_ENTITY_COUNT, GroupSizes
from thinkgraph.blocks.validation.detection.grouping import (
    MIN_RESIDUAL_GAIN,
    Grouping,
    label_equal_values,
)
from thinkgraph.blocks.validation.detection.sample import (
    BIN_COUNT,
    MAX_MODELLED_COLUMNS,
    RowSample,
    assign_bins,
    compute_group_means,
    measure_explained_share,
)

MIN_PANEL_ENTITY_COUNT = 5
MIN_OCCASION_COUNT = 3
MAX_OCCASIONS_PER_ENTITY, MAX_DATES_PER_ENTITY = 5, 1.5
"""With more occasions than this many times their number, entities are a category of series."""


def find_panel(sample: RowSample, columns: Sequence[int]) -> Grouping | None:
    """Return the entities of a small or sorted panel, keyed by one of `columns`."""
    for index in columns[:MAX_MODELLED_COLUMNS]:
        column = sample.frame.to_series(index)
        is_discrete = column.dtype.is_integer() or not sample.is_ordered[index]
        if is_discrete and (_is_small_panel_id(sample, index) or is_sorted_panel_id(sample, index)):
            return Grouping(label_equal_values(column), "", (column.name,))
    return None


def _is_small_panel_id(sample: RowSample, index: int) -> bool:
    codes, count, column = (
        sample.codes[index],
        sample.distinct_counts[index],
        sample.values[:, index],
    )
    if not (
        MIN_PANEL_ENTITY_COUNT <= count < MIN_ENTITY_COUNT
        and MIN_OCCASION_COUNT * count <= sample.size <= MAX_OCCASIONS_PER_ENTITY * count**2
        and codes.all()
        and not parse_calendar(column)
    ):
        return False
    sizes = GroupSizes.from_labels(codes)
    # Numbers in another order may be the occasions themselves.
    if not (sizes.is_contiguous or (sizes.is_balanced and not sample.is_ordered[index])):
        return False
    if (occasions := _find_occasions(sample, codes, sizes.is_contiguous)) is None:
        return False
    # A measurement that the key fixes, such as a weight, tells the entities apart as the key does.
    is_fixed = (sample.codes == sample.codes[:, label_equal_values(column)]).all(axis=1)
    aliases = np.flatnonzero(is_fixed & (sample.distinct_counts > count / 2)).tolist()
    is_numbered = column.cast(pl.String).str.contains(r"^\D*\d+\D?$").all()
    if not (is_numbered or sample.is_ordered[aliases].any()):
        return False  # Names with no attribute are as likely to be treatments.
    if sample.target is not None:
        series = [sample.compute_residual(aliases, BIN_COUNT)]
    else:
        bins = assign_bins(occasions, sample.size // count)
        series = [
            ranks - compute_group_means(ranks, bins)[bins]
            for ranks in sample.ranks[sample.is_ordered & ~is_fixed, :, None]
            if measure_explained_share(ranks, bins) < 0.95
        ]
    return any(
        measure_explained_share(values, codes) >= MIN_RESIDUAL_GAIN
        and not (sample.is_ordered[index] and _has_smooth_effect(values, codes))
        for values in series
    )


def _find_occasions(sample: RowSample, codes: Array, is_contiguous: bool) -> Array | None:
    """Return a column that has each value once for each key, or rises within each key's rows."""
    is_same_key, key_count = np.diff(codes) == 0, int(codes.max())
    for index in np.flatnonzero(sample.is_ordered)[:MAX_MODELLED_COLUMNS].tolist():
        occasions: Array = sample.codes[index]
        cell_count = len(np.unique(occasions * key_count + codes))
        is_crossed = cell_count == sample.size >= 0.9 * key_count * occasions.max()
        if is_crossed or (is_contiguous and ((np.diff(occasions) > 0) == is_same_key).all()):
            is_long = sample.size > MAX_DATES_PER_ENTITY * key_count**2
            return None if is_long and parse_calendar(sample.values[:, index]) else occasions
    return None


def _has_smooth_effect(values: Array, codes: Array) -> bool:
    """Return whether adjacent keys have similar means, as doses, months and coordinates do."""
    means = compute_group_means(values, codes)[1:]
    # The von Neumann ratio, which is about 2 for independent means.
    return bool(np.square(np.diff(means, axis=0)).sum() < 0.8 * len(means) * means.var(0).sum())
