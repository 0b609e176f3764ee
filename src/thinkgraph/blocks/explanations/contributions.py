"""Shapley values of a model's raw columns, estimated from its outputs alone."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from thinkgraph.blocks.chart import Chart, build_axis_channel, build_chart, build_legend_channel
from thinkgraph.blocks.columns import make_unique_name
from thinkgraph.blocks.context import note
from thinkgraph.blocks.decisions.predictors import PostprocessedPredictor
from thinkgraph.blocks.errors import BlockError
from thinkgraph.blocks.learners.base import Predictor
from thinkgraph.blocks.learners.blend import Blend, PredictorChain, run_jobs
from thinkgraph.blocks.learners.boosting import BoostedTrees
from thinkgraph.blocks.models.model import Model
from thinkgraph.blocks.models.prediction import read_feature_rows, select_prediction_steps
from thinkgraph.blocks.models.problem import choose_positive_class, find_class
from thinkgraph.blocks.models.target import format_class_labels
from thinkgraph.blocks.table import Table
from thinkgraph.blocks.transforms.matrix import Array
from thinkgraph.blocks.transforms.replay import ReplayPlan, plan_replay
from thinkgraph.blocks.validation.studies import Study

PREDICTION_BUDGET, ENSEMBLE_PREDICTION_BUDGET = 400_000, 100_000
MIN_SAMPLE_COUNT, MAX_SAMPLE_COUNT = 4, 64
BATCH_ROW_COUNT = 20_000
"""Boosted trees predict a large batch many times faster, for each row, than a small one."""
MIN_DIFFERENCE_SHARE = 0.1
MAX_BACKGROUND_ROWS = 500
FEW_BACKGROUND_ROWS = 20
MAX_CHART_COLUMNS, MAX_CHART_ROWS = 15, 300
MISSING_COLOUR = "#a0a4ab"


class ModelInputs(NamedTuple):
    """A model, and the raw columns that it reads, with the kinds and spellings of training."""

    model: Model
    plan: ReplayPlan
    rows: pl.DataFrame

    def compute_outputs(self, rows: pl.DataFrame) -> Array:
        """Return the model's outputs for other `rows` that have the same columns."""
        return self.model.compute_conformed_outputs(rows, self.plan)


def read_model_inputs(model: Model, table: Table) -> ModelInputs:
    """Return the inputs of `model` in `table`.

    Raises:
        BlockError: If the table is empty, or `predict` would refuse it.
    """
    if not table.row_ids.height:
        raise BlockError("the table has no rows.")
    steps = select_prediction_steps(model, table)
    plan = plan_replay(model.matrix.columns, steps)
    return ModelInputs(
        model, plan, model.select_inputs(plan, read_feature_rows(model, table, steps))
    )


def select_output(model: Model, class_name: str | None) -> int | None:
    """Return the index of the output for `class_name`, the positive class or a regression.

    The result is None for more than two classes, of which none is named or positive.

    Raises:
        BlockError: If `class_name` is not a class of the model.
    """
    if class_name is not None:
        return find_class(model.classes, class_name, "class_name")
    if model.positive_class is not None:
        return model.classes.index(model.positive_class)
    return choose_positive_class(model.classes, model.baseline_prediction) if model.classes else 0


