"""GraphML and GEXF, written as a stream."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import repeat
from typing import Any

from thinkgraph.layout.formats.cells import format_ids, format_text, unify_value_types
from thinkgraph.layout.network import AXES, Columns, Network

_DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'
_TYPE_NAMES = {bool: "boolean", int: "long", float: "double", str: "string"}
# XML cannot hold the control characters at all.
_SPECIAL = re.compile(r'[&<>"\x00-\x1f\ufffe\uffff]')
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;"} | {
    space: f"&#{ord(space)};" for space in "\t\n\r"
}


@dataclass
class _Column:
    key: str
    name: str
    type: str
    values: list[Any]

    def format_cells(self, before: str, after: str) -> Iterator[str]:
        to_text = (
            _escape_text
            if self.type == "string"
            else format_text
            if self.type == "boolean"
            else str
        )
        return ("" if cell is None else f"{before}{to_text(cell)}{after}" for cell in self.values)


def serialize_graphml(network: Network) -> Iterator[str]:
    """Yield the network as GraphML, in pieces."""
    ids = list(map(_escape_text, format_ids(network)))
    nodes, edges = (
        _declare_columns(network.node_attributes, "n"),
        _declare_columns(network.edge_attributes, "e"),
    )

    def format_data(columns: dict[str, _Column]) -> Iterator[str]:
        return _join_columns(
            [c.format_cells(f'<data key="{c.key}">', "</data>") for c in columns.values()]
        )

    yield _DECLARATION + '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n'
    for owner, columns in (("node", nodes), ("edge", edges)):
        for c in columns.values():
            yield f'<key id="{c.key}" for="{owner}" attr.name="{c.name}" attr.type="{c.type}"/>\n'
    yield f'<graph edgedefault="{_format_direction(network)}">\n'
    for name, inner in zip(ids, format_data(nodes), strict=False):
        yield f'<node id="{name}">{inner}</node>\n'
    for a, b, inner in zip(*network.edges.T.tolist(), format_data(edges), strict=False):
        yield f'<edge source="{ids[a]}" target="{ids[b]}">{inner}</edge>\n'
    yield "</graph>\n</graphml>\n"


def serialize_gexf(network: Network) -> Iterator[str]:
    """Yield GEXF 1.2 in pieces, with positions, colours and sizes where Gephi reads them."""
    ids = list(map(_escape_text, format_ids(network)))
    nodes, edges = (
        _declare_columns(network.node_attributes, "n"),
        _declare_columns(network.edge_attributes, "e"),
    )
    labels = _extract_field(nodes, "label", {"string"})
    edge_fields = _join_columns(
        [
            _extract_field(edges, "label", {"string"}),
            _extract_field(edges, "weight", {"long", "double"}),
        ]
    )
    node_styles = _join_columns([_format_styles(nodes, "size"), _extract_positions(nodes)])
    edge_styles = _format_styles(edges, "thickness")
    namespace = "http://www.gexf.net/1.2draft"
    yield _DECLARATION + f'<gexf xmlns="{namespace}" xmlns:viz="{namespace}/viz" version="1.2">\n'
    yield f'<graph mode="static" defaultedgetype="{_format_direction(network)}">\n'
    for owner, columns in (("node", nodes), ("edge", edges)):
        yield f'<attributes class="{owner}">\n'
        for c in columns.values():
            yield f'<attribute id="{c.key}" title="{c.name}" type="{c.type}"/>\n'
        yield "</attributes>\n"
    yield "<nodes>\n"
    for name, label, inner, style in zip(
        ids, labels, _format_attvalues(nodes), node_styles, strict=False
    ):
        yield f'<node id="{name}"{label}>{inner}{style}</node>\n'
    yield "</nodes>\n<edges>\n"
    rows = zip(
        *network.edges.T.tolist(), edge_fields, _format_attvalues(edges), edge_styles, strict=False
    )
    for row, (a, b, fields, inner, viz) in enumerate(rows):
        yield f'<edge id="{row}" source="{ids[a]}" target="{ids[b]}"{fields}>{inner}{viz}</edge>\n'
    yield "</edges>\n</graph>\n</gexf>\n"


def _extract_field(columns: dict[str, _Column], name: str, types: set[str]) -> Iterator[str]:
    """Take out a column that GEXF keeps on the element itself."""
    if name in columns and columns[name].type in types:
        return columns.pop(name).format_cells(f' {name}="', '"')
    return repeat("")


def _extract_positions(nodes: dict[str, _Column]) -> Iterator[str]:
    axes = [c for a in AXES if (c := nodes.get(a)) and c.type == "double" and None not in c.values]
    if [column.name for column in axes[:2]] != ["x", "y"]:
        return repeat("")
    x, y, z = [*(nodes.pop(column.name).values for column in axes), repeat(0.0)][:3]
    return map('<viz:position x="{}" y="{}" z="{}"/>'.format, x, y, z)


def _format_styles(columns: dict[str, _Column], size_name: str) -> Iterator[str]:
    """Gephi's elements for `color` and a size, which also stay plain attributes."""
    styles: list[Iterator[str]] = []
    if (colors := columns.get("color")) and colors.type == "string":
        styles.append(map(_format_color, colors.values))
    if (sizes := columns.get(size_name)) and sizes.type in ("long", "double"):
        element = f'<viz:{size_name} value="{{}}"/>'
        styles.append(
            "" if size is None or size < 0 else element.format(size) for size in sizes.values
        )
    return _join_columns(styles)


def _format_color(color: str | None) -> str:
    if not color or not re.fullmatch(r"#(?:[0-9a-fA-F]{3}){1,2}", color):
        return ""
    digits = color[1:] if len(color) == 7 else "".join(digit * 2 for digit in color[1:])
    return '<viz:color r="{}" g="{}" b="{}"/>'.format(*bytes.fromhex(digits))


def _format_attvalues(columns: dict[str, _Column]) -> Iterator[str]:
    rows = _join_columns(
        [c.format_cells(f'<attvalue for="{c.key}" value="', '"/>') for c in columns.values()]
    )
    return (row and f"<attvalues>{row}</attvalues>" for row in rows)


def _declare_columns(attributes: Columns, prefix: str) -> dict[str, _Column]:
    columns = {}
    for number, (name, values) in enumerate(attributes.items()):
        kind, cells = unify_value_types(values)
        columns[name] = _Column(f"{prefix}{number}", _escape_text(name), _TYPE_NAMES[kind], cells)
    return columns


def _join_columns(columns: list[Iterator[str]]) -> Iterator[str]:
    return map("".join, zip(*columns, strict=False)) if columns else repeat("")


def _format_direction(network: Network) -> str:
    return "directed" if network.directed else "undirected"


def _escape_text(text: str) -> str:
    return _SPECIAL.sub(lambda found: _ESCAPES.get(found[0], "\ufffd"), text)
