"""The server behind `thinkgraph view`: the page, its scene, and the layout's newest frame."""

from asyncio import CancelledError
from collections.abc import Callable

from anyio import to_thread
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from thinkgraph.layout.errors import LayoutError
from thinkgraph.layout.viewer.page import build_content_security_policy, render_page
from thinkgraph.server.frame_stream import LayoutFrameStream
from thinkgraph.server.guard import RequestGuard


def create_viewer_app(stream: LayoutFrameStream, token: str) -> Starlette:
    """Return the app that serves `stream`. All but the page, which has no data, needs `token`."""

    async def get_page(request: Request) -> Response:
        return HTMLResponse(render_page(None))

    async def get_scene(request: Request) -> Response:
        return Response(await _call_in_thread(stream.wait_for_scene), media_type="application/json")

    async def get_frame(request: Request) -> Response:
        after = request.path_params["after"]
        positions, done, total = await _call_in_thread(lambda: stream.wait_for_frame(after))
        headers = {"x-done": str(done), "x-total": str(total), "cache-control": "no-store"}
        return Response(positions, headers=headers, media_type="application/octet-stream")

    async def post_method(request: Request) -> Response:
        try:
            await _call_in_thread(lambda: stream.switch_method(request.path_params["method"]))
        except LayoutError as error:
            return JSONResponse({"detail": str(error)}, 400)
        return Response(status_code=204)

    async def handle_error(request: Request, error: Exception) -> Response:
        return JSONResponse({"detail": str(error)}, 503)

    guard = Middleware(
        RequestGuard,
        token=token,
        max_bytes=lambda path: 0,
        is_public=lambda path: path == "/",
        policy=f"{build_content_security_policy()}; frame-ancestors 'none'",
    )
    routes = [
        Route("/", get_page),
        Route("/api/scene", get_scene),
        Route("/api/frame/{after:int}", get_frame),
        Route("/api/method/{method}", post_method, methods=["POST"]),
    ]
    return Starlette(
        routes=routes, middleware=[guard], exception_handlers={RuntimeError: handle_error}
    )


async def _call_in_thread[T](function: Callable[[], T]) -> T:
    """Abandon the call on cancellation, so that a long layout does not delay Ctrl-C."""
    try:
        return await to_thread.run_sync(function, abandon_on_cancel=True)
    except CancelledError:
        raise RuntimeError("The viewer was stopped.") from None
