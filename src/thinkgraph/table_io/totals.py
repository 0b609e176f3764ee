"""Find the rows that sum up other rows."""

import math
import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from thinkgraph.table_io.errors import TableError
from thinkgraph.table_io.grid import Grid, classify_cell
from thinkgraph.table_io.header import Header
from thinkgraph.table_io.inference import find_candidates
from thinkgraph.table_io.messages import quote_text
from thinkgraph.table_io.options import ReadOptions
from thinkgraph.table_io.parsing import format_column

_TOTAL_WORDS = (
    "total(?:s|e|es|t| général| general)?|sum(?:me|a|ma)?|totaal|gesamt(?:summe|ergebnis)?"
    "|insgesamt|razem|ogółem|celkem|összesen|toplam|yhteensä|итого|всего|合[计計]|总计|總計|합계|총계"
)
_SUBTOTAL_WORDS = (
    "sub[- ]?tota+le?s?|sous[- ]total|zwischensumme|ara toplam|mezisoučet|小[计計]|소계"
)
_TOTAL_LABEL = re.compile(rf"(?:grand |overall )?(?:{_TOTAL_WORDS})\W*", re.IGNORECASE)
_ANY_LABEL = rf"(?i)\b(?:grand |overall )?(?:{_SUBTOTAL_WORDS}|{_TOTAL_WORDS})\b"
_MAX_CHECKED_COLUMNS = 6
_MAX_ROWS_WITHOUT_LABELS = 5_000
_MAX_OPEN_GROUPS = 200
_MIN_EVIDENCE_DIGITS = 6


def is_final_total(grid: Grid, header: Header, index: int) -> bool:
    """Return whether the row at `index` sums up all above it, and is no firm called "Total".

    Raises:
        TableError: Its label says so, its numbers do not, and it is otherwise like the data.
    """
    row = grid.get_row_text(index)
    words = [cell for cell in row if classify_cell(cell) not in ("missing", "number")]
    is_labelled = bool(words and _TOTAL_LABEL.fullmatch(words[0]))
    # Any word will do as a label, in a first column of dates or numbers.
    is_margin = words == ["All"] and index > 1  # As pandas labels one.
    is_word_label = words == row[:1] and (0 in header.value_types or is_margin)
    if not is_labelled and (words or row[0]) and not is_word_label:
        return False
    above = [grid.get_row_text(other) for other in range(max(0, index - 20), index)]
    numbers = [position for position, cell in enumerate(row) if classify_cell(cell) == "number"]
    if not is_labelled and not (
        (index > 2 or is_margin) and numbers and all(other[0] for other in above)
    ):
        return False
    columns = (grid.cells.to_series(i).head(index + 1) for i in numbers[:_MAX_CHECKED_COLUMNS])
    # Subtotals above it double the sum.
    are_sums = [_ends_with_sum(column, (1, 2) if is_labelled else (1,)) for column in columns]
    if not is_labelled or any(are_sums):
        return is_labelled or all(are_sums)
    position = row.index(words[0])
    if len(words) > 1 or any(other[position] == words[0] for other in above):
        return False
    lacks_words = any(not cell and all(other[i] for other in above) for i, cell in enumerate(row))
    if lacks_words or all(classify_cell(other[position]) != "word" for other in above):
        return True
    if not numbers:
        return False
    raise TableError(
        f"{quote_text(words[0])} on {grid.locate_row(index)} may be a total, but its numbers are "
        "not the sums of the rows above.",
        'Set "skip_footer" to 1 to skip it, or to 0 to keep it.',
    )


def _parse_amounts(column: pl.Series) -> list[pl.Series]:
    """The column as floats, under each decimal mark that fits it."""
    if column.dtype == pl.String and not column.str.contains(r"[^0-9.]|^[1-9]\d?\d?\.\d{3}$").any():
        return [column.cast(pl.Float64, strict=False)]
    try:
        candidates = find_candidates(column, {"kind": "number"}, ReadOptions(), str)
    except TableError:
        return []
    return [candidate.values.cast(pl.Float64) for candidate in candidates]


def _ends_with_sum(column: pl.Series, multiples: tuple[int, ...]) -> bool:
    decimals = re.search(r"[.,](\d+)\D*$", format_column(column.tail(1))[0])
    rounding = 0.51 * 10 ** -len(decimals[1] if decimals else "")
    return any(
        math.isclose(values[-1] * multiple, values.head(-1).sum(), rel_tol=1e-3, abs_tol=rounding)
        for values in _parse_amounts(column)
        for multiple in multiples
        if values[-1] and (multiple == 1 or (values.head(-1) > 0).sum() > 3)
    )


