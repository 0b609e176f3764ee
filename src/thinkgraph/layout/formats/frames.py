"""Networks from frames with a row for each edge, and attributes from grids of cells."""

import ast
import re
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from thinkgraph.layout.formats.edge_header import find_end_columns
from thinkgraph.layout.network import (
    Columns,
    Network,
    NetworkError,
    build_columns,
    format_value,
    get_column,
)
from thinkgraph.table_io.columns import parse_grid
from thinkgraph.table_io.grid import Grid
from thinkgraph.table_io.missing import INFINITIES, MISSING_IN_VALUE_COLUMN
from thinkgraph.table_io.options import ReadOptions
from thinkgraph.table_io.parsing import format_column, normalize_text

# JavaScript, and so the viewer, rounds larger integers.
_MAX_INTEGER = 2**53
_ROW_NUMBER_NAME = re.compile(r"Unnamed: 0|index|row|(edge|link)[ _]?(id)?", re.IGNORECASE)
# These may identify either an edge or its source. Group 1 is a name that does not say which.
_ID_NAME = re.compile(r"(?i:(_?id|uuid|key|pk|n[or]\.?|number|#)|.+[ _.-]id)|.*[a-z]I[Dd]")


def build_network_from_frame(
    frame: pl.DataFrame, source: str | None = None, target: str | None = None
) -> Network:
    """Return a network with an edge for each row, whose other columns are its attributes.

    Raises:
        NetworkError: There are no columns `source` and `target`, or a row lacks an end.
    """
    columns = frame.to_dict()
    sources, targets = map(columns.pop, choose_frame_ends(frame, source, target))
    for row in (sources.is_null() | targets.is_null()).arg_true()[:1]:
        raise NetworkError(f"row {row + 1} lacks its {sources.name} or its {targets.name}")
    dtype = pl.Int64 if sources.dtype.is_integer() and targets.dtype.is_integer() else pl.String
    ids, edges = index_nodes(pl.concat([sources.cast(dtype), targets.cast(dtype)]))
    return Network(ids, edges, {}, {name: column.to_list() for name, column in columns.items()})


def choose_frame_ends(frame: pl.DataFrame, source: str | None, target: str | None) -> list[str]:
    """Like `choose_end_columns`, but skip a first column whose values identify the edges."""
    names = frame.columns
    requested = [name.lower() for name in (source, target) if name]
    is_open = may_start_with_edge_ids(names) and names[0].lower() not in requested
    if is_open and len(requested) < 2 and _starts_with_edge_ids(frame):
        names = names[1:]
    return choose_end_columns(names, source, target)


def may_start_with_edge_ids(names: list[str]) -> bool:
    """Return whether only the values can tell if the ends are the second and third columns."""
    return (
        len(names) > 2
        and bool(_ID_NAME.fullmatch(names[0]))
        and not (_ROW_NUMBER_NAME.fullmatch(names[0]) or find_end_columns(names))
        and names[2].lower() != "weight"
    )


def _starts_with_edge_ids(frame: pl.DataFrame) -> bool:
    """An edge's id is unique, and the columns of the two ends usually share nodes."""
    first, second, third = frame.get_columns()[:3]
    if not len(first) or first.n_unique() < len(first) or third.dtype.is_nested():
        return False
    first, second, third = (normalize_text(format_column(c)) for c in (first, second, third))
    shares_first, shares_third = (second.is_in(c.implode()).any() for c in (first, third))
    if shares_first != shares_third:
        return shares_third
    if (match := _ID_NAME.fullmatch(first.name)) and match[1]:
        raise NetworkError(
            f"the column {format_value(first.name)} could identify the edges or their sources. "
            "Name the columns of the ends with source and target (--source and --target)"
        )
    return False


