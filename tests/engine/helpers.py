"""Nodes that record how they were run, and waits with a deadline."""

import subprocess
import sys
import textwrap
import threading
import time

import thinkgraph as tg

TIMEOUT_SECONDS = 30
"""Seconds after which a wait counts as a hang."""


def raise_error(*values):
    raise ValueError("test error")


def do_nothing(*values):
    return None


def create_barrier_node(parties):
    """Return a node that ends only if `parties` calls overlap."""
    barrier = threading.Barrier(parties)
    return lambda *values: barrier.wait(TIMEOUT_SECONDS)


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline, f"still false after {TIMEOUT_SECONDS} s"
        time.sleep(0.002)


class BlockingNode:
    """A node that blocks until `released` is set."""

    def __init__(self):
        self.started, self.released = threading.Event(), threading.Event()

    def __call__(self, *values):
        self.started.set()
        assert self.released.wait(TIMEOUT_SECONDS)
        return "released"


class CancellableNode:
    """A node that runs until it is cancelled."""

    def __init__(self):
        self.started, self.stopped = threading.Event(), threading.Event()

    def __call__(self, *values):
        self.started.set()
        wait_until(tg.cancelled)
        self.stopped.set()
        tg.progress()


class ConcurrencyCounter:
    """A node that records the most calls that overlap. It blocks until `expected` calls do."""

    def __init__(self, expected):
        self.expected, self.count, self.max_count = expected, 0, 0
        self._condition = threading.Condition()

    def __call__(self, *values):
        with self._condition:
            self.count += 1
            self.max_count = max(self.max_count, self.count)
            self._condition.notify_all()
            assert self._condition.wait_for(
                lambda: self.max_count >= self.expected, TIMEOUT_SECONDS
            )
        time.sleep(0.003)  # Time for a call beyond the limit to start.
        with self._condition:
            self.count -= 1


def wait_for_file(path):
    """Block a node on any executor until `path` exists."""
    deadline = time.monotonic() + 2 * TIMEOUT_SECONDS
    while not path.exists():
        assert time.monotonic() < deadline, f"{path} was not created"
        tg.progress()
        time.sleep(0.01)


def run_node(function, *args, executor=None, **options):
    graph = tg.Graph()
    node = graph.add(function, *args, **options)
    return graph.run(executor=executor)[node]


def start_python(code, **options):
    command = [sys.executable, "-c", textwrap.dedent(code)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8", **options)


def get_script_output(code):
    with start_python(code) as process:
        printed = process.communicate(timeout=4 * TIMEOUT_SECONDS)[0]
    assert process.returncode == 0
    return printed.strip()
