"""A feature gives a job only to the nodes that use it, and inline calls behave as any other."""

import asyncio
import time
from types import SimpleNamespace

import pytest

import thinkgraph as tg
from tests.engine.helpers import TIMEOUT_SECONDS, do_nothing, raise_error, wait_until
from thinkgraph.engine.scheduler.inline import InlineRunner
from thinkgraph.engine.scheduler.state import Job

SIZE = 500


def increment(value, *rest, **options):
    return value + 1


async def increment_async(value):
    return value + 1


def add_chain(graph, **options):
    node = 0
    for index in range(SIZE):
        node = graph.add(increment, node, **(options if index == SIZE // 2 else {}))
    return node


FEATURES = {
    "node timeout": (lambda graph: add_chain(graph, timeout=60), {}),
    "node limit": (lambda graph: add_chain(graph, limit=tg.Limit(1)), {}),
    "priority": (lambda graph: add_chain(graph, priority=1), {}),
    "run timeout": (add_chain, {"timeout": 60}),
    "listener": (add_chain, {"on_event": id}),
    "map": (lambda graph: graph.add(max, graph.map(increment, range(SIZE))), {}),
    "coroutines": (lambda graph: graph.add(max, graph.map(increment_async, range(SIZE))), {}),
    "repeat": (lambda graph: graph.repeat(increment, 0, 1, 2, 3, times=SIZE), {}),
    "until": (lambda graph: graph.repeat(increment, 0, until=lambda n: n == SIZE), {}),
}


@pytest.mark.parametrize(("build", "options"), FEATURES.values(), ids=FEATURES)
def test_a_feature_creates_a_constant_number_of_jobs(graph, monkeypatch, build, options):
    jobs, initialize = [], Job.__init__
    monkeypatch.setattr(Job, "__init__", lambda *args: jobs.append(initialize(*args)))
    monkeypatch.setattr(
        "thinkgraph.engine.threads.TIMER.monitor", id
    )  # No stall on a busy machine.
    node = build(graph)
    run = graph.run(**options)
    assert run[node] == SIZE
    assert len(jobs) <= 3
    assert len(run.spans) >= SIZE


def test_until_is_called_once_for_each_round(graph, run_options):
    tested = []
    node = graph.repeat(increment, 0, kwargs={"step": 1}, until=lambda n: tested.append(n) or n > 4)
    assert (graph.run(**run_options)[node], tested) == (5, [1, 2, 3, 4, 5])


def test_a_failed_round_has_its_path_and_is_retried_with_its_argument(graph, run_options):
    failures = [3, 7, 7]

    def step(n):
        return raise_error(failures.remove(n)) if n in failures else n + 1

    graph.repeat(step, 0, times=10, retries=1)
    with pytest.raises(tg.NodeError, match=r'"step\[7\]" failed after 2 attempts') as raised:
        graph.run(**run_options)
    assert raised.value.arguments == (7,)


def test_a_listener_that_suspends_the_run_stops_the_next_node(graph):
    calls, handles = [], []
    graph.sequence(lambda: wait_until(lambda: handles), *[lambda: calls.append(1)] * 5)

    def suspend_once(event):
        if event.kind == "finished" and len(calls) == 2:
            handles[0].suspend()

    handles.append(handle := graph.start(on_event=suspend_once))
    wait_until(lambda: handle._scheduler.is_suspended and not handle._scheduler.active_count)
    assert len(calls) == 2
    handle.resume()
    handle.wait(TIMEOUT_SECONDS)
    assert len(calls) == 5


def test_a_run_timeout_stops_an_endless_loop(graph):
    graph.repeat(do_nothing, until=bool)
    with pytest.raises(tg.RunTimeout):
        graph.run(timeout=0.02)


def test_a_failed_item_cancels_the_other_coroutines_of_a_map(graph):
    async def wait_or_fail(item):
        await asyncio.sleep(3600 * item)
        raise_error()

    graph.map(wait_or_fail, [1, 0, 1])
    with pytest.raises(tg.NodeError, match=r"wait_or_fail\[1\]") as raised:
        graph.run(timeout=TIMEOUT_SECONDS)
    assert not raised.value.others


@pytest.mark.parametrize(("build", "options"), FEATURES.values(), ids=FEATURES)
def test_an_interruption_between_two_calls_repeats_none(graph, monkeypatch, build, options):
    def run_with_interruptions(runner, stamps):
        def append(now):
            stamps.append(now)
            if len(runner.stamps) == 50:
                runner.promote()

        return run(runner, SimpleNamespace(append=append))

    run, events = InlineRunner.run, []
    monkeypatch.setattr(InlineRunner, "run", run_with_interruptions)
    node = build(graph)
    result = graph.run(**({"on_event": events.append} if "on_event" in options else options))
    assert result[node] == SIZE
    assert len({span.path for span in result.spans}) == len(result.spans)
    assert len({(event.path, event.kind) for event in events}) == len(events)


def test_a_lazy_map_keeps_its_order_when_threads_overlap(graph):
    def sleep_sometimes(item):
        if item % 97 == 0:
            time.sleep(0.002)
        return item

    node = graph.map(sleep_sometimes, graph.add(iter, range(2000)))
    for workers in (2, 3, tg.Limit(2)):
        assert graph.run(workers=workers)[node] == list(range(2000))
