"""Row-wise transforms that convert columns."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from thinkgraph.blocks.transforms.base import Transform
from thinkgraph.table_io.parsing import parse_column
from thinkgraph.table_io.rule import ParseRule

DATE_PARTS: dict[str, Callable[[pl.Expr], pl.Expr]] = {
    "year": lambda date: date.dt.year(),
    "quarter": lambda date: date.dt.quarter(),
    "month": lambda date: date.dt.month(),
    "week": lambda date: date.dt.week(),
    "day": lambda date: date.dt.day(),
    "weekday": lambda date: date.dt.weekday(),
    "day_of_year": lambda date: date.dt.ordinal_day(),
    "hour": lambda date: date.cast(pl.Datetime).dt.hour(),
    "minute": lambda date: date.cast(pl.Datetime).dt.minute(),
}


@dataclass(frozen=True)
class SetKind(Transform):
    """Parses `columns` by `rule`. An unparsable value becomes missing."""

    columns: tuple[str, ...]
    rule: ParseRule

    def sources(self) -> Mapping[str, Sequence[str]]:
        return {name: [name] for name in self.columns}

    def compute(self, frame: pl.DataFrame, outputs: Collection[str]) -> pl.DataFrame:
        return frame.with_columns(parse_column(frame[name], self.rule) for name in outputs)


@dataclass(frozen=True)
class DateParts(Transform):
    """Adds parts of dates, such as the month, as integer columns."""

    source_and_part_by_output: Mapping[str, tuple[str, str]]
    """For each new column, its date column and its key in `DATE_PARTS`."""

    def expressions(self) -> Mapping[str, pl.Expr]:
        return {
            name: DATE_PARTS[part](pl.col(column)).cast(pl.Int64)
            for name, (column, part) in self.source_and_part_by_output.items()
        }
