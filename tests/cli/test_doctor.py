import os
import re

from thinkgraph.engine.cache.store import Store


def test_it_lists_back_ends_extras_pages_and_the_cache(cli, cache_directory):
    with Store("layouts").put("key") as entry:
        (entry / "reply").write_bytes(bytes(2**20))
    result = cli("doctor")
    assert result.returncode == 0
    for name in ("cuda", "cpu", "numpy", "lightgbm", "cluster", "torch", "onnx", "viewer"):
        assert re.search(rf"^  {name} +(ok|unavailable) +\S", result.stdout, re.MULTILINE)
    assert str(cache_directory) in result.stdout
    assert re.search(r"layouts +ok +1.0 MiB", result.stdout)


def test_it_says_why_something_is_unavailable(cli, tmp_path):
    (tmp_path / "lightgbm.py").write_text("raise OSError('libgomp.so.1: cannot open')")
    (tmp_path / "numba.py").write_text("raise ImportError('Numba needs another NumPy')")
    broken = {"PYTHONPATH": str(tmp_path), "THINKGRAPH_CACHE": str(tmp_path / "numba.py" / "cache")}
    report = cli("doctor", env=os.environ | broken).stdout
    assert re.search(r"cpu +unavailable .*Numba needs another NumPy", report)
    assert re.search(r"lightgbm +unavailable +libgomp.so.1: cannot open. It needs OpenMP", report)
    assert re.search(r"directory +unavailable .*THINKGRAPH_CACHE", report)
