import asyncio
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.register_profile("long", derandomize=False, deadline=None, max_examples=3000)
settings.load_profile("seeded")

# A job started in the background ignores Ctrl-C, and so would the processes that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

REPOSITORY = Path(__file__).parents[1]


@pytest.fixture(autouse=True)
def cache_directory(tmp_path_factory, monkeypatch):
    """Each test has an empty cache of its own."""
    directory = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("THINKGRAPH_CACHE", str(directory))
    return directory


@pytest.fixture(autouse=True)
def hide_browser_event_loop(request):
    """Playwright leaves its loop marked as running, which would make `asyncio.run` fail."""
    loop = asyncio._get_running_loop()
    if loop is None or "browser" in request.fixturenames:
        yield
        return
    asyncio._set_running_loop(None)
    yield
    asyncio._set_running_loop(loop)


@pytest.fixture(scope="session")
def real_data():
    """The directory of public data sets, which is not part of the repository."""
    directory = Path(os.environ.get("THINKGRAPH_DATA", REPOSITORY.parent / "shared" / "data"))
    if not directory.is_dir():
        pytest.skip("no public data sets: set THINKGRAPH_DATA")
    return directory


@pytest.fixture(scope="session")
def cli():
    """Runs `thinkgraph ARGUMENTS` in a new process."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "thinkgraph", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, encoding="utf-8", **options)

    return run


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        if os.environ.get("THINKGRAPH_BROWSER") == "firefox":
            # This channel drives an unpatched Firefox, through WebDriver BiDi.
            executable = shutil.which("firefox-esr") or shutil.which("firefox")
            launched = playwright.firefox.launch(channel="moz-firefox", executable_path=executable)
        else:
            executable = os.environ.get("CHROMIUM") or shutil.which("chromium")
            # Machines with no GPU draw WebGL in software.
            launched = playwright.chromium.launch(
                executable_path=executable, args=["--enable-unsafe-swiftshader"]
            )
        yield launched
        launched.close()


@pytest.fixture(scope="session")
def wait_until():
    """Polls `condition` until it is truthy, and returns its value. Fails at the timeout."""

    def wait(condition, timeout_seconds=60):
        deadline = time.monotonic() + timeout_seconds
        while not (result := condition()):
            assert time.monotonic() < deadline, f"still false after {timeout_seconds} s"
            time.sleep(0.01)
        return result

    return wait


@pytest.fixture(scope="session")
def start_cluster(tmp_path_factory, wait_until):
    """Starts `dask scheduler` and `dask worker` processes on loopback, for a `with` block."""
    distributed = pytest.importorskip("distributed")

    @contextmanager
    def start(workers, *options):
        directory = tmp_path_factory.mktemp("cluster")
        file = directory / "scheduler.json"
        common_options = ["--host=127.0.0.1", f"--scheduler-file={file}", "--no-dashboard"]
        common_options.append("--dashboard-address=127.0.0.1:0")
        commands = [["dask_scheduler", "--port=0", *common_options]]
        commands += [["dask_worker", "--nthreads=1", *common_options, *options]] * workers
        processes = [
            subprocess.Popen(
                [sys.executable, "-m", f"distributed.cli.{name}", *arguments],
                cwd=directory,
                stderr=subprocess.DEVNULL,
            )
            for name, *arguments in commands
        ]
        try:
            wait_until(lambda: file.exists() and file.stat().st_size)
            with distributed.Client(scheduler_file=file, set_as_default=False) as client:
                client.wait_for_workers(workers)
                client.processes = processes
                yield client
        finally:
            for process in processes:
                process.kill()
                process.wait()

    return start


@pytest.fixture(scope="session")
def dask_client(start_cluster):
    """Two worker processes with one thread each, which cannot import these tests."""
    with start_cluster(2, "--no-nanny") as client:
        yield client


@pytest.fixture
def notes():
    """What the blocks that a test calls have told the user."""
    from thinkgraph.blocks.context import CURRENT_CONTEXT, BlockContext

    messages = []

    class NoteRecorder(BlockContext):
        def note(self, text):
            messages.append(text)

    token = CURRENT_CONTEXT.set(NoteRecorder())
    yield messages
    CURRENT_CONTEXT.reset(token)
