"""Attribute values in the types that files can hold."""

import json
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from thinkgraph.layout.network import Network, NetworkError, format_value

MAX_DEPTH = 100


def to_json_value(value: Any, depth: int = 0) -> Any:
    """Return `value` as strict JSON can hold it, with None for missing values and the infinities.

    Raises:
        NetworkError: It is nested more than `MAX_DEPTH` levels deep.
    """
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if depth > MAX_DEPTH:
        raise NetworkError(f"an attribute is nested past the limit of {MAX_DEPTH} levels")
    if type(value).__name__ in ("NaTType", "NAType"):  # The missing values of pandas.
        return None
    if isinstance(value, np.datetime64) and isinstance(value.tolist(), int):
        return str(value)  # Python's datetime has no nanoseconds, so NumPy gives an integer.
    if isinstance(value, np.generic | np.ndarray):
        return to_json_value(value.tolist(), depth + 1)
    if isinstance(value, list | tuple):
        return [to_json_value(item, depth + 1) for item in value]
    if isinstance(value, dict):
        return {str(key): to_json_value(item, depth + 1) for key, item in value.items()}
    return str(value)


def to_json_values(values: Sequence[Any]) -> list[Any]:
    """Return `to_json_value` of each value, with a fast path for columns of one plain type."""
    types = set(map(type, values))
    if types <= {str, int, bool, type(None)} or (types == {float} and math.isfinite(sum(values))):
        return list(values)
    return list(map(to_json_value, values))


def unify_value_types(values: Sequence[Any]) -> tuple[type, list[Any]]:
    """Return one type for a column (bool, int, float or str), and `values` in that type."""
    cells = to_json_values(values)
    types = set(map(type, cells)) - {type(None)}
    if int in types and any(type(cell) is int and abs(cell) >= 2**63 for cell in cells):
        types.add(str)
    if types == {int, float}:
        return float, [None if cell is None else float(cell) for cell in cells]
    if len(types) == 1 and types <= {bool, int, float, str}:
        return types.pop(), cells
    return str, [None if cell is None else format_text(cell) for cell in cells]


def format_text(value: Any) -> str:
    """Return text unchanged, and any other `value` as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def format_ids(network: Network) -> list[str]:
    """Return the ids as text. Raise NetworkError if two, such as 1 and "1", would be equal."""
    names = list(map(str, network.ids))
    if len(set(names)) < len(names):
        texts = {name for name in network.ids if isinstance(name, str)}
        for name in (n for n in network.ids if not isinstance(n, str) and str(n) in texts):
            raise NetworkError(
                f"the ids {format_value(name)} and {format_value(str(name))} would be one "
                "in this format. Write JSON, or rename one"
            )
    return names
