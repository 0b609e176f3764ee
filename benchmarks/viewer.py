"""The time to a settled picture, beside 3d-force-graph in the same browser.

Usage: python -m benchmarks.viewer [ours|interactions]
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import networkx as nx
import numpy as np
from playwright.sync_api import sync_playwright

from tests.server_process import start_server
from tests.viewer_page import INSTRUMENTATION_SCRIPT
from thinkgraph.layout import Network, read_network
from thinkgraph.layout.viewer.page import write_page
from thinkgraph.layout.viewer.scene import build_scene

PEER = "3d-force-graph@1"
DATA = Path(os.environ.get("THINKGRAPH_DATA", "no data"))
VIEWPORT = {"width": 1280, "height": 720}
TIMEOUT_MS = 280_000

# Its quickest way to a settled picture: all of d3's 300 ticks before the first frame, the
# coarsest spheres, and no hit testing.
PEER_PAGE = """<body style="margin: 0"><div></div><script src="%s"></script><script>
new ForceGraph3D(document.querySelector("div"))
  .nodeResolution(4).enablePointerInteraction(false).warmupTicks(300).cooldownTicks(0)
  .onEngineStop(() => requestAnimationFrame(() => { window.settled = performance.now(); }))
  .graphData(%s);
</script>"""

# Each action's script, given helpers that find a control by its label and set its value.
INTERACTION_PRELUDE = """
const get = (label) => document.querySelector(`[aria-label="${label}"]`);
const set = (input, value, type = "input") => {
  input.value = value;
  input.dispatchEvent(new Event(type, { bubbles: true }));
};
const find = (label, text) => {
  set(get(label), text);
  get(label).dispatchEvent(new KeyboardEvent("keydown", { key: "Enter" }));
};
const point = (type, clientX, clientY) =>
  document.querySelector("[role=application]")
    .dispatchEvent(new PointerEvent(type, { clientX, clientY, pointerId: 1 }));
"""
INTERACTIONS = {
    "hover": 'point("pointermove", 300, 30)',
    "add a filter": 'set(get("Add a filter"), "weight (edges)", "change")',
    "move a filter's bound": 'set(get("weight from, slider"), 100)',
    "move the time slider": 'set(get("joined to, slider"), 900)',
    "find a node": 'find("Find a node", "n7")',
    "select 4 hops": 'set(document.querySelector(".tgv-details [type=number]"), 4)',
    "find a shortest path": 'find("Shortest path to…", "n50000")',
    "lasso the whole canvas": """get("Select with a lasso").click(); point("pointerdown", 0, 0);
        for (const [x, y] of [[1280, 0], [1280, 720], [0, 720]]) point("pointermove", x, y);
        point("pointerup", 0, 720)""",
    "sort them by id": 'document.querySelector("[role=columnheader] button").click()',
    "move the time slider, with that table": 'set(get("joined to, slider"), 800)',
}


def wait_until_drawn(page):
    """The page's last frame is on the screen only when the GPU process has caught up."""
    page.screenshot(clip={"x": 0, "y": 0, "width": 1, "height": 1}, timeout=TIMEOUT_MS)


def measure_viewer(browser, path):
    """Seconds from typing the command, and the draw calls of a frame."""
    with browser.new_page(viewport=VIEWPORT) as page:
        page.add_init_script(INSTRUMENTATION_SCRIPT)
        started = perf_counter()
        with start_server("view", path, "--no-browser") as server:
            page.goto(server.url)
            page.wait_for_function(
                "() => document.querySelector('[data-state=settled]')", timeout=TIMEOUT_MS
            )
            wait_until_drawn(page)
            return perf_counter() - started, len(page.evaluate("recorded.draws"))


def measure_peer(browser, path, directory):
    """Seconds from opening a page that already holds the network, and the draw calls."""
    npm = [
        shutil.which("npm"),
        "install",
        "--silent",
        "--ignore-scripts",
        "--prefix",
        directory,
        PEER,
    ]
    subprocess.run(npm, check=True, stdout=sys.stderr)
    network = read_network(path)
    data = {
        "nodes": [{"id": node} for node in range(len(network.ids))],
        "links": [{"source": a, "target": b} for a, b in network.edges.tolist()],
    }
    script = "node_modules/3d-force-graph/dist/3d-force-graph.min.js"
    (directory / "peer.html").write_text(PEER_PAGE % (script, json.dumps(data)))
    with browser.new_page(viewport=VIEWPORT) as page:
        page.add_init_script(INSTRUMENTATION_SCRIPT)
        page.goto((directory / "peer.html").as_uri(), timeout=TIMEOUT_MS)
        page.wait_for_function("() => window.settled", timeout=TIMEOUT_MS)
        return page.evaluate("settled") / 1000, len(page.evaluate("recorded.draws"))


