"""Decision trees and random forests."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np

from thinkgraph.blocks.context import progress, threads
from thinkgraph.blocks.learners.base import (
    Learner,
    Predictor,
    SearchRange,
    TrainingData,
    select_weights,
)
from thinkgraph.blocks.transforms.matrix import Array, FeatureMatrix, needs_double_precision

MAX_ROWS_PER_TREE = 100_000
MAX_WORDS = 3000
MAX_DENSE_CELLS = 2**24


@dataclass(frozen=True, eq=False)
class TreeEnsemble(Predictor):
    """The mean of several trees, whose nodes share one index space."""

    roots: Array
    children: Array
    """For each node, the child for `x <= threshold` and for `x > threshold`; -1 at a leaf."""
    feature: Array
    threshold: Array
    value: Array

    def validate(self) -> None:
        parents = np.flatnonzero(self.children[:, 0] >= 0)
        if len(invalid := parents[self.children[parents].min(axis=1) <= parents]):
            child, parent = self.children[invalid[0]].min(), invalid[0]
            raise ValueError(f"invalid tree: child index {child} must exceed parent index {parent}")

    def predict(self, X: FeatureMatrix) -> Array:
        if isinstance(X, np.ndarray):
            return self._predict_dense(X)
        size = max(1, MAX_DENSE_CELLS // X.shape[1])
        batches = (X[start : start + size].toarray("F") for start in range(0, X.shape[0], size))
        return np.vstack([self._predict_dense(batch) for batch in batches])

    def _predict_dense(self, X: Array) -> Array:
        total = np.zeros((len(X), self.value.shape[1]))
        cells, children = X.ravel(order="F"), self.children.ravel()
        # With few rows, many trees are traversed at once, to reduce the number of NumPy calls.
        trees_per_batch = max(1, 50_000 // max(len(X), 1))
        for start in range(0, len(self.roots), trees_per_batch):
            roots = self.roots[start : start + trees_per_batch]
            nodes = np.repeat(roots, len(X))
            active = np.flatnonzero(children[2 * nodes] >= 0)
            current, rows = nodes[active], active % len(X)
            while len(active):
                is_above = cells[self.feature[current] * len(X) + rows] > self.threshold[current]
                current = nodes[active] = children[2 * current + is_above]
                internal = np.flatnonzero(children[2 * current] >= 0)
                active, current, rows = active[internal], current[internal], rows[internal]
            for leaves in nodes.reshape(len(roots), len(X)):
                total += self.value[leaves]
        return total / len(self.roots)


@dataclass(frozen=True, kw_only=True)
class TreeLearner(Learner):
    name = "decision tree"
    style = "filled"
    search_ranges: ClassVar = {"max_depth": SearchRange(2, 30), "min_leaf_rows": SearchRange(1, 50)}

    max_depth: int | None = None
    min_leaf_rows: int | None = None
    seed: int = 0

    def fit(self, data: TrainingData) -> TreeEnsemble:
        from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

        row_count = len(data.y)
        # A leaf size that grows with the table limits a single tree's overfitting.
        default_leaf_size = min(row_count**0.5 / (6 if data.class_count else 1), row_count / 50)
        tree = (DecisionTreeClassifier if data.class_count else DecisionTreeRegressor)(
            max_depth=self.max_depth,
            min_samples_leaf=self.min_leaf_rows or max(1, round(default_leaf_size)),
            random_state=self.seed,
        )
        return _fit_ensemble(data, lambda X, y: [tree.fit(X, y, data.weights)])


@dataclass(frozen=True, kw_only=True)
class ForestLearner(Learner):
    name = "random forest"
    style = "filled"
    search_ranges: ClassVar = {
        "min_leaf_rows": SearchRange(1, 30),
        "column_share": SearchRange(0.1, 1.0, log=False),
    }

    trees: int = 100
    max_depth: int | None = None
    min_leaf_rows: int = 1
    column_share: float | None = None
    seed: int = 0

    def fit(self, data: TrainingData) -> TreeEnsemble:
        from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

        is_large = data.X.size > 50_000
        forest = (RandomForestClassifier if data.class_count else RandomForestRegressor)(
            max_depth=self.max_depth,
            min_samples_leaf=self.min_leaf_rows,
            max_features=self.column_share or ("sqrt" if data.class_count else 0.4),
            max_samples=min(len(data.y), MAX_ROWS_PER_TREE),
            random_state=self.seed,
            warm_start=True,
        )

        def fit_in_batches(X: FeatureMatrix, y: Array) -> Any:
            tree_count = 0
            while tree_count < self.trees:
                worker_count = threads() if is_large else 1
                tree_count = min(self.trees, tree_count + (4 * worker_count if is_large else 100))
                forest.set_params(n_estimators=tree_count, n_jobs=worker_count)
                forest.fit(X, y, data.weights)
                progress(tree_count / self.trees)
            return forest.estimators_

        return _fit_ensemble(data, fit_in_batches)


def fit_extra_trees(data: TrainingData, tree_count: int, seed: int) -> tuple[TreeEnsemble, Array]:
    """Return `tree_count` extremely randomized trees for each fold, and their out-of-fold outputs.

    Where rows are ordered in time, the returned trees are fitted on all rows instead.
    """
    from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

    outputs: list[Array] = []

    def fit_forest(X: Array, y: Array, rows: Array, count: int) -> Any:
        progress()
        return (ExtraTreesClassifier if data.class_count else ExtraTreesRegressor)(
            count,
            min_samples_leaf=max(2, len(y) // 3000),
            max_features=min(X.shape[1], max(2, round(X.shape[1] * 0.5)), 50),
            random_state=(seed + len(outputs)) % 2**32,
        ).fit(X[rows], y[rows], select_weights(data.weights, rows))

    def fit_folds(X: Array, y: Array) -> list[Any]:
        trees = []
        for train, test in data.folds:
            forest = fit_forest(X, y, train, tree_count)
            predict = forest.predict_proba if data.class_count else forest.predict
            outputs.append(predict(X[test]).reshape(len(test), -1))
            trees += forest.estimators_
        if data.is_time_ordered:
            return list(fit_forest(X, y, np.arange(len(y)), len(trees)).estimators_)
        return trees

    ensemble = _fit_ensemble(data, fit_folds)
    _, offset, scale = data.standardize_target()
    return ensemble, np.vstack(outputs) * scale + offset


def _fit_ensemble(
    data: TrainingData, fit_estimators: Callable[[FeatureMatrix, Array], Sequence[Any]]
) -> TreeEnsemble:
    """Fit scikit-learn trees, and return them in the units of `data`."""
    if data.word_count > MAX_WORDS:
        columns = data.select_columns(MAX_WORDS)
        selected = data._replace(X=data.X[:, columns], word_count=MAX_WORDS)
        ensemble = _fit_ensemble(selected, fit_estimators)
        return replace(ensemble, feature=columns[ensemble.feature])
    X, values_by_feature = _rank_imprecise_features(data.X)
    if not isinstance(X, np.ndarray):
        # scikit-learn's dense splitter is faster while the matrix is small.
        X = X.toarray("F") if X.shape[0] * X.shape[1] <= MAX_DENSE_CELLS else X.tocsc()
    y, offset, scale = data.standardize_target()
    trees = [estimator.tree_ for estimator in fit_estimators(X, y)]
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
    children = [np.column_stack([tree.children_left, tree.children_right]) for tree in trees]
    feature = np.concatenate([tree.feature for tree in trees])
    threshold = np.concatenate([tree.threshold for tree in trees])
    for index, values in values_by_feature.items():
        ranks = np.arange(len(values)) - np.searchsorted(values, 0)
        threshold[feature == index] = np.interp(threshold[feature == index], ranks, values)
    return TreeEnsemble(
        roots,
        np.vstack([np.where(c < 0, -1, c + root) for c, root in zip(children, roots, strict=True)]),
        feature,
        threshold,
        np.vstack([tree.value[:, 0] for tree in trees]) * scale + offset,
    )


def _rank_imprecise_features(X: FeatureMatrix) -> tuple[FeatureMatrix, dict[int, Array]]:
    """`X` as float32, which scikit-learn's trees require, with ranks where that loses values.

    The second result has the sorted distinct values of each ranked feature. Zero has rank 0, so
    a sparse matrix stays sparse.
    """
    if X.dtype == np.float32:
        return X, {}
    ranked = X.copy("F") if isinstance(X, np.ndarray) else X.tocsc()
    if isinstance(ranked, np.ndarray):
        columns = list(ranked.T)
    else:
        columns = [ranked.data[start:end] for start, end in pairwise(ranked.indptr)]
    values_by_feature = {}
    for index, column in enumerate(columns):
        if needs_double_precision(column):
            values = values_by_feature[index] = np.union1d(column, 0)
            column[:] = np.searchsorted(values, column) - np.searchsorted(values, 0)
    return ranked.astype(np.float32), values_by_feature
