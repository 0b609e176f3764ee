"""Numbers as text: recognizing them, parsing them, and telling them from codes."""

import re
import unicodedata
from collections import Counter

import polars as pl

from thinkgraph.table_io.rule import ParseRule
from thinkgraph.table_io.units import (
    CURRENCY_PATTERN,
    UNIT_PATTERN,
    get_conversion_factors,
    reject_fractions,
    scale_numbers,
)

# A one-letter unit needs a space before it: "5m" may be five million, and "3g" a mobile network.
_NUMBER = re.compile(
    rf"[-+−–(]?\s?({CURRENCY_PATTERN})?\s?[-+−–(]?(?:\d[\d.,'’ ]*?|[.,]\d+)(?:[eE][-+]?\d+)?"
    rf"(?:-?\s?({CURRENCY_PATTERN}|{UNIT_PATTERN})| ([gmlshWV]))?[-)]?"
)
# Leading zeros, or a telephone number.
_CODE = r"^\s*(?:0\d|\+\d{8,}\s*$)"
# Groups of thousands, or the lakhs and crores of India.
_GROUPED_DIGITS = r"^[+-]?[1-9]\d{0,2}(?:(?:[, ']\d{3})+|(?:,\d\d)+,\d{3})(?:\.\d*)?$"


def looks_like_number(cell: str) -> bool:
    """Return whether some number rule might parse `cell`."""
    return _match_number(cell) is not None


def _match_number(cell: str) -> re.Match[str] | None:
    return _NUMBER.fullmatch(unicodedata.normalize("NFKC", cell)) if len(cell) < 400 else None


def propose_number_rules(
    sample: list[str], decimal: str | None, unit: str | None
) -> list[ParseRule]:
    """Return a rule for each possible decimal mark, in `unit` or the most frequent of `sample`."""
    matches = filter(None, map(_match_number, set(sample)))
    units = Counter(sorted(found for match in matches for found in match.groups() if found))
    rules: list[ParseRule] = [{"kind": "number", "decimal": mark} for mark in decimal or ".,"]
    if unit or units:
        for rule in rules:
            rule["unit"] = unit or units.most_common(1)[0][0]
    return rules


def find_code(text: pl.Series, numbers: pl.Series) -> str | None:
    """Return a cell of `text` that loses information as one of `numbers`, such as "007"."""
    candidates = text.filter(text < "1")
    codes = candidates.filter(candidates.str.contains(_CODE))
    if codes.is_empty() and numbers.dtype.is_float():
        too_long = text.filter(numbers.abs() >= 2.0**63)
        codes = too_long.filter(too_long.str.contains(r"^\s*-?\d+\s*$"))
        if codes.is_empty() and (numbers.head(100) % 1 == 0).all():
            codes = _find_codes_with_e(text.drop_nulls().str.strip_chars())
    return codes[0] if len(codes) else None


def _find_codes_with_e(text: pl.Series) -> pl.Series:
    """Programs write an exponent with a sign or after a point, and people write 1E6 or 5e3."""
    if text.str.contains(r"\d[.,]|[.,]\d|[eE][+-]").any():
        return text.clear()
    codes = text.filter(text.str.contains(r"^(?:[2-9]E|\d+[1-9][eE]|\d\dE)\d+$"))
    is_typical = len(codes) * 2 >= len(text) or text.str.len_bytes().n_unique() == 1
    return codes if is_typical else text.clear()


def looks_like_choices(text: pl.Series) -> bool:
    """Return whether the commas of `text` could separate answers, as in "2,4" beside "3"."""
    cells = text.drop_nulls().unique().str.strip_chars()
    cells = cells.filter(cells.str.contains(r"\d"))
    if not cells.str.contains(r"^[1-9]?\d(,[1-9]?\d)*$").all():
        return False
    lists = [list(map(int, cell.split(","))) for cell in cells if cell.isascii()]
    return any(len(items) == 1 for items in lists) or all(
        items == sorted(set(items)) and items[0] for items in lists
    )


def parse_numbers(text: pl.Series, decimal: str, unit: str, convert_units: bool) -> pl.Series:
    """Parse `text` as numbers in `unit`, with null for a cell that is not one.

    Raises:
        TableError: `unit` is a percent sign, and the cells without it look like fractions.
    """
    numbers = _parse_in_unit(text, decimal, unit)
    for other, factor in get_conversion_factors(unit).items() if convert_units else ():
        if numbers.null_count() == text.null_count():
            break
        unparsed = text.set(numbers.is_not_null(), None)
        if (converted := _parse_in_unit(unparsed, decimal, other)).count():
            numbers = numbers.cast(pl.Float64).fill_null(scale_numbers(converted, factor))
    return numbers


def _parse_in_unit(text: pl.Series, decimal: str, unit: str) -> pl.Series:
    if decimal == "," and text.str.contains(".", literal=True).any():
        text = text.str.replace_many({",": ".", ".": ","})
    elif decimal == ",":
        text = text.str.replace_all(",", ".", literal=True)  # Twice as fast as the swap.
    numbers = text.cast(pl.Float64, strict=False)
    reject_fractions(numbers, unit)
    if numbers.null_count() > text.null_count():
        rows = (numbers.is_null() & text.is_not_null()).arg_true()
        if (formatted := text.gather(rows)).str.contains(r"\d").any():
            text = text.clone().scatter(rows, _strip_formatting(formatted, unit))
            numbers = text.cast(pl.Float64, strict=False)
    if (numbers.head(100) % 1 == 0).all():
        integers = text.cast(pl.Int64, strict=False)
        if integers.null_count() == numbers.null_count():
            return integers
    return numbers


def _strip_formatting(text: pl.Series, unit: str) -> pl.Series:
    """Rewrite a cell such as "($1,234.50)" as "-1234.50"."""
    text = text.str.normalize("NFKC").str.replace_many({"−": "-", "–": "-", "’": "'"})
    if unit:
        text = text.str.replace(rf"\s*{pl.escape_regex(unit)}\s*", "")
    text = text.str.strip_chars().str.replace(r"^(?:\((.*)\)|(.*\d)-)$", "-${1}${2}")
    return text.zip_with(~text.str.contains(_GROUPED_DIGITS), text.str.replace_all("[, ']", ""))
