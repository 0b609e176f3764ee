import networkx as nx
import pytest

from thinkgraph.layout import NetworkError, read_network

YED = """<graphml xmlns="http://graphml.graphdrawing.org/xmlns" xmlns:y="http://www.yworks.com/xml">
<key id="g" for="node" yfiles.type="nodegraphics"/>
<key id="k" for="node" attr.name="kind" attr.type="string"><default>plain</default></key>
<graph edgedefault="directed">
  <edge source="a" target="a::b"/>
  <node id="a">
    <graph edgedefault="directed"><node id="a::b"><data key="k">inner</data></node></graph>
    <data key="g"><y:ShapeNode><y:NodeLabel>Outer<y:LabelModel/></y:NodeLabel></y:ShapeNode></data>
  </node>
</graph></graphml>"""
GEPHI = """<gexf xmlns="http://gexf.net/1.3" xmlns:viz="http://gexf.net/1.3/viz" version="1.3">
<graph defaultedgetype="undirected">
<attributes class="node"><attribute id="0" title="age" type="integer"/></attributes>
<attributes class="edge"><attribute id="0" title="since" type="string"/></attributes>
<nodes><node id="1" label="Ann"><attvalues><attvalue for="0" value="31"/></attvalues>
  <viz:color r="255" g="0" b="16"/><viz:position x="1.5" y="-2"/></node></nodes>
<edges><edge source="1" target="1" weight="2"><attvalues><attvalue for="0" value="May"/>
</attvalues></edge></edges></graph></gexf>"""


@pytest.mark.parametrize(
    ("suffix", "write"), [("graphml", nx.write_graphml), ("gexf", nx.write_gexf)]
)
def test_files_from_networkx_keep_their_typed_attributes(tmp_path, get_pairs, suffix, write):
    graph = nx.DiGraph()
    graph.add_node("a", label="A & <B>", age=3, score=0.5, member=True)
    graph.add_node("b", label="b")
    graph.add_edge("b", "a", weight=2.5)
    write(graph, tmp_path / f"g.{suffix}")
    network = read_network(tmp_path / f"g.{suffix}")
    assert (get_pairs(network), network.directed) == ([("b", "a")], True)
    assert network.edge_attributes == {"weight": [2.5]}
    assert network.node_attributes == {
        "label": ["A & <B>", "b"],
        "age": [3, None],
        "score": [0.5, None],
        "member": [True, None],
    }


def test_nested_graphs_defaults_and_yed_labels_are_read(read, get_pairs):
    network = read("g.graphml", YED)
    assert get_pairs(network) == [("a", "a::b")]
    assert network.node_attributes == {"label": ["Outer", None], "kind": ["plain", "inner"]}


def test_gephi_colours_and_positions_are_read(read):
    network = read("g.gexf", GEPHI)
    node = {name: values[0] for name, values in network.node_attributes.items()}
    assert node == {"label": "Ann", "age": 31, "color": "#ff0010", "x": 1.5, "y": -2}
    assert network.edge_attributes == {"weight": [2], "since": ["May"]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (YED.replace('target="a::b"', 'target="z"'), "from 'a' to 'z', names the unknown node 'z'"),
        (YED.replace('id="a::b"', 'id="a"'), "the id 'a' is repeated"),
        (YED.replace('source="a" ', ""), "line 5: <edge> has no source"),
        (GEPHI.replace('"31"', '"old"'), "line 5: age is declared as integer, but has .* 'old'"),
        (YED[:-3], "line 10: malformed XML"),
        ("<svg/>", "expected <graphml> or <gexf>"),
        ('<!DOCTYPE g [<!ENTITY a "aaa">]>' + YED, "entities are not read"),
    ],
    ids=range(7),
)
def test_errors_name_the_cause(read, text, message):
    with pytest.raises(NetworkError, match=message):
        read("g.xml", text)
