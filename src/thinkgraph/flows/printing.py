"""Route what a block prints to its own node, while several blocks run concurrently."""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TextIO

_SINK: ContextVar[Callable[[str], None] | None] = ContextVar("stdout_sink", default=None)
_proxy_lock = threading.Lock()


class _StdoutProxy:
    """Replaces `sys.stdout`. A thread that is not running a block writes to the original stream."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream
        self.reference_count = 0

    def write(self, text: str) -> int:
        if (sink := _SINK.get()) is None:
            return self.stream.write(text)
        sink(text)
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        self.write("".join(lines))

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


@contextmanager
def capture_stdout(sink: Callable[[str], None] | None = None) -> Iterator[None]:
    """Send the current thread's writes to `sys.stdout` to `sink`, for the length of the body.

    Calls may nest and overlap on any threads. The last one to exit restores `sys.stdout`.

    Args:
        sink: Receives the text. With None, the call only keeps the proxy installed.
    """
    with _proxy_lock:
        proxy = sys.stdout if isinstance(sys.stdout, _StdoutProxy) else _StdoutProxy(sys.stdout)
        proxy.reference_count += 1
        if sys.stdout is not None:
            sys.stdout = proxy
    token = _SINK.set(sink)
    try:
        yield
    finally:
        _SINK.reset(token)
        with _proxy_lock:
            proxy.reference_count -= 1
            if proxy.reference_count == 0 and sys.stdout is proxy:
                sys.stdout = proxy.stream


def detach_stdout() -> TextIO:
    """Return a private duplicate of file descriptor 1, and redirect the original to stderr.

    For a process whose standard output carries JSON, which native code must not corrupt.
    """
    sys.stdout.flush()
    duplicate = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(2, 1)
    return duplicate
