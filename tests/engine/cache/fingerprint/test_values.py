"""Equal data has one fingerprint, and different data has another."""

import datetime
import pickle
from collections import OrderedDict, defaultdict
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from thinkgraph.engine.cache.fingerprint import FingerprintError, compute_fingerprint

pl = pytest.importorskip("polars")  # Free-threaded Python has no build of it.

atoms = st.none() | st.booleans() | st.integers(0, 2) | st.sampled_from(["", "a", b"a", 1.0, ...])
nested = st.recursive(
    atoms,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.lists(inner, max_size=3).map(tuple)
        | st.dictionaries(atoms, inner, max_size=3)
    ),
)


@given(st.lists(nested, max_size=20))
def test_values_share_a_fingerprint_only_if_their_reprs_are_equal(values):
    assert len(set(map(compute_fingerprint, values))) == len(set(map(repr, values)))


def create_similar_values():
    square = np.arange(4).reshape(2, 2)
    return [
        *(0, 0.0, -0.0, False, "0", b"0", bytearray(b"0"), None, Decimal(0), np.float32(0)),
        *([], (), {}, set(), frozenset(), OrderedDict(), defaultdict(list), defaultdict(set)),
        *({"a": 1, "b": 2}, {"b": 2, "a": 1}, ["ab", "c"], ["a", "bc"], [[1], 2], [1, [2]]),
        *(square, square.T, square.ravel(), square.view("u8"), np.array([{"a": 1}, None])),
        *(np.ma.array([1, 2], mask=[0, 1]), np.ma.array([1, 2], mask=[1, 0])),
        *(pl.DataFrame({"a": [1]}), pl.DataFrame({"b": [1]}), pl.DataFrame({"a": [2]})),
        *(Path("a"), Path("b"), "a", datetime.date(2020, 1, 1), datetime.datetime(2020, 1, 1)),
        *(np.sin, np.cos, np.mean, len, str.upper, "a".upper, "b".upper, int, range(3)),
    ]


def test_similar_values_have_different_fingerprints():
    digests = [compute_fingerprint(value) for value in create_similar_values()]
    assert len(set(digests)) == len(digests)
    assert digests == [compute_fingerprint(value) for value in create_similar_values()]


def test_a_value_that_was_stored_keeps_its_fingerprint():
    values = [np.ones(3), np.zeros(2), {"a": {"x", "y"}}, pl.DataFrame({"a": ["x", None]})]
    stored = [pickle.loads(pickle.dumps(value, protocol=5)) for value in values]
    assert compute_fingerprint(stored) == compute_fingerprint(values)


def test_every_element_of_a_large_array_counts():
    array = np.zeros(3_000_000)
    before = compute_fingerprint(array)
    array[2_654_321] = 1
    assert compute_fingerprint(array) != before


def test_cycles_and_deep_nesting_terminate():
    ring, deep = [], []
    ring.append(ring)
    for _ in range(20_000):
        deep = [deep]
    assert compute_fingerprint(ring) != compute_fingerprint(deep)


def test_a_query_on_a_file_is_refused(tmp_path):
    (tmp_path / "a.csv").write_text("a\n1\n")
    with pytest.raises(FingerprintError, match="collect it first"):
        compute_fingerprint(pl.scan_csv(tmp_path / "a.csv"))
