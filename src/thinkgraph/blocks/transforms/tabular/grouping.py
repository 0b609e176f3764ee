"""Grouping and pivoting."""

from collections.abc import Sequence
from functools import partial

import polars as pl

from thinkgraph.blocks.columns import make_unique_name
from thinkgraph.blocks.errors import BlockError
from thinkgraph.blocks.table import Table
from thinkgraph.blocks.transforms.lineage import Aggregation
from thinkgraph.blocks.transforms.reshaping import build_reshaped_table
from thinkgraph.blocks.transforms.tabular.statistics import (
    aggregate_groups,
    build_statistic_expression,
)
from thinkgraph.table_io.parsing import format_column

MAX_PIVOT_COLUMNS = 2_000
MAX_PIVOT_CELLS = 200_000_000


def build_grouped_table(
    table: Table, by: Sequence[str], columns: Sequence[str], statistics: Sequence[str]
) -> Table:
    """Return a row for each group of `by`, with its size and the `statistics` of `columns`.

    Raises:
        BlockError: If a column or a statistic is unknown, or they do not suit each other.
    """
    sources = {name: [table.column(name).name] for name in by}
    count = make_unique_name("rows", sources)
    expressions, sources[count] = {count: pl.len().cast(pl.Int64)}, []
    for column in columns:
        for statistic in statistics:
            name = make_unique_name(f"{column}_{statistic}", sources)
            expressions[name], sources[name] = (
                build_statistic_expression(table.column(column), statistic),
                [column],
            )
    frame = _aggregate_sorted(table.frame, by, expressions)
    result = build_reshaped_table(table, frame, "group_rows", sources)
    if table.selections:
        function = partial(build_grouped_table, by=by, columns=columns, statistics=statistics)
        result.aggregation = Aggregation(table, function, list(by), list(columns), frame.height)
    return result


def build_pivot_table(
    table: Table, rows: Sequence[str], columns: str, values: str | None, statistic: str
) -> Table:
    """Return the pivot table. The arguments are those of the `pivot` block.

    Raises:
        BlockError: If a column is unknown, or the result exceeds the limits on its size.
    """
    sources = {name: [table.column(name).name] for name in rows}
    if table.column(columns).name in rows:
        raise BlockError(f'"{columns}" cannot give both the rows and the columns.')
    value = (
        build_statistic_expression(table.column(values), statistic)
        if values
        else pl.len().cast(pl.Int64)
    )
    long = _aggregate_sorted(table.frame, [*rows, columns], {"\0value": value})
    keys = long[columns].unique().sort(nulls_last=True)
    cell_count = len(keys) * long.select(rows).n_unique()
    if len(keys) > MAX_PIVOT_COLUMNS or cell_count > MAX_PIVOT_CELLS:
        raise BlockError(
            f'"{columns}" has {len(keys):,} different values, which would make {cell_count:,} '
            f"cells. A pivot makes at most {MAX_PIVOT_COLUMNS:,} columns and "
            f"{MAX_PIVOT_CELLS:,} cells."
        )
    for label in format_column(keys).fill_null("missing"):
        is_pattern = label in ("", "*") or label.startswith("^")
        name = make_unique_name(f"{columns}_{label}" if is_pattern else label, sources)
        sources[name] = [columns, values] if values else [columns]
    names = list(sources)[len(rows) :]
    labelled = long.with_columns(
        pl.col(columns).replace_strict(keys, names, return_dtype=pl.String)
    )
    wide = labelled.pivot(columns, on_columns=names, index=list(rows), values="\0value")
    if not values or statistic in ("count", "distinct"):
        wide = wide.with_columns(pl.col(names).fill_null(0))
    wide = wide.sort(rows, nulls_last=True)
    result = build_reshaped_table(table, wide, "pivot", sources, pivot_columns=names)
    if table.selections and values:
        function = partial(
            build_pivot_table, rows=rows, columns=columns, values=values, statistic=statistic
        )
        result.aggregation = Aggregation(table, function, list(rows), [values], wide.height)
    return result


def _aggregate_sorted(
    frame: pl.DataFrame, by: Sequence[str], expressions: dict[str, pl.Expr]
) -> pl.DataFrame:
    named = [expression.alias(name) for name, expression in expressions.items()]
    groups = aggregate_groups(frame, [pl.col(name) for name in by], *named)
    return groups.sort(by, nulls_last=True) if by else groups
