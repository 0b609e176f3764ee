"""The engine beside pycgraph, Dask's threaded scheduler, Hamilton and graphlib with a thread pool.

Usage: python -m benchmarks.engine [measure_cost | measure_features | ...]...

The recorded workflows come from the directory that THINKGRAPH_DATA names, if it is set.
"""

import asyncio
import gc
import hashlib
import os
import subprocess
import sys
import threading
import time
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median

import thinkgraph as tg
from benchmarks.dags import shapes
from benchmarks.dags.runners import PEERS, build_thinkgraph, do_nothing
from benchmarks.measuring import (
    call_in_new_process,
    get_peak_megabytes,
    measure_seconds,
    print_table,
    select_parts,
)


def measure_seconds_per_run(run, batches=5, batch_seconds=0.06):
    """The median over batches. A run that is slow by itself is repeated less."""
    once = measure_seconds(run)
    if once > 0.5:
        return once if once > 3 else min(once, measure_seconds(run))
    repeats = max(1, int(batch_seconds / min(once, measure_seconds(run))))

    def batch():
        for _ in range(repeats):
            run()

    return median(measure_seconds(batch) for _ in range(batches)) / repeats


def create_sleep_node(seconds):
    return lambda *values: time.sleep(seconds)


def measure_cost_per_node(build, shape):
    gc.collect()
    with build(shape) as run:
        return measure_seconds_per_run(run) / len(shape) * 1e6


def measure_cost():
    print("### Cost per node\n")
    print("Microseconds a node, for nodes that do nothing, built once and run repeatedly with")
    print("default settings. Values pass along every edge, except in pycgraph.\n")
    cases = {
        "chain of 32": shapes.create_chain(32),
        "fan of 32": shapes.create_fan(32),
        "diamond of 6": shapes.create_diamond(),
        "8 full layers of 8": shapes.create_full_layers(8, 8),
        "chain of 10,000": shapes.create_chain(10_000),
        "fan of 10,000": shapes.create_fan(10_000),
        "random layers of 10,000": shapes.create_random_layers(10_000),
    }
    rows, leads = [], []
    for name, shape in cases.items():
        print(name, file=sys.stderr)
        costs = [
            measure_cost_per_node(build, shape) for build in (build_thinkgraph, *PEERS.values())
        ]
        leads.append(min(costs[1:]) / costs[0])
        rows.append([name, *(f"{value:.2f}" for value in costs), f"**{leads[-1]:.1f}×**"])
    print_table(["Shape", "thinkgraph", *PEERS, "Lead over the best"], rows)
    print(f"The geometric mean of the lead is **{geometric_mean(leads):.1f}×**.\n")


def compare_interleaved(run, baseline, rounds=30):
    """Return the best time of `run` over that of `baseline`, timed in turns."""
    times = [(measure_seconds(run), measure_seconds(baseline)) for _ in range(rounds)]
    return min(pair[0] for pair in times) / min(pair[1] for pair in times)


async def compare_awaited(run, baseline, repeats):
    async def measure(function):
        start_time = time.perf_counter()
        for _ in range(repeats):
            await function()
        return time.perf_counter() - start_time

    times = [(await measure(run), await measure(baseline)) for _ in range(15)]
    return min(pair[0] for pair in times) / min(pair[1] for pair in times)


def build_graph(add_nodes):
    add_nodes(graph := tg.Graph())
    return graph


