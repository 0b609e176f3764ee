"""One JSON request in, one JSON reply out: what `layout_engine`, `--stream` and `serve` share."""

import io
import json
import marshal
from collections.abc import Callable, Iterable
from time import perf_counter
from typing import Any

from thinkgraph.layout.api import force_layout
from thinkgraph.layout.attributes import (
    OPTIONS,
    PINS,
    build_layout_arguments,
    extract_layout_options,
)
from thinkgraph.layout.errors import LayoutTooLarge
from thinkgraph.layout.network import (
    AXES,
    Columns,
    Network,
    NetworkError,
    format_value,
    index_edges,
    round_positions,
)
from thinkgraph.layout.node_link import Record, parse_node_link, parse_object

MAX_REQUEST_BYTES = 128 * 2**20
_LISTS = ("nodes", "edges", "links")
_STEMS = {"method": "method", "dim": "dim", "iterations": "iter", "seed": "seed", "warm": "warm"}
# Names from `force_layout` and other libraries, and the correction for each.
_FIELD_HINTS = {
    "algorithm": 'Did you mean "method"?',
    "random_state": 'Did you mean "seed"?',
    "weights": 'Give each edge a "weight".',
    "pinned": 'Give each pinned node "fx" and "fy".',
    "start": 'Give the nodes "x" and "y", and set "warm".',
}
_OPTION_CONTAINERS = ("options", "params", "parameters", "settings", "config", "layout")
_MAX_PARSED_RATIO = 22
_CHUNK_NODES = 4096
_TOO_DEEP = "a node's fields are nested too deeply"
_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False, check_circular=False).encode


class LayoutRequest:
    """A parsed request. The constructor and `answer` raise `LayoutError` for invalid input."""

    def __init__(self, body: bytes) -> None:
        _check_size(body)
        document = parse_object(body)
        _check_field_names(document)
        options: Record = {"method": "fr"} | extract_layout_options(document)
        nodes, ends, edges = parse_node_link(document)
        edge_columns = _extract_weights(edges)
        del document, edges  # They hold most of the memory.
        ids = [node["id"] if type(node) is dict else node for node in nodes]
        coordinate_columns = _extract_columns(
            nodes, (*PINS, *AXES) if options.get("warm") else PINS
        )
        network = Network(ids, index_edges(ids, ends), coordinate_columns, edge_columns)
        self._arguments = build_layout_arguments(network, **options)
        # Serialized, they take a tenth of the memory, and Python can release its arenas.
        try:
            self._chunks = [
                marshal.dumps(nodes[first : first + _CHUNK_NODES])
                for first in range(0, len(nodes), _CHUNK_NODES)
            ]
        except ValueError:
            raise NetworkError(_TOO_DEEP) from None

    @property
    def is_quick(self) -> bool:
        """Whether it takes a few milliseconds at most."""
        return self.estimate_seconds() <= 0.005

    def estimate_seconds(self) -> float:
        """The order of magnitude of the layout's time on one core."""
        node_count, method = self._arguments["n"], self._arguments["method"]
        iterations = self._arguments.get("iterations", 300 if method == "cluster" else 80)
        if not isinstance(iterations, int):
            return 0  # It will be rejected.
        pair_count = node_count * (node_count if method == "fr" else 500)
        nanoseconds = 10_000 + pair_count + 5 * len(self._arguments["edges"])
        return float(min(max(iterations, 0), 10**9) * nanoseconds / 1e9)

    def answer(self, progress: Callable[[int, int], bool] | None = None) -> bytes:
        """The request's nodes, with their positions."""
        started = perf_counter()
        layout = force_layout(**self._arguments, progress=progress)
        milliseconds = round((perf_counter() - started) * 1000, 3)
        # In chunks, since a node's record takes many times the memory of its JSON.
        reply = io.BytesIO()
        reply.write(b'{"nodes":[')
        for index, chunk in enumerate(self._chunks):
            positions = layout.positions[index * _CHUNK_NODES :][:_CHUNK_NODES]
            text = _encode_nodes(marshal.loads(chunk), round_positions(positions).T.tolist())
            reply.write(f"{',' if index else ''}{text[1:-1]}".encode())
        reply.write(f'],"ms":{milliseconds},"backend":"{layout.backend}"}}'.encode())
        return reply.getvalue()


