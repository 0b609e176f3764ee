"""Time columns along which the target drifts.

A calendar column may hold the time of observation or an attribute, such as a date of birth. A
plain number may be a period or a measurement. The less a column looks like the time of
observation, the more evidence it needs.
"""

from collections.abc import Collection
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from thinkgraph.blocks.transforms.matrix import Array
from thinkgraph.blocks.validation.detection.sample import (
    BIN_COUNT,
    MAX_MODELLED_COLUMNS,
    Effect,
    Pairs,
    RowSample,
    assign_bins,
    compute_group_means,
    measure_effect,
    measure_explained_share,
)

MIN_TIME_COUNT = 6
MAX_MISSING_SHARE = 0.1
MIN_LOCAL_DRIFT = 0.1
MIN_SLOW_DRIFT = 0.03
MIN_STRONG_DRIFT = 0.3
MAX_SMOOTH_RESIDUAL = 0.01
MAX_OBSERVATION_YEARS = 25
SEGMENT_COUNT = 8
UNIX_SECONDS = (3e8, 2.5e9)
SECONDS_PER_YEAR = 365.25 * 86_400
_PERIOD_TEXT = r"^((?:19|20)\d\d)\s*[-/._ ]?\s*[QqWwMmHh-]?(\d\d?)$"


class Calendar(NamedTuple):
    """A column's values in years, accurate enough to order and space them."""

    years: pl.Series
    is_certain: bool = True
    """False for numbers that only lie in the range of years or Unix times."""


