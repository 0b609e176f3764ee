"""No edit is lost, in the page or in the file."""

import json

import pytest
from playwright.sync_api import expect

from tests.flows.building import make_arithmetic_nodes, make_flow, make_node
from tests.running_studio import RunningStudio
from tests.studio.page_driver import (
    SAVE_ERRORS,
    SAVE_ROUTE,
    StudioTab,
    get_center,
    wait_until_equal,
)


@pytest.fixture
def expected_errors():
    return list(SAVE_ERRORS)


def edit_externally(tab, id, value):
    changed = tab.read_flow()
    next(item for item in changed["nodes"] if item["id"] == id)["params"]["value"] = value
    tab.write(changed)


def test_opening_a_flow_does_not_modify_its_file(tab):
    tab.open(*make_arithmetic_nodes())
    written = tab.path.read_bytes()
    tab.run("4 done")
    tab.get_node_icon("sum").click()
    tab.wait_for_save()
    assert tab.path.read_bytes() == written


def test_a_reload_while_typing_loses_nothing(tab):
    tab.open(*make_arithmetic_nodes()).abort_saves()
    tab.open_window("two").get_by_label("Value", exact=True).fill("22")
    tab.page.reload()
    expect(tab.node("two")).to_contain_text("22")
    tab.page.unroute(SAVE_ROUTE)
    wait_until_equal(tab.read_values, {"two": 22, "three": 3})
    tab.wait_for_save()
    assert not tab.page.evaluate("Object.keys(localStorage).some(key => /^draft/.test(key))")


def test_two_tabs_keep_each_others_edits(tab, second_tab):
    tab.open(*make_arithmetic_nodes()).abort_saves()
    other = second_tab().open()
    tab.set_value("two", 20)
    other.set_value("three", 30)
    other.wait_for_save()
    tab.page.unroute(SAVE_ROUTE)
    wait_until_equal(tab.read_values, {"two": 20, "three": 30})
    expect(other.node("two")).to_contain_text("20")
    expect(tab.node("three")).to_contain_text("30")


def test_the_unsaved_edit_of_a_closed_tab_is_recovered_by_another(tab, second_tab):
    other = second_tab().open(*make_arithmetic_nodes())
    tab.open().abort_saves()
    tab.set_value("two", 20)
    tab.page.goto("about:blank")
    expect(other.node("two")).to_contain_text("20")
    wait_until_equal(tab.read_values, {"two": 20, "three": 3})


def test_a_save_whose_response_is_lost_does_not_conflict_with_the_next(tab):
    def drop_response(route):
        if route.request.method == "PUT":
            route.fetch()
        route.abort()

    tab.open(*make_arithmetic_nodes()).page.route(SAVE_ROUTE, drop_response)
    tab.set_value("two", 20)
    wait_until_equal(lambda: tab.page.title() and tab.read_values(), {"two": 20, "three": 3})
    tab.set_value("two", 200)
    tab.page.unroute(SAVE_ROUTE)
    assert tab.wait_for_saved_nodes()["two"]["params"] == {"value": 200}


def test_edits_survive_a_killed_server(context, tmp_path):
    with RunningStudio(tmp_path) as first:
        tab = StudioTab(context, first).open(*make_arithmetic_nodes())
        first.process.kill()
        expect(tab.page.get_by_role("alert")).to_contain_text("connection")
        tab.set_value("two", 20)
        expect(tab.page.get_by_test_id("save-state")).to_have_text("Not saved yet")
        download = tab.download(tab.button("Download the flow").click)
        assert json.loads(download.path().read_text())["nodes"][0]["params"] == {"value": 20}
    with RunningStudio(tmp_path, port=first.port) as second:
        expect(tab.page.get_by_role("alert")).to_contain_text("Open the new link")
        StudioTab(context, second).open_start_page()
        assert tab.wait_for_saved_nodes()["two"]["params"] == {"value": 20}
        tab.run("4 done")


def test_an_external_edit_is_shown_and_undo_does_not_revert_it(tab):
    tab.open(*make_arithmetic_nodes()).set_value("two", 20)
    tab.wait_for_save()
    edit_externally(tab, "three", 30)
    expect(tab.node("three")).to_contain_text("30")
    tab.press("Control+z")
    wait_until_equal(tab.read_values, {"two": 2, "three": 30})


@pytest.mark.parametrize(("choice", "expected"), [("Keep mine", 20), ("Take the file's", 21)])
def test_a_conflicting_external_edit_is_kept_until_the_user_chooses(tab, choice, expected):
    tab.open(*make_arithmetic_nodes()).abort_saves()
    tab.set_value("two", 20)
    edit_externally(tab, "two", 21)
    expect(tab.page.get_by_role("alert")).to_contain_text("both changed two.value")
    tab.page.unroute(SAVE_ROUTE)
    tab.set_value("three", 30)
    tab.press("Control+s")
    assert tab.read_values() == {"two": 21, "three": 3}
    tab.button(choice).click()
    wait_until_equal(tab.read_values, {"two": expected, "three": 30})


def test_a_draft_that_conflicts_with_the_file_is_kept_as_a_copy(tab):
    tab.open(*make_arithmetic_nodes()).abort_saves()
    tab.set_value("two", 20)
    tab.page.goto("about:blank")
    tab.page.unroute(SAVE_ROUTE)
    edit_externally(tab, "two", 21)
    expect(tab.open_start_page().page.get_by_text("Open it to save its last edits")).to_be_visible()
    expect(tab.open().messages).to_contain_text("recovered.flow.json")
    assert tab.read_values()["two"] == 21
    [tab.path] = tab.studio.directory.glob("* recovered.flow.json")
    assert tab.read_values()["two"] == 20


def test_an_externally_truncated_or_deleted_file_is_not_overwritten(tab, expected_errors):
    expected_errors += ["422", "404"]
    tab.open(*make_arithmetic_nodes()).path.write_text('{"format": 1, "nod')
    expect(tab.page.get_by_role("alert")).to_contain_text("cannot be read")
    tab.set_value("two", 20)
    tab.press("Control+s")
    assert tab.path.read_text() == '{"format": 1, "nod'
    tab.path.unlink()
    tab.button("Save it again").click()
    assert tab.wait_for_saved_nodes()["two"]["params"] == {"value": 20}


def test_an_unknown_block_is_shown_as_a_placeholder_and_saved_unchanged(tab):
    unknown = make_node("unknown", "teleport", {"cargo": "two.value"}, range={"far": [1]}) | {
        "x": 1
    }
    user = make_node("user", "add", {"a": "unknown.arrived", "b": "two.value"})
    tab.open(make_node("two", "number", value=2), unknown, user, mood="fine")
    tab.expect_state("unknown", "Needs attention")
    expect(tab.node("unknown")).to_contain_text("teleport")
    expect(tab.wires).to_have_count(3)
    tab.drag(get_center(tab.get_node_icon("unknown")), tab.get_canvas_point(400, 100))
    saved = tab.wait_for_save()
    assert all(item.pop("at") for item in saved["nodes"])
    assert saved == make_flow(make_node("two", "number", value=2), unknown, user) | {"mood": "fine"}