def measure_interactions(browser, directory, node_count=100_000):
    """Prints the main thread's CPU time for each action and the frame that follows it."""
    generator = np.random.default_rng(0)
    sources = np.arange(1, node_count).repeat(3)
    # Short edges, on a jittered grid: drawing long ones in software would take minutes.
    steps = generator.choice([1, 2, 399, 400, 401, 800], len(sources))
    edges = np.column_stack([sources, np.abs(sources - steps)])
    edges = edges[np.ptp(edges % 400, axis=1) < 3]
    positions = np.column_stack(np.divmod(np.arange(node_count), 400)[::-1])
    days = np.datetime64("2015-01-01") + np.sort(generator.integers(3000, size=node_count))
    network = Network(
        [f"n{node}" for node in range(node_count)],
        edges,
        {
            "joined": days.astype(str).tolist(),
            "community": (np.arange(node_count) // 2500).tolist(),
        },
        {"weight": generator.lognormal(size=len(edges)).round(2).tolist()},
    )
    write_page(
        build_scene(network, positions + generator.random(positions.shape)), directory / "a.html"
    )
    print(
        f"\nOn {node_count:,} nodes and {len(edges):,} weighted edges: the main thread's CPU time "
        "for the first use of an action and its next frame. It excludes the GPU's work.\n\n"
        "| Action | Milliseconds |\n|---|---|"
    )
    with browser.new_page(viewport=VIEWPORT, reduced_motion="reduce") as page:
        page.add_init_script(INSTRUMENTATION_SCRIPT)
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable", {"timeDomain": "threadTicks"})

        def get_task_seconds():
            page.evaluate("twoFrames()")
            metrics = session.send("Performance.getMetrics")["metrics"]
            return next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")

        page.goto((directory / "a.html").as_uri(), timeout=TIMEOUT_MS)
        print(f"| open the page | {1000 * get_task_seconds():.0f} |")
        for name, script in INTERACTIONS.items():
            start_seconds = get_task_seconds()
            page.evaluate(f"() => {{ {INTERACTION_PRELUDE} {script} }}")
            print(f"| {name} | {1000 * (get_task_seconds() - start_seconds):.0f} |", flush=True)


def generate_cases(directory):
    graphs = {
        "scale-free": nx.barabasi_albert_graph(10_000, 2, seed=0),
        "tree": nx.random_labeled_tree(10_000, seed=0),
    }
    for name, graph in graphs.items():
        nx.write_edgelist(graph, directory / f"{name}.edges", data=False)
        yield directory / f"{name}.edges", True
    if (roads := DATA / "graphs" / "luxembourg.edges").exists():
        yield roads, False


def main(skip_peer=False, skip_layouts=False):
    print(
        "## The 3D viewer\n\n"
        "Time to a settled picture at 1280×720 in one headless Chromium, which draws in software "
        "where there is no GPU. Ours counts from typing `thinkgraph view FILE`, so it includes "
        "starting Python, reading, the layout, communities and the animation (median of 3). "
        "3d-force-graph's counts from opening a page that holds the data, at its quickest: d3's "
        "300 ticks with nothing drawn between, and the coarsest spheres.\n\n"
        "| Network | Nodes | Ours | Draw calls | 3d-force-graph | Draw calls | Speed-up |\n"
        "|---|---|---|---|---|---|---|"
    )
    executable = os.environ.get("CHROMIUM") or shutil.which("chromium")
    with tempfile.TemporaryDirectory() as directory, sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=executable, args=["--enable-unsafe-swiftshader"]
        )
        for path, with_peer in () if skip_layouts else generate_cases(Path(directory)):
            print(path.stem, file=sys.stderr)
            times, calls = zip(*(measure_viewer(browser, path) for _ in range(3)), strict=True)
            median_seconds, peer_cells = statistics.median(times), "– | – | –"
            if with_peer and not skip_peer:
                seconds, peer_calls = measure_peer(browser, path, Path(directory))
                peer_cells = f"{seconds:.1f} s | {peer_calls:,} | {seconds / median_seconds:.1f}×"
            nodes = len(read_network(path).ids)
            print(
                f"| {path.stem} | {nodes:,} | {median_seconds:.1f} s | {calls[0]} | {peer_cells} |",
                flush=True,
            )
        measure_interactions(browser, Path(directory))


if __name__ == "__main__":
    main(skip_peer="ours" in sys.argv[1:], skip_layouts="interactions" in sys.argv[1:])
