"""JSON networks: node-link, and the layouts of Cytoscape, graphology and others that map to it."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from thinkgraph.layout.formats.cells import to_json_value, to_json_values
from thinkgraph.layout.formats.directions import Direction, apply_directions, parse_direction
from thinkgraph.layout.network import Columns, Network, NetworkError, build_columns, index_edges
from thinkgraph.layout.node_link import ENDS, Record, parse_nodes_and_edges, parse_object

_BATCH_SIZE = 50_000
_encode = json.JSONEncoder(separators=(",", ":")).encode
_STRUCTURE = ("nodes", "edges", "links", "directed", "multigraph", "adjacency", "elements")


def read_json(text: str) -> Network:
    """Return the network in a JSON document. Raise NetworkError if it holds none."""
    is_array = text.lstrip().startswith("[")
    document = parse_object(f'{{"elements":{text}}}' if is_array else text)
    try:
        document = _convert_to_node_link(document)
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        problem = f"lacks {error}" if isinstance(error, KeyError) else "has the wrong type"
        raise NetworkError(f"a node, an edge or a list of them {problem}") from None
    nodes, ends, edges = parse_nodes_and_edges(document)
    ids = [node["id"] for node in nodes]
    if list in set(map(type, ids)):
        ids, ends = list(map(_format_tuple, ids)), list(map(_format_tuple, ends))
    network = Network(
        ids,
        index_edges(ids, ends),
        build_columns(nodes, exclude=["id"]),
        build_columns(edges, exclude=ENDS),
        document.get("directed") is True,
        {name: value for name, value in document.items() if name not in _STRUCTURE},
    )
    if not (flags := network.edge_attributes.get("directed")):
        return network
    default: Direction = "directed" if network.directed else "undirected"
    return apply_directions(network, [parse_direction(f, "directed") or default for f in flags])


def _format_tuple(name: Any) -> Any:
    """JSON holds a tuple id as a list. It becomes the text that a NetworkX graph's gives."""

    def to_tuple(value: Any, depth: int) -> Any:
        is_nested = type(value) is list and depth < 10
        return tuple(to_tuple(item, depth + 1) for item in value) if is_nested else value

    return str(to_tuple(name, 0)) if type(name) is list else name


def _convert_to_node_link(document: Record) -> Record:
    if not any(key in document for key in _STRUCTURE[:3] + _STRUCTURE[5:]):
        inner = document["graphs"][0] if document.get("graphs") else document.get("graph")
        if isinstance(inner, dict) and ("nodes" in inner or "edges" in inner):
            document = {"directed": True} | inner  # The JSON Graph Format's default.
        elif _is_neighbour_map(document):
            return _convert_neighbour_map(document)
    if "elements" in document:
        return _convert_cytoscape(document)
    if "adjacency" in document:
        return _convert_adjacency(document)
    nodes, edges = document.get("nodes"), document.get("edges")
    if isinstance(nodes, dict):
        document["nodes"] = nodes = [{**fields, "id": name} for name, fields in nodes.items()]
    if isinstance(nodes, list) and all(type(node) is dict and "id" not in node for node in nodes):
        if nodes and all("key" in node for node in nodes):
            return _convert_graphology(document)
        if nodes and all(type(node.get("data")) is dict for node in nodes):
            return _convert_cytoscape({"elements": document})
        _assign_node_ids(nodes, document.get("links") or edges)
    if edges and isinstance(edges, list) and all(type(e) is dict and "from" in e for e in edges):
        for edge in (edge for edge in edges if "source" not in edge):  # As vis.js names the ends.
            edge["source"], edge["target"] = edge.pop("from"), edge.pop("to")
    return document


def _assign_node_ids(nodes: list[Record], edges: Any) -> None:
    """In d3's older form no node has an id, and edges give indices into the nodes, or names."""
    first = edges[0] if isinstance(edges, list) and edges else None
    uses_names = isinstance(first, dict) and isinstance(first.get("source"), str)
    for index, node in enumerate(nodes):
        node["id"] = node.get("name", index) if uses_names else index


def _convert_cytoscape(document: Record) -> Record:
    elements = document["elements"]
    if isinstance(elements, dict):
        nodes, edges = elements.get("nodes", []), elements.get("edges", [])
    else:
        edges = [item for item in elements if all(end in item["data"] for end in ENDS)]
        nodes = [item for item in elements if not all(end in item["data"] for end in ENDS)]
    # Its ids are text, but NetworkX writes the ends of edges as their original values.
    nodes = [n["data"] | n.get("position", {}) | {"id": _to_text(n["data"]["id"])} for n in nodes]
    edges = [e["data"] | {end: _to_text(e["data"][end]) for end in ENDS} for e in edges]
    return {"nodes": nodes, "edges": edges, "directed": document.get("directed")}


