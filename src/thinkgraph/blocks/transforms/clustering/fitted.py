"""K-means and PCA as transforms that apply to new rows, so that a model can use their output."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from thinkgraph.blocks.context import note, progress
from thinkgraph.blocks.errors import BlockError
from thinkgraph.blocks.learners.base import limit_blas_threads
from thinkgraph.blocks.learners.dense import DenseLayer, DenseLayers
from thinkgraph.blocks.transforms.base import FittableColumnTransform, Transform
from thinkgraph.blocks.transforms.clustering.points import (
    build_cluster_column,
    fit_point_encoder,
    relabel_by_size,
    sample_row_indices,
)
from thinkgraph.blocks.transforms.matrix import MatrixEncoder
from thinkgraph.blocks.transforms.projection import FittedPca, fit_pca_layer

MAX_K_MEANS_ROWS = 100_000


@dataclass(frozen=True, eq=False)
class FittedKMeans(Transform):
    """Adds `column`, with the cluster of the nearest of `centres`."""

    column: str
    matrix: MatrixEncoder
    centres: NDArray[np.float64]

    def sources(self) -> Mapping[str, Sequence[str]]:
        return {self.column: self.matrix.columns}

    def compute(self, frame: pl.DataFrame, outputs: Collection[str]) -> pl.DataFrame:
        offset = self.centres.mean(axis=0)
        centres = self.centres - offset
        # The nearest centre has the greatest point·centre - |centre|²/2.
        scorer = DenseLayers((DenseLayer(centres.T, -np.square(centres).sum(axis=1) / 2),))
        batches = np.array_split(self.matrix.encode(frame) - offset, frame.height // 20_000 + 1)
        labels = np.concatenate([scorer.predict(batch).argmax(axis=1) for batch in batches])
        return frame.with_columns(build_cluster_column(self.column, labels, len(self.centres)))


@dataclass(frozen=True)
class KMeansClusterer(FittableColumnTransform):
    """Fits k-means, and orders the centroids by descending cluster size."""

    name = "k_means"

    column: str
    standardise: bool
    clusters: int
    seed: int

    def fit(self, frame: pl.DataFrame, withheld: Collection[str]) -> Transform:
        from sklearn.cluster import KMeans
        from threadpoolctl import threadpool_limits

        matrix = fit_point_encoder(
            frame, self.select_columns(frame, withheld, ("number",)), self.standardise
        )
        points = matrix.encode(frame[sample_row_indices(frame.height, MAX_K_MEANS_ROWS, self.seed)])
        if len(points) < frame.height:
            note(f"The centroids are fitted on a sample of {len(points):,} rows.")
        if (distinct_count := pl.DataFrame(points, orient="row").n_unique()) < self.clusters:
            raise BlockError(
                f'"clusters" is {self.clusters}, but the table has {distinct_count} distinct rows.'
            )
        progress(message="Fitting centroids")
        start_count = 10 if len(points) * self.clusters <= 100_000 else 3
        # Several threads would sum the centroids in a nondeterministic order.
        with threadpool_limits(1, "openmp"), limit_blas_threads():
            estimator = KMeans(self.clusters, n_init=start_count, random_state=self.seed).fit(
                points
            )
        first_rows = np.unique(relabel_by_size(estimator.labels_), return_index=True)[1]
        return FittedKMeans(
            self.column, matrix, estimator.cluster_centers_[estimator.labels_[first_rows]]
        )


@dataclass(frozen=True, eq=False)
class FittedPcaEmbedding(FittedPca):
    """Adds principal components, and keeps their source columns."""

    def drops(self, column: str) -> bool:
        return False


@dataclass(frozen=True)
class PcaEmbedder(FittableColumnTransform):
    """Fits one principal component for each column name in `axes`."""

    name = "embedding"

    axes: tuple[str, ...]
    standardise: bool

    def fit(self, frame: pl.DataFrame, withheld: Collection[str]) -> Transform:
        matrix = fit_point_encoder(
            frame, self.select_columns(frame, withheld, ("number",)), self.standardise
        )
        points = matrix.encode(frame)
        require_dimensions(points, len(self.axes))
        layer, explained_variance = fit_pca_layer(points, len(self.axes), seed=0)
        note(f"The components explain {explained_variance:.0%} of the variance.")
        return FittedPcaEmbedding(matrix, layer, self.axes)


def require_dimensions(points: NDArray[np.float64], dimensions: int) -> None:
    """Raise BlockError if `points` has fewer rows or columns than `dimensions`."""
    if min(points.shape) < dimensions:
        raise BlockError(
            f"Embedding in {dimensions} dimensions needs at least {dimensions} rows and columns. "
            f"The table has {len(points):,} and {points.shape[1]}."
        )
