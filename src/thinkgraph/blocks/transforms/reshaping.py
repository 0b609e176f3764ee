"""Lineage for tables whose rows are not those of one raw table. Each starts with no steps."""

from collections.abc import Mapping, Sequence

import polars as pl

from thinkgraph.blocks.table import Table
from thinkgraph.blocks.transforms.lineage import (
    Origin,
    Selection,
    derive_output_origins,
    freeze_origin,
    merge_origins,
)
from thinkgraph.blocks.transforms.replay import plan_replay

RESAMPLED = "resampled"
"""The condition of a `Selection` that stands for stacking differently filtered rows."""


def build_reshaped_table(
    table: Table,
    frame: pl.DataFrame,
    by: str,
    sources: Mapping[str, Sequence[str]],
    pivot_columns: Sequence[str] = (),
) -> Table:
    """Return a table of new rows that are computed from those of `table`, as by grouping.

    Args:
        table: The input.
        frame: The result.
        by: The block's name.
        sources: For each column of `frame`, the columns that it is computed from.
        pivot_columns: Columns that share no cell with each other.
    """
    origins = derive_output_origins(table.origins, sources)
    # After resampling, the size and the contents of a group reveal what its rows were resampled by.
    resampled = {
        Selection(by, each.roots) for each in table.selections if each.condition == RESAMPLED
    }
    for name, origin in origins.items():
        if list(sources[name]) != [name]:
            origins[name] = origin._replace(selections=origin.selections | resampled)
    for name in pivot_columns:
        origins[name] = origins[name]._replace(pivot_columns=frozenset({name}))
    return _build_raw_table(frame, by, [table], origins)


def build_stacked_table(tables: Sequence[Table], frame: pl.DataFrame, by: str = "stack") -> Table:
    """Return a table of `frame`, which holds the rows of `tables` one after another.

    A column that differently filtered inputs compute differently tells which filter a row passed,
    so it counts as computed from the filters' columns.
    """
    selections = [table.selections for table in tables]
    differing = frozenset.union(*selections) - frozenset.intersection(*selections)
    filter_origins = [Origin(each.roots, is_derived=True) for each in differing]
    origins = {}
    for name in frame.columns:
        present = [table for table in tables if name in table.origins]
        sources = [table.origins[name] for table in present]
        if differing:
            plans = [list(plan_replay([name], table.steps).steps.values()) for table in present]
            if len(present) < len(tables) or any(plan != plans[0] for plan in plans):
                sources += filter_origins
        origins[name] = merge_origins(sources)
    result = _build_raw_table(frame, by, tables, origins)
    result.row_ids = pl.concat([table.row_ids for table in tables], how="diagonal")
    result.selections |= {Selection(RESAMPLED, each.roots) for each in differing}
    result.record_operation("stack", tables)
    return result


def build_joined_table(
    left: Table,
    right: Table,
    frame: pl.DataFrame,
    rows: tuple[pl.Series, pl.Series],
    right_names: Mapping[str, str],
    by: str = "join",
) -> Table:
    """Return a table of `frame`, whose rows pair those of two tables.

    Args:
        left: The source of every column that `right_names` does not list.
        right: The other table.
        frame: The result.
        rows: Each row's index in the left and in the right table; null where it has none.
        right_names: For each column of `frame` from the right table, its name there.
        by: The block's name.
    """

    def get_origin(table: Table, other: Table, name: str) -> Origin:
        # The width tells this join from a later one, which may have the same filter on its left.
        own = table.selections - other.selections
        marked = {Selection(f"{each.condition} {frame.width}", each.roots) for each in own}
        origin = table.origins[name]
        return origin._replace(selections=origin.selections | marked)

    origins = {
        name: get_origin(right, left, right_names[name])
        if name in right_names
        else get_origin(left, right, name)
        for name in frame.columns
    }
    result = _build_raw_table(frame, by, [right, left], origins)
    left_ids = left.row_ids.select(pl.all().gather(rows[0]))
    right_ids = right.row_ids.select(pl.all().gather(rows[1]))
    result.row_ids = left_ids.hstack(right_ids.drop(left_ids.columns, strict=False))
    return result


def _build_raw_table(
    frame: pl.DataFrame, by: str, parents: Sequence[Table], origins: Mapping[str, Origin]
) -> Table:
    rules = {
        name: rule
        for parent in parents
        for name, rule in parent.rules.items()
        if name in origins
        and (raw_origin := parent.raw_origins.get(name))
        and raw_origin == parent.origins.get(name)
        and raw_origin.roots <= origins[name].roots
    }
    table = Table(frame, rules)
    for name, origin in origins.items():
        table.origins[name] = freeze_origin(origin, by)
    table.learned_filters = tuple(each for parent in parents for each in parent.learned_filters)
    table.selections = frozenset().union(*(parent.selections for parent in parents))
    table.source_tokens = frozenset().union(*(parent.source_tokens for parent in parents))
    return table
