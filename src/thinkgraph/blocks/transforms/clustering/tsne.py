"""A t-SNE embedding of any number of rows."""

import numpy as np
from numpy.typing import NDArray
from sklearn.manifold import TSNE
from threadpoolctl import threadpool_limits

from thinkgraph.blocks.context import note, progress
from thinkgraph.blocks.learners.base import limit_blas_threads
from thinkgraph.blocks.transforms.clustering.neighbours import find_nearest_neighbours
from thinkgraph.blocks.transforms.clustering.points import sample_row_indices

MAX_TSNE_ROWS = 2_000


def compute_tsne_embedding(
    points: NDArray[np.float64], dimensions: int, seed: int
) -> NDArray[np.float64]:
    """Return each row's coordinates: a sample is embedded, and the rest interpolated from it.

    Args:
        points: One row per point.
        dimensions: The number of coordinates.
        seed: Selects the sample of at most `MAX_TSNE_ROWS` points, and seeds t-SNE.
    """
    sample = sample_row_indices(len(points), MAX_TSNE_ROWS, seed)
    progress(message="Running t-SNE")
    # scikit-learn computes distances from dot products, which lose precision far from the origin.
    points = points - points.mean(axis=0)
    perplexity = min(30, (len(sample) - 1) / 3)
    with threadpool_limits(1, "openmp"), limit_blas_threads():
        tsne = TSNE(dimensions, perplexity=perplexity, max_iter=500, angle=0.7, random_state=seed)
        sample_embedding: NDArray[np.float64] = tsne.fit_transform(points[sample]).astype(
            np.float64
        )
    if len(sample) == len(points):
        return sample_embedding
    note(f"t-SNE embedded a sample of {len(sample):,} rows. The others are interpolated from it.")
    distances, nearest = find_nearest_neighbours(points[sample], points, 4)
    neighbour_positions = sample_embedding[nearest]
    # Downweight neighbours that are distant in the embedding, or the mean falls between clusters.
    squared_offsets = np.square(neighbour_positions - neighbour_positions[:, :1]).sum(axis=2)
    weights = 1 / ((np.square(distances) + 1e-20) * (1 + squared_offsets / 4))
    embedding: NDArray[np.float64] = np.einsum("rk,rkd->rd", weights, neighbour_positions)
    embedding /= weights.sum(axis=1, keepdims=True)
    return embedding
