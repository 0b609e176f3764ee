"""Centrality measures."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from thinkgraph.blocks.context import note, progress, threads
from thinkgraph.layout.network import Network

DAMPING = 0.85
MAX_VISITS = 400_000_000
"""Nodes and edges that all the searches together visit. Past it, the sources are sampled."""
MIN_SOURCES = 32
MIN_VISITS_TO_COMPILE = 200_000


def build_adjacency_matrix(
    network: Network, weights: NDArray[np.floating] | None = None
) -> csr_array:
    """Return each node's outgoing edges with their `weights`. An undirected edge goes both ways."""
    edges, size = network.edges, len(network.ids)
    weights = np.ones(len(edges)) if weights is None else weights
    if not network.directed:
        is_proper = edges[:, 0] != edges[:, 1]
        edges = np.vstack([edges, edges[is_proper, ::-1]])
        weights = np.append(weights, weights[is_proper])
    return csr_array((weights, edges.T.astype(np.int32)), (size, size))


def compute_pagerank(network: Network) -> NDArray[np.float64]:
    """Return the weighted PageRank of each node. Raise LayoutError for an invalid weight."""
    adjacency, size = build_adjacency_matrix(network, network.weights()), len(network.ids)
    out_weights = adjacency.sum(axis=1)
    scale = np.divide(DAMPING, out_weights, out=np.zeros(size), where=out_weights > 0)
    ranks, change = np.ones(size) / max(size, 1), float(size > 0)
    while change > 1e-8:
        progress(message="PageRank")
        propagated = (ranks * scale) @ adjacency
        previous, ranks = ranks, propagated + (1 - propagated.sum()) / size
        change = np.abs(ranks - previous).sum()
    return ranks


def compute_path_centralities(network: Network, seed: int) -> dict[str, NDArray[np.float64]]:
    """Return betweenness and harmonic closeness, from 0 to 1, over unweighted shortest paths.

    In a large network they are estimated from a sample of sources, which `seed` selects.
    """
    adjacency, size = build_adjacency_matrix(network), len(network.ids)
    cost = size + adjacency.nnz + 1
    sources = np.random.default_rng(seed).permutation(size)[: max(MIN_SOURCES, MAX_VISITS // cost)]
    if len(sources) < size:
        note(f"Estimated from the paths that start at {len(sources):,} of the {size:,} nodes.")
    is_large = cost * len(sources) >= MIN_VISITS_TO_COMPILE
    accumulate = _compile_accumulator() if is_large else _accumulate_paths
    offsets, neighbours = adjacency.indptr.astype(np.int64), adjacency.indices.astype(np.int32)

    def search_from(batch: NDArray[np.int64]) -> NDArray[np.float64]:
        sums, queues = np.zeros((4, size)), np.full((2, size), -1, np.int32)
        accumulate(offsets, neighbours, batch, queues, sums)
        return sums[:2]

    step, totals = 5_000_000 // cost + 1, np.zeros((2, size))
    batches = np.split(sources, range(step, len(sources), step))
    with ThreadPoolExecutor(threads()) as pool:
        for done, sums in enumerate(pool.map(search_from, batches), 1):
            progress(done / len(batches), "Following shortest paths")
            totals += sums
    betweenness, closeness = totals
    source_counts = np.full(size, len(sources))
    source_counts[sources] -= 1
    return {
        "betweenness": (betweenness / np.maximum(source_counts * (size - 2), 1)).clip(0, 1),
        "closeness": closeness / np.maximum(source_counts, 1),
    }


@cache
def _compile_accumulator() -> Callable[..., None]:
    from thinkgraph.layout.compilation import compile_kernel

    kernel: Callable[..., None] = compile_kernel("i1 s1 i1 s2 d2")(_accumulate_paths)
    return kernel


def _accumulate_paths(offsets: Any, neighbours: Any, sources: Any, queues: Any, sums: Any) -> None:
    """Brandes' algorithm. A kernel cannot allocate, so `queues` and `sums` include its buffers."""
    order, distances = queues[0], queues[1]
    # Path counts are kept as logarithms, since on a large grid they overflow a float.
    betweenness, closeness, log_counts, dependencies = sums[0], sums[1], sums[2], sums[3]
    for source in sources:
        order[0], distances[source], log_counts[source] = source, 0, 0.0
        head, tail = 0, 1
        while head < tail:
            node = order[head]
            head += 1
            for edge in range(offsets[node], offsets[node + 1]):
                other = neighbours[edge]
                if distances[other] < 0:
                    order[tail], distances[other] = other, distances[node] + 1
                    log_counts[other] = log_counts[node]
                    tail += 1
                elif distances[other] == distances[node] + 1:
                    log_counts[other] = np.logaddexp(log_counts[other], log_counts[node])
        for index in range(tail - 1, 0, -1):
            node = order[index]
            dependencies[node] = 0.0
            for edge in range(offsets[node], offsets[node + 1]):
                other = neighbours[edge]
                if distances[other] == distances[node] + 1:
                    share = np.exp(log_counts[node] - log_counts[other])
                    dependencies[node] += share * (1 + dependencies[other])
            betweenness[node] += dependencies[node]
            closeness[node] += 1 / distances[node]
        for index in range(tail):
            distances[order[index]] = -1
