import asyncio
import http.client
import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.server_process import start_server
from thinkgraph.cli import serve
from thinkgraph.server import hosting


@pytest.mark.parametrize(("host", "status"), [("127.0.0.1", 200), ("0.0.0.0", 401)])
def test_only_off_loopback_a_token_is_made_printed_and_required(monkeypatch, capsys, host, status):
    apps = []
    with hosting.open_listening_socket(0, 0) as loopback:
        monkeypatch.setattr(hosting, "open_listening_socket", lambda *_: loopback)
        monkeypatch.setattr(hosting, "serve_app", lambda app, _: apps.append(app))
        serve.command(host=host)
    token = capsys.readouterr().out.strip().partition("?token=")[2]

    async def statuses():
        transport = httpx.ASGITransport(apps[0])
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
            urls = ("/layout", f"/layout?token={token}")
            return [(await client.post(url, json={"nodes": [1]})).status_code for url in urls]

    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(asyncio.run, statuses()).result() == [status, 200]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_ends_the_service_quietly_in_the_middle_of_a_layout():
    endless = {"edges": [[n, n + 1] for n in range(15_000)], "iterations": 10_000}
    with start_server("serve", stderr=subprocess.PIPE) as service:
        busy, idle = (http.client.HTTPConnection(service.origin[7:]) for _ in range(2))
        busy.request("POST", "/layout", json.dumps(endless))
        idle.request("GET", "/health")
        assert idle.getresponse().status == 200
        service.process.send_signal(signal.SIGINT)
        assert "Traceback" not in service.process.communicate()[1]
        busy.close()
        idle.close()
