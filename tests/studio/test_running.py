import re

from playwright.sync_api import expect

from tests.flows.building import make_arithmetic_nodes, make_node, save_blocks
from tests.running_studio import RunningStudio
from tests.studio.page_driver import StudioTab


def build_blocking_nodes(release_file):
    return [
        make_node("one", "number", value=1),
        make_node("slow", "wait_for_file", {"a": "one.value"}, release_file=str(release_file)),
        make_node("after", "add", {"a": "slow.value", "b": "one.value"}),
    ]


def get_summary_line(tab, id):
    return tab.node(id).locator(".node-foot p")


def test_a_failing_node_is_marked_with_its_message_until_it_is_edited(tab):
    tab.open(
        make_node("one", "number", value=1),
        make_node("bad", "fail", {"a": "one.value"}, message="too few rows"),
        make_node("after", "add", {"a": "bad.value", "b": "one.value"}),
    )
    tab.run("1 done, 1 failed, 1 skipped")
    for _ in ("live", "after a reload"):
        tab.expect_state("bad", "Failed")
        expect(tab.node("bad")).to_contain_text("too few rows")
        tab.expect_state("after", "Skipped")
        tab.page.reload()
    window = tab.open_window("bad")
    expect(window.get_by_role("alert")).to_contain_text("too few rows")
    window.get_by_label("Message", exact=True).fill("another")
    tab.expect_state("bad", "Not run yet")


def test_a_result_that_no_longer_matches_its_params_looks_stale(tab):
    tab.open(*make_arithmetic_nodes()).press("Control+Enter")
    tab.expect_finished("4 done")
    tab.set_value("two", 7)
    for id in ("two", "sum", "product"):
        tab.expect_state(id, "Stale")
    tab.expect_state("three", "Done")
    expect(get_summary_line(tab, "product")).to_have_css("text-decoration-line", "line-through")
    expect(tab.open_window("product")).to_contain_text("This result is stale")

    tab.button("Run again").click()
    tab.expect_finished("3 done, 1 cached")
    expect(get_summary_line(tab, "product")).to_have_text("30")
    tab.button("Undo").click()
    tab.expect_state("product", "Cached")
    expect(get_summary_line(tab, "product")).to_have_text("15")


def test_a_data_file_edited_in_place_makes_its_results_stale(tab):
    data = tab.studio.directory / "d.csv"
    data.write_text("x,y\n1,2\n")
    tab.open(make_node("data", "read_table", path="d.csv")).run("1 done")
    data.write_text("x,y\n1,2\n3,4\n")
    tab.expect_state("data", "Stale")


def test_a_run_shows_each_state_live_and_the_page_stays_usable(tab, release_file):
    tab.open(*build_blocking_nodes(release_file)).button("Run").click()
    for _ in ("live", "after a reload"):
        tab.page.reload()
        tab.expect_state("one", "Done")
        tab.expect_state("slow", "Running")
        tab.expect_state("after", "Waiting")
    expect(tab.page.get_by_label("Run progress")).to_have_attribute("value", "1.75")
    window = tab.open_window("slow")
    expect(window.get_by_role("img", name="Loss curve")).to_be_visible()
    expect(window).to_contain_text(re.compile(r"loss 0\.3333.*step 3.*waiting for the file"))
    tab.set_value("one", 5)
    assert tab.wait_for_saved_nodes()["one"]["params"] == {"value": 5}

    release_file.touch()
    tab.expect_finished("3 done")
    tab.expect_state("after", "Stale")


def test_stop_interrupts_an_uncooperative_block_and_the_studio_survives_a_crash(tab, release_file):
    tab.open(*build_blocking_nodes(release_file)).button("Run").click()
    tab.expect_state("slow", "Running")
    tab.button("Stop").click()
    expect(tab.run_status).to_contain_text("Stopped")
    expect(tab.button("Stop")).to_be_disabled()
    tab.expect_state("slow", "Skipped")

    tab.write(
        {
            "format": 1,
            "nodes": [build_blocking_nodes(release_file)[0], make_node("crashing", "crash")],
        }
    )
    tab.open_window("crashing").get_by_role("button", name="Run up to here").click()
    expect(tab.node("crashing")).to_contain_text("ended with status 7")
    tab.open_window("one").get_by_role("button", name="Run up to here").click()
    tab.expect_finished("1 cached")


