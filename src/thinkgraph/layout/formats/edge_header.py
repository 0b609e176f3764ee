"""What edges add to finding a header: the names of the end columns, and that nodes recur."""

import re
from collections.abc import Callable, Sequence

import polars as pl

from thinkgraph.layout.network import NetworkError, format_value
from thinkgraph.table_io.grid import Row, classify_cell

_MAX_TITLE_ROWS = 30
_END_NAMES = [
    ("source", "target"),
    ("from", "to"),
    ("src", "dst"),
    ("src", "dest"),
    ("source", "destination"),
    ("origin", "destination"),
    ("origin", "dest"),
    ("start", "end"),
    ("citing", "cited"),
    ("parent", "child"),
    ("sender", "receiver"),
    ("sender", "recipient"),
]


def find_end_columns(names: Sequence[str]) -> tuple[int, int] | None:
    """Return the indices of two names like "source" and "target", or "From ID" and "To ID"."""
    words = [re.sub(r"[\W_]", "", name.lower()) for name in names]
    for source, target in _END_NAMES:
        for word in sorted((word for word in words if source in word), key=len):
            if (counterpart := word.replace(source, target, 1)) in words:
                return words.index(word), words.index(counterpart)
    return None


def find_named_header(rows: list[Row], requested_names: Sequence[str]) -> int | None:
    """Return the index of the row that has `requested_names`, or else names both ends."""
    for index, row in enumerate(rows[:_MAX_TITLE_ROWS]):
        names = set(map(str.lower, row))
        if requested_names:
            if set(map(str.lower, requested_names)) <= names:
                return index
        elif (ends := find_end_columns(row)) and not (index and _has_recurring_node(rows, index)):
            # "start,end" may as well be an edge, but then one of the two is likely in another.
            pair = [row[end] for end in ends]
            edges = (
                [other[end] for end in ends if end < len(other)] for other in rows[index + 1 :]
            )
            is_edge = any(edge != pair and set(edge) & set(pair) for edge in edges)
            if {"source", "target"} <= names or not is_edge:
                return index
    return None


def count_title_rows(rows: list[Row], is_spaced: bool) -> int:
    """Return the number of `rows` that stand above a table whose header names no ends."""
    counts = [sum(map(bool, row)) for row in rows[:_MAX_TITLE_ROWS]]
    start = next((index for index, count in enumerate(counts) if count > 1), 0)
    if not is_spaced:
        # Or the row is no title, but an edge that lacks an end.
        return 0 if _has_recurring_node(rows, start) else start
    # Between spaces a title has several cells too. It shows only above numbered nodes.
    are_numbered = [len(row) > 1 and all(map(str.isdecimal, row[:2])) for row in rows]
    first = are_numbered.index(True) if any(are_numbered[:_MAX_TITLE_ROWS]) else 0
    are_numeric = (_is_number(cell) for row in rows[first:] for cell in row[:2])
    if first and all(are_numeric) and not _has_recurring_node(rows, first):
        return first - (counts[first - 1] == counts[first])
    return start


def has_column_names(
    rows: list[Row], is_spaced: bool, location: str, load_ends: Callable[[], pl.Series]
) -> bool:
    """Return whether the first of `rows` is a header, although it does not name the ends.

    Args:
        rows: The first rows of the table.
        is_spaced: Spaces separate the fields.
        location: Where the first row is in the file.
        load_ends: Loads the sources and targets of all other rows.

    Raises:
        NetworkError: The row may be either a header or an edge.
    """
    if len(rows) == 1 or _has_recurring_node(rows, 1):
        return False
    for index, name in enumerate(rows[0]):
        cells = [row[index] for row in rows[1:] if index < len(row)]
        types = set(map(classify_cell, cells)) - {"missing"}
        if len(types) == 1 and types != {"word"} and classify_cell(name) == "word":
            return True
    first = list(filter(None, rows[0]))
    numbered = re.fullmatch(r"(\D{2,})[1a]\n\1[2b]", "\n".join(first[:2]), re.IGNORECASE)
    if not numbered and (is_spaced or any(map(_is_number, first))):
        return False
    ends = load_ends()
    if ends.is_in(first[:2]).any():
        return False
    if numbered:  # "node1,node2" is a header, unless the nodes below are named so too.
        return not ends.str.starts_with(numbered[1]).any()
    if ends.is_unique().all():
        return False
    raise NetworkError(
        f"{location}, {format_value(first)}, could be column names or an edge. "
        'Name the columns "source" and "target", or say which with --header or --no-header'
    )


def _is_number(cell: str) -> bool:
    return classify_cell(cell) == "number"


def _has_recurring_node(rows: list[Row], count: int) -> bool:
    """Whether a node of the first `count` rows is also a node further down."""
    above = {cell for row in rows[:count] for cell in row[:2] if cell}
    return any(cell in above for row in rows[count:] for cell in row[:2])
