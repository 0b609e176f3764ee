import re

import igraph
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from thinkgraph.layout import LayoutError, LayoutTooLarge, force_layout

PAIRS = [(0, 1), (1, 2), (2, 3), (0, 2)]
WEIGHTS = [1, 5, 2, 0.5]


def compute_positions(edges, **options):
    return force_layout(edges, iterations=5, backend="numpy", **options).positions


@pytest.mark.parametrize(
    "edges",
    [
        np.array(PAIRS, dtype=np.uint8),
        np.array(PAIRS, dtype=np.uint64),
        np.array(PAIRS, dtype=float),
        np.asfortranarray(PAIRS),
        np.ma.masked_equal(PAIRS, -1),
        iter(PAIRS),
        set(PAIRS),
        [("abcd"[a], "abcd"[b]) for a, b in PAIRS],
        nx.MultiDiGraph(PAIRS * 2),
        igraph.Graph(PAIRS),
        nx.to_scipy_sparse_array(nx.Graph(PAIRS)),
    ],
    ids=lambda edges: type(edges).__name__,
)
def test_every_form_of_a_network_gives_the_same_layout(edges):
    assert np.array_equal(compute_positions(edges), compute_positions(PAIRS))


def test_integers_in_an_object_array_are_node_numbers():
    pairs = PAIRS[::-1]
    for edges in (np.array(pairs, dtype=object), pd.DataFrame(pairs, dtype="Int64")):
        assert np.array_equal(compute_positions(edges, n=6), compute_positions(pairs, n=6))


def test_a_masked_row_of_start_is_a_new_node():
    start = np.ma.masked_equal([[0, 0], [1, 0], [99, 99], [2, 1]], 99).astype(float)
    expected = compute_positions(PAIRS, dim=2, start=start.filled(np.nan))
    for given_start in (start, dict(enumerate(start))):
        assert np.array_equal(compute_positions(PAIRS, dim=2, start=given_start), expected)


def test_graph_weights_apply_unless_disabled():
    named = nx.Graph()
    named.add_weighted_edges_from((*pair, w) for pair, w in zip(PAIRS, WEIGHTS, strict=True))
    matrix = sparse.coo_array((WEIGHTS, np.transpose(PAIRS)), shape=(4, 4))
    for graph in (named, matrix, igraph.Graph(PAIRS, edge_attrs={"weight": WEIGHTS})):
        assert np.array_equal(compute_positions(graph), compute_positions(PAIRS, weights=WEIGHTS))
        assert np.array_equal(compute_positions(graph, weights=False), compute_positions(PAIRS))
    assert not np.allclose(compute_positions(named), compute_positions(PAIRS))


def test_a_networkx_graph_gets_positions_by_node_and_distinguishes_1_from_its_string():
    graph = nx.Graph([(1, "1"), ("1", (2, 3))])
    graph.add_node("alone")
    positions = force_layout(graph, dim=2).by_node()
    assert list(positions) == [1, "1", (2, 3), "alone"]
    assert len({tuple(point) for point in positions.values()}) == 4


