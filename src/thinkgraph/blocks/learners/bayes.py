"""Gaussian naive Bayes."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from thinkgraph.blocks.learners.base import (
    Learner,
    Predictor,
    SearchRange,
    TrainingData,
    limit_blas_threads,
)
from thinkgraph.blocks.learners.dense import DenseLayer, DenseLayers
from thinkgraph.blocks.transforms.matrix import Array, FeatureMatrix, stack_columns


@dataclass(frozen=True, eq=False)
class QuadraticPredictor(Predictor):
    """Dense layers over the features and their squares."""

    head: DenseLayers

    def predict(self, X: FeatureMatrix) -> Array:
        return self.head.predict(stack_columns([X, X**2]))


@dataclass(frozen=True, kw_only=True)
class BayesLearner(Learner):
    name = "naive Bayes"
    only_task = "classification"
    search_ranges: ClassVar = {"smoothing": SearchRange(1e-4, 1.0)}

    smoothing: float = 0.05

    def fit(self, data: TrainingData) -> QuadraticPredictor:
        # scikit-learn's GaussianNB takes no sparse matrix. The features are standardized, so
        # the variance is accurate as E[x²] - E[x]².
        X, y, class_count, weights, *_ = data
        weights = np.ones(len(y)) if weights is None else weights
        moments = []
        with limit_blas_threads():
            for code in range(class_count):
                rows, row_weights = X[y == code], weights[y == code]
                moments.append([row_weights @ rows, row_weights @ rows**2])
        totals = np.bincount(y, weights)
        mean, mean_square = np.swapaxes(moments, 0, 1) / totals[:, None]
        largest_variance = ((X**2).mean(axis=0) - X.mean(axis=0) ** 2).max()
        variance = mean_square - mean**2 + self.smoothing * (largest_variance or 1)
        # Each class's log density, expanded into terms in x, x² and a constant.
        bias = np.log(totals / totals.sum()) - (mean**2 / variance + np.log(variance)).sum(1) / 2
        coefficients = np.hstack([mean / variance, -0.5 / variance]).T
        return QuadraticPredictor(DenseLayers((DenseLayer(coefficients, bias, "softmax"),)))
