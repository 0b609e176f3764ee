"""Convert each supported kind of network to validated arrays."""

import sys
from collections.abc import Hashable, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from thinkgraph.layout.arrays import Floats, Integers
from thinkgraph.layout.errors import LayoutError
from thinkgraph.layout.limits import MAX_EDGES, MAX_NODES, check_limit
from thinkgraph.layout.options import require_integer


class EdgeList(NamedTuple):
    nodes: Sequence[Hashable]
    pairs: Integers
    weights: Floats | None


def build_edge_list(edges: Any, n: int | None, weights: Any) -> EdgeList:
    """`weights` is a number for each edge, an attribute's name, None (the graph's own) or False."""
    if n is not None:
        n = require_integer("n", n, minimum=0)
        check_limit("nodes", n, MAX_NODES)
    attribute = weights if isinstance(weights, str) else "weight"
    # A caller with such a graph has imported its library. Other callers avoid that import.
    if (networkx := sys.modules.get("networkx")) and isinstance(edges, networkx.Graph):
        nodes, pairs, own_weights = _convert_networkx(edges, attribute)
    elif (igraph := sys.modules.get("igraph")) and isinstance(edges, igraph.Graph):
        nodes, pairs, own_weights = _convert_igraph(edges, attribute)
    elif hasattr(edges, "tocoo"):
        nodes, pairs, own_weights = _convert_sparse(edges)
    else:
        (nodes, pairs), own_weights = _convert_pairs(edges, n), None

    if n is not None and n != len(nodes):
        raise LayoutError(f"n is {n}, but the graph has {len(nodes)} nodes")
    check_limit("nodes", len(nodes), MAX_NODES)
    check_limit("edges", len(pairs), MAX_EDGES)
    if isinstance(weights, str) and own_weights is None and len(pairs):
        raise LayoutError(f"weights: no edge has the attribute {weights!r}")
    if weights is None or weights is True or isinstance(weights, str):
        weights = own_weights
    if weights is None or weights is False:
        return EdgeList(nodes, pairs, None)
    return EdgeList(nodes, pairs, validate_weights(weights, nodes, pairs))


def replace_masked(values: Any) -> Any:
    """Return a masked array, or a list of them, as lists with None for each masked value."""
    if ma := sys.modules.get("numpy.ma"):  # Only a caller with such an array has imported it.
        if isinstance(values, list | tuple) and values and ma.isMaskedArray(values[0]):
            values = ma.array(values)
        if ma.isMaskedArray(values) and ma.is_masked(values):
            return values.tolist()
    return values


def _convert_networkx(graph: Any, attribute: str) -> tuple[Sequence[Hashable], Integers, Any]:
    row = {node: index for index, node in enumerate(graph)}
    edges = [*iter(graph.edges(data=attribute))]  # The view's len() would walk the graph again.
    pairs = np.array([[row[edge[end]] for edge in edges] for end in (0, 1)], dtype=np.int64).T
    return list(row), pairs, _fill_missing_weights([edge[2] for edge in edges])


def _convert_igraph(graph: Any, attribute: str) -> tuple[Sequence[Hashable], Integers, Any]:
    pairs = np.array(graph.get_edgelist(), dtype=np.int64).reshape(-1, 2)
    own_weights = (
        _fill_missing_weights(graph.es[attribute]) if attribute in graph.es.attributes() else None
    )
    return range(graph.vcount()), pairs, own_weights


def _fill_missing_weights(weights: list[Any]) -> list[Any] | None:
    if all(weight is None for weight in weights):
        return None
    return [1 if weight is None else weight for weight in weights]


def _convert_sparse(matrix: Any) -> tuple[Sequence[Hashable], Integers, Any]:
    if len(matrix.shape) != 2 or matrix.shape[0] != matrix.shape[1]:
        raise LayoutError(f"an adjacency matrix must be square, not of shape {matrix.shape}")
    entries = matrix.tocoo()
    stored = entries.data != 0
    pairs = np.column_stack([entries.row[stored], entries.col[stored]])
    return range(matrix.shape[0]), pairs, entries.data[stored]


