"""Classification and regression metrics."""

import numpy as np

from thinkgraph.blocks.transforms.matrix import Array

Metrics = dict[str, float | None]
"""None where a metric is not defined, as AUC is for rows of one class."""


def compute_classification_metrics(
    y: Array, probabilities: Array, positive: int | None, decisions: Array | None = None
) -> Metrics:
    """Return the metrics of `probabilities` for the class codes `y`.

    Args:
        y: The actual class codes.
        probabilities: A column for each class.
        positive: The class that F1, precision, recall, AUC and average precision are for. None
            gives macro averages.
        decisions: The predicted class codes, if they are not the most probable ones.
    """
    counts = compute_confusion_matrix(y, probabilities, decisions)
    correct, actual, predicted = counts.diagonal(), counts.sum(axis=1), counts.sum(axis=0)
    present = np.flatnonzero(actual)
    averaged = np.flatnonzero(actual + predicted) if positive is None else np.array([positive])
    ranked = np.intersect1d(present, averaged) if len(present) > 1 else ()
    areas = [_compute_areas(y == code, probabilities[:, code]) for code in ranked]
    auc, average_precision = np.mean(areas, axis=0).tolist() if areas else (None, None)
    likelihoods = probabilities[np.arange(len(y)), y].astype(float).clip(np.finfo(float).eps, 1)
    return {
        "accuracy": float(correct.sum() / len(y)),
        "f1": float((2 * correct / np.maximum(actual + predicted, 1))[averaged].mean()),
        "auc": auc,
        "balanced_accuracy": float((correct[present] / actual[present]).mean()),
        "precision": float((correct / np.maximum(predicted, 1))[averaged].mean()),
        "recall": float((correct / np.maximum(actual, 1))[averaged].mean()),
        "average_precision": average_precision,
        "log_loss": float(-np.log(likelihoods).mean()) + 0.0,
    }


def compute_regression_metrics(y: Array, predicted: Array) -> Metrics:
    """Return R², RMSE and MAE of `predicted` against `y`."""
    errors = predicted - y
    squared = float(np.mean(errors**2))
    return {
        "r2": 1 - squared / float(y.var()) if np.ptp(y) else None,
        "rmse": squared**0.5,
        "mae": float(np.abs(errors).mean()),
    }


def compute_confusion_matrix(
    y: Array, probabilities: Array, decisions: Array | None = None
) -> Array:
    """Return row counts by class `y` (rows) and by `decisions` or the most probable class."""
    classes = probabilities.shape[1]
    decisions = probabilities.argmax(axis=1) if decisions is None else decisions
    cells = np.bincount(y * classes + decisions, minlength=classes**2)
    return cells.reshape(classes, classes)


def _compute_areas(positive: Array, score: Array) -> tuple[float, float]:
    """Return AUC, in which tied pairs count half, and the mean precision at each positive row."""
    negatives, positives = np.sort(score[~positive]), np.sort(score[positive])
    below, not_above = (np.searchsorted(negatives, positives, side) for side in ("left", "right"))
    true_positives = len(positives) - np.searchsorted(positives, positives)
    precisions = true_positives / (true_positives + len(negatives) - below)
    auc = (below.sum() + not_above.sum()) / (2 * len(negatives) * len(positives))
    return float(auc), float(precisions.mean())
