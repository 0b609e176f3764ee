"""From CSV files to a score, beside Orange 3 and a pandas and scikit-learn script.

Usage: python -m benchmarks.flows [large | signals | small | steps | validation | accuracy]

The peers run in an environment of their own, which uv makes in thinkgraph's cache directory. Peak
memory comes from wait4, so this needs Linux or macOS.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.measuring import print_table, select_parts
from thinkgraph.engine.cache.store import get_cache_directory

PARTS_DIRECTORY = Path(__file__).with_name("flow_parts")
PEER_PACKAGES = ("orange3", "PyQt5", "xgboost-cpu; sys_platform == 'linux'", "pyarrow")
PEER_SCRIPTS = {"Orange 3": "with_orange.py", "pandas and scikit-learn": "with_pandas.py"}
SETTINGS = [
    (5, 0.7),
    (10, 0.6),
    (20, 0.5),
    (30, 0.4),
    (45, 0.3),
    (70, 0.25),
    (100, 0.2),
    (200, 0.15),
]
"""Tree counts and learning rates, in order of time, for trees of up to 63 or 64 leaves."""
AUC_TOLERANCE = 0.0002


class Run(NamedTuple):
    seconds: float
    megabytes: float
    auc: float


def build_flow(settings):
    params = dict(zip(("trees", "learning_rate"), settings, strict=False))
    params |= {"leaves": 63} if settings else {}
    train_inputs = {"table": "rows.table", "learner": "learner.learner"}
    score_inputs = {"model": "train.model", "table": "test.table"}
    nodes = [
        {"id": "rows", "block": "read_table", "params": {"path": "train.csv"}},
        {"id": "test", "block": "read_table", "params": {"path": "test.csv"}},
        {"id": "learner", "block": "gradient_boosting", "params": params},
        {"id": "train", "block": "train", "params": {"target": "target"}, "inputs": train_inputs},
        {"id": "score", "block": "evaluate", "inputs": score_inputs},
    ]
    return {"format": 1, "nodes": nodes}


def measure_process(directory, *command):
    """Run a whole process, which prints its AUC or, if it is thinkgraph, its report."""
    environment = {**os.environ, "THINKGRAPH_CACHE": str(directory / "cache")}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    start = time.perf_counter()
    with subprocess.Popen(command, cwd=directory, env=environment, stdout=subprocess.PIPE) as child:
        printed = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        sys.exit(f"failed: {command}")
    value = json.loads(printed)
    auc = value if isinstance(value, float) else value["nodes"]["score"]["outputs"]["scores"]["auc"]
    return Run(seconds, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 976.6), auc)


def install_peers():
    """Return the interpreter of the peers' environment."""
    home = get_cache_directory() / "benchmarks" / "orange"
    if not (marker := home / "installed").exists():
        subprocess.run(
            ["uv", "venv", "-q", "--clear", "--python", sys.executable, home], check=True
        )
        install = ["uv", "pip", "install", "-q", "--compile-bytecode", "--python", home]
        xgboost = [] if sys.platform == "linux" else ["xgboost"]
        subprocess.run([*install, *PEER_PACKAGES, *xgboost], check=True)
        marker.touch()
    return home / "bin" / "python"


def run_route(directory, route, settings=()):
    """Run thinkgraph or a peer, with a tree count and a learning rate, or else its defaults."""
    if route in PEER_SCRIPTS:
        command = [install_peers(), "-W", "ignore", PARTS_DIRECTORY / PEER_SCRIPTS[route]]
        return measure_process(directory, *command, *map(str, settings))
    if "cached" not in route:
        shutil.rmtree(directory / "cache", ignore_errors=True)
    (directory / "boost.flow.json").write_text(json.dumps(build_flow(settings)))
    command = [sys.executable, "-m", "thinkgraph", "run", "boost.flow.json", "--json"]
    return measure_process(directory, *command)


