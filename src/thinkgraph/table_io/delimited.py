"""Load delimited text, with one row of the grid for each record of the file."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import polars as pl

from thinkgraph.table_io import errors
from thinkgraph.table_io.dates import find_years_out_of_range
from thinkgraph.table_io.dialect import Dialect, collapse_spaces, detect_dialect, split_records
from thinkgraph.table_io.errors import TableError, check_cell_count
from thinkgraph.table_io.escaping import unescape_formulas
from thinkgraph.table_io.grid import OVERFLOW, Grid, Row
from thinkgraph.table_io.header import HEAD_ROW_COUNT, Header
from thinkgraph.table_io.messages import format_count, quote_text
from thinkgraph.table_io.options import ReadOptions
from thinkgraph.table_io.rule import ParseRule
from thinkgraph.table_io.source import Source, decode_text, detect_encoding

_SEPARATOR_NAMES = {";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}
_START_BYTES = 2**16
_MIN_HEAD_ROWS = 20
# Counting lines takes a tenth of the time, so a narrower table meets its limit while it loads.
_MAX_UNCOUNTED_COLUMNS = 50
_LEADING_COMMENTS = re.compile(
    rb"(?:\xef\xbb\xbf)?(?:(?:(?:[#%]|//)(?:[ #%!][^\r\n]*|[^,;|\t\r\n]*))?\r?\n)*+"
)
_INTEGER = r"-?(?:0|[1-9]\d{0,14})"
_UNAMBIGUOUS_FRACTION = re.compile(r"^-?0\.|\d{4}\.|\.(\d\d?|\d{4,})$", re.MULTILINE)
# The cells that polars can parse while it reads, which takes half the time of parsing afterwards.
_PLAIN_TYPES: list[tuple[str, pl.DataType, ParseRule]] = [
    (_INTEGER, pl.Int64(), {"kind": "number"}),
    (rf"{_INTEGER}(?:\.\d+)?(?:[eE][-+]?\d+)?", pl.Float64(), {"kind": "number", "decimal": "."}),
    (r"\d{4}-\d\d-\d\d", pl.Date(), {"kind": "date", "formats": ["%Y-%m-%d"]}),
    (r"(?i:true|false)", pl.Boolean(), {"kind": "boolean"}),
]


@dataclass
class DelimitedText:
    """Text whose dialect is known."""

    source: Source
    """The content in UTF-8."""
    dialect: Dialect
    head: list[Row]
    """The first records."""
    line_offset: int
    """The number of comment lines that were removed from the start."""

    def iter_records(self) -> Iterator[Row]:
        """Yield the fields of every record. Raise TableError at a quote that is not closed."""
        return split_records(decode_text(self.source, "utf-8"), self.dialect, self.line_offset)

    def load_grid(self, header: Header, options: ReadOptions, kinds: Mapping[str, str]) -> Grid:
        """Load the records below `header`. A column in `kinds` is parsed as no other kind."""
        names = header.names
        head_lines = sum(cell.count("\n") for row in self.head[: header.skip_rows] for cell in row)
        skip_lines = header.skip_rows + head_lines
        if len(names) > _MAX_UNCOUNTED_COLUMNS:
            check_cell_count(self._line_count, len(names), len(self.source.data))
        types = self._predict_types(header, options, kinds)
        cells = self._read_with_polars(names, skip_lines, types)
        if cells is None:
            types, cells = {}, self._read_with_csv_module(header)
        first_line = self.line_offset + skip_lines + 1

        def describe_origin(index: int) -> str:
            return f"line {first_line + _get_line_offsets(cells.head(index + 1))[index]:,}"

        defaults = {",": ".", ";": None} if len(names) > 1 else {}
        return Grid(
            cells if self.source.data.find(b"'") < 0 else unescape_formulas(cells),
            describe_origin,
            {name: rule for name, (dtype, rule) in types.items() if cells[name].dtype == dtype},
            defaults.get(self.dialect.separator, ""),
        )

    def _predict_types(
        self, header: Header, options: ReadOptions, kinds: Mapping[str, str]
    ) -> dict[str, tuple[pl.DataType, ParseRule]]:
        if options.missing or options.decimal == ",":
            return {}
        rows = [row for row in self.head[header.skip_rows :] if len(row) == len(header.names)]
        types = {}
        for name, cells in zip(header.names, zip(*rows, strict=True), strict=False):
            text = "\n".join(filter(None, cells))
            for pattern, dtype, rule in _PLAIN_TYPES:
                if re.fullmatch(rf"{pattern}(?:\n{pattern})*+", text, re.ASCII):
                    is_certain = dtype != pl.Float64 or _UNAMBIGUOUS_FRACTION.search(text)
                    if is_certain and kinds.get(name, rule["kind"]) == rule["kind"]:
                        types[name] = dtype, rule
                    break
        return types

    def _read_with_polars(
        self, names: list[str], skip_lines: int, types: dict[str, tuple[pl.DataType, ParseRule]]
    ) -> pl.DataFrame | None:
        """None for what polars misreads: CR line ends, spaces before quotes, multi-line cells."""
        separator, quote = self.dialect
        data, width = self.source.data, len(names)
        start = data[: 2 * _START_BYTES]
        if f"{separator} {quote}".encode() in start or re.search(rb"\r[^\n]", start):
            return None
        if quote and data.find(quote.encode()) < 0:
            quote = None
        text_schema: dict[str, pl.DataType] = dict.fromkeys(names, pl.String())
        typed_schema = text_schema | {name: dtype for name, (dtype, _) in types.items()}
        schemas = [text_schema | {OVERFLOW: pl.String()}]
        # Without the overflow column polars rejects an extra field, even an empty one, except
        # at the very end of the file.
        if data[-1:] != separator.encode():
            schemas[:0] = [typed_schema, text_schema] if types else [text_schema]
        for schema in schemas:
            with suppress(pl.exceptions.PolarsError):
                cells = _read_csv(self.source, Dialect(separator, quote), skip_lines, schema)
                if cells is None:
                    continue
                check_cell_count(cells.height, width, len(data))
                if quote and self._line_count != skip_lines + cells.height:
                    return None  # Or two unpaired quotes have enclosed the rows between them.
                return cells
        return None

    def _read_with_csv_module(self, header: Header) -> pl.DataFrame:
        schema = dict.fromkeys([*header.names, OVERFLOW], pl.String)
        width, parts, row_count = len(header.names), [pl.DataFrame(schema=schema)], 0
        rows = (
            [*row[:width], *[""] * (width - len(row)), "".join(row[width:])]
            for row in islice(self.iter_records(), header.skip_rows, None)
        )
        while batch := list(islice(rows, 200_000 // width + 1)):
            row_count += len(batch)
            check_cell_count(row_count, width, len(self.source.data))
            parts.append(pl.DataFrame(batch, schema=schema, orient="row"))
        return pl.concat(parts, rechunk=True).select(pl.all().replace("", None))

    @cached_property
    def _line_count(self) -> int:
        lines = pl.scan_lines(self.source.polars_input, glob=False)
        return int(lines.select(pl.len()).collect().item())

    @cached_property
    def _records(self) -> pl.Series:
        """The text of each record, without its quoted fields."""
        quote = self.dialect.quote
        lines = pl.read_lines(self.source.polars_input, glob=False).to_series()
        if quote and self.source.data.find(quote.encode()) >= 0:
            separator = pl.escape_regex(self.dialect.separator)
            field = rf"(^|{separator}) *{quote}(?:[^{quote}]|{quote}{quote})*{quote}"
            lines = lines.str.replace_all(field, "${1}")
            is_multi_line = lines.str.contains(rf"(^|{separator}) *{quote}").any()
        else:
            is_multi_line = False
        if is_multi_line or re.search(rb"\r[^\n]", self.source.data[:_START_BYTES]):
            separator = self.dialect.separator
            return pl.Series(
                [separator * (len(row) - 1) for row in self.iter_records()], dtype=pl.String
            )
        return lines

    def check_field_counts(
        self, grid: Grid, header: Header, options: ReadOptions, notes: list[str]
    ) -> None:
        """Reject or drop the rows with too many fields, and note those with too few.

        Raises:
            TableError: A line is too long, or spaces do not show which field a line lacks.
        """
        self.handle_long_rows(grid, header, options, notes)
        width, last = len(header.names), grid.cells[header.names[-1]]
        if width == 1 or not last.has_nulls():
            return
        rows = last.is_null().arg_true()
        records = self._records.gather(grid.origins.gather(rows) + header.skip_rows)
        if len(rows := rows.filter(self._count_fields(records) < width)):
            if self.dialect.separator == " ":
                raise TableError(
                    f"{grid.locate_row(rows[0]).capitalize()} has fewer than {width:,} fields, and "
                    'spaces do not show which is missing. Write NA there, or set "separator".',
                    'If it is a footnote, set "skip_footer".',
                )
            notes.append(
                f"Kept {format_count(len(rows), 'line')} with fewer than {width:,} fields, with "
                f"missing values at the end: see {grid.locate_row(rows[0])}."
            )

    def handle_long_rows(
        self, grid: Grid, header: Header, options: ReadOptions, notes: list[str]
    ) -> None:
        """Drop the rows with too many fields if `options` allow it, or else raise TableError."""
        if OVERFLOW not in grid.cells:
            return
        width = len(header.names)
        records = self._records.gather(grid.origins + header.skip_rows)
        counts = self._count_fields(records)
        is_long = grid.cells[OVERFLOW].str.strip_chars().fill_null("") != ""
        # An empty extra field is harmless, unless a separator in a value has shifted the row.
        is_extended, is_regular = (counts > width) & ~is_long, counts == width
        if 0 < is_extended.sum() < is_regular.sum():
            is_last_empty = grid.cells[header.names[-1]].is_null()
            has_space = records.str.contains(self.dialect.separator + " ", literal=True)
            if (is_last_empty & is_regular).any():
                is_long |= is_extended & ~is_last_empty
            elif not (has_space & is_regular).any():
                is_long |= is_extended & ~is_last_empty & has_space
        if len(rows := is_long.arg_true()):
            if not options.skip_long_lines:
                others = f" (and {len(rows) - 1:,} more)" if len(rows) > 1 else ""
                raise TableError(
                    f"{grid.locate_row(rows[0]).capitalize()}{others} has {counts[rows[0]]:,} "
                    f"fields, more than the table's {width:,}. Put any text that holds the "
                    'separator in quotes, or set "separator".',
                    'To skip lines, set "skip_rows" or "skip_long_lines".',
                )
            grid.skip_rows(rows, "long line", notes)
        grid.cells = grid.cells.drop(OVERFLOW)

    def _count_fields(self, records: pl.Series) -> pl.Series:
        return records.str.count_matches(self.dialect.separator, literal=True) + 1


def open_delimited(source: Source, options: ReadOptions, notes: list[str]) -> DelimitedText:
    """Decode the text, skip its leading comments, detect its dialect and split its first records.

    Raises:
        TableError: The text cannot be decoded, a quote is not closed, or an option is invalid.
    """
    encoding = detect_encoding(source, options.encoding, notes)
    if encoding != "utf-8":
        source = Source(source.name, decode_text(source, encoding).encode(errors="replace"))
    if source.data[-1:] == b"\x1a":  # The end-of-file mark of DOS, which `copy` still appends.
        source = Source(source.name, source.data[:-1])
    source, line_offset = _skip_comments(source) if options.skip_rows is None else (source, 0)
    if line_offset:
        notes.append(f"Skipped {format_count(line_offset, 'line')} of comments at the start.")
    skip_rows = options.skip_rows or 0
    start = _decode_start(source, skip_rows)
    lines = re.split(r"\r\n?|\n", start, maxsplit=skip_rows + HEAD_ROW_COUNT)
    dialect = detect_dialect(lines[skip_rows:][:HEAD_ROW_COUNT], source.suffix, options)
    if dialect.separator == " ":
        text = collapse_spaces(decode_text(source, "utf-8"), dialect.quote)
        source = Source(source.name, text.encode())
        start = _decode_start(source, skip_rows)
    delimited = DelimitedText(source, dialect, [], line_offset)
    with suppress(TableError):
        delimited.head.extend(islice(split_records(start, dialect), skip_rows + HEAD_ROW_COUNT))
    if len(delimited.head) < skip_rows + _MIN_HEAD_ROWS:
        # The file is short, its records are long, or a quote is not closed, which this reports.
        delimited.head = list(islice(delimited.iter_records(), skip_rows + _MIN_HEAD_ROWS))
    if dialect.separator != "," and max(map(len, delimited.head), default=0) > 1:
        name = _SEPARATOR_NAMES.get(dialect.separator, quote_text(dialect.separator))
        notes.append(f"Fields are separated by {name}.")
    return delimited


def _skip_comments(source: Source) -> tuple[Source, int]:
    """Remove all leading comments but the last, which may be a header such as "# x y"."""
    match = _LEADING_COMMENTS.match(source.data)
    comments = match[0] if match else b""
    end = comments.rstrip().rfind(b"\n") + 1
    if not comments[:end].strip() or len(comments) == len(source.data):
        return source, 0
    return Source(source.name, source.data[end:]), comments.count(b"\n", 0, end)


def _decode_start(source: Source, skip_rows: int) -> str:
    """Whole lines from the start, enough to hold the head of all but very wide tables."""
    end = _START_BYTES
    for _ in range(skip_rows + _MIN_HEAD_ROWS):
        if not (end := source.data.find(b"\n", end) + 1):
            end = len(source.data)
            break
    return decode_text(Source(source.name, source.data[:end]), "utf-8")


def _read_csv(
    source: Source, dialect: Dialect, skip_lines: int, schema: dict[str, pl.DataType]
) -> pl.DataFrame | None:
    """The cells, or None if polars would parse a cell that must stay text, such as "007"."""
    integers = [name for name, dtype in schema.items() if dtype == pl.Int64]
    cells = pl.scan_csv(
        source.polars_input,
        has_header=False,
        separator=dialect.separator,
        quote_char=dialect.quote,
        skip_lines=skip_lines,
        schema=schema | dict.fromkeys(integers, pl.String()),
        missing_columns="insert",
        glob=False,
        # Past this many rows, `check_cell_count` fails.
        n_rows=(len(source.data) + errors.MAX_EMPTY_CELLS) // (len(schema) - (OVERFLOW in schema))
        + 1,
    )
    if not integers:
        frame = cells.collect()
    else:
        # Cast while each batch is in the CPU's cache. Codes sort below "1": "007", "+44…".
        text = pl.col(integers)
        numbers = text.cast(pl.Int64)
        is_code = (text < "1") & (text.str.len_bytes() > 1) & (numbers >= 0)
        cells = cells.with_columns(numbers, pl.any_horizontal(is_code).alias("\0"))
        if (frame := cells.collect()).drop_in_place("\0").any():
            return None
    dates = (frame[name] for name, dtype in schema.items() if dtype == pl.Date)
    return None if any(len(find_years_out_of_range(column, 1000)) for column in dates) else frame


def _get_line_offsets(cells: pl.DataFrame) -> pl.Series:
    """How many lines below the first row each row starts, given that cells can span lines."""
    offsets = pl.int_range(cells.height, eager=True)
    if pl.String not in cells.dtypes:
        return offsets
    counts = pl.col(pl.String).str.count_matches("\n", literal=True)
    breaks = cells.select(pl.sum_horizontal(counts)).to_series()
    return offsets + breaks.cum_sum() - breaks
