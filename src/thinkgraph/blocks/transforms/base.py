"""The kinds of step: row-wise, fittable and non-replayable."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from thinkgraph.blocks.columns import Kind, get_column_kinds


class Transform:
    """Computes and drops columns, each row from that row alone.

    A subclass is a frozen dataclass of plain data, so that a model can store it. Most define
    only `expressions`, `drops` or both.
    """

    def expressions(self) -> Mapping[str, pl.Expr]:
        """Return the columns that it adds or replaces, all computed from the input frame."""
        return {}

    def drops(self, column: str) -> bool:
        """Return whether it drops `column`, which is not one of its outputs."""
        return False

    def sources(self) -> Mapping[str, Sequence[str]]:
        """Return, for each output column, the columns that it is computed from."""
        return {name: each.meta.root_names() for name, each in self.expressions().items()}

    def compute(self, frame: pl.DataFrame, outputs: Collection[str]) -> pl.DataFrame:
        """Return `frame` with the columns `outputs` computed. It need hold only their sources."""
        expressions = self.expressions()
        return frame.with_columns(expressions[name].alias(name) for name in outputs)

    def apply(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Return `frame` with every output computed and every dropped column removed."""
        outputs = self.sources()
        dropped = [name for name in frame.columns if name not in outputs and self.drops(name)]
        return self.compute(frame, outputs).drop(dropped)


class FittableTransform:
    """Learns a `Transform` from data. Scoring fits it again on training rows alone."""

    name: str
    """What messages call it, such as "scale"."""

    is_deferred = False
    """Whether its result is so large that a table computes it only on first access."""

    def fit(self, frame: pl.DataFrame, withheld: Collection[str]) -> Transform:
        """Return the step fitted on `frame`, which leaves the `withheld` columns alone."""
        raise NotImplementedError

    def fit_apply(
        self, frame: pl.DataFrame, withheld: Collection[str]
    ) -> tuple[Transform, pl.DataFrame]:
        """Return the result of `fit`, and the transformed `frame`. Define this or `fit`."""
        step = self.fit(frame, withheld)
        return step, step.apply(frame)

    def get_target(self) -> str | None:
        """Return its target column, if it is supervised."""
        return None

    def list_named_columns(self) -> Sequence[str]:
        """Return the columns that the user selected for it, if any."""
        return ()

    def list_fit_inputs(self) -> Sequence[str]:
        """Return the columns that fitting reads, although the fitted step does not."""
        return ()


@dataclass(frozen=True)
class FittableColumnTransform(FittableTransform):
    """Learns from the named columns, or from all that apply at the time of fitting."""

    columns: Sequence[str] | None

    def list_named_columns(self) -> Sequence[str]:
        return self.columns or ()

    def select_columns(
        self, frame: pl.DataFrame, withheld: Collection[str], kinds: tuple[Kind, ...]
    ) -> list[str]:
        """Return the columns of `frame` to fit on: the named ones, or else those of `kinds`."""
        present = get_column_kinds(frame)
        names = self.columns or [name for name, kind in present.items() if kind in kinds]
        return [name for name in dict.fromkeys(names) if name in present and name not in withheld]


@dataclass(frozen=True)
class NonReplayableTransform:
    """Computed columns that cannot be computed for new rows, such as a running total."""

    name: str
    outputs: Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class KeepColumns(Transform):
    """Drops every other column."""

    names: tuple[str, ...]

    def drops(self, column: str) -> bool:
        return column not in self.names


@dataclass(frozen=True)
class DropColumns(Transform):
    """Drops the columns `names`."""

    names: tuple[str, ...]

    def drops(self, column: str) -> bool:
        return column in self.names


@dataclass(frozen=True)
class RenameColumns(Transform):
    """Renames each key of `new_names` to its value."""

    new_names: Mapping[str, str]

    def expressions(self) -> Mapping[str, pl.Expr]:
        return {new: pl.col(old) for old, new in self.new_names.items()}

    def drops(self, column: str) -> bool:
        return column in self.new_names

    def apply(self, frame: pl.DataFrame) -> pl.DataFrame:
        return frame.rename(dict(self.new_names), strict=False)


@dataclass(frozen=True, eq=False)
class ExpressionTransform(Transform):
    """Polars expressions from Python code, which a model file cannot hold."""

    outputs: Mapping[str, pl.Expr]

    def expressions(self) -> Mapping[str, pl.Expr]:
        return self.outputs

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, ExpressionTransform)
            and self._format_expressions() == other._format_expressions()
        )

    def _format_expressions(self) -> dict[str, str]:
        return {name: str(expression) for name, expression in self.outputs.items()}


AnyTransform = Transform | FittableTransform | NonReplayableTransform
