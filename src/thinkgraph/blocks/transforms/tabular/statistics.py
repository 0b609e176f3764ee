"""Summary statistics of a column, or of groups of its rows."""

import math
from collections.abc import Callable, Sequence
from typing import Literal, get_args

import polars as pl

from thinkgraph.blocks.columns import get_column_kind
from thinkgraph.blocks.errors import BlockError, format_suggestion

Statistic = Literal[
    "mean", "median", "sum", "min", "max", "std", "variance", "count", "distinct", "first"
]

_STATISTICS: dict[str, Callable[[pl.Expr], pl.Expr]] = {
    "mean": lambda values: values.mean(),
    "median": lambda values: values.median(),
    "sum": lambda values: values.sum(),
    "min": lambda values: values.min(),
    "max": lambda values: values.max(),
    "std": lambda values: values.std(),
    "variance": lambda values: values.var(),
    "count": lambda values: values.count().cast(pl.Int64),
    "distinct": lambda values: values.drop_nulls().n_unique().cast(pl.Int64),
    "first": lambda values: values.drop_nulls().first(),
}


def build_statistic_expression(column: pl.Series, statistic: str) -> pl.Expr:
    """Return the expression for `statistic` of `column`, which ignores missing values.

    Raises:
        BlockError: `statistic` is unknown, or is not defined for the column's kind.
    """
    if statistic not in _STATISTICS:
        supported = get_args(Statistic)
        hint = format_suggestion(statistic, supported) or f" Choose from {', '.join(supported)}."
        raise BlockError(f'There is no statistic "{statistic}".{hint}')
    kind, values = get_column_kind(column.dtype), pl.col(column.name)
    has_nans = False
    if not _is_statistic_defined(statistic, column):
        raise BlockError(f'"{column.name}" is a {kind} column, which has no {statistic}.')
    if kind == "boolean" and statistic in ("mean", "median", "sum", "std", "variance"):
        values = values.cast(pl.Int64)
    elif statistic == "sum" and column.dtype.is_integer():
        # polars sums in the column's own width, and wraps around.
        bounds = (abs(bound) for bound in (column.min(), column.max()) if isinstance(bound, int))
        values = values.cast(
            pl.Int64 if max(bounds, default=0) * len(column) < 2**63 else pl.Float64
        )
    elif column.dtype.is_float():
        values = (
            values.cast(pl.Float64) if statistic in ("mean", "sum", "std", "variance") else values
        )
        if has_nans := math.isnan(column.sum()):
            values = values.fill_nan(None)
    result = _STATISTICS[statistic](values)
    if statistic == "sum" and (has_nans or column.has_nulls()):
        return pl.when(values.count() > 0).then(result)  # The sum of no values is missing, not 0.
    return result


def aggregate_groups(
    frame: pl.DataFrame, by: Sequence[pl.Expr], *statistics: pl.Expr
) -> pl.DataFrame:
    """Return one row of `statistics` per group, bit-identical for any number of threads.

    Args:
        frame: The rows.
        by: The group keys. If empty, all rows form one group.
        statistics: The aggregations.
    """
    # On a single chunk, polars' in-memory engine parallelises only a sum.
    if not by and (
        frame.is_empty() or not any(".sum()" in str(statistic) for statistic in statistics)
    ):
        names = dict.fromkeys(
            name for statistic in statistics for name in statistic.meta.root_names()
        )
        inputs = frame[list(names)].rechunk() if names else frame
        return inputs.lazy().select(statistics).collect(engine="in-memory")
    if not by:
        constant_key = pl.zeros(len(frame), pl.UInt8, eager=True).alias("\0all").set_sorted()
        return aggregate_groups(frame.with_columns(constant_key), [pl.col("\0all")], *statistics)[
            :, 1:
        ]
    # This aggregation cannot be partitioned, which stops polars from summing per thread.
    unsplittable = pl.int_range(1).alias("\0unsplittable")
    return frame.group_by(by, maintain_order=True).agg(*statistics, unsplittable)[:, :-1]


def _is_statistic_defined(statistic: str, column: pl.Series) -> bool:
    kind = get_column_kind(column.dtype)
    if statistic in ("sum", "std", "variance"):
        return kind in ("number", "boolean")
    return statistic not in ("mean", "median") or kind not in ("category", "text")
