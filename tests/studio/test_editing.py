import json
from unittest.mock import ANY

from playwright.sync_api import expect

from tests.flows.building import make_arithmetic_nodes, make_flow, make_node
from tests.studio.page_driver import StudioTab, get_center, position_node

POSITIONS = [(0, 0), (0, 200), (300, 0), (600, 100)]


def build_positioned_nodes():
    return [
        position_node(*position, item)
        for position, item in zip(POSITIONS, make_arithmetic_nodes(), strict=True)
    ]


def test_double_click_searches_for_a_block_and_adds_it_at_the_pointer(tab):
    tab.open().page.mouse.dblclick(*tab.get_canvas_point(200, 150))
    tab.page.keyboard.type("product of two")
    expect(tab.page.get_by_role("option").first).to_contain_text("Multiply")
    tab.press("Enter")
    assert tab.wait_for_save()["nodes"] == [
        {"id": "multiply", "block": "multiply", "at": [200, 150], "identity": ANY}
    ]


def test_undo_and_redo_cover_every_kind_of_edit(tab):
    tab.open(*build_positioned_nodes())

    def paste():
        tab.get_node_icon("sum").click()
        tab.press("Control+c")
        tab.press("Control+v")

    def press_on_node(id, keys, text=""):
        tab.get_node_icon(id).click()
        tab.press(keys)
        if text:
            expect(tab.page.locator("input:focus, textarea:focus")).to_be_visible()
            tab.page.keyboard.type(text)
            tab.page.mouse.click(*tab.get_canvas_point(20, 20))

    def type_param():
        tab.open_window("two").get_by_label("Value", exact=True).press_sequentially("345")
        tab.press("Escape")

    edits = [
        type_param,
        lambda: tab.wire("two.value", "product.b"),
        lambda: tab.drag(get_center(tab.get_node_icon("two")), tab.get_canvas_point(200, 100)),
        paste,
        lambda: press_on_node("sum", "Control+b"),
        lambda: press_on_node("sum", "Control+g", "Sums"),
        lambda: press_on_node("three", "Delete"),
        lambda: press_on_node("two", "n", "Remember"),
        lambda: tab.press("t"),
    ]
    states = []
    for change in edits:
        change()
        states.append(tab.wait_for_save())
    assert len({json.dumps(state) for state in states}) == len(edits)

    for state in [*reversed(states[:-1]), make_flow(*build_positioned_nodes())]:
        tab.press("Control+z")
        assert tab.wait_for_save() == state
    expect(tab.button("Undo")).to_be_disabled()
    for _ in edits:
        tab.press("Control+Shift+z")
    assert tab.wait_for_save() == states[-1]


def test_typing_in_a_field_triggers_no_canvas_shortcut(tab):
    tab.open(position_node(0, 0, make_node("e", "echo")))
    field = tab.open_window("e").get_by_label("Words", exact=True)
    field.press_sequentially("gone")
    for keys in ["Control+a", "Control+c", "Delete", "Backspace", "Control+v", "Control+b"]:
        field.press(keys)
    field.press_sequentially(" an atlas/f?")
    tab.page.get_by_label("Filter blocks").press_sequentially("tan")
    tab.press("Backspace")
    assert tab.wait_for_save() == make_flow(
        position_node(0, 0, make_node("e", "echo", words="gone an atlas/f?"))
    )
    expect(tab.page.get_by_role("dialog")).to_have_count(1)


def test_a_selection_is_pasted_with_its_wires_in_another_tab(tab, context):
    tab.open(*build_positioned_nodes()).get_node_icon("two").click()
    tab.get_node_icon("sum").click(modifiers=["Shift"])
    tab.press("Control+c")
    tab.press("Control+v")
    assert tab.wait_for_saved_nodes()["sum_2"]["inputs"] == {"a": "two_2.value", "b": "three.value"}

    other = StudioTab(context, tab.studio, "other").open()
    other.press("Control+v")
    pasted = other.wait_for_saved_nodes()
    assert list(pasted) == ["two", "sum"]
    assert pasted["sum"]["inputs"] == {"a": "two.value"}


