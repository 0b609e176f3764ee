"""A learner as a scikit-learn estimator."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self, get_args

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, RegressorTags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, column_or_1d

from thinkgraph.blocks.catalog import decisions, layers, learners
from thinkgraph.blocks.catalog.scoring import train, tune
from thinkgraph.blocks.columns import make_unique_name
from thinkgraph.blocks.context import collect_notes
from thinkgraph.blocks.decisions.wrappers import (
    CalibratedLearner,
    ThresholdLearner,
    WeightedLearner,
)
from thinkgraph.blocks.errors import BlockError
from thinkgraph.blocks.interop.frames import convert_array, convert_features, is_frame
from thinkgraph.blocks.interop.sklearn_task import choose_task, find_caller_task
from thinkgraph.blocks.learners.base import BaselineLearner, Learner, Task
from thinkgraph.blocks.learners.sequential.learner import SequentialLearner
from thinkgraph.blocks.models.model import Model
from thinkgraph.blocks.models.problem import Problem, TaskChoice, TrainFunction, WrapperLearner
from thinkgraph.blocks.models.target import get_labelled_mask
from thinkgraph.blocks.params import Param
from thinkgraph.blocks.table import Table
from thinkgraph.blocks.transforms.matrix import Array
from thinkgraph.blocks.validation.tuning import TunedLearner

_BLOCKS_BY_LEARNER_TYPE: dict[type, list[Any]] = {
    **{type(each()): [each] for each in vars(learners).values() if hasattr(each, "block")},
    WeightedLearner: [decisions.weight_class],
    CalibratedLearner: [decisions.calibrate],
    ThresholdLearner: [decisions.choose_threshold],
    TunedLearner: [tune],
    SequentialLearner: [layers.sequential, layers.sgd_optimizer],
}


@dataclass(frozen=True, kw_only=True)
class RowWeightedLearner(WrapperLearner):
    """Trains `learner` with one of the positive `weights` for each row."""

    name = "row-weighted"

    weights: Array

    def get_task(self) -> Task | None:
        return self.learner.get_task()

    def get_settings(self) -> dict[str, Any]:
        return {}

    def train_model(self, problem: Problem, train: TrainFunction) -> Model:
        # Penalties and minimum leaf sizes assume a mean weight of 1.
        return train(replace(problem, row_weights=self.weights / self.weights.mean()), self.learner)


class LearnerEstimator(BaseEstimator):  # type: ignore[misc]
    """Trains `learner` on raw frames. The params of its block are parameters of this too.

    Args:
        learner: The learner.
        task: "auto" is the learner's only task, or else is chosen from `y`. For whole numbers,
            an enclosing meta-estimator or `scoring` decides first.

    Attributes:
        model_: The trained `Model`.
        classes_: In a classification, the labels of the columns of `predict_proba`.
    """

    _task_hint: Task | None = None
    """The task of the call that made this clone, whose `fit` may run in another process."""

    def __init__(self, learner: Learner, task: TaskChoice = "auto") -> None:
        if task not in get_args(TaskChoice):
            raise ValueError(f'"task" must be one of {get_args(TaskChoice)}, not {task!r}.')
        self.learner = learner
        self.task = task

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return `learner` and `task` and, if `deep`, the learner's hyperparameters."""
        hyperparameters = _list_hyperparameters(self.learner) if deep else {}
        return {**hyperparameters, "learner": self.learner, "task": self.task}

    def set_params(self, **params: Any) -> Self:
        """Set any of the parameters that `get_params` lists, and return the estimator.

        Raises:
            ValueError: A name is unknown, or the block refuses a value. Nothing is set then.
        """
        updated = type(self)(params.pop("learner", self.learner), params.pop("task", self.task))
        # A wrapped learner is replaced before its own params are.
        for name, value in sorted(params.items()):
            if name not in (valid := _list_hyperparameters(updated.learner)):
                raise ValueError(
                    f"Invalid parameter {name!r} for {updated.learner.headline()}. "
                    f"Valid parameters are: {', '.join(sorted(valid))}."
                )
            updated.learner = _replace_hyperparameter(updated.learner, name, value)
        self.learner, self.task = updated.learner, updated.task
        return self

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on the frame or array `X` and the targets `y`, as the `train` block does.

        Only the ratios of `sample_weight` matter. Rows with a weight of 0 are left out.

        Raises:
            ValueError: `X` and `y` have different lengths, or `sample_weight` cannot be used.
            BlockError: As for `train`.
        """
        frame, labels = convert_features(X), column_or_1d(np.asarray(y), warn=True)
        if frame.height != len(labels):
            raise ValueError(f"X has {frame.height:,} rows, but y has {len(labels):,}.")
        target = convert_array(make_unique_name("target", frame.columns), labels)
        task = self._get_declared_task() or choose_task(target, self._find_task())
        self.__dict__.pop("_task_hint", None)
        rows, learner = frame.with_columns(target), self.learner
        if sample_weight is not None:
            weights = _validate_weights(sample_weight, frame.height, learner)
            is_used = (weights > 0) & get_labelled_mask(target).to_numpy()
            rows = rows.filter(is_used)
            learner = RowWeightedLearner(learner=learner, weights=weights[is_used])
        self.model_ = train(Table(rows), learner, target.name, task=task)
        self.n_features_in_, self._column_names = frame.width, frame.columns
        self.__dict__.pop("feature_names_in_", None)
        if is_frame(X) or (isinstance(X, list) and isinstance(X[0], dict)):
            self.feature_names_in_ = np.array(frame.columns, object)
        self.__dict__.pop("classes_", None)
        if self.model_.classes:
            self.classes_ = np.array(self.model_.classes, labels.dtype)
        return self

    def predict(self, X: Any) -> Array:
        """Return the class or the value of each row of `X`."""
        frame = self._read_features(X)
        with collect_notes(propagate=False):
            predictions = self.model_.predict(frame, check_inputs=False)
        return predictions.astype(self.classes_.dtype) if self.model_.classes else predictions

    @available_if(lambda self: self._is_classifier())  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Array:
        """Return the probability of each of `classes_`, for each row of `X`."""
        frame = self._read_features(X)
        with collect_notes(propagate=False):
            return self.model_.predict_proba(frame, check_inputs=False)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy, or R² in a regression, of the predictions for `X`."""
        metric = accuracy_score if self._is_classifier() else r2_score
        return float(metric(y, self.predict(X), sample_weight=sample_weight))

    def __sklearn_clone__(self) -> Self:
        estimator: Self = super().__sklearn_clone__()
        if task := self._find_task():
            estimator._task_hint = task
        return estimator

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        if self._is_classifier():
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        else:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        return tags

    def _get_declared_task(self) -> Task | None:
        return self.learner.get_task() if self.task == "auto" else self.task

    def _find_task(self) -> Task | None:
        return None if self._get_declared_task() else self._task_hint or find_caller_task()

    def _is_classifier(self) -> bool:
        """With an unknown task it is one, so that rows sorted by class get stratified folds."""
        if hasattr(self, "model_"):
            return bool(self.model_.classes)
        return (self._get_declared_task() or self._find_task()) != "regression"

    def _read_features(self, X: Any) -> pl.DataFrame:
        check_is_fitted(self, "model_")
        frame = convert_features(X, self._column_names)
        if not hasattr(self, "feature_names_in_") and frame.width == self.n_features_in_:
            frame.columns = self._column_names
        return frame


