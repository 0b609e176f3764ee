"""The contract that every learner meets."""

import pickle
import sys

import numpy as np
import polars as pl
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVR

from tests.blocks.listener import StoppedError, record_context
from tests.blocks.models.synthetic_data import (
    ANY_TASK,
    CLASSIFIERS,
    LEARNER_TARGET_PAIRS,
    LEARNERS,
    build_customer_table,
)
from thinkgraph.blocks import BlockError, Table
from thinkgraph.blocks.catalog import learners
from thinkgraph.blocks.catalog.files import read_table
from thinkgraph.blocks.catalog.prediction import predict
from thinkgraph.blocks.catalog.scoring import cross_validate, evaluate, train, tune
from thinkgraph.blocks.learners.base import TrainingData
from thinkgraph.blocks.learners.boosting import import_lightgbm


def test_every_learner_is_covered():
    blocks = {name for name, each in vars(learners).items() if hasattr(each, "block")}
    assert blocks - LEARNERS.keys() == {"baseline", "auto_model"}


@pytest.mark.parametrize(("name", "target"), LEARNER_TARGET_PAIRS)
def test_it_learns_deterministically_from_missing_values_categories_and_dates(name, target):
    new = build_customer_table(target, seed=1)
    model = train(build_customer_table(target), LEARNERS[name], target)
    scores = evaluate(model, new)
    assert scores.metrics[scores.main_metric] > scores.baseline[scores.main_metric] + 0.1
    retrained = pickle.loads(
        pickle.dumps(train(build_customer_table(target), LEARNERS[name], target))
    )
    np.testing.assert_array_equal(scores.outputs, retrained.compute_outputs(new.frame))
    np.testing.assert_allclose(scores.outputs[:1], model.compute_outputs(new.frame.head(1)))
    assert model.compute_outputs(new.frame.clear()).shape == (0, scores.outputs.shape[1])
    if model.classes:
        np.testing.assert_allclose(scores.outputs.sum(axis=1), 1)


@pytest.mark.parametrize("name", LEARNERS)
def test_it_fits_four_rows(name):
    table = Table(pl.DataFrame({"x": [1.0, 2, 3, 4], "y": [0, 0, 1, 1]}))
    assert predict(train(table, LEARNERS[name], "y"), table).frame["prediction"].count() == 4


@pytest.mark.parametrize("name", [name for name in CLASSIFIERS | ANY_TASK if " " not in name])
def test_balancing_predicts_a_rare_class_more_often(name):
    def count_positive_predictions(balance_classes):
        size = {"random_forest": {"trees": 12, "min_leaf_rows": 10}}.get(name, {})
        size = {"epochs": 8} if name == "neural_network" else size
        learner = getattr(learners, name)(balance_classes=balance_classes, **size)
        return (
            train(build_imbalanced_table(0), learner, "y")
            .compute_outputs(build_imbalanced_table(1).frame)
            .argmax(axis=1)
            .sum()
        )

    def build_imbalanced_table(seed):
        random = np.random.default_rng(seed)
        y = random.random(600) < 0.1
        return Table(pl.DataFrame({"x": random.normal(size=600) + y, "y": y}))

    assert count_positive_predictions(True) > 1.5 * count_positive_predictions(False)


@pytest.mark.parametrize("learner", [learners.gradient_boosting(8), learners.random_forest(5)])
def test_results_do_not_depend_on_the_number_of_threads(learner):
    table, outputs = build_customer_table("value", 30_000), []
    for thread_count in (1, 3):
        with record_context(thread_count):
            outputs.append(train(table, learner, "value").compute_outputs(table.frame.head(500)))
    np.testing.assert_array_equal(*outputs)


@pytest.mark.parametrize("name", ["gradient_boosting", "random_forest", "neural_network", "svm"])
def test_a_long_fit_can_be_cancelled(name):
    with record_context(stop_after=1), pytest.raises(StoppedError):
        train(build_customer_table(), LEARNERS[name], "left")


def test_stored_arrays_predict_as_the_libraries_that_fitted_them():
    random = np.random.default_rng(0)
    X, new = random.normal(size=(2, 200, 4)).astype(np.float32)
    y = np.digitize(X[:, 0] + X[:, 1] ** 2, [0, 1.5])
    data = TrainingData(X, y, 3, None, [])
    forest = RandomForestClassifier(7, max_samples=200, random_state=0).fit(X, y)
    np.testing.assert_allclose(
        learners.random_forest(7).fit(data).predict(new), forest.predict_proba(new)
    )
    bayes = GaussianNB(var_smoothing=0.05).fit(X, y).predict_proba(new)
    np.testing.assert_allclose(learners.naive_bayes().fit(data).predict(new), bayes, atol=1e-5)
    z = (y - y.mean()) / y.std()
    machine = SVR(gamma=1 / X.var(axis=0).sum()).fit(X, z).predict(new)
    actual = learners.svm().fit(TrainingData(X, z, 0, None, [])).predict(new)
    np.testing.assert_allclose(actual[:, 0], machine, atol=1e-3)


def test_boosting_predicts_as_lightgbms_own_package():
    import lightgbm

    table = build_customer_table("tier")
    model = train(table, learners.gradient_boosting(5), "tier")
    X = model.matrix.encode(table.frame)
    expected = lightgbm.Booster(model_str=model.predictor.text).predict(X)
    np.testing.assert_allclose(model.compute_outputs(table.frame), expected, rtol=1e-12)


def test_tuning_corrects_a_bad_hyperparameter():
    table, new = build_customer_table("value"), build_customer_table("value", seed=1)
    overpenalized = learners.ridge(penalty=1e5)
    model = train(table, tune(overpenalized, trials=8), "value")
    assert model.settings["penalty"] < 100
    assert evaluate(model, new).metrics["r2"] > 0.8
    with pytest.raises(BlockError, match="baseline has no settings"):
        tune(learners.baseline())
    with pytest.raises(BlockError, match='cannot use "auc"'):
        train(table, tune(overpenalized, metric="auc"), "value")


def test_a_missing_openmp_library_error_names_the_package(tmp_path, monkeypatch):
    (tmp_path / "lightgbm.py").write_text("import ctypes; ctypes.CDLL('libgomp.so.absent')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "lightgbm", raising=False)
    with pytest.raises(BlockError, match=r"brew install libomp.*apt install libgomp1"):
        import_lightgbm()


@pytest.mark.parametrize(
    ("file", "target", "learner", "min_score"),
    [
        ("penguins", "species", learners.logistic_regression(), 0.98),
        ("penguins", "species", learners.gradient_boosting(), 0.97),
        ("titanic", "Survived", learners.logistic_regression(), 0.78),
        ("titanic", "Survived", learners.gradient_boosting(), 0.80),
        ("winequality-red", "quality", learners.ridge(), 0.33),
        ("winequality-red", "quality", learners.gradient_boosting(), 0.41),
    ],
)
def test_defaults_match_plain_pipelines_on_public_data(real_data, file, target, learner, min_score):
    table = read_table(real_data / "tables" / f"{file}.csv")
    scores = cross_validate(table, learner, target, validation="random")
    assert scores.metrics[scores.main_metric] >= min_score
