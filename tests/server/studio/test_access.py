import http.client
import os
import re
import socket

import httpx
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.flows.building import make_copying_nodes, make_flow
from tests.running_studio import RunningStudio
from thinkgraph.server.studio.workspace import UPLOAD_LIMIT


def list_routes(studio):
    paths = studio.api.get("/openapi.json").json()["paths"]
    found = [(m, re.sub(r"\{\w+\}", "x", path)) for path, methods in paths.items() for m in methods]
    assert len(found) > 15
    return [*found, ("get", "/api/openapi.json"), ("get", "/api/not/written/yet")]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Authorization": ""}, 401),
        ({"Authorization": "Bearer wrong"}, 401),
        ({"Origin": "https://example.com"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "example.com"}, 403),
        ({"Host": "127.0.0.1.example.com:80"}, 403),
    ],
)
def test_every_route_rejects_a_wrong_token_origin_or_host(studio, headers, status):
    for method, path in list_routes(studio):
        response = studio.api.request(method, studio.origin + path, headers=headers)
        assert (path, response.status_code) == (path, status)


@pytest.mark.parametrize("invalid_field", ["token", "origin", "host"])
def test_the_event_stream_rejects_a_wrong_token_origin_or_host(studio, invalid_field):
    host = "example.com" if invalid_field == "host" else "127.0.0.1"
    token = "" if invalid_field == "token" else studio.token
    address = f"ws://{host}:{studio.port}/api/events?token={token}"
    origin = "https://example.com" if invalid_field == "origin" else None
    with (
        socket.create_connection(("127.0.0.1", studio.port)) as connection,
        pytest.raises(InvalidStatus, match="403"),
    ):
        connect(address, sock=connection, origin=origin)


def test_the_page_needs_no_token_and_has_a_same_origin_policy(studio):
    response = httpx.get(studio.origin, trust_env=False)
    assert "<html" in response.text
    assert "default-src 'self'" in response.headers["content-security-policy"]
    assert studio.token not in response.text


def test_a_script_is_served_as_javascript_whatever_the_system_maps_its_suffix_to(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import mimetypes; mimetypes.add_type('text/plain', '.js')"
    )
    with RunningStudio(tmp_path, env=os.environ | {"PYTHONPATH": str(tmp_path)}) as studio:
        page = studio.api.get(studio.origin)
        script = studio.api.get(studio.origin + re.search(r'src="([^"]+\.js)"', page.text)[1])
    assert page.headers["content-type"] == "text/html; charset=utf-8"
    assert script.headers["content-type"] == "text/javascript; charset=utf-8"


@pytest.mark.parametrize(
    "name",
    [
        "..%2Fout.csv",
        "..%5Cout.csv",
        "%2E%2E",
        ".env",
        "a%00.csv",
        "CON.csv",
        "a.py",
        "a.py.",
        "a" * 300,
    ],
)
def test_an_upload_with_an_invalid_name_is_rejected(studio, name):
    before = sorted(studio.directory.parent.glob("*")), sorted(studio.directory.glob("*"))
    assert studio.api.put(f"/files/{name}", content=b"a\n1\n").is_client_error
    assert (sorted(studio.directory.parent.glob("*")), sorted(studio.directory.glob("*"))) == before


def test_an_oversized_upload_is_rejected_before_its_body_is_sent(studio):
    connection = http.client.HTTPConnection("127.0.0.1", studio.port, timeout=30)
    connection.request(
        "PUT", "/api/files/a.csv", headers={**studio.headers, "Content-Length": UPLOAD_LIMIT + 1}
    )
    response = connection.getresponse()
    assert (response.status, b"4,096 MiB" in response.read()) == (413, True)
    connection.close()


def test_a_chunked_body_is_limited_too(studio):
    chunks = iter([b" " * 2**20] * 17)
    response = studio.api.post(
        "/status", content=chunks, headers={"Content-Type": "application/json"}
    )
    assert response.status_code == 413


def test_no_path_or_symlink_escapes_the_workspace(studio):
    secret, other = (
        studio.directory.parent / "secret.csv",
        studio.directory.parent / "other.flow.json",
    )
    secret.write_text("password\nswordfish\n")
    other.write_text('{"format": 1, "nodes": []}')
    for link, target in {"link.csv": secret, "up": secret.parent, "link.flow.json": other}.items():
        (studio.directory / link).symlink_to(target)
    for path in (secret, "../secret.csv", "link.csv", "up/secret.csv"):
        assert "outside" in studio.run(*make_copying_nodes(source=path))["data"]["error"]
        assert (
            studio.api.post(
                "/export", json={"flow": make_flow(*make_copying_nodes(path))}
            ).status_code
            == 422
        )
    assert (
        studio.api.get("/files").json()["files"] == studio.api.get("/flows").json()["flows"] == []
    )
    assert studio.api.get("/flows/link.flow.json").status_code == 422
    assert studio.api.put("/flows/link.flow.json", json={"flow": make_flow()}).status_code == 422
    assert studio.api.put("/files/link.csv", content=b"new").json() == {"path": "link (2).csv"}
    assert secret.read_text() == "password\nswordfish\n"
