"""Arithmetic on numbers and dates, which neither wraps around nor rounds early."""

import math
import operator
import re
from dataclasses import replace

from thinkgraph.blocks.errors import BlockError
from thinkgraph.blocks.transforms.tabular.formula_language.terms import (
    DATE_TYPES,
    TEXT_TYPES,
    Precedence,
    Term,
    TermType,
    cast_term,
    derive_term,
    make_date,
    make_number,
    to_argument,
    to_finite,
    to_float,
    to_number,
    to_text_operand,
    widen_integer,
)

MAX_DECIMAL_SCALE = 6
"""Integers and literals such as 0.1 are computed exactly up to this many decimal places."""

# An interval counts nanoseconds, and its multiples wrap around after 292 years.
_ONE_DAY = Term("(DATE '1970-01-02' - DATE '1970-01-01')", "duration")
_RING_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul}


def apply_arithmetic(left: Term, symbol: str, right: Term) -> Term:
    """Translate a binary arithmetic operation.

    Args:
        left: The left operand.
        symbol: One of + - * / // % ** ^.
        right: The right operand.

    Raises:
        BlockError: The operator does not accept the operands' types.
    """
    types = {left.type, right.type}
    if symbol in ("+", "-") and types.intersection(DATE_TYPES):
        return _shift_or_subtract_dates(left, symbol, right)
    if symbol == "+" and types.intersection(TEXT_TYPES):
        if not types <= {*TEXT_TYPES, "null"}:
            raise BlockError(
                f"Cannot add {left.describe()} and {right.describe()}. To join them as text, "
                f"write {left.source} || {right.source}."
            )
        return concatenate_terms(left, right)
    if symbol in ("+", "-") and types == {"duration"}:
        return _join_operands(left, symbol, right, "duration")
    if symbol == "*" and "interval" in (left.operator, right.operator):
        interval, factor = (left, right) if left.operator == "interval" else (right, left)
        return _join_operands(interval, "*", to_argument(to_number(factor)), "duration")
    if symbol in ("**", "^"):
        base, exponent = to_finite(to_float(left)), to_finite(to_float(right))
        return derive_term(
            f"power({base.sql}, {exponent.sql})",
            "float",
            [base, exponent],
            is_64_bit=True,
            may_be_non_finite=not isinstance(right.literal, int) or right.literal < 0,
        )
    left, right = to_number(left), to_number(right)
    if symbol == "/":
        return _divide_terms(left, right)
    if symbol in ("//", "%"):
        return _divide_with_floor(left, symbol, right)
    if isinstance(left.literal, int) and isinstance(right.literal, int):
        return make_number(_RING_OPERATORS[symbol](left.literal, right.literal))
    return _combine_numbers(left, symbol, right)


def negate_number(term: Term) -> Term:
    """Translate `-term`. Raises BlockError if `term` is no number."""
    term = to_number(term)
    if term.type == "decimal" and term.literal is not None:
        return replace(term, sql=f"(-{term.sql})", literal=-term.literal)
    if term.literal is not None:
        return make_number(-term.literal)
    return _combine_numbers(make_number(0), "-", term)


def concatenate_terms(left: Term, right: Term) -> Term:
    """Translate `left || right`, which is null if either is."""
    operands = [to_text_operand(left), to_text_operand(right)]
    first = operands[0].sql if left.type == "text" else operands[0].format_operand()
    sql = f"{first} || {operands[1].format_operand()}"
    return derive_term(sql, "text", operands, precedence=Precedence.SUM)


def round_term(function: str, value: Term, digits: Term | None = None) -> Term:
    """Translate `round`, which takes halves away from zero, or `trunc`.

    Args:
        function: "round" or "trunc".
        value: The number to round.
        digits: The decimal places to keep, which may be negative. By default 0.

    Raises:
        BlockError: `value` is no number, or `digits` is no integer.
    """
    value, digits = to_number(value), digits or make_number(0)
    if digits.type != "integer" or abs(digits.literal or 0) > 300:
        raise BlockError(f"The digits must be an integer up to 300, not {digits.describe()}.")
    if digits.literal is None:
        factor = apply_arithmetic(make_number(10), "**", digits)
    else:
        factor = make_number(10.0 ** abs(digits.literal))
    scale_up, scale_down = ("/", "*") if (digits.literal or 0) < 0 else ("*", "/")
    scaled = to_float(value)
    if digits.literal != 0:
        scaled = apply_arithmetic(scaled, scale_up, factor)
    # 1.005 * 100 is 100.49999999999999, and polars rounds halves to even. Moving the value two
    # units in the last place away from zero gives the result for the decimal that it stands for.
    offset = f"greatest(least({scaled.format_operand()} * 4.5e-16, 5e-2), -5e-2)"
    rounded = derive_term(
        f"{function}({scaled.sql} + {offset})",
        "float",
        [scaled],
        is_64_bit=True,
        may_be_non_finite=scaled.may_be_non_finite,
    )
    return rounded if digits.literal == 0 else apply_arithmetic(rounded, scale_down, factor)


