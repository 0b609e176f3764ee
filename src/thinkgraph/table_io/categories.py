"""Whether a column of words holds categories or free text, and which spellings are one word."""

from collections import defaultdict

import numpy as np
import polars as pl

from thinkgraph.table_io.missing import MISSING_IN_ANY_COLUMN, find_missing_markers
from thinkgraph.table_io.parsing import (
    format_column,
    get_label_key,
    map_categories,
    normalize_text,
    parse_column,
)
from thinkgraph.table_io.rule import Kind, ParseRule

_MAX_CATEGORIES = 10_000
_MAX_MERGED_CATEGORIES = 100
_MAX_MEAN_CATEGORY_LENGTH = 60


def infer_words(
    column: pl.Series,
    kind: Kind | None,
    missing: list[str],
    known_labels: list[str],
    merge_spellings: bool,
) -> tuple[ParseRule, pl.Series, list[str]]:
    """Read a column as categories or text.

    Args:
        column: The cells.
        kind: "category" or "text", or None to choose by how often the words recur.
        missing: Markers of a missing value, besides the usual ones.
        known_labels: Categories in their preferred spelling, which are never missing values.
        merge_spellings: Whether "male" and "Male" are one category.

    Returns:
        The rule, the values, and the spellings that were merged into others.
    """
    if column.dtype != pl.Categorical:
        column = format_column(column)
        max_distinct = min(max(len(column) // 2, 1_000), _MAX_CATEGORIES)
        if column.head(3 * max_distinct).n_unique() > max_distinct + 1:
            short = column.filter(column.str.len_bytes() < 16).str.strip_chars()
            markers = short.filter(short.is_in(MISSING_IN_ANY_COLUMN - set(known_labels))).unique()
            rule: ParseRule = {"kind": kind or "text", "missing": sorted({*markers, *missing})}
            return rule, parse_column(column, rule), []
        column = column.cast(pl.Categorical)
    spellings, counts = _count_words(column)
    usual_markers = set(find_missing_markers(counts)) - set(known_labels)
    words = {word: count for word, count in counts.items() if word and word not in usual_markers}
    kind = kind or ("category" if _looks_like_categories(words) else "text")
    rule = {"kind": kind, "missing": sorted({*usual_markers, *missing} - set(known_labels))}
    if kind == "text":
        return rule, parse_column(column, rule), []
    merged: list[str] = []
    if merge_spellings and len(words) <= _MAX_MERGED_CATEGORIES:
        rule["labels"], merged = _choose_labels(words, known_labels)
    return rule, map_categories(column, spellings, rule), merged


def _count_words(column: pl.Series) -> tuple[pl.Series, dict[str, int]]:
    """The distinct spellings, and the count of each normalized word."""
    # Counting the integer codes is four times faster than `value_counts`.
    code_counts = np.bincount(column.drop_nulls().to_physical().to_numpy())
    codes = np.flatnonzero(code_counts)
    spellings = (
        pl.Series(codes, dtype=column.to_physical().dtype).cat.to(column.dtype).cast(pl.String)
    )
    counts: dict[str, int] = defaultdict(int)
    words = normalize_text(spellings).to_list()
    for word, count in zip(words, code_counts[codes].tolist(), strict=True):
        counts[word] += count
    return spellings, counts


def _looks_like_categories(counts: dict[str, int]) -> bool:
    """Categories are short and recur, unlike names and sentences."""
    distinct_count, total = len(counts), sum(counts.values())
    if not 0 < distinct_count <= _MAX_CATEGORIES:
        return False
    if sum(map(len, counts)) > _MAX_MEAN_CATEGORY_LENGTH * distinct_count:
        return False
    return distinct_count <= max(5, total / 2, min(20, total - 1))


def _choose_labels(counts: dict[str, int], known: list[str]) -> tuple[list[str], list[str]]:
    """Each word's most frequent spelling, and the others. Case matters in codes such as "mA"."""
    spellings = defaultdict(list)
    for word in known + sorted(counts, key=lambda w: (-counts[w], w.isupper(), len(w), w)):
        spellings[get_label_key(word)].append(word)
    labels, merged = [], []
    for key, group in spellings.items():
        is_word = key == "no" or (len(key) > 2 and key.replace(" ", "").isalpha())
        if is_word and all(w in (w.lower(), w.upper(), w.title(), w.capitalize()) for w in group):
            labels.append(group[0])
            merged += [word for word in group if word != group[0]]
    return sorted(labels), merged
