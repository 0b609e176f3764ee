"""Load the formats that name their own columns: Parquet, JSON and SQLite."""

import io
import json
import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from pathlib import PurePath
from typing import Any
from urllib.parse import quote

import polars as pl

from thinkgraph.table_io.errors import TableError, check_cell_count, check_column_count
from thinkgraph.table_io.options import ReadOptions
from thinkgraph.table_io.source import Source, select_name
from thinkgraph.table_io.workbook import Sheet, build_column, build_frame, decode_binary

_FIRST_OF_MANY_LINES = re.compile(r"\s*+[{\[][^\r\n]*[}\]][ \t]*+[\r\n]\s*+[{\[]")


def load_parquet(source: Source) -> pl.DataFrame:
    """Return the table of a Parquet file, in the types that stand for the kinds of column."""
    # INT96 times are read as nanoseconds by default, which hold only the years 1678 to 2262.
    stored = pl.read_parquet_schema(source.polars_input)
    schema = {name: _use_microseconds(dtype) for name, dtype in stored.items()}
    options = pl.ScanCastOptions(datetime_cast="nanosecond-downcast")
    frame = pl.scan_parquet(
        source.polars_input,
        glob=False,
        hive_partitioning=False,
        schema=schema,
        cast_options=options,
    )
    return _simplify_types(frame.collect())


def load_arrow(source: Source) -> pl.DataFrame:
    """Return the table of an Arrow IPC (Feather) file, with the types of `load_parquet`."""
    return _simplify_types(pl.read_ipc(source.data[:]))


def _use_microseconds(dtype: pl.DataType) -> pl.DataType:
    if isinstance(dtype, pl.Struct):
        return pl.Struct({name: _use_microseconds(inner) for name, inner in dtype})  # type: ignore[arg-type]
    is_nanoseconds = isinstance(dtype, pl.Datetime) and dtype.time_unit == "ns"
    return pl.Datetime("us", getattr(dtype, "time_zone", None)) if is_nanoseconds else dtype


def load_sqlite(source: Source, table: str | None) -> pl.DataFrame:
    """Return `table`, which may be a view, or else the only table. Raise TableError if none."""
    uri = build_sqlite_uri(source.path.resolve()) if source.path else ":memory:"
    with closing(sqlite3.connect(uri, uri=True)) as database:
        if not source.path:
            # Bytes 18 and 19 may ask for a write-ahead log, which a database in memory cannot have.
            database.deserialize(source.data[:18] + b"\1\1" + source.data[20:])
        types = "'table', 'view'" if table else "'table'"
        query = (
            f"SELECT name FROM sqlite_master WHERE type IN ({types}) AND name NOT GLOB 'sqlite_*'"
        )
        name = select_name(table, [name for (name,) in database.execute(query)], "table")
        cursor = database.execute('SELECT * FROM "{}"'.format(name.replace('"', '""')))
        return build_frame(cursor.fetchall(), [column[0] for column in cursor.description])


def build_sqlite_uri(path: PurePath) -> str:
    """Return the read-only URI of an absolute path. SQLite needs a UNC host inside the path."""
    text = path.as_posix()
    prefix = "file://" if text.startswith("/") else "file:///"
    return f"{prefix}{quote(text, safe='/:', errors='surrogateescape')}?mode=ro"


