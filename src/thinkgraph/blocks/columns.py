"""The kinds of column, and finding a column by name."""

from collections.abc import Collection

import polars as pl

from thinkgraph.blocks.errors import BlockError, format_suggestion
from thinkgraph.table_io.messages import format_names as format_names
from thinkgraph.table_io.names import match_column_names as match_column_names
from thinkgraph.table_io.rule import Kind as Kind
from thinkgraph.table_io.rule import get_column_kind as get_column_kind


def get_column_kinds(frame: pl.DataFrame) -> dict[str, Kind]:
    """Return the kind of each column of `frame`, in order."""
    return {name: get_column_kind(dtype) for name, dtype in frame.schema.items()}


def require_column(name: str, known: Collection[str]) -> None:
    """Raise BlockError, which suggests the closest name, unless `name` is one of `known`."""
    if name not in known:
        raise BlockError(f'no column "{name}" in the table.{format_suggestion(name, known)}')


def make_unique_name(name: str, taken: Collection[str]) -> str:
    """Return `name`, with a number appended if it is one of `taken`."""
    unique_name, count = name, 1
    while unique_name in taken:
        count += 1
        unique_name = f"{name}_{count}"
    return unique_name
