"""A translated part of a formula, and the conversions between its types."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from enum import IntEnum
from typing import Any, Literal

import polars as pl

from thinkgraph.blocks.errors import BlockError
from thinkgraph.blocks.transforms.tabular.sql import SQL_TOO_LONG, quote_text

type TermType = Literal[
    "integer", "decimal", "float", "boolean", "text", "category", "date", "datetime", "duration",
    "time", "list", "null",
]  # fmt: skip

NUMBER_TYPES = ("integer", "decimal", "float")
TEXT_TYPES = ("text", "category")
DATE_TYPES = ("date", "datetime")
_MAX_SQL_LENGTH = 1_000_000
_TYPE_BY_DTYPE: dict[object, TermType] = {
    pl.Boolean: "boolean",
    pl.String: "text",
    pl.Categorical: "category",
    pl.Enum: "category",
    pl.Date: "date",
    pl.Datetime: "datetime",
    pl.Duration: "duration",
    pl.Time: "time",
    pl.Null: "null",
}


class Precedence(IntEnum):
    """How tightly a term's outermost SQL operator binds."""

    OR = 1
    AND = 2
    NOT = 3
    COMPARISON = 4
    SUM = 5
    PRODUCT = 6
    ATOM = 7


@dataclass(frozen=True)
class Term:
    """A subexpression as polars SQL, with what is known about its values."""

    sql: str
    type: TermType
    precedence: Precedence = Precedence.ATOM
    source: str = ""
    """What the user wrote, for messages."""
    literal: Any = None
    """The Python value, if the term is a literal."""
    operator: str = ""
    """The outermost operator in `source`, if it is not in brackets."""
    items: tuple[Term, ...] | None = None
    """The elements, if the term is a list or in brackets."""
    row_sql: str | None = None
    """The SQL of a short part that has a value for each row. None if the term is a scalar."""
    scale: int = 0
    """The number of decimal places, if the type is decimal."""
    is_64_bit: bool = False
    """Whether it is a signed 64-bit number, whichever width the columns of a new file have."""
    is_float32: bool = False
    may_be_non_finite: bool = False
    """Whether an undefined result, such as 1 / 0, may appear as an infinity or NaN."""

    def __post_init__(self) -> None:
        if len(self.sql) > _MAX_SQL_LENGTH:
            raise BlockError(SQL_TOO_LONG)

    def format_operand(self, precedence: int = Precedence.ATOM) -> str:
        """Return the SQL, in brackets if it binds less tightly than `precedence`."""
        return self.sql if self.precedence >= precedence else f"({self.sql})"

    def describe(self) -> str:
        """Return the source and its kind for a message, such as `price (number)`."""
        kind = "number" if self.type in NUMBER_TYPES else self.type
        return f"{self.source[:60]} ({kind})"


NULL = Term("null", "null", source="null")


def get_term_type(dtype: pl.DataType) -> TermType:
    """Return the term type for a polars `dtype`. Any nested or binary type is "list"."""
    if dtype.is_numeric():
        return "integer" if dtype.is_integer() else "float"
    return _TYPE_BY_DTYPE.get(dtype.base_type(), "list")


def derive_term(sql: str, term_type: TermType, operands: Iterable[Term], **fields: Any) -> Term:
    """Return the term for `sql`, which is computed from `operands`. `fields` are those of Term."""
    row_sql = next((operand.row_sql for operand in operands if operand.row_sql), None)
    return Term(sql, term_type, row_sql=row_sql, **fields)


def make_number(value: float) -> Term:
    """Return the literal for `value`: a float, unless it is an int that fits in 64 bits.

    Raises:
        BlockError: `value` exceeds the range of a float.
    """
    if not abs(value) < 1.7e308:
        raise BlockError("The number is too large: the limit is 1.7e308.")
    precedence = Precedence.ATOM if value >= 0 else Precedence.PRODUCT
    if isinstance(value, int) and abs(value) < 2**63:
        return Term(str(value), "integer", precedence, literal=value)
    # Without an exponent, polars reads a decimal, and divides it to only a few places.
    sql = repr(value := float(value))
    return Term(
        sql if "e" in sql else f"{sql}e0", "float", precedence, literal=value, is_64_bit=True
    )


def make_date(text: str) -> Term:
    """Return the date or datetime literal for the ISO 8601 `text`.

    Raises:
        BlockError: `text` is no such date.
    """
    try:
        value = datetime.fromisoformat(text.strip())
    except ValueError:
        value = None
    if value is None or value.tzinfo:
        raise BlockError(
            f"{quote_text(text)} is not a valid date. Write '2024-01-31' or '2024-01-31 18:30:00'."
        )
    if len(text.strip()) <= len("2024-01-31"):
        return Term(f"DATE '{value.date()}'", "date", source=quote_text(text))
    return Term(f"TIMESTAMP '{value}'", "datetime", source=quote_text(text))


