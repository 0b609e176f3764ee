"""Times that no single column holds: a date split into parts, or the order of a file's rows.

Parts are recognised by their ranges, such as 1 to 12 for a month.
"""

from collections.abc import Collection, Iterator
from itertools import islice, product
from typing import NamedTuple

import numpy as np
import polars as pl

from thinkgraph.blocks.transforms.matrix import Array
from thinkgraph.blocks.validation.detection.drift import (
    MIN_LOCAL_DRIFT,
    MIN_TIME_COUNT,
    Calendar,
    TimeAxis,
    get_whole_numbers,
)
from thinkgraph.blocks.validation.detection.sample import RowSample, measure_explained_share

MAX_CANDIDATE_COUNT = 6
CYCLE_LENGTHS = (7, 12, 24)
"""Weekdays, months and hours."""
MIN_CYCLE_COUNT = 4
SCANNED_ROW_COUNT = 20_000
DEFAULT_YEAR = 2000
"""A leap year, so that every month and day exists in it."""
DAYS_IN_MONTH = np.array([0, 31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])
TIME_COLUMN = "\0time"


class ComposedTime(NamedTuple):
    """Each row's time, and the columns that it is composed of. The file's order has none."""

    values: pl.Series
    parts: tuple[str, ...]


class TimePart(NamedTuple):
    """A column that counts periods within a year."""

    name: str
    first_value: int
    periods_per_year: int


def find_composed_time(
    sample: RowSample, groups: Array | None, counters: Collection[str]
) -> ComposedTime | None:
    """Return a time along which the target drifts, from several columns or from the row order.

    Args:
        sample: The rows, in the order of their file.
        groups: Labels of related rows, whose similarity is no evidence of drift.
        counters: The columns that are unique integers.
    """
    labels = np.arange(sample.size) if groups is None else groups[sample.rows]
    for year, parts in islice(_propose_dates(sample), MAX_CANDIDATE_COUNT):
        names = (*filter(None, [year]), *(part.name for part in parts))
        offsets = (
            (pl.col(part.name).cast(pl.Float64) - part.first_value) / part.periods_per_year
            for part in parts
        )
        start = pl.col(year).cast(pl.Float64) if year else pl.lit(DEFAULT_YEAR)
        values = sample.frame.select(sum(offsets, start).fill_nan(None)).to_series()
        axis = _build_time_axis(sample, values, labels)
        # Three parts that always make a valid date are no coincidence, nor are two that interact.
        is_certain = bool(year) and (len(parts) > 1 or _has_period_effects(sample, axis.codes))
        calendar = Calendar(axis.times, is_certain)
        indices = [*map(sample.names.index, names), axis.index]
        if axis.time_count >= MIN_TIME_COUNT and axis.measure_calendar_drift(
            calendar, counters, indices
        ):
            return ComposedTime(values, names)
    if cycles := _find_cyclic_columns(sample):
        values = pl.int_range(sample.frame.height, eager=True)
        axis = _build_time_axis(sample, values, labels)
        # The levels of a designed experiment cycle too, but their effects are not rough.
        if sample.target and not axis.is_rough(sample.y):
            return None
        if axis.measure_numeric_drift([*counters, TIME_COLUMN], () if sample.target else cycles):
            return ComposedTime(values, ())
    return None


def _build_time_axis(sample: RowSample, values: pl.Series, labels: Array) -> TimeAxis:
    frame = sample.frame.with_columns(values.alias(TIME_COLUMN))
    extended = RowSample(frame, sample.target, sample.unused)
    return TimeAxis(extended, frame.width - 1, extended.values[TIME_COLUMN], labels)


def _has_period_effects(sample: RowSample, periods: Array) -> bool:
    """Return whether `periods` explain more of the target than each column does alone."""
    if sample.target is None:
        return False
    return measure_explained_share(sample.residual, periods) >= MIN_LOCAL_DRIFT


def _propose_dates(sample: RowSample) -> Iterator[tuple[str | None, list[TimePart]]]:
    """Yield a year column, if any, with parts of a year from coarse to fine. Fullest first."""
    ranges = {
        column.name: (int(values.min()), int(values.max()), int(count))
        for column, count in zip(sample.values, sample.distinct_counts, strict=True)
        if 1 < count <= 366
        and (values := get_whole_numbers(column)) is not None
        and len(values) >= 0.9 * sample.size
    }

    def select_parts(periods_per_year: int, maxima: Collection[int]) -> list[TimePart]:
        return [
            TimePart(name, low, periods_per_year)
            for name, (low, high, count) in ranges.items()
            if low in (0, 1) and high - low + 1 in maxima and count >= 0.9 * (high - low + 1)
        ]

    years = [
        name
        for name, (low, high, count) in ranges.items()
        if low >= 1900 and high <= 2100 and count == high - low + 1
    ]
    months = [
        TimePart(name, 1, 12) for name, (low, high, _) in ranges.items() if low > 0 and high <= 12
    ]
    hours = select_parts(12 * 31 * 24, [24])[:1]
    for month, day in product(months, select_parts(12 * 31, [30, 31])):
        if day.first_value == 1 and _are_valid_dates(sample.values[month.name, day.name]):
            for year in (*years, None):
                yield year, [month, day, *hours]
    periods = [*select_parts(366, [365, 366]), *select_parts(53, [52, 53]), *select_parts(12, [12])]
    for year, period in product(years, periods):
        yield year, [period]


def _are_valid_dates(parts: pl.DataFrame) -> bool:
    """Return whether no day of the second column is past the end of the month in the first."""
    months, days = parts.cast(pl.Int64, strict=False).drop_nulls().to_numpy().T
    return bool((days <= DAYS_IN_MONTH[months]).all())


def _find_cyclic_columns(sample: RowSample) -> list[int]:
    """Return the columns that step through weekdays, months or hours down the file, repeatedly."""
    indices = []
    for index in np.flatnonzero(np.isin(sample.distinct_counts, CYCLE_LENGTHS)).tolist():
        column, length = sample.frame.to_series(index), sample.distinct_counts[index]
        # Names of any language count: each value only has to be followed by the same other one.
        codes = column.head(SCANNED_ROW_COUNT).rank("dense").rle().struct["value"].drop_nulls()
        steps = pl.DataFrame({"code": codes[:-1], "next": codes[1:]}).group_by(pl.all()).len()
        regular_count = steps.group_by("code").max()["len"].sum()
        if len(codes) >= MIN_CYCLE_COUNT * length and regular_count >= 0.9 * (len(codes) - 1):
            indices.append(index)
    return indices
