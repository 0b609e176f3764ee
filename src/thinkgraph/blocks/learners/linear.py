"""Linear and logistic regression."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from thinkgraph.blocks.learners.base import Learner, SearchRange, TrainingData, limit_blas_threads
from thinkgraph.blocks.learners.dense import DenseLayer, DenseLayers, build_softmax_layer


@dataclass(frozen=True, kw_only=True)
class LogisticLearner(Learner):
    name = "logistic regression"
    only_task = "classification"
    search_ranges: ClassVar = {"penalty": SearchRange(1e-3, 1e3)}

    penalty: float = 1.0

    def fit(self, data: TrainingData) -> DenseLayers:
        from sklearn.linear_model import LogisticRegression

        # Dividing the sample weights by the penalty is equivalent to C = 1 / penalty.
        weights = np.ones(len(data.y)) if data.weights is None else data.weights
        estimator = LogisticRegression(max_iter=1000)
        with limit_blas_threads():
            estimator.fit(data.X, data.y, weights / max(self.penalty, 1e-12))
        return DenseLayers((build_softmax_layer(estimator.coef_.T, estimator.intercept_),))


@dataclass(frozen=True, kw_only=True)
class RidgeLearner(Learner):
    name = "ridge"
    only_task = "regression"
    search_ranges: ClassVar = {"penalty": SearchRange(1e-3, 1e4)}

    penalty: float = 1.0

    def fit(self, data: TrainingData) -> DenseLayers:
        from sklearn.linear_model import LinearRegression, Ridge

        # `tol` applies only to the iterative solvers of a sparse matrix.
        is_dense = isinstance(data.X, np.ndarray)
        least_squares = LinearRegression() if is_dense else Ridge(0, solver="lsqr", tol=1e-8)
        estimator = Ridge(self.penalty, tol=1e-8) if self.penalty else least_squares
        with limit_blas_threads():
            estimator.fit(data.X, data.y, data.weights)
        layer = DenseLayer(estimator.coef_[:, None], np.array([estimator.intercept_]))
        return DenseLayers((layer,))


@dataclass(frozen=True, kw_only=True)
class LeastSquaresLearner(RidgeLearner):
    name = "linear regression"
    search_ranges: ClassVar = {}

    penalty: float = 0.0
