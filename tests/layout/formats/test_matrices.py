import pytest

from thinkgraph.layout import NetworkError

BANNER = "%%MatrixMarket matrix coordinate "


def test_a_symmetric_matrix_gives_each_edge_once_and_its_entries_are_not_weights(read, get_pairs):
    network = read("m.mtx", BANNER + "real symmetric\n% note\n4 4 2\n2 1 -1.5\n3 2 2\n")
    assert network.ids == [1, 2, 3, 4]
    assert get_pairs(network) == [(2, 1), (3, 2)]
    assert network.edge_attributes == {"value": [-1.5, 2]}
    assert network.weights() is None


def test_a_rectangular_matrix_joins_rows_to_columns(read, get_pairs):
    network = read("m.txt", BANNER + "pattern general\n2 3 2\n1 1\n2 3\n")
    assert get_pairs(network) == [(1, 3), (2, 5)]


def test_metis_keeps_weights_and_nodes_with_no_neighbours(read, get_pairs):
    network = read("g.graph", "% note\n4 2 11\n7 2 5\n8 1 5 4 6\n9\n1 2 6\n")
    assert get_pairs(network) == [(1, 2), (2, 4)]
    assert network.weights().tolist() == [5, 6]
    assert network.node_attributes == {"weight": [7, 8, 9, 1]}
    assert get_pairs(read("g.metis", "4 1\n\n3\n2\n")) == [(2, 3)]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("m.mtx", BANNER + "pattern general\n2 2 1\n1 3\n", "Line 3"),
        ("m.mtx", BANNER + "pattern general\n2 2 99999999999\n1 2\n", "truncated"),
        ("m.mtx", BANNER + "pattern general\n99999999999 99999999999 0\n", "the limit is"),
        ("g.graph", "99999999999 0\n", "the limit is"),
        ("g.graph", "2 1\n2\n3\n", "line 3: there is no node 3"),
        ("g.graph", "2 1\n2\nx\n", "line 3: expected whole numbers"),
        ("g.graph", "2 1 1\n2 4\n1\n", "line 3: a weight that the header declares is missing"),
        ("g.graph", "3 2\n2\n1 3\n", "declares 2 edges"),
        ("g.graph", "1 0\n\n1\n", "line 3: the header declares only 1 nodes"),
    ],
)
def test_errors_name_the_cause(read, name, text, message):
    with pytest.raises(NetworkError, match=message):
        read(name, text)
