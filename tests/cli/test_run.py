import json
import os
import signal
import subprocess
import sys
from functools import partial

import pytest

from tests.flows.building import (
    make_arithmetic_nodes,
    make_copying_nodes,
    make_node,
    make_scoring_nodes,
    save_blocks,
    save_flow,
)


def parse_nodes(process, status=0):
    assert process.returncode == status, process.stderr
    return json.loads(process.stdout)["nodes"]


@pytest.mark.parametrize(
    ("file", "target", "metric", "minimum"),
    [
        ("penguins.csv", "species", "accuracy", 0.97),
        ("titanic.csv", "Survived", "accuracy", 0.79),
        # Duplicate rows stay in one fold. Shuffled, they would raise this to 0.46.
        ("winequality-red.csv", "quality", "r2", 0.37),
    ],
)
def test_three_nodes_score_real_data(cli, tmp_path, real_data, file, target, metric, minimum):
    flow = save_flow(tmp_path, *make_scoring_nodes(real_data / "tables" / file, target))
    first, second = (parse_nodes(cli("run", flow, "--json")) for _ in range(2))
    assert first["score"]["outputs"]["scores"][metric] >= minimum
    assert second["score"]["outputs"] == first["score"]["outputs"]
    assert {report["state"] for report in second.values()} == {"cached"}


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_full_disk_names_the_file_and_keeps_the_old_one(cli, tmp_path, name):
    resource = pytest.importorskip("resource")
    (tmp_path / "in.csv").write_text("n\n" + "".join(f"{n**5}\n" for n in range(2000)))
    (tmp_path / name).write_text("old")
    flow = save_flow(tmp_path, *make_copying_nodes(copy=name))
    limit_file_size = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (100, 100))
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    nodes = parse_nodes(
        cli("run", flow, "--json", preexec_fn=limit_file_size, env=environment), status=1
    )
    assert nodes["copy"]["error"].startswith(f"cannot write {tmp_path / name}: File too large")
    assert (tmp_path / name).read_text() == "old"
    assert parse_nodes(cli("run", flow, "--json"))["data"]["state"] == "done"


def test_set_changes_a_param_and_no_cache_stores_nothing(cli, tmp_path, cache_directory):
    flow = save_flow(tmp_path, *make_arithmetic_nodes())
    nodes = parse_nodes(
        cli("run", flow, "--json", "--set", "two.value=1", "--no-cache", "--workers", 1)
    )
    assert nodes["product"]["outputs"] == {"value": 12}
    assert not list(cache_directory.iterdir())


def test_a_path_from_set_may_be_anywhere(cli, tmp_path):
    (tmp_path / "flows").mkdir()
    (tmp_path / "mine.csv").write_text("a\n1\n")
    flow, copy = save_flow(tmp_path / "flows", *make_copying_nodes()), tmp_path / "copy.csv"
    overrides = ["--set", "data.path=mine.csv", "--set", f"copy.path={copy}"]
    parse_nodes(cli("run", flow, "--json", *overrides, cwd=tmp_path))
    assert copy.exists()
    (tmp_path / "flows" / "mine.csv").write_text("a\n2\n")
    assert "could be" in cli("run", flow, *overrides, cwd=tmp_path).stderr


def test_an_invalid_flow_exits_2_with_every_problem_before_anything_runs(cli, tmp_path):
    (tmp_path / "in.csv").write_text("a\n1\n")
    process = cli(
        "run",
        save_flow(tmp_path, *make_copying_nodes(), make_node("a", "ad"), make_node("b", "number")),
        "--json",
    )
    states = [report["state"] for report in parse_nodes(process, 2).values()]
    assert states == ["skipped", "skipped", "failed", "failed"]
    assert [line[:9] for line in process.stderr.splitlines()] == ["error: a:", "error: b:"]
    assert not (tmp_path / "out.csv").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.flow.json"], "cannot read missing.flow.json"),
        (["test.flow.json", "--set", "tow.value=1"], 'Did you mean "two"'),
        (["test.flow.json", "--set", "two.value"], "NODE.PARAM=VALUE"),
        (["test.flow.json", "--set", "two.value=many"], 'must be a number, not "many"'),
        (["test.flow.json", "--trace", "test.flow.json"], "is a flow"),
    ],
)
def test_bad_usage_exits_2_with_the_cause(cli, tmp_path, arguments, cause):
    save_flow(tmp_path, *make_arithmetic_nodes())
    process = cli("run", *arguments, cwd=tmp_path)
    assert (process.returncode, process.stdout) == (2, "")
    assert cause in process.stderr
    assert "Traceback" not in process.stderr


