"""The middleware that checks the Host, Origin, token, body size and body timeout of requests."""

import asyncio
import hmac
from collections.abc import Callable
from dataclasses import dataclass
from ipaddress import ip_address
from time import monotonic

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

SAME_ORIGIN_ONLY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
    "font-src 'self' data:; worker-src 'self' blob:; base-uri 'none'; frame-ancestors 'none'"
)
BODY_TIMEOUT_SECONDS = 10.0
MIN_BODY_BYTES_PER_SECOND = 16 * 2**10
_POLICY_VIOLATION = 1008


def is_loopback(host: str) -> bool:
    """Return whether `host`, a name or an IP address, is a loopback address."""
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


@dataclass
class RequestGuard:
    """Rejects requests that fail a check, and adds security headers to the responses of the rest.

    Args:
        app: The wrapped application.
        token: Required as a bearer token or as `?token=`. None disables the check.
        max_bytes: Gives the maximum body size for a path.
        is_public: Gives whether a path needs no token.
        loopback: Accept only loopback names in `Host`, which prevents DNS rebinding.
        policy: The Content-Security-Policy of responses that set none.
    """

    app: ASGIApp
    token: str | None
    max_bytes: Callable[[str], int]
    is_public: Callable[[str], bool] = lambda path: False
    loopback: bool = True
    policy: str = SAME_ORIGIN_ONLY

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        limit = self.max_bytes(scope["path"])
        error = self._check_request(HTTPConnection(scope), limit)
        if error is None:
            if scope["type"] == "http":
                receive = _limit_body(receive, limit)
            return await self.app(scope, receive, self._add_security_headers(send))
        if scope["type"] == "websocket":
            return await send({"type": "websocket.close", "code": _POLICY_VIOLATION})
        response = JSONResponse({"detail": error.detail}, error.status_code, error.headers)
        return await response(scope, receive, send)

    def _check_request(self, request: HTTPConnection, limit: int) -> HTTPException | None:
        host = request.headers.get("host", "")
        name, _, port = host.rpartition(":")
        if self.loopback and not is_loopback(name if port.isdecimal() else host):
            return HTTPException(403, "This server answers only as localhost or 127.0.0.1.")
        if request.headers.get("origin") not in (None, f"http://{host}", f"https://{host}"):
            return HTTPException(403, "Pages from other origins may not call this server.")
        if not (self.is_public(request.scope["path"]) or self._has_token(request)):
            detail = "The token is missing or wrong. Use the one that the server printed."
            return HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})
        if int(request.headers.get("content-length", 0)) > limit:
            return _build_size_error(limit)
        return None

    def _has_token(self, request: HTTPConnection) -> bool:
        if self.token is None:
            return True
        scheme, _, presented = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            presented = request.query_params.get("token", "")
        return hmac.compare_digest(presented.encode(), self.token.encode())

    def _add_security_headers(self, send: Send) -> Send:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.setdefault("content-security-policy", self.policy)
                headers.setdefault("cache-control", "no-cache")
                headers["x-content-type-options"] = "nosniff"
                headers["referrer-policy"] = "no-referrer"
            await send(message)

        return send_with_headers


def _limit_body(receive: Receive, limit: int) -> Receive:
    """Raise 413 past `limit` bytes, since a chunked body declares no length, and 408 on a stall.

    Waiting spends the timeout, and each received byte restores a part of it, so a body that
    trickles in times out too.
    """
    byte_count, remaining_seconds, is_complete = 0, BODY_TIMEOUT_SECONDS, False

    async def receive_within_limits() -> Message:
        nonlocal byte_count, remaining_seconds, is_complete
        if is_complete:
            return await receive()
        deadline = monotonic() + remaining_seconds
        try:
            async with asyncio.timeout(remaining_seconds):
                message = await receive()
        except TimeoutError:
            detail = (
                f"The request body timed out after {byte_count:,} bytes: it paused for "
                f"{BODY_TIMEOUT_SECONDS:g} s, or stayed below "
                f"{MIN_BODY_BYTES_PER_SECOND // 2**10} KiB/s."
            )
            raise HTTPException(408, detail, {"Connection": "close"}) from None
        chunk_size = len(message.get("body", b""))
        byte_count += chunk_size
        if byte_count > limit:
            raise _build_size_error(limit)
        restored_seconds = chunk_size / MIN_BODY_BYTES_PER_SECOND
        remaining_seconds = min(deadline - monotonic() + restored_seconds, BODY_TIMEOUT_SECONDS)
        is_complete = not message.get("more_body", False)
        return message

    return receive_within_limits


def _build_size_error(limit: int) -> HTTPException:
    return HTTPException(413, f"The request is larger than the limit of {limit / 2**20:,g} MiB.")