def load_json(text: str, is_lines: bool, options: ReadOptions) -> pl.DataFrame | Sheet:
    """Load JSON Lines, an array of objects or arrays, or any layout that pandas writes.

    Args:
        text: The file's content.
        is_lines: The file is known to have one record a line.
        options: Passed on to a sheet.

    Returns:
        A frame, in which nested objects are columns such as "a.b", or for an array of arrays
        a sheet, whose header is yet to be found.

    Raises:
        TableError: The text is not JSON, or holds no table.
    """
    is_array = bool(re.match(r"\s*\[", text))
    if (is_array or not is_lines) and not _FIRST_OF_MANY_LINES.match(text):
        document = _parse_json(text, 1)
        if isinstance(document, dict):
            return _load_object(document, len(text), options)
        return _load_array(document if is_array else [document], len(text), options)
    with suppress(pl.exceptions.PolarsError):
        lines = pl.scan_ndjson(text.encode(), infer_schema_length=None)
        width = len(list(_flatten_structs(pl.DataFrame(schema=lines.collect_schema()))))
        check_column_count(width)
        check_cell_count(text.count("\n"), width, len(text))
        return _simplify_types(lines.collect())
    # polars is fast, but accepts neither NaN nor every mix of types, and names no line.
    numbered = enumerate(io.StringIO(text, newline=None), 1)
    records = [_parse_json(line.rstrip(), number) for number, line in numbered if line.strip()]
    return _load_array(records, len(text), options)


def _parse_json(text: str, first_line: int) -> Any:
    try:
        return json.loads(text)
    except ValueError as error:
        line = first_line + getattr(error, "lineno", 1) - 1
        raise TableError(
            f"Line {line:,} is not JSON: {str(error).partition(':')[0]}. A table is one object "
            "on each line, or an array of objects."
        ) from None


def _load_array(items: list[Any], size: int, options: ReadOptions) -> pl.DataFrame | Sheet:
    if not items or not all(type(item) is list for item in items):
        return _build_record_frame(items, size)
    width = max(map(len, items))
    check_cell_count(len(items), width, size)
    rows = [[*map(_encode_nested, item), *[None] * (width - len(item))] for item in items]
    return Sheet.from_rows(rows, options)


def _load_object(document: dict[str, Any], size: int, options: ReadOptions) -> pl.DataFrame | Sheet:
    """The table in one object: pandas' split, table, columns or index, or wrapped records."""
    values, data = list(document.values()), document.get("data")
    names, schema = document.get("columns"), document.get("schema")
    if type(names) is list and _are_equal_lists([names, *data] if type(data) is list else []):
        labels = [" ".join(map(str, n)) if type(n) is list else str(n) for n in names]
        check_column_count(len(labels))
        # `make_unique_names` removes the NULs, and numbers the names that were repeated.
        keys = [label + "\0" * labels[:index].count(label) for index, label in enumerate(labels)]
        return _insert_index(_build_row_frame(data or [], keys, size), document.get("index"))
    if type(data) is list and type(schema) is dict:
        frame = _build_record_frame(data, size)
        if schema.get("primaryKey") == ["index"] and "index" in frame and frame.width > 1:
            return _insert_index(frame.drop("index"), frame["index"].to_list())
        return frame
    if len(values) > 1 and _are_equal_lists(values):
        return _build_row_frame(list(zip(*values, strict=True)), list(document), size)
    tables = {
        key: value
        for key, value in document.items()
        if type(value) is list and value and set(map(type, value)) in ({dict}, {list})
    }
    if tables:
        return _load_array(tables[select_name(options.sheet, list(tables), "table")], size, options)
    if values and all(type(value) is dict for value in values):
        inner_keys = list(dict.fromkeys(key for value in values for key in value))
        if sum(map(len, values)) * 2 > len(inner_keys) * len(values):
            if _is_keyed_by_row(document, inner_keys):
                return _insert_index(_build_record_frame(values, size), list(document))
            records = ({name: document[name].get(key) for name in document} for key in inner_keys)
            return _insert_index(_build_record_frame(records, size), inner_keys)
    if len(values) == 1 and type(values[0]) is list:
        return _build_record_frame(({next(iter(document)): value} for value in values[0]), size)
    return _build_record_frame([document], size)


def _are_equal_lists(values: list[Any]) -> bool:
    return set(map(type, values)) == {list} and len(set(map(len, values))) == 1


def _build_row_frame(rows: list[Any], names: list[str], size: int) -> pl.DataFrame:
    records = (dict(zip(names, row, strict=True)) for row in rows)
    return _build_record_frame(records, size) if rows else build_frame([], names)


