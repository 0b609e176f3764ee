"""Processes and a Dask cluster, beside Dask's own schedulers and graphlib with a process pool.

Usage: python -m benchmarks.executors [measure_processes | measure_caching | ...]...
"""

import logging
import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from graphlib import TopologicalSorter
from multiprocessing import get_context
from queue import SimpleQueue
from statistics import median
from unittest.mock import patch

import thinkgraph as tg
from benchmarks.dags import shapes
from benchmarks.measuring import (
    call_in_new_process,
    get_peak_megabytes,
    measure_seconds,
    print_table,
    select_parts,
)

WORKERS = 2
SHAPES = {
    "200 chains of 20": [[index - 1] if index % 20 else [] for index in range(4000)],
    "2,000 side by side": [[] for _ in range(2000)],
    "Fan out to 1,000 and in": shapes.create_fan(1002),
    "Random, 10 layers of 100": shapes.create_random_layers(1000),
}


def add_modulo(index, *values):
    return (index + sum(values)) % 1009


def sum_squares(rounds):
    return sum(number * number for number in range(rounds))


def get_sinks(shape):
    return sorted(
        set(range(len(shape))) - {other for predecessors in shape for other in predecessors}
    )


def build_thinkgraph(shape, **options):
    graph, nodes, last = tg.Graph(), [], get_sinks(shape)
    for index, predecessors in enumerate(shape):
        nodes.append(graph.add(add_modulo, index, *[nodes[other] for other in predecessors]))

    def run():
        result = graph.run(**options)
        return [result[nodes[other]] for other in last]

    return run


def build_dask_processes(shape, pool, chunksize):
    from dask.multiprocessing import get

    # `get` fuses chains only in a graph of plain tuples.
    tasks = {
        f"n{index}": (add_modulo, index, *[f"n{other}" for other in predecessors])
        for index, predecessors in enumerate(shape)
    }
    keys = [f"n{other}" for other in get_sinks(shape)]
    return lambda: list(get(tasks, keys, pool=pool, chunksize=chunksize))


def build_graphlib(shape, pool):
    edges, last = dict(enumerate(shape)), get_sinks(shape)

    def run():
        sorter, values, finished = TopologicalSorter(edges), {}, SimpleQueue()
        sorter.prepare()
        while sorter.is_active():
            for index in sorter.get_ready():
                future = pool.submit(add_modulo, index, *[values[other] for other in shape[index]])
                future.add_done_callback(lambda done, index=index: finished.put((index, done)))
            index, done = finished.get()
            values[index] = done.result()
            sorter.done(index)
        return [values[other] for other in last]

    return run


def build_delayed(shape, client, fuse):
    import dask
    from dask._task_spec import fuse_linear_task_spec

    nodes, call = [], dask.delayed(add_modulo)
    for index, predecessors in enumerate(shape):
        nodes.append(call(index, *[nodes[other] for other in predecessors]))
    last = [nodes[other] for other in get_sinks(shape)]

    def run():
        if not fuse:
            return list(dask.compute(*last, scheduler=client))
        # The setting optimization.fuse.delayed makes this call, but fails on several outputs.
        tasks = {key: task for node in last for key, task in node.dask.items()}
        keys = [node.key for node in last]
        return client.get(fuse_linear_task_spec(tasks, keys), keys)

    return run


def compare_runners(runners, rounds, wait_until_idle=lambda: None):
    """The median seconds of each runner at its best setting. All must give the same values."""
    settings = [run for runs in runners for run in runs]
    seconds, expected = {run: [] for run in settings}, settings[0]()
    for run in settings:
        assert run() == expected
    for _ in range(rounds):
        for run in settings:
            wait_until_idle()
            seconds[run].append(measure_seconds(run))
    return [min(median(seconds[run]) for run in runs) for runs in runners]


def format_row(name, ours, *peers):
    print(name, file=sys.stderr)
    return [name, f"{ours * 1e3:.0f} ms", *[f"{t * 1e3:.0f} ms ({t / ours:.1f}×)" for t in peers]]


def create_process_pool():
    return ProcessPoolExecutor(WORKERS, mp_context=get_context("spawn"))


@contextmanager
def start_local_cluster():
    from distributed import Client

    with Client(
        n_workers=WORKERS,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        silence_logs=logging.ERROR,
        memory_limit=0,
    ) as client:
        yield client


def measure_cores():
    print("### Pure-Python nodes\n\n16 nodes of about 50 ms, with warm workers.\n")
    graph = tg.Graph()
    nodes = [graph.add(sum_squares, 10**6) for _ in range(16)]

    def runner(**options):
        return [lambda: graph.run(**options)[nodes[-1]]]

    with start_local_cluster() as client, create_process_pool() as pool:
        executors = [runner(executor="processes", workers=WORKERS), runner(executor=client)]
        bare = [lambda: list(pool.map(sum_squares, [10**6] * 16))[-1]]
        serial, *others = compare_runners([runner(workers=1), *executors, bare], rounds=5)
    cells = [f"{t * 1e3:.0f} ms ({serial / t:.2f}× faster)" for t in others]
    header = ["Serial", "Processes", "Cluster", "A bare pool's `map`"]
    print_table(header, [[f"{serial * 1e3:.0f} ms", *cells]])


