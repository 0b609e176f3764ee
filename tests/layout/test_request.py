import json
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from thinkgraph.layout import LayoutError, LayoutTooLarge, force_layout
from thinkgraph.layout.request import LayoutRequest

PATH = {"nodes": ["a", "b", "c"], "edges": [["a", "b"], ["b", "c"]]}


def send_request(request):
    return json.loads(LayoutRequest(json.dumps(request).encode()).answer())


def get_positions(reply):
    return np.array([[node[axis] for axis in "xyz" if axis in node] for node in reply["nodes"]])


def test_nodes_keep_their_order_and_fields_and_get_fr_positions():
    nodes = [
        {"id": "b", "label": "Zoë \ud800", "more": {"n": [2**70, None]}, "x": "old"},
        {"id": 1},
    ]
    reply = send_request({"nodes": nodes, "edges": [{"source": 1, "target": "b"}]})
    assert set(reply) == {"nodes", "ms", "backend"}
    assert [{**node, "x": 0, "y": 0, "z": 0} for node in nodes] == [
        {**node, "x": 0, "y": 0, "z": 0} for node in reply["nodes"]
    ]
    expected = force_layout([(1, 0)], method="fr", backend=reply["backend"])
    assert np.allclose(get_positions(reply), expected.positions, atol=1e-6)


@pytest.mark.parametrize(
    "request_",
    [
        {"nodes": PATH["nodes"], "links": PATH["edges"]},
        {"nodes": [{"id": "a"}, "b", "c"], "edges": [{"source": "a", "target": "b"}, ["b", "c"]]},
        {"edges": PATH["edges"], "iterations": None},
    ],
)
def test_other_spellings_give_the_same_reply(request_):
    assert send_request(request_)["nodes"] == send_request(PATH)["nodes"]


def test_options_are_followed():
    assert get_positions(send_request(PATH | {"dim": 2})).shape == (3, 2)
    for option in ({"seed": 1}, {"iterations": 3}, {"method": "auto"}):
        assert not np.allclose(
            get_positions(send_request(PATH | option)), get_positions(send_request(PATH))
        )
    assert send_request({"nodes": []})["nodes"] == []


def test_a_heavier_edge_is_shorter():
    a, b, c = get_positions(send_request(PATH | {"edges": [["a", "b", 10], ["b", "c"]]}))
    assert np.linalg.norm(a - b) < 0.8 * np.linalg.norm(b - c)


def test_pins_hold_and_a_warm_start_begins_where_the_nodes_are():
    pinned = send_request(PATH | {"nodes": [{"id": "a", "fx": 5, "fy": -1.5}, "b", "c"]})
    assert get_positions(pinned)[0].tolist() == [5, -1.5, 0]
    again = send_request(
        PATH | {"nodes": pinned["nodes"], "warm": True, "iterations": 0, "seed": 9}
    )
    assert np.allclose(get_positions(again), get_positions(pinned), atol=1e-4)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b'{"nodes": [', "malformed JSON: .* line 1 column 12"),
        (b"\xff\xff\xff", "malformed JSON"),
        (b"[" * 100_000, "nested too deeply"),
        (b"[]", "expected an object"),
        (b'{"vertices": []}', r"but found \['vertices'\]"),
        (b'{"nodes": {}}', '"nodes" must be a list'),
        (b'{"nodes": [{"name": "a"}]}', 'node 0 has no "id"'),
        (b'{"nodes": [1, true]}', "node 1 has the id True"),
        (b'{"edges": [[1, 99999999999999999999]]}', "an id is text, or a number below"),
        (b'{"nodes": ["a", "b", "a"]}', "the id 'a' is repeated, at nodes 0 and 2"),
        (
            b'{"nodes": ["a"], "edges": [["a", "z"]]}',
            "edge 0, from 'a' to 'z', .* unknown node 'z'",
        ),
        (b'{"nodes": [1], "edges": [[1, "1"]]}', "text and numbers are different ids"),
        (b'{"nodes": [1], "edges": [[1, true]]}', "unknown node True"),
        (b'{"nodes": [1], "edges": [{"source": 1, "to": 1}]}', 'edge 0 has no "target"'),
        (b'{"nodes": [1], "edges": [[1, 1], [1]]}', r"edge 1 is \[1\]"),
        (b'{"edges": [["a", "b", NaN]]}', "'a'.*'b'.*a weight must be a finite number"),
        (b'{"edges": [["a", "b", -1]]}', "'a'.*'b'.*a weight must be a finite number"),
        (b'{"nodes": [{"id": "a", "k": 1e999}]}', "node 'a' holds NaN or an infinite number"),
        (b'{"nodes": [{"id": "a", "fx": 1}]}', "fx and fy must both be given"),
        (b'{"nodes": [1], "dim": 4}', "dim must be 2 or 3"),
        (b'{"nodes": [1], "iterations": 1000000000}', "the limit is"),
    ],
    ids=range(21),
)
def test_a_bad_request_is_refused_with_the_cause(body, message):
    with pytest.raises(LayoutError, match=message):
        LayoutRequest(body).answer()


