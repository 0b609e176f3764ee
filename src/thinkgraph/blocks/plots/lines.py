"""Line charts."""

import polars as pl

from thinkgraph.blocks.chart import Chart, build_axis_channel, build_chart
from thinkgraph.blocks.context import note
from thinkgraph.blocks.errors import BlockError
from thinkgraph.blocks.plots.channels import (
    MAX_COLOURS,
    build_column_axis,
    build_group_colour_encoding,
    compute_bin_index,
    compute_extent,
    label_groups,
    select_complete_rows,
    to_axis_values,
)

LINE_BIN_COUNT = 400


def build_line_chart(x: pl.Series, ys: list[pl.Series], by: pl.Series | None) -> Chart:
    """Return a chart with a line over `x` for each column in `ys`, or for each group in `by`.

    Raises:
        BlockError: There are several `ys` with `by`, more than `MAX_COLOURS`, or a column is not a
            number or date column.
    """
    if by is not None and len(ys) > 1:
        raise BlockError('Lines are coloured by group or by column: choose one "y", or no "by".')
    if len(ys) > MAX_COLOURS:
        raise BlockError(f'"y" names {len(ys)} columns, but at most {MAX_COLOURS} can be drawn.')
    x_values = to_axis_values(x)
    if by is None:
        names = pl.Enum([y.name for y in ys])
        lines = [
            select_complete_rows(x=x_values, y=to_axis_values(y)).with_columns(
                group=pl.lit(y.name, names)
            )
            for y in ys
        ]
    else:
        groups = label_groups(by, MAX_COLOURS)
        lines = select_complete_rows(
            x=x_values, y=to_axis_values(ys[0]), group=groups
        ).partition_by("group")
    points = pl.concat(_downsample_line(line, x.name) for line in lines).sort("group", "x")
    legend = points["group"].alias("" if by is None else by.name)
    return build_chart(
        f"{', '.join(y.name for y in ys)} over {x.name}",
        points,
        mark={"type": "line", "strokeWidth": 1.5, "point": points.height <= 100, "tooltip": True},
        encoding={
            "x": build_column_axis("x", x),
            "y": build_column_axis("y", ys[0]) if len(ys) == 1 else build_axis_channel("y", None),
            **build_group_colour_encoding(legend if by is not None or len(ys) > 1 else None),
        },
    )


def _downsample_line(line: pl.DataFrame, x_name: str) -> pl.DataFrame:
    """Return one point for each x. A long line keeps its endpoints and each bin's extrema."""
    points = line
    if line["x"].n_unique() < line.height:
        note(f'Rows with the same "{x_name}" are drawn as their mean.')
        points = line.group_by("x", maintain_order=True).agg(pl.mean("y"), pl.first("group"))
    if points.height <= 2 * LINE_BIN_COUNT:
        return points
    row = pl.col("row")
    extrema = (
        points.with_row_index("row")
        .group_by(
            compute_bin_index("x", *compute_extent(points["x"]), LINE_BIN_COUNT),
            maintain_order=True,
        )
        .agg(minimum=row.get(pl.col("y").arg_min()), maximum=row.get(pl.col("y").arg_max()))
    )
    ends = {points["x"].arg_min() or 0, points["x"].arg_max() or 0}
    return points[sorted({*ends, *extrema["minimum"], *extrema["maximum"]})]
