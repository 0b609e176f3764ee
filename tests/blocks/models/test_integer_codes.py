import numpy as np
import polars as pl
import pytest

from thinkgraph.blocks import Table
from thinkgraph.blocks.catalog.columns import set_kind
from thinkgraph.blocks.catalog.learners import ridge
from thinkgraph.blocks.catalog.preparation import encode, scale
from thinkgraph.blocks.catalog.scoring import train


def build_table(seed):
    random = np.random.default_rng(seed)
    columns = {
        "gebiet": random.integers(1, 9, 1000),
        "kod": random.choice(random.integers(10_000, 99_999, 30), 1000),
        "StoreId": random.integers(1, 6, 1000),
        "age": random.integers(18, 80, 1000),
        "rating": random.integers(1, 6, 1000),
        "children": random.poisson(1.5, 1000),
        "year": random.integers(1990, 2025, 1000),
        "price": random.choice([1500, 2000, 2500, 4000, 9000], 1000),
    }
    effect = np.array([0, 3, -2, 1, -3, 2, 0, -1, 3])[columns["gebiet"]]
    trend = ((columns["age"] - 50) / 15) ** 2 + columns["rating"] + columns["children"]
    return Table(pl.DataFrame({**columns, "y": effect + trend + random.normal(size=1000)}))


def get_hints(table, **options):
    return [text for text in train(table, ridge(), "y", **options).notes if "set_kind" in text]


@pytest.mark.parametrize("seed", range(3))
def test_codes_are_named_and_quantities_are_not(seed):
    (hint,) = get_hints(scale(build_table(seed)))
    assert 'codes: "gebiet", "kod", "StoreId". ' in hint


def test_codes_that_are_converted_or_ignored_get_no_hint():
    table = encode(set_kind(build_table(0), ["gebiet"]), ["kod"])
    assert get_hints(table, ignore=["StoreId"]) == []
