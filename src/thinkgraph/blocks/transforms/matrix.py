"""Encoding a table, with its missing values, categories and dates, as a feature matrix."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from thinkgraph.blocks.columns import format_names, get_column_kind
from thinkgraph.blocks.context import note
from thinkgraph.blocks.errors import BlockError
from thinkgraph.blocks.transforms.categories import (
    count_levels,
    encode_levels,
    is_free_text,
    is_row_number,
)
from thinkgraph.blocks.transforms.ngrams import (
    TOKENS,
    NgramVocabulary,
    fit_ngram_vocabulary,
    is_prose,
)
from thinkgraph.table_io.parsing import replace_infinities

Array = NDArray[Any]
FeatureMatrix = Array | Any
"""A NumPy array, or a `scipy.sparse.csr_array` if the table has a sparse vector column."""
MatrixStyle = Literal["scaled", "filled", "native"]
"""Standardized and one-hot; imputed and one-hot; or with NaN and category codes."""

SPARSE_VECTOR = pl.List(pl.Struct({"index": pl.Int32, "weight": pl.Float32}))
"""The dtype of a column that holds many features, as each row's nonzero entries by index."""

SCALED_TEXT_NORM = 1.5
"""With unit norm, the default L2 penalty of a linear model would underfit text."""
MAX_ROWS_WITHOUT_POLARS = 16
MAX_ONE_HOT_LEVELS = 50
MAX_NATIVE_LEVELS = 1000
MICROSECONDS_PER_DAY = 86_400e6
YEAR, WEEK, DAY = 365.2425, 7.0, 1.0
MIN_PHASE_RANGE = 0.005
"""In cycles. Leap years move a fixed date by less."""


