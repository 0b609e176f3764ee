"""Networks from tables with a row for each edge. `table_io` loads the cells."""

import re
from dataclasses import dataclass, replace
from itertools import takewhile

import numpy as np
import polars as pl

from thinkgraph.layout.attributes import find_unix_time_unit
from thinkgraph.layout.formats.adjacency import (
    looks_like_adjacency_list,
    looks_like_interactions,
    read_adjacency_list,
    read_adjacency_matrix,
    read_interactions,
)
from thinkgraph.layout.formats.directions import Direction, apply_directions, parse_direction
from thinkgraph.layout.formats.edge_header import (
    count_title_rows,
    find_named_header,
    has_column_names,
)
from thinkgraph.layout.formats.edge_text import open_edge_text
from thinkgraph.layout.formats.frames import (
    choose_end_columns,
    choose_frame_ends,
    expand_dicts,
    index_nodes,
    may_start_with_edge_ids,
    parse_attributes,
    parse_ids,
)
from thinkgraph.layout.network import Columns, Network, NetworkError, format_value
from thinkgraph.table_io.cleaning import drop_non_data_rows
from thinkgraph.table_io.delimited import DelimitedText
from thinkgraph.table_io.grid import Grid
from thinkgraph.table_io.header import Header, find_header
from thinkgraph.table_io.missing import MISSING_IN_VALUE_COLUMN
from thinkgraph.table_io.options import ReadOptions
from thinkgraph.table_io.parsing import format_column, normalize_text
from thinkgraph.table_io.workbook import Sheet

_LEADING_COMMENTS = re.compile(r"(?:\s*[#%][^\n]*)*+")
# As SNAP and KONECT state it.
_DIRECTED_COMMENT = re.compile(
    r"^%\s*asym\b|^[#%](?!.*\b(?:not|no|false|undirected)\b).*(?<![\w-])directed\b",
    re.IGNORECASE | re.MULTILINE,
)
_DIRECTION_COLUMNS = ("type", "direction", "directed")


