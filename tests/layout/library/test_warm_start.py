from unittest.mock import patch

import networkx as nx
import numpy as np
import pytest

from benchmarks.networks.generated import generate_lattice, generate_ring
from benchmarks.networks.quality import QualityScorer
from tests.layout.library.measures import (
    build_disjoint_union,
    compute_aspect_ratio,
    compute_edge_lengths,
)
from thinkgraph.layout import force_layout
from thinkgraph.layout.backends.vectorized import NumpyWorkspace

GRID = generate_lattice(10, 12)


def test_an_earlier_layout_is_matched_by_name_when_nodes_are_added_and_removed(method):
    graph = nx.les_miserables_graph()
    before = force_layout(graph, method=method)
    changed = nx.Graph([("Reader", "Valjean"), *graph.edges(data=True)])
    changed.remove_node("Napoleon")
    old, new = before.by_node(), force_layout(changed, method=method, start=before).by_node()
    moved = [np.linalg.norm(new[node] - old[node]) for node in old.keys() & new.keys()]
    assert np.mean(moved) < 0.1 * compute_edge_lengths(before.edges, before.positions).mean()


def test_a_random_start_is_untangled(method):
    start = np.random.default_rng(0).random((120, 3))
    assert (
        QualityScorer(GRID)(force_layout(GRID, method=method, start=start).positions).stress < 0.05
    )


def test_no_iterations_return_the_start(method):
    start = 40 * force_layout(GRID, method=method).positions + 7
    positions = force_layout(GRID, method=method, start=start, iterations=0).positions
    np.testing.assert_allclose(positions, start, atol=1e-3)


def test_pins_may_be_a_list_or_a_mask():
    start = force_layout(GRID).positions
    listed = force_layout(GRID, start=start, pinned=[3, 5], backend="cpu").positions
    mask = np.isin(np.arange(120), [3, 5])
    assert np.array_equal(
        listed, force_layout(GRID, start=start, pinned=mask, backend="cpu").positions
    )
    assert np.array_equal((listed == start).all(axis=1), mask)


def test_new_components_are_packed_beside_the_old_ones_which_stay(method):
    before = force_layout(GRID, n=121, method=method).positions
    edges = np.vstack([GRID, generate_ring(10) + 121])
    after = force_layout(edges, n=132, method=method, start=before).positions
    width = np.ptp(before, axis=0).max()
    assert np.abs(after[:121] - before).max() < 0.03 * width
    assert (
        ((after[121:] < before.min(axis=0)) | (after[121:] > before.max(axis=0))).any(axis=1).all()
    )
    assert np.ptp(after, axis=0).max() < 3 * width


def test_components_with_overlapping_random_starts_are_separated(method):
    edges, (a, b) = build_disjoint_union(GRID, GRID)
    start = np.random.default_rng(0).random((240, 3))
    positions = force_layout(edges, method=method, start=start).positions
    assert (
        (positions[a].min(0) > positions[b].max(0)) | (positions[b].min(0) > positions[a].max(0))
    ).any()
    assert QualityScorer(GRID)(positions[a]).stress < 0.05


@pytest.mark.parametrize(("pinned", "tolerance"), [([], 0.01), ([0], 0.01), ([0, 1], 0.15)])
def test_repeated_refinement_keeps_the_scale(method, pinned, tolerance):
    edges = np.array(nx.karate_club_graph().edges())
    positions = initial = force_layout(edges, dim=2, method=method).positions
    for _ in range(4):
        positions = force_layout(
            edges, dim=2, method=method, start=positions, pinned=pinned
        ).positions
    lengths = [compute_edge_lengths(edges, points).mean() for points in (initial, positions)]
    assert lengths[1] == pytest.approx(lengths[0], rel=tolerance)
    assert np.array_equal(positions[pinned], initial[pinned])
    assert not np.allclose(positions, initial)


def test_a_planar_start_expands_to_three_dimensions(method):
    edges = generate_lattice(5, 5, 5)
    planar = force_layout(edges, dim=2, method=method).positions
    positions = force_layout(edges, method=method, start=np.pad(planar, [(0, 0), (0, 1)])).positions
    assert compute_aspect_ratio(positions) > 0.7


def test_a_collinear_start_expands_to_two_dimensions(method):
    start = np.arange(120)[:, None] * [1, 2]
    positions = force_layout(GRID, dim=2, method=method, start=start).positions
    assert compute_aspect_ratio(positions) > 0.4


def test_reference_calibration_and_refinement_share_one_search_from_the_pivots():
    start, compute_hops = force_layout(GRID), NumpyWorkspace.compute_hops
    with patch.object(
        NumpyWorkspace, "compute_hops", autospec=True, side_effect=compute_hops
    ) as spy:
        force_layout(GRID, start=start, pinned=[0, 1], backend="numpy")
    assert spy.call_count == 1
