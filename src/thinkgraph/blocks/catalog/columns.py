"""Profile, select, convert and compute a table's columns."""

from collections.abc import Mapping, Sequence
from typing import Literal

import polars as pl

from thinkgraph.blocks.columns import Kind, make_unique_name, require_column
from thinkgraph.blocks.context import note
from thinkgraph.blocks.errors import BlockError, format_suggestion
from thinkgraph.blocks.params import Columns, Text
from thinkgraph.blocks.spec import block
from thinkgraph.blocks.table import Table
from thinkgraph.blocks.transforms.base import DropColumns, KeepColumns, RenameColumns
from thinkgraph.blocks.transforms.tabular.conversion import DATE_PARTS, DateParts, SetKind
from thinkgraph.blocks.transforms.tabular.formula_transform import apply_formula
from thinkgraph.blocks.transforms.tabular.formulas import bind_named_formula
from thinkgraph.table_io.parsing import find_unparsable_rows
from thinkgraph.table_io.rule import ParseRule


@block(group="Tables")
def profile(table: Table) -> Table:
    """A row for each column: its kind, missing and distinct counts, range and top values."""
    from thinkgraph.blocks.transforms.tabular.summaries import profile_frame

    return Table(profile_frame(table.frame))


@block(group="Tables")
def choose_columns(table: Table, keep: Columns = (), drop: Columns = ()) -> Table:
    """Keep some columns, or drop some.

    Args:
        keep: The columns to keep, in this order. By default, all.
        drop: The columns to drop.
    """
    for name in (*keep, *drop):
        require_column(name, table.origins)
    names = [name for name in dict.fromkeys(keep or table.origins) if name not in drop]
    if not names:
        raise BlockError("No column would be left.")
    step = KeepColumns(tuple(names)) if keep else DropColumns(tuple(drop))
    return table.apply_step(step, table.frame[names])


@block(group="Tables")
def rename_columns(table: Table, names: Mapping[str, str] | None = None) -> Table:
    """Give columns new names.

    Args:
        names: Each old name with its new one, such as {"body_mass_g": "mass"}.
    """
    names = {old: _validate_column_name(new) for old, new in (names or {}).items()}
    used_names = table.origins.keys() - names.keys()
    for new in names.values():
        if new in used_names:
            raise BlockError(f'Two columns would be called "{new}".')
        used_names.add(new)
    return table.apply_step(RenameColumns(names))


@block(group="Tables")
def set_kind(
    table: Table,
    columns: Columns,
    kind: Kind = "category",
    decimal: Literal[".", ","] = ".",
    date_format: str | None = None,
) -> Table:
    """Treat columns as another kind, such as a numbered class as a category.

    Unparsable values become missing, and a note gives their count.

    Args:
        columns: The columns to convert.
        kind: The kind to convert them to.
        decimal: For text that becomes numbers, its decimal mark.
        date_format: For dates, their format, such as "%d/%m/%Y", "%s" for Unix seconds or
            "serial" for a spreadsheet's days. By default 2024-01-31 or 20240131.
    """
    rule: ParseRule = {"kind": kind, "decimal": decimal}
    rule["formats"] = [date_format] if date_format else ["%Y-%m-%d", "%Y%m%d"]
    try:
        result = table.apply_step(SetKind(tuple(dict.fromkeys(columns)), rule))
    except pl.exceptions.PolarsError as error:
        raise BlockError(f'"date_format" is invalid: {str(error).splitlines()[0]}') from None
    for name in columns:
        original, converted = table.column(name), result.column(name)
        if len(unparsable_rows := find_unparsable_rows(original, converted, rule)):
            example = f'"{original[unparsable_rows[0]]}" in row {unparsable_rows[0] + 1:,}'
            if converted.null_count() == len(converted):
                raise BlockError(f'No value of "{name}" parses as a {kind}: see {example}.')
            note(
                f'In "{name}", values that do not parse as a {kind} are now missing '
                f"({len(unparsable_rows):,} such as {example})."
            )
    return result


@block(group="Tables")
def formula(table: Table, expression: Text, name: str = "result") -> Table:
    """Compute a column with a formula, such as `price / area` or `if(age < 18, 0, price)`.

    The syntax is SQL, with the usual Python and spreadsheet spellings. Aggregates, as in
    `price - avg(price) over (partition by town)`, are computed on training rows in scoring.

    Args:
        expression: Text goes in 'single quotes', and a name with spaces in "double quotes".
        name: The new column, or one to replace. A trailing `as name` overrides the default.
    """
    _, alias = bind_named_formula(expression, table.frame.schema)
    if name == "result" and alias is not None:
        name = alias
    return apply_formula(table, _validate_column_name(name), expression)


@block(group="Tables")
def date_parts(
    table: Table, columns: Columns = (), parts: Sequence[str] = ("year", "month", "day", "weekday")
) -> Table:
    """Add the parts of dates as numbers, in columns such as "sold_month".

    Args:
        columns: The date columns. By default, all.
        parts: Any of year, quarter, month, week, day, weekday (Monday is 1), day_of_year, hour
            and minute.
    """
    kinds, outputs = table.kinds, dict[str, tuple[str, str]]()
    columns = columns or [name for name, kind in kinds.items() if kind == "date"]
    if not columns:
        raise BlockError("The table has no date column. Make one with Set kind.")
    for column in dict.fromkeys(columns):
        require_column(column, kinds)
        if kinds[column] != "date":
            raise BlockError(
                f'"{column}" is a {kinds[column]} column. Make it a date with Set kind.'
            )
        for part in dict.fromkeys(parts):
            if part not in DATE_PARTS:
                hint = (
                    format_suggestion(part, DATE_PARTS) or f" Choose from {', '.join(DATE_PARTS)}."
                )
                raise BlockError(f'A date has no part "{part}".{hint}')
            outputs[make_unique_name(f"{column}_{part}", kinds.keys() | outputs)] = (column, part)
    return table.apply_step(DateParts(outputs))


def _validate_column_name(name: str) -> str:
    name = name.strip()
    if name in ("", "*") or "\0" in name or (name[0], name[-1]) == ("^", "$"):
        raise BlockError(f'A column cannot be called "{name}".')
    return name