def _to_text(name: Any) -> str:
    return str(_format_tuple(name))


def _convert_graphology(document: Record) -> Record:
    graph_type = document.get("options", {}).get("type", "mixed")
    nodes = [n.get("attributes", {}) | {"id": _to_text(n["key"])} for n in document["nodes"]]
    edges = document.get("edges", [])
    are_directed = [graph_type != "undirected" and not edge.get("undirected") for edge in edges]
    edges = [
        edge.get("attributes", {}) | {end: _to_text(edge[end]) for end in ENDS} for edge in edges
    ]
    if len(set(are_directed)) > 1:
        edges = [e | {"directed": flag} for e, flag in zip(edges, are_directed, strict=True)]
    return {"nodes": nodes, "edges": edges, "directed": any(are_directed)}


def _convert_adjacency(document: Record) -> Record:
    """NetworkX's adjacency layout, which lists an undirected edge from both its ends."""
    nodes, edges, visited = document["nodes"], [], set()
    for node, neighbours in zip(nodes, document["adjacency"], strict=True):
        for fields in neighbours:
            if document.get("directed") or repr(fields["id"]) not in visited:
                target = fields.pop("id")
                edges.append(fields | {"source": node["id"], "target": target})
        visited.add(repr(node["id"]))
    return {"nodes": nodes, "edges": edges, "directed": document.get("directed")}


def _is_neighbour_map(document: Record) -> bool:
    """Whether the keys are nodes, each with a list or an object of its neighbours."""
    groups = document.values()
    if not all(isinstance(group, list | dict) for group in groups):
        return False
    names = [name for group in groups for name in group]
    is_flat = all(isinstance(name, str | int) for name in names)
    return is_flat and any(str(name) in document for name in names)


def _convert_neighbour_map(document: Record) -> Record:
    edges = {}
    for source, group in document.items():
        for target in group:
            value = group[target] if isinstance(group, dict) else {}
            edges[source, str(target)] = value if isinstance(value, dict) else {"weight": value}
    is_directed = any(edges.get((b, a)) != fields for (a, b), fields in edges.items())
    return {
        "nodes": list(dict.fromkeys([*document, *(target for _, target in edges)])),
        "edges": [
            fields | {"source": a, "target": b}
            for (a, b), fields in edges.items()
            if is_directed or a <= b
        ],
        "directed": is_directed,
    }


def serialize_json(network: Network) -> Iterator[str]:
    """Yield the network as a node-link document, in pieces, with a line for each node and edge.

    The edges are listed twice: NetworkX reads "edges", and d3 and 3d-force-graph read "links".
    """
    ids = list(map(_format_value, network.ids))
    fields = {"directed": network.directed, "multigraph": _has_parallel_edges(network)}
    yield _encode(to_json_value(network.graph_attributes) | fields)[:-1] + ',"nodes":['
    for start in range(0, len(ids), _BATCH_SIZE):
        prefixes = [f'\n{{"id":{name}' for name in ids[start : start + _BATCH_SIZE]]
        yield _complete_objects(prefixes, network.node_attributes, start, ("id",))
    batches = []
    for start in range(0, len(network.edges), _BATCH_SIZE):
        pairs = zip(*network.edges[start : start + _BATCH_SIZE].T.tolist(), strict=True)
        prefixes = [f'\n{{"source":{ids[a]},"target":{ids[b]}' for a, b in pairs]
        batches.append(_complete_objects(prefixes, network.edge_attributes, start, ENDS))
    for key in ("links", "edges"):
        yield f'\n],"{key}":['
        yield from batches
    yield "\n]}\n"


def _has_parallel_edges(network: Network) -> bool:
    sources, targets = network.edges.astype(np.int64).T
    if not network.directed:
        sources, targets = np.minimum(sources, targets), np.maximum(sources, targets)
    return not np.diff(np.sort(sources << 32 | targets)).all()


def _complete_objects(
    prefixes: list[str], columns: Columns, start: int, reserved: tuple[str, ...]
) -> str:
    """Append the fields a column at a time, which is several times faster than a dict a row."""
    fields = [
        _format_fields(name + "_" * (name in reserved), values[start : start + len(prefixes)])
        for name, values in columns.items()
    ]
    objects = map("".join, zip(prefixes, *fields, strict=True)) if fields else prefixes
    return ("," if start else "") + "},".join(objects) + "}"


def _format_fields(name: str, values: list[Any]) -> list[str]:
    key = f",{_encode(name)}:"
    return ["" if value is None else key + _format_value(value) for value in to_json_values(values)]


def _format_value(value: Any) -> str:
    return repr(value) if type(value) in (int, float) else _encode(value)
