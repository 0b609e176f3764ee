"""Fitting a learner on prepared features, and recording what a model needs about its inputs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from thinkgraph.blocks.columns import get_column_kind
from thinkgraph.blocks.interop.estimators import EstimatorLearner
from thinkgraph.blocks.learners.base import (
    ConstantPredictor,
    Learner,
    TrainingData,
    compute_baseline_prediction,
)
from thinkgraph.blocks.models.base import find_step_inputs
from thinkgraph.blocks.models.model import Model
from thinkgraph.blocks.transforms.base import Transform
from thinkgraph.blocks.transforms.matrix import Array, FeatureMatrix, MatrixEncoder
from thinkgraph.blocks.transforms.replay import plan_replay
from thinkgraph.blocks.transforms.tabular.conversion import SetKind
from thinkgraph.blocks.transforms.tfidf import SparseTfidfTransform, TfidfTransform
from thinkgraph.table_io.parsing import format_column
from thinkgraph.table_io.rule import ParseRule

MAX_RARE_CATEGORIES = 1000
MAX_REPEATED_CATEGORIES = 100_000


def fit_model(
    learner: Learner,
    features: tuple[Sequence[Transform], MatrixEncoder, FeatureMatrix],
    y: Array,
    classes: Sequence[Any],
    *,
    target: str,
    raw: pl.DataFrame,
    rules: Mapping[str, ParseRule],
    training_row_ids: Mapping[str, Array],
    class_weights: Array | None = None,
    row_weights: Array | None = None,
) -> Model:
    """Return the model that `learner` fits.

    Args:
        learner: The learner, with its hyperparameters chosen.
        features: The fitted steps, the fitted encoder, and the training rows' feature matrix.
        y: Each row's index in `classes`, or its value in a regression.
        classes: The problem's classes, of which the model gets those in `y`.
        target: The target column's name.
        raw: The training rows before any step.
        rules: The rules by which the columns of `raw` were read, if any.
        training_row_ids: What identifies the training rows to `evaluate`.
        class_weights: The weight of a row of each of `classes`.
        row_weights: The weight of each row, which multiplies that of its class.

    Raises:
        BlockError: The learner cannot fit these rows.
    """
    steps, encoder, X = features
    if isinstance(learner, EstimatorLearner) and learner.list_named_columns is not None:
        available = raw.drop(plan_replay([target], steps).inputs).columns
        encoder = learner.build_frame_encoder(encoder.columns, available)
        X = encoder.encode(plan_replay(encoder.columns, steps).compute_columns(raw))
    weights = None
    if classes:
        counts = np.bincount(y)
        classes = [classes[code] for code in np.flatnonzero(counts).tolist()]
        weights = len(y) / len(classes) / counts[y] if learner.balance_classes else None
        if class_weights is not None:
            weights = class_weights[y] * (1 if weights is None else weights)
        y = (np.cumsum(counts > 0) - 1)[y]
    if row_weights is not None:
        weights = row_weights * (1 if weights is None else weights)
    data = TrainingData(
        X,
        y,
        len(classes),
        weights,
        encoder.categorical_indices,
        encoder.word_count,
        classes=classes,
    )
    baseline = compute_baseline_prediction(y, len(classes))
    inputs = raw.select(raw[name] for name in plan_replay([*encoder.columns, target], steps).inputs)
    return Model(
        learner=learner.name,
        settings=learner.get_settings(),
        target=target,
        classes=tuple(classes),
        steps=tuple(steps),
        matrix=encoder,
        predictor=ConstantPredictor(baseline) if len(classes) == 1 else learner.fit(data),
        rules=_collect_rules(raw, inputs.columns, rules),
        categories=_collect_categories(inputs, steps, encoder),
        baseline_prediction=baseline,
        training_row_count=len(y),
        training_row_ids=training_row_ids,
        missing_fractions={column.name: column.null_count() / len(column) for column in inputs},
        number_ranges=_collect_number_ranges(inputs),
    )


def _collect_rules(
    raw: pl.DataFrame, names: Sequence[str], rules: Mapping[str, ParseRule]
) -> dict[str, ParseRule]:
    """The rules of the columns `names`, and of all dates, which can prove a new file's order."""
    schema = raw.schema
    marks = {rule.get("decimal") for name, rule in rules.items() if schema.get(name) == pl.Float64}
    file_mark = marks.pop() if len(marks) == 1 else None
    collected = {name: rule for name, rule in rules.items() if rule["kind"] == "date"}
    for name in names:
        rule = collected[name] = (
            rules.get(name) or ParseRule(kind=get_column_kind(schema[name]))
        ).copy()
        # A column of plain integers takes the decimal mark of the file's other columns.
        if file_mark and rule["kind"] == "number":
            rule.setdefault("decimal", file_mark)
    return collected


def _collect_number_ranges(inputs: pl.DataFrame) -> dict[str, Any]:
    numbers = (column for column in inputs if column.dtype.is_integer() or column.dtype.is_float())
    ranges = {column.name: (column.min(), column.max()) for column in numbers}
    return {name: ends for name, ends in ranges.items() if np.isfinite(np.array(ends, float)).all()}


def _collect_categories(
    inputs: pl.DataFrame, steps: Sequence[Transform], encoder: MatrixEncoder
) -> dict[str, tuple[str, ...]]:
    """The distinct values of each column of words or codes, other than free text."""
    text = find_step_inputs(steps, lambda s: isinstance(s, TfidfTransform | SparseTfidfTransform))
    text.update(plan_replay(encoder.vocabularies, steps).inputs)
    codes = find_step_inputs(
        steps, lambda step: isinstance(step, SetKind) and step.rule["kind"] == "category"
    )
    limit = max(MAX_RARE_CATEGORIES, min(inputs.height // 2, MAX_REPEATED_CATEGORIES))
    categories = {}
    for column in inputs:
        is_code = column.dtype.is_integer() and column.name in codes
        has_words = get_column_kind(column.dtype) in ("category", "text")
        if is_code or (has_words and column.name not in text):
            values = column.unique().drop_nulls()
            if 0 < len(values) <= limit:
                categories[column.name] = tuple(format_column(values).sort().to_list())
    return categories
