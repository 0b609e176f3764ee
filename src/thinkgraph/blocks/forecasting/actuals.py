"""The values that a backtest scores, where a filter on the target dropped rows."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from thinkgraph.blocks.errors import BlockError
from thinkgraph.blocks.table import Table
from thinkgraph.blocks.transforms.lineage import Roots, RowHistory
from thinkgraph.blocks.transforms.replay import plan_replay
from thinkgraph.blocks.validation.restoration import restore_rows


class RestoredRows(NamedTuple):
    """Rows that are scored, but are not part of the history."""

    frame: pl.DataFrame
    replaces_kept_rows: bool
    """Whether they are scored in place of the table's rows, and not in addition to them."""


def restore_actuals(table: Table, target: str, keys: Sequence[str]) -> RestoredRows | None:
    """Return the rows to score as if no filter on `target` had applied, or None if it has none.

    Args:
        table: The history.
        target: The column to forecast.
        keys: The time and group columns.

    Raises:
        BlockError: The filter precedes blocks that cannot be repeated without it.
    """
    roots, aggregation = table.origins[target].roots, table.aggregation
    if _has_unreachable_filter(aggregation.source if aggregation else table, roots):
        raise BlockError(
            f'a filter on "{target}" dropped rows before they were combined more than once, so '
            'the backtest cannot score them. Combine rows with "aggregate" instead of group_rows, '
            "or wire the filter last."
        )
    dropped = _find_dropped_rows(table, target)
    source_rows = None
    if aggregation:
        source = aggregation.source
        names = [name for name in aggregation.columns if source.origins[name].roots & roots]
        source_rows = _find_dropped_rows(source, names[0]) if names else None
    if aggregation is None or source_rows is None:
        return RestoredRows(dropped.frame, False) if dropped else None
    rows = pl.concat([source.frame, source_rows.frame], how="diagonal_relaxed")
    groups = aggregation.function(Table(rows)).frame
    present = pl.concat([each.raw[aggregation.keys] for each in (table, dropped) if each])
    if present.height < aggregation.group_count:
        # A later block selected some of the groups.
        groups = groups.join(present, aggregation.keys, "semi", nulls_equal=True)
    return RestoredRows(plan_replay([target, *keys], table.steps).compute_columns(groups), True)


def _has_unreachable_filter(node: Table | RowHistory, roots: Roots) -> bool:
    """Whether a filter on `roots` precedes the start of the row history, as one before a group."""
    if isinstance(node, RowHistory):
        return any(_has_unreachable_filter(each, roots) for each in node.operation.inputs)
    if node.history:
        return _has_unreachable_filter(node.history, roots)
    return any(selection.roots & roots for selection in node.selections)


def _find_dropped_rows(table: Table, target: str) -> Table | None:
    origin = table.origins[target]
    restoration = restore_rows(table, target, plan_replay([target], table.steps), origin, False)
    return restoration.table if restoration and restoration.table.row_ids.height else None
