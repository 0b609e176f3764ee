"""The rows of a table as evenly spaced series."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from thinkgraph.blocks.columns import get_column_kind, make_unique_name
from thinkgraph.blocks.context import note
from thinkgraph.blocks.errors import BlockError
from thinkgraph.blocks.forecasting.actuals import RestoredRows
from thinkgraph.blocks.forecasting.time_axis import Period, TimeAxis, build_time_axis, label_series
from thinkgraph.blocks.transforms.matrix import Array, mask_non_finite, require_float32_range
from thinkgraph.table_io.messages import format_count

Aggregate = Literal["sum", "mean"]
MAX_TOTAL_PERIODS = 50_000_000


@dataclass(frozen=True)
class SeriesSet:
    """One series for each group.

    Attributes:
        keys: The group columns, with a row for each series.
        values: Each series from its first to its last value, with NaN for a missing period.
        actuals: The same, with the rows that a filter on the target dropped.
        last_ticks: The time of each series' last value.
    """

    axis: TimeAxis
    keys: pl.DataFrame
    values: list[Array]
    actuals: list[Array]
    last_ticks: Array

    def compute_times(self, series: Array, offsets: Array) -> pl.Series:
        """Return the times that are `offsets` periods after the last value of each of `series`."""
        return self.axis.format_ticks(self.last_ticks[series] + offsets * self.axis.step)


def build_series_set(
    frame: pl.DataFrame,
    target: str,
    time: str,
    groups: Sequence[str],
    period: Period,
    aggregate: Aggregate | None,
    restored: RestoredRows | None = None,
) -> SeriesSet:
    """Return the series of `target` in `frame`. The arguments are those of `forecast`.

    The `restored` rows count in `actuals` only.

    Raises:
        BlockError: `target` is not a number, `time` holds no times, or rows share a period and
            `aggregate` is None.
    """
    if (kind := get_column_kind(frame[target].dtype)) not in ("number", "boolean"):
        raise BlockError(f'the target "{target}" is a {kind} column, but forecasts are of numbers.')
    names = [target, time, *groups]
    rows = _select_complete_rows(frame, names)
    if dropped_count := frame.height - rows.height:
        note(f'Left out {format_count(dropped_count, "row")} with no "{target}" or no "{time}".')
    kept_name = make_unique_name("is_kept", names)
    rows = rows.with_columns(pl.lit(True).alias(kept_name))
    if restored:
        added = _select_complete_rows(restored.frame, names)
        if groups:
            added = added.join(
                rows[list(groups)].unique(), groups, "semi", nulls_equal=True, maintain_order="left"
            )
        added = added.with_columns(pl.lit(False).alias(kept_name))
        rows = pl.concat([rows, added], how="vertical_relaxed")
    require_float32_range(rows[target])
    series = label_series(rows, groups)
    axis = build_time_axis(rows[time], series, period)
    if aggregate == "sum" and period != "auto":
        rows = rows.filter(_find_complete_periods(rows[time], series, period))
        series = label_series(rows, groups)
        axis = build_time_axis(rows[time], series, period)

    # Each series counts back from its own last time, so weekly ones may differ in their weekday.
    last_ticks = np.full(series.max() + 1, axis.ticks.min())
    np.maximum.at(last_ticks, series, axis.ticks)
    ages = (last_ticks[series] - axis.ticks + axis.step // 2) // axis.step
    lengths = np.zeros(len(last_ticks), np.int64)
    np.maximum.at(lengths, series, ages + 1)
    if lengths.sum(dtype=float) > MAX_TOTAL_PERIODS:
        raise BlockError(
            f'"{time}" spans more than {MAX_TOTAL_PERIODS:,} periods ({axis.period}) over all '
            'series. Set a longer "period", or filter out outlying times.'
        )
    ends = np.cumsum(lengths)
    cells = ends[series] - 1 - ages
    counts = np.bincount(cells)
    numbers, is_kept = rows[target].cast(pl.Float64).to_numpy(), rows[kept_name].to_numpy()
    kept_counts = np.bincount(cells, is_kept)
    if aggregate is None and kept_counts.max() > 1:
        _reject_repeated_times(rows[time].filter(is_kept), series[is_kept], axis.ticks[is_kept])
        note("The times are irregular: values in one period are averaged.")
    is_scored = is_kept | (aggregate is not None) | (kept_counts[cells] == 0)
    if restored and restored.replaces_kept_rows:
        is_scored = ~is_kept
    is_total = aggregate == "sum" and np.bincount(cells, is_scored).max() > 1

    def combine_rows(is_included: Array) -> list[Array]:
        sums, sizes = np.bincount(cells, numbers * is_included), np.bincount(cells, is_included)
        return np.split(sums if is_total else sums / np.where(sizes > 0, sizes, np.nan), ends[:-1])

    values = combine_rows(is_kept)
    actuals = values if is_kept.all() else combine_rows(is_scored)
    if empty_count := int((counts == 0).sum()):
        meaning = "a sum of 0" if is_total else "missing, not as 0"
        note(f"Periods with no row count as {meaning}: {empty_count:,} of {len(counts):,}.")
    keys = rows[np.unique(series, return_index=True)[1]].select(groups)
    return SeriesSet(axis, keys, values, actuals, last_ticks)


def _select_complete_rows(frame: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    """The columns `names`, in the rows that have the first two: the target and the time."""
    return pl.DataFrame([mask_non_finite(frame[name]) for name in names]).drop_nulls(names[:2])


def _reject_repeated_times(times: pl.Series, series: Array, ticks: Array) -> None:
    is_repeated = pl.DataFrame({"series": series, "tick": ticks}).is_duplicated()
    if is_repeated.any():
        raise BlockError(
            f'several rows of one series are in the period of "{times.name}" = '
            f'{times.filter(is_repeated)[0]}. Set "group" if they belong to different series, '
            'or "aggregate" to combine them.'
        )


def _find_complete_periods(times: pl.Series, series: Array, period: Period) -> Array:
    """A mask without the first and last period if the rows cover only a part, whose sum is low."""
    own_axis = build_time_axis(times, series)
    ends = np.array([own_axis.ticks.min() - own_axis.step, own_axis.ticks.max() + own_axis.step])
    extended = own_axis.format_ticks(np.append(own_axis.ticks, ends)).alias(times.name)
    ticks = build_time_axis(extended, np.append(series, [0, 0]), period).ticks
    for name, tick in zip(("first", "last"), ticks[-2:], strict=True):
        if tick in ticks[:-2]:
            note(f"Left out the {name} {period}, which the rows cover only in part.")
    return ~np.isin(ticks[:-2], ticks[-2:])
