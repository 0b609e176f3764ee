"""Tables as pandas, Orange, Eurostat and database clients write them."""

import datetime
import io

import polars as pl
import pytest
import xlsxwriter

from thinkgraph.table_io.source import Source
from thinkgraph.table_io.workbook import list_sheet_names


@pytest.mark.parametrize("steps", [(1, 2, 3), (10, 20, 30), (25, 50, 75), (0, 1, 2, 3)])
def test_a_repeated_design_is_no_series_of_subtotals(read, steps):
    rows = [(f"p{n}", step, 50 + 7 * n + step % 7) for n in range(12) for step in steps]
    text = "patient,visit,weight\n" + "".join("{},{},{}\n".format(*row) for row in rows)
    assert read(text).rows() == rows


def test_prices_for_one_two_and_three_items_are_no_subtotals(read):
    rows = [(f"item {n}", (137 + 41 * n) * count) for n in range(9) for count in (1, 2, 3)]
    assert read("item,price\n" + "".join("{},{}\n".format(*row) for row in rows)).rows() == rows


@pytest.mark.parametrize(("last", "height"), [("All,5,5", 2), ("All,4,9", 3)])
def test_a_pandas_margin_is_skipped_if_it_holds_the_sums(read, last, height):
    assert read(f"city,no,yes\nBath,2,4\nHull,3,1\n{last}\n").height == height


@pytest.mark.parametrize("keys", [["city"], ["city", "shop"]])
@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_index_names_below_stacked_names_are_no_data(read, keys, suffix):
    pandas = pytest.importorskip("pandas")
    values = {"city": list("aabbcc"), "shop": list("uvuvuv"), "x": [3, 9, 4, 1, 7, 5]}
    frame = pandas.DataFrame(values | {"y": [8, 2, 6, 6, 1, 9]})
    summary = frame.groupby(keys)[["x", "y"]].agg(["min", "max"])
    getattr(summary, "to_csv" if suffix == "csv" else "to_excel")(file := io.BytesIO())
    table = read(file.getvalue(), f"summary.{suffix}")
    assert table.columns == [*keys, "x min", "x max", "y min", "y max"]
    assert table.rows() == list(summary.reset_index().itertuples(index=False, name=None))


def test_years_are_names_above_evenly_spaced_values(read):
    table = read("country,2019,2020,2021\nChad,18,25,19\nMali,30,40,50\nTogo,5,6,7\n")
    assert table.columns == ["country", "2019", "2020", "2021"]


@pytest.mark.parametrize(
    "text",
    [
        " id | name | v\n----+------+----\n  1 | ab | 2.5\n  2 | cd | 3.5\n(2 rows)\n",
        "id,name,v\n--,----,-\n1,ab,2.5\n2,cd,3.5\n\n(2 rows affected)\n",
        "id,name,v\r\n1,ab,2.5\r\n2,cd,3.5\r\n\x1a",
    ],
)
def test_rules_and_end_of_file_marks_are_no_data(read, text):
    assert read(text).rows() == [(1, "ab", 2.5), (2, "cd", 3.5)]


@pytest.mark.parametrize("first_name", ["unit,geo\\TIME_PERIOD", "country"])
def test_status_flags_are_dropped(read, notes, first_name):
    rows = "AT\t4.8 \t6.2 b\nBE\t: \t6.3 ep\nBG\t5.2 e\t: c\nCY\t7.5 p\t7.5 \n"
    table = read(f"{first_name}\t2019 \t2020 \n{rows}", "rates.tsv")
    assert table["2019"].to_list() == [4.8, None, 5.2, 7.5]
    assert table["2020"].to_list() == [6.2, 6.3, None, 7.5]
    assert any("status flags" in note for note in notes)


@pytest.mark.parametrize("names", ["street,number,floor", "firm,2019,2020"])
def test_letters_that_may_be_no_flags_are_kept(read, names):
    table = read(f"{names}\nElm,12 b,1\nOak,7,2\nAsh,3 b,4\nYew,9,1\n")
    assert table[:, 1].to_list() == ["12 b", "7", "3 b", "9"]


def test_orange_prefixes_are_removed(read):
    table = read("C#length\tD#grade\tcD#kind\tmS#name\n1.5\t1\ta\tx\n2.5\t2\tb\ty\n", "t.tab")
    assert table.columns == ["length", "grade", "kind", "name"]
    assert table["grade"].to_list() == ["1", "2"]
    assert read("S#1,S#2,C#\n1,2,3\n5,4,9\n").columns == ["S#1", "S#2", "C#"]


@pytest.mark.parametrize("pattern", ["%A, %B %d, %Y", "%a %d/%m/%Y", "%a, %d %b %Y %H:%M:%S GMT"])
def test_dates_may_start_with_a_weekday(read_column, pattern):
    days = [datetime.date(2024, 5, day) for day in range(10, 17)]
    assert read_column([day.strftime(pattern) for day in days]).cast(pl.Date).to_list() == days


def test_feather_files_are_read(read):
    pl.DataFrame({"n": [1, 2], "x": [0.5, None]}).write_ipc(file := io.BytesIO())
    assert read(file.getvalue(), "table.feather").rows() == [(1, 0.5), (2, None)]


@pytest.mark.parametrize("codes", [["CA", "NY", "TX"], ["WW", "WM"], ["AM", "MM", "LP"]])
def test_na_is_missing_among_codes_that_are_no_countries(read_column, codes):
    assert read_column([*codes, "NA"]).to_list() == [*codes, None]


def test_export_details_above_a_narrow_table_of_years_are_skipped(read):
    details = '"Data Source","Indicators",\n\n"Last Updated Date","2024-01-01",\n\n'
    rows = "".join(f'"Land {n}","L{n}X","{n}.5","",\n' for n in range(8))
    table = read(f'{details}"Country","Code","1960","1961",\n{rows}')
    assert (table.columns, table.height) == (["Country", "Code", "1960", "1961"], 8)


def test_hidden_sheets_are_not_listed():
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        book.add_worksheet("Data")
        book.add_worksheet("Lookup").hide()
    assert list_sheet_names(Source("book.xlsx", file.getvalue())) == ["Data"]
