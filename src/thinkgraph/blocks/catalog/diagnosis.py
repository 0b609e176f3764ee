"""Blocks that compare learners and diagnose their errors."""

from collections.abc import Sequence
from typing import Annotated

from thinkgraph.blocks.catalog.scoring import Folds
from thinkgraph.blocks.chart import Chart
from thinkgraph.blocks.learners.base import Learner
from thinkgraph.blocks.models.model import Model
from thinkgraph.blocks.models.problem import TargetTransform, TaskChoice
from thinkgraph.blocks.params import Column, Columns, Range, Seed
from thinkgraph.blocks.spec import block
from thinkgraph.blocks.table import Table
from thinkgraph.blocks.validation.cross_validation import (
    cross_validate_learners,
)
from thinkgraph.blocks.validation.curves import (
    build_confusion_chart,
    build_precision_recall_chart,
    build_residual_chart,
    build_roc_chart,
)
from thinkgraph.blocks.validation.holdout import build_holdout
from thinkgraph.blocks.validation.planning import (
    ScoringOptions,
    Validation,
    build_validated_problem,
)
from thinkgraph.blocks.validation.scores import Scores
from thinkgraph.blocks.validation.studies import (
    Study,
    compute_importances,
    compute_learning_curve,
    rank_learners,
)


@block(group="Scoring")
def compare_learners(
    table: Table,
    learners: Sequence[Learner],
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
) -> Study:
    """Cross-validate several learners on the same folds, and rank them.

    Args:
        learners: Any number of learners.
        target: The column to predict.
        ignore: Columns not to learn from.
        folds: The number of folds.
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
    problem = build_validated_problem(table, learners, target, ignore, task, options)
    return rank_learners(cross_validate_learners(problem, learners, folds, seed))


@block(group="Scoring")
def confusion_matrix(scores: Scores) -> Chart:
    """How many rows of each class were predicted as each class."""
    return build_confusion_chart(scores)


@block(group="Scoring", title="ROC curve")
def roc(scores: Scores) -> Chart:
    """ROC curve: true positive rate against false positive rate."""
    return build_roc_chart(scores)


@block(group="Scoring", title="Precision and recall")
def precision_recall(scores: Scores) -> Chart:
    """Precision against recall, at every probability threshold."""
    return build_precision_recall_chart(scores)


@block(group="Scoring")
def residuals(scores: Scores) -> Chart:
    """A regression's errors against its predictions."""
    return build_residual_chart(scores)


@block(group="Scoring")
def learning_curve(
    table: Table,
    learner: Learner,
    target: Column,
    ignore: Columns = (),
    sizes: Annotated[int, Range(2, 50)] = 5,
    folds: Folds = 3,
    seed: Seed = 0,
    task: TaskChoice = "auto",
    group: Column | None = None,
    time: Column | None = None,
    validation: Validation = "auto",
    keep: Columns = (),
    positive_class: str | None = None,
    target_transform: TargetTransform = "none",
) -> Study:
    """The score as the training rows grow, which tells whether more data would help.

    Args:
        target: The column to predict.
        ignore: Columns not to learn from.
        sizes: How many numbers of rows to try.
        folds: The number of folds at each size.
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
    return compute_learning_curve(problem, learner, sizes, folds, seed)


@block(group="Scoring")
def permutation_importance(
    model: Model, table: Table, repeats: Annotated[int, Range(1, 100)] = 5, seed: Seed = 0
) -> Study:
    """Rank the raw columns by how much the model's AUC or R² falls when each is shuffled.

    Args:
        table: Rows that the model was not trained on.
        repeats: How often each column is shuffled.
        seed: The seed of the shuffles.
    """
    return compute_importances(build_holdout(model, table), repeats, seed)
