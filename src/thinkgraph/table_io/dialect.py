"""Detect the separator and the quote character of delimited text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import dropwhile
from typing import NamedTuple

from thinkgraph.table_io.errors import TableError
from thinkgraph.table_io.grid import Row, classify_cell
from thinkgraph.table_io.numbers import looks_like_number
from thinkgraph.table_io.options import ReadOptions

_SEPARATOR_WORDS = {"tab": "\t", "\\t": "\t", "space": " ", "whitespace": " "}
_DOUBLE_QUOTED = re.compile(r'(?<![^\n,;|\t ])"(?:[^"]|"")*+"')
_SINGLE_QUOTED = re.compile(r"(?<![^\n,;|\t ])'(?:[^'\n]|'')*+'(?![^\n,;|\t ])")
_GROUPED_NUMBER = re.compile(r"[-+]?\d{1,3}( \d{3})+([.,]\d+)?")


class Dialect(NamedTuple):
    separator: str
    """One character. A space stands for any run of spaces and tabs."""
    quote: str | None


def detect_dialect(
    lines: list[str], suffix: str, options: ReadOptions, is_multi_column: bool = False
) -> Dialect:
    """Detect what `options` leave open of a file's dialect.

    Args:
        lines: The first lines of the file.
        suffix: The suffix of its name.
        options: The separator, and whether there are quotes.
        is_multi_column: The table is known to have several columns.

    Raises:
        TableError: The separator in `options` is invalid.
    """
    lines = list(filter(str.strip, lines))
    text = "\n".join([line for line in lines if not line.startswith("# ")] or lines)
    if options.separator:
        separator = _SEPARATOR_WORDS.get(options.separator.lower(), options.separator)
        if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
            raise TableError(
                f'"separator" must be one character, "tab" or "space", not "{options.separator}".'
            )
    elif hint := re.match(r'"?sep=([,;|\t])', text, re.IGNORECASE):
        separator = hint[1]
    else:
        separator = _detect_separator(text, suffix, is_multi_column)
    return Dialect(separator, _detect_quote(text, separator) if options.quotes else None)


def _detect_quote(text: str, separator: str) -> str:
    if "'" not in text or separator == "'" or _DOUBLE_QUOTED.search(text):
        return '"'
    boundary = r"\n\t " if separator == " " else r"\n" + re.escape(separator)
    start = rf"(?<![^{boundary}]) ?'"
    unquoted = re.sub(rf"{start}(?:[^'\n]|'')*+'(?![^{boundary}])", "\0", text)
    lines = unquoted.split("\n")
    is_common = sum("\0" in line for line in lines) * 2 >= len(lines)
    return "'" if is_common and not re.search(start, unquoted) else '"'


def _detect_separator(text: str, suffix: str, is_multi_column: bool) -> str:
    """The separator that splits the most lines into the same number of fields."""
    unquoted, quoted_count = _DOUBLE_QUOTED.subn('""', text)
    if not quoted_count and "'" in text:
        unquoted = _SINGLE_QUOTED.sub('""', text)
    lines = unquoted.split("\n")
    # Lines of prose above a short table can outnumber its rows.
    table = list(dropwhile(lambda line: not re.search("[\t;|,]", line), lines))
    if 4 < len(table) < len(lines) - 4 and any(
        _score_counts([line.count(mark) for line in table]) == 1 for mark in "\t;|,"
    ):
        lines = table
    scores = {mark: _score_counts([line.count(mark) for line in lines]) for mark in "\t;|,"}
    if scores[","] and _has_only_decimal_commas(lines, scores, is_multi_column):
        scores[","] = 0
    top_score = max(scores.values())
    best = [mark for mark, score in scores.items() if score == top_score]
    space_score = _score_counts([max(len(line.split()) - 1, 0) for line in lines])
    if top_score and space_score >= top_score and _has_spaced_numbers(lines, best[0]):
        return " "
    if is_multi_column:
        tokens = [line.split() for line in lines]
        if best == [","] and space_score >= top_score and all(map(_has_commas_in_numbers, tokens)):
            return " "
        # Names hold spaces, and a title has them where the table has none.
        if not top_score or (space_score > top_score and (top_score < 0.5 or best[0] == "\t")):
            return " "
    elif space_score > top_score and _is_spaced_table(lines, suffix):
        return " "
    elif not top_score or (top_score < 0.3 and best[0] not in lines[0]):
        # One column, which a separator that no line has keeps whole.
        return min(",;\t|", key=lambda mark: mark in unquoted)
    if len(best) == 1:
        return best[0]
    return max(best, key=lambda mark: _score_fields(lines, mark))


def _score_counts(counts: list[int]) -> float:
    """The share of lines that have the most frequent number of separators, other than none."""
    most_frequent = Counter(filter(None, counts)).most_common(1)
    return most_frequent[0][1] / len(counts) if most_frequent else 0


def _score_fields(lines: list[str], separator: str) -> float:
    """The share of fields that are values, or words that hold no other separator."""
    fields = [field.strip() for line in lines[:20] for field in line.split(separator)]
    return sum(
        classify_cell(field) != "word" or not re.search(r'[\t;|]|,\S|.""|"".', field)
        for field in fields
    ) / len(fields)


def _has_only_decimal_commas(
    lines: list[str], scores: dict[str, float], is_multi_column: bool
) -> bool:
    """Whether the commas are inside numbers, in one column or between other separators."""
    separator = max("\t;|", key=scores.__getitem__)
    if scores[separator] < 0.5:
        if is_multi_column or "," in lines[0]:
            return False
        body = [line.strip() for line in lines[1:]]
        count = sum(line.count(",") < 2 and looks_like_number(line) for line in body)
        return count > 0.8 * len(body)
    rows = [line.split(separator) for line in lines]
    count = sum(all(looks_like_number(f.strip()) for f in row if "," in f) for row in rows)
    is_split_header = "," in lines[0] and separator not in lines[0] and scores[","] == 1
    return count >= 0.6 * len(rows) and not is_split_header


def _has_spaced_numbers(lines: list[str], separator: str) -> bool:
    """Whether `separator` leaves several numbers in one field on most lines."""

    def is_spaced(field: str) -> bool:
        tokens = field.split()
        return (
            len(tokens) > (1 if "  " in field else 2)
            and not _GROUPED_NUMBER.fullmatch(field)
            and all(classify_cell(token) in ("number", "missing") for token in tokens)
        )

    count = sum(any(map(is_spaced, map(str.strip, line.split(separator)))) for line in lines[:20])
    return count > 0.8 * len(lines[:20])


def _has_commas_in_numbers(tokens: list[str]) -> bool:
    return len(tokens) > 2 and all(looks_like_number(token) for token in tokens if "," in token)


def _is_spaced_table(lines: list[str], suffix: str) -> bool:
    """Distinguish aligned columns from one column of names or addresses."""
    first, last = lines[0].split(), lines[-1].split()
    if len(lines) < 2 or len(last) < 2 or (len(first) == 1 and len(last) < 4):
        return False
    return suffix not in (".csv", ".tsv") or any(map(looks_like_number, last))


def collapse_spaces(text: str, quote: str | None) -> str:
    """Return `text` with one space between fields, none at a line's ends, and LF line ends."""
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\t", " ")
    if "  " in text and quote and quote in text:
        text = re.sub(rf"((?<![^ \n]){quote}[^{quote}\n]*{quote})|( ) +", r"\1\2", text)
    while "  " in text and not (quote and quote in text):
        text = text.replace("    ", " ").replace("  ", " ")
    return text.replace("\n ", "\n").replace(" \n", "\n").strip(" ")


def split_records(text: str, dialect: Dialect, line_offset: int = 0) -> Iterator[Row]:
    """Yield the fields of each record. Raise TableError at a quote that is not closed."""
    reader = csv.reader(
        io.StringIO(text, newline=""),
        delimiter=dialect.separator,
        quotechar=dialect.quote,
        skipinitialspace=True,
        strict=True,
    )
    csv.field_size_limit(max(csv.field_size_limit(), min(len(text), 2**31 - 1)))
    line = 1
    with suppress(csv.Error):
        for record in reader:
            yield record
            line = reader.line_num + 1
        return
    raise TableError(
        f"A quote on line {line + line_offset:,} is not closed at the end of its field.",
        'Correct that line, or turn "quotes" off to read quotes as ordinary characters.',
    )
