import json
import shutil
import subprocess

import pytest

from thinkgraph.layout import NetworkError

RICH = r"""
# a preprocessor's line
/* a comment, with -> in it */
DiGraph "name" {
  rankdir = LR; graph [size="6,6"]
  node [shape=box]
  a -> b -> {c; d} [weight=2.5]   // a chain
  subgraph cluster_x { node [shape=oval]; e; f:port:n -> "g \"quoted\"" }
  { rank=same; h, i } -> a
  "long " + "name" -> -1.5
  j [label=<<b>bold</b> text>][size=3]; "node" -> Zoë
  a [label="first\nline of \N"]
}
"""


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
@pytest.mark.parametrize("text", [RICH, "strict graph { a -- b; b -- a; a -- a; {a b} -- {c d} }"])
def test_nodes_and_edges_agree_with_graphviz(read, get_pairs, text):
    output = subprocess.run(["dot", "-Tdot_json"], input=text.encode(), capture_output=True)
    graphviz = json.loads(output.stdout)
    names = [node["name"] for node in graphviz["objects"]]
    network = read("g.dot", text)
    assert network.ids == names[graphviz["_subgraph_cnt"] :]
    expected = [(names[edge["tail"]], names[edge["head"]]) for edge in graphviz["edges"]]
    assert sorted(get_pairs(network)) == sorted(expected)
    assert network.directed == graphviz["directed"]


def test_attributes_follow_their_scopes(read):
    network = read("no suffix", RICH.partition("line\n")[2])
    node = {
        name: {key: values[row] for key, values in network.node_attributes.items() if values[row]}
        for row, name in enumerate(network.ids)
    }
    assert node["a"] == {"shape": "box", "label": "first line of a"}
    assert node["e"] == {"shape": "oval", "cluster": "cluster_x"}
    assert node["j"] == {"shape": "box", "label": "bold text", "size": 3}
    assert network.weights().tolist()[:4] == [2.5, 2.5, 2.5, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("graph {\n a -- \n}", "line 3: expected a name, not '}'"),
        ("graph { a [x=1", "expected a name, not the end of the file"),
        ('graph { "open }', "expected a name, not '\"'"),
        ("graph " + "{" * 100_000, "nested past the limit"),
        (
            "graph {{ALL} -- {ALL}}".replace("ALL", " ".join(map(str, range(5000)))),
            "past the limit",
        ),
    ],
    ids=range(5),
)
def test_errors_name_the_cause(read, text, message):
    with pytest.raises(NetworkError, match=message):
        read("g.gv", text)
