"""`on_error`, `retry_on`, `always`, and the arguments of a failed node."""

import asyncio
import time

import pytest

import thinkgraph as tg
from tests.engine.helpers import (
    TIMEOUT_SECONDS,
    BlockingNode,
    CancellableNode,
    do_nothing,
    raise_error,
    run_node,
)
from thinkgraph.engine.scheduler import transitions


async def invert_async(value):
    await asyncio.sleep(0)
    return 1 / value


async def get_type_async(error):
    return type(error)


@pytest.mark.parametrize("handler", [type, get_type_async])
def test_on_error_gives_the_value_after_the_last_attempt(graph, run_options, handler):
    calls, kinds = [], []
    node = graph.add(lambda: raise_error(calls.append(1)), retries=2, on_error=handler)
    reader = graph.add(lambda kind: kind.__name__, node)
    run = graph.run(on_event=lambda e: e.node is node and kinds.append(e.kind), **run_options)
    assert (run[reader], run.state(node), len(calls)) == ("ValueError", "finished", 3)
    assert kinds == ["started", "retrying", "started", "retrying", "started", "finished"]


def test_on_error_handles_a_timeout():
    blocker = BlockingNode()
    assert run_node(blocker, timeout=0.01, on_error=type) is TimeoutError
    blocker.released.set()


@pytest.mark.parametrize("body", [lambda value: 1 / value, invert_async])
def test_on_error_applies_to_each_item_of_a_map(graph, run_options, body):
    node = graph.map(body, [1, 0, 2, 0, 4], on_error=lambda error: None)
    assert graph.run(**run_options)[node] == [1, None, 0.5, None, 0.25]


def test_on_error_covers_a_nested_graph_and_a_race_as_a_whole(graph, run_options):
    inner = tg.Graph()
    inner.add(do_nothing, inner.add(raise_error))
    nodes = [graph.add(inner, on_error=str), graph.first([raise_error] * 2, on_error=str)]
    assert graph.run(joined := graph.gather(nodes), **run_options)[joined] == ["test error"] * 2


def test_an_error_of_on_error_fails_the_node():
    with pytest.raises(tg.NodeError, match="failed in on_error: ZeroDivisionError"):
        run_node(raise_error, retries=1, on_error=lambda error: 1 / 0)


@pytest.mark.parametrize(("retry_on", "count"), [(OSError, 1), ((KeyError, ValueError), 3)])
def test_retry_on_selects_the_errors_to_retry(retry_on, count):
    calls = []
    with pytest.raises(tg.NodeError):
        run_node(lambda: raise_error(calls.append(1)), retries=2, retry_on=retry_on)
    assert len(calls) == count


def test_the_backoff_has_jitter_and_a_maximum(monkeypatch):
    delays, call_later = [], transitions.TIMER.call_later
    monkeypatch.setattr(
        transitions.TIMER, "call_later", lambda s, call: delays.append(s) or call_later(0, call)
    )
    with pytest.raises(tg.NodeError):
        run_node(raise_error, retries=20, backoff=1)
    assert all(1 <= delay / min(2**n, 60) <= 1.25 for n, delay in enumerate(delays))
    assert len(set(delays[6:])) > 5


@pytest.mark.parametrize("keep_going", [False, True])
def test_always_runs_after_failed_and_skipped_nodes(graph, run_options, keep_going):
    log = []
    resource = graph.add(str, "resource")
    skipped = graph.add(log.append, graph.add(raise_error, resource))
    cleanup = graph.add(log.append, resource, after=skipped, always=True)
    graph.add(log.append, "second", after=cleanup, always=True)
    graph.add(log.append, skipped, always=True)
    with pytest.raises(tg.NodeError, match="test error") as raised:
        graph.run(keep_going=keep_going, **run_options)
    assert (log, raised.value.others) == (["resource", "second"], [])


def test_always_waits_for_a_node_that_a_siblings_failure_cancels(graph):
    running = CancellableNode()
    cleanup = graph.add(running.stopped.is_set, after=graph.add(running), always=True)
    graph.add(lambda: raise_error(running.started.wait(TIMEOUT_SECONDS)))
    with pytest.raises(tg.NodeError) as raised:
        graph.run()
    assert raised.value.run[cleanup] is True


@pytest.mark.parametrize("grace", [0, TIMEOUT_SECONDS])
def test_always_runs_after_a_cancellation(graph, grace):
    running = CancellableNode()
    cleanup = graph.add(lambda: time.sleep(0.01) or "done", after=graph.add(running), always=True)
    handle = graph.start()
    assert running.started.wait(TIMEOUT_SECONDS)
    handle.cancel(grace)
    with pytest.raises(tg.RunCancelled) as raised:
        handle.wait(TIMEOUT_SECONDS)
    assert raised.value.run[cleanup] == "done"


def test_always_runs_after_ctrl_c(graph, run_options):
    def interrupt():
        raise KeyboardInterrupt

    log = []
    graph.add(log.append, "cleanup", after=graph.add(interrupt), always=True)
    with pytest.raises(KeyboardInterrupt):
        graph.run(**run_options)
    assert log == ["cleanup"]


def test_a_node_error_has_the_arguments_of_the_failed_call(graph, run_options):
    graph.map(lambda a, b, *, c: 1 / a, [1, 0], graph.add(list, "x"), kwargs={"c": 3})
    with pytest.raises(tg.NodeError) as raised:
        graph.run(**run_options)
    assert (raised.value.arguments, raised.value.kwargs) == ((0, ["x"]), {"c": 3})


def test_a_timeout_applies_while_abandoned_calls_hold_the_limit(graph):
    blocker = BlockingNode()
    node = graph.map(blocker, "ab", timeout=0.02, retries=1, limit=tg.Limit(1), on_error=str)
    messages = graph.run(timeout=TIMEOUT_SECONDS)[node]
    blocker.released.set()
    assert ["abandoned calls hold every permit" in text for text in messages] == [True] * 2


def test_a_shared_limit_is_granted_in_order_of_arrival():
    limit, order = tg.Limit(1), []

    async def record(name):
        await asyncio.sleep(0)
        order.append(name)

    async def main():
        graphs = [tg.Graph() for _ in range(4)]
        for index, graph in enumerate(graphs):
            graph.add(record, index, limit=limit, cost=index)
        await asyncio.gather(*(graph.run_async(timeout=TIMEOUT_SECONDS) for graph in graphs))

    asyncio.run(main())
    assert order == [0, 1, 2, 3]
