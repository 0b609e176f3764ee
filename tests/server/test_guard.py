"""The request body's timeout."""

import asyncio

import httpx
import pytest
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.responses import Response
from starlette.routing import Route

from tests.server.layout_service.test_job_queue import run_on_thread
from thinkgraph.server import guard


@pytest.mark.parametrize(
    ("chunk_size", "pause_seconds", "status"),
    [(2**20, 60, 408), (1, 0.02, 408), (2**15, 0.02, 200)],
)
def test_a_body_times_out_only_if_it_stalls_or_trickles(
    monkeypatch, chunk_size, pause_seconds, status
):
    monkeypatch.setattr(guard, "BODY_TIMEOUT_SECONDS", 0.5)

    async def read_body(request):
        return Response(str(len(await request.body())))

    async def generate_chunks():
        for _ in range(30):
            yield b"x" * chunk_size
            await asyncio.sleep(pause_seconds)

    middleware = Middleware(guard.RequestGuard, token=None, max_bytes=lambda path: 2**30)
    app = Starlette(routes=[Route("/", read_body, methods=["POST"])], middleware=[middleware])
    client = httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost")
    assert run_on_thread(client.post("/", content=generate_chunks())).status_code == status
