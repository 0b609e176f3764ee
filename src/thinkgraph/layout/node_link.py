"""Node-link JSON, the shape of both layout requests and `.json` files."""

import json
from itertools import chain
from operator import itemgetter
from typing import Any

from thinkgraph.layout.network import NetworkError, format_value

Record = dict[str, Any]
ENDS = ("source", "target")


def parse_object(text: bytes | str) -> Record:
    """Return the JSON object in `text`, or raise NetworkError."""
    try:
        document = json.loads(text)
    except RecursionError:
        raise NetworkError("malformed JSON: it is nested too deeply") from None
    except ValueError as error:
        raise NetworkError(f"malformed JSON: {error}") from None
    if not isinstance(document, dict):
        raise NetworkError(
            f'expected an object with "nodes" and "edges", not {format_value(document)}'
        )
    return document


def parse_nodes_and_edges(document: Record) -> tuple[list[Record], list[Any], list[Record]]:
    """Return the nodes as objects, the ids of the edges' ends, and the edges as objects.

    Raises:
        NetworkError: `document` lacks a list, a node its id, or an edge an end.
    """
    nodes, ends, edges = parse_node_link(document)
    if edges and list in set(map(type, edges)):
        edges = [_parse_edge(row, item) for row, item in enumerate(edges)]
    return [node if type(node) is dict else {"id": node} for node in nodes], ends, edges


def parse_node_link(document: Record) -> tuple[list[Any], list[Any], list[Any]]:
    """Like `parse_nodes_and_edges`, but a bare id or an edge's list stays so, which saves memory.

    The edges are left out if none has more than its ends, which is the usual case.
    """
    lists = [key for key in ("edges", "links") if key in document]
    if "nodes" not in document and not lists:
        raise NetworkError(
            f'expected "nodes" and "edges", but found {format_value(list(document))}'
        )
    if len(lists) > 1 and document["edges"] and document["links"]:
        if document["edges"] != document["links"]:
            raise NetworkError('give either "edges" or "links", not both')
        del lists[1]
    ends, edges = _parse_edges(
        max((_get_list(document, key) for key in lists), key=len, default=[])
    )
    if "nodes" not in document:
        return _list_distinct(ends), ends, edges
    nodes = _get_list(document, "nodes")
    for row in (row for row, node in enumerate(nodes) if type(node) is dict and "id" not in node):
        raise NetworkError(f'node {row} has no "id": {format_value(nodes[row])}')
    return nodes, ends, edges


def _list_distinct(ends: list[Any]) -> list[Any]:
    types = set(map(type, ends))
    if types <= {str} or (types == {int} and max(map(abs, ends)) < 2**64):
        return list(dict.fromkeys(ends))
    # Other values may be unhashable, or equal across types. They are validated later.
    distinct = dict(zip(map(repr, ends), ends, strict=True)).values()
    return [{"id": end} if type(end) is dict else end for end in distinct]


def _get_list(document: Record, key: str) -> list[Any]:
    items = document[key]
    if not isinstance(items, list):
        raise NetworkError(f'"{key}" must be a list, not {format_value(items)}')
    return items


def _parse_edges(items: list[Any]) -> tuple[list[Any], list[Any]]:
    types = set(map(type, items))
    lengths = set(map(len, items)) if types <= {list, dict} else None
    are_pairs = lengths == {2}
    if types == {list} and are_pairs:
        return list(chain.from_iterable(items)), []
    if types == {list} and lengths in ({3}, {2, 3}):
        return list(chain.from_iterable(map(itemgetter(0, 1), items))), items
    edges = items if types == {dict} else [_parse_edge(row, item) for row, item in enumerate(items)]
    try:
        return list(chain.from_iterable(map(itemgetter(*ENDS), edges))), [] if are_pairs else edges
    except KeyError as missing:
        row = next(row for row, edge in enumerate(edges) if missing.args[0] not in edge)
        raise NetworkError(
            f'edge {row} has no "{missing.args[0]}": {format_value(edges[row])}'
        ) from None


def _parse_edge(row: int, item: Any) -> Record:
    if isinstance(item, dict):
        return item
    if isinstance(item, list) and len(item) in (2, 3):
        return dict(zip((*ENDS, "weight"), item, strict=False))
    raise NetworkError(
        f'edge {row} is {format_value(item)}: expected {{"source": …, "target": …}} or '
        "[source, target]"
    )
