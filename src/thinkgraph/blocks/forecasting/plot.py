"""The chart of a forecast."""

import numpy as np
import polars as pl

from thinkgraph.blocks.chart import Chart, build_axis_channel, build_chart
from thinkgraph.blocks.context import note
from thinkgraph.blocks.forecasting.backtest import Intervals
from thinkgraph.blocks.forecasting.series import SeriesSet
from thinkgraph.blocks.plots.channels import (
    build_column_axis,
    build_group_colour_encoding,
    to_axis_values,
)
from thinkgraph.table_io.parsing import format_column

MAX_DRAWN_SERIES = 6
MIN_DRAWN_PERIODS = 60
MAX_DRAWN_POINTS = 600


def build_forecast_chart(
    series_set: SeriesSet, intervals: Intervals, target: str, time: str, level: float
) -> Chart:
    """Return a chart of the recent history, the forecast and its interval, for the largest series.

    Args:
        series_set: The history.
        intervals: The forecast of each series.
        target: The title of the y axis.
        time: The title of the x axis.
        level: The intervals' probability.
    """
    sizes = np.abs(intervals.prediction).mean(axis=1)
    drawn = np.sort(np.argsort(-sizes, kind="stable")[:MAX_DRAWN_SERIES])
    if len(drawn) < len(sizes):
        note(f"The chart shows the {len(drawn)} largest of {len(sizes):,} series.")
    horizon, keys = intervals.prediction.shape[1], series_set.keys
    parts = []
    for index in drawn.tolist():
        history = series_set.values[index][-max(MIN_DRAWN_PERIODS, 4 * horizon) :]
        offsets = np.arange(1 - len(history), horizon + 1)
        # The forecast's line and band start at the last value.
        padding = np.append(np.full(len(history) - 1, np.nan), history[-1])
        columns = {name: np.append(padding, v[index]) for name, v in intervals._asdict().items()}
        labels = [format_column(key[index : index + 1])[0] or "missing" for key in keys]
        part = pl.DataFrame({"y": np.append(history, np.full(horizon, np.nan)), **columns})
        part = part.with_columns(
            x=series_set.compute_times(np.full(len(offsets), index), offsets),
            group=pl.lit(", ".join(labels)),
        )
        parts.append(part.filter(offsets % (len(offsets) // MAX_DRAWN_POINTS + 1) == 0))
    rows = pl.concat(parts)
    rows = rows.cast({"group": pl.Enum(rows["group"].unique(maintain_order=True))})
    legend = rows["group"].alias(", ".join(keys.columns)) if keys.width else None
    y_axis = build_axis_channel("y", target, scale={"zero": False})
    line = {"type": "line", "strokeWidth": 1.5, "tooltip": True}
    return build_chart(
        f"Forecast of {target}, with its {level * 100:g}% interval",
        rows.with_columns(x=to_axis_values(rows["x"])),
        encoding={
            "x": build_column_axis("x", rows["x"].alias(time)),
            **build_group_colour_encoding(legend),
        },
        layer=[
            {
                "mark": {"type": "area", "fillOpacity": 0.2},
                "encoding": {"y": y_axis | {"field": "lower"}, "y2": {"field": "upper"}},
            },
            {"mark": line | {"invalid": "filter"}, "encoding": {"y": y_axis}},
            {
                "mark": line | {"strokeDash": [4, 3]},
                "encoding": {"y": y_axis | {"field": "prediction"}},
            },
        ],
    )
