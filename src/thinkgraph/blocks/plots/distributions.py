"""Histograms and box plots."""

import math

import polars as pl

from thinkgraph.blocks.chart import (
    REFERENCE_LINE_COLOUR,
    Chart,
    build_axis_channel,
    build_chart,
    build_inline_data,
)
from thinkgraph.blocks.plots.channels import (
    MAX_BANDS,
    MAX_COLOURS,
    build_column_axis,
    build_group_colour_encoding,
    compute_bin_index,
    compute_extent,
    is_date_column,
    label_groups,
    select_complete_rows,
    to_axis_values,
)
from thinkgraph.blocks.plots.selection import describe_selection

OUTLIER_BIN_COUNT = 150
TIME_UNITS_MS = (86_400_000, 3_600_000, 60_000, 1_000, 1)
"""A day, an hour, a minute, a second and a millisecond."""


def build_histogram(column: pl.Series, by: pl.Series | None, bins: int) -> Chart:
    """Return a histogram of `column` with about `bins` bins, overlaid for each group in `by`.

    Raises:
        BlockError: `column` is not a number or date column, or has only missing values.
    """
    groups = None if by is None else label_groups(by, MAX_COLOURS)
    rows = select_complete_rows(x=to_axis_values(column), group=groups)
    compute_bins = _compute_time_bins if is_date_column(column) else _compute_number_bins
    low, width, bin_count = compute_bins(rows["x"], bins)
    keys = [*rows.columns[1:], "bin"]
    counts = (
        rows.with_columns(bin=compute_bin_index("x", low, low + bin_count * width, bin_count))
        .group_by(keys)
        .len("rows")
        .sort(keys)
        .with_columns(start=low + pl.col("bin") * width, end=low + (pl.col("bin") + 1) * width)
    )
    return build_chart(
        f"Distribution of {column.name}",
        counts.drop("bin"),
        usermeta=describe_selection({"x": column}, is_binned=True),
        mark={
            "type": "rect",
            "tooltip": True,
            "x2Offset": -0.5,
            "opacity": 1 if by is None else 0.6,
        },
        encoding={
            "x": build_column_axis("start", column),
            "x2": {"field": "end"},
            "y": build_axis_channel("rows", "Count", axis={"tickMinStep": 1}),
            "y2": {"datum": 0},
            **(build_group_colour_encoding(groups) or {"color": {"datum": "rows", "legend": None}}),
        },
    )


def _compute_number_bins(values: pl.Series, target_count: int) -> tuple[float, float, int]:
    """Return the first edge, width and count of about `target_count` bins with round edges."""
    low, high = compute_extent(values)
    target_width = (high - low) / target_count
    if target_width <= 1 and (values.floor() == values).all():
        # One bin is centred on each integer, so that no bin between two integers is empty.
        return math.ceil(low) - 0.5, 1, math.floor(high) - math.ceil(low) + 1
    magnitude = 10.0 ** math.floor(math.log10(target_width))
    width = magnitude * min(
        (1, 2, 5, 10), key=lambda step: abs(math.log(step * magnitude / target_width))
    )
    start = math.floor(low / width + 1e-9) * width
    return start, width, math.floor((high - start) / width + 1e-9) + 1


def _compute_time_bins(times: pl.Series, target_count: int) -> tuple[float, float, int]:
    """As `_compute_number_bins`, in whole days, hours, minutes or seconds."""
    low, high = compute_extent(times)
    target_width = (high - low) / target_count
    unit = next(unit for unit in TIME_UNITS_MS if unit <= target_width or (times % unit == 0).all())
    start, width = low // unit * unit, max(1, round(target_width / unit)) * unit
    return start, width, int((high - start) // width) + 1


def build_box_plot(column: pl.Series, by: pl.Series | None) -> Chart:
    """Return a box plot of `column`, with one box for each group in `by`.

    Raises:
        BlockError: `column` is not a number or date column, or has only missing values.
    """
    single_group = pl.repeat("all rows", len(column), dtype=pl.Enum(["all rows"]), eager=True)
    groups = single_group if by is None else label_groups(by, MAX_BANDS)
    rows = select_complete_rows(value=to_axis_values(column), group=groups)
    boxes, outliers = zip(*map(_compute_box, rows.partition_by("group")), strict=True)
    ordered = pl.concat(boxes).sort("group")
    order = {"domain": ordered["group"].to_list()}
    colour = {"field": "group", "scale": order, "legend": None}

    def build_range_layer(
        mark: dict[str, object], start: str, end: str
    ) -> dict[str, dict[str, object]]:
        x = build_column_axis(start, column)
        return {"mark": mark, "encoding": {"x": x, "x2": {"field": end}}}

    box = build_range_layer(
        {"type": "bar", "size": 20, "opacity": 0.55, "tooltip": {"content": "data"}}, "q1", "q3"
    )
    box["encoding"]["color"] = colour
    return build_chart(
        column.name if by is None else f"{column.name} by {by.name}",
        ordered,
        height=max(100, ordered.height * (48 if ordered.height <= 8 else 26)),
        encoding={"y": build_axis_channel("group", None, "nominal", scale=order)},
        layer=[
            build_range_layer({"type": "rule", "color": REFERENCE_LINE_COLOUR}, "low", "q1"),
            build_range_layer({"type": "rule", "color": REFERENCE_LINE_COLOUR}, "q3", "high"),
            box,
            {
                "mark": {"type": "tick", "size": 20, "thickness": 3, "opacity": 1},
                "encoding": {"x": build_column_axis("median", column), "color": colour},
            },
            {
                "data": build_inline_data(pl.concat(outliers)),
                "mark": {"type": "point", "size": 20, "strokeWidth": 1, "tooltip": True},
                "encoding": {"x": build_column_axis("value", column), "color": colour},
            },
        ],
    )


def _compute_box(rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return one group's quartiles and Tukey whiskers, and its outliers that do not overlap."""
    value = pl.col("value")
    q1, median, q3 = rows.select(value.quantile([0.25, 0.5, 0.75], "linear")).item()
    is_inlier = value.is_between(q1 - 1.5 * (q3 - q1), q3 + 1.5 * (q3 - q1))
    box = rows.select(
        group=pl.first("group"),
        rows=pl.len(),
        low=value.filter(is_inlier).min(),
        q1=q1,
        median=median,
        q3=q3,
        high=value.filter(is_inlier).max(),
    )
    bin_index = compute_bin_index("value", *compute_extent(rows["value"]), OUTLIER_BIN_COUNT)
    outliers = rows.filter(~is_inlier).sort((value - median).abs(), value, descending=True)
    return box, outliers.filter(bin_index.is_first_distinct())
