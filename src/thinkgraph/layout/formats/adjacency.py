"""Adjacency matrices, adjacency lists, and SIF, which is an adjacency list with edge types."""

from collections.abc import Iterable
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from thinkgraph.layout.formats.frames import expand_dicts, parse_ids
from thinkgraph.layout.network import Columns, Network, NetworkError, format_value, index_edges
from thinkgraph.table_io.cleaning import drop_non_data_rows
from thinkgraph.table_io.columns import parse_grid
from thinkgraph.table_io.delimited import DelimitedText
from thinkgraph.table_io.grid import Row, classify_cell
from thinkgraph.table_io.header import Header
from thinkgraph.table_io.options import ReadOptions
from thinkgraph.table_io.parsing import format_column, normalize_text
from thinkgraph.table_io.workbook import Sheet

_MIN_UNAMBIGUOUS_SIZE = 5
_SAMPLE_SIZE = 8


class _MatrixLayout(NamedTuple):
    column_count: int
    column_labels: Row
    """Empty if the first row holds entries."""
    has_row_labels: bool
    is_bipartite: bool = False


def read_adjacency_matrix(
    content: DelimitedText | Sheet,
    indices: list[int],
    margin: int,
    options: ReadOptions,
    is_directed: bool,
) -> Network | None:
    """Read a matrix, with or without labels. Different labels on its two axes make it bipartite.

    Args:
        content: The file's rows.
        indices: The indices of the table's rows in the head of `content`.
        margin: The number of empty columns to the left of the table.
        options: The decimal mark.
        is_directed: Keep both directions of a symmetric matrix.

    Returns:
        The network, or None if the table is no matrix.

    Raises:
        NetworkError: The labels of the rows and columns differ, or one is repeated.
        TableError: An entry is not a number.
    """
    rows = [[cell.strip() for cell in content.head[index][margin:]] for index in indices]
    if not (layout := _detect_matrix_layout(rows, len(content.head))):
        return None
    size, column_labels, has_row_labels, is_bipartite = layout
    names = [f"column_{n + 1}" for n in range(margin + max(map(len, rows)))]
    header = Header(names, names, indices[bool(column_labels)], {})
    grid = content.load_grid(header, options, {names[margin]: "text"} if has_row_labels else {})
    drop_non_data_rows(grid, header, ReadOptions(keep_subtotals=True), [])
    if isinstance(content, DelimitedText):
        content.handle_long_rows(grid, header, options, [])
    row_labels = _normalize_labels(grid.cells[names[margin]]) if has_row_labels else []
    column_labels = _normalize_labels(pl.Series(column_labels, dtype=pl.String))
    grid.cells = grid.cells[names[margin + has_row_labels :][:size]]
    values = parse_grid(grid, options, {name: {"kind": "number"} for name in grid.cells.columns})
    matrix = values.frame.cast(pl.Float64).to_numpy()
    is_empty, matrix = np.isnan(matrix), np.nan_to_num(matrix)
    if len(matrix) == size + 1 and size > 3 and _is_numbering(matrix[0]) and not has_row_labels:
        column_labels, matrix, is_empty = rows[0], matrix[1:], is_empty[1:]
    if is_bipartite:
        return _build_bipartite_network(matrix, row_labels, column_labels)
    if has_row_labels and column_labels:
        order = _match_labels(row_labels, column_labels, matrix.shape[1])
        matrix, is_empty = matrix[:, order], is_empty[:, order]
    elif matrix.shape != (size, size) or not _looks_like_adjacency(matrix):
        return None
    labels = pl.Series(row_labels or column_labels, dtype=pl.String)
    ids = parse_ids(labels).to_list() or list(range(size))
    index_edges(ids, [])  # Rejects a repeated label.
    # An undirected network is often saved as one triangle, with the other left empty.
    is_half = any(half[np.triu_indices(size, 1)].all() for half in (is_empty, is_empty.T))
    is_symmetric = np.array_equal(matrix, matrix.T)
    is_directed |= not (is_symmetric or is_half)
    matrix = np.triu(matrix) if is_symmetric and not is_directed else matrix
    edges = np.argwhere(matrix).astype(np.int32)
    return Network(ids, edges, {}, _extract_weights(matrix), is_directed)


