import pytest

PROGRAM = """
from typing import assert_type

import thinkgraph as tg

def count(text: str) -> int: return len(text)
async def fetch(url: str) -> bytes: return b""

class Scorer(tg.Task[float]):
    def run(self, rows: list[int]) -> float: return 0.0

g = tg.Graph()
run = g.run()
assert_type(run[g.add(count, "a", retries=1)], int)
assert_type(run[g.add(fetch, "a")], bytes)
assert_type(run[g.add(Scorer())], float)
assert_type(run[g.map(fetch, ["a"])], list[bytes])
assert_type(run[g.gather([g.add(count, "a")])], list[int])
assert_type(g.start().wait(), tg.Run)
g.add(count, retry=1)  # type: ignore[call-overload]
"""


def test_a_value_has_its_functions_return_type(tmp_path):
    api = pytest.importorskip("mypy.api")
    (tmp_path / "mypy.ini").write_text(
        "[mypy]\nstrict = True\nfollow_imports = silent\n"
        "[mypy-thinkgraph.engine.executors.cluster.*,thinkgraph.engine.executors.processes.*,thinkgraph.engine.cache.*,thinkgraph.engine.tracing.progress_bar]\n"
        "follow_imports = skip\n"
    )
    options = ["--config-file", str(tmp_path / "mypy.ini"), "--cache-dir", str(tmp_path)]
    report, _, status = api.run([*options, "-c", PROGRAM])
    assert status == 0, report
