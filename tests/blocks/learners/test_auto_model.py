"""auto_model, and the inner folds that it shares with gradient_boosting."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from threadpoolctl import threadpool_info, threadpool_limits

from tests.blocks.listener import StoppedError, record_context
from tests.blocks.models.synthetic_data import build_customer_table
from thinkgraph.blocks import (
    Table,
    auto_model,
    evaluate,
    gradient_boosting,
    load_model,
    save_model,
    save_onnx,
    train,
    tune,
)
from thinkgraph.blocks.learners.base import TrainingData, limit_blas_threads
from thinkgraph.blocks.learners.blend import PRIOR_STRENGTH, FittedMember, fit_blend
from thinkgraph.blocks.learners.dense import DenseLayers
from thinkgraph.blocks.learners.inner_folds import SelfValidatingLearner, sample_rows
from thinkgraph.blocks.learners.ridge_path import fit_ridge_path

TARGETS = ["left", "tier", "value"]


@pytest.fixture(autouse=True)
def limit_iterations(monkeypatch):
    monkeypatch.setattr("thinkgraph.blocks.learners.gradient_boosting.MAX_TREE_COUNT", 50)
    step_counts = {"fast": 100, "best": 20}
    monkeypatch.setattr("thinkgraph.blocks.learners.auto_model.MAX_NETWORK_STEPS", step_counts)


def build_table(target, seed=0):
    """The numeric target is skewed, so that members on its logarithm take part."""
    frame = build_customer_table(target, 150, seed).frame
    skewed = ((pl.col("value") - 5000) / 300).exp()
    return Table(frame.with_columns(skewed) if target == "value" else frame)


@cache
def train_blend(target):
    """Every member gets a weight, so that each is saved and exported."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("thinkgraph.blocks.learners.blend.PRIOR_STRENGTH", 1e4)
        return train(build_table(target), auto_model(), target)


@pytest.fixture
def recorded_folds(monkeypatch):
    recorded, add_folds = [], SelfValidatingLearner.add_folds

    def record(*arguments):
        recorded.append(add_folds(*arguments))
        return recorded[-1]

    monkeypatch.setattr(SelfValidatingLearner, "add_folds", record)
    return recorded


@pytest.mark.parametrize("target", TARGETS)
def test_every_member_learns_and_is_saved(target, tmp_path):
    model, new = train_blend(target), build_table(target, seed=1)
    loaded = load_model(save_model(model, tmp_path / "a.model"))
    np.testing.assert_array_equal(
        loaded.compute_outputs(new.frame), model.compute_outputs(new.frame)
    )
    X, y = model.matrix.encode(new.frame), new.frame[target].to_numpy()
    for member in loaded.predictor.members:
        outputs = member.predictor.predict(X)
        if model.classes:
            assert np.mean(np.array(model.classes)[outputs.argmax(axis=1)] == y) > 0.65, member.name
        else:
            assert np.mean((outputs[:, 0] - y) ** 2) < 0.5 * y.var(), member.name


