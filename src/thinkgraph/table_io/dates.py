"""Dates as text: recognizing their formats, and parsing them."""

import re
from collections import Counter
from collections.abc import Iterable
from datetime import date

import polars as pl

from thinkgraph.table_io.options import DateOrder
from thinkgraph.table_io.rule import ParseRule

_MAX_FORMATS = 8
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_DOT, _FINAL_DOT = r"(?P<mark>\. ?)", r"(?P<end>\.?)"
# Each regular expression with its strftime pattern, in which `order` differs between files.
_FORMATS = {
    r"\d{4}(?P<mark>[-/])\d\d?(?P=mark)\d\d?": "%Y{mark}%m{mark}%d",
    rf"\d{{4}}{_DOT}\d\d?(?P=mark)\d\d?{_FINAL_DOT}": "%Y{mark}%m{mark}%d{end}",
    rf"\d\d?(?P<mark>[-/])\d\d?(?P=mark){_YEAR}": "{order}",
    rf"\d\d?{_DOT}\d\d?(?P=mark)(?P<year>\d{{4}}){_FINAL_DOT}": "{order}{end}",
    r"\d\d(?P<mark>\.)\d\d\.(?P<year>\d\d)": "{order}",
    rf"\d\d?(?P<mark>[-/ ]?){_MONTH}(?P=mark){_YEAR}": "%d{mark}%B{mark}{year}",
    rf"{_MONTH} \d\d?(?P<mark>,? )\d{{4}}": "%B %d{mark}%Y",
    rf"{_MONTH}(?P<mark>[- ])\d{{4}}": "%B{mark}%Y",
    r"\d{4}年\d\d?月\d\d?日": "%Y年%m月%d日",
    r"\d{4}년(?P<mark> ?)\d\d?월(?P=mark)\d\d?일": "%Y년{mark}%m월{mark}%d일",
}
# These are dates only on request: "2010-11" is as often a season, and 20240131 a number.
_REQUESTED_FORMATS = {
    r"\d{4}-\d\d": "%Y-%m",
    r"\d{4}": "%Y",
    r"\d{5}": "serial",
    r"\d{8}": "%Y%m%d",
    r"\d{10}": "%s",
}
_TIME = (
    r"(?:(?P<separator>T|,? )\d\d?:\d\d(?P<seconds>:\d\d(?:\.\d+)?)?(?P<meridiem> ?[ap]m)?"
    r"(?:(?P<space> ?)(?:(?P<offset>Z|[+-]\d\d(?::?\d\d)?)|(?P<zone>UTC|GMT)))?)?"
)
_PATTERNS = {re.compile(regex + _TIME, re.I | re.A): pattern for regex, pattern in _FORMATS.items()}
_WEEKDAY = re.compile(r"(?:mon|tue|wed|thu|fri|sat|sun)(?:[a-z]{0,3}day)?(,? )", re.I)
_PREFILTER = re.compile(
    rf"(?:{_WEEKDAY.pattern})?(?:\d+([-/.] ?\d+[-/.]|[年년])|[\d/ -]*{_MONTH})", re.I
)
_ORDER_PATTERNS: dict[DateOrder, str] = {
    "day first": "%d{mark}%m{mark}{year}",
    "month first": "%m{mark}%d{mark}{year}",
    "year first": "{year}{mark}%m{mark}%d",
}
_ORDER_PREFIXES: dict[str, DateOrder] = {
    "%d%m": "day first",
    "%m%d": "month first",
    "%y%m": "year first",
}


def looks_like_date(cell: str) -> bool:
    """Return whether some date rule might parse `cell`."""
    return len(cell) > 5 and bool(_PREFILTER.match(cell) and _find_format(cell, "day first"))


