import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.blocks.listener import record_context
from thinkgraph.blocks.catalog.networks import centrality
from thinkgraph.blocks.networks import centrality as measures
from thinkgraph.blocks.networks.value import NetworkValue
from thinkgraph.layout.network import Network


def compute_measure(graph, measure):
    return centrality(NetworkValue(Network.from_networkx(graph)), measure).frame[measure].to_list()


@given(
    st.integers(0, 9),
    st.lists(st.tuples(st.integers(0, 8), st.integers(0, 8), st.integers(0, 5))),
    st.sampled_from([nx.Graph, nx.DiGraph]),
)
def test_every_measure_is_networkxs(nodes, edges, kind):
    graph = nx.empty_graph(nodes, kind)
    graph.add_weighted_edges_from(edges)
    expected = {
        "degree": dict(graph.degree),
        "pagerank": nx.pagerank(graph, tol=1e-10, max_iter=1_000),
        "betweenness": nx.betweenness_centrality(graph),
        "closeness": {
            n: c / max(len(graph) - 1, 1) for n, c in nx.harmonic_centrality(graph).items()
        },
    }
    for measure, values in expected.items():
        assert compute_measure(graph, measure) == pytest.approx(
            [values[n] for n in graph], abs=1e-6
        )


def test_a_large_network_gets_a_close_estimate_and_a_note(monkeypatch):
    graph = nx.barabasi_albert_graph(600, 2, seed=0)
    exact = np.array(compute_measure(graph, "betweenness"))
    monkeypatch.setattr(measures, "MAX_VISITS", 400_000)
    with record_context() as listener:
        estimate = np.array(compute_measure(graph, "betweenness"))
    assert np.corrcoef(exact, estimate)[0, 1] > 0.97
    assert estimate.sum() == pytest.approx(exact.sum(), rel=0.1)
    assert "Estimated from" in listener.notes


def test_more_shortest_paths_than_a_float_holds_are_still_counted():
    diamonds = nx.Graph()
    for joint in range(0, 3_300, 3):
        nx.add_cycle(diamonds, [joint, joint + 1, joint + 3, joint + 2])
    between = dict(zip(diamonds, compute_measure(diamonds, "betweenness"), strict=True))
    assert between[1_650] == pytest.approx(0.5, abs=0.01)
