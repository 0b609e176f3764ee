"""Imputation and scaling."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl

from thinkgraph.blocks.columns import get_column_kind
from thinkgraph.blocks.errors import BlockError
from thinkgraph.blocks.transforms.base import FittableColumnTransform, Transform
from thinkgraph.blocks.transforms.categories import count_levels
from thinkgraph.blocks.transforms.matrix import Array, mask_non_finite, require_float32_range


@dataclass(frozen=True)
class FittedImputer(Transform):
    values: Mapping[str, Any]

    def sources(self) -> Mapping[str, list[str]]:
        return {name: [name] for name in self.values}

    def compute(self, frame: pl.DataFrame, outputs: Collection[str]) -> pl.DataFrame:
        columns = (mask_non_finite(frame[name]) for name in outputs)
        incomplete = (column for column in columns if column.has_nulls())
        return frame.with_columns(pl.lit(c).fill_null(self.values[c.name]) for c in incomplete)


@dataclass(frozen=True)
class Imputer(FittableColumnTransform):
    name = "impute"

    method: Literal["median", "mean", "most_frequent", "zero"]

    def fit(self, frame: pl.DataFrame, withheld: Collection[str]) -> FittedImputer:
        names = self.select_columns(frame, withheld, ("number", "category", "date", "boolean"))
        columns = [mask_non_finite(frame[name]) for name in names]
        present = [column for column in columns if column.null_count() < len(column)]
        fill_values = pl.DataFrame(present).select(
            self._build_fill_expression(c).alias(c.name) for c in present
        )
        values = dict(zip(fill_values.columns, fill_values.row(0) if present else (), strict=True))
        for column in present:
            if column.dtype.is_integer() and not values[column.name] % 1:
                values[column.name] = int(values[column.name])
        return FittedImputer(values)

    def _build_fill_expression(self, column: pl.Series) -> pl.Expr:
        kind, values = get_column_kind(column.dtype), pl.col(column.name)
        if kind == "date":
            return values.median().cast(column.dtype)
        if kind == "boolean":
            return values.mean() > 0.5
        if kind != "number":
            return pl.lit(count_levels(column)["level"][0])
        if self.method == "most_frequent":
            return values.drop_nulls().mode().min()
        if self.method == "median":
            return values.median()
        return pl.lit(float(_get_present_values(column).mean()) if self.method == "mean" else 0.0)


@dataclass(frozen=True)
class FittedScaler(Transform):
    offset_and_scale: Mapping[str, tuple[float, float]]

    def sources(self) -> Mapping[str, list[str]]:
        return {name: [name] for name in self.offset_and_scale}

    def compute(self, frame: pl.DataFrame, outputs: Collection[str]) -> pl.DataFrame:
        parameters = self.offset_and_scale
        return frame.with_columns(
            (pl.col(name) - parameters[name][0]) / parameters[name][1] for name in outputs
        )


@dataclass(frozen=True)
class Scaler(FittableColumnTransform):
    name = "scale"

    method: Literal["standard", "min_max"]

    def fit(self, frame: pl.DataFrame, withheld: Collection[str]) -> FittedScaler:
        parameters = {}
        for name in self.select_columns(frame, withheld, ("number",)):
            if get_column_kind(frame[name].dtype) not in ("number", "boolean"):
                raise BlockError(f'"{name}" holds no numbers, so it cannot be scaled.')
            require_float32_range(column := mask_non_finite(frame[name]))
            if len(present := _get_present_values(column)):
                parameters[name] = self._fit_offset_and_scale(present)
        return FittedScaler(parameters)

    def _fit_offset_and_scale(self, present: Array) -> tuple[float, float]:
        if self.method == "min_max":
            return float(present.min()), float(np.ptp(present)) or 1.0
        # Shifting by one value avoids cancellation, and gives a constant column exactly 0.
        shifted = present - present[0]
        mean = shifted.mean()
        variance = np.einsum("i,i", shifted, shifted) / len(present) - mean**2
        return float(present[0] + mean), math.sqrt(max(variance, 0)) or 1.0


def _get_present_values(column: pl.Series) -> Array:
    # NumPy sums in a fixed order, whereas polars' depends on its threads and chunks.
    return (
        (column.drop_nulls() if column.has_nulls() else column).to_numpy().astype(float, copy=False)
    )
