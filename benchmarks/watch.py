"""What `thinkgraph watch` costs the script: time for each run, and memory over many runs.

Usage: python -m benchmarks.watch [measure_overhead] [measure_memory]
"""

import json
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from threading import Event, Thread
from urllib.request import urlopen

import thinkgraph as tg

REPEATS = 15
NODE_COUNT = 200
POLL_SECONDS = 0.15  # As the page.
RUN_COUNT = 1_000_000
WORKLOADS = {
    "chain": f"A chain of {NODE_COUNT} nodes that compute",
    "layers": f"{NODE_COUNT} nodes that compute, in layers of 8",
    "map": f"A map of {NODE_COUNT} items that compute",
    "sleep": f"A chain of {NODE_COUNT} nodes that sleep",
    "service": f"{NODE_COUNT // 4} runs of a chain of 4 nodes that compute",
}


def serve_workloads(loop_count):
    """As the script: run each workload that standard input names, and print its seconds."""

    def compute(*values):
        return [sum(range(loop_count)), "text"]

    def build_layers(function, node_count, width):
        graph, layer = tg.Graph(), []
        for _ in range(node_count // width):
            layer = [graph.add(function, *layer[i : i + 2]) for i in range(width)]
        return graph

    graphs = {
        "chain": build_layers(compute, NODE_COUNT, 1),
        "layers": build_layers(compute, NODE_COUNT, 8),
        "map": tg.Graph(),
        "sleep": build_layers(lambda *values: time.sleep(0.001), NODE_COUNT, 1),
        "service": build_layers(compute, 4, 1),
        "empty": build_layers(lambda *values: None, 3, 1),
    }
    graphs["map"].map(compute, range(NODE_COUNT))
    for line in sys.stdin:
        name, run_count = line.split()
        start_time, start_cpu = time.perf_counter(), time.process_time()
        for _ in range(int(run_count)):
            graphs[name].run()
        seconds = time.perf_counter() - start_time
        time.sleep(0.25)  # The last batch is sent, and counts as CPU time.
        print(json.dumps([seconds, time.process_time() - start_cpu]), flush=True)


@contextmanager
def start_script(loop_count, is_watched):
    """Yield the process, and a function that runs a workload and returns its times."""
    watch = ["-m", "thinkgraph", "watch", "--no-browser", "--port", "0"] if is_watched else []
    # Without -P, this directory's modules would shadow others of the same name.
    command = ["env", "PYTHONSAFEPATH=1", sys.executable, *watch, __file__, "--script"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*command, str(loop_count)], text=True, **pipes) as process:

        def run_workload(name, run_count):
            print(name, run_count, file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        is_stopped = Event()
        if is_watched:
            url = re.search(r"(http://[^/]+)/\?(\S+)", process.stdout.readline())
            poller = Thread(target=poll_like_page, args=(*url.groups(), is_stopped))
            poller.start()
        try:
            yield process, run_workload
        finally:
            is_stopped.set()
            if is_watched:
                poller.join()
            process.terminate()


def poll_like_page(origin, token_query, is_stopped):
    def fetch_json(path):
        with urlopen(f"{origin}/api/{path}&{token_query}") as response:
            return json.load(response)

    versions = {}
    while not is_stopped.wait(POLL_SECONDS):
        for run in fetch_json("runs?")["runs"][:1]:
            if run["endTime"] is None:
                try:
                    fetch_json(f"runs/{run['id']}?since={versions.get(run['id'], 0)}")
                except OSError:  # It was evicted meanwhile.
                    continue
                versions = {run["id"]: run["version"]}


def measure_overhead():
    from benchmarks.measuring import format_duration, print_section, time_call

    loop_count = int(1e5 * 0.001 / time_call(lambda: sum(range(100_000)), 50)[0])
    rows = []
    with start_script(loop_count, False) as plain, start_script(loop_count, True) as watched:
        for name, description in WORKLOADS.items():
            run_count = NODE_COUNT // 4 if name == "service" else 1
            times = [[run(name, run_count) for _, run in (plain, watched)] for _ in range(REPEATS)]
            (base, base_cpu), (seconds, cpu) = (
                [min(pair[side][kind] for pair in times) for kind in (0, 1)] for side in (0, 1)
            )
            extra_cpu = f"{(cpu - base_cpu) / NODE_COUNT * 1e6:.0f} µs"
            change = f"{seconds / base - 1:+.1%}"
            rows.append(
                [description, format_duration(base), format_duration(seconds), change, extra_cpu]
            )
    print_section(
        "Overhead of `thinkgraph watch`",
        f"Each node takes 1 ms. The best of {REPEATS} runs, alternating between a plain and a "
        "watched process, while a client polls as the page does. The target is at most +5%.",
        ["Workload", "Plain", "Watched", "Change", "Script's extra CPU time for each node"],
        rows,
    )


def measure_memory():
    from benchmarks.measuring import print_section

    def format_memory(pid):
        kilobytes = re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]
        return f"{int(kilobytes) * 1024 / 1e6:.1f} MB"

    rows, done_count = [], 0
    with start_script(1, True) as (server, run_workload):
        for total in (RUN_COUNT // 100, RUN_COUNT // 10, RUN_COUNT):
            _, cpu_seconds = run_workload("empty", total - done_count)
            run_cpu, done_count = f"{cpu_seconds / (total - done_count) * 1e6:.0f} µs", total
            script = Path(f"/proc/{server.pid}/task/{server.pid}/children").read_text().split()[0]
            rows.append([f"{total:,}", format_memory(script), format_memory(server.pid), run_cpu])
    print_section(
        "Memory of a watched service",
        "Resident memory on Linux, after so many runs of 3 empty nodes.",
        ["Runs", "Script", "Server", "Script's CPU time for each run"],
        rows,
    )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--script"]:
        serve_workloads(int(sys.argv[2]))
    else:
        from benchmarks.measuring import select_parts

        print("## The monitor\n")
        for part in select_parts([measure_overhead, measure_memory]):
            part()