def propose_date_rules(
    cells: Iterable[str], order: DateOrder | None, is_requested: bool
) -> list[ParseRule]:
    """Return a rule for each order of day, month and year that reads `cells` differently.

    Args:
        cells: A sample of the column.
        order: The only order to consider, if it is known.
        is_requested: The column is known to hold dates, so numbers may be dates too.
    """
    shapes = Counter(re.sub(r"\d", "1", cell) for cell in cells)
    rules: list[ParseRule] = []
    for candidate in [order] if order else list(_ORDER_PATTERNS):
        found = [_find_format(shape, candidate, is_requested) for shape, _ in shapes.most_common()]
        formats = list(dict.fromkeys(filter(None, found)))[:_MAX_FORMATS]
        # Only dashes with two-digit years, as in 24-01-31, are often written year first.
        is_unlikely = candidate == "year first" != order and not any("%y-%m" in f for f in formats)
        if formats and not is_unlikely and all(rule["formats"] != formats for rule in rules):
            rules.append({"kind": "date", "formats": formats})
    return rules


def get_date_order(rule: ParseRule) -> DateOrder | None:
    """Return the order of the rule's dates, or None if their format allows only one."""
    prefixes = (re.sub(r"%A|[-/., ]", "", pattern)[:4] for pattern in rule.get("formats", []))
    return next(filter(None, map(_ORDER_PREFIXES.get, prefixes)), None)


def _find_format(cell: str, order: DateOrder, is_requested: bool = False) -> str | None:
    weekday = _WEEKDAY.match(cell)
    prefix, start = (f"%A{weekday[1]}", weekday.end()) if weekday else ("", 0)
    for expression, pattern in _PATTERNS.items():
        if match := expression.fullmatch(cell, start):
            parts = match.groupdict()
            parts["year"] = "%y" if len(parts.get("year", "")) == 2 else "%Y"
            day = pattern.replace("{order}", _ORDER_PATTERNS[order]).format_map(parts)
            return prefix + day + _build_time_format(parts)
    requested = _REQUESTED_FORMATS.items() if is_requested else []
    return next((pattern for regex, pattern in requested if re.fullmatch(regex, cell)), None)


def _build_time_format(parts: dict[str, str]) -> str:
    if not parts["separator"]:
        return ""
    clock = "%I:%M" if parts["meridiem"] else "%H:%M"
    seconds = "" if not parts["seconds"] else ":%S%.f" if "." in parts["seconds"] else ":%S"
    meridiem = f"{parts['meridiem'][:-2]}%p" if parts["meridiem"] else ""
    zone = "%#z" if parts["offset"] else parts["zone"] or ""
    return f"{parts['separator']}{clock}{seconds}{meridiem}{parts['space'] or ''}{zone}"


def has_time(pattern: str) -> bool:
    """Return whether the strftime `pattern` includes a time of day."""
    return "%M" in pattern or pattern == "%s"


def parse_date_format(text: pl.Series, pattern: str) -> pl.Series:
    """Parse `text` by one strftime `pattern`, with null where it fails. Offsets become UTC."""
    if pattern == "serial":  # A spreadsheet's day number, which is 25,569 on 1970-01-01.
        days = text.str.extract(r"^([0-9]{5})$").cast(pl.Int32)
        return (days - 25_569).cast(pl.Date)
    if has_time(pattern):
        dates = text.str.to_datetime(pattern, time_unit="us", strict=False)
        dates = dates.dt.replace_time_zone(None)
    else:
        dates = text.str.to_date(pattern, strict=False)
    rows = find_years_out_of_range(dates, 1000)  # %Y also accepts "24", as the year 24.
    return dates.scatter(rows, None) if len(rows) else dates


def find_years_out_of_range(dates: pl.Series, min_year: int) -> pl.Series:
    """Return the indices of the `dates` before `min_year` or after the year 9999."""
    days = dates.cast(pl.Date).to_physical()
    first, last = (date(*day).toordinal() - 719_163 for day in [(min_year, 1, 1), (9999, 12, 31)])
    return (~days.is_between(first, last)).arg_true()
