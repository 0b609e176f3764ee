"""Univariate feature selection."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import polars as pl

from thinkgraph.blocks.models.target import encode_supervision_target
from thinkgraph.blocks.transforms.base import DropColumns, FittableTransform
from thinkgraph.blocks.transforms.matrix import Array, fit_matrix_encoder


@dataclass(frozen=True)
class FeatureSelector(FittableTransform):
    """Keeps `target` and the `k` columns with the highest F statistics."""

    name = "select_features"

    target: str
    k: int

    def get_target(self) -> str:
        return self.target

    def fit(self, frame: pl.DataFrame, withheld: Collection[str]) -> DropColumns:
        candidates = [
            name for name in frame.columns if name not in withheld and name != self.target
        ]
        is_labelled, y, classes = encode_supervision_target(frame[self.target])
        rows = frame.filter(is_labelled)
        matrix = fit_matrix_encoder(rows, candidates)
        scores = dict.fromkeys(candidates, -1.0)
        explained = _compute_explained_share(matrix.encode(rows), y, len(classes))
        for name, share in zip(matrix.get_feature_sources(), explained, strict=True):
            scores[name] = max(scores[name], share)
        ranked = sorted(candidates, key=lambda name: -scores[name])
        return DropColumns(tuple(ranked[self.k :]))


def _compute_explained_share(X: Array, y: Array, class_count: int) -> Array:
    """Return the share of each column's variance that `y` explains, which ranks as F does."""
    X -= X.mean(axis=0)
    if class_count:
        sums = np.column_stack([np.bincount(y, column) for column in X.T])
        explained = (sums**2 / np.bincount(y)[:, None]).sum(axis=0)
    else:
        y = y - y.mean()
        explained = np.einsum("ij,i->j", X, y) ** 2 / ((y**2).sum() or 1)
    return np.asarray(explained / np.maximum(np.einsum("ij,ij->j", X, X), 1e-300))
