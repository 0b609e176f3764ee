import pickle

import numpy as np
import pytest

from thinkgraph.blocks.learners import boosting
from thinkgraph.blocks.learners.base import TrainingData


def build_matrix(row_count, seed):
    rng = np.random.default_rng(seed)
    codes = rng.integers(0, [3, 70], (row_count, 2))
    X = np.column_stack([rng.normal(size=(row_count, 3)).round(1), codes])
    X[:, 2:][rng.random((row_count, 3)) < 0.1] = np.nan
    return X


@pytest.mark.parametrize("class_count", [0, 2, 3])
def test_the_split_table_predicts_exactly_what_lightgbm_does(monkeypatch, class_count):
    X = build_matrix(1000, seed=0)
    y = np.nansum(X % [9, 9, 9, 2, 3], axis=1) + 5 * np.isnan(X[:, 2])
    y = y.astype(int) % class_count if class_count else y
    data = TrainingData(X, y, class_count, None, [3, 4])
    unsplit = boosting.fit_trees(data, {"min_gain_to_split": 1e9}, 1)
    trees = boosting.fit_trees(data, {"min_data_per_group": 2, "cat_smooth": 1}, 10)
    model = boosting.average_trees([unsplit, trees])
    X = build_matrix(2500, seed=1)
    for index, value in enumerate([np.nan, np.inf, -np.inf, 0, -1, 95, 70_000]):
        X[index::50, index % 2 :: 2] = X[index + 10 :: 50, :2] = value
    expected = model.predict(X)
    assert "split_table" not in vars(model)

    monkeypatch.setattr(boosting, "MIN_ROWS_TO_BUILD_SPLIT_TABLE", 1)
    monkeypatch.setattr(boosting, "MIN_WORK_TO_BUILD_SPLIT_TABLE", 1)
    np.testing.assert_array_equal(model.predict(X), expected)
    assert vars(model)["split_table"].splits[:, 1].any()
    assert "split_table" not in vars(pickle.loads(pickle.dumps(model)))
