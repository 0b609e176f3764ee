"""On a cluster, values stay on the workers, and no loss of a process leaves a run hanging."""

import os
import signal
import socket
import subprocess
import sys
import time
import tracemalloc

import pytest

import thinkgraph as tg
from tests.engine.helpers import TIMEOUT_SECONDS, wait_for_file
from thinkgraph.engine.executors.cluster import ClusterError, connect_cluster

pytest.importorskip("distributed")


@pytest.fixture
def client(dask_client):
    return dask_client


def meet_on_files(directory, own_name, other_name):
    """Returns only if two workers are running it at once."""
    (directory / own_name).touch()
    wait_for_file(directory / other_name)
    return os.getpid()


def test_values_move_between_workers_and_are_freed(client, tmp_path, wait_until):
    size, graph = 20 * 2**20, tg.Graph()
    halves = [
        graph.add(lambda *n: meet_on_files(tmp_path, *n) and bytes(size), *n) for n in ("ab", "ba")
    ]
    total = graph.add(lambda parts: sum(map(len, parts)), graph.gather(halves))
    tracemalloc.start()
    try:
        assert graph.run(executor=client)[total] == 2 * size
        assert tracemalloc.get_traced_memory()[1] < size / 4
    finally:
        tracemalloc.stop()
    wait_until(lambda: not client.who_has())


def test_spread_uses_every_worker_including_the_callers(client, tmp_path):
    graph = tg.Graph()
    pids = graph.add(lambda: tg.spread(lambda names: meet_on_files(tmp_path, *names), ["ab", "ba"]))
    assert len(set(graph.run(executor=client)[pids])) == 2


def test_a_slow_node_does_not_delay_the_rest_of_its_batch(client, tmp_path):
    graph = tg.Graph()
    graph.add(wait_for_file, tmp_path / "release", priority=1)
    fast = [graph.add(abs, k) for k in range(200)]
    # This times out unless the others get to the second worker.
    graph.add((tmp_path / "release").touch, after=fast, executor="threads")
    run = graph.run(fast + graph.nodes[:1] + graph.nodes[-1:], executor=client)
    assert [run[node] for node in fast] == list(range(200))


def test_a_running_node_observes_cancellation(client, tmp_path, wait_until):
    def poll_cancellation():
        (tmp_path / "started").touch()
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not tg.cancelled():
            assert time.monotonic() < deadline
            time.sleep(0.01)
        (tmp_path / "cancelled").touch()

    graph = tg.Graph()
    graph.add(poll_cancellation)
    handle = graph.start(executor=client)
    wait_until((tmp_path / "started").exists)
    handle.cancel()
    wait_until((tmp_path / "cancelled").exists)


def test_a_killed_client_resumes_from_the_finished_nodes(client, tmp_path):
    script = """
import os, sys, thinkgraph as tg
from distributed import Client
def step(log, x):
    with open(log, "a") as file:
        file.write(str(x))
    return x + 1
g = tg.Graph()
log = sys.argv[2]
half = g.add(step, log, g.add(step, log, 0, cache=True), cache=True)
kill = g.add(lambda: sys.argv[3] == "die" and os._exit(9), after=half, executor="threads")
last = g.add(step, log, half, cache=True, after=kill)
with Client(sys.argv[1]) as client:
    assert g.run(executor=client)[last] == 3
"""
    command = [sys.executable, "-c", script, client.scheduler.address, tmp_path / "log"]
    assert [
        subprocess.run([*command, mode], timeout=120).returncode for mode in ("die", "live")
    ] == [9, 0]
    assert (tmp_path / "log").read_text() == "012"


def start_blocked_run(client, directory, wait_until):
    """A run whose second node is waiting on the worker that holds the first one's value."""

    def block(_, pid_file):
        pid_file.with_suffix(".new").write_text(str(os.getpid()))
        pid_file.with_suffix(".new").replace(pid_file)
        wait_for_file(directory / "release")

    graph = tg.Graph()
    held = graph.add(bytes, 10**6)
    size = graph.add(len, held, after=graph.add(block, held, directory / "pid", name="blocked"))
    handle = graph.start(executor=client)
    wait_until((directory / "pid").exists)
    return handle, size, int((directory / "pid").read_text())


@pytest.mark.skipif(sys.platform == "win32", reason="signals")
def test_losing_a_worker_then_all_workers_then_the_scheduler(
    start_cluster, tmp_path_factory, wait_until, monkeypatch
):
    from thinkgraph.engine.executors.cluster import health

    with start_cluster(2, "--no-nanny") as client:
        directory = tmp_path_factory.mktemp("one")
        handle, size, pid = start_blocked_run(client, directory, wait_until)
        os.kill(pid, signal.SIGKILL)
        (directory / "release").touch()
        assert handle.wait(TIMEOUT_SECONDS)[size] == 10**6

        handle, size, pid = start_blocked_run(client, tmp_path_factory.mktemp("all"), wait_until)
        os.kill(pid, signal.SIGKILL)
        monkeypatch.setattr(health, "CLUSTER_TIMEOUT_SECONDS", 2)
        with pytest.raises(tg.NodeError, match=r'"blocked".*(no workers|not answered) for 2 s'):
            handle.wait(TIMEOUT_SECONDS)
        with pytest.raises(ClusterError, match="has no workers"):
            connect_cluster(client.scheduler.address)

        graph = tg.Graph()
        graph.add(int)
        scheduler = client.processes[0]
        scheduler.send_signal(signal.SIGSTOP)
        with pytest.raises(tg.NodeError, match="has not answered for 2 s"):
            graph.run(executor=client)
        monkeypatch.undo()
        handle = graph.start(executor=client)
        scheduler.kill()
        with pytest.raises(tg.NodeError, match=r"connection to the Dask scheduler .* is closed"):
            handle.wait(TIMEOUT_SECONDS)


def test_a_node_that_kills_its_workers_fails_alone(start_cluster, monkeypatch):
    monkeypatch.setenv("DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES", "0")
    graph = tg.Graph()
    others = [graph.add(abs, k) for k in range(30)]
    graph.add(os._exit, 1, name="crashing")
    others += [graph.add(abs, k) for k in range(30, 60)]
    with start_cluster(3, "--no-nanny") as client, pytest.raises(tg.NodeError) as caught:
        graph.run(executor=client, keep_going=True)
    assert caught.match(r'"crashing".*workers that died')
    assert [caught.value.run[node] for node in others] == list(range(60))


def test_an_unreachable_address_is_a_clear_error(monkeypatch):
    monkeypatch.setattr("thinkgraph.engine.executors.cluster.CONNECT_TIMEOUT_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as released:
        address = f"tcp://127.0.0.1:{released.getsockname()[1]}"
    with pytest.raises(ClusterError, match=f"No Dask scheduler answers at {address}"):
        connect_cluster(address)
    with pytest.raises(ClusterError, match="empty"):
        connect_cluster(" ")


def test_a_missing_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ClusterError, match="cluster extra"):
        connect_cluster("tcp://127.0.0.1:0")
