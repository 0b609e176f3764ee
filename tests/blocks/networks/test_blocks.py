import json

import networkx as nx
import numpy as np
import polars as pl
import pytest

from thinkgraph.blocks import BlockError
from thinkgraph.blocks.catalog.clusters import embedding
from thinkgraph.blocks.catalog.learners import logistic_regression
from thinkgraph.blocks.catalog.network_sources import (
    load_network,
    network_from_edges,
    network_from_neighbours,
    node_table,
    point_cloud,
    sample_network,
    save_network,
)
from thinkgraph.blocks.catalog.networks import centrality, communities, layout_network
from thinkgraph.blocks.catalog.samples import generate_blobs, sample_table
from thinkgraph.blocks.catalog.scoring import cross_validate
from thinkgraph.blocks.networks import value
from thinkgraph.blocks.table import Table

EDGES = Table(pl.DataFrame({"to": ["b", "c"], "from": ["a", "b"], "calls": [5, 1]}))
NODES = Table(pl.DataFrame({"age": [30, 40, 50, 60], "ID": ["c", "b", "a", "alone"]}))


def get_edge_ids(value):
    return [[value.network.ids[end] for end in edge] for edge in value.network.edges]


def test_valjean_has_the_highest_betweenness():
    nodes = node_table(centrality(communities(sample_network()), "betweenness")).frame
    assert nodes.top_k(1, by="betweenness")["id"].item() == "Valjean"
    groups = [set(part["id"]) for part in nodes.partition_by("community")]
    assert nx.community.modularity(nx.les_miserables_graph(), groups) > 0.55


def test_edges_follow_the_columns_names_and_a_chosen_weight():
    network = network_from_edges(EDGES, weight="calls", directed=True)
    assert get_edge_ids(network) == [["a", "b"], ["b", "c"]]
    assert (network.network.weights().tolist(), network.network.directed) == ([5, 1], True)


def test_a_table_of_nodes_gives_their_order_and_attributes():
    network = network_from_edges(EDGES, NODES)
    assert get_edge_ids(network) == [["a", "b"], ["b", "c"]]
    assert node_table(centrality(network, "degree")).frame.rows() == [
        (30, "c", 1),
        (40, "b", 2),
        (50, "a", 1),
        (60, "alone", 0),
    ]


def test_each_row_links_to_its_nearest_once():
    table = Table(pl.DataFrame({"x": [0.0, 1.0, 3.0, 10.0, 10.0]}))
    assert get_edge_ids(network_from_neighbours(table, 1)) == [[1, 2], [2, 3], [4, 5]]
    assert len(network_from_neighbours(table, 100).network.edges) == 10


def test_communities_of_nearest_rows_cannot_leak_into_a_score():
    nodes = node_table(communities(network_from_neighbours(generate_blobs(60))))
    with pytest.raises(BlockError, match="network_from_neighbours"):
        cross_validate(nodes, logistic_regression(), "class")
    assert cross_validate(nodes, logistic_regression(), "class", ["community"])


def test_a_new_attribute_does_not_replace_one_of_the_users():
    nodes = Table(NODES.frame.with_columns(degree=pl.lit("PhD")))
    network = centrality(network_from_edges(EDGES, nodes), "degree")
    assert (network.frame["degree"][0], network.frame["degree_2"][0], network.size) == (
        "PhD",
        1,
        "degree_2",
    )


def test_a_layout_is_seeded_and_shows_what_came_before_it():
    found = centrality(communities(sample_network("karate")))
    result = layout_network(found)
    assert np.array_equal(result.positions, layout_network(found).positions)
    assert not np.array_equal(result.positions, layout_network(found, seed=1).positions)
    scene = json.loads(json.dumps(result.scene(), allow_nan=False))
    assert (scene["color"], scene["size"], scene["dim"]) == ("community", "pagerank", 3)
    assert layout_network(found, 2).frame.columns[-2:] == ["layout_x", "layout_y"]


def test_only_a_small_network_is_drawn_without_a_layout(monkeypatch):
    network = network_from_neighbours(sample_table())
    assert "species" in [attribute["name"] for attribute in network.scene()["attributes"]]
    monkeypatch.setattr(value, "MAX_SIZE_WITHOUT_LAYOUT", 10)
    assert [panel["kind"] for panel in network.panels()] == ["text", "table"]


def test_a_point_cloud_shows_the_rows_that_have_all_coordinates():
    assert point_cloud(embedding(sample_table(), dimensions=3), color="sex").scene()["dim"] == 3
    cloud = point_cloud(sample_table(), "bill_length_mm", "bill_depth_mm", "year")
    assert cloud.positions.shape == (342, 3)
    assert cloud.frame.height == 342


@pytest.mark.parametrize("suffix", [".json", ".graphml", ".gexf"])
def test_a_saved_network_loads_with_its_attributes(suffix, tmp_path):
    network = centrality(network_from_edges(EDGES, NODES), "degree")
    loaded = load_network(save_network(network, tmp_path / f"people{suffix}"))
    assert get_edge_ids(loaded) == get_edge_ids(network)
    assert loaded.frame["age", "degree"].equals(network.frame["age", "degree"])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: network_from_edges(EDGES, Table(NODES.frame[1:])), 'row 2 names "c"'),
        (lambda: network_from_edges(EDGES, Table(NODES.frame[[0, 0]])), 'row 2 .* repeats "c"'),
        (lambda: network_from_edges(EDGES, source="form"), "no column"),
        (lambda: network_from_edges(EDGES, weight="to"), "weight must be a finite number"),
        (lambda: layout_network(sample_network("karate"), color="klub"), "club"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(BlockError, match=message):
        call()


def test_a_broken_file_raises_block_error(tmp_path):
    (tmp_path / "broken.json").write_text("{")
    with pytest.raises(BlockError, match=r"broken\.json"):
        load_network(tmp_path / "broken.json")
