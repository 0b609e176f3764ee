"""Computes a layout on a background thread, and serves its latest frame to the viewer."""

import json
import logging
import threading
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Self

from thinkgraph.layout.api import layout_frames
from thinkgraph.layout.arrays import Floats
from thinkgraph.layout.network import Network
from thinkgraph.layout.viewer.scene import build_scene, serialize_positions


class Frame(NamedTuple):
    """The positions after `done` of `total` iterations."""

    positions: Floats
    done: int
    total: int


def generate_frames(arguments: dict[str, Any]) -> Iterator[Frame]:
    """Return an iterator over the frames of `layout_frames(**arguments)`.

    Raises:
        LayoutError: For invalid `arguments`, before any frame is requested.
    """
    layouts = layout_frames(**arguments, every=2)
    return (
        Frame(layout.positions, layout.iterations, layout.total_iterations) for layout in layouts
    )


class LayoutFrameStream:
    """Keeps only the latest frame, so a slow client skips frames and never slows the layout.

    Args:
        network: The network that is laid out.
        scene_options: The keyword arguments of `build_scene`.
        frames: Consumed on a thread while the `with` block lasts.
        start_layout: Gives the frames of a method, for `switch_method`.
    """

    def __init__(
        self,
        network: Network,
        scene_options: dict[str, Any],
        frames: Iterator[Frame],
        start_layout: Callable[[str], Iterator[Frame]],
    ) -> None:
        self._network, self._scene_options = network, scene_options
        self._frames, self._start_layout = frames, start_layout
        self._scene: dict[str, Any] | None = None
        self._frame: Frame | None = None
        self._error_message: str | None = None
        self._changed = threading.Condition()

    def __enter__(self) -> Self:
        threading.Thread(target=self._run, args=[self._frames], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._fail("The viewer was stopped.")

    def wait_for_scene(self) -> bytes:
        """Wait for the first frame, and return the scene with its positions as JSON.

        Raises:
            RuntimeError: If the layout failed or the stream was closed first.
        """
        with self._changed:
            self._changed.wait_for(lambda: self._scene or self._error_message)
            if self._scene is None:
                raise RuntimeError(self._error_message)
            scene = self._scene
        return json.dumps(scene).encode()

    def switch_method(self, method: str) -> None:
        """Stop the current layout, and start one with `method`. Its iterations count from 0.

        Raises:
            LayoutError: If that layout cannot start. The current one then continues.
        """
        frames = self._start_layout(method)
        with self._changed:
            self._frames, self._frame = frames, None
            self._scene_options |= {"method": method, "explanation": None}
            if self._scene:
                self._scene = self._scene | {"method": method, "explanation": None}
        threading.Thread(target=self._run, args=[frames], daemon=True).start()

    def wait_for_frame(self, done: int) -> tuple[bytes, int, int]:
        """Wait for a frame later than iteration `done`, or for the final one.

        Returns:
            Its serialized positions, its iteration count and the total iteration count.

        Raises:
            RuntimeError: If the layout failed or the stream was closed first.
        """

        def get_later_frame() -> Frame | None:
            frame = self._frame
            return frame if frame and (frame.done > done or frame.done == frame.total) else None

        with self._changed:
            self._changed.wait_for(lambda: get_later_frame() or self._error_message)
            if (frame := get_later_frame()) is None:
                raise RuntimeError(self._error_message)
        return serialize_positions(frame.positions), frame.done, frame.total

    def _run(self, frames: Iterator[Frame]) -> None:
        try:
            for frame in frames:
                scene = self._scene or build_scene(
                    self._network, frame.positions, **self._scene_options
                )
                with self._changed:
                    if self._error_message or frames is not self._frames:
                        return
                    self._scene, self._frame = scene, frame
                    self._changed.notify_all()
        except Exception as error:
            logging.getLogger(__name__).exception("The layout failed")
            self._fail(f"The layout failed: {error!r}")

    def _fail(self, message: str) -> None:
        with self._changed:
            self._error_message = message
            self._changed.notify_all()
