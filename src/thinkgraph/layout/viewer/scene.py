"""A network and its positions as the JSON that the viewer draws: see web/src/viewer/scene.ts."""

import re
from base64 import b64encode
from typing import Any

import numpy as np
from numpy.typing import NDArray

from thinkgraph.layout.attributes import find_unix_time_unit
from thinkgraph.layout.communities import find_communities
from thinkgraph.layout.formats.cells import unify_value_types
from thinkgraph.layout.network import Columns, Network, NetworkError, get_column, to_float_array
from thinkgraph.table_io.missing import is_missing

Scene = dict[str, Any]
_LABEL_NAMES = ("label", "name", "title")
_GROUP_NAMES = ("color", "colour", "group", "cluster", "category", "class", "type", "community")
# The computed degree's name, where the nodes have a `degree` that is not a number.
_ALTERNATIVE_DEGREE = "degree (edges)"
_MAX_SAFE_INTEGER = 2**53
_DATE_SAMPLE_SIZE = 200
_TIME_WORD = re.compile(r"\b((date|unix)?time(stamp)?|(birth)?date|created|updated|ts)\b| at$")
_YEAR_MONTH = re.compile(r"[12]\d{3}-\d\d")
_LONG_INTEGER = re.compile(r"\d{8,19}")


def build_scene(
    network: Network,
    positions: NDArray[np.floating[Any]],
    title: str = "",
    color: str | None = None,
    size: str | None = None,
    label: str | None = None,
    method: str | None = None,
    explanation: str | None = None,
) -> Scene:
    """The scene, which always offers `community` and `degree` beside the nodes' own attributes.

    Args:
        positions: A row of two or three coordinates for each node.
        color: The attribute that colours the nodes at first. By default one that is named like a
            grouping, or else the community.
        size: The attribute of numbers that sizes the nodes at first. By default the degree.
        label: The attribute that names the nodes. By default `label`, `name`, `title` or the id.
        method: The layout method that computed `positions`.
        explanation: A sentence on why it was chosen.
    """
    if positions.shape not in ((len(network.ids), 2), (len(network.ids), 3)):
        raise NetworkError(f"positions of shape {positions.shape} do not fit {network!r}")
    choices = resolve_initial_attributes(network, color, size, label)
    columns = _collect_node_columns(network)
    if "community" not in columns:
        columns["community"] = (find_communities(network.edges, len(network.ids)) + 1).tolist()
    return {
        "title": title,
        "dim": positions.shape[1],
        "directed": network.directed,
        "ids": list(map(str, network.ids)),
        "positions": b64encode(serialize_positions(positions)).decode(),
        "edges": b64encode(network.edges.astype("<u4").tobytes()).decode(),
        "attributes": [_describe_column(*column) for column in columns.items()],
        "edgeAttributes": [_describe_column(*column) for column in network.edge_attributes.items()],
        "method": method,
        "explanation": explanation,
        **choices,
    }


def resolve_initial_attributes(
    network: Network, color: str | None, size: str | None, label: str | None
) -> Scene:
    """The attributes that the view opens with, checked, and spelled as the network spells them."""
    columns = _collect_node_columns(network)
    names = {name: name for name in (*columns, "community", "degree")}

    def resolve_name(name: str | None, defaults: tuple[str, ...]) -> str | None:
        if name is not None:
            return str(get_column(names, name, "node attribute"))
        return next((name for word in defaults for name in names if name.lower() == word), None)

    if size is None:
        size = _ALTERNATIVE_DEGREE if _ALTERNATIVE_DEGREE in columns else "degree"
    size = resolve_name(size, ())
    if size in columns and not _is_numeric(columns[size]):
        raise NetworkError(f"{size} cannot size the nodes: its values are not numbers")
    return {
        "color": resolve_name(color, _GROUP_NAMES),
        "size": size,
        "label": resolve_name(label, _LABEL_NAMES),
    }


def serialize_positions(positions: NDArray[np.floating[Any]]) -> bytes:
    """Three little-endian float32 for each node. A flat layout has z = 0."""
    return np.pad(positions, [(0, 0), (0, 3 - positions.shape[1])]).astype("<f4").tobytes()


