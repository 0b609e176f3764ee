import subprocess
import sys

import numpy as np
import pytest

from benchmarks.networks.generated import generate_ring
from thinkgraph.layout import BackendUnavailable, backend_statuses, force_layout, warm_up
from thinkgraph.layout.backends import choice


def test_a_small_layout_imports_no_large_library_and_never_loads_cuda():
    program = """
import sys, thinkgraph.layout
assert "numpy" not in sys.modules
for method in ("fr", "auto"):
    layout = thinkgraph.layout.force_layout([(i, i // 2) for i in range(120)], method=method)
print(layout.backend, *{"numba", "scipy", "cuda", "networkx", "numpy.random"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["numpy"]


def test_numba_loads_for_a_large_network_and_then_serves_small_ones(monkeypatch):
    monkeypatch.setattr(choice, "_loaded", {})
    chosen = [force_layout(generate_ring(n), iterations=1).backend for n in (100, 1000, 100)]
    assert chosen == ["numpy", "cpu", "cpu"]


@pytest.fixture
def broken_numba(monkeypatch):
    monkeypatch.setattr(choice, "_loaded", {"cuda": "cuda is unavailable"})
    monkeypatch.setitem(sys.modules, "thinkgraph.layout.backends.cpu", None)


def test_a_broken_numba_falls_back_to_numpy_with_a_reason(broken_numba):
    layout = force_layout(generate_ring(1000), iterations=1)
    assert layout.backend == warm_up().name == "numpy"
    assert "cpu cannot load: ModuleNotFoundError" in layout.reason
    assert [status.available for status in backend_statuses()] == [False, False, True]


def test_requesting_an_unavailable_back_end_raises(broken_numba):
    with pytest.raises(BackendUnavailable, match="cpu cannot load"):
        force_layout(generate_ring(10), backend="cpu")


def test_the_host_search_of_cuda_uses_numpy_if_cpu_failed_to_load(monkeypatch):
    monkeypatch.setattr(choice, "_loaded", {"cpu": "cpu cannot load: RuntimeError"})
    monkeypatch.delattr(choice._import_backend("cpu"), "search_from_roots")
    path = (np.array(values, np.uint32) for values in ([0, 1, 3, 4], [1, 0, 2, 1], [2]))
    assert [array.tolist() for array in choice.search_on_host(*path)] == [[2, 1, 0], [2, 1, 0]]
