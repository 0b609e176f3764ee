"""A cached result goes stale with the files that it was made from."""

import os
from pathlib import Path

import pytest

import thinkgraph as tg
from thinkgraph.engine.cache import dependencies, files

pl = pytest.importorskip("polars")  # Free-threaded Python has no build of it.


@pytest.fixture(autouse=True, params=["fresh", "settled"])
def create_data_directory(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if request.param == "settled":
        monkeypatch.setattr(files, "_SETTLED_NANOSECONDS", 0)
    Path("data").mkdir()
    Path("data/a.csv").write_text("n\n1\n")


def sum_column(source):
    tg.emit("ran")
    return pl.scan_csv(source).collect()["n"].sum()


def read_computed_path(stem):
    tg.emit("ran")
    return int(Path(f"data/{stem}.csv").read_text().split()[1])


def create_nested_cached_graph():
    graph = tg.Graph()
    graph.add(read_computed_path, "a", cache=True)
    return graph


READERS = {
    "text": (sum_column, "data/a.csv"),
    "path": (sum_column, Path("data/a.csv")),
    "list": (sum_column, ["data/a.csv"]),
    "pattern": (sum_column, "data/*.csv"),
    "literal": (lambda: sum_column("data/a.csv"),),
    "directory": (lambda directory: sum_column(directory + os.sep + "a.csv"), "data"),
    "computed": (read_computed_path, "a"),
    "nested": (create_nested_cached_graph(),),
}


@pytest.mark.parametrize("reader", READERS.values(), ids=READERS)
def test_editing_a_file_invalidates_the_result(run_cached, reader):
    assert run_cached(*reader) == (1, True)
    assert run_cached(*reader) == (1, False)
    Path("data/a.csv").write_text("n\n22\n")
    assert run_cached(*reader) == (22, True)


def test_a_new_match_of_a_pattern_invalidates_the_result(run_cached):
    assert run_cached(sum_column, "data/*.csv") == (1, True)
    Path("data/b.csv").write_text("n\n2\n")
    assert run_cached(sum_column, "data/*.csv") == (3, True)


def test_creating_a_missing_file_invalidates_the_result(run_cached):
    def setting():
        try:
            return Path("setting.txt").read_text()
        except FileNotFoundError:
            return "default"

    assert run_cached(setting)[0] == "default"
    Path("setting.txt").write_text("chosen")
    assert run_cached(setting)[0] == "chosen"


def test_an_appended_log_is_not_a_dependency(run_cached, tmp_path):
    def logged(directory, x):
        with (directory / "log").open("a") as log:
            log.write(f"{x}")

    for x in [1, 2, 3, 1, 2, 3]:
        run_cached(logged, tmp_path, x)
    assert Path("log").read_text() == "123"


def test_a_directory_with_too_many_files_prevents_caching(run_cached, monkeypatch):
    monkeypatch.setattr(dependencies, "MAX_DIRECTORY_FILES", 1)
    for _ in range(2):
        with pytest.warns(RuntimeWarning, match="data holds more than 1 files"):
            assert run_cached(sum_column, "data") == (1, True)
