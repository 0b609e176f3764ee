"""The main job: from a file to a scored model."""

import re
import subprocess
import sys

from playwright.sync_api import expect

from tests.flows.building import make_node, make_scoring_nodes
from tests.studio.page_driver import get_center, position_node


def read_accuracy(window):
    row = window.get_by_role("row", name=re.compile("^accuracy"))
    return float(row.get_by_role("cell").nth(1).inner_text())


def test_blocks_placed_and_wired_with_the_mouse_score_an_uploaded_file(tab, penguins):
    tab.skip_in_firefox("native drag and drop")
    tab.open_start_page().button("New flow").click()
    expect(tab.page.get_by_text("An empty canvas")).to_be_visible()
    tab.choose_file(tab.button("Upload"), penguins)
    expect(tab.button("penguins.csv")).to_be_visible()

    palette = tab.page.get_by_role("region", name="Palette")
    palette.get_by_text("Learners", exact=True).click()
    palette.get_by_text("Scoring", exact=True).click()
    positions = {
        "Read table": (150, 80),
        "Gradient boosting": (150, 300),
        "Cross-validate": (480, 80),
    }
    for title, (x, y) in positions.items():
        tab.button(title).drag_to(tab.canvas, target_position={"x": x, "y": y})
    tab.wire("read_table.table", "cross_validate.table")
    tab.wire("gradient_boosting.learner", "cross_validate.learner")
    expect(tab.wires).to_have_count(2)

    tab.get_node_icon("read_table").dblclick()
    reader = tab.dialog("Read table")
    reader.get_by_label("Path").select_option("penguins.csv")
    expect(reader.get_by_role("cell", name="Torgersen").first).to_be_visible()
    reader.get_by_role("button", name="Close").click()

    tab.get_node_icon("cross_validate").dblclick()
    scorer = tab.dialog("Cross-validate")
    scorer.get_by_label("Target", exact=True).select_option("species")
    tab.run("2 done, 1 cached")
    assert read_accuracy(scorer) >= 0.97
    expect(tab.node("cross_validate")).to_contain_text(re.compile(r"accuracy 0\.9.*baseline 0\.4"))
    tab.path = tab.path.with_name("Untitled.flow.json")
    assert tab.wait_for_saved_nodes()["cross_validate"]["inputs"] == {
        "table": "read_table.table",
        "learner": "gradient_boosting.learner",
    }


def test_a_dropped_file_and_a_target_give_a_score_a_model_file_and_a_script(tab, penguins):
    expect(tab.open_start_page().button("New flow")).to_be_visible()
    tab.drop_file(penguins)
    tab.page.get_by_role("radio", name="species").check()
    tab.page.get_by_label("Leave out year").check()
    tab.button("Build and run").click()
    tab.expect_finished("3 done")
    accuracy = read_accuracy(tab.dialog("Cross-validate"))
    assert accuracy >= 0.97
    tab.path = tab.path.with_name("penguins.flow.json")
    assert tab.wait_for_saved_nodes()["model"]["params"] == {
        "target": "species",
        "ignore": ["year"],
    }

    tab.open_window("model").get_by_role("button", name="Download").click()
    model = tab.download(tab.page.get_by_role("menuitem").first.click)
    assert model.path().stat().st_size > 10_000

    script = tab.studio.directory / "script.py"
    tab.download(lambda: tab.choose_from_menu("Flow", "Download Python script")).save_as(script)
    printed = subprocess.check_output([sys.executable, script], cwd=script.parent, text=True)
    assert f"{accuracy:.4f}" in printed


def test_the_score_shows_how_rows_were_assigned_to_folds(tab, penguins):
    header, *rows = penguins.read_text().splitlines(keepends=True)
    (tab.studio.directory / "twice.csv").write_text("".join([header, *rows, *rows]))
    tab.open(*make_scoring_nodes("twice.csv", "species")).run()
    notes = tab.open_window("score").get_by_role("list", name="Notes")
    expect(notes).to_contain_text(re.compile(r"(copies|duplicate).* one fold", re.IGNORECASE))


def test_an_unreadable_file_shows_the_error(tab, tmp_path):
    (tmp_path / "empty.csv").touch()
    tab.open().drop_file(tmp_path / "empty.csv")
    dialog = tab.dialog("What do you want to predict?")
    expect(dialog.get_by_role("alert")).to_contain_text("empty")
    expect(tab.button("Build and run")).to_be_disabled()


def test_a_column_picker_runs_its_input_automatically_and_trains_nothing(tab, penguins):
    (tab.studio.directory / "p.csv").write_bytes(penguins.read_bytes())
    window = tab.open(*make_scoring_nodes("p.csv", "species")).open_window("score")
    window.get_by_role("group", name="Ignore").get_by_role("checkbox", name="island").check()
    tab.expect_state("data", "Done")
    tab.expect_state("score", "Not run yet")
    assert tab.wait_for_saved_nodes()["score"]["params"]["ignore"] == ["island"]


def test_a_new_node_takes_the_target_of_the_others(tab):
    tab.open(position_node(0, 0, make_node("score", "cross_validate", target="species")))
    tab.page.mouse.dblclick(*tab.get_canvas_point(60, 60))
    tab.page.keyboard.type("train\n")
    expect(tab.node("train")).to_contain_text("species")


def test_a_listed_file_dragged_to_the_canvas_becomes_its_reader(tab):
    tab.skip_in_firefox("native drag and drop")
    (tab.studio.directory / "ring.edges").write_text("0 1\n1 2\n2 0\n")
    tab.open()
    tab.drag(get_center(tab.button("ring.edges")), tab.get_canvas_point(300, 200))
    expect(tab.nodes).to_contain_text("ring.edges")
    tab.run("1 done")
    expect(tab.nodes).to_contain_text("3 nodes")
