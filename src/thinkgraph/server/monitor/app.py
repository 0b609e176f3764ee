"""The monitor as an ASGI app. The page polls it, so nothing is queued for a slow or closed page."""

import json
from collections.abc import Callable
from contextlib import redirect_stderr
from functools import lru_cache
from io import StringIO
from threading import Lock

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.types import ASGIApp

from thinkgraph.server.guard import RequestGuard
from thinkgraph.server.monitor.run_store import RunStore
from thinkgraph.server.monitor.run_tree import Entry, RunTree
from thinkgraph.server.static_page import StaticPage, is_static_path

_COMMANDS = ("suspend", "resume", "cancel")
_MAX_REQUEST_BYTES = 1024
_layout_lock = Lock()


def create_monitor_app(
    store: RunStore, token: str, send_command: Callable[[int, str], object] | None = None
) -> ASGIApp:
    """Return the monitor's app.

    Args:
        store: The runs to show.
        token: Required on every route but the page's static files.
        send_command: Called with a run's id and "suspend", "resume" or "cancel".
    """

    def get_run(request: Request) -> RunTree:
        if (run := store.runs.get(run_id := request.path_params["run"])) is None:
            raise HTTPException(404, f"Run {run_id} does not exist, or is no longer kept.")
        return run

    def get_entry(request: Request) -> Entry:
        with store.lock:
            entry = get_run(request).entries.get(entry_id := request.path_params["node"])
        if entry is None:
            raise HTTPException(404, f"The run has no node {entry_id}.")
        return entry

    def list_runs(request: Request) -> Response:
        return _create_response(store.get_overview())

    def list_changes(request: Request) -> Response:
        since = request.query_params.get("since", "0")
        if not (since.isdecimal() and len(since) < 20):
            raise HTTPException(422, f"since must be a version number, not {since!r:.40}.")
        with store.lock:
            run = get_run(request)
            changes = {"run": run.get_summary(), "nodes": run.get_changes(int(since))}
        return _create_response(changes)

    def get_details(request: Request) -> Response:
        entry = get_entry(request)
        texts = {"preview": entry.preview, "traceback": entry.traceback, "message": entry.message}
        return _create_response({**texts, "cacheMissReason": entry.cache_miss_reason})

    def get_positions(request: Request) -> Response:
        if (topology := get_entry(request).topology) is None or not topology.names:
            raise HTTPException(404, "That node contains no graph.")
        # The layout's note on compiling its kernels must not mix with the script's output.
        with _layout_lock, redirect_stderr(StringIO()):
            return Response(_lay_out_graph(json.dumps(topology.predecessors)))

    def control_run(request: Request) -> Response:
        run, command = get_run(request), request.path_params["command"]
        if command not in _COMMANDS:
            raise HTTPException(404, f"The command must be one of {', '.join(_COMMANDS)}.")
        if send_command is None or run.header.end_time is not None:
            raise HTTPException(409, "The run has ended.")
        send_command(run.header.run_id, command)
        return Response(status_code=202)

    routes = [
        Route("/api/runs", list_runs),
        Route("/api/runs/{run:int}", list_changes),
        Route("/api/runs/{run:int}/nodes/{node:int}", get_details),
        Route("/api/runs/{run:int}/nodes/{node:int}/positions", get_positions),
        Route("/api/runs/{run:int}/{command}", control_run, methods=["POST"]),
        Mount("/", StaticPage("monitor.html")),
    ]
    app = Starlette(routes=routes, exception_handlers={HTTPException: _handle_error})
    return RequestGuard(app, token, lambda path: _MAX_REQUEST_BYTES, is_static_path)


@lru_cache(4)
def _lay_out_graph(predecessors_json: str) -> bytes:
    from thinkgraph.layout.viewer.scene import serialize_positions
    from thinkgraph.server.monitor.flow_layout import compute_flow_positions

    return serialize_positions(compute_flow_positions(json.loads(predecessors_json)))


def _create_response(content: object, status: int = 200) -> Response:
    """ASCII JSON can hold a lone surrogate, which a file name in a traceback may have."""
    return Response(json.dumps(content, separators=(",", ":")), status, None, "application/json")


def _handle_error(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    return _create_response({"detail": error.detail}, error.status_code)
