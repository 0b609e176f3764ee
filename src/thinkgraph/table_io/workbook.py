"""Load a sheet of a workbook, or any other rows of Python values."""

import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from io import BytesIO
from typing import TYPE_CHECKING, Any
from xml.parsers import expat

import polars as pl

from thinkgraph.table_io import errors
from thinkgraph.table_io.errors import TableError
from thinkgraph.table_io.grid import Grid, Row
from thinkgraph.table_io.header import HEAD_ROW_COUNT, Header
from thinkgraph.table_io.messages import format_names
from thinkgraph.table_io.options import ReadOptions
from thinkgraph.table_io.source import Source, select_name

if TYPE_CHECKING:
    from python_calamine import CalamineWorkbook

CellRange = tuple[tuple[int, int], tuple[int, int]]
_DOCUMENTATION_NAME = re.compile(
    r"\W*(notes?|read ?me|contents|structure|meta ?data|legend|cover|info|about|definitions)\b",
    re.I,
)
_ISO_DURATION = re.compile(r"(-?)PT(\d{1,9})H(\d\d?)M(\d\d?(?:\.\d+)?)S")


@dataclass
class Sheet:
    """Rows of equal length, whose cells are Python values."""

    rows: list[list[Any]]
    head: list[Row]
    """The text of the first rows."""

    @classmethod
    def from_rows(cls, rows: list[list[Any]], options: ReadOptions) -> Sheet:
        """Return a sheet whose head reaches past the rows that `options` skip."""
        head = rows[: (options.skip_rows or 0) + HEAD_ROW_COUNT]
        return cls(rows, [list(map(format_cell, row)) for row in head])

    def iter_records(self) -> Iterator[Row]:
        """Yield the text of every row."""
        return (list(map(format_cell, row)) for row in self.rows)

    def load_grid(self, header: Header, options: ReadOptions, kinds: Mapping[str, str]) -> Grid:
        """Load the rows below `header`. Cells keep their types, so the rest is not needed."""
        cells = build_frame(self.rows[header.skip_rows :], header.names)
        return Grid(cells, lambda index: f"row {header.skip_rows + index + 1:,}")


def open_workbook(source: Source, options: ReadOptions, notes: list[str]) -> Sheet:
    """Load the sheet that `options` name, or else the first visible one that holds the data.

    Raises:
        TableError: The workbook is damaged or too large, or has no such sheet.
    """
    loaded, scores = {}, {}
    with _open_book(source) as (book, names, visible):
        for name in [select_name(options.sheet, names, "sheet")] if options.sheet else visible:
            rows = loaded[name] = _load_rows(book, name, source)
            scores[name], has_values = _score_sheet(name, rows)
            if len(rows) > HEAD_ROW_COUNT and has_values:
                break
    if not loaded:
        raise TableError(f'"{source.name}" has no sheet of cells.')
    # A cover or documentation often comes first.
    name = next(name for name, score in scores.items() if score * 3 >= max(scores.values()))
    if not options.sheet and (others := [other for other in names if other != name]):
        notes.append(f'Read the sheet "{name}". Set "sheet" for {format_names(others)}.')
    if any(timedelta in map(type, row) for row in loaded[name][:HEAD_ROW_COUNT]):
        notes.append("Durations are read as seconds.")
    return Sheet.from_rows(loaded[name], options)


def list_sheet_names(source: Source) -> list[str]:
    """Return the names of the visible worksheets in `source`.

    Raises:
        TableError: The workbook is damaged or too large.
    """
    with _open_book(source) as (_, _, visible):
        return visible


@contextmanager
def _open_book(source: Source) -> Iterator[tuple[CalamineWorkbook, list[str], list[str]]]:
    """Yield the workbook, the names of its worksheets, and those of the visible ones."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    _check_workbook_size(source)
    try:
        with CalamineWorkbook.from_filelike(BytesIO(source.data)) as book:
            sheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
            visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
            yield book, [sheet.name for sheet in sheets], visible
    except CalamineError as error:
        raise TableError(f'"{source.name}" cannot be read as a workbook: {error}') from None


def _score_sheet(name: str, rows: list[list[Any]]) -> tuple[float, bool]:
    """How much data the sheet seems to hold, and whether it has a column of values."""
    head = rows[:HEAD_ROW_COUNT]
    types = [type(cell) for row in head for cell in row if cell is not None]
    has_values = (len(types) - types.count(str)) * 4 > len(head)
    if has_values:
        return len(types), True
    if _DOCUMENTATION_NAME.match(name):
        return len(types) / 100, False
    return len(types) * max(1, len(rows) / HEAD_ROW_COUNT) / 2, False


def _load_rows(book: CalamineWorkbook, name: str, source: Source) -> list[list[Any]]:
    """A sheet's cells. One that is merged down its column counts for each of its rows."""
    from python_calamine import MergedCellsNotSupported

    is_ods = False
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        sheet, is_ods = book.get_sheet_by_name(name, load_merged_cells=False), True
        merged = _find_ods_merges(source, name)
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, empty_as_none=True)
    for row in rows if is_ods else ():
        row[:] = map(_parse_ods_duration, row)
    for (top, left), (bottom, right) in merged:
        for row in rows[top + 1 : bottom + 1] if left == right else []:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _parse_ods_duration(cell: Any) -> Any:
    """calamine leaves a duration of a day or more as ISO 8601 text."""
    if type(cell) is not str or not (match := _ISO_DURATION.fullmatch(cell)):
        return cell
    hours, minutes, seconds = (float(match[1] + part) for part in match.groups()[1:])
    return timedelta(hours=hours, minutes=minutes, seconds=seconds)


