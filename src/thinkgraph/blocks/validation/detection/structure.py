"""Runs every detector on a table, and combines what they find."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from thinkgraph.blocks.columns import get_column_kind
from thinkgraph.blocks.transforms.matrix import Array
from thinkgraph.blocks.validation.detection.clusters import find_clusters
from thinkgraph.blocks.validation.detection.copies import (
    find_edited_copies,
    find_exact_copies,
)
from thinkgraph.blocks.validation.detection.drift import (
    find_time_column,
    is_sorted_by_target,
    parse_calendar,
)
from thinkgraph.blocks.validation.detection.entities import MIN_REGULAR_ENTITY_COUNT, find_entities
from thinkgraph.blocks.validation.detection.grouping import (
    Grouping,
    find_first_rows,
    is_divisible,
    label_keys,
    merge_labels,
)
from thinkgraph.blocks.validation.detection.identifiers import find_counters
from thinkgraph.blocks.validation.detection.panels import find_panel
from thinkgraph.blocks.validation.detection.sample import RowSample, normalize_text
from thinkgraph.blocks.validation.detection.time_parts import find_composed_time

MAX_GROUPING_LEVELS = 4
MAX_NAMED_COLUMNS = 4


@dataclass
class Structure:
    """What the data says about how its rows are related."""

    groups: Array | None = None
    """For each row, the index of the first row of its group."""
    subjects: list[str] = field(default_factory=list)
    """What a message calls each kind of related rows."""
    time: str | None = None
    """The time column or, if `time_values` is set, what a message calls those."""
    time_values: pl.Series | None = None
    """Each row's time, if no single column holds it."""
    counters: list[str] = field(default_factory=list)
    """Integer columns that number rows or entities."""
    entity_ids: list[str] = field(default_factory=list)
    """Columns that name an entity with several rows."""
    crossed_key: tuple[str, ...] = ()
    """A second key that links so many groups that its rows cannot be kept together too."""


def detect_structure(sample: RowSample, known: Grouping | None, related_rows: bool) -> Structure:
    """Find identifiers and, if `related_rows` is true, groups of rows and a time column.

    Args:
        sample: The table's rows, in the order of their file.
        known: Groups that the table's lineage proves.
        related_rows: Whether to look for groups and drift.
    """
    structure = Structure()
    counters = find_counters(sample)
    if related_rows:
        row_counters, counters = counters, _detect_groups(structure, sample, known, counters)
        structure.time = find_time_column(sample, structure.groups, row_counters)
        if not structure.time and (
            composed := find_composed_time(sample, structure.groups, row_counters)
        ):
            structure.time = format_key(composed.parts) if composed.parts else "the file's order"
            structure.time_values = composed.values
    structure.counters = [name for name in counters if not _is_timestamp(sample, name)]
    structure.entity_ids = [
        name for name in structure.entity_ids if not _is_timestamp(sample, name)
    ]
    return structure


def _detect_groups(
    structure: Structure, sample: RowSample, known: Grouping | None, counters: list[str]
) -> list[str]:
    """Group rows, then search one row of each group again. Return the counters at all levels."""
    frame, all_rows = sample.frame, sample
    labels = first_rows = np.arange(frame.height)
    grouping = known or _find_grouping(sample, counters)
    for _ in range(MAX_GROUPING_LEVELS):
        if grouping is None:
            break
        if structure.groups is None:
            labels = grouping.labels
        else:
            labelings = [labels, first_rows[grouping.labels[np.searchsorted(first_rows, labels)]]]
            labelings += [label_keys(frame.select(grouping.key))] if grouping.key else []
            if not is_divisible(labels := merge_labels(labelings)):
                if len(grouping.key) == 1 and _is_text(frame[grouping.key[0]]):
                    structure.crossed_key = grouping.key
                    structure.entity_ids += grouping.key
                break
        structure.groups, first_rows = labels, find_first_rows(labels)
        sample = all_rows.select_rows(first_rows)
        new_counters = [n for n in find_counters(sample, grouping.key) if n not in counters]
        counters = counters + new_counters
        ids = _list_entity_ids(frame, labels, sample, new_counters)
        ids = [name for name in ids if name not in structure.entity_ids]
        structure.entity_ids += ids
        key = [name for name in ids if name in grouping.key][:1] or ids[:1] or grouping.key
        subject = f"rows with the same {format_key(key)}" if key else grouping.subject
        if key and structure.subjects and (label_keys(frame.select(key)) == labels).all():
            structure.subjects = []  # This key implies the finer groupings.
        structure.subjects += [] if subject in structure.subjects else [subject]
        if sample.size < MIN_REGULAR_ENTITY_COUNT:
            break
        grouping = _find_grouping(sample, counters)
    return counters


def _list_entity_ids(
    frame: pl.DataFrame, labels: Array, first_rows: RowSample, counters: Collection[str]
) -> list[str]:
    """Return the text columns and counters that have one value for each group."""
    names = [
        column.name
        for column, count in zip(frame, first_rows.distinct_counts, strict=True)
        if column.name in counters or (_is_text(column) and count >= 0.95 * first_rows.size)
    ]
    tolerance = 0.1 * (len(labels) - first_rows.frame.height)
    columns = normalize_text(frame.select(names))
    return [each.name for each in columns if each.gather(labels).ne_missing(each).sum() < tolerance]


def _find_grouping(sample: RowSample, counters: Collection[str]) -> Grouping | None:
    """Copies may differ in an identifier or a timestamp, so unique ones are not compared."""
    columns = [
        index
        for index, column in enumerate(sample.values)
        if column.name not in counters
        and (
            column.dtype.is_numeric()
            or sample.match_rates[index] > 0
            or _has_repeats(sample, index)
        )
    ]
    if not columns:
        return None
    grouping = (
        find_exact_copies(sample, columns)
        or find_entities(sample, columns)
        or find_panel(sample, columns)
        or find_edited_copies(sample, columns)
        or find_clusters(sample, columns)
    )
    # Groups that are nearly the classes themselves would leave a fold no class to learn.
    min_count = 2 * sample.target.class_count if sample.target else 0
    return grouping if grouping and len(find_first_rows(grouping.labels)) >= min_count else None


def _has_repeats(sample: RowSample, index: int) -> bool:
    column = sample.frame.to_series(index)
    return sample.size < len(column) and column.n_unique() < len(column)


def _is_text(column: pl.Series) -> bool:
    return get_column_kind(column.dtype) in ("category", "text")


def _is_timestamp(sample: RowSample, name: str) -> bool:
    is_calendar = parse_calendar(sample.values[name]) is not None
    return is_calendar and not is_sorted_by_target(sample, sample.names.index(name))


def format_key(names: Collection[str]) -> str:
    """Return the first few of `names` as a phrase, such as "site and subject"."""
    *others, last = list(names)
    if len(names) > MAX_NAMED_COLUMNS:
        others, last = (
            others[: MAX_NAMED_COLUMNS - 1],
            f"{len(names) - MAX_NAMED_COLUMNS + 1} more columns",
        )
    return f"{', '.join(others)} and {last}" if others else last
