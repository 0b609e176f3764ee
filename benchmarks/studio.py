"""How quickly the studio answers in Chromium: starting, large flows, large tables, stopping.

Usage: python -m benchmarks.studio [time_startup] [time_canvas] [time_table] [time_stop]
"""

import os
import shutil
import statistics
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl
from playwright.sync_api import expect, sync_playwright

from benchmarks.measuring import select_parts
from tests.flows.building import make_node, make_scoring_nodes
from tests.running_studio import RunningStudio
from tests.studio.large_flow import build_grid_nodes
from tests.studio.page_driver import LAPTOP_VIEWPORT, StudioTab, get_center

REPEATS = 5
DRAG_FRAMES = 60

# Resolves, in ms since the page's navigation start_time, after the first frame that shows `SHOWN`.
PAINT_TIME_SCRIPT = """new Promise((resolve) => {
  const end = () => resolve(performance.now());
  const poll = () => (SHOWN) ? setTimeout(end) : requestAnimationFrame(poll);
  requestAnimationFrame(poll);
})"""


def build_paint_script(condition):
    return PAINT_TIME_SCRIPT.replace("SHOWN", condition)


@contextmanager
def open_new_tab(browser):
    """A new studio with an empty workspace and cache, in a new browser profile."""
    with (
        tempfile.TemporaryDirectory() as temporary_path,
        browser.new_context(viewport=LAPTOP_VIEWPORT) as context,
    ):
        os.environ["THINKGRAPH_CACHE"] = str(Path(temporary_path, "cache"))
        directory = Path(temporary_path, "work")
        directory.mkdir()
        with RunningStudio(directory) as studio:
            yield StudioTab(context, studio)


def measure_until_shown(tab, action, condition):
    """Milliseconds from the last click or key of `action` to the frame that shows `condition`."""
    tab.page.evaluate(
        f"""for (const type of ["click", "keydown"])
          addEventListener(type, (event) => {{ window.acted = event.timeStamp }}, true);
        window.shown = {build_paint_script(condition)}; null"""
    )
    action()
    return tab.page.evaluate("shown.then((time) => time - acted)")


def time_startup(browser):
    paint_times = []
    for _ in range(REPEATS):
        launched = time.time()
        with open_new_tab(browser) as tab:
            shown = tab.open_start_page().page.evaluate(
                build_paint_script("document.querySelector('.gallery')")
            )
            origin = tab.page.evaluate("performance.timeOrigin")
            paint_times.append(origin + shown - 1000 * launched)
    yield "From `thinkgraph studio` to the painted start page", paint_times, 2000


def measure_page_load(tab, nodes):
    tab.write({"format": 1, "nodes": nodes})
    tab.page.goto("about:blank")
    tab.page.goto(f"{tab.studio.url}#{tab.path.name}", wait_until="commit")

    return tab.page.evaluate(build_paint_script("document.querySelector('.node.zoomed-out')"))


def measure_drag(tab, id):
    """For each frame of a drag, the milliseconds of script, and of all main-thread work."""
    session = tab.page.context.new_cdp_session(tab.page)
    session.send("Performance.enable")

    def read_durations():
        metrics = {m["name"]: m["value"] for m in session.send("Performance.getMetrics")["metrics"]}
        return 1000 * np.array([metrics["ScriptDuration"], metrics["TaskDuration"]])

    dragged = tab.page.locator(f"[data-id={id}]")
    x, y = get_center(dragged)
    tab.drag((x, y), (x + 5, y), release=False)
    marks = [read_durations()]
    for frame in range(DRAG_FRAMES):
        tab.page.mouse.move(x + 6 + 2 * frame, y + frame)
        tab.page.evaluate(build_paint_script("true"))
        marks.append(read_durations())
    tab.page.mouse.up()
    assert get_center(dragged)[0] > x + 100
    return np.diff(marks, axis=0).T


