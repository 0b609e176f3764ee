"""A cached node runs again exactly when its code or arguments change."""

import errno
import functools
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import thinkgraph as tg
from tests.engine.helpers import TIMEOUT_SECONDS, get_script_output, raise_error, wait_until
from thinkgraph.engine import scope
from thinkgraph.engine.cache.store import Store


def double_value(x):
    tg.emit("ran")
    return x * 2


async def double_async(x):
    return double_value(x)


class Doubler(tg.Task):
    def run(self, x):
        return double_value(x)


def create_doubling_graph():
    graph = tg.Graph()
    graph.repeat(double_value, graph.input("x"), times=1)
    return graph


@pytest.mark.parametrize("cache", [True, "memory"])
@pytest.mark.parametrize("body", [double_value, double_async, Doubler(), create_doubling_graph()])
def test_a_call_runs_once_for_each_argument(run_cached, body, cache, cache_directory):
    assert run_cached(body, 2, cache=cache) == (4, True)
    assert run_cached(body, 2, cache=cache) == (4, False)
    assert run_cached(body, 2.0, cache=cache) == (4, True)
    assert run_cached(body, x=3, cache=cache) == (6, True)
    assert any(cache_directory.iterdir()) == (cache is True)


def test_a_changed_helper_closure_or_default_is_seen_by_a_built_graph(monkeypatch):
    offset = 1

    def work(x, power=1):
        return double_value(x) ** power + offset

    graph = tg.Graph()
    node = graph.add(work, 3, cache=True)
    assert graph.run()[node] == 7
    offset = 2
    assert graph.run()[node] == 8
    work.__defaults__ = (2,)
    assert graph.run()[node] == 38
    monkeypatch.setitem(globals(), "double_value", lambda x: x)
    assert graph.run()[node] == 11


def test_an_edit_of_a_cached_graph_is_seen(run_cached):
    graph = create_doubling_graph()
    assert run_cached(graph, 1) == (2, True)
    graph.add(double_value, graph.nodes[-1])
    assert run_cached(graph, 1) == (4, True)


def test_results_outlive_the_process_as_instances_of_its_classes(tmp_path):
    script = """
import dataclasses, thinkgraph as tg
@dataclasses.dataclass
class Point:
    x: int
def helper(): return %d
def make():
    print("ran")
    return Point(helper())
graph = tg.Graph()
node = graph.add(make, cache=True)
print(graph.run()[node] == Point(helper()))
"""

    def run(number):
        return subprocess.check_output([sys.executable, "-c", script % number], text=True).split()

    assert [run(1), run(1), run(2)] == [["ran", "True"], ["True"], ["ran", "True"]]


@pytest.mark.parametrize("value", [None, False, 0, (), KeyError("a value")])
def test_any_value_is_cached(run_cached, value):
    def get_value():
        tg.emit("ran")
        return value

    run_cached(get_value)
    again, ran = run_cached(get_value)
    assert (repr(again), ran) == (repr(value), False)


@pytest.mark.parametrize("size", [3, 500_000])
def test_changing_a_result_does_not_change_the_cache(run_cached, size):
    for _ in range(3):
        array, _ = run_cached(double_value, np.ones(size))
        assert (array == 2).all()
        array[:] = 0


def test_a_failure_is_not_cached(run_cached, monkeypatch):
    def fail_once():
        import os

        return os.environ["THINKGRAPH_TEST_VALUE"]

    with pytest.raises(tg.NodeError):
        run_cached(fail_once)
    monkeypatch.setenv("THINKGRAPH_TEST_VALUE", "defined")
    assert run_cached(fail_once)[0] == "defined"


def test_a_truncated_or_cleared_entry_is_a_miss(run_cached, cache_directory):
    run_cached(double_value, "text")
    (file,) = cache_directory.rglob("*.pickle")
    file.write_bytes(file.read_bytes()[:-3])
    assert run_cached(double_value, "text") == ("texttext", True)
    assert run_cached(double_value, "text") == ("texttext", False)
    shutil.rmtree(cache_directory)
    assert run_cached(double_value, "text") == ("texttext", True)


def test_a_full_disk_does_not_fail_the_node(run_cached, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Store, "_reserve_space", full)
    with pytest.warns(RuntimeWarning, match='"subject" is not saved.*No space'):
        assert run_cached(double_value, 4) == (8, True)
    assert run_cached(double_value, 4) == (8, False)


def test_a_write_past_the_file_size_limit_leaves_no_entry(cache_directory):
    pytest.importorskip("resource")
    script = """
import resource, thinkgraph as tg
resource.setrlimit(resource.RLIMIT_FSIZE, (10**5, 10**5))
graph = tg.Graph()
node = graph.add(bytes, 10**7, cache=True)
assert len(graph.run()[node]) == len(graph.run()[node]) == 10**7
"""
    done = subprocess.run([sys.executable, "-B", "-c", script], capture_output=True, check=True)
    assert b"File too large" in done.stderr
    assert not list(cache_directory.rglob("*.pickle"))


