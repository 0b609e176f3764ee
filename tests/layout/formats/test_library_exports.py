"""Networks as pandas, NetworkX and igraph write them."""

import io
import json

import networkx as nx
import pytest

from thinkgraph.layout.network import NetworkError

EDGES = [("a", "b", 0.5), ("a", "c", 2.0), ("c", "d", 1.5)]


def get_weighted_edges(network):
    pairs = zip(network.edges, network.weights(), strict=True)
    return [(network.ids[a], network.ids[b], weight) for (a, b), weight in pairs]


@pytest.mark.parametrize("layout", ["columns", "split", "table", "lines", "lists"])
def test_json_frames_are_tables_of_edges(read, layout):
    frame = pytest.importorskip("pandas").DataFrame(EDGES, columns=["source", "target", "weight"])
    if layout == "lists":
        text = json.dumps(frame.to_dict("list"))
    else:
        text = frame.to_json(orient=layout.replace("lines", "records"), lines=layout == "lines")
    assert get_weighted_edges(read("edges.json", text)) == EDGES


def test_nodes_may_be_called_source_and_target(read, get_pairs):
    network = read("flow.json", '{"source": ["a"], "a": ["target"], "target": []}')
    assert get_pairs(network) == [("source", "a"), ("a", "target")]


def test_a_multiline_adjacency_list_is_read(read):
    (graph := nx.Graph()).add_weighted_edges_from(EDGES)
    nx.write_multiline_adjlist(graph, file := io.BytesIO())
    assert get_weighted_edges(read("graph.adjlist", file.getvalue())) == EDGES


def test_lgl_is_read(read):
    network = read("graph.lgl", "# a\nb 0.5\nc 2\n# c\nd 1.5\n# e\n")
    assert (get_weighted_edges(network), network.ids) == (EDGES, list("abcde"))
    with pytest.raises(NetworkError, match="line 2: expected"):
        read("graph.lgl", "# a\nb heavy\n")


def test_a_matrix_may_have_numbered_columns_and_no_index(read, get_pairs):
    network = read("matrix.csv", "0,1,2,3\n0,1,0,0\n1,0,0,1\n0,0,0,1\n0,1,1,0\n")
    assert get_pairs(network) == [(0, 1), (1, 3), (2, 3)]


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("id,person,friend\n1,a,b\n2,b,c\n", {}, [("a", "b"), ("b", "c")]),
        ("ID,person,friend\n1,a,b\n2,b,c\n", {"source": "person"}, [("a", "b"), ("b", "c")]),
        ("tradeId,buyer,seller\nt1,1.1,1.10\nt2,1.10,2\n", {}, [("1.1", "1.10"), ("1.10", "2")]),
        ("id,manager,name\n2,1,Bo\n3,2,Cy\n", {}, [(2, 1), (3, 2)]),
        ("id,friend,since\n1,2,3\n1,3,2\n", {}, [(1, 2), (1, 3)]),
        ("id,friend,weight\n1,2,3\n2,3,2\n", {}, [(1, 2), (2, 3)]),
        ("user_id,friend_id,calls\n1,2,3\n2,3,2\n", {}, [(1, 2), (2, 3)]),
        ("id,a,b\n1,2,3\n2,3,1\n", {"source": "id"}, [(1, 2), (2, 3)]),
    ],
)
def test_the_values_decide_whether_a_first_column_of_ids_is_an_end(
    read, get_pairs, text, options, expected
):
    assert get_pairs(read("edges.csv", text, **options)) == expected


@pytest.mark.parametrize("rows", ["1,2,3\n2,3,1\n", "1,Ann,tea\n2,Bo,tea\n"])
def test_an_ambiguous_first_column_of_ids_names_the_settings(read, rows):
    with pytest.raises(NetworkError, match="--source and --target"):
        read("edges.csv", f"id,a,b\n{rows}")


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (1082040961, 1082155839, "timestamp"),
        (1700000000123, 0, "timestamp"),
        (1700000000.5, 1700000001.25, "timestamp"),
        (1082040961, 12, "weight"),
        (10**9, 2 * 10**9, "weight"),
    ],
)
def test_unix_times_in_an_unnamed_third_column_are_no_weights(read, first, second, expected):
    network = read("edges.txt", f"1 2 {first}\n2 3 {second}\n")
    assert network.edge_attributes == {expected: [first, second]}


def test_a_column_of_row_numbers_is_no_end(read, get_pairs):
    network = read("edges.csv", "edge_id,person,friend\n1,a,b\n2,b,c\n")
    assert get_pairs(network) == [("a", "b"), ("b", "c")]


@pytest.mark.parametrize("rows", ["a,b\nb,c,d\nc,a\n", 'a,"b\nb,c\n'])
def test_errors_name_only_the_options_of_read_network(read, rows):
    with pytest.raises(NetworkError, match=r"[Ll]ine \d") as error:
        read("edges.csv", f"source,target\n{rows}")
    assert "skip_" not in str(error.value)
    assert '"quotes"' not in str(error.value)