def find_subtotals(grid: Grid, header: Header) -> tuple[list[int], list[int]]:
    """Find the rows whose numbers are the sums of a group of rows above them.

    A row labelled "Subtotal" or "North total" needs one such number. Rows with any other label
    need most of their numbers to be sums, too exact for chance, and must cover the whole table.

    Returns:
        The indices of those rows, and of the rows that have such a label but hold no sums.
    """
    types, cells = header.value_types, grid.cells
    numeric = [index for index, cell_type in types.items() if cell_type == "number"]
    texts = [i for i, dtype in enumerate(cells.dtypes[: len(header.names)]) if dtype == pl.String]
    label_columns = list(map(cells.to_series, [i for i in texts if i == 0 or i not in types][:3]))
    labelled = _find_labelled_rows(grid, label_columns)
    has_words = any(index not in types for index in texts)
    is_small = has_words and 2 < cells.height <= _MAX_ROWS_WITHOUT_LABELS
    if not (labelled or is_small):
        return [], []
    # A leading column of numbers is usually a year or an id, so the last ones are checked.
    indices = [index for index in numeric if index < len(header.names)][-_MAX_CHECKED_COLUMNS:]
    columns = [
        found[0].to_numpy() for i in indices if (found := _parse_amounts(cells.to_series(i)))
    ]
    if not columns:
        return [], labelled
    amounts = np.nan_to_num(np.column_stack(columns))
    with np.errstate(all="ignore"):
        subtotals = _match_sums(amounts, labelled, is_labelled=True)[0] if labelled else []
        if len(subtotals) * 2 < len(labelled):
            subtotals = []  # Totals that precede their parts can match another sum by chance.
        if not subtotals and is_small and _may_end_with_subtotal(amounts):
            rows, digits = _match_sums(amounts, list(range(2, len(amounts))), is_labelled=False)
            if rows and rows[-1] == len(amounts) - 1 and digits >= _MIN_EVIDENCE_DIGITS:
                subtotals = rows
    return subtotals, sorted(set(labelled) - set(subtotals))


def _find_labelled_rows(grid: Grid, columns: list[pl.Series]) -> list[int]:
    """Rows labelled as totals, alone or with a name from the rows above: no film "Total Recall"."""
    rows = set()
    for column in columns:
        # Real totals recur throughout a long table, so its start shows whether to search it all.
        if not column.head(_MAX_ROWS_WITHOUT_LABELS).str.contains(_ANY_LABEL).any():
            continue
        indices = column.str.contains(_ANY_LABEL).arg_true()
        names = column.gather(indices).str.replace(_ANY_LABEL, "").str.strip_chars(" :-–(),.")
        is_subtotal = column.gather(indices).str.contains(f"(?i){_SUBTOTAL_WORDS}")
        for index, name, is_certain in zip(indices, names, is_subtotal, strict=True):
            above = (grid.get_row_text(other) for other in reversed(range(index)[-20:]))
            if is_certain or not name or any(name in row for row in above):
                rows.add(index)
    return sorted(rows)


def _may_end_with_subtotal(amounts: NDArray[np.float64]) -> bool:
    """A quick test: the last row is the sum of rows just above it, or of all the subtotals."""
    sums = amounts[-2::-1].cumsum(axis=0)
    sums = np.vstack([sums[1:], sums[-1] / 2])
    is_match = (np.abs(sums - amounts[-1]) <= 1e-9 * np.abs(amounts[-1])) & (amounts[-1] != 0)
    return bool((is_match.sum(axis=1) * 2 >= max(np.count_nonzero(amounts[-1]), 1)).any())


def _match_sums(
    amounts: NDArray[np.float64], candidates: list[int], is_labelled: bool
) -> tuple[list[int], int]:
    """The candidates that sum the data rows since an earlier subtotal, and their evidence."""
    cumulative = amounts.cumsum(axis=0) - amounts
    excluded = np.zeros(amounts.shape[1])
    group_starts = [np.zeros(amounts.shape[1])]
    rows: list[int] = []
    digits_by_ratio: dict[float, int] = {}
    for index in candidates:
        total, running = amounts[index], cumulative[index] - excluded
        start = rows[-1] + 1 if rows else 0
        sums = running - np.array(group_starts[:1] + group_starts[-_MAX_OPEN_GROUPS:])
        tolerance = (1e-3 if is_labelled else 1e-9) * np.abs(total)
        matches = (np.abs(sums - total) <= tolerance) & (total != 0)
        is_match = matches[matches.sum(axis=1).argmax()]
        if not is_match.any():
            continue
        if not is_labelled:
            if is_match.sum() * 2 < np.count_nonzero(total) or index - start == 1:
                continue
            _record_evidence(amounts[start:index, is_match], total[is_match], digits_by_ratio)
        rows.append(index)
        excluded += total
        group_starts.append(running)
    return rows, sum(digits_by_ratio.values())


def _record_evidence(
    parts: NDArray[np.float64], totals: NDArray[np.float64], digits_by_ratio: dict[float, int]
) -> None:
    """Record each sum's significant digits under the ratio of its first part to it.

    Proportional columns and groups count once: visits 1, 2, 3 of each patient are one coincidence.
    """
    for column, total in zip(parts.T, totals, strict=True):
        if np.count_nonzero(column) > 1:
            digit_count = len(f"{abs(total):.9e}".partition("e")[0].replace(".", "").rstrip("0"))
            ratio = round(column[column != 0][0] / total, 3)
            digits_by_ratio[ratio] = min(digit_count, digits_by_ratio.get(ratio, digit_count))
