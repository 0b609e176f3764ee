"""The `start` and `pinned` arguments, as validated arrays."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from thinkgraph.layout.arrays import Floats, Integers, Mask
from thinkgraph.layout.errors import LayoutError
from thinkgraph.layout.inputs import replace_masked
from thinkgraph.layout.result import Layout

# Leaves float32 range for the nodes around these.
MAX_COORDINATE = 1e30


class Anchors(NamedTuple):
    points: Floats
    """(n, dim) float64, with NaN for a node that has no given position."""
    pinned: Mask


def validate_anchors(
    start: Any, pinned: Any, nodes: Sequence[Hashable], dim: int
) -> Anchors | None:
    points = np.full((len(nodes), dim), np.nan)
    if isinstance(start, Layout):
        start = _select_remaining_positions(start, nodes)
    if isinstance(start, Mapping):
        points[_find_rows("start", start, nodes)] = _to_point_array(
            "start", list(start.values()), dim
        )
    elif start is not None:
        given = _to_point_array("start", start, dim)
        if len(given) > len(nodes):
            raise LayoutError(f"start has {len(given)} points, for only {len(nodes)} nodes")
        points[: len(given)] = given

    fixed = np.zeros(len(nodes), dtype=bool)
    if pinned is not None:
        rows = _find_pinned_rows(pinned, nodes)
        fixed[rows] = True
        if isinstance(pinned, Mapping):
            points[rows] = _to_point_array("pinned", list(pinned.values()), dim)

    is_missing = np.isnan(points).all(axis=1)
    for row in np.flatnonzero(~is_missing & ~(np.abs(points) <= MAX_COORDINATE).all(axis=1))[:1]:
        raise LayoutError(
            f"node {nodes[row]!r} has the position {points[row].tolist()}: "
            f"coordinates must be finite, and within ±{MAX_COORDINATE}"
        )
    for row in np.flatnonzero(is_missing & fixed)[:1]:
        raise LayoutError(f"node {nodes[row]!r} is pinned, but start gives it no position")
    if is_missing.all():
        return None
    points[_find_coincident(points) & ~fixed] = np.nan
    return Anchors(points, fixed)


def _select_remaining_positions(previous: Layout, nodes: Sequence[Hashable]) -> Any:
    if isinstance(previous.nodes, range) and isinstance(nodes, range):
        return previous.positions[: len(nodes)]
    present = set(nodes)
    return {node: point for node, point in previous.by_node().items() if node in present}


def _to_point_array(name: str, given: Any, dim: int) -> Floats:
    try:
        points = np.asarray(replace_masked(given), dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        raise LayoutError(f"{name} must hold points of {dim} numbers each") from None
    if points.shape[1:] != (dim,) and points.shape != (0,):
        raise LayoutError(f"{name} must hold points of {dim} numbers each, not {points.shape}")
    return points.reshape(-1, dim)


def _find_pinned_rows(pinned: Any, nodes: Sequence[Hashable]) -> Integers:
    if isinstance(pinned, str) or not isinstance(pinned, Iterable):
        raise LayoutError(f"pinned must be nodes, a mask or {{node: point}}, not {pinned!r:.80}")
    selected = list(replace_masked(pinned))
    if not selected or not all(isinstance(item, bool | np.bool_) for item in selected):
        return _find_rows("pinned", selected, nodes)
    if len(selected) != len(nodes):
        raise LayoutError(f"pinned is a mask of {len(selected)} values, for {len(nodes)} nodes")
    return np.flatnonzero(selected)


def _find_rows(name: str, selected: Iterable[Any], nodes: Sequence[Hashable]) -> Integers:
    row = {node: index for index, node in enumerate(nodes)}
    rows = []
    for node in selected:
        try:
            rows.append(row[node])
        except (KeyError, TypeError):
            raise LayoutError(f"{name} names the unknown node {node!r:.80}") from None
    return np.array(rows, dtype=np.intp)


def _find_coincident(points: Floats) -> Mask:
    """Coincident points carry no information, and no force would separate them."""
    order = np.lexsort(points.T)
    rounded = points[order].astype(np.float32)
    same = np.flatnonzero((rounded[1:] == rounded[:-1]).all(axis=1))
    shared = np.zeros(len(points), dtype=bool)
    shared[order[same]] = shared[order[same + 1]] = True
    return shared
