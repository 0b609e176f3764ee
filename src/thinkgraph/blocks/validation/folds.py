"""Assigning rows to partitions: at random, by class, by group or by time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from thinkgraph.blocks.columns import require_column
from thinkgraph.blocks.errors import BlockError
from thinkgraph.blocks.table import Table
from thinkgraph.blocks.transforms.matrix import Array
from thinkgraph.blocks.transforms.replay import plan_replay
from thinkgraph.blocks.validation.detection.drift import parse_calendar

MAX_REBALANCING_STEPS = 200
MAX_SWAP_CANDIDATES = 300
SIZE_TOLERANCE = 0.01
CROSSED_PARTITION_COUNT = 3


class Fold(NamedTuple):
    """The indices of the training rows and of the test rows."""

    train: Array
    test: Array


def get_unfitted_column(table: Table, name: str) -> pl.Series:
    """Return the column `name` as it was before any fitted step.

    Raises:
        BlockError: If the table has no such column.
    """
    require_column(name, [*table.origins, *table.consumed, *table.raw_origins])
    plan = plan_replay([name], table.steps)
    if table.steps and all(source in table.raw_origins for source in plan.inputs):
        return plan.compute_columns(table.raw).get_column(name)
    return table.column(name)


def rank_times(column: pl.Series, allow_missing: bool = False) -> Array:
    """Return each row's rank in time. Simultaneous rows share one, and missing times come first.

    Raises:
        BlockError: If `column` holds no times, or lacks some and `allow_missing` is false.
    """
    times = column.fill_nan(None) if column.dtype.is_float() else column
    if not (column.dtype.is_numeric() or column.dtype.is_temporal()):
        if not (calendar := parse_calendar(column)):
            raise BlockError(f'"time" must be a column of dates or numbers, not "{column.name}".')
        times = calendar.years
    if (missing_count := times.null_count()) and not allow_missing:
        raise BlockError(
            f'"{column.name}" has {missing_count:,} missing values. Filter out those rows.'
        )
    return times.rank("dense").fill_null(1).to_numpy().astype(np.intp) - 1


def assign_partitions(
    row_count: int, shares: Sequence[float], seed: int, strata: Array | None, groups: Array | None
) -> Array:
    """Return the index of each row's partition.

    Args:
        row_count: The number of rows.
        shares: The partitions' shares of the rows: all equal, or two that add up to 1.
        seed: The seed of the shuffle.
        strata: Values that every partition should have in the same proportions.
        groups: Labels whose rows stay in one partition.

    Raises:
        BlockError: If there are fewer groups than partitions.
    """
    rng = np.random.default_rng(seed)
    if groups is not None:
        return _assign_groups(groups, shares, seed, strata)
    partitions = np.zeros(row_count, np.int16)
    test_count = int(np.clip(round(row_count * shares[1]), 1, row_count - 1))
    if strata is None and len(set(shares)) > 1:
        partitions[rng.choice(row_count, test_count, replace=False, shuffle=False)] = 1
        return partitions
    order = rng.permutation(row_count)
    if strata is not None:
        order = order[np.argsort(strata[order], kind="stable")]
    # Evenly spaced positions in this order give each partition its share of every stratum.
    if len(set(shares)) == 1:
        partitions[order] = np.arange(row_count) % len(shares)
    else:
        positions = (np.arange(test_count) + 0.5) * row_count / test_count
        partitions[order[positions.astype(np.intp)]] = 1
    return partitions


def _assign_groups(
    groups: Array, shares: Sequence[float], seed: int, strata: Array | None
) -> Array:
    _, first_rows, members, sizes = np.unique(groups, True, True, True)
    if len(sizes) < len(shares):
        raise BlockError(f"{len(sizes)} groups of rows cannot make {len(shares)} parts.")
    size_classes = np.log2(sizes).astype(int)
    ranks = 0 if strata is None else np.unique(strata[first_rows], return_inverse=True)[1]
    partitions = assign_partitions(len(sizes), shares, seed, ranks * 64 + size_classes, None)
    _rebalance_groups(partitions, sizes, np.array(shares) / sum(shares) * len(groups), seed)
    return np.asarray(partitions[members])


def _rebalance_groups(partitions: Array, sizes: Array, quotas: Array, seed: int) -> None:
    """Move or swap groups between the fullest and the emptiest partition while that helps."""
    order = np.random.default_rng(seed).permutation(len(sizes))
    for _ in range(MAX_REBALANCING_STEPS):
        excess = np.bincount(partitions, sizes, len(quotas)) - quotas
        full, empty = excess.argmax(), excess.argmin()
        ideal = (excess[full] - excess[empty]) / 2
        if ideal <= SIZE_TOLERANCE * quotas.min():
            return
        sources, targets = (
            order[partitions[order] == p][:MAX_SWAP_CANDIDATES] for p in (full, empty)
        )
        # The last column moves a group with none in return, unless it is the partition's only one.
        returned = np.append(sizes[targets], 0 if len(sources) > 1 else np.inf)
        errors = np.abs(sizes[sources, None] - returned - ideal)
        source, target = np.unravel_index(errors.argmin(), errors.shape)
        if errors[source, target] >= ideal:
            return
        partitions[sources[source]], partitions[targets[target : target + 1]] = empty, full


def assign_periods(times: Array, shares: Sequence[float]) -> Array:
    """Return the index of each row's period. Rows with equal `times` share a period.

    Raises:
        BlockError: If there are fewer different times than `shares`.
    """
    ends = np.cumsum(np.bincount(times))
    ideal_cuts = np.cumsum(shares)[:-1] / sum(shares) * len(times)
    possible_cuts = np.unique(ends[ends > 0])
    if len(possible_cuts) < len(shares):
        raise BlockError(f"{len(possible_cuts)} different times cannot make {len(shares)} periods.")
    cuts: list[int] = []
    for index, ideal in enumerate(ideal_cuts):
        earliest, latest = (cuts[-1] + 1 if cuts else 0), len(possible_cuts) - len(shares) + index
        cuts.append(int(np.clip(np.abs(possible_cuts - ideal).argmin(), earliest, latest)))
    return np.searchsorted(possible_cuts[cuts], ends[times])


def build_time_folds(times: Array, groups: Array | None, fold_count: int, seed: int) -> list[Fold]:
    """Return folds that each test one period, after training on all earlier ones.

    Training rows whose group is in the test rows are dropped. Where that would drop most of them,
    as in a panel, each fold tests only a third of the groups.

    Raises:
        BlockError: If there are too few times or groups.
    """
    periods = assign_periods(times, [1] * (fold_count + 1)) - 1
    masks = [(periods < index, periods == index) for index in range(fold_count)]
    if groups is not None:
        if not all(can_purge_groups(groups, *each) for each in masks):
            partitions = assign_partitions(
                len(times), [1] * CROSSED_PARTITION_COUNT, seed, None, groups
            )
            masks = [
                (is_train, is_test & (partitions == index % CROSSED_PARTITION_COUNT))
                for index, (is_train, is_test) in enumerate(masks)
            ]
        masks = [(purge_groups(groups, is_train, is_test), is_test) for is_train, is_test in masks]
    return [Fold(np.flatnonzero(is_train), np.flatnonzero(is_test)) for is_train, is_test in masks]


def drop_latest_times(times: Array, rows: Array, count: int) -> Array:
    """Return the indices `rows` without those that have the last `count` of their `times`."""
    return (
        np.asarray(rows[~np.isin(times[rows], np.unique(times[rows])[-count:])]) if count else rows
    )


def purge_groups(groups: Array, is_train: Array, is_test: Array) -> Array:
    """Return the mask `is_train` without the rows whose group is in the mask `is_test`."""
    return np.asarray(is_train & ~np.isin(groups, groups[is_test]))


def can_purge_groups(groups: Array, is_train: Array, is_test: Array) -> bool:
    """Return whether `purge_groups` keeps at least half of the training rows."""
    return bool(purge_groups(groups, is_train, is_test).sum() >= is_train.sum() / 2)
