"""The studio as an ASGI app."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.requests import ClientDisconnect

from thinkgraph.blocks.errors import BlockError
from thinkgraph.flows.format import MAX_FLOW_BYTES, FlowError
from thinkgraph.server.guard import RequestGuard
from thinkgraph.server.static_page import StaticPage, is_static_path
from thinkgraph.server.studio import result_routes, run_routes, workspace_routes
from thinkgraph.server.studio.state import Studio
from thinkgraph.server.studio.workspace import UPLOAD_LIMIT


def create_studio_app(directory: Path, token: str, block_files: list[Path]) -> FastAPI:
    """Return the studio's app.

    Args:
        directory: The workspace, outside of which nothing is read or written.
        token: Required on every route but the page's static files.
        block_files: The user's Python files that define blocks.
    """
    app = FastAPI(
        title="thinkgraph studio",
        openapi_url="/api/openapi.json",
        docs_url=None,
        redoc_url=None,
        lifespan=_run_background_tasks,
    )
    app.state.studio = Studio(directory, block_files)
    for routes in (workspace_routes, run_routes, result_routes):
        app.include_router(routes.router, prefix="/api")
    for error_type in (FlowError, BlockError, RequestValidationError, OSError, ClientDisconnect):
        app.add_exception_handler(error_type, _handle_error)
    app.mount("/", StaticPage())
    app.add_middleware(
        RequestGuard,
        token=token,
        is_public=is_static_path,
        max_bytes=lambda path: UPLOAD_LIMIT if path.startswith("/api/files/") else MAX_FLOW_BYTES,
    )
    return app


@asynccontextmanager
async def _run_background_tasks(app: FastAPI) -> AsyncIterator[None]:
    studio: Studio = app.state.studio
    async with asyncio.TaskGroup() as group:
        coroutines = studio.runner.serve(), studio.installer.serve(), studio.watch_files()
        tasks = list(map(group.create_task, coroutines))
        yield
        for task in tasks:
            task.cancel()


def _handle_error(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, OSError):
        return JSONResponse({"detail": f"File system error: {error.strerror or error}."}, 507)
    if isinstance(error, RequestValidationError):
        messages = (
            f"{'.'.join(map(str, entry['loc']))}: {entry['msg']}" for entry in error.errors()
        )
        return JSONResponse({"detail": "; ".join(messages)}, 422)
    return JSONResponse({"detail": str(error)}, 422)
