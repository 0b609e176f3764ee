"""An iterator has one consumer, and `map` consumes it lazily."""

import asyncio
import io
import itertools
import tracemalloc
from collections import deque
from dataclasses import make_dataclass
from types import SimpleNamespace

import pytest

import thinkgraph as tg
from tests.engine.helpers import TIMEOUT_SECONDS, create_barrier_node, raise_error
from thinkgraph.engine.values import MAX_REPLAYED_ITEMS

ITERATORS = {
    "generator": lambda: (n for n in range(3)),
    "map": lambda: map(abs, range(3)),
    "list iterator": lambda: iter([0, 1, 2]),
    "file": lambda: io.BufferedReader(io.BytesIO(b"0\n1\n2\n")),
}
SECOND_READERS = {
    "node": lambda graph, items: [graph.add(list, items) for _ in range(2)],
    "argument": lambda graph, items: graph.add(lambda a, b: [*a, *b], items, items),
    "map": lambda graph, items: graph.map(lambda _, shared: list(shared), "ab", items),
    "repeat": lambda graph, items: graph.repeat(lambda _, shared: [*shared], 0, items, times=2),
    "race": lambda graph, items: graph.first([list, list], items),
}


@pytest.mark.parametrize("add_readers", SECOND_READERS.values(), ids=SECOND_READERS)
@pytest.mark.parametrize("create", ITERATORS.values(), ids=ITERATORS)
@pytest.mark.parametrize("source", ["node", "input", "constant"])
def test_a_second_reader_of_an_iterator_fails(graph, add_readers, create, source):
    sources = {
        "node": graph.add,
        "input": lambda f: graph.input("x", f()),
        "constant": lambda f: f(),
    }
    add_readers(graph, sources[source](create))
    with pytest.raises(tg.NodeError, match="can be consumed only once"):
        graph.run()


CONTAINERS = {
    "dict": lambda items: {"name": "x", "rows": items},
    "nested": lambda items: [({"a": deque([{items}])},)],
    "long list": lambda items: [*range(5000), items],
    "after a long list": lambda items: [[[0] * 9000] * 9000, {"rows": items}],
    "dataclass": make_dataclass("Table", ["rows"], slots=True),
    "namespace": lambda items: SimpleNamespace(rows=items),
}


@pytest.mark.parametrize("wrap", CONTAINERS.values(), ids=CONTAINERS)
@pytest.mark.parametrize("source", ["node", "input", "constant"])
def test_a_second_reader_of_an_iterator_in_a_container_fails(graph, run_options, wrap, source):
    sources = {
        "node": lambda: graph.add(wrap, graph.add(ITERATORS["generator"])),
        "input": lambda: graph.input("x", wrap(iter("ab"))),
        "constant": lambda: wrap(iter("ab")),
    }
    graph.add(wrap, 0)  # The same type without an iterator.
    container = sources[source]()
    graph.add(id, container, after=graph.add(id, container, name="first"))
    with pytest.raises(tg.NodeError, match='only once, but node "first" has already received'):
        graph.run(**run_options)


@pytest.mark.parametrize(
    "add_readers",
    [
        lambda graph, items: [graph.add(len, [items]), graph.add(list, items)],
        lambda graph, items: [graph.add(len, [items, graph.add(int)]) for _ in range(2)],
        lambda graph, items: [pair := graph.add(lambda: (items, items)), pair[0], pair[1]],
        lambda graph, items: [pair := graph.add(lambda: (items, 0)), pair[0], graph.add(len, pair)],
        lambda graph, items: [rows := graph.map(iter, "ab"), graph.add(zip, rows, rows)],
        lambda graph, items: graph.map(max, "ab", CONTAINERS["dataclass"](items)),
    ],
)
def test_an_iterator_that_reaches_two_readers_by_different_paths_fails(graph, add_readers):
    add_readers(graph, iter("ab"))
    with pytest.raises(tg.NodeError, match="can be consumed only once"):
        graph.run()


def test_each_item_of_a_container_can_have_its_own_reader(graph, run_options):
    parts = graph.add(lambda: {"a": iter([1, 2]), "b": [iter([4])], "count": 3})
    totals = [graph.add(sum, items) for items in (parts["a"], parts["b"][0], iter([5]), iter([6]))]
    node = graph.gather([*totals, parts["count"]])
    assert graph.run(**run_options)[node] == [3, 4, 5, 6, 3]


def test_a_consumed_generator_in_a_container_is_neither_retried_nor_run_again(graph):
    generators = [ITERATORS["generator"]() for _ in range(2)]
    graph.add(lambda items: raise_error(sum(items[1])), generators, retries=1)
    with pytest.raises(tg.NodeError, match="was not retried"):
        graph.run()
    with pytest.raises(ValueError, match="exhausted generator"):
        graph.run()


