"""Type aliases for arrays."""

from typing import Any

import numpy as np

Floats = np.ndarray[tuple[Any, ...], np.dtype[np.floating[Any]]]
Integers = np.ndarray[tuple[Any, ...], np.dtype[np.integer[Any]]]
Mask = np.ndarray[tuple[Any, ...], np.dtype[np.bool_]]
