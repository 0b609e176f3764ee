"""The monitor's page in a real browser."""

import json
import re
import time

import pytest
from playwright.sync_api import expect

import thinkgraph as tg
from tests.studio.test_accessibility import AXE, SERIOUS_FINDINGS

TIMEOUT = {"timeout": 60_000}
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def page(browser):
    """A console error or a dialog fails the test."""
    errors = []
    with browser.new_context(viewport={"width": 1366, "height": 768}) as context:
        context.on("console", lambda entry: entry.type == "error" and errors.append(entry.text))
        context.on("weberror", lambda thrown: errors.append(thrown.error.stack))
        context.on("dialog", lambda alert: errors.append(alert.message) or alert.dismiss())
        yield context.new_page()
    assert errors == []


def get_card(page, name):
    return page.locator(".card").and_(page.get_by_title(name, exact=True))


def expect_state(page, name, state):
    expect(get_card(page, name)).to_have_attribute("data-state", state, **TIMEOUT)


def find_node(page, query):
    page.get_by_role("searchbox").fill(query)
    page.keyboard.press("Enter")
    return page.get_by_role("complementary", name="Selected node")


def test_a_live_run_is_shown_suspended_and_explored(start_watch, page):
    watch = start_watch(f"""
        import thinkgraph as tg

        def train():
            tg.progress(0.25, "fitting", loss=0.5)
            input()
            return {MARKUP!r}

        g = tg.Graph("pipeline")
        model = g.add(train)
        length = g.add(len, model, cache=True, name={MARKUP!r})
        g.map(int, ["1", "2", "three"], name="parse", after=length)
        try:
            g.run(keep_going=True)
        except tg.NodeError:
            g.run([length], overrides={{model: {MARKUP!r}}})
    """)
    page.add_init_script(path=AXE)
    page.goto(watch.url)
    expect(get_card(page, "train")).to_contain_text("25% · fitting · loss 0.5", **TIMEOUT)
    get_card(page, "train").click()
    page.get_by_role("button", name="Suspend").click()
    expect(page.get_by_role("status")).to_have_text("Suspended", **TIMEOUT)
    watch.send_line()
    details = page.get_by_role("complementary", name="Selected node")
    expect(details.get_by_role("region", name="Value")).to_contain_text(MARKUP, **TIMEOUT)
    expect_state(page, MARKUP, "waiting")

    page.get_by_role("button", name="Resume").click()
    expect(get_card(page, "parse")).to_contain_text("1 of 3 failed", **TIMEOUT)
    get_card(page, MARKUP).click()
    expect(details.get_by_role("region", name="Cache miss")).to_be_visible(**TIMEOUT)
    get_card(page, "parse").click()
    page.get_by_role("button", name="1 failed").click()
    expect(page.locator(".card")).to_have_count(1)
    get_card(page, "[2]").click()
    expect(details.get_by_role("region", name="Traceback")).to_contain_text("'three'", **TIMEOUT)
    expect(find_node(page, "parse[1]").get_by_role("region", name="Value")).to_have_text("Value2")
    assert page.evaluate(SERIOUS_FINDINGS) == []

    page.get_by_role("button", name=re.compile("#2")).click()
    expect_state(page, MARKUP, "cached")
    assert page.locator("main img").count() == 0


def test_a_saved_trace_is_replayed(start_watch, page, tmp_path):
    graph = tg.Graph()
    graph.sequence(*[graph.add(time.sleep, 0.1, name=name) for name in "abc"])
    graph.run().save_trace(tmp_path / "trace.json")
    _, middle, last = [
        event
        for event in json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
        if event["ph"] == "X"
    ]
    page.goto(start_watch(None, file="trace.json").url)
    expect(page.get_by_text("Critical path: 3 nodes")).to_be_visible(**TIMEOUT)
    fraction = (middle["ts"] + middle["dur"] / 2) / (last["ts"] + last["dur"])
    page.get_by_role("slider").fill(str(round(1000 * fraction)))
    for name, state in zip("abc", ["finished", "running", "waiting"], strict=True):
        expect_state(page, name, state)
    timeline = page.get_by_role("img", name="Lanes: critical path, thread 1")
    timeline.click(position={"x": timeline.bounding_box()["width"] - 20, "y": 30})
    expect(get_card(page, "c")).to_have_attribute("aria-current", "true")
    page.get_by_role("button", name="Replay").click()
    expect_state(page, "c", "finished")


def test_a_large_graph_is_drawn_in_3d_and_cancelled(start_watch, page, wait_until):
    watch = start_watch("""
        import time
        import thinkgraph as tg

        def wait_for_cancel(value):
            while True:
                tg.progress()
                time.sleep(0.02)

        g = tg.Graph()
        nodes = [g.add(int)]
        for number in range(1, 500):
            nodes.append(g.add(abs, nodes[number // 3]))
        g.add(wait_for_cancel, g.gather(nodes))
        g.run()
    """)
    page.goto(watch.url)
    scene = page.get_by_role("img", name="The graph in 3D")
    expect(scene.locator("canvas")).to_have_count(2, **TIMEOUT)
    expect(page.get_by_role("button", name="501 finished")).to_be_visible(**TIMEOUT)
    unfiltered = scene.screenshot()
    page.get_by_role("button", name="1 running").click()
    wait_until(lambda: scene.screenshot() != unfiltered)
    expect(find_node(page, "wait_for")).to_contain_text("Running")
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_text("Exited with status 1")).to_be_visible(**TIMEOUT)
    expect(page.get_by_role("status")).to_have_text("Cancelled")


@pytest.mark.parametrize("name", ["epigenomics", "rnaseq"])
def test_no_cards_of_a_recorded_workflow_overlap(start_watch, page, real_data, tmp_path, name):
    tasks = json.loads((real_data / "workflows" / f"{name}.json").read_text())["tasks"]
    graph = tg.Graph()
    for task in tasks:
        graph.add(int, name=task["id"], after=task["after"])
    graph.run().save_trace(tmp_path / "trace.json")
    page.goto(start_watch(None, file="trace.json").url)
    expect(page.locator(".card")).to_have_count(len(tasks), **TIMEOUT)
    boxes = page.locator(".card").evaluate_all(
        "cards => cards.map(card => [card.title, card.offsetLeft, card.offsetTop])"
    )
    lefts = {title: left for title, left, _ in boxes}
    assert all(lefts[other] < lefts[task["id"]] for task in tasks for other in task["after"])
    for index, (_, left, top) in enumerate(boxes):
        assert not any(abs(left - x) < 172 and abs(top - y) < 54 for _, x, y in boxes[:index])
