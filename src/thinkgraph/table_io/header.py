"""Find where a table starts among the first rows of a file, and which rows are its header."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise, zip_longest
from statistics import median
from typing import NamedTuple

from thinkgraph.table_io.errors import TableError, check_column_count
from thinkgraph.table_io.grid import CellType, Row, classify_cell
from thinkgraph.table_io.header_rows import (
    count_distinct_names,
    count_metadata_rows,
    find_filled_columns,
    holds_index_names,
    join_header_rows,
    strip_orange_prefixes,
)
from thinkgraph.table_io.messages import format_count, quote_text
from thinkgraph.table_io.missing import MISSING_IN_ANY_COLUMN
from thinkgraph.table_io.names import make_unique_names
from thinkgraph.table_io.numbers import looks_like_number
from thinkgraph.table_io.options import ReadOptions

HEAD_ROW_COUNT = 100
"""How many rows are searched for the header."""
_SAMPLE_ROW_COUNT = 12
_MAX_HEADER_ROWS = 4
_YEAR = re.compile(r"(19|20)\d\d")


class Header(NamedTuple):
    names: list[str]
    """A unique name for each column."""
    unnamed: list[str]
    """Those of the names that the file did not give."""
    skip_rows: int
    """The number of rows above the first row of data."""
    value_types: dict[int, CellType]
    """The type of each column that holds numbers, dates or booleans, by its index."""
    categorical: tuple[str, ...] = ()
    """The columns that the file declares to hold categories."""


@dataclass
class _Body:
    """What the rows of data look like."""

    width: int
    filled_count: float
    """The median number of filled cells in a row."""
    value_types: dict[int, CellType]

    def split_cells(self, row: Row) -> tuple[list[str], list[str]]:
        """The row's cells in the value columns: those of another type, and those that fit."""
        cells = [(row[i], expected) for i, expected in self.value_types.items() if i < len(row)]
        labels = [c for c, expected in cells if classify_cell(c) not in (expected, "missing")]
        return labels, [cell for cell, expected in cells if classify_cell(cell) == expected]

    def holds_values(self, row: Row) -> bool:
        labels, values = self.split_cells(row)
        return bool(values) and not labels

    def holds_names(self, row: Row) -> bool:
        """Whether the row has distinct words in at least two columns, and in all value columns."""
        labels, _ = self.split_cells(row)
        return len(labels) == len(self.value_types) and len(set(labels)) > 1


