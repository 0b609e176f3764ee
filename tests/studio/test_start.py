"""The start page: templates, and the workspace's flows."""

import json

import pytest
from playwright.sync_api import expect

from tests.conftest import REPOSITORY
from tests.flows.building import make_arithmetic_nodes, make_flow
from tests.studio.page_driver import wait_until_equal

TEMPLATES = sorted((REPOSITORY / "examples").glob("*.flow.json"))


def list_flow_names(tab):
    return sorted(
        p.name.removesuffix(".flow.json") for p in tab.studio.directory.glob("*.flow.json")
    )


@pytest.mark.parametrize("path", TEMPLATES, ids=lambda path: path.name.split(".")[0])
def test_each_template_runs_when_opened_and_shows_its_results(tab, path):
    template = json.loads(path.read_text(encoding="utf-8"))
    tab.open_start_page().button(template["title"]).click()
    blocks = {block["name"]: block for block in tab.studio.api.get("/blocks").json()["blocks"]}
    if any(blocks[node["block"]]["unavailable"] for node in template["nodes"]):
        expect(tab.canvas).to_contain_text("Needs the")
        pytest.skip("the template needs an extra that is not installed")
    tab.expect_finished(f"{len(template['nodes'])} done$")
    expect(tab.page.locator(".note")).to_have_count(len(template["notes"]))

    wired = json.dumps([node.get("inputs") for node in template["nodes"]])
    for last in [node["id"] for node in template["nodes"] if f'"{node["id"]}.' not in wired]:
        result = tab.open_window(last).get_by_role("region", name="Result")
        expect(result.locator(".output[aria-busy=false]")).to_be_visible()
        for chart in result.locator(".chart").all():
            expect(chart.locator("canvas")).to_be_attached()
        expect(result.get_by_role("alert")).to_have_count(0)
        tab.press("Escape")
        expect(tab.node(last)).to_be_focused()


def test_a_template_never_replaces_a_flow_of_the_same_name(tab):
    tab.path = tab.path.with_name("arithmetic.flow.json")
    tab.write(make_flow())
    title = json.loads((REPOSITORY / "examples" / tab.path.name).read_text("utf-8"))["title"]
    tab.open_start_page().button(title).click()
    tab.expect_finished()
    assert list_flow_names(tab) == ["arithmetic", "arithmetic 2"]
    assert tab.read_flow() == make_flow()


def test_flows_are_renamed_duplicated_downloaded_imported_and_trashed(tab, tmp_path):
    tab.open(*make_arithmetic_nodes()).set_value("two", 20)
    tab.choose_from_menu("Flow", "Rename…")
    tab.page.keyboard.type("sums #1 ü\n")
    expect(tab.page.get_by_role("heading", name="sums #1 ü")).to_be_visible()
    tab.button("Undo").click()
    tab.path = tab.path.with_name("sums #1 ü.flow.json")
    wait_until_equal(tab.read_values, {"two": 2, "three": 3})

    tab.choose_from_menu("Flow", "Duplicate")
    expect(tab.page.get_by_role("heading", name="sums #1 ü copy")).to_be_visible()
    tab.download(lambda: tab.choose_from_menu("Flow", "Download flow")).save_as(
        tmp_path / "mine.flow.json"
    )
    tab.choose_from_menu("Flow", "Move to trash")
    expect(tab.messages).to_contain_text(".trash")

    tab.choose_file(tab.button("Import a flow"), tmp_path / "mine.flow.json")
    expect(tab.wires).to_have_count(4)
    assert list_flow_names(tab) == ["mine", "sums #1 ü"]

    tab.page.go_back()
    tab.page.get_by_role("link", name="sums #1 ü").click()
    expect(tab.nodes).to_have_count(4)


def test_an_invalid_flow_file_is_rejected_with_the_reason(tab, tmp_path, expected_errors):
    expected_errors.append("422")
    (tmp_path / "new.flow.json").write_text('{"format": 99, "nodes": []}')
    tab.choose_file(tab.open_start_page().button("Import a flow"), tmp_path / "new.flow.json")
    expect(tab.messages).to_contain_text("newer thinkgraph")
    assert list_flow_names(tab) == []

    (tab.studio.directory / "truncated.flow.json").write_text('{"format": 1, "nod')
    tab.page.get_by_role("link", name="truncated").click()
    expect(tab.messages).to_contain_text("truncated.flow.json is not valid JSON")
    expect(tab.button("New flow")).to_be_visible()


def test_the_page_asks_for_the_link_and_then_hides_its_token(tab):
    tab.page.goto(tab.studio.origin)
    expect(tab.page.get_by_role("heading")).to_have_text("This page needs the studio's link")
    expect(tab.open_start_page().button("New flow")).to_be_visible()
    assert tab.studio.token not in tab.page.url
    tab.page.reload()
    expect(tab.button("New flow")).to_be_visible()


def test_a_table_in_the_workspace_opens_from_the_start_page(tab):
    (tab.studio.directory / "sales.csv").write_text("region,sold\nnorth,3\nsouth,4\n")
    tab.open_start_page().button("sales.csv").click()
    tab.button("Just show the table").click()
    expect(tab.dialog("Read table").get_by_role("cell", name="north", exact=True)).to_be_visible()
    assert list_flow_names(tab) == ["sales"]
