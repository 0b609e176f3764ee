"""How faithful a drawing of a connected network is, whatever its scale and rotation.

Stress is the mean squared relative error of drawn against graph distance, at the best scale
(0 is perfect). Neighbourhood is the Jaccard overlap of the nodes within r hops and as many nearest
drawn nodes, averaged over r = 1 and 2 (1 is perfect). Both come from a fixed sample of nodes.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra


class Quality(NamedTuple):
    stress: float
    neighbourhood: float


class QualityScorer:
    """Searches the network once, then scores any number of drawings of it."""

    def __init__(self, edges, samples=200):
        edges = np.asarray(edges)
        n = edges.max() + 1
        both_ways = np.hstack([edges.T, edges.T[::-1]])
        graph = csr_array((np.ones(both_ways.shape[1]), tuple(both_ways)), shape=(n, n))
        sources = np.random.default_rng(0).choice(n, min(samples, n), replace=False)
        self._hops = {}
        for source in sources:
            hops = np.delete(dijkstra(graph, unweighted=True, indices=source), source)
            self._hops[source] = hops.astype(np.min_scalar_type(int(hops.max())))

    def __call__(self, positions):
        means, mean_squares = [], []
        for hops, distances in self._measure_distances(positions):
            stretch = distances / hops
            means.append(stretch.mean())
            mean_squares.append(np.square(stretch).mean())
        stress = 1 - np.mean(means) ** 2 / np.mean(mean_squares)
        return Quality(float(stress), float(self.compute_overlaps(positions).mean()))

    def compute_overlaps(self, positions):
        """The neighbourhood scores within one hop and within two."""
        overlaps = [
            [_compute_overlap(hops <= radius, distances) for radius in (1, 2)]
            for hops, distances in self._measure_distances(positions)
        ]
        return np.mean(overlaps, axis=0)

    def _measure_distances(self, positions):
        axes = np.array(np.transpose(positions), dtype=np.float64, order="C")
        for source, hops in self._hops.items():
            yield hops, np.delete(np.sqrt(sum((axis - axis[source]) ** 2 for axis in axes)), source)


def _compute_overlap(within, drawn):
    count = np.count_nonzero(within)
    both = np.count_nonzero(within[drawn.argpartition(count - 1)[:count]])
    return both / (2 * count - both)