@dataclass
class EdgeTableReader:
    """The arguments of `read_network` that concern a table of edges."""

    source: str | None
    target: str | None
    is_directed: bool
    options: ReadOptions
    notes: list[str]

    def read_text(self, text: str, is_adjacency_list: bool) -> Network:
        """Read delimited text, whose comments may state its direction or that it is bipartite."""
        match = _LEADING_COMMENTS.match(text)
        comments = match[0] if match else ""
        if is_adjacency_list or "\n# GMT " in comments:  # As NetworkX starts one.
            text = "\n" * comments.count("\n") + text[len(comments) :]
            return read_adjacency_list(open_edge_text(text, self.options).iter_records())
        self.is_directed |= bool(_DIRECTED_COMMENT.search(comments))
        is_bipartite = bool(re.match(r"\s*%\s*bip\b", comments))
        network = self.read_content(open_edge_text(text, self.options), is_bipartite)
        return replace(network, directed=network.directed or self.is_directed)

    def read_content(
        self, content: DelimitedText | Sheet | Grid, is_bipartite: bool = False
    ) -> Network:
        """Read an edge list, an adjacency matrix or an adjacency list, as the first rows show.

        Raises:
            NetworkError: The table holds no valid edges.
            TableError: A line or a value is invalid or ambiguous.
        """
        if isinstance(content, Grid):
            return self._build_network(content, is_bipartite)
        indices = [index for index, row in enumerate(content.head) if any(map(str.strip, row))]
        if not indices:
            raise NetworkError("the file is empty")
        margin = min(next(i for i, c in enumerate(content.head[n]) if c.strip()) for n in indices)
        rows = [[cell.strip() for cell in content.head[index][margin:]] for index in indices]
        requested = [name for name in (self.source, self.target) if name]
        has_header = self.options.header
        start = None if has_header is False else find_named_header(rows, requested)
        if start is not None:
            return self._read_edges(content, indices[start], True, is_bipartite)
        is_spaced = isinstance(content, DelimitedText) and content.dialect.separator == " "
        start = count_title_rows(rows, is_spaced and has_header is None)
        rows, indices = rows[start:], indices[start:]
        if has_header is None and not requested and not is_bipartite:
            network = read_adjacency_matrix(
                content, indices, margin, self.options, self.is_directed
            )
            if network is not None:
                return network
        if not has_header and not requested:
            if looks_like_interactions(rows):
                return read_interactions(content.iter_records(), indices[0])
            if looks_like_adjacency_list(rows):
                return read_adjacency_list(content.iter_records(), indices[0])
        if has_header is None:

            def load_ends() -> pl.Series:
                grid = self._load_grid(content, self._number_columns(content, indices[1]), [])
                columns = grid.cells.get_columns()[margin : margin + 2]
                return normalize_text(pl.concat(map(format_column, columns)))

            location = f"{'row' if isinstance(content, Sheet) else 'line'} {indices[0] + 1}"
            has_header = bool(requested) or has_column_names(rows, is_spaced, location, load_ends)
        return self._read_edges(content, indices[0], has_header, is_bipartite)

    def _number_columns(self, content: DelimitedText | Sheet, start: int) -> Header:
        """Names for the longest row, since some edges may lack a weight."""
        header = find_header(content.head, ReadOptions(header=False, skip_rows=start), [])
        width = max(map(len, content.head[start:]))
        width = width if isinstance(content, Sheet) else max(width, 3)
        names = [f"column_{number}" for number in range(1, width + 1)]
        return header._replace(names=names, unnamed=names)

    def _load_grid(self, content: DelimitedText | Sheet, header: Header, notes: list[str]) -> Grid:
        # The loader may parse integers and leave them as written, but not an id such as 1.10.
        rows, ends = content.head[header.skip_rows :], self._find_possible_ends(header)
        kinds = {
            name: "text"
            for index, name in enumerate(header.names)
            if name in ends
            and not all(cell.isdecimal() for row in rows for cell in row[index : index + 1] if cell)
        }
        grid = content.load_grid(header, self.options, kinds)
        drop_non_data_rows(grid, header, replace(self.options, keep_subtotals=True), notes)
        if isinstance(content, DelimitedText):
            content.handle_long_rows(grid, header, self.options, notes)
        return grid

    def _find_possible_ends(self, header: Header) -> list[str]:
        if named := [name for name in header.names if name not in header.unnamed]:
            ends = choose_end_columns(named, self.source, self.target)
            return ends + named[2:3] * may_start_with_edge_ids(named)
        return [name for name in (*header.names[:2], self.source, self.target) if name]

    def _read_edges(
        self, content: DelimitedText | Sheet, start: int, has_header: bool, is_bipartite: bool
    ) -> Network:
        if has_header:
            header = find_header(content.head, ReadOptions(header=True, skip_rows=start), [])
            ends = list(map(header.names.index, self._find_possible_ends(header)))
            below = [*content.head[header.skip_rows :], []][0]
            if len(below) > max(ends) and not any(below[end].strip() for end in ends):
                header = header._replace(skip_rows=header.skip_rows + 1)  # A row of units.
        else:
            header = self._number_columns(content, start)
        notes: list[str] = []
        grid = self._load_grid(content, header, notes)
        self.notes += [note for note in notes if "empty row" not in note]
        if has_header:
            # Left of the names, a column holds the row numbers that pandas and R write.
            grid.cells = grid.cells.drop(takewhile(header.unnamed.__contains__, header.names))
            for column in grid.cells.select(set(header.unnamed) & set(grid.cells.columns)):
                for row in column.is_not_null().arg_true()[:1]:
                    raise NetworkError(f"{grid.locate_row(row)} has a cell below no column name")
            grid.cells = grid.cells.drop(header.unnamed, strict=False)
        else:
            is_spaced = isinstance(content, DelimitedText) and content.dialect.separator == " "
            _name_columns(grid, is_spaced, self.notes)
        return self._build_network(grid, is_bipartite)

    def _build_network(self, grid: Grid, is_bipartite: bool) -> Network:
        names = choose_frame_ends(grid.cells, self.source, self.target)
        ends = parse_ids(*grid.cells[names])
        for row in (ends.is_null().arg_true() % max(grid.cells.height, 1)).sort()[:1]:
            cells = format_value(list(filter(None, grid.get_row_text(row))))
            raise NetworkError(
                f"{grid.locate_row(row)}: an edge needs a source and a target, not {cells}"
            )
        node_attributes: Columns = {}
        if is_bipartite and ends.dtype.is_integer() and len(ends):
            # Each side numbers its nodes from 1, so the second side's follow the first's.
            sources, targets = np.split(ends.to_numpy(), 2)
            ends = pl.Series(
                np.append(sources, targets + sources.max() + 1 - min(targets.min(), 1))
            )
            node_attributes["bipartite"] = (np.unique(ends) > sources.max()).astype(int).tolist()
        ids, edges = index_nodes(ends)
        grid.cells = grid.cells.drop(names)
        attributes = expand_dicts(parse_attributes(grid, self.options, self.notes))
        network = Network(ids, edges, node_attributes, attributes)
        for name in (name for name in attributes if name.lower() in _DIRECTION_COLUMNS):
            values = attributes[name]
            directions = {value: parse_direction(value, name) for value in set(values) - {None}}
            if directions and all(directions.values()):
                default: Direction = "directed" if self.is_directed else "undirected"
                return apply_directions(network, [directions.get(v) or default for v in values])
        return network


