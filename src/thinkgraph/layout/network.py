"""A network as files hold it: nodes with ids, edges between them, and the attributes of both."""

import math
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from thinkgraph.layout.errors import LayoutError
from thinkgraph.layout.inputs import validate_weights
from thinkgraph.table_io.missing import is_missing

Columns = dict[str, list[Any]]
"""Each attribute's values, one for each node or edge, with None for a missing value."""

AXES = ("x", "y", "z")
MAX_CELLS = 100_000_000
_ID_TYPES = {str, int, float}
_MIN_VECTORIZED_IDS = 1_000


class NetworkError(LayoutError):
    """A network, or the file or request that holds it, is not valid."""


@dataclass(frozen=True, eq=False, repr=False)
class Network:
    """Nodes in a fixed order. Each row of `edges` holds two indices into `ids`."""

    ids: list[Any]
    edges: NDArray[np.integer[Any]]
    node_attributes: Columns = field(default_factory=dict)
    edge_attributes: Columns = field(default_factory=dict)
    directed: bool = False
    graph_attributes: dict[str, Any] = field(default_factory=dict)
    table_columns: frozenset[str] = frozenset()
    """The node attributes that came from a table, where x, y and z can be data."""

    def __repr__(self) -> str:
        return f"<Network of {len(self.ids):,} nodes and {len(self.edges):,} edges>"

    @classmethod
    def from_networkx(cls, graph: Any) -> Self:
        """The same nodes, edges and attributes. Ids other than text and numbers become text."""
        indices = {node: index for index, node in enumerate(graph)}
        links = list(graph.edges(data=True))
        return cls(
            [convert_node_id(node) for node in graph],
            np.array([(indices[a], indices[b]) for a, b, _ in links], np.int32).reshape(-1, 2),
            build_columns([fields for _, fields in graph.nodes(data=True)]),
            build_columns([fields for _, _, fields in links]),
            graph.is_directed(),
        )

    def with_attributes(self, **columns: Iterable[Any]) -> Self:
        """A copy with these node attributes added or replaced."""
        added = {
            name: values.tolist() if isinstance(values, np.ndarray) else list(values)
            for name, values in columns.items()
        }
        for name, values in added.items():
            if len(values) != len(self.ids):
                raise NetworkError(f"{name} has {len(values):,} values for {len(self.ids):,} nodes")
        return replace(self, node_attributes=self.node_attributes | added)

    def with_positions(self, positions: NDArray[np.floating[Any]]) -> Self:
        """A copy whose nodes have the attributes x, y and, in 3D, z.

        Earlier positions are replaced. Data under those names is renamed: see `get_axis_renames`.
        """
        renames = self.get_axis_renames()
        others = {
            renames.get(name, name): values
            for name, values in self.node_attributes.items()
            if name in renames or name not in AXES
        }
        columns = dict(zip(AXES, round_positions(positions).T, strict=False))
        renamed = replace(self, node_attributes=others, table_columns=self.table_columns - {*AXES})
        return renamed.with_attributes(**columns)

    def get_axis_renames(self) -> dict[str, str]:
        """A new name, such as `data_x`, for each of x, y and z that may hold data.

        They are positions only if they are numbers from the network's own file, with both x and y.
        """
        columns = self.node_attributes
        positions = {
            axis
            for axis in columns.keys() & {*AXES} - self.table_columns
            if all(value is None or _is_coordinate(value) for value in columns[axis])
        }
        return {
            axis: make_data_name(axis, columns)
            for axis in AXES
            if axis in columns and not positions >= {"x", "y", axis}
        }

    def weights(self, name: str | None = None) -> NDArray[np.floating[Any]] | None:
        """The edge attribute `name`, by default "weight" if there is one.

        Returns:
            The weights, with 1 for a missing value such as None or "n/a". None if there are none.

        Raises:
            LayoutError: There is no such attribute, or a weight is negative or not a number.
        """
        if name is None:
            name = next((key for key in self.edge_attributes if key.lower() == "weight"), None)
            if name is None:
                return None
        values = get_column(self.edge_attributes, name, "edge attribute")
        weights = to_float_array(values, default=1)
        if np.isnan(weights).any():
            # So that the message shows what was written, not NaN.
            weights = np.where(np.isnan(weights), np.fromiter(values, object), weights)
        return validate_weights(weights, self.ids, self.edges)


def make_data_name(axis: str, columns: Columns) -> str:
    """Return a name that is not in `columns` for the data attribute `axis`."""
    name = f"data_{axis}"
    while name in columns:
        name += "_"
    return name


def _is_coordinate(value: Any) -> bool:
    return isinstance(value, int | float | np.number) and not isinstance(value, bool)


def round_positions(positions: NDArray[np.floating[Any]]) -> NDArray[np.float64]:
    """Return `positions` rounded to six decimals: float32 holds only about seven digits."""
    return positions.astype(np.float64).round(6)


