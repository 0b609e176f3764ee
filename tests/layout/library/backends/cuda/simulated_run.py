"""Run by test_kernels.py in a process of its own, because it replaces modules and constants."""

import sys
from contextlib import closing
from importlib import import_module

import cuda.bindings
import numba
import numpy as np

from benchmarks.networks.generated import (
    generate_balanced_tree,
    generate_ring,
    generate_scale_free,
    generate_star,
)
from scripts.build_ptx import KERNEL_MODULES
from tests.layout.library.backends.cuda import simulator
from tests.layout.library.backends.cuda.simulated_driver import SimulatedDriver
from tests.layout.library.measures import build_disjoint_union
from thinkgraph.layout import force_layout, layout_frames, warm_up
from thinkgraph.layout.backends import choice
from thinkgraph.layout.backends.cuda import abi, graph, stream
from thinkgraph.layout.inputs import build_edge_list
from thinkgraph.layout.methods import warm_start

# With these sizes, a network of 40 nodes takes every multi-block and hub path.
abi.WARP_SIZE, abi.BLOCK_SIZE, abi.SEARCH_BLOCK_SIZE, abi.RADIX_BITS = 4, 8, 4, 4
abi.HUB_DEGREE, abi.HUB_CHUNK_SIZE, graph.MEASURED_TILE_SIZE = 3, 5, 6
graph.VISITS_PER_THREAD = 4
# Each buffer is an allocation of its own, so an access past its end fails.
stream._BLOCK_BYTES, stream._ALIGNMENT = 0, 8
warm_start.REFERENCE_ITERATIONS = dict.fromkeys(warm_start.REFERENCE_ITERATIONS, 1)
numba.cuda = sys.modules["numba.cuda"] = simulator
kernels = [k for name in KERNEL_MODULES for k in getattr(import_module(name), "KERNELS", ())]
cuda.bindings.driver = driver = SimulatedDriver(kernels=kernels)


def check_self_test():
    status = warm_up()
    assert status.name == "cuda", status.reason
    assert driver.launched == set(driver.kernels), set(driver.kernels) - driver.launched


def compare_graphs(edges, node_count, weights):
    edge_list = build_edge_list(edges, node_count, weights)
    graphs = []
    for name in ("cuda", "numpy"):
        with closing(choice.load_backend(name).open_workspace(edge_list, 1, False)) as workspace:
            graphs.append(workspace.read_adjacency())
    actual, expected = graphs
    for name in ("bounds", "isolated_count", "depth"):
        np.testing.assert_equal(
            getattr(actual.components, name), getattr(expected.components, name)
        )
    for name in ("offsets", "neighbours", "order"):
        np.testing.assert_array_equal(getattr(actual, name), getattr(expected, name), err_msg=name)
    if expected.weights is not None:
        np.testing.assert_allclose(actual.weights, expected.weights, rtol=1e-5)


def check_random_graphs():
    random = np.random.default_rng(0)
    for index, edge_count in enumerate([0, 1, 5, 20, 30, 45, 70, 120]):
        dtype = [np.int64, np.uint8, np.int32][index % 3]
        edges = random.integers(40, size=(edge_count, 2)).astype(dtype)
        compare_graphs(
            edges, 40 + index, random.integers(4, size=edge_count) if index % 2 else None
        )


def check_layouts():
    pins = {"pinned": {0: (1, 2, 3), 1: (4, 0, 0)}}
    for method, largest, options in [
        ("fr", generate_ring(4), {"dim": 3}),
        ("fr", generate_scale_free(37, 2), {"dim": 2}),
        ("fr", generate_balanced_tree(2, 9), pins),
        ("auto", generate_scale_free(70, 2), {"dim": 2, "n": 80}),
        ("auto", generate_star(12), pins),
        ("auto", generate_star(3), {"dim": 2}),
        ("cluster", generate_scale_free(30, 2), {"dim": 3}),
    ]:
        edges, _ = build_disjoint_union(generate_ring(3), largest, generate_ring(4))
        options = options | {"method": method, "iterations": 3}
        options["weights"] = 1 + np.arange(len(edges)) % 3
        actual, expected = (
            [frame.positions for frame in layout_frames(edges, backend=name, every=2, **options)]
            for name in ("cuda", "numpy")
        )
        np.testing.assert_allclose(actual, expected, atol=2e-3, err_msg=str(options))


def check_long_chains():
    graph.FREE_LEVELS, choice.LOADED_CUDA_FROM["auto"] = 3, 0
    compare_graphs(build_disjoint_union(generate_ring(30), generate_ring(5))[0], 37, None)
    layout = force_layout(generate_ring(30), iterations=1)
    assert layout.backend != "cuda"
    assert "long and narrow" in layout.reason


for check in (check_self_test, check_random_graphs, check_layouts, check_long_chains):
    check()
assert (driver.memory, driver.streams, driver.contexts) == ({}, 0, [])
