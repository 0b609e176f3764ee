"""Detect a network file's format, and call that format's reader."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import BinaryIO

from thinkgraph.layout.errors import LayoutError
from thinkgraph.layout.formats.dot import read_dot
from thinkgraph.layout.formats.gml import read_gml
from thinkgraph.layout.formats.json_files import read_json
from thinkgraph.layout.formats.matrices import read_matrix_market, read_metis
from thinkgraph.layout.formats.pajek import read_pajek
from thinkgraph.layout.formats.xml_reading import read_xml
from thinkgraph.layout.network import Network, NetworkError
from thinkgraph.table_io.errors import TableError
from thinkgraph.table_io.options import ReadOptions
from thinkgraph.table_io.source import (
    Source,
    decode_text,
    detect_encoding,
    open_source,
)

MAX_FILE_BYTES = 2**30


def _read_sif(text: str) -> Network:
    from thinkgraph.layout.formats.adjacency import read_sif

    return read_sif(text)


def _read_lgl(text: str) -> Network:
    from thinkgraph.layout.formats.adjacency import read_lgl

    return read_lgl(text)


# Each reader with its suffixes, and a pattern for the start of its content. The readers of tables
# are imported on use, since polars is slow to import.
_FORMATS: list[tuple[Callable[[str], Network], list[str], str | None]] = [
    (read_json, [".json", ".cyjs"], r"[{\[]"),
    (read_xml, [".graphml", ".gexf", ".xml"], r"<(\?xml|!|(\w+:)?(graphml|gexf))"),
    (read_matrix_market, [".mtx"], r"%%MatrixMarket"),
    (read_metis, [".graph", ".metis"], None),
    (read_gml, [".gml"], r"((Creator|Version|#).*+\s++)*+graph\s*\["),
    (read_dot, [".dot", ".gv"], r"//|/\*|(strict\s+)?(di)?graph\b[^{\n]*\s?\{"),
    (read_pajek, [".paj", ".pajek"], r"(%.*+\s++)*+\*(Vertices|Network)\b"),
    (_read_sif, [".sif"], None),
    (_read_lgl, [".lgl"], None),
]
_TABLE_SUFFIXES = (".csv", ".tsv", ".edges", ".edgelist", ".adjlist", ".konect")
_BINARY_TABLE_STARTS = (
    b"PK\x03\x04",
    b"\xd0\xcf\x11\xe0",
    b"SQLite format 3\0",
    b"PAR1\x15",
    b"ARROW1\0",
)
_JSON_TABLE_START = re.compile(r'\s*\[\s*(\[|\{\s*+"(?!data"|group"))')
_JSON_FRAME_START = re.compile(r'\s*\{\s*"(source|from|columns|schema)"', re.IGNORECASE)
_DECLARED_ENCODING = re.compile(rb"""\s*<\?xml[^>]*encoding=["'](?!utf)([\w.-]+)""", re.IGNORECASE)


def read_network(
    file: str | PathLike[str] | BinaryIO,
    nodes: str | PathLike[str] | None = None,
    *,
    source: str | None = None,
    target: str | None = None,
    header: bool | None = None,
    directed: bool = False,
    sheet: str | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    on_note: Callable[[str], object] = lambda _: None,
) -> Network:
    """Read a network with the attributes of its nodes and edges. The file may be compressed.

    Args:
        file: A table of edges, an adjacency matrix or list, JSON, GraphML, GEXF, GML, DOT, Pajek,
            SIF, LGL, Matrix Market or METIS. Where no suffix names the format, the content does.
        nodes: A table of node attributes, with the ids in its `id` column or else its first.
        source: In a table of edges, the column of sources, if its name does not tell.
        target: Likewise, the column of targets.
        header: Whether a table of edges starts with column names, if its content does not tell.
        directed: The edges have a direction, although the file does not say so.
        sheet: The sheet of a workbook, the table of a database, or the file of an archive.
        separator: The character between the fields of a table of edges, or "tab" or "space".
        encoding: The encoding of the text, such as "cp1250".
        decimal: The decimal mark in tables, "." or ",".
        on_note: Called with a sentence on each decision, such as the encoding.

    Raises:
        NetworkError: A file is absent, invalid or ambiguous. The message names it and the line.
    """
    if decimal not in (None, ".", ","):
        raise NetworkError(f'decimal must be "." or ",", not "{decimal}"')
    options = ReadOptions(sheet, header, separator=separator, encoding=encoding, decimal=decimal)
    notes: list[str] = []
    with _open_file(file, sheet) as content:
        network = _parse_source(content, (source, target, directed), options, notes)
    network = replace(network, directed=network.directed or directed)
    if nodes is not None:
        from thinkgraph.layout.formats.node_tables import join_node_table
        from thinkgraph.table_io.reader import translate_read_errors

        with _open_file(nodes, None) as content, translate_read_errors(Path(nodes)):
            network = join_node_table(network, content, options, notes)
    for note in dict.fromkeys(notes):
        on_note(note)
    return network