def explain_predictions(
    model: Model,
    table: Table,
    background: Table | None,
    class_name: str | None,
    sample_count: int | None,
    seed: int,
) -> Study:
    """Return each row's contributions and their chart. The arguments are those of `explain`.

    Raises:
        BlockError: If `predict` would refuse a table, or the background is a single row.
    """
    inputs, rng = read_model_inputs(model, table), np.random.default_rng(seed)
    rows, row_count = inputs.rows, inputs.rows.height
    if background is not None:
        others = read_model_inputs(model, background).rows
        if others.columns != rows.columns:
            raise BlockError('"background" must have the same raw columns and steps as "table".')
        others = others.sample(min(others.height, MAX_BACKGROUND_ROWS), seed=seed)
        rows = pl.concat([rows, others], how="vertical_relaxed")
    elif row_count < FEW_BACKGROUND_ROWS:
        advice = 'Wire the training rows into "background".'
        if row_count == 1:
            raise BlockError(f"a single row has no other rows to be compared with. {advice}")
        note(f"Each row is compared with only these {row_count} rows. {advice}")
    is_background = np.arange(rows.height) >= (0 if background is None else row_count)
    outputs = inputs.compute_outputs(rows)
    output = select_output(model, class_name)
    codes = model.decide_classes(outputs) if output is None else np.full(rows.height, output)

    sample_count = sample_count or _choose_sample_count(model.predictor, rows.height * rows.width)
    # Evenly spaced by output, so that a few references represent the whole background.
    candidates = np.flatnonzero(is_background)
    candidates = candidates[np.argsort(outputs[candidates, output or 0], kind="stable")]
    positions = (np.arange(sample_count) + 0.5) * len(candidates) / sample_count
    reference_indices = candidates[positions.astype(int)]
    references = inputs._replace(rows=rows[reference_indices])
    ranks = np.array([rng.permutation(rows.width) for _ in range(sample_count)])
    differences = _find_differences(rows.gather_every(rows.height // 100 + 1), references.rows)
    cost = 2 * sample_count * rows.width * max(differences.mean(), MIN_DIFFERENCE_SHARE)
    batches = [
        (rows[part], outputs[part], codes[part], is_background[part])
        for part in split_into_batches(rows.height, cost)
    ]
    job = partial(_explain_batch, references, outputs[reference_indices], ranks)
    results = run_jobs([partial(job, batch) for batch in batches])
    # Exact Shapley values average to zero over the background. Enforcing that removes the error
    # of sampling the references: all of it for an additive model.
    means = np.sum([total for _, total in results], axis=0) / is_background.sum()
    codes = codes[:row_count]
    contributions = np.vstack([each for each, _ in results])[:row_count] - means.T[codes]
    note(f"Estimated from {sample_count} background rows, with two column orders for each.")

    columns = [model.decode_outputs(outputs[:row_count])]
    quantity = model.target
    if model.classes:
        labels = format_class_labels(model.classes)
        quantity = (
            f"the probability of {'the predicted class' if output is None else labels[output]}"
        )
        columns += [
            pl.Series("class", labels, pl.Categorical).gather(codes),
            pl.Series("probability", outputs[np.arange(row_count), codes]),
        ]
    columns.append(pl.Series("base_value", outputs[is_background].mean(axis=0)[codes]))
    frame = pl.DataFrame(contributions, rows.columns, orient="row")
    chart = _build_contribution_chart(frame, inputs.rows, quantity, rng)
    return Study(Table(prepend_columns(columns, frame)), chart)


def split_into_batches(item_count: int, rows_per_item: float) -> list[Array]:
    """Return the items' indices in equal batches, each of about `BATCH_ROW_COUNT` predictions."""
    batch_count = round(item_count * rows_per_item / BATCH_ROW_COUNT)
    return np.array_split(np.arange(item_count), min(max(batch_count, 1), item_count))


def prepend_columns(columns: Sequence[pl.Series], frame: pl.DataFrame) -> pl.DataFrame:
    """Return `frame` after `columns`, which are renamed where it has their names."""
    renamed = [column.alias(make_unique_name(column.name, frame.columns)) for column in columns]
    return pl.DataFrame([*renamed, *frame])


def _choose_sample_count(predictor: Predictor, cell_count: int) -> int:
    """Thousands of trees, or a blend, take a hundred times as long to predict as other models."""
    while isinstance(predictor, PostprocessedPredictor):
        predictor = predictor.predictor
    is_slow = isinstance(predictor, BoostedTrees | Blend | PredictorChain)
    budget = ENSEMBLE_PREDICTION_BUDGET if is_slow else PREDICTION_BUDGET
    return min(max(budget // (2 * cell_count), MIN_SAMPLE_COUNT), MAX_SAMPLE_COUNT)


def _find_differences(rows: pl.DataFrame, references: pl.DataFrame) -> Array:
    """Whether the cells differ, with the axes reference, column and row."""
    reference_indices, row_indices = np.indices((references.height, rows.height)).reshape(2, -1)
    pairs = zip(references[reference_indices], rows[row_indices], strict=True)
    masks = np.array([first.ne_missing(second).to_numpy() for first, second in pairs])
    return masks.reshape(rows.width, references.height, rows.height).swapaxes(0, 1)


def _explain_batch(
    references: ModelInputs,
    reference_outputs: Array,
    ranks: Array,
    batch: tuple[pl.DataFrame, Array, Array, Array],
) -> tuple[Array, Array]:
    """Return the contributions to each row's own output, and to all outputs over the background.

    A path turns a reference into a row one column at a time, in the order of its `ranks` or in
    the reverse order. The pair of paths is exact for interactions of two columns. A step that
    changes no cell needs no prediction.
    """
    rows, outputs, codes, is_background = batch
    row_count, width = rows.shape
    ranks = np.vstack([ranks, width - 1 - ranks])
    path_references = np.tile(np.arange(references.rows.height), 2)
    # Axes: path, step, row. Row indices select from `rows`, and higher ones from the references.
    is_change = _find_differences(rows, references.rows)[path_references[:, None], ranks.argsort()]
    last_changes = np.maximum.accumulate(is_change * np.arange(1, width + 1)[:, None], axis=1)
    is_final = last_changes == last_changes[:, -1:]
    path, step, row = np.nonzero(is_change & ~is_final)
    other = row_count + path_references[path]
    mixed = pl.DataFrame(
        column.gather(np.where(ranks[path, index] <= step, row, other))
        for index, column in enumerate(pl.concat([rows, references.rows], rechunk=True))
    )
    paths = np.zeros((len(ranks), width + 1, *outputs.shape))
    paths[:, 0] = reference_outputs[path_references, None]
    paths[path, step + 1, row] = references.compute_outputs(mixed)
    filled = np.take_along_axis(paths, last_changes[..., None], 1)
    paths[:, 1:] = np.where(is_final[..., None], outputs, filled)
    changes = np.take_along_axis(np.diff(paths, axis=1), ranks[:, :, None, None], 1).mean(axis=0)
    return changes[:, np.arange(row_count), codes].T, changes[:, is_background].sum(axis=1)


def _build_contribution_chart(
    contributions: pl.DataFrame, rows: pl.DataFrame, quantity: str, rng: np.random.Generator
) -> Chart:
    sizes = np.abs(contributions.to_numpy()).mean(axis=0)
    shown = rng.permutation(rows.height)[:MAX_CHART_ROWS]
    strips = []
    for index in np.argsort(-sizes, kind="stable")[:MAX_CHART_COLUMNS].tolist():
        values = rows.to_series(index).gather(shown)
        is_ordered = values.dtype.is_numeric() or values.dtype in (pl.Boolean, pl.Date, pl.Datetime)
        ranks = (
            values.rank().cast(pl.Float64).to_numpy() if is_ordered else np.full(len(shown), np.nan)
        )
        strip = {
            "column": values.name,
            "value": values.cast(pl.String).str.slice(0, 40),
            "contribution": contributions.to_series(index).gather(shown).round_sig_figs(4),
            "rank": ((ranks - 0.5) / max(values.count(), 1)).round(2),
            "jitter": rng.uniform(-1, 1, len(shown)).round(2),
        }
        strips.append(pl.DataFrame(strip))
    colour = build_legend_channel(
        "rank", "Value", "quantitative", scale={"domain": [0, 1], "range": ["#2b7bdb", "#e8425a"]},
        legend={"values": [0, 1], "labelExpr": "datum.value ? 'high' : 'low'"},
        condition={"test": "datum.rank === null", "value": MISSING_COLOUR},
    )  # fmt: skip
    return build_chart(
        "Contributions",
        pl.concat(strips),
        height=max(30 * len(strips), 120),
        mark={"type": "circle", "size": 16, "opacity": 0.6, "invalid": None},
        encoding={
            "x": build_axis_channel("contribution", f"Contribution to {quantity}"),
            "y": build_axis_channel("column", None, "nominal", sort=None),
            "yOffset": {
                "field": "jitter",
                "type": "quantitative",
                "scale": {"domain": [-1.3, 1.3]},
            },
            "color": colour,
            "tooltip": [{"field": name} for name in ("column", "value", "contribution")],
        },
    )
