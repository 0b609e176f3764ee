"""Learners that weight classes for another learner, calibrate it, or choose its threshold."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from thinkgraph.blocks.context import note, spread
from thinkgraph.blocks.decisions.predictors import (
    PostprocessedPredictor,
    fit_isotonic_calibration,
    fit_sigmoid_calibration,
)
from thinkgraph.blocks.errors import BlockError
from thinkgraph.blocks.learners.base import Learner
from thinkgraph.blocks.models.model import Model
from thinkgraph.blocks.models.problem import Problem, TrainFunction, WrapperLearner, find_class
from thinkgraph.blocks.transforms.matrix import Array
from thinkgraph.blocks.validation.cross_validation import build_folds, predict_fold

CalibrationMethod = Literal["sigmoid", "isotonic"]
ThresholdMetric = Literal["f1", "balanced_accuracy", "accuracy", "precision", "recall"]


@dataclass(frozen=True, kw_only=True)
class WeightedLearner(WrapperLearner):
    """The fields are the params of the `weight_class` block."""

    name = "weighted"

    class_name: str
    weight: float

    def train_model(self, problem: Problem, train: TrainFunction) -> Model:
        weights = np.ones(len(problem.classes))
        weights[find_class(problem.classes, self.class_name, "class_name")] = self.weight
        if problem.class_weights is not None:
            weights *= problem.class_weights
        return train(replace(problem, class_weights=weights), self.learner)


@dataclass(frozen=True, kw_only=True)
class CalibratedLearner(WrapperLearner):
    """The fields are the params of the `calibrate` block."""

    name = "calibrated"

    method: CalibrationMethod
    folds: int
    seed: int

    def train_model(self, problem: Problem, train: TrainFunction) -> Model:
        model = train(problem, learner := self.learner.resolve_hyperparameters(problem))
        if len(model.classes) < 2:
            return model
        probabilities, y = _predict_inner_folds(problem, learner, self.folds, self.seed)
        codes = np.array([problem.classes.index(label) for label in model.classes])
        fit = fit_sigmoid_calibration if self.method == "sigmoid" else fit_isotonic_calibration
        calibration = fit(probabilities[:, codes], np.searchsorted(codes, y))
        return replace(model, predictor=PostprocessedPredictor(model.predictor, calibration))


@dataclass(frozen=True, kw_only=True)
class ThresholdLearner(WrapperLearner):
    """The fields are the params of the `choose_threshold` block."""

    name = "thresholded"

    metric: ThresholdMetric
    minimum: float
    false_positive_cost: float | None
    false_negative_cost: float | None
    positive_class: str | None
    folds: int
    seed: int

    def get_settings(self) -> dict[str, Any]:
        settings = {
            key: value for key, value in super().get_settings().items() if value is not None
        }
        if (self.false_positive_cost, self.false_negative_cost) != (None, None):
            settings["metric"] = "cost"
        if settings["metric"] not in ("precision", "recall"):
            del settings["minimum"]
        return settings

    def list_positive_classes(self) -> list[str | None]:
        return [self.positive_class, *super().list_positive_classes()]

    def train_model(self, problem: Problem, train: TrainFunction) -> Model:
        if len(problem.classes) != 2:
            raise BlockError(
                f'choose_threshold needs two classes, but "{problem.pipeline.target}" has '
                f"{len(problem.classes)}. Compute a two-valued target with a formula."
            )
        model = train(problem, learner := self.learner.resolve_hyperparameters(problem))
        if len(model.classes) < 2:
            return model
        probabilities, y = _predict_inner_folds(problem, learner, self.folds, self.seed)
        positive = problem.classes.index(problem.positive_class)
        if len(np.unique(y)) < 2:
            note("The test rows of the inner folds are of one class, so the threshold is 0.5.")
            return replace(model, threshold=0.5)
        threshold = self._select_threshold(probabilities[:, positive], y == positive)
        return replace(model, threshold=threshold)

    def _select_threshold(self, probabilities: Array, is_positive: Array) -> float:
        """Try 0, each midpoint between distinct `probabilities`, and one above them all."""
        levels, indices = np.unique(probabilities, return_inverse=True)
        top = max((levels[-1] + 1) / 2, np.nextafter(levels[-1], 2))
        midpoints = np.maximum((levels[:-1] + levels[1:]) / 2, np.nextafter(levels[:-1], 2))
        thresholds = np.concatenate([[0], midpoints, [top]])
        true_positives, false_positives = (
            np.append(np.bincount(indices, mask)[::-1].cumsum()[::-1], 0)
            for mask in (is_positive, ~is_positive)
        )
        gains = self._compute_gains(true_positives, false_positives)
        best = np.flatnonzero(gains == gains.max())
        return float(thresholds[best[len(best) // 2]])

    def _compute_gains(self, true_positives: Array, false_positives: Array) -> Array:
        """Return the objective at each threshold. The first predicts every row as positive."""
        positive_count, negative_count = true_positives[0], false_positives[0]
        costs = (self.false_positive_cost, self.false_negative_cost)
        predicted_counts, recalls = (
            true_positives + false_positives,
            true_positives / positive_count,
        )
        precisions = true_positives / np.maximum(predicted_counts, 1)
        gains: Array
        if costs != (None, None) or self.metric == "accuracy":
            positive_cost, negative_cost = (1.0 if cost is None else cost for cost in costs)
            gains = negative_cost * true_positives - positive_cost * false_positives
        elif self.metric == "f1":
            gains = true_positives / (predicted_counts + positive_count)
        elif self.metric == "balanced_accuracy":
            gains = recalls - false_positives / negative_count
        elif self.metric == "recall":
            gains = np.where(recalls >= self.minimum, precisions, -1)
        else:
            if precisions.max() < self.minimum:
                note(f"No threshold reaches a precision of {self.minimum:g}: took the nearest.")
            is_reached = precisions >= min(self.minimum, precisions.max())
            gains = np.where(is_reached, true_positives + precisions / 2, -1)
        return gains


def _predict_inner_folds(
    problem: Problem, learner: Learner, fold_count: int, seed: int
) -> tuple[Array, Array]:
    """Return out-of-fold probabilities and their class codes. Each fold refits every step."""
    # As with detected groups or times, too few of them give fewer folds.
    folds = build_folds(replace(problem, is_detected=True), min(fold_count, len(problem.y)), seed)
    results = spread(partial(predict_fold, problem), [(learner, fold) for fold in folds])
    return np.vstack([each.outputs for each in results]), np.hstack([each.y for each in results])
