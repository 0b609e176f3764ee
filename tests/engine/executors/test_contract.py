"""A graph means the same on every executor."""

import asyncio
import os
import time
import traceback
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from operator import add

import numpy as np
import pytest

import thinkgraph as tg
from tests.engine.helpers import TIMEOUT_SECONDS, wait_for_file

EXECUTORS = ["serial", "threads", "thread_pool", "processes", "process_pool", "dask_client"]


@pytest.fixture(params=EXECUTORS)
def executor_options(request, get_executor_options):
    return get_executor_options(request.param)


def append_log(file, text):
    with file.open("a") as log:
        log.write(f"{text}\n")


def read_log(file):
    return file.read_text().splitlines() if file.exists() else []


@pytest.fixture
def log(tmp_path):
    return tmp_path / "log"


def test_values_flow_through_chains_fans_and_keywords(executor_options):
    offset = 10

    async def later(x):
        await asyncio.sleep(0)
        return x + offset

    graph = tg.Graph()
    start = graph.add(lambda x: x + 1, graph.input("x"))
    arms = [graph.add(later, graph.add(partial(add, k), start)) for k in range(40)]
    total = graph.add(lambda *, parts: sum(parts), kwargs={"parts": graph.gather(arms)})
    assert graph.run(inputs={"x": 1}, **executor_options)[total] == sum(range(12, 52))
    offset = 0
    run = graph.run([start, total], {"x": 1}, **executor_options)
    assert (run[start], run[total]) == (2, sum(range(2, 42)))


def test_values_pass_through_unchanged(executor_options):
    @dataclass
    class Point:
        x: int

    values = [None, False, (), (len, "ab"), "lambda", ["lambda"], {1: (2,)}, b"x" * 10**5, Point(1)]
    graph = tg.Graph()
    sources = [graph.add(lambda v: v, value) for value in values]
    pairs = [graph.add(lambda *v: v, graph.add(lambda v: v, item), item) for item in sources]
    run = graph.run(**executor_options)
    assert [run[pair] for pair in pairs] == [(value, value) for value in values]


def test_large_arrays_and_tables_arrive_complete_and_writable(executor_options):
    pl = pytest.importorskip("polars")  # Free-threaded Python has no build of it.

    def increment(array):
        array += 1
        return array

    graph = tg.Graph()
    created, given = graph.add(np.arange, 10**5), np.asfortranarray(np.ones((300, 200)))
    table = graph.add(lambda a: pl.DataFrame({"a": a}), created)
    bumped = graph.add(increment, created, after=[table, graph.add(int)])
    sums = [graph.add(lambda a, k: a.sum() + k, given, k) for k in range(3)]
    other = graph.add(increment, given.copy("F"))
    run = graph.run([table, bumped, other, *sums], **executor_options)
    assert (increment(run[bumped]) == np.arange(10**5) + 2).all()
    assert (run[other] == 2).all()
    assert run[table].height == 10**5
    assert [run[item] for item in sums] == [60_000, 60_001, 60_002]


class CustomArgumentsError(Exception):
    def __init__(self, code, location):
        super().__init__(f"{code} at {location}")
        self.code = code


@pytest.mark.parametrize("make", [partial(CustomArgumentsError, 7, "noon"), partial(SystemExit, 7)])
def test_an_error_in_mid_chain_names_its_node_and_keeps_its_traceback(executor_options, log, make):
    def raise_on_worker(_):
        raise make() from KeyError("origin")

    graph = tg.Graph()
    graph.add(append_log, log, graph.add(raise_on_worker, graph.add(int), name="middle"))
    with pytest.raises(tg.NodeError) as caught:
        graph.run(**executor_options)
    cause = caught.value.__cause__
    assert caught.value.node.name == "middle"
    assert (type(cause).__name__, cause.args, cause.code) == (type(make()).__name__, make().args, 7)
    assert traceback.extract_tb(cause.__traceback__)[-1].line.startswith("raise make()")
    assert cause.__cause__.args == ("origin",)
    assert not log.exists()


