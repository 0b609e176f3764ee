"""GPU hosts ship Python 3.12 with only the numerical libraries."""

import os
import shutil
import subprocess

import pytest

from tests.conftest import REPOSITORY

UV = os.environ.get("UV") or shutil.which("uv")
PROGRAM = """
import sys, benchmarks.gpu, thinkgraph.layout.backends.cuda.backend
from benchmarks.networks.generated import generate_ring
from thinkgraph.layout import force_layout
assert sys.version_info[:2] == (3, 12)
for backend in ("numpy", "cpu"):
    for method in ("auto", "fr"):
        options = {"edges": generate_ring(50), "method": method, "backend": backend}
        print(force_layout(**options, start=force_layout(**options)).positions.shape)
"""


@pytest.mark.skipif(not UV, reason="needs uv")
@pytest.mark.timeout(600)
def test_force_layout_runs_on_python_312_with_only_the_numerical_libraries():
    command = [UV, "run", "--quiet", "--isolated", "--no-project", "--python", "3.12"]
    command += ["--with", "numpy,scipy,numba,cuda-bindings", "python", "-c", PROGRAM]
    # Where pyenv is installed, its shims would otherwise obey .python-version.
    environment = {**os.environ, "PYTHONPATH": "src", "PYENV_VERSION": "3.12"}
    output = subprocess.check_output(command, cwd=REPOSITORY, env=environment, text=True)
    assert output.splitlines() == ["(50, 3)"] * 4
