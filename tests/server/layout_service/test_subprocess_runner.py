import json
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from thinkgraph.layout import LayoutCancelled, LayoutTooLarge, NetworkError
from thinkgraph.server.layout_service.subprocess_runner import SubprocessRunner

SLOW_REQUEST = json.dumps(
    {"edges": [[n, n + 1] for n in range(15_000)], "iterations": 10_000}
).encode()


def test_responses_and_errors_are_returned_from_the_subprocess():
    runner = SubprocessRunner()
    response = json.loads(runner.compute_response(b'{"edges": [["a", "b"]]}', threading.Event()))
    assert [node["id"] for node in response["nodes"]] == ["a", "b"]
    with pytest.raises(NetworkError, match="malformed JSON"):
        runner.compute_response(b"{", threading.Event())


@pytest.mark.parametrize(("killed", "error"), [(False, LayoutCancelled), (True, LayoutTooLarge)])
def test_a_cancelled_or_killed_layout_raises_and_leaves_no_process(killed, error, wait_until):
    cancelled, before = threading.Event(), set(psutil.Process().children())

    def find_workers():
        started = set(psutil.Process().children()) - before
        return [child for child in started if "LokyProcess" in " ".join(child.cmdline())]

    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(SubprocessRunner().compute_response, SLOW_REQUEST, cancelled)
        workers = wait_until(find_workers)
        (workers[0].kill if killed else cancelled.set)()
        assert isinstance(future.exception(timeout=60), error)
    assert not workers[0].is_running()