def convert_node_id(node: object) -> Any:
    """Return a graph library's `node` as text or a number."""
    if isinstance(node, np.generic):
        node = node.item()
    return node if type(node) in _ID_TYPES else str(node)


def to_float_array(values: Sequence[Any], default: float) -> NDArray[np.float64]:
    """Return `values` as floats, with `default` for a missing value and NaN for other text."""

    def to_float(value: Any) -> float:
        try:
            return default if value is None else float(value)
        except (TypeError, ValueError, OverflowError):
            return default if isinstance(value, str) and is_missing(value.strip()) else math.nan

    return np.fromiter(map(to_float, values), np.float64, len(values))


def build_columns(records: Sequence[Mapping[Any, Any]], exclude: Iterable[str] = ()) -> Columns:
    """Return a column for each field of `records` but `exclude`, in order of first appearance."""
    names = dict.fromkeys(name for record in records for name in record)
    for name in exclude:
        names.pop(name, None)
    check_cell_count(len(names), len(records))
    return {str(name): [record.get(name) for record in records] for name in names}


def check_cell_count(attribute_count: int, row_count: int) -> None:
    """Raise NetworkError if the columns would be too large, as when no rows share a field."""
    if attribute_count * row_count > MAX_CELLS:
        raise NetworkError(
            f"{attribute_count:,} attributes on {row_count:,} nodes or edges "
            f"are past the limit of {MAX_CELLS:,} values"
        )


def get_column(columns: Mapping[str, Any], name: str, noun: str) -> Any:
    """Return the column `name`, in any letter case, or raise NetworkError about that `noun`."""
    for key in (name, *columns):
        if key in columns and key.lower() == name.lower():
            return columns[key]
    known = ", ".join(map(format_value, list(columns)[:20])) or "none"
    raise NetworkError(f"there is no {noun} {format_value(name)}. There are: {known}")


def index_edges(ids: Sequence[Any], ends: Sequence[Any]) -> NDArray[np.int32]:
    """Return the edges as indices into `ids`, given `ends`: source, target, source, target…

    Raises:
        NetworkError: An id is invalid or repeated, or an end is not one of `ids`.
    """
    if len(ids) > _MIN_VECTORIZED_IDS and (edges := _index_integer_edges(ids, ends)) is not None:
        return edges
    for row, name in enumerate(ids):
        # Larger whole numbers can be picked to share one hash, which makes a dict quadratic.
        if type(name) is not str and not (type(name) in _ID_TYPES and abs(name) < 2**64):
            raise NetworkError(
                f"node {row} has the id {format_value(name)}: an id is text, or a number "
                "below 2**64"
            )
    indices = dict(zip(ids, range(len(ids)), strict=True))
    if len(indices) < len(ids):
        row = next(row for row, name in enumerate(ids) if indices[name] != row)
        raise NetworkError(
            f"the id {format_value(ids[row])} is repeated, at nodes {row} and {indices[ids[row]]}"
        )
    try:
        # True would find the id 1, and a list cannot be looked up.
        if set(map(type, ends)) <= _ID_TYPES:
            return np.fromiter(map(indices.__getitem__, ends), np.int32, len(ends)).reshape(-1, 2)
    except KeyError:
        pass
    raise _describe_unknown_end(indices, ends)


def _index_integer_edges(ids: Sequence[Any], ends: Sequence[Any]) -> NDArray[np.int32] | None:
    """Takes a third of a dict's memory. None unless all are valid 64-bit integers."""
    if {*map(type, ids), *map(type, ends)} != {int}:
        return None
    try:
        keys, targets = np.array(ids, np.int64), np.array(ends, np.int64)
    except OverflowError:
        return None
    order = keys.argsort().astype(np.int32)
    keys = keys[order]
    is_dense = int(keys[-1]) - int(keys[0]) == len(keys) - 1
    rows = (targets - keys[0] if is_dense else keys.searchsorted(targets)).clip(0, len(keys) - 1)
    if (keys[1:] == keys[:-1]).any() or (keys[rows] != targets).any():
        return None
    return np.reshape(order[rows], (-1, 2))


def _describe_unknown_end(indices: Mapping[Any, int], ends: Sequence[Any]) -> NetworkError:
    position = next(
        i for i, end in enumerate(ends) if type(end) not in _ID_TYPES or end not in indices
    )
    edge = position // 2
    message = (
        f"edge {edge}, from {format_value(ends[2 * edge])} to {format_value(ends[2 * edge + 1])}, "
        f"names the unknown node {format_value(ends[position])}"
    )
    for similar in (name for name in indices if str(name) == str(ends[position])):
        message += f". There is a node {format_value(similar)}: text and numbers are different ids"
    return NetworkError(message)


def format_value(value: object) -> str:
    """Return the repr of `value`, truncated for a message."""
    return reprlib.Repr(maxstring=80).repr(value)
