"""Training and scoring. Every fitted step is fitted again on training rows."""

from dataclasses import replace
from typing import Annotated, NamedTuple

from thinkgraph.blocks.context import note
from thinkgraph.blocks.errors import BlockError
from thinkgraph.blocks.learners.base import Learner
from thinkgraph.blocks.models.model import Model
from thinkgraph.blocks.models.problem import TargetTransform, TaskChoice, WrapperLearner
from thinkgraph.blocks.params import Column, Columns, Range, Seed
from thinkgraph.blocks.spec import block
from thinkgraph.blocks.table import Table
from thinkgraph.blocks.validation.cross_validation import (
    cross_validate_learners,
    report_predictive_columns,
)
from thinkgraph.blocks.validation.holdout import build_holdout
from thinkgraph.blocks.validation.overlap import hash_training_rows
from thinkgraph.blocks.validation.planning import (
    SHUFFLED_DESCRIPTION,
    ScoringOptions,
    Validation,
    build_validated_problem,
)
from thinkgraph.blocks.validation.scores import Scores
from thinkgraph.blocks.validation.splitting import split_table
from thinkgraph.blocks.validation.tuning import TunedLearner, TuningMetric

Folds = Annotated[int, Range(2, 1000)]


class TrainAndTest(NamedTuple):
    """The two sides of a split."""

    train: Table
    test: Table


@block(group="Scoring")
def split(
    table: Table,
    test_fraction: Annotated[float, Range(0.001, 0.999)] = 0.2,
    seed: Seed = 0,
    stratify: Column | None = None,
    group: Column | None = None,
    time: Column | None = None,
    validation: Validation = "auto",
    target: Column | None = None,
) -> TrainAndTest:
    """Hold out some rows to test on.

    Args:
        test_fraction: The share of rows to hold out, as nearly as the groups allow.
        seed: The seed of the shuffle.
        stratify: Give both sides the same proportions of this column's values.
        group: Keep rows with the same value here, such as a customer's, on one side.
        time: Hold out the latest rows by this column.
        validation: "auto" detects related rows and drift over time, and assigns rows accordingly.
            "random" shuffles. `group` and `time` overrule both.
        target: The column that will be predicted, which makes "auto" more exact.
    """
    return TrainAndTest(
        *split_table(table, test_fraction, seed, stratify, group, time, validation, target)
    )


@block(group="Scoring")
def train(
    table: Table,
    learner: Learner,
    target: Column,
    ignore: Columns = (),
    task: TaskChoice = "auto",
    keep: Columns = (),
    positive_class: str | None = None,
    target_transform: TargetTransform = "none",
) -> Model:
    """Fit the table's steps and a learner. The model then takes raw rows.

    Args:
        target: The column to predict.
        ignore: Columns not to learn from.
        task: By default, text, booleans, two-valued numbers and codes from 0 are classes.
        keep: Columns to use although they look like identifiers, or the target is computed
            from them.
        positive_class: The class that precision, recall and F1 are for. Of two classes, it is by
            default yes, the greater value, or else the rarer word.
        target_transform: "log" fits the logarithm of a skewed target. Predictions and scores stay
            in the target's units.
    """
    options = ScoringOptions(
        keep=keep, positive_class=positive_class, target_transform=target_transform
    )
    problem = build_validated_problem(table, [learner], target, ignore, task, options)
    report_predictive_columns(problem.predictive_columns, target)
    is_constrained = problem.groups is not None or problem.times is not None
    if is_constrained and table.split_description == SHUFFLED_DESCRIPTION:
        note(
            f'split shuffled these rows, but with the target "{target}" they prove to be related '
            'or to drift, which inflates a score on its test rows. Set "target" on split.'
        )
    return problem.train(learner, hash_rows=hash_training_rows)


@block(group="Scoring")
def evaluate(
    model: Model,
    table: Table,
    check_inputs: bool = True,
    validation: Validation = "auto",
    positive_class: str | None = None,
) -> Scores:
    """Score a model on rows that it was not trained on, beside a baseline.

    Args:
        check_inputs: Refuse a table in which a feature is entirely missing or has mostly unseen
            categories.
        validation: "auto" also leaves out copies of training rows, and rows of their entities.
            "random" scores those.
        positive_class: The class that precision, recall and F1 are for. By default the model's.
    """
    holdout = build_holdout(model, table, check_inputs, validation)
    names = holdout.find_predictive_columns()
    report_predictive_columns(names, model.target)
    return replace(holdout.score_model(positive_class), predictive_columns=tuple(names))


@block(group="Scoring", title="Cross-validate")
def cross_validate(
    table: Table,
    learner: Learner,
    target: Column,
    ignore: Columns = (),
    folds: Folds = 5,
    seed: Seed = 0,
    task: TaskChoice = "auto",
    group: Column | None = None,
    time: Column | None = None,
    validation: Validation = "auto",
    keep: Columns = (),
    positive_class: str | None = None,
    target_transform: TargetTransform = "none",
) -> Scores:
    """Score a learner on every row, each predicted by a model that was trained on the others.

    Args:
        target: The column to predict.
        ignore: Columns not to learn from.
        folds: The number of folds. Each has the same proportions of classes.
        seed: The seed of the shuffle.
        task: By default, text, booleans, two-valued numbers and codes from 0 are classes.
        group: Keep rows with the same value here, such as a customer's, in one fold.
        time: Test successive periods of this column, each after training on those before.
        validation: "auto" detects related rows and drift over time, and assigns rows accordingly.
            "random" shuffles. `group` and `time` overrule both.
        keep: Columns to use although they look like identifiers, or the target is computed
            from them.
        positive_class: The class that precision, recall and F1 are for. Of two classes, it is by
            default yes, the greater value, or else the rarer word.
        target_transform: "log" fits the logarithm of a skewed target. Predictions and scores stay
            in the target's units.
    """
    options = ScoringOptions(group, time, validation, keep, positive_class, target_transform)
    problem = build_validated_problem(table, [learner], target, ignore, task, options)
    return cross_validate_learners(problem, [learner], folds, seed)[0]


@block(group="Scoring")
def tune(
    learner: Learner,
    trials: Annotated[int, Range(2, 10_000)] = 20,
    folds: Folds = 3,
    metric: TuningMetric = "auto",
    seed: Seed = 0,
    validation: Validation = "auto",
    group: str | None = None,
    time: str | None = None,
) -> Learner:
    """Let a learner search for its best settings (Optuna) whenever it is trained.

    The search sees only training rows, so its scores come from rows that it never saw.

    Args:
        trials: How many settings to try. The first are the learner's own.
        folds: The number of folds that score each trial.
        metric: What to improve. By default AUC, or RMSE in a regression.
        seed: The seed of the trials and their folds.
        validation: "auto" assigns rows as the block that trains the learner does. "random"
            shuffles. `group` and `time` overrule both.
        group: Keep rows with the same value in this column in one fold.
        time: Test successive periods of this column, each after training on those before.
    """
    if isinstance(learner, WrapperLearner):
        raise BlockError(
            f"tune cannot search {learner.headline()}. Wire tune directly after the learner."
        )
    if not learner.search_ranges:
        raise BlockError(f"{learner.headline()} has no settings to tune.")
    return TunedLearner(
        learner=learner,
        trials=trials,
        folds=folds,
        metric=metric,
        seed=seed,
        validation=validation,
        group=group,
        time=time,
    )
