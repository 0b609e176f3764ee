import json
from datetime import date, datetime

import polars as pl
import pytest

from thinkgraph.blocks import BlockError
from thinkgraph.blocks.catalog.columns import (
    choose_columns,
    date_parts,
    profile,
    rename_columns,
    set_kind,
)
from thinkgraph.blocks.table import Table
from thinkgraph.blocks.transforms.tabular.summaries import summarize_columns


def test_choose_columns_keeps_the_given_order_or_drops(sales):
    assert choose_columns(sales, keep=["sold", "town"]).frame.columns == ["sold", "town"]
    assert choose_columns(sales, drop=["sold", "town", "table"]).frame.width == 2
    with pytest.raises(BlockError, match='Did you mean "town"'):
        choose_columns(sales, drop=["Town"])
    with pytest.raises(BlockError, match="No column"):
        choose_columns(sales, keep=["town"], drop=["town"])


def test_names_can_be_swapped_but_not_repeated(sales):
    swapped = rename_columns(sales, {"town": "price", "price": "town"})
    assert swapped.column("town")[0] == 10
    with pytest.raises(BlockError, match='Two columns would be called "price"'):
        rename_columns(sales, {"town": "price"})
    with pytest.raises(BlockError, match="cannot be called"):
        rename_columns(sales, {"town": "*"})


@pytest.mark.parametrize(
    ("values", "params", "expected"),
    [
        ([1.0, 2.5, None], {"kind": "category"}, ["1", "2.5", None]),
        (["1.234,5", "7"], {"kind": "number", "decimal": ","}, [1234.5, 7]),
        ([True, False], {"kind": "number"}, [1, 0]),
        (["Yes", "no"], {"kind": "boolean"}, [True, False]),
        ([20240131], {"kind": "date"}, [date(2024, 1, 31)]),
        ([86_400], {"kind": "date", "date_format": "%s"}, [datetime(1970, 1, 2)]),
        ([date(2024, 1, 31)], {"kind": "text"}, ["2024-01-31"]),
    ],
)
def test_set_kind_converts_the_values(values, params, expected):
    table = set_kind(Table(pl.DataFrame({"a": values})), ["a"], **params)
    assert table.kinds == {"a": params["kind"]}
    assert table.column("a").to_list() == expected


def test_set_kind_reports_unparsable_values(sales, notes):
    set_kind(Table(pl.DataFrame({"a": ["1", "x"]})), ["a"], "number")
    assert '1 such as "x" in row 2' in notes[0]
    with pytest.raises(BlockError, match='No value of "town"'):
        set_kind(sales, ["town"], "date")


def test_date_parts_adds_a_column_for_each_part(sales):
    parts = date_parts(sales).frame.select("^sold_.*$")
    assert parts.row(0, named=True) == {
        "sold_year": 2024,
        "sold_month": 1,
        "sold_day": 31,
        "sold_weekday": 3,
    }
    with pytest.raises(BlockError, match='Did you mean "month"'):
        date_parts(sales, parts=["months"])
    with pytest.raises(BlockError, match="Set kind"):
        date_parts(sales, ["price"])


def test_a_profile_has_a_row_for_each_column(sales):
    rows = {row["column"]: row for row in profile(sales).frame.to_dicts()}
    assert list(rows) == sales.frame.columns
    assert [rows["price"][key] for key in ("missing", "low", "median", "high")] == [1, 10, 30, 40]
    assert rows["town"]["values"] == "York, Leeds"
    assert rows["sold"]["values"] == "2023-12-25 to 2024-03-03"


@pytest.mark.parametrize(
    "column",
    [
        pl.Series(range(1000)),
        pl.Series([2**62 + n for n in range(30)]),
        pl.Series([n / 7 for n in range(99)] + [float("nan"), float("inf"), None]),
        pl.Series([1.7e308, -1.7e308, *map(float, range(30))]),
        pl.date_range(date(2024, 1, 1), date(2024, 12, 31), eager=True),
        pl.datetime_range(datetime(2024, 1, 1), datetime(2024, 1, 3), "1h", eager=True),
        pl.Series([True, False, None]),
        pl.Series(["a", "b", "a", None], dtype=pl.Categorical),
        pl.Series([None], dtype=pl.Float64),
        pl.Series([], dtype=pl.String),
    ],
)
def test_summaries_are_strict_json_whose_bars_count_every_value(column):
    (summary,) = json.loads(json.dumps(summarize_columns(column.to_frame("a")), allow_nan=False))
    assert sum(bar["count"] for bar in summary["bars"]) == len(column) - summary["missing"]
    assert len(summary["bars"]) <= 20