def _encode_nodes(items: list[Any], axes: list[list[float]]) -> str:
    nodes = [item if type(item) is dict else {"id": item} for item in items]
    for axis, values in zip(AXES, axes, strict=False):
        for node, value in zip(nodes, values, strict=True):
            node[axis] = value
    if len(axes) == 2:
        for node in nodes:
            node.pop("z", None)
    try:
        return _encode(nodes)
    except RecursionError:
        raise NetworkError(_TOO_DEEP) from None
    except ValueError:
        name = next(node["id"] for node in nodes if not _is_strict_json(node))
        raise NetworkError(f"node {format_value(name)} holds NaN or an infinite number") from None


def _check_size(body: bytes) -> None:
    if len(body) > MAX_REQUEST_BYTES:
        limit = MAX_REQUEST_BYTES / 2**20
        raise LayoutTooLarge(f"the request is larger than the limit of {limit:,g} MiB")
    # The sizes of a short list and a small dict in CPython. No real network is this dense in them.
    if len(body) > 2**20 and (
        96 * body.count(b"[") + 192 * body.count(b"{") > _MAX_PARSED_RATIO * len(body)
    ):
        raise LayoutTooLarge(
            "the request has so many tiny lists and objects that parsing it would take over "
            f"{_MAX_PARSED_RATIO} times its size in memory"
        )


def _check_field_names(document: Record) -> None:
    """Reject a misspelt field. Others, such as NetworkX's "directed", are allowed and ignored."""
    for name, value in document.items():
        # A scalar "start" is more likely the network's first date.
        if name in _FIELD_HINTS and (name != "start" or isinstance(value, list | dict)):
            raise NetworkError(f"unknown field {format_value(name)}. {_FIELD_HINTS[name]}")
        if name in _OPTION_CONTAINERS and isinstance(value, dict):
            for option in (option for option in OPTIONS if option in value):
                raise NetworkError(f'"{option}" must be at the top level, not in "{name}"')
        if name in OPTIONS or name in _LISTS or isinstance(value, dict) or len(name) > 30:
            continue
        from difflib import get_close_matches

        known = _LISTS if isinstance(value, list) else OPTIONS
        candidates = [field for field in known if field not in document or known is OPTIONS]
        words = name.lower().replace("-", "_").split("_")
        matches = get_close_matches(name.lower(), candidates, 1, 0.66 if known is OPTIONS else 0.8)
        # Such as "dimensions", "n_iter" and "random_seed".
        matches += [
            field
            for field in (candidates if known is OPTIONS else ())
            if any(word.removeprefix("n").startswith(_STEMS[field]) for word in words)
        ]
        if matches:
            raise NetworkError(f'unknown field {format_value(name)}. Did you mean "{matches[0]}"?')


def _extract_weights(edges: list[Any]) -> Columns:
    if edges and type(edges[0]) is list:
        return {"weight": [edge[2] if len(edge) == 3 else None for edge in edges]}
    columns = _extract_columns(edges, ["weight"])
    if edges and not columns:
        from difflib import get_close_matches

        for name in edges[0]:
            # "height" and "weighted" resemble it, but are ordinary attributes.
            is_similar = get_close_matches(name.lower(), ["weight"], 1, 0.8)
            if is_similar and name.lower().startswith("w") and name.lower() != "weighted":
                raise NetworkError(
                    f'edge 0 has the unknown field {format_value(name)}. Did you mean "weight"?'
                )
    return columns


def _extract_columns(items: list[Any], names: Iterable[str]) -> Columns:
    present = set().union(*(item for item in items if type(item) is dict)).intersection(names)
    return {
        name: [item.get(name) if type(item) is dict else None for item in items] for name in present
    }


def _is_strict_json(node: Record) -> bool:
    try:
        _encode(node)
    except ValueError:
        return False
    return True
