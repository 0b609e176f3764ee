"""Drives the studio's page through the mouse and keyboard."""

import json
import os
import re
import time

import pytest
from playwright.sync_api import expect

LAPTOP_VIEWPORT = {"width": 1366, "height": 768}
TIMEOUT_SECONDS = int(os.environ.get("THINKGRAPH_TEST_TIMEOUT", "60"))
SAVE_ROUTE = "**/api/flows/*"
# What the browser logs when a test injects a fault into saving.
SAVE_ERRORS = ["net::ERR_", "409 (Conflict)", "401 (Unauthorized)", "WebSocket connection"]
DROP_SCRIPT = """({files, x, y}) => {
    const dataTransfer = new DataTransfer();
    for (const [name, bytes] of files)
        dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
    const options = {dataTransfer, clientX: x, clientY: y, bubbles: true, cancelable: true};
    document.elementFromPoint(x, y).dispatchEvent(new DragEvent("drop", options));
}"""

expect.set_options(timeout=TIMEOUT_SECONDS * 1000)


def wait_until_equal(get_value, expected):
    """Poll state that emits no event, such as a file's content."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while get_value() != expected and time.monotonic() < deadline:
        time.sleep(0.02)
    assert get_value() == expected


def position_node(x, y, node):
    return {**node, "at": [x, y]}


def get_center(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


class StudioTab:
    def __init__(self, context, studio, name="test"):
        self.studio = studio
        self.page = context.new_page()
        self.page.set_default_timeout(TIMEOUT_SECONDS * 1000)
        self.press = self.page.keyboard.press
        self.canvas = self.page.get_by_role("application", name="Canvas")
        self.nodes = self.page.locator(".react-flow__node-block")
        self.wires = self.page.locator(".react-flow__edge")
        self.messages = self.page.get_by_role("region", name="Messages")
        self.run_status = self.page.get_by_role("status", name="Run")
        self.path = studio.directory / f"{name}.flow.json"

    def open_start_page(self):
        self.page.goto(self.studio.url)
        return self

    def open(self, *nodes, **fields):
        """Opens the test's flow, which is first written if any nodes or fields are given."""
        if nodes or fields or not self.path.exists():
            self.write({"format": 1, "nodes": list(nodes), **fields})
        self.page.goto(f"{self.studio.url}#{self.path.name}")
        expect(self.canvas).to_be_visible()
        return self

    def write(self, flow):
        temporary_path = self.path.with_name(".scratch")
        temporary_path.write_text(json.dumps(flow), encoding="utf-8")
        temporary_path.replace(self.path)

    def read_flow(self):
        return json.loads(self.path.read_text(encoding="utf-8"))

    def read_values(self):
        nodes = self.read_flow()["nodes"]
        return {n["id"]: n["params"]["value"] for n in nodes if "value" in n.get("params", {})}

    def wait_for_save(self):
        """Return the flow's file, once the page has saved all edits."""
        expect(self.page.get_by_test_id("save-state")).to_have_text("Saved")
        return self.read_flow()

    def wait_for_saved_nodes(self):
        return {node["id"]: node for node in self.wait_for_save()["nodes"]}

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def dialog(self, name):
        return self.page.get_by_role("dialog", name=name)

    def choose_from_menu(self, name, item):
        self.button(name).click()
        self.choose_menu_item(item)

    def choose_menu_item(self, item):
        self.page.get_by_role("menuitem", name=item, exact=True).click()

    def node(self, id):
        return self.canvas.get_by_role("group", name=f"({id})")

    def get_node_icon(self, id):
        return self.node(id).locator(".block-icon")

    def port(self, side, end):
        id, port = end.rsplit(".", 1)
        return self.node(id).get_by_role("img", name=f"{side} {port}", exact=True)

    def expect_state(self, id, state):
        expect(self.node(id).locator(".state-badge")).to_have_text(state)

    def open_window(self, id):
        """Opens a node's window, even where another window covers the node."""
        self.node(id).focus()
        self.press("Enter")
        window = self.dialog(f"({id})")
        expect(window).to_be_visible()
        return window

    def set_value(self, id, value):
        self.open_window(id).get_by_label("Value", exact=True).fill(str(value))
        self.press("Escape")
        expect(self.node(id)).to_be_focused()

    def get_canvas_point(self, x, y):
        box = self.canvas.bounding_box()
        return box["x"] + x, box["y"] + y

    def drag(self, start, end, release=True):
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(start[0] + 3, start[1])
        self.page.mouse.move(*end, steps=3)
        if release:
            self.page.mouse.up()

    def wire(self, source, target, release=True):
        self.drag(
            get_center(self.port("Output", source)), get_center(self.port("Input", target)), release
        )

    def run(self, summary=""):
        """Presses Run, and waits for that run to end with a summary such as "3 done"."""
        self.button("Run").first.click()
        self.expect_finished(summary)

    def expect_finished(self, summary=""):
        expect(self.run_status).to_have_text(re.compile(f"Finished in .*: {summary}"))

    def drop_file(self, *paths, at=(700, 400)):
        """Drop files from the desktop. Only Chromium can do so through its own handling."""
        position = {"x": at[0], "y": at[1]}
        if self.page.context.browser.browser_type.name != "chromium":
            files = [[path.name, list(path.read_bytes())] for path in paths]
            self.page.evaluate(DROP_SCRIPT, {"files": files, **position})
            return
        session = self.page.context.new_cdp_session(self.page)
        data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
        for kind in ("dragEnter", "dragOver", "drop"):
            session.send("Input.dispatchDragEvent", {"type": kind, "data": data, **position})

    def abort_saves(self):
        """Until `resume_saves`, this tab's saves fail with a network error."""
        self.page.route(
            SAVE_ROUTE, lambda r: r.abort() if r.request.method == "PUT" else r.continue_()
        )
        return self

    def resume_saves(self):
        self.page.unroute(SAVE_ROUTE)
        self.press("Control+s")

    def add_block(self, name):
        self.canvas.focus()
        self.press("a")
        self.page.keyboard.type(f"{name}\n")
        expect(self.page.locator(".react-flow__node-block.selected")).to_be_focused()

    def rename_node(self, id, name):
        self.open_window(id).get_by_role("button", name=id, exact=True).click()
        self.dialog("Rename node").get_by_label("Name").fill(name)
        self.press("Enter")
        self.dialog(f"({name})").get_by_role("button", name="Close").click()

    def choose_file(self, opener, path):
        with self.page.expect_file_chooser() as chooser:
            opener.click()
        chooser.value.set_files(path)

    def skip_in_firefox(self, feature):
        if self.page.context.browser.browser_type.name == "firefox":
            pytest.skip(f"the test cannot drive {feature} in Firefox")

    def download(self, action):
        self.skip_in_firefox("downloads")
        with self.page.expect_download() as started:
            action()
        return started.value
