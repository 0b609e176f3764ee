"""Drop the rows, columns and flags of a grid that hold no data, with a note on each kind."""

import re

import polars as pl

from thinkgraph.table_io.grid import Grid, Row, classify_cell
from thinkgraph.table_io.header import Header
from thinkgraph.table_io.messages import format_count, format_names, quote_text
from thinkgraph.table_io.options import ReadOptions
from thinkgraph.table_io.totals import find_subtotals, is_final_total

_MAX_FOOTER_ROWS = 200
_STATISTIC = re.compile(r"(average|mean|median|min|max|count|all)\W*", re.IGNORECASE)
_FOOTNOTE_START = re.compile(r"# |```|\(\d+ rows?|(sources?|notes?) ?:|©|\* ", re.IGNORECASE)
# A marker and its meaning, such as ":" and "not available".
_LEGEND = re.compile(r"(?:[:…]|\.{2,3}|\*+)[\t =]+[^\W\d][^\t]{3,}")
# A caption and a colon in any language, or a footnote mark.
_FOOTNOTE_PUNCTUATION = r"^\W*\w+\.?(?: \w+){0,2} ?(?::(?: |$)|：)|^(?:[*†‡※¹²³]|[(\[]?\w[)\]] )"
_PERIOD = re.compile(r"(?:19|20)\d\d(?:-?[MQSW]?\d\d?)?")
# Several flags come in alphabetical order, unlike the letters of "pcs" or "eur".
_FLAGGED_VALUE = r"^\s*(:|-?[\d.,]*\d) \bb?c?d?e?f?n?p?r?s?u?z?\b\s*$"


def drop_non_data_rows(grid: Grid, header: Header, options: ReadOptions, notes: list[str]) -> None:
    """Drop empty rows, comments, repeated headers, the footer and subtotals from `grid`.

    Raises:
        TableError: The last row may be either a total or data.
    """
    empty = find_empty_rows(grid.cells)
    # Empty rows at the very end need no note.
    is_trailing = empty - pl.int_range(len(empty), eager=True) >= grid.cells.height - len(empty)
    grid.drop_rows(empty.filter(is_trailing))
    grid.skip_rows(empty.filter(~is_trailing), "empty row", notes)
    grid.skip_rows(_find_repeated_headers(grid.cells, header.names), "repeated header", notes)
    height = grid.cells.height
    count = _count_footer_rows(grid, header) if options.skip_footer is None else options.skip_footer
    if count := min(count, height):
        label = quote_text(next(filter(None, grid.get_row_text(height - count)), ""))
        location = grid.locate_row(height - count)
        notes.append(
            f"Skipped {format_count(count, 'row')} below the table, from {location}: {label}."
        )
        grid.cells, grid.origins = grid.cells.head(-count), grid.origins.head(-count)
    grid.skip_rows(_find_comment_rows(grid.cells, header), "comment", notes)
    if not options.keep_subtotals:
        _drop_subtotals(grid, header, options, notes)


def _drop_subtotals(grid: Grid, header: Header, options: ReadOptions, notes: list[str]) -> None:
    subtotals, unconfirmed = find_subtotals(grid, header)
    if options.skip_footer is not None:
        last = [grid.cells.height - 1]
        subtotals, unconfirmed = ([] if rows == last else rows for rows in (subtotals, unconfirmed))
    if unconfirmed:
        notes.append(
            f"Kept {format_count(len(unconfirmed), 'row')} labelled as a total, since the rows "
            f"above have other sums: see {grid.locate_row(unconfirmed[0])}."
        )
    grid.skip_rows(pl.Series(subtotals, dtype=pl.UInt32), "subtotal", notes)


def find_empty_rows(cells: pl.DataFrame) -> pl.Series:
    """Return the indices of the rows of `cells` that hold nothing but white space."""
    rows = None
    # The fullest columns go first, and rule out nearly every row.
    for column in sorted(cells, key=lambda each: (each.null_count(), each.dtype == pl.String)):
        part = column if rows is None else column.gather(rows)
        if part.dtype == pl.String:
            found = (part.str.strip_chars().fill_null("") == "").arg_true()
        else:
            found = part.is_null().arg_true()
        rows = found if rows is None else rows.gather(found)
        if rows.is_empty():
            break
    return pl.Series(dtype=pl.UInt32) if rows is None else rows


def _find_repeated_headers(cells: pl.DataFrame, names: list[str]) -> pl.Series:
    """The rows that repeat the names, as in concatenated files."""
    last = cells[names[-1]]
    if len(names) == 1 or last.dtype != pl.String or not (is_name := last == last.name).any():
        return pl.Series(dtype=pl.UInt32)
    rows = is_name.arg_true()
    are_names = (pl.col(name).cast(pl.String).str.strip_chars() == name for name in names)
    return rows.filter(cells[rows].select(pl.all_horizontal(are_names)).to_series())


def _find_comment_rows(cells: pl.DataFrame, header: Header) -> pl.Series:
    first, *others = cells[header.names]
    if not others or first.dtype != pl.String or not all(other.has_nulls() for other in others):
        return pl.Series(dtype=pl.UInt32)
    is_alone = pl.DataFrame(others).select(pl.all_horizontal(pl.all().is_null())).to_series()
    return (first.str.starts_with("# ") & is_alone).arg_true()


