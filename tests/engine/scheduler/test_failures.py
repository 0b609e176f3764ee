import pickle
import threading
import time
import traceback

import pytest

import thinkgraph as tg
from tests.engine.helpers import (
    TIMEOUT_SECONDS,
    BlockingNode,
    CancellableNode,
    create_barrier_node,
    do_nothing,
    raise_error,
    wait_until,
)


@pytest.mark.parametrize(
    "kind", [ValueError, SystemExit, StopIteration, GeneratorExit, tg.Cancelled]
)
def test_any_error_reaches_the_caller_by_name_and_the_graph_runs_again(graph, run_options, kind):
    errors = [kind("first time")]

    def fail_once():
        if errors:
            raise errors.pop()
        return "ok"

    graph.add(do_nothing)
    node = graph.add(fail_once)
    with pytest.raises(tg.NodeError, match=r'node "fail_once" failed: .*first time') as raised:
        graph.run(**run_options)
    assert raised.value.node is node
    assert type(raised.value.__cause__) is kind
    assert traceback.extract_tb(raised.value.__cause__.__traceback__)[-1].name == "fail_once"
    assert graph.run(**run_options)[node] == "ok"


def test_several_failures_are_all_reported_and_no_dependant_starts(graph):
    wait_at_barrier, started = create_barrier_node(3), []
    failing = [graph.add(lambda: raise_error(wait_at_barrier())) for _ in range(3)]
    graph.add(started.append, failing[0])
    graph.add(started.append, 1, after=failing[1])
    with pytest.raises(tg.NodeError, match="Also failed") as raised:
        graph.run(workers=4)
    assert {error.node for error in (raised.value, *raised.value.others)} == set(failing)
    assert not started


def test_the_first_failure_stops_the_run_and_cancels_running_nodes(graph):
    running = CancellableNode()
    later = graph.add(do_nothing, graph.add(running, name="running"))
    graph.add(lambda: raise_error(running.started.wait(TIMEOUT_SECONDS)))
    with pytest.raises(tg.NodeError) as raised:
        graph.run()
    run = raised.value.run
    assert (run.state("running"), run.state(later)) == ("cancelled", "skipped")
    assert not raised.value.others


def test_keep_going_finishes_the_other_branches(graph, run_options):
    failed = graph.add(raise_error)
    skipped = graph.add(do_nothing, graph.add(do_nothing, after=failed))
    graph.add(raise_error)
    succeeding = graph.add(str, graph.add(int, "1"))
    with pytest.raises(tg.NodeError) as raised:
        graph.run(keep_going=True, **run_options)
    run = raised.value.run
    assert len(raised.value.others) == 1
    assert run.outputs == {"str": "1"}
    assert [run.state(node) for node in (failed, skipped, succeeding)] == [
        "failed",
        "skipped",
        "finished",
    ]
    assert succeeding in run.times


def test_a_retry_does_not_rerun_finished_nodes(graph, run_options):
    calls = []

    def flaky(value):
        calls.append("flaky")
        if calls.count("flaky") < 3:
            raise OSError
        return value

    graph.add(calls.append, "beside")
    node = graph.add(flaky, graph.add(lambda: calls.append("before") or 7), retries=2)
    assert graph.run(**run_options)[node] == 7
    assert sorted(calls) == ["before", "beside", "flaky", "flaky", "flaky"]


def test_the_backoff_doubles_between_retries(graph):
    times = []
    graph.add(lambda: raise_error(times.append(time.perf_counter())), retries=2, backoff=0.02)
    with pytest.raises(tg.NodeError, match="after 3 attempts"):
        graph.run()
    assert times[1] - times[0] >= 0.02
    assert times[2] - times[1] >= 0.04


def test_a_backoff_blocks_neither_a_worker_nor_a_cancellation(graph):
    blocker = BlockingNode()
    graph.add(raise_error, retries=1, backoff=3600)
    graph.add(blocker)
    handle = graph.start(workers=1)
    assert blocker.started.wait(TIMEOUT_SECONDS)
    blocker.released.set()
    handle.cancel()
    with pytest.raises(tg.RunCancelled):
        handle.wait(TIMEOUT_SECONDS)


@pytest.mark.parametrize(
    ("kind", "raised"), [(KeyboardInterrupt, KeyboardInterrupt), (SystemExit, tg.NodeError)]
)
def test_keyboard_interrupt_and_system_exit_are_not_retried(graph, run_options, kind, raised):
    calls = []

    def raise_exit():
        calls.append(1)
        raise kind

    graph.add(raise_exit, retries=3)
    with pytest.raises(raised):
        graph.run(**run_options)
    assert calls == [1]


def test_a_timeout_error_says_that_the_thread_was_abandoned(graph, run_options):
    blocked = BlockingNode()
    graph.add(blocked, timeout=0.02)
    with pytest.raises(tg.NodeError, match=r"more than 0.02 s, and was abandoned") as raised:
        graph.run(**run_options)
    assert isinstance(raised.value.__cause__, TimeoutError)
    blocked.released.set()


def test_an_attempt_that_timed_out_is_cancelled_retried_and_ignored(graph, run_options):
    cancelled = threading.Event()

    def attempt():
        if not cancelled.is_set():
            wait_until(tg.cancelled)
            cancelled.set()
            return "too late"
        return "in time"

    node = graph.add(attempt, timeout=0.05, retries=999)
    assert graph.run(**run_options)[node] == "in time"


def test_a_timeout_counts_from_the_start_and_not_from_being_ready(graph):
    graph.add(time.sleep, 1.1)
    node = graph.add(str, 1, timeout=1)
    assert graph.run(workers=1)[node] == "1"


def test_a_timeout_covers_a_nested_graph_as_a_whole(graph, run_options):
    inner, started = tg.Graph(), []
    inner.add(started.append, inner.add(CancellableNode()))
    graph.add(inner, timeout=0.05, name="group")
    with pytest.raises(tg.NodeError, match='"group" failed: TimeoutError'):
        graph.run(**run_options)
    assert not started


def test_a_nested_graph_is_retried_as_a_whole_without_stopping_its_siblings(graph, run_options):
    inner, outcomes = tg.Graph(), [str, raise_error]
    inner.add(lambda: outcomes.pop()(1))
    nodes = [graph.add(inner, retries=1), graph.add(str, graph.add(time.sleep, 0.01))]
    assert [*map(graph.run(**run_options).__getitem__, nodes)] == ["1", "None"]


def test_a_run_that_times_out_names_what_was_running(graph, run_options):
    blocked, seconds = BlockingNode(), 0.02
    graph.add(blocked, name="blocked")
    while True:  # On a busy machine, the timeout may pass before the node starts.
        with pytest.raises(TimeoutError, match=f"more than {seconds:g} s") as raised:
            graph.run(timeout=seconds, **run_options)
        if 'abandoned: "blocked"' in str(raised.value):
            break
        seconds *= 2
    assert raised.value.run.state("blocked") == "cancelled"
    blocked.released.set()


def test_a_node_error_can_be_pickled(graph):
    graph.add(raise_error)
    with pytest.raises(tg.NodeError) as raised:
        graph.run()
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)
