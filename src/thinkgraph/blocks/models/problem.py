"""A table with a target: everything needed to train on any of its rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl

from thinkgraph.blocks.columns import format_names, make_unique_name
from thinkgraph.blocks.context import note
from thinkgraph.blocks.decisions.predictors import PostprocessedPredictor, build_exponential_map
from thinkgraph.blocks.errors import BlockError
from thinkgraph.blocks.learners.base import (
    Learner,
    Task,
)
from thinkgraph.blocks.models.fitting import fit_model
from thinkgraph.blocks.models.model import Model
from thinkgraph.blocks.models.target import (
    encode_target,
    format_class_labels,
    get_classes,
    get_labelled_mask,
    infer_task,
)
from thinkgraph.blocks.table import Table
from thinkgraph.blocks.transforms.base import FittableTransform, RenameColumns, Transform
from thinkgraph.blocks.transforms.lineage import Origin
from thinkgraph.blocks.transforms.matrix import (
    Array,
    FeatureMatrix,
    MatrixEncoder,
    MatrixStyle,
    fit_matrix_encoder,
)
from thinkgraph.blocks.transforms.pipeline import FittedPipeline, Pipeline
from thinkgraph.blocks.transforms.replay import plan_replay
from thinkgraph.table_io.messages import format_count
from thinkgraph.table_io.rule import ParseRule

TaskChoice = Literal["auto", "classification", "regression"]
TargetTransform = Literal["none", "log"]
type TrainFunction = Callable[[Problem, Learner], Model]
EXCLUSION_NOTES = {
    "source": (
        'Left out {names}: the target "{target}" is computed from the same data. If new rows '
        "will have such a column before their target is known, name it in keep."
    ),
    "selected": 'Left out {names}, joined from rows that were filtered by the target "{target}".',
    "counter": "Left out as identifiers or row counters: {names}. To use one, name it in keep.",
}


class PreparedFeatures(NamedTuple):
    """The steps and the encoder, fitted on a problem's rows, and those rows as numbers."""

    steps: list[Transform]
    matrix: MatrixEncoder
    X: FeatureMatrix


@dataclass(frozen=True, kw_only=True)
class WrapperLearner(Learner):
    """Trains the classifier `learner`, and changes its problem or its model."""

    only_task = "classification"

    learner: Learner

    def train_model(self, problem: Problem, train: TrainFunction) -> Model:
        """Return the model for the rows of `problem`. `train` fits a learner on those rows."""
        raise NotImplementedError

    def list_positive_classes(self) -> list[str | None]:
        """Return the `positive_class` params of this learner and of those inside it."""
        inner = self.learner
        return inner.list_positive_classes() if isinstance(inner, WrapperLearner) else []

    def headline(self) -> str:
        return f"{self.name} {self.learner.headline()}"

    def get_settings(self) -> dict[str, Any]:
        settings = Learner.get_settings(self).items()
        return {key: value for key, value in settings if key not in ("learner", "balance_classes")}


