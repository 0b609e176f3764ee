import polars as pl
import pytest

from thinkgraph.blocks import BlockError
from thinkgraph.blocks.catalog.columns import formula
from thinkgraph.blocks.catalog.rows import filter_rows, remove_duplicates, sample_rows, sort_rows
from thinkgraph.blocks.table import Table


def test_a_filter_counts_the_rows_with_a_null_condition(sales, notes):
    assert filter_rows(sales, "price > avg(price)").column("price").to_list() == [40, 30]
    assert notes == ["Left out 1 row in which the condition meets a missing value."]
    with pytest.raises(BlockError, match="gives a number"):
        filter_rows(sales, "price")


@pytest.mark.parametrize(("descending", "counts"), [(False, [0, 1, 4, 2]), (True, [1, 4, 0, 2])])
def test_sorting_is_alphabetical_and_stable_with_nulls_last(sales, descending, counts):
    assert sort_rows(sales, ["town"], descending).column("unit count").to_list() == counts


def test_raw_rows_follow_the_rows_of_the_table(sales):
    table = sort_rows(filter_rows(formula(sales, "-price", "price"), "price < -10"), ["price"])
    assert table.raw["price"].to_list() == [40, 30]


def test_a_sample_depends_on_its_seed_alone():
    table = Table(pl.DataFrame({"n": range(100)}))

    def draw_sample(**params):
        return sample_rows(table, **params).column("n").to_list()

    assert draw_sample(rows=10) == draw_sample(fraction=0.1) == sorted(set(draw_sample(rows=10)))
    assert draw_sample(rows=10) != draw_sample(rows=10, seed=1)
    assert sorted(draw_sample(shuffle=True)) == list(range(100)) != draw_sample(shuffle=True)


def test_the_first_of_duplicates_stays(sales, notes):
    assert remove_duplicates(sales).frame.height == 4
    assert remove_duplicates(sales, ["town", "table"]).column("price").to_list() == [10, 40, None]
    assert notes[-1] == "Removed 1 of 4 rows."