def _join_operands(left: Term, symbol: str, right: Term, term_type: TermType) -> Term:
    precedence = Precedence.SUM if symbol in ("+", "-") else Precedence.PRODUCT
    return derive_term(
        f"{left.format_operand(precedence)} {symbol} {right.format_operand(precedence + 1)}",
        term_type,
        [left, right],
        precedence=precedence,
        is_64_bit=True,
        may_be_non_finite=left.may_be_non_finite or right.may_be_non_finite,
    )


def _combine_numbers(left: Term, symbol: str, right: Term) -> Term:
    """Apply a polars operator in the narrowest of the three number types that is exact enough."""
    scale = left.scale + right.scale if symbol == "*" else max(left.scale, right.scale)
    if "float" in (left.type, right.type) or scale > MAX_DECIMAL_SCALE:
        return _join_operands(to_float(left), symbol, to_float(right), "float")
    if not (left.is_64_bit or right.is_64_bit or scale):
        if right.literal is None:
            left = widen_integer(left)
        else:
            right = widen_integer(right)
    term = _join_operands(left, symbol, right, "decimal" if scale else "integer")
    return replace(term, scale=scale)


def _divide_terms(dividend: Term, divisor: Term) -> Term:
    dividend, divisor = to_float(dividend), to_finite(to_float(divisor))
    if dividend.literal is not None and divisor.literal:
        return make_number(dividend.literal / divisor.literal)
    may_be_non_finite = dividend.may_be_non_finite or not divisor.literal
    is_power_of_two = abs(math.frexp(divisor.literal or 0)[0]) == 0.5
    if dividend.row_sql and not divisor.row_sql and not is_power_of_two:
        # polars multiplies by the reciprocal of a scalar divisor, so that 49 / 49 is below 1.
        zeros = f"cast({dividend.row_sql} is null as double) * 0e0"
        divisor = Term(f"{zeros} + {divisor.format_operand()}", "float", Precedence.SUM)
    term = _join_operands(dividend, "/", divisor, "float")
    return replace(term, may_be_non_finite=may_be_non_finite)


def _divide_with_floor(left: Term, symbol: str, right: Term) -> Term:
    """Translate // or %. The remainder has the divisor's sign, as in Python and spreadsheets."""
    left, right = to_finite(left), to_finite(right)
    if symbol == "//" and not left.type == right.type == "integer":
        quotient = _divide_terms(left, right)
        floor = f"floor({quotient.sql})"
        return replace(quotient, sql=floor, precedence=Precedence.ATOM, literal=None)
    remainder = _combine_numbers(left, "%", right)
    if right.literal:
        has_wrong_sign = f"{remainder.sql} {'<' if right.literal > 0 else '>'} 0"
    else:
        has_wrong_sign = f"sign({remainder.sql}) * sign({right.sql}) < 0"
    if symbol == "//":
        correction = Term(f"cast({has_wrong_sign} as int8)", "integer")
        return _combine_numbers(_combine_numbers(left, "//", right), "-", correction)
    step = to_float(right) if remainder.type == "float" else right
    correction = Term(f"case when {has_wrong_sign} then {step.sql} else 0 end", remainder.type)
    term = _combine_numbers(remainder, "+", correction)
    return replace(term, may_be_non_finite=term.type == "float" and not right.literal)


def _shift_or_subtract_dates(left: Term, symbol: str, right: Term) -> Term:
    left, right = (make_date(t.literal) if isinstance(t.literal, str) else t for t in (left, right))
    if symbol == "+" and right.type in DATE_TYPES:
        left, right = right, left
    if symbol == "-" and left.type in DATE_TYPES and right.type in DATE_TYPES:
        return _join_operands(left, "-", right, "duration")
    if left.type not in DATE_TYPES or right.type in DATE_TYPES:
        raise BlockError(
            f"Cannot compute {left.describe()} {symbol} {right.describe()}. Subtract two dates, "
            "or add days to a date. For a part of a date, write year(…), month(…) or day(…)."
        )
    if right.type != "duration":
        days = to_argument(to_number(right))
        has_time = days.type != "integer"
        right = _join_operands(_ONE_DAY, "*", days, "duration")
    else:
        has_time = right.operator != "interval" or re.search("hour|min|sec", right.sql) is not None
    if has_time and left.type == "date":  # polars would drop the time of day.
        left = cast_term(left, "timestamp", "datetime")
    return _join_operands(left, symbol, right, left.type)
