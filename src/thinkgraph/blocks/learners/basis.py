"""Numeric features for smooth models, computed from a matrix with NaN and category codes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from thinkgraph.blocks.learners.base import Predictor, TrainingData
from thinkgraph.blocks.learners.dense import DenseLayer, apply_activation
from thinkgraph.blocks.transforms.matrix import (
    MAX_NATIVE_LEVELS,
    Array,
    FeatureMatrix,
    stack_columns,
)

MAX_SAMPLE_ROWS = 5000
MAX_COLUMNS = 1000
MAX_FEATURES = 800
"""Less relevant columns get no ramps, or no indicators, once there are this many."""
MAX_INDICATORS_PER_COLUMN = 100


@dataclass(frozen=True, eq=False)
class BasisExpansion(Predictor):
    """Clipped copies of columns and indicators, standardized, and then any word weights."""

    batch_row_count = 4096

    sources: Array
    """The column of each clipped feature, and then of each indicator."""
    bounds: Array
    """For each clipped feature: its minimum, its maximum, and its value for NaN."""
    codes: Array
    """The value that each indicator tests for, which may be NaN."""
    offsets: Array
    scales: Array
    word_start: int | None = None
    """The columns from this index on are passed through."""

    def predict(self, X: FeatureMatrix) -> FeatureMatrix:
        features = self.expand(X)
        features -= self.offsets
        features = np.divide(features, self.scales, out=np.empty_like(features, np.float32))
        if self.word_start is None:
            return features
        return stack_columns([features, X[:, self.word_start :]])

    def expand(self, X: FeatureMatrix) -> Array:
        """Return the clipped features and the indicators, before standardization."""
        dense = get_dense_columns(X, int(self.sources.max(initial=-1)) + 1)
        values = dense[:, self.sources[len(self.bounds) :]]
        indicators = np.where(np.isnan(self.codes), ~np.isfinite(values), values == self.codes)
        return np.hstack([self.clip_numbers(dense), indicators])

    def clip_numbers(self, dense: Array) -> Array:
        """Return the clipped features, before standardization."""
        low, high, fill = self.bounds.T
        numbers = dense[:, self.sources[: len(self.bounds)]].astype(float)
        np.copyto(numbers, fill, where=~np.isfinite(numbers))
        return np.asarray(numbers.clip(low, high, out=numbers))


@dataclass(frozen=True, eq=False)
class AdditiveModel(Predictor):
    """`layer` on the features of `expansion`, in float64 and without building the indicators."""

    batch_row_count = 4096

    expansion: BasisExpansion
    layer: DenseLayer

    @cached_property
    def _indicator_table(self) -> tuple[Array, Array, Array]:
        """The columns that have indicators, the first row of each, and the weights of all rows.

        A column's rows are for NaN, for each code from 0, and for all other values.
        """
        expansion, number_count = self.expansion, len(self.expansion.bounds)
        columns, groups = np.unique(expansion.sources[number_count:], return_inverse=True)
        rows = np.nan_to_num(expansion.codes + 1).astype(np.intp).clip(0, MAX_NATIVE_LEVELS)
        sizes = np.zeros(len(columns), np.intp)
        np.maximum.at(sizes, groups, rows + 2)
        starts = np.append(0, sizes.cumsum())
        table = np.zeros((starts[-1], len(self.layer.bias)))
        table[starts[groups] + rows] = self._weights[number_count:]
        return columns, starts, table

    @cached_property
    def _weights(self) -> Array:
        return np.asarray(self.layer.weights / self.expansion.scales[:, None])

    def predict(self, X: FeatureMatrix) -> Array:
        expansion, (columns, starts, table) = self.expansion, self._indicator_table
        dense = get_dense_columns(X, int(expansion.sources.max(initial=-1)) + 1)
        values, count = dense[:, columns], len(expansion.bounds)
        rows = np.where(np.isfinite(values), (values + 1).clip(1, np.diff(starts) - 1), 0)
        sums = table[rows.astype(np.intp) + starts[:-1]].sum(axis=1)
        sums += self.layer.bias - expansion.offsets[count:] @ self._weights[count:]
        numbers = expansion.clip_numbers(dense) - expansion.offsets[:count]
        sums += np.einsum("ij,jk->ik", numbers, self._weights[:count])
        return apply_activation(sums, self.layer.activation)


class Basis(NamedTuple):
    """A fitted expansion, and what is known about each of its features."""

    expansion: BasisExpansion
    is_ramp: Array
    """Whether the feature covers only one interval between two quantiles of its column."""

    def weight_features(self, relevance: Array, ramp_weight: float) -> BasisExpansion:
        """Return the expansion with each feature times its column's `relevance`, and ramps less."""
        factors = relevance[self.expansion.sources] * np.where(self.is_ramp, ramp_weight, 1)
        return replace(self.expansion, scales=self.expansion.scales / factors)


