"""Sums, differences, products and ratios of two columns, and the search for useful ones."""

from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from thinkgraph.blocks.learners.base import Predictor, TrainingData
from thinkgraph.blocks.learners.basis import get_dense_columns
from thinkgraph.blocks.transforms.matrix import Array, FeatureMatrix

MAX_PAIRED_COLUMNS = 10
MIN_DISTINCT_VALUES = 5
QUANTILE_COUNT = 12
MIN_GAIN = 20
"""A pair that explains nothing exceeds this with a probability of 5%."""


@dataclass(frozen=True, eq=False)
class ColumnPairs(Predictor):
    """Each output is a sum of two terms: `factor * (x + shift)`, or `factor * log(x + shift)`.

    The arrays have the shape (2, outputs). A logarithm reads a negative `x` as 0.
    """

    batch_row_count = 4096

    sources: Array
    shifts: Array
    factors: Array
    is_logarithmic: Array

    def predict(self, X: FeatureMatrix) -> Array:
        values = get_dense_columns(X, int(self.sources.max()) + 1)[:, self.sources].astype(float)
        values = np.where(self.is_logarithmic & (values < 0), 0, values) + self.shifts
        np.log(values, out=values, where=self.is_logarithmic)
        # Infinities of opposite signs give NaN, which trees read as a missing value.
        with np.errstate(invalid="ignore"):
            return np.asarray((values * self.factors).sum(axis=1))


def select_column_pairs(
    data: TrainingData, relevance: Array, outputs: Array, max_count: int
) -> ColumnPairs | None:
    """Return the pairs whose quantile bins explain the most of a model's residuals, if any do.

    Args:
        data: The rows, as a dense matrix.
        relevance: A factor for each column. Only the most relevant numbers are paired.
        outputs: The model's outputs for those rows.
        max_count: The maximum number of pairs.
    """
    if not (candidates := _list_candidate_pairs(data, relevance)):
        return None
    # Ties are shuffled: in a file that is sorted by the target, their order would be a gain.
    rows = np.random.default_rng(0).permutation(len(data.y))
    residuals = (data.encode_targets() - outputs)[rows]
    residuals = residuals.clip(*np.quantile(residuals, [0.005, 0.995]))
    residuals -= residuals.mean(axis=0)
    starts = np.arange(QUANTILE_COUNT) * len(rows) // QUANTILE_COUNT
    columns = _stack_pairs(candidates).predict(data.X[rows]).T.astype(np.float32, "C")
    sums = np.array([np.add.reduceat(residuals[each.argsort()], starts) for each in columns])
    # By chance alone, this is at most a chi-squared variable with `QUANTILE_COUNT` - 1 degrees.
    gains = (sums**2).sum(axis=(1, 2)) * QUANTILE_COUNT / ((residuals**2).sum() or 1)
    best = np.argsort(-gains, kind="stable")[:max_count]
    selected = [candidates[index] for index in best if gains[index] > MIN_GAIN]
    return _stack_pairs(selected) if selected else None


class _Term(NamedTuple):
    source: int
    shift: float
    factor: float
    is_logarithmic: bool

    def negate(self) -> _Term:
        return self._replace(factor=-self.factor)


def _list_candidate_pairs(data: TrainingData, relevance: Array) -> list[tuple[_Term, _Term]]:
    """Products and ratios of non-negative columns, and sums and differences of other numbers."""
    terms: list[tuple[_Term, _Term | None]] = []
    for index in np.argsort(-relevance, kind="stable").tolist():
        values = data.X[np.isfinite(data.X[:, index]), index].astype(float)
        if index in data.categorical_indices or len(np.unique(values)) < MIN_DISTINCT_VALUES:
            continue
        # The shift keeps the logarithm of 0 finite.
        shift = values.mean() * (1e-9 if values.min() else 0.05)
        logarithm = _Term(index, shift, 1, True) if values.min() >= 0 else None
        terms.append((_Term(index, -values.mean(), 1 / (values.std() or 1), False), logarithm))
        if len(terms) == MAX_PAIRED_COLUMNS:
            break
    pairs = []
    for (first, first_log), (second, second_log) in combinations(terms, 2):
        if not (first_log and second_log):
            pairs += [(first, second), (first, second.negate())]
            continue
        pairs += [(first_log, second_log), (first_log, second_log.negate())]
        # Columns of similar spread may be parts of one total.
        pairs += [(first, second)] if 0.2 < first.factor / second.factor < 5 else []
    return pairs


def _stack_pairs(pairs: list[tuple[_Term, _Term]]) -> ColumnPairs:
    sources, shifts, factors, is_logarithmic = np.array(pairs).T
    return ColumnPairs(sources.astype(np.intp), shifts, factors, is_logarithmic > 0)
