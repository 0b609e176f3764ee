"""The network as the kernels read it: undirected, simple, and numbered for memory locality."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from thinkgraph.layout.arrays import Floats, Integers


@dataclass(frozen=True, eq=False)
class Components:
    """Nodes are numbered by component, largest first, and then in breadth-first order.

    Isolated nodes follow the last component. They take no part in a simulation.
    """

    bounds: Integers
    """Component c has the nodes from bounds[c] to bounds[c + 1]."""
    isolated_count: int
    depth: int
    """No two nodes of a component are more than twice this many hops apart."""

    @property
    def count(self) -> int:
        return len(self.bounds) - 1

    @cached_property
    def node_count(self) -> int:
        """Of the nodes that have an edge."""
        return int(self.bounds[-1])

    @cached_property
    def sizes(self) -> Integers:
        return (self.bounds[1:] - self.bounds[:-1]).astype(np.int64)

    def label_nodes(self) -> Integers:
        """The component of each node."""
        return np.arange(self.count, dtype=np.uint32).repeat(self.sizes)

    def group_by_size(self) -> Iterator[tuple[slice, slice, int]]:
        """Each run of components of one size, as (components, nodes, size)."""
        sizes = self.sizes
        firsts = np.flatnonzero(np.diff(sizes, prepend=0)).tolist()
        for first, last in zip(firsts, [*firsts[1:], len(sizes)], strict=False):
            nodes = slice(int(self.bounds[first]), int(self.bounds[last]))
            yield slice(first, last), nodes, int(sizes[first])


class Adjacency(NamedTuple):
    """Compressed sparse rows, in which each edge has a slot at both of its nodes."""

    components: Components
    offsets: Integers
    """Node i's slots in `neighbours` and `weights` run from offsets[i] to offsets[i + 1]."""
    neighbours: Integers
    """Within a row, in the order of the caller's node numbers."""
    weights: Floats | None
    """float32, with a mean of 1."""
    order: Integers
    """The caller's number of each node, isolated ones included."""

    @property
    def degrees(self) -> Integers:
        return (self.offsets[1:] - self.offsets[:-1]).astype(np.int64)

    def list_sources(self) -> Integers:
        """The node that owns each slot."""
        return np.arange(self.components.node_count, dtype=np.uint32).repeat(self.degrees)


def describe_components(descending_sizes: Integers, depth: int) -> Components:
    """`descending_sizes` has an entry of 1 for each isolated node."""
    sizes = descending_sizes[descending_sizes > 1]
    bounds = np.concatenate([[0], sizes.cumsum()]).astype(np.uint32)
    return Components(bounds, len(descending_sizes) - len(sizes), depth)


def split_into_tiles(bounds: Integers, tile_size: int) -> Integers:
    """uint32 rows of (first node, end, component). No tile spans two components."""
    bounds = bounds.astype(np.int64)
    counts = -((bounds[:-1] - bounds[1:]) // tile_size)
    component = np.arange(len(counts)).repeat(counts)
    tiles = np.empty((len(component), 3), dtype=np.uint32)
    firsts = tile_size * np.arange(len(component))
    firsts += (bounds[:-1] - tile_size * (counts.cumsum() - counts))[component]
    tiles[:, 0], tiles[:, 2] = firsts, component
    tiles[:, 1] = np.minimum(firsts + tile_size, bounds[1:][component])
    return tiles


def scale_weights(pairs: Integers, weights: Floats | None) -> tuple[Integers, Floats | None]:
    """Drop self-loops and weights of 0, and scale to a maximum of 1. Equal weights become None."""
    if weights is None:
        return pairs, None
    if not (kept := (weights > 0) & (pairs[:, 0] != pairs[:, 1])).all():
        pairs, weights = pairs[kept], weights[kept]
    if not len(weights) or weights.min() == (maximum := weights.max()):
        return pairs, None
    return pairs, weights / maximum


def search_breadth_first(offsets: Any, neighbours: Any, roots: Any, hops: Any, queue: Any) -> None:
    """Search from each root in turn that no earlier search has reached.

    `hops` is negative on entry, and holds each node's distance from its root on return. `queue`
    receives the nodes in the order of their visits. The `cpu` back end compiles this function.
    """
    head = tail = 0
    for root in roots:
        if hops[root] >= 0:
            continue
        hops[root] = 0
        queue[tail] = root
        tail += 1
        # In a dense network every node is reached long before every edge is read.
        while head < tail < len(queue):
            node = queue[head]
            head += 1
            next_level = hops[node] + 1
            for slot in range(offsets[node], offsets[node + 1]):
                other = neighbours[slot]
                if hops[other] < 0:
                    hops[other] = next_level
                    queue[tail] = other
                    tail += 1
