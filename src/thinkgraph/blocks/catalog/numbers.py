"""Arithmetic on numbers, and column statistics."""

import math
from typing import Literal

import polars as pl

from thinkgraph.blocks.columns import get_column_kind
from thinkgraph.blocks.errors import BlockError
from thinkgraph.blocks.params import Column
from thinkgraph.blocks.spec import block
from thinkgraph.blocks.table import Table
from thinkgraph.blocks.transforms.tabular.statistics import (
    aggregate_groups,
    build_statistic_expression,
)
from thinkgraph.blocks.values import Number

ColumnStatistic = Literal[
    "mean",
    "median",
    "sum",
    "min",
    "max",
    "std",
    "variance",
    "count",
    "distinct",
    "argmin",
    "argmax",
]


@block(group="Numbers")
def number(value: float) -> Number:
    """A number to connect to other blocks.

    Args:
        value: The number.
    """
    return value


@block(group="Numbers")
def add(a: Number, b: Number) -> Number:
    """The sum of two numbers."""
    return _require_finite(a + b)


@block(group="Numbers")
def subtract(a: Number, b: Number) -> Number:
    """The first number minus the second."""
    return _require_finite(a - b)


@block(group="Numbers")
def multiply(a: Number, b: Number) -> Number:
    """The product of two numbers."""
    return _require_finite(a * b)


@block(group="Numbers")
def divide(a: Number, b: Number) -> Number:
    """The first number divided by the second."""
    if b == 0:
        raise BlockError(f"{a} cannot be divided by zero.")
    return _require_finite(a / b)


@block(group="Numbers")
def power(a: Number, b: Number) -> Number:
    """The first number to the power of the second."""
    try:
        return math.pow(a, b)
    except ValueError, OverflowError:
        raise BlockError(f"{a} to the power of {b} overflows, or is not a real number.") from None


@block(group="Numbers")
def column_statistic(
    table: Table,
    column: Column,
    statistic: ColumnStatistic = "mean",
) -> Number:
    """A summary statistic of a column. Missing values are ignored.

    Args:
        column: The column. True counts as 1.
        statistic: What to compute. Count and distinct work on every kind of column. Std and
            variance are those of a sample. Argmin and argmax give the index, from 0, of the first
            row that has the minimum or the maximum, of dates too.
    """
    values = table.column(column)
    kind = get_column_kind(values.dtype)
    if statistic in ("argmin", "argmax") and kind in ("number", "boolean", "date"):
        extreme = build_statistic_expression(values, statistic.removeprefix("arg"))
        indices = table.frame.select((pl.col(column) == extreme).arg_true()).to_series()
        if indices.is_empty():
            raise BlockError(f'"{column}" has only missing values, so it has no {statistic}.')
        return int(indices[0])
    if kind not in ("number", "boolean") and statistic not in ("count", "distinct"):
        raise BlockError(f'"{column}" is a {kind} column, so its {statistic} is not a number.')
    result: float | None = aggregate_groups(
        table.frame, [], build_statistic_expression(values, statistic)
    ).item()
    if result is None:
        raise BlockError(f'"{column}" has too few values for a {statistic}.')
    return _require_finite(result + 0)


def _require_finite(result: float) -> float:
    if not abs(result) < 1e308:
        raise BlockError("The result overflows: the limit is 1e308.")
    return result