def measure_processes():
    print(
        "### Small nodes on processes\n\nEvery pool is warm. Dask fuses chains, and has the best "
        "of the chunk sizes 6, 50 and 500. In brackets: how many times longer the peer takes.\n"
    )
    rows = []
    with create_process_pool() as pool:
        for name, shape in SHAPES.items():
            ours = [build_thinkgraph(shape, executor="processes", workers=WORKERS)]
            dask = [build_dask_processes(shape, pool, size) for size in (6, 50, 500)]
            rows.append(
                format_row(
                    name, *compare_runners([ours, dask, [build_graphlib(shape, pool)]], rounds=3)
                )
            )
    print_table(["Graph", "thinkgraph", "`dask.multiprocessing`", "graphlib and a pool"], rows)


def measure_cluster():
    print(
        "### Small nodes on a cluster\n\nThe same worker processes on loopback serve both. "
        "`dask.delayed` has the better of fusing and not fusing chains.\n"
    )
    rows = []
    with start_local_cluster() as client:

        def wait_until_idle():
            while client.cluster.scheduler.tasks:
                time.sleep(0.01)

        for name, shape in SHAPES.items():
            ours = [build_thinkgraph(shape, executor=client)]
            delayed = [build_delayed(shape, client, fuse) for fuse in (False, True)]
            rows.append(format_row(name, *compare_runners([ours, delayed], 3, wait_until_idle)))
    print_table(["Graph", "thinkgraph", "`dask.delayed`"], rows)


def transfer_gigabyte(on_cluster):
    """Two nodes make 0.5 GB each, side by side, and a third reads both."""
    import numpy as np

    def measure(executor):
        graph = tg.Graph()
        halves = [graph.add(np.ones, graph.input(name)) for name in "ab"]
        total = graph.add(lambda a, b: a.sum() + b.sum(), *halves)
        graph.run(inputs={"a": 1, "b": 1}, executor=executor)
        before, size = get_peak_megabytes(), 10**9 // 16
        start_time = time.perf_counter()
        assert graph.run(inputs={"a": size, "b": size}, executor=executor)[total] == 2 * size
        return [
            f"{time.perf_counter() - start_time:.2f} s",
            f"{get_peak_megabytes() - before:.0f} MB",
        ]

    if not on_cluster:
        return measure("processes")
    with start_local_cluster() as client:
        return measure(client)


def measure_transfer():
    print(f"### Passing 1 GB between nodes\n\n{transfer_gigabyte.__doc__}\n")
    rows = [
        [name, *call_in_new_process(transfer_gigabyte, name == "Cluster")]
        for name in ("Processes", "Cluster")
    ]
    print_table(["Executor", "Time", "Growth of the client's peak memory"], rows)


def measure_caching():
    import joblib
    import numpy as np

    print("### A hit in the cache\n\nOne cached node, beside `joblib.Memory`.\n")
    cases = {
        "A number in and out": (add_modulo, 1),
        "A list of 100,000 numbers in": (len, list(range(10**5))),
        "A 100 MB array in and out": (np.negative, np.ones(10**8 // 8)),
    }
    rows = []
    with (
        tempfile.TemporaryDirectory() as directory,
        patch.dict(os.environ, THINKGRAPH_CACHE=directory),
    ):
        peer = joblib.Memory(directory, verbose=0).cache(apply_function)
        for name, arguments in cases.items():
            graph = tg.Graph()
            graph.add(apply_function, *arguments, cache=True)
            runs = (graph.run, partial(peer, *arguments))
            ours, peer_seconds = (
                median(
                    [measure_seconds(run) for _ in range(30 if name == next(iter(cases)) else 8)][
                        1:
                    ]
                )
                for run in runs
            )
            rows.append(
                [
                    name,
                    f"{ours * 1e3:.2f} ms",
                    f"{peer_seconds * 1e3:.2f} ms ({peer_seconds / ours:.1f}×)",
                ]
            )
    print_table(["Call", "thinkgraph", "joblib"], rows)


def apply_function(fn, value):
    return fn(value)


def main():
    parts = select_parts(
        [measure_cores, measure_processes, measure_cluster, measure_transfer, measure_caching]
    )
    print(
        f"## Processes, clusters and the cache\n\n{WORKERS} workers on {os.cpu_count()} cores. "
        "Graphs are built beforehand, runners take turns, and times are medians.\n"
    )
    for part in parts:
        part()


if __name__ == "__main__":
    main()
