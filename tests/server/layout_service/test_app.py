import http.client
import json
import os
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

from tests.server_process import start_server

AUTHORIZATION = {"Authorization": "Bearer secret"}
TWO_NODE_REQUEST = {"nodes": [{"id": "a", "label": "A"}, {"id": "b"}], "edges": [["a", "b"]]}


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    settings = {"THINKGRAPH_TOKEN": "secret", "THINKGRAPH_CACHE": str(tmp_path_factory.mktemp("c"))}
    with start_server("serve", env=os.environ | settings) as service:
        yield service


@pytest.fixture
def client(service):
    with httpx.Client(
        base_url=service.origin, headers=AUTHORIZATION, timeout=120, trust_env=False
    ) as client:
        yield client


def test_a_layout_is_computed_once_on_the_back_end_that_health_names(client):
    first, second = (client.post("/layout", json=TWO_NODE_REQUEST) for _ in range(2))
    assert [first.headers["x-cache"], second.headers["x-cache"]] == ["miss", "memory"]
    assert first.content == second.content
    assert set(first.json()["nodes"][0]) == {"id", "label", "x", "y", "z"}
    health = client.get("/health").json()
    assert health["layout_engine"] in ("cuda", "cpu")
    assert health["reason"]


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ("{", 400, "malformed JSON"),
        ('{"nodes": ["\\ud800", "\\ud800"]}', 400, "is repeated"),
        ('{"nodes": [1], "edges": [[1, 2]]}', 400, "unknown node 2"),
        ('{"nodes": [1], "iterations": 99999}', 413, "the limit is"),
    ],
)
def test_an_invalid_request_gets_an_error_with_the_cause(client, body, status, cause):
    response = client.post("/layout", content=body)
    assert response.status_code == status
    assert cause in response.json()["detail"]


def test_a_very_large_response_is_cached_on_disk(client):
    request = {"nodes": [{"id": "a", "notes": "n" * 9 * 2**20}]}
    first, second = (client.post("/layout", json=request) for _ in range(2))
    assert [first.headers["x-cache"], second.headers["x-cache"]] == ["miss", "disk"]
    assert second.json()["nodes"][0].items() > request["nodes"][0].items()


def test_an_oversized_request_is_rejected_before_its_body_is_sent(service):
    connection = http.client.HTTPConnection(service.origin.removeprefix("http://"))
    connection.request("POST", "/layout", headers=AUTHORIZATION | {"Content-Length": str(2**30)})
    assert connection.getresponse().status == 413
    connection.close()


@pytest.mark.parametrize(
    ("header", "status"),
    [
        ({"Authorization": "Bearer wrong"}, 401),
        ({"Origin": "null"}, 403),
        ({"Host": "a.test"}, 403),
    ],
)
def test_every_documented_route_checks_token_origin_and_host(client, header, status):
    for path, methods in client.get("/openapi.json").json()["paths"].items():
        for method in methods:
            assert client.request(method, path, headers=header).status_code == status


def test_a_token_that_the_user_chose_is_not_printed(service):
    assert "secret" not in service.url


def test_health_answers_during_a_long_layout(service, client):
    slow_connection = http.client.HTTPConnection(service.origin.removeprefix("http://"))
    body = json.dumps({"edges": [[n, n + 1] for n in range(15_000)], "iterations": 10_000})
    slow_connection.request("POST", "/layout", body, AUTHORIZATION)
    for seed in range(5):
        assert client.get("/health").status_code == 200
        assert client.post("/layout", json=TWO_NODE_REQUEST | {"seed": seed}).status_code == 200
    slow_connection.sock.setblocking(False)
    with pytest.raises(BlockingIOError):
        slow_connection.sock.recv(1)
    slow_connection.close()


def test_fifty_clients_get_their_own_responses_with_bounded_memory_and_threads(service):
    def send_requests(first):
        connection = http.client.HTTPConnection(service.origin.removeprefix("http://"))
        for number in range(first, first + 10):
            connection.request(
                "POST", "/layout", json.dumps({"edges": [[number, "b"]]}), AUTHORIZATION
            )
            assert json.load(connection.getresponse())["nodes"][0]["id"] == number
        connection.close()

    server = psutil.Process(service.process.pid)
    with ThreadPoolExecutor(50) as clients:
        list(clients.map(send_requests, range(0, 500, 10)))
        memory, threads = server.memory_info().rss, server.num_threads()
        list(clients.map(send_requests, range(500, 1500, 10)))
    assert server.memory_info().rss < memory + 10 * 2**20
    assert server.num_threads() <= threads + 3


def test_the_api_page_renders_without_external_requests(service, browser):
    with browser.new_context() as context:
        page = context.new_page()
        urls, errors = [], []
        page.on("request", lambda request: urls.append(request.url))
        page.on("console", lambda line: line.type == "error" and errors.append(line.text))
        page.goto(service.url)
        page.get_by_text("Lay out a network").wait_for()
        page.get_by_role("button", name="Authorize", exact=True).wait_for()
    assert all(url.startswith((service.origin, "data:")) for url in urls)
    assert not errors


def test_responses_to_generated_requests_conform_to_the_schema(service):
    schema = schemathesis.openapi.from_url(f"{service.origin}/openapi.json")
    checks = [not_a_server_error, status_code_conformance, response_schema_conformance]
    modes = schemathesis.GenerationMode
    cases = [schema["/layout"]["POST"].as_strategy(generation_mode=mode) for mode in modes]

    @settings(max_examples=30, suppress_health_check=list(HealthCheck))
    @given(st.one_of(cases))
    def check(case):
        case.call_and_validate(headers=AUTHORIZATION, checks=checks, timeout=120)

    check()


def test_an_option_in_the_query_string_is_rejected(client):
    response = client.post("/layout?dim=2", json=TWO_NODE_REQUEST)
    assert response.status_code == 400
    assert '"dim" must be in the JSON body' in response.json()["detail"]
