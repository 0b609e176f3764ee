"""On pure noise, no wiring of the fittable blocks scores above chance."""

from functools import reduce

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.blocks.models.synthetic_data import build_noise_table
from thinkgraph.blocks import BlockError, Table
from thinkgraph.blocks.catalog import clusters, learners, preparation
from thinkgraph.blocks.catalog.scoring import cross_validate, evaluate, split, train, tune
from thinkgraph.blocks.transforms.tabular.formula_transform import apply_formula

ROW_COUNT = 240
MAX_CHANCE_AUC = 0.5 + 3.5 * 0.5 / ROW_COUNT**0.5
FITTABLE_BLOCKS = {
    "impute": preparation.impute,
    "scale": preparation.scale,
    "encode": preparation.encode,
    "target_encode": lambda table: preparation.target_encode(table, "y"),
    "select_features": lambda table: preparation.select_features(table, "y", 12),
    "pca": lambda table: preparation.pca(table, components=12),
    "tfidf": preparation.tfidf,
    "k_means": lambda table: get_table(clusters.k_means(table)),
    "formula": lambda table: apply_formula(
        table, "deviation", "x0 - avg(x0) over (partition by c0)"
    ),
}


def get_table(outputs):
    return outputs if isinstance(outputs, Table) else outputs[0]


def compute_auc(table, learner=None, **params):
    learner = learner or learners.logistic_regression()
    return cross_validate(table, learner, "y", folds=3, **params).metrics["auc"]


def test_every_preparation_block_is_covered():
    blocks = {name for name, each in vars(preparation).items() if hasattr(each, "block")}
    assert len(blocks) >= 7
    assert blocks <= FITTABLE_BLOCKS.keys()


def test_selecting_20_of_2000_noise_columns_scores_chance():
    selected = preparation.select_features(build_noise_table(100, 2000), "y", 20)
    assert compute_auc(selected) < 0.65
    assert compute_auc(Table(selected.frame)) > 0.85, (
        "the same columns leak once their steps are lost"
    )


def test_a_pca_over_all_columns_leaves_the_target_out():
    table = build_noise_table(ROW_COUNT, 8)
    mixed = preparation.pca(table, components=9)
    assert "y" not in mixed.frame.columns
    assert compute_auc(mixed) < MAX_CHANCE_AUC
    assert compute_auc(Table(mixed.frame.with_columns(table.frame["y"]))) > 0.9


@pytest.mark.parametrize("name", FITTABLE_BLOCKS)
def test_each_fittable_block_scores_chance(name):
    assert compute_auc(FITTABLE_BLOCKS[name](build_noise_table(ROW_COUNT, 10))) < MAX_CHANCE_AUC


@settings(max_examples=20)
@given(
    before=st.lists(st.sampled_from(list(FITTABLE_BLOCKS)), max_size=3),
    after=st.lists(st.sampled_from(list(FITTABLE_BLOCKS)), max_size=1),
    seed=st.integers(0, 1000),
)
def test_any_wiring_is_refused_or_independent_of_the_test_targets(before, after, seed):
    """Stronger than a low score: the targets of held-out rows change no prediction."""

    def predict_test_rows(table):
        rows, held_out = split(reduce(lambda t, name: FITTABLE_BLOCKS[name](t), before, table))
        rows = reduce(lambda t, name: FITTABLE_BLOCKS[name](t), after, rows)
        return evaluate(train(rows, learners.logistic_regression(), "y"), held_out).outputs

    table = build_noise_table(90, 25, seed)
    held_out = split(table).test.frame["x0"]
    flip = pl.when(pl.col("x0").is_in(held_out.implode())).then(1 - pl.col("y")).otherwise("y")
    try:
        original, flipped = (
            predict_test_rows(table),
            predict_test_rows(Table(table.frame.with_columns(y=flip))),
        )
    except BlockError:
        return
    np.testing.assert_array_equal(original, flipped)


@settings(max_examples=6)
@given(names=st.lists(st.sampled_from(list(FITTABLE_BLOCKS)[:7]), min_size=2, max_size=4))
def test_chains_of_preparation_blocks_score_chance(names):
    assert (
        compute_auc(
            reduce(
                lambda t, name: FITTABLE_BLOCKS[name](t), names, build_noise_table(ROW_COUNT, 60)
            )
        )
        < MAX_CHANCE_AUC
    )


def test_a_regression_on_noise_explains_nothing():
    table = preparation.target_encode(
        preparation.scale(build_noise_table(ROW_COUNT, 300, regression=True)), "y"
    )
    table = preparation.pca(preparation.select_features(table, "y", 20), components=5)
    assert cross_validate(table, learners.ridge(), "y", folds=3).metrics["r2"] < 0.03


def test_tuning_after_selection_scores_chance():
    tuned = tune(learners.nearest_neighbours(), trials=8, folds=2)
    assert (
        compute_auc(preparation.select_features(build_noise_table(ROW_COUNT, 100), "y", 10), tuned)
        < MAX_CHANCE_AUC
    )


def test_copies_of_a_row_stay_in_one_fold_and_on_one_side_of_a_split():
    table = build_noise_table(ROW_COUNT, 5)
    copied = table.take(pl.Series(np.tile(np.arange(ROW_COUNT), 3)))
    nearest = learners.nearest_neighbours(1)
    assert compute_auc(copied, nearest) < MAX_CHANCE_AUC
    assert compute_auc(Table(copied.frame), nearest, validation="random") > 0.8
    rows, held_out = split(copied)
    assert not set(rows.frame["x0"]) & set(held_out.frame["x0"])
