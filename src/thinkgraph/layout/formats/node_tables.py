"""Tables with a row of attributes for each node."""

from dataclasses import replace
from typing import Any

import polars as pl

from thinkgraph.layout.formats.cells import format_ids, unify_value_types
from thinkgraph.layout.formats.frames import parse_attributes, parse_ids
from thinkgraph.layout.network import Network, NetworkError, format_value
from thinkgraph.table_io.escaping import escape_formulas
from thinkgraph.table_io.options import ReadOptions
from thinkgraph.table_io.parsing import format_column, normalize_text
from thinkgraph.table_io.reader import load_grid
from thinkgraph.table_io.source import Source


def join_node_table(
    network: Network, source: Source, options: ReadOptions, notes: list[str]
) -> Network:
    """Return `network` with the attributes in a table of nodes, and the nodes that it lacked.

    Raises:
        NetworkError: An id is missing or repeated, or none is a node of the network.
        TableError: The table is invalid or ambiguous.
    """
    options = ReadOptions(
        header=True, keep_subtotals=True, encoding=options.encoding, decimal=options.decimal
    )
    grid = load_grid(source, options, notes, {})
    names = grid.cells.columns
    if len(names) > 1 and names[0] == "column_1" and _is_row_counter(grid.cells.to_series()):
        names = names[1:]
    key = next((name for name in names if name.lower() == "id"), names[0])
    if grid.cells[key].dtype not in (pl.String, pl.Int64):
        grid = load_grid(source, options, [], {key: "text"})
    keys = normalize_text(format_column(grid.cells[key])).replace("", None)
    for row in (keys.is_null() | ~keys.is_first_distinct()).arg_true()[:1]:
        problem = "is missing" if keys[row] is None else f"{format_value(keys[row])} is repeated"
        raise NetworkError(f"{grid.locate_row(row)}: the id {problem}")
    known = normalize_text(pl.Series(format_ids(network), dtype=pl.String))
    isolated = keys.filter(~keys.is_in(known.implode()))
    if len(known) and len(isolated) == len(keys):
        raise NetworkError(
            "no id here is a node of the network, whose ids are like "
            f'{format_value(network.ids[:3])}. Name the column of ids "id"'
        )
    rows = pl.concat([known, isolated]).replace_strict(keys, range(len(keys)), default=None)
    if all(type(name) is int for name in network.ids):
        parsed = parse_ids(isolated)
        isolated = parsed if parsed.cast(pl.String).equals(isolated) else isolated
    padding = [None] * len(isolated)
    attributes = {name: values + padding for name, values in network.node_attributes.items()}
    grid.cells = grid.cells[[name for name in names if name != key]]
    indices = rows.to_list()
    for name, values in parse_attributes(grid, options, notes).items():
        attributes[name] = [None if index is None else values[index] for index in indices]
    return replace(
        network,
        ids=network.ids + isolated.to_list(),
        node_attributes=attributes,
        table_columns=frozenset(grid.cells.columns),
    )


def _is_row_counter(column: pl.Series) -> bool:
    """pandas and R write row numbers in a first column that has no name."""
    steps = column.cast(pl.Int64, strict=False).diff().tail(-1)
    return not steps.has_nulls() and (steps > 0).all()


def serialize_node_table(network: Network) -> str:
    """Return CSV with a row for each node, in which no text is a spreadsheet formula."""
    columns = {"id": _build_series(format_ids(network))}
    for name, values in network.node_attributes.items():
        columns[f"{name}_" if name == "id" else name] = _build_series(unify_value_types(values)[1])
    return escape_formulas(pl.DataFrame(columns), keep_numbers=True).write_csv()


def _build_series(values: list[Any]) -> pl.Series:
    if any(isinstance(value, str) for value in values):
        # JSON can hold a lone surrogate, which polars rejects.
        texts = [text and text.encode(errors="replace").decode() for text in values]
        return pl.Series(texts, dtype=pl.String)
    return pl.Series(values)
