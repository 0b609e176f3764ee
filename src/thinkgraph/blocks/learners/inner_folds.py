"""Learners that validate themselves, on folds of their training rows."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from thinkgraph.blocks.errors import BlockError
from thinkgraph.blocks.learners.base import Learner, TrainingData, select_weights
from thinkgraph.blocks.transforms.matrix import Array
from thinkgraph.blocks.validation.cross_validation import build_folds
from thinkgraph.blocks.validation.folds import assign_partitions

MIN_ROWS_FOR_FOLDS = 20
MAX_TEST_ROWS = 20_000
TIME_FOLD_COUNT, USED_TIME_FOLD_COUNT = 8, 3


@dataclass(frozen=True, kw_only=True)
class SelfValidatingLearner(Learner):
    """`settled` gives it the problem, whose groups and times its inner folds respect."""

    style = "native"

    seed: int = 0
    problem: Any = field(default=None, compare=False, repr=False)

    def resolve_hyperparameters(self, problem: Any) -> Learner:
        return replace(self, problem=problem.select_trainable_rows())

    def get_settings(self) -> dict[str, Any]:
        settings = Learner.get_settings(replace(self, problem=None))
        return {name: value for name, value in settings.items() if name != "problem"}

    def add_folds(self, data: TrainingData, fold_count: int, used_count: int) -> TrainingData:
        """Return `data` with the last `used_count` of `fold_count` folds; none if rows are too few.

        The training rows of each fold have every class.
        """
        row_count = len(data.y)
        if row_count < MIN_ROWS_FOR_FOLDS:
            return data
        problem, folds = self.problem, []
        if problem is None or len(problem.y) != row_count:
            strata = data.y if data.class_count else None
            partitions = assign_partitions(row_count, [1] * fold_count, self.seed, strata, None)
            masks = (partitions == index for index in range(fold_count))
            folds = [(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in masks]
        else:
            if problem.times is not None:
                fold_count, used_count = TIME_FOLD_COUNT, min(used_count, USED_TIME_FOLD_COUNT)
                data = data._replace(is_time_ordered=True)
            # As with detected groups or times, too few of them give fewer folds, or none.
            with suppress(BlockError):
                folds = [*build_folds(replace(problem, is_detected=True), fold_count, self.seed)]
        limit, random = MAX_TEST_ROWS // used_count, np.random.default_rng(self.seed)
        complete = [_add_absent_classes(data, *fold) for fold in folds[-used_count:]]
        sampled = [(train, np.sort(random.permutation(test)[:limit])) for train, test in complete]
        return data._replace(folds=[fold for fold in sampled if len(fold[1])])


def _add_absent_classes(data: TrainingData, train: Array, test: Array) -> tuple[Array, Array]:
    if not data.class_count:
        return train, test
    is_absent = (np.bincount(data.y[train], minlength=data.class_count) == 0)[data.y]
    if not is_absent.any():
        return train, test
    if data.is_time_ordered:
        # With all later rows of a new class, a model would learn that every later row has it.
        rows = np.flatnonzero(is_absent)
        examples = rows[np.unique(data.y[rows], return_index=True)[1]]
        return np.union1d(train, examples), np.setdiff1d(test, examples)
    return np.union1d(train, np.flatnonzero(is_absent)), test[~is_absent[test]]


def sample_rows(data: TrainingData, row_count: int, seed: int) -> TrainingData:
    """Return `data` with about `row_count` random rows, every class, and all its test rows."""
    if len(data.y) <= row_count:
        return data
    is_kept = np.zeros(len(data.y), bool)
    for _, test in data.folds:
        is_kept[test] = True
    others = np.random.default_rng(seed).permutation(np.flatnonzero(~is_kept))
    is_kept[others[: max(row_count - int(is_kept.sum()), row_count // 2)]] = True
    for train, _ in data.folds if data.class_count else ():
        is_kept[train[np.unique(data.y[train], return_index=True)[1]]] = True
    rows, new_indices = np.flatnonzero(is_kept), np.cumsum(is_kept) - 1
    folds = [(new_indices[train[is_kept[train]]], new_indices[test]) for train, test in data.folds]
    weights = select_weights(data.weights, rows)
    return data._replace(X=data.X[rows], y=data.y[rows], weights=weights, folds=folds)
