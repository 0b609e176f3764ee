"""Per-column summaries of a frame."""

from datetime import date, datetime
from typing import Any

import numpy as np
import polars as pl

from thinkgraph.blocks.columns import get_column_kind
from thinkgraph.table_io.parsing import replace_infinities

_BIN_COUNT = 20
_TOP_VALUE_COUNT = 10
_MAX_LABEL_LENGTH = 60


def summarize_columns(frame: pl.DataFrame) -> list[dict[str, Any]]:
    """Return, as strict JSON, each column's name, kind, missing, distinct, low, high and mean.

    `bars` is a histogram of numbers or dates, or else the most frequent values.
    """
    return [_summarize_column(column) for column in frame]


def profile_frame(frame: pl.DataFrame) -> pl.DataFrame:
    """Return one row of summary statistics for each column of `frame`."""
    rows = [_compute_statistics(column) for column in frame]
    numbers = [column for column in frame if column.dtype.is_numeric()]
    std_and_median = {c.name: (c.std(), c.median()) for c in map(_select_finite, numbers)}
    for row in rows:
        if row["kind"] == "date":
            row["values"] = f"{row['low']} to {row['high']}" if row["distinct"] else None
            row["low"] = row["high"] = row["mean"] = None
        elif row["kind"] != "number":
            row["values"] = ", ".join(bar["label"] for bar in row["bars"][:3]) or None
        row["std"], row["median"] = std_and_median.get(row["name"], (None, None))
    schema = {"name": pl.String, "kind": pl.Categorical, "missing": pl.Int64, "distinct": pl.Int64}
    statistics = dict.fromkeys(["mean", "std", "low", "median", "high"], pl.Float64)
    return pl.DataFrame(rows, {**schema, **statistics, "values": pl.String}).rename(
        {"name": "column"}
    )


def _summarize_column(column: pl.Series) -> dict[str, Any]:
    summary = _compute_statistics(column)
    if summary["kind"] in ("number", "date"):
        values = _select_finite(column)
        is_discrete = summary["distinct"] <= _BIN_COUNT
        summary["bars"] = (
            _build_bars(_count_values(values).sort("value"))
            if is_discrete
            else _build_histogram(values)
        )
    return summary


def _compute_statistics(column: pl.Series) -> dict[str, Any]:
    kind, values = get_column_kind(column.dtype), _select_finite(column)
    statistics = {"name": column.name, "kind": kind, "missing": len(column) - len(values)}
    if kind in ("number", "date"):
        low, high, mean = map(_to_json_value, (values.min(), values.max(), values.mean()))
        mean = mean[:10] if mean and column.dtype == pl.Date else mean
        return statistics | {"distinct": values.n_unique(), "low": low, "high": high, "mean": mean}
    counts = _count_values(values.cast(pl.String) if kind == "text" else values)
    most_frequent = counts.top_k(_TOP_VALUE_COUNT, by=["count", "value"], reverse=[False, True])
    bars = _build_bars(most_frequent.sort("count", "value", descending=[True, False]))
    return statistics | {
        "distinct": len(counts),
        "low": None,
        "high": None,
        "mean": None,
        "bars": bars,
    }


def _select_finite(column: pl.Series) -> pl.Series:
    return replace_infinities(column).drop_nulls().rechunk()


def _to_json_value(value: Any) -> Any:
    if isinstance(value, date):
        return value.isoformat(" ", "seconds") if isinstance(value, datetime) else value.isoformat()
    if value is None or isinstance(value, int):
        return value
    return float(value) if np.isfinite(float(value)) else None


def _count_values(values: pl.Series) -> pl.DataFrame:
    return values.alias("value").value_counts()


def _build_bars(counts: pl.DataFrame) -> list[dict[str, Any]]:
    labels = counts["value"].cast(pl.String).str.head(_MAX_LABEL_LENGTH)
    return [{"label": text, "count": n} for text, n in zip(labels, counts["count"], strict=True)]


def _build_histogram(values: pl.Series) -> list[dict[str, Any]]:
    # Halved, so that the distance between any two floats is finite.
    halves = values.to_physical().cast(pl.Float64).to_numpy() / 2
    low, width = halves.min(), np.ptp(halves) / _BIN_COUNT or 1.0
    if not values.dtype.is_float():
        width = (np.floor(width * 2) + 1) / 2  # Each bin spans equally many integers.
    counts = np.bincount(np.minimum((halves - low) / width, _BIN_COUNT - 1).astype(np.intp))
    edges = (low + width * np.arange(len(counts) + 1)) * 2
    if values.dtype.is_temporal():
        labels = [
            _to_json_value(edge) for edge in pl.Series(edges).cast(pl.Int64).cast(values.dtype)
        ]
    else:
        digits = int(min(max(np.log10(np.abs(edges).max() / width), 1), 14)) + 3
        labels = [f"{edge:.{digits}g}" for edge in edges]
    return [
        {"label": f"{start} to {end}", "count": int(count)}
        for start, end, count in zip(labels, labels[1:], counts, strict=False)
    ]