@dataclass(frozen=True, eq=False)
class MatrixEncoder:
    """The features are the numbers, each date's day and cycles, categories, then words."""

    style: MatrixStyle
    numbers: tuple[str, ...]
    date_periods: Mapping[str, tuple[float, ...]]
    """For each date column, the periods of its cyclic features, in days."""
    levels: Mapping[str, tuple[str, ...]]
    single_precision: bool = True
    # These three cover the features of numbers and dates.
    fill_values: Array | None = None
    offsets: Array | None = None
    scales: Array | None = None
    sparse_scales: Mapping[str, Array] = field(default_factory=dict)
    """For each sparse vector column, the divisor of each of its features."""
    vocabularies: Mapping[str, NgramVocabulary] = field(default_factory=dict)
    """The terms of each column of free text."""

    @property
    def columns(self) -> list[str]:
        """The table columns that it reads."""
        return [*self.numbers, *self.date_periods, *self.levels, *self._count_words()]

    @property
    def categorical_indices(self) -> list[int]:
        """The features that hold category codes."""
        start = len(self._build_continuous_features())
        return list(range(start, start + len(self.levels))) if self.style == "native" else []

    @property
    def word_count(self) -> int:
        """The number of features, at the end, that are TF-IDF weights."""
        return sum(self._count_words().values())

    def get_feature_sources(self) -> list[str]:
        """Return the source column of each feature."""
        features_per_period = 2 if self.style == "scaled" else 1
        sources = list(self.numbers)
        for name, periods in self.date_periods.items():
            sources += [name] * (1 + features_per_period * len(periods))
        for name, levels in self.levels.items():
            sources += [name] * (1 if self.style == "native" else len(levels))
        return sources + [name for name, count in self._count_words().items() for _ in range(count)]

    def encode(self, frame: pl.DataFrame) -> FeatureMatrix:
        """Return a row of features for each row of `frame`."""
        dense = self._encode_dense(frame)
        if not (self.sparse_scales or self.vocabularies):
            return dense
        sparse = [
            _unpack_vectors(frame[name], self.sparse_scales[name]) for name in self.sparse_scales
        ]
        sparse += [terms.compute_weights(frame[name]) for name, terms in self.vocabularies.items()]
        return stack_columns([dense, *sparse] if dense.size else sparse).astype(
            np.float32 if self.single_precision else np.float64
        )

    def _count_words(self) -> dict[str, int]:
        counts = {name: len(scales) for name, scales in self.sparse_scales.items()}
        return counts | {name: len(terms.idf) for name, terms in self.vocabularies.items()}

    def _encode_dense(self, frame: pl.DataFrame) -> Array:
        is_small = 0 < frame.height <= MAX_ROWS_WITHOUT_POLARS
        X = self._collect_few_rows(frame) if is_small else self._collect_columns(frame)
        if self.fill_values is not None:
            continuous = X[:, : len(self.fill_values)]
            np.copyto(continuous, self.fill_values, where=~np.isfinite(continuous))
            if self.offsets is not None:
                continuous -= self.offsets
                continuous /= self.scales
        return X

    def _collect_few_rows(self, frame: pl.DataFrame) -> Array:
        """The result of `_collect_columns`, without the fixed cost of a polars expression each."""
        numbers = (frame.get_column(name) for name in self.numbers)
        columns = [
            (column if column.dtype.is_numeric() else column.cast(pl.Float64)).to_list()
            for column in numbers
        ]
        for name, periods in self.date_periods.items():
            microseconds = frame.get_column(name).dt.epoch("us").to_list()
            day = np.array(microseconds, float) / MICROSECONDS_PER_DAY
            columns += self._expand_day(day, periods, np.sin, np.cos)
        for name, levels in self.levels.items():
            values = frame.get_column(name).to_list()
            if not all(isinstance(value, str | None) for value in values):
                return self._collect_columns(frame)
            if self.style == "native":
                columns.append([levels.index(v) if v in levels else None for v in values])
            else:
                columns += [[value == level for value in values] for level in levels]
        with np.errstate(over="ignore"):
            X = np.array(columns, np.float32 if self.single_precision else np.float64)
        return X.reshape(len(columns), frame.height).T

    def _collect_columns(self, frame: pl.DataFrame) -> Array:
        dtype = pl.Float32 if self.single_precision else pl.Float64
        features = self._build_continuous_features()
        for name, levels in self.levels.items():
            code = pl.lit(encode_levels(frame[name], levels))
            one_hot = (code.eq_missing(index) for index in range(len(levels)))
            features += [code] if self.style == "native" else one_hot
        named = (feature.cast(dtype).alias(str(index)) for index, feature in enumerate(features))
        return frame.select(named).to_numpy(writable=True)

    def _build_continuous_features(self) -> list[pl.Expr]:
        features = [pl.col(name) for name in self.numbers]
        for name, periods in self.date_periods.items():
            day = pl.col(name).dt.epoch("us") / MICROSECONDS_PER_DAY
            features += self._expand_day(day, periods, pl.Expr.sin, pl.Expr.cos)
        return features

    def _expand_day(self, day: Any, periods: Sequence[float], sin: Any, cos: Any) -> list[Any]:
        """`day`, an expression or an array, and its phase in each of `periods`."""
        features = [day]
        for period in periods:
            angle = day * (2 * np.pi / period)
            features += [sin(angle), cos(angle)] if self.style == "scaled" else [day % period]
        return features