def _collect_node_columns(network: Network) -> Columns:
    """The nodes' attributes, and the degrees that the viewer does not count itself."""
    columns = dict(network.node_attributes)
    counted = {"out-degree": network.edges[:, 0], "in-degree": network.edges[:, 1]}
    if not network.directed:
        counted.clear()
    if "degree" in columns and not _is_numeric(columns["degree"]):
        counted[_ALTERNATIVE_DEGREE] = network.edges.ravel()
    for name, ends in counted.items():
        if name not in columns:
            columns[name] = np.bincount(ends, minlength=len(network.ids)).tolist()
    return columns


def _is_numeric(values: list[Any]) -> bool:
    return _infer_column_type(values)[0] in (int, float)


def _infer_column_type(values: list[Any], parses_text: bool = False) -> tuple[type, list[Any]]:
    """Like `unify_value_types`, but text such as "n/a" among numbers is a missing value.

    With `parses_text`, a column of numbers written as text becomes numbers too.
    """
    kind, cells = unify_value_types(values)
    if kind is not str:
        return kind, cells
    if parses_text and not np.isnan(to_float_array(cells, default=0)).any():
        return unify_value_types(to_float_array(cells, default=np.nan).tolist())
    if set(map(type, values)) <= {str, type(None)}:
        return kind, cells
    inferred = unify_value_types(
        [
            None if isinstance(value, str) and is_missing(value.strip()) else value
            for value in values
        ]
    )
    return inferred if inferred[0] in (int, float) else (kind, cells)


def _describe_column(name: str, values: list[Any]) -> Scene:
    """A column of dates also gets `times`, in milliseconds since 1970."""
    # `Network.weights` parses text too.
    kind, cells = _infer_column_type(values, parses_text=name.lower() == "weight")
    column: Scene = {"name": name, "values": cells}
    present = [cell for cell in cells if cell is not None]
    if not present or kind is bool:
        return column
    if kind is int and max(map(abs, present)) > _MAX_SAFE_INTEGER:
        # JavaScript would round them.
        column["values"] = [None if cell is None else str(cell) for cell in cells]
    if kind is str:
        if all(map(_YEAR_MONTH.fullmatch, present)):
            cells = [cell and f"{cell}-01" for cell in cells]
        elif _is_time_name(name) and all(map(_LONG_INTEGER.fullmatch, present)):
            return column | _convert_numeric_times([cell and int(cell) for cell in cells])
        return column | _parse_dates(cells)
    return column | (_convert_numeric_times(cells) if _is_time_name(name) else {})


def _is_time_name(name: str) -> bool:
    """Whether a whole word of `name` denotes a time: "createdAt" does, "candidate" does not."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)
    return bool(_TIME_WORD.search(" ".join(words).lower()))


def _convert_numeric_times(cells: list[Any]) -> Scene:
    """`times` if `cells` are dates such as 20240131, or Unix times in any unit from s to ns.

    A 0 among them is a missing value.
    """
    present = [cell for cell in cells if cell]
    low, high = min(present, default=0), max(present, default=0)
    if low >= 18000101 and high <= 21991231:
        digits = (f"{cell:.0f}" if cell else None for cell in cells)
        return _parse_dates([text and f"{text[:4]}-{text[4:6]}-{text[6:]}" for text in digits])
    if units_per_second := find_unix_time_unit(low, high):
        return {"times": [cell * 1000 // units_per_second if cell else None for cell in cells]}
    return {}


def _parse_dates(cells: list[str | None]) -> Scene:
    """`times` if nine in ten values are dates, or a `note` if their order is ambiguous."""
    present = [cell for cell in cells if cell is not None]
    sample = present[:: len(present) // _DATE_SAMPLE_SIZE + 1]
    # Most text fails here, before polars is imported.
    if 2 * sum(bool(re.search(r"\d[-/. ,]|[-/ ]\d{4}", cell[:40])) for cell in sample) <= len(
        sample
    ):
        return {}
    import polars as pl

    from thinkgraph.table_io.dates import propose_date_rules
    from thinkgraph.table_io.parsing import parse_column

    text = pl.Series([cell and cell.encode(errors="replace").decode() for cell in cells])
    rules = propose_date_rules(sample, None, is_requested=False)
    readings = [parse_column(text, rule).dt.epoch("ms") for rule in rules]
    best_count = max((times.count() for times in readings), default=0)
    if best_count < 0.9 * len(present):
        return {}
    first, *others = (times for times in readings if times.count() == best_count)
    if not all(map(first.equals, others)):
        return {"note": "These dates could be day first or month first. Write them as 2024-01-31."}
    return {"times": first.to_list()}
