"""A random sample of a table's rows, and the pair statistics that every detector uses.

Each detector asks whether some pairs of rows (with one key, or adjacent in time) differ less
than control pairs do.
"""

from collections.abc import Collection
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from thinkgraph.blocks.transforms.matrix import Array

MIN_SAMPLE_ROWS = 10_000
MIN_PAIR_COUNT = 15
MIN_CONTROL_COUNT = 1500
MIN_Z_SCORE = 3.5
MAX_CLASS_DIMENSIONS = 8
MAX_MODELLED_COLUMNS = 100
BIN_COUNT = 16

type Pairs = tuple[Array, Array]
"""Two arrays of row indices, of equal length."""


class Target(NamedTuple):
    """The target of each row: a class code, or a number to regress."""

    y: Array
    class_count: int

    def select_rows(self, rows: Array) -> Target:
        """Return the target of `rows`."""
        return Target(self.y[rows], self.class_count)


class Effect(NamedTuple):
    """How much less some pairs of rows differ than their control pairs."""

    share: float = 0.0
    """1 if the pairs are equal, 0 if they differ as the controls do or the gain is chance."""
    reduction: float = 0.0
    """The same gain as a share of the target's variance."""


class RowSample:
    """Rows of `frame` in their order, with each column as integer codes and as ranks.

    The size grows with the square root of the table's, which keeps about 100 pairs in the sample
    even if each row has only one related row.

    Args:
        frame: All rows, without the target.
        target: The target of all rows, or None if it is not known.
        unused: Columns that are evidence of structure, but that the learner does not get.
    """

    def __init__(
        self, frame: pl.DataFrame, target: Target | None, unused: Collection[str] = ()
    ) -> None:
        self.unused = unused
        self.frame, self.target, self.names = frame, target, frame.columns
        self.rng = np.random.default_rng(0)
        self.size = min(frame.height, max(MIN_SAMPLE_ROWS, int(15 * frame.height**0.5)))
        self.rows = np.sort(self.rng.choice(frame.height, self.size, replace=False, shuffle=False))
        self.values = frame if self.size == frame.height else frame[self.rows]
        dense_ranks = normalize_text(self.values).select(pl.all().rank("dense").fill_null(0))
        self.codes = dense_ranks.to_numpy(order="fortran").T.astype(np.int32)
        """A row for each column. Code 0 is a missing value."""
        self.is_ordered = np.array([t.is_numeric() or t.is_temporal() for t in frame.dtypes])
        counts = [np.bincount(codes) for codes in self.codes]
        self.distinct_counts = np.array([np.count_nonzero(count[1:]) for count in counts])
        self.pair_count = max(self.size * (self.size - 1) / 2, 1)
        self.match_rates = np.array([count_pairs(count) for count in counts]) / self.pair_count
        """For each column, the probability that two random rows have the same value."""

    def select_rows(self, rows: Array) -> RowSample:
        """Return a new sample, drawn from the rows of `frame` with the indices `rows`."""
        return RowSample(
            self.frame[rows], self.target and self.target.select_rows(rows), self.unused
        )

    @cached_property
    def ranks(self) -> Array:
        """A row for each column: mid-ranks with mean 0 and variance 1."""
        return np.array([_standardize_ranks(codes) for codes in self.codes], np.float32)

    @cached_property
    def y(self) -> Array:
        """The target as columns of total variance 1: its ranks, or its classes as vectors."""
        assert self.target is not None
        y, class_count = self.target.select_rows(self.rows)
        if not class_count:
            return _standardize_ranks(np.unique(y, return_inverse=True)[1])[:, None]
        if class_count > MAX_CLASS_DIMENSIONS:
            vectors = self.rng.normal(size=(class_count, MAX_CLASS_DIMENSIONS))[y]
        else:
            vectors = np.eye(class_count)[y, int(class_count == 2) :]
        return np.asarray(
            (vectors - vectors.mean(axis=0)) / (vectors.var(axis=0).sum() or 1) ** 0.5
        )

    @cached_property
    def residual(self) -> Array:
        """`y` less the effects of numbers and of categories with few levels."""
        return self.compute_residual((), max_level_count=BIN_COUNT)

    def compute_residual(self, excluded: Collection[int], max_level_count: int) -> Array:
        """Return `y` less an additive model of the binned columns, fitted by backfitting.

        Args:
            excluded: The indices of columns to leave out of the model.
            max_level_count: Categories with more levels are left out too.
        """
        residual, bins = self.y.copy(), []
        for index, codes in enumerate(self.codes[:MAX_MODELLED_COLUMNS]):
            if index in excluded or self.names[index] in self.unused:
                continue
            if self.distinct_counts[index] <= max_level_count:
                bins.append(codes)
            elif self.is_ordered[index]:
                bins.append(assign_bins(codes, BIN_COUNT))
        bins.sort(key=lambda codes: -measure_explained_share(self.y, codes))
        for codes in bins * 2:
            if measure_explained_share(residual, codes):
                residual -= compute_group_means(residual, codes)[codes]
        return residual

    def pair_within_groups(self, labels: Array) -> Pairs:
        """Chain the rows of each label in random order: n rows give n - 1 pairs."""
        first, second = self.pair_adjacent_rows(labels)
        is_same = labels[first] == labels[second]
        return first[is_same], second[is_same]

    def pair_adjacent_rows(self, keys: Array) -> Pairs:
        """Pair each row with the next in the order of `keys`."""
        order = self.sort_rows(keys)
        return order[:-1], order[1:]

    def sort_rows(self, keys: Array) -> Array:
        """Return the row indices in the order of the non-negative `keys`, with ties shuffled."""
        if keys.max() < 2**16:
            keys = keys.astype(np.uint16)  # NumPy sorts these by radix, several times faster.
        return np.asarray(self.permutation[np.argsort(keys[self.permutation], kind="stable")])

    def pair_at_random(self, rows: Array) -> Pairs:
        """Pair each of `rows` with a random row, or with several if they are few."""
        rows = np.tile(rows, MIN_CONTROL_COUNT // (len(rows) + 1) + 1)
        return rows, self.rng.integers(self.size, size=len(rows))

    @cached_property
    def permutation(self) -> Array:
        return self.rng.permutation(self.size)


def normalize_text(frame: pl.DataFrame) -> pl.DataFrame:
    """Return `frame` with text in lower case and without surrounding spaces."""
    if pl.String not in frame.dtypes:
        return frame
    return frame.with_columns(pl.col(pl.String).str.strip_chars().str.to_lowercase())


def count_pairs(group_sizes: Array) -> float:
    """Return the number of pairs of rows that share a group."""
    return float((group_sizes * (group_sizes - 1.0)).sum() / 2)


def measure_effect(values: Array, pairs: Pairs, controls: Pairs) -> Effect:
    """Compare the squared differences in `values`, a matrix, of `pairs` and of `controls`."""
    if min(len(pairs[0]), len(controls[0])) < MIN_PAIR_COUNT:
        return Effect()
    paired, control = (((values[a] - values[b]) ** 2).sum(axis=1) for a, b in (pairs, controls))
    gain = control.mean() - paired.mean()
    if gain <= MIN_Z_SCORE * (paired.var() / len(paired) + control.var() / len(control)) ** 0.5:
        return Effect()
    return Effect(float(gain / control.mean()), float(gain / 2))


def assign_bins(codes: Array, bin_count: int) -> Array:
    """Return each row's quantile bin. Rows with equal `codes` share a bin."""
    counts = np.bincount(codes)
    return np.asarray(((np.cumsum(counts) - counts) * bin_count // len(codes))[codes])


def compute_group_means(values: Array, labels: Array) -> Array:
    """Return a row for each label: the mean of its rows of `values`, or 0 if it has none."""
    sums = np.column_stack([np.bincount(labels, column) for column in values.T])
    return np.asarray(sums / np.maximum(np.bincount(labels), 1)[:, None])


def measure_explained_share(values: Array, labels: Array) -> float:
    """Return the adjusted R² of the labels' means, or 0 if an F-test finds it insignificant."""
    counts, centred = np.bincount(labels), values - values.mean(axis=0)
    degrees, total = np.count_nonzero(counts) - 1, (centred**2).sum()
    if not 0 < degrees < len(values) - 2 or not total:
        return 0.0
    between = (compute_group_means(centred, labels) ** 2).sum(axis=1) @ counts
    noise = (total - between) / (len(values) - degrees - 1)
    # The Wilson-Hilferty approximation to the chi-squared quantile.
    critical = degrees * (1 - 2 / (9 * degrees) + MIN_Z_SCORE * (2 / (9 * degrees)) ** 0.5) ** 3
    return float((between - degrees * noise) / total) if between > critical * noise else 0.0


def _standardize_ranks(codes: Array) -> Array:
    counts = np.bincount(codes)
    ranks = (np.cumsum(counts) - counts / 2)[codes]
    return np.asarray((ranks - ranks.mean()) / (ranks.std() or 1))
