"""The grid of cells that every format is loaded into, and the type of a single cell."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

import polars as pl

from thinkgraph.table_io.dates import looks_like_date
from thinkgraph.table_io.messages import format_count
from thinkgraph.table_io.missing import is_missing
from thinkgraph.table_io.numbers import looks_like_number
from thinkgraph.table_io.rule import ParseRule

Row = list[str]
CellType = Literal["missing", "number", "date", "boolean", "word"]

OVERFLOW = "\0overflow"
"""The name of the column for what a line has beyond the table's last field."""


def classify_cell(cell: str) -> CellType:
    """Return the type that the stripped `cell` appears to have."""
    return _classify_short_cell(cell) if len(cell) < 400 else "word"


@lru_cache(4096)
def _classify_short_cell(cell: str) -> CellType:
    if is_missing(cell):
        return "missing"
    if cell.casefold() in ("true", "false"):
        return "boolean"
    return "date" if looks_like_date(cell) else "number" if looks_like_number(cell) else "word"


def _describe_record(index: int) -> str:
    return f"row {index + 1:,}"


@dataclass
class Grid:
    """Named columns of cells that are loaded, but not yet parsed as their kinds."""

    cells: pl.DataFrame
    describe_origin: Callable[[int], str] = _describe_record
    """Gives the location in the file, such as "line 7", of a row as it was loaded."""
    declared_rules: dict[str, ParseRule] = field(default_factory=dict)
    """The rules that the file states, or by which the loader has already parsed a column."""
    default_decimal: str | None = ""
    """The decimal mark when no value shows it. "" accepts 1.234 as a fraction, but not 1,234."""
    origins: pl.Series = field(init=False)
    """The index that each row had when it was loaded."""

    def __post_init__(self) -> None:
        self.origins = pl.int_range(self.cells.height, dtype=pl.UInt32, eager=True)

    def locate_row(self, index: int) -> str:
        """Return the location in the file of the row that is now at `index`."""
        return self.describe_origin(self.origins[index])

    def drop_rows(self, indices: pl.Series) -> None:
        """Remove the rows at the ascending `indices`."""
        if len(indices):
            is_kept = pl.repeat(True, self.cells.height, eager=True).scatter(indices, False)
            self.cells, self.origins = self.cells.filter(is_kept), self.origins.filter(is_kept)

    def skip_rows(self, indices: pl.Series, noun: str, notes: list[str]) -> None:
        """Remove the rows at `indices`, and add a note that calls each of them a `noun`."""
        if len(indices):
            location = (
                f"{'on' if len(indices) == 1 else 'the first on'} {self.locate_row(indices[0])}"
            )
            notes.append(f"Skipped {format_count(len(indices), noun)}, {location}.")
            self.drop_rows(indices)

    def get_row_text(self, index: int) -> Row:
        """Return the stripped text of each cell of the row at `index`, without its overflow."""
        cells = self.cells.row(index)[: self.cells.width - (OVERFLOW in self.cells)]
        return ["" if cell is None else str(cell).strip() for cell in cells]
