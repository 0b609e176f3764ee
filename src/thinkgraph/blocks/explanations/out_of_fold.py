"""Each raw row beside the prediction of a model that was not trained on it."""

from functools import partial

import numpy as np
import polars as pl

from thinkgraph.blocks.context import note, spread
from thinkgraph.blocks.explanations.contributions import prepend_columns
from thinkgraph.blocks.learners.base import Learner
from thinkgraph.blocks.models.prediction import MAX_PROBABILITY_COLUMNS
from thinkgraph.blocks.models.problem import Problem
from thinkgraph.blocks.models.target import format_class_labels
from thinkgraph.blocks.table import Table
from thinkgraph.blocks.validation.cross_validation import (
    build_folds,
    predict_fold,
    report_validation,
)
from thinkgraph.blocks.validation.scores import pool_predictions
from thinkgraph.table_io.messages import format_count


def predict_out_of_fold(problem: Problem, learner: Learner, fold_count: int, seed: int) -> Table:
    """Return the raw rows of `problem`, after their predictions, errors and fold numbers.

    Raises:
        BlockError: If the rows cannot make the folds, or a feature cannot be used.
    """
    folds = build_folds(problem, fold_count, seed)
    report_validation(problem, len(folds))
    jobs = [(learner, fold) for fold in folds]
    y, outputs, _, decisions = pool_predictions(spread(partial(predict_fold, problem), jobs))
    if decisions is None:
        columns = [pl.Series("prediction", outputs[:, 0]), pl.Series("error", y - outputs[:, 0])]
    else:
        dtype = pl.Categorical if isinstance(problem.classes[0], str) else None
        columns = [
            pl.Series("prediction", problem.classes, dtype).gather(decisions),
            pl.Series("is_correct", decisions == y),
            pl.Series("error", 1 - outputs[np.arange(len(y)), y]),
        ]
        if len(problem.classes) <= MAX_PROBABILITY_COLUMNS:
            names = [f"probability_{label}" for label in format_class_labels(problem.classes)]
            columns += map(pl.Series, names, outputs.T, strict=True)
    numbers = np.repeat(np.arange(len(folds)) + 1, [len(fold.test) for fold in folds])
    columns.append(pl.Series("fold", numbers))

    indices = np.full(len(problem.y), -1)
    indices[np.concatenate([fold.test for fold in folds])] = np.arange(len(y))
    raw, target = problem.raw, problem.pipeline.target
    if problem.pipeline.target_plan.steps:
        raw = raw.with_columns(problem.pipeline.target_plan.compute_columns(raw)[target])
    if problem.is_testable is not None:
        raw, indices = raw.filter(problem.is_testable), indices[problem.is_testable]
    if untested_count := int((indices < 0).sum()):
        note(f"No fold tests {format_count(untested_count, 'row')}, whose prediction is missing.")
    positions = pl.Series(indices).replace(-1, None)
    frame = prepend_columns([column.gather(positions) for column in columns], raw)
    return Table(frame, problem.rules)
