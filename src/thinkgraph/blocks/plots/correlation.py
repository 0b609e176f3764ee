"""Correlation matrices as heat maps."""

from itertools import combinations
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from thinkgraph.blocks.chart import Chart, build_axis_channel, build_chart, build_legend_channel
from thinkgraph.blocks.context import note
from thinkgraph.blocks.learners.base import limit_blas_threads
from thinkgraph.blocks.plots.channels import to_axis_values

MAX_CORRELATION_COLUMNS = 50
MAX_ANNOTATED_COLUMNS = 14
MAX_RERANKED_CELLS = 10_000_000


def build_correlation_chart(frame: pl.DataFrame, use_ranks: bool) -> Chart:
    """Return a heat map of the correlations in `frame`: Spearman if `use_ranks`, else Pearson.

    Raises:
        BlockError: A column is not a number, boolean or date column.
    """
    numbers = pl.DataFrame([to_axis_values(column) for column in frame])
    names, column_count = frame.columns, frame.width
    cells = pl.DataFrame(
        {
            "row": [name for name in names for _ in names],
            "column": names * column_count,
            "r": (_compute_spearman if use_ranks else _compute_pearson)(numbers).round(4).ravel(),
        }
    )
    order, rotated_labels = {"domain": names}, {"labelAngle": -40}
    colour_scale = {
        "domain": [-1, 0, 1],
        "range": ["#e08a5a", "#eceae6", "#5b9bd5"],
        "interpolate": "lab",
    }
    layers: list[dict[str, Any]] = [
        {
            "mark": {"type": "rect", "tooltip": True},
            "encoding": {
                "color": build_legend_channel("r", None, "quantitative", scale=colour_scale)
            },
        }
    ]
    if column_count <= MAX_ANNOTATED_COLUMNS:
        # The text is drawn on the cells, which are light in both themes.
        text_mark = {"type": "text", "color": "#1c1f26", "fontSize": 11 if column_count <= 9 else 9}
        text = {"field": "r", "type": "quantitative", "format": ".2f"}
        valid = [{"filter": {"field": "r", "valid": True}}]
        layers.append({"mark": text_mark, "encoding": {"text": text}, "transform": valid})
    side_length = max(280, 13 * column_count, 30 * min(column_count, MAX_ANNOTATED_COLUMNS))
    return build_chart(
        "Spearman correlation" if use_ranks else "Pearson correlation",
        cells,
        width=side_length,
        height=side_length,
        encoding={
            "x": build_axis_channel("column", None, "nominal", scale=order, axis=rotated_labels),
            "y": build_axis_channel("row", None, "nominal", scale=order),
        },
        layer=layers,
    )


def _compute_spearman(numbers: pl.DataFrame) -> NDArray[np.float64]:
    """Return Spearman's rho. A pair with missing values is ranked again on its complete rows."""
    rho = _compute_pearson(numbers.select(pl.all().rank()))
    has_missing = [column.has_nulls() for column in numbers]
    pairs = [
        (a, b) for a, b in combinations(range(numbers.width), 2) if has_missing[a] or has_missing[b]
    ]
    if len(pairs) * numbers.height > MAX_RERANKED_CELLS:
        note("At this size each column is ranked once: pairs with missing values are approximate.")
        return rho
    for a, b in pairs:
        ranks = numbers[:, [a, b]].drop_nulls().select(pl.all().rank())
        rho[a, b] = rho[b, a] = _compute_pearson(ranks)[0, 1]
    return rho


def _compute_pearson(numbers: pl.DataFrame) -> NDArray[np.float64]:
    """Return Pearson's r on each pair's complete rows, or NaN where a column is constant."""
    normalised = numbers.select(pl.all() / pl.all().abs().max().clip(1e-300))
    centred = normalised.select(pl.all() - pl.all().mean())
    counts, sums, squares, products = np.zeros((4, numbers.width, numbers.width))
    with limit_blas_threads():
        for rows in centred.iter_slices(20_000):
            values = rows.to_numpy()
            is_present = np.isfinite(values).astype(np.float64)
            values = np.where(is_present, values, 0)
            counts += is_present.T @ is_present
            sums += values.T @ is_present
            squares += np.square(values).T @ is_present
            products += values.T @ values
    with np.errstate(all="ignore"):
        sum_of_squares = squares - sums**2 / counts
        sum_of_squares[sum_of_squares <= 1e-12 * squares] = np.nan
        r: NDArray[np.float64] = (products - sums * sums.T / counts) / np.sqrt(
            sum_of_squares * sum_of_squares.T
        )
    return r.clip(-1, 1)
