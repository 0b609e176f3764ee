import json
from contextlib import contextmanager

import pytest
from websockets.sync.client import connect

from tests.flows.building import make_flow, save_blocks
from tests.running_studio import RunningStudio

BLOCK_SOURCE = """
    import ctypes, os, signal

    @block
    def hang(a: Number) -> Number:
        print(os.getpid())
        ctypes.PyDLL(None).sleep(600)  # Native code that holds the GIL.
        return a

    @block
    def crash(a: Number, signal_name: str) -> Number:
        ctypes.string_at(0) if signal_name == "SIGSEGV" else os.kill(os.getpid(), signal.SIGKILL)
        return a
    """


class StudioClient(RunningStudio):
    @contextmanager
    def subscribe(self):
        address = f"ws://127.0.0.1:{self.port}/api/events?token={self.token}"
        with connect(address, proxy=None, max_queue=None) as socket:
            yield iter(lambda: json.loads(socket.recv(60)), None)

    def start_run(self, *nodes, **options):
        return self.api.post("/runs", json={"flow": make_flow(*nodes), **options}).json()["run"]

    def wait_for_run(self, run):
        """Return each node's last event, once the run has ended."""
        final_events = {}
        with self.subscribe() as events:
            for event in (event for event in events if event.get("run") == run):
                if event["type"] == "node":
                    final_events[event["node"]] = event
                elif event["type"] == "run" and event["state"] != "started":
                    return final_events
        raise AssertionError

    def run(self, *nodes, **options):
        return self.wait_for_run(self.start_run(*nodes, **options))


@pytest.fixture(scope="module")
def studio(tmp_path_factory):
    root = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("THINKGRAPH_CACHE", str(root / "cache"))
        client = StudioClient(root / "workspace", "--blocks", save_blocks(root, BLOCK_SOURCE))
    with client:
        yield client
