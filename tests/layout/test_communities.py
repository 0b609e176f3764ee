import networkx as nx
import numpy as np
import pytest

from thinkgraph.layout import communities
from thinkgraph.layout.communities import find_communities


def to_edge_array(graph):
    return np.array(graph.edges).reshape(-1, 2)


def test_cliques_in_a_ring_are_found():
    found = find_communities(to_edge_array(nx.ring_of_cliques(6, 5)), 30)
    assert len(set(found)) == 6
    assert (found.reshape(6, 5) == found[::5, None]).all()


@pytest.mark.parametrize(
    "graph", [nx.karate_club_graph(), nx.barabasi_albert_graph(600, 2, seed=1)]
)
def test_modularity_matches_networkx_and_the_largest_comes_first(graph):
    found = find_communities(to_edge_array(graph), len(graph))
    groups = [np.flatnonzero(found == number).tolist() for number in range(found.max() + 1)]
    theirs = nx.community.louvain_communities(graph, weight=None, seed=0)
    score = [nx.community.modularity(graph, each, weight=None) for each in (groups, theirs)]
    assert score[0] > 0.96 * score[1]
    assert groups == sorted(groups, key=len, reverse=True)


def test_weights_decide_between_equal_shapes():
    square = np.array([[0, 1], [1, 2], [2, 3], [3, 0]])
    assert find_communities(square, 4, np.array([9.0, 1, 9, 1])).tolist() in (
        [0, 0, 1, 1],
        [1, 1, 0, 0],
    )
    assert find_communities(square, 4, np.array([1.0, 9, 1, 9])).tolist() in (
        [0, 1, 1, 0],
        [1, 0, 0, 1],
    )


def test_compiled_and_plain_moves_agree(monkeypatch):
    edges = to_edge_array(nx.barabasi_albert_graph(300, 3, seed=2))
    plain = find_communities(edges, 300)
    monkeypatch.setattr(communities, "_MIN_COMPILED_EDGES", 0)
    assert np.array_equal(find_communities(edges, 300), plain)


@pytest.mark.parametrize(
    ("edges", "n", "weights"),
    [([], 0, None), ([], 3, None), ([[0, 0]], 2, None), ([[0, 1]], 2, [0])],
)
def test_nodes_that_nothing_joins_stay_apart(edges, n, weights):
    found = find_communities(np.array(edges, int).reshape(-1, 2), n, weights and np.array(weights))
    assert sorted(found) == list(range(n))
