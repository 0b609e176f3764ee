"""Describe which rows a chart's marks stand for, as conditions that `filter_rows` accepts.

The studio reads the description from the spec's `usermeta`, which Vega-Lite ignores.
"""

import math
from collections.abc import Iterable, Mapping
from datetime import datetime
from decimal import Decimal
from typing import Any

import polars as pl

from thinkgraph.blocks.chart import VegaSpec
from thinkgraph.blocks.transforms.tabular.sql import quote_name


def describe_selection(
    axes: Mapping[str, pl.Series] | None = None,
    groups: Mapping[str, Mapping[str, str]] | None = None,
    required: Iterable[pl.Series | None] = (),
    is_binned: bool = False,
) -> VegaSpec:
    """Return the `usermeta` of a chart whose rows can be selected.

    Args:
        axes: The column of each channel, "x" or "y", along which a range can be brushed.
        groups: For each field of a mark that can be clicked, the condition of each of its values.
        required: Other columns in which a missing value keeps a row out of the chart.
        is_binned: Whether a range extends to whole bins, which have the fields "start" and "end".
    """
    incomplete = (column for column in required if column is not None and _has_missing(column))
    selection = {
        "axes": {channel: _describe_axis(column) for channel, column in (axes or {}).items()},
        "groups": dict(groups or {}),
        "required": [f"{quote_name(column.name)} is not null" for column in incomplete],
        "binned": is_binned,
    }
    return {"selection": selection}


def build_group_conditions(column: pl.Series, groups: pl.Series) -> dict[str, str]:
    """Return the condition on `column` for each label in `groups`, from `label_groups`."""
    first_rows, name = groups.arg_unique(), _format_operand(column)
    values = dict(zip(groups.gather(first_rows), column.gather(first_rows), strict=True))
    kept = {label: v for label, v in values.items() if label not in ("(other)", "(missing)")}
    conditions = {label: _format_equality(name, value) for label, value in kept.items()}
    if "(other)" in values:
        conditions["(other)"] = f"not ({' or '.join([*conditions.values(), f'{name} is null'])})"
    if "(missing)" in values:
        has_text = "(missing)" in column.filter(groups == "(missing)").cast(pl.String)
        conditions["(missing)"] = f"{name} {"in ('(missing)', null)" if has_text else 'is null'}"
    return conditions


def build_equality_conditions(name: str, values: Mapping[str, Any]) -> dict[str, str]:
    """Return, for each label in `values`, the condition that the column `name` has its value."""
    return {label: _format_equality(quote_name(name), v) for label, v in values.items()}


def _format_operand(column: pl.Series) -> str:
    name = quote_name(column.name)
    # A formula cannot compare zoned times with a literal, so their wall time is compared as text.
    return f"strftime({name}, '%F %T%.6f')" if getattr(column.dtype, "time_zone", None) else name


def _format_equality(operand: str, value: Any) -> str:
    if isinstance(value, float) and math.isinf(value):
        return f"{operand} > 1e308" if value > 0 else f"{operand} < -1e308"
    if isinstance(value, int | float | Decimal):
        return f"{operand} = {str(value).lower()}"
    text = f"{value:%Y-%m-%d %H:%M:%S.%f}" if isinstance(value, datetime) else str(value)
    return f"{operand} = '{text.replace("'", "''")}'"


def _describe_axis(column: pl.Series) -> dict[str, str]:
    kinds = {pl.Date: "date", pl.Datetime: "datetime"}
    kind = next((kind for dtype, kind in kinds.items() if column.dtype == dtype), "number")
    to_number = " * 1" if column.dtype == pl.Boolean else ""
    return {"operand": _format_operand(column) + to_number, "kind": kind}


def _has_missing(column: pl.Series) -> bool:
    return column.has_nulls() or (column.dtype.is_float() and column.is_nan().any())
