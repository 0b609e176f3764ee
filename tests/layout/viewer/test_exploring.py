import networkx as nx
import numpy as np
import pytest
from playwright.sync_api import expect

from tests.conftest import REPOSITORY
from thinkgraph.layout import Network, force_layout, read_network

CENTER = (570, 280)
EMPTY_POINT = (800, 450)


def test_nodes_and_edges_take_one_draw_call_each_and_an_idle_view_requests_no_frame(show):
    graph = nx.barabasi_albert_graph(2000, 2, seed=0)
    viewer = show(Network.from_networkx(graph), np.random.default_rng(0).normal(size=(2000, 3)))
    assert viewer.get_recorded("draws") == [["lines", len(graph.edges)], ["points", 2000]]
    viewer.press("Zoom in")
    assert len(viewer.get_recorded("draws")) == 2
    frames = viewer.page.evaluate("recorded.frames")
    for _ in range(3):
        viewer.page.evaluate("twoFrames()")
    assert viewer.page.evaluate("recorded.frames") == frames


def test_a_road_network_of_114599_nodes_takes_the_same_two_calls(show, real_data):
    network = read_network(real_data / "graphs" / "luxembourg.edges")
    viewer = show(network, force_layout(network.edges).positions)
    assert viewer.get_recorded("draws") == [["lines", 119_666], ["points", 114_599]]


def test_dragging_rotates_the_wheel_zooms_and_fit_shows_all_nodes(family):
    mouse, start = family.page.mouse, family.labels()
    mouse.move(*EMPTY_POINT)
    mouse.down()
    mouse.move(700, 450, steps=2)
    mouse.up()
    rotated = family.labels()
    assert rotated["Ann"] == pytest.approx(start["Ann"], abs=3)
    assert abs(rotated["Zoë"][0] - start["Zoë"][0]) > 30
    mouse.move(CENTER[0] + 40, CENTER[1] + 40)
    mouse.wheel(0, -1500)
    family.page.wait_for_function("() => recorded.labels.length < 5")
    assert set(family.press("Fit to view").labels()) == set(start)


def test_hovering_names_a_node_and_its_neighbours_and_a_click_shows_its_details(family):
    page = family.page
    assert family.press("Show or hide labels").labels() == {}
    page.mouse.move(*CENTER)
    assert set(family.labels()) == {"Ann", "Bob", "Zoë"}
    page.mouse.click(*CENTER)
    details = page.get_by_role("region", name="Selected node")
    assert details.locator("dl").inner_text().split() == [
        *("id", "ann", "age", "20", "group", "near"),
        *("out-degree", "1", "in-degree", "1", "community", "1", "degree", "2"),
    ]
    details.get_by_role("group", name="1 outgoing").get_by_role("button", name="Bob").click()
    expect(details.locator("strong")).to_have_text("Bob")
    page.mouse.click(400, 500)
    expect(details).to_be_hidden()


def test_the_keyboard_alone_finds_a_node_and_moves_the_view(family):
    page, start = family.page, family.labels()
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowLeft")
    assert family.labels() != start
    page.keyboard.type("/flq")
    expect(page.get_by_role("option")).to_contain_text(["No node matches"])
    page.get_by_role("combobox", name="Find a node").fill("ZOE")
    page.keyboard.press("Enter")
    assert set(family.labels()) == {"Zoë", "Ann"}
    assert family.labels()["Zoë"][1] == CENTER[1]
    page.keyboard.press("Escape")
    expect(page.get_by_role("region", name="Selected node")).to_be_hidden()


def test_colour_and_size_follow_the_chosen_attributes_and_the_legend_explains_them(family):
    page, legend = family.page, family.page.locator(".tgv-legend")
    assert [row.split() for row in legend.get_by_role("button").all_inner_texts()] == [
        ["near", "3"],
        ["far", "2"],
    ]
    ann, label_start = family.get_color_at(*CENTER), family.labels()["Ann"][0]
    assert set(family.press("far").labels()) == {"Cy", "Di"}
    assert sum(family.get_color_at(*CENTER)) > sum(ann) + 100
    page.get_by_label("Colour by").select_option("degree")
    red, _, blue = family.get_color_at(*CENTER)
    assert (red > blue, ann[0] > ann[2]) == (True, False)
    page.get_by_label("Size by").select_option("age")
    assert family.labels()["Ann"][0] < label_start
    expect(legend).to_contain_text("203360")


def test_labels_go_to_the_largest_nodes_first_and_to_others_on_zooming(show):
    graph = nx.grid_2d_graph(30, 30)
    graph.add_edges_from(((15, 15), (row, 0)) for row in range(10))
    viewer = show(Network.from_networkx(graph), list(graph))
    far = viewer.labels()
    assert next(iter(far)) == "(15, 15)"
    assert len(far) < 30
    for _ in range(3):
        viewer.press("Zoom in")
    assert set(viewer.labels()) - set(far)


@pytest.mark.parametrize("positions", [[[0, 0, 0]], [[2, 2], [2, 2]]])
def test_a_single_node_and_coincident_nodes_are_drawn(show, positions):
    viewer = show(Network(list(range(len(positions))), np.array([[0, 0]])), positions)
    assert viewer.get_color_at(*CENTER) != viewer.get_color_at(*EMPTY_POINT)


def test_both_themes_follow_the_system_and_have_no_serious_axe_finding(family):
    axe = REPOSITORY / "web" / "node_modules" / "axe-core" / "axe.min.js"
    family.page.evaluate(axe.read_text(encoding="utf-8"))
    family.page.mouse.click(*CENTER)
    family.page.get_by_role("combobox", name="Find a node").fill("o")
    for scheme, is_dark in (("light", False), ("dark", True)):
        family.page.emulate_media(color_scheme=scheme)
        family.page.wait_for_function("() => !document.getAnimations().length")
        assert (max(family.get_color_at(400, 500)) < 40) == is_dark
        found = family.page.evaluate("axe.run()")["violations"]
        assert [each["id"] for each in found if each["impact"] in ("serious", "critical")] == []
