"""`force_layout` beside Graphviz's sfdp, igraph, s_gd2 and NetworKit.

Usage: python -m benchmarks.layout [sfdp] [specialists] [million] [cluster] [fr] [first]
    [--pictures FILE.png]

Real networks are added from THINKGRAPH_DATA/graphs/*.edges, where that is set.
"""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from scipy.spatial import KDTree

from benchmarks.measuring import format_duration, print_section, time_call
from benchmarks.networks import generated
from benchmarks.networks.quality import QualityScorer
from benchmarks.networks.sfdp import run_sfdp
from thinkgraph.layout import force_layout, warm_up


def load_networks(max_nodes=float("inf")):
    """The generated ones differ in size or seed from those that the constants were fitted on."""
    by_name = {}
    if directory := os.environ.get("THINKGRAPH_DATA"):
        for path in sorted(Path(directory, "graphs").glob("*.edges")):
            by_name[path.stem] = np.loadtxt(path, dtype=np.int64)
    by_name |= {
        "ternary tree": generated.generate_balanced_tree(3, 3280),
        "random tree": generated.generate_random_tree(5000, seed=11),
        "grid 70²": generated.generate_lattice(70, 70),
        "lattice 20³": generated.generate_lattice(20, 20, 20),
        "scale-free, 1 link": generated.generate_scale_free(4000, 1, seed=11),
        "scale-free, 3 links": generated.generate_scale_free(2800, 3, seed=11),
        "star": generated.generate_star(2999),
        "ring of 12 hubs": generated.generate_hubs(12, 300),
    }
    return {name: edges for name, edges in by_name.items() if 2000 <= edges.max() + 1 <= max_nodes}


def time_cpu_layout(edges, repeats=5, **options):
    seconds, layout = time_call(partial(force_layout, edges, backend="cpu", **options), repeats)
    return seconds, layout.positions


def compare_with_sfdp():
    def generate_rows():
        ratios = []
        for name, edges in load_networks().items():
            (ours, positions), (peer_seconds, peer), score = (
                time_cpu_layout(edges),
                run_sfdp(edges),
                QualityScorer(edges),
            )
            (stress, near), (peer_stress, peer_near) = score(positions), score(peer)
            ratios.append((peer_seconds / ours, stress / peer_stress, near / peer_near))
            yield [
                *(
                    name,
                    f"{len(positions):,}",
                    format_duration(ours),
                    format_duration(peer_seconds),
                ),
                f"{peer_seconds / ours:.0f}×",
                f"{stress:.4f} / {peer_stress:.4f}",
                f"{near:.3f} / {peer_near:.3f}",
            ]
        columns = list(zip(*ratios, strict=True))
        worst = min(columns[0]), max(columns[1]), min(columns[2])
        for name, (speed, stress, near) in [
            ("**geometric mean**", map(geometric_mean, columns)),
            ("**worst**", worst),
        ]:
            yield [name, "", "", "", f"{speed:.0f}×", f"{stress:.3f}×", f"{near:.2f}×"]

    print_section(
        "`auto` against sfdp",
        "Ours is the best of 5 calls, edges to positions. sfdp (`dim=3 dimen=3 overlap=true\n"
        "shape=point`) runs once, and only its layout is timed. Lower stress and a higher\n"
        "neighbourhood score are better; each is ours / sfdp's.",
        ["network", "nodes", "ours", "sfdp", "faster", "stress", "neighbourhood"],
        generate_rows(),
    )


