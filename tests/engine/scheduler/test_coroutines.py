import asyncio
import threading
from functools import partial

import pytest

import thinkgraph as tg
from tests.engine.helpers import TIMEOUT_SECONDS, BlockingNode, CancellableNode, raise_error


async def double_value(value):
    await asyncio.sleep(0)
    return 2 * value


class Doubler:
    async def __call__(self, value):
        return 2 * value


class DoublingTask(tg.Task):
    async def run(self, value):
        return 2 * value


@pytest.mark.parametrize(
    "fn",
    [
        double_value,
        partial(double_value),
        Doubler(),
        DoublingTask(),
        lambda value: double_value(value),
    ],
)
def test_coroutine_nodes_mix_with_others(graph, run_options, fn):
    node = graph.add(str, graph.add(fn, kwargs={"value": graph.add(int, "4")}))
    assert (
        graph.run(**run_options)[node] == asyncio.run(graph.run_async(**run_options))[node] == "8"
    )


def test_coroutines_that_lambdas_return_wait_together_and_take_no_worker(graph):
    barrier = asyncio.Barrier(5)
    for _ in range(5):
        graph.add(lambda: barrier.wait())
    assert sorted(graph.run(workers=2).outputs.values()) == [0, 1, 2, 3, 4]


def test_10_000_waiting_coroutines_need_no_10_000_threads(graph):
    barrier, before = asyncio.Barrier(10_000), threading.active_count()

    async def wait(item):
        await barrier.wait()
        return threading.active_count()

    assert max(graph.run(node := graph.map(wait, range(10_000)), workers=2)[node]) < before + 10


def test_an_awaited_run_uses_the_callers_loop_and_does_not_block_it(graph):
    blocker = BlockingNode()

    async def open_gate():
        await asyncio.to_thread(blocker.started.wait, TIMEOUT_SECONDS)
        blocker.released.set()
        return asyncio.get_running_loop()

    async def main():
        return (await graph.run_async())["open_gate"] is asyncio.get_running_loop()

    graph.add(blocker)
    graph.add(open_gate)
    assert asyncio.run(main())


def test_cancelling_the_await_cancels_the_run(graph):
    graph.add(running := CancellableNode())

    async def main():
        task = asyncio.create_task(graph.run_async())
        await asyncio.to_thread(running.started.wait, TIMEOUT_SECONDS)
        task.cancel()
        await task

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(main())
    assert running.stopped.wait(TIMEOUT_SECONDS)


def test_a_timeout_cancels_a_coroutine(graph):
    cleaned = threading.Event()

    async def endless():
        try:
            await asyncio.Event().wait()
        finally:
            cleaned.set()

    graph.add(endless, timeout=0.02)
    with pytest.raises(tg.NodeError, match="its coroutine was cancelled"):
        graph.run()
    assert cleaned.wait(TIMEOUT_SECONDS)


def test_a_failure_cancels_waiting_coroutines(graph):
    graph.add(asyncio.sleep, 3600)
    graph.add(raise_error)
    with pytest.raises(tg.NodeError, match="test error"):
        graph.run(timeout=TIMEOUT_SECONDS)


@pytest.mark.parametrize("kind", [SystemExit, asyncio.CancelledError])
def test_a_coroutine_that_exits_does_not_stop_the_loop(graph, kind):
    async def raise_exit():
        raise kind

    graph.add(raise_exit)
    for _ in range(2):
        with pytest.raises(tg.NodeError, match=kind.__name__):
            graph.run()


def test_a_coroutine_node_may_call_run_and_run_async(graph):
    inner = tg.Graph()
    node = inner.add(double_value, 2)

    async def outer():
        return inner.run()[node], (await inner.run_async())[node]

    assert graph.run(both := graph.add(outer), timeout=TIMEOUT_SECONDS)[both] == (4, 4)
