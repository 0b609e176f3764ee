"""Clustering and embeddings."""

import math
from collections.abc import Sequence
from typing import Annotated, Literal, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from thinkgraph.blocks.chart import Chart
from thinkgraph.blocks.columns import make_unique_name
from thinkgraph.blocks.context import note
from thinkgraph.blocks.errors import BlockError
from thinkgraph.blocks.params import Column, Columns, Range, Seed
from thinkgraph.blocks.spec import block
from thinkgraph.blocks.table import Table
from thinkgraph.blocks.transforms.base import NonReplayableTransform
from thinkgraph.blocks.transforms.clustering.fitted import (
    KMeansClusterer,
    PcaEmbedder,
    require_dimensions,
)
from thinkgraph.blocks.transforms.clustering.points import (
    build_cluster_column,
    build_point_matrix,
    relabel_by_size,
)
from thinkgraph.blocks.values import Number

ClusterCount = Annotated[int, Range(2, 1_000)]
CLUSTERING_BLOCKS = ("k_means", "dbscan", "hierarchical")


class HierarchicalResult(NamedTuple):
    table: Table
    chart: Chart


class SilhouetteResult(NamedTuple):
    chart: Chart
    value: Number


@block(group="Clusters", title="k-means")
def k_means(
    table: Table,
    clusters: ClusterCount = 3,
    columns: Columns = (),
    standardise: bool = True,
    seed: Seed = 0,
) -> Table:
    """Partition the rows by k-means, and add the column `cluster`: C1 (the largest), C2, ….

    Args:
        clusters: The number of clusters.
        columns: The columns that distances are computed from, by default all number columns.
        standardise: Scale each column to unit variance, so that its units do not matter.
        seed: Selects the initial centroids.
    """
    name = make_unique_name("cluster", table.kinds)
    return table.learn(KMeansClusterer(tuple(columns), name, standardise, clusters, seed))


@block(group="Clusters", title="DBSCAN")
def dbscan(
    table: Table,
    radius: Annotated[float | None, Range(0)] = None,
    min_rows: Annotated[int | None, Range(1, 1_000)] = None,
    columns: Columns = (),
    standardise: bool = True,
) -> Table:
    """Find dense clusters of any shape, and add the column `cluster`. Outliers are `noise`.

    Args:
        radius: The neighbourhood radius (eps). By default, the knee of the k-distance curve.
        min_rows: The neighbours, itself included, that make a row a core point. The default
            grows with the table: 9 for 400 rows, 21 for a million.
        columns: The columns that distances are computed from, by default all number columns.
        standardise: Scale each column to unit variance. The radius is then in those units.
    """
    from thinkgraph.blocks.transforms.clustering.dbscan import compute_dbscan_labels

    points, source_names = build_point_matrix(table, columns, standardise)
    min_rows = min_rows or max(2, round(1.5 * math.log(len(points))))
    if min_rows > len(points):
        raise BlockError(f'"min_rows" is {min_rows}, but the table has {len(points)} rows.')
    labels = relabel_by_size(compute_dbscan_labels(points, radius, min_rows))
    note(f"Clusters: {labels.max() + 1:,}. Noise rows: {(labels < 0).sum():,}.")
    return _add_cluster_column(table, labels, "dbscan", source_names)


@block(group="Clusters")
def hierarchical(
    table: Table,
    clusters: ClusterCount = 3,
    linkage: Literal["ward", "average", "complete", "single"] = "ward",
    columns: Columns = (),
    standardise: bool = True,
    seed: Seed = 0,
) -> HierarchicalResult:
    """Agglomerative clustering. Adds the column `cluster`, and draws the dendrogram.

    Args:
        clusters: The number of clusters.
        linkage: The distance between two clusters. Ward favours compact clusters of similar size.
        columns: The columns that distances are computed from, by default all number columns.
        standardise: Scale each column to unit variance, so that its units do not matter.
        seed: Selects the 5,000 rows that are clustered in a larger table.
    """
    from thinkgraph.blocks.transforms.clustering.hierarchy import compute_hierarchical_clusters

    points, source_names = build_point_matrix(table, columns, standardise)
    if clusters > len(points):
        raise BlockError(f'"clusters" is {clusters}, but the table has {len(points)} rows.')
    labels, dendrogram = compute_hierarchical_clusters(points, clusters, linkage, seed)
    return HierarchicalResult(
        _add_cluster_column(table, labels, "hierarchical", source_names), dendrogram
    )


