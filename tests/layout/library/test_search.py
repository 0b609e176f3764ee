from contextlib import closing

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from benchmarks.networks.generated import (
    generate_lattice,
    generate_ring,
    generate_scale_free,
    generate_star,
)
from tests.layout.library.measures import build_disjoint_union
from thinkgraph.layout.backends.choice import load_backend
from thinkgraph.layout.inputs import build_edge_list
from thinkgraph.layout.methods.pivots import choose_pivots, fit_landmarks


def open_workspace(backend, edges, n=None, weights=None):
    edge_list = build_edge_list(edges, n, weights)
    return closing(load_backend(backend).open_workspace(edge_list, threads=3, may_decline=False))


def assert_hops_are_shortest_paths(workspace, row_step=1):
    graph, pivots = workspace.read_adjacency(), choose_pivots(workspace.components, seed=1)
    workspace.compute_hops(pivots)
    matrix = csr_array((np.ones(len(graph.neighbours)), graph.neighbours, graph.offsets))
    for row in range(0, len(pivots), row_step):
        hops = workspace.gather_hops(row * matrix.shape[0] + np.arange(matrix.shape[0]))
        assert np.array_equal(hops, dijkstra(matrix, indices=pivots[row], min_only=True))


@pytest.mark.parametrize(
    "largest",
    [generate_scale_free(300, 2), generate_star(3000), generate_ring(600), generate_ring(1100)],
)
def test_hops_to_pivots_are_shortest_paths_in_shallow_and_deep_networks(backend, largest):
    edges, _ = build_disjoint_union(generate_ring(3), largest, generate_lattice(4, 5))
    with open_workspace(backend, edges, edges.max() + 3) as workspace:
        assert workspace.components.sizes.tolist() == [largest.max() + 1, 20, 3]
        assert_hops_are_shortest_paths(workspace)


def test_hops_past_16_bits_are_exact(backend):
    if backend == "numpy":
        pytest.skip("64 searches of this size in Python take too long")
    path = np.column_stack([np.arange(70_000), np.arange(1, 70_001)])
    with open_workspace(backend, path) as workspace:
        assert_hops_are_shortest_paths(workspace, row_step=21)
        assert workspace.components.depth == 70_000


def test_sweeps_that_do_not_converge_fall_back_to_searches():
    # All rim nodes are in one level, in random order, and a path along the rim is the shortest.
    rim = generate_ring(400)
    spokes = [
        (400 + 400 * step + node, 800 + 400 * step + node)
        for step in range(150)
        for node in range(400)
    ]
    ends = [(node, 400 + node) for node in range(400)]
    hub = [(60_800, 60_400 + node) for node in range(400)]
    with open_workspace("cpu", 60_800 - np.vstack([rim, spokes, ends, hub])) as workspace:
        assert_hops_are_shortest_paths(workspace, row_step=9)


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(("n", "edge_count"), [(1, 2), (64, 40), (40_000, 30_000), (3000, 50_000)])
def test_rows_hold_each_edge_once_from_both_ends(backend, n, edge_count, is_weighted):
    random = np.random.default_rng(n)
    edges = random.integers(n, size=(edge_count, 2))
    weights = random.integers(4, size=edge_count) if is_weighted else np.ones(edge_count)
    expected = csr_array(
        (weights * (edges[:, 0] != edges[:, 1]), edges.T), shape=(n, n), dtype=float
    )
    expected = expected + expected.T
    expected.eliminate_zeros()
    with open_workspace(backend, edges, n, weights) as workspace:
        graph = workspace.read_adjacency()
    with open_workspace("numpy", edges, n, weights) as workspace:
        assert np.array_equal(graph.order, workspace.read_adjacency().order)
    ends = graph.order[graph.list_sources()], graph.order[graph.neighbours]
    assert len(set(zip(*ends, strict=True))) == len(graph.neighbours) == expected.nnz
    if expected.nnz:
        assert expected[ends].all()
    if graph.weights is not None:
        np.testing.assert_allclose(graph.weights, expected[ends] / expected.data.mean(), rtol=1e-5)


def test_components_of_up_to_4_nodes_are_triangulated_from_16_pivots(backend):
    paths = [np.arange(size - 1)[:, None] + [0, 1] for size in range(2, 5)]
    edges, _ = build_disjoint_union(*paths)
    with open_workspace(backend, edges) as workspace:
        assert_hops_are_shortest_paths(workspace)
        for seed in range(10):
            pivots = choose_pivots(workspace.components, seed)
            assert pivots.shape == (16, len(paths))
            workspace.compute_hops(pivots)
            landmarks, _ = fit_landmarks(workspace, pivots, dim=2)
            labels = workspace.components.label_nodes()
            assert sorted(pivots[landmarks.pivot_rows, labels]) == list(range(len(labels)))
