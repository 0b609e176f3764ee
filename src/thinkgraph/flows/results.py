"""A node's output values, and their JSON descriptions for the terminal and the studio."""

import math
from dataclasses import dataclass
from datetime import date, time
from pathlib import Path
from typing import Any, TypedDict

from thinkgraph.blocks.spec import Port
from thinkgraph.blocks.values import Value

_PREVIEW_ROWS = 8
_PREVIEW_COLUMNS = 30
_MAX_CELL_LENGTH = 2000
_MAX_SAFE_INTEGER = 2**53


class Output(TypedDict):
    """The description of one output value."""

    type: str
    headline: str
    summary: Any
    formats: list[str]


class Result(TypedDict):
    """A small description of one run of a node, which displays without loading its values."""

    key: str
    seconds: float
    notes: list[str]
    printed: str
    curve: list[dict[str, float]]
    outputs: dict[str, Output]


Panels = dict[str, list[dict[str, Any]]]


@dataclass
class Outcome:
    """A node's values, by port, with their description."""

    values: dict[str, Any]
    result: Result
    panels: Panels

    def without_values(self) -> Outcome:
        """Return only the description, which is cheap to transfer from a worker."""
        return Outcome({}, self.result, self.panels)


def describe_output(port: Port, value: Any) -> Output:
    """Return the description of `value`, which a block returned on `port`."""
    if isinstance(value, Value):
        headline, summary, formats = value.headline(), value.summary(), list(value.formats)
    elif isinstance(value, Path):
        headline, summary, formats = value.name, str(value), []
    else:
        summary, formats = value, []
        headline = f"{value:.12g}" if isinstance(value, float) else str(value)
    return Output(
        type=port.type, headline=headline, summary=to_json_value(summary), formats=formats
    )


def build_panels(value: Any) -> list[dict[str, Any]]:
    """Return `value`'s panels as JSON. A table's includes its first rows, for the terminal."""
    panels: list[dict[str, Any]] = to_json_value(value.panels()) if isinstance(value, Value) else []
    for panel in panels:
        if panel["kind"] == "table":
            preview = value.frame[:_PREVIEW_ROWS, :_PREVIEW_COLUMNS]
            panel.update(
                columns=preview.columns,
                rows=serialize_rows(preview.rows()),
                shape=value.frame.shape,
            )
    return panels


def serialize_rows(rows: list[tuple[Any, ...]]) -> list[list[Any]]:
    """Return `rows` as JSON for a browser: big integers as strings, long text truncated."""
    return [[_serialize_cell(value) for value in row] for row in rows]


def to_json_value(value: Any) -> Any:
    """Return `value` as strict JSON, which has no NaN, infinity, dates or NumPy scalars."""
    if value is None or isinstance(value, str | bool):
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None if math.isnan(value) else str(value)
    if isinstance(value, int):
        return value
    if isinstance(value, dict):
        return {str(name): to_json_value(member) for name, member in value.items()}
    if isinstance(value, list | tuple):
        return [to_json_value(member) for member in value]
    if isinstance(value, date | time):
        return value.isoformat()
    return to_json_value(value.tolist()) if hasattr(value, "tolist") else str(value)


def _serialize_cell(value: Any) -> Any:
    cell = to_json_value(value)
    inexact = isinstance(cell, int) and abs(cell) > _MAX_SAFE_INTEGER
    if inexact or isinstance(cell, list | dict):
        cell = str(cell)
    too_long = isinstance(cell, str) and len(cell) > _MAX_CELL_LENGTH
    return f"{cell[:_MAX_CELL_LENGTH]}…" if too_long else cell
