"""The Graph Modelling Language, parsed by NetworkX."""

import re
from dataclasses import replace
from typing import Any

from thinkgraph.layout.network import Network, NetworkError

_GRAPHICS = {"x": "x", "y": "y", "z": "z", "fill": "color"}


def read_gml(text: str) -> Network:
    """Return the network in GML text. Labels become the ids if every node has its own.

    Raises:
        NetworkError: The text is not valid GML.
    """
    import networkx

    # NetworkX accepts only ASCII, and parallel edges only where a multigraph is declared.
    text = text.encode("ascii", "xmlcharrefreplace").decode()
    text = re.sub(r"(?m)(^|\s)(graph\s*\[)", r"\1\2 multigraph 1 ", text, count=1)
    try:
        graph = networkx.parse_gml(text, label=None)
    except (networkx.NetworkXError, RecursionError, ValueError) as error:
        raise NetworkError(f"malformed GML: {str(error).partition('\n')[0]}") from None
    except (TypeError, AttributeError, IndexError):
        raise NetworkError("malformed GML: a graph, node or edge is no list of fields") from None
    for *_, fields in [*graph.nodes(data=True), *graph.edges(data=True)]:
        _flatten_graphics(fields)
    network = Network.from_networkx(graph)
    attributes = dict(network.node_attributes)
    labels = attributes.get("label", [])
    if labels and set(map(type, labels)) == {str} and len(set(labels)) == len(labels):
        del attributes["label"]
        return replace(network, ids=labels, node_attributes=attributes)
    return network


def _flatten_graphics(fields: dict[str, Any]) -> None:
    fields.pop("LabelGraphics", None)
    if isinstance(fields.get("graphics"), dict):
        for name, value in fields.pop("graphics").items():
            if name in _GRAPHICS:
                fields.setdefault(_GRAPHICS[name], value)
