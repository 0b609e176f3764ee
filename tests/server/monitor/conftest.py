import json
import re
import signal
import subprocess
import sys
from contextlib import ExitStack
from textwrap import dedent
from types import SimpleNamespace
from urllib.request import Request, urlopen

import pytest

from thinkgraph.engine.scheduler.core import RUN_OBSERVERS
from thinkgraph.server.monitor.probe import Probe
from thinkgraph.server.monitor.run_store import RunStore

TIMEOUT_SECONDS = 60


class WatchProcess:
    """A real `thinkgraph watch` process on a loopback port."""

    def __init__(self, process):
        self.process = process
        match = re.search(r"(http://[^/]+)/\?token=(\S+)", process.stdout.readline())
        self.url, self.origin, self.token = match[0], match[1], match[2]

    def request(self, path, method="GET", **headers):
        headers = {"Authorization": f"Bearer {self.token}", **headers}
        request = Request(f"{self.origin}/api/{path}", method=method, headers=headers)
        with urlopen(request, timeout=TIMEOUT_SECONDS) as response:
            return json.loads(response.read() or "null")

    def send_line(self):
        print(file=self.process.stdin, flush=True)

    def stop(self, number=signal.SIGINT):
        """Return the script's output, its error output and the exit status."""
        self.process.send_signal(number)
        self.process.wait(TIMEOUT_SECONDS)
        return self.process.stdout.read(), self.process.stderr.read(), self.process.returncode


@pytest.fixture
def start_watch(tmp_path):
    """Starts `thinkgraph watch` on `file`, to which it first writes `source`, if given."""

    def start(source, *arguments, file="script.py"):
        if source is not None:
            (tmp_path / file).write_text(dedent(source), encoding="utf-8")
        command = [sys.executable, "-m", "thinkgraph", "watch", "--no-browser", "--port", "0"]
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        process = stack.enter_context(
            subprocess.Popen([*command, file, *arguments], cwd=tmp_path, text=True, **pipes)
        )
        stack.callback(process.terminate)
        return WatchProcess(process)

    with ExitStack() as stack:
        yield start


@pytest.fixture
def monitor():
    """A probe and a store in this process. `flush` sends a batch and returns the runs."""
    store = RunStore("test")
    probe = Probe(SimpleNamespace(send=lambda updates: list(map(store.apply_update, updates))))

    def flush():
        probe.send_batch()
        return list(store.runs.values())

    RUN_OBSERVERS.append(probe.observe_run)
    yield SimpleNamespace(store=store, probe=probe, flush=flush)
    RUN_OBSERVERS.remove(probe.observe_run)