def time_canvas(browser):
    with open_new_tab(browser) as tab:
        unpositioned = [
            {k: v for k, v in item.items() if k != "at"} for item in build_grid_nodes(1000)
        ]
        for label, nodes, target in [
            ("10,000 nodes", build_grid_nodes(10_000), None),
            ("1,000 nodes with no positions yet", unpositioned, 1000),
            ("1,000 nodes", build_grid_nodes(1000), 1000),
        ]:
            yield (
                f"Load the page with {label}",
                [measure_page_load(tab, nodes) for _ in range(REPEATS)],
                target,
            )
        expect(tab.nodes).to_have_count(1000)
        for label in ("all 1,000 in view", "zoomed in to read"):
            script, work = measure_drag(tab, "n500")
            yield f"A frame of a drag, {label}: script", script, 16
            yield f"A frame of a drag, {label}: all work on the main thread", work, None
            tab.page.mouse.wheel(0, -1500)
            expect(tab.node("n500")).to_contain_text("Add")
            tab.wait_for_save()


def write_table(path, rows):
    random = np.random.default_rng(0)
    numbers = {f"x{n}": random.normal(size=rows) for n in range(7)}
    labels = {"city": random.choice(["Oslo", "Lima", "Pune"], rows)}
    table = pl.DataFrame({"row": np.arange(rows), **numbers, **labels})
    table.with_columns(code="c" + pl.col("row").cast(pl.String)).write_parquet(path)


def time_table(browser):
    def first_cell(test):
        return f"+document.querySelector('[aria-busy=false] tbody td')?.textContent {test}"

    first_page_times, later_page_times, sort_times = [], [], []
    for _ in range(3):
        with open_new_tab(browser) as tab:
            write_table(tab.studio.directory / "big.parquet", 1_000_000)
            tab.open(make_node("data", "read_table", path="big.parquet")).run("1 done")
            tab.node("data").focus()
            first_page_times.append(
                measure_until_shown(tab, lambda: tab.press("Enter"), first_cell("=== 0"))
            )
            expect(tab.page.get_by_text("3 distinct")).to_be_attached()
            for button, row in [("Next", 50), ("Last", 999_950), ("Previous", 999_900)]:
                turn = tab.button(f"{button} page").click
                later_page_times.append(measure_until_shown(tab, turn, first_cell(f"=== {row}")))
            sort_times.append(
                measure_until_shown(tab, tab.button("x0").click, first_cell("< 999900"))
            )
    yield (
        "1,000,000 rows of 10 columns: from opening the window to the first page",
        first_page_times,
        200,
    )
    yield "The same: a later page", later_page_times, 200
    yield "The same: sorting by a column", sort_times, None


def time_stop(browser):
    stop_times = []
    with open_new_tab(browser) as tab:
        write_table(tab.studio.directory / "big.parquet", 1_000_000)
        tab.open(*make_scoring_nodes("big.parquet", "city"))
        stopped = "document.querySelector('[role=status]').textContent.startsWith('Stopped')"
        for _ in range(3):
            tab.button("Run").click()
            tab.expect_state("score", "Running")
            tab.page.wait_for_timeout(2000)
            stop_times.append(measure_until_shown(tab, tab.button("Stop").click, stopped))
    yield "Stop, during a gradient-boosting fit", stop_times, 1000


def main():
    parts = select_parts([time_startup, time_canvas, time_table, time_stop])
    executable = os.environ.get("CHROMIUM") or shutil.which("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable)
        print(
            "## Studio\n\n"
            f"`python -m benchmarks.studio`: headless Chromium {browser.version.split('.')[0]} at "
            f"1366 × 768 with no GPU, and a real server on the same {os.cpu_count()} cores. "
            "Each time runs from the user's action to the end of the frame that shows its effect. "
            "The start includes opening a tab, in a browser that is already running. "
            "Large flows have two wires a node, and their times include loading the page.\n\n"
            "| What | Median, ms | Worst, ms | Times measured | Target, ms |\n|---|--:|--:|--:|--:|"
        )
        for part in parts:
            for label, times, target in part(browser):
                figures = f"{statistics.median(times):,.1f} | {max(times):,.1f} | {len(times)}"
                print(f"| {label} | {figures} | {f'{target:,}' if target else ''} |", flush=True)


if __name__ == "__main__":
    main()
