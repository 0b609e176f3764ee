"""Blocks for time series."""

from typing import Annotated, NamedTuple

import numpy as np
import polars as pl

from thinkgraph.blocks.chart import Chart
from thinkgraph.blocks.columns import make_unique_name
from thinkgraph.blocks.context import note
from thinkgraph.blocks.errors import BlockError
from thinkgraph.blocks.forecasting.actuals import restore_actuals
from thinkgraph.blocks.forecasting.lags import add_lag_features
from thinkgraph.blocks.forecasting.series import Aggregate, build_series_set
from thinkgraph.blocks.forecasting.time_axis import Period, list_group_columns
from thinkgraph.blocks.params import Column, Columns, Range
from thinkgraph.blocks.spec import block
from thinkgraph.blocks.table import Table
from thinkgraph.blocks.transforms.reshaping import build_reshaped_table
from thinkgraph.blocks.validation.scores import Scores
from thinkgraph.table_io.messages import format_count

MAX_FORECAST_ROWS = 2_000_000
DEFAULT_HORIZON = 6
PeriodCount = Annotated[int, Range(1, 10_000)]
PeriodCounts = Annotated[list[int], Range(1, 100_000)]


class Forecast(NamedTuple):
    """The future periods, the backtest's scores, and a chart."""

    table: Table
    scores: Scores
    chart: Chart


@block(group="Preparation")
def lag_features(
    table: Table,
    columns: Columns,
    time: Column,
    group: Columns | None = None,
    horizon: PeriodCount = 1,
    lags: PeriodCounts | None = None,
    windows: PeriodCounts | None = None,
    period: Period = "auto",
) -> Table:
    """Add past values of columns as features, such as sales_lag_7 and sales_mean_7.

    Values are looked up by time, so rows may be in any order, and the lag of a missing period is
    missing. Scoring then tests later periods after training on earlier ones.

    Args:
        columns: The columns whose past values to add, usually the target.
        time: Dates, or numbers such as years.
        group: The columns that name each series, such as a store.
        horizon: How many periods ahead the model will predict. No feature is more recent.
        lags: How many periods to look back, each at least the horizon. By default the three most
            recent ones allowed, and the same point in two seasons.
        windows: The lengths of moving averages, which end at the horizon. By default one season.
        period: The unit of horizon, lags and windows. By default the usual gap between times.
    """
    groups = list_group_columns(table, group, time)
    return add_lag_features(table, columns, time, groups, horizon, lags, windows, period)


@block(group="Scoring")
def forecast(
    table: Table,
    target: Column,
    time: Column,
    group: Columns | None = None,
    horizon: PeriodCount | None = None,
    level: Annotated[float, Range(0.01, 0.999)] = 0.8,
    period: Period = "auto",
    aggregate: Aggregate | None = None,
    season: PeriodCount | None = None,
    folds: Annotated[int, Range(1, 100)] = 5,
) -> Forecast:
    """Forecast a column from its own past: `prediction`, `lower` and `upper` for future periods.

    The scores come from a backtest, beside the baseline of repeating the last season.

    Args:
        target: The column to forecast.
        time: Dates, or numbers such as years. Rows may be unsorted, and periods missing.
        group: The columns that name each series, such as a store.
        horizon: The number of future periods. By default one season.
        level: The probability that the interval holds the actual value.
        period: The length of a period. By default the usual gap between times.
        aggregate: How to combine rows in one period, such as single sales.
        season: The periods in one cycle, or 1 for none. By default the calendar's.
        folds: The number of past horizons that the backtest forecasts.
    """
    from thinkgraph.blocks.forecasting.backtest import detect_seasons, run_forecasts, score_backtest
    from thinkgraph.blocks.forecasting.plot import build_forecast_chart

    groups = list_group_columns(table, group, time)
    if table.column(target).name in (table.column(time).name, *groups):
        raise BlockError(f'the target "{target}" cannot also be "time" or "group".')
    # An imputed or scaled value depends on later rows, which would leak into the backtest.
    if (origin := table.origins[target]).learned_by:
        raise BlockError(
            f'the target "{target}" comes from {origin.learned_by}, which read all periods. '
            f"Wire forecast before {origin.learned_by}: it needs no scaling or imputing."
        )
    restored = restore_actuals(table, target, [time, *groups])
    series_set = build_series_set(table.frame, target, time, groups, period, aggregate, restored)
    values, seasons = series_set.values, series_set.axis.seasons
    if season is not None:
        seasons = (season,) * (season > 1)
    elif seasons is None:
        seasons = detect_seasons(values)
    seasons = (*seasons[:1], *(each for each in seasons[1:] if 2 * each <= max(map(len, values))))
    if horizon is None:
        horizon = round(seasons[0]) if seasons else DEFAULT_HORIZON
    if not 1 <= horizon * len(values) <= MAX_FORECAST_ROWS or not 0 < level < 1:
        raise BlockError(
            f'"level" must be between 0 and 1, and "horizon" must give from 1 to '
            f"{MAX_FORECAST_ROWS:,} rows, not {level} and {horizon * len(values):,}."
        )
    cycles = " and ".join(f"{length:.4g}" for length in seasons) or "none"
    note(f"One period is: {series_set.axis.period}. Seasons, in periods: {cycles}.")
    if early_count := int(
        (series_set.last_ticks + series_set.axis.step <= series_set.last_ticks.max()).sum()
    ):
        note(f"Series that end early are forecast from their own last period: {early_count:,}.")

    intervals, backtest, coverage, fold_count = run_forecasts(
        values, series_set.actuals, horizon, seasons, folds, level
    )
    series, leads = np.divmod(np.arange(horizon * len(values)), horizon)
    columns = [key.gather(series) for key in series_set.keys]
    columns.append(series_set.compute_times(series, leads + 1).alias(time))
    sources = {column.name: [column.name] for column in columns}
    for name, array in intervals._asdict().items():
        columns.append(pl.Series(make_unique_name(name, sources), array.ravel(), nan_to_null=True))
        sources[columns[-1].name] = [target]
    method = (
        f"backtest of {format_count(fold_count, 'fold')}, {format_count(horizon, 'period')} ahead"
    )
    return Forecast(
        build_reshaped_table(table, pl.DataFrame(columns), "forecast", sources),
        score_backtest(backtest, coverage, target, method),
        build_forecast_chart(series_set, intervals, target, time, level),
    )