def test_an_unhashable_or_unpicklable_call_is_recomputed_with_a_warning(run_cached):
    numbers = (n for n in range(9))
    for expected in range(2):
        with pytest.warns(RuntimeWarning, match=r"when numbers \(generator\) changes"):
            assert run_cached(lambda: next(numbers))[0] == expected
        with pytest.warns(RuntimeWarning, match="cannot pickle 'generator'"):
            assert list(run_cached(lambda: (n for n in "ab"))[0]) == ["a", "b"]


def test_an_unknown_mode_is_refused():
    with pytest.raises(ValueError, match="cache must be"):
        tg.Graph().add(double_value, 1, cache="disk")


def test_cache_hits_and_events_name_the_cached_nodes(graph):
    node = graph.add(double_value, graph.input("x"), cache=True)
    items = graph.map(double_value, graph.input("items"), cache=True)
    runs = [graph.run(inputs={"x": 1, "items": values}) for values in ("a", "ab", "ab")]
    assert [run.cache_hits for run in runs] == [set(), {node}, {node, items}]


def test_overlapping_identical_calls_compute_once(graph):
    def compute(value):
        tg.emit("ran")
        wait_until(Path(release_path).exists)
        return [value]

    def count_events(event):
        kinds.append(event.kind)
        if kinds.count("started") == 6:
            Path(release_path).touch()

    kinds, release_path = [], f"{os.environ['THINKGRAPH_CACHE']}/release"
    node = graph.map(compute, [1] * 5, cache=True)
    values = graph.run(on_event=count_events)[node]
    assert (values, kinds.count("ran"), len(set(map(id, values)))) == ([[1]] * 5, 1, 5)


class CountingArgument:
    def __reduce__(self):
        os.environ["HASH_COUNT"] += "x"
        return str, ()


def test_a_cached_map_hashes_a_shared_argument_a_constant_number_of_times(graph, monkeypatch):
    monkeypatch.setenv("HASH_COUNT", "")
    node = graph.map(lambda item, shared: item, range(100), CountingArgument(), cache="memory")
    assert (graph.run().cache_hits, graph.run().cache_hits) == (set(), {node})
    assert len(os.environ["HASH_COUNT"]) < 20


@pytest.mark.parametrize("position", [0, 1])
def test_a_result_is_not_stored_if_an_argument_changed_meanwhile(graph, position):
    node = graph.map(
        lambda *lists: lists[position].append(1),
        graph.add(lambda: [[]]),
        graph.add(list),
        cache=True,
    )
    for _ in range(2):
        with pytest.warns(RuntimeWarning, match="its arguments changed while it ran"):
            assert node not in graph.run().cache_hits


class LazyTotal:
    @functools.cached_property
    def total(self):
        return 3


def test_reading_a_cached_property_is_not_a_change(run_cached):
    values = [run_cached(lambda lazy: double_value(lazy.total), LazyTotal()) for _ in range(2)]
    assert values == [(6, True), (6, False)]


@pytest.mark.parametrize("checks_cancellation", [False, True])
def test_a_call_that_finishes_after_a_failure_is_stored_unless_it_saw_that(
    graph, checks_cancellation
):
    def wait_for_failure():
        tg.emit("waiting")
        wait_until(scope.SCOPE.get().is_cancelled)
        return checks_cancellation and tg.cancelled()

    waiting = threading.Event()
    node = graph.add(wait_for_failure, cache=True)
    graph.add(lambda: raise_error(waiting.wait(TIMEOUT_SECONDS)))
    with pytest.raises(tg.NodeError) as raised:
        graph.run(on_event=lambda event: event.kind == "waiting" and waiting.set())
    assert raised.value.run.state(node) == "finished"
    assert bool(Store("calls").get_size()) != checks_cancellation


def test_a_value_from_on_error_is_not_stored(graph):
    inner = tg.Graph()
    inner.add(raise_error, on_error=str)
    graph.add(raise_error, on_error=str, cache=True)
    graph.add(inner, cache=True)
    with pytest.warns(RuntimeWarning, match="came from on_error"):
        graph.run()
    assert Store("calls").get_size() == 0


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX permissions")
def test_a_directory_that_others_can_write_is_neither_read_nor_written(run_cached, cache_directory):
    assert run_cached(double_value, "x" * 2**21)[1]
    cache_directory.chmod(0o777)
    with pytest.warns(RuntimeWarning, match="can write to it"):
        assert run_cached(double_value, "x" * 2**21)[1]


@pytest.mark.skipif(sys.version_info < (3, 15), reason="lazy imports")
def test_a_function_with_a_lazy_import_is_cached():
    code = """
        import thinkgraph as tg
        lazy import json
        lazy from math import sqrt
        g = tg.Graph()
        g.add(lambda: json.dumps(sqrt(4)), cache=True)
        print(len(g.run().cache_hits))
    """
    assert [get_script_output(code) for _ in range(2)] == ["0", "1"]
