"""Convert columns to visual channels: axis positions, colour groups and bins."""

import math

import polars as pl

from thinkgraph.blocks.chart import VegaSpec, build_axis_channel, build_legend_channel
from thinkgraph.blocks.context import note
from thinkgraph.blocks.errors import BlockError
from thinkgraph.table_io.parsing import replace_infinities

MAX_COLOURS = 10
MAX_BANDS = 30


def is_date_column(column: pl.Series) -> bool:
    """Return whether `column` has dates or datetimes."""
    return column.dtype in (pl.Date, pl.Datetime)


def is_continuous(column: pl.Series) -> bool:
    """Return whether `column` has numbers, dates or datetimes."""
    return column.dtype.is_numeric() or is_date_column(column)


def to_axis_values(column: pl.Series) -> pl.Series:
    """Return `column` as floats: dates as milliseconds of local time, non-finite values as null.

    Raises:
        BlockError: `column` is not a number, boolean or date column, or a value exceeds 1e300.
    """
    if is_date_column(column):
        column = column.cast(pl.Datetime("ms")) if column.dtype == pl.Date else column
        column = column.dt.replace_time_zone(None).dt.epoch("ms")
    elif not column.dtype.is_numeric() and column.dtype != pl.Boolean:
        raise BlockError(f'"{column.name}" must be a number or date column for this plot.')
    values = replace_infinities(column.cast(pl.Float64))
    if (values.abs() > 1e300).any():  # The axis domain would overflow.
        raise BlockError(f'"{column.name}" has numbers beyond 1e300. Filter those rows out.')
    return values


def build_column_axis(field: str, column: pl.Series, padding: int = 10) -> VegaSpec:
    """Return the channel for a `field` of `to_axis_values(column)`. `padding` is in pixels."""
    scale = {"nice": False, "padding": padding}
    if is_date_column(column):
        return build_axis_channel(field, column.name, "temporal", scale={"type": "utc", **scale})
    ticks: VegaSpec = {}
    if column.dtype.is_integer():
        # A year must read 2007, not 2,007.5.
        low, high = column.to_frame("v").select(low=pl.min("v"), high=pl.max("v")).row(0)
        ticks = {"format": "d" if high < 10_000 else ",d"}
        ticks |= {"values": [*range(low, high + 1)]} if high - low <= 12 else {"tickMinStep": 1}
    return build_axis_channel(field, column.name, scale={"zero": False, **scale}, axis=ticks)


def select_complete_rows(**fields: pl.Series | None) -> pl.DataFrame:
    """Return the `fields` that are not None as a frame, without rows that have a missing value.

    Raises:
        BlockError: No row remains.
    """
    columns = {field: values for field, values in fields.items() if values is not None}
    all_rows = pl.DataFrame(columns)
    rows = all_rows.drop_nulls()
    incomplete_names = " or ".join(
        dict.fromkeys(f'"{v.name}"' for v in columns.values() if v.has_nulls())
    )
    if rows.is_empty():
        cause = (
            f"no row has a value in {incomplete_names}"
            if incomplete_names
            else "the table has no rows"
        )
        raise BlockError(f"There is nothing to draw: {cause}.")
    if incomplete_names:
        omitted_count = all_rows.height - rows.height
        note(f"Rows omitted for a missing value in {incomplete_names}: {omitted_count:,}.")
    return rows


def label_groups(column: pl.Series, max_groups: int) -> pl.Series:
    """Return each row's group, as an Enum in the order of the values.

    Args:
        column: The values. Missing ones form the group "(missing)".
        max_groups: Beyond this count, the least frequent values form the group "(other)".

    Raises:
        BlockError: The column's type cannot be grouped.
    """
    values = (column.fill_nan(None) if column.dtype.is_float() else column).alias("value")
    if values.dtype.is_nested() or values.dtype in (pl.Binary, pl.Duration, pl.Object):
        raise BlockError(f'"{column.name}" has the type {values.dtype}, which cannot be grouped.')
    counts = values.drop_nulls().value_counts()
    max_values = max_groups - values.has_nulls()
    if is_pooled := counts.height > max_values:
        note(f'"{column.name}" has {counts.height:,} values: the least frequent form "(other)".')
        counts = counts.top_k(max_values - 1, by=["count", "value"], reverse=[False, True])
    kept = counts["value"].sort()
    names = [*kept.cast(pl.String), *["(other)"] * is_pooled, *["(missing)"] * values.has_nulls()]
    codes = values.replace_strict(kept, range(len(kept)), default=len(kept), return_dtype=pl.Int32)
    codes = codes.set(values.is_null(), len(names) - 1) if names else codes
    return pl.Series(column.name, names, pl.Enum([*dict.fromkeys(names)])).gather(codes)


def build_group_colour_encoding(groups: pl.Series | None) -> VegaSpec:
    """Return the colour encoding of the field "group", which has `groups`; empty for None."""
    if groups is None:
        return {}
    domain = groups.unique().sort().to_list()
    legend = {"symbolOpacity": 1}
    return {
        "color": build_legend_channel("group", groups.name, scale={"domain": domain}, legend=legend)
    }


def compute_extent(values: pl.Series) -> tuple[float, float]:
    """Return the minimum and maximum of `values`, padded if they are equal.

    Raises:
        BlockError: Their difference overflows.
    """
    low, high = values.to_frame("v").select(low=pl.min("v"), high=pl.max("v")).row(0)
    if not math.isfinite(high - low):
        raise BlockError("The range of the values is too large for an axis.")
    margin = max(0.5, abs(low) * 1e-6) if high - low <= abs(low) * 1e-12 + 1e-300 else 0.0
    return low - margin, high + margin


def compute_bin_index(field: str, low: float, high: float, bin_count: int) -> pl.Expr:
    """Return the index of each value of `field` among equal-width bins from `low` to `high`."""
    # Int64, since an index times a bin width in milliseconds overflows Int32.
    # The tolerance keeps 0.3 out of the bin that ends at 0.30000000000000004.
    position = (pl.col(field) - low) / ((high - low) / bin_count) + 1e-9
    return position.cast(pl.Int64).clip(0, bin_count - 1)
