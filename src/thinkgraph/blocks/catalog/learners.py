"""Learners. Each takes a raw table, and encodes its missing values, categories and dates."""

from collections.abc import Sequence
from typing import Annotated, Literal

from thinkgraph.blocks.learners.auto_model import AutoLearner
from thinkgraph.blocks.learners.base import BaselineLearner, Learner
from thinkgraph.blocks.learners.bayes import BayesLearner
from thinkgraph.blocks.learners.gradient_boosting import BoostingLearner
from thinkgraph.blocks.learners.kernel import SupportVectorLearner
from thinkgraph.blocks.learners.linear import LeastSquaresLearner, LogisticLearner, RidgeLearner
from thinkgraph.blocks.learners.neighbours import NeighboursLearner
from thinkgraph.blocks.learners.perceptron import PerceptronLearner
from thinkgraph.blocks.learners.trees import ForestLearner, TreeLearner
from thinkgraph.blocks.params import Range, Seed
from thinkgraph.blocks.spec import block


@block(group="Learners")
def auto_model(
    effort: Literal["fast", "best"] = "fast", seed: Seed = 0, balance_classes: bool = False
) -> Learner:
    """Blends boosted trees, forests, smooth models and networks by their out-of-fold errors.

    The most accurate learner. Its work depends on the table, never on the clock, so results repeat.

    Args:
        effort: "best" fits more models on more folds, and takes about four times as long.
        seed: Seeds the inner folds and the members.
        balance_classes: Weight rows so that rare classes count as much as common ones.
    """
    return AutoLearner(effort=effort, balance_classes=balance_classes, seed=seed)


@block(group="Learners")
def baseline() -> Learner:
    """Always predicts the most frequent class, or the mean."""
    return BaselineLearner()


@block(group="Learners")
def linear_regression() -> Learner:
    """Predicts a number as a weighted sum of the columns, by least squares."""
    return LeastSquaresLearner()


@block(group="Learners")
def ridge(penalty: Annotated[float, Range(0)] = 1.0) -> Learner:
    """Predicts a number as a weighted sum of the columns, keeping the weights small.

    Args:
        penalty: The strength of the L2 penalty on the weights (scikit-learn's alpha).
    """
    return RidgeLearner(penalty=penalty)


@block(group="Learners")
def logistic_regression(
    penalty: Annotated[float, Range(0)] = 1.0, balance_classes: bool = False
) -> Learner:
    """Predicts a class from a weighted sum of the columns.

    Args:
        penalty: The strength of the L2 penalty on the weights (1 over scikit-learn's C).
        balance_classes: Weight rows so that rare classes count as much as common ones.
    """
    return LogisticLearner(penalty=penalty, balance_classes=balance_classes)


@block(group="Learners")
def decision_tree(
    max_depth: Annotated[int, Range(1, 1000)] | None = None,
    min_leaf_rows: Annotated[int, Range(1, 10**9)] | None = None,
    balance_classes: bool = False,
    seed: Seed = 0,
) -> Learner:
    """Predicts by a sequence of threshold tests on the columns.

    Args:
        max_depth: The maximum number of splits from the root to a leaf. By default, no limit.
        min_leaf_rows: The minimum number of rows in a leaf. By default, more on a larger table.
        balance_classes: Weight rows so that rare classes count as much as common ones.
        seed: Breaks ties between splits.
    """
    return TreeLearner(
        max_depth=max_depth, min_leaf_rows=min_leaf_rows, balance_classes=balance_classes, seed=seed
    )


@block(group="Learners")
def random_forest(
    trees: Annotated[int, Range(1, 10_000)] = 100,
    max_depth: Annotated[int, Range(1, 1000)] | None = None,
    min_leaf_rows: Annotated[int, Range(1, 10**9)] = 1,
    balance_classes: bool = False,
    seed: Seed = 0,
) -> Learner:
    """Averages many decision trees, each fitted on a bootstrap sample of at most 100,000 rows.

    Args:
        trees: The number of trees.
        max_depth: The maximum number of splits from the root to a leaf. By default, no limit.
        min_leaf_rows: The minimum number of rows in a leaf.
        balance_classes: Weight rows so that rare classes count as much as common ones.
        seed: Seeds the samples.
    """
    return ForestLearner(
        trees=trees,
        max_depth=max_depth,
        min_leaf_rows=min_leaf_rows,
        balance_classes=balance_classes,
        seed=seed,
    )


