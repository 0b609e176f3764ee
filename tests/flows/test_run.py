import os
import sys
import time
from contextvars import Context

import pytest

from tests.flows.building import (
    make_arithmetic_nodes,
    make_copying_nodes,
    make_node,
    save_blocks,
    save_flow,
)
from thinkgraph.flows import FlowError, run_flow
from thinkgraph.flows.cache import ResultCache
from thinkgraph.flows.loading import load_flow
from thinkgraph.flows.printing import capture_stdout
from thinkgraph.flows.run import FlowRun


def run_nodes(directory, *nodes, blocks=(), **options):
    plan, registry = load_flow(save_flow(directory, *nodes), {}, blocks)
    try:
        return FlowRun(plan, ResultCache(), **options).run()
    finally:
        registry.unload_user_modules()


def run_for_states(directory, *nodes, **options):
    return [report.state for report in run_nodes(directory, *nodes, **options).values()]


def test_run_flow_returns_the_values_of_the_sink_nodes(tmp_path):
    path = save_flow(tmp_path, *make_arithmetic_nodes())
    assert run_flow(path) == run_flow(path) == {"product.value": 15}
    assert run_flow(path, params={"two.value": 7}, outputs=["sum"]) == {"sum.value": 10}


def test_run_flow_raises_an_error_that_names_the_failed_node(tmp_path):
    with pytest.raises(FlowError, match=r'data: there is no file "in\.csv"'):
        run_flow(save_flow(tmp_path, *make_copying_nodes()))


def test_only_what_changed_runs_again(tmp_path):
    nodes = make_arithmetic_nodes()
    assert run_for_states(tmp_path, *nodes) == ["done"] * 4
    assert run_for_states(tmp_path, *nodes) == ["cached"] * 4
    nodes[0]["params"]["value"] = 20
    assert run_for_states(tmp_path, *nodes) == ["done", "cached", "done", "done"]


def test_targets_run_only_what_they_need(tmp_path):
    assert list(run_nodes(tmp_path, *make_arithmetic_nodes(), targets=["sum"])) == [
        "two",
        "three",
        "sum",
    ]