@dataclass(frozen=True, eq=False)
class Problem:
    """Raw rows that all have a target."""

    pipeline: Pipeline
    rules: Mapping[str, ParseRule]
    classes: tuple[Any, ...]
    raw: pl.DataFrame
    y: Array
    row_ids: pl.DataFrame
    groups: Array | None = None
    """Rows with the same label stay on one side of any split."""
    times: Array | None = None
    """Each row's rank in time, if later rows are to be predicted from earlier ones."""
    time_gap: int = 0
    """How many of the last times before its test rows a fold does not train on."""
    is_trainable: Array | None = None
    """False for rows that a filter on the target dropped, which are only tested on."""
    is_testable: Array | None = None
    """False for the copies that oversampling added."""
    is_detected: bool = False
    """Whether `groups` and `times` were detected. If so, too few of them is no error."""
    assignment: str = ""
    """One sentence on how rows are assigned to folds."""
    entity_ids: tuple[str, ...] = ()
    """Columns that name an entity with several rows."""
    predictive_columns: tuple[str, ...] = ()
    """Columns that alone predict the target almost perfectly."""
    positive_class: Any = None
    """The class that precision, recall and a threshold are for. None averages over classes."""
    class_weights: Array | None = None
    """The weight of a training row of each of `classes`."""
    row_weights: Array | None = None
    """The weight of each row in training."""
    log_shift: float | None = None
    """If set, learners fit `log(y + log_shift)`, and models map their outputs back."""

    def select_rows(self, rows: Array) -> Problem:
        """Return the same problem on the rows with the indices `rows`."""
        names = ("raw", "y", "row_ids", "groups", "times", "is_trainable", "is_testable")
        values = {name: getattr(self, name) for name in (*names, "row_weights")}
        return replace(self, **{name: v[rows] for name, v in values.items() if v is not None})

    def select_trainable_rows(self) -> Problem:
        """Return the problem without the rows that are only tested on."""
        if self.is_trainable is None or self.is_trainable.all():
            return self
        return self.select_rows(np.flatnonzero(self.is_trainable))

    def prepare_features(self, style: MatrixStyle) -> PreparedFeatures:
        """Fit the steps, and an encoder of the given `style`, on these rows.

        Raises:
            BlockError: If a feature leaks the target, or none is left.
        """
        fitted = self.pipeline.refit(self.raw)
        matrix = fit_matrix_encoder(
            fitted.frame,
            self._list_features(fitted),
            style,
            exclude_row_numbers=False,
            vectorize_text=True,
        )
        return PreparedFeatures(fitted.steps, matrix, matrix.encode(fitted.frame))

    def train(
        self,
        learner: Learner,
        prepared: PreparedFeatures | None = None,
        hash_rows: Callable[[Problem, list[str]], Mapping[str, Array]] | None = None,
    ) -> Model:
        """Return a model that is fitted on the trainable rows.

        Args:
            learner: The learner to fit.
            prepared: The features of the trainable rows, if they are computed already.
            hash_rows: Returns more entries for the model's record of its training rows, given
                those rows and the model's inputs.

        Raises:
            BlockError: If a feature leaks the target, or none is left.
        """
        if isinstance(learner, WrapperLearner):
            model = learner.train_model(
                self.select_trainable_rows(),
                lambda problem, inner: problem.train(inner, prepared, hash_rows),
            )
            settings = {**model.settings, **learner.get_settings()}
            return replace(model, learner=f"{learner.name} {model.learner}", settings=settings)
        learner, rows = learner.resolve_hyperparameters(self), self.select_trainable_rows()
        prepared = prepared or rows.prepare_features(learner.style)
        record = {ids.name: np.packbits(np.bincount(ids.drop_nulls()) > 0) for ids in rows.row_ids}
        if hash_rows:
            record |= hash_rows(rows, plan_replay(prepared.matrix.columns, prepared.steps).inputs)
        model = fit_model(
            learner,
            prepared,
            rows.y if self.log_shift is None else np.log(rows.y + self.log_shift),
            self.classes,
            target=self.pipeline.target,
            raw=rows.raw,
            rules=self.rules,
            training_row_ids=record,
            class_weights=self.class_weights,
            row_weights=rows.row_weights,
        )
        if self.log_shift is not None:
            return replace(
                model,
                predictor=PostprocessedPredictor(
                    model.predictor, build_exponential_map(self.log_shift)
                ),
                baseline_prediction=np.array([rows.y.mean()]),
                settings={**model.settings, "target_transform": "log"},
            )
        is_known = self.positive_class in model.classes
        return replace(model, positive_class=self.positive_class) if is_known else model

    def _list_features(self, fitted: FittedPipeline) -> list[str]:
        target = self.pipeline.target
        names = [name for name in fitted.origins if name not in {target, *self.pipeline.ignore}]
        sentences = [
            template.format(names=format_names(excluded), target=target)
            for reason, template in EXCLUSION_NOTES.items()
            if (excluded := [name for name in names if fitted.excluded.get(name) == reason])
        ]
        for sentence in sentences:
            note(sentence)
        features = [name for name in names if name not in fitted.excluded]
        if not features:
            raise BlockError(" ".join(["no column is left to learn from.", *sentences]))
        for name in features:
            if fault := fitted.origins[name].leak_reason:
                raise BlockError(fault)
        return features


def build_problem(
    table: Table, pipeline: Pipeline, task: TaskChoice, learners: Sequence[Learner]
) -> tuple[Problem, pl.Series]:
    """Return the problem of predicting the pipeline's target, and a mask of the rows that have one.

    Raises:
        BlockError: If the target is constant, leaks, or does not suit `task` or `learners`.
    """
    raw, target = table.raw, pipeline.target
    reject_selection_by_target(table, pipeline.target_origin, target)
    values = pipeline.target_plan.compute_columns(raw).get_column(target)
    _reject_target_from_fitted_values(table, pipeline, values)
    is_labelled = find_labelled_rows(values)
    values = values.filter(is_labelled)
    classes = get_classes(values, _resolve_task(task, learners) or infer_task(values))
    if values.min() == values.max():
        raise BlockError(f'the target "{target}" has only one value, so there is nothing to learn.')
    note(
        f'Classifying "{target}": {len(classes)} classes.' if classes else f'Regressing "{target}".'
    )
    row_ids = select_target_row_ids(table, pipeline.target_origin).filter(is_labelled)
    y = encode_target(values, classes)
    return Problem(pipeline, table.rules, classes, raw.filter(is_labelled), y, row_ids), is_labelled


