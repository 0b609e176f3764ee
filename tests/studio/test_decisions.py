"""From a file to a decision: shared settings, sheets, a better model and predictions."""

import json
import re

import polars as pl
import pytest
import xlsxwriter
from playwright.sync_api import expect

from tests.flows.building import make_flow, make_node, make_scoring_nodes
from tests.studio.page_driver import get_center


@pytest.fixture
def model_tab(tab, penguins):
    """A flow that scores and trains a model."""
    (tab.studio.directory / "p.csv").write_bytes(penguins.read_bytes())
    inputs = {"table": "data.table", "learner": "model.learner"}
    return tab.open(
        *make_scoring_nodes("p.csv", "species"), make_node("fit", "train", inputs, target="species")
    )


def test_target_and_ignore_change_together_and_a_difference_is_marked(model_tab):
    tab, window = model_tab, model_tab.open_window("score")
    ignored = window.get_by_role("group", name="Ignore")
    ignored.get_by_label("island").check()
    window.get_by_label("Target", exact=True).select_option("sex")
    assert tab.wait_for_saved_nodes()["fit"]["params"] == {"target": "sex", "ignore": ["island"]}

    window.get_by_label("Use the same target and features on fit").uncheck()
    ignored.get_by_label("year").check()
    expect(window).to_contain_text("Ignore differs on fit")
    expect(tab.node("fit")).to_contain_text("settings differ")
    assert tab.wait_for_saved_nodes()["fit"]["params"]["ignore"] == ["island"]
    tab.button("Use these there too").click()
    expect(tab.node("fit")).not_to_contain_text("settings differ")
    assert tab.wait_for_saved_nodes()["fit"]["params"]["ignore"] == ["island", "year"]


def test_a_dropped_workbook_offers_its_sheets(tab, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        for sheet, column in [("Sales", "price"), ("Staff", "age")]:
            pl.DataFrame({column: range(9), "rank": range(9)}).write_excel(book, worksheet=sheet)
    tab.open().drop_file(tmp_path / "book.xlsx")
    tab.page.get_by_role("radio", name="price").check()
    tab.page.get_by_role("combobox", name="Sheet").select_option("Staff")
    expect(tab.page.get_by_role("radio", name="age")).to_be_visible()
    expect(tab.button("Build and run")).to_be_disabled()
    assert tab.wait_for_saved_nodes()["read_table"]["params"]["sheet"] == "Staff"


def test_any_reader_builds_a_model_and_improve_shows_both_scores(tab):
    tab.open(make_node("data", "sample_table", name="iris")).open_window("data")
    tab.button("Build a model from this").click()
    tab.page.get_by_role("radio", name="species").check()
    tab.button("Build and run").click()
    tab.button("Improve").click()
    rows = tab.page.get_by_role("table", name="Scores on the same folds").get_by_role("row")
    titles = ["Gradient boosting", "Auto model"]
    expect(rows).to_have_text([re.compile(rf"{title}accuracy 0\.9") for title in titles])
    expect(tab.button("Improve")).to_have_count(0)
    nodes = tab.wait_for_saved_nodes()
    for id in ("score", "model"):
        assert nodes[f"improved_{id}"]["params"] == nodes[id]["params"]
        assert nodes[f"improved_{id}"]["inputs"]["learner"] == "auto_model.learner"
    tab.expect_finished()


def test_a_file_dropped_on_a_model_gets_predictions_in_its_first_column(
    model_tab, penguins, tmp_path
):
    rows = pl.read_csv(penguins, null_values="NA").gather_every(10)
    rows.drop("species").write_csv(tmp_path / "new.csv")
    model_tab.drop_file(tmp_path / "new.csv", at=get_center(model_tab.node("fit")))
    window = model_tab.dialog("(predictions)")
    expect(window.get_by_role("columnheader").first).to_have_text("prediction")
    window.get_by_role("button", name="Download").click()
    download = model_tab.download(lambda: model_tab.choose_menu_item("predictions.csv"))
    predictions = pl.read_csv(download.path()).to_series(0)
    assert (predictions == rows["species"]).mean() > 0.95


def test_a_flow_dropped_with_its_csv_reads_that_file(tab, tmp_path):
    (tab.studio.directory / "rows.csv").write_text("other\n1\n")
    (tmp_path / "rows.csv").write_text("a,b\n1,2\n3,4\n5,6\n")
    source = tmp_path / tab.path.name
    source.write_text(json.dumps(make_flow(make_node("data", "read_table", path="data/rows.csv"))))
    expect(tab.open_start_page().button("New flow")).to_be_visible()
    tab.drop_file(source, tmp_path / "rows.csv")
    expect(tab.node("data")).to_contain_text("rows (2).csv")
    tab.run("1 done")
    expect(tab.node("data")).to_contain_text("3 rows")


def test_keep_and_task_change_on_the_trained_model_too(model_tab):
    window = model_tab.open_window("score")
    window.get_by_role("group", name="Keep").get_by_label("year").check()
    window.get_by_label("Task", exact=True).select_option("classification")
    expected = {"target": "species", "keep": ["year"], "task": "classification"}
    assert model_tab.wait_for_saved_nodes()["fit"]["params"] == expected


def test_a_workbook_dropped_on_a_model_offers_its_sheets(model_tab, penguins, tmp_path):
    rows = pl.read_csv(penguins, null_values="NA").drop("species")
    with xlsxwriter.Workbook(tmp_path / "new.xlsx") as book:
        rows.head(30).write_excel(book, worksheet="January")
        rows.tail(20).write_excel(book, worksheet="February")
    model_tab.drop_file(tmp_path / "new.xlsx", at=get_center(model_tab.node("fit")))
    window = model_tab.dialog("(predictions)")
    expect(window).to_contain_text("30 rows")
    window.get_by_role("combobox", name="Sheet").select_option("February")
    expect(window).to_contain_text("20 rows")
