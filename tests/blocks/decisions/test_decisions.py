import json

import numpy as np
import polars as pl
import pytest
from sklearn import metrics
from sklearn.calibration import CalibratedClassifierCV, calibration_curve
from sklearn.compose import TransformedTargetRegressor
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.blocks.models.synthetic_data import build_customer_table
from thinkgraph import blocks
from thinkgraph.blocks import BlockError, Model, Table
from thinkgraph.blocks.decisions.predictors import fit_isotonic_calibration
from thinkgraph.blocks.validation.cross_validation import build_folds
from thinkgraph.blocks.validation.planning import build_validated_problem
from thinkgraph.server.model_service.rows import RowPredictor

LOGISTIC = blocks.logistic_regression()


def build_fraud_table(row_count=600, seed=0):
    """About a fifth of the rows are "fraud", which sorts before "ok"."""
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, row_count))
    is_fraud = rng.random(row_count) < 1 / (1 + np.exp(2 - 1.5 * a - b))
    return Table(pl.DataFrame({"a": a, "b": b, "y": np.where(is_fraud, "fraud", "ok")}))


def get_arrays(table):
    return table.frame.drop("y").to_numpy(), table.frame["y"].to_numpy()


@pytest.mark.parametrize("learner", [LOGISTIC, blocks.decision_tree(max_depth=3)])
@pytest.mark.parametrize(("named", "positive"), [(None, "fraud"), ("OK", "ok")])
def test_binary_metrics_equal_scikit_learn(learner, named, positive):
    model = blocks.train(build_fraud_table(), learner, "y", positive_class=named)
    scores = blocks.evaluate(model, test := build_fraud_table(seed=1))
    y, probabilities = get_arrays(test)[1], model.predict_proba(test)
    actual, predicted = y == positive, model.predict(test) == positive
    probability = probabilities[:, model.classes.index(positive)]
    expected = {
        "precision": metrics.precision_score(actual, predicted),
        "recall": metrics.recall_score(actual, predicted),
        "f1": metrics.f1_score(actual, predicted),
        "auc": metrics.roc_auc_score(actual, probability),
        "average_precision": metrics.average_precision_score(actual, probability),
        "log_loss": metrics.log_loss(y, probabilities),
    }
    assert {name: scores.metrics[name] for name in expected} == pytest.approx(expected)
    assert scores.summary()["positive_class"] == positive


def test_several_classes_are_averaged_unless_one_is_positive():
    model, test = (
        blocks.train(build_customer_table("tier"), LOGISTIC, "tier"),
        build_customer_table("tier", seed=1),
    )
    y, predicted = test.frame["tier"].to_numpy(), model.predict(test)
    expected = metrics.precision_score(y, predicted, average="macro")
    assert blocks.evaluate(model, test).metrics["precision"] == pytest.approx(expected)
    recall = blocks.evaluate(model, test, positive_class="mid").metrics["recall"]
    assert recall == pytest.approx(metrics.recall_score(y == "mid", predicted == "mid"))


def test_class_weights_equal_scikit_learn():
    X, y = get_arrays(table := build_fraud_table())
    model = blocks.train(table, blocks.weight_class(LOGISTIC, "fraud", 6), "y")
    peer = make_pipeline(StandardScaler(), LogisticRegression(class_weight={"fraud": 6})).fit(X, y)
    np.testing.assert_allclose(model.predict_proba(table), peer.predict_proba(X), atol=2e-3)


def test_sigmoid_calibration_equals_scikit_learn_on_the_same_folds():
    X, y = get_arrays(table := build_fraud_table())
    learner = blocks.calibrate(blocks.logistic_regression(penalty=100, balance_classes=True))
    folds = build_folds(build_validated_problem(table, [learner], "y", (), "auto"), 5, 0)
    peer = make_pipeline(StandardScaler(), LogisticRegression(alpha=100, class_weight="balanced"))
    peer = CalibratedClassifierCV(peer, cv=folds, ensemble=False).fit(X, y)
    actual = blocks.train(table, learner, "y").predict_proba(table)
    np.testing.assert_allclose(actual, peer.predict_proba(X), atol=5e-3)


