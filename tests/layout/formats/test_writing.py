import csv
import json
from dataclasses import replace
from datetime import date

import igraph
import networkx as nx
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from thinkgraph.layout import Network, NetworkError, read_network, write_network
from thinkgraph.layout.formats import json_files

POSITIONS = np.array([[0.5, 1, -2], [3, 4, 5], [6, 7, 8.25]], np.float32)
NETWORK = Network(
    ["a & b", '"<c>"', "Zoë"],
    np.array([[0, 1], [2, 1]]),
    {"label": ["two\nlines", None, "Z"], "age": [3, None, 5], "member": [True, False, None]},
    {"weight": [1.5, 2.0], "kind": ["x", None]},
    directed=True,
).with_positions(POSITIONS)


@pytest.mark.parametrize("suffix", [".json", ".graphml", ".gexf"])
def test_a_network_round_trips(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(json_files, "_BATCH_SIZE", 2)
    write_network(NETWORK, tmp_path / f"g{suffix}")
    back = read_network(tmp_path / f"g{suffix}")
    assert (back.ids, back.edges.tolist(), back.directed) == (NETWORK.ids, [[0, 1], [2, 1]], True)
    assert back.node_attributes == NETWORK.node_attributes
    assert back.edge_attributes == NETWORK.edge_attributes


@pytest.mark.parametrize("suffix", [".json", ".graphml", ".gexf"])
@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.text(st.characters(exclude_categories=["Cc", "Cs", "Cn"])), unique=True))
def test_any_text_round_trips(tmp_path, suffix, names):
    network = Network(names, np.zeros((0, 2), int), {'"<k>': names} if names else {})
    write_network(network, tmp_path / f"g{suffix}")
    back = read_network(tmp_path / f"g{suffix}")
    assert (back.ids, back.node_attributes) == (names, network.node_attributes)


def test_other_programs_read_what_is_written(tmp_path):
    for name in ("g.graphml", "g.gexf", "g.json"):
        write_network(NETWORK, tmp_path / name)
    expected = {"label": "Z", "age": 5, "x": 6, "y": 7, "z": 8.25}
    assert nx.read_graphml(tmp_path / "g.graphml").nodes["Zoë"] == expected
    assert igraph.Graph.Read_GraphML(str(tmp_path / "g.graphml")).es["weight"] == [1.5, 2]
    gexf = nx.read_gexf(tmp_path / "g.gexf")
    assert gexf.nodes["Zoë"]["viz"]["position"] == {"x": 6, "y": 7, "z": 8.25}
    assert gexf.edges["a & b", '"<c>"']["weight"] == 1.5
    document = json.loads((tmp_path / "g.json").read_bytes())
    assert document["nodes"][2] == {"id": "Zoë", **expected}
    assert document["links"][1] == {"source": "Zoë", "target": '"<c>"', "weight": 2}


def test_csv_has_a_row_for_each_node_and_no_formula(tmp_path):
    network = Network(["=1+1", -2, "c"], NETWORK.edges, {"@note": ["+x", "-3", None]})
    write_network(network.with_positions(POSITIONS[:, :2]), tmp_path / "g.CSV")
    assert list(csv.reader((tmp_path / "g.CSV").read_text().splitlines())) == [
        ["id", "'@note", "x", "y"],
        ["'=1+1", "'+x", "0.5", "1.0"],
        ["-2", "-3", "3.0", "4.0"],
        ["c", "", "6.0", "7.0"],
    ]


def test_a_written_csv_joins_back_onto_its_edges(read, tmp_path):
    network = read("g.csv", "source,target\n@ann,@bob\n@bob,cy\n").with_positions(POSITIONS)
    write_network(network, tmp_path / "nodes.csv")
    back = read_network(tmp_path / "g.csv", tmp_path / "nodes.csv")
    assert (back.ids, back.node_attributes) == (network.ids, network.node_attributes)


def test_an_attribute_nested_too_deeply_is_rejected(tmp_path):
    network = Network([1], np.zeros((0, 2), int), {"deep": [json.loads("[" * 500 + "]" * 500)]})
    with pytest.raises(NetworkError, match="nested past the limit"):
        write_network(network, tmp_path / "g.json")


def test_values_that_a_format_cannot_type_become_text_or_missing_values(tmp_path):
    odd = {"mixed": [1, "a", [2]], "n": [np.int64(1), float("nan"), 2.5], "on": [date.min] * 3}
    write_network(Network([1, 2, 3], NETWORK.edges, odd), tmp_path / "g.graphml")
    assert read_network(tmp_path / "g.graphml").node_attributes == {
        "mixed": ["1", "a", "[2]"],
        "n": [1, None, 2.5],
        "on": ["0001-01-01"] * 3,
    }


@pytest.mark.parametrize("suffix", [".csv", ".graphml", ".gexf"])
def test_ids_that_would_merge_are_rejected_and_the_old_file_stays(tmp_path, suffix):
    path = tmp_path / f"g{suffix}"
    path.write_text("old")
    with pytest.raises(NetworkError, match="the ids 1 and '1' would be one"):
        write_network(Network([1, "1", 2], NETWORK.edges), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("edges", [[[0, 1], [2, 1]], [[0, 1], [0, 1]]], ids=["simple", "parallel"])
@pytest.mark.parametrize("is_directed", [True, False])
def test_networkx_and_igraph_read_every_edge(tmp_path, edges, is_directed):
    network = replace(NETWORK, edges=np.array(edges), directed=is_directed)
    for suffix in ("json", "graphml", "gexf"):
        write_network(network, tmp_path / f"g.{suffix}")
    document = json.loads((tmp_path / "g.json").read_bytes())
    graphs = [
        nx.node_link_graph(document),
        nx.node_link_graph(document, edges="links"),
        nx.read_graphml(tmp_path / "g.graphml"),
        nx.read_gexf(tmp_path / "g.gexf"),
    ]
    for graph in graphs:
        assert (list(graph), graph.is_directed()) == (network.ids, is_directed)
        assert sorted(weight for *_, weight in graph.edges(data="weight")) == [1.5, 2]
        assert graph.is_multigraph() == (edges[0] == edges[1])
    for graph in (
        igraph.Graph.Read_GraphML(str(tmp_path / "g.graphml")),
        igraph.Graph.DictList(document["nodes"], document["edges"], is_directed, "id"),
    ):
        assert (graph.vs["id"][1:], graph.es["weight"]) == (network.ids[1:], [1.5, 2])
        assert graph.is_directed() == is_directed


def test_gexf_keeps_gephis_colours_and_sizes(tmp_path):
    graph = nx.Graph([("a", "b", {"viz": {"color": {"r": 1, "g": 2, "b": 3, "a": 1}}})])
    graph.nodes["a"]["viz"] = {"color": {"r": 255, "g": 0, "b": 16, "a": 1}, "size": 7.5}
    nx.write_gexf(graph, tmp_path / "in.gexf")
    write_network(read_network(tmp_path / "in.gexf"), tmp_path / "out.gexf")
    style = nx.read_gexf(tmp_path / "out.gexf").nodes["a"]["viz"]
    assert (style["size"], [style["color"][channel] for channel in "rgb"]) == (7.5, [255, 0, 16])