def test_hours_of_exact_forces_are_refused_with_a_pointer_to_auto():
    with pytest.raises(LayoutTooLarge, match="auto"):
        send_request({"edges": [[n, n + 1] for n in range(100_000)], "iterations": 10_000})


SCALARS = (
    st.none()
    | st.booleans()
    | st.integers(-2, 3)
    | st.floats()
    | st.sampled_from(["a", "1", 10**400])
)
FIELDS = st.sampled_from(["id", "source", "target", "weight", "fx", "fy", "fz", "x", "y"])
VALUES = SCALARS | st.lists(SCALARS, max_size=4) | st.dictionaries(FIELDS, SCALARS)
LISTS = dict.fromkeys(["nodes", "edges", "links"], st.lists(VALUES, max_size=4) | VALUES)
OPTIONS = dict.fromkeys(["dim", "method", "iterations", "seed", "warm"], VALUES)


@settings(max_examples=100)
@given(st.fixed_dictionaries({}, optional=LISTS | OPTIONS))
def test_any_request_gets_finite_positions_or_a_plain_error(request_):
    with suppress(LayoutError):
        assert np.isfinite(get_positions(send_request(request_))).all()


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("iteratons", 5, "iterations"),
        ("n_iter", 5, "iterations"),
        ("Dim", 2, "dim"),
        ("dimensions", 2, "dim"),
        ("sead", 1, "seed"),
        ("mehtod", "auto", "method"),
        ("warmStart", True, "warm"),
        ("egdes", [], "edges"),
    ],
)
def test_a_misspelt_field_is_named_with_the_nearest_one(name, value, expected):
    with pytest.raises(LayoutError, match=f"'{name}'. Did you mean \"{expected}\""):
        send_request({"nodes": ["a"], name: value})


def test_fields_of_other_programs_are_allowed():
    fields = {
        "directed": True,
        "multigraph": False,
        "graph": {},
        "name": "g",
        "title": "G",
        "ms": 1,
    }
    assert len(send_request(PATH | fields | {"method": "cluster"})["nodes"]) == 3


@pytest.mark.parametrize("step", [1, 3])
def test_many_integer_ids_are_indexed_like_text_ids(step):
    ids = np.random.default_rng(0).permutation(5000) * step - 7
    edges = np.column_stack([ids[1:], ids[np.arange(1, 5000) // 2]])
    options = {"method": "auto", "iterations": 1}
    numbered, named = (
        send_request(
            {"nodes": ids.astype(kind).tolist(), "edges": edges.astype(kind).tolist(), **options}
        )
        for kind in (int, str)
    )
    assert np.array_equal(get_positions(numbered), get_positions(named))
    with pytest.raises(LayoutError, match="unknown node -8"):
        send_request({"nodes": ids.tolist(), "edges": [[-7, -8]]})


def test_a_request_of_tiny_containers_is_rejected_before_it_is_parsed():
    with pytest.raises(LayoutTooLarge, match="tiny lists and objects"):
        LayoutRequest(b'{"nodes": [%s]}' % (b"[[]]," * 300_000))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"random_state": 1}, 'Did you mean "seed"'),
        ({"weights": [1, 2]}, 'each edge a "weight"'),
        ({"pinned": ["a"]}, '"fx" and "fy"'),
        ({"options": {"dim": 2}}, '"dim" must be at the top level'),
        ({"edges": [{"source": "a", "target": "b", "wieght": 2}]}, 'Did you mean "weight"'),
        ({"edges": [{"source": "a", "target": "b", "Weight": 2}]}, 'Did you mean "weight"'),
    ],
)
def test_an_option_that_would_have_no_effect_is_rejected(fields, message):
    with pytest.raises(LayoutError, match=message):
        send_request({"edges": [["a", "b"]]} | fields)


def test_edge_attributes_that_resemble_weight_are_allowed():
    edge = {"source": "a", "target": "b", "height": 1, "width": 2, "weighted": False}
    assert len(send_request({"edges": [edge]})["nodes"]) == 2