def fit_matrix_encoder(
    frame: pl.DataFrame,
    columns: Sequence[str] | None = None,
    style: MatrixStyle = "scaled",
    *,
    exclude_row_numbers: bool = True,
    vectorize_text: bool = False,
) -> MatrixEncoder:
    """Fit an encoder. Constant columns and identifiers are left out, with a note.

    Args:
        frame: The training rows.
        columns: The candidate features; by default all columns.
        style: The encoding that the learner needs.
        exclude_row_numbers: Whether to leave out unique integers with a name such as "id".
        vectorize_text: Whether free text becomes sparse n-gram weights, or is left out.

    Raises:
        BlockError: No column is usable, or a number overflows float32.
    """
    features = frame if columns is None else frame.select(columns)
    numbers, date_periods, levels, sparse_scales = [], {}, {}, {}
    vocabularies, constant, identifiers = {}, [], []
    for column in map(mask_non_finite, features):
        kind = get_column_kind(column.dtype)
        if column.dtype == SPARSE_VECTOR:
            sparse_scales[column.name] = _fit_sparse_scales(column, style)
        elif column.dtype == TOKENS or (vectorize_text and _is_free_prose(column)):
            norm = SCALED_TEXT_NORM if style == "scaled" else 0.5**0.5
            if vocabulary := fit_ngram_vocabulary(column, norm):
                vocabularies[column.name] = vocabulary
                if column.dtype != TOKENS:
                    note(f'"{column.name}" is read as text, by its words and character n-grams.')
            else:
                identifiers.append(column.name)
        elif kind in ("category", "text"):
            counts = count_levels(column)
            if counts.height + column.has_nulls() < 2:
                constant.append(column.name)
            elif is_free_text(counts):
                identifiers.append(column.name)
            else:
                levels[column.name] = _select_frequent_levels(column.name, counts, style)
        elif column.min() == column.max() and not _is_missingness_usable(column, style):
            constant.append(column.name)
        elif exclude_row_numbers and is_row_number(column):
            identifiers.append(column.name)
        elif kind == "date":
            date_periods[column.name] = _select_date_periods(column)
        else:
            require_float32_range(column)
            numbers.append(column.name)
    excluded = {"constant": constant, "identifiers or free text": identifiers}
    messages = [
        f"Left out as {reason}: {format_names(names)}."
        for reason, names in excluded.items()
        if names
    ]
    for message in messages:
        note(message)
    encoder = MatrixEncoder(style, tuple(numbers), date_periods, levels, single_precision=False)
    if not (encoder.columns or sparse_scales or vocabularies):
        raise BlockError(" ".join(["no column is left to learn from.", *messages]))
    encoder = _fit_continuous_features(encoder, features)
    return replace(encoder, sparse_scales=sparse_scales, vocabularies=vocabularies)


def stack_columns(matrices: Sequence[FeatureMatrix]) -> FeatureMatrix:
    """Return `matrices` concatenated horizontally: sparse, if any of them is."""
    if all(isinstance(matrix, np.ndarray) for matrix in matrices):
        return np.hstack(matrices)
    from scipy.sparse import csr_array, hstack

    return hstack([csr_array(matrix) for matrix in matrices], format="csr")