def _find_ods_merges(source: Source, sheet_name: str) -> list[CellRange]:
    """The merged ranges, which calamine does not report for OpenDocument."""
    with zipfile.ZipFile(BytesIO(source.data)) as archive:
        content = archive.read("content.xml")
    merged: list[CellRange] = []
    is_selected, row, next_row, column = False, 0, 0, 0

    def start_element(tag: str, attributes: dict[str, str]) -> None:
        nonlocal is_selected, row, next_row, column

        def get_count(name: str) -> int:
            return int(attributes.get(f"table:number-{name}", 1))

        if tag == "table:table":
            is_selected, next_row = attributes.get("table:name") == sheet_name, 0
        elif tag == "table:table-row":
            row, next_row, column = next_row, next_row + get_count("rows-repeated"), 0
        elif tag in ("table:table-cell", "table:covered-table-cell"):
            if is_selected and (height := get_count("rows-spanned")) > 1:
                corner = row + height - 1, column + get_count("columns-spanned") - 1
                merged.append(((row, column), corner))
            column += get_count("columns-repeated")

    if b"number-rows-spanned" in content:
        parser = expat.ParserCreate()
        parser.StartElementHandler = start_element
        try:
            parser.Parse(content, True)
        except (expat.ExpatError, ValueError) as error:
            raise TableError(f'"{source.name}" cannot be read as a workbook: {error}') from None
    return merged


def _check_workbook_size(source: Source) -> None:
    """A sheet is loaded as a full rectangle, so one distant cell could take all the memory."""
    if not zipfile.is_zipfile(buffer := BytesIO(source.data)):
        return
    with zipfile.ZipFile(buffer) as archive:
        if sum(part.file_size for part in archive.infolist()) > errors.MAX_UNPACKED_BYTES:
            raise TableError(
                f'"{source.name}" unpacks to more than the limit of '
                f"{errors.MAX_UNPACKED_BYTES / 1e9:g} GB. Save it as CSV or Parquet."
            )
        for part in filter(re.compile(r"xl/worksheets/[^/]*\.xml").fullmatch, archive.namelist()):
            with archive.open(part) as sheet:
                start = sheet.read(4096).decode(errors="replace")
            if corner := re.search(r'dimension ref="\w+:([A-Z]{1,3})([0-9]{1,9})"', start):
                letters = enumerate(reversed(corner[1]))
                width = sum((ord(letter) - 64) * 26**power for power, letter in letters)
                if width * int(corner[2]) > errors.MAX_SHEET_CELLS:
                    raise TableError(
                        f'"{source.name}" reaches cell {corner[1]}{corner[2]}, past the limit of '
                        f"{errors.MAX_SHEET_CELLS:,} cells. Delete the unused rows and columns, "
                        "or save it as CSV."
                    )


def build_frame(rows: Sequence[Sequence[Any]], names: list[str]) -> pl.DataFrame:
    """Return a frame of `rows`, with a column from `build_column` for each of `names`."""
    columns = zip(*rows, strict=True) if rows else [()] * len(names)
    return pl.DataFrame(dict(zip(names, map(build_column, columns), strict=True)))


def build_column(cells: Sequence[Any]) -> pl.Series:
    """Return `cells` in their common type, or as text if they have none. Durations are seconds."""
    types = set(map(type, cells)) - {type(None)}
    if timedelta in types:
        return build_column(list(map(_convert_to_seconds, cells)))
    if types in ({bool}, {date}, {int}):
        return pl.Series(cells)
    if types and types <= {int, float}:
        numbers = pl.Series(cells, dtype=pl.Float64)
        are_integers = ((numbers % 1 == 0) & (numbers.abs() < 2**53)).all()
        return numbers.cast(pl.Int64) if are_integers else numbers
    if types <= {str}:
        return pl.Series(cells, dtype=pl.String)
    if types == {bytes}:
        return decode_binary(pl.Series(cells, dtype=pl.Binary))
    if types <= {date, datetime}:
        times = [datetime.combine(cell, time()) if type(cell) is date else cell for cell in cells]
        return pl.Series(times, dtype=pl.Datetime("us"))
    return pl.Series([format_cell(cell) or None for cell in cells], dtype=pl.String)


def _convert_to_seconds(cell: Any) -> Any:
    if isinstance(cell, time):
        cell = datetime.combine(date.min, cell) - datetime.min
    return cell.total_seconds() if isinstance(cell, timedelta) else cell


def decode_binary(column: pl.Series) -> pl.Series:
    """Return byte strings as text if all are printable UTF-8, or else as hexadecimal digits."""
    with suppress(pl.exceptions.PolarsError):
        text = column.cast(pl.String)
        if not text.str.contains(r"[\x00-\x08\x0e-\x1f]").any():
            return text
    # The prefix keeps digits such as 12 or 1e10 from being read as a number.
    digits = column.bin.encode("hex")
    return (
        "0x" + digits
        if digits.cast(pl.Float64, strict=False).count() * 2 > digits.count()
        else digits
    )


def format_cell(cell: Any) -> str:
    """Return the text of a Python value, which parses back to the same value."""
    if isinstance(cell, timedelta):
        cell = cell.total_seconds()
    if isinstance(cell, float):
        text = str(cell).removesuffix(".0")
        # A fourth decimal keeps 1.234 from being read as 1234.
        return f"{text}0" if text[-4:-3] == "." and 1 <= abs(cell) < 1000 else text
    return "" if cell is None else cell.hex() if isinstance(cell, bytes) else str(cell)
