import pickle
from functools import partial
from operator import add

import pytest

import thinkgraph as tg
from tests.engine.helpers import do_nothing, raise_error


def test_nodes_among_the_arguments_give_their_values(graph, run_options):
    first = graph.add(lambda: 1)
    nodes = [
        graph.add(lambda *values: values, *[first, 2, 3, first, 5][:count]) for count in range(6)
    ]
    named = graph.add(lambda a, b, *, c, d: (a, b, c, d), first, 2, kwargs={"d": first, "c": 3})
    run = graph.run(**run_options)
    assert [run[node] for node in nodes] == [(1, 2, 3, 1, 5)[:count] for count in range(6)]
    assert run[named] == (1, 2, 3, 1)


class NoTruthValue:
    def __bool__(self):
        raise TypeError("ambiguous")

    __eq__ = __len__ = __bool__


@pytest.mark.parametrize(
    "value", [None, False, (), (len, "abc"), "source", NoTruthValue(), ValueError(), tg.Graph()]
)
def test_values_pass_through_unchanged(graph, run_options, value):
    source = graph.add(lambda: value, name="source")
    given = graph.input("given")
    passed = graph.add(lambda *values: values, source, given, value)
    run = graph.run([source, passed], {"given": value}, **run_options)
    assert run[source] is value
    assert [item is value for item in run[passed]] == [True] * 3


def test_ordering_edges_may_name_nodes_that_come_later(graph, run_options):
    order = []
    graph.add(order.append, "last", after=["middle"])
    middle = graph.add(order.append, "middle", name="middle")
    middle.after(graph.add(order.append, "first"))
    graph.run(**run_options)
    assert order == ["first", "middle", "last"]


def test_a_sequence_orders_functions_and_nodes(graph, run_options):
    order = []
    third = graph.add(order.append, 3)
    start = graph.add(order.append, 1)
    assert graph.sequence(partial(order.append, 2), third, after=start) is third
    graph.run(**run_options)
    assert order == [1, 2, 3]


def test_a_partial_run_needs_only_its_own_nodes_and_inputs(graph, run_options):
    graph.add(raise_error, graph.input("unused"))
    total = graph.add(add, graph.input("a"), graph.input("b", default=10), name="total")
    assert graph.run("total", {"a": 1}, **run_options)[total] == 11
    assert graph.run(total, {graph["a"]: 1, "b": 2}, **run_options).outputs == {"total": 3}


def test_by_default_the_values_that_no_node_reads_are_kept(graph, run_options):
    read = graph.add(lambda: 1, name="read")
    awaited = graph.add(lambda value: 2, read, name="awaited")
    graph.add(do_nothing, after=awaited)
    run = graph.run(**run_options)
    assert run.outputs == {"awaited": 2, "do_nothing": None}
    assert read not in run
    with pytest.raises(KeyError, match=r"did not keep it. Name it in outputs"):
        run[read]


def test_a_node_can_have_several_named_outputs(graph, run_options):
    parts = graph.add(lambda: {"train": [1, 2], "test": [3]}, name="split")
    size = graph.add(len, parts["train"])
    run = graph.run([size, parts["test"]], **run_options)
    assert run.outputs == {"len": 2, "split[test]": [3]}
    assert run[parts["test"]] == [3]


def test_nodes_can_be_added_between_runs(graph):
    first = graph.add(lambda: 1)
    earlier = graph.run()
    second = graph.add(add, first, 1)
    assert graph.run()[second] == 2
    with pytest.raises(KeyError, match="added after the run"):
        earlier[second]


def test_a_graph_can_be_pickled_even_while_it_is_open(graph):
    node = graph.add(sum, graph.map(add, graph.input("items"), 1), name="total")
    with graph:
        graph.run(inputs={"items": []})
        copy, copied_node = pickle.loads(pickle.dumps((graph, node)))
    assert copy.run(inputs={"items": [1, 2]})[copied_node] == 5


def test_an_empty_graph_runs(graph, run_options):
    assert graph.run(**run_options).outputs == {}


def test_a_cycle_is_listed_in_order(graph):
    graph.add(do_nothing, name="outside", after="c")
    a = graph.add(do_nothing, name="a", after="c")
    c = graph.add(do_nothing, graph.add(do_nothing, a, name="b"), name="c")
    with pytest.raises(tg.CycleError, match="c -> a -> b -> c") as raised:
        graph.run()
    assert raised.value.nodes == [c, a, graph["b"]]


