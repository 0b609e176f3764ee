"""One-hot, ordinal and target encoding of categories."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from thinkgraph.blocks.columns import format_names, make_unique_name
from thinkgraph.blocks.context import note
from thinkgraph.blocks.errors import BlockError
from thinkgraph.blocks.models.target import encode_supervision_target, format_class_labels
from thinkgraph.blocks.transforms.base import FittableColumnTransform, Transform
from thinkgraph.blocks.transforms.categories import count_levels, encode_levels, is_free_text
from thinkgraph.blocks.transforms.matrix import Array

TARGET_ENCODING_FOLDS = 5


@dataclass(frozen=True)
class FittedOneHotEncoder(Transform):
    indicator_names: Mapping[str, Mapping[str, str]]
    """For each source column, the name of each level's indicator column."""

    def sources(self) -> Mapping[str, list[str]]:
        indicators = self.indicator_names.items()
        return {name: [source] for source, names in indicators for name in names.values()}

    def compute(self, frame: pl.DataFrame, outputs: Collection[str]) -> pl.DataFrame:
        columns: list[pl.Series] = []
        for source, names in self.indicator_names.items():
            if indices := {name: i for i, name in enumerate(names.values()) if name in outputs}:
                codes = _get_codes(frame[source], tuple(names))
                codes = codes.astype(np.min_scalar_type(len(names)))
                indicators = np.array([*indices.values()], codes.dtype)[:, None] == codes
                columns += map(pl.Series, indices, indicators.view(np.int8), strict=False)
        return frame.drop(list(outputs), strict=False).hstack(columns)

    def drops(self, column: str) -> bool:
        return column in self.indicator_names


@dataclass(frozen=True, eq=False)
class CategoryMapping:
    source: str
    levels: tuple[str, ...]
    values: Array
    """One for each level, and a last one for missing and unseen categories."""


@dataclass(frozen=True, eq=False)
class FittedCategoryMapper(Transform):
    mappings: Mapping[str, CategoryMapping]
    """By output column."""

    def compute(self, frame: pl.DataFrame, outputs: Collection[str]) -> pl.DataFrame:
        columns = []
        for name in outputs:
            mapping = self.mappings[name]
            codes = _get_codes(frame[mapping.source], mapping.levels)
            columns.append(pl.Series(name, mapping.values[codes], nan_to_null=True))
        return frame.with_columns(columns)

    def sources(self) -> Mapping[str, list[str]]:
        return {name: [mapping.source] for name, mapping in self.mappings.items()}

    def drops(self, column: str) -> bool:
        return any(column == mapping.source for mapping in self.mappings.values())


@dataclass(frozen=True)
class CategoryEncoder(FittableColumnTransform):
    name = "encode"

    method: Literal["one_hot", "ordinal"]
    max_categories: int

    def fit(self, frame: pl.DataFrame, withheld: Collection[str]) -> Transform:
        counts_by_source = _count_categories(self, frame, withheld)
        if self.method == "ordinal":
            return FittedCategoryMapper({n: _fit_ordinal(frame[n]) for n in counts_by_source})
        indicator_names: dict[str, dict[str, str]] = {source: {} for source in counts_by_source}
        used_names = set(frame.columns)
        for source, counts in counts_by_source.items():
            if counts.height > self.max_categories:
                note(f'"{source}" is encoded by its {self.max_categories} most frequent values.')
            for level in counts["level"].head(self.max_categories).sort():
                used_names.add(name := make_unique_name(f"{source}={level}", used_names))
                indicator_names[source][level] = name
        return FittedOneHotEncoder(indicator_names)


@dataclass(frozen=True)
class TargetEncoder(FittableColumnTransform):
    """Replaces each category by its mean target, shrunk toward the overall mean."""

    name = "target_encode"

    target: str
    smoothing: float
    seed: int

    def get_target(self) -> str:
        return self.target

    def fit_apply(
        self, frame: pl.DataFrame, withheld: Collection[str]
    ) -> tuple[Transform, pl.DataFrame]:
        is_labelled, y, classes = encode_supervision_target(frame[self.target])
        if len(classes) > 20:
            raise BlockError(f'"{self.target}" has over 20 classes, too many to encode by.')
        labels = format_class_labels(classes)
        indicators = {f"→{label}": y == code for code, label in enumerate(labels)}
        target_by_suffix = indicators if len(classes) > 2 else {"": y}
        folds = np.random.default_rng(self.seed).permutation(len(y)) % TARGET_ENCODING_FOLDS
        mappings, columns = {}, []
        for source, counts in _count_categories(self, frame, {*withheld, self.target}).items():
            levels = tuple(counts["level"])
            codes = _get_codes(frame[source], levels)
            for suffix, target in target_by_suffix.items():
                name = make_unique_name(source + suffix, frame.columns) if suffix else source
                means = self._compute_means(codes[is_labelled], folds, target, len(levels))
                mappings[name] = CategoryMapping(source, levels, means[0])
                # A labelled row gets the out-of-fold mean, so its own target does not leak.
                values = means[0][codes]
                values[is_labelled] = means[folds + 1, codes[is_labelled]]
                columns.append(pl.Series(name, values))
        replaced = {mapping.source for mapping in mappings.values()} - mappings.keys()
        return FittedCategoryMapper(mappings), frame.with_columns(columns).drop(replaced)

    def _compute_means(self, codes: Array, folds: Array, target: Array, level_count: int) -> Array:
        """Each level's smoothed mean: over all folds in row 0, and without fold k in row k + 1."""
        shape = (TARGET_ENCODING_FOLDS, level_count + 1)
        cells = folds * shape[1] + codes
        sums = np.bincount(cells, target, shape[0] * shape[1]).reshape(shape)
        counts = np.bincount(cells, None, shape[0] * shape[1]).reshape(shape)
        sums, counts = (np.vstack([a.sum(axis=0), a.sum(axis=0) - a]) for a in (sums, counts))
        overall = (sums.sum(axis=1) / np.maximum(counts.sum(axis=1), 1))[:, None]
        means: Array = (sums + self.smoothing * overall) / (counts + self.smoothing)
        means[:, -1] = overall[:, 0]
        return means


def _count_categories(
    step: FittableColumnTransform, frame: pl.DataFrame, withheld: Collection[str]
) -> dict[str, pl.DataFrame]:
    """The level counts of each column that `step` encodes."""
    names = step.select_columns(frame, withheld, ("category", "text"))
    counts = {
        name: count_levels(frame[name]) for name in names if not frame[name].dtype.is_nested()
    }
    free_text = [] if step.columns else [name for name in counts if is_free_text(counts[name])]
    if free_text:
        note(f"Not encoded, as identifiers or free text: {format_names(free_text)}.")
    return {name: counts[name] for name in counts if name not in free_text}


def _get_codes(column: pl.Series, levels: tuple[str, ...]) -> Array:
    return encode_levels(column, levels).fill_null(len(levels)).to_numpy()


def _fit_ordinal(column: pl.Series) -> CategoryMapping:
    levels = tuple(column.drop_nulls().unique().sort().cast(pl.String))
    return CategoryMapping(column.name, levels, np.append(np.arange(len(levels)), np.nan))
