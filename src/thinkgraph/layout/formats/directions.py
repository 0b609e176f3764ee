"""Directions that a file states for single edges."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from thinkgraph.layout.network import Network

Direction = Literal["directed", "undirected", "mutual"]
_DIRECTIONS: dict[str, Direction] = {
    "directed": "directed",
    "undirected": "undirected",
    "mutual": "mutual",
}


def parse_direction(value: object, attribute: str) -> Direction | None:
    """Return the direction that an edge's `attribute` states by `value`, if it states one."""
    text = str(value).strip().lower()
    if attribute.lower() == "directed" and text in ("true", "1", "false", "0"):
        return "directed" if text in ("true", "1") else "undirected"
    return _DIRECTIONS.get(text)


def apply_directions(network: Network, directions: Sequence[Direction]) -> Network:
    """Return the network with a direction for each edge.

    If any edge has one, the network is directed, and each other edge is followed by its reverse.
    """
    if not directions or set(directions) == {"undirected"}:
        return replace(network, directed=network.directed and not directions)
    is_two_way = np.array([direction != "directed" for direction in directions])
    is_two_way &= network.edges[:, 0] != network.edges[:, 1]
    if not is_two_way.any():
        return replace(network, directed=True)
    rows = np.repeat(np.arange(len(is_two_way)), 1 + is_two_way)
    edges, is_reverse = network.edges[rows], np.diff(rows, prepend=-1) == 0
    edges[is_reverse] = edges[is_reverse, ::-1]
    columns = network.edge_attributes.items()
    attributes = {name: [values[row] for row in rows.tolist()] for name, values in columns}
    return replace(network, edges=edges, edge_attributes=attributes, directed=True)
