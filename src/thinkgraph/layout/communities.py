"""Communities by the Louvain method: groups with more edges inside than chance would give."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

# Below this, plain Python finishes before Numba has loaded.
_MIN_COMPILED_EDGES = 12_000


class _MoveState(NamedTuple):
    group: NDArray[np.int64]
    group_degree: NDArray[np.float64]
    weight_to_group: NDArray[np.float64]
    queued: NDArray[np.uint8]


def find_communities(
    edges: NDArray[np.integer[Any]],
    n: int,
    weights: NDArray[np.floating[Any]] | None = None,
    resolution: float = 1.0,
    seed: int = 0,
) -> NDArray[np.intp]:
    """Each node's community, numbered from the largest. A higher resolution gives smaller ones."""
    strengths = np.ones(len(edges)) if weights is None else weights / (weights.max(initial=0) or 1)
    directed = sparse.csr_array((strengths, edges.T.astype(np.int32)), (n, n), dtype=np.float64)
    adjacency = directed + directed.T
    move = _compile_move_nodes() if len(edges) >= _MIN_COMPILED_EDGES else _move_nodes
    random = np.random.default_rng(seed)
    community = np.arange(n)
    while adjacency.nnz:
        size = adjacency.shape[0]
        degree = adjacency.sum(axis=1)
        queue = random.permutation(size)
        state = _MoveState(np.arange(size), degree.copy(), np.zeros(size), np.ones(size, np.uint8))
        starts, neighbours = np.int32(adjacency.indptr), np.int32(adjacency.indices)
        move(starts, neighbours, adjacency.data, degree, resolution / degree.sum(), queue, state)
        kept, group = np.unique(state.group, return_inverse=True)
        if len(kept) == size:
            break
        community = group[community]
        pairs = adjacency.tocoo()
        ends = group.astype(np.int32)[np.array(pairs.coords)]
        adjacency = sparse.csr_array((pairs.data, ends), (len(kept), len(kept)))
    by_size = np.argsort(-np.bincount(community), kind="stable")
    return np.argsort(by_size)[community]


@cache
def _compile_move_nodes() -> Callable[..., None]:
    try:
        from thinkgraph.layout.compilation import compile_kernel
    except ImportError:
        return _move_nodes
    kernel: Callable[..., None] = compile_kernel("s1 s1 d1 d1 d i1", (_MoveState, "i1 d1 d1 b1"))(
        _move_nodes
    )
    return kernel


def _move_nodes(
    starts: Any,
    neighbours: Any,
    weights: Any,
    degree: Any,
    penalty_scale: float,
    queue: Any,
    state: Any,
) -> None:
    """Move each node to the group that gains most modularity, until none gains.

    Only the neighbours of a node that moved are revisited, which avoids most sweeps.
    """
    n = len(degree)
    group, group_degree, weight_to_group, queued = state
    head, queue_length = 0, n
    while queue_length:
        node = queue[head]
        head, queue_length = (head + 1) % n, queue_length - 1
        queued[node] = False
        first, last = starts[node], starts[node + 1]
        for slot in range(first, last):
            if neighbours[slot] != node:
                weight_to_group[group[neighbours[slot]]] += weights[slot]
        current = best = group[node]
        group_degree[current] -= degree[node]
        penalty = penalty_scale * degree[node]
        # The margin keeps rounding from moving a node back and forth indefinitely.
        best_gain = weight_to_group[current] - penalty * group_degree[current] + 1e-6 * degree[node]
        for slot in range(first, last):
            other = group[neighbours[slot]]
            gain = weight_to_group[other] - penalty * group_degree[other]
            if weight_to_group[other] > 0 and gain > best_gain:
                best, best_gain = other, gain
            weight_to_group[other] = 0
        group[node] = best
        group_degree[best] += degree[node]
        if best != current:
            for neighbour in neighbours[first:last]:
                if not queued[neighbour] and group[neighbour] != best:
                    queued[neighbour] = True
                    queue[(head + queue_length) % n] = neighbour
                    queue_length += 1
