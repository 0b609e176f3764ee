"""Nodes inside containers, and overridden values."""

from collections import OrderedDict, defaultdict, deque, namedtuple
from dataclasses import dataclass

import pytest

import thinkgraph as tg
from tests.engine.helpers import do_nothing, raise_error

Point = namedtuple("Point", "x y")


@dataclass(frozen=True, slots=True)
class Interval:
    low: object
    high: object = None


CONTAINERS = {
    "middle of a list": lambda item: [0, *range(50), item, 0],
    "nested": lambda item: {"a": [(0, {"b": item})], "c": [1]},
    "named tuple": lambda item: Point(item, [item]),
    "frozen dataclass": lambda item: Interval(Interval(item)),
    "key": lambda item: {item: 1},
    "set": lambda item: frozenset({item}),
    "deque": lambda item: deque([item], 3),
    "subclasses": lambda item: OrderedDict(a=defaultdict(list, b=item)),
}


@pytest.mark.parametrize("create", CONTAINERS.values(), ids=CONTAINERS)
def test_a_node_inside_a_container_gives_its_value(graph, create):
    container = create(graph.add(int, "7"))
    nodes = [graph.add(repr, container), graph.add(lambda x: repr(x), kwargs={"x": container})]
    assert graph.run(joined := graph.gather(nodes))[joined] == [repr(create(7))] * 2


def test_control_nodes_take_containers_of_nodes(graph):
    one = graph.add(int, "1")
    node = graph.map(lambda item, options: item + options["step"], [one, 5], {"step": one})
    assert graph.run()[node] == [2, 6]


def test_a_container_without_nodes_is_passed_by_identity(graph):
    rows = [[1], 2]
    rows.append(rows)
    assert graph.run(node := graph.add(lambda value: value, rows))[node] is rows


def test_a_list_that_gains_a_node_is_searched_again(graph):
    values = list(range(100))
    graph.add(len, values)
    values.append(graph.add(int, "1"))
    assert graph.run(node := graph.add(sum, values))[node] == 4951


def test_a_container_that_holds_itself_or_a_foreign_node_is_rejected(graph):
    cycle = [graph.add(int)]
    cycle.append(cycle)
    with pytest.raises(ValueError, match="must not contain itself"):
        graph.add(len, cycle)
    with pytest.raises(ValueError, match="belongs to another graph"):
        graph.add(len, [tg.Graph().add(int)])
    assert len(graph.nodes) == 1


def test_gather_of_a_dict_omits_skipped_values(graph, run_options):
    node = graph.gather({"a": graph.add(int), "b": graph.add(int, when=graph.add(bool))})
    assert graph.run(**run_options)[node] == {"a": 0}


@pytest.mark.parametrize("use", [bool, str, "{}".format, lambda node: f"{node:>5}"])
def test_a_node_has_no_truth_value_or_text(graph, use):
    with pytest.raises(TypeError):
        use(graph.add(int))


def test_an_override_skips_what_only_its_node_needs(graph, run_options):
    shared, expensive = graph.add(int, "2"), graph.add(raise_error, graph.input("path"))
    model = graph.add(raise_error, expensive, shared, after=graph.add(raise_error), name="model")
    product = graph.add(lambda a, b: a * b, model, shared)
    for outputs in (None, [product, model]):
        run = graph.run(outputs, overrides={"model": 21}, **run_options)
        assert (run[product], run[model], run.state(expensive)) == (42, 21, "skipped")


def test_an_override_lasts_for_one_run(graph):
    source = graph.add(int, "1")
    node = graph.add(str, source)
    graph.add(do_nothing, after=source)
    assert graph.start(overrides={source: None}).wait(30)[node] == "None"
    assert graph.run()[node] == "1"
