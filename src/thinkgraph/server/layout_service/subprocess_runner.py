"""Computes large requests in a subprocess.

Parsing one holds the GIL long enough to delay other replies. A subprocess also returns its
memory to the system, and running out of memory then fails only that request.
"""

import gc
import threading
from concurrent.futures import BrokenExecutor, wait

from loky import ProcessPoolExecutor

from thinkgraph.layout.errors import LayoutCancelled, LayoutTooLarge
from thinkgraph.layout.request import LayoutRequest

# It also ends a worker whose server was killed.
_IDLE_TIMEOUT_SECONDS = 20
_MAX_REUSE_BYTES = 6 * 2**20


class SubprocessRunner:
    """For one thread at a time. It keeps its subprocess unless a request fails or is very large."""

    def __init__(self) -> None:
        self._executor: ProcessPoolExecutor | None = None

    def compute_response(self, body: bytes, cancelled: threading.Event) -> bytes:
        """Return the response to the request `body`.

        Raises:
            LayoutCancelled: As soon as `cancelled` is set. The subprocess is killed.
            LayoutTooLarge: If the subprocess dies or runs out of memory.
            LayoutError: If the request is invalid.
        """
        executor = self._executor or ProcessPoolExecutor(1, timeout=_IDLE_TIMEOUT_SECONDS)
        self._executor = None
        try:
            future = executor.submit(_compute_response, body)
            while not wait([future], timeout=0.05).done:
                if cancelled.is_set():
                    raise LayoutCancelled
            response = bytes(future.result())
            if len(body) <= _MAX_REUSE_BYTES:
                self._executor = executor
            return response
        except BrokenExecutor, MemoryError:
            message = "the layout's process died, most likely for lack of memory"
            raise LayoutTooLarge(message) from None
        finally:
            if self._executor is None:
                executor.shutdown(kill_workers=True)

    def close(self) -> None:
        """End the idle subprocess, if there is one."""
        if executor := self._executor:
            self._executor = None
            executor.shutdown(kill_workers=True)


def _compute_response(body: bytes) -> bytes:
    # Parsed JSON has no cycles, and looking for them would triple the time of parsing.
    gc.disable()
    try:
        return LayoutRequest(body).answer()
    finally:
        gc.enable()
