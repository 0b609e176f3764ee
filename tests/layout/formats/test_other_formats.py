"""Adjacency matrices and lists, GML, Pajek, SIF, JSON layouts, and stated directions."""

import bz2
import io
import json

import igraph
import networkx as nx
import pandas as pd
import polars as pl
import pytest

from thinkgraph.blocks import BlockError
from thinkgraph.blocks.catalog.files import read_table
from thinkgraph.blocks.catalog.network_sources import load_network
from thinkgraph.layout import NetworkError, read_network

EDGES = [("ann", "bob", 2.5), ("bob", "cy", 1.0), ("cy", "ann", 4.0), ("cy", "Zoë", 3.0)]


def get_weighted_edges(network):
    weights = network.weights()
    order = tuple if network.directed else sorted
    return sorted(
        (*order([str(network.ids[a]), str(network.ids[b])]), 1 if weights is None else weights[row])
        for row, (a, b) in enumerate(network.edges)
    )


def write_json(convert):
    return lambda graph, path: path.write_text(json.dumps(convert(graph)))


def write_with_igraph(graph, path):
    converted = igraph.Graph.from_networkx(graph, vertex_attr_hashable="name")
    converted.write_pajek(str(path))


NETWORKX_WRITERS = {
    "g.gml": nx.write_gml,
    "g.net": nx.write_pajek,
    "igraph.net": write_with_igraph,
    "adjacency.json": write_json(nx.adjacency_data),
    "cytoscape.json": write_json(nx.cytoscape_data),
    "dicts.json": write_json(nx.to_dict_of_dicts),
    "matrix.csv": lambda graph, path: nx.to_pandas_adjacency(graph).to_csv(path),
    "matrix.txt": lambda graph, path: path.write_text(nx.to_pandas_adjacency(graph).to_string()),
    "matrix.xlsx": lambda graph, path: nx.to_pandas_adjacency(graph).to_excel(path, startcol=1),
}


@pytest.mark.parametrize("graph_class", [nx.Graph, nx.DiGraph])
@pytest.mark.parametrize("name", NETWORKX_WRITERS)
def test_files_of_other_libraries_keep_edges_weights_and_direction(tmp_path, name, graph_class):
    graph = graph_class()
    graph.add_weighted_edges_from(EDGES)
    NETWORKX_WRITERS[name](graph, tmp_path / name)
    order = tuple if graph.is_directed() else sorted
    expected = sorted((*order([a, b]), weight) for a, b, weight in EDGES)
    for file in (tmp_path / name, io.BytesIO(bz2.compress((tmp_path / name).read_bytes()))):
        network = read_network(file)
        assert (get_weighted_edges(network), network.directed) == (expected, graph.is_directed())


@pytest.mark.parametrize(
    "write", [nx.write_edgelist, write_json(nx.node_link_data), write_json(nx.adjacency_data)]
)
def test_tuple_ids_become_text(tmp_path, write):
    write(nx.grid_2d_graph(2, 2), tmp_path / "grid")
    network = read_network(tmp_path / "grid")
    assert (sorted(network.ids), len(network.edges)) == (
        ["(0, 0)", "(0, 1)", "(1, 0)", "(1, 1)"],
        4,
    )


@pytest.mark.parametrize("name", ["g.adjlist", "g.txt"])
def test_an_adjacency_list_of_networkx_keeps_isolated_nodes(tmp_path, name):
    graph = nx.star_graph(3)
    graph.add_node(9)
    nx.write_adjlist(graph, tmp_path / name)
    network = read_network(tmp_path / name)
    assert (network.ids, len(network.edges)) == ([0, 1, 2, 3, 9], 3)


