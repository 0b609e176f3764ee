"""An edit stays with its node, note, group or flow, whatever is renamed or moved meanwhile."""

import json

import pytest
from playwright.sync_api import expect

from tests.flows.building import make_arithmetic_nodes, make_flow, make_node
from tests.studio.page_driver import SAVE_ERRORS, position_node, wait_until_equal


@pytest.fixture
def expected_errors():
    return [*SAVE_ERRORS, "404", "422"]


def read_first_value(path):
    return json.loads(path.read_text())["nodes"][0]["params"]["value"]


def test_two_tabs_that_add_the_same_block_get_two_nodes(tab, second_tab):
    tab.open().abort_saves().add_block("number")
    tab.set_value("number", 1)
    other = second_tab().open()
    other.add_block("number")
    other.set_value("number", 2)
    other.wait_for_save()
    tab.resume_saves()
    wait_until_equal(tab.read_values, {"number": 2, "number_2": 1})


def test_a_wire_follows_a_node_that_another_tab_renames(tab, second_tab):
    two = position_node(0, 0, make_node("two", "number", value=2))
    tab.open(two, position_node(400, 0, make_node("sum", "add"))).abort_saves()
    tab.wire("two.value", "sum.a")
    other = second_tab().open()
    other.rename_node("two", "pair")
    other.wait_for_save()
    tab.resume_saves()
    assert tab.wait_for_saved_nodes()["sum"]["inputs"] == {"a": "pair.value"}


def test_typing_goes_to_the_selected_note_after_another_is_inserted_before_it(tab):
    selected, inserted = {"text": "mine", "at": [0, 0]}, {"text": "inserted", "at": [0, 150]}
    tab.open(notes=[selected]).canvas.get_by_text("mine").dblclick()
    tab.write(make_flow() | {"notes": [inserted, selected]})
    expect(tab.canvas.get_by_text("inserted")).to_be_visible()
    tab.page.keyboard.type(" too")
    assert [note["text"] for note in tab.wait_for_save()["notes"]] == ["inserted", "mine too"]


def test_cut_removes_the_selected_group_with_its_members(tab):
    selected = {"title": "Inputs", "nodes": ["two", "three"]}
    tab.open(*make_arithmetic_nodes(), groups=[selected]).canvas.get_by_text("Inputs").click()
    tab.write(
        make_flow(*make_arithmetic_nodes())
        | {"groups": [{"title": "Last", "nodes": ["product"]}, selected]}
    )
    expect(tab.canvas.get_by_text("Last")).to_be_visible()
    tab.press("Control+x")
    expect(tab.nodes).to_have_count(2)
    assert [group["title"] for group in tab.wait_for_save()["groups"]] == ["Last"]
    tab.press("Control+v")
    expect(tab.nodes).to_have_count(4)
    assert [group["nodes"] for group in tab.wait_for_save()["groups"]][1] == ["two", "three"]


@pytest.mark.parametrize("is_closed", [False, True])
@pytest.mark.parametrize("directory", [".", ".trash"])
def test_unsaved_edits_follow_a_moved_flow_and_spare_its_replacement(tab, directory, is_closed):
    tab.open(*make_arithmetic_nodes()).abort_saves().set_value("two", 20)
    if is_closed:
        tab.page.goto("about:blank")
    moved = tab.studio.directory / directory / "moved.flow.json"
    moved.parent.mkdir(exist_ok=True)
    tab.path.rename(moved)
    tab.write(make_flow(*make_arithmetic_nodes()) | {"title": "New"})
    replacement = tab.path.read_bytes()
    tab.resume_saves()
    if is_closed:
        tab.open()
    wait_until_equal(lambda: tab.page.title() and read_first_value(moved), 20)
    tab.wait_for_save()
    assert tab.path.read_bytes() == replacement
    if directory == "." and not is_closed:
        expect(tab.page).to_have_title("moved · thinkgraph")
    elif not is_closed:
        tab.button("Restore it").click()
        restored = tab.path.with_name(tab.path.name.replace(".flow", " 2.flow"))
        wait_until_equal(lambda: restored.exists() and read_first_value(restored), 20)


def test_an_integer_past_2_to_the_53_survives_import_editing_and_typing(tab, tmp_path):
    source, large = tmp_path / tab.path.name, 2**53 + 1
    source.write_text(
        json.dumps(make_flow(make_node("echo", "echo", count=large), *make_arithmetic_nodes()))
    )
    tab.open_start_page().choose_file(tab.button("Import a flow"), source)
    tab.set_value("two", 20)
    assert tab.wait_for_saved_nodes()["echo"]["params"] == {"count": large}
    tab.open_window("echo").get_by_label("Count", exact=True).fill(str(2**64 + 1))
    assert tab.wait_for_saved_nodes()["echo"]["params"] == {"count": 2**64 + 1}


def test_a_wire_from_a_node_whose_id_has_a_dot_is_drawn(tab):
    tab.open(make_node("v1.2", "number", value=2), make_node("sum", "add", {"a": "v1.2.value"}))
    expect(tab.wires).to_have_count(1)
    tab.wire("v1.2.value", "sum.b")
    tab.run("2 done")


def test_invalid_input_gets_a_message_without_exception_text(tab, tmp_path):
    (tmp_path / "cut.flow.json").write_text('{"format": 1,\n "nodes": [')
    tab.open_start_page().choose_file(tab.button("Import a flow"), tmp_path / "cut.flow.json")
    expect(tab.messages).to_contain_text(
        "cut.flow.json could not be imported. It is not valid JSON"
    )
    expect(tab.messages).to_contain_text("line 2")
    tab.page.evaluate("location.hash = '100%.flow.json'")
    expect(tab.messages).to_contain_text("There is no flow named 100%.flow.json.")
