"""Applying a model to a table, which may have steps and parse rules of its own."""

from collections.abc import Sequence

import polars as pl

from thinkgraph.blocks.columns import get_column_kind, make_unique_name
from thinkgraph.blocks.context import note
from thinkgraph.blocks.errors import BlockError
from thinkgraph.blocks.models.base import ModelBase
from thinkgraph.blocks.models.input_checks import check_conversions, check_features, check_labels
from thinkgraph.blocks.models.input_schema import conform_column
from thinkgraph.blocks.models.target import format_class_labels
from thinkgraph.blocks.table import Table
from thinkgraph.blocks.table_adapter import cast_to_kind, convert_unit
from thinkgraph.blocks.transforms.base import RenameColumns, Transform
from thinkgraph.blocks.transforms.lineage import Origin
from thinkgraph.blocks.transforms.matrix import Array
from thinkgraph.blocks.transforms.replay import ReplayPlan, merge_transforms, plan_replay
from thinkgraph.table_io.rule import ParseRule

MAX_PROBABILITY_COLUMNS = 20


def append_predictions(
    model: ModelBase, table: Table, check_inputs: bool = True, predictions_first: bool = False
) -> Table:
    """Return `table` with the column `prediction` and, for classes, the probability of each.

    The arguments are those of the `predict` block.

    Raises:
        BlockError: As for `read_feature_rows`.
    """
    outputs = compute_table_outputs(model, table, check_inputs)
    columns = [model.decode_outputs(outputs)]
    columns += map(pl.Series, list_probability_columns(model), outputs.T, strict=False)
    clashing = [column.name for column in columns if column.name in table.origins]
    if clashing:
        new_names = {name: make_unique_name(f"earlier_{name}", table.origins) for name in clashing}
        table = table.apply_step(RenameColumns(new_names))
    sources = {column.name: table.frame.columns for column in columns}
    frame = pl.DataFrame(
        [*columns, *table.frame] if predictions_first else [*table.frame, *columns]
    )
    return table.add_non_replayable_columns(frame, "predict", sources)


def compute_table_outputs(model: ModelBase, table: Table, check_inputs: bool = True) -> Array:
    """Return `model.outputs` for the rows of `table`. Raises what `read_feature_rows` does."""
    steps = select_prediction_steps(model, table)
    return model.compute_outputs(read_feature_rows(model, table, steps, check_inputs), steps)


def list_probability_columns(model: ModelBase) -> list[str]:
    """Return the names of the probability columns: one for each class, unless there are many."""
    classes = model.classes if len(model.classes) <= MAX_PROBABILITY_COLUMNS else ()
    return [f"probability_{label}" for label in format_class_labels(classes)]


def select_prediction_steps(model: ModelBase, table: Table) -> list[Transform]:
    """Return the fitted steps that turn the raw rows of `table` into the model's features.

    Raises:
        BlockError: A raw column that they read was already transformed by a fitted step.
    """
    steps = merge_transforms(model.steps, table.steps)
    for origin in get_source_origins(model, table, plan_replay(model.matrix.columns, steps)):
        if origin.leak_reason and origin.learned_by:
            raise BlockError(origin.leak_reason)
    return steps


def get_source_origins(model: ModelBase, table: Table, plan: ReplayPlan) -> list[Origin]:
    """Return the origins in `table` of the inputs of `plan`, whose names may differ in case."""
    table_names = model.match_columns(table.raw, plan.inputs)
    origins = (table.raw_origins.get(table_names.get(name, name)) for name in plan.inputs)
    return [origin for origin in origins if origin is not None]


def read_feature_rows(
    model: ModelBase, table: Table, steps: Sequence[Transform], check_inputs: bool = True
) -> pl.DataFrame:
    """Return the raw rows of `table`, with the model's inputs named and read as in training.

    Args:
        model: The model to apply.
        table: The new table.
        steps: The result of `select_prediction_steps`.
        check_inputs: Whether a feature that is entirely missing, or has mostly unseen
            categories, is an error instead of a note.

    Raises:
        BlockError: A column is absent, has the wrong kind or unit, or fails `check_inputs`.
    """
    return _read_rows(model, table, steps, check_inputs, ())