def _convert_pairs(edges: Any, n: int | None) -> tuple[Sequence[Hashable], Integers]:
    if isinstance(edges, str | bytes | dict) or not hasattr(edges, "__iter__"):
        raise LayoutError(
            "edges must be pairs of nodes, a SciPy sparse matrix, or a NetworkX or igraph graph, "
            f"not {type(edges).__name__}"
        )
    if not hasattr(edges, "__array__"):
        edges = list(edges)
    edges = replace_masked(edges)
    try:
        pairs = np.asarray(edges)
    except ValueError:
        return _convert_named_pairs(edges)
    if pairs.shape[:1] == (0,):
        return range(n or 0), np.empty((0, 2), dtype=np.int64)
    if isinstance(edges, list) and (pairs.dtype.kind not in "iuf" or pairs.shape[1:] != (2,)):
        return _convert_named_pairs(edges)
    if pairs.shape[1:] != (2,):
        raise LayoutError(f"edges must have the shape (m, 2), not {pairs.shape}")
    if pairs.dtype.kind not in "iuf":
        # An object array may hold node numbers, as it does from pandas' nullable integers.
        return _convert_pairs(pairs.tolist(), n)
    return _convert_numbered_pairs(pairs, n)


def _convert_numbered_pairs(pairs: Any, n: int | None) -> tuple[Sequence[Hashable], Integers]:
    def build_error(is_invalid: Any, cause: str) -> LayoutError:
        edge = int(is_invalid.any(axis=1).argmax())
        return LayoutError(f"edge {edge} {tuple(pairs[edge].tolist())}: {cause}")

    if (
        pairs.dtype.kind == "f"
        and (is_fractional := ~np.isfinite(pairs) | (pairs != pairs.round())).any()
    ):
        raise build_error(is_fractional, "a node's number must be whole")
    if pairs.min() < 0:
        raise build_error(pairs < 0, "unknown node: nodes are numbered from 0")
    highest = int(pairs.max())
    if n is None:
        n = highest + 1
        check_limit(f"nodes (numbered 0 to {highest})", n, MAX_NODES)
    elif highest >= n:
        raise build_error(pairs >= n, f"unknown node: there are {n} nodes, numbered from 0")
    return range(n), pairs.astype(np.int64) if pairs.dtype.kind == "f" else pairs


def _convert_named_pairs(edges: list[Any]) -> tuple[Sequence[Hashable], Integers]:
    row: dict[Hashable, int] = {}
    ends = []
    for index, edge in enumerate(edges):
        try:
            pair: Any = () if isinstance(edge, str | dict) else edge
            source, target = pair
            ends += [row.setdefault(source, len(row)), row.setdefault(target, len(row))]
        except (TypeError, ValueError):
            raise LayoutError(f"edge {index} is not a pair of nodes: {edge!r:.80}") from None
    for node, node_index in row.items():
        if _is_missing(node):
            index = ends.index(node_index) // 2
            raise LayoutError(f"edge {index} has the missing value {node!r} as a node")
        if isinstance(node, Integral) and str(node) in row:
            raise LayoutError(f'the edges name both {node} and "{node}": use one spelling')
    return list(row), np.array(ends, dtype=np.int64).reshape(-1, 2)


def _is_missing(node: Hashable) -> bool:
    try:
        return node is None or bool(node != node)
    except TypeError:  # A comparison with `pandas.NA` has no truth value.
        return True


def validate_weights(given: Any, nodes: Sequence[Hashable], pairs: Integers) -> Floats:
    given = replace_masked(given)
    if not hasattr(given, "__len__") or len(given) != len(pairs):
        received = len(given) if hasattr(given, "__len__") else repr(given)
        raise LayoutError(
            f"weights must be {len(pairs)} numbers, one for each edge, not {received}"
        )
    try:
        weights = np.asarray(given)
    except ValueError:
        weights = np.array(None)
    if weights.dtype.kind not in "biuf" or weights.ndim != 1:
        weights = np.array([_to_float_or_nan(weight) for weight in given])
    weights = weights.astype(np.float64)
    if (is_invalid := ~((weights >= 0) & np.isfinite(weights))).any():
        edge = int(is_invalid.argmax())
        source, target = (nodes[end] for end in pairs[edge].tolist())
        received = list(given)[edge]
        raise LayoutError(
            f"edge {edge} ({source!r}, {target!r}): a weight must be a finite number, 0 or more, "
            f"not {received.item() if isinstance(received, np.generic) else received!r:.80}"
        )
    return weights


def _to_float_or_nan(weight: Any) -> float:
    try:
        return np.nan if isinstance(weight, str | bytes) else float(weight)
    except (TypeError, ValueError, OverflowError):
        return np.nan
