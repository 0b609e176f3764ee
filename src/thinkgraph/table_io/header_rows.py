"""The names in a header's rows: stacked levels, index names, and rows of metadata below them."""

import re

from thinkgraph.table_io.grid import Row, classify_cell
from thinkgraph.table_io.messages import quote_text

_ORANGE_TYPE = re.compile(r"[cdst]|continuous|discrete|string|time|text|numeric|basket")
_ORANGE_FLAGS = re.compile(r"((class|meta|ignore|weight|[cmiw]|\w+=\S*)( |$))*")
_ORANGE_NAME = re.compile(r"(?:[cmiw]|[cmiw]?([CDST]))#([^\W\d].*)")
_HORIZONTAL_RULE = re.compile(r"[-=+ ]*(?:---|===)[-=+ ]*")


def count_metadata_rows(rows: list[Row]) -> int:
    """The rows below the names in which Orange, surveys and Eurostat describe the columns."""
    if len(rows) < 3:
        return 0
    _, second, third, *data = rows
    if _HORIZONTAL_RULE.fullmatch(" ".join(second)) and not any(set(third) & set(second) - {""}):
        return 1  # As database clients print one.
    types = [cell for cell in second if cell and " " not in cell]
    if (
        types
        and all(map(_ORANGE_TYPE.fullmatch, types))
        and all(map(_ORANGE_FLAGS.fullmatch, third))
        and (len(third) < 2 or any(len(cell) != 1 for row in [third, *data[:3]] for cell in row))
        and not any(all(map(_ORANGE_TYPE.fullmatch, filter(None, row))) for row in data[:3])
    ):
        return 2
    for count, row in enumerate([second, third], 1):
        if row and all(cell.startswith('{"ImportId"') for cell in row):
            return count
    questions = [sum(cell.endswith("?") and len(cell) > 8 for cell in row) for row in rows[1:6]]
    if questions[0] > max(1, len(second) / 3) and not any(questions[1:]):
        return 1
    is_axis_name = second and second[0].endswith(("(Labels)", "(Codes)"))
    return int(bool(is_axis_name) and all(c.endswith(")") for c in second if c))


def find_filled_columns(rows: list[Row]) -> set[int]:
    """The indices of the columns that have a cell in any of `rows`."""
    return {index for row in rows for index, cell in enumerate(row) if cell}


def _stack_names(rows: list[Row]) -> Row:
    """Join each column's labels. A group's name extends over the empty cells to its right."""
    width = max(map(len, rows))
    columns = list(zip(*(row + [""] * (width - len(row)) for row in rows), strict=True))
    names, previous = [], [""] * len(rows)
    for column in columns:
        # Only the levels above the column's first own label are inherited.
        level = next((level for level, cell in enumerate(column) if cell), 0)
        previous = [*previous[:level], *column[level:]]
        names.append(" ".join(dict.fromkeys(filter(None, previous))))
    return names


def count_distinct_names(rows: list[Row]) -> int:
    """The number of distinct names that joining `rows` gives."""
    return len(set(_stack_names(rows)) - {""})


def join_header_rows(rows: list[Row], notes: list[str]) -> Row:
    """Join the rows that make the names unique. Those below them hold units or descriptions."""
    count = max(range(1, len(rows) + 1), key=lambda n: count_distinct_names(rows[:n]))
    if count > 1:
        notes.append(f"The names are joined from {count} rows.")
    for row in rows[count:]:
        label = quote_text(next(filter(None, row)))
        notes.append(f"Skipped the row of units or descriptions below the header: {label}.")
    width = max(len(rows[0]), max(find_filled_columns(rows[:count])) + 1)
    return _stack_names(rows[:count])[:width]


def holds_index_names(rows: list[Row], labels: Row) -> bool:
    """Whether the first of `rows` names the leading columns, as pandas does below stacked names."""
    first, *others = rows or [[]]
    count = len(first) - first.count("")
    return (
        0 < count < len(labels)
        and all(classify_cell(cell) == "word" for cell in first[:count])
        and not any(labels[: count - 1])
        # The titles of sections have that shape too, but they recur.
        and all(any(row[count:]) for row in others if any(row))
        and not any(row[:1] == first[:1] for row in others)
        and (count > 1 or not labels[0])
    )


def strip_orange_prefixes(labels: Row, notes: list[str]) -> tuple[Row, list[int]]:
    """The names without Orange's prefixes, as in "cD#iris", and the discrete columns' indices."""
    matches = list(map(_ORANGE_NAME.fullmatch, labels))
    names = [match[2] if match else label for match, label in zip(matches, labels, strict=True)]
    if sum(map(bool, matches)) < max(2, len(labels) / 2) or len(set(names)) < len(names):
        return labels, []
    notes.append("Removed Orange's types and roles from the names.")
    return names, [index for index, match in enumerate(matches) if match and match[1] == "D"]
