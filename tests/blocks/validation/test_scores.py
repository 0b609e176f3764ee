import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from tests.blocks.listener import record_context
from tests.blocks.models.synthetic_data import build_customer_table
from thinkgraph.blocks import Table
from thinkgraph.blocks.catalog.learners import baseline, logistic_regression, ridge
from thinkgraph.blocks.catalog.scoring import cross_validate, evaluate, split, train
from thinkgraph.blocks.validation.metrics import (
    compute_classification_metrics,
    compute_regression_metrics,
)


@given(seed=st.integers(0, 10**6), classes=st.integers(2, 5))
def test_metrics_agree_with_scikit_learn_ties_included(seed, classes):
    rng = np.random.default_rng(seed)
    y = rng.permutation(40) % classes
    probabilities = rng.integers(1, 4, (40, classes)) / 1
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    predicted, is_binary = probabilities.argmax(axis=1), classes == 2
    averaging = {"average": "binary" if is_binary else "macro", "zero_division": 0}
    ranking = probabilities[:, 1] if is_binary else probabilities
    assert compute_classification_metrics(
        y, probabilities, 1 if is_binary else None
    ) == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(y, predicted),
            "f1": metrics.f1_score(y, predicted, **averaging),
            "auc": metrics.roc_auc_score(y, ranking, multi_class="ovr"),
            "balanced_accuracy": metrics.balanced_accuracy_score(y, predicted),
            "precision": metrics.precision_score(y, predicted, **averaging),
            "recall": metrics.recall_score(y, predicted, **averaging),
            "average_precision": metrics.average_precision_score(y, ranking),
            "log_loss": metrics.log_loss(y, probabilities),
        }
    )
    assert compute_regression_metrics(y, probabilities[:, 0]) == pytest.approx(
        {
            "r2": metrics.r2_score(y, probabilities[:, 0]),
            "rmse": metrics.root_mean_squared_error(y, probabilities[:, 0]),
            "mae": metrics.mean_absolute_error(y, probabilities[:, 0]),
        }
    )


@pytest.mark.parametrize(
    ("target", "names"), [("left", {"accuracy", "f1", "auc"}), ("value", {"r2", "rmse", "mae"})]
)
def test_the_baseline_beside_each_score_is_the_baseline_learners(target, names):
    summary = cross_validate(build_customer_table(target), baseline(), target).summary()
    assert names <= summary["baseline"].keys()
    assert {name: summary[name] for name in summary["baseline"]} == summary["baseline"]


@pytest.mark.parametrize(
    ("target", "learner"), [("left", logistic_regression()), ("value", ridge())]
)
def test_undefined_metrics_are_null(target, learner):
    scores = evaluate(
        train(build_customer_table(target), learner, target),
        Table(build_customer_table(target, seed=1).frame[0]),
    )
    json.dumps([scores.summary(), scores.headline(), scores.panels()], allow_nan=False)
    assert scores.summary()["auc" if scores.classes else "r2"] is None


def test_leaving_one_row_out_still_gives_every_metric():
    table = build_customer_table("value", 30)
    assert cross_validate(table, ridge(), "value", folds=30).metrics["r2"] > 0.3
    table = build_customer_table("left", 30)
    scores = cross_validate(table, logistic_regression(), "left", folds=30)
    assert scores.metrics["auc"] > 0.7
    assert scores.metrics["f1"] > 0.6


def test_f1_is_that_of_the_rarer_of_two_labels():
    frame = build_customer_table().frame
    words = frame.with_columns(pl.col("left").replace_strict({True: "churned", False: "stayed"}))
    scores = [cross_validate(Table(f), logistic_regression(), "left") for f in (frame, words)]
    assert scores[1].metrics["f1"] == pytest.approx(scores[0].metrics["f1"], abs=0.03)
    assert scores[1].panels()[0]["rows"][1][0] == "f1 (of churned)"


def test_rows_that_the_model_trained_on_are_left_out_or_flagged():
    rows, held_out = split(table := build_customer_table())
    model = train(rows, logistic_regression(), "left")
    with record_context() as context:
        assert evaluate(model, table).metrics == evaluate(model, held_out).metrics
    assert "Left out 240 rows that the model was trained on" in context.notes
    assert "on training rows" in evaluate(model, rows).headline()


def test_a_class_that_training_lacked_counts_as_wrong():
    table = build_customer_table("tier")
    model = train(table.filter(pl.col("tier") != "mid"), logistic_regression(), "tier")
    with record_context() as context:
        assert evaluate(model, table).metrics["accuracy"] == 0
    assert 'training lacked them: "mid"' in context.notes