def _parse_source(
    content: Source,
    table_arguments: tuple[str | None, str | None, bool],
    options: ReadOptions,
    notes: list[str],
) -> Network:
    text = None
    if not content.data[:16].startswith(_BINARY_TABLE_STARTS):
        declared = _DECLARED_ENCODING.match(content.data)
        encoding = options.encoding or (declared[1].decode() if declared else None)
        text = decode_text(content, detect_encoding(content, encoding, notes)).rstrip("\x1a")
        if "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        if not text or text.isspace():
            raise NetworkError("the file is empty")
        if _is_json_table(text):
            text, content = None, replace(content, name="edges.json")
        elif read := _find_reader(content.suffix, text):
            return read(text)
    from thinkgraph.layout.formats.edge_tables import EdgeTableReader
    from thinkgraph.table_io.reader import open_content, translate_read_errors

    tables = EdgeTableReader(*table_arguments, options, notes)
    with translate_read_errors(Path(content.name)):
        if text is not None:
            return tables.read_text(text, is_adjacency_list=content.suffix == ".adjlist")
        return tables.read_content(open_content(content, options, notes))


def _is_json_table(text: str) -> bool:
    """Whether the JSON is an array of edges, JSON Lines, or a frame as pandas writes it."""
    if _JSON_TABLE_START.match(text):
        return True
    if not _JSON_FRAME_START.match(text) or re.search(r'"(nodes|edges|links|elements)"', text):
        return False
    try:
        document, end = json.JSONDecoder().raw_decode(text := text.strip())
    except (ValueError, RecursionError):
        return False
    if end < len(text) or {"data"} < document.keys() <= {"data", "columns", "index", "schema"}:
        return True
    # In a map of neighbours, nodes called "source" and "target" have lists of other lengths.
    lengths = {len(value) if isinstance(value, list | dict) else 0 for value in document.values()}
    has_ends = not {"target", "to"}.isdisjoint(map(str.lower, document))
    return has_ends and len(lengths) == 1 and lengths != {0}


def _find_reader(suffix: str, text: str) -> Callable[[str], Network] | None:
    """The reader of the text's format, or None for a table."""
    if suffix in _TABLE_SUFFIXES:
        return None
    start = text[:65536].lstrip()
    by_suffix = (read for read, suffixes, _ in _FORMATS if suffix in suffixes)
    by_content = (read for read, _, regex in _FORMATS if regex and re.match(regex, start, re.I))
    return next(by_suffix, None) or next(by_content, None)


@contextmanager
def _open_file(file: str | PathLike[str] | BinaryIO, member: str | None) -> Iterator[Source]:
    """Yield the file's content, and put its name before any error in opening or parsing it."""
    is_path = isinstance(file, str | PathLike)
    try:
        yield open_source(
            Path(file) if isinstance(file, str | PathLike) else file, member, MAX_FILE_BYTES
        )
    except (LayoutError, TableError, OSError) as error:
        name = file if is_path else getattr(file, "name", "input")
        problem = error.problem if isinstance(error, TableError) else error
        raise NetworkError(f"{name}: {getattr(error, 'strerror', None) or problem}") from None