def test_exclusive_readers_and_endless_counters_are_allowed(graph, run_options):
    items, counter = graph.add(iter, [1, 2]), graph.add(itertools.count)
    arms = [graph.add(sum, items, when=graph.add(bool, flag)) for flag in (0, 1)]
    node = graph.gather([*arms, graph.add(next, counter), graph.add(next, counter)])
    assert sorted(graph.run(**run_options)[node]) == [0, 1, 3]


@pytest.mark.parametrize("create", ITERATORS.values(), ids=ITERATORS)
def test_a_node_that_consumed_an_iterator_is_not_retried(graph, create):
    seen = []
    graph.add(lambda items: raise_error(seen.append(next(items))), graph.add(create), retries=1)
    with pytest.raises(tg.NodeError, match="was not retried, because an argument is an iterator"):
        graph.run()
    assert len(seen) == 1


def test_a_node_that_did_not_start_its_generator_is_retried(graph):
    outcomes = [list, raise_error]
    items = graph.add(ITERATORS["generator"])
    node = graph.add(lambda items: outcomes.pop()(items), items, retries=1)
    assert graph.run()[node] == [0, 1, 2]


@pytest.mark.parametrize("is_constant", [False, True])
def test_map_reads_a_bounded_number_of_items_ahead(graph, run_options, is_constant):
    produced, consumed = [], itertools.count()
    items = (produced.append(n) or n for n in range(3000))
    node = graph.map(
        lambda n: len(produced) - next(consumed), items if is_constant else graph.add(lambda: items)
    )
    assert not produced
    distances = graph.run(**run_options)[node]
    assert len(distances) == 3000
    assert max(distances) <= 200


def test_the_items_of_an_iterator_run_concurrently(graph):
    node = graph.map(create_barrier_node(3), graph.add(iter, "abc"))
    assert sorted(graph.run(workers=3)[node]) == [0, 1, 2]


def test_a_map_of_coroutines_over_an_iterator_keeps_its_order(graph):
    node = graph.map(lambda n: asyncio.sleep(0, n), graph.add(iter, range(300)))
    assert graph.run()[node] == list(range(300))


def test_an_item_runs_while_the_iterator_waits_for_its_result(graph, run_options):
    def forward(n, channel):
        return channel.put(n + 1) if n < 100 else channel.close()

    channel = tg.Channel(1)
    channel.put(0)
    node = graph.map(forward, channel, channel)
    assert len(graph.run(timeout=TIMEOUT_SECONDS, **run_options)[node]) == 101


def test_an_error_of_the_iterator_fails_the_map(graph, run_options):
    graph.map(abs, graph.add(lambda: (1 / n for n in (2, 1, 0))), name="items")
    with pytest.raises(tg.NodeError, match='"items" failed: ZeroDivisionError'):
        graph.run(**run_options)


def test_a_failed_item_ends_an_endless_map(graph, run_options):
    graph.map(lambda n: 1 / (n - 500), graph.add(itertools.count), name="items")
    with pytest.raises(tg.NodeError, match=r'"items\[500\]" failed'):
        graph.run(timeout=TIMEOUT_SECONDS, **run_options)


def test_a_long_constant_iterator_fails_in_a_second_run(graph):
    node = graph.map(abs, iter(range(MAX_REPLAYED_ITEMS + 1)))
    assert len(graph.run()[node]) == MAX_REPLAYED_ITEMS + 1
    with pytest.raises(tg.NodeError, match="an earlier run consumed"):
        graph.run()


def test_an_exhausted_constant_generator_is_rejected(graph):
    node = graph.add(sum, ITERATORS["generator"]())
    assert graph.run()[node] == 3
    with pytest.raises(ValueError, match='"sum" is or contains an exhausted generator'):
        graph.run()


def test_a_node_on_a_thread_pool_is_not_retried_with_a_consumed_iterator(graph, thread_pool):
    graph.add(lambda items: raise_error(next(items)), graph.add(iter, [1, 2]), retries=1)
    with pytest.raises(tg.NodeError, match="was not retried"):
        graph.run(executor=thread_pool)


def test_a_map_holds_few_large_items_at_once(graph):
    async def wait(item):
        await asyncio.sleep(0.001)

    graph.map(wait, (bytes(2**22) for _ in range(200)))
    tracemalloc.start()
    try:
        graph.run()
        assert tracemalloc.get_traced_memory()[1] < 2**27
    finally:
        tracemalloc.stop()
