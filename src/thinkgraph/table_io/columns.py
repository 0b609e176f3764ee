"""Give each column its rule, resolving an ambiguous column by the others."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, cast, get_args

import polars as pl

from thinkgraph.table_io.dates import get_date_order
from thinkgraph.table_io.errors import TableError
from thinkgraph.table_io.grid import Grid
from thinkgraph.table_io.inference import Candidate, find_candidates, get_convention
from thinkgraph.table_io.messages import format_names, format_suggestion, quote_text
from thinkgraph.table_io.missing import is_missing
from thinkgraph.table_io.names import match_column_names
from thinkgraph.table_io.numbers import looks_like_choices
from thinkgraph.table_io.options import ReadOptions
from thinkgraph.table_io.rule import Kind, ParseRule, describe_rule
from thinkgraph.table_io.units import convert_unit

_MIN_ROWS_FOR_THREADS = 50_000
_MAX_NOTES = 20
_DATE_NAME = re.compile(r"(?<![a-z])(date|datum|timestamp)$|^date(?![a-z])", re.IGNORECASE)


class Reading(NamedTuple):
    """A file's table, and how it was read."""

    frame: pl.DataFrame
    rules: dict[str, ParseRule]
    ambiguous_cells: pl.DataFrame
    """The text of each column whose decimal mark or date order was chosen by a default."""
    notes: list[str]
    """What the reader decided, as sentences for the user."""


def parse_grid(
    grid: Grid,
    options: ReadOptions,
    like: Mapping[str, ParseRule] | None = None,
    thread_count: int | None = None,
    is_lenient: bool = False,
) -> Reading:
    """Parse every column of a grid as its kind.

    Args:
        grid: The cells.
        options: Settings that override what is detected.
        like: The rules of an earlier file. They set kinds and units, and resolve ambiguity.
        thread_count: The threads to use on a large grid, by default one for each core.
        is_lenient: Keep a column as text if it has unparsable values or ambiguous dates.

    Raises:
        TableError: A column is ambiguous, or a value does not fit its column.
    """
    like, requested = like or {}, _validate_kinds(options.kinds or {}, grid.cells.columns)
    matches = match_column_names(grid.cells.columns, like).items()
    earlier = {name: like[old_name] for old_name, name in matches if name not in requested}
    expected = grid.declared_rules | earlier | requested

    def find_column_candidates(column: pl.Series) -> list[Candidate]:
        try:
            return find_candidates(column, expected.get(column.name), options, grid.locate_row)
        except TableError:
            if not is_lenient:
                raise
            return [_keep_as_text(column, options)]

    columns = grid.cells.get_columns()
    if grid.cells.height < _MIN_ROWS_FOR_THREADS:
        found = list(map(find_column_candidates, columns))
    else:
        with ThreadPoolExecutor(thread_count or pl.thread_pool_size()) as pool:
            found = list(pool.map(find_column_candidates, columns))
    proven = {candidates[0].proven_convention for candidates in found}
    proven |= set(map(get_convention, grid.declared_rules.values()))
    markers = {marker for best, *_ in found for marker in _get_value_markers(best)}
    chosen, ambiguous = {}, []
    for column, candidates in zip(columns, found, strict=True):
        name = column.name
        evidence = [proven, {get_convention(earlier[name])} if name in earlier else set()]
        best = _resolve_by_evidence(candidates, evidence)
        try:
            if best is None:
                best = _resolve_by_default(grid, column, candidates, proven)
                ambiguous.append(column)
        except TableError:
            if not is_lenient or candidates[0].rule["kind"] != "date":
                raise
            best = _keep_as_text(column, options)
        if name not in expected:
            best = _revise_candidate(column, best, proven, markers, options)
        _handle_unparsable_rows(grid, column, best, is_allowed=name in requested)
        if (declared := grid.declared_rules.get(name)) and declared["kind"] == best.rule["kind"]:
            best.rule = declared | best.rule
        if name in earlier:
            best.values = convert_unit(best.values, best.rule, earlier[name])
            if unit := earlier[name].get("unit"):
                best.rule["unit"] = unit
        chosen[name] = best
    rules = {
        name: cast(ParseRule, {key: value for key, value in best.rule.items() if value})
        for name, best in chosen.items()
    }
    frame = pl.DataFrame({name: best.values for name, best in chosen.items()})
    return Reading(frame, rules, pl.DataFrame(ambiguous), _summarize_notes(chosen))


def _validate_kinds(kinds: Mapping[str, str], names: list[str]) -> dict[str, ParseRule]:
    for name, kind in kinds.items():
        if name not in names:
            raise TableError(f'no column "{name}" in the table.{format_suggestion(name, names)}')
        if kind not in get_args(Kind):
            raise TableError(
                f'The kind of "{name}" must be one of {", ".join(get_args(Kind))}, not "{kind}".'
            )
    return {name: {"kind": cast(Kind, kind)} for name, kind in kinds.items()}