def get_dense_columns(X: FeatureMatrix, column_count: int) -> Array:
    """Return the first `column_count` columns of `X` as a NumPy array."""
    leading = X[:, :column_count]
    return leading if isinstance(leading, np.ndarray) else leading.toarray()


def fit_basis(data: TrainingData, relevance: Array, ramp_count: int) -> Basis:
    """Return the expansion of the columns of `data.X` that have the highest `relevance`.

    A number gives itself with unit variance, and up to `ramp_count` ramps from 0 to 1 between its
    quantiles. A category gives an indicator for each frequent level, and so do missing values.
    """
    dense = get_dense_columns(data.X, data.dense_count)
    rows = np.random.default_rng(0).permutation(len(dense))[:MAX_SAMPLE_ROWS]
    # The extremes of each column join the sample, so that a rare value is not missed.
    sample = dense[np.union1d(rows, [dense.argmin(axis=0), dense.argmax(axis=0)])]
    indices = np.argsort(-relevance, kind="stable")[:MAX_COLUMNS].tolist()
    clipped: list[tuple[float, ...]] = []
    indicators: list[tuple[float, float]] = []
    for index in indices:
        column = sample[:, index].astype(float)
        present = column[np.isfinite(column)]
        if len(present) < len(column):
            indicators.append((index, np.nan))
        levels, counts = np.unique(present, return_counts=True)
        if index in data.categorical_indices:
            indicators += [(index, code) for code in levels[counts > 1][:MAX_INDICATORS_PER_COLUMN]]
        elif len(levels) > 1:
            median, (low, high) = np.median(present), np.quantile(present, [0.002, 0.998])
            # The margin allows some extrapolation, and limits the leverage of outliers.
            margin = (high - low) / 4 or np.ptp(levels)
            clipped.append((index, low - margin, high + margin, median, False))
            knots = _select_knots(present, levels, ramp_count * (len(clipped) < MAX_FEATURES))
            clipped += [(index, *knots[k : k + 2], median, True) for k in range(len(knots) - 1)]
    table, pairs = np.reshape(clipped, (-1, 5)), np.reshape(indicators[:MAX_FEATURES], (-1, 2))
    sources = np.concatenate([table[:, 0], pairs[:, 0]]).astype(np.intp)
    is_ramp = np.append(table[:, 4] > 0, np.zeros(len(pairs), bool))
    unscaled = BasisExpansion(sources, table[:, 1:4], pairs[:, 1], np.zeros(1), np.ones(1))
    features = unscaled.expand(sample)
    scales = np.ones(len(sources))
    deviations = features[:, : len(table)].std(axis=0)
    scales[: len(table)] = np.where(table[:, 4], table[:, 2] - table[:, 1], deviations)
    scales[scales == 0] = 1
    expansion = BasisExpansion(sources, unscaled.bounds, unscaled.codes, features.mean(0), scales)
    return Basis(expansion, is_ramp)


def _select_knots(values: Array, levels: Array, ramp_count: int) -> Array:
    """Quantiles, and the level after a frequent one such as 0, where targets often jump."""
    if len(levels) < 3 or not ramp_count:
        return levels[:0]
    quantiles = np.quantile(values, np.linspace(0, 1, ramp_count + 1), method="nearest")
    knots, counts = np.unique(quantiles, return_counts=True)
    following = np.searchsorted(levels, knots[counts > 2], "right").clip(max=len(levels) - 1)
    return np.union1d(knots, levels[following])
