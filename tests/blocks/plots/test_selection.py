"""The conditions in a chart's spec select exactly the rows that its marks stand for."""

from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

from thinkgraph.blocks.catalog.plots import bar_chart, histogram, scatter_plot
from thinkgraph.blocks.catalog.rows import filter_rows
from thinkgraph.blocks.table import Table


@pytest.mark.parametrize(
    "column",
    [
        pl.Series(["it's", "it's", 'a "b"', "(missing)", None, "c\\d"]),
        pl.Series(["a", "b", "b", None], dtype=pl.Categorical),
        pl.Series([f"class {n % 40}" for n in range(100)] + [None]),
        pl.Series([True, True, False, None]),
        pl.Series([-1, -1, 2**53 + 1, 2**53]),
        pl.Series([0.1, 0.1, 1e-7, float("nan"), None, float("inf")]),
        pl.Series([0.1, 0.1, 0.7], dtype=pl.Float32),
        pl.Series([Decimal("1.10"), Decimal("2.25")]),
        pl.Series([date(2024, 1, 1), date(2024, 1, 1), date(2024, 2, 1)]),
        pl.Series([datetime(2024, 1, 1, hour, tzinfo=UTC) for hour in (1, 1, 2)]),
        pl.Series(
            [datetime(2024, 1, 1, hour, tzinfo=UTC) for hour in (1, 1, 2)]
        ).dt.convert_time_zone("Asia/Tokyo"),
    ],
    ids=lambda column: str(column.dtype),
)
def test_each_bar_has_a_condition_that_selects_as_many_rows(column):
    table = Table(column.to_frame('a "name"'))
    spec = bar_chart(table, 'a "name"').spec
    conditions = spec["usermeta"]["selection"]["groups"]["label"]
    for bar in spec["data"]["values"]:
        assert filter_rows(table, conditions[bar["label"]]).frame.height == bar["value"]


@pytest.mark.parametrize("time_zone", [None, "Asia/Tokyo"])
def test_a_time_range_selects_by_the_wall_time_that_the_axis_shows(time_zone):
    times = pl.datetime_range(
        date(2024, 1, 1), date(2024, 1, 3), "1h", time_zone=time_zone, eager=True
    )
    table = Table(times.to_frame("at"))
    operand = histogram(table).spec["usermeta"]["selection"]["axes"]["x"]["operand"]
    condition = f"{operand} >= '2024-01-02' and {operand} < '2024-01-02 02:00:00.500'"
    assert filter_rows(table, condition).frame["at"].dt.hour().to_list() == [0, 1, 2]


@pytest.mark.parametrize("row_count", [1_000, 50_000])
def test_a_rare_group_is_visible_among_a_common_one(row_count):
    x, y = np.random.default_rng(0).normal(size=(2, row_count))
    kinds = ["rare"] * 10 + ["common"] * (row_count - 10)
    chart = scatter_plot(Table(pl.DataFrame({"x": x, "y": y, "kind": kinds})), color="kind")
    groups = [mark["group"] for mark in chart.spec["data"]["values"]]
    assert groups[-10:] == ["rare"] * 10 if row_count == 1_000 else groups.count("rare") >= 9


@pytest.mark.parametrize("day_count", [3, 30, 200, 600, 20_000])
@pytest.mark.parametrize("dtype", [pl.Date, pl.Datetime("us")], ids=str)
def test_the_edges_of_each_time_bin_contain_its_rows(day_count, dtype):
    offsets = np.random.default_rng(0).integers(0, day_count * 86_400_000, 300)
    times = pl.Series("at", 1_700_000_000_000 + offsets).cast(pl.Datetime("ms")).cast(dtype)
    bins = histogram(Table(times.to_frame())).spec["data"]["values"]
    milliseconds = times.cast(pl.Datetime("ms")).dt.epoch("ms")
    expected = [milliseconds.is_between(b["start"], b["end"], "left").sum() for b in bins]
    assert [b["rows"] for b in bins] == expected
    assert sum(expected) == len(times)
