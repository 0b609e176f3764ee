import gc
import sys
import threading
import weakref

import pytest

import thinkgraph as tg
from tests.engine.helpers import do_nothing, wait_until

# With no GIL, a value that one thread drops is freed only when the thread that made it next runs.
DEFERRED_FREE_COUNT = 0 if getattr(sys, "_is_gil_enabled", lambda: True)() else 4


class Payload:
    pass


class AllocationCounter:
    """A node that makes a value, and notes the most that were ever alive."""

    def __init__(self):
        self.created, self.max_count = [], 0

    def __call__(self, *values):
        self.created.append(weakref.ref(payload := Payload()))
        self.max_count = max(self.max_count, self.alive())
        return payload

    def alive(self):
        return sum(created() is not None for created in self.created.copy())


@pytest.fixture(autouse=True)
def disable_garbage_collector():
    gc.disable()
    yield
    gc.enable()


def test_a_chain_holds_two_values_at_a_time(graph, run_options):
    make = AllocationCounter()
    node = graph.add(make)
    for _ in range(20):
        node = graph.add(make, node)
    run = graph.run(**run_options)
    assert make.max_count <= 2 + DEFERRED_FREE_COUNT
    del run
    wait_until(lambda: make.alive() <= DEFERRED_FREE_COUNT)


def test_a_loop_holds_two_values_at_a_time(graph, run_options):
    graph.repeat(make := AllocationCounter(), None, times=20)
    graph.run(**run_options)
    assert make.max_count <= 2 + DEFERRED_FREE_COUNT


def test_an_unused_value_is_freed_immediately(graph, run_options):
    make = AllocationCounter()
    alive = graph.add(make.alive, after=graph.sequence(*[make] * 10))
    assert graph.run(alive, **run_options)[alive] <= DEFERRED_FREE_COUNT


def test_many_chains_run_depth_first(graph):
    make = AllocationCounter()
    for _ in range(200):
        graph.add(do_nothing, graph.add(make, cost=1), cost=1)
    graph.run(workers=2)
    assert make.max_count < 20


def test_the_items_of_a_map_run_depth_first(graph):
    make, item = AllocationCounter(), tg.Graph()
    item.add(do_nothing, item.add(make, item.input("x")))
    graph.map(item, range(200))
    graph.run(workers=2)
    assert make.max_count < 5 + DEFERRED_FREE_COUNT


def test_a_chain_of_100_000_does_not_recurse(graph):
    node = graph.input("start")
    for _ in range(100_000):
        node = graph.add(lambda n: n + 1, node)
    assert graph.run(node, {"start": 0})[node] == 100_000
    assert graph.run(node, {"start": 0}, on_event=id)[node] == 100_000
    assert len(graph.layers()) == 100_000


@pytest.mark.parametrize("options", [{}, {"timeout": 3600, "retries": 1}], ids=["plain", "guarded"])
def test_runs_leak_no_objects_or_threads(graph, options):
    graph.add(do_nothing, *[graph.add(do_nothing, graph.input(name), **options) for name in "ab"])

    def measure_after_runs(runs):
        for number in range(runs):
            graph.run(inputs={"a": number, "b": [number]})
        gc.collect()
        return len(gc.get_objects()), threading.active_count()

    objects, threads = measure_after_runs(200)
    later_objects, later_threads = measure_after_runs(2000)
    assert later_objects - objects < 1000
    assert later_threads - threads < 10
