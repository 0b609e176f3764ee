import json
import shutil
import subprocess
import time
from xml.etree import ElementTree

import pytest

import thinkgraph as tg
from tests.engine.helpers import create_barrier_node, do_nothing, raise_error

SPECIAL_CHARACTERS = 'a "b" <c> & \\N &amp; é'


def get_svg_texts(svg):
    return {item.text for item in ElementTree.fromstring(svg).findall(".//{*}text")}


@pytest.fixture
def sample_graph(graph):
    graph.add(
        do_nothing,
        after=graph.add(do_nothing, graph.input("path"), name=SPECIAL_CHARACTERS),
        name="end",
    )
    return graph


@pytest.mark.skipif(not shutil.which("dot"), reason="no Graphviz")
def test_graphviz_renders_special_characters_in_names(sample_graph):
    svg = subprocess.check_output(["dot", "-Tsvg"], input=sample_graph.to_dot().encode())
    assert get_svg_texts(svg) == {"path", SPECIAL_CHARACTERS, "end"}
    assert svg.count(b"stroke-dasharray") == 1


def test_mermaid_keeps_names_as_text(sample_graph):
    assert sample_graph.to_mermaid().splitlines() == [
        "flowchart TD",
        '  n0(["path"])',
        '  n1["a #34;b#34; #60;c#62; #38; #92;N #38;amp#59; é"]',
        '  n2["end"]',
        "  n0 --> n1",
        "  n1 -.-> n2",
    ]


def test_a_graph_and_a_run_render_as_svg(sample_graph):
    assert get_svg_texts(sample_graph._repr_svg_()) == {"path", SPECIAL_CHARACTERS, "end"}
    assert any(
        text.endswith("s")
        for text in get_svg_texts(sample_graph.run(inputs={"path": 1})._repr_svg_())
    )
    sample_graph.sequence(*[do_nothing] * 1000)
    assert sample_graph._repr_svg_() is None


def test_times_give_the_critical_path(graph, run_options):
    root = graph.add(do_nothing)
    fast, slow = graph.add(do_nothing, root), graph.add(time.sleep, 0.3, after=root)
    end = graph.add(do_nothing, fast, slow)
    run = graph.run(**run_options)
    assert run.times[slow] >= 0.29
    assert run.critical_path() == [root, slow, end]


def test_the_trace_of_a_failed_run_puts_overlapping_nodes_on_separate_tracks(graph, tmp_path):
    graph.add(raise_error, graph.map(create_barrier_node(2), "ab", name="map"))
    with pytest.raises(tg.NodeError) as raised:
        graph.run()
    raised.value.run.save_trace(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    spans = {event["name"]: event for event in events if event["ph"] == "X"}
    assert len({spans[name]["tid"] for name in ("map", "map[0]", "map[1]")}) == 3
    assert spans["raise_error"]["args"] == {"state": "failed"}
    assert spans["raise_error"]["ts"] >= spans["map"]["ts"] + spans["map"]["dur"]
    assert [path.name for path in tmp_path.iterdir()] == ["trace.json"]
