import http.client
import signal
import subprocess
import sys

import httpx
import networkx as nx
import pytest
from playwright.sync_api import expect

from tests.server_process import start_server
from tests.viewer_page import ViewerPage


@pytest.fixture
def edge_file(tmp_path):
    nx.write_edgelist(nx.barabasi_albert_graph(200, 2, seed=0), tmp_path / "cited.txt", data=False)
    return tmp_path / "cited.txt"


def test_the_served_page_animates_and_saves_a_page_that_needs_no_server(
    browser, edge_file, tmp_path
):
    with ViewerPage(browser, reduced_motion="no-preference") as viewer:
        with start_server("view", edge_file, "--no-browser") as server:
            labels = viewer.open(server.url).labels()
            assert viewer.page.title() == "cited.txt"
            assert any("/api/frame/" in url for url in viewer.requests)
            method = viewer.page.get_by_label("Layout method")
            expect(method).to_have_value("cluster (groups)")
            method.select_option("auto (distances)")
            assert viewer.settle().labels() != labels
            labels = viewer.labels()
            viewer.download("Save as HTML", tmp_path / "saved.html")
        assert server.url.partition("token=")[2] not in (tmp_path / "saved.html").read_text("utf-8")
        assert viewer.open((tmp_path / "saved.html").as_uri()).labels() == labels
        expect(viewer.page.locator(".tgv-left")).to_contain_text("Layout: auto")


def test_the_network_is_served_only_with_the_token(edge_file):
    with (
        start_server("view", edge_file, "--no-browser") as server,
        httpx.Client(base_url=server.origin, timeout=60, trust_env=False) as client,
    ):
        token = {"token": server.url.partition("token=")[2]}
        assert "cited" not in client.get("/").text
        for path in ("/api/scene", "/api/frame/0"):
            assert client.get(path).status_code == 401
            assert client.get(path, params=token, headers={"Host": "a.test"}).status_code == 403
            assert client.get(path, params=token, headers={"Origin": "null"}).status_code == 403
            assert client.get(path, params=token).status_code == 200
        assert client.post("/api/method/auto").status_code == 401
        assert client.post("/api/method/other", params=token).status_code == 400


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_ends_it_quietly_while_a_page_waits_on_a_long_layout(tmp_path):
    nx.write_edgelist(nx.path_graph(15_000), tmp_path / "path.txt", data=False)
    endless = [tmp_path / "path.txt", "--method", "fr", "--iterations", 10_000, "--no-browser"]
    with start_server("view", *endless, stderr=subprocess.PIPE) as server:
        waiting, other = (http.client.HTTPConnection(server.origin[7:]) for _ in range(2))
        waiting.request("GET", "/api/frame/9000?" + server.url.partition("?")[2])
        other.request("GET", "/")
        assert other.getresponse().status == 200
        server.process.send_signal(signal.SIGINT)
        assert "Traceback" not in server.process.communicate()[1]
        assert waiting.getresponse().status == 503


def test_a_page_is_saved_with_the_files_own_positions_and_a_node_table(cli, browser, tmp_path):
    (tmp_path / "g.csv").write_text("source,target\na,b\n")
    (tmp_path / "n.csv").write_text("id,topic,x,y\na,Physics,0,5\nb,Biology,0,-5\n")
    options = ["--nodes", "n.csv", "--color", "topic", "--title", "Papers", "-o", "g.html"]
    assert "own positions" in cli("view", "g.csv", *options, cwd=tmp_path).stderr
    with ViewerPage(browser) as viewer:
        labels = viewer.open((tmp_path / "g.html").as_uri()).labels()
        assert labels["a"][0] == labels["b"][0]
        assert labels["a"][1] < labels["b"][1]
        expect(viewer.page.locator(".tgv-legend")).to_contain_text("Physics")


@pytest.mark.parametrize("option", [["--color", "topic"], ["--dim", "5"]])
def test_a_bad_option_is_rejected_before_anything_is_served(cli, edge_file, option):
    result = cli("view", edge_file, "--no-browser", "--port", 0, *option, timeout=120)
    assert (result.returncode, result.stdout) == (2, "")
    assert option[1] in result.stderr