@pytest.mark.parametrize(
    ("edges", "options", "message"),
    [
        ([(0, 1), (1, 9)], {"n": 3}, "edge 1 (1, 9): unknown node"),
        ([(0, 1), (-1, 0)], {}, "edge 1 (-1, 0): unknown node"),
        ([(0, 1.5)], {}, "edge 0 (0.0, 1.5): a node's number must be whole"),
        ([(0, 1), (1, 2, 3)], {}, "edge 1 is not a pair"),
        ([(1, "a"), ("a", "1")], {}, 'both 1 and "1"'),
        ([("a", "b"), ("b", None)], {}, "edge 1 has the missing value None"),
        (pd.DataFrame([("a", "b"), (None, "b")]), {}, "edge 1 has the missing value"),
        (pd.DataFrame([(0, 1), (1, None)], dtype="Int64"), {}, "edge 1 has the missing value"),
        (np.zeros((2, 5), int), {}, "shape (m, 2)"),
        ("edges.csv", {}, "edges must be pairs"),
        ({0: [1, 2]}, {}, "edges must be pairs"),
        (sparse.eye(2, 3), {}, "must be square"),
        (PAIRS, {"weights": [1, np.nan, 1, 1]}, "edge 1 (1, 2): a weight must be a finite"),
        (PAIRS, {"weights": [1, 1, -2, 1]}, "edge 2 (2, 3): a weight"),
        (PAIRS, {"weights": [1, 1, 1, "heavy"]}, "edge 3 (0, 2): a weight"),
        (nx.Graph([("a", "b", {"weight": -1})]), {}, "edge 0 ('a', 'b'): a weight"),
        (nx.Graph(PAIRS), {"weights": "cost"}, "no edge has the attribute 'cost'"),
        (PAIRS, {"weights": [1]}, "weights must be 4 numbers"),
        (PAIRS, {"dim": 4}, "dim must be 2 or 3, not 4"),
        (PAIRS, {"method": "spring"}, "method must be 'auto', 'cluster' or 'fr', not 'spring'"),
        (PAIRS, {"backend": "gpu"}, "backend must be"),
        (PAIRS, {"iterations": 2.5}, "iterations must be a whole number"),
        (PAIRS, {"threads": 0}, "threads must be a whole number, 1 or more"),
        (PAIRS, {"start": np.zeros((4, 2))}, "start must hold points of 3 numbers"),
        (PAIRS, {"start": np.zeros((5, 3))}, "start has 5 points"),
        (PAIRS, {"start": {1: (0, np.inf, 0)}}, "node 1 has the position"),
        (PAIRS, {"pinned": [2]}, "node 2 is pinned, but start gives it no position"),
        (PAIRS, {"pinned": {"2": (0, 0, 0)}}, "pinned names the unknown node '2'"),
        (np.ma.masked_equal(PAIRS, 3), {}, "edge 2 has the missing value None"),
        (iter(np.ma.masked_equal(PAIRS, 3)), {}, "edge 2 has the missing value None"),
        (PAIRS, {"weights": np.ma.masked_equal(WEIGHTS, 5)}, "edge 1 (1, 2): a weight must"),
        (PAIRS, {"start": np.ma.masked_equal([[0, 1, 2]], 1)}, "node 0 has the position"),
        (PAIRS, {"pinned": np.ma.masked_equal([0, 1], 1)}, "the unknown node None"),
        (PAIRS, {"pinned": [True]}, "a mask of 1 values"),
    ],
)
def test_invalid_input_raises_an_error_with_its_cause(edges, options, message):
    with pytest.raises(LayoutError, match=re.escape(message)):
        force_layout(edges, **options)


@pytest.mark.parametrize(
    ("edges", "options", "message"),
    [
        ([(0, 10**12)], {}, "nodes"),
        ([], {"n": 10**30}, "nodes"),
        (PAIRS, {"iterations": 10_001}, "iterations"),
        (np.arange(60_000)[:, None] * [0, 1], {"method": "fr", "iterations": 10_000}, '"auto"'),
    ],
)
def test_input_past_a_limit_is_refused(edges, options, message):
    with pytest.raises(LayoutTooLarge, match=message):
        force_layout(edges, backend="cpu", **options)


_ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 9) | st.just(10**30) | st.floats() | st.text("a1"),
    lambda inner: (
        st.lists(inner, max_size=4) | st.dictionaries(st.integers(0, 4), inner, max_size=2)
    ),
    max_leaves=8,
)


@pytest.mark.parametrize("name", ["edges", "n", "dim", "seed", "weights", "start", "pinned"])
@given(value=_ANYTHING)
def test_any_argument_gives_a_layout_or_a_layout_error(name, value):
    try:
        positions = compute_positions(**{"edges": PAIRS, "method": "fr", name: value})
    except LayoutError:
        return
    assert np.isfinite(positions).all()