def test_keep_going_reports_every_failure_and_runs_the_rest(executor_options):
    graph = tg.Graph()
    nodes = [graph.add(lambda k: 1 / (k % 10), k, name=f"n{k}") for k in range(30)]
    with pytest.raises(tg.NodeError) as caught:
        graph.run(keep_going=True, **executor_options)
    error = caught.value
    assert {item.node.name for item in (error, *error.others)} == {"n0", "n10", "n20"}
    assert error.run[nodes[22]] == 0.5


def test_a_retry_repeats_only_the_failed_node(executor_options, log):
    def flaky(_):
        append_log(log, "flaky")
        return 1 / (read_log(log).count("flaky") == 3)

    graph = tg.Graph()
    node = graph.add(flaky, graph.add(append_log, log, "before"), retries=2)
    assert graph.run(**executor_options)[node] == 1
    assert read_log(log) == ["before", "flaky", "flaky", "flaky"]


def test_a_timeout_ends_the_run(executor_options, tmp_path):
    graph = tg.Graph()
    graph.add(wait_for_file, tmp_path / "release", name="slow", timeout=0.1)
    with pytest.raises(tg.NodeError, match="slow") as caught:
        graph.run(**executor_options)
    (tmp_path / "release").touch()
    assert isinstance(caught.value.__cause__, TimeoutError)


def test_cancelling_starts_nothing_new(executor_options, log, tmp_path, wait_until):
    graph = tg.Graph()
    first = graph.add(lambda: append_log(log, "first") or wait_for_file(tmp_path / "release"))
    graph.add(append_log, log, "second", after=[first, graph.add(int)])
    handle = graph.start(**executor_options)
    wait_until(log.exists)
    handle.cancel(grace=0)
    with pytest.raises(tg.RunCancelled):
        handle.wait(TIMEOUT_SECONDS)
    (tmp_path / "release").touch()
    assert read_log(log) == ["first"]


