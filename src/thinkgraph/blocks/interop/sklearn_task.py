"""Whether a learner that supports both tasks is a classifier or a regressor to scikit-learn.

scikit-learn chooses folds and validates ensemble members by an estimator's type before it passes
`y` to any of its methods. Neither constant answer works: a classifier gets stratified folds, which
fail on prices, and a regressor gets consecutive folds, which ruin scores on rows sorted by class.
So the type is read from the arguments of the scikit-learn call that is in progress.
"""

import re
from traceback import walk_stack
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import ClassifierMixin, RegressorMixin

from thinkgraph.blocks.interop.frames import convert_array
from thinkgraph.blocks.learners.base import Task
from thinkgraph.blocks.models.target import infer_task

MAX_INTEGER_CLASSES = 20
_METRIC_PATTERNS: dict[Task, str] = {
    "classification": r"accuracy|roc_auc|\bf1|precision|recall|log_loss|brier|jaccard|matthews",
    "regression": r"\br2|(squared|absolute|max)_\w*error|_deviance|explained_variance",
}


def choose_task(target: pl.Series, hint: Task | None) -> Task:
    """Return the task for `target`. Whole numbers suit both tasks, so `hint` decides for them.

    With no `hint` it is the task of `train`, except that a few recurring integers are classes
    even if they do not start at 0.
    """
    if not (target.dtype.is_numeric() and (target == target.round()).all()):
        return infer_task(target)
    are_labels = target.n_unique() <= min(MAX_INTEGER_CLASSES, len(target) / 2)
    return hint or ("classification" if are_labels else infer_task(target))


def find_caller_task() -> Task | None:
    """Return the task of the scikit-learn calls on the stack, or None if they do not reveal one.

    The innermost `y` decides, with the innermost meta-estimator or `scoring` as the hint.
    """
    target, hint = None, None
    for frame, _ in walk_stack(None):
        if not frame.f_globals.get("__name__", "").startswith("sklearn."):
            continue
        variables = frame.f_locals
        if target is None:
            values = np.asarray(variables.get("y"))
            if values.ndim and values.size == len(values):
                target = convert_array("y", values.ravel())
        # With `n_jobs`, another thread clones for `cross_validate`, and sees only its `scorers`.
        scoring = variables.get("scoring", variables.get("scorers"))
        hint = hint or _get_declared_task(variables.get("self"), scoring)
    return hint if target is None else choose_task(target, hint)


def _get_declared_task(meta_estimator: Any, scoring: Any) -> Task | None:
    if isinstance(meta_estimator, ClassifierMixin | RegressorMixin):
        return "classification" if isinstance(meta_estimator, ClassifierMixin) else "regression"
    scoring = getattr(meta_estimator, "scoring", scoring)
    names = repr(getattr(scoring, "_scorers", scoring))
    tasks = (task for task, pattern in _METRIC_PATTERNS.items() if re.search(pattern, names))
    return next(tasks, None)
