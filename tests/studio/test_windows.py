"""A node's window: its form and its results."""

import sys

import polars as pl
import pytest
from playwright.sync_api import expect

from tests.flows.building import make_arithmetic_nodes, make_node
from tests.studio.page_driver import get_center, position_node

MARKUP = "<img src=x onerror=alert(1)>"


def test_several_windows_are_open_at_once_and_move(tab):
    tab.open(*make_arithmetic_nodes())
    first, second = tab.open_window("two"), tab.open_window("three")
    before = second.bounding_box()
    x, y = get_center(second.get_by_role("heading", name="Number"))
    tab.drag((x, y), (x - 300, y + 100))
    second.get_by_role("button", name="Move window").press("ArrowLeft")
    after = second.bounding_box()
    assert (after["x"], after["y"]) == (before["x"] - 320, before["y"] + 100)
    expect(first).to_be_visible()


def test_a_form_follows_the_signature_and_each_kind_reaches_the_block(tab):
    window = tab.open(make_node("e", "echo")).open_window("e")
    expect(window).to_contain_text("Print what it was given.")

    def field(name):
        return window.get_by_label(name, exact=True)

    expect(field("Count")).to_have_accessible_description("How many there are.")
    field("Count").fill("2.5")
    expect(window).to_contain_text("must be a whole number")
    field("Count").fill("12")
    field("Loud").check()
    field("Size").select_option(label="7")
    field("Limit").fill("")
    field("Words").fill("hi")
    field("Tags").press_sequentially("a, b\nc")
    field("Widths").press_sequentially("8, 4, ")
    field("Names").press_sequentially("old one = new")
    tab.press("Control+Enter")
    printed = "12 True 7 None hi ['a, b', 'c'] [8, 4, 1, 2] {'old one': 'new'}"
    expect(window.get_by_role("region", name="Result")).to_contain_text(printed)
    expect(tab.node("e")).to_contain_text("count12")

    window.get_by_role("button", name="Reset to default").first.click()
    expect(field("Count")).to_have_value("3")
    assert "count" not in tab.wait_for_saved_nodes()["e"]["params"]


def test_a_large_table_is_paged_and_sorted_and_never_sent_whole(tab):
    numbers = pl.int_range(1_000_000, eager=True)
    table = pl.DataFrame({"n": numbers, "half": numbers / 2}).with_columns(
        sparse=pl.when(pl.col("n") % 4 > 0).then(1)
    )
    table.write_parquet(tab.studio.directory / "big.parquet")
    responses = []
    tab.page.on("response", lambda response: "/api/" in response.url and responses.append(response))
    window = tab.open(make_node("data", "read_table", path="big.parquet")).open_window("data")
    first = window.locator("tbody td").first
    expect(window).to_contain_text("Rows 1–50 of 1,000,000")
    expect(window).to_contain_text("250,000 missing")
    expect(window).to_contain_text("0 to 999,999")
    tab.button("Last page").click()
    expect(first).to_have_text("999950")
    window.get_by_label("Page", exact=True).fill("777")
    expect(first).to_have_text("38800")
    tab.button("half").click()
    tab.button("half").click()
    expect(first).to_have_text("999999")
    expect(window.locator("[aria-sort=descending]")).to_have_text("half")
    assert sum(int(response.headers["content-length"]) for response in responses) < 500_000


def test_a_wide_table_is_paged_by_columns_too(tab):
    pl.DataFrame({f"c{n}": [n] for n in range(500)}).write_parquet(
        tab.studio.directory / "w.parquet"
    )
    window = tab.open(make_node("data", "read_table", path="w.parquet")).open_window("data")
    tab.button("Last columns").click()
    expect(window.locator("tbody td").last).to_have_text("499")


@pytest.fixture
def markup_tab(tab):
    """A flow in which every text that a user can write is markup."""
    name = "b.csv" if sys.platform == "win32" else "<b onclick=x>.csv"
    rows = "".join(f"{n},{n * n},{MARKUP}\n" for n in range(9))
    (tab.studio.directory / name).write_text(f"x,y,<i>kind</i>\n{rows}")
    tab.open(
        position_node(0, 0, make_node(MARKUP, "read_table", path=name)),
        position_node(
            300,
            0,
            make_node(
                "plot",
                "scatter_plot",
                {"table": f"{MARKUP}.table"},
                x="x",
                y="y",
                color="<i>kind</i>",
            ),
        ),
        position_node(0, 200, make_node("e", "echo", words=MARKUP)),
        notes=[{"text": MARKUP, "at": [300, 200]}],
        groups=[{"title": MARKUP, "nodes": ["plot"]}],
    ).run("3 done")
    return tab


def test_markup_stays_text(markup_tab):
    expect(markup_tab.open_window(MARKUP).locator("tbody td").nth(2)).to_have_text(MARKUP)
    expect(markup_tab.open_window("e").locator("pre")).to_contain_text(MARKUP)
    expect(markup_tab.open_window("plot").locator("canvas")).to_be_visible()
    expect(markup_tab.page.locator(".note")).to_have_text(MARKUP)
    expect(markup_tab.page.locator("[onerror], [onclick], i:text('kind')")).to_have_count(0)


def test_a_table_and_a_chart_download(markup_tab):
    def download_output(id, suffix):
        markup_tab.open_window(id).get_by_role("button", name="Download").click()
        item = markup_tab.page.get_by_role("menuitem", name=suffix)
        return markup_tab.download(item.click).path().read_bytes()

    assert download_output(MARKUP, ".csv").count(b"\n") == 10
    assert download_output("plot", ".svg").startswith(b"<svg")


def test_each_output_of_a_node_can_be_seen(tab):
    tab.open(
        make_node("data", "sample_table"), make_node("split", "split", {"table": "data.table"})
    ).run()
    window = tab.open_window("split")
    train = window.locator(".headline").inner_text()
    window.get_by_role("button", name="test", exact=True).click()
    expect(window.locator(".headline")).not_to_have_text(train)


def test_a_network_shows_in_the_viewer(tab):
    tab.open(make_node("net", "sample_network")).run("1 done")
    expect(tab.open_window("net").locator(".tgv[data-state=settled]")).to_be_visible()


@pytest.mark.parametrize(
    ("block", "label"), [("formula", "Expression"), ("filter_rows", "Condition")]
)
def test_a_column_name_is_inserted_into_a_formula_with_quotes(tab, block, label):
    names = ["Monthly Charges", "null", 'size 5"', "Größe"]
    pl.DataFrame({name: [1, 2] for name in names}).write_parquet(tab.studio.directory / "t.parquet")
    window = tab.open(
        make_node("data", "read_table", path="t.parquet"),
        make_node("f", block, {"table": "data.table"}),
    ).open_window("f")
    for name in names:
        window.get_by_label("Insert a column").select_option(name)
        tab.page.keyboard.type(" + ")
    tab.page.keyboard.type("0 > 5")
    expected = '"Monthly Charges" + "null" + "size 5""" + "Größe" + 0 > 5'
    assert window.get_by_label(label, exact=True).input_value() == expected
    tab.press("Control+Enter")
    tab.expect_state("f", "Done")
