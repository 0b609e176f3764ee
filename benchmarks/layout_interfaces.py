"""Layouts through the commands and the service, and network files in and out.

Usage: python -m benchmarks.layout_interfaces [requests | clients | files]
"""

import http.client
import json
import os
import statistics
import subprocess
import sys
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import networkx as nx
import numpy as np
import psutil
import scipy.io
from scipy import sparse

from benchmarks.measuring import measure_seconds, select_parts
from tests.server_process import start_server
from thinkgraph.layout import Network, read_network, write_network

SMALL = {
    "nodes": [{"id": f"n{node}", "label": f"Node {node}"} for node in range(120)],
    "edges": [
        {"source": f"n{a}", "target": f"n{b}"} for a, b in nx.barabasi_albert_graph(120, 2, 0).edges
    ],
}
_SEEDS = count()
_OPENING = json.dumps(SMALL).removesuffix("}")


def build_uncached_request():
    return f'{_OPENING}, "seed": {next(_SEEDS)}}}\n'.encode()


def time_round_trip(send_request):
    times = sorted(
        [measure_seconds(send_request, build_uncached_request()) * 1000 for _ in range(1200)][200:]
    )
    return f"{statistics.median(times):.2f} ms | {times[989]:.2f} ms"


@contextmanager
def connect_client(server):
    connection = http.client.HTTPConnection(server.origin.removeprefix("http://"))

    def send_request(body):
        connection.request("POST", "/layout", body)
        response = connection.getresponse()
        if response.read() and response.status != 200:
            raise RuntimeError(f"the service answered {response.status}")

    yield send_request
    connection.close()


def requests():
    print("Round trips of 1,000 different requests: 120 nodes, 236 edges, `fr`, 80 iterations.\n")
    print("| Through | Median | 99th percentile |\n|---|---|---|")
    command = [sys.executable, "-m", "thinkgraph", "layout", "--stream"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as stream:

        def send_request(line):
            stream.stdin.write(line)
            stream.stdin.flush()
            if not stream.stdout.readline().startswith(b'{"nodes"'):
                raise RuntimeError("the stream gave no layout")

        print(f"| `layout --stream` | {time_round_trip(send_request)} |")
    with start_server("serve") as server, connect_client(server) as send_request:
        print(f"| `serve`, from Python's `http.client` | {time_round_trip(send_request)} |")

    def fresh(*command):
        subprocess.run(
            command, input=build_uncached_request(), stdout=subprocess.DEVNULL, check=True
        )

    engine = Path(sysconfig.get_path("scripts"), "layout_engine")
    pairs = [
        (
            measure_seconds(fresh, sys.executable, "-c", "import numpy"),
            measure_seconds(fresh, engine),
        )
        for _ in range(30)
    ]
    bare, ours = (1000 * statistics.median(times) for times in zip(*pairs, strict=True))
    print(
        f"\nA fresh `layout_engine` answers that request in {ours:.0f} ms, which is "
        f"{ours - bare:.0f} ms more than starting Python and importing NumPy (medians of 30).\n"
    )


def clients():
    print("50 clients at once send such requests to `serve`, 10,000 in each round.\n")
    print("| Round | Requests a second | Server's memory | Threads |\n|---|---|---|---|")
    with start_server("serve") as server, ThreadPoolExecutor(50) as pool:

        def ask_often(_):
            with connect_client(server) as send_request:
                for _ in range(200):
                    send_request(build_uncached_request())

        process = psutil.Process(server.process.pid)
        for number in (1, 2, 3):
            rate = 10_000 / measure_seconds(lambda: list(pool.map(ask_often, range(50))))
            memory = process.memory_info().rss / 2**20
            print(f"| {number} | {rate:,.0f} | {memory:.0f} MiB | {process.num_threads()} |")
    print()


def write_samples(directory, n):
    """The same random network in every format. Returns the seconds of our own writers."""
    pairs = np.unique(np.sort(np.random.default_rng(0).integers(n, size=(3 * n, 2))), axis=0)
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    rows = pairs.tolist()
    (directory / "g.edges").write_text("".join(f"{a} {b}\n" for a, b in rows))
    named = "".join(f"n{a},n{b},{a % 9 + 0.5}\n" for a, b in rows)
    (directory / "g.csv").write_text(f"source,target,weight\n{named}")
    (directory / "g.dot").write_text(
        "graph {\n" + "".join(f"n{a} -- n{b};\n" for a, b in rows) + "}"
    )
    lower = sparse.coo_array((np.ones(len(pairs)), pairs.T[::-1]), (n, n))
    scipy.io.mmwrite(directory / "g.mtx", lower, field="pattern", symmetry="symmetric")
    lines = (" ".join(str(other + 1) for other in row) for row in (lower + lower.T).tolil().rows)
    (directory / "g.graph").write_text(f"{n} {len(pairs)}\n" + "\n".join(lines))
    placed = Network(list(range(n)), pairs).with_positions(np.random.default_rng(0).random((n, 3)))
    names = ("g.json", "g.graphml", "g.gexf")
    return {name: measure_seconds(write_network, placed, directory / name) for name in names}


PEER_READERS = {
    "g.edges": lambda path: nx.read_edgelist(path, nodetype=int, data=False),
    "g.csv": lambda path: nx.read_weighted_edgelist(path, delimiter=",", comments="source"),
    "g.mtx": lambda path: nx.from_scipy_sparse_array(scipy.io.mmread(path, spmatrix=False)),
    "g.graph": None,
    "g.dot": None,
    "g.json": lambda path: nx.node_link_graph(
        json.loads(path.read_bytes()), multigraph=False, edges="links"
    ),
    "g.graphml": nx.read_graphml,
    "g.gexf": nx.read_gexf,
}


def files():
    print(
        "A random network with three edges a node. The CSV has named nodes and weights, and the "
        "files that we write have positions.\n\n"
        "| Format | Read 150,000 edges | NetworkX | Read 1,500,000 | Write 1,500,000 |\n"
        "|---|---|---|---|---|"
    )
    with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
        write_samples(Path(small), 50_000)
        writing = write_samples(Path(large), 500_000)
        for name, peer in PEER_READERS.items():
            print(name, file=sys.stderr)
            ours = min(measure_seconds(read_network, Path(small, name)) for _ in range(2))
            theirs = (
                f"{measure_seconds(peer, Path(small, name)) / ours:.1f}× as long" if peer else "–"
            )
            longer = measure_seconds(read_network, Path(large, name))
            written = f"{writing[name]:.1f} s" if name in writing else "–"
            print(f"| `{name[1:]}` | {ours:.2f} s | {theirs} | {longer:.1f} s | {written} |")


def main():
    print("## Layout commands, service and files\n")
    with tempfile.TemporaryDirectory() as cache:
        os.environ["THINKGRAPH_CACHE"] = cache
        for part in select_parts([requests, clients, files]):
            part()


if __name__ == "__main__":
    main()
