"""Plots. Each has default columns, so it draws as soon as it is connected."""

from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Literal

import polars as pl

from thinkgraph.blocks.chart import Chart
from thinkgraph.blocks.columns import Kind
from thinkgraph.blocks.context import note
from thinkgraph.blocks.errors import BlockError
from thinkgraph.blocks.models.model import Model
from thinkgraph.blocks.params import Column, Columns, Range, Suffixes, WritePath
from thinkgraph.blocks.plots.bars import BarStatistic, build_bar_chart
from thinkgraph.blocks.plots.boundary import build_boundary_chart
from thinkgraph.blocks.plots.channels import is_continuous
from thinkgraph.blocks.plots.correlation import MAX_CORRELATION_COLUMNS, build_correlation_chart
from thinkgraph.blocks.plots.distributions import build_box_plot, build_histogram
from thinkgraph.blocks.plots.lines import build_line_chart
from thinkgraph.blocks.plots.scatter import build_scatter_plot
from thinkgraph.blocks.spec import block
from thinkgraph.blocks.table import Table


@block(group="Plots")
def histogram(
    table: Table,
    column: Column | None = None,
    by: Column | None = None,
    bins: Annotated[int, Range(2, 500)] = 30,
) -> Chart:
    """The distribution of a column: the number of rows in each bin.

    Args:
        column: The values, by default the first number column. Categories get a bar each.
        by: Draws one histogram for each value of this column, in its own colour.
        bins: The approximate number of bins. Their edges are round numbers.
    """
    values = _get_column_or_default(
        table, "column", column, ("number", "date", "category", "boolean")
    )
    if not is_continuous(values):
        return build_bar_chart(values, None, "sum", _get_optional_column(table, by))
    return build_histogram(values, _get_optional_column(table, by), bins)


@block(group="Plots")
def bar_chart(
    table: Table,
    column: Column | None = None,
    value: Column | None = None,
    statistic: BarStatistic = "mean",
    by: Column | None = None,
) -> Chart:
    """A bar for each value of a column: its count of rows, or a statistic of another column.

    Args:
        column: The bars' labels, by default the first category column.
        value: The numbers to aggregate. By default, rows are counted.
        statistic: How the values of a bar's rows are aggregated.
        by: Splits each bar by this column, in colours.
    """
    labels = _get_column_or_default(
        table, "column", column, ("category", "boolean", "text", "number")
    )
    return build_bar_chart(
        labels, _get_optional_column(table, value), statistic, _get_optional_column(table, by)
    )


@block(group="Plots")
def box_plot(table: Table, column: Column | None = None, by: Column | None = None) -> Chart:
    """The median, quartiles and outliers of a column, for each group.

    Whiskers extend to the furthest values within 1.5 interquartile ranges of the box.

    Args:
        column: The values, by default the first number column.
        by: Draws one box for each value of this column.
    """
    return build_box_plot(
        _get_column_or_default(table, "column", column, ("number",)),
        _get_optional_column(table, by),
    )


@block(group="Plots")
def scatter_plot(
    table: Table, x: Column | None = None, y: Column | None = None, color: Column | None = None
) -> Chart:
    """A point for each row. Above 5,000 rows, a grid that is shaded by each cell's row count.

    Args:
        x: The horizontal axis, by default the first number column.
        y: The vertical axis, by default the next.
        color: Colours the points by this column's categories or numbers.
    """
    x_column = _get_column_or_default(table, "x", x, ("number", "date"), [y, color])
    y_column = _get_column_or_default(table, "y", y, ("number", "date"), [x_column.name, color])
    return build_scatter_plot(x_column, y_column, _get_optional_column(table, color))


@block(group="Plots")
def line_chart(
    table: Table, x: Column | None = None, y: Columns = (), by: Column | None = None
) -> Chart:
    """Numbers as lines over time or any other column. Downsampling preserves peaks.

    Args:
        x: The horizontal axis, by default the first date column, or else the row number.
        y: The columns to draw, a line for each; by default the first number column.
        by: Draws one line for each value of this column.
    """
    if x is None and "date" not in table.kinds.values():
        x_column = pl.int_range(1, table.frame.height + 1, eager=True).alias("Row")
    else:
        x_column = _get_column_or_default(table, "x", x, ("date",))
    lines = [table.column(name) for name in dict.fromkeys(y)]
    lines = lines or [_get_column_or_default(table, "y", None, ("number",), [x_column.name, by])]
    return build_line_chart(x_column, lines, _get_optional_column(table, by))


@block(group="Plots")
def correlation(
    table: Table, columns: Columns = (), method: Literal["pearson", "spearman"] = "pearson"
) -> Chart:
    """The correlation of each pair of columns, from -1 to 1, over the rows that have both.

    Args:
        columns: Up to 50 number columns, by default all.
        method: Pearson measures linear relationships. Spearman is computed on ranks.
    """
    names = list(dict.fromkeys(columns)) or [n for n, k in table.kinds.items() if k == "number"]
    if len(names) < 2:
        raise BlockError("A correlation needs at least two number columns.")
    if len(names) > MAX_CORRELATION_COLUMNS:
        note(f"Only the first {MAX_CORRELATION_COLUMNS} of {len(names):,} columns are drawn.")
    frame = pl.DataFrame([table.column(name) for name in names[:MAX_CORRELATION_COLUMNS]])
    return build_correlation_chart(frame, use_ranks=method == "spearman")


@block(group="Plots")
def decision_boundary(
    model: Model, table: Table, x: Column | None = None, y: Column | None = None
) -> Chart:
    """A model's predictions over two columns, behind the table's rows.

    The model's other columns are fixed at their median or most frequent value.

    Args:
        x: The horizontal axis: a number column of the model, by default its first.
        y: The vertical axis, by default its next.
    """
    return build_boundary_chart(model, table, x, y)


@block(group="Export")
def save_chart(chart: Chart, path: Annotated[WritePath, Suffixes((".svg", ".png"))]) -> Path:
    """Write a chart as an image, on a white background.

    Args:
        path: The file, ending in .svg or .png.
    """
    chart.save(path)
    return path


def _get_optional_column(table: Table, name: str | None) -> pl.Series | None:
    return None if name is None else table.column(name)


def _get_column_or_default(
    table: Table,
    param_name: str,
    name: str | None,
    kinds: tuple[Kind, ...],
    excluded: Collection[str | None] = (),
) -> pl.Series:
    """Return the column `name`, or the first one not `excluded`, preferring earlier `kinds`."""
    if name is not None:
        return table.column(name)
    candidates = {column: kind for column, kind in table.kinds.items() if column not in excluded}
    for preferred_kind in kinds:
        for column in (column for column, kind in candidates.items() if kind == preferred_kind):
            return table.column(column)
    raise BlockError(f'The table has no {kinds[0]} column left for "{param_name}".')
