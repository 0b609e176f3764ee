"""Charts fit their windows, and a selection in one becomes rows and a step."""

import re

import polars as pl
import pytest
from playwright.sync_api import expect

from tests.flows.building import make_node, make_scoring_nodes
from tests.studio.page_driver import wait_until_equal

TABLE, SCORES = {"table": "data.table"}, {"scores": "score.scores"}


@pytest.fixture
def open_chart(tab, penguins):
    """Run a chart node on the penguins, and return the canvas in its window."""

    def open_window(block, inputs, **params):
        (tab.studio.directory / "p.csv").write_bytes(penguins.read_bytes())
        sources = make_scoring_nodes("p.csv", "species")[: 3 if inputs == SCORES else 1]
        tab.open(*sources, make_node("chart", block, inputs, **params)).run()
        canvas = tab.open_window("chart").locator(".chart canvas")
        expect(canvas).to_be_visible()
        return canvas

    return open_window


def get_point(canvas, x_fraction, y_fraction):
    box = canvas.bounding_box()
    return box["x"] + box["width"] * x_fraction, box["y"] + box["height"] * y_fraction


def keep_selection(tab):
    """Return the kept step's condition, and the row count that it and the selection both show."""
    headline = tab.page.get_by_role("region", name="Selected rows").locator("b").first
    expect(headline).to_contain_text(re.compile(r"\d+ rows?"))
    text = headline.inner_text()
    tab.button("Keep as a step").click()
    expect(tab.node("selection")).to_contain_text(text)
    step = tab.wait_for_saved_nodes()["selection"]
    assert step["block"] == "filter_rows"
    return step["params"]["condition"], int(text.split()[0])


@pytest.mark.parametrize(("block", "inputs"), [("roc", SCORES), ("correlation", TABLE)])
def test_a_chart_fits_its_window_on_a_laptop(tab, open_chart, block, inputs):
    canvas, pane = open_chart(block, inputs), tab.page.get_by_role("region", name="Result")

    def is_inside():
        inner, outer = canvas.bounding_box(), pane.bounding_box()
        sides = [("x", "width"), ("y", "height")]
        return inner["height"] > 400 and all(
            inner[start] + inner[size] <= outer[start] + outer[size] for start, size in sides
        )

    wait_until_equal(is_inside, True)


@pytest.mark.parametrize(
    ("block", "params", "bound_count"),
    [("scatter_plot", {"color": "species"}, 4), ("histogram", {"column": "body_mass_g"}, 2)],
)
def test_a_brush_selects_rows(tab, open_chart, penguins, block, params, bound_count):
    canvas = open_chart(block, TABLE, **params)
    tab.drag(get_point(canvas, 0.25, 0.15), get_point(canvas, 0.55, 0.5))
    condition, row_count = keep_selection(tab)
    assert condition.count(" and ") == bound_count - 1
    rows = pl.read_csv(penguins, null_values="NA").filter(pl.sql_expr(condition))
    assert 20 < row_count == rows.height < 300


def test_a_click_on_a_bar_selects_its_rows(tab, open_chart):
    tab.page.mouse.click(*get_point(open_chart("bar_chart", TABLE, column="island"), 0.4, 0.14))
    assert keep_selection(tab) == ("\"island\" = 'Biscoe'", 168)


def test_a_click_on_a_cell_of_the_confusion_matrix_selects_its_rows(tab, open_chart):
    tab.page.mouse.click(*get_point(open_chart("confusion_matrix", SCORES), 0.25, 0.15))
    condition, row_count = keep_selection(tab)
    assert condition == "\"species\" = 'Adelie' and \"prediction\" = 'Adelie'"
    assert 145 <= row_count <= 152