@block(group="Clusters")
def silhouette(
    table: Table,
    cluster: Column = "cluster",
    columns: Columns = (),
    standardise: bool = True,
    seed: Seed = 0,
) -> SilhouetteResult:
    """The mean silhouette coefficient: near 1 is well separated, 0 overlapping, below 0 wrong.

    Args:
        cluster: The column with each row's cluster.
        columns: The columns that distances are computed from. By default, those that were
            clustered, or else all number columns.
        standardise: Scale each column to unit variance, so that its units do not matter.
        seed: Selects the 5,000 rows that are scored in a larger table.
    """
    from thinkgraph.blocks.transforms.clustering.silhouettes import compute_silhouettes

    clusters = table.column(cluster)
    points, _ = build_point_matrix(
        table, columns or _find_clustered_columns(table, cluster), standardise
    )
    mean, chart = compute_silhouettes(points, clusters, seed)
    return SilhouetteResult(chart, mean)


@block(group="Clusters")
def embedding(
    table: Table,
    method: Literal["pca", "tsne"] = "pca",
    dimensions: Literal[2, 3] = 2,
    columns: Columns = (),
    standardise: bool = True,
    seed: Seed = 0,
) -> Table:
    """Embed the rows so that similar ones are close. Adds `map_x`, `map_y` and, in 3D, `map_z`.

    Args:
        method: PCA is fast and preserves large distances. t-SNE takes seconds, preserves
            neighbourhoods, and separates clusters more clearly.
        dimensions: 2 for a scatter plot, 3 for a point cloud.
        columns: The columns that distances are computed from, by default all number columns.
        standardise: Scale each column to unit variance, so that its units do not matter.
        seed: The random seed of t-SNE.
    """
    axes = tuple(make_unique_name(f"map_{axis}", table.kinds) for axis in "xyz"[:dimensions])
    if method == "pca":
        return table.learn(PcaEmbedder(tuple(columns), axes, standardise))
    from thinkgraph.blocks.transforms.clustering.tsne import compute_tsne_embedding

    points, source_names = build_point_matrix(table, columns, standardise)
    require_dimensions(points, dimensions)
    coordinates = pl.DataFrame(
        compute_tsne_embedding(points, dimensions, seed), schema=axes, orient="row"
    )
    return table.add_non_replayable_columns(
        table.frame.hstack(coordinates), "embedding", dict.fromkeys(axes, source_names)
    )


def _add_cluster_column(
    table: Table, labels: NDArray[np.integer], block_name: str, source_names: list[str]
) -> Table:
    column = build_cluster_column(
        make_unique_name("cluster", table.kinds), labels, labels.max() + 1
    )
    return table.add_non_replayable_columns(
        table.frame.with_columns(column), block_name, {column.name: source_names}
    )


def _find_clustered_columns(table: Table, cluster: str) -> Sequence[str]:
    """Return the columns that `cluster` was computed from, or else the other number columns."""
    for step in reversed(table.steps):
        names: Sequence[str] = ()
        if isinstance(step, KMeansClusterer) and step.column == cluster:
            names = step.columns or ()
        elif isinstance(step, NonReplayableTransform) and step.name in CLUSTERING_BLOCKS:
            names = step.outputs.get(cluster, ())
        if names and all(name in table.kinds for name in names):
            return names
    origins, derived_by = table.origins, (*CLUSTERING_BLOCKS, "embedding")
    source_names = [
        name
        for name, origin in origins.items()
        if origin.learned_by not in derived_by and origin.roots <= origins[cluster].roots
    ]
    if source_names and origins[cluster].learned_by in CLUSTERING_BLOCKS:
        return source_names
    return [name for name, kind in table.kinds.items() if kind == "number" and name != cluster]
