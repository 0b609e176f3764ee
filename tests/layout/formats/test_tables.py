import gzip

import networkx as nx
import numpy as np
import polars as pl
import pytest

from thinkgraph.layout import NetworkError, read_network
from thinkgraph.layout.formats.frames import build_network_from_frame

NAMED = "source,target,weight\nZoë,José Ruiz,1.5\nJosé Ruiz,Anna,2\nAnna,Zoë,0.25\n"
NAMED_VARIANTS = {
    "plain": NAMED,
    "windows": NAMED.replace("\n", "\r\n").encode("cp1252"),
    "old mac": NAMED.replace("\n", "\r"),
    "byte-order mark": NAMED.encode("utf-8-sig"),
    "unicode text": NAMED.replace(",", "\t").encode("utf-16"),
    "decimal commas": NAMED.replace(",", ";").replace(".", ","),
    "separator line": "sep=;\n" + NAMED.replace(",", ";"),
    "title": "Who knows whom, 2026\n,,\n" + NAMED,
    "total": NAMED + "Total,,3.75\n",
    "empty rows": NAMED.replace("\n", "\n,,\n\n"),
    "units": NAMED.replace("weight\n", "weight\n,,km\n"),
    "padded": NAMED.replace(",", " , "),
    "no-break space": NAMED.replace("é R", "é\xa0R", 1),
    "other names": NAMED.replace("source,target,weight", "From,TO,Weight"),
    "longer names": NAMED.replace("source,target", "Citing paper,Cited paper"),
    "joined files": NAMED.replace("2\n", "2\nsource,target,weight\n"),
    "unusual names": NAMED.replace("source,target", "pupil,friend"),
    "no header": NAMED.partition("\n")[2],
    "reordered": "weight,Target,Source\n1.5,José Ruiz,Zoë\n2,Anna,José Ruiz\n0.25,Zoë,Anna",
    "row numbers": ",source,target,weight\n0,Zoë,José Ruiz,1.5\n1,José Ruiz,Anna,2\n2,Anna,Zoë,.25",
    "quoted, spaced": 'Zoë "José Ruiz" 1.5\n"José Ruiz"  Anna 2\nAnna Zoë 0.25\n',
}
NUMBERED_VARIANTS = {
    "plain": "1 2\n2 10\n10 1\n",
    "snap": "# Directed graph\n# FromNodeId\tToNodeId\n1\t2\n2\t10\n10\t1\n",
    "konect": "% sym unweighted\n% 3 3 3\n1 2 \n2 10 \n10 1 \n",
    "aligned": "   1    2\n   2   10  # a note\n  10\t1",
    "title": "My small network of three\n\n1 2\n2 10\n10 1\n",
    "header": "u v\n1 2\n2 10\n10 1\n",
    "decimal commas": "1 2 0,5\n2 10 1,5\n10 1 2\n",
    "count": "3\n1 2\n2 10\n10 1\n",
    "pandas floats": "a,b\n1.0,2.0\n2.0,10.0\n10.0,1.0\n",
    "numpy": "1.000e+00 2.000e+00\n2.000e+00 1.000e+01\n1.000e+01 1.000e+00\n",
}


@pytest.mark.parametrize("content", NAMED_VARIANTS.values(), ids=NAMED_VARIANTS)
def test_common_variants_of_a_csv_give_the_same_network(read, get_pairs, content):
    network = read("friends.csv", content)
    assert get_pairs(network) == [("Zoë", "José Ruiz"), ("José Ruiz", "Anna"), ("Anna", "Zoë")]
    assert network.weights().tolist() == [1.5, 2, 0.25]


@pytest.mark.parametrize("content", NUMBERED_VARIANTS.values(), ids=NUMBERED_VARIANTS)
def test_common_variants_of_an_edge_list_give_the_same_network(read, get_pairs, content):
    network = read("graph.txt", content)
    assert network.ids == [1, 2, 10]
    assert get_pairs(network) == [(1, 2), (2, 10), (10, 1)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1 2\n# note\n3\n4 5\n", r"line 3: an edge needs a source and a target, not \['3'\]"),
        (",2\n2,3\n3,1\n", "line 1: an edge needs a source and a target"),
        ("from,to\n1,2\n2,NA\n3,1\n", "line 3: an edge needs a source and a target"),
        ("source,target\na,b\nSmith, J,c\n", "Line 3 has 3 fields"),
        ("a b\nNew York Boston\nb c\n", "line 2 has more cells than line 1"),
        ("1 2 3 4\n2 3\n3 4\n", "line 1 has more cells than line 2"),
        ('source,target\na,b\n"c,d\ne,f\n', "A quote on line 3 is not closed"),
        ("pupil,friend\nann,bob\nbob,cy\n", "could be column names or an edge"),
        ("source,weight\na,1\nb,2\n", "a source and a target need two columns"),
        ("\n \n", "the file is empty"),
        (bytes(range(256)), "not text"),
    ],
)
def test_an_invalid_or_ambiguous_table_is_rejected_with_the_location(read, content, message):
    with pytest.raises(NetworkError, match=f"edges.csv: .*{message}"):
        read("edges.csv", content)


