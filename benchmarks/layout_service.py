"""The layout service under load, and the memory of a request.

Usage: python -m benchmarks.layout_service [latency|memory]
"""

import http.client
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter, sleep

from tests.server_process import start_server

# Linux only. It prints the growth of the peak resident memory over the request's size.
MEMORY_SCRIPT = """
import gc, re, sys
from pathlib import Path
from thinkgraph.layout.request import LayoutRequest

def get_peak():
    return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1])

edges = [[node, node // 2] for node in range(3000)]
for method in (b"auto", b"fr"):
    LayoutRequest(b'{"method": "%s", "edges": %a, "iterations": 1}' % (method, edges)).answer()
gc.disable()
before = get_peak()
body = Path(sys.argv[1]).read_bytes()
LayoutRequest(body).answer()
print((get_peak() - before) / len(body))
"""


def serialize_request(**fields):
    return json.dumps(fields, separators=(",", ":")).encode()


def build_tree(node_count):
    return [[node, node // 2] for node in range(1, node_count)]


def measure_latency():
    print(
        "## The layout service under load\n\nMilliseconds for a reply while twelve layouts of "
        "minutes each, small and large, fill every worker (30 requests each).\n\n"
        "| Request | Median | Slowest |\n|---|---|---|"
    )
    cached = serialize_request(edges=build_tree(5000), method="auto")
    cases = {
        "cached, 5,000 nodes": lambda seed: cached,
        "new, 30 nodes": lambda seed: serialize_request(edges=build_tree(30), seed=seed),
        "new, 300 nodes": lambda seed: serialize_request(edges=build_tree(300), seed=seed),
    }
    with (
        tempfile.TemporaryDirectory() as directory,
        start_server("serve", env=os.environ | {"THINKGRAPH_CACHE": directory}) as server,
    ):

        def send_request(body):
            connection = http.client.HTTPConnection(server.origin[7:], timeout=120)
            connection.request("POST", "/layout", body)
            return connection

        def time_request(body):
            start_time = perf_counter()
            response = send_request(body).getresponse()
            response.read()
            assert response.status == 200
            return 1000 * (perf_counter() - start_time)

        time_request(cached)
        loads = [
            send_request(
                serialize_request(
                    edges=build_tree(count), method=method, iterations=10_000, seed=seed
                )
            )
            for seed in range(4)
            for count, method in ((15_000, "fr"), (40_000, "cluster"), (200_000, "auto"))
        ]
        sleep(1)
        for name, build_body in cases.items():
            times = [time_request(build_body(seed)) for seed in range(30)]
            print(f"| {name} | {statistics.median(times):.1f} | {max(times):.1f} |", flush=True)
        for connection in loads:
            connection.close()


def measure_memory(count=300_000):
    print(
        "\n## The memory of a layout request\n\nThe peak over the request's size, from reading it "
        f"to its reply, for {count:,} nodes in JSON without spaces, by default with `auto`.\n\n"
        "| Request | MiB | Ratio |\n|---|---|---|"
    )
    tree, pairs = build_tree(count), [[node, node + 1] for node in range(0, count, 2)]
    cases = {
        "integer ids, no edges": {"nodes": list(range(count))},
        "text ids, no edges": {"nodes": [f"{node:x}" for node in range(count)]},
        "node objects, no edges": {"nodes": [{"id": node} for node in range(count)]},
        "tree as pairs": {"edges": tree},
        "tree as weighted triples": {"edges": [[*edge, 1 + edge[0] % 3] for edge in tree]},
        "tree as objects": {"edges": [{"source": a, "target": b} for a, b in tree]},
        "components of two": {"edges": pairs},
        "components of two, fr": {"edges": pairs, "method": "fr"},
        "tree as pairs, cluster": {"edges": tree, "method": "cluster"},
    }
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "request.json"
        for name, fields in cases.items():
            size = path.write_bytes(
                serialize_request(**{"method": "auto", "iterations": 2} | fields)
            )
            ratio = float(subprocess.check_output([sys.executable, "-c", MEMORY_SCRIPT, path]))
            print(f"| {name} | {size / 2**20:.1f} | {ratio:.1f} |", flush=True)


if __name__ == "__main__":
    if "memory" not in sys.argv[1:]:
        measure_latency()
    if "latency" not in sys.argv[1:]:
        measure_memory()
