"""Restores the rows that a filter on the target dropped, so that test rows are not chosen by it.

The table's row operations are repeated without those filters. The rows that this adds are tested
on, but never trained on.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from thinkgraph.blocks.context import note
from thinkgraph.blocks.models.problem import select_target_row_ids
from thinkgraph.blocks.table import SPLIT_PREFIX, Table
from thinkgraph.blocks.transforms.base import AnyTransform, FittableTransform, Transform
from thinkgraph.blocks.transforms.lineage import Origin, Roots, RowHistory, Selection
from thinkgraph.blocks.transforms.matrix import Array
from thinkgraph.blocks.transforms.pipeline import fit_supervised_transform
from thinkgraph.blocks.transforms.replay import ReplayPlan
from thinkgraph.blocks.transforms.tabular.combining import concatenate_tables, join_frames
from thinkgraph.blocks.validation.folds import get_unfitted_column, rank_times
from thinkgraph.table_io.messages import format_count

MAX_CLASS_CODES = 20


class Restoration(NamedTuple):
    """What turns a table that was filtered by its target into a fair set of test rows."""

    table: Table
    """The rows to add."""
    is_first_copy: Array
    """For each row of the filtered table, False if oversampling added it."""


def restore_rows(
    table: Table, target: str, plan: ReplayPlan, origin: Origin, is_classification: bool
) -> Restoration | None:
    """Return the rows that filters on `target` dropped from `table`, or None if it has none.

    Args:
        table: The table to be scored.
        target: The target's name.
        plan: How to compute the target from raw rows.
        origin: The target's origin.
        is_classification: Whether the target holds classes.
    """
    if table.history is None or not _uses_roots(table.selections, origin.roots):
        return None
    unfiltered = _replay_history(table.history, origin.roots)
    present, candidates = (_hash_target_ids(each, origin) for each in (table, unfiltered))
    is_new = ~candidates.is_in(present.implode()) & _hash_ids(unfiltered).is_first_distinct()
    dropped = unfiltered.take(is_new)
    if dropped.row_ids.height:
        dropped = dropped.take(_find_scorable_rows(table, dropped, target, plan, is_classification))
    if row_count := dropped.row_ids.height:
        note(
            f'A filter on the target "{target}" applies to training rows only: the '
            f"{format_count(row_count, 'row')} that it dropped are scored too."
        )
    return Restoration(dropped, _hash_ids(table).is_first_distinct().to_numpy())


def _find_scorable_rows(
    kept: Table, dropped: Table, target: str, plan: ReplayPlan, is_classification: bool
) -> pl.Series:
    """Dropping missing targets, whole classes or one placeholder value defines the problem."""
    kept_raw, dropped_raw = kept.raw, dropped.raw
    kept_values, values = (plan.compute_columns(raw)[target] for raw in (kept_raw, dropped_raw))
    is_scorable = (
        values.is_finite().fill_null(False) if values.dtype.is_float() else values.is_not_null()
    )
    columns = [(kept_raw[name], dropped_raw[name]) for name in plan.inputs]
    for kept_column, column in [*columns, (kept_values, values)]:
        if column.dtype.is_temporal():
            continue
        has_codes = is_classification and kept_column.n_unique() <= MAX_CLASS_CODES
        if has_codes or not column.dtype.is_numeric():
            is_scorable &= column.is_in(kept_column.unique().implode(), nulls_equal=True)
    values = values.filter(is_scorable)
    if (
        not is_classification
        and len(values) > 1
        and values.n_unique() == 1
        and values[0] not in kept_values
    ):
        return is_scorable & False
    return is_scorable


def _uses_roots(selections: frozenset[Selection], roots: Roots) -> bool:
    return any(selection.roots & roots for selection in selections)


def _hash_ids(table: Table) -> pl.Series:
    return table.source_row_ids.hash_rows()


def _hash_target_ids(table: Table, origin: Origin) -> pl.Series:
    ids = select_target_row_ids(table, origin)
    return ids.select(name for name in ids.columns if not name.startswith(SPLIT_PREFIX)).hash_rows()


def _replay_history(history: RowHistory | Table, target_roots: Roots) -> Table:
    if isinstance(history, Table):
        return history
    name, input_histories, arguments = history.operation
    inputs = [_replay_history(each, target_roots) for each in input_histories]
    match name:
        case "filter":
            table = _replay_filter(inputs[0], arguments[0], target_roots)
        case "take":
            table = _replay_take(inputs[0], *arguments)
        case "deduplicate":
            selection, *ids = arguments
            table = inputs[0] if selection.roots & target_roots else _replay_take(inputs[0], *ids)
        case "stack":
            table = concatenate_tables(inputs)
        case "join":
            on, right_on, how, right_selections = arguments
            # An inner join with rows that were filtered by the target is such a filter itself.
            is_filter = how == "inner" and _uses_roots(right_selections, target_roots)
            table, _ = join_frames(inputs[0], inputs[1], on, right_on, "left" if is_filter else how)
    for step in history.steps:
        table = _replay_step(table, step)
    return table


def _replay_filter(
    table: Table, terms: Sequence[tuple[pl.Expr, Selection]], target_roots: Roots
) -> Table:
    conditions = [
        term
        for term, selection in terms
        if not selection.roots & target_roots
        and all(
            n in table.origins and not table.origins[n].leak_reason for n in term.meta.root_names()
        )
    ]
    return table.filter(pl.all_horizontal(conditions)) if conditions else table


def _replay_take(
    table: Table,
    offered_ids: pl.DataFrame,
    taken_ids: pl.DataFrame,
    group: str | None = None,
    time: str | None = None,
) -> Table:
    """Rows keep their outcome. New ones follow their `group` or `time`, or the same rate."""
    ids = _hash_ids(table)
    was_offered, was_taken = (
        ids.is_in(each.hash_rows().implode()).to_numpy() for each in (offered_ids, taken_ids)
    )
    rate = taken_ids.height / max(offered_ids.height, 1)
    is_drawn = np.random.default_rng(0).random(len(ids)) < rate
    if time and time not in (*table.origins, *table.consumed, *table.raw_origins):
        # No column holds the time, so a new row follows the offered row before it.
        outcomes = pl.Series(was_taken).set(pl.Series(~was_offered), None)
        is_drawn = outcomes.forward_fill().fill_null(False).to_numpy()
    elif time and was_taken.any():
        times = rank_times(get_unfitted_column(table, time), allow_missing=True)
        is_drawn = times >= times[was_taken].min()
    if group:
        keys = get_unfitted_column(table, group)
        is_taken, is_offered = (
            keys.is_in(keys.filter(rows).implode()).fill_null(False).to_numpy()
            for rows in (was_taken, was_offered)
        )
        is_drawn = (
            is_drawn & (is_taken | ~is_offered)
            if time
            else np.where(is_offered, is_taken, is_drawn)
        )
    return table.take(pl.Series(np.where(was_offered, was_taken, is_drawn)))


def _replay_step(table: Table, step: AnyTransform) -> Table:
    if isinstance(step, Transform):
        return table.apply_step(step)
    if isinstance(step, FittableTransform):
        target = step.get_target()
        return fit_supervised_transform(table, step, target) if target else table.learn(step)
    return table
