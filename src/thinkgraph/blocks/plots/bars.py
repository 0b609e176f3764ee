"""Bar charts."""

from typing import Literal

import polars as pl

from thinkgraph.blocks.chart import Chart, build_axis_channel, build_chart
from thinkgraph.blocks.errors import BlockError
from thinkgraph.blocks.plots.channels import (
    MAX_BANDS,
    MAX_COLOURS,
    build_group_colour_encoding,
    is_continuous,
    is_date_column,
    label_groups,
    select_complete_rows,
    to_axis_values,
)
from thinkgraph.blocks.plots.selection import build_group_conditions, describe_selection

BarStatistic = Literal["mean", "sum", "median", "min", "max"]


def build_bar_chart(
    column: pl.Series, value: pl.Series | None, statistic: BarStatistic, by: pl.Series | None
) -> Chart:
    """Return a chart with one horizontal bar for each value of `column`.

    Args:
        column: The bars' labels.
        value: The numbers to aggregate. None counts rows.
        statistic: How `value` is aggregated.
        by: Splits each bar by colour.

    Raises:
        BlockError: `value` is no number column, or no row is complete.
    """
    if value is not None and is_date_column(value):
        raise BlockError(f'"{value.name}" is a date column, but "value" must be a number column.')
    groups = None if by is None else label_groups(by, MAX_COLOURS)
    bands = label_groups(column, MAX_BANDS)
    conditions = {"label": build_group_conditions(column, bands)}
    if by is not None and groups is not None:
        conditions["group"] = build_group_conditions(by, groups)
    rows = select_complete_rows(
        label=bands,
        group=groups,
        value=None if value is None else to_axis_values(value),
    )
    aggregations = {
        "mean": pl.mean("value"),
        "sum": pl.sum("value"),
        "median": pl.median("value"),
        "min": pl.min("value"),
        "max": pl.max("value"),
    }
    keys = ["label"] if by is None else ["label", "group"]
    aggregation = pl.len() if value is None else aggregations[statistic]
    bars = rows.group_by(keys, maintain_order=True).agg(value=aggregation).sort(keys)
    if not is_continuous(column):
        label_total = pl.sum("value") if value is None or statistic == "sum" else pl.mean("value")
        descending_length = -label_total.cast(pl.Float64).over("label")
        bars = bars.sort(pl.col("label").cast(pl.String) == "(other)", descending_length, *keys)
    labels = bars["label"].unique(maintain_order=True).to_list()
    value_title = "Count" if value is None else f"{statistic.capitalize()} of {value.name}"
    ticks = {"tickMinStep": 1} if value is None else {}
    encoding = {
        "y": build_axis_channel("label", column.name, "nominal", scale={"domain": labels}),
        "x": build_axis_channel("value", value_title, stack=None, axis=ticks),
        **build_group_colour_encoding(groups),
    }
    band_height = 36 if len(labels) <= 8 else 20
    if groups is not None:
        # With no sort of its own, Vega-Lite would interpolate the group names into an expression.
        order = {"scale": encoding["color"]["scale"], "sort": "ascending"}
        encoding["yOffset"] = {"field": "group", **order}
        band_height = max(
            band_height, min(20 * groups.n_unique(), 600 // len(labels)), 6 * groups.n_unique()
        )
    return build_chart(
        f"{value_title} by {column.name}",
        bars,
        height=max(80, band_height * len(labels)),
        mark={"type": "bar", "tooltip": True},
        encoding=encoding,
        usermeta=describe_selection(groups=conditions, required=[value]),
    )
