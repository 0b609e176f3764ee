import json
import subprocess
import sys

import pytest

REQUEST = {"nodes": [{"id": "a", "label": "Zoë"}, "b"], "edges": [["a", "b"]]}


def engine(text, *flags):
    command = [sys.executable, *flags, "-m", "thinkgraph.cli.layout_engine"]
    return subprocess.run(command, input=text, capture_output=True, encoding="utf-8")


def test_a_small_request_is_answered_without_any_heavy_import():
    ring = {"nodes": list(range(120)), "edges": [[n, (n + 1) % 120] for n in range(120)]}
    result = engine(json.dumps(ring), "-X", "importtime")
    assert [node["id"] for node in json.loads(result.stdout)["nodes"]] == ring["nodes"]
    imported = {line.split("|")[-1].strip().split(".")[0] for line in result.stderr.splitlines()}
    assert "numpy" in imported
    assert not imported & {"numba", "scipy", "polars", "typer", "cuda", "networkx", "asyncio"}


@pytest.mark.parametrize(
    ("text", "cause"), [("{", "malformed JSON"), ('{"nodes": [1, 1]}', "the id 1 is repeated")]
)
def test_bad_input_exits_with_2_and_the_cause(text, cause):
    result = engine(text)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.startswith(f"error: {cause}")
    assert len(result.stderr.splitlines()) == 1


def test_a_stream_answers_each_line_as_it_comes_and_outlives_bad_ones():
    command = [sys.executable, "-m", "thinkgraph", "layout", "--stream"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as stream:

        def send_line(line):
            stream.stdin.write(line + b"\n")
            stream.stdin.flush()
            return json.loads(stream.stdout.readline())

        first = send_line(json.dumps(REQUEST, ensure_ascii=False).encode())
        assert first["nodes"][0]["label"] == "Zoë"
        assert "malformed JSON" in send_line(b"\n{oops")["error"]
        assert "larger than the limit" in send_line(b"{" + b" " * 129 * 2**20)["error"]
        assert send_line(json.dumps(REQUEST).encode())["nodes"] == first["nodes"]
    assert stream.returncode == 0
