"""What the probe and the store make of real runs."""

import gc
import json
import threading
import time
import weakref
from dataclasses import dataclass, field

import numpy as np
import pytest

import thinkgraph as tg
from thinkgraph.server.monitor import probe, run_tree
from thinkgraph.server.monitor.flow_layout import compute_flow_positions
from thinkgraph.server.monitor.messages import MAX_ENDED_RUNS
from thinkgraph.server.monitor.previews import MAX_PREVIEW_LENGTH, format_preview
from thinkgraph.server.monitor.trace_reader import TraceError, read_trace


def index_by_path(entry, prefix=""):
    entries = {}
    for name, child in (entry.children or {}).items():
        path = f"{prefix}{'/' if prefix and entry.topology else ''}{name}"
        entries |= {path: child, **index_by_path(child, path)}
    return entries


def get_states(run):
    return {path: entry.state for path, entry in index_by_path(run.root).items()}


def build_nested_graph():
    body = tg.Graph()
    body.add(abs, body.add(int, body.input("text")))
    graph = tg.Graph("nested")
    graph.add(sum, graph.map(body, ["1", "x"], name="parse"))
    graph.branch(graph.add(len, "ab"), {2: list}, name="choose")
    return graph


def test_a_live_run_and_its_trace_have_the_same_tree(monitor, tmp_path):
    with pytest.raises(tg.NodeError) as raised:
        build_nested_graph().run(keep_going=True)
    raised.value.run.save_trace(tmp_path / "trace.json")
    expected = dict.fromkeys(["len", "choose", "choose[2]"], "finished")
    expected |= dict.fromkeys(["parse[0]", "parse[0]/int", "parse[0]/abs"], "finished")
    expected |= dict.fromkeys(["parse", "parse[1]", "parse[1]/int"], "failed")
    expected |= dict.fromkeys(["parse[1]/abs", "sum"], "skipped")
    (live,) = monitor.flush()
    for run in (live, read_trace(tmp_path / "trace.json").runs[1]):
        entries = index_by_path(run.root)
        assert (run.header.name, run.header.state, get_states(run)) == (
            "nested",
            "failed",
            expected,
        )
        assert entries["parse[0]/abs"].sources == (entries["parse[0]/int"].id,)
    assert "invalid literal" in index_by_path(live.root)["parse[1]/int"].traceback


@pytest.mark.parametrize("executor", ["threads", "processes", "dask_client"])
def test_each_executor_reports_values_workers_and_the_critical_path(monitor, executor, request):
    graph = tg.Graph()
    slow = graph.add(time.sleep, 0.4, name="slow")
    graph.add(pow, graph.add(abs, -3, cache=True), 2, after=slow)
    is_remote = executor != "threads"
    run = graph.run(
        executor=request.getfixturevalue(executor) if executor == "dask_client" else executor
    )
    entries = index_by_path(monitor.flush()[0].root)
    assert (entries["abs"].preview, entries["pow"].preview) == ("3", "9")
    critical_path = [name for name, entry in entries.items() if entry.is_critical]
    assert entries["slow"].attempts[0][1] - entries["slow"].attempts[0][0] >= 0.39
    assert critical_path[-1] == run.critical_path()[-1].name == "pow"
    for entry in entries.values():
        worker = entry.attempts[-1][2]
        assert worker != "remote"
        assert worker.startswith("thread") != is_remote


def test_retries_cache_hits_and_miss_reasons_are_recorded(monitor):
    outcomes = iter(["x", "1", "1"])
    graph, events = tg.Graph(), []
    graph.add(abs, graph.add(lambda: int(next(outcomes)), name="fetch", retries=1), cache=True)
    graph.run(on_event=events.append)
    graph.run()
    first, second = (index_by_path(run.root) for run in monitor.flush())
    assert [attempt[3] for attempt in first["fetch"].attempts] == ["retrying", "finished"]
    assert first["abs"].cache_miss_reason == events[-1].cache_miss_reason is not None
    assert (first["abs"].state, second["abs"].state) == ("finished", "cached")


