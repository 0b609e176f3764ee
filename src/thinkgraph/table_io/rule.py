"""The kinds of column, and the rule by which a column's text is parsed."""

from typing import Literal, NotRequired, TypedDict

import polars as pl

Kind = Literal["number", "category", "text", "date", "boolean"]


class ParseRule(TypedDict):
    """How one column is parsed. Model files store it as JSON, so its keys never change."""

    kind: Kind
    decimal: NotRequired[str]
    """The decimal mark. The other of "." and "," then groups thousands."""
    unit: NotRequired[str]
    """The unit, currency or percent sign of the numbers. Other units are converted to it."""
    formats: NotRequired[list[str]]
    """The date formats, as strftime patterns."""
    labels: NotRequired[list[str]]
    """Categories that match in any letter case."""
    missing: NotRequired[list[str]]
    """Markers of a missing value."""


def get_column_kind(dtype: pl.DataType) -> Kind:
    """Return the kind of a column with the polars type `dtype`."""
    if dtype == pl.Boolean:
        return "boolean"
    if dtype.is_numeric():
        return "number"
    if dtype in (pl.Date, pl.Datetime):
        return "date"
    return "category" if dtype in (pl.Categorical, pl.Enum) else "text"


def describe_rule(rule: ParseRule) -> str:
    """Return the rule's kind for a message, with its unit: 'number in "kg"'."""
    return rule["kind"] + (f' in "{rule["unit"]}"' if "unit" in rule else "")
