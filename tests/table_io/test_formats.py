"""Excel, Parquet, JSON and SQLite, and files that are no table at all."""

import gzip
import io
import sqlite3
import zipfile
from contextlib import closing
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from xlsxwriter import Workbook

from thinkgraph.blocks import BlockError
from thinkgraph.blocks.catalog.files import read_table
from thinkgraph.table_io import errors


def build_workbook(**sheets):
    file = io.BytesIO()
    with Workbook(file, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for index, row in enumerate(rows):
                sheet.write_row(index, 0, row)
    return file.getvalue()


def build_parquet(frame):
    file = io.BytesIO()
    frame.write_parquet(file)
    return file.getvalue()


def build_database(script):
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript(script)
        return connection.serialize()


def test_a_sheet_follows_the_same_rules_as_text(read):
    rows = [
        ["Sales"],
        [],
        [None, "name", "price", "sold", "paid", "zip", 2024],
        [None, "Al", 1e-12, date(2024, 1, 31), True, "007", 3],
        [],
        [None, "Bea", "n/a", "01 Feb 2024", False, 12, 4],
        [None, "Cy", 0.12345678901234, date(2024, 3, 1), None, None, 5],
        [None, "Total", None, None, None, None, 12],
    ]
    frame = read(build_workbook(sales=rows), "book.xlsx")
    assert frame.columns == ["name", "price", "sold", "paid", "zip", "2024"]
    assert frame.rows() == [
        ("Al", 1e-12, date(2024, 1, 31), True, "007", 3),
        ("Bea", None, date(2024, 2, 1), False, "12", 4),
        ("Cy", 0.12345678901234, date(2024, 3, 1), None, None, 5),
    ]


def test_a_cell_that_holds_a_number_is_never_taken_for_thousands(read):
    rows = [["a", "b", "c"], [1.234, 1.234, "0,5"], [2.345, "?", "1,5"]]
    assert read(build_workbook(data=rows), "book.xlsx").row(0) == (1.234, 1.234, 0.5)


def test_a_cell_merged_down_its_column_counts_for_each_row(read):
    file = io.BytesIO()
    with Workbook(file) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "town")
        sheet.merge_range("A2:A3", "York")
        sheet.write_column("B1", ["sales", 4, 5])
    assert read(file.getvalue(), "book.xlsx").rows() == [("York", 4), ("York", 5)]


def test_a_sheet_of_notes_is_skipped_unless_it_is_requested(read, notes):
    book = build_workbook(Notes=[["Made in May"], ["by Al"]], Data=[["a", "b"], *[[1, 2]] * 5])
    assert read(book, "book.xlsx").shape == (5, 2)
    assert 'Read the sheet "Data". Set "sheet" for "Notes".' in notes
    assert read(book, "book.xlsx", sheet="notes").shape == (1, 1)
    with pytest.raises(BlockError, match='Did you mean "Data"'):
        read(book, "book.xlsx", sheet="Dta")


@pytest.mark.parametrize("name", ["book.csv", "book.xls", "book"])
def test_a_misnamed_workbook_is_detected_by_its_content(read, name):
    assert read(build_workbook(data=[["a"], [1]]), name).item() == 1


def test_text_that_is_named_as_a_workbook_is_read_as_text(read):
    assert read("a\tb\n1\t2\n", "export.xls").rows() == [(1, 2)]


def test_parquet_types_become_our_kinds(read):
    columns = {
        " small ": pl.Series([1], dtype=pl.UInt8),
        "money": [Decimal("1.25")],
        "nan": [float("nan")],
        "when": pl.Series([datetime(2024, 1, 1, 12, tzinfo=UTC)]).dt.convert_time_zone(
            "Asia/Tokyo"
        ),
        "span": [timedelta(minutes=1)],
        "clock": [time(9, 30)],
        "level": pl.Series(["low"], dtype=pl.Enum(["low"])),
        "place": [{"town": "York"}],
        "tags": [["a", "b"]],
        "raw": [b"\xff"],
    }
    assert read(build_parquet(pl.DataFrame(columns)), "t[1].parquet").row(0, named=True) == {
        "small": 1,
        "money": 1.25,
        "nan": None,
        "when": datetime(2024, 1, 1, 12),
        "span": 60,
        "clock": "09:30:00",
        "level": "low",
        "place.town": "York",
        "tags": '["a", "b"]',
        "raw": "ff",
    }


@pytest.mark.parametrize(
    "text",
    [
        '{"a": 1, "p": {"d": "2024-01-31"}}\n\n{"a": "n/a"}\n{"a": 2.5, "late": true}\n',
        '{"a": 1, "p": {"d": "2024-01-31"}}\r{"a": NaN}\r{"a": 2.5, "late": true}',
        '[{"a": 1, "p": {"d": "2024-01-31"}},\n {"a": null}, {"a": 2.5, "late": true}]',
    ],
)
def test_json_records_give_a_column_for_every_key(read, text):
    frame = read(text, "table.jsonl")
    assert frame.columns == ["a", "p.d", "late"]
    assert frame.rows() == [(1, date(2024, 1, 31), None), (None, None, None), (2.5, None, True)]


