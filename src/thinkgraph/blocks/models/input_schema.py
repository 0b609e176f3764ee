"""Converting a new table's columns to the kinds and category spellings of the training table."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence

import polars as pl

from thinkgraph.blocks.columns import get_column_kind
from thinkgraph.blocks.table_adapter import cast_to_kind, translate_table_errors
from thinkgraph.table_io.dates import propose_date_rules
from thinkgraph.table_io.parsing import format_column, parse_column
from thinkgraph.table_io.rule import ParseRule

# Only between words: the sign of "-5" and "A-" is significant.
WORD_SEPARATOR = re.compile(r"(?<=[^\W_])(?:[\s_]+|-|\s+-\s+)(?=[^\W_])")
MAX_CODE_LENGTH = 4


def conform_column(
    column: pl.Series,
    rule: ParseRule,
    categories: Sequence[str],
    source_rule: ParseRule | None = None,
) -> pl.Series:
    """Return `column` with the kind and the spellings that it had in training.

    Args:
        column: A column of a new table.
        rule: The training column's rule.
        categories: The training column's values, if they are stored.
        source_rule: The rule by which `column` was read, if any.

    Raises:
        BlockError: A value is not of the rule's kind.
    """
    kind, word_kinds = get_column_kind(column.dtype), ("category", "text")
    if rule["kind"] not in word_kinds:
        if rule["kind"] == "boolean" and kind in word_kinds:
            column = format_column(column).str.strip_suffix(".")
        if rule["kind"] == "date" and kind in word_kinds:
            rule = _add_iso_formats(rule, column)
        return column if kind == rule["kind"] else cast_to_kind(column, rule)
    if kind not in word_kinds:
        column = _restore_text(column, source_rule or {"kind": kind}, categories)
    if kind != rule["kind"]:
        column = cast_to_kind(column, rule)
    if not categories or not (unseen := set(column.unique().to_list()) - {None, *categories}):
        return column
    replacements = dict.fromkeys(unseen & {"", *rule.get("missing", ())})
    replacements |= match_spellings(unseen - replacements.keys(), categories)
    if not replacements:
        return column
    text = column.cast(pl.String).replace(replacements)
    return text.cast(pl.Categorical) if rule["kind"] == "category" else text


def _add_iso_formats(rule: ParseRule, text: pl.Series) -> ParseRule:
    """ISO 8601 is unambiguous, so it is valid whatever formats the training table had."""
    shapes = text.unique().drop_nulls().cast(pl.String).str.replace_all("[0-9]", "1").unique()
    proposals = propose_date_rules(shapes.str.strip_chars().sort(), "year first", False)
    found = [form for each in proposals for form in each["formats"] if form.startswith("%Y-%m-%d")]
    formats = list(dict.fromkeys([*rule.get("formats", []), *found]))
    return {**rule, "formats": formats} if formats else rule


def match_spellings(values: Iterable[str], categories: Sequence[str]) -> dict[str, str]:
    """Return the category that each of `values` is another spelling of, for those that are.

    Case, padding, a trailing full stop and the separator between words are ignored, and "Y"
    matches "yes" if the categories are a yes and a no. Case is significant in short codes if
    the categories differ by it, as "Aa" and "AA" do.
    """
    values, by_key = list(values), defaultdict(list)
    for category in categories:
        by_key[_normalize_spelling(category).casefold()].append(category)
    has_cased_codes = any(
        len(key) <= MAX_CODE_LENGTH and len(set(map(_normalize_spelling, group))) > 1
        for key, group in by_key.items()
    )
    by_spelling = {_normalize_spelling(category): category for category in reversed(categories)}
    matches = _match_booleans(values, categories)
    for value in values:
        spelling = _normalize_spelling(value)
        ignores_case = not has_cased_codes or len(spelling) > MAX_CODE_LENGTH
        if spelling in by_spelling:
            matches[value] = by_spelling[spelling]
        elif ignores_case and (group := by_key.get(spelling.casefold())):
            matches[value] = group[0]
    return matches


def _normalize_spelling(value: str) -> str:
    stripped = unicodedata.normalize("NFKC", value).strip().removesuffix(".").rstrip()
    return WORD_SEPARATOR.sub(" ", stripped) or value


def _match_booleans(values: list[str], categories: Sequence[str]) -> dict[str, str]:
    if len(categories) != 2:
        return {}
    spellings = pl.Series(map(_normalize_spelling, [*categories, *values]), dtype=pl.String)
    first, second, *parsed = parse_column(spellings, {"kind": "boolean"})
    if {first, second} != {True, False}:
        return {}
    pairs = zip(values, parsed, strict=True)
    return {value: categories[truth == second] for value, truth in pairs if truth is not None}


@translate_table_errors()
def _restore_text(column: pl.Series, rule: ParseRule, categories: Sequence[str]) -> pl.Series:
    """The text of a column that training read as words, and `rule` as values.

    For example, a file that lacks the category "B" has its "1.50" read as the number 1.5.
    """

    def format_values(values: pl.Series) -> pl.Series:
        if rule["kind"] == "date" and "%" in (pattern := rule.get("formats", [""])[0]):
            return values.dt.to_string(pattern)
        text = format_column(values)
        return text.str.replace(".", ",", literal=True) if rule.get("decimal") == "," else text

    formatted = format_values(parse_column(pl.Series(column.name, categories, pl.String), rule))
    spellings = {text: label for text, label in zip(formatted, categories, strict=True) if text}
    return format_values(column).replace(spellings | {label: label for label in categories})
