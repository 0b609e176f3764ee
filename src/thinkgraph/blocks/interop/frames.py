"""pandas, polars and Arrow frames as the polars frames that tables hold."""

import sys
from collections import Counter
from datetime import date, timedelta, tzinfo
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from thinkgraph.blocks.context import log_notes, note
from thinkgraph.blocks.errors import BlockError
from thinkgraph.table_io.categories import infer_words


def is_frame(value: object) -> bool:
    """Return whether `value` is a pandas or polars frame, or has an Arrow stream."""
    return isinstance(value, pl.LazyFrame) or hasattr(value, "__arrow_c_stream__")


def convert_frame(data: Any) -> pl.DataFrame:
    """Return `data` as a polars frame, with the kinds that `read_table` would give its columns.

    NaN becomes a missing value, strings that recur become categories, times that are all
    midnight become dates, and durations become seconds. The index of a pandas frame becomes a
    column if it has a name or holds dates.

    Args:
        data: A pandas or polars frame, or an Arrow table. It is not modified.

    Raises:
        TypeError: `data` is not a frame.
        BlockError: Two columns have the same name.
    """
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(data, pandas.DataFrame):
        frame = _convert_pandas_frame(pandas, data)
    elif isinstance(data, pl.LazyFrame):
        frame = data.collect()
    elif is_frame(data) and getattr(data, "ndim", 2) == 2 and not isinstance(data, pl.Series):
        frame = data if isinstance(data, pl.DataFrame) else pl.DataFrame(data)
    else:
        raise TypeError(f"expected a pandas, polars or Arrow frame, not {type(data).__name__}.")
    return pl.DataFrame([_normalize_column(column) for column in frame])


def convert_features(X: Any, names: list[str] | None = None) -> pl.DataFrame:
    """Return a frame, a list of dicts or a two-dimensional array as a polars frame.

    Args:
        X: The rows.
        names: The names of an array's columns. By default x0, x1 and so on.

    Raises:
        ValueError: `X` does not have two dimensions, or one column for each of `names`.
    """
    if is_frame(X) and getattr(X, "ndim", 2) == 2:
        return convert_frame(X)
    if isinstance(X, list) and X and isinstance(X[0], dict):
        return convert_frame(pl.from_dicts(X, infer_schema_length=None, strict=False))
    array = X.toarray() if hasattr(X, "toarray") else X
    array = array if isinstance(array, np.ndarray) else np.array(array, dtype=object)
    if array.ndim != 2:
        raise ValueError(f"X must be a frame or a 2D array, but has the shape {array.shape}.")
    names = names or [f"x{index}" for index in range(array.shape[1])]
    if len(names) != array.shape[1]:
        raise ValueError(f"X has {array.shape[1]} columns, but {len(names)} are expected.")
    return convert_frame(pl.DataFrame(list(map(convert_array, names, array.T, strict=True))))


def convert_array(name: str, values: np.ndarray[Any, Any]) -> pl.Series:
    """Return the one-dimensional `values` as the column `name`. Mixed types become strings."""
    if values.dtype.kind == "M" and values.dtype != "M8[D]":
        values = values.astype("M8[us]")
    if values.dtype.kind == "m":
        values = values / np.timedelta64(1, "s")
    if values.dtype != object:
        return pl.Series(name, values)
    items = [None if item is None or item != item else item for item in values.tolist()]
    types = set(map(type, items)) - {type(None)}
    if types <= {str} or types <= {bool, np.bool_}:
        return pl.Series(name, items, pl.String if types <= {str} else pl.Boolean, strict=False)
    if all(issubclass(each, Real) or each.__name__ == "Decimal" for each in types):
        is_integer = all(issubclass(each, int | np.integer) for each in types)
        return pl.Series(name, items if is_integer else np.array(items, float), strict=False)
    if all(issubclass(each, date) for each in types):
        return pl.Series(name, items, strict=False)
    return pl.Series(name, [None if item is None else str(item) for item in items], pl.String)


def narrow_to_dates(times: pl.Series) -> pl.Series:
    """Return the naive datetimes `times` as dates if all of them are midnight."""
    dates = times.cast(pl.Date)
    return dates if dates.cast(times.dtype).equals(times) else times


def _convert_pandas_frame(pandas: Any, data: Any) -> pl.DataFrame:
    """Goes through NumPy, since `polars.from_pandas` needs pyarrow, which pandas does not."""
    names = ["_".join(map(str, n)).rstrip("_") if type(n) is tuple else str(n) for n in data]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise BlockError(f'the frame has several columns named "{repeated[0]}". Rename them.')
    columns = {}
    for level, name in enumerate(data.index.names):
        values = data.index.get_level_values(level)
        is_time = isinstance(values, pandas.DatetimeIndex | pandas.PeriodIndex)
        if name is not None or is_time:
            columns["index" if name is None else str(name)] = values.to_series()
    columns |= {name: column for name, (_, column) in zip(names, data.items(), strict=True)}
    return pl.DataFrame([_convert_pandas_column(pandas, *item) for item in columns.items()])


def _convert_pandas_column(pandas: Any, name: str, column: Any) -> pl.Series:
    dtype = column.dtype
    if isinstance(dtype, pandas.CategoricalDtype):
        levels = pl.Series(name, list(map(str, dtype.categories)), pl.Categorical)
        codes = pl.Series(column.cat.codes.to_numpy())
        return levels.gather(codes.set(codes < 0, None))
    if isinstance(dtype, pandas.PeriodDtype):
        return convert_array(name, column.dt.start_time.to_numpy())
    if isinstance(dtype, pandas.DatetimeTZDtype):
        utc_times = convert_array(name, column.dt.tz_convert(None).to_numpy())
        zone = _get_time_zone_name(name, dtype.tz)
        return utc_times.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return convert_array(name, column.to_numpy(copy=True))
    if isinstance(dtype, pandas.ArrowDtype) or getattr(dtype, "storage", "") == "pyarrow":
        return pl.Series(name, column.array.__arrow_array__())
    return convert_array(name, column.to_numpy(object, na_value=None))


def _get_time_zone_name(column_name: str, zone: tzinfo) -> str:
    """polars takes only IANA names, which exist for fixed offsets of whole hours too."""
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None):
        return str(name)
    offset = zone.utcoffset(None)
    if offset is None or (hours := offset / timedelta(hours=1)) not in range(-12, 15):
        text = f'In "{column_name}", times are converted to UTC. Use tz_convert with a named zone.'
        note(text)
        log_notes("frame", [text])
        return "UTC"
    return f"Etc/GMT{-hours:+.0f}" if hours else "UTC"  # These names invert the sign.


def _normalize_column(column: pl.Series) -> pl.Series:
    dtype = column.dtype
    if dtype == pl.Duration:
        return column.dt.total_microseconds() / 1e6
    if dtype in (pl.Decimal, pl.Float16):
        column = column.cast(pl.Float64)
    if column.dtype.is_float():
        return column.fill_nan(None) if np.isnan(float(column.sum())) else column
    # pandas has no type for dates without a time.
    if isinstance(dtype, pl.Datetime) and dtype.time_zone is None:
        return narrow_to_dates(column)
    if dtype == pl.String:
        rule, _, _ = infer_words(column, None, [], [], merge_spellings=False)
        return column.cast(pl.Categorical) if rule["kind"] == "category" else column
    return column.cast(pl.Categorical) if dtype == pl.Enum else column