def read_labelled_rows(
    model: ModelBase, table: Table, steps: Sequence[Transform], check_inputs: bool = True
) -> tuple[pl.DataFrame, pl.Series]:
    """Return what `read_feature_rows` does, and the target of each row, spelled as in training.

    Raises:
        BlockError: As for `read_feature_rows`, or the labels are not the model's classes.
    """
    plan = plan_replay([model.target], steps)
    raw = _read_rows(model, table, steps, check_inputs, plan.inputs)
    labels = plan.compute_columns(model.select_inputs(plan, raw)).get_column(model.target)
    if check_inputs and not _is_from_training_file(model, table):
        check_labels(model, labels)
    return raw, labels


def _read_rows(
    model: ModelBase,
    table: Table,
    steps: Sequence[Transform],
    check_inputs: bool,
    target_inputs: Sequence[str],
) -> pl.DataFrame:
    raw, feature_inputs = table.raw, plan_replay(model.matrix.columns, steps).inputs
    inputs = list(dict.fromkeys([*feature_inputs, *target_inputs]))
    table_names = model.match_columns(raw, inputs)
    model.require_columns(raw, inputs, table_names)
    table_steps = [step for step in steps if not any(step is other for other in model.steps)]
    columns, features = [], []
    for name in inputs:
        if table_names[name] != name:
            note(f'"{table_names[name]}" is taken as the model\'s "{name}".')
        if (training_name := _trace_renames(name, table_steps)) in model.rules:
            column = _read_column(model, training_name, table, raw[table_names[name]])
            columns.append(column.alias(name))
            features += [column.alias(training_name)] if name in feature_inputs else []
    raw = raw.rename({old: new for new, old in table_names.items()}).with_columns(columns)
    # A split by group or time of the training file is meant to have unseen values.
    strict = check_inputs and not _is_from_training_file(model, table)
    check_features(model, features, strict)
    check_conversions(model, raw, steps, strict)
    return raw


def _trace_renames(name: str, table_steps: Sequence[Transform]) -> str:
    """The column's name after the new table's own steps, or "" if one of them converts it."""
    for step in table_steps:
        if isinstance(step, RenameColumns):
            name = step.new_names.get(name, name)
        elif name in step.sources():
            return ""
    return name


def _read_column(model: ModelBase, name: str, table: Table, column: pl.Series) -> pl.Series:
    """`column` of `table`, in the conventions, unit and spellings of the model's input `name`."""
    rule, categories = model.rules[name], model.categories.get(name, ())
    source_rule = table.rules.get(column.name) or ParseRule(kind=get_column_kind(column.dtype))
    if source_rule["kind"] == rule["kind"]:
        if column.name in table.ambiguous_cells.columns:
            column = _reparse_cells(column, table.ambiguous_cells[column.name], source_rule, rule)
        if rule["kind"] == "number":
            column = cast_to_kind(column, rule) if rule.get("missing") else column
            column = convert_unit(column, source_rule, rule)
    column = conform_column(column, rule, categories, source_rule)
    # Whether "NA" or "None" is a missing value depends on the other values in a file.
    masked = [marker for marker in source_rule.get("missing", ()) if marker in categories]
    if not masked or not column.has_nulls():
        return column
    if len(masked) > 1 or model.missing_fractions.get(name):
        raise BlockError(
            f'"{masked[0]}" in column "{column.name}" was read as a missing value, but it is a '
            "category of the model. Wire the model into read_table."
        )
    return column.fill_null(masked[0])


def _reparse_cells(
    column: pl.Series, cells: pl.Series, source_rule: ParseRule, rule: ParseRule
) -> pl.Series:
    """`column` read again from its ambiguous `cells`, by the decimal mark or dates of `rule`."""
    reparse_rule = source_rule.copy()
    if "decimal" in rule:
        reparse_rule["decimal"] = rule["decimal"]
    if "formats" in rule:
        reparse_rule["formats"] = [*rule["formats"], *source_rule.get("formats", ())]
    reparsed = cast_to_kind(cells, reparse_rule)
    if len(rows := reparsed.ne_missing(column).arg_true()):
        note(
            f'"{cells[rows[0]]}" in column "{column.name}" is read as {reparsed[rows[0]]}, '
            "by the conventions of the training file."
        )
    return reparsed


def _is_from_training_file(model: ModelBase, table: Table) -> bool:
    return any(name in model.training_row_ids for name in table.row_ids.columns)
