import gzip
import io
import json
from contextlib import suppress

import networkx as nx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from thinkgraph.layout import NetworkError, read_network
from thinkgraph.layout.formats import reading

SAMPLES = {
    "g.csv": 'Title\nsource;target;weight\na;"b c";1,5\n"b c";a;2\n',
    "g.edges": "# note\n1 2 0.5\n2 3 1\n3 1 2\n",
    "g.edgelist": "a b {'weight': 2}\nb c {}\n",
    "g.json": '{"nodes": [{"id": "a", "k": [1]}, 2], "links": [["a", 2, 1], ["a", 2]]}',
    "g.dot": 'digraph g { node [a=1]; a -> {b "c"} [weight=2]; subgraph cluster { d [l=<x>] } }',
    "g.gml": 'graph [ directed 1 node [ id 1 label "a" graphics [ x 1.5 ] ]'
    " edge [ source 1 target 1 ] ]",
    "g.net": '*Vertices 3\n1 "a" 0.1 0.2 ic Red\n*Arcs\n1 2 1.5\n*Edgeslist\n1 3\n*Matrix\n0 1 0\n',
    "g.sif": "a pp b c\nb pp c\nc pd a\nd\n",
    "matrix.csv": ",P,Q,R\nP,0,1,0\nQ,1,0,2.5\nR,0,1,0\n",
    "g.konect": "% bip\n1 1 2\n1 2 1\n",
    "g.cyjs": '{"elements": {"nodes": [{"data": {"id": 1}}], '
    '"edges": [{"data": {"source": 1, "target": 1}}]}}',
    "adjacency.json": '{"nodes": [{"id": [1, 2]}], '
    '"adjacency": [[{"id": [1, 2], "directed": true}]]}',
    "graphology.json": '{"options": {}, "nodes": [{"key": 1}], '
    '"edges": [{"source": 1, "target": 1}]}',
    "g.mtx": "%%MatrixMarket matrix coordinate real symmetric\n3 3 2\n2 1 1.5\n3 2 2\n",
    "g.graph": "3 2 11\n1 2 5\n1 1 5 3 6\n1 2 6\n",
    "g.graphml": '<graphml><key id="k" attr.type="int"><default>1</default></key><graph>'
    '<node id="a"><data key="k">2</data></node><edge source="a" target="a"/></graph></graphml>',
    "g.gexf": '<gexf><attribute id="0" type="boolean"/><node id="a"><attvalue for="0" value="1"/>'
    '<color r="1" g="2" b="3"/></node><edge source="a" target="a" weight="2"/></gexf>',
}
FRAGMENTS = [
    *" \t\n,;\"'#%<>{}[]-=.:/\\0a\0é",
    "",
    "99999999999999999999",
    "-1",
    "NaN",
    "null",
    "1e999",
]


def open_named_stream(name, text):
    file = io.BytesIO(text.encode())
    file.name = name
    return file


@st.composite
def draw_damaged(draw, text):
    for _ in range(draw(st.integers(1, 4))):
        start = draw(st.integers(0, len(text)))
        text = (
            text[:start]
            + draw(st.sampled_from(FRAGMENTS))
            + text[start + draw(st.integers(0, 6)) :]
        )
    return text


@pytest.mark.parametrize("name", SAMPLES)
@settings(max_examples=settings().max_examples // 2)
@given(data=st.data())
def test_a_damaged_file_gives_a_valid_network_or_a_network_error(name, data):
    with suppress(NetworkError):
        network = read_network(open_named_stream(name, data.draw(draw_damaged(SAMPLES[name]))))
        assert ((network.edges >= 0) & (network.edges < len(network.ids))).all()
        assert {len(v) for v in network.node_attributes.values()} <= {len(network.ids)}
        assert {len(v) for v in network.edge_attributes.values()} <= {len(network.edges)}


@pytest.mark.parametrize("name", [name for name in SAMPLES if name != "g.graph"])
def test_the_content_tells_the_format_where_no_suffix_does(get_pairs, name):
    by_suffix = get_pairs(read_network(open_named_stream(name, SAMPLES[name])))
    assert by_suffix
    assert get_pairs(read_network(io.BytesIO(SAMPLES[name].encode()))) == by_suffix


@pytest.mark.parametrize(
    ("name", "nodes", "edges"),
    [
        ("chesapeake.mtx", 39, 170),
        ("lesmis.graph", 77, 254),
        ("miserables.json", 77, 254),
        ("static.gexf", 306, 2345),
        ("unix.dot", 41, 49),
    ],
)
def test_published_files_are_read(real_data, name, nodes, edges):
    network = read_network(real_data / "formats" / name)
    assert (len(network.ids), len(network.edges)) == (nodes, edges)


def test_json_from_networkx_and_from_older_d3_is_read(read, get_pairs):
    graph = nx.DiGraph([(1, "1", {"weight": 2})], name="twins")
    network = read("g.json", json.dumps(nx.node_link_data(graph)))
    assert (get_pairs(network), network.directed) == ([(1, "1")], True)
    assert network.graph_attributes["graph"] == {"name": "twins"}
    older = '{"nodes": [{"name": "a"}, {"name": "b"}], "links": [{"source": 1, "target": 0}]}'
    assert get_pairs(read("g.json", older)) == [(1, 0)]


def test_a_missing_or_broken_file_is_named(read, tmp_path):
    with pytest.raises(NetworkError, match=r"absent\.csv: "):
        read_network(tmp_path / "absent.csv")
    with pytest.raises(NetworkError, match=r"g\.txt\.gz: The compressed file is damaged"):
        read("g.txt.gz", gzip.compress(b"1 2\n" * 99)[:-12])


def test_the_size_limit_counts_unpacked_bytes(read, monkeypatch):
    monkeypatch.setattr(reading, "MAX_FILE_BYTES", 2**20)
    with pytest.raises(NetworkError, match="larger than the limit of 1 MiB"):
        read("g.txt.gz", gzip.compress(b"1 2\n" * 2**19))
