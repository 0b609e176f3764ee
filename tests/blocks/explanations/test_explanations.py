from itertools import permutations

import numpy as np
import polars as pl
import pytest
from sklearn import inspection
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.tree import DecisionTreeRegressor

from tests.blocks.models.synthetic_data import LEARNER_TARGET_PAIRS, LEARNERS, build_customer_table
from thinkgraph import blocks
from thinkgraph.blocks import BlockError, Table


def build_price_table(row_count=200, seed=0):
    rng = np.random.default_rng(seed)
    a, b, c = rng.normal([[50], [0], [5]], [[10], [1], [2]], (3, row_count))
    y = 2 * a + 10 * b * c + rng.normal(size=row_count)
    return Table(pl.DataFrame({"a": a, "b": b, "c": c, "y": y}))


@pytest.mark.parametrize(("name", "target"), LEARNER_TARGET_PAIRS[::3])
def test_contributions_of_raw_columns_sum_to_the_prediction(name, target):
    table = blocks.pca(blocks.encode(blocks.impute(build_customer_table(target, 80))))
    model = blocks.train(table, LEARNERS[name], target)
    frame = blocks.explain(model, table, samples=2).table.frame
    assert set(model.inputs) <= set(build_customer_table(target, 80).frame.columns)
    total = frame.select(pl.sum_horizontal("base_value", *model.inputs)).to_series()
    if model.classes:
        outputs = model.predict_proba(table)
        expected = outputs[:, 1] if target == "left" else outputs.max(axis=1)
    else:
        expected = model.predict(table)
    np.testing.assert_allclose(total, expected, rtol=1e-6, atol=1e-6)


def test_a_linear_model_is_explained_exactly_against_a_background():
    table, row = build_price_table(), build_price_table(1, seed=1)
    model = blocks.train(blocks.scale(table), blocks.linear_regression(), "y")
    X = table.frame.drop("y").to_numpy()
    weights = LinearRegression().fit(X, table.frame["y"]).coef_
    actual = blocks.explain(model, row, table, samples=3).table.frame.select("a", "b", "c")
    expected = weights * (row.frame.drop("y").to_numpy() - X.mean(axis=0))
    np.testing.assert_allclose(actual, expected, atol=1e-3)
    with pytest.raises(BlockError, match='into "background"'):
        blocks.explain(model, row)


def test_contributions_are_near_the_exact_shapley_values():
    table = build_price_table(120)
    model, X = blocks.train(table, blocks.svm(), "y"), table.frame.drop("y")
    exact = np.zeros((5, 3))
    for row in range(5):
        for order in permutations(range(3)):
            names = [X.columns[index] for index in order]
            frames = [
                X.with_columns(pl.lit(X[row, n]).alias(n) for n in names[:k]) for k in range(4)
            ]
            exact[row, order] += (
                np.diff(model.compute_outputs(pl.concat(frames)).reshape(4, -1).mean(1)) / 6
            )
    actual = blocks.explain(model, table).table.frame.select(X.columns).head(5).to_numpy()
    assert np.abs(actual - exact).max() < 0.1 * np.abs(exact).max()


def test_columns_with_repeated_and_missing_values_are_explained_exactly():
    rng = np.random.default_rng(0)
    flags = rng.random((60, 3)) < [0.1, 0.5, 0.3]
    frame = pl.DataFrame({"a": flags[:, 0], "b": flags[:, 1], "y": flags @ [3.0, 5.0, 7.5]})
    frame = frame.with_columns(c=pl.Series(["x" if flag else None for flag in flags[:, 2]]))
    model = blocks.train(frame, blocks.linear_regression(), "y")
    actual = blocks.explain(model, frame, samples=3).table.frame.select("a", "b", "c")
    np.testing.assert_allclose(actual, (flags - flags.mean(axis=0)) * [3, 5, 7.5], atol=1e-4)


def test_partial_dependence_is_in_raw_units_and_equals_scikit_learn():
    table, peer = build_price_table(), DecisionTreeRegressor(max_depth=4, random_state=0)
    model = blocks.train(blocks.scale(table), peer, "y")
    frame = blocks.partial_dependence(model, blocks.scale(table), "a").table.frame
    X = table.frame.drop("y").to_numpy()
    assert [frame["a"][0], frame["a"][-1]] == pytest.approx(np.quantile(X[:, 0], [0.05, 0.95]))
    expected = inspection.partial_dependence(
        peer.fit(X, table.frame["y"]), X, [0], custom_values={0: frame["a"]}, method="brute"
    )
    np.testing.assert_allclose(frame["prediction"], expected["average"][0])


@pytest.mark.parametrize("column", ["plan", "member", "joined", "visits"])
def test_partial_dependence_keeps_the_kind_of_a_column(column):
    table = build_customer_table("tier")
    model = blocks.train(table, LEARNERS["logistic_regression"], "tier")
    frame = blocks.partial_dependence(model, table, column, points=5).table.frame
    assert frame.schema[column] == table.frame.schema[column]
    changed = table.frame.with_columns(frame[column].new_from_index(1, 300))
    np.testing.assert_allclose(frame.row(1)[1:], model.compute_outputs(changed).mean(axis=0))


def test_out_of_fold_predictions_equal_scikit_learn():
    table = build_price_table()
    frame = blocks.out_of_fold_predictions(
        blocks.scale(table), blocks.linear_regression(), "y"
    ).frame
    assert frame.select(table.frame.columns).equals(table.frame)
    X, y = table.frame.drop("y").to_numpy(), table.frame["y"].to_numpy()
    expected = cross_val_predict(LinearRegression(), X, y, cv=PredefinedSplit(frame["fold"]))
    np.testing.assert_allclose(frame["prediction"], expected, atol=1e-3)
    np.testing.assert_allclose(frame["error"], y - expected, atol=1e-3)


def test_the_first_period_has_no_out_of_fold_prediction():
    table = Table(build_price_table().frame.with_columns(day=pl.int_range(200)))
    frame = blocks.out_of_fold_predictions(table, blocks.ridge(), "y", time="day").frame
    assert frame["prediction"][0] is None
    assert frame["fold"].drop_nulls().is_sorted()
    assert frame["fold"][-1] == 5
