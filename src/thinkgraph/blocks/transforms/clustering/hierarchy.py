"""Agglomerative clustering and its dendrogram."""

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.cluster.hierarchy import dendrogram, fcluster, linkage

from thinkgraph.blocks.chart import REFERENCE_LINE_COLOUR, Chart, build_axis_channel, build_chart
from thinkgraph.blocks.context import note, progress
from thinkgraph.blocks.plots.channels import MAX_COLOURS, build_group_colour_encoding
from thinkgraph.blocks.transforms.clustering.neighbours import find_nearest_neighbours
from thinkgraph.blocks.transforms.clustering.points import (
    build_cluster_column,
    relabel_by_size,
    sample_row_indices,
)

MAX_LINKAGE_ROWS = 5_000
MAX_DENDROGRAM_LEAVES = 60


def compute_hierarchical_clusters(
    points: NDArray[np.float64], cluster_count: int, method: str, seed: int
) -> tuple[NDArray[np.integer], Chart]:
    """Return each row's cluster label, numbered by descending size, and the dendrogram.

    Args:
        points: One row per point.
        cluster_count: The number of clusters. Tied distances can give fewer.
        method: A linkage method of SciPy.
        seed: Selects the sample, if there are more than `MAX_LINKAGE_ROWS` points.
    """
    sample = sample_row_indices(len(points), MAX_LINKAGE_ROWS, seed)
    progress(message="Computing linkage")
    merges = linkage(points[sample], method)
    labels = sample_labels = fcluster(merges, cluster_count, "maxclust")
    if sample_labels.max() < cluster_count:
        note(f"Tied distances give {sample_labels.max()} clusters, not {cluster_count}.")
    if len(sample) < len(points):
        note(
            f"The dendrogram is built on a sample of {len(sample):,} rows. Each other row has the "
            "cluster of its nearest sampled row."
        )
        labels = sample_labels[find_nearest_neighbours(points[sample], points, 1)[1][:, 0]]
        labels[sample] = sample_labels
    labels = relabel_by_size(labels)
    return labels, _build_dendrogram(merges, labels[sample])


def _build_dendrogram(merges: NDArray[np.float64], labels: NDArray[np.integer]) -> Chart:
    """Draw the last `merges`. A link has a cluster's colour if both its subtrees are in it."""
    label_by_node = labels.tolist()
    for left, right in merges[:, :2].astype(int).tolist():
        label_by_node.append(
            label_by_node[left] if label_by_node[left] == label_by_node[right] else -1
        )
    cluster_count = int(labels.max()) + 1
    tree = dendrogram(
        merges,
        MAX_DENDROGRAM_LEAVES,
        "lastp",
        no_plot=True,
        # SciPy accepts any string as a colour, and returns it with each link.
        link_color_func=lambda merge: str(
            label_by_node[merge] if cluster_count <= MAX_COLOURS else -1
        ),
    )
    vertex_labels = np.array(tree["color_list"], int).repeat(4)
    vertices = pl.DataFrame(
        {
            "link": np.arange(len(vertex_labels)) // 4,
            "vertex": np.arange(len(vertex_labels)) % 4,
            "x": np.ravel(tree["icoord"]),
            "distance": np.ravel(tree["dcoord"]),
            "group": build_cluster_column("cluster", vertex_labels.clip(0), cluster_count),
            "within": vertex_labels >= 0,
        }
    )
    all_clusters = build_cluster_column(
        "cluster", np.arange(min(cluster_count, MAX_COLOURS)), cluster_count
    )
    return build_chart(
        "Dendrogram",
        vertices,
        encoding={
            "x": {"field": "x", "type": "quantitative", "axis": None, "scale": {"nice": False}},
            "y": build_axis_channel("distance", "Linkage distance"),
            "detail": {"field": "link"},
            "order": {"field": "vertex"},
        },
        layer=[
            {
                "transform": [{"filter": "!datum.within"}],
                "mark": {"type": "line", "strokeWidth": 1.5, "color": REFERENCE_LINE_COLOUR},
            },
            {
                "transform": [{"filter": "datum.within"}],
                "mark": {"type": "line", "strokeWidth": 1.5},
                "encoding": build_group_colour_encoding(
                    all_clusters if cluster_count <= MAX_COLOURS else None
                ),
            },
        ],
    )
