"""Past values as features, looked up by time and never by row."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import polars as pl

from thinkgraph.blocks.columns import get_column_kind, make_unique_name
from thinkgraph.blocks.context import note
from thinkgraph.blocks.errors import BlockError
from thinkgraph.blocks.forecasting.time_axis import (
    Period,
    TimeAxis,
    build_time_axis,
    index_series_times,
    label_series,
    parse_times,
)
from thinkgraph.blocks.table import Table
from thinkgraph.blocks.transforms.base import Transform
from thinkgraph.blocks.transforms.matrix import Array, mask_non_finite
from thinkgraph.blocks.transforms.reshaping import build_stacked_table
from thinkgraph.table_io.messages import format_count

RECENT_LAG_COUNT = 3
DEFAULT_WINDOW = 4
MAX_LAG_CELLS = 500_000_000


@dataclass(frozen=True)
class LagTransform(Transform):
    """Reads other rows, so `add_lag_features` makes its outputs raw columns at once.

    It is never a step of a model. Scoring applies it again if it restores filtered rows.
    """

    time: str
    groups: tuple[str, ...]
    period: Period
    windows: Mapping[str, tuple[str, int, int]]
    """For each output: its source, and the lag and the length of the periods that it averages."""

    def sources(self) -> Mapping[str, Sequence[str]]:
        return {name: [source] for name, (source, _, _) in self.windows.items()}

    def compute(self, frame: pl.DataFrame, outputs: Collection[str]) -> pl.DataFrame:
        return self.append_lags(frame, *self.locate_rows(frame))

    def locate_rows(self, frame: pl.DataFrame) -> tuple[Array, TimeAxis]:
        """Return the series and the times of the rows of `frame` that have a time."""
        timed = frame[[self.time, *self.groups]].filter(_has_time(frame[self.time]))
        series = label_series(timed, self.groups)
        return series, build_time_axis(timed[self.time], series, self.period)

    def append_lags(self, frame: pl.DataFrame, series: Array, axis: TimeAxis) -> pl.DataFrame:
        """Return `frame` with every output and parsed times, given the result of `locate_rows`."""
        has_time = _has_time(frame[self.time])
        ticks, keys, key_indices = index_series_times(axis.ticks, series)
        key_ranks = keys % len(ticks)
        row_keys = pl.Series(dtype=pl.Int64).clear(frame.height)
        row_keys = row_keys.scatter(has_time.arg_true(), key_indices)
        if repeat_count := len(key_indices) - len(keys):
            note(
                f"{format_count(repeat_count, 'row')} repeat a time, so lags use that time's mean. "
                'If they belong to other series, set "group".'
            )

        # For dense keys, a lookup table replaces a binary search.
        is_dense = keys[-1] < 8 * len(keys)
        counts_below = np.cumsum(np.bincount(keys + 1)) if is_dense else None

        @cache
        def count_keys_before(lag: int) -> Array:
            """For each key, the end of those of its series that are at least `lag` periods old."""
            offset = min(lag * axis.step, int(ticks[-1] - ticks[0]) + 1)
            limits = np.searchsorted(ticks, ticks - offset, "right")
            bounds = keys - key_ranks + limits[key_ranks]
            return np.asarray(
                np.searchsorted(keys, bounds) if counts_below is None else counts_below[bounds]
            )

        @cache
        def average_by_key(source: str) -> tuple[Array, Array]:
            """Each key's mean or else 0, and the running count of the keys that have one."""
            values = mask_non_finite(frame[source]).filter(has_time).cast(pl.Float64)
            counts = np.bincount(key_indices, values.is_not_null().to_numpy())
            means = np.bincount(key_indices, values.fill_null(0).to_numpy()) / np.maximum(counts, 1)
            return np.append(means, 0), np.append(0, np.cumsum(counts > 0))

        columns = []
        for name, (source, lag, length) in self.windows.items():
            means, running_counts = average_by_key(source)
            starts, ends = count_keys_before(lag + length), count_keys_before(lag)
            # Not a difference of running sums, whose rounding would depend on other rows.
            sums = np.add.reduceat(means, np.column_stack([starts, ends]).ravel())[::2]
            counts = running_counts[ends] - running_counts[starts]
            values = sums / np.where(counts > 0, counts, np.nan)
            columns.append(pl.Series(name, values, nan_to_null=True).gather(row_keys))
        return frame.with_columns(parse_times(frame[self.time]), *columns)


def add_lag_features(
    table: Table,
    columns: Sequence[str],
    time: str,
    groups: Sequence[str],
    horizon: int,
    lags: Sequence[int] | None,
    windows: Sequence[int] | None,
    period: Period,
) -> Table:
    """Return `table` with lags and moving averages. The arguments are those of `lag_features`.

    Raises:
        BlockError: A column is unknown or not a number, or a lag is shorter than `horizon`.
    """
    for name in columns:
        if (kind := get_column_kind(table.column(name).dtype)) not in ("number", "boolean"):
            raise BlockError(f'"{name}" is a {kind} column, but lags are of numbers or booleans.')
    if min([horizon, *(windows or ())]) < 1:
        raise BlockError('"horizon" and "windows" must be at least 1.')
    if lags and min(lags) < horizon:
        raise BlockError(
            f"lag {min(lags)} is not known {format_count(horizon, 'period')} ahead. Use lags of "
            f'at least {horizon}, or lower "horizon".'
        )
    step = LagTransform(table.column(time).name, tuple(groups), period, {})
    series, axis = step.locate_rows(table.frame)
    season = round(axis.seasons[0]) if axis.seasons else 1
    if lags is None:
        seasonal_lag = -(-horizon // season) * season
        recent_lags = range(horizon, horizon + RECENT_LAG_COUNT)
        lags = sorted({*recent_lags, seasonal_lag, seasonal_lag + season})
    if windows is None:
        windows = [season if season > 1 else DEFAULT_WINDOW]
    spans = {f"lag_{lag}": (lag, 1) for lag in lags}
    spans |= {f"mean_{length}": (horizon, length) for length in windows}
    outputs = {
        make_unique_name(f"{source}_{suffix}", table.origins): (source, *span)
        for source in columns
        for suffix, span in spans.items()
    }
    if not 0 < len(outputs) * table.frame.height <= MAX_LAG_CELLS:
        raise BlockError(
            f'"columns", "lags" and "windows" must make from 1 to {MAX_LAG_CELLS:,} cells, not '
            f"{len(outputs) * table.frame.height:,}."
        )
    note(f"One period is: {axis.period}. Lags are at least {format_count(horizon, 'period')} old.")
    step = replace(step, windows=outputs)
    lagged = table.apply_step(step, step.append_lags(table.frame, series, axis))
    result = build_stacked_table([lagged], lagged.frame, "lag_features")
    if table.frame[time].dtype != lagged.frame[time].dtype:
        result.rules.pop(time, None)
    result.split_description = table.split_description
    for name in outputs:
        # A past value is another cell than the row's own, so it does not leak a target.
        roots = frozenset((f"{source}:{name}", name) for source, _ in result.origins[name].roots)
        result.origins[name] = result.origins[name]._replace(
            roots=roots, is_derived=False, forecast_axis=(time, horizon)
        )
    return result


def _has_time(column: pl.Series) -> pl.Series:
    return mask_non_finite(column).is_not_null()
