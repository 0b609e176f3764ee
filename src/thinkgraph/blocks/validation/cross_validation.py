"""Cross-validation: every step and the learner are fitted again for each fold."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import batched

import numpy as np

from thinkgraph.blocks.columns import format_names
from thinkgraph.blocks.context import note, spread
from thinkgraph.blocks.errors import BlockError
from thinkgraph.blocks.learners.base import Learner
from thinkgraph.blocks.models.problem import PreparedFeatures, Problem
from thinkgraph.blocks.models.target import format_class_labels
from thinkgraph.blocks.validation.folds import (
    Fold,
    assign_partitions,
    build_time_folds,
    drop_latest_times,
)
from thinkgraph.blocks.validation.scores import (
    FoldPredictions,
    Scores,
    align_predictions,
    compute_scores,
    describe_predictive_columns,
)


def build_folds(problem: Problem, count: int, seed: int) -> list[Fold]:
    """Return `count` folds that respect the problem's groups and times, and stratify its classes.

    There are fewer folds if detected groups or times allow no more.

    Raises:
        BlockError: If there are too few rows, or too few of the groups or times that a user set.
    """
    row_count, groups, times = len(problem.y), problem.groups, problem.times
    if row_count < count:
        raise BlockError(
            f'{row_count} rows with a target cannot make {count} folds. Lower "folds".'
        )
    if problem.is_detected:
        if times is not None and (time_count := len(np.unique(times))) <= count:
            count, times = (time_count - 1, times) if time_count > 2 else (count, None)
        if groups is not None:
            count = max(2, min(count, int(np.count_nonzero(np.bincount(groups)))))
    if times is not None:
        folds = [
            Fold(drop_latest_times(times, train, problem.time_gap), test)
            for train, test in build_time_folds(times, groups, count, seed)
        ]
    else:
        strata = problem.y if problem.classes else None
        partitions = assign_partitions(row_count, [1] * count, seed, strata, groups)
        folds = [
            Fold(np.flatnonzero(partitions != k), np.flatnonzero(partitions == k))
            for k in range(count)
        ]
    if (is_trainable := problem.is_trainable) is not None:
        folds = [Fold(train[is_trainable[train]], test) for train, test in folds]
    if (is_testable := problem.is_testable) is not None:
        folds = [Fold(train, test[is_testable[test]]) for train, test in folds]
    if not (folds := [fold for fold in folds if len(fold.train) and len(fold.test)]):
        raise BlockError(
            'no fold has both training and test rows. Lower "folds", or clear "group".'
        )
    return folds


def cross_validate_learners(
    problem: Problem, learners: Sequence[Learner], count: int, seed: int
) -> list[Scores]:
    """Return the scores of each of `learners` on the same `count` folds.

    Raises:
        BlockError: If the rows cannot make the folds, or a feature cannot be used.
    """
    folds = build_folds(problem, count, seed)
    report_validation(problem, len(folds))
    jobs = [(learner, fold) for learner in learners for fold in folds]
    predictions = batched(spread(partial(predict_fold, problem), jobs), len(folds), strict=True)
    constraints = {"group": problem.groups, "time": problem.times}
    by = " and ".join(name for name, values in constraints.items() if values is not None)
    method = f"{len(folds)}-fold cross-validation{by and f' by {by}'} on {len(problem.y):,} rows"
    return [
        replace(
            score_folds(problem, learner, each, method),
            validation=problem.assignment,
            predictive_columns=problem.predictive_columns,
        )
        for learner, each in zip(learners, predictions, strict=True)
    ]


def predict_fold(
    problem: Problem, job: tuple[Learner, Fold], prepared: PreparedFeatures | None = None
) -> FoldPredictions:
    """Train the job's learner on its fold's training rows, and predict its test rows.

    `prepared` holds the features of the training rows, if they are computed already.
    """
    learner, fold = job
    model = problem.select_rows(fold.train).train(learner, prepared)
    outputs = model.compute_outputs(problem.raw[fold.test])
    return align_predictions(model, outputs, problem.y[fold.test], problem.classes)


def score_folds(
    problem: Problem, learner: Learner, folds: Sequence[FoldPredictions], method: str = ""
) -> Scores:
    """Return the scores of `learner` from its predictions in `folds`, titled by `method`."""
    target = problem.pipeline.target
    return compute_scores(
        folds, learner.headline(), target, problem.classes, method, problem.positive_class
    )


def report_validation(problem: Problem, fold_count: int) -> None:
    """Note how rows are assigned, which columns may leak, and which classes some folds lack."""
    note(problem.assignment)
    report_predictive_columns(problem.predictive_columns, problem.pipeline.target)
    if problem.classes:
        counts = zip(format_class_labels(problem.classes), np.bincount(problem.y), strict=True)
        if rare := [label for label, count in counts if count < fold_count]:
            note(
                f"Some folds lack classes with fewer than {fold_count} rows: {format_names(rare)}."
            )


def report_predictive_columns(names: Sequence[str], target: str) -> None:
    """Note the columns `names`, if there are any, that each predict `target` almost perfectly."""
    if names:
        note(describe_predictive_columns(names, target))
