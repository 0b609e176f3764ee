import threading
from operator import add, mul, neg

import pytest

import thinkgraph as tg
from tests.engine.helpers import (
    TIMEOUT_SECONDS,
    BlockingNode,
    CancellableNode,
    create_barrier_node,
    do_nothing,
    raise_error,
)


def create_affine_graph():
    graph = tg.Graph("affine")
    scaled = graph.add(mul, graph.input("x"), graph.input("factor", default=2))
    graph.add(add, scaled, 1)
    return graph


def test_a_graph_is_a_reusable_node(graph, run_options):
    inner = create_affine_graph()
    twice = graph.add(inner, graph.add(inner, 1), kwargs={"factor": 10})
    assert graph.run(**run_options)[twice] == 31
    assert inner.run(inputs={"x": 0}).outputs == {"add": 1}


def test_a_nested_graph_can_name_its_outputs(graph):
    inner = create_affine_graph()
    inner.output(scaled="mul", shifted="add")
    assert graph.run(node := graph.add(inner, 3))[node] == {"scaled": 6, "shifted": 7}


@pytest.mark.parametrize(
    ("args", "kwargs", "message"),
    [
        ((), {}, 'no value is given for the graph\'s input "x"'),
        ((1, 2, 3), {}, "has 2 inputs, but gets 3"),
        ((1,), {"x": 1}, '"x" gets two values'),
        ((1,), {"facter": 1}, 'Did you mean "factor"'),
    ],
)
def test_arguments_that_do_not_match_a_graphs_inputs_are_rejected(graph, args, kwargs, message):
    with pytest.raises(TypeError, match=message):
        graph.add(create_affine_graph(), *args, kwargs=kwargs)


def test_a_nested_failure_names_its_whole_path(graph):
    inner = tg.Graph()
    divide = inner.add(lambda x: 1 / x, inner.input("x"), name="divide")
    graph.map(inner, [1, 0], name="all")
    with pytest.raises(tg.NodeError, match=r'"all\[1\]/divide" failed: ZeroDivision') as raised:
        graph.run()
    assert raised.value.node is divide


@pytest.mark.parametrize("workers", [1, 2])
def test_more_nested_graphs_than_workers_finish(graph, workers):
    deep = create_affine_graph()
    for _ in range(1500):
        outer = tg.Graph()
        outer.add(deep, outer.input("x"))
        deep = outer
    nodes = [graph.add(deep, 1), *(graph.add(create_affine_graph(), x) for x in range(20))]
    run = graph.run(workers=workers)
    assert [run[node] for node in nodes] == [3, *range(1, 41, 2)]


def test_nodes_of_different_nested_graphs_run_concurrently(graph):
    inner = tg.Graph()
    inner.add(create_barrier_node(4))
    for _ in range(4):
        graph.add(inner)
    assert sorted(graph.run(workers=4).outputs.values()) == [0, 1, 2, 3]


def test_a_graph_may_be_recursive(graph):
    n = graph.input("n")
    smaller = graph.add(graph, graph.add(add, n, -1), when=n)
    graph.output(
        graph.add(lambda n, rest: n * rest[0] if rest else 1, n, graph.gather([smaller]), name="n!")
    )
    assert graph.run(inputs={"n": 5})["n!"] == 120


def test_a_branch_runs_the_chosen_arms_only(graph, run_options):
    choice = graph.input("choice")
    node = graph.branch(
        choice,
        {"neg": neg, "affine": create_affine_graph(), "raise_error": raise_error},
        5,
        default=str,
    )
    choices = ["neg", "affine", "other", ["affine", "neg"], []]
    values = [graph.run(inputs={"choice": item}, **run_options)[node] for item in choices]
    assert values == [-5, 11, "5", {"affine": 11, "neg": -5}, {}]


def test_a_branch_with_no_arm_for_the_choice_lists_its_arms(graph):
    graph.branch(graph.add(str, "c"), {"a": do_nothing, "b": do_nothing})
    with pytest.raises(tg.NodeError, match="no arm for 'c', only for 'a', 'b'"):
        graph.run()


