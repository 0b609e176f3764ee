"""Splitting a table into training rows and test rows."""

from hashlib import sha1

import numpy as np
import polars as pl

from thinkgraph.blocks.context import note
from thinkgraph.blocks.errors import BlockError
from thinkgraph.blocks.models.problem import select_target_row_ids
from thinkgraph.blocks.models.target import encode_supervision_target
from thinkgraph.blocks.table import SPLIT_PREFIX, Table
from thinkgraph.blocks.transforms.matrix import Array
from thinkgraph.blocks.transforms.pipeline import build_pipeline
from thinkgraph.blocks.validation.detection.grouping import label_equal_values
from thinkgraph.blocks.validation.detection.sample import Target
from thinkgraph.blocks.validation.folds import (
    assign_partitions,
    assign_periods,
    can_purge_groups,
    drop_latest_times,
    get_unfitted_column,
    purge_groups,
)
from thinkgraph.blocks.validation.planning import (
    RowPlan,
    Validation,
    plan_rows,
    resolve_forecast_axis,
    select_examined_columns,
)
from thinkgraph.table_io.messages import format_count


def split_table(
    table: Table,
    test_fraction: float,
    seed: int,
    stratify: str | None,
    group: str | None,
    time: str | None,
    validation: Validation,
    target: str | None,
) -> tuple[Table, Table]:
    """Return the training rows and the test rows. The arguments are those of `split`.

    Raises:
        BlockError: If there are too few rows, groups or times, or a column is unknown.
    """
    row_count, shares = table.row_ids.height, [1 - test_fraction, test_fraction]
    if row_count < 2:
        raise BlockError(f"a table of {format_count(row_count, 'row')} cannot be split.")
    if time and stratify:
        raise BlockError(
            '"time" decides the test rows, so they cannot be stratified. Clear "stratify".'
        )
    time, time_gap = resolve_forecast_axis(table, time, validation)
    plan = _plan_split(table, validation, group, time, target)
    if plan.is_detected and plan.times is not None and not target:
        plan = _confirm_drift(plan, table, shares, stratify)
    if plan.times is None:
        strata = None
        if stratify:
            column = get_unfitted_column(table, stratify)
            # Numbers are spread evenly over their whole range.
            strata = column.to_numpy() if column.dtype.is_numeric() else label_equal_values(column)
            if plan.is_detected and plan.groups is not None and _are_strata(plan.groups, column):
                plan = plan._replace(groups=None)
        is_test = assign_partitions(row_count, shares, seed, strata, plan.groups) == 1
        is_train = ~is_test
    else:
        is_train, is_test = _split_by_time(plan.times, plan.groups, test_fraction, seed)
        kept_rows = drop_latest_times(plan.times, np.flatnonzero(is_train), time_gap)
        is_train = np.bincount(kept_rows, minlength=row_count) > 0

    note(description := plan.describe("on one side", validation))
    if dropped_count := row_count - int(is_train.sum() + is_test.sum()):
        note(f"Left out {format_count(dropped_count, 'row')} that neither side can take.")
    content = repr(table.row_ids.columns).encode() + np.packbits(is_test).tobytes()
    split_ids = pl.int_range(row_count, dtype=pl.UInt32).alias(
        SPLIT_PREFIX + sha1(content).hexdigest()[:12]
    )
    sides = []
    for mask in (is_train, is_test):
        side = table.take(pl.Series(mask), "split")
        side.row_ids = side.row_ids.with_columns(pl.select(split_ids).to_series().filter(mask))
        side.split_description = description
        if table.history and mask is is_test:
            time_name = None if plan.times is None else plan.structure.time
            ids = (table.source_row_ids, side.source_row_ids)
            side.record_operation("take", [table], *ids, group, time_name)
        sides.append(side)
    return sides[0], sides[1]


def _plan_split(
    table: Table, validation: Validation, group: str | None, time: str | None, target: str | None
) -> RowPlan:
    row_ids, pipeline, encoded = table.row_ids, None, None
    is_detected = validation == "auto" and not (group or time)
    if target and is_detected:
        pipeline = build_pipeline(table, target)
        is_labelled, y, classes = encode_supervision_target(get_unfitted_column(table, target))
        # A row with no target takes a random one, which is evidence of nothing.
        filled = np.random.default_rng(0).choice(y, len(is_labelled))
        filled[is_labelled] = y
        encoded = Target(filled, len(classes))
        row_ids = select_target_row_ids(table, pipeline.target_origin)
    frame = select_examined_columns(table, table.raw, pipeline) if is_detected else pl.DataFrame()
    groups, times = (get_unfitted_column(table, name) if name else None for name in (group, time))
    return plan_rows(frame, row_ids, encoded, validation, groups, times)


def _confirm_drift(
    plan: RowPlan, table: Table, shares: list[float], stratify: str | None
) -> RowPlan:
    """The drift of a column that may not be the target justifies no lost rows or strata."""
    assert plan.times is not None
    is_late = assign_periods(plan.times, shares) == 1
    is_lossless = (
        plan.groups is None
        or (purge_groups(plan.groups, ~is_late, is_late) == ~is_late).mean() > 0.95
    )
    if stratify and is_lossless:
        is_lossless = _plan_split(table, "auto", None, None, stratify).times is not None
    return plan if is_lossless else plan._replace(times=None, groups=plan.structure.groups)


def _are_strata(groups: Array, strata: pl.Series) -> bool:
    """Return whether the groups are nearly the classes that both sides should have."""
    return not strata.dtype.is_float() and len(np.unique(groups)) < 2 * strata.n_unique()


def _split_by_time(
    times: Array, groups: Array | None, test_fraction: float, seed: int
) -> tuple[Array, Array]:
    is_late = assign_periods(times, [1 - test_fraction, test_fraction]) == 1
    if groups is None:
        return ~is_late, is_late
    if can_purge_groups(groups, ~is_late, is_late):
        return purge_groups(groups, ~is_late, is_late), is_late
    # Testing this share of both the periods and the groups gives `test_fraction` of the kept rows.
    share = test_fraction**0.5 / (test_fraction**0.5 + (1 - test_fraction) ** 0.5)
    is_late = assign_periods(times, [1 - share, share]) == 1
    is_test = is_late & (assign_partitions(len(times), [1 - share, share], seed, None, groups) == 1)
    is_train = purge_groups(groups, ~is_late, is_test)
    if not (is_train.any() and is_test.any()):
        raise BlockError(
            'no split keeps both the groups and the order in time. Set only "group" or "time".'
        )
    return is_train, is_test
