"""Blocks that explain a model's predictions, in the raw file's columns and units."""

from typing import Annotated

from thinkgraph.blocks.catalog.scoring import Folds
from thinkgraph.blocks.explanations.contributions import explain_predictions
from thinkgraph.blocks.explanations.dependence import compute_partial_dependence
from thinkgraph.blocks.explanations.out_of_fold import predict_out_of_fold
from thinkgraph.blocks.learners.base import Learner
from thinkgraph.blocks.models.model import Model
from thinkgraph.blocks.models.problem import TargetTransform, TaskChoice
from thinkgraph.blocks.params import Column, Columns, Range, Seed
from thinkgraph.blocks.spec import block
from thinkgraph.blocks.table import Table
from thinkgraph.blocks.validation.planning import (
    ScoringOptions,
    Validation,
    build_validated_problem,
)
from thinkgraph.blocks.validation.studies import Study


@block(group="Scoring")
def explain(
    model: Model,
    table: Table,
    background: Table | None = None,
    class_name: str | None = None,
    samples: Annotated[int, Range(1, 1000)] | None = None,
    seed: Seed = 0,
) -> Study:
    """Split each row's prediction into a contribution from each raw column (Shapley values).

    `base_value` and the contributions sum to `prediction` or, for classes, to `probability`.

    Args:
        table: The rows to explain.
        background: The rows to compare with, such as the training rows. By default `table`.
        class_name: The class whose probability is explained. By default the positive class, or
            else each row's predicted class.
        samples: How many background rows each row is compared with. By default 4 to 64, by the
            size of the table. More are slower, and divide interactions more exactly.
        seed: The seed of the sampling.
    """
    return explain_predictions(model, table, background, class_name, samples, seed)


@block(group="Scoring")
def partial_dependence(
    model: Model,
    table: Table,
    column: Column,
    points: Annotated[int, Range(2, 200)] = 20,
    class_name: str | None = None,
    seed: Seed = 0,
) -> Study:
    """The mean prediction when one raw column is set to each of a range of values.

    Args:
        table: The rows to average over.
        column: The raw column to vary.
        points: The most values to try: from the 5th to the 95th percentile, or the most frequent
            categories.
        class_name: The class to plot. By default the positive class, or else all.
        seed: The seed of the sample of a large table.
    """
    return compute_partial_dependence(model, table, column, points, class_name, seed)


@block(group="Scoring", title="Out-of-fold predictions")
def out_of_fold_predictions(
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
) -> Table:
    """Each raw row with the prediction that cross-validation made for it, and its `error`.

    `error` is actual minus predicted or, for classes, 1 minus the actual class's probability.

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
    return predict_out_of_fold(problem, learner, folds, seed)
