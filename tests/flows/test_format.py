import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.flows.building import make_arithmetic_nodes, make_flow, make_node
from thinkgraph.blocks.registry import built_in
from thinkgraph.flows import FlowError, run_flow
from thinkgraph.flows.format import MAX_FLOW_BYTES, MAX_NODES, parse_flow, read_flow, serialize_flow
from thinkgraph.flows.keys import CacheKeys
from thinkgraph.flows.path_policy import PathPolicy
from thinkgraph.flows.plan import plan_flow

STORED = Path(__file__).parent / "stored"


def parse_data(data):
    return parse_flow(data if isinstance(data, bytes) else json.dumps(data).encode(), "a.flow.json")


def test_a_flow_of_format_1_round_trips_and_runs():
    path = STORED / "format-1.flow.json"
    assert serialize_flow(read_flow(path)) == path.read_text(encoding="utf-8")
    values = run_flow(path)
    assert values["total.value"] == 5
    assert values["score.scores"].summary()["accuracy"] > 0.95


def test_the_text_does_not_depend_on_the_order_of_keys():
    fields = {"format": 1, "nodes": [{"id": "a", "block": "b", "params": {"x": 1, "y": 2}}]}
    reordered = {"nodes": [{"params": {"y": 2, "x": 1}, "block": "b", "id": "a"}], "format": 1}
    assert serialize_flow(fields) == serialize_flow(reordered)


def test_a_changed_param_changes_one_line():
    nodes = make_arithmetic_nodes()
    before = serialize_flow(make_flow(*nodes)).splitlines()
    nodes[0]["params"]["value"] = 7
    after = serialize_flow(make_flow(*nodes)).splitlines()
    assert sum(a != b for a, b in zip(before, after, strict=True)) == 1


def test_unknown_blocks_and_fields_round_trip():
    original = {
        **make_flow({**make_node("a", "from_a_plugin", x=[1]), "colour": "red"}),
        "author": "Zoë",
    }
    assert parse_data(serialize_flow(parse_data(original)).encode()) == original


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_flow_saved_by_a_windows_editor_reads_the_same(encoding):
    original = make_flow(make_node("größe", "number", value=1))
    assert parse_data(serialize_flow(original).replace("\n", "\r\n").encode(encoding)) == original


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"format": 1,\n "nodes": [,]}', "line 2, column 12"),
        (b"", "not valid JSON"),
        (b'{"format": 1, "title": "\xe9", "nodes": []}', "not UTF-8"),
        (b'{"format": 1, "nodes": [], "nodes": []}', '"nodes" is given twice'),
        (b'{"format": 1, "nodes": [], "x": NaN}', "NaN"),
        (b'{"format": 1, "nodes": [], "x": "\\ud800"}', "Unicode"),
        (b'{"format": 1, "nodes": [], "x": ' + b"9" * 5000 + b"}", "too long"),
        (b'{"format": 1, "nodes": [], "x": ' + b"[" * 30 + b"]" * 30 + b"}", "nested"),
        (b"[" * 100_000, "nested"),
        ([], "not a flow"),
        ({"format": 2, "nodes": []}, "newer thinkgraph"),
        ({"format": "1", "nodes": []}, 'must be the integer 1, not "1"'),
        ({"format": 1}, '"nodes" must be a list'),
        (make_flow({"block": "add"}), 'node 1 needs an "id"'),
        (
            make_flow(make_node("a", "add"), make_node("a", "add")),
            "a: an earlier node has the same id",
        ),
        (make_flow({"id": "a", "block": "add", "inputs": {"a": 1}}), 'a: "inputs" must be'),
        (make_flow(*[{}] * (MAX_NODES + 1)), "the limit is 10,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_invalid_file_is_rejected_with_the_cause(content, cause):
    with pytest.raises(FlowError, match=cause):
        parse_data(content)


def test_a_file_over_the_size_limit_is_rejected(tmp_path):
    path = tmp_path / "huge.flow.json"
    with path.open("wb") as file:
        file.truncate(MAX_FLOW_BYTES + 1)
    with pytest.raises(FlowError, match="16 MiB"):
        read_flow(path)


BLOCKS = built_in().blocks
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=4,
)
wires = st.sampled_from(["a.value", "b.table", "c.learner", "a", ".", "z.table"])


def generate_nodes(block):
    params = st.dictionaries(st.sampled_from([*block.params, "?"]), json_values, max_size=3)
    inputs = st.dictionaries(st.sampled_from([*block.inputs, "?"]), wires | st.lists(wires))
    optional = {"params": params, "inputs": inputs, "bypass": st.booleans()}
    return st.fixed_dictionaries({"block": st.just(block.name)}, optional=optional)


@settings(max_examples=300)
@given(st.lists(st.sampled_from(list(BLOCKS.values())).flatmap(generate_nodes), max_size=3))
def test_any_flow_is_rejected_or_planned(nodes):
    try:
        parsed_flow = parse_data(
            make_flow(*({"id": id, **fields} for id, fields in zip("abc", nodes, strict=False)))
        )
    except FlowError:
        return
    plan = plan_flow(parsed_flow, BLOCKS, PathPolicy(STORED))
    assert parse_data(serialize_flow(parsed_flow).encode()) == parsed_flow
    assert not {problem.node for problem in plan.problems} & CacheKeys(plan).by_node.keys()
