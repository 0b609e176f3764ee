import re
import subprocess
import sys

import pytest

from tests.conftest import REPOSITORY
from tests.flows.building import (
    make_arithmetic_nodes,
    make_copying_nodes,
    make_node,
    make_scoring_nodes,
    plan_nodes,
    save_flow,
)
from thinkgraph.flows.preloading import SKLEARN_PACKAGES, list_preloads

PENGUINS = make_node("data", "sample_table", name="penguins")
TABLE = {"table": "data.table"}
# Prints each module of these libraries as it loads, and whether the main thread loads it.
TRACED_RUN = """
import importlib._bootstrap, sys, threading

class Tracer:
    def find_spec(self, name, path=None, target=None):
        if name.partition(".")[0] in ("sklearn", "scipy", "pandas") and name.count(".") < 2:
            is_main = threading.current_thread() is threading.main_thread()
            print(name, is_main, file=sys.__stdout__)

sys.meta_path.insert(0, Tracer())
before = dict(vars(importlib._bootstrap))
from thinkgraph.flows import run_flow
run_flow(sys.argv[1], workers=4)
assert vars(importlib._bootstrap) == before
"""


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        (make_arithmetic_nodes() + make_copying_nodes(), set()),
        ([PENGUINS, make_node("model", "svm"), make_node("plot", "profile", TABLE)], set()),
        ([PENGUINS, make_node("model", "baseline"), make_scoring_nodes("", "species")[2]], set()),
        (make_scoring_nodes("in.csv", "a"), {"sklearn"}),
        (
            [make_node("data", "generate_moons"), make_node("pca", "pca", TABLE)],
            {*SKLEARN_PACKAGES},
        ),
    ],
)
def test_sklearn_is_preloaded_only_as_far_as_a_flow_needs(tmp_path, nodes, expected):
    plan = plan_nodes(tmp_path, *nodes)
    assert plan.problems == []
    preloads = list_preloads(plan, list(plan.steps.values()))
    assert {name for name in preloads if name in ("sklearn", *SKLEARN_PACKAGES)} == expected


def test_the_list_has_every_sklearn_package_that_blocks_import():
    files = (REPOSITORY / "src" / "thinkgraph" / "blocks").rglob("*.py")
    source = "".join(file.read_text(encoding="utf-8") for file in files)
    imported = set(re.findall(r"^ *from (sklearn\.\w+)", source, re.MULTILINE))
    assert imported - {*SKLEARN_PACKAGES} <= {"sklearn.base", "sklearn.exceptions", "sklearn.utils"}


def test_only_the_main_thread_imports_scientific_libraries_and_a_cached_run_does_not(tmp_path):
    nodes = [make_node("data", "sample_table", name="wine")]
    nodes += [make_node(name, name, TABLE) for name in ("dbscan", "hierarchical", "k_means")]
    for learner in ("svm", "logistic_regression", "gradient_boosting"):
        inputs = {**TABLE, "learner": f"{learner}.learner"}
        nodes += [
            make_node(learner, learner),
            make_node(f"{learner}2", "train", inputs, target="cultivar"),
        ]
    command = [sys.executable, "-c", TRACED_RUN, save_flow(tmp_path, *nodes)]
    imports = subprocess.check_output(command, text=True).splitlines()
    assert "sklearn.svm True" in imports
    assert [line for line in imports if line.endswith("False")] == []
    assert "sklearn" not in subprocess.check_output(command, text=True)
