"""Filters, selections and the table, in a real browser."""

import networkx as nx
import numpy as np
import pytest
from playwright.sync_api import expect

from thinkgraph.layout import Network


@pytest.fixture
def roads(show):
    """a -> b -> c -> d in a row, and a long edge from a to d."""
    edge_columns = {
        "weight": [1.25, 2, 3, 40],
        "built": ["30/01/2020", "01/06/2020", "01/01/2021", "01/01/2022"],
    }
    node_columns = {"group": ["west", "west", "east", "east"], "age": [4, 3, None, 1]}
    edges = np.array([[0, 1], [1, 2], [2, 3], [0, 3]])
    network = Network(list("abcd"), edges, node_columns, edge_columns, directed=True)
    return show(network, [[-3, 1], [-1, 0], [1, 0], [3, 1]], size="age")


def find_node(page, text, box="Find a node"):
    page.get_by_role("combobox", name=box).fill(text)
    page.keyboard.press("Enter")


def test_filters_and_the_time_slider_change_what_is_drawn(roads):
    page = roads.page
    page.get_by_label("built to", exact=True).fill("2020-06-01")
    assert roads.get_recorded("draws")[0] == ["lines", 2]
    page.get_by_text("Filters").click()
    page.get_by_label("Hide nodes without edges").check()
    assert set(roads.labels()) == set("abc")
    page.get_by_label("Add a filter").select_option("group")
    page.get_by_role("checkbox", name="east").uncheck()
    expect(page.locator(".tgv-status")).to_have_text("2 nodes · 1 edge shown")
    page.get_by_role("button", name="Remove the filter").click()
    page.get_by_label("built to", exact=True).fill("2021-12-20")
    page.get_by_role("button", name="Play").click()
    expect(page.locator(".tgv-status")).to_have_text("4 nodes · 4 edges shown", timeout=60_000)


def test_the_legend_and_the_histograms_count_what_passes_the_filters(roads):
    page = roads.page
    page.get_by_text("Filters").click()
    for name in ("group", "age"):
        page.get_by_label("Add a filter").select_option(name)
    group, age = (page.get_by_role("group", name=f"Filter on {name}") for name in ("group", "age"))
    bars, legend = age.locator('.tgv-histogram [style*="max"]'), page.locator(".tgv-legend button")
    expect(bars).to_have_count(3)
    group.get_by_role("checkbox", name="east").uncheck()
    expect(bars).to_have_count(2)
    expect(page.locator('.tgv-time .tgv-histogram [style*="max"]')).to_have_count(1)
    expect(group.get_by_role("checkbox", name="east")).to_be_focused()
    page.get_by_label("age from", exact=True).fill("4")
    page.keyboard.press("Enter")
    expect(group.locator(".tgv-row")).to_have_text(["west1", "east0"])
    expect(legend).to_have_text(["west1 of 2", "east0 of 2"])
    expect(bars).to_have_count(2)


