import threading
import time

import pytest

import thinkgraph as tg
from tests.engine.helpers import (
    TIMEOUT_SECONDS,
    BlockingNode,
    ConcurrencyCounter,
    create_barrier_node,
    do_nothing,
    wait_until,
)


def test_a_node_starts_without_waiting_for_the_rest_of_its_layer(graph):
    slow = BlockingNode()
    root = graph.add(do_nothing)
    graph.add(slow, root)
    graph.add(lambda _: slow.released.set(), graph.add(do_nothing, graph.add(do_nothing, root)))
    assert graph.run()["BlockingNode"] == "released"


@pytest.mark.parametrize("options", [{}, {"on_event": id}])
@pytest.mark.parametrize("fast_node_count", [0, 200])
def test_siblings_that_were_always_fast_overlap_when_they_block(graph, options, fast_node_count):
    work = [do_nothing]
    root = graph.sequence(*[do_nothing] * (1 + fast_node_count))
    siblings = [graph.add(lambda _: work[0](), root) for _ in range(4)]
    for _ in range(30):
        graph.run(**options)
    work[0] = create_barrier_node(4)
    run = graph.run(**options)
    assert sorted(run[node] for node in siblings) == [0, 1, 2, 3]


def test_one_worker_runs_all_in_order_on_the_callers_thread(graph):
    seen = []

    def append_log(name):
        time.sleep(0.002)
        seen.append((name, threading.get_ident()))

    graph.add(append_log, "a")
    graph.map(append_log, "bc")
    graph.add(append_log, "d", cost=9)
    graph.run(workers=1)
    assert seen == [(name, threading.get_ident()) for name in "abcd"]


def test_a_chain_stays_on_the_callers_thread(graph):
    last = graph.add(threading.get_ident, after=graph.add(time.sleep, 0.01))
    assert graph.run()[last] == graph.run()[last] == threading.get_ident()


@pytest.mark.parametrize("options", [{}, {"timeout": 60}])
def test_concurrency_equals_the_worker_count(graph, options):
    counter = ConcurrencyCounter(3)
    for _ in range(20):
        graph.add(counter, **options)
    graph.run(workers=3)
    assert counter.max_count == 3


def get_start_order(graph):
    started = []
    graph.run(
        workers=tg.Limit(1), on_event=lambda e: e.kind == "started" and started.append(e.path)
    )
    return " ".join(started)


def test_the_longest_remaining_path_goes_first_even_in_mid_chain(graph):
    graph.add(do_nothing, name="short", cost=2)
    graph.add(do_nothing, graph.add(do_nothing, name="head", cost=5), name="tail", cost=1)
    assert get_start_order(graph) == "head short tail"


def test_the_times_of_one_run_order_the_next(graph):
    graph.add(do_nothing, name="short")
    graph.add(time.sleep, 0.2, name="long")
    assert get_start_order(graph) == "short long"
    assert get_start_order(graph) == "long short"


def test_priority_outranks_path_length_and_is_inherited(graph):
    graph.add(do_nothing, name="long", cost=5)
    graph.map(do_nothing, [1], name="urgent", priority=1)
    graph.add(do_nothing, name="idle", cost=9, priority=-1)
    assert get_start_order(graph) == "urgent urgent[0] long idle"


def test_a_limit_holds_across_graphs_and_runs():
    database, counter = tg.Limit(2, "database"), ConcurrencyCounter(2)
    graphs = [tg.Graph(), tg.Graph()]
    graphs[0].map(counter, range(8), limit=database)
    for _ in range(8):
        graphs[1].add(counter, limit=database)
    for handle in [graph.start() for graph in graphs * 2]:
        handle.wait(TIMEOUT_SECONDS)
    assert counter.max_count == 2


def test_a_node_that_waits_for_a_limit_holds_no_worker(graph):
    limit, blocker = tg.Limit(1), BlockingNode()
    graph.add(blocker, limit=limit, priority=2)
    graph.add(do_nothing, limit=limit, priority=1)
    graph.add(blocker.released.set)
    assert graph.run(workers=2)["BlockingNode"] == "released"


def test_limits_named_in_any_order_do_not_deadlock(graph):
    limits, counter = [tg.Limit(1), tg.Limit(1)], ConcurrencyCounter(1)
    for turn in range(12):
        graph.add(counter, limit=limits[:: (-1) ** turn])
    graph.run(timeout=TIMEOUT_SECONDS)
    assert counter.max_count == 1


def test_an_abandoned_node_holds_its_permit_until_it_returns(graph):
    limit, blocked, other = tg.Limit(1), BlockingNode(), tg.Graph()
    graph.add(blocked, limit=limit, timeout=0.01)
    other.add(blocked.released.is_set, limit=limit, name="second")
    with pytest.raises(tg.NodeError):
        graph.run()
    handle = other.start()
    wait_until(lambda: limit._waiters)
    blocked.released.set()
    assert handle.wait(TIMEOUT_SECONDS)["second"]


def test_many_runs_share_one_pool_even_when_nested(graph):
    pool, counter, inner = tg.Limit(2), ConcurrencyCounter(2), tg.Graph()
    inner.map(counter, range(3))
    for _ in range(3):
        graph.add(lambda: inner.run(workers=pool))
        graph.add(counter)
    for handle in [graph.start(workers=pool) for _ in range(3)]:
        handle.wait(TIMEOUT_SECONDS)
    assert counter.max_count == 2


def test_more_nodes_than_workers_may_each_run_a_graph(graph, run_options):
    inner = tg.Graph()
    inner.add(sum, inner.gather([inner.add(lambda: time.sleep(0.002) or 1) for _ in range(3)]))
    nodes = [graph.add(lambda: inner.run(workers=2)["sum"]) for _ in range(10)]
    run = graph.run(**{"workers": 2, **run_options})
    assert [run[node] for node in nodes] == [3] * 10


def test_spread_runs_its_items_concurrently_on_the_runs_workers(graph):
    node = graph.add(lambda: tg.spread(create_barrier_node(3), "abc"))
    assert sorted(graph.run(workers=3)[node]) == [0, 1, 2]


def test_spreading_nodes_share_the_workers(graph):
    counter = ConcurrencyCounter(2)
    for _ in range(4):
        graph.add(lambda: tg.spread(lambda _: tg.spread(counter, range(2)), range(3)))
    graph.run(workers=2)
    assert counter.max_count == 2


def test_a_node_can_catch_the_error_of_an_item_that_it_spreads(graph, run_options):
    def catch_item_error():
        try:
            return tg.spread(lambda n: 1 / n, [1, 0, 2])
        except ZeroDivisionError:
            return tg.spread(str, [1, 2])

    assert graph.run(node := graph.add(catch_item_error), **run_options)[node] == ["1", "2"]


def test_a_suspended_run_releases_its_permits(graph):
    limit, blocker, other = tg.Limit(1), BlockingNode(), tg.Graph()
    graph.add(blocker, limit=limit, priority=1)
    graph.add(do_nothing, limit=limit)
    other.add(do_nothing, limit=limit)
    handle = graph.start()
    wait_until(blocker.started.is_set)
    handle.suspend()
    blocker.released.set()
    other.run(timeout=TIMEOUT_SECONDS)
    handle.resume()
    assert handle.wait(TIMEOUT_SECONDS).state("do_nothing") == "finished"
