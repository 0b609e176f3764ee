"""The gradient boosting learner: by default a mean of early-stopped models, one for each fold."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from thinkgraph.blocks.learners.base import (
    Predictor,
    SearchRange,
    TrainingData,
    limit_blas_threads,
)
from thinkgraph.blocks.learners.blend import FittedMember, fit_blend, run_jobs
from thinkgraph.blocks.learners.boosting import (
    MIN_ROWS_FOR_LARGE_TABLE,
    average_trees,
    fit_trees,
    fit_trees_on_folds,
)
from thinkgraph.blocks.learners.derived_columns import fit_derived_columns
from thinkgraph.blocks.learners.inner_folds import SelfValidatingLearner
from thinkgraph.blocks.learners.smooth import fit_additive_model
from thinkgraph.blocks.learners.tree_shapes import TreeShape, choose_tree_params

SHAPES_BY_JOB: tuple[tuple[TreeShape, ...], ...] = (
    ("deep", "shallow"),
    ("randomized", "one-hot", "randomized"),
)
"""The trees of each fold. Those of a job stop together, and the jobs run in parallel."""
TREE_COUNT_WITHOUT_FOLDS = 100
MAX_TREE_COUNT = 700


def choose_max_tree_count(data: TrainingData) -> int:
    """Return the limit on iterations, each of which has a tree for each of over two classes."""
    limit = MAX_TREE_COUNT * (2 if len(data.y) > MIN_ROWS_FOR_LARGE_TABLE else 1)
    return max(limit // 4, 2 * limit // max(2, data.class_count))


def choose_fold_counts(data: TrainingData, min_used_count: int = 5) -> tuple[int, int]:
    """Return the number of inner folds, and how many of them to fit. Large tables need few."""
    work = len(data.y) * (data.class_count if data.class_count > 2 else 1)
    if work <= 20_000:
        return 5, int(np.clip(20_000 // work, min_used_count, 5))
    return (10 if len(data.y) > 10_000 else 5), (2 if work <= 100_000 else 1)


@dataclass(frozen=True, kw_only=True)
class BoostingLearner(SelfValidatingLearner):
    name = "gradient boosting"
    search_ranges: ClassVar = {
        "learning_rate": SearchRange(0.03, 0.3),
        "leaves": SearchRange(4, 128),
        "min_leaf_rows": SearchRange(2, 100),
    }

    trees: int | None = None
    learning_rate: float | None = None
    leaves: int | None = None
    min_leaf_rows: int | None = None

    def fit(self, data: TrainingData) -> Predictor:
        data = data if self.trees else self.add_folds(data, *choose_fold_counts(data, 3))
        if not data.folds:
            return self._fit_single_model(data)
        derived = fit_derived_columns(data, self.seed)
        trees, outputs, _ = self._fit_fold_models(derived.insert_into(data))
        if not data.word_count:
            return derived.prepend_to(trees)
        # Trees use few of a text's words, and a linear model adds up the evidence of all.
        with limit_blas_threads():
            linear = fit_additive_model(data, np.ones(data.dense_count), ramp_count=8)
        boosted = FittedMember(derived.prepend_to(trees), outputs)
        return fit_blend({"boosted trees": boosted, "linear": linear}, data)

    def _get_overrides(self) -> dict[str, float]:
        settings = {
            "learning_rate": self.learning_rate,
            "num_leaves": self.leaves,
            "min_data_in_leaf": self.min_leaf_rows,
        }
        return {name: value for name, value in settings.items() if value}

    def _fit_single_model(self, data: TrainingData) -> Predictor:
        params = self._get_overrides() | {"seed": self.seed}
        tree_count = self.trees or TREE_COUNT_WITHOUT_FOLDS
        if len(data.y) <= MIN_ROWS_FOR_LARGE_TABLE:
            return fit_trees(data, params, tree_count)
        derived = fit_derived_columns(data, self.seed)
        return derived.prepend_to(fit_trees(derived.insert_into(data), params, tree_count))

    def _fit_fold_models(self, data: TrainingData) -> FittedMember:
        tree_count = round(choose_max_tree_count(data) * max(1, 0.1 / (self.learning_rate or 1)))
        boundary = max(1, len(data.folds) // 2)
        indices_by_job = range(boundary), range(boundary, len(data.folds))
        jobs = []
        for shapes, indices in zip(SHAPES_BY_JOB, indices_by_job, strict=True):
            params = [
                choose_tree_params(shape, data, self.seed + index) | self._get_overrides()
                for shape, index in zip(shapes, indices, strict=False)
            ]
            job_data = data._replace(folds=[data.folds[index] for index in indices])
            job = partial(fit_trees_on_folds, job_data, params, tree_count, data.folds[-1][1])
            jobs += [job] if params else []
        models, outputs = zip(*run_jobs(jobs), strict=True)
        trees = average_trees([model for job_models in models for model in job_models])
        return FittedMember(trees, np.vstack(outputs))
