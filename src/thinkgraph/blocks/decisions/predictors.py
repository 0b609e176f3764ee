"""Predictors that map another predictor's outputs: to calibrated probabilities, or from logs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from thinkgraph.blocks.learners.base import Predictor
from thinkgraph.blocks.learners.dense import DenseLayer, DenseLayers, apply_activation
from thinkgraph.blocks.transforms.matrix import Array, FeatureMatrix
from thinkgraph.blocks.values import Panel

PROBABILITY_OFFSETS = (1e-12, 1e-6, 1e-4, 1e-2, 1e-1, 1.0)
MIN_KNOT_DISTANCE = 1e-12


@dataclass(frozen=True, eq=False)
class PostprocessedPredictor(Predictor):
    """Applies `output_map` to the outputs of `predictor`, and is displayed as `predictor` is."""

    predictor: Predictor
    output_map: Predictor

    def predict(self, X: FeatureMatrix) -> Array:
        return self.output_map.predict(self.predictor.predict(X))

    def validate(self) -> None:
        self.predictor.validate()
        self.output_map.validate()

    def summarize(self) -> dict[str, Any]:
        return self.predictor.summarize()

    def build_panels(self) -> list[Panel]:
        return self.predictor.build_panels()


@dataclass(frozen=True, eq=False)
class SigmoidCalibration(Predictor):
    """`softmax(slope * log(p + offset) + biases)`: for two classes, Platt scaling of the logit."""

    offset: float
    slope: float
    biases: Array

    def predict(self, X: FeatureMatrix) -> Array:
        logits = self.slope * np.log(np.maximum(X, 0, dtype=float) + self.offset) + self.biases
        return apply_activation(logits, "softmax")


@dataclass(frozen=True, eq=False)
class IsotonicCalibration(Predictor):
    """A piecewise linear map of each class's probability, after which rows are normalized."""

    knots: tuple[Array, ...]
    values: tuple[Array, ...]

    def predict(self, X: FeatureMatrix) -> Array:
        maps = zip(X.T, self.knots, self.values, strict=True)
        mapped = np.column_stack([np.interp(*arguments) for arguments in maps])
        return np.asarray(mapped / mapped.sum(axis=1, keepdims=True))


def build_exponential_map(shift: float) -> DenseLayers:
    """Return the inverse of `log(y + shift)`, whose result is never negative."""
    identity = np.ones((1, 1))
    return DenseLayers(
        (DenseLayer(identity, np.zeros(1), "exp"), DenseLayer(identity, np.array([-shift]), "relu"))
    )


def fit_sigmoid_calibration(probabilities: Array, y: Array) -> SigmoidCalibration:
    """Return the map of `probabilities` that has the lowest log loss for the class codes `y`.

    The offset is fitted too, since trees and neighbours give probabilities of exactly 0.
    """
    from scipy.optimize import minimize

    class_count = probabilities.shape[1]
    # Platt's smoothed targets keep the slope finite when the classes are separable.
    smoothing = 1 / (np.bincount(y)[y, None] + class_count)
    targets = smoothing + (1 - class_count * smoothing) * (y[:, None] == np.arange(class_count))

    def compute_loss(parameters: Array, logs: Array) -> tuple[float, Array]:
        fitted = apply_activation(parameters[0] * logs + parameters[1:], "softmax")
        residuals = (fitted - targets) / len(y)
        loss = -(targets * np.log(fitted + 1e-300)).sum() / len(y)
        return float(loss), np.append((residuals * logs).sum(), residuals.sum(axis=0))

    candidates, bounds = [], [(1e-3, None), *[(None, None)] * class_count]
    for offset in PROBABILITY_OFFSETS:
        logs = np.log(np.maximum(probabilities, 0) + offset)
        start = np.append(1.0, np.zeros(class_count))
        result = minimize(compute_loss, start, (logs,), jac=True, bounds=bounds, tol=1e-10)
        # An offset is one more parameter, so it must gain two nats over plain Platt scaling.
        loss = result.fun + 2 / len(y) * (offset > PROBABILITY_OFFSETS[0])
        candidates.append((loss, SigmoidCalibration(offset, float(result.x[0]), result.x[1:])))
    return min(candidates, key=lambda candidate: candidate[0])[1]


def fit_isotonic_calibration(probabilities: Array, y: Array) -> IsotonicCalibration:
    """Return the isotonic regression of each class in `y` on its column of `probabilities`.

    No result is nearer to 0 or 1 than the number of rows can justify.
    """
    from scipy.optimize import isotonic_regression

    knots, values, margin = [], [], 0.5 / len(y)
    for code, column in enumerate(probabilities.T):
        rounded = np.round(column / MIN_KNOT_DISTANCE) * MIN_KNOT_DISTANCE
        levels, indices, counts = np.unique(rounded, return_inverse=True, return_counts=True)
        result = isotonic_regression(np.bincount(indices, y == code) / counts, weights=counts)
        ends = np.union1d(result.blocks[:-1], result.blocks[1:] - 1)
        knots.append(levels[ends])
        values.append(result.x[ends].clip(margin, 1 - margin))
    return IsotonicCalibration(tuple(knots), tuple(values))
