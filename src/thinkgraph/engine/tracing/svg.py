"""A plan as SVG, for notebooks. It needs no Graphviz."""

from collections.abc import Callable, Mapping
from html import escape
from itertools import pairwise
from statistics import fmean
from typing import Any

from thinkgraph.engine.planning.plan import Plan
from thinkgraph.engine.planning.structure import Node
from thinkgraph.engine.tracing.analysis import compute_layers
from thinkgraph.engine.tracing.diagrams import get_node_kind, iter_edges

_MAX_NODES = 300
_MAX_LABEL_LENGTH = 36
_BOX_HEIGHT, _ROW_PITCH, _MARGIN, _CHARACTER_WIDTH = 28, 68, 16, 7.3
_FILLS = {
    "input": "#f1f3f5",
    "call": "#e7f0fe",
    "control": "#f0e9fd",
    "finished": "#e3f6e8",
    "failed": "#fde2e1",
    "cancelled": "#fff2d6",
    "skipped": "#ffffff",
}

Vertex = int | tuple[int, int]
"""A node, or the point where the edges from a node cross a row."""


def render_svg(
    plan: Plan,
    get_state: Callable[[Node[Any]], str] | None = None,
    times: Mapping[Node[Any], float] | None = None,
) -> str | None:
    """Return `plan` as SVG, with a run's states and `times`, or None if it is too large."""
    if not 0 < len(plan.nodes) <= _MAX_NODES:
        return None
    inputs = [node for node in plan.nodes if node.spec.is_input]
    rows = [inputs, *compute_layers(plan)] if inputs else compute_layers(plan)
    row_of = {node.index: row_index for row_index, row in enumerate(rows) for node in row}
    routes: list[tuple[list[Vertex], bool]] = [
        ([start, *((start, row) for row in range(row_of[start] + 1, row_of[end])), end], is_data)
        for start, end, is_data in iter_edges(plan)
    ]
    times = times or {}
    labels = {
        index: _format_label(plan.nodes[index], times.get(plan.nodes[index])) for index in row_of
    }
    widths: dict[Vertex, float] = {
        index: len(label) * _CHARACTER_WIDTH + 20 for index, label in labels.items()
    }
    positions = _arrange_rows(rows, [route for route, _ in routes], widths)

    shapes = [
        _render_edge([positions[vertex] for vertex in route], is_data) for route, is_data in routes
    ]
    for index, label in labels.items():
        node = plan.nodes[index]
        style = get_state(node) if get_state and not node.spec.is_input else get_node_kind(node)
        shapes.append(
            _render_box(
                *positions[index], widths[index], label, style if node.enabled else "skipped"
            )
        )
    half_width = _MARGIN + max(
        abs(x) + widths.get(vertex, 0) / 2 for vertex, (x, _) in positions.items()
    )
    height = (len(rows) - 1) * _ROW_PITCH + _BOX_HEIGHT + 2 * _MARGIN
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{2 * half_width:.0f}" height="{height}" '
        f'viewBox="{-half_width:.0f} {-_MARGIN} {2 * half_width:.0f} {height}" '
        f'font-family="monospace" font-size="12" text-anchor="middle">{"".join(shapes)}</svg>'
    )


def _arrange_rows(
    rows: list[list[Node[Any]]], routes: list[list[Vertex]], widths: dict[Vertex, float]
) -> dict[Vertex, tuple[float, float]]:
    """Order upper row by where its edges come from, which keeps crossings few."""
    members: list[list[Vertex]] = [[node.index for node in row] for row in rows]
    above: dict[Vertex, list[Vertex]] = {}
    for route in routes:
        for upper, lower in pairwise(route):
            if isinstance(lower, tuple) and lower not in above:
                members[lower[1]].append(lower)
            above.setdefault(lower, []).append(upper)
    positions: dict[Vertex, tuple[float, float]] = {}
    for row_index, row in enumerate(members):
        row.sort(
            key=lambda vertex: fmean(
                [positions[upper][0] for upper in above.get(vertex, ())] or [0]
            )
        )
        left = -sum(widths.get(vertex, 0) + _MARGIN for vertex in row) / 2
        for vertex in row:
            slot_width = widths.get(vertex, 0) + _MARGIN
            positions[vertex] = left + slot_width / 2, row_index * _ROW_PITCH
            left += slot_width
    return positions


def _format_label(node: Node[Any], seconds: float | None) -> str:
    name = "".join(character if character.isprintable() else " " for character in node.name)
    if len(name) > _MAX_LABEL_LENGTH:
        name = name[: _MAX_LABEL_LENGTH - 1] + "…"
    if seconds is None:
        return name
    if seconds < 1e-3:
        return f"{name} {seconds * 1e6:.0f} µs"
    return f"{name} {seconds * 1e3:.1f} ms" if seconds < 1 else f"{name} {seconds:.1f} s"


def _render_edge(points: list[tuple[float, float]], is_data: bool) -> str:
    path = f"M{points[0][0]:.0f} {points[0][1]}"
    for (x, y), (to_x, to_y) in pairwise(points):
        middle = (y + _BOX_HEIGHT + to_y) / 2
        path += f"V{y + _BOX_HEIGHT}C{x:.0f} {middle} {to_x:.0f} {middle} {to_x:.0f} {to_y - 5}"
    dashes = "" if is_data else ' stroke-dasharray="4 3"'
    arrowhead = f'<path d="M{points[-1][0]:.0f} {points[-1][1]}l-4 -7h8z" fill="#7b8794"/>'
    return f'<path d="{path}" fill="none" stroke="#7b8794"{dashes}/>{arrowhead}'


def _render_box(x: float, y: float, width: float, label: str, style: str) -> str:
    return (
        f'<rect x="{x - width / 2:.0f}" y="{y}" width="{width:.0f}" height="{_BOX_HEIGHT}" '
        f'rx="{14 if style == "input" else 5}" fill="{_FILLS[style]}" stroke="#9aa5b1"/>'
        f'<text x="{x:.0f}" y="{y + 18}" fill="{"#7b8794" if style == "skipped" else "#1f2933"}">'
        f"{escape(label)}</text>"
    )
