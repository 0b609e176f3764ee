"""Joining and concatenating tables."""

from collections.abc import Sequence
from typing import Literal

import polars as pl

from thinkgraph.blocks.columns import format_names, get_column_kind, make_unique_name
from thinkgraph.blocks.errors import BlockError
from thinkgraph.blocks.table import Table
from thinkgraph.blocks.table_adapter import convert_unit
from thinkgraph.blocks.transforms.reshaping import build_joined_table, build_stacked_table
from thinkgraph.table_io.messages import format_count
from thinkgraph.table_io.rule import ParseRule

JoinType = Literal["left", "inner", "full"]
MAX_JOINED_ROWS = 50_000_000
_LEFT_ROW, _RIGHT_ROW = "\0left", "\0right"


def join_frames(
    left: Table, right: Table, on: Sequence[str], right_on: Sequence[str], how: JoinType
) -> tuple[Table, list[str]]:
    """Join two tables on the columns `on` of `left` and `right_on` of `right`.

    Returns:
        The result, and notes on the rows that have no match or several.

    Raises:
        BlockError: If the keys differ in number or kind, or the result exceeds `MAX_JOINED_ROWS`.
    """
    if len(on) != len(right_on):
        raise BlockError('"on" and "right_on" must name the same number of columns.')
    dtypes = {
        name: _find_key_dtype(left.column(name), right.column(other))
        for name, other in zip(on, right_on, strict=True)
    }
    right_names: dict[str, str] = {}
    for name in (name for name in right.frame.columns if name not in right_on):
        preferred = f"{name}_right" if name in left.origins else name
        right_names[make_unique_name(preferred, left.origins.keys() | right_names)] = name
    keys = [pl.col(b).cast(dtypes[a]).alias(a) for a, b in zip(on, right_on, strict=True)]
    right_frame = right.frame.select(
        *keys, *(pl.col(old).alias(new) for new, old in right_names.items())
    )
    left_frame = left.frame.cast(dtypes)  # type: ignore[arg-type]
    _check_join_size(left_frame, right_frame, on)
    frame = left_frame.with_row_index(_LEFT_ROW).join(
        right_frame.with_row_index(_RIGHT_ROW), on, how, coalesce=True, maintain_order="left_right"
    )
    rows = frame[_LEFT_ROW], frame[_RIGHT_ROW]
    table = build_joined_table(left, right, frame.drop(_LEFT_ROW, _RIGHT_ROW), rows, right_names)
    selections = right.selections - left.selections
    table.record_operation("join", [left, right], on, right_on, how, selections)
    return table, _describe_matches(*rows, left.frame.height, how)


def concatenate_tables(tables: Sequence[Table]) -> Table:
    """Return the rows of `tables` one after another, with columns matched by name.

    Raises:
        BlockError: If a column has different kinds, or incompatible units, in two tables.
    """
    frames, unit_rules = _convert_units(tables)
    schemas = [frame.schema for frame in frames]
    for name in dict.fromkeys(name for schema in schemas for name in schema):
        if len({schema[name] for schema in schemas if name in schema}) > 1:
            dtype = find_common_dtype([frame[name] for frame in frames if name in frame])
            frames = [frame.cast({name: dtype}) if name in frame else frame for frame in frames]
    table = build_stacked_table(tables, pl.concat(frames, how="diagonal"))
    table.rules |= {name: rule for name, rule in unit_rules.items() if name in table.rules}
    return table


def _convert_units(tables: Sequence[Table]) -> tuple[list[pl.DataFrame], dict[str, ParseRule]]:
    """Return the frames with each raw column in the first unit that it has, and its rule."""
    frames, unit_rules = [], dict[str, ParseRule]()
    for table in tables:
        columns = [
            convert_unit(table.frame[name], rule, unit_rules.setdefault(name, rule))
            for name, rule in table.rules.items()
            if rule.get("unit")
            and name in table.origins
            and table.origins[name] == table.raw_origins.get(name)
        ]
        frames.append(table.frame.with_columns(columns))
    return frames, unit_rules


def find_common_dtype(columns: Sequence[pl.Series]) -> pl.DataType:
    """Return the type that holds the values of all `columns`, ignoring those that are all null.

    Raises:
        BlockError: If the columns are of different kinds.
    """
    filled = [column for column in columns if column.null_count() < len(column)] or columns[:1]
    kinds = [get_column_kind(column.dtype) for column in filled]
    if set(kinds) == {"category", "text"}:
        return pl.String()
    for column, kind in zip(filled, kinds, strict=True):
        if kind != kinds[0]:
            raise BlockError(
                f'"{filled[0].name}" is a {kinds[0]} column in one table, but "{column.name}" '
                f"is a {kind} column in another. Make them agree with Set kind."
            )
    empty_frames = [column.clear().to_frame("") for column in filled]
    return pl.concat(empty_frames, how="vertical_relaxed").dtypes[0]


def _find_key_dtype(left: pl.Series, right: pl.Series) -> pl.DataType:
    common = find_common_dtype([left, right])
    return left.dtype if common == pl.String and left.dtype == pl.Categorical else common


def _check_join_size(left: pl.DataFrame, right: pl.DataFrame, on: Sequence[str]) -> None:
    limit = max(MAX_JOINED_ROWS, left.height + right.height)
    if left.height * right.height <= limit or right.n_unique(on) == right.height:
        return
    counts = left.group_by(on).len(_LEFT_ROW).join(right.group_by(on).len(_RIGHT_ROW), on)
    row_count = counts[_LEFT_ROW].cast(pl.Int64).dot(counts[_RIGHT_ROW].cast(pl.Int64)) or 0
    if row_count > limit:
        raise BlockError(
            f"Values of {format_names(on)} repeat in both tables, so the join would have "
            f"{row_count:,} rows, past the limit of {limit:,}. Join on columns that identify rows."
        )


def _describe_matches(
    left_rows: pl.Series, right_rows: pl.Series, left_height: int, how: JoinType
) -> list[str]:
    present, notes = left_rows.drop_nulls(), []
    added_count = int((present.diff() == 0).sum())
    if unmatched_count := left_height - (len(present) - added_count) + right_rows.null_count():
        outcome = "left out" if how == "inner" else "kept, with missing values"
        notes.append(
            f"{unmatched_count:,} of the left table's {left_height:,} rows have no match, "
            f"and are {outcome}."
        )
    if added_count:
        notes.append(
            f"Some rows have several matches, which adds {format_count(added_count, 'row')}."
        )
    return notes
