import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.blocks.models.synthetic_data import build_customer_table
from thinkgraph.blocks import BlockError, Table
from thinkgraph.blocks.catalog.learners import nearest_neighbours, ridge
from thinkgraph.blocks.catalog.preparation import encode
from thinkgraph.blocks.catalog.scoring import cross_validate, split, train, tune
from thinkgraph.blocks.validation import tuning
from thinkgraph.blocks.validation.cross_validation import build_folds
from thinkgraph.blocks.validation.folds import assign_partitions, assign_periods, build_time_folds
from thinkgraph.blocks.validation.planning import build_validated_problem


@given(st.lists(st.integers(0, 3), min_size=10, max_size=200), st.integers(2, 10))
def test_folds_are_even_in_size_and_in_classes(classes, folds):
    classes = np.array(classes)
    partitions = assign_partitions(len(classes), [1] * folds, 0, classes, None)
    assert np.ptp(np.bincount(partitions, minlength=folds)) <= 1
    for each in range(4):
        assert np.ptp(np.bincount(partitions[classes == each], minlength=folds)) <= 1


@given(st.lists(st.integers(0, 12), min_size=2), st.integers(2, 6))
def test_periods_follow_each_other_and_none_is_empty(times, count):
    ranks = np.unique(times, return_inverse=True)[1]
    if ranks.max() + 1 < count:
        with pytest.raises(BlockError, match="different times cannot make"):
            assign_periods(ranks, [1] * count)
        return
    periods = assign_periods(ranks, [1] * count)
    assert all(ranks[periods == n].max() < ranks[periods == n + 1].min() for n in range(count - 1))


def test_split_divides_the_rows_by_its_fraction_and_seed():
    rows, test = split(build_customer_table(), 0.25, seed=1)
    assert (rows.frame.height, test.frame.height) == (225, 75)
    assert len({*rows.frame["name"], *test.frame["name"]}) == 300
    assert test.frame.equals(split(build_customer_table(), 0.25, seed=1).test.frame)
    assert not test.frame.equals(split(build_customer_table(), 0.25, seed=2).test.frame)


def test_split_by_class_group_and_time():
    table = encode(build_customer_table("tier"))
    shares = [side.frame["tier=top"].mean() for side in split(table, stratify="tier")]
    assert shares[0] == pytest.approx(shares[1], abs=0.02)
    rows, test = split(table, group="plan")
    assert not set(rows.raw["plan"]) & set(test.raw["plan"])
    rows, test = split(table.filter(pl.col("joined").is_not_null()), time="joined")
    assert rows.frame["joined"].max() < test.frame["joined"].min()


def test_group_prevents_memorising_entities():
    rng = np.random.default_rng(0)
    entity = np.repeat(np.arange(80), 5)
    trait = rng.normal(size=80)[entity] + rng.normal(0, 1e-4, 400)
    table = Table(pl.DataFrame({"entity": entity, "trait": trait, "y": entity % 2}))
    assert (
        cross_validate(table, nearest_neighbours(1), "y", ["entity"], validation="random").metrics[
            "accuracy"
        ]
        > 0.9
    )
    assert (
        cross_validate(table, nearest_neighbours(1), "y", group="entity").metrics["accuracy"] < 0.7
    )


def test_time_trains_on_earlier_rows_only():
    table = Table(
        pl.DataFrame({"t": range(120), "y": np.arange(120.0)}).sample(120, shuffle=True, seed=0)
    )
    scores = cross_validate(table, nearest_neighbours(1), "y", time="t")
    assert len(scores.y) == 100
    assert (scores.outputs[:, 0] < scores.y).all()


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"folds": 400}, "300 rows with a target cannot make 400 folds"),
        ({"group": "member"}, "3 groups of rows cannot make 5 parts"),
        ({"time": "joined"}, '"joined" has 6 missing values'),
        ({"time": "plan"}, "dates or numbers"),
    ],
)
def test_impossible_folds_raise_a_clear_error(params, message):
    with pytest.raises(BlockError, match=message):
        cross_validate(build_customer_table("value"), ridge(), "value", **params)


@pytest.mark.parametrize("seed", range(5))
def test_groups_of_very_different_sizes_fill_the_test_fraction(seed):
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(40), rng.zipf(1.5, 40).clip(max=150))
    is_test = assign_partitions(len(groups), [0.8, 0.2], seed, None, groups) == 1
    assert set(groups[is_test]).isdisjoint(groups[~is_test])
    assert is_test.mean() == pytest.approx(0.2, abs=0.01)


@pytest.mark.parametrize("lifetime", [2, 60], ids=["sessions", "panel"])
def test_group_and_time_combine(lifetime):
    groups = np.repeat(np.arange(1800 // lifetime), lifetime)
    times = (groups + np.tile(np.arange(lifetime), 1800 // lifetime)) % 60
    training, test = split(Table(pl.DataFrame({"g": groups, "t": times})), group="g", time="t")
    sides = [side.source_row_ids.to_series().to_numpy() for side in (training, test)]
    assert len(sides[1]) / sum(map(len, sides)) == pytest.approx(0.2, abs=0.03)
    for train_rows, test_rows in [*build_time_folds(times, groups, 3, 0), sides]:
        assert times[train_rows].max() < times[test_rows].min()
        assert set(groups[train_rows]).isdisjoint(groups[test_rows])


@pytest.mark.parametrize(
    ("params", "is_grouped"),
    [
        ({}, True),
        ({"validation": "random"}, False),
        ({"validation": "random", "group": "name"}, True),
    ],
)
def test_tuning_assigns_rows_as_scoring_does(monkeypatch, params, is_grouped):
    shared_names = []

    def record_folds(problem, count, seed):
        folds, names = build_folds(problem, count, seed), problem.raw["name"]
        shared_names.extend(set(names[fold.train]) & set(names[fold.test]) for fold in folds)
        return folds

    monkeypatch.setattr(tuning, "build_folds", record_folds)
    table = Table(pl.concat([build_customer_table("value", 100).frame] * 2))
    train(table, tune(ridge(), trials=2, **params), "value")
    assert [not names for names in shared_names] == [is_grouped] * 3


def test_lag_features_are_validated_along_their_time_with_a_gap_of_their_horizon():
    rng = np.random.default_rng(0)
    table = Table(pl.DataFrame({"t": np.arange(100), "lag": rng.random(100), "y": rng.random(100)}))
    table.origins["lag"] = table.origins["lag"]._replace(forecast_axis=("t", 3))
    training, test = split(table)
    assert test.frame["t"].min() - training.frame["t"].max() == 3
    for fold in build_folds(build_validated_problem(table, [], "y", (), "auto"), 3, 0):
        assert fold.test.min() - fold.train.max() == 3