def test_a_failed_node_exits_1_and_other_branches_finish(cli, tmp_path):
    process = cli(
        "run", save_flow(tmp_path, *make_copying_nodes(), *make_arithmetic_nodes()), "--json"
    )
    nodes = parse_nodes(process, 1)
    assert [nodes[name]["state"] for name in ("data", "copy", "product")] == [
        "failed",
        "skipped",
        "done",
    ]
    assert "in.csv" in nodes["data"]["error"]
    assert "Traceback" not in process.stderr


def test_a_users_error_shows_only_their_frames_and_output_does_not_corrupt_json(cli, tmp_path):
    source = """
        import os

        @block
        def print_and_divide() -> Number:
            print("hello")
            os.write(1, b"from native code")
            return 1 / 0
        """
    flow = save_flow(tmp_path, make_node("a", "print_and_divide"))
    process = cli("run", flow, "--json", "--blocks", save_blocks(tmp_path, source))
    assert parse_nodes(process, 1)["a"]["error"] == "ZeroDivisionError: division by zero"
    assert "a | hello" in process.stderr
    assert process.stderr.count('  File "') == process.stderr.count('mine.py", line') == 1


def test_results_are_readable_and_cells_stay_text(cli, tmp_path):
    (tmp_path / "in.csv").write_text("name,size\n[red]x\x1b[2J,1.5\nŁódź,2\n", encoding="utf-8")
    flow = save_flow(tmp_path, make_copying_nodes()[0])
    for state in ("done", "cached"):
        output = cli("run", flow).stdout
        assert all(text in output for text in (state, "2 rows × 2 columns", "[red]x", "Łódź"))
        assert "\x1b" not in output


def test_code_beside_a_flow_is_not_run(cli, tmp_path):
    for name in ("polars.py", "sitecustomize.py", "blocks.py", "json.py"):
        (tmp_path / name).write_text("raise SystemExit(9)")
    assert cli("run", save_flow(tmp_path, *make_arithmetic_nodes())).returncode == 0


def test_a_trace_has_a_span_for_each_node_that_ran(cli, tmp_path):
    cli("run", save_flow(tmp_path, *make_arithmetic_nodes()), "--trace", tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert {e["name"] for e in events if e["ph"] == "X"} == {"two", "three", "sum", "product"}


@pytest.mark.parametrize("workers", [1, 4])
def test_ctrl_c_ends_a_run_and_the_next_resumes_from_the_cache(cli, tmp_path, workers):
    source = """
        import os, time

        @block
        def slow(a: Number) -> Number:
            print("started")
            while "BLOCK_FOREVER" in os.environ:
                time.sleep(0.1)
            return a
        """
    flow = save_flow(
        tmp_path, make_arithmetic_nodes()[0], make_node("slow", "slow", {"a": "two.value"})
    )
    arguments = ["run", flow, "--json", "--blocks", save_blocks(tmp_path, source)]
    command = [
        "env",
        "BLOCK_FOREVER=1",
        sys.executable,
        "-m",
        "thinkgraph",
        *arguments,
        f"--workers={workers}",
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if "started" in line)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 130
    assert [report["state"] for report in parse_nodes(cli(*arguments)).values()] == [
        "cached",
        "done",
    ]


def test_a_cached_run_loads_no_learning_library(cli, tmp_path):
    flow = save_flow(tmp_path, make_node("model", "gradient_boosting"))
    cli("run", flow)
    command = [sys.executable, "-X", "importtime", "-m", "thinkgraph", "run", flow]
    log = subprocess.run(command, capture_output=True, text=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "polars" in loaded
    assert not loaded & {"sklearn", "scipy", "lightgbm", "numba", "networkx", "torch", "fastapi"}