def cast_term(term: Term, sql_type: str, term_type: TermType, **fields: Any) -> Term:
    """Return `term` cast to `sql_type`, which has the type `term_type`."""
    sql = f"cast({term.sql} as {sql_type})"
    return derive_term(sql, term_type, [term], source=term.source, **fields)


def to_finite(term: Term) -> Term:
    """Return `term` with null for an undefined result. In polars, NaN exceeds every number."""
    if not term.may_be_non_finite:
        return term
    sql = f"case when abs({term.sql}) < 1.7e308 then {term.sql} end"
    return derive_term(sql, "float", [term], source=term.source, is_64_bit=True)


def to_number(term: Term) -> Term:
    """Return `term` as a number: true is 1, and a duration is in days.

    Raises:
        BlockError: `term` is text, a date or a list.
    """
    if term.type in NUMBER_TYPES:
        return term
    if term.type in ("boolean", "null"):
        return cast_term(term, "int8", "integer", is_64_bit=True)  # In SQL, int8 has 8 bytes.
    if term.type == "duration":
        sql = f"({term.format_operand()} / interval '1 day')"
        return derive_term(sql, "float", [term], source=term.source)
    hint = f" Convert it with cast({term.source} as double)." if term.type in TEXT_TYPES else ""
    if isinstance(term.literal, str) or term.type == "list":
        hint = " Write a number bare, and a column name bare or in double quotes."
    raise BlockError(f"Expected a number, but got {term.describe()}.{hint}")


def to_float(term: Term) -> Term:
    """Return `term` as a 64-bit float. Raises as `to_number` does."""
    term = to_number(term)
    if term.literal is not None:
        return replace(make_number(float(term.literal)), source=term.source)
    if term.type == "float" and term.is_64_bit:
        return term
    return cast_term(
        term, "double", "float", is_64_bit=True, may_be_non_finite=term.may_be_non_finite
    )


def widen_integer(term: Term) -> Term:
    """Return `term` in a signed type of at least 64 bits, if it is an integer."""
    if term.type != "integer" or term.is_64_bit:
        return term
    if term.literal is not None:
        return cast_term(term, "int8", "integer", is_64_bit=True)
    # A cast would truncate, if a new file has fractions in a column that had only integers.
    sql = f"({term.sql} + cast(0 as int8))"
    return derive_term(sql, "integer", [term], source=term.source, is_64_bit=True)


def to_condition(term: Term) -> Term:
    """Return `term` as a boolean.

    Raises:
        BlockError: `term` has another type.
    """
    if term.type == "null":
        return cast_term(term, "boolean", "boolean")
    if term.type == "boolean":
        return term
    hint = f"Write a comparison, such as {term.source} != 0."
    if term.literal is not None:
        hint = f"To compare with several values, write x in (…, {term.source})."
    elif term.type not in NUMBER_TYPES:
        hint = f"Write a comparison, such as {term.source} is not null."
    raise BlockError(f"Expected a condition, but got {term.describe()}. {hint}")


def to_argument(term: Term) -> Term:
    """Return `term` in the form that functions accept: finite, and no category or decimal."""
    if term.type == "category":
        return cast_term(term, "text", "text")
    return to_finite(to_float(term) if term.type == "decimal" else term)


def to_text_operand(term: Term) -> Term:
    """Return `term` in a form that polars converts to text: a duration is in days."""
    return to_number(term) if term.type == "duration" else to_argument(term)


def unify_types(terms: Sequence[Term]) -> list[Term]:
    """Return `terms`, with those converted that are plainly meant as the others' type.

    Raises:
        BlockError: A text literal among dates is no date.
    """
    types = {term.type for term in terms}
    has_float32 = any(term.is_float32 for term in terms)

    def convert_term(term: Term) -> Term:
        if isinstance(term.literal, str) and types.intersection(DATE_TYPES):
            return make_date(term.literal)
        if term.type in ("boolean", "duration") and types.intersection(NUMBER_TYPES):
            return to_number(term)
        if has_float32 and isinstance(term.literal, float):  # 0.1 differs between the widths.
            return cast_term(to_float(term), "real", "float")
        return to_float(term) if term.type == "decimal" else to_finite(term)

    return [convert_term(term) for term in terms]
