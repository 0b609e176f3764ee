import networkx as nx
import numpy as np
import pytest

from tests.viewer_page import ViewerPage
from thinkgraph.layout import Network
from thinkgraph.layout.viewer.page import write_page
from thinkgraph.layout.viewer.scene import build_scene


@pytest.fixture
def viewer(browser):
    with ViewerPage(browser) as viewer:
        yield viewer


@pytest.fixture
def show(viewer, tmp_path):
    """Opens a network's saved page."""

    def show(network, positions, **options):
        write_page(build_scene(network, np.array(positions, float), **options), tmp_path / "a.html")
        return viewer.open((tmp_path / "a.html").as_uri())

    return show


@pytest.fixture
def family(show):
    """Ann is at the origin, between her neighbours Bob and Zoë. Cy and Di form a component."""
    graph = nx.DiGraph([("ann", "bob"), ("zoe", "ann"), ("cy", "di")])
    for node, name, age in zip(
        graph, ["Ann", "Bob", "Zoë", "Cy", "Di"], range(20, 70, 10), strict=True
    ):
        graph.add_node(node, name=name, age=age, group="far" if node in ("cy", "di") else "near")
    positions = [[0, 0, 0], [-1, 0, 0], [1, 0, 0], [0, 1, 0], [0, -1, 0]]
    return show(Network.from_networkx(graph), positions, title="family.csv")