@pytest.mark.parametrize("target", TARGETS[1:])
def test_onnx_predicts_the_same(target, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    model, frame = train_blend(target), build_table(target, seed=1).frame
    session = onnxruntime.InferenceSession(save_onnx(model, tmp_path / "a.onnx"))
    inputs = frame.select(pl.col("plan").cast(pl.String).fill_null("")).hstack(
        frame.select(*model.inputs).drop("plan").cast(pl.Float64)
    )
    actual = session.run(None, {each.name: each.to_numpy()[:, None] for each in inputs})[-1]
    np.testing.assert_allclose(
        actual.reshape(len(frame), -1), model.compute_outputs(frame), atol=1e-4
    )


def test_the_model_shows_its_members_and_weights():
    model = train_blend("value")
    members = model.summary()["members"]
    assert sum(member["weight"] for member in members) == pytest.approx(1)
    assert "kernel model on log(target)" in [member["name"] for member in members]
    assert [row[0] for row in model.panels()[-1]["rows"]] == [each["name"] for each in members]


def test_it_beats_boosting_on_a_smooth_target_and_repeats_on_any_number_of_threads():
    job_counts = []

    def spread_by_pickle(work, items):
        """A cluster pickles each job and its result."""
        job_counts.append(len(items))
        results = [work(item) for item in pickle.loads(pickle.dumps(items))]
        return pickle.loads(pickle.dumps(results))

    table, new = build_customer_table("value", 100), build_customer_table("value", seed=1)
    scores = evaluate(train(table, auto_model(), "value"), new)
    boosted = evaluate(train(table, gradient_boosting(trees=100), "value"), new)
    assert scores.metrics["rmse"] < 0.8 * boosted.metrics["rmse"]
    with record_context(cores=3) as context:
        context.spread = spread_by_pickle
        serial = train(table, auto_model(), "value")
    assert job_counts == [len(serial.predictor.members)]
    np.testing.assert_array_equal(serial.compute_outputs(new.frame), scores.outputs)


def test_the_best_effort_has_more_members_and_survives_a_class_of_one_row():
    x = np.arange(40.0) * 7 % 40
    table = Table(pl.DataFrame({"x": x, "y": ["rare", *np.where(x[1:] > 20, "high", "low")]}))
    model = train(table, auto_model("best"), "y")
    assert len(model.predictor.members) > len(train_blend("tier").predictor.members)
    assert list(model.compute_outputs(pl.DataFrame({"x": [35.0, 10.0]})).argmax(axis=1)) == [0, 1]


def test_blas_is_limited_on_any_thread():
    def count_blas_threads():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    def count_while_limited():
        with limit_blas_threads():
            return count_blas_threads()

    with threadpool_limits(2), ThreadPoolExecutor(1) as pool:
        assert pool.submit(count_while_limited).result(timeout=60) == {1}
        assert count_blas_threads() == {2}


def test_a_table_without_enough_rows_for_folds_gets_boosting():
    model = train(Table(pl.DataFrame({"x": [1.0, 2, 3, 4], "y": [0, 0, 1, 1]})), auto_model(), "y")
    assert any("Too few rows" in note for note in model.notes)


def test_it_can_be_cancelled():
    with record_context(stop_after=90), pytest.raises(StoppedError):
        train(build_customer_table(), auto_model(), "left")


@pytest.mark.parametrize("learner", [gradient_boosting(), tune(gradient_boosting(), 2, folds=2)])
def test_inner_folds_keep_copies_of_a_row_together(recorded_folds, learner):
    rows = pl.DataFrame(np.random.default_rng(0).normal(size=(60, 4)), ["a", "b", "c", "y"])
    train(Table(pl.concat([rows] * 3)), learner, "y")
    data = recorded_folds[-1]
    assert len(data.folds) == 5
    assert not any(np.isin(data.y[test], data.y[rest]).any() for rest, test in data.folds)


def test_inner_folds_follow_time_and_the_model_includes_the_latest_rows(recorded_folds):
    days, random = np.arange(300), np.random.default_rng(0)
    y = days / 30 + 20 * (days >= 280) + random.normal(size=300) / 3
    frame = pl.DataFrame({"day": pl.Series(days).cast(pl.Date), "x": random.random(300), "y": y})
    model = train(Table(frame), gradient_boosting(), "y")
    assert all(rest.max() < test.min() for rest, test in recorded_folds[0].folds)
    assert model.compute_outputs(frame.tail(5)).min() > 20


def test_members_on_the_logarithm_do_not_count_a_late_level_shift_twice():
    days, random = np.arange(400), np.random.default_rng(0)
    y = np.exp(days / 400 + 1.5 * (days >= 350) + random.normal(size=400) / 10)
    frame = pl.DataFrame({"day": pl.Series(days).cast(pl.Date), "x": random.random(400), "y": y})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("thinkgraph.blocks.learners.blend.PRIOR_STRENGTH", 1e6)
        model = train(Table(frame), auto_model(), "y")
    trees = next(m for m in model.predictor.members if m.name.startswith("deep boosted trees on"))
    outputs = trees.predictor.predict(model.matrix.encode(frame.tail(30)))
    assert outputs.mean() == pytest.approx(y[-30:].mean(), rel=0.15)


def test_boosting_stops_early_on_noise():
    noise = pl.DataFrame(np.random.default_rng(0).normal(size=(600, 4)), ["a", "b", "c", "y"])
    model = train(Table(noise[:300]), gradient_boosting(), "y")
    assert evaluate(model, Table(noise[300:])).metrics["r2"] > -0.05


def build_data(class_count, row_count=300):
    random = np.random.default_rng(0)
    X = random.normal(size=(row_count, 6)).astype(np.float32)
    y = X[:, 0] - X[:, 1] + random.normal(size=row_count)
    y = np.digitize(y, np.linspace(-1, 1, class_count - 1)) if class_count else y
    rows = np.arange(row_count)
    folds = [(rows[rows % 10 != index], rows[rows % 10 == index]) for index in range(3)]
    return TrainingData(X - X.mean(axis=0), y, class_count, None, [], folds=folds)


@pytest.mark.parametrize("class_count", [0, 2, 3])
def test_the_batched_solver_agrees_with_scikit_learn_on_each_fold(class_count):
    data, penalty = build_data(class_count), 20
    layer, outputs = fit_ridge_path(data.X, data, [penalty])

    def predict_expected(rows, test):
        if not class_count:
            return Ridge(penalty).fit(data.X[rows], data.y[rows]).predict(data.X[test])[:, None]
        variance = np.eye(class_count)[data.y].var(axis=0).mean()
        weights = np.full(len(data.y), 1 / (penalty * variance))[rows]
        return (
            LogisticRegression()
            .fit(data.X[rows], data.y[rows], weights)
            .predict_proba(data.X[test])
        )

    expected = np.vstack([predict_expected(*fold) for fold in data.folds])
    np.testing.assert_allclose(outputs, expected, atol=0.01)
    expected = predict_expected(slice(None), slice(None))
    np.testing.assert_allclose(DenseLayers((layer,)).predict(data.X), expected, atol=0.01)


def test_weights_are_inverse_to_error_variances_and_drop_a_useless_member():
    data, random = build_data(0, 20_000), np.random.default_rng(1)
    y = data.y[data.test_rows, None]
    outputs = {f"{std}": y + random.normal(0, std, y.shape) for std in (1, 2, 50)}
    blend = fit_blend({name: FittedMember(DenseLayers(()), o) for name, o in outputs.items()}, data)
    assert [member.weight for member in blend.members] == pytest.approx([0.8, 0.2, 0], abs=0.03)
    assert blend.members[-1].predictor is None


def test_a_member_that_was_tuned_on_the_test_rows_gets_less_weight():
    data, errors = build_data(0, 2000), np.tile([[1, 1], [1, -1]], 300)
    first, second = data.y[data.test_rows, None] + errors[..., None]
    empty = DenseLayers(())
    members = {"a": FittedMember(empty, first, 200), "b": FittedMember(empty, second)}
    weights = {member.name: member.weight for member in fit_blend(members, data).members}
    shift = 200 / (2 * 600 + 2 * PRIOR_STRENGTH)
    assert weights == pytest.approx({"a": 0.5 - shift, "b": 0.5 + shift}, abs=0.002)


def test_a_sample_keeps_the_test_rows_and_the_separation_of_the_folds():
    data = build_data(0, 1000)
    sample = sample_rows(data, 600, seed=0)
    assert len(sample.y) == 600
    np.testing.assert_array_equal(sample.y[sample.test_rows], data.y[data.test_rows])
    assert not any(np.isin(sample.y[test], sample.y[rest]).any() for rest, test in sample.folds)


def test_a_large_table_gets_one_fold_and_samples_for_the_smooth_members(monkeypatch):
    monkeypatch.setattr("thinkgraph.blocks.learners.gradient_boosting.MAX_TREE_COUNT", 10)
    monkeypatch.setattr("thinkgraph.blocks.learners.boosting.MIN_ROWS_FOR_LARGE_TABLE", 300)
    monkeypatch.setattr("thinkgraph.blocks.learners.auto_model.MAX_SAMPLE_ROWS", {"fast": 200})
    monkeypatch.setattr(
        "thinkgraph.blocks.learners.auto_model.choose_fold_counts", lambda _: (10, 1)
    )
    model = train(build_customer_table("left", 600), auto_model(), "left")
    assert evaluate(model, build_customer_table("left", seed=1)).metrics["auc"] > 0.95