def compare_with_specialists():
    def build_row(directory, index, name, edges):
        score, results = QualityScorer(edges), [time_cpu_layout(edges)]
        for path in (directory / f"{index}.{peer}.npz" for peer in ("s_gd2", "PivotMDS")):
            with np.load(path) as saved:
                results.append((float(saved["seconds"]), saved["positions"]))
        return [name, *(format_cell(score, *result) for result in results)]

    def format_cell(score, seconds, positions):
        return "{}, {:.3f}, {:.2f}".format(format_duration(seconds), *score(positions))

    selected = load_networks(max_nodes=5000)
    with tempfile.TemporaryDirectory() as directory:
        for index, edges in enumerate(selected.values()):
            np.save(Path(directory, f"{index}.npy"), edges)
        script = Path(__file__).with_name("networks") / "specialists.py"
        subprocess.run(["uv", "run", "--script", script, directory], stdout=sys.stderr, check=True)
        print_section(
            "Beside the best stress and the fastest",
            "Time, stress and neighbourhood. s_gd2 (its shortest paths included) keeps all pairs,\n"
            "so these have at most 5,000 nodes. NetworKit's PivotMDS has 50 pivots.",
            ["network", "ours", "s_gd2", "PivotMDS"],
            (
                build_row(Path(directory), index, *network)
                for index, network in enumerate(selected.items())
            ),
        )


def run_in_new_process(program, **environment):
    options = {"env": os.environ | environment, "cwd": Path(__file__).parents[1], "text": True}
    return map(float, subprocess.check_output([sys.executable, "-c", program], **options).split())


def measure_large_networks():
    program = """
from benchmarks.measuring import get_peak_megabytes
from benchmarks.layout import QualityScorer, generated, time_cpu_layout, warm_up
edges = generated.{}
warm_up()
seconds, positions = time_cpu_layout(edges, repeats=2)
peak = get_peak_megabytes()
print(len(positions), seconds, peak, QualityScorer(edges, samples=12)(positions).stress)
"""

    def generate_rows():
        for name, call in [
            *((f"lattice {s}³", f"generate_lattice({s}, {s}, {s})") for s in (47, 67, 100)),
            ("star", "generate_star(100_000)"),
            ("scale-free, 2 links", "generate_scale_free(1_000_000, 2)"),
        ]:
            n, seconds, peak, stress = run_in_new_process(program.format(call))
            yield [
                *(name, f"{n:,.0f}", format_duration(seconds), f"{seconds / n * 1e6:.1f}"),
                *(f"{peak:.0f} MB", f"{stress:.3f}"),
            ]
        seconds, _ = run_sfdp(generated.generate_lattice(30, 30, 30))
        yield [
            "sfdp, lattice 30³",
            "27,000",
            format_duration(seconds),
            f"{seconds / 0.027:.0f}",
            "",
            "",
        ]

    print_section(
        "Large networks",
        "Nodes and edges are shuffled. The best of 2 calls, in a new process whose peak memory is\n"
        "given. Stress is from 12 sampled nodes.",
        ["network", "nodes", "time", "µs a node", "memory", "stress"],
        generate_rows(),
    )


def compare_with_published_scores(directory):
    ratios = []
    for name, *published in list(csv.reader((directory / "t-fdp.csv").read_text().split()))[1:]:
        edges = np.loadtxt(directory / f"{name}.edges", dtype=np.int64)
        (seconds, positions), score = (
            time_cpu_layout(edges, 2, dim=2, method="cluster"),
            QualityScorer(edges),
        )
        ours = np.array([*score.compute_overlaps(positions), score(positions).stress])
        ratios.append(
            [*ours / np.array(published, float), seconds / time_cpu_layout(edges, 2, dim=2)[0]]
        )
        yield [
            name,
            f"{len(positions):,}",
            format_duration(seconds),
            *(f"{r:.2f}×" for r in ratios[-1]),
        ]
    yield [
        "**geometric mean**",
        "",
        "",
        *(f"{geometric_mean(r):.2f}×" for r in np.transpose(ratios)),
    ]


