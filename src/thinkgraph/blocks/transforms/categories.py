"""Category levels and codes, and the detection of columns that only resemble categories."""

import re
from collections.abc import Sequence

import polars as pl

MAX_ROWS_FOR_CAST = 5000
"""Up to this, a cast takes less time than building a lookup table."""
_ID_NAME = re.compile(r"(?i:(^|[\W_])id$|^id[\W_]|^(row_?(id|number)|index)$)|[a-z]I[dD]$")


def count_levels(column: pl.Series) -> pl.DataFrame:
    """Return each `level` of `column` as text with its `count`, by descending count and name."""
    counts = column.alias("level").drop_nulls().value_counts()
    return counts.cast({"level": pl.String}).sort("count", "level", descending=[True, False])


def encode_levels(column: pl.Series, levels: Sequence[str]) -> pl.Series:
    """Return the index in `levels` of each value of `column`; null if missing or not a level."""
    if column.dtype == pl.Categorical and levels and len(column) <= MAX_ROWS_FOR_CAST:
        return column.cast(pl.Enum(levels), strict=False).to_physical()
    if column.dtype != pl.Categorical or not levels:
        return column.cast(pl.String).cast(pl.Enum(levels), strict=False).to_physical()
    # A lookup by polars' physical codes is several times faster than one by text.
    codes, level_codes = column.to_physical(), pl.Series(levels, dtype=column.dtype).to_physical()
    size = int(max(codes.max() or 0, level_codes.max())) + 1  # type: ignore[type-var, arg-type]
    index_by_code = pl.Series(dtype=pl.UInt32).clear(size)
    return index_by_code.scatter(level_codes, range(len(levels))).gather(codes)


def is_free_text(counts: pl.DataFrame) -> bool:
    """Return whether most values in a result of `count_levels` are unique, as names are."""
    return counts.height > 10 and bool(counts.height > counts["count"].sum() / 2)


def is_row_number(column: pl.Series) -> bool:
    """Return whether `column` is an integer identifier, which reveals a sorted file's order."""
    has_id_name = column.dtype.is_integer() and _ID_NAME.search(column.name) is not None
    return has_id_name and column.n_unique() == column.len()
