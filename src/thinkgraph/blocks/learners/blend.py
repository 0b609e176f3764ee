"""Blends: weighted means of models, with weights that are fitted on out-of-fold predictions."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from operator import call
from typing import Any, NamedTuple

import numpy as np

from thinkgraph.blocks.context import (
    CURRENT_CONTEXT,
    DEFAULT_CONTEXT,
    BlockContext,
    spread,
    threads,
)
from thinkgraph.blocks.learners.base import Predictor, TrainingData, limit_blas_threads
from thinkgraph.blocks.transforms.matrix import Array, FeatureMatrix, stack_columns
from thinkgraph.blocks.values import Panel

PRIOR_STRENGTH = 40
MIN_WEIGHT = 0.02


@dataclass(frozen=True, eq=False)
class PredictorChain(Predictor):
    """Each stage takes the outputs of the previous one."""

    stages: tuple[Predictor, ...]

    def predict(self, X: FeatureMatrix) -> Array:
        batches, size = [], min(stage.batch_row_count for stage in self.stages)
        for start in range(0, X.shape[0], size):
            outputs = X[start : start + size]
            for stage in self.stages:
                outputs = stage.predict(outputs)
            batches.append(outputs)
        return np.vstack(batches)

    def validate(self) -> None:
        for stage in self.stages:
            stage.validate()


@dataclass(frozen=True, eq=False)
class InsertedColumns(Predictor):
    """Its input, with the outputs of `parts` inserted before the column at `index`."""

    index: int
    parts: tuple[Predictor, ...]

    def predict(self, X: FeatureMatrix) -> FeatureMatrix:
        return self.insert_columns(X, self.compute_columns(X))

    def compute_columns(self, X: FeatureMatrix) -> Array:
        """Return the parts' outputs in float32, which hides how BLAS rounded them."""
        columns = [PredictorChain((part,)).predict(X) for part in self.parts]
        return np.hstack(columns, dtype=np.float32)

    def insert_columns(self, X: FeatureMatrix, columns: Array) -> FeatureMatrix:
        return stack_columns([X[:, : self.index], columns, X[:, self.index :]])

    def validate(self) -> None:
        for part in self.parts:
            part.validate()


@dataclass(frozen=True, eq=False)
class BlendMember:
    name: str
    weight: float
    loss: float
    """Its out-of-fold log loss or root mean squared error."""
    predictor: Predictor | None
    """None if `weight` is 0."""


@dataclass(frozen=True, eq=False)
class Blend(Predictor):
    """The weighted mean of its members' outputs."""

    members: tuple[BlendMember, ...]

    def predict(self, X: FeatureMatrix) -> Array:
        terms = (m.weight * m.predictor.predict(X) for m in self.members if m.predictor)
        return np.asarray(sum(terms))

    def validate(self) -> None:
        used = [member for member in self.members if member.predictor]
        weights = np.array([member.weight for member in used], float)
        if not (np.isclose(weights.sum(), 1) and weights.min() >= 0):
            raise ValueError(f"the blend's weights {weights} must be positive and sum to 1")
        for predictor in filter(None, (member.predictor for member in used)):
            predictor.validate()

    def summarize(self) -> dict[str, Any]:
        rows = [{"name": m.name, "weight": m.weight, "inner_loss": m.loss} for m in self.members]
        return {"members": rows}

    def build_panels(self) -> list[Panel]:
        rows = [[m.name, round(m.weight, 3), float(f"{m.loss:.4g}")] for m in self.members]
        columns = ["member", "weight", "loss on the inner folds"]
        return [{"kind": "grid", "title": "Members", "columns": columns, "rows": rows}]


class FittedMember(NamedTuple):
    """A candidate for a blend."""

    predictor: Predictor
    outputs: Array
    """Its out-of-fold outputs, for the data's `test_rows`."""
    tuned_param_count: int = 0
    """The number of params that were fitted on those rows too."""


def fit_blend(candidates: dict[str, FittedMember], data: TrainingData) -> Blend:
    """Return the blend of `candidates`, which are by name, in order of descending weight."""
    candidates = {
        name: each for name, each in candidates.items() if np.isfinite(each.outputs).all()
    }
    with limit_blas_threads():
        weights = _fit_weights(list(candidates.values()), data)
    members = []
    for (name, candidate), weight in zip(candidates.items(), weights.tolist(), strict=True):
        loss = data.compute_fold_loss(candidate.outputs) ** (1 if data.class_count else 0.5)
        members.append(BlendMember(name, weight, loss, candidate.predictor if weight else None))
    return Blend(tuple(sorted(members, key=lambda member: (-member.weight, member.loss))))


def _fit_weights(candidates: Sequence[FittedMember], data: TrainingData) -> Array:
    """Maximum likelihood, with a prior of equal weights that matters on small tables.

    As in Akaike's criterion, each tuned param costs one unit of log likelihood.
    """
    from scipy.optimize import minimize

    rows, count = data.test_rows, len(candidates)
    outputs = [each.outputs for each in candidates]
    costs = np.array([each.tuned_param_count for each in candidates])
    y, row_weights = data.y[rows], 1 if data.weights is None else data.weights[rows]
    if data.class_count:
        terms = np.array([each[np.arange(len(y)), y] for each in outputs]) + 1e-7
    else:
        terms = np.array([each[:, 0] - y for each in outputs])
        terms /= np.sqrt(np.mean(terms**2, axis=1).min()) or 1

    def compute_objective(weights: Array) -> tuple[float, Array]:
        means, excess = weights @ terms, weights - 1 / count
        losses, slopes = (-np.log(means), -1 / means) if data.class_count else (means**2 / 2, means)
        loss = (losses * row_weights).sum() + PRIOR_STRENGTH * excess @ excess / 2 + costs @ weights
        gradient = terms @ (slopes * row_weights) + PRIOR_STRENGTH * excess + costs
        return loss / len(y), gradient / len(y)

    weights = minimize(
        compute_objective,
        np.full(count, 1 / count),
        jac=True,
        method="SLSQP",
        bounds=[(1e-9, 1)] * count,
        constraints={"type": "eq", "fun": lambda weights: weights.sum() - 1},
        tol=1e-8,
    ).x
    weights[weights < MIN_WEIGHT] = 0
    return np.asarray(weights / weights.sum())


class _JobContext(BlockContext):
    def __init__(self, thread_count: int) -> None:
        self._thread_count = thread_count

    def threads(self) -> int:
        return self._thread_count


def run_jobs[Result](jobs: Sequence[Callable[[], Result]]) -> list[Result]:
    """Return the results of `jobs`. They run on a flow's cores or cluster, or else on threads."""
    if len(jobs) == 1:
        return [jobs[0]()]
    if CURRENT_CONTEXT.get() is not DEFAULT_CONTEXT:
        return spread(call, jobs)
    context = _JobContext(max(1, threads() // len(jobs)))
    with ThreadPoolExecutor(
        threads(), initializer=CURRENT_CONTEXT.set, initargs=(context,)
    ) as pool:
        return list(pool.map(call, jobs))
