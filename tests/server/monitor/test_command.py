"""`thinkgraph watch` as a process: the script is unchanged, and the server is guarded."""

import signal
import subprocess
import sys
from urllib.error import HTTPError

import pytest

SCRIPT = """
    import atexit, multiprocessing, sys
    import helper
    import thinkgraph as tg

    def double(number):
        return 2 * number

    if __name__ == "__main__":
        print(sys.argv, __file__, sys.path[0], helper.NAME, sorted(globals()))
        atexit.register(lambda: print(sys.modules["__main__"].double(2)))
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            print(pool.map(double, [1]), file=sys.stderr)
        g = tg.Graph()
        g.add(double, 21)
        print(g.run().outputs)
        ENDING
"""
BLOCKED_SCRIPT = """
    import time
    import thinkgraph as tg

    g = tg.Graph()
    g.repeat(lambda: time.sleep(0.005), times=10**9)
    try:
        g.run()
    except (tg.RunCancelled, KeyboardInterrupt) as error:
        time.sleep(0.2)  # A second signal would interrupt this.
        print(type(error).__name__)
        raise SystemExit(7)
"""


@pytest.mark.parametrize("ending", ["sys.exit(3)", "raise ValueError('bad')"])
def test_output_and_exit_status_are_those_of_python(start_watch, wait_until, tmp_path, ending):
    (tmp_path / "helper.py").write_text("NAME = 'helper'")
    arguments = ["--port", "1", "-h", "--", "a b.json"]
    watch = start_watch(SCRIPT.replace("ENDING", ending), *arguments)
    command = [sys.executable, "script.py", *arguments]
    plain = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    wait_until(lambda: watch.request("runs")["exitStatus"])
    assert [run["counts"] for run in watch.request("runs")["runs"]] == [{"finished": 1}]
    assert watch.stop() == (plain.stdout, plain.stderr, plain.returncode)


def test_a_signal_reaches_the_script_once(start_watch, wait_until):
    watch = start_watch(BLOCKED_SCRIPT)
    wait_until(lambda: watch.request("runs")["runs"])
    assert watch.stop() == ("KeyboardInterrupt\n", "", 7)


def test_a_crash_of_the_script_ends_its_run(start_watch, wait_until):
    watch = start_watch("""
        import os
        import thinkgraph as tg
        g = tg.Graph()
        g.add(os._exit, 9, after=g.add(input))
        g.run()
    """)
    wait_until(lambda: watch.request("runs")["runs"])
    watch.send_line()
    assert wait_until(lambda: watch.request("runs")["exitStatus"]) == 9
    (run,) = watch.request("runs")["runs"]
    assert (run["state"], "running" in run["counts"]) == ("cancelled", False)


def test_a_stopped_server_does_not_block_the_script(start_watch, wait_until, tmp_path):
    watch = start_watch("""
        import thinkgraph as tg
        g = tg.Graph()
        g.map(str, ["x" * 300] * 500)
        g.run()
        input()
        for _ in range(20):
            g.run()
        open("done", "w")
    """)
    wait_until(lambda: watch.request("runs")["runs"])
    watch.process.send_signal(signal.SIGSTOP)
    try:
        watch.send_line()
        wait_until((tmp_path / "done").exists)
    finally:
        watch.process.send_signal(signal.SIGCONT)
    wait_until(lambda: watch.request("runs")["runCount"] == 21)


def test_invalid_requests_are_rejected_and_cancel_reaches_the_script(start_watch, wait_until):
    watch = start_watch(BLOCKED_SCRIPT)
    wait_until(lambda: watch.request("runs")["runs"])
    for status, path, method, headers in [
        (401, "runs", "GET", {"Authorization": "Bearer wrong"}),
        (401, "runs/1/cancel", "POST", {"Authorization": ""}),
        (403, "runs/1/cancel", "POST", {"Origin": "http://other.test"}),
        (403, "runs", "GET", {"Host": "other.test"}),
        (404, "runs/2", "GET", {}),
        (404, "runs/1/wait", "POST", {}),
        (422, "runs/1?since=x", "GET", {}),
    ]:
        with pytest.raises(HTTPError) as raised:
            watch.request(path, method, **headers)
        with raised.value as response:
            assert response.status == status
    assert watch.request("runs/1")["run"]["state"] == "running"
    watch.request("runs/1/cancel", "POST")
    wait_until(lambda: watch.request("runs")["exitStatus"])
    assert watch.stop() == ("RunCancelled\n", "", 7)


def test_a_missing_file_or_an_invalid_trace_is_an_error(cli, tmp_path):
    (tmp_path / "flow.json").write_text("{}")
    for name, cause in [("absent.py", "is not a file"), ("flow.json", "is not a trace")]:
        result = cli("watch", name, "--no-browser", cwd=tmp_path)
        assert (result.returncode, result.stdout, cause in result.stderr) == (2, "", True)
