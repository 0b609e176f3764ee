import contextvars
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import thinkgraph as tg
from tests.engine.helpers import (
    TIMEOUT_SECONDS,
    BlockingNode,
    CancellableNode,
    create_barrier_node,
    do_nothing,
    wait_until,
)


def test_a_wait_can_time_out_while_the_run_continues(graph):
    node = graph.add(blocker := BlockingNode())
    handle = graph.start()
    with pytest.raises(TimeoutError, match="still going"):
        handle.wait(0.01)
    assert not handle.done
    blocker.released.set()
    assert handle.wait(TIMEOUT_SECONDS)[node] == "released"
    handle.cancel()
    assert handle.wait(TIMEOUT_SECONDS)[node] == "released"


def test_cancelling_waits_for_running_nodes_and_starts_no_others(graph):
    blocker = BlockingNode()
    running = graph.add(blocker)
    later = graph.add(do_nothing, after=running)
    handle = graph.start()
    wait_until(blocker.started.is_set)
    handle.cancel(grace=TIMEOUT_SECONDS)
    blocker.released.set()
    with pytest.raises(tg.RunCancelled) as raised:
        handle.wait(TIMEOUT_SECONDS)
    assert (raised.value.run[running], raised.value.run.state(later)) == ("released", "skipped")


def test_a_node_that_ignores_a_cancellation_is_abandoned_after_the_grace(graph):
    graph.add(unresponsive := BlockingNode())
    handle = graph.start()
    wait_until(unresponsive.started.is_set)
    handle.cancel(grace=0.01)
    with pytest.raises(tg.RunCancelled):
        handle.wait(TIMEOUT_SECONDS / 2)
    unresponsive.released.set()


@pytest.mark.parametrize("how", ["nested", "run by a node", "spread"])
def test_cancellation_reaches_inner_nodes(graph, how):
    inner = tg.Graph()
    inner.add(running := CancellableNode())
    ways = {"nested": inner, "run by a node": inner.run, "spread": lambda: tg.spread(running, "a")}
    graph.add(ways[how])
    handle = graph.start()
    wait_until(running.started.is_set)
    handle.cancel(grace=TIMEOUT_SECONDS)
    with pytest.raises(tg.RunCancelled) as raised:
        handle.wait(TIMEOUT_SECONDS)
    assert running.stopped.is_set()
    assert not raised.value.others


@pytest.mark.parametrize("ending", ["resume", "cancel"])
def test_a_suspended_run_starts_nothing(graph, ending):
    blocker, events = BlockingNode(), []
    graph.add(do_nothing, graph.add(blocker))
    handle = graph.start(on_event=lambda event: events.append((event.kind, event.path)))
    wait_until(blocker.started.is_set)
    handle.suspend()
    blocker.released.set()
    wait_until(lambda: ("finished", "BlockingNode") in events)
    wait_until(lambda: not handle._scheduler.active_count)
    assert len(events) == 2
    getattr(handle, ending)()
    wait_until(lambda: handle.done)
    assert events[-1] == ("finished" if ending == "resume" else "skipped", "do_nothing")


def test_one_graph_run_from_many_threads_gives_each_its_own_results(graph, run_options):
    number = graph.input("number")
    sides = [graph.add(lambda n: time.sleep(0.003 * (n % 9 == 0)) or n, number) for _ in range(3)]
    total = graph.add(lambda *values: sum(values), *sides)
    with ThreadPoolExecutor(8) as pool:
        totals = pool.map(
            lambda n: graph.run(inputs={"number": n}, **run_options)[total], range(300)
        )
        assert list(totals) == [3 * n for n in range(300)]


request = contextvars.ContextVar("request")


def test_nodes_inherit_the_callers_context_and_cannot_modify_it(graph, run_options):
    async def coroutine_node():
        return request.get()

    nested = tg.Graph()
    nested.add(request.get)
    graph.add(request.get, timeout=TIMEOUT_SECONDS), graph.add(coroutine_node), graph.add(nested)
    graph.add(lambda: tg.spread(lambda _: request.get(), "a")[0])
    writer = tg.Graph()
    writer.add(request.set, "modified")
    request.set("caller")
    writer.run(**run_options)
    assert list(graph.run(**run_options).outputs.values()) == ["caller"] * 4
    assert list(graph.start(**run_options).wait(TIMEOUT_SECONDS).outputs.values()) == ["caller"] * 4


def test_what_a_blocked_node_sets_in_its_context_does_not_reach_its_siblings(graph):
    wait_at_barrier = create_barrier_node(2)
    graph.add(lambda: (request.set("node"), wait_at_barrier()))
    sibling = graph.add(lambda: (wait_at_barrier(), request.get())[1])
    request.set("caller")
    assert graph.run()[sibling] == "caller"