@pytest.mark.parametrize(
    ("name", "text", "expected", "is_directed"),
    [
        ("g.csv", "0,1,1\n1,0,0\n1,0,0\n", "0-1 0-2", False),
        ("g.txt", "0 1 0 0\n0 0 1 0\n0 0 0 1\n0 0 0 0\n", "0-1 1-2 2-3", True),
        ("g.csv", "name,p,q,r\nR,1,0,0\nP,0,0,1\nQ,0,0,0\n", "R-P", False),
        ("g.csv", "P,Q,R\n0,1,0\n1,0,1\n0,1,0\n", "P-Q Q-R", False),
        ("g.csv", "P,0,1,0\nQ,1,0,1\nR,0,1,0\n", "P-Q Q-R", False),
        ("g.csv", ",1,2,3\n1,0,1,0\n2,1,0,1\n3,0,1,0\n", "1-2 2-3", False),
        ("g.csv", "Title\n;P;Q;R\nP;;;\nQ;0,5;;\nR;0;1,5;\n", "Q-P R-Q", False),
        ("g.csv", ",P,Q\nP,0,1\nQ,0,0\n", "P-Q", True),
        ("g.csv", ",x,y\nP,1,0\nQ,1,1\nR,0,1\n", "P-x Q-x Q-y R-y", False),
        ("g.txt", "1 2 3\n2 3 1\n3 1 2\n", "1-2 2-3 3-1", False),
        ("g.txt", "1 2 1 1999\n2 3 1 2000\n3 1 2 2001\n1 4 1 2001\n", "1-2 2-3 3-1 1-4", False),
        ("g.csv", "a;b;c\nb;c;d;e\nc;a\n", "a-b a-c b-c b-d b-e c-a", False),
        ("g.txt", "a b c\nb a\nc a\n", "a-b a-c", False),
        ("g.txt", "1 2 3 4\n2 3 4\n3 4\n", "1-2 1-3 1-4 2-3 2-4 3-4", False),
        ("g.txt", "a: b c\nb: c\n", "a-b a-c b-c", False),
        ("g.txt", "a b 1,25\nb c 412,5\n", "a-b b-c", False),
        ("g.txt", "# A directed network of votes\n1 2\n", "1-2", True),
        ("g.txt", "# For a force-directed layout\n1 2\n", "1-2", False),
        ("g.sif", "a pp b c\nd\nb pd c\n", "a-b a-c b-c", False),
        ("g.sif", "a x\tbinds to\tb\n", "a x-b", False),
        ("stdin", "a\tpp\tb\nb\tpp\tc\nc\tpd\ta\n", "a-b b-c c-a", False),
        (
            "g.txt",
            "#cats #dogs\n# remark\n#dogs pets\npets #cats\n",
            "#cats-#dogs #dogs-pets pets-#cats",
            False,
        ),
        ("g.txt", "#edges of friends\na b\n#b c\nc a\n", "a-b c-a", False),
        ("out.g", "% bip unweighted\n% 3 2 2\n1 1\n1 2\n2 2\n", "1-3 1-4 2-4", False),
        ("out.g", "% asym positive\n1 2 1 99\n2 1 3 98\n", "1-2 2-1", True),
        ("g.txt", "# Directed graph: g.txt\n" + "# more\n" * 150 + "1\t2\n", "1-2", True),
        ("g.txt", "# Undirected graph: g.txt\n1\t2\n", "1-2", False),
        ("g.csv", "Source,Target,Type\na,b,Directed\nb,c,Undirected\n", "a-b b-c c-b", True),
        ("g.csv", "Source,Target,Type\na,b,Undirected\n", "a-b", False),
        ("g.csv", "Source,Target,Type\na,b,directed\nb,c,produced\n", "a-b b-c", False),
        ("g.net", "*Vertices 3\n*Arcs\n1 2\n*Edges\n2 3 n/a\n", "1-2 2-3 3-2", True),
        (
            "g.net",
            '% a\n*Vertices 3 1\n1 "a b"\n2 c\n3 d\n*Edgeslist\n1 2 3\n',
            "a b-c a b-d",
            False,
        ),
        ("g.net", "*vertices 2\n*matrix\n0 1\n0 0\n", "1-2", True),
        (
            "g.gml",
            'Creator "x"\ngraph\n[ node [ id 1 label "é" ] node [ id 2 label "b" ]\n'
            + "edge [ source 1 target 2 ] " * 2
            + "]",
            "é-b é-b",
            False,
        ),
        ("g.dot", "graph { a -- b [dir=back]; b -- c }", "b-a b-c c-b", True),
        ("g.dot", "digraph { subgraph s {a b} x -> subgraph s {} }", "x-a x-b", True),
        ("g.json", '[{"from": "a", "to": "b"}, {"from": "b", "to": "c"}]', "a-b b-c", False),
        ("g.json", "[[1, 2], [2, 3]]", "1-2 2-3", False),
        ("g.json", '{"a": ["b", "c"], "b": ["a"], "c": ["a"]}', "a-b a-c", False),
        (
            "g.json",
            '{"nodes": [{"id": 1}, {"id": 2}], "edges": [{"from": 1, "to": 2}]}',
            "1-2",
            False,
        ),
        (
            "g.json",
            '[{"data": {"id": "a"}}, {"data": {"source": "a", "target": "a"}}]',
            "a-a",
            False,
        ),
        (
            "g.json",
            '{"graph": {"nodes": {"a": {}, "b": {}}, "edges": [{"source": "a", "target": "b"}]}}',
            "a-b",
            True,
        ),
        (
            "g.graphml",
            '<g:graphml xmlns:g="x"><g:graph edgedefault="undirected"><g:node id="a"/>'
            '<g:node id="b"/><g:edge source="a" target="b" directed="true"/></g:graph></g:graphml>',
            "a-b",
            True,
        ),
        (
            "g.gexf",
            '<gexf><graph defaultedgetype="directed"><node id="a"/><node id="b"/>'
            '<edge source="a" target="b" type="mutual"/></graph></gexf>',
            "a-b b-a",
            True,
        ),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_edges_and_their_direction_are_read(read, get_pairs, name, text, expected, is_directed):
    network = read(name, text)
    assert " ".join(f"{a}-{b}" for a, b in get_pairs(network)) == expected
    assert network.directed == is_directed


def test_a_matrix_longer_than_the_head_is_read(tmp_path):
    graph = nx.cycle_graph(130)
    nx.to_pandas_adjacency(graph, dtype=int).to_csv(tmp_path / "g.csv", header=False, index=False)
    network = read_network(tmp_path / "g.csv")
    assert (len(network.ids), len(network.edges)) == (130, 130)


def test_graphology_keeps_attributes_and_mixed_directions(read, get_pairs):
    document = {
        "nodes": [{"key": "a", "attributes": {"x": 1}}, {"key": "b"}],
        "edges": [
            {"key": "e", "source": "a", "target": "b", "attributes": {"weight": 2}},
            {"source": "b", "target": "a", "undirected": True},
        ],
    }
    network = read("g.json", json.dumps(document))
    assert get_pairs(network) == [("a", "b"), ("b", "a"), ("a", "b")]
    assert (network.node_attributes, network.weights().tolist()) == ({"x": [1, None]}, [2, 1, 1])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("g.csv", "source,target,weight\na,b,2\nb,c,n/a\n"),
        ("g.txt", "a b 2\nb c n/a\n"),
        ("g.dot", 'graph { a -- b [weight=2]; b -- c [weight="n/a"] }'),
        ("g.json", '{"edges": [["a", "b", 2], ["b", "c", "n/a"]]}'),
        (
            "g.gexf",
            '<gexf><node id="a"/><edge source="a" target="a" weight="2"/>'
            '<edge source="a" target="a" weight="n/a"/></gexf>',
        ),
    ],
)
def test_a_missing_weight_counts_as_one(read, name, text):
    assert read(name, text).weights().tolist() == [2, 1]


