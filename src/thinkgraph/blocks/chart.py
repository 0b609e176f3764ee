"""The chart value: a Vega-Lite spec with its aggregated data inline.

Vega-Lite reads dots and brackets in a field name as a path, and interpolates a channel's title
into expressions. So fields have fixed names such as "x", and user text goes only into data values
and into the titles of axes and legends, which are always plain text.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import polars as pl
import polars.selectors as cs

from thinkgraph.blocks.chart_rendering import render_chart
from thinkgraph.blocks.errors import BlockError
from thinkgraph.blocks.values import Panel, Value
from thinkgraph.table_io.atomic import replace_atomically

VegaSpec = dict[str, Any]
REFERENCE_LINE_COLOUR = "#8b909a"
"""For reference lines and whiskers: visible in both the light and the dark theme."""


@dataclass(frozen=True)
class Chart(Value):
    """A titled spec. The page sets the background and text colours, so `spec` sets neither."""

    port: ClassVar[str] = "chart"
    formats: ClassVar[tuple[str, ...]] = (".svg", ".png")

    title: str
    spec: VegaSpec

    def summary(self) -> Any:
        return {"title": self.title}

    def headline(self) -> str:
        return self.title

    def panels(self) -> list[Panel]:
        return [{"kind": "chart", "title": self.title, "spec": self.spec}]

    def save(self, path: Path) -> None:
        """Write the chart to `path`. Raises BlockError unless its suffix is .svg or .png."""
        suffix = path.suffix.lower()
        if suffix not in self.formats:
            raise BlockError(f'A chart is saved as .svg or .png, not as "{path.name}".')
        with replace_atomically(path) as temporary_path:
            temporary_path.write_bytes(render_chart(self.title, self.spec, suffix))


def build_chart(title: str, rows: pl.DataFrame, **view: Any) -> Chart:
    """Return a chart of `rows`. `view` is the rest of the spec: `mark`, `encoding` or `layer`."""
    return Chart(title, {"width": 440, "height": 280, "data": build_inline_data(rows), **view})


def build_inline_data(rows: pl.DataFrame) -> VegaSpec:
    """Return `rows` as a spec's `data`. NaN and infinity become null, and dates ISO strings."""
    formatted = rows.with_columns(cs.datetime().dt.to_string("%Y-%m-%dT%H:%M:%S%.3fZ"))
    return {"values": json.loads(formatted.write_json())}


def build_axis_channel(
    field: str, title: str | None, kind: str = "quantitative", **properties: Any
) -> VegaSpec:
    """Return an x or y channel.

    Args:
        field: The data field.
        title: The axis title, or None for no title.
        kind: The Vega-Lite measurement type.
        properties: Other channel properties, such as `scale`, `sort` or `axis`.
    """
    return {
        "field": field,
        "type": kind,
        **properties,
        "axis": {"title": title, **properties.get("axis", {})},
    }


def build_legend_channel(
    field: str, title: str | None, kind: str = "nominal", **properties: Any
) -> VegaSpec:
    """Return a colour, size or shape channel. The arguments are those of `build_axis_channel`."""
    legend = {"title": title, **properties.get("legend", {})}
    return {"field": field, "type": kind, **properties, "legend": legend}
