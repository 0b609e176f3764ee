"""Scores beside a baseline's, with the predictions that they come from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from thinkgraph.blocks.columns import format_names
from thinkgraph.blocks.models.model import Model
from thinkgraph.blocks.models.problem import choose_positive_class
from thinkgraph.blocks.models.target import format_class_labels
from thinkgraph.blocks.transforms.matrix import Array
from thinkgraph.blocks.validation.metrics import (
    Metrics,
    compute_classification_metrics,
    compute_regression_metrics,
)
from thinkgraph.blocks.values import Panel, Value

MIN_FOLD_ROWS = 10
POSITIVE_CLASS_METRICS = ("f1", "precision", "recall", "average_precision")


class FoldPredictions(NamedTuple):
    """One model's outputs for some rows, with a column for each class of the whole problem."""

    y: Array
    outputs: Array
    baseline_outputs: Array
    decisions: Array | None = None
    """The predicted class codes, which follow the model's threshold. None in a regression."""


@dataclass(frozen=True, eq=False)
class Scores(Value):
    """`scores.metrics["accuracy"]` is a mean over folds, and `spread` its standard deviation."""

    port = "scores"

    learner: str
    target: str
    classes: tuple[Any, ...]
    positive: int | None
    """The index of the class that `POSITIVE_CLASS_METRICS` are for, unless they are averages."""
    method: str
    metrics: Metrics
    baseline: Metrics
    spread: Metrics
    y: Array
    outputs: Array
    on_training_rows: bool = False
    validation: str = ""
    """One sentence on how rows were assigned to training and testing, and why."""
    predictive_columns: tuple[str, ...] = ()
    """Columns that alone predict the target almost perfectly, and so may leak it."""
    decisions: Array | None = None
    """The predicted class code of each row."""

    @property
    def main_metric(self) -> str:
        """The metric of the headline and of rankings."""
        return "accuracy" if self.classes else "r2"

    def summary(self) -> dict[str, Any]:
        optional = {
            "spread": self.spread,
            "validation": self.validation,
            "positive_class": self.positive is not None
            and format_class_labels(self.classes)[self.positive],
            "predictive_columns": list(self.predictive_columns),
        }
        return {
            **self.metrics,
            "baseline": self.baseline,
            "task": "classification" if self.classes else "regression",
            "rows": len(self.y),
            "on_training_rows": self.on_training_rows,
            **{key: value for key, value in optional.items() if value},
        }

    def headline(self) -> str:
        name = self.main_metric if self.metrics[self.main_metric] is not None else "rmse"
        baseline = f"baseline {_format_metric(self.baseline[name])}"
        fold_description = "on training rows" if self.on_training_rows else baseline
        return (
            f"{name.replace('r2', 'R²')} {_format_metric(self.metrics[name])} ({fold_description})"
        )

    def panels(self) -> list[Panel]:
        columns = {
            "model" if self.learner == "baseline" else self.learner: self.metrics,
            "± over folds": self.spread,
            "baseline": self.baseline,
        }
        columns = {title: values for title, values in columns.items() if values}
        rows = [
            [self._format_label(name), *(_round_metric(each[name]) for each in columns.values())]
            for name in self.metrics
        ]
        title = f"{self.target}: {self.method}"
        return [{"kind": "grid", "title": title, "columns": ["metric", *columns], "rows": rows}]

    def _format_label(self, metric: str) -> str:
        if metric in POSITIVE_CLASS_METRICS and self.positive is not None:
            return f"{metric} (of {format_class_labels(self.classes)[self.positive]})"
        return metric


def describe_predictive_columns(names: Sequence[str], target: str) -> str:
    """Return the warning that each of the columns `names` alone predicts `target`."""
    subject = format_names(names) if len(names) == 1 else f"Each of {format_names(names)}"
    return (
        f'{subject} alone predicts "{target}" almost perfectly. If a column is not known until '
        "the target is, add it to ignore."
    )


def align_predictions(
    model: Model, outputs: Array, y: Array, classes: Sequence[Any]
) -> FoldPredictions:
    """Return the `outputs` of `model` with a column for each of `classes`, which it may lack."""
    baseline = np.broadcast_to(model.baseline_prediction, outputs.shape)
    if not classes:
        return FoldPredictions(y, outputs, baseline)
    codes = np.array([classes.index(each) for each in model.classes])
    decisions = codes[model.decide_classes(outputs)]
    if tuple(classes) == model.classes:
        return FoldPredictions(y, outputs, baseline, decisions)
    aligned = np.zeros((2, len(y), len(classes)))
    aligned[:, :, codes] = [outputs, baseline]
    return FoldPredictions(y, aligned[0], aligned[1], decisions)


def pool_predictions(folds: Sequence[FoldPredictions]) -> FoldPredictions:
    """Return the rows of all `folds`, in order."""
    fields: list[Any] = [
        None if arrays[0] is None else np.concatenate(arrays) for arrays in zip(*folds, strict=True)
    ]
    return FoldPredictions(*fields)


def compute_scores(
    folds: Sequence[FoldPredictions],
    learner: str,
    target: str,
    classes: tuple[Any, ...],
    method: str,
    positive_class: Any = None,
) -> Scores:
    """Return the metrics of the model and of the baseline, averaged over `folds`.

    Folds are pooled if one has fewer than `MIN_FOLD_ROWS` rows. `positive_class` is one of
    `classes`, or None for the default. The other arguments become the fields of the same names.
    """
    pooled = pool_predictions(folds)
    if min(len(fold.y) for fold in folds) < MIN_FOLD_ROWS:
        folds = [pooled]
    positive = choose_positive_class(classes, pooled.baseline_outputs[0])
    if positive_class is not None:
        positive = classes.index(positive_class)

    def compute_metrics(y: Array, outputs: Array, decisions: Array | None = None) -> Metrics:
        if classes:
            return compute_classification_metrics(y, outputs, positive, decisions)
        return compute_regression_metrics(y, outputs[:, 0])

    metrics, spread = _average_metrics(
        [compute_metrics(f.y, f.outputs, f.decisions) for f in folds]
    )
    baseline, _ = _average_metrics([compute_metrics(f.y, f.baseline_outputs) for f in folds])
    return Scores(
        learner,
        target,
        classes,
        positive,
        method,
        metrics,
        baseline,
        spread if len(folds) > 1 else {},
        pooled.y,
        pooled.outputs,
        decisions=pooled.decisions,
    )


def _average_metrics(folds: Sequence[Metrics]) -> tuple[Metrics, Metrics]:
    """Return each metric's mean and standard deviation over the folds that define it."""
    values = {name: [v for fold in folds if (v := fold[name]) is not None] for name in folds[0]}
    means: Metrics = {name: float(np.mean(v)) if v else None for name, v in values.items()}
    return means, {name: float(np.std(v)) if v else None for name, v in values.items()}


def _round_metric(value: float | None) -> float | None:
    if value is None:
        return None
    return round(value, 4) + 0.0 if abs(value) >= 1e-3 else float(f"{value:.2g}")


def _format_metric(value: float | None) -> str:
    return "undefined" if value is None else f"{round(value, 3) + 0.0:,.3f}"
