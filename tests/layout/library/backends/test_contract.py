"""What every back end must do, with every method. `cuda` is skipped where there is no GPU."""

from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import numpy as np
import pytest

from benchmarks.networks.generated import (
    generate_balanced_tree,
    generate_lattice,
    generate_ring,
    generate_scale_free,
    generate_star,
)
from benchmarks.networks.quality import QualityScorer
from tests.layout.library.measures import (
    build_disjoint_union,
    compute_aspect_ratio,
    compute_edge_lengths,
    compute_min_distance,
)
from thinkgraph.layout import force_layout, layout_frames
from thinkgraph.layout.methods.fr import FIRST_CAP

GRID = generate_lattice(8, 9)


@pytest.fixture
def compute_positions(backend, method):
    return lambda edges, **options: (
        force_layout(edges, backend=backend, method=method, **options).positions
    )


def test_the_result_names_its_back_end_and_is_float32(backend, method, dim):
    layout = force_layout(GRID, dim=dim, method=method, backend=backend)
    assert (layout.backend, layout.method, layout.iterations) == (
        backend,
        method,
        300 if method == "cluster" else 80,
    )
    assert (layout.positions.shape, layout.positions.dtype) == ((72, dim), np.float32)
    assert layout.positions.flags.c_contiguous


@pytest.mark.parametrize(
    ("edges", "options"),
    [
        ([], {"n": 0}),
        ([], {"n": 1}),
        ([], {"n": 30}),
        ([(0, 1)], {"n": 2}),
        ([(0, 0), (1, 1)], {"n": 2}),
        ([(0, 1), (1, 0), (0, 1), (1, 1), (1, 2)], {"n": 3}),
        (list(combinations(range(12), 2)), {"n": 12}),
        ([(0, 1), (1, 2)], {"n": 3, "weights": [0, 0]}),
        ([(0, 1), (1, 2), (2, 3)], {"n": 4, "weights": [1e-300, 1, 1e300]}),
    ],
)
def test_degenerate_networks_get_finite_distinct_positions(compute_positions, dim, edges, options):
    positions = compute_positions(edges, dim=dim, **options)
    assert positions.shape == (options["n"], dim)
    assert np.isfinite(positions).all()
    assert len(positions) < 2 or compute_min_distance(positions) > 1e-3


def test_coincident_starting_points_are_separated(compute_positions, dim):
    positions = compute_positions(GRID, n=75, dim=dim, start=np.zeros((75, dim)))
    assert compute_min_distance(positions) > 0.1


def test_a_seed_gives_one_result_and_another_seed_another(compute_positions):
    assert np.array_equal(compute_positions(GRID, seed=7), compute_positions(GRID, seed=7))
    assert not np.allclose(compute_positions(GRID, seed=7), compute_positions(GRID, seed=8))


def test_the_order_direction_and_repeats_of_edges_do_not_matter(compute_positions):
    assert np.array_equal(
        compute_positions(GRID), compute_positions(np.vstack([GRID[::-1, ::-1], GRID[:9]]))
    )


def test_calls_from_many_threads_each_get_their_own_result(compute_positions):
    def run(seed):
        return compute_positions(GRID, seed=seed, iterations=10)

    with ThreadPoolExecutor(6) as pool:
        assert np.array_equal(list(pool.map(run, range(12))), list(map(run, range(12))))


def test_a_grid_unfolds(compute_positions, method):
    assert QualityScorer(GRID)(compute_positions(GRID)).stress < (
        0.06 if method == "cluster" else 0.04
    )


@pytest.mark.parametrize("edges", [generate_balanced_tree(3, 121), generate_scale_free(150, 2)])
def test_a_tree_or_a_social_network_is_not_flat(compute_positions, edges):
    assert compute_aspect_ratio(compute_positions(edges)) > 0.5


def test_components_are_packed_close_without_overlap(compute_positions, dim):
    edges, parts = build_disjoint_union(
        GRID, generate_ring(20), generate_balanced_tree(2, 15), *[generate_ring(3)] * 8
    )
    n = edges.max() + 21
    positions = compute_positions(edges, n=n, dim=dim)
    point_sets = [positions[part] for part in [*parts, *np.arange(n - 20, n)[:, None]]]
    for a, b in combinations(point_sets, 2):
        assert ((a.min(axis=0) > b.max(axis=0)) | (b.min(axis=0) > a.max(axis=0))).any()
    widths = [np.linalg.norm(np.ptp(points, axis=0)) for points in point_sets]
    assert np.ptp(positions, axis=0).max() < 3 * max(widths)