def test_a_node_that_waits_for_itself_is_a_cycle(graph):
    graph.add(do_nothing, name="a", after="a")
    with pytest.raises(tg.CycleError, match="a -> a"):
        graph.run()


def test_names_are_unique_and_a_given_name_takes_precedence(graph):
    first, second = graph.add(do_nothing), graph.add(partial(do_nothing))
    assert [first.name, second.name] == ["do_nothing", "do_nothing#2"]
    given = graph.add(raise_error, name="do_nothing")
    assert graph["do_nothing"] is given
    assert len({first.name, second.name, given.name}) == 3


@pytest.mark.parametrize(
    ("invalid_call", "error", "message"),
    [
        (lambda graph: graph.add(3), TypeError, "needs a function"),
        (
            lambda graph: graph.add(do_nothing, name="path"),
            ValueError,
            'already has a node named "path"',
        ),
        (
            lambda graph: graph.add(do_nothing, tg.Graph().add(raise_error)),
            ValueError,
            '"raise_error" belongs to another',
        ),
        (
            lambda graph: graph.add(do_nothing, after=[raise_error]),
            TypeError,
            "expected a node or its name",
        ),
        (
            lambda graph: graph.add(do_nothing, after=raise_error),
            TypeError,
            "expected a node or its name",
        ),
        (lambda graph: graph.add(do_nothing, retry=1), TypeError, 'Did you mean "retries"'),
        (lambda graph: graph.add(do_nothing, depth=1), TypeError, "go in kwargs="),
        (lambda graph: graph.add(do_nothing, kwargs=[1]), TypeError, "kwargs must be a mapping"),
        (lambda graph: graph.add(do_nothing, retries=-1), ValueError, "retries must be 0 or more"),
        (lambda graph: graph.add(do_nothing, timeout="1"), TypeError, "timeout must be a number"),
        (
            lambda graph: graph.add(do_nothing, cost=float("nan")),
            ValueError,
            "cost must be 0 or more",
        ),
        (lambda graph: graph.add(do_nothing, limit=2), TypeError, "must be a Limit"),
        (lambda graph: graph.add(do_nothing, when=False), TypeError, "when must be a node"),
        (lambda graph: graph.input(3), TypeError, "name must be a string"),
        (lambda graph: graph.input(None), TypeError, "name must be a string"),
        (lambda graph: graph.repeat(do_nothing), TypeError, "needs times, until"),
        (lambda graph: graph.first([do_nothing], k=2), ValueError, "k must be at most"),
        (
            lambda graph: graph.branch(graph["path"], [do_nothing]),
            TypeError,
            "arms must be a mapping",
        ),
        (lambda graph: graph.run(), ValueError, 'no value was given for the input "path"'),
        (lambda graph: graph.run(inputs={"pth": 1}), ValueError, 'Did you mean "path"'),
        (lambda graph: graph.run(inputs=["a"]), TypeError, "inputs must be a mapping"),
        (lambda graph: graph.run({"path": 1}), TypeError, "inputs="),
        (lambda graph: graph.run(["lode"]), KeyError, 'Did you mean "load"'),
        (
            lambda graph: graph.run(inputs={"path": 1}, workers=0),
            ValueError,
            "workers must be 1 or more",
        ),
        (
            lambda graph: graph.run(inputs={"path": 1}, on_event=1),
            TypeError,
            "on_event must be a function",
        ),
    ],
)
def test_an_invalid_call_raises_and_leaves_the_graph_unchanged(graph, invalid_call, error, message):
    load = graph.add(str, graph.input("path"), name="load")
    with pytest.raises(error, match=message):
        invalid_call(graph)
    assert len(graph.nodes) == 2
    assert graph.run(inputs={"path": 1})[load] == "1"


def test_an_unknown_name_in_after_names_the_waiting_node(graph):
    graph.add(do_nothing, name="load")
    graph.add(do_nothing, name="fit", after="lode")
    with pytest.raises(ValueError, match=r'"fit" is to run after.*Did you mean "load"'):
        graph.run()
