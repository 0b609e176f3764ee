"""Runs layout requests off the event loop, and limits the number and size of pending ones."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from starlette.requests import ClientDisconnect, Request

from thinkgraph.layout.errors import LayoutCancelled
from thinkgraph.layout.request import LayoutRequest
from thinkgraph.server.layout_service.response_cache import ResponseCache
from thinkgraph.server.layout_service.subprocess_runner import SubprocessRunner
from thinkgraph.server.service import PendingRequests

# Parsing more would hold the GIL for over 10 ms at a time.
_SUBPROCESS_BYTES = 2**20
_INLINE_BYTES = 2**16
_MAX_SHORT_SECONDS = 0.05
_SHORT_WORKER_COUNT = 4
_LONG_WORKER_COUNT = 2


class JobQueue:
    """Has a pool for short, for long and for large requests, so that none waits for a longer kind.

    Large ones run one at a time, since parsed JSON takes some twenty times its size.
    """

    def __init__(self, response_cache: ResponseCache) -> None:
        self._cache = response_cache
        self._short_pool = ThreadPoolExecutor(_SHORT_WORKER_COUNT, "short-layout")
        self._long_pool = ThreadPoolExecutor(_LONG_WORKER_COUNT, "long-layout")
        self._large_pool = ThreadPoolExecutor(1, "large-layout")
        self._subprocess = SubprocessRunner()
        self._pending = PendingRequests()

    def close(self) -> None:
        """End the idle subprocess."""
        self._subprocess.close()

    async def submit(self, request: Request) -> tuple[bytes, str]:
        """Return the response body and cache status for `request`.

        Raises:
            HTTPException: 429, if the queue is full.
            LayoutError: If the request is invalid or too large.
            ClientDisconnect: If the client disconnects first.
        """
        async with self._pending.admit(request) as body:
            if len(body) > _INLINE_BYTES:
                key = await asyncio.to_thread(self._cache.compute_key, body)
            else:
                key = self._cache.compute_key(body)
                if cached := self._cache.get(key, use_disk=False):
                    return cached
                if (parsed := LayoutRequest(body)).is_quick:
                    # A thread switch or disk access would take longer than this layout.
                    return self._cache.get_or_compute(key, parsed.answer, use_disk=False)
            cached = await asyncio.to_thread(self._cache.get, key)
            return cached or await self._compute(key, body, request)

    async def _compute(self, key: str, body: bytes, request: Request) -> tuple[bytes, str]:
        """Cancel the layout when its client disconnects or the server stops."""
        cancelled = threading.Event()

        def compute_if_short() -> tuple[bytes, str] | None:
            parsed = LayoutRequest(body)
            is_short = parsed.estimate_seconds() <= _MAX_SHORT_SECONDS
            return self._cache.get_or_compute(key, parsed.answer) if is_short else None

        # Parsed again, so that a waiting request holds only its bytes.
        def compute_long() -> bytes:
            if len(body) > _SUBPROCESS_BYTES:
                return self._subprocess.compute_response(body, cancelled)
            return LayoutRequest(body).answer(lambda done, total: not cancelled.is_set())

        async def run_in[T](pool: ThreadPoolExecutor, function: Callable[[], T]) -> T:
            def run_unless_cancelled() -> T:
                if cancelled.is_set():
                    raise LayoutCancelled
                return function()

            return await asyncio.wrap_future(pool.submit(run_unless_cancelled))

        # Once the body has been read, the only message left is the disconnection.
        disconnect = asyncio.ensure_future(request.receive())
        disconnect.add_done_callback(lambda _: cancelled.set())
        is_large = len(body) > _SUBPROCESS_BYTES
        try:
            if not is_large and (response := await run_in(self._short_pool, compute_if_short)):
                return response
            pool = self._large_pool if is_large else self._long_pool
            return await run_in(pool, lambda: self._cache.get_or_compute(key, compute_long))
        except LayoutCancelled:
            raise ClientDisconnect from None
        finally:
            cancelled.set()
            disconnect.cancel()
