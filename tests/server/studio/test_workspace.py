import random
import signal
import subprocess
import sys

import pytest

from tests.flows.building import make_arithmetic_nodes, make_flow, make_node, save_flow
from thinkgraph.flows.format import read_flow


def put_flow(studio, name, content, revision=None):
    return studio.api.put(f"/flows/{name}", json={"flow": content, "revision": revision})


def test_a_saved_flow_is_listed_and_round_trips(studio):
    original = {
        **make_flow(*make_arithmetic_nodes(), make_node("unknown", "unknown_block", x=1)),
        "title": "<b>Sums</b>",
    }
    revision = put_flow(studio, "süms 1.flow.json", original).json()["revision"]
    assert studio.api.get("/flows/süms 1.flow.json").json() == {
        "flow": original,
        "revision": revision,
    }
    assert "<b>Sums</b>" in [entry["title"] for entry in studio.api.get("/flows").json()["flows"]]


def test_an_external_edit_is_published_and_not_overwritten(studio):
    path = studio.directory / "shared.flow.json"
    revision = put_flow(studio, path.name, make_flow()).json()["revision"]
    with studio.subscribe() as events:
        path.write_text(external_content := '{"format": 1, "title": "theirs", "nodes": []}')
        next(event for event in events if event.get("what") == "flows")
    assert (
        put_flow(studio, path.name, make_flow(*make_arithmetic_nodes()), revision).status_code
        == 409
    )
    assert put_flow(studio, path.name, make_flow(*make_arithmetic_nodes())).status_code == 409
    assert path.read_text() == external_content


def test_saving_is_idempotent(studio):
    revision = put_flow(studio, "twice.flow.json", make_flow()).json()["revision"]
    first, second = (
        put_flow(studio, "twice.flow.json", make_flow(*make_arithmetic_nodes()), revision)
        for _ in "12"
    )
    assert first.json() == second.json() != {"revision": revision}


def test_renaming_and_deleting_lose_no_flow(studio):
    for name in ("a", "b"):
        put_flow(studio, f"{name}.flow.json", {**make_flow(), "title": name})
    rename = "/flows/a.flow.json/rename"
    assert studio.api.post(rename, json={"to": "b.flow.json"}).status_code == 409
    studio.api.delete("/flows/b.flow.json")
    assert studio.api.post(rename, json={"to": "b.flow.json"}).is_success
    studio.api.delete("/flows/b.flow.json")
    assert {read_flow(path)["title"] for path in (studio.directory / ".trash").iterdir()} == {
        "a",
        "b",
    }


def test_an_invalid_flow_is_listed_and_opening_it_gives_the_error(studio):
    (studio.directory / "broken.flow.json").write_text("{\n,")
    assert "broken" in [entry["title"] for entry in studio.api.get("/flows").json()["flows"]]
    assert "line 2" in studio.api.get("/flows/broken.flow.json").json()["detail"]


def test_an_upload_never_overwrites(studio):
    names = [
        studio.api.put("/files/d.csv", content=body).json()["path"] for body in (b"1", b"2", b"1")
    ]
    assert names == ["d.csv", "d (2).csv", "d.csv"]
    assert {file["path"] for file in studio.api.get("/files").json()["files"]} == set(names)


# For each line of input, a child process saves in a loop until SIGALRM kills it.
SAVE_LOOP = """
import itertools, os, pathlib, signal, sys
from thinkgraph.server.studio.workspace import Workspace

workspace = Workspace(pathlib.Path(sys.argv[1]))
while line := sys.stdin.readline():
    if os.fork():
        print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
        continue
    flow, revision = map(workspace.read("a.flow.json").get, ["flow", "revision"])
    signal.setitimer(signal.ITIMER_REAL, float(line))
    for index in itertools.count():
        revision = workspace.save("a.flow.json", {**flow, "title": str(index) * 100_000}, revision)
"""


def test_a_kill_during_a_save_loses_no_flow(tmp_path):
    path = save_flow(tmp_path, *make_arithmetic_nodes()).rename(tmp_path / "a.flow.json")
    rng = random.Random(0)
    command = [sys.executable, "-c", SAVE_LOOP, tmp_path]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as parent:
        for _ in range(200):
            parent.stdin.write(b"%f\n" % rng.uniform(0.0001, 0.008))
            assert int(parent.stdout.readline()) == -signal.SIGALRM
            assert read_flow(path)["nodes"] == make_arithmetic_nodes()
    assert "title" in read_flow(path)


@pytest.mark.parametrize("identity", [{}, {"identity": "one"}])
def test_a_locator_finds_a_flow_after_saves_and_moves_but_never_its_copy(studio, identity):
    name, directory = f"tracked{len(identity)}", studio.directory
    path, first = f"/flows/{name}.flow.json", make_flow() | identity
    revision = studio.api.put(path, json={"flow": first}).json()["revision"]
    (directory / f"{name} copy.flow.json").write_bytes(
        (directory / f"{name}.flow.json").read_bytes()
    )
    version = studio.api.get(path, params={"locator": ""}).json()
    studio.api.put(path, json={"flow": first | {"title": "Edited"}, "revision": revision})
    studio.api.post(f"{path}/rename", json={"to": f"{name} moved.flow.json"})
    studio.api.delete(f"/flows/{name} moved.flow.json")
    found = studio.api.get(path, params={"locator": version["locator"]}).json()
    assert (found["name"], found["trashed"]) == (f"{name} moved.flow.json", True)
    assert found["flow"]["title"] == "Edited"

    (directory / ".trash" / found["name"]).unlink()
    assert studio.api.get(path, params={"locator": found["locator"]}).status_code == 404
    assert studio.api.put(path, json=found).status_code == 409
    assert not (directory / f"{name}.flow.json").exists()