def _count_footer_rows(grid: Grid, header: Header) -> int:
    """How many of the last rows are totals, footnotes or a legend."""
    height, count = grid.cells.height, 0
    for index in reversed(range(1, height)[-_MAX_FOOTER_ROWS:]):
        row = grid.get_row_text(index)
        if _lacks_data(row, grid, header):
            # It belongs to the footer only if it, or a row above it, shows that one has begun.
            is_caption = count == height - index - 1 > 0 and _is_apart(grid, index)
            if is_caption or _starts_footnotes(row, index, grid, header):
                count = height - index
        elif is_final_total(grid, header, index):
            count = height - index
        elif not _STATISTIC.fullmatch(next(filter(None, row), "")):
            break
    return count


def _lacks_data(row: Row, grid: Grid, header: Header) -> bool:
    types = {index: classify_cell(cell) for index, cell in enumerate(row) if cell}
    if "word" not in types.values():
        return set(types.values()) <= {"missing"}
    fitting = [index for index in types if types[index] == header.value_types.get(index)]
    misplaced = [i for i in types if i in header.value_types and types[i] == "word"]
    if fitting and misplaced and len(types) < len(row) and re.search(_FOOTNOTE_PUNCTUATION, row[0]):
        return True  # Its commas have split it, and a year has landed among numbers.
    if fitting:
        # A numbered footnote, below a table whose first column holds numbers.
        is_pair = len(types) == 2 < len(row) - 1 and len(fitting) == len(misplaced) == 1
        return is_pair and len(row[misplaced[0]].split()) > 2
    if misplaced or len(types) > 2:
        return bool(misplaced)
    return len(types) < sum(map(bool, grid.get_row_text(0))) or len(types) == 1 < len(row)


def _is_apart(grid: Grid, index: int) -> bool:
    """Whether an empty row stood above the row."""
    return bool(grid.origins[index] > grid.origins[index - 1] + 1)


def _starts_footnotes(row: Row, index: int, grid: Grid, header: Header) -> bool:
    filled = [position for position, cell in enumerate(row) if cell]
    if not filled:
        return False
    position, label, is_apart = filled[0], row[filled[0]], _is_apart(grid, index)
    if _LEGEND.fullmatch("\t".join(filter(None, row))) and (is_apart or header.value_types):
        return True
    is_alone = len(filled) == 1 < len(row)
    is_misplaced = any(classify_cell(row[i]) == "word" for i in filled if i in header.value_types)
    if _FOOTNOTE_START.match(label) or (is_apart and is_alone and len(row) > 2):
        return True
    if position in header.value_types and classify_cell(label) == "word":
        is_sentence = len(label.split()) > 2 or not re.search(r"\d", label)
        if is_apart or (is_alone and is_sentence):
            return True
    elif is_apart and is_misplaced and len(filled) < len(row):
        return True
    if len(row) == 1 or not (is_alone or is_misplaced):
        return False
    # Otherwise the text must be at the left edge, and unlike every value above it.
    cells = grid.cells.head(index)
    if any(column.count() for column in cells[:, :position]):
        return False
    column = cells.to_series(position)
    has_data = cells.drop(column.name).select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    if (~has_data & has_data.cum_max(reverse=True)).sum() > 0.1 * index:
        return False  # Rows of data are that sparse too.
    above = column.filter(has_data).cast(pl.String).drop_nulls()
    if above.is_empty():
        return False
    if re.search(_FOOTNOTE_PUNCTUATION, label) and header.value_types:
        return not above.str.contains(_FOOTNOTE_PUNCTUATION).any()
    is_sentence = len(label.split()) > 4 or label.endswith("。")
    return is_sentence and not (above.str.len_chars() * 1.5 > len(label)).any()


def drop_blank_columns(grid: Grid, header: Header, notes: list[str]) -> None:
    """Drop the columns of `grid` that have neither a name nor a value."""
    cells = grid.cells
    used = [name for name in header.unnamed if len(find_empty_rows(cells[[name]])) < cells.height]
    if len(header.unnamed) < len(header.names):
        if used:
            notes.append(f"Columns with no name are numbered: {format_names(used)}.")
        blank = sorted(set(header.unnamed) - set(used))
    else:
        # With no header, a blank column between others may be filled in the next file.
        first, last = (header.names.index(used[end]) if used else 0 for end in (0, -1))
        blank = header.names[:first] + header.names[last + 1 :]
    if blank:
        grid.cells = cells.drop(blank)


def strip_status_flags(grid: Grid, header: Header, head: list[Row], notes: list[str]) -> None:
    """Remove Eurostat's flags, as in "7.5 p" for a provisional value, from the cells of `grid`.

    Such letters may be units or parts of house numbers, so the table must show its origin: by its
    first name, by ":" for a missing value in `head`, or by periods as the names of its columns.
    """
    has_axis_name = "\\time" in header.names[0].lower()
    has_periods = sum(bool(_PERIOD.fullmatch(name)) for name in header.names) > 1
    if not (has_axis_name or has_periods or any(":" in row or ": " in row for row in head)):
        return
    stripped = []
    for column in grid.cells.select(pl.col(pl.String)):
        if not (is_flagged := column.str.contains(_FLAGGED_VALUE)).any():
            continue
        others = column.filter(~is_flagged).str.strip_chars().head(100)
        types = set(map(classify_cell, others))
        # Without the axis name, a lone "b" may mean billions, "s" seconds and "d" days.
        has_flags = has_axis_name or not column.str.contains(r"\d [bds]\s*$").eq(is_flagged).all()
        if has_flags and (has_axis_name or "number" in types) and types <= {"number", "missing"}:
            stripped.append(column.str.replace(_FLAGGED_VALUE, "${1}"))
    if stripped:
        names = format_names([column.name for column in stripped], 4)
        notes.append(f'In {names}, status flags such as "p" for provisional are dropped.')
        grid.cells = grid.cells.with_columns(stripped)