def test_isotonic_calibration_equals_scikit_learn():
    rng = np.random.default_rng(0)
    p, new = rng.random(2000).round(2), rng.random(200)
    y = (rng.random(2000) < p**2).astype(int)
    actual = fit_isotonic_calibration(np.c_[1 - p, p], y).predict(np.c_[1 - new, new])[:, 1]
    expected = IsotonicRegression(out_of_bounds="clip").fit(p, y).predict(new)
    np.testing.assert_allclose(actual, expected, atol=3e-4)


@pytest.mark.parametrize("target", ["left", "tier"])
def test_calibration_corrects_an_overconfident_tree(target):
    tree, test = blocks.decision_tree(min_leaf_rows=1), build_customer_table(target, seed=1)
    before, after = (
        blocks.evaluate(blocks.train(build_customer_table(target), learner, target), test)
        for learner in (tree, blocks.calibrate(tree))
    )
    assert after.metrics["log_loss"] < min(after.baseline["log_loss"], before.metrics["log_loss"])


def test_inner_folds_keep_an_entity_together():
    rng = np.random.default_rng(0)
    entities = pl.DataFrame(
        {"id": range(150), "a": rng.normal(size=150), "y": rng.random(150) < 0.5}
    )
    table = Table(pl.concat([entities] * 6).with_columns(b=rng.normal(size=900)))
    model = blocks.train(table, blocks.calibrate(blocks.decision_tree(min_leaf_rows=1)), "y")
    assert np.abs(model.predict_proba(table) - 0.5).max() < 0.2


@pytest.mark.parametrize(
    ("params", "compute_gain"),
    [
        ({}, metrics.f1_score),
        ({"metric": "balanced_accuracy"}, metrics.balanced_accuracy_score),
        ({"false_negative_cost": 9}, lambda y, p: -9 * (y & ~p).sum() - (~y & p).sum()),
        ({"metric": "recall"}, lambda y, p: (p[y].mean() >= 0.9) * y[p].mean()),
        ({"metric": "precision", "minimum": 0.7}, lambda y, p: (y[p].mean() >= 0.7) * p[y].mean()),
    ],
)
def test_the_threshold_is_optimal_on_out_of_fold_predictions(params, compute_gain):
    table = build_fraud_table(120)
    model = blocks.train(table, blocks.choose_threshold(LOGISTIC, **params), "y")
    rows = blocks.out_of_fold_predictions(table, LOGISTIC, "y").frame
    y, p = (rows["y"] == "fraud").to_numpy(), rows["probability_fraud"].to_numpy()
    best = max(compute_gain(y, p >= threshold) for threshold in p)
    assert compute_gain(y, p >= model.threshold) == pytest.approx(best)


@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
def test_scores_files_the_service_and_onnx_keep_the_threshold(tmp_path, method):
    onnxruntime = pytest.importorskip("onnxruntime")
    learner = blocks.calibrate(blocks.random_forest(trees=10), method, folds=3)
    learner = blocks.choose_threshold(learner, false_negative_cost=9, folds=3)
    blocks.train(build_fraud_table(), learner, "y").save(tmp_path / "a.model")
    model, test = Model.load(tmp_path / "a.model"), build_fraud_table(seed=1)
    probabilities = model.predict_proba(test)
    expected = np.where(probabilities[:, 0] >= model.threshold, "fraud", "ok")
    assert model.summary()["threshold"] < 0.3
    assert (expected == "fraud").sum() > (probabilities[:, 0] > 0.5).sum()
    assert blocks.predict(model, test).frame["prediction"].to_list() == expected.tolist()
    accuracy = blocks.evaluate(model, test).metrics["accuracy"]
    assert accuracy == pytest.approx((expected == get_arrays(test)[1]).mean())
    request = json.dumps({"rows": test.frame.drop("y").to_dicts()}).encode()
    response = json.loads(RowPredictor(model).answer_request(request))
    assert [row["prediction"] for row in response["rows"]] == expected.tolist()
    session = onnxruntime.InferenceSession(blocks.save_onnx(model, tmp_path / "a.onnx"))
    labels, outputs = session.run(None, {n: test.frame.select(n).to_numpy() for n in "ab"})
    assert labels.tolist() == expected.tolist()
    np.testing.assert_allclose(outputs, probabilities, atol=1e-4)


