"""A formula as a transform. Its aggregates are fitted, so scoring takes them from training rows."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from thinkgraph.blocks.errors import BlockError
from thinkgraph.blocks.table import Table
from thinkgraph.blocks.transforms.base import FittableTransform, Transform
from thinkgraph.blocks.transforms.tabular.formulas import (
    bind_named_formula,
    evaluate_formula,
    replace_nans,
    require_no_overflow,
)
from thinkgraph.blocks.transforms.tabular.sql import (
    POLARS_ERRORS,
    explain_polars_error,
    parse_sql_expression,
    quote_name,
    tokenize_sql,
)
from thinkgraph.blocks.transforms.tabular.statistics import aggregate_groups
from thinkgraph.table_io.parsing import replace_infinities

type Aggregate = tuple[str, str, tuple[str, ...]]
"""The name of its placeholder column, its SQL, and the SQL of each partition key."""


@dataclass(frozen=True, eq=False)
class Formula(Transform):
    """Computes `column` from polars SQL. `lookups` has each aggregate's value by partition key.

    It holds the translated SQL, so a stored model does not depend on the formula language.
    """

    column: str
    sql: str
    aggregates: tuple[Aggregate, ...] = ()
    lookups: tuple[pl.DataFrame, ...] = ()

    def sources(self) -> Mapping[str, Sequence[str]]:
        return {self.column: _list_row_inputs(self.sql, self.aggregates)}

    def compute(self, frame: pl.DataFrame, outputs: Collection[str]) -> pl.DataFrame:
        inputs = frame
        for (name, _, keys), lookup in zip(self.aggregates, self.lookups, strict=True):
            if keys:
                groups = replace_nans(frame, _get_column_names(*keys)).with_columns(
                    _parse_partition_keys(keys)
                )
                key_schema = lookup.drop(name).schema
                groups = groups[key_schema.names()].cast(key_schema, strict=False)
                lookup = groups.join(
                    lookup, groups.columns, "left", nulls_equal=True, maintain_order="left"
                )
            inputs = inputs.with_columns(lookup[name] if keys else pl.lit(lookup[name]).first())
        return frame.with_columns(_compute_column(inputs, self.sql).alias(self.column))

    def __eq__(self, other: object) -> bool:
        fields = (self.column, self.sql, self.aggregates)
        return isinstance(other, Formula) and fields == (other.column, other.sql, other.aggregates)


@dataclass(frozen=True)
class AggregateFormula(FittableTransform):
    """A formula with aggregates, which `fit` computes and stores in a `Formula`."""

    column: str
    sql: str
    aggregates: tuple[Aggregate, ...]
    name = "formula"

    def fit(self, frame: pl.DataFrame, withheld: Collection[str]) -> Transform:
        lookups = []
        for name, sql, keys in self.aggregates:
            require_no_overflow(frame, sql)
            inputs = replace_nans(frame, _get_column_names(sql, *keys))
            statistic = parse_sql_expression(sql).alias(name)
            lookups.append(aggregate_groups(inputs, _parse_partition_keys(keys), statistic))
        return Formula(self.column, self.sql, self.aggregates, tuple(lookups))

    def list_named_columns(self) -> Sequence[str]:
        return _list_row_inputs(self.sql, self.aggregates)

    def list_fit_inputs(self) -> Sequence[str]:
        return _get_column_names(*(sql for _, sql, _ in self.aggregates))


def apply_formula(table: Table, column: str, formula: str) -> Table:
    """Return `table` with `formula` computed as `column`.

    The step is row-wise, fittable if the formula has aggregates, or non-replayable if it has an
    ordered window.

    Raises:
        BlockError: The formula is invalid, fails on a value, or ends in `as` another name.
    """
    schema = table.frame.schema
    sql, alias = bind_named_formula(formula, schema)
    if alias not in (None, column):
        raise BlockError(
            f'The formula ends in "as {alias}", but "name" is "{column}". Remove one of them.'
        )
    try:
        if parse_sql_expression(sql).meta.is_row_separable(schema=schema):
            return table.apply_step(Formula(column, sql))
        outer_sql, aggregates = _extract_aggregates(list(tokenize_sql(sql)), schema)
        empty = table.frame.clear().with_columns(
            parse_sql_expression(inner_sql).alias(name) for name, inner_sql, _ in aggregates
        )
        if parse_sql_expression(outer_sql).meta.is_row_separable(schema=empty.schema):
            return table.learn(AggregateFormula(column, outer_sql, aggregates))
    except POLARS_ERRORS as error:
        raise explain_polars_error(error, sql) from None
    frame = table.frame.with_columns(_compute_column(table.frame, sql).alias(column))
    return table.add_non_replayable_columns(frame, "formula", {column: _get_column_names(sql)})


def _compute_column(frame: pl.DataFrame, sql: str) -> pl.Series:
    """Return the values as a column kind. A duration is in days, and an infinity is missing."""
    require_no_overflow(frame, sql)
    values = evaluate_formula(frame, parse_sql_expression(sql))
    if values.dtype.is_nested() or values.dtype == pl.Binary:
        raise BlockError("The formula must give one number, text, date or boolean for each row.")
    if values.dtype == pl.Duration:
        return values.dt.total_days(fractional=True)
    if values.dtype.is_numeric():
        return replace_infinities(
            values.cast(pl.Int64 if values.dtype.is_integer() else pl.Float64)
        )
    return values.cast(pl.String) if values.dtype in (pl.Time, pl.Null) else values


def _get_column_names(*sqls: str) -> list[str]:
    names = (name for sql in sqls for name in parse_sql_expression(sql).meta.root_names())
    return list(dict.fromkeys(names))


def _list_row_inputs(sql: str, aggregates: Sequence[Aggregate]) -> list[str]:
    """Return the columns that `sql` and the partition keys of its `aggregates` read in each row."""
    placeholders = {name for name, _, _ in aggregates}
    names = _get_column_names(sql, *(key for _, _, keys in aggregates for key in keys))
    return [name for name in names if name not in placeholders]


def _parse_partition_keys(keys: Sequence[str]) -> list[pl.Expr]:
    return [parse_sql_expression(key).alias(f"key {index}") for index, key in enumerate(keys)]


def _extract_aggregates(tokens: list[str], schema: pl.Schema) -> tuple[str, tuple[Aggregate, ...]]:
    """Return the SQL with a placeholder column for each distinct aggregate, and the aggregates."""
    parts, placeholders, start = [], dict[tuple[str, tuple[str, ...]], str](), 0
    while start < len(tokens):
        end, aggregate = _match_aggregate(tokens, start, schema)
        if aggregate:
            placeholders.setdefault(aggregate, f"aggregate {len(placeholders)} of a formula")
        parts += [quote_name(placeholders[aggregate])] if aggregate else tokens[start:end]
        start = end
    return " ".join(parts), tuple((name, *aggregate) for aggregate, name in placeholders.items())


def _match_aggregate(
    tokens: list[str], start: int, schema: pl.Schema
) -> tuple[int, tuple[str, tuple[str, ...]] | None]:
    """Return the end of the part at `start` and, if it is an aggregate, its SQL and keys."""
    if not tokens[start].isidentifier() or tokens[start + 1 : start + 2] != ["("]:
        return start + 1, None
    end = _skip_brackets(tokens, start + 1)
    for clause in (["within", "group", "("], ["filter", "("]):
        if tokens[end : end + len(clause)] == clause:
            end = _skip_brackets(tokens, end + len(clause) - 1)
    call, keys = " ".join(tokens[start:end]), list[str]()
    if tokens[end : end + 2] == ["over", "("]:
        window_start, end = end + 2, _skip_brackets(tokens, end + 1)
        if {"order", "rows", "range", "groups"} & set(map(str.lower, tokens[window_start:end])):
            return end, None
        keys = list(_split_at_commas(tokens[window_start + 2 : end - 1]))
    try:
        meta = parse_sql_expression(call).meta
    except BlockError:  # A keyword before a bracket, as in "and (…)", is no call.
        return start + 1, None
    is_aggregate = meta.is_scalar(schema=schema) and not meta.is_row_separable(schema=schema)
    if is_aggregate and all(
        parse_sql_expression(key).meta.is_row_separable(schema=schema) for key in keys
    ):
        return end, (call, tuple(keys))
    return start + 1, None


def _skip_brackets(tokens: list[str], start: int) -> int:
    """Return the index after the bracket that closes the one at `start`, or else `start + 1`."""
    depth = 0
    for index in range(start, len(tokens)):
        depth += (tokens[index] == "(") - (tokens[index] == ")")
        if not depth:
            break
    return index + 1


def _split_at_commas(tokens: list[str]) -> Iterator[str]:
    start = index = 0
    while index < len(tokens):
        if tokens[index] == ",":
            yield " ".join(tokens[start:index])
            start = index + 1
        index = _skip_brackets(tokens, index)
    if tokens:
        yield " ".join(tokens[start:])