def _validate_weights(sample_weight: Any, row_count: int, learner: Learner) -> Array:
    """Return the weights as an array. A learner that would ignore them is a ValueError too."""
    inner = learner
    while isinstance(inner, WeightedLearner):
        inner = inner.learner
    if isinstance(inner, WrapperLearner | TunedLearner | BaselineLearner):
        raise ValueError(f"{learner.headline()} does not support sample_weight.")
    weights = np.asarray(sample_weight, float)
    if weights.shape != (row_count,):
        raise ValueError(f"sample_weight has the shape {weights.shape}, not ({row_count},).")
    if not (0 < weights.sum() < np.inf and weights.min() >= 0):
        raise ValueError("sample_weight must be finite and at least 0, and not all 0.")
    return weights


def _get_block_params(learner: Learner) -> dict[str, Param | None]:
    """The public fields, each with its block's param, or None for a learner or a user's field."""
    names = [field.name for field in fields(learner) if field.compare]
    if type(learner) not in _BLOCKS_BY_LEARNER_TYPE:
        return dict.fromkeys(names)
    functions = _BLOCKS_BY_LEARNER_TYPE[type(learner)]
    params = {name: param for each in functions for name, param in each.block.params.items()}
    return {name: params.get(name) for name in names if name in params or name == "learner"}


def _list_hyperparameters(learner: Learner) -> dict[str, Any]:
    """Those of a wrapped learner are prefixed with its field's name and "__"."""
    values = {}
    for field_name in _get_block_params(learner):
        value = values[field_name] = getattr(learner, field_name)
        if isinstance(value, Learner):
            nested = _list_hyperparameters(value).items()
            values |= {f"{field_name}__{name}": each for name, each in nested}
    return values


def _replace_hyperparameter(learner: Learner, name: str, value: Any) -> Learner:
    field_name, _, nested_name = name.partition("__")
    if nested_name:
        value = _replace_hyperparameter(getattr(learner, field_name), nested_name, value)
    elif param := _get_block_params(learner)[field_name]:
        try:
            value = param.validate_value(_convert_numpy_value(value))
        except BlockError as error:
            raise ValueError(f"{learner.headline()}: {error}") from None
    return replace(learner, **{field_name: value})


def _convert_numpy_value(value: Any) -> Any:
    if isinstance(value, list | tuple | np.ndarray):
        return tuple(map(_convert_numpy_value, value))
    return value.item() if isinstance(value, np.generic) else value
