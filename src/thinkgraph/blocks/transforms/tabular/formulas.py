"""Bind a formula to a table's columns, and evaluate it."""

import math
from functools import lru_cache

import polars as pl

from thinkgraph.blocks.errors import BlockError
from thinkgraph.blocks.transforms.tabular.sql import (
    POLARS_ERRORS,
    explain_polars_error,
    parse_sql_expression,
    quote_name,
    tokenize_sql,
)

_RESULT = "\0result"


def bind_formula(formula: str, schema: pl.Schema) -> str:
    """Return `formula` as polars SQL for the columns in `schema`.

    Raises:
        BlockError: The formula is invalid or ambiguous, or ends in `as name`.
    """
    sql, alias = bind_named_formula(formula, schema)
    if alias is not None:
        raise BlockError(f'A condition makes no column. Remove "as {alias}" from its end.')
    return sql


def bind_named_formula(formula: str, schema: pl.Schema) -> tuple[str, str | None]:
    """Return `formula` as polars SQL for `schema`, and the name after a trailing `as`, if any.

    Raises:
        BlockError: The formula is invalid or ambiguous.
    """
    return _translate_cached(formula, tuple(schema.items()))


@lru_cache
def _translate_cached(
    formula: str, columns: tuple[tuple[str, pl.DataType], ...]
) -> tuple[str, str | None]:
    # Imported here, so that loading a model does not import the parser.
    from thinkgraph.blocks.transforms.tabular.formula_language.translator import translate_formula

    return translate_formula(formula, pl.Schema(columns))


def evaluate_formula(frame: pl.DataFrame, expression: pl.Expr) -> pl.Series:
    """Return the value of `expression` for each row of `frame`. A NaN input counts as missing.

    Raises:
        BlockError: A value cannot be converted, or an operation does not accept its operands.
    """
    names = list(dict.fromkeys(expression.meta.root_names()))
    try:
        return replace_nans(frame, names).with_columns(expression.alias(_RESULT))[_RESULT]
    except POLARS_ERRORS as error:
        raise explain_polars_error(error, " ".join(["0", *map(quote_name, names)])) from None


def replace_nans(frame: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """Return `frame` with null for NaN in the columns `names`. polars ranks NaN above numbers."""
    floats = (column for name in names if (column := frame[name]).dtype.is_float())
    # A sum is the fastest pass that shows a NaN.
    cleaned = [column.fill_nan(None) for column in floats if math.isnan(column.sum())]
    return frame.with_columns(cleaned) if cleaned else frame


def require_no_overflow(frame: pl.DataFrame, sql: str) -> None:
    """Check that no 64-bit integer wraps around when `sql` is evaluated on `frame`.

    Where the columns' ranges allow an overflow, the result is compared with one in 128 bits.

    Raises:
        BlockError: An integer overflows. The message names the first such row.
    """
    tokens, expression = tokenize_sql(sql), parse_sql_expression(sql)
    if not {"+", "-", "*", "sum"}.intersection(tokens):
        return
    names = dict.fromkeys(expression.meta.root_names())
    integers = [frame[name] for name in names if frame[name].dtype.is_integer()]
    bounds = [bound for column in integers for bound in (column.min(), column.max())]
    literals = [int(token[:30]) for token in tokens if token.isdecimal()]
    largest = max([2, *literals, *(abs(bound) for bound in bounds if isinstance(bound, int))])
    term_count = len(tokens) * (len(frame) if "sum" in tokens else 1)
    if "bigint" not in tokens and largest ** (tokens.count("*") + 1) * term_count < 2**63:
        return
    result = evaluate_formula(frame, expression)
    wide_sql = " ".join("hugeint" if token in ("int8", "bigint") else token for token in tokens)
    wide_frame = replace_nans(frame, list(names)).with_columns(c.cast(pl.Int128) for c in integers)
    try:
        exact = wide_frame.with_columns(parse_sql_expression(wide_sql).alias(_RESULT))[_RESULT]
    except POLARS_ERRORS as error:
        if "conversion from `i128`" not in str(error):
            return  # A function does not accept 128-bit integers.
        location = "The formula"
    else:
        differs = result.ne_missing(exact)
        if result.dtype.is_float():  # The order of a sum, and so its rounding, may differ.
            differs &= ~result.is_close(exact, abs_tol=1e-9, nans_equal=True).fill_null(False)
        if not differs.any():
            return
        location = f"In row {differs.arg_true()[0] + 1:,} the formula"
    raise BlockError(
        f"{location} exceeds the largest integer, about 9.2e18. Compute with floats, as in "
        "1.0 * a * b."
    )