def test_branches_loops_maps_and_nested_graphs(executor_options):
    inner = tg.Graph()
    inner.add(lambda x: [x] * 2000, inner.input("x"))
    graph = tg.Graph()
    lists = graph.map(inner, graph.add(range, 4))
    total = graph.add(lambda lists: sum(map(sum, lists)) // 2000, lists)
    grown = graph.repeat(lambda x: x * 2, total, until=lambda x: x > 40)
    chosen = graph.branch(graph.add(str, grown), {"48": lambda x: -x, "24": abs}, grown)
    skipped = graph.add(abs, grown, when=graph.add(list))
    joined = graph.gather([chosen, skipped])
    assert graph.run(**executor_options)[joined] == [-48]


def test_a_limit_serializes_its_nodes(executor_options, log):
    def log_call():
        append_log(log, "in")
        time.sleep(0.01)
        append_log(log, "out")

    graph, limit = tg.Graph(), tg.Limit(1)
    for _ in range(4):
        graph.add(log_call, limit=limit)
    graph.run(**executor_options)
    assert read_log(log) == ["in", "out"] * 4


def test_events_arrive_in_order_with_their_values(executor_options):
    def emit_events():
        tg.progress(0.5, "half", loss=2)
        tg.emit("found", {"k": 1})
        return list(range(5000))

    graph, events = tg.Graph(), []
    graph.add(len, graph.add(emit_events))
    graph.run(
        on_event=lambda e: e.path == "emit_events" and events.append((e, e.value)),
        **executor_options,
    )
    assert [event.kind for event, _ in events] == ["started", "progress", "found", "finished"]
    assert (events[1][0].fraction, events[1][0].extra) == (0.5, {"loss": 2})
    assert [value for _, value in events[2:]] == [{"k": 1}, list(range(5000))]


def test_a_hook_wraps_each_node(executor_options, log):
    @contextmanager
    def around(name):
        append_log(log, f"<{name}")
        yield
        append_log(log, f"{name}>")

    graph = tg.Graph()
    graph.add(abs, graph.add(int))
    graph.run(around=around, **executor_options)
    assert read_log(log) == ["<int", "int>", "<abs", "abs>"]


def test_spread_keeps_order_nests_and_raises_an_items_error(executor_options):
    def table(size):
        return tg.spread(lambda row: tg.spread(partial(pow, row), range(2)), range(size))

    graph = tg.Graph()
    nodes = [graph.add(table, 2) for _ in range(3)]
    run = graph.run(**executor_options)
    assert [run[node] for node in nodes] == [[[1, 0], [1, 1]]] * 3
    graph.add(lambda: tg.spread(lambda x: 1 / x, [1, 0]), name="spreader")
    with pytest.raises(tg.NodeError, match=r'"spreader".*ZeroDivisionError'):
        graph.run("spreader", **executor_options)


def test_cached_nodes_are_not_repeated_until_a_file_that_they_read_changes(
    executor_options, log, tmp_path
):
    def read(stem):
        append_log(log, "read")
        return (tmp_path / f"{stem}.txt").read_text() * 2000

    (tmp_path / "a.txt").write_text("a")
    graph = tg.Graph()
    size = graph.add(
        lambda text: append_log(log, "size") or len(text),
        graph.add(read, "a", cache=True),
        cache=True,
    )
    assert [graph.run(**executor_options)[size] for _ in range(2)] == [2000, 2000]
    assert read_log(log) == ["read", "size"]
    (tmp_path / "a.txt").write_text("bb")
    assert graph.run(**executor_options)[size] == 4000


class LoggingTask(tg.Task):
    def __init__(self, log):
        self.log = log

    def init(self):
        self.file = self.log.open("a", buffering=1)
        self.file.write(f"init {os.getpid()} {id(self)}\n")

    def run(self):
        return f"{os.getpid()} {id(self)}"

    def destroy(self):
        with self.file:
            self.file.write(f"destroy {os.getpid()} {id(self)}\n")


def test_a_task_is_initialised_once_wherever_it_runs(executor_options, log, request):
    graph, task = tg.Graph(), LoggingTask(log)
    calls = graph.gather([graph.add(task) for _ in range(6)])
    with graph:
        copies = {log_call for _ in range(3) for log_call in graph.run(**executor_options)[calls]}
        assert not any(line.startswith("destroy") for line in read_log(log))
    assert len(copies) <= 2
    # A plain process pool cannot address its workers, so they destroy tasks when they exit.
    destroyed = request.node.callspec.params["executor_options"] != "process_pool"
    for copy in copies:
        assert read_log(log).count(f"init {copy}") == 1
        assert read_log(log).count(f"destroy {copy}") == destroyed


def test_a_node_can_override_the_runs_executor(executor_options):
    graph = tg.Graph()
    local = graph.add(lambda x: [x] * 5000, 1, executor="threads")
    remote = graph.add(lambda x: x * 2, local)
    on_process = graph.add(lambda x: (len(x), os.getpid()), remote, executor="processes")
    back = graph.add(
        lambda pair, x: (*pair, os.getpid(), sum(x)), on_process, remote, executor="threads"
    )
    size, worker_pid, client_pid, total = graph.run(**executor_options)[back]
    assert size == total == 10_000
    assert worker_pid != client_pid == os.getpid()


def test_overlapping_runs_keep_their_own_values(executor_options):
    graph = tg.Graph()
    doubled = graph.add(lambda x: [x] * 1000, graph.input("x"))
    total = graph.add(lambda a, b: sum(a + b), doubled, graph.add(list))
    handles = [graph.start(inputs={"x": x}, **executor_options) for x in range(6)]
    assert [handle.wait(TIMEOUT_SECONDS)[total] for handle in handles] == [
        1000 * x for x in range(6)
    ]
