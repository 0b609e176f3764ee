"""Use by keyboard and screen reader, in both themes."""

import pytest
from playwright.sync_api import expect

from tests.conftest import REPOSITORY
from tests.flows.building import make_node

AXE = REPOSITORY / "web" / "node_modules" / "axe-core" / "axe.min.js"
SERIOUS_FINDINGS = """async () => (await axe.run({resultTypes: ["violations"]})).violations
  .filter(({impact}) => impact === "serious" || impact === "critical")
  .flatMap(({id, nodes}) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`))"""


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_no_screen_has_a_serious_axe_finding(tab, penguins, theme):
    def check(ready):
        expect(ready).to_be_visible()
        assert tab.page.evaluate(SERIOUS_FINDINGS) == []

    tab.page.add_init_script(path=AXE)
    tab.page.emulate_media(color_scheme=theme)
    tab.write({"format": 1, "nodes": []})
    check(tab.open_start_page().page.get_by_role("link", name="test"))
    tab.open(
        make_node("one", "number", value=1),
        make_node("bad", "fail", {"a": "one.value"}),
        make_node("e", "echo", count="many"),
        make_node("unknown", "teleport"),
        notes=[{"text": "A note", "at": [0, -150]}],
        groups=[{"title": "A group", "nodes": ["one"]}],
    ).run()
    tab.press("l")
    check(tab.open_window("e"))
    tab.press("Escape")
    for keys, name in [("a", "Add a block"), ("?", "Shortcuts")]:
        tab.press(keys)
        check(tab.dialog(name))
        tab.press("Escape")
    tab.button("Edit").click()
    check(tab.page.get_by_role("menu"))
    tab.press("Escape")

    tab.drop_file(penguins)
    tab.page.get_by_role("radio", name="species").check()
    check(tab.button("Build and run"))
    tab.button("Build and run").click()
    check(tab.dialog("Cross-validate").get_by_role("table").first)
    tab.press("Escape")
    check(tab.open_window("read_table").get_by_text("3 distinct").first)


def test_a_flow_is_built_and_run_by_keyboard_alone(tab):
    def add(query, id):
        tab.press("a")
        tab.page.keyboard.type(f"{query}\n")
        expect(tab.node(id)).to_be_focused()
        tab.press("Enter")
        expect(tab.dialog(f"({id})")).to_be_focused()

    def type_into(label, text):
        field = tab.page.get_by_role("dialog").get_by_label(label, exact=True)
        for _ in range(10):
            if not field.evaluate("field => field === document.activeElement"):
                tab.press("Tab")
        tab.page.keyboard.type(text)

    tab.open()
    add("number", "number")
    type_into("Value", "6")
    tab.press("Escape")
    expect(tab.node("number")).to_be_focused()
    add("multiply", "multiply")
    type_into("Input a", "num")
    type_into("Input b", "num")
    tab.press("Control+Enter")
    expect(tab.dialog("(multiply)").locator(".headline")).to_have_text("36")

    tab.press("Escape")
    expect(tab.node("multiply")).to_be_focused()
    x, y = tab.wait_for_saved_nodes()["multiply"]["at"]
    tab.press("ArrowDown")
    assert tab.wait_for_saved_nodes()["multiply"]["at"] == [x, y + 5]
    tab.press("Shift+Tab")
    tab.press("Space")
    tab.press("Delete")
    assert list(tab.wait_for_saved_nodes()) == ["multiply"]


def test_the_shortcuts_dialog_lists_the_keys(tab):
    tab.open().press("?")
    expect(tab.dialog("Shortcuts")).to_contain_text("RunCtrlEnter")


def test_the_theme_follows_the_system_until_one_is_chosen(tab):
    root = tab.open_start_page().page.locator("html")
    tab.page.emulate_media(color_scheme="dark")
    expect(root).to_have_css("color-scheme", "dark")
    tab.button("Light theme").click()
    tab.page.reload()
    expect(root).to_have_css("color-scheme", "light")