def _keep_as_text(column: pl.Series, options: ReadOptions) -> Candidate:
    return find_candidates(column.cast(pl.String), {"kind": "text"}, options, str)[0]


def _get_value_markers(candidate: Candidate) -> list[str]:
    return candidate.rule.get("missing", []) if candidate.rule["kind"] == "number" else []


def _resolve_by_evidence(
    candidates: list[Candidate], evidence: list[set[str | None]]
) -> Candidate | None:
    """The only candidate, or the only one with a convention in the first set that has one."""
    if len(candidates) == 1:
        return candidates[0]
    for conventions in evidence:
        agreeing = [
            each for each in candidates if get_convention(each.rule) in conventions - {None}
        ]
        if len(agreeing) == 1:
            return agreeing[0]
    return None


def _resolve_by_default(
    grid: Grid, column: pl.Series, candidates: list[Candidate], proven: set[str | None]
) -> Candidate:
    first = candidates[0]
    other = next(each for each in candidates if not each.values.equals(first.values))
    row = first.values.ne_missing(other.values).arg_true()[0]
    cell = str(column[row])
    default = None if proven >= {".", ","} else grid.default_decimal
    if first.rule["kind"] == "date":
        if first.rule["formats"][0].startswith("%d."):
            return first  # No country writes the month first with dots.
        setting = '"date_order"'
    elif default == "." or (default is not None and "," not in cell):
        return first
    else:
        setting = '"decimal" to the decimal mark, "." or ","'
    raise TableError(
        f'In column "{column.name}", "{cell}" on {grid.locate_row(row)} could be '
        f"{first.values[row]} or {other.values[row]}, and no other value tells which. "
        f"Set {setting}."
    )


def _revise_candidate(
    column: pl.Series,
    best: Candidate,
    proven: set[str | None],
    markers: set[str],
    options: ReadOptions,
) -> Candidate:
    """Reconsider a column's kind, given the decimal mark and missing markers of the others."""
    if best.proven_convention == "," and "." in proven and looks_like_choices(column):
        best = find_candidates(column, {"kind": "category"}, options, str)[0]
        best.note = "values stay as written, since other columns have decimal points"
    elif markers and best.rule["kind"] == "category" and is_missing(best.values[0] or ""):
        words = set(best.values.unique().drop_nulls())
        if words and words <= markers and not any(map(str.isalpha, "".join(words))):
            best = find_candidates(column, {"kind": "number"}, options, str)[0]
    return best


def _handle_unparsable_rows(
    grid: Grid, column: pl.Series, best: Candidate, is_allowed: bool
) -> None:
    if (rows := best.unparsable_rows).is_empty():
        return
    kind = describe_rule(best.rule)
    example = f"{quote_text(str(column[rows[0]]))} on {grid.locate_row(rows[0])}"
    if not is_allowed:
        raise TableError(f'Column "{column.name}" should hold a {kind}, but has {example}.')
    if best.values.null_count() == len(column):
        raise TableError(f'No value of column "{column.name}" is a {kind}: see {example}.')
    best.note = f"what is not a {kind} is missing ({len(rows):,} such as {example})"
    unparsed = column.gather(rows).cast(pl.String).str.strip_chars().unique().sort()
    best.rule["missing"] = [*best.rule.get("missing", []), *unparsed]


def _summarize_notes(chosen: dict[str, Candidate]) -> list[str]:
    """One sentence for each distinct note, with its columns, so that a wide table has few."""
    columns_by_note = defaultdict(list)
    for name, best in chosen.items():
        for note in _generate_notes(best):
            columns_by_note[note].append(name)
    notes = [f"In {format_names(names, 4)}, {text}." for text, names in columns_by_note.items()]
    if len(notes) > _MAX_NOTES:
        notes[_MAX_NOTES:] = [f"{len(notes) - _MAX_NOTES:,} more notes on columns are left out."]
    return notes


def _generate_notes(best: Candidate) -> Iterator[str]:
    rule, formats = best.rule, " ".join(best.rule.get("formats", []))
    if best.note:
        yield best.note
    elif rule.get("missing") and best.values.has_nulls():
        yield f"{format_names(rule['missing'], 4)} means missing"
    if rule["kind"] == "number" and _DATE_NAME.search(best.values.name):
        yield 'values are numbers: if they stand for dates, say so in "kinds"'
    if rule.get("decimal") == ",":
        yield "the decimal mark is a comma"
    if "unit" in rule:
        yield f'numbers are in "{rule["unit"]}"'
    if order := get_date_order(rule):
        yield f"dates are {order}"
    if "%y" in formats:
        yield "two-digit years are taken to lie between 1970 and 2069"
    if "%#z" in formats:
        yield "times are converted to UTC"
