"""Find the rules that fit one column, judged on all of its rows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import polars as pl

from thinkgraph.table_io.categories import infer_words
from thinkgraph.table_io.dates import find_years_out_of_range, get_date_order, propose_date_rules
from thinkgraph.table_io.errors import TableError
from thinkgraph.table_io.grid import classify_cell
from thinkgraph.table_io.messages import quote_text
from thinkgraph.table_io.missing import MISSING_IN_VALUE_COLUMN, is_missing
from thinkgraph.table_io.numbers import find_code, propose_number_rules
from thinkgraph.table_io.options import ReadOptions
from thinkgraph.table_io.parsing import (
    find_unparsable_rows,
    format_column,
    normalize_text,
    parse_column,
)
from thinkgraph.table_io.rule import Kind, ParseRule, get_column_kind

_SAMPLE_SIZE = 64
_MAX_UNPARSABLE_SHARE = 0.05
_MAX_LEVEL_COUNT = 20
# A year of five digits, or a spreadsheet's day number past the year 9999.
_FAR_DATE = (
    r"^\s*(?:\+?\d{5,}-\d\d-\d\d|\d\d?[./-]\d\d?[./-]\d{5}|[3-9]\d{6}(?:\.|$)|1[0-8]\d{6}(?:\.|$))"
)


@dataclass
class Candidate:
    """A column as one rule parses it."""

    rule: ParseRule
    values: pl.Series
    unparsable_rows: pl.Series = field(default_factory=lambda: pl.Series(dtype=pl.UInt32))
    proven_convention: str | None = None
    """The decimal mark or date order, if the column fits no other."""
    note: str = ""


def get_convention(rule: ParseRule) -> str | None:
    """Return the decimal mark or date order that `rule` assumes."""
    return rule.get("decimal") or get_date_order(rule)


def find_candidates(
    column: pl.Series,
    expected: ParseRule | None,
    options: ReadOptions,
    locate_row: Callable[[int], str],
) -> list[Candidate]:
    """Parse a column by the rules that fit it best.

    Args:
        column: The cells, as text or already typed.
        expected: A rule that sets the kind and the unit, and adds markers and labels.
        options: Settings that restrict the rules.
        locate_row: Gives a row's location in the file, for messages.

    Returns:
        One candidate, or several if the column is ambiguous.

    Raises:
        TableError: A few values do not fit the kind of the others, or a year is out of range.
    """
    kind = expected["kind"] if expected else None
    hints: ParseRule = expected or {"kind": "text"}
    missing = [*options.missing, *hints.get("missing", [])]
    stored_kind = get_column_kind(column.dtype)
    if stored_kind == "date":
        _reject_far_dates(column, find_years_out_of_range(column, 1), locate_row)
    if stored_kind not in ("category", "text") and (
        kind in (stored_kind, None) or (stored_kind, kind) == ("boolean", "number")
    ):
        rule: ParseRule = {"kind": kind or stored_kind, "missing": missing}
        values = parse_column(column, rule)
        has_lost = values.null_count() > column.null_count() and not missing
        return [Candidate(rule, values, note="NaN and infinity are read as missing" * has_lost)]
    kind = kind or (None if stored_kind == "text" else stored_kind)
    note = ""
    if kind not in ("category", "text"):
        text = format_column(column)
        candidates = _find_value_candidates(text, kind, missing, options, hints.get("unit"))
        if candidates and not kind:
            note = _explain_rejection(text, candidates[0], locate_row)
        if candidates and not note:
            return candidates
    known_labels = hints.get("labels", [])
    rule, values, merged = infer_words(column, kind, missing, known_labels, options.merge_spellings)
    if merged:
        note = f'"{merged[0]}" is merged with another spelling of that word'
    return [Candidate(rule, values, note=note)]


def _find_value_candidates(
    text: pl.Series, kind: Kind | None, missing: list[str], options: ReadOptions, unit: str | None
) -> list[Candidate]:
    """The best candidates as numbers, dates or booleans, or none for a column of words."""
    if kind in ("number", None) and not missing and (integers := _parse_plain_integers(text)):
        return [integers]
    sample = _sample_cells(text, missing)
    apply_rule = partial(_apply_rule, missing=missing, convert_units=bool(unit))
    choose_best = partial(_choose_best, text, pl.Series(text.name, sample, pl.String), apply_rule)
    is_requested, kind = kind is not None, kind or _guess_kind(sample)
    if kind == "number":
        return choose_best(propose_number_rules(sample, options.decimal, unit))
    if kind == "date":
        rules = propose_date_rules(sample, options.date_order, is_requested)
        candidates = choose_best(rules or [{"kind": "date"}])
        if (rows := candidates[0].unparsable_rows).is_empty():
            return candidates
        # The sample may have missed a format.
        unparsed = normalize_text(text.gather(rows).unique().head(1000)).to_list()
        wider = propose_date_rules(sample + unparsed, options.date_order, is_requested=False)
        return choose_best(wider) if wider and wider != rules else candidates
    return [apply_rule(text, {"kind": "boolean"})] if kind else []


def _parse_plain_integers(text: pl.Series) -> Candidate | None:
    if text.is_empty() or not (text[0] or "").lstrip("-").isdecimal():
        return None
    integers = text.cast(pl.Int64, strict=False)
    is_complete = integers.null_count() == text.null_count()
    return Candidate({"kind": "number"}, integers) if is_complete else None


def _sample_cells(text: pl.Series, missing: list[str]) -> list[str]:
    """Evenly spaced cells that are not missing values."""

    def keep_values(cells: pl.Series) -> list[str]:
        stripped = (cell.strip() for cell in cells.to_list() if cell)
        return [cell for cell in stripped if not is_missing(cell) and cell not in missing]

    step = len(text) // _SAMPLE_SIZE + 1
    sample = keep_values(text.gather_every(step))
    if step > 1 and len(sample) < _SAMPLE_SIZE // 8:
        return keep_values(text.unique(maintain_order=True).head(_SAMPLE_SIZE))
    return sample


def _guess_kind(sample: list[str]) -> Kind | None:
    types: list[str] = list(map(classify_cell, sample))
    kinds: tuple[Kind, ...] = ("boolean", "date", "number")
    return next((kind for kind in kinds if types.count(kind) > 0.6 * len(types)), None)


def _choose_best(
    text: pl.Series,
    sample: pl.Series,
    apply_rule: Callable[[pl.Series, ParseRule], Candidate],
    rules: list[ParseRule],
) -> list[Candidate]:
    """The candidates with the fewest unparsable rows, or one of them if their values are equal."""
    if len(rules) == 1:
        return [apply_rule(text, rules[0])]
    failure_counts = [len(apply_rule(sample, rule).unparsable_rows) for rule in rules]
    tried: dict[int, Candidate] = {}
    min_count = len(text)
    for index in sorted(range(len(rules)), key=failure_counts.__getitem__):
        # A rule that fails more often on the sample than another does on all rows cannot win.
        if failure_counts[index] <= min_count:
            tried[index] = apply_rule(text, rules[index])
            min_count = min(min_count, len(tried[index].unparsable_rows))
    best = [tried[i] for i in sorted(tried) if len(tried[i].unparsable_rows) == min_count]
    if len(best) == 1:
        best[0].proven_convention = get_convention(best[0].rule)
    return best[:1] if all(other.values.equals(best[0].values) for other in best) else best


def _apply_rule(
    text: pl.Series, rule: ParseRule, missing: list[str], convert_units: bool
) -> Candidate:
    rule = rule.copy()
    # "-999" is often saved as "-999.0".
    integers = [m for m in missing if m.lstrip("-").isdecimal() and rule["kind"] == "number"]
    rule["missing"] = sorted({*missing, *(f"{marker}.0" for marker in integers)})
    values = parse_column(text, rule, convert_units)
    if len(rows := find_unparsable_rows(text, values, rule)):
        cells = normalize_text(text.gather(rows))
        is_marker = cells.str.to_lowercase().is_in(MISSING_IN_VALUE_COLUMN)
        rule["missing"] = sorted({*rule["missing"], *cells.filter(is_marker).unique()})
        rows = rows.filter(~is_marker)
    return Candidate(rule, values, rows)


def _explain_rejection(text: pl.Series, best: Candidate, locate_row: Callable[[int], str]) -> str:
    """Why a column that looks like values stays text, or "" if it does not."""
    kind, values, rows = best.rule["kind"], best.values, best.unparsable_rows
    if kind == "number" and (code := find_code(text, values)):
        return f'values stay as written, since "{code}" looks like a code'
    if rows.is_empty():
        return ""
    unparsed = text.gather(rows)
    if kind == "date":
        _reject_far_dates(text, rows.filter(unparsed.str.contains(_FAR_DATE)), locate_row)
    parsed_count = values.count()
    problem = f"{quote_text(unparsed[0])} on {locate_row(rows[0])} is not a {kind}"
    is_frequent = len(rows) > max(_MAX_UNPARSABLE_SHARE * parsed_count, parsed_count >= 4)
    # Whole numbers beside "12A" or "3+" are house numbers or levels.
    are_labels = values.dtype.is_integer() and (
        values.n_unique() <= _MAX_LEVEL_COUNT
        or unparsed.str.contains(r"^[A-Z/-]*\d[\dA-Za-z/-]*$").all()
    )
    if is_frequent or are_labels or kind == "boolean":
        return f"values stay as written, since {problem}"
    raise TableError(
        f'In column "{text.name}", {problem}, though {parsed_count:,} other values are. '
        f'Correct the file, add that text to "missing", or set "kinds" to {{"{text.name}": '
        f'"{kind}"}} (which makes each unparsable value missing) or to {{"{text.name}": "text"}}.'
    )


def _reject_far_dates(column: pl.Series, rows: pl.Series, locate_row: Callable[[int], str]) -> None:
    if rows.is_empty():
        return
    cell = column.gather(rows[:1])
    if cell.dtype.is_temporal():
        year = 1970 + cell.cast(pl.Date).to_physical()[0] // 365.2425
        shown = f"the year {year:.0f}"
    else:
        shown = quote_text(cell[0])
    raise TableError(
        f'In column "{column.name}", {shown} on {locate_row(rows[0])} is outside the years 1 to '
        "9999. It may be a timestamp in the wrong unit, such as milliseconds taken for seconds."
    )