def test_heavier_edges_are_shorter(compute_positions):
    weights = np.tile([10, 1], 20)
    edges = np.column_stack([np.arange(40), (np.arange(40) + 1) % 40])
    lengths = compute_edge_lengths(edges, compute_positions(edges, weights=weights))
    assert lengths[::2].max() < 0.7 * lengths[1::2].min()


def test_pinned_nodes_do_not_move_and_the_rest_fit_around_them(compute_positions, dim):
    path = np.column_stack([np.arange(19), np.arange(1, 20)])
    pins = {0: [500.25, 0, 3][:dim], 19: [690.25, 0, 3][:dim]}
    positions = compute_positions(path, dim=dim, pinned=pins)
    assert positions[[0, 19]].tolist() == list(pins.values())
    assert (np.diff(positions[:, 0]) > 0).all()
    assert compute_edge_lengths(path, positions).max() < 20


@pytest.mark.parametrize("edges", [GRID, generate_scale_free(150, 2)])
@pytest.mark.parametrize("scale", [1, 300])
def test_adding_a_few_nodes_barely_moves_the_others(compute_positions, edges, scale):
    before = scale * compute_positions(edges)
    n, edge = len(before), np.median(compute_edge_lengths(edges, before))
    added = [(n, 3), (n + 1, 40), (n + 2, n + 1)]
    after = compute_positions(np.vstack([edges, added]), start=before)
    moved = np.linalg.norm(after[:n] - before, axis=1)
    assert moved.mean() < 0.1 * edge
    assert moved.max() < 0.4 * edge
    assert compute_edge_lengths(added, after).max() < 2 * edge


def test_the_last_frame_equals_the_result_of_force_layout(compute_positions, backend, method):
    frames = list(layout_frames(GRID, method=method, backend=backend, iterations=12, every=5))
    assert [frame.iterations for frame in frames] == [0, 5, 10, 12]
    assert not np.allclose(frames[0].positions, frames[1].positions)
    assert np.array_equal(frames[-1].positions, compute_positions(GRID, iterations=12))


@pytest.mark.parametrize("largest", [200, 700])
def test_first_steps_agree_with_numpy(compute_positions, backend, method, dim, largest):
    edges, _ = build_disjoint_union(
        generate_scale_free(largest, 2), GRID, generate_ring(5), generate_ring(5)
    )
    options = {"dim": dim, "iterations": 2, "weights": 1 + np.arange(len(edges)) % 3}
    expected = force_layout(edges, method=method, backend="numpy", **options).positions
    assert np.quantile(np.abs(compute_positions(edges, **options) - expected), 0.9) < 1e-3


def test_the_first_step_at_a_hub_agrees_with_numpy(compute_positions, method):
    edges = generate_star(1500 if method == "fr" else 4500)
    expected = force_layout(edges, method=method, backend="numpy", iterations=1).positions
    hub = np.bincount(edges.ravel()).argmax()
    np.testing.assert_allclose(
        compute_positions(edges, iterations=1)[hub], expected[hub], atol=2e-3
    )


@pytest.mark.parametrize("n", [100, 600])
def test_fr_forces_agree_with_a_float64_reference(backend, dim, n):
    edges = generate_scale_free(n, 2)
    frames = layout_frames(edges, dim=dim, method="fr", backend=backend)
    start, after = (next(frames).positions.astype(np.float64) for _ in range(2))

    deltas = start[:, None] - start
    d2 = np.square(deltas).sum(axis=2)
    linked = np.zeros((n, n))
    linked[tuple(edges.T)] = linked[tuple(edges.T[::-1])] = 1
    force = (deltas * (1 / np.maximum(d2, 1e-4) - linked * np.sqrt(d2))[:, :, None]).sum(axis=1)
    size = np.linalg.norm(force, axis=1, keepdims=True)
    expected = start + force * np.minimum(1, FIRST_CAP * np.sqrt(n) / size)
    np.testing.assert_allclose(after, expected - expected.mean(axis=0), atol=2e-3)
