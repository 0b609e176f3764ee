"""Choose and order a table's rows. A model repeats none of this on new rows."""

from typing import Annotated

import numpy as np
import polars as pl

from thinkgraph.blocks.columns import get_column_kind
from thinkgraph.blocks.context import note
from thinkgraph.blocks.errors import BlockError
from thinkgraph.blocks.params import Columns, Range, Seed, Text
from thinkgraph.blocks.spec import block
from thinkgraph.blocks.table import Table
from thinkgraph.blocks.transforms.tabular.formulas import (
    bind_formula,
    evaluate_formula,
    require_no_overflow,
)
from thinkgraph.blocks.transforms.tabular.sql import parse_sql_expression
from thinkgraph.table_io.messages import format_count


@block(group="Tables")
def filter_rows(table: Table, condition: Text) -> Table:
    """Keep the rows that meet an SQL condition, such as `age >= 18 and town = 'Leeds'`.

    Args:
        condition: Text goes in 'single quotes', and a name with spaces in "double quotes".
    """
    sql = bind_formula(condition, table.frame.schema)
    require_no_overflow(table.frame, sql)
    expression = parse_sql_expression(sql)
    met = evaluate_formula(table.frame, expression)
    if met.dtype != pl.Boolean:
        raise BlockError(f"The condition gives a {get_column_kind(met.dtype)}, not true or false.")
    if unknown := met.null_count():
        note(
            f"Left out {format_count(unknown, 'row')} in which the condition meets a missing value."
        )
    return table.filter(expression, "filter_rows", met)


@block(group="Tables")
def sort_rows(table: Table, by: Columns, descending: bool = False) -> Table:
    """Order the rows. Equal rows keep their order, and missing values come last.

    Args:
        by: The columns to sort by. Later ones break ties.
        descending: Whether the largest comes first.
    """
    if not by:
        raise BlockError('"by" must name a column.')
    return table.sort(by, descending, "sort_rows")


@block(group="Tables")
def sample_rows(
    table: Table,
    rows: Annotated[int, Range(1)] = 1000,
    fraction: Annotated[float, Range(0, 1)] | None = None,
    shuffle: bool = False,
    seed: Seed = 0,
) -> Table:
    """Draw rows at random, each at most once.

    Args:
        rows: How many, or all if the table has fewer.
        fraction: A share of the table, in place of a number of rows.
        shuffle: Whether they come in random order, not in the table's.
        seed: The same seed draws the same rows.
    """
    height = table.frame.height
    count = min(rows, height) if fraction is None else round(fraction * height)
    indices = np.random.default_rng(seed).choice(height, count, replace=False).astype(np.uint32)
    return table.take(pl.Series(indices if shuffle else np.sort(indices)), "sample_rows")


@block(group="Tables")
def remove_duplicates(table: Table, columns: Columns = ()) -> Table:
    """Keep only the first of each set of duplicate rows.

    Args:
        columns: The columns in which they must agree. By default, all.
    """
    result = table.deduplicate(list(dict.fromkeys(columns or table.origins)), "remove_duplicates")
    row_count = table.row_ids.height
    note(f"Removed {row_count - result.row_ids.height:,} of {row_count:,} rows.")
    return result
