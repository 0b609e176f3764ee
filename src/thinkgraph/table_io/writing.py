"""Write a frame to a file, in the format that its suffix names."""

from collections.abc import Callable
from datetime import date
from io import BytesIO
from pathlib import Path

import polars as pl

from thinkgraph.table_io.atomic import replace_atomically
from thinkgraph.table_io.errors import TableError
from thinkgraph.table_io.escaping import escape_formulas
from thinkgraph.table_io.parsing import replace_infinities

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet")
_MAX_EXCEL_ROWS, _MAX_EXCEL_COLUMNS, _MAX_EXCEL_CHARACTERS = 1_048_575, 16_384, 32_767


def write_frame(
    frame: pl.DataFrame, path: Path, on_progress: Callable[[float], None] = lambda _: None
) -> None:
    """Write a table atomically, so that no text in it is a spreadsheet formula.

    Args:
        frame: The table.
        path: A file with one of `TABLE_SUFFIXES`. Missing directories are created.
        on_progress: Called with the fraction of a workbook's rows that is written.

    Raises:
        TableError: The suffix is unknown, or the table exceeds a limit of Excel.
    """
    suffix = path.suffix.lower()
    if suffix not in TABLE_SUFFIXES:
        raise TableError(f'"{path.name}" must end in one of {", ".join(TABLE_SUFFIXES)}.')
    path.parent.mkdir(parents=True, exist_ok=True)
    with replace_atomically(path) as temporary_path:
        if suffix in (".csv", ".tsv"):
            # A missing value of a single column would be an empty line, which readers skip.
            escape_formulas(frame).write_csv(
                temporary_path,
                separator="," if suffix == ".csv" else "\t",
                null_value="NA" if frame.width == 1 else "",
            )
            return
        # Writing to a file, these libraries would report a full disk as a format error.
        buffer = BytesIO()
        if suffix == ".parquet":
            frame.write_parquet(buffer)
        else:
            _write_workbook(frame, buffer, on_progress)
        temporary_path.write_bytes(buffer.getbuffer())


def _write_workbook(
    frame: pl.DataFrame, file: BytesIO, on_progress: Callable[[float], None]
) -> None:
    from xlsxwriter import Workbook

    if frame.height > _MAX_EXCEL_ROWS or frame.width > _MAX_EXCEL_COLUMNS:
        raise TableError(
            f"An Excel sheet holds {_MAX_EXCEL_ROWS:,} rows and {_MAX_EXCEL_COLUMNS:,} columns, "
            f"and this table has {frame.height:,} and {frame.width:,}. Write .csv or .parquet."
        )
    cells = pl.DataFrame([_convert_for_excel(column) for column in frame])
    with Workbook(file, {"constant_memory": True, "use_zip64": True}) as book:
        sheet = book.add_worksheet()
        bold, writers = book.add_format({"bold": True}), []
        for index, column in enumerate(cells):
            sheet.write_string(0, index, column.name, bold)
            sheet.set_column(index, index, min(max(len(column.name) + 2, 11), 40))
            if column.dtype.is_temporal():
                pattern = "yyyy-mm-dd" if column.dtype == pl.Date else "yyyy-mm-dd hh:mm:ss"
                sheet.set_column(index, index, len(pattern) + 2)
                writers.append((sheet.write_datetime, book.add_format({"num_format": pattern})))
            elif column.dtype == pl.Boolean:
                writers.append((sheet.write_boolean, None))
            else:
                # The general `write` would make formulas of "=…" and "{=…}".
                is_number = column.dtype.is_numeric()
                writers.append((sheet.write_number if is_number else sheet.write_string, None))
        sheet.freeze_panes(1, 0)
        for row, values in enumerate(cells.iter_rows(), 1):
            if row % 5_000 == 0:
                on_progress(row / cells.height)
            for index, (value, (write, style)) in enumerate(zip(values, writers, strict=True)):
                if value is not None:
                    write(row, index, value, style)


def _convert_for_excel(column: pl.Series) -> pl.Series:
    """Convert to text the integers and dates that Excel cannot represent."""
    if column.dtype.is_float():
        return replace_infinities(column)
    if column.dtype.is_integer() and not (column.cast(pl.Float64).abs() >= 1e15).any():
        return column
    if column.dtype in (pl.Date, pl.Datetime):
        if column.dtype == pl.Datetime:
            column = column.dt.replace_time_zone(None)
        if not (column.cast(pl.Date) < date(1900, 3, 1)).any():
            return column
    if column.dtype == pl.Boolean:
        return column
    text = column.cast(pl.String)
    if rows := (text.str.len_chars() > _MAX_EXCEL_CHARACTERS).arg_true().to_list():
        raise TableError(
            f'Row {rows[0] + 1:,} of column "{column.name}" is longer than the '
            f"{_MAX_EXCEL_CHARACTERS:,} characters of an Excel cell. Write .csv or .parquet."
        )
    return text