@pytest.mark.parametrize("has_zeros", [False, True])
def test_onnx_predicts_a_log_target_in_its_own_units(tmp_path, has_zeros):
    onnxruntime = pytest.importorskip("onnxruntime")
    x = np.random.default_rng(0).normal(size=100)
    frame = pl.DataFrame({"x": x, "y": np.exp(3 + x) * (x > -1 if has_zeros else 1)})
    model = blocks.train(frame, blocks.ridge(), "y", target_transform="log")
    session = onnxruntime.InferenceSession(blocks.save_onnx(model, tmp_path / "a.onnx"))
    inputs = np.linspace(-5, 3, 20)
    (predictions,) = session.run(["prediction"], {"x": inputs[:, None]})
    expected = model.predict(pl.DataFrame({"x": inputs}))
    np.testing.assert_allclose(predictions.ravel(), expected, rtol=1e-6, atol=1e-9)


def test_the_reliability_plot_equals_scikit_learn():
    scores = blocks.cross_validate(build_fraud_table(), LOGISTIC, "y")
    points = pl.DataFrame(blocks.reliability(scores).spec["data"]["values"])
    expected = calibration_curve(scores.y == 0, scores.outputs[:, 0], n_bins=10, strategy="uniform")
    np.testing.assert_allclose([points["y"], points["x"]], expected)


@pytest.mark.parametrize(("shift", "log", "exp"), [(0, np.log, np.exp), (1, np.log1p, np.expm1)])
def test_a_log_target_is_scored_in_its_own_units(tmp_path, shift, log, exp):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 1))
    y = np.exp(4 + X[:, 0] + rng.normal(0, 0.2, 400)) * (np.arange(400) >= shift)
    frame, learner = pl.DataFrame({"a": X[:, 0], "y": y}), blocks.linear_regression()
    model = blocks.train(Table(frame[:300]), learner, "y", target_transform="log")
    model.save(tmp_path / "a.model")
    peer = TransformedTargetRegressor(LinearRegression(), func=log, inverse_func=exp)
    expected = peer.fit(X[:300], y[:300]).predict(X[300:])
    scores = blocks.evaluate(Model.load(tmp_path / "a.model"), Table(frame[300:]))
    assert scores.metrics["mae"] == pytest.approx(np.abs(expected - y[300:]).mean(), rel=1e-4)
    assert scores.baseline["mae"] == pytest.approx(np.abs(y[:300].mean() - y[300:]).mean())
    plain, logged = (
        blocks.cross_validate(Table(frame), learner, "y", target_transform=name).metrics["r2"]
        for name in ("none", "log")
    )
    assert plain + 0.1 < logged


@pytest.mark.parametrize(
    ("learner", "target", "params", "message"),
    [
        (LOGISTIC, "y", {"positive_class": "good"}, 'must be one of "fraud"'),
        (LOGISTIC, "y", {"target_transform": "log"}, "is for a regression"),
        (blocks.ridge(), "a", {"target_transform": "log"}, "needs a target of at least 0"),
        (blocks.ridge(), "a", {"positive_class": "1"}, "is for classes"),
        (
            blocks.choose_threshold(LOGISTIC, positive_class="ok"),
            "y",
            {"positive_class": "fraud"},
            "set to both",
        ),
    ],
)
def test_an_unsuitable_param_is_refused(learner, target, params, message):
    with pytest.raises(BlockError, match=message):
        blocks.train(build_fraud_table(60), learner, target, **params)


def test_an_unsuitable_wrapper_is_refused():
    with pytest.raises(BlockError, match="needs two classes"):
        blocks.train(build_customer_table("tier"), blocks.choose_threshold(LOGISTIC), "tier")
    with pytest.raises(BlockError, match="Wire calibrate before"):
        blocks.calibrate(blocks.choose_threshold(LOGISTIC))
    with pytest.raises(BlockError, match="does only regression"):
        blocks.calibrate(blocks.ridge())