def _detect_matrix_layout(rows: list[Row], head_length: int) -> _MatrixLayout | None:
    """Where the labels are, if the first rows of a table could be those of a matrix."""
    first, *rest = rows
    if not rest or len(rest[0]) < 3:
        return None
    lacks_corner = len(first) < len(rest[0])
    top = first if lacks_corner else first[1:]
    top = top[: max((index + 1 for index, cell in enumerate(top) if cell), default=0)]
    left = [row[0] for row in rest]
    shared_count = len(set(map(str.casefold, left)) & set(map(str.casefold, top)))
    has_words = not all(map(_is_entry, left))
    are_entries = all(_is_entry(c) for row in rest[:_SAMPLE_SIZE] for c in row[1:_SAMPLE_SIZE])
    if (lacks_corner or classify_cell(first[0]) != "number") and len(set(top)) == len(top) > 1:
        if shared_count * 2 > max(len(left), 2) and (are_entries or not first[0]):
            return _MatrixLayout(len(top), top, True)
        if are_entries and has_words and not first[0]:
            return _MatrixLayout(len(top), top, True, is_bipartite=not shared_count)
    has_names = not all(map(_is_entry, first[has_words:]))
    column_labels = list(filter(None, first)) if has_names else []
    size = len(column_labels) or len(first) - has_words
    is_square = min(size, head_length // 2) <= len(rest) + (not has_names) <= size + 1
    if are_entries and is_square and size > 2 and not (has_names and has_words):
        return _MatrixLayout(size, column_labels, has_words)
    return None


def _normalize_labels(labels: pl.Series) -> Row:
    return normalize_text(format_column(labels)).fill_null("").to_list()


def _match_labels(row_labels: Row, column_labels: Row, column_count: int) -> list[int]:
    """The index of the column that has each row's label, in any letter case."""
    rows, columns = row_labels, column_labels[:column_count]
    if set(rows) != set(columns):
        rows, columns = (list(map(str.casefold, labels)) for labels in (rows, columns))
    if sorted(rows) != sorted(columns) or len(column_labels) > column_count:
        different = sorted(set(row_labels) ^ set(column_labels)) or row_labels
        raise NetworkError(f"the matrix's rows and columns differ in {format_value(different)}")
    index_by_label = {label: index for index, label in enumerate(columns)}
    return [index_by_label[label] for label in rows]


def _is_numbering(row: NDArray[np.float64]) -> bool:
    return row[0] in (0, 1) and bool((np.diff(row) == 1).all())


def _is_entry(cell: str) -> bool:
    return classify_cell(cell) in ("number", "missing")


def _looks_like_adjacency(matrix: NDArray[np.float64]) -> bool:
    """Three or four edges, with weights, also make a square of numbers."""
    diagonal = set(matrix.diagonal())
    is_symmetric = np.array_equal(matrix, matrix.T)
    return (
        len(matrix) >= _MIN_UNAMBIGUOUS_SIZE
        or diagonal == {0}
        or bool(np.isin(matrix, (0, 1)).all())
        or (is_symmetric and (len(matrix) > 3 or bool(np.abs(matrix).max() <= 1)))
    )


def _extract_weights(matrix: NDArray[np.float64]) -> Columns:
    weights = matrix[matrix != 0]
    return {} if (weights == 1).all() else {"weight": weights.tolist()}


def _build_bipartite_network(matrix: NDArray[np.float64], rows: Row, columns: Row) -> Network:
    ids = rows + columns
    index_edges(ids, [])
    edges = (np.argwhere(matrix) + np.array([0, len(rows)])).astype(np.int32)
    sides = {"bipartite": [0] * len(rows) + [1] * len(columns)}
    return Network(ids, edges, sides, _extract_weights(matrix))


def looks_like_adjacency_list(rows: list[Row]) -> bool:
    """Return whether the cells after the second are nodes too, and no attributes."""
    rows = [list(filter(None, row)) for row in rows]
    extras = {cell for row in rows for cell in row[2:]}
    nodes, widths = {cell for row in rows for cell in row[:2]}, set(map(len, rows))
    if all(row[0].endswith(":") for row in rows):
        return True
    if not extras or set(rows[0]).isdisjoint(cell for row in rows[1:] for cell in row):
        return False
    if all(map(str.isdecimal, extras | nodes)):
        return len(widths) > 2 and max(widths) > 3 and len({row[0] for row in rows}) == len(rows)
    return all(classify_cell(cell) == "word" for cell in extras) and (
        extras <= nodes or (len(widths) > 1 and len(extras & nodes) * 4 >= len(extras))
    )


def looks_like_interactions(rows: list[Row]) -> bool:
    """Return whether the second column holds a few types of edge, between two columns of nodes."""
    rows = [row for row in rows if sum(map(bool, row)) > 1]
    if not rows or min(map(len, rows)) < 3:
        return False
    sources, types, targets = ({row[index] for row in rows} for index in range(3))
    return (
        all(classify_cell(cell) == "word" for cell in types)
        and bool(set(rows[0]) & {cell for row in rows[1:] for cell in row})
        and len(types) < len(rows)
        and len(sources & targets) * 4 >= len(targets)
        and types.isdisjoint(sources | targets)
    )


def read_adjacency_list(records: Iterable[Row], skip_rows: int = 0) -> Network:
    """Read rows that hold a node and its neighbours. If all are mutual, each pair is one edge."""
    rows = [row for _, row in _clean_records(records, skip_rows)]
    if any(row[-1].startswith("{") for row in rows) and all(len(row) == 2 for row in rows):
        return _read_multiline_list(rows)
    if all(row[0].endswith(":") for row in rows):
        rows = [[row[0][:-1], *(name.removesuffix(",") for name in row[1:])] for row in rows]
    network = _build_from_neighbours(rows, {})
    edges = network.edges
    if set(map(tuple, edges.tolist())) == set(map(tuple, edges[:, ::-1].tolist())):
        return Network(network.ids, edges[edges[:, 0] <= edges[:, 1]])
    return network


def _read_multiline_list(rows: list[Row]) -> Network:
    """NetworkX writes a node and its degree, then a line for each neighbour with a dict."""
    groups: list[Row] = []
    dicts = []
    for name, detail in rows:
        if detail.startswith("{") and groups:
            groups[-1].append(name)
            dicts.append(detail)
        else:
            groups.append([name])
    return _build_from_neighbours(groups, expand_dicts({"column_3": dicts}))


def read_lgl(text: str) -> Network:
    """Read the LGL format: "# node", then a line for each neighbour with an optional weight."""
    groups: list[Row] = []
    weights: list[float | None] = []
    for number, row in _clean_records(map(str.split, text.split("\n")), 0):
        try:
            if row[0] == "#":
                groups.append([row[1]])
            else:
                groups[-1].append(row[0])
                weights.append(float(" ".join(row[1:])) if row[1:] else None)
        except (IndexError, ValueError):
            raise NetworkError(
                f'line {number}: expected "# node", or below it a neighbour and a weight, '
                f"not {format_value(row)}"
            ) from None
    return _build_from_neighbours(groups, {"weight": weights} if set(weights) - {None} else {})


def read_sif(text: str) -> Network:
    """Read Cytoscape's simple interaction format. If it has tabs, names may hold spaces."""
    separator = "\t" if "\t" in text else None
    return read_interactions(line.split(separator) for line in text.split("\n"))


def read_interactions(records: Iterable[Row], skip_rows: int = 0) -> Network:
    """Read rows that hold a node alone, or a node, a type of edge and its targets."""
    rows, types = [], []
    for number, row in _clean_records(records, skip_rows):
        if len(row) == 2:
            raise NetworkError(
                f"line {number}: expected a source, a type and a target, not {format_value(row)}"
            )
        rows.append([row[0], *row[2:]])
        types += row[1:2] * (len(row) - 2)
    return _build_from_neighbours(rows, {"interaction": types})


def _clean_records(records: Iterable[Row], skip_rows: int) -> Iterable[tuple[int, Row]]:
    for number, record in islice(enumerate(records, 1), skip_rows, None):
        if row := list(filter(None, map(str.strip, record))):
            yield number, row


def _build_from_neighbours(rows: list[Row], edge_attributes: Columns) -> Network:
    names = list(dict.fromkeys(name for row in rows for name in row))
    parsed = parse_ids(pl.Series(names, dtype=pl.String))
    values: list[Any] = names if parsed.has_nulls() else parsed.to_list()
    id_by_name = dict(zip(names, values, strict=True))
    ids = list(dict.fromkeys(values))
    if parsed.dtype.is_integer() and not parsed.has_nulls():
        ids.sort()
    ends = [id_by_name[end] for row in rows for other in row[1:] for end in (row[0], other)]
    return Network(ids, index_edges(ids, ends), {}, edge_attributes)