def find_header(
    head: list[Row],
    options: ReadOptions,
    notes: list[str],
    has_row_names: bool = False,
    row_offset: int = 0,
) -> Header:
    """Find the header.

    Args:
        head: The first rows of the file.
        options: `header` and `skip_rows` override what is detected.
        notes: Receives what was decided.
        has_row_names: Complete a header that lacks only its first name, as R writes it.
        row_offset: The number of rows in the file above `head`, for messages.

    Raises:
        TableError: There are no rows or too many columns, or the first row may be data or names.
    """
    check_column_count(max(map(len, head), default=0))
    rows = [[cell.strip() for cell in row] for row in head]
    first = options.skip_rows or 0
    filled = [index for index in range(first, len(rows)) if any(rows[index])]
    if not filled:
        hint = 'Check "skip_rows".' if first or len(rows) >= HEAD_ROW_COUNT else ""
        raise TableError(
            f"The file has no rows with anything in them up to row {len(rows):,}.", hint
        )
    table = _trim_notes(rows, filled)
    filled = filled[: filled.index(table[-1]) + 1]
    later = [rows[index] for index in table[len(table) // 2 :]]
    width = Counter(map(len, reversed(later))).most_common(1)[0][0]
    # NumPy writes "# x y" above spaced numbers.
    rows = [row[1:] if row[:1] == ["#"] and len(row) == width + 1 else row for row in rows]
    body = _Body(width, median(map(_count_filled, later)), {})
    is_automatic = options.skip_rows is None
    top = _find_first_wide_row(rows, filled, body) if is_automatic else filled[0]
    below = [rows[index] for index in filled if index > top]
    body.value_types = _infer_value_types(below[len(below) // 4 :][-_SAMPLE_ROW_COUNT:], width)
    categorical: list[int] = []
    if options.header is False:
        end = top
    elif metadata_count := count_metadata_rows(rows[top:]):
        end = top + 1 + metadata_count
        categorical = [i for i, cell in enumerate(rows[top + 1]) if cell in ("d", "discrete")]
        notes.append(f"Skipped {format_count(metadata_count, 'row')} of metadata below the names.")
    else:
        if is_automatic:
            top = _find_names_row(rows, _skip_lookup_table(rows, top, body), body)
            top, end = _extend_header(rows, top, body)
        else:
            end = top + 1
        below = [rows[index] for index in filled if index > top]
        if has_row_names and below and all(len(r) == len(rows[top]) + 1 and r[-1] for r in below):
            rows[top] = ["", *rows[top]]
        is_stacked = end > top + 1 and _has_group_names(rows[top], body)
        if not (
            options.header or is_stacked or _is_header(rows[top], below, body, top + row_offset)
        ):
            end = top
    if end == top:
        notes.append("There is no header, so the columns are numbered.")
        while top > first and any(rows[top - 1]) and body.holds_values(rows[top - 1]):
            top = end = top - 1
        labels = [""] * max(width, len(rows[top]))
    else:
        labels = rows[top] if metadata_count else join_header_rows(rows[top:end], notes)
        if end > top + 1 and holds_index_names(rows[end:], labels):
            labels = [name or label for name, label in zip_longest(rows[end], labels, fillvalue="")]
            end += 1
        labels, discrete = strip_orange_prefixes(labels, notes)
        categorical += discrete
    if titles := [next(filter(None, row)) for row in rows[first:top] if any(row)]:
        count = format_count(top - first, "row")
        notes.append(f"Skipped {count} above the table: {quote_text(titles[0])}.")
    labels = [re.sub(r"^#\s+", "", labels[0]), *labels[1:]]
    names = make_unique_names(labels, notes)
    unnamed = [name for name, label in zip(names, labels, strict=True) if not label]
    declared = tuple(names[index] for index in categorical if index < len(names))
    return Header(names, unnamed, end, body.value_types, declared)


def _count_filled(row: Row) -> int:
    # An index column often has no name.
    return len(row) - row.count("") + (len(row) > 1 and not row[0] and all(row[1:]))


def _trim_notes(rows: list[Row], filled: list[int]) -> list[int]:
    """Leave out the narrow rows above and below, which can outnumber a short table's rows."""
    counts = {index: len(rows[index]) - rows[index].count("") for index in filled}
    max_note_width = 1 if sorted(counts.values())[-4:][0] < 4 else 2
    wide = [index for index in filled if counts[index] > max_note_width]
    is_table = len(wide) > 3 and wide[-1] - wide[-4] == 3
    return [index for index in filled if wide[0] <= index <= wide[-1]] if is_table else filled


def _find_first_wide_row(rows: list[Row], filled: list[int], body: _Body) -> int:
    """The index of the first row that is no title or comment."""
    for index in filled:
        row = rows[index]
        is_comment = row[0].startswith(("#", "sep=")) and len(row) != body.width
        is_wide = _count_filled(row) > max(body.filled_count / 2, body.filled_count > 1)
        if is_wide and not is_comment:
            return index
    return filled[0]


def _infer_value_types(rows: list[Row], width: int) -> dict[int, CellType]:
    types: dict[int, CellType] = {}
    for index in range(max([width, *map(len, rows[:1])])):
        counts = Counter(classify_cell(row[index]) for row in rows if index < len(row))
        del counts["missing"]
        for cell_type, count in counts.items():
            if cell_type != "word" and count > counts.total() / 2:
                types[index] = cell_type
    return types


def _skip_lookup_table(rows: list[Row], top: int, body: _Body) -> int:
    """The index of other names that start a much longer table below an empty row, or `top`."""
    for index in range(top + 2, len(rows) // 2):
        if any(rows[index - 1]) or not any(rows[index]):
            continue
        start = index + (_count_filled(rows[index]) == 1)  # Below the table's own title.
        above = [row for row in rows[top:index] if _count_filled(row) > 1]
        length = next((n for n, row in enumerate(rows[start:]) if not any(row)), len(rows) - start)
        labels, values = body.split_cells(rows[start])
        is_other_shape = not any(map(body.holds_values, above)) or len(above[0]) < len(rows[start])
        has_names = body.holds_names(rows[start]) or (is_other_shape and labels and not values)
        if has_names and rows[start] not in above and length > 2 * len(above):
            return start
    return top


def _find_names_row(rows: list[Row], top: int, body: _Body) -> int:
    """Move past group names and export details to a fuller row of names, but never past data."""
    if body.holds_values(rows[top]):
        # Names that stand only above the value columns make a narrow row.
        start = top
        while top > max(0, start - _MAX_HEADER_ROWS) and body.holds_names(rows[top - 1]):
            top -= 1
        if top < start:
            return top
    max_count = _count_filled(rows[top])
    for index in range(top, min(len(rows), top + 40)):
        row, above, count = rows[index], rows[index - 1], _count_filled(rows[index])
        if index > top and not any(above) and len(row) > len(rows[top]) and _has_year_names(row):
            return index
        if count >= body.filled_count and body.holds_values(row):
            break
        # Above a narrow table, a title differs from the header only by what stands between them.
        is_apart = not any(above) or above[0].startswith(("# ", "```"))
        continues = index == top + 1 and any(a and not b for a, b in zip(above, row, strict=False))
        is_fuller = count > max_count or (count == max_count <= 2 and is_apart)
        if index > top and is_fuller and not continues:
            labels, values = body.split_cells(row)
            if len(labels) > len(values) and not any(row[body.width :]):
                top = index
        max_count = max(max_count, count)
    return top


def _has_year_names(row: Row) -> bool:
    """Whether the row's numbers are a series of years, as the World Bank names its columns."""
    numbers = [cell for cell in row if classify_cell(cell) == "number"]
    return len(numbers) > 1 and all(map(_YEAR.fullmatch, numbers)) and _is_series(numbers)


def _extend_header(rows: list[Row], top: int, body: _Body) -> tuple[int, int]:
    """The range of the header's rows: the one at `top`, groups above it and labels below it."""
    end = top + 1
    while end - top < _MAX_HEADER_ROWS and sum(map(any, rows[end : end + 5])) > 1:
        if not _continues_header(rows[top:end], rows[end], rows[end + 1 :], body):
            break
        end += 1
    while top and end - top < _MAX_HEADER_ROWS and _has_group_names(rows[top - 1], body):
        distinct_counts = [count_distinct_names(rows[start:end]) for start in (top, top - 1)]
        if distinct_counts[0] >= distinct_counts[1] or _count_filled(rows[top - 1]) < 2:
            break
        top -= 1
    return top, end


def _has_group_names(row: Row, body: _Body) -> bool:
    """Whether the row's names or years span several value columns each."""
    cells = [row[index] if index < len(row) else "" for index in body.value_types]
    _, values = body.split_cells(row)
    is_spanning = any(cells) and ("" in cells or len(set(cells)) < len(cells))
    return is_spanning and all(map(_YEAR.fullmatch, values))


def _continues_header(header: list[Row], row: Row, later: list[Row], body: _Body) -> bool:
    """Whether `row` holds units, descriptions, or the lower part of stacked names."""
    labels, values = body.split_cells(row)
    above = header[-1] + [""] * len(row)
    others = [(c, above[i]) for i, c in enumerate(row) if c and i not in body.value_types]
    is_aligned = all(cell == upper or not upper or cell[0] in "[(" for cell, upper in others)
    later_values = [cell for other in later[:3] for cell in body.split_cells(other)[1]]
    are_years = all(map(_YEAR.fullmatch, values)) and not any(map(_YEAR.fullmatch, later_values))
    if values and are_years and others and all(cell == upper for cell, upper in others):
        return True
    name_count = count_distinct_names(header)
    is_ambiguous = name_count < len(set(body.value_types) | find_filled_columns(header))
    if is_ambiguous and _has_group_names(header[0], body) and len(labels + values) > 1:
        is_resolved = count_distinct_names([*header, row]) > name_count
        if is_resolved and (not values or (are_years and is_aligned)):
            return True
    if values or not any(row):
        return False
    if body.holds_names(row) and (
        len(set(labels)) > 2 or any(row[index] == above[index] for index in body.value_types)
    ):
        is_repeated = any(cell in other for other in later for cell in labels)
        return not is_repeated and not any(re.search(r"^\W*\d", cell) for cell in labels)
    if any(re.search(r"\d\d|\b\d", cell) for cell in labels if cell[0] not in "[("):
        return False
    if others or len(row) == 1:
        cells = [cell for cell, upper in others if cell != upper] if others else labels
        return bool(labels) and all(cell[0] in "[(" or cell == "-" for cell in cells)
    return bool(labels) or set(row) <= {"", "-"}


def _is_header(row: Row, below: list[Row], body: _Body, row_index: int) -> bool:
    if not below:
        has_words = any(classify_cell(cell) == "word" for cell in row)
        return has_words and not any(map(looks_like_number, row))
    labels, values = body.split_cells(row)
    if len(labels) > len(values):
        return True
    words = [(i, cell) for i, cell in enumerate(row) if cell and i not in body.value_types]
    others = [other for other in below if other != row]
    # A name does not recur among the values of its column.
    recurring_count = sum(any(other[i : i + 1] == [cell] for other in others) for i, cell in words)
    if recurring_count and (values or recurring_count * 2 >= len(words)):
        return False
    if not values:
        return not any(row[i] in MISSING_IN_ANY_COLUMN for i in body.value_types if i < len(row))
    later = (body.split_cells(other)[1] for other in below[:_SAMPLE_ROW_COUNT])
    if all(map(_YEAR.fullmatch, values)):
        later = (cells for cells in later if all(map(_YEAR.fullmatch, cells)))
    is_series = _is_series(values) and not any(map(_is_series, later))
    is_series_of_names = len(values) > 1 or _has_year_names(row)
    if (is_series and is_series_of_names) or (
        labels and (is_series or len(labels) + len(words) >= len(values))
    ):
        return True
    if not labels and not (is_series and words):
        return False
    name = labels[0] if labels else words[0][1]
    raise TableError(
        f"Row {row_index + 1:,} has both names, such as {quote_text(name)}, and values, "
        f'such as {quote_text(values[0])}. Set "header" to say whether it names the columns.'
    )


def _is_series(cells: list[str]) -> bool:
    """Whether the numbers could name columns, as years or 0, 1, 2 do."""
    numbers = [int(cell) for cell in cells if re.fullmatch(r"[0-9]{1,9}", cell)]
    steps = {after - before for before, after in pairwise(numbers)}
    if not numbers or len(numbers) < len(cells) or 0 in steps:
        return False
    if all(1900 <= number <= 2100 for number in numbers):
        return len({step > 0 for step in steps}) < 2
    return len(steps) == 1 and len(numbers) > 2 and min(steps) > 0
