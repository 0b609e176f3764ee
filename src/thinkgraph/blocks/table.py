"""A table that records its raw rows and the steps applied to them, so that scoring can refit."""

import os
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from functools import cached_property
from hashlib import sha1
from pathlib import Path
from typing import Any

import polars as pl

from thinkgraph.blocks.columns import Kind, get_column_kinds, require_column
from thinkgraph.blocks.errors import BlockError
from thinkgraph.blocks.interop.frames import convert_frame
from thinkgraph.blocks.table_adapter import write_frame
from thinkgraph.blocks.transforms.base import (
    AnyTransform,
    ExpressionTransform,
    FittableTransform,
    NonReplayableTransform,
    Transform,
)
from thinkgraph.blocks.transforms.lineage import (
    Aggregation,
    Origin,
    Roots,
    RowHistory,
    RowOperation,
    RowOperationName,
    Selection,
    derive_output_origins,
    merge_origins,
    propagate_origins,
)
from thinkgraph.blocks.values import Panel, Value
from thinkgraph.table_io.writing import TABLE_SUFFIXES

SPLIT_PREFIX = "split:"
"""Starts the name of a column of `Table.row_ids` that numbers the rows of one split."""


class Table(Value):
    """Rows and columns. `Table(frame)` is for new data: derive any other from its input.

    Args:
        frame: The raw rows. A pandas frame or an Arrow table is converted.
        rules: How a reader parsed each column, as JSON. A model reads new files by them.
        ambiguous_cells: The source text of the raw columns whose decimal mark or date order the
            reader assumed. A model parses it again by its own rule.
    """

    port = "table"
    formats = TABLE_SUFFIXES

    def __init__(
        self,
        frame: pl.DataFrame,
        rules: Mapping[str, Any] | None = None,
        ambiguous_cells: pl.DataFrame | None = None,
    ) -> None:
        if not isinstance(frame, pl.DataFrame):
            frame = convert_frame(frame)
        sample = [frame.row(row) for row in range(0, frame.height, frame.height // 8 + 1)]
        content = (frame.height, frame.columns, sample)
        fingerprint = sha1(repr(content).encode()).hexdigest()[:12]
        self.frame = frame
        self.rules = dict(rules or {})
        self.ambiguous_cells = pl.DataFrame() if ambiguous_cells is None else ambiguous_cells
        self.steps: tuple[AnyTransform, ...] = ()
        self.origins = {name: Origin(frozenset({(fingerprint, name)})) for name in frame.columns}
        self.raw_origins = self.origins
        self.consumed: tuple[str, ...] = ()
        """Columns that a fitted step replaced, which can still be a target or be ignored."""
        self.learned_filters: tuple[tuple[str, Origin], ...] = ()
        """Each block that selected rows by a fitted step's output, with that column's origin."""
        self.selections: frozenset[Selection] = frozenset()
        self.sort_roots: Roots = frozenset()
        """The raw columns that the rows were sorted by."""
        self.history: RowHistory | None = None
        """How to make the rows again, recorded from the first filter on."""
        self.aggregation: Aggregation | None = None
        """How the raw rows were made, if they are groups of filtered rows."""
        self.row_ids = pl.select(pl.int_range(frame.height, dtype=pl.UInt32).alias(fingerprint))
        """For each raw table behind this one, each row's index in it."""
        self.split_description = ""
        """How `split` assigned these rows, if it did."""
        self.source_tokens = frozenset({os.urandom(8)})
        """One for each call of `Table(frame)` behind this table."""
        self._deferred: tuple[Transform, pl.DataFrame]
        """While `frame` is not computed: the last step and its input."""
        self._source: pl.DataFrame | None = None
        self._source_rows: pl.Series | None = None

    @cached_property
    def frame(self) -> pl.DataFrame:
        """The rows after every step."""
        step, frame = self._deferred
        return step.apply(frame)

    @property
    def kinds(self) -> dict[str, Kind]:
        """Each column's kind, in order."""
        if "frame" in vars(self):
            return get_column_kinds(self.frame)
        step, frame = self._deferred
        return get_column_kinds(step.apply(frame.clear()))

    @property
    def raw(self) -> pl.DataFrame:
        """The same rows as `frame`, before any step."""
        if self._source is None:
            return self.frame
        return self._source if self._source_rows is None else self._source[self._source_rows]

    @property
    def source_row_ids(self) -> pl.DataFrame:
        """`row_ids` without the columns of splits."""
        return self.row_ids.select(
            n for n in self.row_ids.columns if not n.startswith(SPLIT_PREFIX)
        )

    def column(self, name: str) -> pl.Series:
        """Return the column `name`.

        Raises:
            BlockError: If there is none. The message suggests the closest name.
        """
        require_column(name, self.origins)
        return self.frame.get_column(name)

    def with_columns(self, **expressions: pl.Expr) -> Table:
        """Return the table with a column added or replaced for each of `expressions`.

        Scoring refuses a column whose expression reads other rows.

        Raises:
            BlockError: If an expression names an unknown column, or uses a selector.
        """
        step = ExpressionTransform(expressions)
        for name, expression in expressions.items():
            if expression.meta.has_multiple_outputs():
                raise BlockError(f'"{name}" must name its columns, with no selector or pattern.')
            self._require_columns(expression.meta.root_names())
        schema = self.frame.schema
        if all(each.meta.is_row_separable(schema=schema) for each in expressions.values()):
            return self.apply_step(step)
        return self.add_non_replayable_columns(
            step.apply(self.frame), "with_columns", step.sources()
        )

    def filter(
        self, condition: pl.Expr, by: str = "filter", mask: pl.Series | None = None
    ) -> Table:
        """Return the rows that meet `condition`.

        Args:
            condition: A boolean expression. A row in which it is null is dropped.
            by: The block's name, for messages.
            mask: The value of `condition`, if it is already computed.

        Raises:
            BlockError: If `condition` names an unknown column.
        """
        self._require_columns(names := condition.meta.root_names())
        if mask is None:
            mask = self.frame.with_columns(condition.alias("")).get_column("")
        table = self._select_rows(mask.fill_null(False), by, names)
        terms = [(term, self._describe_selection(term)) for term in _split_conjunction(condition)]
        table.selections |= {selection for _, selection in terms if selection.roots}
        table.record_operation("filter", [self], terms)
        return table

    def apply_step(self, step: Transform, frame: pl.DataFrame | None = None) -> Table:
        """Return the table after the row-wise `step`, whose result is `frame` if it is given.

        Raises:
            BlockError: If the step reads an unknown column.
        """
        self._require_columns(name for names in step.sources().values() for name in names)
        frame = step.apply(self.frame) if frame is None else frame
        return self._append_step(step, frame, propagate_origins(self.origins, step))

    def learn(self, learning: FittableTransform) -> Table:
        """Return the table after the step `learning`, fitted on all rows. Scoring refits it.

        Raises:
            BlockError: If the step names an unknown column.
        """
        self._require_columns(learning.list_named_columns())
        if learning.is_deferred:
            step, frame = learning.fit(self.frame, ()), self.frame
        else:
            step, frame = learning.fit_apply(self.frame, ())
        target, outputs = learning.get_target(), step.sources()
        origins = propagate_origins(
            self.origins, step, (*learning.list_fit_inputs(), *filter(None, [target]))
        )
        # A step that only drops columns has learned which ones to keep.
        for name in outputs or (origins.keys() - {target} if origins != self.origins else ()):
            origins[name] = origins[name]._replace(learned_by=learning.name)
        table = self._append_step(learning, frame, origins)
        if learning.is_deferred:
            table._deferred = (step, vars(table).pop("frame"))
        table.consumed += tuple(name for name in self.origins if name not in origins)
        return table

    def add_non_replayable_columns(
        self, frame: pl.DataFrame, by: str, outputs: Mapping[str, Sequence[str]]
    ) -> Table:
        """Return the table with columns that cannot be computed for new rows.

        Scoring refuses them by name, unless they are ignored or dropped.

        Args:
            frame: The result.
            by: The block's name, for messages.
            outputs: Each new column, with the columns that it is computed from.
        """
        origins = dict(self.origins)
        for name, origin in derive_output_origins(self.origins, outputs).items():
            origins[name] = origin._replace(
                learned_by=by, leak_reason=describe_non_replayable(name, by)
            )
        return self._append_step(NonReplayableTransform(by, outputs), frame, origins)

    def take(self, rows: pl.Series, by: str = "take", uses: Sequence[str] = ()) -> Table:
        """Return some rows. Prediction never repeats this. To select by value, use `filter`.

        Args:
            rows: A boolean mask, or indices, which may repeat.
            by: The block's name, for messages.
            uses: The columns that decided which rows are kept.
        """
        table = self._select_rows(rows, by, uses)
        if self.history:
            table.record_operation("take", [self], self.source_row_ids, table.source_row_ids)
        return table

    def sort(self, names: Sequence[str], descending: bool = False, by: str = "sort") -> Table:
        """Return the rows in the order of the columns `names`: stable, with missing values last.

        Raises:
            BlockError: If a column is unknown.
        """
        self._require_columns(names)
        order = pl.arg_sort_by(names, descending=descending, nulls_last=True, maintain_order=True)
        table = self.take(self.frame.select(order).to_series(), by)
        table.sort_roots |= merge_origins(self.origins[name] for name in names).roots
        return table

    def deduplicate(self, names: Sequence[str], by: str = "deduplicate") -> Table:
        """Return the first row of each set of rows that are equal in the columns `names`.

        After a sort by another column, that column selects the rows, as it would in a filter.

        Raises:
            BlockError: If a column is unknown.
        """
        self._require_columns(names)
        key = pl.struct(names) if len(names) > 1 else pl.col(names)
        is_first = self.frame.select(key.is_first_distinct()).to_series()
        roots = self.sort_roots - merge_origins(self.origins[name] for name in names).roots
        if not roots or is_first.all():
            return self.take(is_first, by, names)
        table, selection = self._select_rows(is_first, by, names), Selection(str(key), roots)
        table.selections |= {selection}
        ids = self.source_row_ids, table.source_row_ids
        table.record_operation("deduplicate", [self], selection, *ids)
        return table

    def record_operation(
        self,
        name: RowOperationName,
        inputs: Sequence[Table],
        *arguments: Any,
    ) -> None:
        """Record on a new table that the operation `name` made it from `inputs` and `arguments`."""
        if self.selections:
            histories = tuple(table.history or table for table in inputs)
            self.history = RowHistory(RowOperation(name, histories, arguments))

    def returned_by(self, block: str, inputs: Sequence[Value]) -> Table:
        """Return the table, which scoring refuses unless `block` derived it from `inputs`."""
        tables = [table for table in inputs if isinstance(table, Table)]
        tokens = {token for table in tables for token in table.source_tokens}
        if not tokens or self.source_tokens <= tokens:
            return self
        leak_reason = (
            f"{block} made a new Table, which may have learned from all rows and has lost the "
            "steps before it. Have it return table.with_columns(…), table.filter(…) or "
            "table.learn(…), or wire it elsewhere."
        )
        table = copy(self)
        table.origins = {
            name: o._replace(leak_reason=leak_reason) for name, o in self.origins.items()
        }
        table.raw_origins = {
            name: o._replace(leak_reason=leak_reason) for name, o in self.raw_origins.items()
        }
        return table

    def summary(self) -> dict[str, Any]:
        consumed = [name for name in self.consumed if name not in self.origins]
        extra = {"consumed": consumed} if consumed else {}
        return {"rows": self.row_ids.height, "columns": self.kinds, **extra}

    def headline(self) -> str:
        rows, columns = self.row_ids.height, len(self.origins)
        return f"{rows:,} row{'s' * (rows != 1)} × {columns:,} column{'s' * (columns != 1)}"

    def panels(self) -> list[Panel]:
        return [{"kind": "table"}]

    def save(self, path: Path) -> None:
        write_frame(self.frame, path)

    def _require_columns(self, names: Iterable[str]) -> None:
        for name in names:
            require_column(name, self.origins)

    def _describe_selection(self, term: pl.Expr) -> Selection:
        names = term.meta.root_names()
        if len(names) == 1 and term.meta.eq(pl.col(names[0]).is_not_null()):
            return Selection(str(term), frozenset())
        origin = merge_origins(self.origins[name] for name in names)
        return Selection(str(term), origin.roots.union(*(each.roots for each in origin.selections)))

    def _select_rows(self, rows: pl.Series, by: str, uses: Sequence[str]) -> Table:
        def select(frame: pl.DataFrame) -> pl.DataFrame:
            return frame.filter(rows) if rows.dtype == pl.Boolean else frame[rows]

        table = copy(self)
        table.row_ids = select(self.row_ids)
        if "frame" in vars(self):
            table.frame = select(self.frame)
        else:
            table._deferred = (self._deferred[0], select(self._deferred[1]))
        if self.ambiguous_cells.width:
            table.ambiguous_cells = select(self.ambiguous_cells)
        if self._source_rows is not None:
            table._source_rows = select(self._source_rows.to_frame()).to_series()
        elif self._source is not None:
            table._source_rows = rows.arg_true() if rows.dtype == pl.Boolean else rows
        origins = [self.origins[name] for name in uses]
        table.learned_filters += tuple((by, origin) for origin in origins if origin.learned_by)
        return table

    def _append_step(
        self, step: AnyTransform, frame: pl.DataFrame, origins: dict[str, Origin]
    ) -> Table:
        table = copy(self)
        table._source = self.frame if self._source is None else self._source
        table.frame, table.steps, table.origins = frame, (*self.steps, step), origins
        if self.history:
            table.history = self.history._replace(steps=(*self.history.steps, step))
        return table


def describe_non_replayable(column: str, block_name: str) -> str:
    """Return the message with which scoring refuses a `column` that depends on other rows."""
    return (
        f'{block_name} made "{column}" from other rows too, which cannot be done again on '
        "training rows alone. Add it to ignore, or drop it."
    )


def _split_conjunction(condition: pl.Expr) -> list[pl.Expr]:
    """Return the terms of `a & b & …`."""
    operands = condition.meta.pop()[::-1]
    if len(operands) == 2 and condition.meta.eq(operands[0] & operands[1]):
        return [term for operand in operands for term in _split_conjunction(operand)]
    return [condition]
