import struct

import numpy as np
from playwright.sync_api import expect

from thinkgraph.layout import Network
from thinkgraph.layout.viewer.page import write_page
from thinkgraph.layout.viewer.scene import build_scene

MARKUP = '</script><!--<img src=x onerror="document.title=1">'


def test_the_view_is_saved_as_a_png_at_twice_the_size(family, tmp_path):
    assert family.download("Save as PNG", tmp_path / "a.png") == "family.png"
    png = (tmp_path / "a.png").read_bytes()
    assert struct.unpack(">II", png[16:24]) == (1800, 1120)
    on_screen = family.get_color_at(570, 280)
    family.page.goto((tmp_path / "a.png").as_uri())
    family.settle = lambda: family
    assert np.allclose(family.get_color_at(570, 280), on_screen, atol=12)


def test_a_saved_page_opens_as_it_was_left(family, tmp_path):
    family.page.get_by_label("Colour by").select_option("age")
    left = family.press("Zoom out").labels()
    assert family.download("Save as HTML", tmp_path / "saved.html") == "family.html"
    assert family.open((tmp_path / "saved.html").as_uri()).labels() == left
    expect(family.page.get_by_label("Colour by")).to_have_value("age")


def test_markup_stays_text_everywhere_and_in_a_page_saved_again(show, tmp_path):
    network = Network([MARKUP, "b"], np.array([[0, 1]]), {MARKUP: [MARKUP + "!", None]})
    viewer = show(network, [[0, 0], [1, 1]], title=MARKUP, color=MARKUP)
    viewer.download("Save as HTML", tmp_path / "again.html")
    for name in ("a.html", "again.html"):
        page = viewer.open((tmp_path / name).as_uri()).page
        page.get_by_role("combobox", name="Find a node").fill("img")
        page.get_by_role("listbox").get_by_text(MARKUP).click()
        for part in (".tgv-title", ".tgv-legend", ".tgv-details"):
            expect(page.locator(part)).to_contain_text(MARKUP)
        assert (page.title(), page.locator("img").count()) == (MARKUP, 0)


def test_an_empty_network_says_so(viewer, tmp_path):
    write_page(
        build_scene(Network([], np.zeros((0, 2), int)), np.zeros((0, 3))), tmp_path / "a.html"
    )
    viewer.page.goto((tmp_path / "a.html").as_uri())
    expect(viewer.page.get_by_role("status")).to_have_text("This network has no nodes.")
