import polars as pl
import pytest

from thinkgraph.blocks import BlockError
from thinkgraph.blocks.catalog.numbers import (
    add,
    column_statistic,
    divide,
    multiply,
    power,
    subtract,
)
from thinkgraph.blocks.table import Table


def test_arithmetic():
    results = [operation(6, 2) for operation in (add, subtract, multiply, divide, power)]
    assert results == [8, 4, 12, 3, 36]


@pytest.mark.parametrize(
    ("operation", "a", "b"),
    [(divide, 1, 0), (power, -8, 0.5), (power, 10, 999), (multiply, 1e200, 1e200)],
)
def test_non_finite_result_raises(operation, a, b):
    with pytest.raises(BlockError):
        operation(a, b)


def test_statistic_ignores_missing_values(sales):
    assert column_statistic(sales, "price", "median") == 30
    assert column_statistic(sales, "town", "distinct") == 2
    assert column_statistic(sales, "table") == 0.75
    with pytest.raises(BlockError, match="date column"):
        column_statistic(sales, "sold", "max")


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (pl.Series([2_000_000_000] * 2, dtype=pl.Int32), 4e9),
        (pl.Series([4 * 10**18] * 3), 1.2e19),
        (pl.Series([2.0**24, 1], dtype=pl.Float32), 2**24 + 1),
        (pl.Series([1.0, float("nan"), 2.0]), 3),
    ],
)
def test_sum_neither_overflows_nor_propagates_nan(column, expected):
    assert column_statistic(Table(column.to_frame("x")), "x", "sum") == expected


def test_variance_and_indices_of_extremes_skip_missing_values():
    table = Table(pl.DataFrame({"x": [None, 4.0, float("nan"), 1.0, 7.0, 1.0, 7.0]}))
    assert column_statistic(table, "x", "variance") == 9
    assert column_statistic(table, "x", "argmin") == 3
    assert column_statistic(table, "x", "argmax") == 4
    with pytest.raises(BlockError, match="only missing values"):
        column_statistic(Table(table.frame.head(1)), "x", "argmax")
