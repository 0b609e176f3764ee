"""The options that override what the reader detects."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

DateOrder = Literal["day first", "month first", "year first"]


@dataclass(frozen=True)
class ReadOptions:
    """The params of `read_table`. None stands for detection."""

    sheet: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    skip_footer: int | None = None
    separator: str | None = None
    quotes: bool = True
    encoding: str | None = None
    decimal: str | None = None
    date_order: DateOrder | None = None
    missing: Sequence[str] = ()
    kinds: Mapping[str, str] | None = None
    merge_spellings: bool = True
    skip_long_lines: bool = False
    keep_subtotals: bool = False
