import shutil

import pytest

from tests.conftest import REPOSITORY
from tests.flows.scripts import assert_prints_scores, collect_scores, run_script
from thinkgraph.flows.export import export_script
from thinkgraph.flows.format import read_flow, serialize_flow
from thinkgraph.flows.loading import load_flow
from thinkgraph.flows.run import FlowRun

EXAMPLES = sorted((REPOSITORY / "examples").glob("*.flow.json"))


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_an_example_runs_in_an_empty_directory_and_its_script_scores_the_same(example, tmp_path):
    assert serialize_flow(read_flow(example)) == example.read_text(encoding="utf-8")
    plan, _ = load_flow(tmp_path / shutil.copy(example, tmp_path), {}, [])
    reports = FlowRun(plan, None).run()
    assert {report.state for report in reports.values()} == {"done"}
    script = tmp_path / "script.py"
    script.write_text(export_script(plan, tmp_path), encoding="utf-8")
    printed = run_script(script)
    assert_prints_scores(printed, collect_scores(reports))
    assert all(node in printed for node in plan.find_sinks())
