"""Every check and timing of the `cuda` back end. It needs a GPU, and exits with 1 if a check fails.

Usage: python -m benchmarks.gpu [PART...], with numpy, scipy, numba, cuda-bindings and pytest.
"""

import os
import re
import subprocess
import sys
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from benchmarks.measuring import format_duration, print_section, select_parts, time_call
from benchmarks.networks import generated
from benchmarks.networks.quality import QualityScorer
from thinkgraph.layout import backend_statuses, force_layout
from thinkgraph.layout.backends.choice import load_backend
from thinkgraph.layout.inputs import build_edge_list
from thinkgraph.layout.methods.fr import build_system
from thinkgraph.layout.options import count_usable_cores

REPOSITORY = Path(__file__).parents[1]
ROADS = Path(os.environ.get("THINKGRAPH_DATA", "data"), "graphs", "luxembourg.edges")
_TOOLKIT = re.compile(r"lib(cudart|nvrtc|nvJitLink|nvvm|cublas|curand|cusparse)\b")
_FIRST_LAYOUT = """
import sys, time, numpy as np
from thinkgraph.layout import force_layout
start_time = time.perf_counter()
force_layout(np.arange(2000).repeat(2)[1:-1].reshape(-1, 2) // [3, 1], backend=sys.argv[1])
print(time.perf_counter() - start_time)
"""


def run_checks():
    """Rows of (check, passed)."""
    if (maps := Path("/proc/self/maps")).exists():
        yield "no toolkit library is in memory", not _TOOLKIT.search(maps.read_text())
    for name, edges in [
        ("lattice", generated.generate_lattice(40, 40, 40)),
        ("tree", generated.generate_random_tree(50_000)),
        ("power-law network", generated.generate_power_law(50_000, 200_000)),
    ]:
        score = QualityScorer(edges, samples=50)
        first, second, cpu = (
            force_layout(edges, backend=b).positions for b in ("cuda", "cuda", "cpu")
        )
        yield f"a layout of a {name} repeats exactly", np.array_equal(first, second)
        gpu, cpu = score(first), score(cpu)
        is_close = gpu.stress <= 1.05 * cpu.stress and gpu.neighbourhood >= 0.95 * cpu.neighbourhood
        yield "its quality is within 5% of the CPU's", is_close
    # These options leave out the project's other fixtures, and what they import.
    directory = "tests/layout/library"
    pytest = [sys.executable, "-m", "pytest", "-q", f"--confcutdir={directory}", "-k", "cuda"]
    files = [f"{directory}/{name}.py" for name in ("backends/test_contract", "test_search")]
    finished = subprocess.run([*pytest, *files], cwd=REPOSITORY, stdout=sys.stderr)
    yield "the back ends' contract suite passes", finished.returncode == 0


def checks():
    results = list(run_checks())
    rows = ([check, "yes" if passed else "NO"] for check, passed in results)
    print_section("Checks", "Each must hold.", ["check", "holds"], rows)
    if not all(passed for _, passed in results):
        sys.exit(1)


def run_fr(workspace, system):
    workspace.randomize_points(system.extents, 0, 3)
    workspace.start_fr(system)(0, len(system.cooling))
    return workspace.read_points()


