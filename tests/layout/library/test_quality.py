import numpy as np
import pytest
from scipy.spatial import KDTree

from benchmarks.networks.generated import (
    generate_balanced_tree,
    generate_lattice,
    generate_planted_partition,
    generate_ring,
    generate_scale_free,
    generate_star,
)
from benchmarks.networks.quality import QualityScorer
from tests.layout.library.measures import compute_edge_lengths, compute_min_distance
from thinkgraph.layout import force_layout


@pytest.mark.parametrize(
    ("edges", "stress", "neighbourhood"),
    [
        (generate_lattice(40, 50), 0.02, 0.85),
        (generate_lattice(12, 13, 14), 0.02, 0.75),
        (generate_ring(2000), 0.03, 0.95),
        (generate_balanced_tree(3, 2000), 0.1, 0.55),
        (generate_scale_free(2000, 2), 0.12, 0.035),
        (generate_star(2000), 0.112, 0.5),
    ],
)
def test_auto_meets_the_quality_bounds_on_each_kind_of_network(
    backend, edges, stress, neighbourhood
):
    found = QualityScorer(edges, samples=50)(force_layout(edges, backend=backend).positions)
    assert found.stress <= stress
    assert found.neighbourhood >= neighbourhood


# What Graphviz's sfdp scores in 3D.
@pytest.mark.parametrize(
    ("name", "stress", "neighbourhood"),
    [("cora", 0.112, 0.204), ("power", 0.093, 0.394), ("facebook", 0.163, 0.63)],
)
def test_auto_matches_sfdp_on_real_networks(real_data, name, stress, neighbourhood):
    edges = np.loadtxt(real_data / "graphs" / f"{name}.edges", dtype=int)
    found = QualityScorer(edges)(force_layout(edges).positions)
    assert found.stress <= stress
    assert found.neighbourhood >= 0.95 * neighbourhood


def test_cluster_separates_planted_communities(backend, dim):
    edges = generate_planted_partition(10 if backend == "numpy" else 50, 100, seed=3)
    positions = force_layout(edges, dim=dim, method="cluster", backend=backend).positions
    communities = KDTree(positions).query(positions, k=11)[1] // 100
    assert np.mean(communities[:, 1:] == communities[:, :1]) > 0.93


@pytest.mark.parametrize(
    "edges",
    [generate_balanced_tree(4, 900), generate_scale_free(900, 2), generate_lattice(6, 7, 20)],
)
def test_cluster_keeps_more_neighbours_than_auto(edges):
    score = QualityScorer(edges)
    cluster, auto = (
        score(force_layout(edges, dim=2, method=m).positions) for m in ("cluster", "auto")
    )
    assert cluster.neighbourhood > 1.1 * auto.neighbourhood
    assert cluster.stress < 2 * auto.stress


def test_a_hub_with_100_000_leaves_gets_distinct_points_in_a_sphere():
    edges = generate_star(100_000)
    positions = force_layout(edges, backend="cpu").positions
    lengths = compute_edge_lengths(edges, positions)
    assert 0.5 < lengths.min() <= lengths.max() < 3
    assert compute_min_distance(positions) > 0


def test_the_measures_are_perfect_for_a_perfect_drawing_and_poor_for_noise():
    loop = np.column_stack([np.arange(50), (np.arange(50) + 1) % 50])
    line, turns = np.arange(50.0)[:, None] * [3, 4], np.arange(50) * 2 * np.pi / 50
    assert QualityScorer(loop[:-1])(line) == pytest.approx((0, 1))
    assert QualityScorer(loop)(np.column_stack([np.cos(turns), np.sin(turns)])).neighbourhood == 1
    noise = QualityScorer(loop)(np.random.default_rng(0).random((50, 3)))
    assert noise.stress > 0.4 > noise.neighbourhood
