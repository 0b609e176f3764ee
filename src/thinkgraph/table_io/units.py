"""Units, currencies and percent signs beside numbers, and conversion between them."""

from fractions import Fraction

import polars as pl

from thinkgraph.table_io.errors import TableError
from thinkgraph.table_io.rule import ParseRule

CURRENCY_PATTERN = (
    r"(?:[A-Z]{1,2}\$|[$€£¥₹₩₽₺₪₫฿¢]|USD|EUR|GBP|CHF|JPY|CNY|CAD|AUD|INR|SEK|NOK|DKK|PLN)"
)
UNIT_PATTERN = (
    r"[%‰]|°[CF]?|kr\.?|zł|Kč|[kmμ]g|[kcm]m|m[ls]|lbs?|oz|ft|min|[kM]?Wh|[kMG]?Hz|[kKMGT]B"
)
# Each group gives the size of its units in a common base. Bytes are absent, since a kB has 1,000
# or 1,024, and so are temperatures, since a value may be a difference.
_UNIT_GROUPS = [
    {"μg": "1e-6", "mg": "1e-3", "g": "1", "kg": "1e3", "oz": "28.349523125"}
    | dict.fromkeys(["lb", "lbs"], "453.59237"),
    {"mm": "1e-3", "cm": "1e-2", "m": "1", "km": "1e3", "ft": "0.3048"},
    {"ms": "1e-3", "s": "1", "min": "60", "h": "3600"},
    {"ml": "1e-3", "l": "1"},
    {"Wh": "1", "kWh": "1e3", "MWh": "1e6"},
    {"Hz": "1", "kHz": "1e3", "MHz": "1e6", "GHz": "1e9"},
    {"‰": "1e-3", "%": "1e-2"},
    *(
        dict.fromkeys(spellings.split(), "1")
        for spellings in ["$ US$ USD", "€ EUR", "£ GBP", "₹ INR", "zł PLN", "kr kr."]
    ),
]


def get_conversion_factors(unit: str) -> dict[str, Fraction]:
    """Return the factor that converts each other unit of the same quantity to `unit`."""
    sizes = next((group for group in _UNIT_GROUPS if unit in group), {})
    others = (other for other in sizes if other != unit)
    return {other: Fraction(sizes[other]) / Fraction(sizes[unit]) for other in others}


def scale_numbers(numbers: pl.Series, factor: Fraction) -> pl.Series:
    """Return `numbers` times `factor`."""
    if factor == 1:
        return numbers
    # polars divides by a scalar through its reciprocal, which would turn 300 g into 0.300…04 kg.
    divisors = pl.repeat(float(factor.denominator), len(numbers), eager=True)
    return numbers.cast(pl.Float64) * float(factor.numerator) / divisors


def convert_unit(numbers: pl.Series, source: ParseRule, target: ParseRule) -> pl.Series:
    """Convert a parsed column to the unit of another file's column.

    Args:
        numbers: A column that was read by the rule `source`.
        source: Its rule.
        target: The rule whose unit is required, such as a model's.

    Returns:
        The converted column. Numbers without a unit are taken to be in the target's unit.

    Raises:
        TableError: The units cannot be converted, or fractions stand where percentages did.
    """
    unit, target_unit = source.get("unit", ""), target.get("unit", "")
    if unit == target_unit or not source["kind"] == target["kind"] == "number":
        return numbers
    if not unit:
        reject_fractions(numbers, target_unit)
        return numbers
    if factor := get_conversion_factors(target_unit).get(unit):
        return scale_numbers(numbers, factor)
    # A spreadsheet adds the currency sign of a cell's format when it exports CSV.
    is_currency = pl.Series([unit]).str.contains(CURRENCY_PATTERN).item()
    if (is_currency and not target_unit) or numbers.null_count() == len(numbers):
        return numbers
    expected = f'were in "{target_unit}"' if target_unit else "had no unit"
    raise TableError(
        f'Column "{numbers.name}" has the value {numbers.drop_nulls()[0]:g} {unit}, but its '
        f"training values {expected}. Write the values as the training file did."
    )


def reject_fractions(numbers: pl.Series, unit: str) -> None:
    """Raise TableError if `unit` is % or ‰, and `numbers`, which lack it, are mostly at most 1."""
    if unit not in ("%", "‰"):
        return
    nonzero = numbers.filter(numbers != 0)
    if len(fractions := nonzero.filter(nonzero.abs() <= 1)) * 2 > len(nonzero):
        value, scale = fractions[0], 100 if unit == "%" else 1000
        raise TableError(
            f'Column "{numbers.name}" is in "{unit}", so its value {value:g} could be '
            f'{value:g}{unit} or {value * scale:g}{unit}. Write every value with "{unit}".'
        )
