"""Silhouette coefficients and their plot."""

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.metrics import silhouette_samples

from thinkgraph.blocks.chart import (
    REFERENCE_LINE_COLOUR,
    Chart,
    build_axis_channel,
    build_chart,
    build_inline_data,
)
from thinkgraph.blocks.context import note
from thinkgraph.blocks.errors import BlockError
from thinkgraph.blocks.plots.channels import MAX_COLOURS, build_group_colour_encoding, label_groups
from thinkgraph.blocks.transforms.clustering.points import NOISE_LABEL, sample_row_indices

MAX_SILHOUETTE_ROWS = 5_000
MAX_SILHOUETTE_BARS = 280


def compute_silhouettes(
    points: NDArray[np.float64], clusters: pl.Series, seed: int
) -> tuple[float, Chart]:
    """Return the mean silhouette coefficient and the silhouette plot.

    Args:
        points: One row per point.
        clusters: Each point's cluster. Noise and missing values are excluded.
        seed: Selects the sample, if there are more than `MAX_SILHOUETTE_ROWS` points.

    Raises:
        BlockError: There are fewer than 2 clusters, or no more points than clusters.
    """
    names = clusters.cast(pl.String)
    members = (names != NOISE_LABEL).arg_true().to_numpy()
    if len(members) < len(points):
        note(f"Rows excluded as noise or for a missing cluster: {len(points) - len(members):,}.")
    sample = members[sample_row_indices(len(members), MAX_SILHOUETTE_ROWS, seed)]
    if len(sample) < len(members):
        note(f"Computed on a sample of {len(sample):,} rows.")
    cluster_count = names[sample].n_unique()
    if not 2 <= cluster_count < len(sample):
        raise BlockError(
            "A silhouette needs at least 2 clusters, and more rows than clusters. "
            f'"{clusters.name}" has {cluster_count:,} for {len(sample):,} rows.'
        )
    # scikit-learn computes distances from dot products, which lose precision far from the origin.
    centred = points[sample] - points[sample].mean(axis=0)
    scores = silhouette_samples(centred, names[sample].rank("dense").to_numpy())
    return float(scores.mean()), _build_silhouette_plot(scores, clusters[sample])


def _build_silhouette_plot(scores: NDArray[np.float64], clusters: pl.Series) -> Chart:
    groups = label_groups(clusters, MAX_COLOURS)
    stride = len(scores) // MAX_SILHOUETTE_BARS + 1
    bars = (
        pl.DataFrame({"group": groups, "silhouette": scores})
        .sort("group", "silhouette", descending=[False, True])
        .filter(pl.int_range(pl.len()).over("group") % stride == 0)
        .with_columns(position=pl.int_range(pl.len()) + 4 * pl.col("group").to_physical().cast(int))
    )
    x_channel = build_axis_channel("silhouette", "Silhouette coefficient", scale={"domainMax": 1})
    y_channel = {"field": "position", "type": "quantitative", "axis": None}
    return build_chart(
        f"Silhouette plot (mean {scores.mean():.2f})",
        bars.with_columns(end=pl.col("position") + 1),
        layer=[
            {
                "mark": {"type": "rect", "y2Offset": 0.5},
                "encoding": {
                    "x": x_channel,
                    "x2": {"datum": 0},
                    "y": y_channel | {"scale": {"reverse": True, "nice": False}},
                    "y2": {"field": "end"},
                    **build_group_colour_encoding(groups),
                },
            },
            {
                "data": build_inline_data(pl.DataFrame({"silhouette": scores.mean()})),
                "mark": {"type": "rule", "color": REFERENCE_LINE_COLOUR, "strokeDash": [4, 4]},
                "encoding": {"x": x_channel},
            },
        ],
    )
