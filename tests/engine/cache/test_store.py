"""The store returns a complete entry or none, whatever happens to its writers and files."""

import os
import random
import signal
import subprocess
import sys
import time
from contextlib import suppress

import pytest

from thinkgraph.engine.cache.store import Store

KILL_COUNT = int(os.environ.get("THINKGRAPH_KILLS", 20))

# Writes and reads entries whose two files hold one byte, repeated, and fails on any other content.
WRITER_SCRIPT = """
import os, random, sys
from thinkgraph.engine.cache.store import Store

def write_entries(rounds):
    store, rng = Store("test", max_bytes=600_000), random.Random(os.getpid())
    for _ in range(rounds):
        key = rng.randrange(12)
        content = bytes([key]) * 40_000
        if entry := store.get(str(key)):
            try:
                assert (entry / "a").read_bytes() == (entry / "b").read_bytes() == content
            except FileNotFoundError:
                pass
        with store.put(str(key)) as entry:
            (entry / "a").write_bytes(content)
            (entry / "b").write_bytes(content)
"""


def write_entry(store, key, content=b"content"):
    with store.put(key) as entry:
        (entry / "value").write_bytes(content)


def read_entry(store, key):
    entry = store.get(key)
    return entry and (entry / "value").read_bytes()


def test_an_entry_outlives_its_store():
    write_entry(Store("test"), "key")
    assert read_entry(Store("test"), "key") == b"content"
    assert read_entry(Store("test"), "other") is None
    assert read_entry(Store("other"), "key") is None


def test_a_failed_write_leaves_no_file():
    store = Store("test")
    with suppress(ZeroDivisionError), store.put("key") as entry:
        (entry / "value").write_text("half")
        raise ZeroDivisionError
    assert store.get("key") is None
    assert not list(store.directory.rglob("value"))


def flip_bit(file):
    content, written_at = bytearray(file.read_bytes()), file.stat().st_mtime
    content[len(content) // 2] ^= 1
    file.write_bytes(content)
    os.utime(file, (written_at + 1, written_at + 1))


def zero_keeping_mtime(file):
    status = file.stat()
    file.write_bytes(bytes(status.st_size))
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))


CORRUPTIONS = [flip_bit, zero_keeping_mtime, os.unlink, lambda file: os.truncate(file, 2)]


@pytest.mark.parametrize("corrupt", CORRUPTIONS)
@pytest.mark.parametrize(
    ("name", "size"), [("value", 9), ("value", 3 * 2**20), ("checksums.json", 9)]
)
def test_a_damaged_entry_is_a_miss_and_can_be_replaced(corrupt, name, size):
    store = Store("test")
    write_entry(store, "key", b"x" * size)
    corrupt(store.get("key") / name)
    assert store.get("key") is None
    write_entry(store, "key")
    assert read_entry(store, "key") == b"content"


def test_the_size_limit_evicts_the_least_recently_used_entries():
    cap = 2**20
    for number in range(120):
        store = Store("test", cap)
        write_entry(store, str(number), bytes(20_000))
        os.utime(store.get(str(number)), (number, number))
        assert store.get("0")
        assert store.get_size() <= cap
    assert store.get("119")
    assert store.get("1") is None


def test_stale_temporary_directories_are_removed():
    store = Store("test")
    abandoned = store.put("abandoned")
    temporary = abandoned.__enter__()
    write_entry(store, "key")
    assert temporary.exists()
    os.utime(temporary, (time.time() - 7200,) * 2)
    write_entry(store, "key")
    assert not temporary.exists()


def test_processes_share_one_store():
    writers = [
        subprocess.Popen([sys.executable, "-c", WRITER_SCRIPT + "write_entries(80)"])
        for _ in range(3)
    ]
    assert [writer.wait(60) for writer in writers] == [0, 0, 0]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="forks")
def test_killed_writers_leave_no_corrupt_entry():
    kill_script = f"""
import signal
for delay in {[random.Random(seed).uniform(0.001, 0.02) for seed in range(KILL_COUNT)]}:
    if not os.fork():
        signal.setitimer(signal.ITIMER_REAL, delay)
        write_entries(10**6)
    assert os.WTERMSIG(os.wait()[1]) == {signal.SIGALRM}
write_entries(50)
"""
    subprocess.run([sys.executable, "-c", WRITER_SCRIPT + kill_script], check=True, timeout=120)
    assert list((Store("test").directory / ".partial").iterdir()), "no kill came during a write"


def test_all_parts_share_one_limit_and_other_directories_are_kept(monkeypatch, cache_directory):
    monkeypatch.setattr("thinkgraph.engine.cache.store.MAX_TOTAL_BYTES", 2**19)
    (other := cache_directory / "other" / "data").mkdir(parents=True)
    stores = [Store("calls"), Store("flows")]
    for number in range(60):
        write_entry(stores[number % 2], str(number), bytes(20_000))
    assert 2**18 < sum(store.get_size() for store in stores) <= 2**19
    assert other.exists()
