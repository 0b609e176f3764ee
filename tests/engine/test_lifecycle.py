import asyncio
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import thinkgraph as tg
from tests.engine.helpers import (
    TIMEOUT_SECONDS,
    create_barrier_node,
    raise_error,
    start_python,
    wait_until,
)


class RecordingTask(tg.Task):
    def __init__(self, log, name, failing_method=None):
        self.log, self.name, self.failing_method = log, name, failing_method

    def append_log(self, step):
        if step == self.failing_method:
            raise_error()
        self.log.append(f"{step} {self.name}")

    def init(self):
        self.append_log("init")

    def run(self, *values):
        self.append_log("run")

    def destroy(self):
        self.append_log("destroy")


def test_an_open_graph_inits_once_and_destroys_in_reverse(graph, run_options):
    log = []
    graph.add(RecordingTask(log, "b"), after="a")
    graph.add(RecordingTask(log, "a"), name="a")
    with graph:
        graph.run(**run_options)
        with graph:
            graph.run(**run_options)
        assert log == ["init a", "init b", *["run a", "run b"] * 2]
    assert log[6:] == ["destroy b", "destroy a"]


@pytest.mark.parametrize("background", [False, True])
def test_outside_a_with_block_each_run_opens_the_tasks_that_it_needs(
    graph, run_options, background
):
    log = []
    needed = graph.add(RecordingTask(log, "a"))
    graph.add(RecordingTask(log, "unneeded"))
    for _ in range(2):
        graph.start(needed, **run_options).wait(TIMEOUT_SECONDS) if background else graph.run(
            needed, **run_options
        )
    assert log == ["init a", "run a", "destroy a"] * 2


def test_init_order_takes_precedence_over_graph_order(graph):
    log = []
    graph.add(RecordingTask(log, "late"))
    graph.add(early := RecordingTask(log, "early"))
    early.init_order = -1
    with graph:
        assert log == ["init early", "init late"]


@pytest.mark.parametrize("opening", [tg.Graph.__enter__, tg.Graph.run, tg.Graph.start])
def test_if_an_init_fails_those_before_it_are_destroyed(graph, opening):
    log = []
    for name in "abcd":
        graph.add(
            RecordingTask(log, name, failing_method="init" if name == "c" else None), name=name
        )
    with pytest.raises(tg.NodeError, match='"c" failed to initialise: ValueError'):
        opening(graph)
    assert log == ["init a", "init b", "destroy b", "destroy a"]


def test_a_failing_run_or_destroy_leaves_no_task_open(graph):
    log = []
    graph.sequence(
        RecordingTask(log, "a"), RecordingTask(log, "b", "destroy"), RecordingTask(log, "c", "run")
    )
    with pytest.raises(ValueError, match="test error"):
        graph.run()
    assert log[-2:] == ["destroy c", "destroy a"]


def test_a_task_used_by_many_nodes_is_initialised_once(graph):
    log, inner = [], tg.Graph()
    inner.add(task := RecordingTask(log, "a"))
    graph.add(inner), graph.add(inner), graph.map(task, "xy")
    graph.run()
    assert log == ["init a", *["run a"] * 4, "destroy a"]


def test_tasks_of_an_expanded_graph_are_initialised_and_destroyed(graph):
    log, created = [], tg.Graph()
    created.add(RecordingTask(log, "a"))
    graph.add(log.append, "next", after=graph.expand(lambda: created))
    graph.run()
    assert log == ["init a", "run a", "destroy a", "next"]


def test_a_task_added_to_an_open_graph_stays_open(run_options):
    log = []
    with tg.Graph() as graph:
        graph.add(RecordingTask(log, "a"))
        graph.run(**run_options), graph.run(**run_options)
    assert log == ["init a", "run a", "run a", "destroy a"]


def test_overlapping_runs_share_one_init(graph):
    log = []
    graph.add(create_barrier_node(4), graph.add(RecordingTask(log, "a")))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: graph.run(), range(4)))
    assert log == ["init a", *["run a"] * 4, "destroy a"]


def test_a_run_keeps_its_tasks_when_the_graph_is_closed_meanwhile(graph):
    log, started, closed = [], threading.Event(), threading.Event()
    graph.sequence(started.set, lambda: closed.wait(TIMEOUT_SECONDS), RecordingTask(log, "a"))
    with ThreadPoolExecutor(1) as pool:
        with graph:
            running = pool.submit(graph.run)
            assert started.wait(TIMEOUT_SECONDS)
        closed.set()
        running.result(TIMEOUT_SECONDS)
    assert log == ["init a", "run a", "destroy a"]


def test_a_task_class_instead_of_an_instance_is_rejected(graph):
    with pytest.raises(TypeError, match=r"RecordingTask\(\.\.\.\)"):
        graph.add(RecordingTask)


def test_a_periodic_call_lasts_while_the_graph_is_open_and_survives_errors(graph, caplog):
    ticks = []
    graph.every(0.002, lambda: ticks.append(1) or len(ticks) > 1 or raise_error())
    with graph:
        wait_until(lambda: len(ticks) >= 3)
    assert "thinkgraph-periodic" not in [thread.name for thread in threading.enumerate()]
    assert "test error" in caplog.text


class AsyncTask(tg.Task):
    async def init(self):
        self.loops = [asyncio.get_running_loop()]

    async def run(self):
        self.loops.append(asyncio.get_running_loop())

    async def destroy(self):
        self.loops.append(asyncio.get_running_loop())


def test_async_with_runs_the_life_cycle_on_the_callers_loop(graph):
    async def main():
        async with graph:
            await graph.run_async()
            await asyncio.to_thread(graph.run)
            with pytest.raises(RuntimeError, match="use run_async"):
                graph.run()
        return asyncio.get_running_loop()

    graph.add(task := AsyncTask())
    assert [asyncio.run(main())] * 4 == task.loops


def test_an_async_task_stays_on_the_loop_of_its_init(graph):
    graph.add(task := AsyncTask())
    with graph:
        graph.run()
        asyncio.run(graph.run_async())
    assert task.loops == task.loops[:1] * 4


@pytest.mark.skipif(sys.platform == "win32", reason="SIGTERM cannot be handled")
@pytest.mark.parametrize("call", ["g.run()", "g.start().wait()", "asyncio.run(g.run_async())"])
def test_sigterm_destroys_the_tasks_and_ends_the_process(call):
    code = f"""
        import asyncio, time, thinkgraph as tg
        class Server(tg.Task):
            def run(self):
                print("running", flush=True)
                for _ in range(600):
                    time.sleep(0.1)
            async def destroy(self):
                print("destroyed")
        g = tg.Graph()
        g.add(Server())
        {call}
    """
    with start_python(code) as process:
        assert process.stdout.readline() == "running\n"
        process.terminate()
        assert process.communicate(timeout=TIMEOUT_SECONDS)[0] == "destroyed\n"
    assert process.returncode == -signal.SIGTERM


def test_the_sigterm_handler_is_removed_with_the_last_task(graph):
    graph.add(RecordingTask([], "a"))
    with graph:
        assert signal.getsignal(signal.SIGTERM) != signal.SIG_DFL
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
