import pytest

from tests.flows.building import make_arithmetic_nodes, make_copying_nodes, make_node, plan_nodes
from thinkgraph.flows.plan import Wire


def list_problems(directory, *nodes, **policy_options):
    return [str(problem) for problem in plan_nodes(directory, *nodes, **policy_options).problems]


def test_every_problem_is_found_at_once_and_names_its_node(tmp_path):
    messages = list_problems(
        tmp_path,
        make_node("a", "nubmer"),
        make_node("b", "number", valeu=1),
        make_node("data", "read_table", path="x.csv"),
        make_node("c", "add", {"a": "data.table"}),
        make_node("d", "add", {"a": "dat.table", "b": "b.vaule", "c": "b.value"}),
        {"id": "e", "block": "number", "params": {"value": "two"}, "input": {}},
        make_node("f", "add", {"a": "b", "b": ["b.value", "b.value"]}),
    )
    assert messages == [
        'a: there is no block "nubmer". Did you mean "number"?',
        'b: number has no param "valeu". Did you mean "value"?',
        'b: "value" needs a value.',
        'c: the input "a" takes the type number, but "data.table" has the type table.',
        'c: the input "b" is not wired.',
        'd: add has no input "c". Its inputs are: a, b.',
        'd: the input "a" comes from "dat", but there is no such node. Did you mean "data"?',
        'd: the input "b" comes from "b", which has no output "vaule". Did you mean "value"?',
        'e: a node has no field "input". Did you mean "inputs"?',
        'e: "value" must be a number, not "two".',
        'f: the input "a" comes from "b". Name its output too, as in "b.value".',
        'f: the input "b" takes one wire, not 2.',
    ]


def test_each_cycle_is_reported_and_excluded_from_the_plan(tmp_path):
    plan = plan_nodes(
        tmp_path,
        make_node("one", "number", value=1),
        make_node("a", "add", {"a": "one.value", "b": "b.value"}),
        make_node("b", "add", {"a": "one.value", "b": "a.value"}),
        make_node("self", "add", {"a": "one.value", "b": "self.value"}),
    )
    assert list(map(str, plan.problems)) == [
        "a: the wires form a cycle: a → b → a.",
        "self: the wires form a cycle: self → self.",
    ]
    assert list(plan.steps) == ["one"]


def test_steps_are_sorted_topologically(tmp_path):
    assert list(plan_nodes(tmp_path, *make_arithmetic_nodes()[::-1]).steps)[2:] == [
        "sum",
        "product",
    ]


def test_a_chain_as_long_as_the_limit_is_planned(tmp_path):
    chain = [
        make_node(f"n{i + 1}", "add", {"a": f"n{i}.value", "b": "n0.value"}) for i in range(9999)
    ]
    plan = plan_nodes(tmp_path, *chain[::-1], make_node("n0", "number", value=1))
    assert len(plan.find_ancestors(["n9999"])) == len(plan.steps) == 10_000


def test_a_bypassed_node_forwards_its_first_input(tmp_path):
    nodes = make_arithmetic_nodes()
    nodes[2]["bypass"] = True
    plan = plan_nodes(tmp_path, *nodes)
    assert "sum" not in plan.steps
    assert plan.steps["product"].wires["a"] == [Wire("two", "value")]


def test_a_bypassed_node_with_no_input_is_reported(tmp_path):
    nodes = make_arithmetic_nodes()
    nodes[0]["bypass"] = True
    assert list_problems(tmp_path, *nodes) == [
        'sum: the input "a" comes from "two", which is bypassed.'
    ]


@pytest.mark.parametrize(
    ("copy", "cause"),
    [
        ("../out.csv", "outside the flow's directory"),
        ("~/out.csv", "outside the flow's directory"),
        ("link/out.csv", "outside the flow's directory"),
        (".git/out.csv", "hidden"),
        ("in.csv", 'overwrite "in.csv", which "data" reads'),
        ("sub/../in.csv", 'which "data" reads'),
        ("to_input.csv", 'which "data" reads'),
        ("to_code.csv", "named like code"),
        ("to_flow.csv", "is a flow"),
    ],
)
def test_a_flow_cannot_write_outside_its_directory_or_over_protected_files(tmp_path, copy, cause):
    directory = tmp_path / "flows"
    directory.mkdir()
    (directory / "in.csv").write_text("a\n1\n")
    links = {"link": tmp_path, "to_input.csv": "in.csv", "to_code.csv": "a.py"}
    for name, target in {**links, "to_flow.csv": "a.flow.json"}.items():
        (directory / name).symlink_to(target)
    [problem] = list_problems(directory, *make_copying_nodes(copy=copy))
    assert cause in problem


def test_two_nodes_cannot_write_one_file(tmp_path):
    second_writer = make_node("again", "write_table", {"table": "data.table"}, path="./out.csv")
    [problem] = list_problems(tmp_path, *make_copying_nodes(), second_writer)
    assert 'which "copy" writes' in problem


def test_only_the_studio_confines_reading(tmp_path):
    nodes = make_copying_nodes(source="../in.csv")
    assert not list_problems(tmp_path, *nodes)
    assert "outside" in list_problems(tmp_path, *nodes, confined=True)[0]


def create_prediction_nodes():
    training_inputs = {"table": "data.table", "learner": "learner.learner"}
    return [
        make_node("new", "read_table", path="new.csv"),
        make_node("unique", "remove_duplicates", {"table": "new.table"}),
        make_node("predict", "predict", {"table": "unique.table", "model": "fit.model"}),
        make_node("data", "read_table", path="in.csv"),
        make_node("learner", "baseline"),
        make_node("fit", "train", training_inputs, target="a"),
        make_node("other", "load_model", path="other.model"),
    ]


def test_a_reader_that_feeds_only_one_model_is_wired_to_it(tmp_path):
    plan = plan_nodes(tmp_path, *create_prediction_nodes())
    assert plan.steps["new"].wires == {"model": [Wire("fit", "model")]}
    assert plan.steps["data"].wires == {}
    assert list(plan.steps).index("fit") < list(plan.steps).index("new")
    assert "fit" in plan.find_ancestors(["new"])


@pytest.mark.parametrize(
    "consumer",
    [
        make_node("second", "predict", {"table": "new.table", "model": "other.model"}),
        make_node(
            "second", "train", {"table": "new.table", "learner": "learner.learner"}, target="a"
        ),
    ],
)
def test_a_reader_with_another_consumer_gets_no_model(tmp_path, consumer):
    plan = plan_nodes(tmp_path, *create_prediction_nodes(), consumer)
    assert (plan.problems, plan.steps["new"].wires) == ([], {})