def test_the_caller_can_specify_the_header_and_the_columns(read, get_pairs):
    table = "pupil,friend\nann,bob\nbob,cy\n"
    assert len(read("a.csv", table, header=False).edges) == 3
    assert get_pairs(read("a.csv", table, header=True)) == [("ann", "bob"), ("bob", "cy")]
    assert get_pairs(read("a.csv", table, source="Friend")) == [("bob", "ann"), ("cy", "bob")]
    with pytest.raises(NetworkError, match=r"no column 'foe'. There are: 'pupil', 'friend'"):
        read("a.csv", table, target="foe")


@pytest.mark.parametrize(
    "names", [["007", "7", "8"], ["#a", "#b", "c"], ["NA", "EU", "AS"], [str(2**60), "1", "2"]]
)
def test_ids_that_only_look_like_something_else_stay_as_written(read, names):
    a, b, c = names
    assert read("a.csv", f"source,target\n{a},{b}\n{b},{c}\n").ids == names


@pytest.mark.parametrize(
    ("content", "edges"),
    [
        ("start,end\nstart,wait\n", 2),
        ("wait,start\nstart,end\n", 2),
        ("node1 node2\nnode3 node4\n", 2),
        ("protein1 protein2\nTP53 MDM2\n", 1),
        ("source,target\nsource,a\na,target\n", 2),
    ],
)
def test_an_edge_that_looks_like_a_header_is_kept_and_a_header_is_not(read, content, edges):
    assert len(read("a.txt", content).edges) == edges


def test_other_columns_become_typed_attributes(read):
    table = "source,target,year,zip,open,note\na,b,2001,01234,TRUE,x\nb,c,n/a,99999,false,\n"
    assert read("a.csv", table).edge_attributes == {
        "year": [2001, None],
        "zip": ["01234", "99999"],
        "open": [True, False],
        "note": ["x", None],
    }


@pytest.mark.parametrize("weight", ["-1", "inf", "heavy"])
def test_a_bad_weight_names_its_edge(read, weight):
    network = read("a.csv", f"source,target,weight\na,b,2\nb,c,{weight}\n")
    with pytest.raises(ValueError, match=r"'b'.*'c'.*a weight must be a finite number"):
        network.weights()


@pytest.mark.parametrize(
    "pair", ["1,715.25 8.5", "1.715,25 8,5", "1'715.25 8.5", "1\xa0715,25 8,5"]
)
def test_weights_may_have_thousands_separators(read, pair):
    network = read("a.csv", "source;target;weight\na;b;{}\nb;c;{}\n".format(*pair.split(" ")))
    assert network.weights().tolist() == [1715.25, 8.5]


def test_networkx_edge_lists_keep_their_attributes(tmp_path, get_pairs):
    graph = nx.Graph([("a", "b", {"weight": 2.5, "note": 'it is "so", yes'}), ("b", "c", {})])
    nx.write_edgelist(graph, tmp_path / "g.edgelist")
    network = read_network(tmp_path / "g.edgelist")
    assert get_pairs(network) == [("a", "b"), ("b", "c")]
    assert network.edge_attributes == {"weight": [2.5, None], "note": ['it is "so", yes', None]}


@pytest.mark.parametrize("spread", [1, 10**9])
def test_a_long_gzipped_list_keeps_every_edge_in_order(read, spread):
    edges = np.random.default_rng(0).integers(5000, size=(30_000, 2)) * spread
    network = read("g.txt.gz", gzip.compress("".join(f"{a} {b}\n" for a, b in edges).encode()))
    assert np.array_equal(np.array(network.ids)[network.edges], edges)


def test_a_node_table_adds_attributes_and_unlinked_nodes(read, tmp_path):
    nodes = tmp_path / "nodes.csv"
    nodes.write_text("Papers\nTitle;ID;Year\nThird;3;1999\nFirst;1;2001\nAlone;9;\n")
    network = read("g.edges", "1 2\n2 3\n", nodes=nodes)
    assert network.ids == [1, 2, 3, 9]
    assert network.node_attributes == {
        "Title": ["First", None, "Third", "Alone"],
        "Year": [2001, None, 1999, None],
    }


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("id,a\n1,x\n1,y\n", "line 3: the id '1' is repeated"),
        ("a,b\nx,1\n", "no id here is a node"),
    ],
)
def test_a_node_table_that_does_not_fit_is_rejected(read, tmp_path, table, message):
    (tmp_path / "nodes.csv").write_text(table)
    with pytest.raises(NetworkError, match=f"nodes.csv: {message}"):
        read("g.edges", "1 2\n", nodes=tmp_path / "nodes.csv")


def test_a_data_frame_becomes_a_network(get_pairs):
    frame = pl.DataFrame({"km": [3.5, 1.0], "to": ["b", "c"], "from": ["a", "b"]})
    network = build_network_from_frame(frame)
    assert get_pairs(network) == [("a", "b"), ("b", "c")]
    assert network.weights("km").tolist() == [3.5, 1.0]
