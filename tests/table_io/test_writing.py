import csv
import zipfile
from datetime import date, datetime

import polars as pl
import pytest

from thinkgraph.blocks import BlockError
from thinkgraph.blocks.catalog.files import read_table, write_table
from thinkgraph.blocks.table import Table
from thinkgraph.table_io.writing import TABLE_SUFFIXES

FORMULAS = ["=1+1", "+cmd|x", "-2+3", "@SUM(A1)", "{=A1}", "'=quoted", "-", "http://a.example"]


@pytest.mark.parametrize("suffix", TABLE_SUFFIXES)
def test_what_is_written_reads_back_the_same(tmp_path, suffix):
    frame = pl.DataFrame(
        {
            "name": ['Zoë, "Z"', "two\nlines", None],
            "=odd": ["=1+1", "'=x", "007"],
            "size": [1.234, -1e-12, None],
            "id": [2**60 + 1, -1, None],
            "born": [date(1850, 1, 2), date(2024, 2, 1), None],
            "seen": [datetime(2024, 1, 2, 3, 4, 5), datetime(2024, 1, 2), None],
            "paid": [True, None, False],
        }
    )
    path = write_table(Table(frame), tmp_path / "new directory" / f"table{suffix.upper()}")
    back = read_table(path).frame
    assert back.columns == frame.columns
    assert back.rows() == frame.rows()


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_text_in_a_csv_is_no_formula_and_numbers_stay_numbers(tmp_path, dtype):
    frame = pl.DataFrame({"=name": pl.Series([*FORMULAS, "\t=1"], dtype=dtype)}).with_columns(n=-1)
    with write_table(Table(frame), tmp_path / "t.csv").open(newline="") as file:
        rows = list(csv.reader(file))
    assert [text for text, _ in rows if text[0] in "=+-@\t"] == ["-"]
    assert {number for _, number in rows[1:]} == {"-1"}


def test_text_in_a_workbook_is_neither_formula_nor_link(tmp_path):
    path = write_table(Table(pl.DataFrame({"=name": FORMULAS})), tmp_path / "t.xlsx")
    with zipfile.ZipFile(path) as archive:
        sheet = archive.read("xl/worksheets/sheet1.xml").decode()
    assert "=1+1" in sheet
    assert "<f" not in sheet
    assert "<hyperlink" not in sheet


def test_the_missing_values_of_a_single_column_keep_their_rows(tmp_path):
    path = write_table(Table(pl.DataFrame({"a": [1.5, None, 2.5]})), tmp_path / "t.csv")
    assert read_table(path).frame["a"].to_list() == [1.5, None, 2.5]


@pytest.mark.parametrize(
    ("column", "message"),
    [(pl.zeros(2**20, eager=True), "1,048,575 rows"), (pl.Series(["x" * 40_000]), "32,767")],
)
def test_what_excel_cannot_hold_is_rejected_and_the_old_file_stays(tmp_path, column, message):
    path = tmp_path / "t.xlsx"
    path.write_text("old")
    with pytest.raises(BlockError, match=message):
        write_table(Table(column.to_frame("a")), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