def test_a_chain_stays_on_the_callers_thread(monitor):
    def get_thread(previous=()):
        tg.progress(0.5)
        time.sleep(0.005)
        return {*previous, threading.get_ident()}

    graph = tg.Graph()
    last = graph.add(get_thread, graph.add(get_thread, graph.add(get_thread)))
    assert [graph.run()[last] for _ in range(3)] == [{threading.get_ident()}] * 3


def test_the_probe_keeps_no_value_or_error_alive(monitor):
    references = []

    def create_array(should_fail):
        references.append(weakref.ref(array := np.zeros(3)))
        return 1 / 0 if should_fail else array

    graph = tg.Graph()
    graph.add(len, graph.map(create_array, [False, True], on_error=lambda error: None))
    graph.add(create_array, True)
    with pytest.raises(tg.NodeError):
        graph.run(keep_going=True)
    gc.collect()
    assert [reference() for reference in references] == [None] * 3


@pytest.mark.parametrize("flush_interval", [1, 10_000])
def test_many_runs_evict_the_oldest_but_not_a_failure(monitor, flush_interval):
    graph = tg.Graph()
    graph.add(int, graph.input("text"))
    with pytest.raises(tg.NodeError):
        graph.run(inputs={"text": "x"})
    for number in range(3 * MAX_ENDED_RUNS):
        graph.run(inputs={"text": "1"})
        if number % flush_interval == 0:
            monitor.flush()
    assert not monitor.probe._active
    monitor.flush()
    overview = monitor.store.get_overview()
    assert overview["runCount"] == 3 * MAX_ENDED_RUNS + 1
    assert [run["state"] for run in overview["runs"]] == ["finished"] * MAX_ENDED_RUNS + ["failed"]


def test_items_past_the_limit_are_counted_and_a_failure_is_listed(monitor, monkeypatch):
    monkeypatch.setattr(run_tree, "MAX_NESTED_ENTRIES", 10)
    graph = tg.Graph()
    graph.map(int, [*"1" * 99, "x"], name="parse")
    with pytest.raises(tg.NodeError):
        graph.run(workers=1)
    (run,) = monitor.flush()
    entries = index_by_path(run.root)
    assert +entries["parse"].counts == {"finished": 99, "failed": 1}
    assert (len(entries), entries["parse[99]"].state, run.unlisted_count) == (12, "failed", 89)


def test_a_stalled_server_bounds_the_queue_of_a_run(monitor, monkeypatch):
    monkeypatch.setattr(probe, "MAX_QUEUED_EVENTS", 50)
    graph = tg.Graph()
    graph.add(sum, graph.map(abs, range(500)))
    assert graph.run()["sum"] == sum(range(500))
    (run,) = monitor.flush()
    assert run.header.dropped_event_count > 900
    assert index_by_path(run.root)["sum"].preview == "124750"


def test_only_changed_entries_are_sent(monitor):
    graph = tg.Graph()
    version = graph.add(lambda: monitor.flush()[0].version, after=graph.add(int), name="first")
    graph.add(lambda since: monitor.flush()[0].get_changes(since), version, name="second")
    changes = {row["name"]: row["state"] for row in graph.run()["second"]}
    assert changes == {"graph": "waiting", "first": "finished", "second": "running"}


@dataclass
class Account:
    name: str
    password: str = field(repr=False)


class FailingRepr:
    def __repr__(self):
        raise SystemExit


def test_a_preview_is_short_and_calls_no_user_code():
    cycle = []
    cycle += [cycle] * 100
    assert format_preview({"a": [1, 2.5], "b": None}) == "{'a': [1, 2.5], 'b': None}"
    assert format_preview(list(range(10**5))) == "[0, 1, 2, 3, 4, 5, 6, 7, … 100,000 items]"
    assert format_preview(np.ones((2, 1), int)) == "ndarray 2 × 1, int64: [1, 1]"
    assert format_preview([FailingRepr(), 10**5000]) == "[<FailingRepr>, <int>]"
    assert format_preview(Account("ada", "secret")) == "Account(name='ada', …)"
    for value in (cycle, "x" * 10**6):
        assert len(format_preview(value)) <= MAX_PREVIEW_LENGTH


