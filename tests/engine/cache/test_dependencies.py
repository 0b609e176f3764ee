"""A cached result is reused exactly while the state that the call read is unchanged."""

import argparse
import filecmp
import functools
import itertools
import linecache
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

import thinkgraph as tg
from tests.engine.helpers import get_script_output

pl = pytest.importorskip("polars")
duckdb = pytest.importorskip("duckdb")


@pytest.fixture(autouse=True)
def isolate_process_state(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["script"])
    monkeypatch.setenv("REGION_EU", "")


def write_table(value, path="raw/eu.csv"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(f"n\n{value}\n")


def add_partition(value):
    write_table(value, f"raw/day{value}/part.csv")


def set_variable(value):
    os.environ["REGION_EU"] = str(value)


def set_argv(value):
    sys.argv[1:] = [str(value)]


def parse_arguments(region):
    parser = argparse.ArgumentParser()
    parser.add_argument("n")
    return parser.parse_args().n


def read_on_thread(region):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(Path(f"raw/{region}.csv").read_text).result()


def query_connection(region):
    return duckdb.connect().execute(f"select n from 'raw/{region}.csv'").fetchall()


def read_temporary_copy(region):
    with tempfile.TemporaryDirectory() as directory:
        return Path(shutil.copy(f"raw/{region}.csv", directory)).read_text()


def change_directory(value):
    Path(name := f"directory{value}").mkdir()
    os.chdir(name)


CASES = {
    "computed variable": (lambda r: os.getenv(f"REGION_{r.upper()}"), set_variable),
    "expandvars": (lambda r: os.path.expandvars("$REGION_EU"), set_variable),
    "whole environment": (lambda r: dict(os.environ)["REGION_EU"], set_variable),
    "argparse": (parse_arguments, set_argv),
    "working directory": (lambda r: Path.cwd(), change_directory),
    "f-string path": (lambda r: pl.read_csv(f"raw/{r}.csv").item(), write_table),
    "joined path": (
        lambda r: pl.scan_csv(source="/".join(["raw", r + ".csv"])).collect().item(),
        write_table,
    ),
    "SQL": (lambda r: duckdb.sql(f"select n from 'raw/{r}.csv'").fetchall(), write_table),
    "SQL on a connection": (query_connection, write_table),
    "computed pattern": (
        lambda r: pl.read_csv("/".join(["raw", "**", "*.csv"])).height,
        add_partition,
    ),
    "listing": (lambda r: sorted(Path("raw").rglob("*.csv")), add_partition),
    "existence": (lambda r: Path("raw", "day22").exists(), add_partition),
    "size": (lambda r: Path("raw", f"{r}.csv").stat().st_size, write_table),
    "size in a listing": (lambda r: [e.stat().st_size for e in [*os.scandir("raw")]], write_table),
    "temporary directory": (read_temporary_copy, write_table),
    "thread": (read_on_thread, write_table),
    "declared file": (lambda r: tg.track_file(f"raw/{r}.csv"), write_table),
    "declared directory": (lambda r: tg.track_file(Path("raw")), add_partition),
    "declared pattern": (lambda r: tg.track_file(f"*/{r[0]}?.csv"), write_table),
}


def run_twice(function, *args):
    """Return the first run's value and final event, after checking that the second is a hit."""
    graph, events = tg.Graph(), []
    node = graph.add(function, *args, cache=True)
    first, second = graph.run(on_event=events.append), graph.run()
    assert (second.cache_hits, second[node]) == ({node}, first[node])
    return first[node], events[-1]


@pytest.mark.parametrize(("function", "set_state"), CASES.values(), ids=CASES)
def test_a_change_of_state_is_a_miss_with_a_reason(function, set_state):
    for value in (1, 22):
        set_state(value)
        result, event = run_twice(function, "eu")
        assert (result, event.cached) == (function("eu"), False)
        assert event.cache_miss_reason


def test_the_reason_names_the_file_and_no_value_of_the_environment_is_stored(cache_directory):
    set_variable("secret-token")
    for value in (1, 2):
        write_table(value)
        _, event = run_twice(lambda: len(os.environ["REGION_EU"] + Path("raw/eu.csv").read_text()))
    assert event.cache_miss_reason == "the file raw/eu.csv changed"
    assert not any(b"secret" in file.read_bytes() for file in cache_directory.rglob("*.pickle"))


@pytest.mark.parametrize(
    "helper",
    [
        "@functools.cache\ndef get_rate(): return read_rate()",
        "RATE = None\ndef get_rate():\n global RATE\n RATE = RATE or read_rate()\n return RATE",
        "S = {}\ndef get_rate():\n if not S: S['rate'] = read_rate()\n return S['rate']",
    ],
)
def test_each_call_depends_on_what_a_memoized_helper_read_once(helper):
    source = (
        "import functools\ndef read_rate():\n with open('rate' + str(1)) as f: return int(f.read())"
        f"\n{helper}\ndef convert(amount): return amount * get_rate()"
    )
    for rate, hit_count in [(2, 0), (2, 3), (30, 0)]:
        Path("rate1").write_text(str(rate))
        exec(source, namespace := {"__name__": "__main__"})
        graph, events = tg.Graph(), []
        node = graph.map(namespace["convert"], [1, 2, 3], cache=True)
        assert graph.run(workers=1, on_event=events.append)[node] == [rate, 2 * rate, 3 * rate]
        assert sum(event.cached for event in events if event.nested) == hit_count


@pytest.mark.parametrize("executor", ["threads", "processes"])
@pytest.mark.parametrize(
    "member",
    [
        "def init(self): self.rate = read_rate()",
        "@functools.cached_property\n def rate(self): return read_rate()",
        "@property\n def rate(self):\n  self.last = self.last or read_rate()\n  return self.last",
    ],
)
def test_each_call_depends_on_what_was_read_into_a_shared_instance(member, executor):
    exec(
        "def read_rate():\n with open('rate' + str(1)) as f: return int(f.read())\n"
        f"class Convert(tg.Task):\n last = None\n {member}\n"
        " def run(self, n): return n * self.rate",
        namespace := {"__name__": "__main__", "functools": functools, "tg": tg},
    )
    for rate in (2, 30):
        Path("rate1").write_text(str(rate))
        graph = tg.Graph()
        node = graph.map(namespace["Convert"](), [1, 2, 3], cache=True)
        assert graph.run(workers=1, executor=executor)[node] == [rate, 2 * rate, 3 * rate]


def test_a_read_that_was_memoized_outside_the_cache_is_recomputed_with_a_warning(run_cached):
    read_table = functools.cache(lambda region: Path(f"raw/{region}.csv").read_text())
    square = functools.cache(lambda n: n * n)
    write_table(1)
    assert (read_table("eu"), square(3)) == ("n\n1\n", 9)
    with pytest.warns(RuntimeWarning, match="memoized the result"):
        run_cached(lambda: read_table("eu"))
    assert run_twice(lambda: square(3))[0] == 9


@pytest.fixture
def directory_descriptor():
    if sys.platform != "linux":
        pytest.skip("resolves descriptors through /dev/fd")
    write_table(0)
    yield (descriptor := os.open("raw", os.O_RDONLY))
    os.close(descriptor)


def read_descriptor(descriptor):
    with os.fdopen(descriptor) as file:
        return file.read()


def read_with_opener(name, descriptor):
    with open(name, opener=functools.partial(os.open, dir_fd=descriptor)) as file:
        return file.read()


@pytest.mark.parametrize(
    ("read", "set_state"),
    [
        (lambda name, fd: read_descriptor(os.open(name, os.O_RDONLY, dir_fd=fd)), write_table),
        (read_with_opener, write_table),
        (lambda name, fd: os.stat(name, dir_fd=fd).st_size, write_table),
        (lambda name, fd: sorted(os.listdir(fd)), add_partition),  # noqa: PTH208
    ],
)
def test_a_read_through_a_directory_descriptor_is_observed(directory_descriptor, read, set_state):
    for value in (1, 22):
        set_state(value)
        arguments = "eu.csv", directory_descriptor
        assert run_twice(read, *arguments)[0] == read(*arguments)


def test_a_write_through_a_directory_descriptor_is_not_cached(directory_descriptor, run_cached):
    with pytest.warns(RuntimeWarning, match="through dir_fd"):
        run_cached(
            lambda fd: os.close(os.open("eu.csv", os.O_WRONLY, dir_fd=fd)), directory_descriptor
        )


READ_TEXT_ONCE = functools.cache(Path.read_text)


@pytest.mark.parametrize(
    "read",
    [
        lambda region: linecache.getline(f"raw/{region}.csv", 2),
        lambda region: filecmp.cmp(f"raw/{region}.csv", f"raw/{region}.csv"),
        lambda region: READ_TEXT_ONCE(Path(f"raw/{region}.csv")),
    ],
)
def test_a_read_that_a_library_memoizes_is_recomputed_with_a_warning(run_cached, read):
    write_table(1)
    expected = read("eu")
    for _ in range(2):
        with pytest.warns(RuntimeWarning, match="may return what it read from a file earlier"):
            assert run_cached(read, "eu")[0] == expected


def test_formatting_a_traceback_does_not_prevent_caching():
    assert run_twice(lambda: bool(traceback.format_stack(limit=1)))[0]


def test_a_change_of_time_zone_is_a_miss():
    try:
        for hour in (1, 2):
            with pytest.MonkeyPatch.context() as patch:
                patch.setenv("TZ", f"UTC-{hour}")
                time.tzset()
            assert run_twice(lambda: time.localtime(0).tm_hour)[0] == hour
    finally:
        time.tzset()


def test_sqlites_shared_memory_file_is_not_a_dependency(graph):
    write_table(1, "raw/log.db-shm")
    node = graph.add(tg.track_file, "raw", cache=True)
    graph.run()
    write_table(22, "raw/log.db-shm")
    assert graph.run().cache_hits == {node}


def test_an_attached_sqlite_database_is_a_dependency(run_cached):
    def count_rows(name):
        with closing(sqlite3.connect(":memory:")) as reader:
            reader.execute(f"attach 'raw/{name}.db' as other")
            return len(reader.execute("select * from other.events").fetchall())

    Path("raw").mkdir()
    with closing(sqlite3.connect("raw/log.db", autocommit=True)) as writer:
        writer.execute("create table events(n)")
        for expected in range(2):
            assert run_cached(count_rows, "log")[0] == expected
            writer.execute("insert into events values (0)")


def test_uncheckpointed_sqlite_rows_invalidate_the_result():
    def count_rows(name):
        with closing(sqlite3.connect(f"file:{name}.db?mode=ro", uri=True)) as reader:
            return len(reader.execute("select * from events").fetchall())

    with closing(sqlite3.connect("log.db", autocommit=True)) as writer:
        writer.executescript("pragma journal_mode=wal; create table events(n)")
        for expected in range(3):
            assert run_twice(count_rows, "log")[0] == expected
            writer.execute("insert into events values (0)")


@pytest.mark.parametrize(
    "write",
    [write_table, lambda n: pl.DataFrame({"n": [n]}).write_csv("/".join(["raw", "eu.csv"]))],
)
def test_a_missing_or_overwritten_output_is_written_again(write):
    write_table(0)
    for value in (1, 2, 1):
        run_twice(write, value)
        assert pl.read_csv("raw/eu.csv").item() == value
    Path("raw/eu.csv").unlink()
    run_twice(write, 1)
    assert Path("raw/eu.csv").exists()


class CountingReader(threading.local):
    def __call__(self, path):
        self.count = getattr(self, "count", 0) + 1
        return Path(path).read_text()

    def __reduce__(self):
        return CountingReader, ()


READERS = [pl.read_csv, lambda path: Path(path).read_text(), CountingReader()]


@pytest.mark.parametrize("read", [*READERS, functools.cache(READERS[1])])
def test_a_new_file_recomputes_only_its_item(graph, read):
    graph.map(lambda n, root: read(f"{root}/{n}.csv"), graph.input("items"), "raw", cache=True)
    for count in (1, 2, 3):
        write_table(count, f"raw/{count}.csv")
        events = []
        graph.run(inputs={"items": range(1, count + 1)}, on_event=events.append)
        assert sum(event.cached for event in events) == count - 1


@pytest.mark.parametrize(
    "read",
    [
        lambda n: os.stat("/".join(["raw", str(n)])).st_size,  # noqa: PTH116
        lambda n: os.path.isfile("/".join(["raw", f"{n}-done"])),  # noqa: PTH113
    ],
)
def test_native_calls_are_observed_in_every_item_of_a_map(graph, read):
    node = graph.map(read, range(3), cache=True)
    for value, suffixes in [(1, [""]), (22, ["", "-done"])]:
        for n, suffix in itertools.product(range(3), suffixes):
            write_table(value, f"raw/{n}{suffix}")
        assert graph.run(workers=1)[node] == [read(n) for n in range(3)]


def test_a_node_that_starts_a_process_is_recomputed_with_a_warning(run_cached):
    with pytest.warns(RuntimeWarning, match="it starts a process"):
        run_cached(lambda: subprocess.call([sys.executable, "-Sc", ""]))


def test_hooks_are_installed_only_for_a_cached_node():
    code = """
        import os, sys, thinkgraph as tg
        hooks = []
        sys.addaudithook(lambda event, _: event == "sys.addaudithook" and hooks.append(event))
        def get_state():
            return type(os.environ).__module__ == "os", sys.monitoring.get_tool(4)
        for cache in (False, True):
            g = tg.Graph()
            node = g.add(get_state, cache=cache)
            print(*g.run()[node], *get_state(), len(hooks), end="; ")
    """
    assert get_script_output(code) == "True None True None 0; False thinkgraph True None 1;"
