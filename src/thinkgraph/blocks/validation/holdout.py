"""Scoring a trained model on a table."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from thinkgraph.blocks.columns import format_names
from thinkgraph.blocks.context import note
from thinkgraph.blocks.errors import BlockError
from thinkgraph.blocks.models.model import Model
from thinkgraph.blocks.models.prediction import (
    get_source_origins,
    read_labelled_rows,
    select_prediction_steps,
)
from thinkgraph.blocks.models.problem import (
    find_class,
    find_labelled_rows,
    reject_selection_by_target,
)
from thinkgraph.blocks.models.target import encode_target, format_class_labels
from thinkgraph.blocks.table import Table
from thinkgraph.blocks.transforms.base import Transform
from thinkgraph.blocks.transforms.lineage import merge_origins
from thinkgraph.blocks.transforms.matrix import Array
from thinkgraph.blocks.transforms.replay import plan_replay
from thinkgraph.blocks.validation.detection.identifiers import find_predictive_columns
from thinkgraph.blocks.validation.detection.sample import RowSample, Target
from thinkgraph.blocks.validation.overlap import match_row_hashes, match_row_ids
from thinkgraph.blocks.validation.planning import Validation
from thinkgraph.blocks.validation.restoration import restore_rows
from thinkgraph.blocks.validation.scores import Scores, align_predictions, compute_scores
from thinkgraph.table_io.messages import format_count

MIN_NEW_ENTITY_ROWS = 30
MAX_NEW_CLASSES = 20


class Holdout(NamedTuple):
    """A model, and raw test rows with their targets."""

    model: Model
    steps: list[Transform]
    raw: pl.DataFrame
    y: Array
    classes: tuple[Any, ...]
    on_training_rows: bool
    assignment: str

    def score_model(self, positive_class: str | None = None) -> Scores:
        """Return the model's scores on the rows, for `positive_class` or else the model's own."""
        model, positive = self.model, self.model.positive_class
        if positive_class is not None:
            positive = self.classes[find_class(self.classes, positive_class, "positive_class")]
        fold = align_predictions(
            model, model.compute_outputs(self.raw, self.steps), self.y, self.classes
        )
        method = f"{len(self.y):,} {'training' if self.on_training_rows else 'unseen'} rows"
        scores = compute_scores([fold], model.learner, model.target, self.classes, method, positive)
        return replace(scores, on_training_rows=self.on_training_rows, validation=self.assignment)

    def find_predictive_columns(self) -> list[str]:
        """Return the model's inputs that alone predict the target of the rows almost perfectly."""
        inputs = self.raw.select(name for name in self.model.inputs if name in self.raw.schema)
        if not inputs.width:
            return []
        return find_predictive_columns(RowSample(inputs, Target(self.y, len(self.classes))), None)


def build_holdout(
    model: Model, table: Table, check_inputs: bool = True, validation: Validation = "auto"
) -> Holdout:
    """Return the rows of `table` that have a target and, if there are any, are new to `model`.

    The other arguments are those of `evaluate`.

    Raises:
        BlockError: If the table lacks a column or a target, or one of its columns leaks.
    """
    steps = select_prediction_steps(model, table)
    target_plan = plan_replay([model.target], steps)
    raw, values = read_labelled_rows(model, table, steps, check_inputs)
    full_plan = plan_replay([model.target, *model.matrix.columns], steps)
    for origin in get_source_origins(model, table, full_plan):
        if origin.leak_reason:
            raise BlockError(origin.leak_reason)
    origin = merge_origins(get_source_origins(model, table, target_plan))
    reject_selection_by_target(table, origin, model.target)

    is_seen, is_split = match_row_ids(model.training_row_ids, table.row_ids)
    is_scored = find_labelled_rows(values).to_numpy()
    needs_comparison = np.full(len(values), not is_split)
    own_target = model.match_columns(table.raw).get(model.target, model.target)
    own_plan = plan_replay([own_target], steps)
    if restoration := restore_rows(table, own_target, own_plan, origin, bool(model.classes)):
        is_scored = is_scored & restoration.is_first_copy
        if added_count := restoration.table.row_ids.height:
            added_raw, added_values = read_labelled_rows(model, restoration.table, steps, False)
            raw = pl.concat([raw, added_raw], how="diagonal_relaxed")
            values = values.append(added_values.cast(values.dtype))
            is_seen = np.append(
                is_seen, match_row_ids(model.training_row_ids, restoration.table.row_ids)[0]
            )
            is_scored, needs_comparison = (
                np.append(mask, np.ones(added_count, bool))
                for mask in (is_scored, needs_comparison)
            )

    assignment = table.split_description if is_split else "The test rows are a separate table."
    if validation == "auto" and needs_comparison.any():
        for entity_id, is_match in match_row_hashes(model.training_row_ids, raw, values):
            is_seen = is_seen | (is_match & needs_comparison)
            if entity_id and is_match.any():
                assignment = f"Rows with the same {entity_id} as a training row are not scored."
                if (is_scored & ~is_seen).sum() < min(MIN_NEW_ENTITY_ROWS, is_scored.sum() / 2):
                    is_seen[:] = True
                    assignment = (
                        f"The test rows have the same {entity_id} values as the training rows."
                    )
                note(assignment)
    is_new = is_scored & ~is_seen
    if not is_new.any():
        note(
            "The model was trained on these rows, which inflates its score. Split the table first."
        )
    elif seen_count := int(is_scored.sum() - is_new.sum()):
        note(f"Left out {format_count(seen_count, 'row')} that the model was trained on.")
    is_scored = is_new if is_new.any() else is_scored
    values = values.filter(is_scored)
    classes = _merge_classes(model, values)
    y = encode_target(values, classes)
    return Holdout(model, steps, raw.filter(is_scored), y, classes, not is_new.any(), assignment)


def _merge_classes(model: Model, values: pl.Series) -> tuple[Any, ...]:
    if not model.classes:
        return ()
    new = tuple(sorted(set(values.unique()) - set(model.classes)))
    if new:
        note(f"Never predicted, as training lacked them: {format_names(format_class_labels(new))}.")
    if len(new) > max(MAX_NEW_CLASSES, len(model.classes)):
        raise BlockError(f'"{model.target}" has {len(new):,} classes that the model never saw.')
    return tuple(sorted((*model.classes, *new)))
