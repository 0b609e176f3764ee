"""`layout_engine`: one JSON request on standard input, one reply on standard output."""

import gc
import sys

from thinkgraph.cli.exits import exit_with_error
from thinkgraph.layout.errors import LayoutError

_USAGE = """usage: layout_engine < REQUEST.json
  in   {"nodes": [{"id": "a"}, {"id": "b"}], "edges": [{"source": "a", "target": "b"}]}
  out  {"nodes": [{"id": "a", "x": 0.1, "y": -0.4, "z": 0.2}, ...], "ms": 0.4, "backend": "cpu"}
A request may also set method ("fr", "auto" or "cluster"), dim, iterations, seed and warm."""
_INTERRUPT_STATUS = 130


def main() -> None:
    """Answer the request. This runs once for each layout, so it imports as little as it can."""
    if sys.argv[1:] in (["-h"], ["--help"]):
        print(_USAGE)
    elif sys.argv[1:] or sys.stdin.isatty():
        exit_with_error(f"the request goes on standard input.\n{_USAGE}")
    else:
        # Garbage collection, during imports and again at exit, takes longer than a small layout.
        gc.disable()
        try:
            sys.stdout.buffer.write(_answer_request() + b"\n")
        except KeyboardInterrupt:
            raise SystemExit(_INTERRUPT_STATUS) from None
        gc.freeze()


def _answer_request() -> bytes:
    from thinkgraph.layout.request import MAX_REQUEST_BYTES, LayoutRequest

    try:
        return LayoutRequest(sys.stdin.buffer.read(MAX_REQUEST_BYTES + 1)).answer()
    except LayoutError as error:
        exit_with_error(error)


if __name__ == "__main__":
    main()
