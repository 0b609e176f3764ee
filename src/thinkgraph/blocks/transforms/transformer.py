"""Any scikit-learn transformer as a fittable step, for users' own blocks."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from thinkgraph.blocks.transforms.base import DropColumns, FittableColumnTransform, Transform


@dataclass(frozen=True, eq=False)
class FittedTransformer(Transform):
    """A fitted estimator that replaces the columns `inputs` by the columns `names`."""

    estimator: Any
    inputs: list[str]
    names: list[str]

    def sources(self) -> Mapping[str, list[str]]:
        return dict.fromkeys(self.names, self.inputs)

    def compute(self, frame: pl.DataFrame, outputs: Collection[str]) -> pl.DataFrame:
        result = self.estimator.transform(frame.select(self.inputs))
        dense = result.toarray() if hasattr(result, "toarray") else np.asarray(result)
        return frame.with_columns(pl.from_numpy(dense, self.names, orient="row").select(*outputs))

    def drops(self, column: str) -> bool:
        return column in self.inputs


class Transformer(FittableColumnTransform):
    """Replaces columns, by default the numbers, with the output of a scikit-learn transformer.

    Use it as `table.learn(Transformer(QuantileTransformer()))`.

    Args:
        estimator: The transformer, which is cloned for each fit.
        columns: The columns to replace.
    """

    def __init__(self, estimator: Any, columns: Sequence[str] | None = None) -> None:
        super().__init__(columns)
        self.estimator, self.name = estimator, type(estimator).__name__

    def fit(self, frame: pl.DataFrame, withheld: Collection[str]) -> Transform:
        from sklearn.base import clone

        if not (inputs := self.select_columns(frame, withheld, ("number",))):
            return DropColumns(())
        fitted = clone(self.estimator).fit(frame.select(inputs))
        return FittedTransformer(fitted, inputs, list(fitted.get_feature_names_out()))