def _name_columns(grid: Grid, is_spaced: bool, notes: list[str]) -> None:
    """With no header, the columns are the source, the target and, if numeric, a weight or time."""
    columns = grid.cells.get_columns()
    while len(columns) > 2 and len(columns[0]) and not columns[0].count():
        del columns[0]
    if len(columns) < 2:
        return
    named = {"source": columns[0], "target": columns[1]}
    used = [column for column in columns[2:] if column.count()]
    for column in used:
        if column is columns[2] and _holds_unix_times(column):
            named["timestamp"] = column
            notes.append(
                'The third column holds Unix times, so it is "timestamp" and no weight. '
                "To use it as the weight, set --weight timestamp."
            )
            continue
        is_weight = column is columns[2] and (column.dtype.is_numeric() or _is_numeric(column))
        if column.has_nulls() and not is_weight and is_spaced:
            long_row, short_row = column.is_not_null().arg_true()[0], column.is_null().arg_true()[0]
            raise NetworkError(
                f"{grid.locate_row(long_row)} has more cells than {grid.locate_row(short_row)}. "
                "Give one edge a line, and quote names with spaces"
            )
        named["weight" if is_weight else column.name] = column
    if "weight" in named and (rule := grid.declared_rules.pop(columns[2].name, None)):
        grid.declared_rules["weight"] = rule
    grid.cells = pl.DataFrame(named)


def _is_numeric(column: pl.Series) -> bool:
    text = format_column(column).drop_nulls().str.strip_chars()
    text = text.filter(~text.str.to_lowercase().is_in(MISSING_IN_VALUE_COLUMN))
    return text.str.replace_all("[,.]", "").cast(pl.Float64, strict=False).count() * 2 >= len(text)


def _holds_unix_times(column: pl.Series) -> bool:
    """A 0 among times is a missing value. Multiples of a million are amounts, such as bit rates."""
    numbers = column if column.dtype.is_numeric() else format_column(column).str.strip_chars()
    values = numbers.cast(pl.Float64, strict=False).to_numpy()
    if not len(values := values[values > 0]):
        return False
    unit = find_unix_time_unit(values.min(), values.max())
    return bool(unit and (values % (10**6 * unit)).any())
