"""The automatic learner: a blend of boosted trees, forests, smooth models and networks."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from thinkgraph.blocks.context import note, progress
from thinkgraph.blocks.learners.base import Predictor, TrainingData, limit_blas_threads
from thinkgraph.blocks.learners.basis import fit_basis
from thinkgraph.blocks.learners.blend import (
    FittedMember,
    InsertedColumns,
    PredictorChain,
    fit_blend,
    run_jobs,
)
from thinkgraph.blocks.learners.boosting import average_trees, fit_trees_on_folds
from thinkgraph.blocks.learners.dense import DenseLayer, DenseLayers
from thinkgraph.blocks.learners.derived_columns import DerivedColumns, fit_derived_columns
from thinkgraph.blocks.learners.gradient_boosting import (
    BoostingLearner,
    choose_fold_counts,
    choose_max_tree_count,
)
from thinkgraph.blocks.learners.inner_folds import SelfValidatingLearner, sample_rows
from thinkgraph.blocks.learners.network_ensemble import fit_network_ensemble
from thinkgraph.blocks.learners.smooth import fit_additive_model, fit_kernel_model
from thinkgraph.blocks.learners.tree_shapes import TreeShape, choose_tree_params
from thinkgraph.blocks.learners.trees import fit_extra_trees
from thinkgraph.blocks.transforms.matrix import Array

Effort = Literal["fast", "best"]
MAX_NETWORK_STEPS = {"fast": 1500, "best": 2500}
LEARNING_RATE_FACTORS = {"fast": 1.1, "best": 0.8}
MAX_SAMPLE_ROWS = {"fast": 30_000, "best": 100_000}
PROJECTION_COUNT, TERMS_PER_PROJECTION = 16, 6
FOREST_TREE_COUNT = 20
MIN_SKEWNESS_FOR_LOGARITHM = 0.75


class MemberPlan(NamedTuple):
    name: str
    fit: Callable[[TrainingData], FittedMember]
    is_logarithmic: bool = False
    """Whether it is fitted on the logarithm of the target."""
    max_row_count: int | None = None
    derived: DerivedColumns | None = None

    def get_label(self) -> str:
        return f"{self.name} on log(target)" if self.is_logarithmic else self.name


@dataclass(frozen=True, kw_only=True)
class AutoLearner(SelfValidatingLearner):
    name = "auto model"

    effort: Effort = "fast"

    def fit(self, data: TrainingData) -> Predictor:
        fold_count, used_count = choose_fold_counts(data)
        if self.effort == "best":
            fold_count, used_count = (10, 10) if used_count == 5 else (10, 2 * used_count)
        data = self.add_folds(data, fold_count, used_count)
        if not data.folds:
            note("Too few rows or groups to compare models on: used gradient boosting alone.")
            return BoostingLearner(trees=100, seed=self.seed).fit(data)
        progress(0, "fitting the members")
        plans = {plan.get_label(): plan for plan in self._plan_members(data)}
        members = run_jobs([partial(_fit_member, plan, data, self.seed) for plan in plans.values()])
        return fit_blend(dict(zip(plans, members, strict=True)), data)

    def _plan_members(self, data: TrainingData) -> list[MemberPlan]:
        """The slowest members come first, so that parallel workers end together."""
        is_best, is_skewed, seed = self.effort == "best", _has_skewed_target(data), self.seed
        derived = fit_derived_columns(data, seed)

        def plan_trees(shape: TreeShape, is_logarithmic: bool = False) -> MemberPlan:
            fit = partial(_fit_boosted_trees, shape=shape, effort=self.effort, seed=seed)
            return MemberPlan(f"{shape} boosted trees", fit, is_logarithmic)

        def plan(name: str, fit: Any, is_logarithmic: bool = False, **options: Any) -> MemberPlan:
            fit = partial(fit, relevance=derived.relevance, **options)
            return MemberPlan(name, fit, is_logarithmic, MAX_SAMPLE_ROWS[self.effort])

        additive = plan("additive model", fit_additive_model, ramp_count=12)
        if not data.dense_count:
            return [plan_trees("deep", is_skewed), plan_trees("randomized"), additive]
        network = partial(fit_network_ensemble, max_steps=MAX_NETWORK_STEPS[self.effort], seed=seed)
        kernel = partial(fit_kernel_model, step_count=30 if is_best else 20, seed=seed)
        plans = [
            plan_trees("deep", is_skewed),
            plan_trees("one-hot")._replace(derived=derived),
            plan("neural network", network, is_skewed, ramp_count=24, unit_count=96),
            plan("extra trees", _fit_forest, seed=seed)._replace(derived=derived),
            plan("kernel model", kernel, is_skewed, centre_count=1500 if is_best else 700),
            *[additive] * bool(data.word_count),
        ]
        if not is_best:
            return plans
        return [
            plan("wide network", network, ramp_count=48, unit_count=128, seed=seed + 1),
            plan_trees("randomized", is_skewed)._replace(derived=derived),
            *plans,
            plan("narrow network", network, ramp_count=8, unit_count=64, seed=seed + 2),
        ]


def _fit_member(plan: MemberPlan, data: TrainingData, seed: int) -> FittedMember:
    import scipy.linalg  # noqa: F401 (SciPy's BLAS must be loaded before it can be limited)

    rows = sample_rows(data, plan.max_row_count or len(data.y), seed)
    with limit_blas_threads():
        rows = plan.derived.insert_into(rows) if plan.derived else rows
        rows = rows._replace(y=np.log(rows.y)) if plan.is_logarithmic else rows
        member = plan.fit(rows)
    if plan.derived:
        member = member._replace(predictor=plan.derived.prepend_to(member.predictor))
    if not plan.is_logarithmic:
        return member
    bias = np.array([_estimate_log_bias(data, member.outputs[:, 0])])
    exponential = DenseLayers((DenseLayer(np.ones((1, 1)), bias, "exp"),))
    predictor = PredictorChain((member.predictor, exponential))
    return member._replace(predictor=predictor, outputs=exponential.predict(member.outputs))


def _estimate_log_bias(data: TrainingData, outputs: Array) -> float:
    """The logarithm of the mean minus the mean logarithm, which out-of-fold `outputs` predict."""
    y = data.y[data.test_rows]
    if not data.is_time_ordered:
        return float(np.log(y.mean() / np.exp(outputs).mean()))
    # Each period's mean residual is drift, which the member has learned when it was refitted.
    ends = np.cumsum([len(test) for _, test in data.folds])[:-1]
    periods = np.split(np.log(y) - outputs, ends)
    return float(np.median([np.log(np.exp(each).mean()) - each.mean() for each in periods]))


def _fit_boosted_trees(
    data: TrainingData, shape: TreeShape, effort: Effort, seed: int
) -> FittedMember:
    params = [choose_tree_params(shape, data, seed + index) for index in range(len(data.folds))]
    for each in params:
        each["learning_rate"] *= LEARNING_RATE_FACTORS[effort]
    models, outputs = fit_trees_on_folds(data, params, choose_max_tree_count(data))
    return FittedMember(average_trees(models), outputs)


def _has_skewed_target(data: TrainingData) -> bool:
    """Whether the target is positive and skewed to the right, as prices are."""
    if data.class_count or data.y.min() <= 0:
        return False
    return bool(np.mean(data.standardize_target()[0] ** 3) > MIN_SKEWNESS_FOR_LOGARITHM)


def _fit_forest(data: TrainingData, relevance: Array, seed: int) -> FittedMember:
    """Extra trees, which also split on random sums of a few columns, mostly of relevant ones."""
    relevance = np.pad(relevance, (0, data.dense_count - len(relevance)), constant_values=1)
    expansion = fit_basis(data, relevance, ramp_count=0).expansion
    features, random = expansion.predict(data.X), np.random.default_rng(seed)
    shares = relevance[expansion.sources] ** 2 * features.std(axis=0) + 1e-9
    shape = len(shares), PROJECTION_COUNT
    is_used = random.random(shape) < TERMS_PER_PROJECTION * shares[:, None] / shares.sum()
    layer = DenseLayer(random.standard_normal(shape) * is_used, np.zeros(PROJECTION_COUNT))
    projection = InsertedColumns(0, (DenseLayers((layer,)),))
    data = data._replace(X=projection.predict(features), word_count=0)
    forest, outputs = fit_extra_trees(data, FOREST_TREE_COUNT, seed)
    return FittedMember(PredictorChain((expansion, projection, forest)), outputs)
