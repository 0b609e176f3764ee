"""The layout service's routes."""

from asyncio import CancelledError

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from starlette.requests import ClientDisconnect

from thinkgraph.layout.attributes import OPTIONS
from thinkgraph.layout.backends.choice import warm_up
from thinkgraph.layout.errors import LayoutError, LayoutTooLarge
from thinkgraph.server.layout_service import openapi
from thinkgraph.server.layout_service.job_queue import JobQueue
from thinkgraph.server.layout_service.response_cache import ResponseCache
from thinkgraph.server.service import create_service


def create_layout_app(token: str | None = None, loopback: bool = True) -> FastAPI:
    """Return the layout service, with its fastest back end loaded.

    Args:
        token: Required on all routes but the API's documentation. None requires none.
        loopback: Accept only loopback names in the `Host` header.
    """
    backend = warm_up()
    jobs = JobQueue(ResponseCache(backend.name))
    summary = "Positions for networks, in two or three dimensions."
    app = create_service("thinkgraph layout", summary, openapi.PATHS, token, loopback)

    async def post_layout(request: Request) -> Response:
        for name in (name for name in request.query_params if name.lower() in OPTIONS):
            detail = f'"{name}" must be in the JSON body, not in the query string'
            return JSONResponse({"detail": detail}, 400)
        try:
            content, cache_status = await jobs.submit(request)
        except LayoutError as error:
            status = 413 if isinstance(error, LayoutTooLarge) else 400
            return JSONResponse({"detail": str(error)}, status)
        except ClientDisconnect, CancelledError:
            return JSONResponse(
                {"detail": "The service is stopping, or the client disconnected."}, 503
            )
        return Response(content, headers={"x-cache": cache_status}, media_type="application/json")

    async def get_health(request: Request) -> Response:
        return JSONResponse({"layout_engine": backend.name, "reason": backend.reason})

    app.router.on_shutdown.append(jobs.close)
    # Plain routes: FastAPI's own would add a tenth to the time of a small layout.
    app.add_route("/layout", post_layout, ["POST"])
    app.add_route("/health", get_health, ["GET"])
    return app
