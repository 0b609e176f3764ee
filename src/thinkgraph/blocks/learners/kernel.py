"""Support vector machines."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from thinkgraph.blocks.context import note, progress
from thinkgraph.blocks.learners.base import (
    Learner,
    Predictor,
    SearchRange,
    TrainingData,
    limit_blas_threads,
)
from thinkgraph.blocks.learners.dense import DenseLayer, DenseLayers, build_softmax_layer
from thinkgraph.blocks.transforms.matrix import Array, FeatureMatrix

MAX_TRAINING_ROWS = 10_000
BATCH_ROW_COUNT = 512


@dataclass(frozen=True, eq=False)
class KernelMachine(Predictor):
    """Dense layers over the RBF or Matérn 3/2 kernel between a row and each support vector."""

    support_vectors: FeatureMatrix
    gamma: float
    head: DenseLayers
    is_matern: bool = False

    def predict(self, X: FeatureMatrix) -> Array:
        batches = (X[at : at + BATCH_ROW_COUNT] for at in range(0, X.shape[0], BATCH_ROW_COUNT))
        with limit_blas_threads():
            return np.vstack([self.head.predict(self.compute_kernel(rows)) for rows in batches])

    def compute_kernel(self, rows: FeatureMatrix) -> Array:
        """Return the kernel between each of `rows` and each support vector."""
        vectors = self.support_vectors
        squares = (rows**2).sum(axis=1)[:, None] + (vectors**2).sum(axis=1) - 2 * rows @ vectors.T
        if not self.is_matern:
            return np.asarray(np.exp(-self.gamma * squares))
        distances = np.sqrt(np.abs(self.gamma * squares))
        return np.asarray((1 + distances) * np.exp(-distances))


@dataclass(frozen=True, kw_only=True)
class SupportVectorLearner(Learner):
    name = "support vector machine"
    search_ranges: ClassVar = {"penalty": SearchRange(1e-2, 1e2), "width": SearchRange(0.1, 10.0)}

    kernel: Literal["rbf", "linear"] = "rbf"
    penalty: float = 1.0
    width: float = 1.0
    seed: int = 0

    def fit(self, data: TrainingData) -> Predictor:
        data = _subsample_rows(data, self.seed)
        X = data.X
        total_variance = ((X**2).mean(axis=0) - X.mean(axis=0) ** 2).sum()
        gamma = float(1 / (self.width * (total_variance if total_variance > 0 else 1)))
        params = {"kernel": self.kernel, "C": 1 / self.penalty, "gamma": gamma}
        with limit_blas_threads():
            dual, *calibration = (_fit_classifier if data.class_count else _fit_regressor)(
                data, params
            )
            if self.kernel == "linear":
                return DenseLayers((DenseLayer(X.T @ dual.weights, dual.bias), *calibration))
        is_support = dual.weights.any(axis=1)
        head = DenseLayers((DenseLayer(dual.weights[is_support], dual.bias), *calibration))
        return KernelMachine(X[is_support], gamma, head)


def _subsample_rows(data: TrainingData, seed: int) -> TrainingData:
    X, y, class_count, weights, *_ = data
    if len(y) <= MAX_TRAINING_ROWS:
        return data
    note(f"Trained on {MAX_TRAINING_ROWS:,} random rows, since training time is quadratic.")
    rows = np.random.default_rng(seed).choice(len(y), MAX_TRAINING_ROWS, replace=False)
    if class_count:
        rows = np.union1d(rows, np.unique(y, return_index=True)[1])
    return data._replace(X=X[rows], y=y[rows], weights=None if weights is None else weights[rows])


def _fit_classifier(data: TrainingData, params: dict[str, Any]) -> list[DenseLayer]:
    """The one-vs-rest dual coefficients, and the layer that maps margins to probabilities."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.svm import SVC

    X, y, class_count, weights, *_ = data
    positive_codes = [1] if class_count == 2 else range(class_count)
    machines: list[Any] = []
    for code in positive_codes:
        progress(len(machines) / len(positive_codes))
        machines.append(SVC(**params).fit(X, y == code, weights))
    margins = np.column_stack([machine.decision_function(X) for machine in machines])
    calibrator = LogisticRegression(max_iter=1000).fit(margins, y, weights)
    calibration = build_softmax_layer(calibrator.coef_.T, calibrator.intercept_)
    return [_build_dual_layer(machines, len(y)), calibration]


def _fit_regressor(data: TrainingData, params: dict[str, Any]) -> list[DenseLayer]:
    from sklearn.svm import SVR

    y, offset, scale = data.standardize_target()
    machine = SVR(**params).fit(data.X, y, data.weights)
    return [_build_dual_layer([machine], len(y)).rescale_output(offset, scale)]


def _build_dual_layer(machines: list[Any], row_count: int) -> DenseLayer:
    """The layer that maps the kernel value of each training row to each machine's margin."""
    coefficients = np.zeros((row_count, len(machines)))
    for index, machine in enumerate(machines):
        dual = machine.dual_coef_
        dense_dual = dual if isinstance(dual, np.ndarray) else dual.toarray()
        coefficients[machine.support_, index] = dense_dual[0]
    return DenseLayer(coefficients, np.array([machine.intercept_[0] for machine in machines]))