def test_numbers_mean_the_same_as_in_a_table(read, tmp_path):
    grouped = read("g.csv", 'source,target,weight\na,b,"412,050"\nb,c,900\n')
    assert grouped.weights().tolist() == [412_050, 900]
    (path := tmp_path / "g.csv").write_text("source;target;weight\na;b;1.500\nb;c;2.250\n")
    with pytest.raises(BlockError) as table_error:
        read_table(path)
    with pytest.raises(BlockError) as network_error:
        load_network(path)
    assert str(network_error.value).endswith(str(table_error.value))
    assert load_network(path, decimal=",").network.weights().tolist() == [1500, 2250]


def test_quoted_text_and_dates_stay_as_written(read):
    network = read("g.csv", 'source,target,title,day\n1.10,1.1,"a, ""b""",01/02/2024\n')
    assert network.ids == ["1.10", "1.1"]
    assert network.edge_attributes == {"title": ['a, "b"'], "day": ["01/02/2024"]}


def test_edges_come_from_any_format_of_table(tmp_path, get_pairs):
    columns = {"km": [1.5, 2.5], "to": [2, 3], "from": [1, 2]}
    pl.DataFrame(columns).write_parquet(tmp_path / "g.parquet")
    pd.DataFrame(columns).to_excel(tmp_path / "g.xlsx", startrow=2)
    for name in ("g.parquet", "g.xlsx"):
        network = read_network(tmp_path / name)
        assert (get_pairs(network), network.edge_attributes) == (
            [(1, 2), (2, 3)],
            {"km": [1.5, 2.5]},
        )


def test_the_block_notes_the_encoding_and_sets_the_direction(tmp_path, notes):
    (tmp_path / "g.csv").write_bytes("source,target\nМосква,Казань\n".encode("cp1251"))
    network = load_network(tmp_path / "g.csv", directed=True).network
    assert (network.ids, network.directed) == (["Москва", "Казань"], True)
    assert notes[0].startswith("The encoding is cp1251")


def test_xml_is_decoded_as_it_declares(read):
    text = '<?xml version="1.0" encoding="ISO-8859-2"?><graphml><node id="Łódź"/></graphml>'
    assert read("g.graphml", text.encode("iso8859-2")).ids == ["Łódź"]


def test_a_strict_dot_graph_merges_the_attributes_of_a_repeated_edge(read):
    network = read(
        "g.dot", "strict graph { a -- b [weight=2]; edge [weight=9]; b -- a [color=red] }"
    )
    assert network.edge_attributes == {"weight": [2], "color": ["red"]}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("g.csv", ",P,Q,R\nP,0,1,0\nQ,1,0,1\nS,0,1,0\n", r"differ in \['R', 'S'\]"),
        ("g.net", "*Vertices 2\n*Edges\n1 3\n", "line 3: there is no node '3'"),
        ("g.net", "*Vertices 99999999999\n", "the limit is"),
        ("g.sif", "a pp b\nb c\n", "line 2: expected a source, a type and a target"),
        ("g.gml", "graph [ edge [ source 1 target 2 ] ]", "undefined source 1"),
        ("g.json", '{"elements": {"nodes": [{}]}}', "lacks 'data'"),
    ],
)
def test_an_invalid_file_is_rejected_with_its_cause(read, name, text, message):
    with pytest.raises(NetworkError, match=message):
        read(name, text)