def compare_on_planted_communities():
    for count, size in [(50, 100), (200, 500), (1000, 1000)]:
        edges, row = generated.generate_planted_partition(count, size, seed=11), []
        for method in ("cluster", "auto"):
            seconds, positions = time_cpu_layout(edges, 1, dim=2, method=method)
            nodes = np.arange(0, len(positions), len(positions) // 5000)
            nearest = KDTree(positions).query(positions[nodes], k=11)[1][:, 1:]
            row += [
                f"{np.mean(nearest // size == nodes[:, None] // size):.2f}",
                format_duration(seconds),
            ]
        yield [f"{count:,} of {size:,}", *row]


def measure_cluster():
    if (directory := Path(os.environ.get("THINKGRAPH_DATA", ""), "published")).is_dir():
        print_section(
            "`cluster` against t-FDP",
            "In 2D, as ratios to the scores of Zhong et al. for t-FDP. Higher is better\n"
            "for the neighbourhoods. The constants were fitted on other networks.",
            ["network", "nodes", "time", "one hop", "two hops", "stress", "time over `auto`'s"],
            compare_with_published_scores(directory),
        )
    print_section(
        "`cluster` on planted communities",
        "In 2D, with a mean degree of 8 inside a community and 2 outside. Purity is the fraction\n"
        "of a node's 10 nearest points that are in its own community.",
        ["communities", "`cluster` purity", "time", "`auto` purity", "time"],
        compare_on_planted_communities(),
    )


def compare_with_igraph():
    import igraph

    def build_row(n):
        edges = generated.generate_scale_free(n, 2)
        peer = partial(igraph.Graph(edges.tolist()).layout_fruchterman_reingold, dim=3, niter=80)
        (ours, _), (peer_seconds, _) = (
            time_cpu_layout(edges, method="fr"),
            time_call(peer, 1 if n > 200 else 5),
        )
        pairs = f"{80 * n * n / ours / 1e9:.1f}"
        return [
            f"{n:,}",
            format_duration(ours),
            format_duration(peer_seconds),
            f"{peer_seconds / ours:.0f}×",
            pairs,
        ]

    print_section(
        "`fr` against igraph",
        "Exact Fruchterman-Reingold in 3D, 80 iterations, on scale-free networks.",
        ["nodes", "ours", "igraph", "faster", "10⁹ pairs a second"],
        map(build_row, (120, 2000, 5000)),
    )


def measure_first_calls():
    program = """
import time
from benchmarks.networks.generated import generate_lattice
edges, start_time = generate_lattice(50, 50), time.perf_counter()
from thinkgraph.layout import force_layout
force_layout(edges)
print(time.perf_counter() - start_time)
"""
    with tempfile.TemporaryDirectory() as cache:
        print_section(
            "First calls",
            "2,500 nodes in a new process, with the imports of thinkgraph and Numba.",
            ["case", "time"],
            (
                [case, format_duration(*run_in_new_process(program, NUMBA_CACHE_DIR=cache))]
                for case in ("first after install, compiling", "every later process")
            ),
        )


PARTS = {
    "sfdp": compare_with_sfdp,
    "specialists": compare_with_specialists,
    "million": measure_large_networks,
    "cluster": measure_cluster,
    "fr": compare_with_igraph,
    "first": measure_first_calls,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", type=PARTS.get, metavar="PART")
    parser.add_argument("--pictures", type=Path, help="only draw the layouts, to this PNG")
    arguments = parser.parse_args()
    if None in arguments.parts:
        parser.error(f"the parts are {', '.join(PARTS)}")
    if arguments.pictures:
        from benchmarks.networks.pictures import save_sheet

        drawings = {
            name: (edges, time_cpu_layout(edges, 1)[1]) for name, edges in load_networks().items()
        }
        save_sheet(arguments.pictures, drawings)
        return
    warm_up()
    print("## Layout\n\n`python -m benchmarks.layout`: the `cpu` back end in 3D, on", end=" ")
    print(f"{os.cpu_count()} cores.\n")
    for part in arguments.parts or PARTS.values():
        part()


if __name__ == "__main__":
    main()
