"""Print a finished run: a line for each node, then the flow's results."""

from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from thinkgraph.cli.exits import sanitize_text
from thinkgraph.flows.run import FlowRun, NodeReport

_STYLES = {"done": "green", "cached": "cyan", "failed": "red", "skipped": "dim"}
_MAX_ROWS = 30
_MAX_CELL_WIDTH = 40


def show_results(run: FlowRun, reports: dict[str, NodeReport]) -> None:
    """Print each node's state in `reports`, then the panels of `run`'s scores and sink nodes."""
    console = Console(markup=False, highlight=False, emoji=False)
    console.print(_build_state_table(reports))
    sinks = set(run.plan.find_sinks())
    for node, report in reports.items():
        for port, output in report.result["outputs"].items() if report.result else ():
            if node in sinks or output["type"] == "scores":
                for panel in _load_panels(run, node, report).get(port, []):
                    _show_panel(console, node, panel)


def _build_state_table(reports: dict[str, NodeReport]) -> Table:
    table = Table.grid(padding=(0, 2))
    for justify in ("left", "left", "right"):
        table.add_column(no_wrap=True, justify=justify)
    table.add_column(overflow="fold")
    for node, report in reports.items():
        duration, details = "", Text()
        if result := report.result:
            duration = f"{result['seconds']:.2f} s" if report.state == "done" else ""
            outputs = result["outputs"]
            lines = (
                (f"{port}: " if len(outputs) > 1 else "")
                + (output["summary"] if output["type"] == "path" else output["headline"])
                for port, output in outputs.items()
            )
            details.append(sanitize_text("\n".join(lines)))
            details.append(sanitize_text("".join(f"\n{note}" for note in result["notes"])), "dim")
        table.add_row(
            sanitize_text(node), Text(report.state, _STYLES[report.state]), duration, details
        )
    return table


def _load_panels(run: FlowRun, node: str, report: NodeReport) -> dict[str, list[dict[str, Any]]]:
    stored = (
        run.cache.get_panels(run.keys.by_node[node]) if run.cache and not report.panels else None
    )
    return report.panels or stored or {}


def _show_panel(console: Console, node: str, panel: dict[str, Any]) -> None:
    if panel["kind"] in ("text", "grid", "table"):
        title = ": ".join(filter(None, [node, panel.get("title")]))
        console.print(f"\n{sanitize_text(title)}", style="bold")
        console.print(
            sanitize_text(panel["text"]) if "text" in panel else _build_grid(panel, console.width)
        )


def _build_grid(panel: dict[str, Any], width: int) -> Table:
    rows = panel["rows"][:_MAX_ROWS]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, caption_justify="left")
    columns: list[list[str]] = []
    for index, name in enumerate(panel["columns"]):
        values = [row[index] for row in rows]
        cells = _format_column(values)
        width -= max(map(len, [_format_cell(name), *cells])) + 3
        if width < -3 and columns and panel["kind"] == "table":
            break
        numeric = all(isinstance(value, int | float | None) for value in values)
        table.add_column(
            _format_cell(name), justify="right" if numeric else "left", overflow="fold"
        )
        columns.append(cells)
    for row in zip(*columns, strict=True):
        table.add_row(*row)
    row_count, column_count = panel.get("shape", (len(panel["rows"]), len(panel["columns"])))
    omitted = {"rows": row_count - len(rows), "columns": column_count - len(columns)}
    if captions := [f"{count:,} more {noun}" for noun, count in omitted.items() if count]:
        table.caption = " and ".join(captions)
    return table


def _format_column(values: list[Any]) -> list[str]:
    """Format a column, giving all its floats the same number of decimals, up to four."""
    numbers = [value for value in values if isinstance(value, float)]
    decimals = max((len(f"{n:.4f}".rstrip("0").partition(".")[2]) for n in numbers), default=0)
    largest = max(map(abs, numbers), default=0)
    style = f".{decimals}f" if 1e-3 <= largest < 1e12 else ".4g"
    return [
        format(value, style) if isinstance(value, float) else _format_cell(value)
        for value in values
    ]


def _format_cell(value: Any) -> str:
    text = sanitize_text(" ".join(str("" if value is None else value).split()))
    return text if len(text) <= _MAX_CELL_WIDTH else f"{text[: _MAX_CELL_WIDTH - 1]}…"
