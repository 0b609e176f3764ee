"""What the kernels and the host code that launches them agree on: sizes and parameter types.

Every parameter is 64 bits wide: an int, or a pointer to a flat array. A `NamedTuple` is passed as
its fields. Points are three planes of floats.
"""

from typing import Annotated, Any, NamedTuple

WARP_SIZE = 32
BLOCK_SIZE = 512
SEARCH_BLOCK_SIZE = 1024
RADIX_BITS = 8
HUB_DEGREE = 32
"""Warps sum the edges of a node with more than this many. A single thread sums the others'."""
HUB_CHUNK_SIZE = 1024
"""The most edges of a hub that one warp sums."""
FR_TILE_SIZE = 8
"""In a large network, each point that a warp of `fr` loads repels this many nodes."""

F32 = Annotated[Any, "float32"]
I32 = Annotated[Any, "int32"]
I64 = Annotated[Any, "int64"]


class Rows(NamedTuple):
    """Compressed sparse rows. `weights` is a null pointer unless `has_weights`."""

    node_count: int
    slot_count: int
    offsets: I32
    sources: I32
    neighbours: I32
    weights: F32
    has_weights: int


class Records(NamedTuple):
    """Sort keys, and a weight for each if the network has weights."""

    keys: I64
    weights: F32


class Numbering(NamedTuple):
    """Indexed by the new number of a node, except for `ranks`, which is the inverse of `order`."""

    order: I32
    ranks: I32
    component_labels: I32
    parents: I32


class SearchState(NamedTuple):
    """A visit is the reading of one slot. Visits are numbered in the order of a serial search."""

    queue: I32
    first_visits: I32
    """For each index in `queue`, the visit of that node's first slot."""
    claims: I32
    """For each node, the earliest visit that reached it."""
    targets: I32
    """For each visit of a level, the node that it reached."""
    counts: I64


class LandmarkArrays(NamedTuple):
    offsets: I32
    pivot_rows: I32
    means: F32
    basis: F32


class Frames(NamedTuple):
    points: F32
    next_points: F32


class Tiles(NamedTuple):
    """Rows of (first node, end, component)."""

    tile_count: int
    rows: I32


class Springs(NamedTuple):
    lengths: F32
    stiffness: F32
    hub_chunk_offsets: I64
    """A hub's edges are summed in chunks: node i has those from entry i to entry i + 1."""
    hub_forces: F32
    """For each chunk, its force and stiffness."""


class Motion(NamedTuple):
    velocity: F32
    near_forces: F32
    """For each node, its force and stiffness."""
    mobility: F32


class Curve(NamedTuple):
    """The sorted keys and the near nodes of one iteration."""

    keys: I64
    offsets: I32
    weights: F32


class Sample(NamedTuple):
    """The pivots and far nodes of one iteration."""

    component_count: int
    component_labels: I32
    component_bounds: I32
    coefficients: F32
    pivots: I32
    hops: I32
    strides: F32
