"""What the layout service and the model service share: the guard, limits and documentation."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import RedirectResponse
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException

from thinkgraph.layout.request import MAX_REQUEST_BYTES
from thinkgraph.server.guard import SAME_ORIGIN_ONLY, RequestGuard

Schema = dict[str, Any]

MAX_PENDING_REQUESTS = 128
MAX_PENDING_BYTES = 512 * 2**20
_ASSETS = "/docs/assets"
_TOKEN_SCHEME: Schema = {
    "components": {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    "security": [{"token": []}],
}


def create_service(
    title: str, summary: str, paths: Schema, token: str | None, loopback: bool
) -> FastAPI:
    """Return a guarded app that serves its documentation. The caller adds the routes.

    Args:
        title: The service's name.
        summary: One sentence on what it does.
        paths: The OpenAPI description of the routes.
        token: Required on all routes but the documentation. None requires none.
        loopback: Accept only loopback names in the `Host` header.
    """
    app = FastAPIOffline(
        title=title,
        summary=summary,
        version=version("thinkgraph"),
        redoc_url=None,
        static_url=_ASSETS,
        swagger_ui_parameters={"validatorUrl": None},
    )

    async def redirect_to_docs(request: Request) -> Response:
        return RedirectResponse("docs")

    app.add_route("/", redirect_to_docs, ["GET"])
    # Returned as it is: FastAPI would generate the description again after a route is added.
    description = {**app.openapi(), **(_TOKEN_SCHEME if token else {}), "paths": paths}
    app.openapi = lambda: description  # type: ignore[method-assign]
    app.add_middleware(
        RequestGuard,
        token=token,
        max_bytes=lambda path: MAX_REQUEST_BYTES,
        is_public=lambda path: (
            path in ("/", "/docs", "/openapi.json") or path.startswith(f"{_ASSETS}/")
        ),
        loopback=loopback,
        # Swagger UI starts from an inline script. Its page holds no text from a request.
        policy=f"{SAME_ORIGIN_ONLY}; script-src 'self' 'unsafe-inline'",
    )
    return app


class PendingRequests:
    """Limits their number and size. The counters are used only on the event loop."""

    def __init__(self) -> None:
        self._request_count = self._byte_count = 0

    @asynccontextmanager
    async def admit(self, request: Request) -> AsyncIterator[bytes]:
        """Yield the body of `request`, whose bytes count against the limit as they arrive.

        The request itself counts only once it is complete, so stalled uploads exclude no other.

        Raises:
            HTTPException: 429, if a limit is exceeded.
            ClientDisconnect: If the client disconnects first.
        """
        chunks: list[bytes] = []
        byte_count = request_count = 0
        try:
            async for chunk in request.stream():
                chunks.append(chunk)
                byte_count += len(chunk)
                self._byte_count += len(chunk)
                if (
                    self._request_count >= MAX_PENDING_REQUESTS
                    or self._byte_count > MAX_PENDING_BYTES
                ):
                    detail = "Too many requests are waiting. Try again shortly."
                    raise HTTPException(429, detail, {"Retry-After": "1"})
            body = b"".join(chunks)
            chunks.clear()
            request_count = 1
            self._request_count += 1
            yield body
        finally:
            self._request_count -= request_count
            self._byte_count -= byte_count


def describe_object(required: list[str], **properties: Schema) -> Schema:
    """Return the JSON schema of an object with `properties`, of which some are `required`."""
    return {"type": "object", "required": required, "properties": properties}


def describe_json(description: str, schema: Schema, **extra_fields: Any) -> Schema:
    """Return the OpenAPI description of a JSON body with `schema`."""
    return {
        "description": description,
        "content": {"application/json": {"schema": schema, **extra_fields}},
    }


def describe_error(description: str) -> Schema:
    """Return the OpenAPI description of an error response."""
    return describe_json(description, describe_object(["detail"], detail={"type": "string"}))


GUARD_ERRORS = {
    "401": describe_error("The token is missing or wrong."),
    "403": describe_error("The Host or Origin is foreign."),
}

LIMIT_ERRORS = {
    "408": describe_error("The request body stalled."),
    "413": describe_error("The request exceeds a limit."),
    "429": describe_error("The queue is full."),
    "503": describe_error("The service is stopping."),
}
