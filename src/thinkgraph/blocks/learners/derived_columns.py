"""Columns that give trees oblique splits: sums and ratios of pairs, and a linear model's output."""

from typing import NamedTuple

import numpy as np

from thinkgraph.blocks.learners.base import Predictor, TrainingData, limit_blas_threads
from thinkgraph.blocks.learners.basis import AdditiveModel, fit_basis, get_dense_columns
from thinkgraph.blocks.learners.blend import InsertedColumns, PredictorChain
from thinkgraph.blocks.learners.boosting import MIN_ROWS_FOR_LARGE_TABLE, fit_trees
from thinkgraph.blocks.learners.column_pairs import select_column_pairs
from thinkgraph.blocks.learners.dense import DenseLayer
from thinkgraph.blocks.learners.inner_folds import SelfValidatingLearner, sample_rows
from thinkgraph.blocks.learners.ridge_path import fit_ridge_path
from thinkgraph.blocks.learners.smooth import ADDITIVE_PENALTIES
from thinkgraph.blocks.learners.tree_shapes import choose_tree_params
from thinkgraph.blocks.transforms.matrix import Array

MAX_SAMPLE_ROWS = 20_000
MAX_PROBE_ROWS = 5000
PROBE_TREE_COUNT, PROBE_PARAMS = 40, {"num_leaves": 8, "learning_rate": 0.2, "max_bin": 63}
MAX_PAIR_COUNT = 8


class DerivedColumns(NamedTuple):
    """The fitted columns, and what fitting them has shown."""

    stage: InsertedColumns | None
    """None if the table has no columns but words."""
    fold_outputs: Array
    """The linear model's out-of-fold outputs."""
    relevance: Array
    """A factor near 1 for each column that is not derived, from its gain in a small model."""

    def insert_into(self, data: TrainingData) -> TrainingData:
        """Return `data` with the columns. No test row's linear output has seen its own target."""
        if not self.stage:
            return data
        columns = self.stage.compute_columns(data.X)
        if data.is_time_ordered:
            data = data._replace(in_sample_features=self.stage.insert_columns(data.X, columns))
        if data.folds:
            columns[data.test_rows, : self.fold_outputs.shape[1]] = self.fold_outputs
        return data._replace(X=self.stage.insert_columns(data.X, columns))

    def prepend_to(self, predictor: Predictor) -> Predictor:
        """Return the predictor of the original columns, for one fitted after `insert_into`."""
        return PredictorChain((self.stage, predictor)) if self.stage else predictor


def fit_derived_columns(data: TrainingData, seed: int) -> DerivedColumns:
    """Return a linear model's outputs, and the pairs that best explain a small model's errors.

    Args:
        data: The rows, with their folds. A large table needs none, since most of its rows are
            outside the sample that the linear model sees.
        seed: Seeds the samples of a large table.
    """
    import scipy.linalg  # noqa: F401 (SciPy's BLAS must be loaded before it can be limited)

    if not data.dense_count:
        return DerivedColumns(None, np.empty(0), np.empty(0))
    is_large = len(data.y) > MIN_ROWS_FOR_LARGE_TABLE
    data = sample_rows(data, MAX_SAMPLE_ROWS, seed)
    data = data if data.folds else SelfValidatingLearner(seed=seed).add_folds(data, 5, 1)
    data = data._replace(X=get_dense_columns(data.X, data.dense_count), word_count=0)
    sample = sample_rows(
        data._replace(folds=()), MAX_SAMPLE_ROWS if is_large else MAX_PROBE_ROWS, seed
    )
    params = choose_tree_params("shallow", sample, seed) | PROBE_PARAMS
    probe = fit_trees(sample, params, PROBE_TREE_COUNT)
    gains = probe.booster.feature_importance("gain")
    relevance = (gains * len(gains) / (gains.sum() or 1) + 0.01) ** 0.25
    with limit_blas_threads():
        linear, outputs = _fit_linear_model(data, relevance)
    max_count = MAX_PAIR_COUNT // 2 if is_large else MAX_PAIR_COUNT
    pairs = select_column_pairs(sample, relevance, probe.predict(sample.X), max_count)
    parts = (linear, pairs) if pairs else (linear,)
    return DerivedColumns(InsertedColumns(data.dense_count, parts), outputs, relevance)


def _fit_linear_model(data: TrainingData, relevance: Array) -> tuple[AdditiveModel, Array]:
    """The model and its out-of-fold outputs: a standardized value, a logit or probabilities."""
    expansion = fit_basis(data, relevance, ramp_count=0).weight_features(relevance, ramp_weight=1)
    data = data._replace(y=data.standardize_target()[0])
    layer, outputs = fit_ridge_path(expansion.predict(data.X), data, ADDITIVE_PENALTIES.tolist())
    if data.class_count == 2:
        layer = DenseLayer(layer.weights[:, 1:], layer.bias[1:])
        outputs = np.diff(np.log(outputs + 1e-15))
    return AdditiveModel(expansion, layer), outputs
