"""Detecting a new table that differs from the training table too much for a valid result."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from thinkgraph.blocks.columns import format_names
from thinkgraph.blocks.context import note
from thinkgraph.blocks.errors import BlockError, format_suggestion
from thinkgraph.blocks.models.base import ModelBase, find_step_inputs
from thinkgraph.blocks.models.target import format_class_labels
from thinkgraph.blocks.transforms.base import Transform
from thinkgraph.blocks.transforms.matrix import mask_non_finite
from thinkgraph.blocks.transforms.replay import plan_replay
from thinkgraph.blocks.transforms.tabular.conversion import SetKind
from thinkgraph.blocks.transforms.tabular.formula_transform import Formula
from thinkgraph.table_io.parsing import format_column

MIN_ROWS_FOR_ERROR = 10
"""In fewer rows, chance explains a missing or unseen value in most of them."""
SAMPLE_ROW_COUNT = 1000


def check_features(model: ModelBase, features: Sequence[pl.Series], strict: bool) -> None:
    """Report features that are missing, have unseen categories or are out of range.

    Args:
        model: The model to apply.
        features: Its raw feature columns in the new table, conformed and named as in training.
        strict: Whether a feature that is unusable in most rows is an error, instead of a note.

    Raises:
        BlockError: With `strict`, a feature is entirely missing or has mostly unseen categories.
    """
    parsed = find_step_inputs(model.steps, _is_parsing_step)
    computed = find_step_inputs(model.steps, lambda step: isinstance(step, Formula))
    for column in features:
        _check_missing_values(model, column, strict)
        if column.name in model.categories and column.name not in parsed:
            _check_categories(model, column, strict and column.name not in computed)
        elif column.name in model.number_ranges:
            _check_range(column, *model.number_ranges[column.name])


def check_conversions(
    model: ModelBase, raw: pl.DataFrame, steps: Sequence[Transform], strict: bool
) -> None:
    """Report a set_kind step among `steps` that cannot parse most of a sample of `raw`.

    Raises:
        BlockError: There is such a step, and `strict` is set.
    """
    if not any(map(_is_parsing_step, model.steps)):
        return
    frame = raw.gather_every(raw.height // SAMPLE_ROW_COUNT + 1)
    for step, names in plan_replay(model.matrix.columns, steps).steps.values():
        before, frame = frame, step.compute(frame, names)
        for name in names if _is_parsing_step(step) else ():
            unparsable = before[name].filter(frame[name].is_null()).drop_nulls()
            if 2 * len(unparsable) > before[name].count():
                _report_problem(
                    f'The model\'s set_kind step cannot parse most values of "{name}", such as '
                    f'"{unparsable[0]}".',
                    strict and before[name].count() >= MIN_ROWS_FOR_ERROR,
                )


def check_labels(model: ModelBase, labels: pl.Series) -> None:
    """Raise a BlockError if `labels`, a test file's target, spells the classes differently.

    A new class is valid, unless it has half of the rows or seems to replace a training class.
    """
    classes = set(model.classes)
    counts = dict(labels.drop_nulls().alias("label").value_counts(sort=True).iter_rows())
    if not classes or not (unseen := [label for label in counts if label not in classes]):
        return
    expected_counts = zip(model.classes, model.baseline_prediction * labels.count(), strict=True)
    lacks_class = any(
        label not in counts and (count >= 3 or len(classes) == 2)
        for label, count in expected_counts
    )
    unseen_count = sum(counts[label] for label in unseen)
    if lacks_class or 2 * unseen_count >= labels.count():
        class_labels = format_class_labels(model.classes)
        raise BlockError(
            f'The target "{model.target}" has {format_names(format_class_labels(unseen))} in '
            f"{unseen_count:,} of {labels.count():,} rows, but the model's classes are "
            f"{format_names(class_labels)}. Spell the labels as the training file did."
        )


def _is_parsing_step(step: Transform) -> bool:
    return isinstance(step, SetKind) and step.rule["kind"] not in ("category", "text")


def _check_missing_values(model: ModelBase, column: pl.Series, strict: bool) -> None:
    name, row_count = column.name, len(column)
    missing_count = mask_non_finite(column).null_count()
    # Model format 1 does not store the fraction.
    training_fraction = model.missing_fractions.get(name, 0.0)
    if row_count and missing_count == row_count:
        is_significant = row_count >= MIN_ROWS_FOR_ERROR and training_fraction**row_count < 1e-3
        _report_problem(
            f'The feature "{name}" is missing in every row.',
            strict and is_significant and name in model.missing_fractions,
        )
    elif missing_count > (training_fraction + 0.5) * row_count:
        note(f'The feature "{name}" is missing in {missing_count:,} of {row_count:,} rows.')


def _check_range(column: pl.Series, low: float, high: float) -> None:
    """Note a median that suggests another unit, in a file that does not write its units."""
    median: Any = column.slice(0, SAMPLE_ROW_COUNT).median()
    margin = 3 * (high - low)
    if median is not None and margin and not low - margin <= median <= high + margin:
        note(
            f'"{column.name}" has values around {median:g}, far outside its training range of '
            f"{low:g} to {high:g}. Is it in another unit?"
        )


def _check_categories(model: ModelBase, column: pl.Series, strict: bool) -> None:
    categories = model.categories[column.name]
    # Unseen values are expected in a column of names, where training values rarely repeat.
    if len(categories) > max(20, model.training_row_count / 2):
        return
    if {None, *categories}.issuperset(format_column(column.unique()).to_list()):
        return
    counts = format_column(column).drop_nulls().alias("value").value_counts()
    unseen = counts.filter(~pl.col("value").is_in(categories))
    values = unseen.sort("count", "value", descending=[True, False])["value"].to_list()
    message = f'"{column.name}" has values that training lacked: {format_names(values)}.'
    unseen_count, row_count = int(unseen["count"].sum()), column.count()
    if row_count < MIN_ROWS_FOR_ERROR or 2 * unseen_count <= row_count:
        note(message)
        return
    hint = format_suggestion(values[0], categories[:1000])
    _report_problem(
        f"{message}{hint} They are in {unseen_count:,} of {row_count:,} rows; training had "
        f"{format_names(categories, 3)}.",
        strict and len(categories) <= model.training_row_count / 5,
    )


def _report_problem(message: str, is_error: bool) -> None:
    if is_error:
        raise BlockError(
            f'{message} Correct the table, train without that column, or turn off "check_inputs".'
        )
    note(message)
