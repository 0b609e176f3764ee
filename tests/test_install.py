"""A wheel, built from the sdist, works in an environment that has nothing else, not even pip."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests.conftest import REPOSITORY
from tests.flows.building import make_node
from tests.running_studio import RunningStudio
from tests.studio.page_driver import LAPTOP_VIEWPORT, StudioTab

UV = os.environ.get("UV") or shutil.which("uv")
pytestmark = [pytest.mark.skipif(not UV, reason="needs uv"), pytest.mark.timeout(600)]


@pytest.fixture(scope="module")
def bin_directory(tmp_path_factory):
    """The new environment's directory of executables."""
    root = tmp_path_factory.mktemp("install")

    def run_uv(*arguments):
        subprocess.run([UV, "--quiet", *arguments], cwd=REPOSITORY, check=True)

    run_uv("build", "--out-dir", root)
    run_uv("export", "--frozen", "--no-emit-project", "--no-hashes", "-o", root / "locked.txt")
    run_uv("venv", "--python", sys.executable, root / "env")
    [wheel] = root.glob("*.whl")
    run_uv("pip", "install", "--python", root / "env", "--constraint", root / "locked.txt", wheel)
    return root / "env" / "bin"


def get_output(directory, *command, **options):
    return subprocess.check_output(command, cwd=directory, text=True, **options)


def test_building_with_an_old_node_names_the_required_version(tmp_path):
    (tmp_path / "node").write_text("#!/bin/sh\necho 24.1.0\n")
    (tmp_path / "node").chmod(0o755)
    build = subprocess.run(
        [UV, "build", "--wheel", "--out-dir", tmp_path, REPOSITORY],
        env=os.environ | {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"},
        capture_output=True,
        text=True,
    )
    assert build.returncode != 0
    assert f"needs Node 26 or newer, but {tmp_path / 'node'} is version 24.1.0" in build.stderr


def test_a_flow_runs_and_a_missing_extra_gives_its_install_command(bin_directory, tmp_path):
    run = [bin_directory / "thinkgraph", "run", "--json"]
    examples = shutil.copytree(REPOSITORY / "examples", tmp_path / "examples")
    nodes = json.loads(get_output(examples, *run, "penguins.flow.json"))["nodes"]
    assert {make_node["state"] for make_node in nodes.values()} == {"done"}

    failed = subprocess.run([*run, examples / "layers.flow.json"], capture_output=True, text=True)
    assert failed.returncode == 2
    assert f"uv pip install --python {bin_directory / 'python'} 'torch>=" in failed.stderr


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "Müller, Straße und Gemüse für die Bäckerei"),
        ("cp949", "서울특별시 종로구 인구 통계 자료"),
    ],
)
def test_a_legacy_encoding_is_detected(bin_directory, tmp_path, encoding, text):
    (tmp_path / "t.csv").write_bytes(("n;name\n" + f"1;{text}\n" * 5).encode(encoding))
    script = (
        "from thinkgraph.blocks import read_table; print(ascii(read_table('t.csv').frame[0, 1]))"
    )
    assert get_output(tmp_path, bin_directory / "python", "-c", script).strip() == ascii(text)


def test_layout_engine_responds_and_the_viewer_is_packaged(bin_directory, tmp_path):
    request = json.dumps({"nodes": ["a", "b"], "edges": [["a", "b"]]})
    response = json.loads(get_output(tmp_path, bin_directory / "layout_engine", input=request))
    assert "z" in response["nodes"][1]
    (tmp_path / "a.json").write_text(request)
    get_output(tmp_path, bin_directory / "thinkgraph", "view", "a.json", "-o", "a.html")
    assert "WebGL" in (tmp_path / "a.html").read_text(encoding="utf-8")


def test_the_install_button_adds_an_extra_and_the_run_resumes(bin_directory, tmp_path, browser):
    (tmp_path / "t.csv").write_text(
        "x,y\n" + "".join(f"{n % 7},{n % 7 + n % 3}\n" for n in range(60))
    )
    # The installer would fail if it read its settings from the workspace.
    (tmp_path / "uv.toml").write_text("offline = 'not a boolean'")
    nodes = [
        make_node("data", "read_table", path="t.csv"),
        make_node("learner", "linear_regression"),
        make_node(
            "model", "train", {"table": "data.table", "learner": "learner.learner"}, target="y"
        ),
        make_node("save", "save_onnx", {"model": "model.model"}, path="model.onnx"),
    ]
    with (
        RunningStudio(tmp_path, python=bin_directory / "python", cwd=tmp_path) as studio,
        browser.new_context(viewport=LAPTOP_VIEWPORT) as context,
    ):
        tab = StudioTab(context, studio).open(*nodes)
        tab.run("3 done, 1 failed")
        prompt = tab.page.get_by_role("region", name="Install onnx")
        expect(prompt).to_contain_text(re.compile(r"uv pip install --python \S+ 'onnx>="))
        prompt.get_by_role("button", name="Install").click()
        expect(prompt).to_be_hidden(timeout=300_000)
        tab.expect_state("save", "Done")
    assert (tmp_path / "model.onnx").stat().st_size > 100
