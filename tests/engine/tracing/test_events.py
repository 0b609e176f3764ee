import time
from contextlib import contextmanager

import pytest

import thinkgraph as tg
from tests.engine.helpers import ConcurrencyCounter, do_nothing, raise_error


def test_a_listener_receives_each_event_in_order(graph, run_options):
    def work():
        tg.progress(0.5, "half", loss=0.3)
        tg.emit("found", 42)
        return "value"

    events, before = [], time.time()
    graph.add(do_nothing, graph.add(raise_error, graph.add(work), retries=1))
    with pytest.raises(tg.NodeError):
        graph.run(on_event=events.append, **run_options)
    assert [f"{event.node.name} {event.kind}" for event in events] == [
        *("work started", "work progress", "work found", "work finished"),
        *(
            "raise_error started",
            "raise_error retrying",
            "raise_error started",
            "raise_error failed",
            "do_nothing skipped",
        ),
    ]
    assert (events[1].fraction, events[1].message, events[1].extra) == (0.5, "half", {"loss": 0.3})
    assert (events[2].value, events[3].value, str(events[7].error)) == (42, "value", "test error")
    assert before <= events[0].time <= events[-1].time <= time.time()


def test_skipped_events_follow_a_failure_before_the_run_ends(graph):
    events = []
    graph.add(do_nothing, graph.add(do_nothing, graph.add(raise_error)), name="far below")
    graph.add(lambda: [event.path for event in events if event.kind == "skipped"], name="later")
    with pytest.raises(tg.NodeError) as raised:
        graph.run(workers=1, keep_going=True, on_event=events.append)
    assert raised.value.run["later"] == ["do_nothing", "far below"]


def test_a_listener_is_never_called_twice_at_once(graph):
    for _ in range(10):
        graph.add(time.sleep, 0.002)
    graph.run(on_event=(counter := ConcurrencyCounter(1)))
    assert counter.max_count == 1


def test_an_error_of_the_listener_ends_the_run(graph, run_options):
    started = []
    graph.add(started.append, graph.add(do_nothing))
    with pytest.raises(ValueError, match="test error"):
        graph.run(on_event=lambda event: event.kind == "finished" and raise_error(), **run_options)
    assert not started


def test_ctrl_c_within_a_listener_stops_the_node_that_was_reporting(graph):
    continued = []

    def interrupted(event):
        if event.kind == "progress":
            raise KeyboardInterrupt

    graph.add(lambda: continued.append(tg.progress(0.5)))
    with pytest.raises(KeyboardInterrupt):
        graph.run(workers=1, on_event=interrupted)
    assert not continued


def test_a_map_and_a_spread_report_their_progress(graph, run_options):
    events = []
    graph.map(do_nothing, "ab", name="map")
    graph.add(lambda: tg.spread(do_nothing, "ab"), name="spread")
    graph.run(on_event=events.append, **run_options)
    for name in ("map", "spread"):
        assert [e.fraction for e in events if (e.path, e.kind) == (name, "progress")] == [0.5, 1]
    assert {event.path for event in events if event.nested} == {"map[0]", "map[1]"}


def test_outside_a_run_a_node_is_a_plain_function():
    tg.progress(0.5)
    tg.emit("found")
    assert (tg.cancelled(), tg.spread(str, [1])) == (False, ["1"])
    with pytest.raises(ValueError, match="choose another kind"):
        tg.emit("finished")


def test_a_hook_wraps_each_call_and_receives_its_error(graph):
    log = []

    @contextmanager
    def hook(path):
        log.append(f"enter {path}")
        try:
            yield
        except ValueError:
            log.append(f"error in {path}")
            raise

    async def coroutine_node(item):
        log.append("body")

    graph.add(raise_error, graph.map(coroutine_node, "a"))
    with pytest.raises(tg.NodeError):
        graph.run(around=hook)
    assert log == ["enter coroutine_node[0]", "body", "enter raise_error", "error in raise_error"]


def test_the_progress_bar_counts_nodes_on_standard_error(graph, capsys):
    pytest.importorskip("rich")
    graph.add(do_nothing, graph.map(do_nothing, "abc"), name="[/not markup]")
    graph.run(progress=True)
    printed = capsys.readouterr()
    assert (printed.out, "2/2" in printed.err) == ("", True)
