"""Keep text in a delimited file from being run as a spreadsheet formula."""

import polars as pl

_FORMULA_START = r"^('*[=+\-@\t\r](?s:.))"


def escape_formulas(frame: pl.DataFrame, keep_numbers: bool = False) -> pl.DataFrame:
    """Put an apostrophe before each name and text that a spreadsheet would evaluate.

    Args:
        frame: The table to be written.
        keep_numbers: Leave text that is a plain number, such as "-2", as it is.
    """

    def escape_text(column: pl.Series) -> pl.Series:
        text = column.cast(pl.String)
        escaped = text.str.replace(_FORMULA_START, "'${1}")
        if keep_numbers:
            return escaped.zip_with(text.cast(pl.Float64, strict=False).is_null(), text)
        return escaped

    columns = []
    for column, name in zip(frame, escape_text(pl.Series(frame.columns)), strict=True):
        if column.dtype in (pl.String, pl.Categorical, pl.Enum):
            words = column if column.dtype == pl.String else column.unique().cast(pl.String)
            column = escape_text(column) if words.str.contains(_FORMULA_START).any() else column
        columns.append(column.alias(name))
    return pl.DataFrame(columns)


def unescape_formulas(cells: pl.DataFrame) -> pl.DataFrame:
    """Return `cells` without the apostrophes that `escape_formulas` puts before =, +, - and @."""
    has_apostrophe = cells.select(pl.col(pl.String).str.starts_with("'").any())
    names = [column.name for column in has_apostrophe if column.item()]
    if not names:
        return cells
    return cells.with_columns(pl.col(names).str.replace(r"^'('*[=+\-@])", "${1}"))