def configure_target(
    problem: Problem,
    learners: Sequence[Learner],
    positive_class: str | None,
    target_transform: TargetTransform,
) -> Problem:
    """Return `problem` with the positive class and the target transform of a scoring block.

    Raises:
        BlockError: If either does not suit the target, or `learners` name another positive class.
    """
    classes, target = problem.classes, problem.pipeline.target
    wrappers = [learner for learner in learners if isinstance(learner, WrapperLearner)]
    names = [positive_class, *(name for each in wrappers for name in each.list_positive_classes())]
    codes = {find_class(classes, name, "positive_class") for name in names if name is not None}
    if len(codes) > 1:
        labels = format_class_labels([classes[code] for code in sorted(codes)])
        raise BlockError(f'"positive_class" is set to both {format_names(labels)}. Set it once.')
    counts = np.bincount(problem.select_trainable_rows().y, minlength=2) if classes else None
    code = codes.pop() if codes else choose_positive_class(classes, counts)
    problem = replace(problem, positive_class=None if code is None else classes[code])
    if target_transform == "none":
        return problem
    if classes:
        raise BlockError(
            f'target_transform "log" is for a regression, but "{target}" is classified. Set '
            '"task" to "regression" if it holds amounts.'
        )
    if (lowest := problem.y.min()) < 0:
        raise BlockError(
            f'target_transform "log" needs a target of at least 0, but "{target}" has {lowest:g}.'
        )
    shifted = target if lowest else f"1 + {target}"
    note(f"The learner fits log({shifted}). Predictions and scores are in the target's units.")
    return replace(problem, log_shift=float(lowest == 0))


def choose_positive_class(classes: Sequence[Any], counts: Any) -> int | None:
    """Return the index of the default positive one of two `classes`, or None for other numbers.

    It is the greater value, or yes, or else the word with the lower of `counts`.
    """
    if len(classes) != 2:
        return None
    is_ordered = not isinstance(classes[1], str) or classes[1].lower() in ("yes", "y", "true")
    return int(is_ordered or counts[1] <= counts[0])


def find_class(classes: Sequence[Any], name: Any, param: str) -> int:
    """Return the index in `classes` of the class `name`, which is the value of `param`.

    Raises:
        BlockError: If there is no such class.
    """
    if not classes:
        raise BlockError(f'"{param}" is for classes, but the target is regressed.')
    labels, [text] = format_class_labels(classes), format_class_labels([name])
    if text in labels:
        return labels.index(text)
    normalized = [label.casefold().removesuffix(".0") for label in labels]
    if normalized.count(key := text.strip().casefold().removesuffix(".0")) == 1:
        return normalized.index(key)
    raise BlockError(f'"{param}" must be one of {format_names(labels)}, not "{text}".')


def select_target_row_ids(table: Table, target: Origin) -> pl.DataFrame:
    """Return the columns of `table.row_ids` for the tables that `target` is in, and for splits."""
    sources = table.source_row_ids.columns
    others = [name for name in sources if name not in dict(target.roots)]
    return table.row_ids.drop(others) if others != sources else table.row_ids


def find_labelled_rows(values: pl.Series) -> pl.Series:
    """Return a mask of the rows that have a target in `values`, and report the others."""
    is_labelled = get_labelled_mask(values)
    if missing_count := len(is_labelled) - int(is_labelled.sum()):
        note(f'Left out {format_count(missing_count, "row")} with no "{values.name}".')
    return is_labelled


def reject_selection_by_target(table: Table, target: Origin, name: str) -> None:
    """Raise a BlockError if rows were selected by a fitted mix of the target `name` and others."""
    for block_name, origin in table.learned_filters:
        if origin.depends_on_all(target) and origin.roots != target.roots:
            raise BlockError(
                f"{block_name} chose rows by a column that {origin.learned_by} learned from "
                f'"{name}", which inflates any score. Wire {block_name} before {origin.learned_by}.'
            )


def _reject_target_from_fitted_values(table: Table, pipeline: Pipeline, values: pl.Series) -> None:
    """A formula on scaled values would give other results once the target is withheld."""
    target_steps = pipeline.target_plan.steps
    steps = pipeline.steps[: max(target_steps, default=-1) + 1]
    fittable = [step.name for step in steps if isinstance(step, FittableTransform)]
    if not fittable or all(isinstance(step, RenameColumns) for step, _ in target_steps.values()):
        return
    # With a placeholder as its target, the pipeline withholds nothing.
    placeholder = make_unique_name("target", [*table.raw_origins, *table.origins])
    origins = {**table.raw_origins, placeholder: Origin(frozenset())}
    raw = table.raw.with_columns(pl.lit(None).alias(placeholder))
    displayed = Pipeline(steps, origins, placeholder).refit(raw).frame
    if values.name in displayed.schema and (displayed[values.name] != values).any():
        raise BlockError(
            f'the target "{values.name}" is computed from values that were learned from all '
            f"rows. Compute it before {fittable[0]}."
        )


def _resolve_task(task: TaskChoice, learners: Sequence[Learner]) -> Task | None:
    resolved = None if task == "auto" else task
    for learner in learners:
        required = learner.get_task()
        if required and resolved and required != resolved:
            raise BlockError(f"{learner.headline()} does only {required}, not {resolved}.")
        resolved = required or resolved
    return resolved
