import json
import queue

import numpy as np
import pytest

from thinkgraph.layout import Network
from thinkgraph.server.frame_stream import Frame, LayoutFrameStream

NETWORK = Network(["a"], np.zeros((0, 2), int))


def test_a_client_gets_frames_during_the_layout_and_a_slow_one_skips_to_the_latest():
    frames = queue.Queue()
    with LayoutFrameStream(NETWORK, {"title": "t"}, iter(frames.get, None), None) as stream:
        for done in (0, 2):
            frames.put(Frame(np.full((1, 3), done), done, 6))
        assert json.loads(stream.wait_for_scene())["title"] == "t"
        assert stream.wait_for_frame(0) == (np.full(3, 2, "<f4").tobytes(), 2, 6)
        for frame in (Frame(np.zeros((1, 3)), 4, 6), Frame(np.zeros((1, 3)), 6, 6), None):
            frames.put(frame)
        assert stream.wait_for_frame(6)[1] == stream.wait_for_frame(2)[1] == 6


def test_a_failed_layout_raises_its_error_in_the_waiting_client():
    def frames():
        yield from ()
        raise MemoryError

    with (
        LayoutFrameStream(NETWORK, {}, frames(), None) as stream,
        pytest.raises(RuntimeError, match="Memory"),
    ):
        stream.wait_for_scene()