def test_a_trace_without_a_topology_opens(tmp_path):
    graph, path = tg.Graph(), tmp_path / "trace.json"
    graph.add(abs, graph.add(int))
    graph.run().save_trace(path)
    path.write_text(json.dumps({"traceEvents": json.loads(path.read_text())["traceEvents"]}))
    assert get_states(read_trace(path).runs[1]) == {"int": "finished", "abs": "finished"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "Expecting value"),
        ("[]", "expected a JSON object"),
        ('{"nodes": []}', "'traceEvents' is missing"),
        (
            '{"traceEvents":[],"thinkgraph":{"graphs":[{"names":["a"],"predecessors":[[0]]}]}}',
            "not an earlier node",
        ),
    ],
)
def test_an_invalid_trace_is_rejected_with_its_cause(tmp_path, text, cause):
    (tmp_path / "trace.json").write_text(text)
    with pytest.raises(TraceError, match=cause):
        read_trace(tmp_path / "trace.json")


@pytest.mark.parametrize("reach", [0, 1, 40])
def test_every_edge_points_along_x_and_no_nodes_coincide(reach):
    random = np.random.default_rng(0)
    predecessors = [
        random.integers(max(0, node - reach), node, 2).tolist() if node and reach else []
        for node in range(200)
    ]
    points = compute_flow_positions(predecessors)
    assert len(np.unique(points.round(5), axis=0)) > 190
    assert all(points[o, 0] < points[n, 0] for n, others in enumerate(predecessors) for o in others)


@pytest.mark.parametrize("executor", ["threads", "processes"])
def test_a_value_from_on_error_is_a_fallback_with_the_failed_attempt(monitor, executor):
    graph, body = tg.Graph(), tg.Graph()
    body.add(int, body.input("text"))
    graph.add(time.sleep, 2, timeout=0.1, on_error=lambda error: "default")
    graph.map(int, ["1", "x"], name="items", retries=1, on_error=lambda error: 0)
    graph.map(body, ["1", "x"], name="graphs", on_error=lambda error: 0)
    graph.add(body, "x", name="nested", on_error=lambda error: 0)
    graph.run(executor=executor)
    entries = index_by_path(monitor.flush()[0].root)
    fallbacks = {path for path, entry in entries.items() if entry.state == "fallback"}
    assert fallbacks == {"sleep", "items[1]", "graphs[1]", "nested"}
    assert +entries["items"].counts == {"finished": 1, "fallback": 1}
    assert "invalid literal" in entries["items[1]"].traceback
    ((start, end, *_),) = entries["sleep"].attempts
    assert end - start >= 0.09
    assert entries["sleep"].preview == "'default'"
    assert "TimeoutError" in entries["sleep"].traceback


def test_a_trace_tells_a_cancel_between_nodes_from_skipped_nodes(tmp_path):
    graph, path = tg.Graph(), tmp_path / "trace.json"
    graph.add(abs, graph.add(int, when=graph.add(bool)))
    graph.run().save_trace(path)
    assert read_trace(path).runs[1].header.state == "finished"

    graph, is_suspended, has_finished = tg.Graph(), threading.Event(), threading.Event()
    graph.add(int, after=graph.add(is_suspended.wait, 30))
    handle = graph.start(on_event=lambda event: event.kind == "finished" and has_finished.set())
    handle.suspend()
    is_suspended.set()
    has_finished.wait(1)  # The first node does not start if the suspend precedes it.
    handle.cancel()
    with pytest.raises(tg.RunCancelled) as raised:
        handle.wait(30)
    raised.value.run.save_trace(path)
    assert read_trace(path).runs[1].header.state == "cancelled"