def parse_calendar(column: pl.Series) -> Calendar | None:
    """Read dates, text dates, years, yyyymm, yyyymmdd or Unix times. Return None for others."""
    if column.dtype in (pl.Date, pl.Datetime):
        return Calendar(column.dt.epoch("us") / (1e6 * SECONDS_PER_YEAR) + 1970)
    if column.null_count() == len(column):
        return None
    if column.dtype in (pl.String, pl.Categorical, pl.Enum):
        return _parse_text_dates(column)
    if not column.dtype.is_numeric():
        return None
    low, high = (float(end or 0) for end in (column.min(), column.max()))  # type: ignore[arg-type]
    if not low >= 1800:
        return None
    values = column.cast(pl.Float64).fill_nan(None)
    if high <= 2100:
        return Calendar(values, is_certain=False)
    if low >= 1900_01 and high <= 2100_12 and (values % 100).is_between(1, 53).all():
        return Calendar(values // 100 + (values % 100 - 1) / max((values % 100).max(), 12))  # type: ignore[type-var]
    if low >= 1900_01_01 and high <= 2100_12_31:
        dates = values.cast(pl.Int64).cast(pl.String).str.to_date("%Y%m%d", strict=False)
        return parse_calendar(dates) if dates.null_count() == values.null_count() else None
    for scale in (1, 1e3, 1e6, 1e9):
        # Consecutive identifiers in this range span less than a day.
        if UNIX_SECONDS[0] <= low / scale < high / scale - 86_400 <= UNIX_SECONDS[1]:
            return Calendar(values / (scale * SECONDS_PER_YEAR) + 1970, is_certain=False)
    return None


def _parse_text_dates(column: pl.Series) -> Calendar | None:
    if not column.drop_nulls().head(20).cast(pl.String).str.contains(r"(19|20)\d\d").all():
        return None
    text = column.cast(pl.String)
    periods = text.str.extract_groups(_PERIOD_TEXT).struct.unnest().cast(pl.Float64)
    year, period = periods.get_columns()
    if year.null_count() == text.null_count():
        return Calendar(year + (period - 1) / max(period.max(), 2))  # type: ignore[type-var]
    for date_format in (None, "%m/%d/%Y", "%d %B %Y", "%B %d, %Y"):
        try:
            return parse_calendar(text.str.to_datetime(date_format))
        except pl.exceptions.PolarsError:
            continue
    return None


def find_time_column(
    sample: RowSample, groups: Array | None, counters: Collection[str]
) -> str | None:
    """Return the column along which the target drifts most, calendar columns first.

    Args:
        sample: The rows. If it has no target, a drift of any other column counts.
        groups: Labels of related rows, whose similarity is no evidence of drift.
        counters: The columns that are unique integers.
    """
    labels = np.arange(sample.size) if groups is None else groups[sample.rows]
    calendars = {
        index: calendar
        for index, column in enumerate(sample.values)
        if (calendar := parse_calendar(column))
    }
    best_name, best_score = None, 0.0
    for index, column in enumerate(sample.values):
        calendar = calendars.get(index)
        if (
            not (calendar or column.dtype.is_numeric())
            or sample.distinct_counts[index] < MIN_TIME_COUNT
            or column.null_count() > MAX_MISSING_SHARE * sample.size
        ):
            continue
        axis = TimeAxis(sample, index, calendar.years if calendar else column, labels)
        if calendar:
            score = axis.measure_calendar_drift(calendar, counters, calendars.keys())
        else:
            score = axis.measure_numeric_drift(counters, calendars.keys())
        # Of columns that show the same drift, the finest gives the most exact cuts.
        score = score and score + 2 * bool(calendar) + axis.time_count / sample.size
        if score > best_score:
            best_name, best_score = column.name, score
    return best_name


def is_sorted_by_target(sample: RowSample, index: int) -> bool:
    """Return whether a column follows a sort by the target, in at most a few runs."""
    if sample.target is None:
        return False
    y = sample.target.y[sample.rows][np.argsort(sample.codes[index], kind="stable")]
    if not _is_sorted_column(y, sample.target.class_count):
        return False
    # Skipping rows would even out the steps of a sort too.
    is_complete = sample.size == sample.frame.height
    return bool(sample.target.class_count) or not (is_complete and _is_steady_trend(y))


def _is_steady_trend(values: Array) -> bool:
    """Return whether successive steps are more alike than those between sorted random draws.

    Steps of 1 do not count, since such values are ranks.
    """
    steps = np.abs(np.diff(values))
    if len(steps) < MIN_TIME_COUNT or np.median(steps) in (0, 1):
        return False
    # After a sort, the smaller of two adjacent steps averages a quarter of their sum.
    shares = np.minimum(steps[1:], steps[:-1]) / np.maximum(steps[1:] + steps[:-1], 1e-300)
    return bool(shares.mean() > 0.25 + max(0.08, 0.6 / len(steps) ** 0.5))


def is_sorted_panel_id(sample: RowSample, index: int) -> bool:
    """Return whether a column numbers entities that were sorted by the values of their rows.

    Entities with equal rows are then adjacent, whereas the states of a time series recur.
    """
    if sample.target is None:
        return False
    is_ascending = sample.is_ordered[index] and (np.diff(sample.codes[index]) >= 0).all()
    if not is_ascending or not sample.size / 10 <= sample.distinct_counts[index] <= sample.size / 2:
        return False
    others = sample.frame.drop(sample.names[index]).select(pl.all().name.prefix("_"))
    hashes = pl.DataFrame([*others, pl.Series("y", sample.target.y)]).hash_rows()
    rows = pl.DataFrame({"key": sample.frame.to_series(index), "hash": hashes})
    patterns = rows.group_by("key", maintain_order=True).agg(pl.col("hash").sum())["hash"]
    run_count = len(patterns.rle())
    return MIN_TIME_COUNT <= run_count <= min(len(patterns) / 4, 1.1 * patterns.n_unique())


def _is_sorted_column(values: Array, class_count: int) -> bool:
    if class_count:
        return bool(np.count_nonzero(np.diff(values)) < 3 * class_count)
    return _is_mostly_monotone(values)


def _is_mostly_monotone(values: Array) -> bool:
    steps = np.sign(np.diff(values.astype(float)))
    return bool(abs(steps.sum()) >= 0.8 * np.count_nonzero(steps))


class TimeAxis:
    """The sampled rows along one candidate column."""

    def __init__(self, sample: RowSample, index: int, times: pl.Series, labels: Array) -> None:
        self.sample, self.index, self.labels = sample, index, labels
        self.times = times
        is_text = not sample.is_ordered[index]
        self.codes = times.rank("dense").fill_null(0).to_numpy() if is_text else sample.codes[index]
        self.time_count = int(self.codes.max())

    def measure_calendar_drift(
        self, calendar: Calendar, counters: Collection[str], calendars: Collection[int]
    ) -> float:
        """Return the share of the variance that drifts, or 0 if it is too weak to count."""
        is_counter = self.sample.names[self.index] in counters
        if is_counter and is_sorted_by_target(self.sample, self.index):
            return 0.0
        is_recent = np.ptp(self.times.drop_nulls().to_numpy()) <= MAX_OBSERVATION_YEARS
        is_trusted = calendar.is_certain and is_recent and self.sample.target is not None
        for values in self._list_series(counters, calendars):
            local, slow = self._measure_local_drift(values).share, self._measure_slow_drift(values)
            drift = max(local * (local >= MIN_LOCAL_DRIFT), slow * (slow >= MIN_SLOW_DRIFT))
            if not drift:
                if (drift := self._measure_drift_within_series(values)) and self._is_clock:
                    return drift
            elif (
                (
                    is_trusted
                    and drift >= min(MIN_STRONG_DRIFT, self._fit_trend(values) + MIN_LOCAL_DRIFT)
                )
                or self._is_clock
                or ((calendar.is_certain or is_recent) and self.is_rough(values))
            ):
                return drift
        return 0.0

    def measure_numeric_drift(self, counters: Collection[str], calendars: Collection[int]) -> float:
        """The same for a number, which must count rows or periods, or order the file."""
        sample, name = self.sample, self.sample.names[self.index]
        if name in counters and sample.target is not None:
            if is_sorted_by_target(sample, self.index):
                return 0.0
            # In a file sorted by a feature, the target drifts along the row counter too.
            excluded = [*calendars, *map(sample.names.index, counters)]
            effect = self._measure_local_drift(sample.y)
            if effect.share >= MIN_LOCAL_DRIFT:
                residual = sample.compute_residual(excluded, sample.size // 10)
                effect = self._measure_local_drift(residual)
            return effect.share * (effect.share >= MIN_STRONG_DRIFT and effect.reduction >= 0.05)
        is_ordering = self._is_in_file_order()
        is_period = is_ordering or self._is_uniform_integer()
        if not is_period or is_sorted_panel_id(sample, self.index):
            return 0.0
        is_panel = self._is_panel_period() and sample.target is not None
        for values in self._list_series(counters, calendars):
            drift = max(self._measure_local_drift(values).share, self._measure_slow_drift(values))
            if sample.target is None and not (drift >= 0.9 and self._has_no_jumps(values)):
                continue
            if drift >= MIN_LOCAL_DRIFT and (
                (is_panel and not self._is_smooth(values)) or self.is_rough(values)
            ):
                return drift
        return 0.0

    def _list_series(self, counters: Collection[str], calendars: Collection[int]) -> list[Array]:
        """Return the target or, without one, each column that does not itself restate the time."""
        sample = self.sample
        if sample.target is not None:
            return [sample.y]
        order, series = np.argsort(self.codes, kind="stable"), []
        for index, codes in enumerate(sample.codes[:MAX_MODELLED_COLUMNS]):
            if index == self.index or index in calendars or sample.names[index] in counters:
                continue
            if sample.is_ordered[index]:
                if not _is_mostly_monotone(codes[order]):
                    series.append(sample.ranks[index][:, None])
            elif sample.distinct_counts[index] <= BIN_COUNT:
                is_mode = (codes == np.bincount(codes).argmax())[:, None]
                if not _is_sorted_column(codes[order], sample.distinct_counts[index]):
                    series.append((is_mode - is_mode.mean()) / (is_mode.std() or 1))
        return series

    @cached_property
    def _is_clock(self) -> bool:
        """Whether the column looks like the time of observation."""
        return self._is_in_file_order() or self._is_panel_period() or self._is_regular()

    def _is_in_file_order(self) -> bool:
        return _is_mostly_monotone(self.codes[self.codes > 0])

    def _is_regular(self) -> bool:
        """Return whether the times are evenly spaced, with the same number of rows each."""
        levels = self.sample.frame.to_series(self.index).drop_nulls().alias("time").value_counts()
        if not (calendar := parse_calendar(levels["time"])):
            return False
        times, counts = levels.with_columns(time=calendar.years).sort("time").to_numpy().T
        steps = np.diff(times)
        is_even = np.mean(np.abs(steps / np.median(steps) - 1) < 0.2) >= 0.7
        return bool(is_even and counts[1:-1].var() < 0.25 * counts.mean())

    def _is_uniform_integer(self) -> bool:
        times = get_whole_numbers(self.times)
        return times is not None and measure_nonuniformity(times) < 0.1

    def _is_panel_period(self) -> bool:
        """Return whether each group has one row in each of many of the periods."""
        first, _ = self.sample.pair_within_groups(self.labels)
        cell_count = len(np.unique(self.labels * (self.time_count + 1) + self.codes))
        expected_ties = len(first) * self.sample.match_rates[self.index]
        is_short = self.time_count < 4 * self.sample.size / max(self.sample.size - len(first), 1)
        return bool(
            expected_ties > 5 and is_short and self.sample.size - cell_count < 0.2 * expected_ties
        )

    def _measure_local_drift(self, values: Array) -> Effect:
        """Compare unrelated rows that are adjacent in time with random pairs."""
        first, second = self._adjacent_pairs
        return measure_effect(values, (first, second), self.sample.pair_at_random(first))

    @cached_property
    def _adjacent_pairs(self) -> Pairs:
        first, second = self.sample.pair_adjacent_rows(self.codes)
        is_used = (self.labels[first] != self.labels[second]) & (self.codes[first] > 0)
        return first[is_used], second[is_used]

    def _measure_slow_drift(self, values: Array) -> float:
        rows, bins = self._binned_rows
        return measure_explained_share(values[rows], bins)

    @cached_property
    def _binned_rows(self) -> tuple[Array, Array]:
        """One row of each group in each period, and its period."""
        bins = assign_bins(self.codes, BIN_COUNT)
        rows = np.unique(self.labels * BIN_COUNT + bins, return_index=True)[1]
        rows = rows[self.codes[rows] > 0]
        return rows, bins[rows]

    def _measure_drift_within_series(self, values: Array) -> float:
        """Find series that drift apart, as each store's sales may, with no common trend."""
        shares = (measure_effect(values, *pairs).share for pairs in self._series_pairs)
        return next((share for share in shares if share >= MIN_STRONG_DRIFT), 0.0)

    @cached_property
    def _series_pairs(self) -> list[tuple[Pairs, Pairs]]:
        """For each column that names a series: successive rows of one series, and random ones."""
        sample, result = self.sample, []
        counts, time_rate = sample.distinct_counts, sample.match_rates[self.index]
        # A series has one row at a time, so rows rarely share both.
        is_series = (
            (counts > 1)
            & (counts <= sample.size / 10)
            & (counts * self.time_count >= 0.8 * sample.size)
        )
        for codes in sample.codes[is_series][:BIN_COUNT] if time_rate else ():
            keys = codes.astype(np.int64) * (self.time_count + 1) + self.codes
            first, second = sample.pair_adjacent_rows(keys)
            is_step = (codes[first] == codes[second]) & (keys[first] != keys[second])
            if is_step.mean() > 0.8:
                result.append(((first[is_step], second[is_step]), sample.pair_within_groups(codes)))
        return result

    def _has_no_jumps(self, values: Array) -> bool:
        """Return whether the steps are of similar size, unlike those between clusters of rows."""
        steps = np.abs(np.subtract(*(values[rows, 0] for rows in self._adjacent_pairs)))
        return bool(np.median(steps) > 0.3 * np.mean(steps**2) ** 0.5)

    def _fit_trend(self, values: Array) -> float:
        """Return the share of the variance that a linear trend explains."""
        times = (self.codes - self.codes.mean()) / self.codes.std()
        return float(np.square(times @ values / len(values)).sum())

    def _is_smooth(self, values: Array) -> bool:
        """Return whether a low-order polynomial explains the drift, as in a growth curve.

        Such a number that counts from 0 or 1 is usually each entity's age, which a new entity
        passes through as well.
        """
        if not (self.times <= 1).any():
            return False
        basis = np.vander(self.codes / self.time_count, 3 if self.time_count < 12 else 4)
        residual = values - basis @ np.linalg.lstsq(basis, values)[0]
        unexplained = self._measure_slow_drift(residual) * residual.var(axis=0).sum()
        return bool(unexplained < MAX_SMOOTH_RESIDUAL)

    def is_rough(self, values: Array) -> bool:
        """Return whether the values wander at every scale, unlike a smooth effect plus noise."""
        if self.time_count < 12 * SEGMENT_COUNT:
            return False
        bins = np.unique(assign_bins(self.codes, 800), return_inverse=True)[1]
        correlations = []
        for means in np.array_split(compute_group_means(values, bins), SEGMENT_COUNT):
            basis = np.vander(np.linspace(-1, 1, len(means)), 4)
            errors = means - basis @ np.linalg.lstsq(basis, means)[0]
            total = (errors**2).sum()
            is_exact = total < 1e-3 * len(means)
            correlations.append(0 if is_exact else (errors[1:] * errors[:-1]).sum() / total)
        return bool(np.median(correlations) > 0.2)


def get_whole_numbers(column: pl.Series) -> Array | None:
    """Return the values of `column` that are not missing, or None unless all are whole numbers."""
    if not column.dtype.is_numeric():
        return None
    values = column.to_numpy().astype(float, copy=False)
    values = values[np.isfinite(values)]
    return values if len(values) and (values == np.rint(values)).all() else None


def measure_nonuniformity(values: Array) -> float:
    """Return the Kolmogorov-Smirnov distance of `values` from a uniform distribution."""
    ordered = np.sort(values)
    positions = (ordered - ordered[0]) / (ordered[-1] - ordered[0])
    return float(np.abs(positions - np.linspace(0, 1, len(ordered))).max())