def test_a_database_of_one_table_needs_no_name(read):
    file = build_database(
        'CREATE TABLE "a ""b" (n, day TEXT);'
        """INSERT INTO "a ""b" VALUES (1, '2024-01-31'), (2.5, NULL), ('?', '')"""
    )
    assert read(file, "my data#1.db").rows() == [(1, date(2024, 1, 31)), (2.5, None), (None, None)]


def test_a_database_of_several_tables_lists_them(read):
    file = build_database("CREATE TABLE a (x); CREATE TABLE b (y); CREATE VIEW c AS SELECT 7 AS z")
    with pytest.raises(BlockError, match=r'holds "a", "b"\. Set "sheet"'):
        read(file, "data.sqlite")
    assert read(file, "data.sqlite", sheet="b").shape == (0, 1)
    assert read(file, "data.sqlite", sheet="c").item() == 7


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (b"", "t.csv", "is empty"),
        (b"\n , \n", "t.csv", "no rows"),
        (gzip.compress(b"a,b\n1,2\n")[:-9], "t.csv.gz", "compressed file is damaged"),
        (b"<!DOCTYPE html><p>Sign in", "t.csv", "web page"),
        (bytes(range(256)) * 9, "t.csv", "not text"),
        (b"\xef\xbb\xbfname\nAl\nZo\xeb\n", "t.csv", 'Line 3 is not valid utf-8. Set "encoding"'),
        (build_workbook(a=[["a"], [1]])[:900], "t.xlsx", "cannot be read as a workbook"),
        (build_parquet(pl.DataFrame({"a": [1]}))[:-9], "t.parquet", "damaged"),
        (b"SQLite format 3\0" + b"x" * 200, "t.db", "damaged"),
        (b'{"a": 1}\n{"a": \n', "t.jsonl", "Line 2 is not JSON"),
        (b"[1, 2]", "t.json", "Record 1 is not an object"),
        (b"[" * 100_000, "t.json", "nested too deeply"),
        (b'{"a":' * 100_000 + b"1" + b"}" * 100_000, "t.jsonl", "nested too deeply"),
        (b"a," * 9_000 + b"\n1,2" * 20_000, "t.csv", "empty cells"),
        (b"a," * 30_000 + b"\n1", "t.csv", "limit of 20,000 columns"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_table_is_rejected_with_the_cause(read, content, name, message):
    with pytest.raises(BlockError, match=message):
        read(content, name)


def test_a_missing_file_suggests_a_similar_name(tmp_path):
    (tmp_path / "sales.csv").touch()
    with pytest.raises(BlockError, match=r'Did you mean "sales\.csv"'):
        read_table(tmp_path / "Sale.csv")
    with pytest.raises(BlockError, match="not a file"):
        read_table(tmp_path)


def test_one_distant_cell_is_rejected_before_the_sheet_is_loaded(read):
    file = io.BytesIO()
    with Workbook(file) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "a")
        sheet.write("XFD1048576", "stray")
    with pytest.raises(BlockError, match="reaches cell XFD1048576"):
        read(file.getvalue(), "book.xlsx")


@pytest.mark.parametrize("limit", ["MAX_FILE_BYTES", "MAX_UNPACKED_BYTES"])
def test_a_file_past_a_limit_of_size_is_rejected(read, monkeypatch, limit):
    monkeypatch.setattr(errors, limit, 100)
    with pytest.raises(BlockError, match="limit"):
        read(build_workbook(a=[["a"], [1]]), "book.xlsx")


@pytest.mark.parametrize("orient", ["columns", "index", "split", "table", "records", "lines"])
@pytest.mark.parametrize("index", [None, ["x", "y", "z"]])
def test_every_json_layout_of_pandas_is_read(read, orient, index):
    frame = pd.DataFrame({"n": [1.5, None, 3], "word": ["a", "b", None]}, index=index)
    layout = {"orient": "records", "lines": True} if orient == "lines" else {"orient": orient}
    expected = {"n": [1.5, None, 3], "word": ["a", "b", None]}
    if index and layout["orient"] != "records":
        expected = {"index": index} | expected
    for indent in (0,) if orient == "lines" else (0, 2):
        text = frame.to_json(**layout, indent=indent)
        assert read(text, "table.json").to_dict(as_series=False) == expected


@pytest.mark.parametrize(
    "text",
    [
        "[[1, 2.5], [3, 4.5]]",
        '[["a", "b"],\n[1, 2.5],\n[3, 4.5]]',
        "[1, 2.5]\n[3, 4.5]\n",
        '{"a": [1, 3], "b": [2.5, 4.5]}',
        '{"0": {"a": 1, "b": 2.5}, "1": {"a": 3, "b": 4.5}}',
        '{"count": 2, "results": [{"a": 1, "b": 2.5},\n{"a": 3, "b": 4.5}]}',
        '[{"a": 1, "b": 2.5}\n,\n{"a": 3, "b": 4.5}]',
    ],
)
def test_other_json_layouts_are_read(read, text):
    assert read(text, "table.json").rows() == [(1, 2.5), (3, 4.5)]


