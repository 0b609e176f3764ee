"""A learner that searches for its own settings, within whatever rows it is trained on."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

from thinkgraph.blocks.columns import require_column
from thinkgraph.blocks.context import progress, spread
from thinkgraph.blocks.errors import BlockError
from thinkgraph.blocks.learners.base import Learner, SearchRange, Task
from thinkgraph.blocks.models.problem import PreparedFeatures, Problem
from thinkgraph.blocks.transforms.replay import plan_replay
from thinkgraph.blocks.validation.cross_validation import build_folds, predict_fold, score_folds
from thinkgraph.blocks.validation.detection.grouping import label_equal_values
from thinkgraph.blocks.validation.folds import Fold, rank_times
from thinkgraph.blocks.validation.planning import Validation
from thinkgraph.blocks.validation.scores import FoldPredictions

TuningMetric = Literal[
    "auto",
    "accuracy",
    "balanced_accuracy",
    "f1",
    "auc",
    "precision",
    "recall",
    "average_precision",
    "log_loss",
    "rmse",
    "mae",
]


@dataclass(frozen=True, kw_only=True)
class TunedLearner(Learner):
    """Cross-validates settings of `learner`. The fields are the params of the `tune` block."""

    name = "tuned"

    learner: Learner
    trials: int
    folds: int
    metric: TuningMetric
    seed: int
    validation: Validation = "auto"
    group: str | None = None
    time: str | None = None

    def get_task(self) -> Task | None:
        return self.learner.get_task()

    def headline(self) -> str:
        return f"tuned {self.learner.headline()}"

    def get_settings(self) -> dict[str, Any]:
        return {"trials": self.trials, "folds": self.folds, "metric": self.metric}

    def resolve_hyperparameters(self, problem: Problem) -> Learner:
        import optuna

        optuna.logging.set_verbosity(optuna.logging.WARNING)
        problem = self._override_assignment(problem)
        jobs = [
            (fold, problem.select_rows(fold.train).prepare_features(self.learner.style))
            for fold in build_folds(problem, self.folds, self.seed)
        ]
        sampler = optuna.samplers.TPESampler(seed=self.seed, n_startup_trials=self.trials // 3 + 1)
        study = optuna.create_study(sampler=sampler)
        best, best_loss = self.learner, self._compute_loss(problem, self.learner, jobs)
        for index in range(1, self.trials):
            progress(index / self.trials, f"trial {index + 1} of {self.trials}")
            trial, ranges = study.ask(), self.learner.search_ranges.items()
            settings = {name: _suggest_value(trial, name, bounds) for name, bounds in ranges}
            candidate = replace(self.learner, **settings)
            study.tell(trial, loss := self._compute_loss(problem, candidate, jobs))
            if loss < best_loss:
                best, best_loss = candidate, loss
        return best.resolve_hyperparameters(problem)

    def _override_assignment(self, problem: Problem) -> Problem:
        """By default the search keeps the groups and times of the block that trains it."""
        if self.validation == "auto" and not (self.group or self.time):
            return problem
        names = [name for name in (self.group, self.time) if name]
        plan = plan_replay(names, problem.pipeline.steps)
        for name in plan.inputs:
            require_column(name, problem.raw.columns)
        frame = plan.compute_columns(problem.raw)
        groups = label_equal_values(frame[self.group]) if self.group else None
        times = rank_times(frame[self.time]) if self.time else None
        return replace(problem, groups=groups, times=times, is_detected=False)

    def _compute_loss(
        self, problem: Problem, learner: Learner, jobs: list[tuple[Fold, PreparedFeatures]]
    ) -> float:
        metric = ("auc" if problem.classes else "rmse") if self.metric == "auto" else self.metric
        folds = spread(partial(_predict_prepared_fold, problem, learner), jobs)
        metrics = score_folds(problem, learner, folds).metrics
        if metric not in metrics:
            raise BlockError(f'tune cannot use "{metric}" here. Use one of: {", ".join(metrics)}.')
        return (metrics[metric] or 0.0) * (1 if metric in ("log_loss", "rmse", "mae") else -1)


def _predict_prepared_fold(
    problem: Problem, learner: Learner, job: tuple[Fold, PreparedFeatures]
) -> FoldPredictions:
    return predict_fold(problem, (learner, job[0]), job[1])


def _suggest_value(trial: Any, name: str, bounds: SearchRange) -> Any:
    suggest = trial.suggest_int if isinstance(bounds.low, int) else trial.suggest_float
    return suggest(name, bounds.low, bounds.high, log=bounds.log)
