import networkx as nx
import numpy as np
import pytest

from benchmarks.networks.generated import (
    generate_lattice,
    generate_planted_partition,
    generate_ring,
    generate_scale_free,
    generate_star,
)
from thinkgraph.layout.recommendation import recommend_method


@pytest.mark.parametrize(
    ("edges", "expected"),
    [
        (generate_lattice(17, 17), "auto"),
        (generate_lattice(10, 10, 10), "auto"),
        (generate_ring(500), "auto"),
        (generate_star(500), "auto"),
        (generate_scale_free(500, 1), "auto"),
        (np.arange(200).reshape(-1, 2), "auto"),
        (np.empty((0, 2), int), "auto"),
        (generate_scale_free(77, 3), "auto"),
        (generate_scale_free(500, 3), "cluster"),
        (generate_planted_partition(20, 50), "cluster"),
        (np.array(nx.relaxed_caveman_graph(20, 10, 0.1, seed=0).edges), "cluster"),
    ],
)
def test_small_worlds_get_cluster_and_other_networks_auto(edges, expected):
    assert recommend_method(edges, edges.max(initial=0) + 50).method == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [("cora", "cluster"), ("facebook", "cluster"), ("3elt", "auto"), ("power", "auto")],
)
def test_real_networks_get_the_expected_method(real_data, name, expected):
    edges = np.loadtxt(real_data / "graphs" / f"{name}.edges", dtype=int)
    assert recommend_method(edges, edges.max() + 1).method == expected
