import subprocess
import sys

import pytest

from scripts.build_ptx import ROOT, TARGETS, build_header


@pytest.mark.parametrize("path", TARGETS, ids=lambda path: path.name)
def test_the_committed_ptx_is_fresh_and_has_no_float64(path):
    ptx = path.read_text(encoding="ascii")
    assert ptx.startswith(build_header()), "run `uv run scripts/build_ptx.py`"
    assert ".f32" in ptx
    assert ".f64" not in ptx


def test_the_launcher_and_kernels_agree_with_the_cpu_under_the_simulator():
    pytest.importorskip("cuda.bindings")
    command = [sys.executable, "-m", "tests.layout.library.backends.cuda.simulated_run"]
    subprocess.run(command, cwd=ROOT, check=True)
