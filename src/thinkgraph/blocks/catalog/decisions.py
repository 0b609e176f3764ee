"""Blocks that turn a classifier's probabilities into decisions."""

from collections.abc import Sequence
from typing import Annotated

from thinkgraph.blocks.catalog.scoring import Folds
from thinkgraph.blocks.chart import Chart
from thinkgraph.blocks.decisions.wrappers import (
    CalibratedLearner,
    CalibrationMethod,
    ThresholdLearner,
    ThresholdMetric,
    WeightedLearner,
)
from thinkgraph.blocks.errors import BlockError
from thinkgraph.blocks.learners.base import Learner
from thinkgraph.blocks.models.problem import WrapperLearner
from thinkgraph.blocks.params import Range, Seed
from thinkgraph.blocks.spec import block
from thinkgraph.blocks.validation.curves import build_reliability_chart
from thinkgraph.blocks.validation.scores import Scores

Cost = Annotated[float, Range(0)] | None


@block(group="Scoring")
def weight_class(
    learner: Learner, class_name: str, weight: Annotated[float, Range(1e-6, 1e6)] = 2.0
) -> Learner:
    """Let each training row of one class count as several. Chain blocks for more classes.

    Args:
        class_name: A value of the target.
        weight: The weight of its rows. Other rows have the weight 1.
    """
    _require_classifier(learner)
    return WeightedLearner(learner=learner, class_name=class_name, weight=weight)


@block(group="Scoring")
def calibrate(
    learner: Learner, method: CalibrationMethod = "sigmoid", folds: Folds = 5, seed: Seed = 0
) -> Learner:
    """Correct a classifier's probabilities, so that 0.8 comes true in 80% of rows.

    The correction is fitted on out-of-fold predictions for the training rows.

    Args:
        method: "sigmoid" suits any number of rows. "isotonic" corrects any monotonic distortion,
            and needs a thousand rows or more.
        folds: The number of inner folds.
        seed: The seed of their shuffle.
    """
    _require_classifier(learner)
    inner = learner
    while isinstance(inner, WrapperLearner):
        if isinstance(inner, ThresholdLearner):
            raise BlockError(
                "calibration would invalidate the threshold. Wire calibrate before "
                "choose_threshold."
            )
        inner = inner.learner
    return CalibratedLearner(learner=learner, method=method, folds=folds, seed=seed)


@block(group="Scoring")
def choose_threshold(
    learner: Learner,
    metric: ThresholdMetric = "f1",
    false_positive_cost: Cost = None,
    false_negative_cost: Cost = None,
    minimum: Annotated[float, Range(0, 1)] = 0.9,
    positive_class: str | None = None,
    folds: Folds = 5,
    seed: Seed = 0,
) -> Learner:
    """Choose the probability from which a row is predicted as the positive one of two classes.

    It is chosen on out-of-fold predictions for the training rows, and stored in the model.

    Args:
        metric: What to maximize. "precision" and "recall" instead reach `minimum`, with as much
            of the other as possible.
        false_positive_cost: The cost of predicting a negative row as positive. If either cost is
            set, the total cost is minimized in place of `metric`, and an unset cost is 1.
        false_negative_cost: The cost of predicting a positive row as negative.
        minimum: The precision or recall to reach.
        positive_class: The class to detect. By default that of the block that trains the learner.
        folds: The number of inner folds.
        seed: The seed of their shuffle.
    """
    _require_classifier(learner)
    if false_positive_cost == false_negative_cost == 0:
        raise BlockError('"false_positive_cost" and "false_negative_cost" cannot both be 0.')
    return ThresholdLearner(
        learner=learner,
        metric=metric,
        minimum=minimum,
        false_positive_cost=false_positive_cost,
        false_negative_cost=false_negative_cost,
        positive_class=positive_class,
        folds=folds,
        seed=seed,
    )


@block(group="Scoring", title="Reliability plot")
def reliability(scores: Sequence[Scores], bins: Annotated[int, Range(2, 100)] = 10) -> Chart:
    """Observed frequency against predicted probability. A calibrated model is on the diagonal.

    Args:
        scores: The scores of one or more classifiers.
        bins: The number of equally wide ranges of probability.
    """
    return build_reliability_chart([scores] if isinstance(scores, Scores) else scores, bins)


def _require_classifier(learner: Learner) -> None:
    if learner.get_task() == "regression":
        raise BlockError(f"{learner.headline()} does only regression, so it has no classes.")
