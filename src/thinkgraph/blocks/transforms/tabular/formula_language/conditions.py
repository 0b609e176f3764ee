"""Comparisons, logic and choices."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from thinkgraph.blocks.errors import BlockError
from thinkgraph.blocks.transforms.tabular.formula_language.terms import (
    DATE_TYPES,
    NULL,
    NUMBER_TYPES,
    TEXT_TYPES,
    Precedence,
    Term,
    derive_term,
    to_argument,
    to_condition,
    unify_types,
)
from thinkgraph.blocks.transforms.tabular.sql import quote_name, quote_text

_SQL_COMPARATORS = {"==": "=", "<>": "!="}
_CHAINABLE = ({"<", "<="}, {">", ">="}, {"="})
_BOOLEAN_WORDS = {"true": "true", "yes": "true", "false": "false", "no": "false"}


def compare_terms(left: Term, symbol: str, right: Term) -> Term:
    """Translate a comparison. `x = null` and `x != null` test for a missing value.

    Args:
        left: The left operand.
        symbol: A comparison operator, or "is [not] distinct from".
        right: The right operand.

    Raises:
        BlockError: The operands' types cannot be compared.
    """
    symbol = _SQL_COMPARATORS.get(symbol, symbol)
    if left.type == "null":
        left, right = right, left
    if right.type == "null":
        if symbol[0] in "<>":
            raise BlockError(f"Nothing is {symbol} a missing value. Write {left.source} is null.")
        test = "is not null" if symbol in ("!=", "is distinct from") else "is null"
        return make_predicate(f"{to_argument(left).format_operand()} {test}", left)
    left, right = _require_comparable([left, right])
    return make_predicate(f"{left.format_operand()} {symbol} {right.format_operand()}", left, right)


def compare_chain(operands: Sequence[Term], symbols: Sequence[str]) -> Term:
    """Translate `operands` with `symbols` between them: `a < b < c` is `a < b and b < c`.

    Raises:
        BlockError: The chain mixes directions, or has operands that cannot be compared.
    """
    if len(symbols) > 1:
        if any(operand.operator == "||" for operand in operands[1:-1]):
            raise BlockError("|| joins text. To combine conditions, write or.")
        directions = {_SQL_COMPARATORS.get(symbol, symbol) for symbol in symbols}
        has_boolean = any(operand.type == "boolean" for operand in operands)
        if has_boolean or not any(directions <= chainable for chainable in _CHAINABLE):
            first, second, third = (operand.source for operand in operands[:3])
            raise BlockError(
                f"These comparisons are ambiguous. Write {first} {symbols[0]} {second} and "
                f"{second} {symbols[1]} {third}, or use brackets."
            )
    comparisons = [
        compare_terms(left, symbol, right)
        for (left, right), symbol in zip(pairwise(operands), symbols, strict=True)
    ]
    return join_conditions("and", comparisons)


def check_membership(value: Term, container: Term) -> Term:
    """Translate `value in container`, for a list or a text. A null in a list matches null.

    Raises:
        BlockError: `container` is neither, or an element cannot be compared with `value`.
    """
    if container.items is None:
        if container.literal is not None or not {value.type, container.type} <= {*TEXT_TYPES}:
            raise BlockError(f"Write the values in brackets: {value.source} in (a, b).")
        part, text = to_argument(value), to_argument(container)
        return make_predicate(f"strpos({text.sql}, {part.sql}) > 0", text, part)
    tests = [compare_terms(value, "=", item) for item in container.items if item.type == "null"][:1]
    if items := [item for item in container.items if item.type != "null"]:
        value, *items = _require_comparable([value, *items])
        sql = f"{value.format_operand()} in ({', '.join(item.sql for item in items)})"
        tests.append(make_predicate(sql, value, *items))
    return join_conditions("or", tests) if tests else Term("false", "boolean")


def join_conditions(word: str, operands: Sequence[Term]) -> Term:
    """Join `operands` with `word`, "and" or "or". Raises BlockError if one is no condition."""
    conditions = [to_condition(operand) for operand in operands]
    if len(conditions) == 1:
        return conditions[0]
    precedence = Precedence[word.upper()]
    sql = f" {word} ".join(condition.format_operand(precedence) for condition in conditions)
    return derive_term(sql, "boolean", conditions, precedence=precedence)


def negate_condition(term: Term) -> Term:
    """Translate `not term`. Raises BlockError if `term` is no condition."""
    sql = f"not {to_condition(term).format_operand()}"
    return derive_term(sql, "boolean", [term], precedence=Precedence.NOT)


def to_truth_value(term: Term) -> Term:
    """Return `term` as a condition, where a number is true unless 0. Raises for other types."""
    if term.type in NUMBER_TYPES:
        return make_predicate(f"{to_argument(term).format_operand()} != 0", term)
    return to_condition(term)


def choose_value(conditions: Sequence[Term], values: Sequence[Term]) -> Term:
    """Translate a choice of the value for the first true condition.

    Args:
        conditions: The conditions, in order. A missing one counts as false.
        values: One value for each condition, and then the default.

    Raises:
        BlockError: A condition has another type, or the values' types are incompatible.
    """
    tests = [to_truth_value(condition) for condition in conditions]
    if not any(value.type in TEXT_TYPES and value.literal != "" for value in values):
        # Among numbers or dates, a spreadsheet's empty text stands for a missing value.
        values = [NULL if value.literal == "" else value for value in values]
    values = [to_argument(value) for value in unify_types(values)]
    types = {value.type for value in values}
    if "text" not in types:  # With a text among them, polars converts the others to text.
        _require_comparable([value for value in values if value.type != "null"])
    branches = (f"when {t.sql} then {v.sql}" for t, v in zip(tests, values, strict=False))
    sql = f"case {' '.join(branches)} else {values[-1].sql} end"
    ranking = {"text": 3, "float": 2, "datetime": 2, "null": 0}
    return derive_term(sql, max(types, key=lambda t: ranking.get(t, 1)), [*tests, *values])


def make_predicate(sql: str, *operands: Term) -> Term:
    """Return the boolean term for `sql`, which compares `operands`."""
    return derive_term(sql, "boolean", operands, precedence=Precedence.COMPARISON)


def _require_comparable(terms: Sequence[Term]) -> list[Term]:
    unified = unify_types(terms)
    for original, term in zip(terms[1:], unified[1:], strict=True):
        types = {unified[0].type, term.type} - {"null"}
        is_compatible = any(types <= {*group} for group in (NUMBER_TYPES, TEXT_TYPES, DATE_TYPES))
        if "list" in types or not (is_compatible or len(types) == 1):
            left, right = terms[0], replace(original, source=original.source or original.sql)
            raise BlockError(
                f"Cannot compare {left.describe()} with {right.describe()}. "
                + (
                    _suggest_conversion(left, right)
                    or _suggest_conversion(right, left)
                    or "Convert one with cast(… as …)."
                )
            )
    return unified


def _suggest_conversion(term: Term, other: Term) -> str:
    """Return how to write `other` so that it compares with `term`, or ""."""
    if other.type == "list":
        return "For several values, write x in (a, b). Write a column name without [brackets]."
    if isinstance(other.literal, str):
        if term.type == "boolean":
            return f"Write {term.source} = {_BOOLEAN_WORDS.get(other.literal.lower(), 'true')}."
        if not other.literal:
            return f"To test for a missing value, write {term.source} is null."
        if other.literal.lstrip("-").replace(".", "", 1).isdecimal():
            return f"Write the number without quotes: {other.literal}."
        return f"If it is a column, write it in double quotes: {quote_name(other.literal)}."
    if other.literal is None:
        return ""
    if term.type in DATE_TYPES:
        return f"Write a date as '2024-01-31', or compare year({term.source})."
    if term.type in TEXT_TYPES and term.literal is None:
        return (
            f"Write the text in single quotes, {quote_text(other.source)}, or compare "
            f"cast({term.source} as double)."
        )
    return ""
