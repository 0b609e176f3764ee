"""Read a table in any format, by running the stages that the package's docstring lists."""

import re
import sqlite3
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import polars as pl

from thinkgraph.table_io.arff import ARFF_START, load_arff
from thinkgraph.table_io.cleaning import drop_blank_columns, drop_non_data_rows, strip_status_flags
from thinkgraph.table_io.columns import Reading, parse_grid
from thinkgraph.table_io.delimited import DelimitedText, open_delimited
from thinkgraph.table_io.errors import TableError, check_column_count
from thinkgraph.table_io.grid import Grid
from thinkgraph.table_io.header import find_header
from thinkgraph.table_io.messages import format_suggestion
from thinkgraph.table_io.names import make_unique_names, match_column_names
from thinkgraph.table_io.options import ReadOptions
from thinkgraph.table_io.records import load_arrow, load_json, load_parquet, load_sqlite
from thinkgraph.table_io.rule import ParseRule
from thinkgraph.table_io.source import Source, decode_text, detect_encoding, open_source
from thinkgraph.table_io.workbook import Sheet, open_workbook

_DOCUMENT_STARTS = (b"<!doctype", b"<html", b"<?xml", b"<table", b"%pdf")
_JSON_START = re.compile(rb'(?:\xef\xbb\xbf)?\s*(?:\[\s*)?\{\s*"')


def read_frame(
    file: Path | IO[bytes],
    options: ReadOptions | None = None,
    like: Mapping[str, ParseRule] | None = None,
    thread_count: int | None = None,
) -> Reading:
    """Read a file's table.

    Args:
        file: A path, or a binary stream such as standard input.
        options: Settings that override what is detected.
        like: The rules of an earlier file, whose kinds and units this one takes.
        thread_count: The threads that parse a large table, by default one for each core.

    Raises:
        TableError: The file is absent, damaged, too large or ambiguous.
    """
    options, notes = options or ReadOptions(), list[str]()
    kinds = {name: rule["kind"] for name, rule in (like or {}).items()} | dict(options.kinds or {})
    with translate_read_errors(file):
        if isinstance(file, Path) and file.exists() and not file.is_file():
            raise TableError(f'"{file}" is not a file.')
        grid = load_grid(open_source(file, options.sheet), options, notes, kinds)
    reading = parse_grid(grid, options, like, thread_count)
    return reading._replace(notes=notes + reading.notes)


def load_grid(
    source: Source, options: ReadOptions, notes: list[str], kinds: Mapping[str, str]
) -> Grid:
    """Load the table in `source`, without titles and footers. `kinds` are those to be expected."""
    content = open_content(source, options, notes)
    if isinstance(content, Grid):
        return content
    has_row_names = isinstance(content, DelimitedText) and content.dialect.separator != ","
    row_offset = content.line_offset if isinstance(content, DelimitedText) else 0
    header = find_header(content.head, options, notes, has_row_names, row_offset)
    expected = dict.fromkeys(header.categorical, "category")
    expected |= {name: kinds[old] for old, name in match_column_names(header.names, kinds).items()}
    grid = content.load_grid(header, options, expected)
    for name in header.categorical:
        grid.declared_rules[name] = {"kind": "category"}
    strip_status_flags(grid, header, content.head, notes)
    drop_non_data_rows(grid, header, options, notes)
    if isinstance(content, DelimitedText):
        content.check_field_counts(grid, header, options, notes)
    drop_blank_columns(grid, header, notes)
    return grid


def open_content(
    source: Source, options: ReadOptions, notes: list[str]
) -> DelimitedText | Sheet | Grid:
    """Open a file by its first bytes where they tell, since exports are often misnamed.

    Returns:
        A grid if the format names its columns, or else rows whose header is yet to be found.

    Raises:
        TableError: The file is empty or no table.
    """
    start = source.data[:256]
    if not start:
        raise TableError(f'"{source.name}" is empty.')
    if start.lstrip().lower().startswith(_DOCUMENT_STARTS):
        raise TableError(f'"{source.name}" is a web page or a document. Save its table as CSV.')
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return open_workbook(source, options, notes)
    if start.startswith(b"SQLite format 3\0"):
        return _build_named_grid(load_sqlite(source, options.sheet), notes)
    if start.startswith(b"PAR1\x15") or source.suffix == ".parquet":
        return _build_named_grid(load_parquet(source), notes)
    if start.startswith(b"ARROW1\0"):
        return _build_named_grid(load_arrow(source), notes)
    is_arff = source.suffix == ".arff" or ARFF_START.match(source.data)
    is_lines = source.suffix in (".jsonl", ".ndjson")
    if not (is_arff or is_lines or source.suffix == ".json" or _JSON_START.match(start)):
        return open_delimited(source, options, notes)
    text = decode_text(source, detect_encoding(source, options.encoding, notes))
    if is_arff:
        return load_arff(text, notes)
    table = load_json(text, is_lines, options)
    return table if isinstance(table, Sheet) else _build_named_grid(table, notes)


def _build_named_grid(cells: pl.DataFrame, notes: list[str]) -> Grid:
    check_column_count(cells.width)
    if not cells.width:
        raise TableError("The file has no columns.")
    cells.columns = make_unique_names(cells.columns, notes)
    return Grid(cells)


@contextmanager
def translate_read_errors(file: Path | IO[bytes]) -> Iterator[None]:
    """Raise TableError for what the system and the formats' libraries raise on `file`."""
    path = file if isinstance(file, Path) else Path(str(getattr(file, "name", "input")))
    try:
        yield
    except FileNotFoundError:
        hint = format_suggestion(path.name, [other.name for other in path.parent.glob("*.*")])
        raise TableError(f'There is no file "{path}".{hint}') from None
    except OSError as error:
        raise TableError(f'"{path}" cannot be read: {error.strerror or error}.') from None
    except RecursionError:
        raise TableError(f'"{path.name}" is nested too deeply to be a table.') from None
    except (
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
        sqlite3.Error,
        zipfile.BadZipFile,
        zlib.error,
        UnicodeError,
    ) as error:
        raise TableError(f'"{path.name}" is damaged, or no table: {error}') from None