def test_one_nested_json_record_is_one_row(read):
    assert read('{"a": {"x": 1}, "b": {"y": 2}}', "table.json").rows() == [(1, 2)]


ARFF = """% A comment
@RELATION 'a b'
@attribute 'size, cm' real
@attribute grade {1, 2}
@attribute note string
@attribute day date "yyyy-MM-dd"

@data
"""


def test_arff_keeps_its_declared_kinds_in_dense_and_sparse_rows(read):
    rows = "1.5, 2, 'it\\'s, ok', 2024-01-31 % why\n% no\n?,1,\"007\",?,{2}\n{1 2, 2 'a b'}\n{}\n"
    frame = read(ARFF + rows, "table")
    assert frame.columns == ["size, cm", "grade", "note", "day"]
    assert frame.rows() == [
        (1.5, "2", "it's, ok", date(2024, 1, 31)),
        (None, "1", "007", None),
        (0, "2", "a b", None),
        (0, "1", None, None),
    ]


@pytest.mark.parametrize(
    ("row", "message"),
    [("1,2", "Line 9 has 2 fields"), ("{7 1}", "line 9"), ("big,1,a,?", '"big" on line 9')],
)
def test_an_invalid_arff_row_is_named(read, row, message):
    with pytest.raises(BlockError, match=message):
        read(ARFF + row, "table.arff")


def test_byte_strings_are_text_where_they_are_utf8(read):
    frame = pl.DataFrame({"n": [b"7", b"12"], "town": [b"Lyon", "Nîmes".encode()]})
    frame = frame.with_columns(raw=pl.Series([b"\x01", b"\x12"]))
    assert read(build_parquet(frame), "t.parquet").row(1) == (12, "Nîmes", "0x12")


def test_int96_times_keep_years_that_nanoseconds_cannot(read):
    times = [datetime(9999, 12, 31), datetime(1500, 1, 1, 2, 3, 4, 5)]
    file = io.BytesIO()
    table = pa.table({"at": times, "nested": [{"at": time} for time in times]})
    pq.write_table(table, file, use_deprecated_int96_timestamps=True, store_schema=False)
    assert read(file.getvalue(), "t.parquet").rows() == [(time, time) for time in times]


def test_nanosecond_times_are_read(read):
    frame = pl.DataFrame({"at": [datetime(2024, 1, 2, 3, tzinfo=UTC)]}).cast(
        pl.Datetime("ns", "UTC")
    )
    assert read(build_parquet(frame), "t.parquet").item() == datetime(2024, 1, 2, 3)


def test_a_year_past_9999_names_its_cell(read):
    frame = pl.DataFrame({"at": [0, 1_608_822_900_000_000_000]}).cast(pl.Datetime("us"))
    with pytest.raises(BlockError, match=r'"at", the year 52951 on row 2'):
        read(build_parquet(frame), "t.parquet")
    book = build_workbook(data=[["at"], *[[date(2024, 1, 31)]] * 3, [18_620_000]])
    with pytest.raises(BlockError, match=r'"at", "18620000" on row 5'):
        read(book, "book.xlsx")


def test_excel_durations_are_seconds(read):
    file = io.BytesIO()
    with Workbook(file) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "time")
        sheet.write_column("A2", [0.5, 1.5], book.add_format({"num_format": "[h]:mm:ss"}))
    assert read(file.getvalue(), "book.xlsx")["time"].to_list() == [43_200, 129_600]


def test_ods_merged_cells_and_durations_are_read(read):
    def format_text(text, attributes=""):
        cell = f'table:table-cell office:value-type="string" {attributes}'
        return f"<{cell}><text:p>{text}</text:p></table:table-cell>"

    duration = '<table:table-cell office:value-type="time" office:time-value="PT{}H00M00S"/>'.format
    rows = [
        format_text("time") + format_text("town"),
        duration("02") + format_text("York", 'table:number-rows-spanned="2"'),
        duration("26") + "<table:covered-table-cell/>",
    ]
    namespaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {namespaces}><office:body><office:spreadsheet>"
            '<table:table table:name="data">'
            + "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
            + "</table:table></office:spreadsheet></office:body></office:document-content>",
        )
    assert read(file.getvalue(), "book.ods").rows() == [(7_200, "York"), (93_600, "York")]


def test_the_data_is_found_after_a_long_sheet_of_documentation(read):
    book = build_workbook(
        Structure=[["Dimension", f"label {n}"] for n in range(150)],
        Data=[["year", "a"], *([2000 + n, n / 2] for n in range(10))],
    )
    assert read(book, "book.xlsx").columns == ["year", "a"]


def test_a_compressed_database_is_read(read):
    file = build_database("CREATE TABLE a (x); INSERT INTO a VALUES (7)")
    assert read(gzip.compress(file), "data.db.gz").item() == 7