def choose_end_columns(names: list[str], source: str | None, target: str | None) -> list[str]:
    """Return the names of the sources' and targets' columns, or raise NetworkError."""
    if len(names) < 2:
        raise NetworkError("a table of edges needs a column of sources and a column of targets")
    by_name = {name: name for name in names}
    chosen = [name and get_column(by_name, name, "column") for name in (source, target)]
    start = int(len(names) > 2 and bool(_ROW_NUMBER_NAME.fullmatch(names[0])))
    defaults = [names[index] for index in find_end_columns(names) or (start, start + 1)]
    ends = [
        name or next(other for other in [default, *names] if other not in chosen)
        for name, default in zip(chosen, defaults, strict=True)
    ]
    if target is None and ends[1].lower() == "weight":
        raise NetworkError(
            f"a source and a target need two columns, but there are {format_value(names)}"
        )
    if ends[0] == ends[1]:
        raise NetworkError(
            f"the source and the target are the same column, {format_value(ends[0])}"
        )
    return ends


def parse_ids(*columns: pl.Series) -> pl.Series:
    """Concatenate columns of ids. Integers may be written 7, 7.0 or 7e0, but "007" stays text."""
    if all(column.dtype == pl.Int64 for column in columns):
        ids = pl.concat(columns)
        return ids if ids.is_between(-_MAX_INTEGER, _MAX_INTEGER).all() else ids.cast(pl.String)
    text = normalize_text(pl.concat(map(format_column, columns))).replace("", None)
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.null_count() * 2 > len(text):
        return text
    is_missing = text.str.to_lowercase().is_in(MISSING_IN_VALUE_COLUMN)
    is_integer = (numbers % 1 == 0) & (numbers.abs() < _MAX_INTEGER)
    is_integer &= ~text.str.contains(r"^-?[+0][0-9]|^\d+E\d+$")
    if not (is_integer | is_missing).fill_null(text.is_null()).all():
        return text
    return numbers.cast(pl.Int64, strict=False)


def index_nodes(ends: pl.Series) -> tuple[list[Any], NDArray[np.int32]]:
    """Return the ids and the edges, given all sources and then all targets.

    Integer ids are sorted, and names keep the order in which they first appear.
    """
    if ends.dtype == pl.String:
        ends = ends.gather(np.arange(len(ends)).reshape(2, -1).T.ravel())
        ids = ends.unique(maintain_order=True)
        indices = ends.cast(pl.Enum(ids)).to_physical().to_numpy().reshape(-1, 2)
        return ids.to_list(), indices.astype(np.int32)
    numbers = ends.to_numpy().reshape(2, -1).T
    if numbers.size and numbers.min() >= 0 and numbers.max() < 4 * numbers.size:
        # Ids this dense need no sorting.
        is_used = np.bincount(numbers.ravel()) > 0
        indices = (is_used.cumsum(dtype=np.int32) - 1)[numbers]
        return np.flatnonzero(is_used).tolist(), indices.copy("C")
    distinct, indices = np.unique(numbers, return_inverse=True)
    return distinct.tolist(), indices.astype(np.int32, order="C")


def parse_attributes(grid: Grid, options: ReadOptions, notes: list[str]) -> Columns:
    """Parse the columns of `grid` as a table's. Dates, which JSON cannot hold, stay as written.

    Raises:
        TableError: The decimal mark of a column is ambiguous.
    """
    reading = parse_grid(grid, replace(options, merge_spellings=False), is_lenient=True)
    notes += reading.notes
    attributes = {}
    for cells, values in zip(grid.cells, reading.frame, strict=True):
        is_exact = not values.dtype.is_integer() or values.abs().le(_MAX_INTEGER).all()
        if cells.name.lower() == "weight" and values.null_count() > cells.null_count():
            is_exact &= not format_column(cells).str.to_lowercase().is_in(INFINITIES).any()
        if values.dtype.is_temporal() or not is_exact:
            text = normalize_text(format_column(cells))
            values = text.set(values.is_null(), None) if is_exact else text
        attributes[cells.name] = values.to_list()
    return attributes


def expand_dicts(attributes: Columns) -> Columns:
    """Return the attributes in the dicts that end NetworkX's lines, or else `attributes`."""
    cells = attributes.get("column_3", [])
    if not (cells and all(isinstance(cell, str) and cell.startswith("{") for cell in cells)):
        return attributes
    # NumPy 2 prints its scalars as calls.
    scalar = re.compile(r"\bnp\.(?:float|u?int)\d+\(([^()]*)\)")
    try:
        dicts = {cell: dict(ast.literal_eval(scalar.sub(r"\1", cell))) for cell in set(cells)}
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return attributes
    return build_columns([dicts[cell] for cell in cells])
