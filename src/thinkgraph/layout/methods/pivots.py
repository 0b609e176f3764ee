"""Pivots, whose hop distances to all nodes determine a network's global shape."""

from typing import NamedTuple

import numpy as np

from thinkgraph.layout.adjacency import Components
from thinkgraph.layout.arrays import Floats, Integers
from thinkgraph.layout.backends.interface import PIVOT_GROUP_SIZE, Landmarks, Workspace
from thinkgraph.layout.noise import generate_fractions

# Pivots come in sets, each spread over the whole component. The first set are the landmarks.
PIVOT_SET_SIZE = 64


class DistanceStatistics(NamedTuple):
    """Of the hop distance between two nodes, for each component."""

    mean: Floats
    variation: Floats
    """The standard deviation over the mean: about 0.15 in a small world, 0.5 in a mesh."""


def choose_pivots(components: Components, seed: int) -> Integers:
    """Rows of one pivot in each component, stratified by node index."""
    # A small world needs many pivots to distinguish its nodes, and is fast to search.
    is_small_world = components.depth <= 16 and components.sizes[0] > PIVOT_SET_SIZE
    set_count = 4 if is_small_world and components.node_count <= 250_000 else 1
    # One group samples each node of such a component almost equally often. From 5 nodes, its
    # imbalance would raise the stress.
    is_tiny = components.sizes[0] <= 4
    count = PIVOT_GROUP_SIZE if is_tiny else set_count * PIVOT_SET_SIZE
    quantiles = (np.arange(count) + generate_fractions(seed, count)) / count
    # Each group within a set is stratified too.
    quantiles = quantiles.reshape(PIVOT_GROUP_SIZE, -1, set_count).T.reshape(-1, 1)
    return np.asarray(components.bounds[:-1] + (quantiles * components.sizes).astype(np.uint32))


def fit_landmarks(
    workspace: Workspace, pivots: Integers, dim: int
) -> tuple[Landmarks, DistanceStatistics]:
    """Landmark MDS: classical scaling of the pivots, from which all nodes are triangulated."""
    components = workspace.components
    offsets = np.zeros(components.count + 1, dtype=np.uint32)
    offsets[1:] = np.minimum(components.sizes, PIVOT_SET_SIZE).cumsum()
    total = int(offsets[-1])
    landmarks = Landmarks(
        offsets, np.empty(total, "u4"), np.empty(total, "f4"), np.zeros((total, 3), "f4")
    )
    mean, variation = np.empty((2, components.count))
    set_size = min(len(pivots), PIVOT_SET_SIZE)
    row_by_quantile = np.arange(set_size).reshape(-1, PIVOT_GROUP_SIZE).T.ravel()
    for batch, _, size in components.group_by_size():
        # In a small component each node is a pivot several times, but is a landmark only once.
        count = min(size, set_size)
        rows = np.sort(row_by_quantile[(2 * np.arange(count) + 1) * set_size // (2 * count)])
        indices = rows[:, None] * components.node_count + pivots[rows, batch].T[:, None]
        hops = workspace.gather_hops(indices).astype(np.float64)
        if (hops == hops[0]).all():  # As for all components of two nodes.
            hops = hops[:1]
        first_moment, second_moment = (
            (hops**power).sum(axis=(1, 2)) / (count * (count - 1)) for power in (1, 2)
        )
        mean[batch] = np.maximum(first_moment, 1)
        variation[batch] = np.sqrt(np.maximum(second_moment / mean[batch] ** 2 - 1, 0))

        basis, row_means = _fit_classical_scaling(hops**2, dim)
        entries = slice(offsets[batch.start], offsets[batch.stop])
        landmarks.pivot_rows[entries].reshape(-1, count)[:] = rows
        landmarks.means[entries].reshape(-1, count)[:] = row_means
        landmarks.basis[entries].reshape(-1, count, 3)[:, :, : basis.shape[2]] = basis
    return landmarks, DistanceStatistics(mean, variation)


def _fit_classical_scaling(squares: Floats, dim: int) -> tuple[Floats, Floats]:
    """The triangulation basis and the row means of (components, k, k) squared distances."""
    means = squares.mean(axis=2)
    centred = squares - means[:, None] - means[:, :, None] + means.mean(axis=1)[:, None, None]
    # The leading eigenvectors lie in a small subspace. Past 25 rows, OpenBLAS's eigh starts its
    # threads, which on a loaded machine takes a hundred times longer than the computation.
    subspace = np.linalg.qr(centred @ (centred @ centred[:, :, :: -(-len(centred[0]) // 16)])).Q
    values, vectors = np.linalg.eigh(-0.5 * subspace.mT @ centred @ subspace)
    vectors = subspace @ vectors
    values, vectors = values[:, None, : -dim - 1 : -1], vectors[:, :, : -dim - 1 : -1]
    # An axis with a negligible eigenvalue would only amplify rounding errors.
    is_spanned = values > 1e-3 * values[:, :, :1] + 1e-9
    return -0.5 * is_spanned * vectors / np.sqrt(np.maximum(values, 1e-9)), means
