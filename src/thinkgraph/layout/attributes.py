"""The layout arguments in a network's attributes: weights, pinned nodes and a warm start."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from thinkgraph.layout.network import AXES, Network, NetworkError, format_value, to_float_array

PINS = ("fx", "fy", "fz")
OPTIONS = ("method", "dim", "iterations", "seed", "warm")


def extract_layout_options(document: dict[str, Any]) -> dict[str, Any]:
    """Return the layout options among the top-level fields of a request or a JSON file."""
    return {name: document[name] for name in OPTIONS if document.get(name) is not None}


def build_layout_arguments(
    network: Network, *, weight: str | bool = True, warm: Any = False, **options: Any
) -> dict[str, Any]:
    """Return the keyword arguments of `force_layout` and `layout_frames` for this network.

    Args:
        weight: The edge attribute that holds weights, True for "weight", or False for none.
        warm: Start from the nodes' x, y and z.
        options: Passed on as they are.

    Raises:
        LayoutError: A weight, a pinned position or a start position is invalid.
    """
    if not isinstance(warm, bool):
        raise NetworkError(f"warm must be true or false, not {format_value(warm)}")
    dim = 2 if options.get("dim") == 2 else 3
    arguments = {"edges": network.edges, "n": len(network.ids), **options}
    if weight:
        arguments["weights"] = network.weights(None if weight is True else weight)
    if (pins := _extract_points(network, PINS[:dim])) is not None:
        arguments["pinned"] = {
            row: pins[row] for row in np.isfinite(pins[:, 0]).nonzero()[0].tolist()
        }
    if warm:
        arguments["start"] = _extract_points(network, AXES[:dim])
    return arguments


def choose_method(arguments: dict[str, Any]) -> tuple[str, str]:
    """Return the method for these `force_layout` arguments, and a sentence that says why.

    It is the one in `arguments`, or else the one that suits the network's structure.
    """
    from thinkgraph.layout.recommendation import recommend_method

    method, reason = arguments.get("method"), "it was requested"
    if method is None:
        method, reason = recommend_method(arguments["edges"], arguments["n"])
    return method, f"Layout method: {method}, because {reason}."


def get_stored_positions(network: Network) -> NDArray[np.float32] | None:
    """Return the nodes' x, y and z attributes, or None unless every node has them.

    A constant z is left out, since some formats require one for a 2D layout too.
    """
    try:
        points = _extract_points(network, AXES if "z" in network.node_attributes else AXES[:2])
    except NetworkError:
        return None
    if points is None or np.isnan(points).any():
        return None
    return points[:, :2] if (points[:, 2:] == points[:1, 2:]).all() else points


def _extract_points(network: Network, names: tuple[str, ...]) -> NDArray[np.float32] | None:
    """A row of coordinates for each node, NaN where it has none. A missing third one is 0."""
    if not any(name in network.node_attributes for name in names):
        return None
    absent = [None] * len(network.ids)
    columns = [network.node_attributes.get(name, absent) for name in names]
    is_given = np.any([[value is not None for value in column] for column in columns], axis=0)
    defaults = (np.nan, np.nan, 0)
    points = np.column_stack(list(map(to_float_array, columns, defaults)))
    for row in np.flatnonzero(is_given & ~(np.abs(points) < 1e30).all(axis=1))[:1]:
        found = {name: column[row] for name, column in zip(names, columns, strict=True)}
        raise NetworkError(
            f"node {format_value(network.ids[row])} has {format_value(found)}: "
            f"{names[0]} and {names[1]} must both be given, and all must be finite numbers"
        )
    points[~is_given] = np.nan
    return points.astype(np.float32) if is_given.any() else None


def find_unix_time_unit(low: float, high: float) -> int | None:
    """Return the units per second at which `low` and `high` are times from 1979 to 2103, if any."""
    units = (1, 10**3, 10**6, 10**9)
    return next((unit for unit in units if low >= 3e8 * unit and high < 4.2e9 * unit), None)
