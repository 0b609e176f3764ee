from playwright.sync_api import expect

from tests.flows.building import make_node
from tests.studio.page_driver import get_center, position_node

NODES = [
    position_node(0, 0, make_node("one", "number", value=1)),
    position_node(300, 0, make_node("first", "add", {"a": "one.value"})),
    position_node(600, 0, make_node("second", "add", {"a": "first.value"})),
    position_node(0, 220, make_node("data", "sample_table")),
    position_node(600, 220, make_node("all", "total")),
]


def get_saved_inputs(tab, id):
    return tab.wait_for_saved_nodes()[id].get("inputs", {})


def test_a_wire_that_would_create_a_cycle_is_rejected_with_the_reason(tab):
    tab.open(*NODES).wire("second.value", "first.b")
    expect(tab.messages).to_contain_text("create a cycle: second already depends on first")
    assert get_saved_inputs(tab, "first") == {"a": "one.value"}


def test_a_wire_of_another_type_is_rejected_before_it_is_dropped(tab):
    tab.open(*NODES).wire("data.table", "first.b", release=False)
    expect(tab.canvas).to_contain_text("takes a wire of type number, not table")
    tab.page.mouse.up()
    expect(tab.messages).to_contain_text("type number, not table")
    expect(tab.wires).to_have_count(2)


def test_ports_are_coloured_and_labelled_by_type(tab):
    tab.open(*NODES)

    def get_color(side, end):
        return tab.port(side, end).evaluate("port => getComputedStyle(port).backgroundColor")

    assert get_color("Output", "one.value") == get_color("Input", "first.a")
    assert get_color("Output", "one.value") != get_color("Output", "data.table")
    expect(tab.node("first")).to_contain_text("a number")


def test_a_wire_dropped_on_empty_space_lists_the_compatible_blocks(tab):
    tab.open(*NODES).drag(
        get_center(tab.port("Output", "one.value")), tab.get_canvas_point(450, 520)
    )
    expect(tab.page.get_by_role("option", name="Read table")).to_have_count(0)
    tab.page.get_by_role("option", name="Multiply").click()
    assert get_saved_inputs(tab, "multiply") == {"a": "one.value"}

    tab.drag(get_center(tab.port("Input", "first.b")), tab.get_canvas_point(330, 80))
    tab.page.get_by_role("option", name="Number A number").click()
    assert get_saved_inputs(tab, "first")["b"] == "number.value"


def test_a_wire_dropped_on_a_node_takes_its_free_port(tab):
    tab.open(*NODES).drag(
        get_center(tab.port("Output", "one.value")), get_center(tab.node("second"))
    )
    assert get_saved_inputs(tab, "second") == {"a": "first.value", "b": "one.value"}


def test_a_port_holds_one_wire_unless_it_takes_many(tab):
    tab.open(*NODES)
    for source, target in [("one", "second.a"), ("first", "all.parts"), ("one", "all.parts")]:
        tab.wire(f"{source}.value", target)
    assert get_saved_inputs(tab, "second") == {"a": "one.value"}
    assert get_saved_inputs(tab, "all") == {"parts": ["first.value", "one.value"]}


def test_a_wire_is_moved_or_removed_by_its_end_or_deleted(tab):
    tab.open(*NODES)

    def get_wire_end(port):
        x, y = get_center(tab.port("Input", port))
        return x - 17, y

    tab.drag(get_wire_end("second.a"), get_center(tab.port("Input", "second.b")))
    assert get_saved_inputs(tab, "second") == {"b": "first.value"}
    tab.drag(get_wire_end("second.b"), tab.get_canvas_point(500, 600))
    assert get_saved_inputs(tab, "second") == {}
    tab.page.mouse.click(*get_center(tab.wires))
    tab.press("Delete")
    assert get_saved_inputs(tab, "first") == {}


def test_ids_with_any_characters_can_be_wired(tab):
    special_id = 'a"] \\/<b>'
    tab.open(
        position_node(0, 0, make_node(special_id, "number", value=1)),
        position_node(300, 0, make_node("__proto__", "total")),
    )
    tab.wire(f"{special_id}.value", "__proto__.parts")
    tab.run("2 done")
    assert get_saved_inputs(tab, "__proto__") == {"parts": [f"{special_id}.value"]}
