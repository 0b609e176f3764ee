"""Seeded random numbers that every back end can reproduce, without importing `numpy.random`."""

import numpy as np

from thinkgraph.layout.arrays import Floats
from thinkgraph.layout.laws import generate_random_bits, to_signed_unit


def derive_seed(seed: int, stream: int) -> int:
    """A 32-bit seed for one use of the caller's seed, which may be of any size."""
    return int(
        generate_random_bits(seed % 0xFFFFFFFB, stream) << 8
        ^ generate_random_bits(stream, seed >> 8)
    )


def generate_fractions(seed: int, *shape: int) -> Floats:
    """Uniform float64 between 0 and 1."""
    counters = np.arange(np.prod(shape), dtype=np.int64).reshape(shape)
    return np.asarray(generate_random_bits(seed, counters) / 2**24)


def generate_points(seed: int, node_count: int, dim: int, first: int, last: int) -> Floats:
    """Columns `first` to `last` of (dim, node_count) uniform coordinates from -1 to 1."""
    counters = np.arange(dim, dtype=np.int64)[:, None] * node_count + np.arange(first, last)
    return np.asarray(to_signed_unit(generate_random_bits(seed, counters).astype(np.float32)))
