"""Positions beside data columns named x, y and z, and the choice of a layout method."""

import networkx as nx
import numpy as np
import pytest

from thinkgraph.blocks.catalog.networks import layout_network
from thinkgraph.blocks.networks.value import NetworkValue
from thinkgraph.layout import Network, force_layout, read_network, view, write_network
from thinkgraph.layout.attributes import get_stored_positions

FLAT = np.array([[1, 2], [3, 4]], np.float32)


@pytest.mark.parametrize("suffix", [".gexf", ".graphml", ".json"])
def test_a_2d_layout_reopens_in_2d_with_the_node_tables_own_x_y_and_z(tmp_path, suffix):
    (tmp_path / "edges.csv").write_text("source,target\na,b\n")
    (tmp_path / "nodes.csv").write_text("id,x,y,z\na,0.5,1.5,7\nb,2.5,3.5,8\n")
    network = read_network(tmp_path / "edges.csv", tmp_path / "nodes.csv")
    write_network(network.with_positions(FLAT + 1).with_positions(FLAT), tmp_path / f"g{suffix}")
    reopened = read_network(tmp_path / f"g{suffix}")
    assert np.array_equal(get_stored_positions(reopened), FLAT)
    assert reopened.node_attributes == {
        "data_x": [0.5, 2.5], "data_y": [1.5, 3.5], "data_z": [7, 8], "x": [1, 3], "y": [2, 4]
    }  # fmt: skip


@pytest.mark.parametrize("columns", [{"x": [5, 6]}, {"x": ["a", "b"], "y": [1, 2]}])
def test_attributes_that_cannot_be_positions_are_kept(columns):
    result = Network(["a", "b"], np.array([[0, 1]]), columns).with_positions(FLAT)
    assert all(result.node_attributes[f"data_{name}"] == columns[name] for name in columns)


@pytest.mark.parametrize(
    ("graph", "given", "expected"),
    [
        (nx.barabasi_albert_graph(120, 3, seed=0), None, "cluster"),
        (nx.karate_club_graph(), "auto", "auto"),
        (nx.path_graph(40), None, "auto"),
        (nx.path_graph(40), "cluster", "cluster"),
    ],
)
def test_view_and_the_block_choose_a_method_unless_one_is_given(graph, given, expected):
    scene = view(graph, method=given).scene
    assert (scene["method"], expected in scene["explanation"]) == (expected, True)
    value = layout_network(
        NetworkValue(Network.from_networkx(graph)), method=given or "recommended"
    )
    assert value.scene()["method"] == expected
    assert np.array_equal(
        value.positions, force_layout(graph, method=expected, backend="numpy").positions
    )
