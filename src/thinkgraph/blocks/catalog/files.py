"""Tables from files and to files."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Literal

from thinkgraph.blocks.models.model import Model
from thinkgraph.blocks.params import Range, ReadPath, Suffixes, WritePath
from thinkgraph.blocks.spec import block
from thinkgraph.blocks.table import Table
from thinkgraph.blocks.table_adapter import read_frame, write_frame
from thinkgraph.table_io.options import DateOrder, ReadOptions
from thinkgraph.table_io.writing import TABLE_SUFFIXES


@block(group="Data")
def read_table(
    path: ReadPath,
    sheet: str | None = None,
    header: bool | None = None,
    skip_rows: Annotated[int, Range(0, 100_000)] | None = None,
    skip_footer: Annotated[int, Range(0)] | None = None,
    separator: str | None = None,
    quotes: bool = True,
    encoding: str | None = None,
    decimal: Literal[".", ","] | None = None,
    date_order: DateOrder | None = None,
    missing: Sequence[str] = (),
    kinds: Mapping[str, str] | None = None,
    merge_spellings: bool = True,
    skip_long_lines: bool = False,
    keep_subtotals: bool = False,
    model: Model | None = None,
) -> Table:
    """Read CSV, TSV or spaced text, Excel, Parquet, JSON, ARFF or SQLite, compressed or not.

    The path is enough: the rest is found from the file, and the node says what was decided.
    Where a file could mean two things, the error names the setting that settles it.

    Args:
        path: The file.
        sheet: The sheet of a workbook, the table of a database, or the file of an archive.
        header: Whether the first row names the columns.
        skip_rows: How many rows stand above the table, such as titles.
        skip_footer: How many filled rows stand below it, such as totals.
        separator: The character between fields, or "tab", or "space" for any run of spaces.
        quotes: Whether quotes enclose fields. If off, they are ordinary characters.
        encoding: The text's encoding, such as "cp1251", if the detected one is wrong.
        decimal: The decimal mark. The other one then groups thousands.
        date_order: How to read a date such as 01/02/2024.
        missing: More texts that mean a missing value, such as "-999".
        kinds: Kinds for some columns, such as {"zip": "category"}: number, category, text, date
            or boolean. A value that does not fit becomes missing.
        merge_spellings: Whether "male", "Male" and "male." are one category.
        skip_long_lines: Leave out lines with more fields than the header, and say which.
        keep_subtotals: Keep rows that hold the sums of the rows above them.
        model: Read the file by the date order, decimal mark, units and kinds of this model's
            training file. A flow wires it when the table only goes to predict or evaluate.
    """
    options = ReadOptions(
        sheet, header, skip_rows, skip_footer, separator, quotes, encoding, decimal, date_order,
        missing, kinds, merge_spellings, skip_long_lines, keep_subtotals,
    )  # fmt: skip
    reading = read_frame(Path(path), options, model.input_rules if model else None)
    return Table(reading.frame, reading.rules, reading.ambiguous_cells)


@block(group="Data")
def write_table(table: Table, path: Annotated[WritePath, Suffixes(TABLE_SUFFIXES)]) -> Path:
    """Write CSV, TSV, Excel or Parquet, as the path's suffix says.

    No text becomes a formula: in CSV and TSV, text that starts with =, +, - or @ gets an
    apostrophe in front, which Read table takes off again.

    Args:
        table: The rows to write.
        path: The file, which is replaced atomically.
    """
    write_frame(table.frame, Path(path))
    return Path(path)