def test_an_edge_with_a_missing_weight_is_dashed_and_has_a_key(show):
    edges, weights = np.array([[0, 1], [2, 3]]), {"weight": [None, 1]}
    viewer = show(Network(list("abcd"), edges, {}, weights), [[-1, 0], [1, 0], [0, 1], [0, 0.5]])
    expect(viewer.page.locator(".tgv-size-key small").last).to_have_text("missing")
    (left, y), (right, _) = (viewer.labels()[name] for name in "ab")
    colors = [viewer.get_color_at((left + right) // 2 + offset, y) for offset in (0, 2, 4, 6)]
    assert len(set(map(tuple, colors))) > 1


def test_hops_paths_and_weights_are_shown(roads):
    page, summary = roads.page, roads.page.get_by_role("status")
    find_node(page, "b")
    assert {"1.25", "2"} <= set(roads.labels())
    page.get_by_label("Follow").select_option("outgoing edges")
    page.get_by_label("Hops").fill("2")
    expect(summary).to_have_text("3 nodes selected")
    find_node(page, "a")
    find_node(page, "d", "Shortest path to…")
    expect(summary).to_have_text("1 hop")
    page.get_by_label("Length").select_option("sum of weight")
    expect(summary).to_have_text("3 hops, weight 6.25")


def test_a_lasso_fills_a_sortable_table_that_downloads(roads, tmp_path):
    page, labels = roads.page, roads.labels()
    roads.press("Select with a lasso")
    left, right = labels["b"][0] - 60, 899
    page.mouse.move(left, 100)
    page.mouse.down()
    for point in [(right, 100), (right, 400), (left, 400)]:
        page.mouse.move(*point)
    page.mouse.up()
    page.get_by_role("columnheader", name="age").get_by_role("button").click()
    expect(page.get_by_role("cell").get_by_role("button")).to_have_text(["d", "b", "c"])
    roads.download("Download CSV", tmp_path / "nodes.csv")
    lines = (tmp_path / "nodes.csv").read_text("utf-8-sig").splitlines()
    assert [line.split(",")[:3] for line in lines] == [
        ["id", "group", "age"], ["d", "east", "1"], ["b", "west", "3"], ["c", "east", ""]
    ]  # fmt: skip


def test_a_saved_page_keeps_the_whole_view_and_the_png_has_every_key(roads, tmp_path):
    page = roads.page
    for name in ("Light or dark", "Show or hide labels", "east", "Show or hide the table"):
        roads.press(name)
    page.get_by_label("built to", exact=True).fill("2021-06-01")
    find_node(page, "a")
    before = roads.labels(), page.locator(".tgv").inner_text()
    roads.download("Save as HTML", tmp_path / "saved.html")
    roads.open((tmp_path / "saved.html").as_uri())
    assert (roads.labels(), page.locator(".tgv").inner_text()) == before
    expect(page.get_by_role("button", name="east")).to_have_attribute("aria-pressed", "true")
    assert max(roads.get_color_at(300, 5)) < 40
    page.evaluate("() => { CanvasRenderingContext2D.prototype.clearRect = () => {}; }")
    roads.download("Save as PNG", tmp_path / "a.png")
    assert {"Colour: group", "Size: age", "missing", "Edge width: weight", "40"} <= {
        *roads.labels()
    }


def test_a_hub_lists_all_neighbours_and_any_group_can_be_isolated(show):
    graph = nx.DiGraph()
    graph.add_weighted_edges_from(("hub", f"out{n}", 1000.123456 - n) for n in range(400))
    graph.add_edge("source", "hub", weight=1)
    nx.set_node_attributes(graph, {node: f"g-{node}" for node in graph}, "group")
    viewer = show(Network.from_networkx(graph), np.random.default_rng(0).normal(size=(402, 2)))
    page = viewer.page
    page.get_by_label("Find among 402 groups").fill("out399")
    assert set(viewer.press("g-out399").labels()) == {"out399"}
    find_node(page, "hub")
    outgoing = page.get_by_role("group", name="400 outgoing neighbours")
    expect(outgoing.get_by_role("button").first).to_have_text("out01000.123456")
    outgoing.evaluate("list => list.scrollTo(0, 1e6)")
    expect(outgoing.get_by_role("button").last).to_contain_text("out399")
    expect(page.get_by_role("group", name="1 incoming neighbour")).to_contain_text("source")
    for width in (900, 420):
        page.set_viewport_size({"width": width, "height": 560})
        page.locator(".tgv-legend").evaluate("legend => { legend.open = innerWidth > 800; }")
        find_node(page, "source")
        x, y = viewer.labels()["source"]
        assert (
            page.evaluate("([x, y]) => document.elementFromPoint(x, y).tagName", [x, y]) == "CANVAS"
        )


@pytest.mark.parametrize(
    ("graph_type", "list_name"), [(nx.Graph, "2 neighbours"), (nx.DiGraph, "1 incoming neighbour")]
)
def test_shortcuts_work_on_load_and_a_self_loop_is_listed_once(show, graph_type, list_name):
    graph = graph_type([("a", "a", {"weight": 7}), ("a", "b", {"weight": 2})])
    page = show(Network.from_networkx(graph), [[0, 0], [1, 1]]).page
    page.keyboard.type("/a")
    page.keyboard.press("Enter")
    expect(page.get_by_role("group", name=list_name).get_by_role("button").first).to_have_text("a7")
