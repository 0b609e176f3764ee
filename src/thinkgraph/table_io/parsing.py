"""Apply a rule to a column. Nothing is detected here."""

import math
import unicodedata

import numpy as np
import polars as pl

from thinkgraph.table_io.dates import has_time, parse_date_format
from thinkgraph.table_io.errors import TableError
from thinkgraph.table_io.numbers import parse_numbers
from thinkgraph.table_io.rule import ParseRule, describe_rule, get_column_kind

_SCAN_ROWS = 2**14
_BOOLEAN_WORDS = {
    **dict.fromkeys(["true", "t", "yes", "y", "1"], True),
    **dict.fromkeys(["false", "f", "no", "n", "0"], False),
}


def cast_to_kind(column: pl.Series, rule: ParseRule) -> pl.Series:
    """Return `column` parsed by `rule`. Raise TableError, which names an unparsable value."""
    values = parse_column(column, rule)
    if rows := find_unparsable_rows(column, values, rule).head(1).to_list():
        raise TableError(
            f'"{column[rows[0]]}" in row {rows[0] + 1:,} of column "{column.name}" '
            f"is not a {describe_rule(rule)}."
        )
    return values


def parse_column(column: pl.Series, rule: ParseRule, convert_units: bool = True) -> pl.Series:
    """Parse a column by a rule.

    Args:
        column: Text, or values of any kind.
        rule: The kind to convert to, and how its values are written.
        convert_units: Convert values in other units to the rule's, as "300 g" to 0.3 for "kg".

    Returns:
        The values, with null for each that is missing or unparsable.

    Raises:
        TableError: The rule's unit is "%", and values without that sign look like fractions.
    """
    kind = rule["kind"]
    if kind in ("category", "text"):
        return _parse_words(column, rule)
    # Markers such as "-999" would parse. The others become null in parsing anyway.
    sentinels = [marker for marker in rule.get("missing", []) if marker[-1:].isdigit()]
    if get_column_kind(column.dtype) == kind:
        if sentinels:
            column = column.set(format_column(column).is_in(sentinels), None)
        return replace_infinities(column)
    if kind == "number" and column.dtype == pl.Boolean:
        return column.cast(pl.Int64)
    text = format_column(column)
    if sentinels:
        text = text.set(text.str.strip_chars().is_in(sentinels), None)
    if kind == "date":
        return _parse_dates(text, rule.get("formats", ["%Y-%m-%d"]))
    if kind == "boolean":
        return _parse_booleans(text)
    decimal, unit = rule.get("decimal", "."), rule.get("unit", "")
    return replace_infinities(parse_numbers(text, decimal, unit, convert_units))


def find_unparsable_rows(column: pl.Series, values: pl.Series, rule: ParseRule) -> pl.Series:
    """Return the indices at which `values` is null, although `column` has no missing value."""
    if values.null_count() == column.null_count() or get_column_kind(column.dtype) == rule["kind"]:
        return pl.Series(dtype=pl.UInt32)
    rows = (values.is_null() & column.is_not_null()).arg_true()
    cells = normalize_text(format_column(column.gather(rows)))
    return rows.filter(~cells.is_in(["", *rule.get("missing", [])]))


def format_column(column: pl.Series) -> pl.Series:
    """Return `column` as text, with whole numbers written without a decimal point."""
    text = column.cast(pl.String)
    return text.str.strip_suffix(".0") if column.dtype.is_float() else text


def normalize_text(text: pl.Series) -> pl.Series:
    """Return `text` stripped, in Unicode form NFC, and without no-break spaces and NULs."""
    # One search of the joined bytes is four times faster than a regular expression on each cell.
    lowest, highest = 255, 0
    for start in range(0, len(text), _SCAN_ROWS):
        joined = text.slice(start, _SCAN_ROWS).str.join("").cast(pl.Binary).item()
        codes = np.frombuffer(joined, np.uint8)
        lowest, highest = int(codes.min(initial=lowest)), int(codes.max(initial=highest))
    if lowest <= ord(" ") or highest > 127:
        text = text.str.strip_chars()
    if lowest == 0 or highest > 127:
        text = text.str.normalize("NFC").str.replace_many({"\xa0": " ", "\0": ""})
    return text


def replace_infinities(values: pl.Series) -> pl.Series:
    """Return `values` with null in place of NaN and the infinities."""
    if values.dtype.is_float() and not math.isfinite(values.sum()):
        return values.set(~values.is_finite(), None)
    return values


def get_label_key(word: str) -> str:
    """Return the key that "Male", "MALE" and "male." share."""
    return unicodedata.normalize("NFKC", word).casefold().removesuffix(".")


def map_categories(column: pl.Series, spellings: pl.Series, rule: ParseRule) -> pl.Series:
    """Return the categorical `column`, whose distinct values are `spellings`, parsed by `rule`."""
    markers = {"", *rule.get("missing", [])}
    words = [None if word in markers else word for word in normalize_text(spellings).to_list()]
    if labels := {get_label_key(label): label for label in rule.get("labels", [])}:
        words = [word and labels.get(get_label_key(word), word) for word in words]
    if words == spellings.to_list():
        return column
    return column.replace_strict(
        spellings.cast(pl.Categorical), pl.Series(words, dtype=pl.Categorical), default=None
    )


def _parse_words(column: pl.Series, rule: ParseRule) -> pl.Series:
    if rule["kind"] == "text":
        text = normalize_text(format_column(column))
        is_marker = text.is_in(["", *rule["missing"]]) if rule.get("missing") else text == ""
        return text.set(is_marker.fill_null(False), None) if is_marker.any() else text
    if column.dtype != pl.Categorical:
        column = format_column(column).cast(pl.Categorical)
    return map_categories(column, column.unique().drop_nulls().cast(pl.String), rule)


def _parse_booleans(text: pl.Series) -> pl.Series:
    spellings = text.unique().drop_nulls()
    words = spellings.str.strip_chars().str.to_lowercase()
    booleans = words.replace_strict(_BOOLEAN_WORDS, default=None, return_dtype=pl.Boolean)
    values = text.is_in(spellings.filter(booleans).to_list())
    if booleans.has_nulls():
        return values.set(text.is_in(spellings.filter(booleans.is_null()).to_list()), None)
    return values


def _parse_dates(text: pl.Series, formats: list[str]) -> pl.Series:
    """Parse each cell by the first of `formats` that fits it."""
    dtype = pl.Datetime("us") if any(map(has_time, formats)) else pl.Date()
    dates = parse_date_format(text, formats[0]).cast(dtype)
    for pattern in formats:
        if dates.null_count() == text.null_count():
            break
        rows = (dates.is_null() & text.is_not_null()).arg_true()
        parsed = parse_date_format(normalize_text(text.gather(rows)), pattern).cast(dtype)
        dates = dates.scatter(rows, parsed)
    return dates
