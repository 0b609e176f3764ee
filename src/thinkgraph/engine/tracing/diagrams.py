"""A plan as text for Graphviz and Mermaid."""

import re
from collections.abc import Iterator
from typing import Any

from thinkgraph.engine.planning.plan import Plan
from thinkgraph.engine.planning.structure import Node


def iter_edges(plan: Plan) -> Iterator[tuple[int, int, bool]]:
    """Yield each pair of connected nodes, and whether the edge carries a value."""
    for index in plan.graph_order:
        for predecessor in dict.fromkeys(plan.get_predecessors(index)):
            yield predecessor, index, predecessor in plan.sources[index]


def get_node_kind(node: Node[Any]) -> str:
    """Return "input", "call" or "control"."""
    if node.spec.is_input:
        return "input"
    return "call" if node.spec.bodies is None else "control"


def format_dot(plan: Plan) -> str:
    """Return `plan` in the DOT language."""
    shapes = {"input": "ellipse", "call": "box", "control": "box3d"}
    lines = ["digraph {"]
    for node in plan.nodes:
        label = re.sub(r'["\\]', r"\\\g<0>", node.name).replace("&", "&amp;").replace("\n", r"\n")
        style = "" if node.enabled else ", style=dotted"
        lines.append(
            f'  n{node.index} [label="{label}", shape={shapes[get_node_kind(node)]}{style}];'
        )
    for start, end, carries_data in iter_edges(plan):
        lines.append(f"  n{start} -> n{end}{'' if carries_data else ' [style=dashed]'};")
    return "\n".join([*lines, "}", ""])


def format_mermaid(plan: Plan) -> str:
    """Return `plan` as a Mermaid flowchart."""
    shapes = {"input": '(["{}"])', "call": '["{}"]', "control": '[["{}"]]'}
    lines = ["flowchart TD"]
    for node in plan.nodes:
        label = re.sub(r"[^\w .]", lambda match: f"#{ord(match[0])};", node.name)
        lines.append(f"  n{node.index}{shapes[get_node_kind(node)].format(label or ' ')}")
    for start, end, carries_data in iter_edges(plan):
        lines.append(f"  n{start} {'-->' if carries_data else '-.->'} n{end}")
    return "\n".join([*lines, ""])