def test_running_up_to_a_node_does_not_run_its_dependents(tab):
    tab.open(*make_arithmetic_nodes()).get_node_icon("sum").click()
    tab.press("Control+Shift+Enter")
    tab.expect_finished("3 done")
    tab.expect_state("product", "Not run yet")


def test_auto_run_follows_edits_and_skips_incomplete_nodes(tab):
    tab.open(*make_arithmetic_nodes(), make_node("unfinished", "add"))
    tab.page.get_by_role("switch", name="Auto-run").check()
    expect(get_summary_line(tab, "product")).to_have_text("15")
    tab.set_value("three", 10)
    expect(get_summary_line(tab, "product")).to_have_text("120")
    tab.expect_state("unfinished", "Needs attention")


def test_the_timeline_shows_what_ran_in_parallel(tab, release_file):
    tab.open(
        *build_blocking_nodes(release_file),
        make_node("beside", "wait_for_file", release_file=str(release_file)),
    ).button("Run").click()
    tab.expect_state("slow", "Running")
    tab.expect_state("beside", "Running")
    release_file.touch()
    tab.expect_finished("4 done")
    tab.button("Timeline").click()
    timeline = tab.page.get_by_role("region", name="Timeline")
    slow, beside, after = (
        timeline.get_by_role("button", name=id).locator("i").bounding_box()
        for id in ("slow", "beside", "after")
    )
    assert slow["x"] < beside["x"] + beside["width"]
    assert beside["x"] < slow["x"] + slow["width"] <= after["x"] + 4


def test_problems_are_listed_and_open_their_field(tab):
    tab.open(make_node("n", "number")).button("1 problem").click()
    tab.page.get_by_role("menuitem").click()
    expect(tab.dialog("(n)").get_by_label("Value")).to_have_attribute("aria-invalid", "true")


def test_user_blocks_reload_when_their_file_changes(context, tmp_path):
    def save(body):
        return save_blocks(tmp_path, f"@block\ndef lucky() -> Number:\n    {body}\n")

    (tmp_path / "work").mkdir()
    with RunningStudio(tmp_path / "work", "--blocks", save("return 7")) as studio:
        tab = StudioTab(context, studio).open()
        tab.page.get_by_text("My blocks").click()
        tab.button("Lucky").click()
        tab.run("1 done")
        save("return (")
        expect(tab.page.get_by_role("region", name="Palette")).to_contain_text("SyntaxError")
        save("return 1234")
        tab.expect_state("lucky", "Stale")
        tab.button("Run").click()
        expect(get_summary_line(tab, "lucky")).to_have_text(re.compile("1,?234"))
        tab.page.close()


def test_a_node_renamed_during_a_run_keeps_its_progress_and_gets_its_result(tab, release_file):
    tab.open(make_node("slow", "wait_for_file", release_file=str(release_file)))
    tab.button("Run").first.click()
    tab.expect_state("slow", "Running")
    tab.rename_node("slow", "renamed")
    tab.expect_state("renamed", "Running")
    release_file.touch()
    tab.expect_finished("1 done")
    tab.expect_state("renamed", "Done")


def test_stop_after_a_reload_ends_queued_runs_and_keeps_the_loss_curve(tab, release_file):
    tab.open(make_node("slow", "wait_for_file", release_file=str(release_file)))
    for _ in range(2):
        with tab.page.expect_response("**/api/runs"):
            tab.button("Run").first.click()
    tab.page.reload()
    window = tab.open_window("slow")
    expect(window).to_contain_text("step 3")
    tab.button("Stop").click()
    expect(tab.run_status).to_contain_text("Stopped after")
    expect(window).to_contain_text("The run was stopped before this node finished.")
    expect(window.get_by_role("img", name="Loss curve")).to_be_visible()
    # The queued run would block this one.
    tab.write({"format": 1, "nodes": [make_node("two", "number", value=2)]})
    expect(tab.node("two")).to_be_visible()
    tab.run("1 done")