def print_defaults(directory, row_count, signal, repeats):
    """Write the table, print the fastest run of each route's defaults, and return those runs."""
    # Another process makes the table, since a child's peak memory starts from its parent's.
    generate = [sys.executable, PARTS_DIRECTORY / "mixed_table.py", str(row_count), signal]
    subprocess.run(generate, check=True, cwd=directory)
    routes = ["thinkgraph", "thinkgraph, cached", *PEER_SCRIPTS]
    rounds = [{route: run_route(directory, route) for route in routes} for _ in range(repeats)]
    runs = {route: min(each[route] for each in rounds) for route in routes}
    rows = [[n, f"{r.seconds:.2f}", f"{r.auc:.4f}", f"{r.megabytes:.0f}"] for n, r in runs.items()]
    print_table(["Route, with its defaults", "Seconds", "AUC", "Peak MB"], rows)
    return runs


def print_equal_error(directory, defaults):
    """Print each route's least time to reach the AUC of each peer's defaults."""
    targets = {peer: defaults[peer].auc - AUC_TOLERANCE for peer in PEER_SCRIPTS}
    runs = {route: {"defaults": defaults[route]} for route in ("thinkgraph", *PEER_SCRIPTS)}
    for settings in SETTINGS:
        for route, by_label in runs.items():
            trials = (run for label, run in by_label.items() if label != "defaults")
            if max((run.auc for run in trials), default=0) < max(targets.values()):
                by_label[f"{settings[0]} trees"] = run_route(directory, route, settings)
    rows = []
    for peer, target in targets.items():
        fastest = [
            min(
                ((run.seconds, label) for label, run in each.items() if run.auc >= target),
                default=None,
            )
            for each in runs.values()
        ]
        cells = (_format_time(each, fastest[0]) for each in fastest)
        rows.append([f"{defaults[peer].auc:.4f}, of {peer}", *cells])
    print_table(["Time to the AUC", *runs], rows)


def _format_time(fastest, reference):
    if fastest is None:
        return "not reached"
    ratio = f", {fastest[0] / reference[0]:.2f}×" if reference not in (None, fastest) else ""
    return f"{fastest[0]:.2f} s ({fastest[1]}){ratio}"


def large(directory):
    print(
        "Read, boost and evaluate 1,000,000 rows of 20 mixed columns, of which a second file holds "
        "20% as test rows. Times are of whole processes; thinkgraph starts from an empty cache and "
        "fills it. Orange takes its fastest route: pandas with pyarrow to read, categories as "
        "codes, and XGBoost. The script reads with pyarrow and fits "
        "`HistGradientBoostingClassifier`. For the time to equal error, every route tries the same "
        f"tree counts and learning rates, {SETTINGS}, until its AUC is within {AUC_TOLERANCE}. "
        "The defaults are the best of 2 runs.\n"
    )
    print_equal_error(directory, print_defaults(directory, 1_000_000, "mixed", repeats=2))


def signals(directory):
    for signal, cause in ("additive", "many small effects"), ("interacting", "interactions"):
        print(f"The same on 100,000 rows, where the target comes from {cause}:\n")
        print_equal_error(directory, print_defaults(directory, 100_000, signal, repeats=1))


def small(directory):
    print("The same on 1,000 rows, best of 3:\n")
    print_defaults(directory, 1000, "mixed", repeats=3)


def steps(_):
    subprocess.run([sys.executable, "-m", "benchmarks.flow_parts.steps"], check=True)


def validation(_):
    subprocess.run([sys.executable, "-m", "benchmarks.flow_parts.validation"], check=True)


def accuracy(_):
    subprocess.run([sys.executable, "-m", "benchmarks.flow_parts.accuracy"], check=True)


def main():
    parts = select_parts([large, signals, small, steps, validation, accuracy])
    print("## From a CSV to a score\n", flush=True)
    for part in parts:
        with TemporaryDirectory() as directory:
            part(Path(directory))


if __name__ == "__main__":
    main()