def test_a_flow_copied_as_text_is_checked_and_pasted(tab, context, expected_errors):
    tab.skip_in_firefox("the clipboard permission")
    expected_errors.append("422")
    context.grant_permissions(["clipboard-read", "clipboard-write"])
    copy = "text => navigator.clipboard.writeText(text)"
    tab.open().page.evaluate(copy, '{"format": 1, "nodes": [{"id": 3}]}')
    tab.press("Control+v")
    expect(tab.messages).to_contain_text('needs an "id"')
    tab.page.evaluate(copy, json.dumps(make_flow(*make_arithmetic_nodes())))
    tab.choose_from_menu("Edit", "Paste")
    expect(tab.wires).to_have_count(4)
    tab.choose_from_menu("Edit", "Cut")
    expect(tab.nodes).to_have_count(0)
    tab.press("Control+v")
    expect(tab.wires).to_have_count(4)


def test_an_area_is_selected_grouped_and_moved_as_one(tab):
    tab.open(*build_positioned_nodes())
    first, last = tab.node("two").bounding_box(), tab.node("three").bounding_box()
    tab.page.keyboard.down("Shift")
    tab.drag((first["x"] - 20, first["y"] - 20), (last["x"] + 240, last["y"] + 150))
    tab.page.keyboard.up("Shift")
    tab.press("Control+g")
    tab.page.get_by_label("Group title").fill("Inputs")
    tab.press("Enter")
    assert tab.wait_for_save()["groups"] == [
        {"title": "Inputs", "nodes": ["two", "three"], "identity": ANY}
    ]

    x, y = get_center(tab.canvas.get_by_text("Inputs"))
    tab.drag((x, y), (x + 3, y + 60))
    assert [item["at"] for item in tab.wait_for_save()["nodes"]] == [
        [0, 60],
        [0, 260],
        [300, 0],
        [600, 100],
    ]
    tab.press("Control+Shift+g")
    assert "groups" not in tab.wait_for_save()


def test_a_note_is_written_and_resized(tab):
    tab.open().page.mouse.click(*tab.get_canvas_point(100, 100), button="right")
    tab.choose_menu_item("Add a note")
    tab.page.get_by_label("Note", exact=True).fill("Two\nlines")
    tab.press("Escape")
    x, y = get_center(tab.page.locator(".react-flow__resize-control"))
    tab.drag((x, y), (x + 40, y + 30))
    assert tab.wait_for_save()["notes"] == [
        {"text": "Two\nlines", "at": [100, 100], "size": [300, 150], "identity": ANY}
    ]


def test_a_bypassed_node_passes_its_input_through(tab):
    tab.open(*build_positioned_nodes()).get_node_icon("sum").click(button="right")
    tab.choose_menu_item("Bypass")
    tab.run()
    expect(tab.node("sum")).to_contain_text("bypassed")
    expect(tab.node("product").locator(".node-foot p")).to_have_text("6")


def test_renaming_a_node_keeps_its_wires(tab):
    tab.open(*build_positioned_nodes()).get_node_icon("three").click()
    tab.press("F2")
    tab.page.keyboard.type("two\n")
    expect(tab.dialog("Rename node")).to_contain_text("already a node named two")
    tab.page.get_by_label("Name", exact=True).fill("rate")
    tab.press("Enter")
    expect(tab.node("rate")).to_be_visible()
    assert tab.wait_for_saved_nodes()["product"]["inputs"] == {"a": "sum.value", "b": "rate.value"}


def test_tidy_puts_each_node_right_of_its_inputs(tab):
    tab.open(*[position_node(0, 0, item) for item in make_arithmetic_nodes()]).button(
        "Tidy the layout"
    ).click()
    positions = {id: item["at"] for id, item in tab.wait_for_saved_nodes().items()}
    assert positions["two"][0] + 220 < positions["sum"][0] < positions["product"][0] - 220
    assert abs(positions["two"][1] - positions["three"][1]) > 130
    expect(tab.page.get_by_role("img", name="Minimap")).to_be_visible()


def test_tidy_keeps_other_nodes_out_of_a_group(tab):
    tab.open(
        *build_positioned_nodes(), groups=[{"title": "Ends", "nodes": ["two", "product"]}]
    ).press("t")
    nodes = tab.wait_for_saved_nodes()
    (left, top), (right, bottom) = zip(
        *map(sorted, zip(nodes["two"]["at"], nodes["product"]["at"], strict=True)), strict=True
    )
    for x, y in (nodes["three"]["at"], nodes["sum"]["at"]):
        assert not (left - 220 < x < right + 220 and top - 140 < y < bottom + 140)
