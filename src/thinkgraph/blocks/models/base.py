"""What a trained model holds, and how it computes outputs from raw rows."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, get_args

import numpy as np
import polars as pl

from thinkgraph.blocks.columns import Kind, format_names, match_column_names
from thinkgraph.blocks.errors import BlockError, format_suggestion
from thinkgraph.blocks.learners.base import Predictor, Task
from thinkgraph.blocks.models.input_schema import conform_column
from thinkgraph.blocks.models.target import format_class_labels
from thinkgraph.blocks.transforms.base import Transform
from thinkgraph.blocks.transforms.matrix import Array, MatrixEncoder
from thinkgraph.blocks.transforms.replay import ReplayPlan, plan_replay
from thinkgraph.blocks.values import Panel, Value
from thinkgraph.table_io.missing import MISSING_IN_ANY_COLUMN
from thinkgraph.table_io.rule import ParseRule

BATCH_ROW_COUNT = 250_000


@dataclass(frozen=True, eq=False)
class ModelBase(Value):
    """Fitted steps, the encoder of their result, and the predictor that a learner fitted."""

    port = "model"
    formats = (".model",)

    learner: str
    settings: Mapping[str, Any]
    target: str
    classes: tuple[Any, ...]
    """Empty in a regression."""
    steps: tuple[Transform, ...]
    matrix: MatrixEncoder
    predictor: Predictor
    rules: Mapping[str, ParseRule]
    """The parse rules of the raw feature and target columns, and of all date columns."""
    categories: Mapping[str, tuple[str, ...]]
    """The training values of the raw categorical columns."""
    baseline_prediction: Array
    """The training rows' class frequencies or mean."""
    training_row_count: int
    training_row_ids: Mapping[str, Array]
    """What `evaluate` recognizes training rows by: bit sets of row indices, or row hashes."""
    missing_fractions: Mapping[str, float] = field(default_factory=dict)
    """The fraction of training rows in which each raw column was missing."""
    number_ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """The training minimum and maximum of each raw column of numbers."""
    positive_class: Any = None
    """The one of `classes` that precision, recall and `threshold` are for, if any."""
    threshold: float | None = None
    """The probability from which `positive_class` is predicted, if not the most probable class."""

    @property
    def task(self) -> Task:
        return "classification" if self.classes else "regression"

    @property
    def inputs(self) -> dict[str, Kind]:
        """The raw columns that a prediction needs."""
        names = plan_replay(self.matrix.columns, self.steps).inputs
        return {name: self.rules[name]["kind"] for name in names}

    @property
    def input_rules(self) -> dict[str, ParseRule]:
        """The rules to read a new file by. Its target column may be absent, or hold anything."""
        rules = {name: rule for name, rule in self.rules.items() if rule["kind"] == "date"}
        for name in self.inputs:
            rule = rules[name] = self.rules[name].copy()
            # As a label, a category such as "NA" is never read as a missing value.
            if labels := MISSING_IN_ANY_COLUMN.intersection(self.categories.get(name, ())):
                rule["labels"] = sorted(labels.union(rule.get("labels", ())))
        return rules

    def compute_outputs(self, raw: pl.DataFrame, steps: Sequence[Transform] | None = None) -> Array:
        """Return a row for each row of `raw`: the class probabilities, or the regressed value.

        Args:
            raw: Rows before any step.
            steps: The fitted steps to apply, if not the model's own.

        Raises:
            BlockError: A column is absent, or has a value of the wrong kind.
        """
        plan = plan_replay(self.matrix.columns, self.steps if steps is None else steps)
        return self.compute_conformed_outputs(self.select_inputs(plan, raw), plan)

    def compute_conformed_outputs(
        self, rows: pl.DataFrame, plan: ReplayPlan | None = None
    ) -> Array:
        """Return `outputs` for `rows` that already have the kinds and spellings of training.

        Args:
            rows: The columns that `plan` reads.
            plan: The steps to apply, if not the model's own.
        """
        plan = plan or plan_replay(self.matrix.columns, self.steps)
        outputs = [np.empty((0, len(self.baseline_prediction)))]
        for batch in rows.iter_slices(BATCH_ROW_COUNT):
            outputs.append(self.predictor.predict(self.matrix.encode(plan.compute_columns(batch))))
        return np.vstack(outputs)

    def decode_outputs(self, outputs: Array) -> pl.Series:
        """Return the predicted class, or the value, of each row of `outputs`."""
        if not self.classes:
            return pl.Series("prediction", outputs[:, 0])
        dtype = pl.Categorical if isinstance(self.classes[0], str) else None
        return pl.Series("prediction", self.classes, dtype).gather(self.decide_classes(outputs))

    def decide_classes(self, outputs: Array) -> Array:
        """Return the index in `classes` that is predicted for each row of `outputs`."""
        if self.threshold is None:
            return np.asarray(outputs.argmax(axis=1))
        positive = self.classes.index(self.positive_class)
        return np.where(outputs[:, positive] >= self.threshold, positive, 1 - positive)

    def select_inputs(self, plan: ReplayPlan, raw: pl.DataFrame) -> pl.DataFrame:
        """Return the inputs of `plan` from `raw`, with the kinds and spellings of training.

        Raises:
            BlockError: A column is absent, or has a value of the wrong kind.
        """
        table_names = self.match_columns(raw, plan.inputs)
        self.require_columns(raw, plan.inputs, table_names)
        return pl.DataFrame([self._conform(raw[table_names[n]].alias(n)) for n in plan.inputs])

    def match_columns(self, raw: pl.DataFrame, names: Iterable[str] = ()) -> dict[str, str]:
        """Return the name in `raw` of each of `names` and of the training columns that it has."""
        return match_column_names(raw.columns, [*names, *self.rules])

    def require_columns(
        self, raw: pl.DataFrame, names: Iterable[str], table_names: Mapping[str, str]
    ) -> None:
        """Raise a BlockError if `table_names`, a result of `spellings`, lacks one of `names`."""
        if absent := [name for name in names if name not in table_names]:
            hint = format_suggestion(absent[0], raw.schema.keys() - self.rules.keys())
            raise BlockError(
                f"the model needs the column{'s' * (len(absent) > 1)} {format_names(absent)}, "
                f"which the table lacks.{hint}"
            )

    def _conform(self, column: pl.Series) -> pl.Series:
        if column.name not in self.rules:
            return column
        return conform_column(column, self.rules[column.name], self.categories.get(column.name, ()))

    def validate(self) -> None:
        """Raise an exception if the fields, as read from a file, are inconsistent."""
        self.predictor.validate()
        for name, rule in self.rules.items():
            texts = [*rule.get("formats", []), *rule.get("labels", []), *rule.get("missing", [])]
            texts += [*self.categories.get(name, ()), rule.get("decimal", ""), rule.get("unit", "")]
            if rule["kind"] not in get_args(Kind) or not all(isinstance(t, str) for t in texts):
                raise ValueError(f'the parse rule of "{name}" is malformed')
        fractions = self.missing_fractions.values()
        are_valid = [0 <= fraction <= 1 for fraction in fractions]
        are_valid += [float(low) <= float(high) for low, high in self.number_ranges.values()]
        if self.training_row_count < 1 or not all(are_valid):
            raise ValueError("the training statistics are out of range")
        if self.positive_class not in (None, *self.classes):
            raise ValueError(f"the positive class {self.positive_class!r} is not a class")
        if self.threshold is not None and len(self.classes) != 2:
            raise ValueError(f"a threshold needs 2 classes, not {len(self.classes)}")
        dtypes = {"number": pl.Float64, "date": pl.Date, "boolean": pl.Boolean}
        null_row = [
            pl.Series(name, [None], dtypes.get(kind, pl.String))
            for name, kind in self.inputs.items()
        ]
        outputs = self.compute_outputs(pl.DataFrame(null_row))
        if outputs.shape != (1, len(self.classes) or 1):
            raise ValueError(f"{outputs.shape[1]} outputs do not match {len(self.classes)} classes")
        self.decode_outputs(outputs)
        plan_replay([self.target], self.steps)
        json.dumps(self.summary(), allow_nan=False)

    def summary(self) -> dict[str, Any]:
        decision = {"positive_class": self.positive_class, "threshold": self.threshold}
        return {
            "learner": self.learner,
            "settings": dict(self.settings),
            "target": self.target,
            "task": self.task,
            "classes": list(self.classes),
            "rows": self.training_row_count,
            "inputs": self.inputs,
            **(decision if self.threshold is not None else {}),
            **self.predictor.summarize(),
        }

    def headline(self) -> str:
        task = f"{len(self.classes)} classes" if self.classes else "regression"
        return f"{self.learner}: {self.target} ({task})"

    def panels(self) -> list[Panel]:
        rows: list[list[Any]] = [
            ["Learner", self.learner],
            ["Target", f"{self.target} ({self.task})"],
            ["Training rows", self.training_row_count],
            ["Needs the columns", format_names(self.inputs, most=30)],
        ]
        if self.threshold is not None:
            [label] = format_class_labels([self.positive_class])
            rows.append(["Threshold", f"{label} from a probability of {self.threshold:.4g}"])
        grid: Panel = {"kind": "grid", "title": "Model", "columns": ["", "value"], "rows": rows}
        return [grid, *self.predictor.build_panels()]


def find_step_inputs(
    steps: Sequence[Transform], predicate: Callable[[Transform], bool]
) -> set[str]:
    """Return the raw columns behind the inputs of those `steps` that satisfy `predicate`."""
    inputs: set[str] = set()
    for index, step in enumerate(steps):
        if predicate(step):
            sources = {name for names in step.sources().values() for name in names}
            inputs.update(plan_replay(sources, steps[:index]).inputs)
    return inputs
