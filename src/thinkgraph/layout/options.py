"""The scalar options of a layout, and their validation."""

import math
import os
from numbers import Integral
from typing import Any, NamedTuple

from thinkgraph.layout.errors import LayoutError
from thinkgraph.layout.limits import MAX_ITERATIONS, check_limit

METHODS = ("auto", "cluster", "fr")
BACKENDS = ("cuda", "cpu", "numpy")


class Options(NamedTuple):
    dim: int
    method: str
    iterations: int
    seed: int
    backend: str
    threads: int


def validate_options(
    n: int, dim: Any, method: Any, iterations: Any, seed: Any, backend: Any, threads: Any
) -> Options:
    _require_choice("dim", dim, (2, 3))
    _require_choice("method", method, METHODS)
    _require_choice("backend", backend, ("auto", *BACKENDS))
    if iterations is None:
        iterations = _get_default_iterations(method, n)
    iterations = require_integer("iterations", iterations, minimum=0)
    check_limit("iterations", iterations, MAX_ITERATIONS)
    seed = require_integer("seed", seed, minimum=0)
    threads = (
        count_usable_cores() if threads is None else require_integer("threads", threads, minimum=1)
    )
    return Options(int(dim), method, iterations, seed, backend, threads)


def _get_default_iterations(method: str, n: int) -> int:
    """Later iterations refine detail, which a picture of a million nodes is too dense to show."""
    full_count = 300 if method == "cluster" else 80
    if method == "fr" or n <= 200_000:
        return full_count
    return round(full_count * max(0.5, math.cbrt(200_000 / n)))


def require_integer(name: str, value: Any, minimum: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise LayoutError(f"{name} must be a whole number, {minimum} or more, not {value!r:.80}")
    return int(value)


def count_usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _require_choice(name: str, value: Any, allowed: tuple[object, ...]) -> None:
    if not isinstance(value, str | Integral) or value not in allowed:
        choices = ", ".join(map(repr, allowed[:-1]))
        raise LayoutError(f"{name} must be {choices} or {allowed[-1]!r}, not {value!r:.80}")
