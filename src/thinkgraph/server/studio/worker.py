"""The process in which the studio's blocks run. Requests come in, and events go out, as JSON lines.

Arguments: the workspace directory, then the user's block files.
"""

import json
import os
import queue
import sys
import threading
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any, TextIO

from thinkgraph.blocks.registry import load_blocks
from thinkgraph.flows.cache import ResultCache
from thinkgraph.flows.path_policy import PathPolicy
from thinkgraph.flows.plan import plan_flow
from thinkgraph.flows.printing import detach_stdout
from thinkgraph.flows.run import FlowRun

# Imported while idle, to shorten the first run.
_PRELOADED_MODULES = ["scipy.sparse", "scipy.stats", "sklearn.base", "sklearn.metrics", "lightgbm"]


def main(directory: str, *block_files: str) -> None:
    """Run each request from standard input, and exit when it closes."""
    events = detach_stdout()
    requests = _redirect_stdin()
    blocks = load_blocks([*map(Path, block_files)]).blocks
    path_policy, cache = PathPolicy(Path(directory), confined=True), ResultCache()
    pending_imports = list(_PRELOADED_MODULES)

    def send(event: dict[str, Any]) -> None:
        print(json.dumps(event), file=events, flush=True)

    while True:
        while pending_imports and requests.empty():
            # The block that needs a broken library reports the error.
            with suppress(ImportError, OSError):
                import_module(pending_imports.pop(0))
        request = requests.get()
        plan = plan_flow(request["flow"], blocks, path_policy)
        FlowRun(plan, cache, request["targets"], listener=send).run()
        send({"type": "end"})


def _redirect_stdin() -> queue.SimpleQueue[dict[str, Any]]:
    """Read requests from a duplicate of standard input, so a block's `input()` cannot take one."""
    lines = os.fdopen(os.dup(0), encoding="utf-8")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    requests: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
    threading.Thread(target=_read_requests_until_eof, args=[lines, requests], daemon=True).start()
    return requests


def _read_requests_until_eof(lines: TextIO, requests: queue.SimpleQueue[dict[str, Any]]) -> None:
    try:
        for line in lines:
            requests.put(json.loads(line))
    finally:
        os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