def _is_keyed_by_row(document: dict[str, dict[str, Any]], inner_keys: list[str]) -> bool:
    """Rows have numbers for keys, and a column has values of one type."""

    def count_mixed(groups: Iterable[Iterable[Any]]) -> int:
        kinds = ({type(value) is str for value in group if value is not None} for group in groups)
        return sum(len(each) > 1 for each in kinds)

    groups = list(document.values())
    mixed_outer = count_mixed(group.values() for group in groups)
    mixed_inner = count_mixed((group.get(key) for group in groups) for key in inner_keys)
    if bool(mixed_outer) != bool(mixed_inner):
        return bool(mixed_outer)
    return all(key[:1].isdecimal() for key in document) and not inner_keys[0][:1].isdecimal()


def _insert_index(frame: pl.DataFrame, index: Any) -> pl.DataFrame:
    """Keep pandas' index as the first column, unless it only numbers the rows."""
    if not isinstance(index, list) or len(index) != frame.height:
        return frame
    if set(map(str, index)) == set(map(str, range(len(index)))):
        return frame
    name = "index\0" if "index" in frame else "index"
    return frame.insert_column(0, build_column(list(map(_encode_nested, index))).alias(name))


def _build_record_frame(records: Iterable[Any], size: int) -> pl.DataFrame:
    columns: dict[str, list[Any]] = {}
    row = -1
    for row, record in enumerate(records):
        if not isinstance(record, dict):
            raise TableError(f'Record {row + 1:,} is not an object such as {{"age": 31}}.')
        for name, value in _flatten_fields(record):
            cells = columns.setdefault(name, [])
            cells[row:] = [None] * (row - len(cells)) + [value]
        check_column_count(len(columns))
        check_cell_count(row, len(columns), size)
    padded = {name: cells + [None] * (row + 1 - len(cells)) for name, cells in columns.items()}
    return pl.DataFrame({name: build_column(cells) for name, cells in padded.items()})


def _flatten_fields(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flatten_fields(value, f"{prefix}{key}.")
        else:
            yield prefix + key, _encode_nested(value)


def _encode_nested(value: Any) -> Any:
    if isinstance(value, list | dict) or (type(value) is int and abs(value) >= 2**63):
        return json.dumps(value, ensure_ascii=False)
    return value


def _simplify_types(frame: pl.DataFrame) -> pl.DataFrame:
    columns = _flatten_structs(frame)
    return pl.DataFrame([_simplify_type(column.alias("")).alias(name) for name, column in columns])


def _flatten_structs(frame: pl.DataFrame, prefix: str = "") -> Iterator[tuple[str, pl.Series]]:
    for column in frame:
        if column.dtype == pl.Struct:
            yield from _flatten_structs(column.struct.unnest(), f"{prefix}{column.name}.")
        else:
            yield prefix + column.name, column


def _simplify_type(column: pl.Series) -> pl.Series:
    dtype = column.dtype
    if dtype.is_nested():
        encode = json.JSONEncoder(ensure_ascii=False, default=_format_nested_value).encode
        return pl.Series([v if v is None else encode(v) for v in column.to_list()], dtype=pl.String)
    if dtype.is_integer() or (isinstance(dtype, pl.Decimal) and not dtype.scale):
        integers = column.cast(pl.Int64, strict=False)
        return integers if integers.null_count() == column.null_count() else column.cast(pl.String)
    if dtype.is_numeric():
        return column.cast(pl.Float64)
    if dtype == pl.Datetime:
        utc = column.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return utc.dt.cast_time_unit("us")
    if dtype == pl.Duration:
        return column.dt.total_seconds(fractional=True)
    if dtype == pl.Binary:
        return decode_binary(column)
    return column if dtype in (pl.Date, pl.Boolean, pl.Categorical) else column.cast(pl.String)


def _format_nested_value(value: object) -> str:
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
