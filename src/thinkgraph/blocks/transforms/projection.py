"""Principal components."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import polars as pl

from thinkgraph.blocks.columns import make_unique_name
from thinkgraph.blocks.context import note
from thinkgraph.blocks.learners.base import limit_blas_threads
from thinkgraph.blocks.learners.dense import DenseLayer, DenseLayers
from thinkgraph.blocks.transforms.base import DropColumns, FittableColumnTransform, Transform
from thinkgraph.blocks.transforms.matrix import Array, MatrixEncoder, fit_matrix_encoder


@dataclass(frozen=True, eq=False)
class FittedPca(Transform):
    matrix: MatrixEncoder
    layer: DenseLayer
    names: tuple[str, ...]

    def sources(self) -> Mapping[str, list[str]]:
        return dict.fromkeys(self.names, self.matrix.columns)

    def compute(self, frame: pl.DataFrame, outputs: Collection[str]) -> pl.DataFrame:
        projected = DenseLayers((self.layer,)).predict(self.matrix.encode(frame))
        columns = zip(self.names, projected.T, strict=True)
        return frame.with_columns(pl.Series(name, x) for name, x in columns if name in outputs)

    def drops(self, column: str) -> bool:
        return column in self.matrix.columns


@dataclass(frozen=True)
class Pca(FittableColumnTransform):
    name = "pca"

    components: int
    seed: int

    def fit(self, frame: pl.DataFrame, withheld: Collection[str]) -> Transform:
        if not (columns := self.select_columns(frame, withheld, ("number",))):
            note("There is no column of numbers to combine.")
            return DropColumns(())
        matrix = fit_matrix_encoder(frame, columns)
        layer, explained = fit_pca_layer(matrix.encode(frame), self.components, self.seed)
        if not withheld:
            note(f"The components hold {explained:.0%} of the variance.")
        names = (make_unique_name(f"pc{n + 1}", frame.columns) for n in range(len(layer.bias)))
        return FittedPca(matrix, layer, tuple(names))


def fit_pca_layer(X: Array, components: int, seed: int) -> tuple[DenseLayer, float]:
    """Return the projection of `X` onto up to `components` axes, and the variance explained."""
    from sklearn.decomposition import PCA

    with limit_blas_threads():
        estimator = PCA(min(components, *X.shape), random_state=seed).fit(X)
        layer = DenseLayer(estimator.components_.T, -estimator.components_ @ estimator.mean_)
    return layer, float(estimator.explained_variance_ratio_.sum())
