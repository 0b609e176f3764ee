"""Builders of flows and block files for tests."""

import json
import textwrap

from thinkgraph.blocks.registry import built_in
from thinkgraph.flows.path_policy import PathPolicy
from thinkgraph.flows.plan import plan_flow


def make_node(id, block, inputs=None, **params):
    return {"id": id, "block": block, "params": params, "inputs": inputs or {}}


def make_flow(*nodes):
    return {"format": 1, "nodes": list(nodes)}


def save_flow(directory, *nodes):
    path = directory / "test.flow.json"
    path.write_text(json.dumps(make_flow(*nodes)))
    return path


def plan_nodes(directory, *nodes, **policy_options):
    return plan_flow(make_flow(*nodes), built_in().blocks, PathPolicy(directory, **policy_options))


def save_blocks(directory, source, name="mine.py"):
    path = directory / name
    header = "from thinkgraph.blocks import *\n"
    path.write_text(header + textwrap.dedent(source), encoding="utf-8")
    return path


def make_arithmetic_nodes():
    """(2 + 3) × 3"""
    return [
        make_node("two", "number", value=2),
        make_node("three", "number", value=3),
        make_node("sum", "add", {"a": "two.value", "b": "three.value"}),
        make_node("product", "multiply", {"a": "sum.value", "b": "three.value"}),
    ]


def make_scoring_nodes(path, target):
    return [
        make_node("data", "read_table", path=str(path)),
        make_node("model", "gradient_boosting"),
        make_node(
            "score",
            "cross_validate",
            {"table": "data.table", "learner": "model.learner"},
            target=target,
        ),
    ]


def make_copying_nodes(source="in.csv", copy="out.csv"):
    return [
        make_node("data", "read_table", path=str(source)),
        make_node("copy", "write_table", {"table": "data.table"}, path=str(copy)),
    ]
