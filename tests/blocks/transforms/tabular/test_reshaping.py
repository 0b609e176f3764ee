import os
import subprocess
import sys

import polars as pl
import pytest

from thinkgraph.blocks import BlockError
from thinkgraph.blocks.catalog.reshaping import group_rows, join, pivot, stack
from thinkgraph.blocks.table import Table


def build_table(**columns):
    return Table(pl.DataFrame(columns))


@pytest.mark.parametrize(
    ("how", "people"),
    [("left", [2, None, 2, None]), ("inner", [2, 2]), ("full", [2, None, 2, None, 3])],
)
def test_a_join_keeps_the_order_and_says_what_had_no_match(sales, notes, how, people):
    joined = join(sales, build_table(town=["Hull", "York"], people=[3, 2]), how=how)
    assert joined.column("people").to_list() == people
    assert joined.kinds["town"] == "category"
    assert notes[0] == 'Rows are matched by "town".'
    assert "2 of the left table's 4 rows have no match" in notes[1]


def test_a_join_matches_keys_of_other_names_and_reports_repeats(notes):
    joined = join(
        build_table(a=[1, 2], x=[5, 6]), build_table(b=[1.0, 1.0, 2.0], x=[7, 8, 9]), ["a"], ["b"]
    )
    assert joined.frame.columns == ["a", "x", "x_right"]
    assert joined.frame.rows() == [(1, 5, 7), (1, 5, 8), (2, 6, 9)]
    assert notes == ["Some rows have several matches, which adds 1 row."]


def test_keys_of_different_kinds_are_refused():
    with pytest.raises(BlockError, match=r"number column.*text column.*Set kind"):
        join(build_table(id=[7]), build_table(id=["007"]))


def test_a_join_past_the_row_limit_is_refused():
    same = build_table(key=pl.zeros(100_000, eager=True))
    with pytest.raises(BlockError, match="10,000,000,000 rows"):
        join(same, same)


def test_stacking_matches_columns_by_name(notes):
    first = build_table(
        a=[1], b=pl.Series(["x"], dtype=pl.Categorical), c=pl.Series([None], dtype=str)
    )
    stacked = stack([first, build_table(c=[3], b=["y"], a=[2.5], d=[True])])
    assert stacked.frame.rows() == [(1, "x", None, None), (2.5, "y", 3, True)]
    assert '"d"' in notes[0]
    with pytest.raises(BlockError, match="Set kind"):
        stack([build_table(a=[1]), build_table(a=["x"])])


def test_stacking_converts_units_to_the_first_tables():
    heavy, light = (
        Table(pl.DataFrame({"mass": [value]}), {"mass": {"kind": "number", "unit": unit}})
        for value, unit in ((5.0, "kg"), (2500.0, "g"))
    )
    stacked = stack([heavy, light])
    assert stacked.frame["mass"].to_list() == [5, 2.5]
    assert stacked.rules["mass"]["unit"] == "kg"


def test_groups_come_sorted_and_the_rows_with_no_key_are_one_of_them(sales):
    grouped = group_rows(sales, ["town"], ["price"], ["sum", "distinct"]).frame
    assert grouped.columns == ["town", "rows", "price_sum", "price_distinct"]
    assert grouped.rows() == [("Leeds", 1, 40, 1), ("York", 2, 40, 2), (None, 1, None, 0)]
    assert group_rows(sales).frame.row(0) == (4, 80 / 3, 1.75)


def test_a_statistic_that_does_not_apply_is_named(sales):
    with pytest.raises(BlockError, match='"town" is a category column, which has no mean'):
        group_rows(sales, columns=["town"])
    with pytest.raises(BlockError, match='Did you mean "median"'):
        group_rows(sales, statistics=["medain"])


def test_a_pivot_counts_rows_or_aggregates_values(sales):
    counts = pivot(sales, ["table"], "town").frame
    assert counts.columns == ["table", "Leeds", "York", "missing"]
    assert counts.rows() == [(False, 1, 0, 0), (True, 0, 2, 1)]
    assert pivot(sales, ["table"], "town", "price").frame["York"].to_list() == [None, 20]
    with pytest.raises(BlockError, match="at most 2,000 columns"):
        pivot(build_table(a=range(3000), b=range(3000)), ["a"], "b")


def test_sums_do_not_depend_on_the_number_of_threads():
    script = """
import numpy as np, polars as pl
from thinkgraph.blocks.catalog.columns import formula
from thinkgraph.blocks.catalog.numbers import column_statistic
from thinkgraph.blocks.catalog.reshaping import group_rows
from thinkgraph.blocks.table import Table
values = np.random.default_rng(0).normal(size=400_000)
frame = pl.DataFrame({"g": np.arange(400_000) % 3, "x": values})
size = 400_000 // pl.thread_pool_size() + 1  # As a file is read in a piece for each thread.
table = Table(pl.concat(frame.iter_slices(size), rechunk=False))
print(group_rows(table, ["g"], statistics=["sum", "mean", "std"]).frame.rows())
print(group_rows(table, ["g"]).frame.rows())
print(group_rows(table).frame.rows())
print([column_statistic(table, "x", statistic) for statistic in ("sum", "mean", "std")])
print([formula(table, f"{call}(x)").frame.row(0) for call in ("sum", "avg", "stddev", "variance")])
print(formula(table, "avg(x) + sum(x) over (partition by g)").frame.row(0))
"""

    def run_script(threads):
        env = os.environ | {"POLARS_MAX_THREADS": threads}
        return subprocess.check_output([sys.executable, "-c", script], env=env, text=True)

    assert run_script("1") == run_script("5")
