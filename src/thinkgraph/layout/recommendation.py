"""Choose between `auto` and `cluster` from a network's structure."""

import math
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra

from thinkgraph.layout.arrays import Integers

# Below this, `auto` shows each node, whereas `cluster` overlaps those that share heavy edges.
_MIN_NODE_COUNT = 100
# A tree has a mean degree just under 2.
_MIN_MEAN_DEGREE = 2.5
# The standard deviation of the degree over its mean is about 0.1 in a lattice and 0.2 in a mesh.
_MIN_DEGREE_VARIATION = 0.3


class Recommendation(NamedTuple):
    method: str
    reason: str
    """A clause that can follow "because"."""


def recommend_method(edges: Integers, node_count: int) -> Recommendation:
    """Recommend `cluster` for a small world, whose communities `auto` overlaps, and else `auto`.

    Args:
        edges: (m, 2) node indices. Direction, repeats and self-loops are ignored.
        node_count: The number of nodes. Only the largest component is examined.
    """
    if node_count < _MIN_NODE_COUNT:
        return Recommendation("auto", "the network is small")
    ends = edges[edges[:, 0] != edges[:, 1]].T
    matrix = csr_array((np.ones(ends.shape[1], dtype=bool), ends), shape=(node_count, node_count))
    matrix += matrix.T
    labels = connected_components(matrix, connection="strong")[1]
    members = np.flatnonzero(labels == np.bincount(labels).argmax())
    degrees = np.diff(matrix.indptr)[members]
    if len(members) < _MIN_NODE_COUNT:
        return Recommendation("auto", "its components are small")
    if degrees.mean() < _MIN_MEAN_DEGREE:
        return Recommendation("auto", "the network is nearly a tree")
    hops = dijkstra(matrix, indices=members[degrees.argmax()], unweighted=True)[members].mean()
    random_hops = math.log(len(members)) / math.log(degrees.mean())
    has_hubs = degrees.std() >= _MIN_DEGREE_VARIATION * degrees.mean()
    if hops <= 1.5 * random_hops or (has_hubs and hops <= 0.75 * math.log2(len(members))):
        reason = f"the network is a small world (on average {hops:.1f} hops from its largest hub)"
        return Recommendation("cluster", reason)
    return Recommendation("auto", "the network has long paths, like a mesh or a road map")
