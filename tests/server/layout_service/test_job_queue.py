"""The job queue, with a layout that blocks until the test releases it."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from thinkgraph.layout import LayoutCancelled
from thinkgraph.layout.request import LayoutRequest
from thinkgraph.server import service
from thinkgraph.server.layout_service import job_queue
from thinkgraph.server.layout_service.app import create_layout_app


class BlockingLayout:
    is_quick = False

    def estimate_seconds(self):
        return 60

    def __init__(self):
        self.started, self.release, self.cancelled = (threading.Event() for _ in range(3))

    def answer(self, progress):
        self.started.set()
        while not self.release.wait(0.01):
            if progress(1, 2) is False:
                self.cancelled.set()
                raise LayoutCancelled
        return b"{}"


@pytest.fixture
def slow_layout(monkeypatch):
    layout = BlockingLayout()
    monkeypatch.setattr(job_queue, "LayoutRequest", lambda body: layout)
    yield layout
    layout.release.set()


def run_on_thread(coroutine):
    """On a thread, since a browser test leaves an event loop running on this one."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, coroutine).result(timeout=120)


@pytest.mark.parametrize("limit", [("MAX_PENDING_REQUESTS", 1), ("MAX_PENDING_BYTES", 8)])
def test_a_full_queue_rejects_requests_but_not_health_checks_and_recovers(
    slow_layout, monkeypatch, limit
):
    monkeypatch.setattr(service, *limit)

    async def scenario():
        transport = httpx.ASGITransport(create_layout_app())
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
            first = asyncio.create_task(client.post("/layout", content=b"first"))
            assert await asyncio.to_thread(slow_layout.started.wait, 60)
            rejected = await client.post("/layout", content=b"second")
            assert (rejected.status_code, rejected.headers["retry-after"]) == (429, "1")
            assert (await client.get("/health")).status_code == 200
            slow_layout.release.set()
            assert (await first).status_code == 200
            assert (await client.post("/layout", content=b"second")).status_code == 200

    run_on_thread(scenario())


def test_a_layout_is_cancelled_when_its_client_disconnects(slow_layout):
    messages = iter([{"type": "http.request", "body": b"{}"}, {"type": "http.disconnect"}])

    async def receive():
        message = next(messages)
        if message["type"] == "http.disconnect":
            assert await asyncio.to_thread(slow_layout.started.wait, 60)
        return message

    async def send(message):
        pass

    scope = {"type": "http", "method": "POST", "path": "/layout", "query_string": b""}
    run_on_thread(
        create_layout_app()(scope | {"headers": [(b"host", b"localhost")]}, receive, send)
    )
    assert slow_layout.cancelled.is_set()


def test_short_and_cached_requests_do_not_wait_for_long_layouts_or_stalled_uploads(
    slow_layout, monkeypatch
):
    monkeypatch.setattr(service, "MAX_PENDING_REQUESTS", 10)
    monkeypatch.setattr(
        job_queue,
        "LayoutRequest",
        lambda body: slow_layout if b"slow" in body else LayoutRequest(body),
    )
    edges = [[node, node + 1] for node in range(400)]
    long_request = {"edges": edges, "iterations": 400}

    async def generate_stalled_body():
        yield b"{"
        await asyncio.Event().wait()

    async def scenario():
        transport = httpx.ASGITransport(create_layout_app())
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
            await client.post("/layout", json=long_request)
            bodies = [*(generate_stalled_body() for _ in range(10)), *[b"slow"] * 8]
            blocked = [asyncio.create_task(client.post("/layout", content=body)) for body in bodies]
            assert await asyncio.to_thread(slow_layout.started.wait, 60)
            for request, status in [(long_request, "memory"), ({"edges": edges}, "miss")]:
                response = await asyncio.wait_for(client.post("/layout", json=request), 60)
                assert response.headers["x-cache"] == status
            assert not any(task.done() for task in blocked[10:])

    run_on_thread(scenario())