def build_chain(size, **middle_options):
    graph, node = tg.Graph(), None
    for index in range(size):
        node = graph.add(do_nothing, node, **(middle_options if index == size // 2 else {}))
    return graph


async def yield_once(value):
    await asyncio.sleep(0)
    return value


async def compare_coroutines(size):
    async def gather(count):
        await asyncio.gather(*map(yield_once, range(count)))

    items = build_graph(lambda graph: graph.map(yield_once, range(size)))
    rows = [
        [
            "`map` of coroutines",
            1.5,
            await compare_awaited(items.run_async, partial(gather, size), 1),
        ]
    ]
    joins = {
        "": None,
        ", then `gather`": tg.Graph.gather,
        ", then a plain function": lambda graph, nodes: graph.add(do_nothing, *nodes),
    }
    for suffix, join in joins.items():
        request = tg.Graph()
        value = request.input("value")
        nodes = [request.add(yield_once, value) for _ in range(3)]
        if join:
            join(request, nodes)
        run = partial(request.run_async, inputs={"value": 1})
        ratio = await compare_awaited(run, partial(gather, 3), 50)
        rows.append([f"a request of three coroutines{suffix}", "" if join else 3, ratio])
    return rows


def measure_features(size=3000):
    print("### Cost of features\n")
    print(f"Chains or maps of {size:,} nodes that do nothing, as multiples of a plain chain.")
    print("Coroutines yield to the loop once, and are multiples of `asyncio.gather`.")
    print("Each is the best of runs that alternate with the baseline.\n")
    plain, inner = build_chain(size), build_chain(1)

    def add_each(body, **options):
        return build_graph(lambda graph: [graph.add(body, **options) for _ in range(size)]).run

    cases = [
        ("one node has a timeout", 2, build_chain(size, timeout=60).run),
        ("the run has a timeout", 2, partial(plain.run, timeout=60)),
        ("a listener", 8, partial(plain.run, on_event=do_nothing)),
        ("`map`", 4, build_graph(lambda graph: graph.map(do_nothing, range(size))).run),
        ("`repeat`", 8, build_graph(lambda graph: graph.repeat(do_nothing, 0, times=size)).run),
        ("every node has a timeout", "", add_each(do_nothing, timeout=60)),
        ("every node is a nested graph", "", add_each(inner)),
    ]
    rows = [
        [name, target, compare_interleaved(run, plain.run, 30 if target else 5)]
        for name, target, run in cases
    ]
    rows += asyncio.run(compare_coroutines(size))
    print_table(
        ["Run", "Target", "Measured"],
        [[name, str(target), f"{ratio:.1f}"] for name, target, ratio in rows],
    )


def measure_first_run(unit):
    shape = [[], [0], [0], [1], [1], [4], [2, 3, 5]]
    with build_thinkgraph(
        shape, [create_sleep_node(unit * value) for value in (1, 1, 1, 3, 1, 2, 1)]
    ) as run:
        return measure_seconds(run) / unit


def measure_sudden_slowdown():
    sleep_seconds = 0

    def sibling(*values):
        if sleep_seconds:
            time.sleep(sleep_seconds)

    with build_thinkgraph(shapes.create_fan(6), [do_nothing, *[sibling] * 4, do_nothing]) as run:
        for _ in range(1000):
            run()
        sleep_seconds = 0.1
        return measure_seconds(run)


def measure_speedup(work):
    with build_thinkgraph([[]] * 64, [work] * 64) as run:
        serial = min(measure_seconds(partial(run, workers=1)) for _ in range(3))
        return serial / min(measure_seconds(run) for _ in range(3))


def measure_parallelism():
    print("### Parallelism\n")
    data, cores = bytes(8_000_000), f"{os.cpu_count()}×"
    units = median(call_in_new_process(measure_first_run, 0.1) for _ in range(3))
    sudden = median(measure_sudden_slowdown() for _ in range(5))
    hashing = measure_speedup(lambda: hashlib.sha256(data).digest())
    rows = [
        ["7 uneven nodes, first run of a new process (by layers: 8)", "6", f"{units:.2f} units"],
        ["4 siblings that sleep 100 ms after 1,000 instant runs", "100", f"{sudden * 1e3:.0f} ms"],
        ["64 nodes that release the GIL, against one worker", cores, f"{hashing:.2f}×"],
    ]
    if not getattr(sys, "_is_gil_enabled", lambda: True)():
        pure = measure_speedup(lambda: sum(number * number for number in range(200_000)))
        rows.append(["64 pure-Python nodes, with no GIL", cores, f"{pure:.2f}×"])
    print_table(["Case", "Ideal", "Measured"], rows)


def measure_schedules(workers=8, duration=1.5):
    print("### Schedules\n")
    print(f"Tasks replayed as sleeps on {workers} workers, scaled to about {duration} s. Times are")
    print("multiples of a simulated longest-path-first schedule with no overhead.\n")
    directory = Path(os.environ.get("THINKGRAPH_DATA", "no data"), "workflows")
    cases = {path.stem: shapes.read_workflow(path) for path in sorted(directory.glob("*.json"))}
    cases |= {
        f"skewed random {seed}": shapes.create_skewed_workflow(150, seed) for seed in (1, 2, 3)
    }
    rows, peer_names = [], [name for name in ("pycgraph", "Dask") if name in PEERS]
    for name, (shape, seconds) in cases.items():
        print(name, file=sys.stderr)
        ideal, bound = shapes.simulate_longest_path_first(shape, seconds, workers)
        seconds = [value * duration / ideal for value in seconds]
        work = [create_sleep_node(value) for value in seconds]
        with build_thinkgraph(shape, work, workers, costs=seconds) as run:
            times = [measure_seconds(run)]
        with build_thinkgraph(shape, work, workers) as run:
            times += reversed([measure_seconds(run), measure_seconds(run)])
        for peer in map(PEERS.get, peer_names):
            with peer(shape, work, workers) as run:
                times.append(measure_seconds(run))
            del run
        ratios = [f"{value / duration:.3f}" for value in times]
        rows.append([name, str(len(shape)), f"{bound / ideal:.3f}", *ratios])
    ours = ["thinkgraph with `cost`", "second run, no `cost`", "first run, no `cost`"]
    print_table(["Graph", "Tasks", "Lower bound", *ours, *peer_names], rows)


def build_and_run(name, size):
    build = PEERS.get(name, build_thinkgraph)
    with build(shapes.create_diamond()) as run:  # Imports are not part of it.
        run()
    shape = shapes.create_random_layers(size)
    start_time = time.perf_counter()
    with build(shape) as run:
        run()
        return time.perf_counter() - start_time, get_peak_megabytes()


def measure_import_milliseconds(statement):
    code = f"import time; t = time.perf_counter(); {statement}; print(time.perf_counter() - t)"
    command = [sys.executable, "-c", code]
    return 1e3 * median(float(subprocess.check_output(command)) for _ in range(9))


def measure_scale():
    print("### Scale\n")
    print("Random layers with data edges, built and run once in a new process: the best of three.")
    print("Memory includes the benchmark's own list of edges.\n")
    cases = [("thinkgraph", 10**5), ("graphlib", 10**5), ("thinkgraph", 10**6)]
    rows, ours = [], None
    for name, size in cases:
        print(name, size, file=sys.stderr)
        seconds, megabytes = min(call_in_new_process(build_and_run, name, size) for _ in range(3))
        ours = ours or seconds
        rows.append(
            [name, f"{size:,}", f"{seconds:.2f}", f"{seconds / ours:.1f}×", f"{megabytes:.0f}"]
        )
    print_table(["", "Nodes", "Seconds", "Against the first row", "Peak MB"], rows)
    bare, whole = map(
        measure_import_milliseconds, ["import thinkgraph", "from thinkgraph import Graph"]
    )
    print(f"`import thinkgraph` takes {bare:.1f} ms, and with the engine loaded {whole:.0f} ms.\n")


def measure_many_runs(has_timeouts, runs):
    graph = tg.Graph()
    options = {"retries": 2, "timeout": 30} if has_timeouts else {}
    request = graph.input("request")
    parts = [graph.add(do_nothing, request, **options) for _ in range(3)]
    graph.add(do_nothing, *parts)

    def serve(count):
        for number in range(count):
            graph.run(inputs={"request": number})
        return f"{get_peak_megabytes():.1f} MB, {threading.active_count()} threads"

    start_time = time.perf_counter()
    early, late = serve(runs // 10), serve(runs - runs // 10)
    return [f"{runs:,}", f"{(time.perf_counter() - start_time) / runs * 1e6:.0f}", early, late]


def measure_service():
    print("### One run a request\n")
    rows = [
        ["4 plain nodes", *call_in_new_process(measure_many_runs, False, 1_000_000)],
        [
            "3 of them with a timeout and retries",
            *call_in_new_process(measure_many_runs, True, 100_000),
        ],
    ]
    print_table(["Graph", "Runs", "µs a run", "After a tenth", "At the end"], rows)


def main():
    parts = select_parts(
        [
            measure_cost,
            measure_features,
            measure_parallelism,
            measure_schedules,
            measure_scale,
            measure_service,
        ]
    )
    print(f"## Engine\n\nPython {sys.version.split()[0]} on {os.cpu_count()} cores.\n")
    for part in parts:
        part()


if __name__ == "__main__":
    main()
