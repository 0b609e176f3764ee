"""Partial dependence: a model's mean output as one raw column is set to each of some values."""

from functools import partial

import numpy as np
import polars as pl

from thinkgraph.blocks.chart import build_axis_channel, build_chart, build_legend_channel
from thinkgraph.blocks.columns import format_names, get_column_kind, make_unique_name
from thinkgraph.blocks.context import note
from thinkgraph.blocks.errors import BlockError, format_suggestion
from thinkgraph.blocks.explanations.contributions import (
    read_model_inputs,
    select_output,
    split_into_batches,
)
from thinkgraph.blocks.learners.blend import run_jobs
from thinkgraph.blocks.models.model import Model
from thinkgraph.blocks.models.target import format_class_labels
from thinkgraph.blocks.table import Table
from thinkgraph.blocks.transforms.matrix import Array
from thinkgraph.blocks.transforms.replay import plan_replay
from thinkgraph.blocks.validation.studies import Study

MAX_AVERAGED_ROWS = 2000
MAX_CURVES = 10
GRID_QUANTILES = (0.05, 0.95)


def compute_partial_dependence(
    model: Model, table: Table, name: str, point_count: int, class_name: str | None, seed: int
) -> Study:
    """Return the mean outputs at each value of the raw column `name`, and their chart.

    The arguments are those of `partial_dependence`.

    Raises:
        BlockError: If the model does not read that column, or `predict` would refuse the table.
    """
    inputs = read_model_inputs(model, table)
    rows = inputs.rows
    if name not in rows.schema:
        hint = format_suggestion(name, rows.columns)
        if sources := [n for n in plan_replay([name], model.steps).inputs if n in rows.schema]:
            hint = f" It is computed from {format_names(sources)}."
        raise BlockError(f'"{name}" is not one of the raw columns that the model reads.{hint}')
    kind = "category" if name in model.categories else get_column_kind(rows.schema[name])
    is_ordered = kind in ("number", "date")
    grid = _build_grid(rows[name], point_count, is_ordered)
    if rows.height > MAX_AVERAGED_ROWS:
        note(f"Averaged over {MAX_AVERAGED_ROWS:,} random rows of {rows.height:,}.")
        rows = rows.sample(MAX_AVERAGED_ROWS, seed=seed)

    def compute_mean_outputs(indices: Array) -> Array:
        column = grid.gather(np.repeat(indices, rows.height))
        outputs = inputs.compute_outputs(pl.concat([rows] * len(indices)).with_columns(column))
        return np.asarray(outputs.reshape(len(indices), rows.height, -1).mean(axis=1))

    batches = split_into_batches(len(grid), rows.height)
    means = np.vstack(run_jobs([partial(compute_mean_outputs, batch) for batch in batches]))
    labels = format_class_labels(model.classes)
    names = [f"probability_{label}" for label in labels] or ["prediction"]
    frame = pl.DataFrame([grid]).with_columns(
        pl.Series(make_unique_name(each, [name]), values)
        for each, values in zip(names, means.T, strict=True)
    )

    output = select_output(model, class_name)
    frequent = np.argsort(-model.baseline_prediction, kind="stable")[:MAX_CURVES]
    x = grid if is_ordered else grid.cast(pl.String)
    curves = [
        pl.DataFrame({"x": x, "y": means[:, code], "class": labels[code] if labels else ""})
        for code in (frequent if output is None else [output])
    ]
    unit = model.rules[name].get("unit") if name in model.rules else None
    x_type = {"number": "quantitative", "date": "temporal"}.get(kind, "nominal")
    x_scale = {"number": {"zero": False}, "date": {"type": "utc"}}.get(kind, {})
    x_axis = {"labelAngle": 0 if is_ordered or len(grid) <= 5 else -45}
    y_title = "Mean probability" if labels else f"Mean predicted {model.target}"
    encoding = {
        "x": build_axis_channel(
            "x", f"{name} ({unit})" if unit else name, x_type, scale=x_scale, axis=x_axis
        ),
        "y": build_axis_channel("y", y_title, scale={"zero": False}),
        **({"color": build_legend_channel("class", model.target)} if labels else {}),
    }
    mark = {"type": "line", "point": True} if is_ordered else {"type": "circle", "size": 110}
    chart = build_chart(
        "Partial dependence", pl.concat(curves), mark={**mark, "tooltip": True}, encoding=encoding
    )
    return Study(Table(frame), chart)


def _build_grid(column: pl.Series, point_count: int, is_ordered: bool) -> pl.Series:
    """Return the distinct values, or else the most frequent ones or an even grid between them."""
    values = column.filter(column.is_finite()) if column.dtype.is_float() else column.drop_nulls()
    if values.is_empty():
        raise BlockError(f'"{column.name}" has no values.')
    if (distinct := values.unique().sort()).len() <= point_count:
        return distinct
    if not is_ordered:
        note(f"Shows the {point_count} most frequent of {len(distinct):,} values.")
        counts = values.alias("value").value_counts().sort("count", "value", descending=True)
        return counts["value"].head(point_count).sort().alias(column.name)
    numbers = values.to_physical()
    low, high = np.quantile(numbers.cast(pl.Float64).to_numpy(), GRID_QUANTILES)
    if low == high:
        low, high = distinct.to_physical()[0], distinct.to_physical()[-1]
    grid = pl.Series(column.name, np.linspace(float(low), float(high), point_count))
    grid = grid.round() if numbers.dtype.is_integer() else grid
    return grid.cast(numbers.dtype).cast(column.dtype).unique(maintain_order=True)
