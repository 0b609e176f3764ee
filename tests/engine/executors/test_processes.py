"""Worker processes are reused, fail independently, and never outlive their parent."""

import importlib
import os
import signal
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

import pytest

import thinkgraph as tg
from tests.engine.helpers import TIMEOUT_SECONDS, wait_for_file
from thinkgraph.engine.executors.processes.backend import PROCESS_BACKEND

psutil = pytest.importorskip("psutil")
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="forks or signals")


def run_on_process(fn, *args, **options):
    graph = tg.Graph()
    node = graph.add(fn, *args, **options)
    return graph.run(executor="processes")[node]


def has_exited(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_worker_is_reused_and_replaced_if_it_dies_while_idle(wait_until):
    pid = run_on_process(os.getpid)
    assert run_on_process(os.getpid) == pid != os.getpid()
    psutil.Process(pid).kill()
    wait_until(lambda: has_exited(pid) and run_on_process(os.getpid, retries=1) != pid)


def test_a_dead_worker_fails_only_its_node(tmp_path):
    waiting, release_file = tmp_path / "waiting", tmp_path / "release"

    def meet_on_files(own_name, other_name):
        own_name.touch()
        wait_for_file(other_name)
        return "finished"

    graph = tg.Graph()
    sibling = graph.add(meet_on_files, waiting, release_file)
    graph.add(lambda: meet_on_files(tmp_path / "other", waiting) and os._exit(3), name="crashing")
    with pytest.raises(tg.NodeError, match=r'"crashing".*exit status 3') as caught:
        graph.run(
            executor="processes",
            workers=2,
            keep_going=True,
            on_event=lambda event: event.kind == "failed" and release_file.touch(),
        )
    assert (caught.value.others, caught.value.run[sibling]) == ([], "finished")


def test_a_crash_in_a_batch_neither_repeats_nor_fails_other_nodes(tmp_path):
    def fast(number):
        with (tmp_path / "log").open("a") as log:
            log.write(f"{number}\n")
        return os._exit(1) if number == 300 else number

    graph = tg.Graph()
    nodes = [graph.add(fast, number) for number in range(600)]
    with pytest.raises(tg.NodeError) as caught:
        graph.run(executor="processes", keep_going=True)
    assert (caught.value.node, caught.value.others) == (nodes[300], [])
    assert sorted(map(int, (tmp_path / "log").read_text().split())) == list(range(600))


def test_a_slow_node_does_not_delay_the_rest_of_its_batch(tmp_path):
    def wait():
        wait_for_file(tmp_path / "release")

    graph = tg.Graph()
    nodes = [graph.add(abs, k) if k != 300 else graph.add(wait) for k in range(600)]
    graph.add((tmp_path / "release").touch, after=nodes[:300] + nodes[301:])
    assert graph.run(graph.nodes, executor="processes", workers=2)[nodes[599]] == 599


def test_suspend_withdraws_queued_tasks(tmp_path, wait_until):
    def step(number):
        (tmp_path / str(number)).touch()
        wait_for_file(tmp_path / "release")

    graph, ended = tg.Graph(), []
    for number in range(6):
        graph.add(step, number)
    handle = graph.start(
        executor="processes", workers=2, on_event=lambda e: e.kind == "finished" and ended.append(e)
    )
    wait_until(lambda: len(list(tmp_path.iterdir())) == 2)
    handle.suspend()
    (tmp_path / "release").touch()
    wait_until(lambda: len(ended) >= 2)
    wait_until(lambda: not any(job.is_running for job in handle._scheduler.root.jobs.copy()))
    assert len(list(tmp_path.iterdir())) == 3
    handle.resume()
    handle.wait(TIMEOUT_SECONDS)
    assert len(ended) == 6


@pytest.mark.parametrize("has_space", [True, False])
def test_large_values_bypass_the_parent_if_they_can_and_leave_no_file(has_space, wait_until):
    run_on_process(int)
    directory = PROCESS_BACKEND.pool.shared_directory
    graph = tg.Graph()
    large = graph.add(bytearray, 2**24)
    sizes = graph.gather(
        [graph.add(len, large), graph.add(len, large), graph.add(len, bytes(2**20))]
    )
    if not has_space:
        directory.rmdir()
    tracemalloc.start()
    try:
        assert graph.run(executor="processes")[sizes] == [2**24, 2**24, 2**20]
        assert (tracemalloc.get_traced_memory()[1] < 2**23) == has_space
    finally:
        tracemalloc.stop()
        directory.mkdir(mode=0o700, exist_ok=True)
    wait_until(lambda: not any(directory.iterdir()))


def test_a_retry_recovers_from_a_dead_worker(tmp_path):
    def die_once(marker):
        if not marker.exists():
            marker.touch()
            os._exit(1)
        return "recovered"

    assert run_on_process(die_once, tmp_path / "mark", retries=1) == "recovered"


@posix_only
def test_stopping_a_node_kills_its_process_and_their_children(wait_until):
    def compute_forever():
        tg.emit("pids", [os.getpid(), subprocess.Popen(["sleep", "600"]).pid])
        return 10**10**10

    graph, pids = tg.Graph(), []
    graph.add(compute_forever)
    handle = graph.start(executor="processes", on_event=lambda e: pids.extend(e.value or ()))
    wait_until(lambda: pids)
    handle.cancel()
    wait_until(lambda: all(map(has_exited, pids)))


def test_a_timeout_says_that_the_process_was_killed(wait_until):
    pid = run_on_process(os.getpid)
    with pytest.raises(tg.NodeError, match="its process was killed"):
        run_on_process(time.sleep, 600, timeout=0.05)
    wait_until(lambda: has_exited(pid))


def test_a_reused_worker_follows_the_directory_environment_and_reloads(tmp_path, monkeypatch):
    run_on_process(int)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("THINKGRAPH_TEST_VALUE", "new")
    monkeypatch.syspath_prepend(tmp_path)
    assert run_on_process(Path.cwd) == Path.cwd()
    assert run_on_process(os.getenv, "THINKGRAPH_TEST_VALUE") == "new"
    Path("edited_module.py").write_text("def f(): return 1")
    module = importlib.import_module("edited_module")
    assert run_on_process(module.f) == 1
    Path("edited_module.py").write_text("def f(): return 22")
    assert run_on_process(importlib.reload(module).f) == 22


def test_a_tasks_failed_init_and_destroy_are_reported():
    class Broken(tg.Task):
        def run(self):
            pass

    class NoInit(Broken):
        def init(self):
            raise KeyError("in init")

    class NoDestroy(Broken):
        def destroy(self):
            raise KeyError("in destroy")

    with pytest.raises(tg.NodeError, match="in init"):
        run_on_process(NoInit())
    with pytest.raises(KeyError, match="in destroy"):
        run_on_process(NoDestroy())


UNGUARDED_SCRIPT = """
import os, sys, time, thinkgraph as tg
def work(seconds):
    os.write(1, b"%d\\n" % os.getpid())
    time.sleep(seconds)
g = tg.Graph()
g.map(work, [float(sys.argv[1])] * 2)
g.run(executor="processes", workers=2)
"""


@posix_only
@pytest.mark.parametrize("ending", [None, "SIGINT", "SIGKILL"])
def test_no_worker_outlives_a_script(tmp_path, wait_until, ending):
    (tmp_path / "script.py").write_text(UNGUARDED_SCRIPT)
    command = [sys.executable, tmp_path / "script.py", "600" if ending else "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as script:
        pids = [int(script.stdout.readline()) for _ in range(2)]
        if ending:
            script.send_signal(getattr(signal, ending))
        errors = script.communicate(timeout=TIMEOUT_SECONDS)[1].decode()
    if ending != "SIGKILL":
        assert errors.splitlines()[-1:] == (["KeyboardInterrupt"] if ending else [])
    wait_until(lambda: all(map(has_exited, pids)))


BUSY_TASK_SCRIPT = """
import os, re, signal, sys, threading, time, thinkgraph as tg
class Busy(tg.Task):
    def run(self):
        if sys.argv[1] == "uninterruptible":
            signal.signal(signal.SIGUSR2, signal.SIG_IGN)
        print("ready", flush=True)
        re.match("(a+)+b", "a" * 99) if sys.argv[1] == "holds the GIL" else time.sleep(600)
    def destroy(self):
        time.sleep(0.05)
        print("destroyed on", threading.current_thread().name[:6])
signal.signal(signal.SIGINT, signal.default_int_handler)
g = tg.Graph()
g.add(Busy())
try:
    g.run(executor="processes")
except KeyboardInterrupt:
    print("interrupted")
"""


@posix_only
@pytest.mark.parametrize(
    ("ending", "activity", "expected"),
    [
        ("SIGINT", "holds the GIL", "destroyed on MainTh\ninterrupted\n"),
        ("SIGINT", "uninterruptible", "destroyed on Thread\ninterrupted\n"),
        ("SIGTERM", "sleeps", "destroyed on MainTh\n"),
    ],
)
def test_a_busy_worker_destroys_its_tasks_before_it_is_killed(ending, activity, expected):
    command = [sys.executable, "-c", BUSY_TASK_SCRIPT, activity]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as script:
        assert script.stdout.readline() == "ready\n"
        script.send_signal(getattr(signal, ending))
        output, errors = script.communicate(timeout=TIMEOUT_SECONDS)
    assert output == expected
    assert "Traceback" not in errors


@posix_only
def test_a_forked_child_has_workers_of_its_own():
    script = """
import os, multiprocessing, thinkgraph as tg
g = tg.Graph()
parent = g.add(os.getppid)
def check():
    assert g.run(executor="processes")[parent] == os.getpid()
check()
child = multiprocessing.get_context("fork").Process(target=check)
child.start(), child.join(), check()
assert child.exitcode == 0
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=4 * TIMEOUT_SECONDS)
