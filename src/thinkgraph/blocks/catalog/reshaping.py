"""Tables with new rows: joined, stacked, grouped or pivoted."""

from collections.abc import Sequence
from typing import Annotated

from thinkgraph.blocks.columns import format_names
from thinkgraph.blocks.context import note
from thinkgraph.blocks.errors import BlockError
from thinkgraph.blocks.params import Column, Columns, ColumnsOf
from thinkgraph.blocks.spec import block
from thinkgraph.blocks.table import Table
from thinkgraph.blocks.transforms.tabular.combining import JoinType, concatenate_tables, join_frames
from thinkgraph.blocks.transforms.tabular.grouping import build_grouped_table, build_pivot_table
from thinkgraph.blocks.transforms.tabular.statistics import Statistic


@block(group="Tables")
def join(
    left: Table,
    right: Table,
    on: Columns = (),
    right_on: Annotated[Columns, ColumnsOf("right")] = (),
    how: JoinType = "left",
) -> Table:
    """Add the columns of the right table to the matching rows of the left one.

    Args:
        on: The columns whose values must match. By default, those that both tables have.
        right_on: The same columns in the right table, if their names differ there.
        how: Keep every row of the left table, only rows with a match, or all rows of both.
    """
    if not on:
        on = [name for name in left.origins if name in right.origins]
        if not on or right_on:
            raise BlockError(
                'Set "on" to the columns to match, and "right_on" if their names differ.'
            )
        note(f"Rows are matched by {format_names(on)}.")
    on = list(dict.fromkeys(on))
    table, notes = join_frames(left, right, on, right_on or on, how)
    for text in notes:
        note(text)
    return table


@block(group="Tables")
def stack(tables: list[Table]) -> Table:
    """Put tables one below another, with their columns matched by name."""
    names = dict.fromkeys(name for table in tables for name in table.origins)
    if partial := [name for name in names if any(name not in table.origins for table in tables)]:
        note(f"Not every table has {format_names(partial)}, so those have missing values.")
    return concatenate_tables(tables)


@block(group="Tables")
def group_rows(
    table: Table, by: Columns = (), columns: Columns = (), statistics: Sequence[str] = ("mean",)
) -> Table:
    """One row for each group, with its number of rows and statistics of its columns.

    Args:
        by: The columns whose values make the groups. With none, the table is one group.
        columns: The columns to aggregate. By default, all other columns of numbers.
        statistics: Any of mean, median, sum, min, max, std, count, distinct and first.
    """
    numbers = [name for name, kind in table.kinds.items() if kind == "number" and name not in by]
    return build_grouped_table(table, list(dict.fromkeys(by)), columns or numbers, statistics)


@block(group="Tables")
def pivot(
    table: Table,
    rows: Columns,
    columns: Column,
    values: Column | None = None,
    statistic: Statistic = "mean",
) -> Table:
    """Spread one column's values across the top, with a statistic in each cell.

    Args:
        rows: The columns whose values make the rows.
        columns: The column whose values become the new columns.
        values: The column to aggregate. By default, the cells count rows.
        statistic: How the values of a cell are aggregated.
    """
    if not rows:
        raise BlockError('"rows" must name a column.')
    return build_pivot_table(table, list(dict.fromkeys(rows)), columns, values, statistic)
