import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import thinkgraph
from benchmarks.networks.generated import generate_lattice, generate_scale_free
from tests.layout.library.measures import build_disjoint_union
from thinkgraph.layout import force_layout, layout_frames

LARGE, _ = build_disjoint_union(
    generate_lattice(190, 200), generate_scale_free(3000, 3), generate_lattice(5, 5)
)


def list_layout_threads():
    return [
        thread for thread in threading.enumerate() if thread.name.startswith("thinkgraph-layout")
    ]


def test_the_number_of_threads_never_changes_the_result(method):
    edges = generate_lattice(60, 50) if method == "fr" else LARGE
    serial, *parallel = (
        force_layout(edges, method=method, backend="cpu", iterations=4, threads=threads).positions
        for threads in (1, 2, 5)
    )
    assert all(np.array_equal(serial, positions) for positions in parallel)


def test_threads_end_with_their_layout():
    before = list_layout_threads()
    frames = layout_frames(LARGE, backend="cpu", threads=2)
    next(frames), next(frames)
    assert len(list_layout_threads()) > len(before)
    frames.close()
    assert list_layout_threads() == before


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork")
def test_a_forked_child_lays_out_on_threads_too():
    program = """
import os, numpy as np
from thinkgraph.layout import force_layout
path = np.column_stack([np.arange(20000), np.arange(1, 20001)])
def run(): return force_layout(path, iterations=3, threads=2, backend="cpu").positions
expected = run()
if os.fork() == 0:
    os._exit(0 if np.array_equal(run(), expected) else 1)
raise SystemExit(os.wait()[1] != 0)
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=150)


@pytest.mark.skipif(sys.platform != "linux", reason="XDG_CACHE_HOME")
def test_compiling_is_announced_once_though_the_install_cannot_be_written(tmp_path):
    package = tmp_path / "thinkgraph"
    skipped = shutil.ignore_patterns("__pycache__", "static", "blocks")
    shutil.copytree(Path(thinkgraph.__file__).parent, package, ignore=skipped)
    for module in package.rglob("__init__.py"):
        (module.parent / "__pycache__").touch()  # Unlike a permission, this stops root too.
    environment = {**os.environ, "XDG_CACHE_HOME": str(tmp_path / "cache")}
    environment.pop("NUMBA_CACHE_DIR", None)
    program = "from thinkgraph.layout import force_layout; force_layout([(0, 1)], backend='cpu')"
    options = {"cwd": tmp_path, "env": environment, "capture_output": True, "text": True}
    first, second = (
        subprocess.run([sys.executable, "-c", program], check=True, **options) for _ in range(2)
    )
    assert first.stderr.count("compiling the kernels") == 1
    assert second.stderr == ""
