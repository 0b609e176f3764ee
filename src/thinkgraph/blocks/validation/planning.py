"""Decides, for every scoring block, which rows stay together and which columns are identifiers."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from thinkgraph.blocks.columns import format_names, get_column_kind
from thinkgraph.blocks.context import note
from thinkgraph.blocks.learners.base import Learner
from thinkgraph.blocks.models.integer_codes import note_integer_codes
from thinkgraph.blocks.models.problem import (
    EXCLUSION_NOTES,
    Problem,
    TargetTransform,
    TaskChoice,
    build_problem,
    configure_target,
    select_target_row_ids,
)
from thinkgraph.blocks.models.target import encode_target
from thinkgraph.blocks.table import SPLIT_PREFIX, Table
from thinkgraph.blocks.transforms.base import AnyTransform, RenameColumns
from thinkgraph.blocks.transforms.lineage import merge_origins
from thinkgraph.blocks.transforms.matrix import Array
from thinkgraph.blocks.transforms.pipeline import Pipeline, build_pipeline
from thinkgraph.blocks.transforms.replay import plan_replay
from thinkgraph.blocks.transforms.tfidf import pack_tfidf_steps
from thinkgraph.blocks.validation.detection.grouping import (
    Grouping,
    find_first_rows,
    is_divisible,
    label_equal_values,
    merge_labels,
)
from thinkgraph.blocks.validation.detection.identifiers import find_predictive_columns
from thinkgraph.blocks.validation.detection.sample import RowSample, Target
from thinkgraph.blocks.validation.detection.structure import Structure, detect_structure
from thinkgraph.blocks.validation.folds import get_unfitted_column, rank_times
from thinkgraph.blocks.validation.restoration import restore_rows

Validation = Literal["auto", "random"]
SHUFFLED_DESCRIPTION = "Rows are shuffled, since no related rows or drift were found."


class ScoringOptions(NamedTuple):
    """The params that the scoring blocks share, as `cross_validate` documents them."""

    group: str | None = None
    time: str | None = None
    validation: Validation = "auto"
    keep: Sequence[str] = ()
    positive_class: str | None = None
    target_transform: TargetTransform = "none"


class RowPlan(NamedTuple):
    """The constraints on any split of some rows."""

    groups: Array | None
    times: Array | None
    structure: Structure
    is_detected: bool
    predictive_columns: list[str]
    drifting: str
    """What a message says that drifts."""

    def describe(self, location: str, validation: Validation) -> str:
        """Return one sentence that says how rows are assigned and why.

        Args:
            location: Where related rows stay, such as "in one fold".
            validation: The block's param.
        """
        structure, clauses = self.structure, []
        if self.groups is not None:
            clauses.append(f"{' and '.join(structure.subjects)} stay {location}")
        if self.times is not None:
            reason = f", along which {self.drifting} drifts" if self.is_detected else ""
            clauses.append(f"test rows come after training rows in {structure.time}{reason}")
        if not clauses:
            is_random = validation == "random"
            return (
                'Rows are shuffled, since validation is "random".'
                if is_random
                else SHUFFLED_DESCRIPTION
            )
        sentence = ", and ".join(clauses)
        return f"{sentence[0].upper()}{sentence[1:]}."


def plan_rows(
    frame: pl.DataFrame,
    row_ids: pl.DataFrame,
    target: Target | None,
    validation: Validation,
    group: pl.Series | None,
    time: pl.Series | None,
    unused: Collection[str] = (),
) -> RowPlan:
    """Return the constraints on splitting the rows of `frame`.

    Args:
        frame: The columns to examine, without the target and its sources.
        row_ids: Each row's index in each raw table.
        target: The target, or None if it is not known.
        validation: Whether to detect related rows and drift.
        group: The user's groups, which turn detection off.
        time: The user's times, which turn detection off.
        unused: The columns of `frame` that no feature is computed from.

    Raises:
        BlockError: If `time` does not hold a time for every row.
    """
    is_detected = validation == "auto" and group is None and time is None
    row_ids = row_ids.select(name for name in row_ids.columns if not name.startswith(SPLIT_PREFIX))
    structure, predictive = Structure(), []
    if frame.width:
        # The detectors read the order of the file, which a sort or a shuffle may have changed.
        first_ids = row_ids.to_series()
        is_in_order = first_ids.has_nulls() or first_ids.is_sorted()
        order = None if is_in_order else np.argsort(first_ids.to_numpy(), kind="stable")
        if order is not None:
            sample = RowSample(frame[order], target and target.select_rows(order), unused)
            row_ids = row_ids[order]
        else:
            sample = RowSample(frame, target, unused)
        known = _group_by_lineage(row_ids, target is not None) if is_detected else None
        structure = detect_structure(sample, known, is_detected)
        predictive = find_predictive_columns(sample, structure.groups) if target else []
        if order is not None and structure.groups is not None:
            structure.groups = structure.groups[np.argsort(order)]
        if order is not None and structure.time_values is not None:
            structure.time_values = structure.time_values[np.argsort(order)]
    if group is not None:
        structure.groups = label_equal_values(group)
        structure.subjects = [f"rows with the same {group.name}"]
    if time is None and structure.time:
        values = structure.time_values
        time = frame[structure.time] if values is None else values.alias(structure.time)
    groups, times = structure.groups, None
    if time is not None:
        structure.time, times = time.name, rank_times(time, allow_missing=is_detected)
        if is_detected and groups is not None and _is_nested(groups, times):
            groups = None
    return RowPlan(
        groups,
        times,
        structure,
        is_detected,
        predictive,
        "the target" if target else "another column",
    )


def _is_nested(groups: Array, times: Array) -> bool:
    """Return whether every group has a single time, so that no period boundary divides one."""
    return bool((times == times[label_equal_values(pl.Series(groups))]).all())


def _group_by_lineage(row_ids: pl.DataFrame, has_target: bool) -> Grouping | None:
    """Group the rows that a join or a stack made from one raw row."""
    rows, labelings = np.arange(row_ids.height), []
    for ids in row_ids:
        present = ids.drop_nulls()
        if (present[1:] > present[:-1]).all():
            continue
        labels = np.where(ids.is_null(), rows, label_equal_values(ids))
        # Without a target, a few rows with very many copies are taken for a lookup table.
        minimum = 2 if has_target else 3 * len(rows) ** 0.5
        if minimum <= len(find_first_rows(labels)) < len(rows):
            labelings.append(labels)
    if not labelings:
        return None
    labels = merge_labels(labelings)
    labels = labels if is_divisible(labels) else labelings[0]
    return Grouping(labels, "rows that come from one source row")


def resolve_forecast_axis(
    table: Table, time: str | None, validation: Validation
) -> tuple[str | None, int]:
    """Return the time column, and how many times must separate training rows from test rows.

    A table with lag features is validated along their time column, unless `time` names another or
    `validation` is "random". The gap keeps a fit from seeing past their horizon.
    """
    if not (
        axis := merge_origins([*table.raw_origins.values(), *table.origins.values()]).forecast_axis
    ):
        return time, 0
    name, horizon = axis
    if not time and validation == "auto" and name in {*table.origins, *table.raw_origins}:
        time = name
    return time, horizon - 1


def select_examined_columns(
    table: Table, raw: pl.DataFrame, pipeline: Pipeline | None
) -> pl.DataFrame:
    """Return the columns of `raw` that the detectors read: none that depends on the target.

    Dates and numbers that the steps of `table` parse from other kinds of column are added.
    """
    excluded = set()
    if pipeline:
        excluded = {*pipeline.find_excluded(table.raw_origins), *pipeline.target_plan.inputs}
        excluded |= {
            n
            for n, origin in table.raw_origins.items()
            if origin.depends_on_all(pipeline.target_origin)
        }
    frame = raw
    for name, origin in table.origins.items():
        if not origin.is_derived or origin.learned_by or not table.steps:
            continue
        plan = plan_replay([name], table.steps)
        if (
            plan.steps
            and plan.inputs
            and all(n in raw.schema and n not in excluded for n in plan.inputs)
        ):
            source_kinds = {get_column_kind(raw.schema[source]) for source in plan.inputs}
            column = plan.compute_columns(raw.head(0)).get_column(name)
            kind = get_column_kind(column.dtype)
            is_parsed = kind == "date" or (
                kind == "number" and source_kinds <= {"text", "category"}
            )
            if is_parsed and kind not in source_kinds:
                frame = frame.with_columns(plan.compute_columns(raw).get_column(name))
    return frame.select(
        column.name
        for column in frame
        if column.name not in excluded
        and not (column.dtype.is_nested() or column.dtype in (pl.Null, pl.Object, pl.Binary))
    )


def build_validated_problem(
    table: Table,
    learners: Sequence[Learner],
    target: str,
    ignore: Sequence[str],
    task: TaskChoice,
    options: ScoringOptions | None = None,
) -> Problem:
    """Return the problem of predicting `target`, with its row constraints and exclusions.

    The arguments are those of `cross_validate`.

    Raises:
        BlockError: If a column is unknown, or the target or a feature cannot be used.
    """
    group, time, validation, keep, positive_class, target_transform = options or ScoringOptions()
    time, time_gap = resolve_forecast_axis(table, time, validation)
    # Every group that is tested is new to the model, so its name is no feature.
    pipeline = build_pipeline(table, target, [*ignore, *filter(None, [group])], keep)
    pipeline = replace(pipeline, steps=pack_tfidf_steps(table.steps, [target, *ignore, *keep]))
    problem, is_labelled = build_problem(table, pipeline, task, learners)
    problem, get_column = _add_restored_rows(problem, table, is_labelled)
    problem = configure_target(problem, learners, positive_class, target_transform)
    frame = select_examined_columns(table, problem.raw, pipeline)
    features = _find_feature_sources(table, pipeline, frame.columns)
    plan = plan_rows(
        frame,
        problem.row_ids,
        Target(problem.y, len(problem.classes)),
        validation,
        get_column(group) if group else None,
        get_column(time) if time else None,
        unused=set(frame.columns) - features,
    )
    structure = plan.structure
    # In a regression, a period number carries the trend.
    is_time_kept = structure.time_values is None and (time or not problem.classes)
    kept = [*keep, *filter(None, [structure.time if is_time_kept else None])]
    candidates = features - {*kept, *plan_replay(kept, table.steps).inputs}
    counters = [name for name in structure.counters if name in candidates]
    all_ids = [name for name in structure.entity_ids if not _is_tokenized(table, frame[name])]
    entity_ids = [name for name in all_ids if name in candidates and name not in counters]
    if len(counters) + len(entity_ids) == len(features):
        counters = entity_ids = []
    pipeline = _exclude_identifiers(pipeline, counters, entity_ids)

    if entity_ids:
        note(EXCLUSION_NOTES["counter"].format(names=format_names(entity_ids)))
    if key := structure.crossed_key:
        note(f"Rows with the same {key[0]} are related too, but cannot also be kept together.")
    unused = {*counters, *entity_ids, structure.time, *(set(table.raw_origins) - features)}
    excluded = [target, *pipeline.ignore, *filter(None, unused)]
    note_integer_codes(problem.raw, table.steps, problem.y, len(problem.classes), excluded)
    return replace(
        problem,
        pipeline=pipeline,
        groups=plan.groups,
        times=plan.times,
        time_gap=time_gap,
        is_detected=plan.is_detected,
        assignment=plan.describe("in one fold", validation),
        entity_ids=tuple(name for name in all_ids if name not in structure.crossed_key),
        predictive_columns=tuple(name for name in plan.predictive_columns if name not in unused),
    )


def _add_restored_rows(
    problem: Problem, table: Table, is_labelled: pl.Series
) -> tuple[Problem, Callable[[str], pl.Series]]:
    """Return the problem with the rows that filters on its target dropped, and a column getter."""
    pipeline = problem.pipeline
    restoration = restore_rows(
        table, pipeline.target, pipeline.target_plan, pipeline.target_origin, bool(problem.classes)
    )

    def get_column(name: str) -> pl.Series:
        column = get_unfitted_column(table, name).filter(is_labelled)
        if restoration is None:
            return column
        if name not in (*restoration.table.origins, *restoration.table.raw_origins):
            return column.extend_constant(None, restoration.table.row_ids.height)
        return column.append(get_unfitted_column(restoration.table, name).cast(column.dtype))

    if restoration is None:
        return problem, get_column
    raw, row_ids = (
        restoration.table.raw,
        select_target_row_ids(restoration.table, pipeline.target_origin),
    )
    values = pipeline.target_plan.compute_columns(raw)[pipeline.target]
    extended = replace(
        problem,
        raw=pl.concat([problem.raw, raw], how="diagonal_relaxed").select(problem.raw.columns),
        y=np.append(problem.y, encode_target(values, problem.classes)),
        row_ids=pl.concat([problem.row_ids, row_ids], how="diagonal"),
        is_trainable=np.arange(len(problem.y) + raw.height) < len(problem.y),
        is_testable=np.append(
            restoration.is_first_copy[is_labelled.to_numpy()], np.ones(raw.height, bool)
        ),
    )
    return extended, get_column


def _find_feature_sources(table: Table, pipeline: Pipeline, names: Sequence[str]) -> set[str]:
    """Return those of the examined columns `names` that a feature is computed from."""
    unused = {pipeline.target, *pipeline.ignore}
    features = [name for name in table.origins if name not in unused]
    sources = plan_replay([*features, *table.consumed], table.steps).inputs
    return ({*sources, *features} - unused) & set(names)


def _is_tokenized(table: Table, column: pl.Series) -> bool:
    """Return whether a fitted step consumes the column as text of several words, as TF-IDF does."""
    if column.name not in table.consumed:
        return False
    return bool(column.drop_nulls().head(100).cast(pl.String).str.contains(" ").all())


def _exclude_identifiers(
    pipeline: Pipeline, counters: Sequence[str], entity_ids: Sequence[str]
) -> Pipeline:
    """A counter's derivatives keep its order, so they go too. An ID's, such as a prefix, stay."""
    origins = {
        name: origin._replace(is_counter=True) if name in counters else origin
        for name, origin in pipeline.raw_origins.items()
    }
    parsed = [name for name in counters if name not in origins]
    renamed = [_follow_renames(name, pipeline.steps) for name in entity_ids]
    return replace(pipeline, raw_origins=origins, ignore=(*pipeline.ignore, *parsed, *renamed))


def _follow_renames(name: str, steps: Sequence[AnyTransform]) -> str:
    for step in steps:
        if isinstance(step, RenameColumns):
            name = step.new_names.get(name, name)
    return name
