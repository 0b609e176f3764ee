"""Scatter plots: a point for each row, or a 2D histogram where points would overlap."""

import polars as pl

from thinkgraph.blocks.chart import Chart, VegaSpec, build_chart, build_legend_channel
from thinkgraph.blocks.context import note
from thinkgraph.blocks.plots.channels import (
    MAX_COLOURS,
    build_column_axis,
    build_group_colour_encoding,
    compute_bin_index,
    compute_extent,
    is_continuous,
    is_date_column,
    label_groups,
    select_complete_rows,
    to_axis_values,
)
from thinkgraph.blocks.plots.selection import describe_selection

MAX_POINTS = 5_000
GRID_COLUMNS, GRID_ROWS = 88, 56
SEQUENTIAL_COLOUR_SCALE = {"scheme": {"name": "viridis", "extent": [0.15, 0.95]}}
"""Viridis without its two ends, which lack contrast in the dark and the light theme."""


def build_scatter_plot(x: pl.Series, y: pl.Series, color: pl.Series | None) -> Chart:
    """Return a plot of `y` against `x`, coloured by the groups or values of `color`.

    Raises:
        BlockError: `x` or `y` is not a number or date column, or no row is complete.
    """
    colour_values, groups, colours = None, None, {}
    if color is not None and is_continuous(color) and color.n_unique() > MAX_COLOURS:
        colour_values, colours = to_axis_values(color), _build_continuous_colours(color)
    elif color is not None:
        groups = label_groups(color, MAX_COLOURS)
        colours = build_group_colour_encoding(groups)
    rows = select_complete_rows(
        x=to_axis_values(x), y=to_axis_values(y), group=groups, value=colour_values
    )
    title = f"{y.name} vs. {x.name}"
    encoding = {"x": build_column_axis("x", x), "y": build_column_axis("y", y), **colours}
    usermeta = describe_selection({"x": x, "y": y}, required=[colour_values])
    if rows.height <= MAX_POINTS:
        if groups is not None:  # Later points are drawn on top, so rare groups go last.
            rows = rows.sort(pl.len().over("group"), descending=True, maintain_order=True)
        size, opacity = (40, 0.8) if rows.height <= 1_000 else (14, 0.6)
        point_mark = {"type": "circle", "size": size, "opacity": opacity, "tooltip": True}
        return build_chart(title, rows, mark=point_mark, encoding=encoding, usermeta=usermeta)
    note(f"All {rows.height:,} rows are binned on a grid: opacity shows a cell's count.")
    if groups is not None:
        note(f'A cell shows the "{groups.name}" that has the largest share of its rows there.')
    elif color is not None:
        note(f'A cell shows its mean "{color.name}".')
    cells = _aggregate_grid(rows)
    opacity_scale = {"type": "sqrt", "range": [0.2, 1], "domain": [1, max(2, *cells["rows"])]}
    encoding |= {
        "x2": {"field": "x2"},
        "y2": {"field": "y2"},
        "color": colours.get("color", {"datum": "rows", "legend": None}),
        "opacity": {
            "field": "rows",
            "type": "quantitative",
            "scale": opacity_scale,
            "legend": None,
        },
    }
    cell_mark = {"type": "rect", "tooltip": True}
    return build_chart(title, cells, mark=cell_mark, encoding=encoding, usermeta=usermeta)


def _build_continuous_colours(column: pl.Series) -> VegaSpec:
    """Return the colour encoding of the field "value", which has the values of `column`."""
    kind = "temporal" if is_date_column(column) else "quantitative"
    return {
        "color": build_legend_channel("value", column.name, kind, scale=SEQUENTIAL_COLOUR_SCALE)
    }


def _aggregate_grid(rows: pl.DataFrame) -> pl.DataFrame:
    """Return each non-empty cell's corners, row count, and mean value or dominant group."""
    (left, right), (bottom, top) = compute_extent(rows["x"]), compute_extent(rows["y"])
    binned = rows.with_columns(
        x=compute_bin_index("x", left, right, GRID_COLUMNS),
        y=compute_bin_index("y", bottom, top, GRID_ROWS),
    )
    if "group" in rows.columns:
        counts = binned.group_by("x", "y", "group").len("rows")
        # By its count instead of its share, a rare group would never be shown.
        share = pl.col("rows") / pl.sum("rows").over("group")
        cells = (
            counts.sort(share, "group", descending=[True, False])
            .group_by("x", "y")
            .agg(pl.first("group"), pl.sum("rows"))
        )
    else:
        cells = binned.group_by("x", "y", maintain_order=True).agg(pl.all().mean(), rows=pl.len())
    width, height = (right - left) / GRID_COLUMNS, (top - bottom) / GRID_ROWS
    return cells.sort("x", "y").with_columns(
        x=left + pl.col("x") * width,
        x2=left + (pl.col("x") + 1) * width,
        y=bottom + pl.col("y") * height,
        y2=bottom + (pl.col("y") + 1) * height,
    )
