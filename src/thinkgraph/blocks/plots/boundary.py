"""A model's predictions on a grid over two of its columns."""

import numpy as np
import polars as pl

from thinkgraph.blocks.chart import (
    REFERENCE_LINE_COLOUR,
    Chart,
    VegaSpec,
    build_chart,
    build_inline_data,
    build_legend_channel,
)
from thinkgraph.blocks.columns import format_names, match_column_names
from thinkgraph.blocks.context import note
from thinkgraph.blocks.errors import BlockError, format_suggestion
from thinkgraph.blocks.models.model import Model
from thinkgraph.blocks.models.prediction import read_feature_rows, select_prediction_steps
from thinkgraph.blocks.plots.channels import (
    build_column_axis,
    compute_extent,
    select_complete_rows,
    to_axis_values,
)
from thinkgraph.blocks.plots.scatter import SEQUENTIAL_COLOUR_SCALE
from thinkgraph.blocks.table import Table
from thinkgraph.blocks.transforms.replay import plan_replay
from thinkgraph.blocks.validation.folds import get_unfitted_column

GRID_COLUMNS, GRID_ROWS = 160, 100
CONTOUR_LEVELS = 16
MAX_POINTS = 1_000


def build_boundary_chart(model: Model, table: Table, x: str | None, y: str | None) -> Chart:
    """Return a chart of the predictions of `model`, behind a sample of the rows of `table`.

    Args:
        model: The model. Its other columns are fixed at their median or most frequent value.
        table: The rows, which also set the axes' ranges.
        x: The column on the horizontal axis. None takes the model's first number column.
        y: The column on the vertical axis. None takes the next.

    Raises:
        BlockError: `x` and `y` are not two number columns of `model`, or `table` lacks a column.
    """
    steps = select_prediction_steps(model, table)
    feature_rows = read_feature_rows(model, table, steps, check_inputs=False)
    raw = model.select_inputs(plan_replay(model.matrix.columns, steps), feature_rows)
    x_column, y_column = (raw[name] for name in _select_axis_columns(raw, x, y))
    rows = select_complete_rows(
        x=to_axis_values(x_column),
        y=to_axis_values(y_column),
        value=_get_target_values(model, table),
    )
    x_edges, y_edges = (
        _compute_cell_edges(rows["x"], GRID_COLUMNS),
        _compute_cell_edges(rows["y"], GRID_ROWS),
    )
    cells = y_edges.rename({"x": "y", "x2": "y2"}).join(
        x_edges, how="cross", maintain_order="left_right"
    )
    grid = cells.select(
        ((pl.col("x") + pl.col("x2")) / 2).alias(x_column.name),
        ((pl.col("y") + pl.col("y2")) / 2).alias(y_column.name),
    )
    if fixed_columns := [column for column in raw if column.name not in grid.columns]:
        fixed_names = format_names([column.name for column in fixed_columns])
        note(f"Fixed at the median or most frequent value: {fixed_names}.")
        grid = grid.with_columns(
            _compute_typical_value(c).new_from_index(0, grid.height) for c in fixed_columns
        )
    predicted = model.decode_outputs(model.compute_outputs(grid, steps))
    regions = _merge_equal_cells(
        cells, predicted.cast(pl.String) if model.classes else _quantize_values(predicted)
    )
    if rows.height > MAX_POINTS:
        note(f"The points are a sample of {MAX_POINTS:,} rows.")
        rows = rows[np.random.default_rng(0).choice(rows.height, MAX_POINTS, replace=False)]
    point_mark = {"type": "circle", "size": 32, "opacity": 1, "tooltip": True}
    return build_chart(
        f"Predicted {model.target}",
        regions,
        encoding={
            "x": build_column_axis("x", x_column, padding=0),
            "y": build_column_axis("y", y_column, padding=0),
        },
        layer=[
            {
                "mark": {"type": "rect", "opacity": 0.3 if model.classes else 0.55, "aria": False},
                "encoding": {
                    "x2": {"field": "x2"},
                    "y2": {"field": "y2"},
                    **_build_target_colours(model),
                },
            },
            {
                "data": build_inline_data(rows),
                "mark": point_mark
                | {"color": REFERENCE_LINE_COLOUR, "stroke": "#fff", "strokeWidth": 0.6},
                "encoding": _build_target_colours(model) if "value" in rows.columns else {},
            },
        ],
    )


def _select_axis_columns(raw: pl.DataFrame, x: str | None, y: str | None) -> tuple[str, str]:
    numbers = [column.name for column in raw if column.dtype.is_numeric()]
    if len(numbers) < 2:
        raise BlockError("A decision boundary needs a model with at least two number columns.")
    for name in (name for name in (x, y) if name is not None and name not in numbers):
        raise BlockError(
            f'"{name}" is not among the number columns of the model, which are '
            f"{format_names(numbers)}.{format_suggestion(name, numbers)}"
        )
    if x is not None and x == y:
        raise BlockError(f'"x" and "y" are both "{x}". Choose two columns.')
    unused_names = (name for name in numbers if name not in (x, y))
    return x or next(unused_names), y or next(unused_names)


def _get_target_values(model: Model, table: Table) -> pl.Series | None:
    matched_names = match_column_names({*table.kinds, *table.consumed}, [model.target])
    if not matched_names:
        return None
    values = get_unfitted_column(table, matched_names[model.target])
    return values.cast(pl.String) if model.classes else to_axis_values(values)


def _compute_typical_value(column: pl.Series) -> pl.Series:
    """Return a series of length 1 with the median, or else the most frequent value."""
    present = column.drop_nulls()
    if present.is_empty():
        return column.head(1)
    if column.dtype.is_numeric() or column.dtype.is_temporal():
        sample = present.gather_every(len(present) // 50_000 + 1)
        return sample.sort().slice(len(sample) // 2, 1)
    return present.mode().sort().head(1)


def _compute_cell_edges(values: pl.Series, cell_count: int) -> pl.DataFrame:
    low, high = compute_extent(values)
    edges = np.linspace(low - (high - low) / 25, high + (high - low) / 25, cell_count + 1)
    return pl.DataFrame({"x": edges[:-1], "x2": edges[1:]})


def _quantize_values(values: pl.Series) -> pl.Series:
    """Round `values` to `CONTOUR_LEVELS` levels, which are drawn as filled contours."""
    low, high = compute_extent(values)
    level_width = (high - low) / CONTOUR_LEVELS
    return ((values - low) / level_width).round() * level_width + low


def _merge_equal_cells(cells: pl.DataFrame, values: pl.Series) -> pl.DataFrame:
    """Return one rectangle for each run of equal `values` in a grid row."""
    runs = cells.with_columns(value=values).group_by(
        pl.struct("y", "value").rle_id().alias("run"), maintain_order=True
    )
    return runs.agg(pl.first("x", "y", "y2", "value"), pl.last("x2")).drop("run")


def _build_target_colours(model: Model) -> VegaSpec:
    if model.classes:
        legend = {"symbolOpacity": 1, "symbolType": "circle"}
        return {"color": build_legend_channel("value", model.target, legend=legend)}
    return {
        "color": build_legend_channel(
            "value", model.target, "quantitative", scale=SEQUENTIAL_COLOUR_SCALE
        )
    }
