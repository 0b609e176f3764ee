"""The panels of a value as HTML, which needs neither a network connection nor an extension."""

from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

from thinkgraph.blocks.chart_rendering import render_chart
from thinkgraph.blocks.columns import get_column_kinds

MAX_GRID_ROWS = 60
EDGE_ROW_COUNT = 5
MAX_COLUMNS = 40
MAX_CELL_LENGTH = 200
MAX_NETWORK_SIZE = 20_000


def render_value(value: Any, notes: Iterable[str]) -> str:
    """Return the headline, the panels and the `notes` of the `Value`, with all text escaped."""
    return render_named_values({"": value}, notes)


def render_named_values(values: Mapping[str, Any], notes: Iterable[str]) -> str:
    """Return what `render_value` does, for several `values` under their names."""
    parts = []
    for name, value in values.items():
        is_value = hasattr(value, "panels")
        headline = escape(value.headline() if is_value else str(value))
        parts.append(
            f"<p>{name and f'<code>{escape(name)}</code> '}<strong>{headline}</strong></p>"
        )
        parts += [_render_panel(value, panel) for panel in _list_panels(value)] if is_value else []
    if items := "".join(f"<li>{escape(text)}</li>" for text in notes):
        parts.append(f'<ul style="opacity: 0.75">{items}</ul>')
    # MathJax would typeset the text between two dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _list_panels(value: Any) -> Sequence[Mapping[str, Any]]:
    """A value without panels, such as a learner, shows its summary."""
    panels: Sequence[Mapping[str, Any]] = value.panels()
    if panels or not isinstance(summary := value.summary(), dict):
        return panels
    rows = [item for item in summary.items() if item[1] != value.headline()]
    return [{"kind": "grid", "columns": [], "rows": rows}]


def _render_panel(value: Any, panel: Mapping[str, Any]) -> str:
    title = panel.get("title", "")
    caption = f"<p>{escape(title)}</p>" if title not in ("", value.headline()) else ""
    match panel["kind"]:
        case "grid":
            rows = panel["rows"]
            omitted = [[f"… {len(rows) - MAX_GRID_ROWS:,} more rows"]] * (len(rows) > MAX_GRID_ROWS)
            return caption + _render_grid([panel["columns"]], [*rows[:MAX_GRID_ROWS], *omitted])
        case "text":
            return f"{caption}<pre>{escape(panel['text'])}</pre>"
        case "chart":
            image = b64encode(render_chart(None, panel["spec"], ".svg")).decode()
            return f'{caption}<img alt="{escape(title)}" src="data:image/svg+xml;base64,{image}">'
        case "table":
            return _render_frame(value.frame)
    return _render_network(value)


def _render_frame(frame: Any) -> str:
    columns = frame[:, :MAX_COLUMNS]
    if frame.height <= 4 * EDGE_ROW_COUNT:
        rows = columns.rows()
    else:
        first, last = columns.head(EDGE_ROW_COUNT), columns.tail(EDGE_ROW_COUNT)
        rows = [*first.rows(), ["…"] * columns.width, *last.rows()]
    grid = _render_grid([columns.columns, list(get_column_kinds(columns).values())], rows)
    omitted_count = frame.width - columns.width
    return grid + (f"<p>… and {omitted_count:,} more columns</p>" if omitted_count else "")


def _render_grid(headers: Sequence[Sequence[Any]], rows: Sequence[Sequence[Any]]) -> str:
    def render_row(cells: Sequence[Any], tag: str) -> str:
        return f"<tr>{''.join(f'<{tag}>{_format_cell(cell)}</{tag}>' for cell in cells)}</tr>"

    head = "".join(render_row(cells, "td" if i else "th") for i, cells in enumerate(headers))
    body = "".join(render_row(cells, "td") for cells in rows)
    return f'<table class="dataframe"><thead>{head}</thead><tbody>{body}</tbody></table>'


def _format_cell(cell: Any) -> str:
    if cell is None:
        return '<span style="opacity: 0.5">–</span>'
    if isinstance(cell, float):
        return f"{cell:.2f}" if 1e4 <= abs(cell) < 1e15 else f"{cell:.6g}"
    text = str(cell)
    return escape(text if len(text) <= MAX_CELL_LENGTH else f"{text[: MAX_CELL_LENGTH - 1]}…")


def _render_network(value: Any) -> str:
    from thinkgraph.layout.errors import LayoutError
    from thinkgraph.layout.viewer.page import render_page

    if sum(value.summary().values()) > MAX_NETWORK_SIZE:
        return "<p>To see a network of this size, save it as .html.</p>"
    try:
        page = render_page(value.scene())
    except LayoutError as error:
        return f"<p>{escape(str(error))}</p>"
    style = "width: 100%; height: 480px; border: 0"
    return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{escape(page)}"></iframe>'
