import json
import os
import subprocess
import sys

import pytest

from thinkgraph.layout import read_network


@pytest.fixture
def directory(tmp_path):
    (tmp_path / "cites.csv").write_text("citing,cited,weight\na,b,1\nb,c,-1\n")
    (tmp_path / "papers.csv").write_text("id,year\na,2001\nb,1999\n")
    return tmp_path


def test_a_file_is_written_with_positions_and_its_attributes(cli, directory):
    options = [
        "--nodes",
        "papers.csv",
        "--unweighted",
        "--directed",
        "--dim",
        2,
        "-o",
        "out.graphml",
    ]
    result = cli("layout", "cites.csv", *options, cwd=directory)
    assert (result.returncode, result.stdout) == (0, "")
    assert "Laid out 3 nodes and 2 edges" in result.stderr
    written = read_network(directory / "out.graphml")
    assert list(written.node_attributes) == ["year", "x", "y"]
    assert written.directed
    assert written.edge_attributes == {"weight": [1, -1]}


def test_a_piped_request_keeps_its_options_unless_the_command_line_sets_them(cli):
    request = json.dumps({"nodes": [1, 2], "edges": [[1, 2]], "dim": 2})
    reply = json.loads(cli("layout", input=request).stdout)
    assert set(reply["nodes"][0]) == {"id", "x", "y"}
    assert reply["links"] == [{"source": 1, "target": 2}]
    assert "z" in json.loads(cli("layout", "--dim", 3, input=request).stdout)["nodes"][0]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent.csv"], "absent.csv: "),
        (["cites.csv"], "a weight must be a finite number"),
        (["cites.csv", "-o", "out.png"], "must end in .json or .csv"),
        (["cites.csv", "-o", "no/out.json"], "there is no directory no"),
        (["cites.csv", "--unweighted", "-o", "./cites.csv"], "is an input"),
        (["cites.csv", "--stream"], "--stream takes no file"),
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(cli, directory, arguments, cause):
    before = {file: file.read_bytes() for file in directory.iterdir()}
    result = cli("layout", *arguments, cwd=directory)
    assert result.returncode == 2
    assert cause in result.stderr
    assert "Traceback" not in result.stderr
    assert {file: file.read_bytes() for file in directory.iterdir()} == before


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_progress_bar_and_stdout_stays_json():
    screen, terminal = os.openpty()
    command = [sys.executable, "-m", "thinkgraph", "layout"]
    environment = os.environ | {"TERM": "xterm"}
    result = subprocess.run(
        command, input=b'{"nodes": [1]}', stdout=subprocess.PIPE, stderr=terminal, env=environment
    )
    assert b"Laying out 1 nodes" in os.read(screen, 100_000)
    assert json.loads(result.stdout)["nodes"][0]["id"] == 1
    os.close(screen)
    os.close(terminal)
