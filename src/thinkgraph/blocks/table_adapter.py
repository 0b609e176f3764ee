"""`table_io` for blocks: it raises BlockError, and reports notes and progress to the run."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING

import polars as pl

from thinkgraph.blocks.context import note, progress, threads
from thinkgraph.blocks.errors import BlockError
from thinkgraph.table_io import parsing, units, writing
from thinkgraph.table_io.errors import TableError
from thinkgraph.table_io.options import ReadOptions
from thinkgraph.table_io.rule import ParseRule

if TYPE_CHECKING:
    from thinkgraph.table_io.columns import Reading


@contextmanager
def translate_table_errors() -> Iterator[None]:
    """Raise BlockError in place of TableError."""
    try:
        yield
    except TableError as error:
        raise BlockError(str(error)) from None


cast_to_kind = translate_table_errors()(parsing.cast_to_kind)
convert_unit = translate_table_errors()(units.convert_unit)


@translate_table_errors()
def read_frame(
    file: Path | IO[bytes],
    options: ReadOptions | None = None,
    like: Mapping[str, ParseRule] | None = None,
) -> Reading:
    """Read `file` as `table_io.reader.read_frame` does, and report its notes."""
    from thinkgraph.table_io import reader

    reading = reader.read_frame(file, options, like, threads())
    for text in reading.notes:
        note(text)
    return reading


@translate_table_errors()
def write_frame(frame: pl.DataFrame, path: Path) -> None:
    """Write `frame` as `table_io.writing.write_frame` does, and report progress."""
    writing.write_frame(frame, path, progress)