def run_plain_fr(workspace, system):
    workspace.randomize_points(system.extents, 0, 3)
    stream, rows = workspace.stream, workspace.graph.rows
    common = -(-rows.node_count // 128), 128, workspace.frames, rows.node_count
    with stream.device.make_current():
        caps = tuple(map(stream.upload, system))
        for iteration in range(len(system.cooling)):
            stream.launch("plain_repel", *common)
            stream.launch("plain_attract", *common, rows)
            stream.launch("plain_step", *common, caps, iteration)
    return workspace.read_points()


def measure_fr():
    backend = load_backend("cuda")
    backend.device.load_ptx((REPOSITORY / "benchmarks/networks/plain_fr.ptx").read_text())
    ratios = []
    for n in (120, 1000, 10_000, 100_000):
        edges = generated.generate_scale_free(n, 2)
        with closing(
            backend.open_workspace(build_edge_list(edges, n, None), 1, False)
        ) as workspace:
            system = build_system(workspace.components, 80)
            ours, plain = (
                time_call(partial(run, workspace, system), 3)[0] for run in (run_fr, run_plain_fr)
            )
        whole = time_call(partial(force_layout, edges, method="fr", backend="cuda"), 3)[0]
        ratios.append(plain / ours)
        times = map(format_duration, (ours, plain))
        yield [
            f"{n:,}",
            *times,
            f"{ratios[-1]:.1f}×",
            f"{80 * n * n / ours:.3g}",
            format_duration(whole),
        ]
    yield ["**geometric mean**", "", "", f"{geometric_mean(ratios):.1f}×", "", ""]


def fr():
    print_section(
        "`fr` against plain kernels",
        "80 iterations from the same rows on the device, with the download. The baseline has a "
        "thread for each node, blocks of 128 and no tiles.",
        ["nodes", "ours", "baseline", "faster", "pairs a second", "ours, from edges"],
        measure_fr(),
    )


def compare_backends(name, edges, method="auto"):
    lay_out = partial(force_layout, edges, method=method)
    repeats = 1 if len(edges) > 20_000_000 else 3
    gpu, cpu = (
        time_call(partial(lay_out, backend=b), 2 if b == "cuda" and repeats == 1 else repeats)[0]
        for b in ("cuda", "cpu")
    )
    choice = lay_out(iterations=0).backend
    return [
        name,
        f"{edges.max() + 1:,}",
        f"{len(edges):,}",
        format_duration(gpu),
        format_duration(cpu),
        choice,
    ]


def generate_large_networks():
    if ROADS.exists():
        yield "luxembourg", np.loadtxt(ROADS, dtype=int)
    yield "3-D lattice", generated.generate_lattice(100, 100, 100)
    yield "2-D lattice", generated.generate_lattice(1000, 1000)
    yield "power law", generated.generate_power_law(1_000_000, 10_000_000)
    yield "tree", generated.generate_random_tree(1_000_000)
    yield "star", generated.generate_star(999_999)
    yield "ring", generated.generate_ring(1_000_000)
    yield "3-D lattice", generated.generate_lattice(215, 215, 217)


_COMPARISON = ["network", "nodes", "edges", "cuda", "cpu", '`backend="auto"` picks']


def large():
    print_section(
        "`auto` against the CPU",
        "Shuffled edges in, positions out, with both back ends loaded.",
        _COMPARISON,
        (compare_backends(*network) for network in generate_large_networks()),
    )


def crossover():
    sides = {"fr": (5, 7, 8, 10, 22, 34), "auto": (10, 13, 17, 22, 47)}
    print_section(
        "Where the GPU overtakes the CPU",
        "3-D lattices, with both back ends loaded.",
        _COMPARISON,
        (
            compare_backends(f"`{method}`", generated.generate_lattice(side, side, side), method)
            for method in sides
            for side in sides[method]
        ),
    )

    def time_first_layout(name):
        return float(subprocess.check_output([sys.executable, "-c", _FIRST_LAYOUT, name]))

    print_section(
        "The first layout of a process",
        "2,000 nodes, with loading and the self-check, after the caches of compiled code exist.",
        ["back end", "time"],
        (
            [name, format_duration(min(time_first_layout(name) for _ in range(3)))]
            for name in ("cuda", "cpu")
        ),
    )


def main():
    status = backend_statuses()[0]
    print("## Layout on the GPU\n")
    if not status.available:
        print(f"Not measured: {status.reason}.")
        sys.exit(1)
    print(f"`python -m benchmarks.gpu` on {status.reason}, with {count_usable_cores()} cores.\n")
    for part in select_parts([checks, fr, crossover, large]):
        part()


if __name__ == "__main__":
    main()