def needs_double_precision(values: Array) -> bool:
    """Return whether float32 would merge distinct `values`, as it does Unix times.

    scikit-learn's trees also treat differences below 1e-7 as ties. A sample decides.
    """
    distinct = np.unique(values[:: len(values) // 2000 + 1])
    distinct = distinct[np.isfinite(distinct)]
    resolution = np.maximum(np.abs(distinct[1:]) * 2.0**-22, 4e-7)
    return bool((np.diff(distinct) < resolution).sum() > len(distinct) / 50)


def mask_non_finite(column: pl.Series) -> pl.Series:
    """Return `column` with null for NaN and infinity. A finite sum proves that there is none."""
    is_finite = not column.dtype.is_float() or np.isfinite(float(column.sum()))
    return column if is_finite else replace_infinities(column)


def require_float32_range(column: pl.Series) -> None:
    """Raise a BlockError if a value of `column` overflows float32."""
    extremes: Any = (column.min() or 0, column.max() or 0) if column.dtype.is_float() else (0,)
    if max(map(abs, extremes)) > 1e38:
        raise BlockError(f'"{column.name}" has numbers beyond 1e38. Use their logarithm.')


def _is_free_prose(column: pl.Series) -> bool:
    """Sentences that repeat often are categories, unless there are too many to encode."""
    if column.dtype not in (pl.String, pl.Categorical) or not is_prose(column):
        return False
    counts = count_levels(column)
    return is_free_text(counts) or counts.height > MAX_NATIVE_LEVELS


def _is_missingness_usable(column: pl.Series, style: MatrixStyle) -> bool:
    return style == "native" and 0 < column.null_count() < column.len()


def _select_frequent_levels(name: str, counts: pl.DataFrame, style: MatrixStyle) -> tuple[str, ...]:
    limit = MAX_NATIVE_LEVELS if style == "native" else MAX_ONE_HOT_LEVELS
    if counts.height > limit:
        note(f'"{name}" is encoded by its {limit:,} most frequent values. target_encode uses all.')
    return tuple(counts["level"].head(limit))


def _select_date_periods(column: pl.Series) -> tuple[float, ...]:
    days = column.drop_nulls().dt.epoch("us").to_numpy() / MICROSECONDS_PER_DAY
    periods = (YEAR, WEEK) if column.dtype == pl.Date else (YEAR, WEEK, DAY)
    return tuple(period for period in periods if _is_phase_usable((days - days[0]) / period))


def _is_phase_usable(cycles: Array) -> bool:
    """Fewer than two `cycles` are indistinguishable from a trend.

    A constant phase, as of Mondays, varies by rounding error, which standardizing would amplify.
    """
    return bool(np.ptp(cycles) >= 2 and np.abs(cycles - np.rint(cycles)).max() > MIN_PHASE_RANGE)


def _fit_continuous_features(encoder: MatrixEncoder, frame: pl.DataFrame) -> MatrixEncoder:
    """Choose the precision, and the fill values and standardization that the style needs."""
    continuous = replace(encoder, levels={})
    if encoder.style != "scaled":
        sample = continuous.encode(frame.gather_every(frame.height // 2000 + 1))
        encoder = replace(encoder, single_precision=not any(map(needs_double_precision, sample.T)))
    if encoder.style == "native" or not continuous.columns:
        return encoder
    X = continuous.encode(frame)
    is_missing = ~np.isfinite(X)
    medians = np.zeros(X.shape[1])
    for index, values in enumerate(X.T):
        # A sample is accurate enough, and the exact median would dominate the run time.
        present = values[~is_missing[:, index]]
        medians[index] = np.median(present[:: len(present) // 50_000 + 1]) if len(present) else 0
    if encoder.style == "filled":
        return replace(encoder, fill_values=medians)
    np.copyto(X, medians, where=is_missing)
    means, deviations = X.mean(axis=0), X.std(axis=0)
    is_constant = deviations <= 1e-12 * np.maximum(np.abs(means), 1e-100)
    scales = np.where(is_constant, 1, deviations)
    return replace(encoder, fill_values=medians, offsets=means, scales=scales)


def _get_sparse_entries(column: pl.Series) -> tuple[Array, Array, Array]:
    """The weights, feature indices and row offsets of a sparse vector column, as in CSR."""
    entries = column.explode().drop_nulls().struct.unnest()
    row_offsets = np.zeros(len(column) + 1, np.int32)
    np.cumsum(column.list.len().to_numpy(), out=row_offsets[1:])
    return entries["weight"].to_numpy(), entries["index"].to_numpy(writable=True), row_offsets


def _fit_sparse_scales(column: pl.Series, style: MatrixStyle) -> Array:
    """Standard deviations, or ones. Features are not centred, which would make them dense."""
    weights, indices, _ = _get_sparse_entries(column)
    means, mean_squares = (np.bincount(indices, weights**power) / len(column) for power in (1, 2))
    variances = mean_squares - means**2
    return np.sqrt(np.where((variances > 1e-6 * mean_squares) & (style == "scaled"), variances, 1))


def _unpack_vectors(column: pl.Series, scales: Array) -> FeatureMatrix:
    from scipy.sparse import csr_array

    weights, indices, row_offsets = _get_sparse_entries(column)
    shape = (len(column), len(scales))
    return csr_array((weights / scales[indices], indices, row_offsets), shape)
