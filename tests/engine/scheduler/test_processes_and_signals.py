import os
import signal
import subprocess
import sys

import pytest

from tests.engine.helpers import TIMEOUT_SECONDS, get_script_output, start_python


@pytest.mark.skipif(sys.platform == "win32", reason="a child gets no signal of its own")
@pytest.mark.parametrize(
    "call", ["g.run()", "g.run(workers=1)", "g.start().wait()", "asyncio.run(g.run_async())"]
)
def test_ctrl_c_stops_a_run_promptly_and_lets_the_interpreter_exit(call):
    code = f"""
        import asyncio, signal, time
        import thinkgraph as tg

        class EndlessTask(tg.Task):
            def run(self):
                time.sleep(0.1)  # Until the caller is waiting.
                print("running", flush=True)
                while True:  # One long sleep would miss a signal that comes just before it.
                    time.sleep(0.1)

            def destroy(self):
                print("destroyed")

        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.siginterrupt(signal.SIGINT, False)  # As importing polars does.
        g = tg.Graph()
        g.add(print, "started later", after=g.add(EndlessTask(), retries=3, cost=600))
        g.add(time.sleep, 600)
        try:
            {call}
        except KeyboardInterrupt:
            print("interrupted")
    """
    with start_python(code, stderr=subprocess.STDOUT) as process:
        assert process.stdout.readline() == "running\n"
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=TIMEOUT_SECONDS)[0] == "destroyed\ninterrupted\n"


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_idle_threads_never_wake_and_let_the_interpreter_exit():
    code = r"""
        import asyncio, pathlib, re, threading, time
        import thinkgraph as tg

        def switches():
            others = [each for each in threading.enumerate() if each.daemon]
            assert len(others) > 2
            files = [pathlib.Path(f"/proc/self/task/{each.native_id}/status") for each in others]
            return [re.findall(r"ctxt_switches:\s*(\d+)", file.read_text()) for file in files]

        g = tg.Graph()
        for _ in range(3):
            g.add(time.sleep, 0.01)
        g.run()
        g.add(asyncio.sleep, 0, timeout=600)
        g.run()
        for _ in range(50):
            before = switches()
            time.sleep(0.3)
            if switches() == before:
                print("idle")
                break
    """
    assert get_script_output(code) == "idle"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork")
def test_a_graph_still_runs_in_a_forked_child():
    code = """
        import asyncio, os, threading, warnings
        import thinkgraph as tg

        warnings.simplefilter("ignore", DeprecationWarning)
        plain, featured, barrier = tg.Graph(), tg.Graph(), threading.Barrier(3)
        for _ in range(3):
            plain.add(barrier.wait, 30)
        featured.add(asyncio.sleep, 0, timeout=60, limit=tg.Limit(1))
        plain.run(), featured.run()
        if os.fork() == 0:
            plain.run(), featured.run(timeout=30)
            os._exit(7)
        print(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    assert get_script_output(code) == "7"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork")
def test_a_forked_child_of_a_node_sends_no_events():
    code = """
        import os, warnings
        import thinkgraph as tg

        def fork():
            if os.fork() == 0:
                tg.progress(0.5)
                os._exit(0)
            os.wait()

        warnings.simplefilter("ignore", DeprecationWarning)
        g = tg.Graph()
        g.add(fork)
        g.run(on_event=lambda event: print(event.kind, flush=True))
    """
    assert get_script_output(code).split() == ["started", "finished"]


def test_the_engine_imports_only_small_standard_library_modules():
    code = """
        import sys
        before = set(sys.modules)
        import thinkgraph as tg
        assert not any(name.startswith("thinkgraph.") for name in sys.modules)
        g = tg.Graph()
        g.add(int)
        g.run()
        loaded = {name.partition(".")[0] for name in set(sys.modules) - before}
        print(loaded - (sys.stdlib_module_names - {"asyncio", "inspect", "logging"}))
    """
    assert get_script_output(code) == "{'thinkgraph'}"
