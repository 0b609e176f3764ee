import networkx as nx
from playwright.sync_api import expect

from thinkgraph.layout import force_layout, view
from thinkgraph.layout.viewer import display


def test_a_layout_and_a_graph_display_side_by_side_in_a_notebook(viewer, tmp_path):
    club = nx.karate_club_graph()
    outputs = [force_layout(club)._repr_html_(), view(club, color="club")._repr_html_()]
    (tmp_path / "notebook.html").write_text("<meta charset=utf-8>" + "".join(outputs), "utf-8")
    viewer.page.goto((tmp_path / "notebook.html").as_uri())
    first, second = (viewer.page.locator("iframe").nth(at).content_frame for at in range(2))
    expect(first.locator(".tgv[data-state=settled]")).to_contain_text(
        "34 nodes · 78 edges", timeout=60_000
    )
    expect(second.locator(".tgv-legend")).to_contain_text("Officer", timeout=60_000)


def test_a_large_layout_is_not_displayed_implicitly(monkeypatch):
    monkeypatch.setattr(display, "MAX_IMPLICIT_ITEMS", 2)
    html = force_layout([(0, 1)])._repr_html_()
    assert "view(layout)" in html
    assert len(html) < 1000
