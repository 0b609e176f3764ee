"""Nearest neighbours."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from thinkgraph.blocks.context import progress
from thinkgraph.blocks.learners.base import Learner, Predictor, SearchRange, TrainingData
from thinkgraph.blocks.transforms.matrix import Array, FeatureMatrix


@dataclass(frozen=True, eq=False)
class NeighboursPredictor(Predictor):
    """The weighted mean of the targets of the nearest training rows."""

    points: FeatureMatrix
    targets: Array
    """One-hot classes, or one column of values."""
    weights: Array
    neighbour_count: int

    def predict(self, X: FeatureMatrix) -> Array:
        from sklearn.neighbors import NearestNeighbors

        index = NearestNeighbors(n_neighbors=self.neighbour_count).fit(self.points)
        outputs, batch_size = [], max(256, 10**9 // len(self.targets))
        for start in range(0, X.shape[0], batch_size):
            progress(start / X.shape[0])
            nearest = index.kneighbors(X[start : start + batch_size], return_distance=False)
            weights = self.weights[nearest, None]
            outputs.append((self.targets[nearest] * weights).sum(axis=1) / weights.sum(axis=1))
        return np.vstack(outputs)


@dataclass(frozen=True, kw_only=True)
class NeighboursLearner(Learner):
    name = "nearest neighbours"
    search_ranges: ClassVar = {"neighbours": SearchRange(1, 100)}

    neighbours: int | None = None

    def fit(self, data: TrainingData) -> NeighboursPredictor:
        X, y, class_count, weights, *_ = data
        neighbour_count = self.neighbours or max(1, min(round(len(y) ** 0.4), len(y) // 10, 50))
        return NeighboursPredictor(
            X,
            np.eye(class_count, dtype=np.uint8)[y] if class_count else y[:, None],
            np.ones(len(y)) if weights is None else weights,
            min(neighbour_count, len(y)),
        )