@pytest.mark.parametrize("rows", [1, 600_000])
def test_editing_a_file_in_place_invalidates_even_with_its_size_and_time_kept(
    tmp_path, monkeypatch, rows
):
    source = tmp_path / "in.csv"
    source.write_text("a\n" + "1\n" * rows)
    status = source.stat()
    future_time = time.time_ns() + 10**10
    monkeypatch.setattr(time, "time_ns", lambda: future_time)
    run_nodes(tmp_path, *make_copying_nodes())
    source.write_text("a\n" + "2\n" * rows)
    os.utime(source, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert run_for_states(tmp_path, *make_copying_nodes()) == ["done", "done"]
    assert (tmp_path / "out.csv").read_text(encoding="utf-8-sig").split()[1] == "2"


@pytest.mark.parametrize("corrupt", [os.remove, lambda path: path.write_text("other")])
def test_a_changed_or_deleted_output_file_is_written_again(tmp_path, corrupt):
    (tmp_path / "in.csv").write_text("a\n1\n")
    nodes, copy = make_copying_nodes(copy="new/out.csv"), tmp_path / "new" / "out.csv"
    run_nodes(tmp_path, *nodes)
    written = copy.read_bytes()
    assert run_for_states(tmp_path, *nodes) == ["cached", "cached"]
    corrupt(copy)
    assert run_for_states(tmp_path, *nodes) == ["cached", "done"]
    assert copy.read_bytes() == written


@pytest.mark.parametrize("pattern", ["*.pickle", "*.arrow", "index.json"])
@pytest.mark.parametrize("corrupt", [lambda data: data[:-3], lambda data: bytes(len(data))])
def test_a_corrupt_cache_entry_is_recomputed(tmp_path, cache_directory, pattern, corrupt):
    (tmp_path / "in.csv").write_text("a\n1\n")
    run_nodes(tmp_path, *make_copying_nodes())
    for file in cache_directory.rglob(pattern):
        file.write_bytes(corrupt(file.read_bytes()))
    assert run_for_states(tmp_path, *make_copying_nodes(copy="other.csv")) == ["done", "done"]
    assert run_for_states(tmp_path, *make_copying_nodes(copy="third.csv")) == ["cached", "done"]


def test_a_cache_that_cannot_be_written_does_not_fail_the_run(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("THINKGRAPH_CACHE", str(tmp_path / "file" / "cache"))
    result = run_nodes(tmp_path, *make_arithmetic_nodes())["product"].result
    assert result["outputs"]["value"]["summary"] == 15
    assert "could not be cached" in result["notes"][0]


def test_a_failure_skips_only_its_descendants_and_is_not_cached(tmp_path):
    source = """
        @block
        def broken(a: Number) -> Number:
            raise BlockError("invalid input")
        """
    nodes = make_arithmetic_nodes()
    nodes[2] = make_node("sum", "broken", {"a": "two.value"})
    nodes.append(make_node("other", "add", {"a": "two.value", "b": "two.value"}))
    blocks = [save_blocks(tmp_path, source)]
    assert run_for_states(tmp_path, *nodes, blocks=blocks) == [
        "done",
        "done",
        "failed",
        "skipped",
        "done",
    ]
    assert run_nodes(tmp_path, *nodes, blocks=blocks)["sum"].error == "invalid input"


def test_a_change_to_a_helper_of_the_users_block_invalidates(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    source = """
        from my_rates import rate

        @block
        def priced() -> Number:
            return rate()
        """
    blocks = [save_blocks(tmp_path, source)]
    for rate, state in [(1, "done"), (1, "cached"), (2, "done")]:
        (tmp_path / "my_rates.py").write_text(f"def rate():\n    return {rate}\n")
        [report] = run_nodes(tmp_path, make_node("a", "priced"), blocks=blocks).values()
        assert (report.state, report.result["outputs"]["value"]["summary"]) == (state, rate)


def test_a_file_that_changes_while_it_is_read_gives_no_result(tmp_path):
    source = """
        @block
        def modify_input(path: ReadPath) -> Number:
            path.write_text("2")
            return 2
        """
    (tmp_path / "a.txt").write_text("1")
    reports = run_nodes(
        tmp_path,
        make_node("a", "modify_input", path="a.txt"),
        blocks=[save_blocks(tmp_path, source)],
    )
    assert "changed during the run" in reports["a"].error


def test_branches_run_concurrently_with_separate_output_and_shared_cores(tmp_path):
    source = """
        import threading
        from thinkgraph.blocks.context import threads

        @block
        def synchronize(name: str) -> Number:
            barrier = vars(threading).setdefault("test_barrier", threading.Barrier(2, timeout=30))
            barrier.wait()
            print("node", name)
            thread_count = threads()
            barrier.wait()
            return thread_count
        """
    nodes = [make_node(name, "synchronize", name=name) for name in "ab"]
    results = [
        r.result
        for r in run_nodes(tmp_path, *nodes, blocks=[save_blocks(tmp_path, source)]).values()
    ]
    assert [result["printed"] for result in results] == ["node a\n", "node b\n"]
    assert sum(r["outputs"]["value"]["summary"] for r in results) <= max(2, os.cpu_count())


def test_spread_keeps_order_gathers_notes_and_reports_progress(tmp_path):
    source = """
        from thinkgraph.blocks.context import spread

        def digit(n):
            note("counted")
            return "".join(spread(str, [n]))

        @block
        def digits() -> Number:
            return int("".join(spread(digit, range(1, 10))))
        """
    events = []
    blocks = [save_blocks(tmp_path, source)]
    result = run_nodes(tmp_path, make_node("a", "digits"), blocks=blocks, listener=events.append)[
        "a"
    ].result
    assert (result["outputs"]["value"]["summary"], result["notes"]) == (123456789, ["counted"])
    assert [event.get("state") for event in (events[0], events[-1])] == ["running", "done"]
    assert events[-2]["fraction"] == 1


def test_stdout_is_replaced_only_during_a_run(tmp_path):
    source = """
        @block
        def print_and_fail() -> Number:
            print("captured")
            raise ValueError
        """
    original, events = sys.stdout, []
    blocks = [save_blocks(tmp_path, source)]
    run_nodes(tmp_path, make_node("a", "print_and_fail"), blocks=blocks, listener=events.append)
    assert [event["text"] for event in events if event["type"] == "printed"] == ["captured\n"]
    assert sys.stdout is original


def test_overlapping_captures_restore_stdout_when_the_last_one_exits():
    original, first_output, second_output = sys.stdout, [], []
    first, second = capture_stdout(first_output.append), capture_stdout(second_output.append)
    first_context, second_context = Context(), Context()
    first_context.run(first.__enter__)
    second_context.run(second.__enter__)
    first_context.run(first.__exit__, None, None, None)
    second_context.run(lambda: sys.stdout.writelines(["a", "b"]))
    second_context.run(second.__exit__, None, None, None)
    assert (first_output, second_output) == ([], ["ab"])
    assert sys.stdout is original