@block(group="Learners")
def gradient_boosting(
    trees: Annotated[int, Range(1, 100_000)] | None = None,
    learning_rate: Annotated[float, Range(0.0001, 1)] | None = None,
    leaves: Annotated[int, Range(2, 4096)] | None = None,
    min_leaf_rows: Annotated[int, Range(1, 10**9)] | None = None,
    balance_classes: bool = False,
    seed: Seed = 0,
) -> Learner:
    """Sums small trees, each fitted to the residuals of the previous ones (LightGBM).

    By default, the trees can also split on sums and ratios of columns, and on a linear model.

    Args:
        trees: Fit one model with this many trees. By default, up to five models are averaged, each
            stopped early on its own fold of the training rows.
        learning_rate: The weight of each tree. By default about 0.1.
        leaves: The maximum leaf count of a tree. By default 31 with `trees`, or else set by
            the table's size.
        min_leaf_rows: The minimum number of rows in a leaf. By default, set by the table's size.
        balance_classes: Weight rows so that rare classes count as much as common ones.
        seed: Seeds the folds and the samples of rows and columns.
    """
    return BoostingLearner(
        trees=trees,
        learning_rate=learning_rate,
        leaves=leaves,
        min_leaf_rows=min_leaf_rows,
        balance_classes=balance_classes,
        seed=seed,
    )


@block(group="Learners")
def nearest_neighbours(
    neighbours: Annotated[int, Range(1, 1000)] | None = None, balance_classes: bool = False
) -> Learner:
    """Predicts the mean target of the nearest training rows. The model holds those rows.

    Args:
        neighbours: The number of neighbours. By default, more on a larger table.
        balance_classes: Weight rows so that rare classes count as much as common ones.
    """
    return NeighboursLearner(neighbours=neighbours, balance_classes=balance_classes)


@block(group="Learners", title="Support vector machine")
def svm(
    kernel: Literal["rbf", "linear"] = "rbf",
    penalty: Annotated[float, Range(0.0001)] = 1.0,
    width: Annotated[float, Range(0.0001)] = 1.0,
    balance_classes: bool = False,
    seed: Seed = 0,
) -> Learner:
    """Finds the boundary with the widest margin, on a sample of at most 10,000 rows.

    Args:
        kernel: A nonlinear boundary (rbf) or a linear one.
        penalty: Higher gives a smoother boundary (1 over scikit-learn's C).
        width: The width of the rbf kernel, relative to the variance of the data.
        balance_classes: Weight rows so that rare classes count as much as common ones.
        seed: Seeds the sample.
    """
    return SupportVectorLearner(
        kernel=kernel, penalty=penalty, width=width, balance_classes=balance_classes, seed=seed
    )


@block(group="Learners", title="Naive Bayes")
def naive_bayes(
    smoothing: Annotated[float, Range(1e-9)] = 0.05, balance_classes: bool = False
) -> Learner:
    """Predicts a class from an independent normal distribution for each column and class.

    Args:
        smoothing: The fraction of the largest variance that is added to every variance.
        balance_classes: Weight rows so that rare classes count as much as common ones.
    """
    return BayesLearner(smoothing=smoothing, balance_classes=balance_classes)


@block(group="Learners")
def neural_network(
    hidden: Annotated[Sequence[int], Range(1, 4096)] = (100,),
    epochs: Annotated[int, Range(1, 100_000)] = 200,
    learning_rate: Annotated[float, Range(1e-6, 1)] = 0.005,
    penalty: Annotated[float, Range(0)] = 0.05,
    balance_classes: bool = False,
    seed: Seed = 0,
) -> Learner:
    """Layers of ReLU units, trained with Adam and early stopping.

    Args:
        hidden: The number of units in each hidden layer.
        epochs: The maximum number of passes, each over at most 50,000 random rows.
        learning_rate: The size of each step.
        penalty: The strength of the L2 penalty on the weights.
        balance_classes: Weight rows so that rare classes count as much as common ones.
        seed: Seeds the initial weights and the order of rows.
    """
    return PerceptronLearner(
        hidden=tuple(hidden),
        epochs=epochs,
        learning_rate=learning_rate,
        penalty=penalty,
        balance_classes=balance_classes,
        seed=seed,
    )