def test_a_false_when_skips_the_node_and_its_readers_but_not_those_that_only_wait(
    graph, run_options
):
    skipped = graph.add(raise_error, when=graph.add(bool, 0))
    reader = graph.add(raise_error, skipped)
    waiter = graph.add(str, 1, after=reader)
    joined = graph.gather([reader, graph.add(str, 2, when=graph.add(bool, 1))])
    run = graph.run([reader, waiter, joined], **run_options)
    assert (run[waiter], run[joined], run.state(reader)) == ("1", ["2"], "skipped")
    with pytest.raises(KeyError, match="it was skipped"):
        run[reader]


def test_a_node_can_be_disabled_and_enabled(graph):
    node = graph.add(str, 1)
    node.enabled = False
    assert node not in graph.run()
    node.enabled = True
    assert graph.run()[node] == "1"


def test_repeat_passes_each_value_to_the_next_round(graph, run_options):
    calls = []
    counted = graph.repeat(create_affine_graph(), 0, times=graph.add(int, "3"))
    tested = graph.repeat(mul, 1, 3, until=lambda value: value > 50)
    capped = graph.repeat(mul, 1, 3, times=2, until=lambda value: value > 50)
    never = graph.repeat(raise_error, "start", times=0)
    graph.repeat(lambda: calls.append(1), times=2000)
    run = graph.run(**run_options)
    assert [run[node] for node in (counted, tested, capped, never)] == [7, 81, 9, "start"]
    assert len(calls) == 2000


def test_map_keeps_the_order_of_a_collection_made_in_the_run(graph, run_options):
    node = graph.map(pow, graph.add(range, graph.input("n")), 2)
    assert graph.run(inputs={"n": 50}, **run_options)[node] == [n * n for n in range(50)]
    assert graph.run(inputs={"n": 0}, **run_options)[node] == []


def test_the_items_of_a_map_run_concurrently(graph):
    assert sorted(graph.run(node := graph.map(create_barrier_node(3), "abc"), workers=3)[node]) == [
        0,
        1,
        2,
    ]


def test_a_map_over_an_iterator_gives_the_same_in_every_run(graph):
    node = graph.map(neg, iter([1, 2]))
    assert graph.run()[node] == graph.run()[node] == [-1, -2]


def test_a_map_retries_only_the_item_that_failed(graph):
    calls = []

    def flaky(item):
        calls.append(item)
        if item == "b" and calls.count("b") == 1:
            raise OSError
        return item

    assert graph.run(node := graph.map(flaky, "abc", retries=1))[node] == list("abc")
    assert sorted(calls) == list("abbc")


def test_a_race_cancels_and_abandons_the_slower_bodies(graph):
    unresponsive, slower = BlockingNode(), CancellableNode()

    def winner():
        return (
            unresponsive.started.wait(TIMEOUT_SECONDS)
            and slower.started.wait(TIMEOUT_SECONDS)
            and "won"
        )

    node = graph.first([unresponsive, raise_error, slower, winner])
    assert graph.run(workers=4)[node] == "won"
    assert slower.stopped.wait(TIMEOUT_SECONDS)
    unresponsive.released.set()


def test_the_first_k_come_in_the_order_of_finishing(graph):
    observed = threading.Event()
    node = graph.first(
        [lambda: observed.wait(TIMEOUT_SECONDS) and "late", CancellableNode(), lambda: "early"], k=2
    )
    run = graph.run(workers=3, on_event=lambda event: event.value == "early" and observed.set())
    assert run[node] == ["early", "late"]


def test_a_race_fails_once_too_few_can_succeed(graph):
    node = graph.first([raise_error, raise_error, CancellableNode()], k=2)
    with pytest.raises(tg.NodeError) as raised:
        graph.run(workers=3)
    assert [error.node for error in (raised.value, *raised.value.others)] == [node, node]


def test_a_node_can_return_a_graph_to_run(graph, run_options):
    def make(count):
        created = tg.Graph()
        created.add(sum, created.gather([created.add(neg, n) for n in range(count)]))
        return created

    assert graph.run(node := graph.expand(make, 4), **run_options)[node] == -6


def test_expand_rejects_a_value_that_is_not_a_graph(graph):
    graph.expand(do_nothing)
    with pytest.raises(tg.NodeError, match="must return a Graph, not None"):
        graph.run()
