"""The columns that boosted trees get beside the table's own."""

import numpy as np
import polars as pl
import pytest

from tests.blocks.models.synthetic_data import build_customer_table
from thinkgraph.blocks import Table, evaluate, gradient_boosting, save_onnx, train
from thinkgraph.blocks.learners.base import TrainingData
from thinkgraph.blocks.learners.basis import AdditiveModel, fit_basis
from thinkgraph.blocks.learners.column_pairs import ColumnPairs
from thinkgraph.blocks.learners.dense import DenseLayer
from thinkgraph.blocks.learners.derived_columns import fit_derived_columns
from thinkgraph.blocks.learners.gradient_boosting import BoostingLearner


def derive_columns(X, y, class_count=0, categorical_indices=()):
    data = TrainingData(X, y, class_count, None, list(categorical_indices))
    data = BoostingLearner().add_folds(data, 5, 5)
    derived = fit_derived_columns(data, seed=0)
    return derived, derived.insert_into(data).X[:, X.shape[1] :]


@pytest.mark.parametrize(
    ("minimum", "combine"),
    [(0.1, lambda a, b: np.log(a / b)), (0.1, lambda a, b: np.log(a * b)), (-3, np.subtract)],
)
def test_the_first_pair_is_the_one_that_the_target_depends_on(minimum, combine):
    X = np.random.default_rng(0).uniform(minimum, 3, (1000, 6)).astype(np.float32)
    expected = combine(X[:, 4], X[:, 1])
    _, columns = derive_columns(X, np.sin(2 * expected))
    assert abs(np.corrcoef(columns[:, 1], expected)[0, 1]) > 0.999


def test_few_pairs_are_kept_for_noise_that_is_sorted_by_class():
    X = np.random.default_rng(0).integers(5, size=(2000, 4)).astype(np.float32)
    _, columns = derive_columns(X, np.arange(2000) // 1000, class_count=2)
    assert columns.shape[1] <= 2


def test_a_training_row_gets_a_linear_output_that_has_not_seen_its_target():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(200, 100)).astype(np.float32), random.normal(size=200)
    derived, columns = derive_columns(X, y)
    in_sample = derived.stage.compute_columns(X)
    assert np.corrcoef(columns[:, 0], y)[0, 1] < np.corrcoef(in_sample[:, 0], y)[0, 1] - 0.2


@pytest.mark.parametrize("ramp_count", [0, 6])
def test_an_additive_model_equals_its_layer_on_the_expanded_features(ramp_count):
    random = np.random.default_rng(0)
    X = np.column_stack([random.normal(size=(300, 2)), random.integers(1, 9, size=(300, 2))])
    X[random.random(X.shape) < [0.1, 0, 0.1, 0]] = np.nan
    expansion = fit_basis(TrainingData(X, X[:, 1], 0, None, [2, 3]), np.ones(4), ramp_count)[0]
    layer = DenseLayer(random.normal(size=(len(expansion.sources), 3)), random.normal(size=3))
    X = np.vstack([X, *(np.full(4, value) for value in (np.nan, np.inf, 0, 9, 500))])
    expected = expansion.predict(X) @ layer.weights + layer.bias
    np.testing.assert_allclose(AdditiveModel(expansion, layer).predict(X), expected, atol=1e-5)


def test_a_large_table_gets_them_with_a_fixed_tree_count(monkeypatch):
    X = np.random.default_rng(0).normal(size=(2000, 12))
    frame = pl.DataFrame(X).with_columns(y=X.sum(axis=1))

    def compute_r2():
        model = train(Table(frame[:1500]), gradient_boosting(trees=10, learning_rate=0.4), "y")
        return evaluate(model, Table(frame[1500:])).metrics["r2"]

    assert compute_r2() < 0.8
    module = "thinkgraph.blocks.learners.gradient_boosting"
    monkeypatch.setattr(f"{module}.MIN_ROWS_FOR_LARGE_TABLE", 1000)
    monkeypatch.setattr("thinkgraph.blocks.learners.derived_columns.MAX_SAMPLE_ROWS", 500)
    assert compute_r2() > 0.98


def test_onnx_and_single_rows_agree_with_a_batch_on_values_outside_the_training_range(tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    random = np.random.default_rng(0)
    X = random.uniform(0, 3, (900, 4)).round(1) - [0, 0, 1, 1]
    y = np.sin(3 * np.log((X[:, 0] + 0.1) / (X[:, 1] + 0.1))) + X[:, 2] * X[:, 3] > 0.3
    model = train(Table(pl.DataFrame(X[:600]).with_columns(y=y[:600])), gradient_boosting(), "y")
    assert set(model.predictor.stages[0].parts[1].is_logarithmic.flat) == {True, False}
    new = np.where(
        random.random((300, 4)) < 0.1, random.choice([np.nan, -5, 1e9], (300, 4)), X[600:]
    )
    frame = pl.DataFrame(new)
    expected = model.compute_outputs(frame)
    session = onnxruntime.InferenceSession(save_onnx(model, tmp_path / "a.onnx"))
    actual = session.run(None, {each.name: each.to_numpy()[:, None] for each in frame})[-1]
    np.testing.assert_allclose(actual, expected, atol=1e-5)
    singles = [model.compute_outputs(frame[index]) for index in range(20)]
    np.testing.assert_array_equal(np.vstack(singles), expected[:20])


def test_the_default_beats_plain_trees_on_a_sum_of_columns():
    table, new = build_customer_table("value"), build_customer_table("value", seed=1)
    default, plain = (
        evaluate(train(table, gradient_boosting(trees), "value"), new).metrics["rmse"]
        for trees in (None, 100)
    )
    assert default < 0.9 * plain


@pytest.mark.filterwarnings("error")
def test_a_difference_of_infinities_is_missing_without_a_warning():
    sources, factors = np.array([[0], [1]]), np.array([[1.0], [-1.0]])
    difference = ColumnPairs(sources, np.zeros((2, 1)), factors, np.zeros((2, 1), bool))
    assert np.isnan(difference.predict(np.full((1, 2), np.inf, np.float32))).all()
