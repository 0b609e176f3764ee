"""The annotations that a block's params may have, and the values that each one accepts."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from thinkgraph.blocks.errors import BlockError, format_suggestion


@dataclass(frozen=True)
class Range:
    """Inclusive bounds, as in `Annotated[int, Range(2, 100)]`."""

    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class ColumnsOf:
    """The input whose columns a picker lists, when that is not the block's first table."""

    port: str


@dataclass(frozen=True)
class Suffixes:
    """The suffixes that a path may have, as in `Suffixes((".csv", ".xlsx"))`."""

    allowed: tuple[str, ...]


Column = Annotated[str, "column"]
"""The name of a column of the block's input table."""
Columns = Annotated[Sequence[str], "columns"]
"""The names of several such columns."""
Text = Annotated[str, "text"]
"""Multi-line text, such as a formula."""
Seed = Annotated[int, Range(0, 2**31 - 1)]
ReadPath = Annotated[Path, "read_path"]
"""A file whose content is part of the node's cache key."""
WritePath = Annotated[Path, "write_path"]
"""A file that the block writes. The block runs again if the file has changed or is missing."""

_PLAIN_KINDS = {bool: "boolean", int: "integer", float: "number", str: "string"}
_EXPECTED_BY_KIND = {
    "boolean": "true or false",
    "integer": "a whole number",
    "number": "a number",
    "column": "a column's name",
    "columns": "a list of column names",
    "integers": "a list of whole numbers",
    "strings": "a list of strings",
    "mapping": 'an object of strings, such as {"old": "new"}',
    "read_path": "a file's path",
    "write_path": "a file's path",
}
_ITEM_KINDS = {"columns": "string", "strings": "string", "integers": "integer"}


@dataclass(frozen=True)
class Param:
    """One param of a block.

    Attributes:
        kind: Selects the validation and the studio's form control, such as "integer".
        low: The inclusive minimum.
        high: The inclusive maximum.
        of: The input whose columns a picker lists.
    """

    name: str
    kind: str
    help: str
    required: bool
    default: Any
    nullable: bool
    choices: tuple[Any, ...] = ()
    low: float | None = None
    high: float | None = None
    of: str | None = None
    suffixes: tuple[str, ...] = ()

    def validate_value(self, value: Any) -> Any:
        """Return `value` as the block receives it.

        Raises:
            BlockError: It has the wrong type, or is out of range. The message says what is allowed.
        """
        if value is None and self.nullable:
            return None
        if self.kind == "choice":
            if value in self.choices:
                return value
            hint = format_suggestion(str(value), map(str, self.choices))
            raise self._create_error(
                f"one of {', '.join(map(_format_value, self.choices))}", value, hint
            )
        if self.kind == "columns" and isinstance(value, str):
            return [value]
        if not _matches_kind(self.kind, value):
            raise self._create_error(_EXPECTED_BY_KIND.get(self.kind, "text"), value)
        for number in value if self.kind == "integers" else [value]:
            if self.low is not None and number < self.low:
                raise self._create_error(f"at least {self.low:,}", number)
            if self.high is not None and number > self.high:
                raise self._create_error(f"at most {self.high:,}", number)
        if self.suffixes and not value.lower().endswith(self.suffixes):
            raise self._create_error(f"a file that ends in {', '.join(self.suffixes)}", value)
        return value

    def parse_text(self, text: str) -> Any:
        """Parse the command-line `text` as JSON, or else as a string or comma-separated list."""
        try:
            value = json.loads(text)
        except ValueError, RecursionError:
            value = text
        if (
            _matches_kind(self.kind, value)
            or value in self.choices
            or (value is None and self.nullable)
        ):
            return value
        if self.kind in _ITEM_KINDS:
            items = [item.strip() for item in text.split(",") if item.strip()]
            return [
                int(item) if self.kind == "integers" and item.isdecimal() else item
                for item in items
            ]
        return text

    def _create_error(self, expected: str, value: Any, hint: str = "") -> BlockError:
        return BlockError(f'"{self.name}" must be {expected}, not {_format_value(value)}.{hint}')


def unwrap_annotation(annotation: Any) -> tuple[Any, list[Any], bool]:
    """Return `annotation`'s base type, its `Annotated` metadata, and whether it allows None."""
    if get_origin(annotation) is Annotated:
        inner, *metadata = get_args(annotation)
        base_type, inner_metadata, nullable = unwrap_annotation(inner)
        return base_type, inner_metadata + metadata, nullable
    if get_origin(annotation) in (Union, UnionType):
        members = [option for option in get_args(annotation) if option is not NoneType]
        if len(members) == 1:
            base_type, metadata, _ = unwrap_annotation(members[0])
            return base_type, metadata, True
    return annotation, [], False


def describe_param(name: str, annotation: Any, help: str, required: bool, default: Any) -> Param:
    """Build the `Param` for one argument of a block.

    Args:
        name: The argument's name.
        annotation: Its type, which gives the kind and the allowed values.
        help: Its text in the docstring.
        required: Whether it has no default.
        default: Its default, or None.

    Raises:
        TypeError: `annotation` is not a param type.
    """
    base_type, metadata, nullable = unwrap_annotation(annotation)
    metadata_by_type = {type(item): item for item in metadata}
    kind = (
        metadata_by_type[str]
        if metadata_by_type.get(str) in (*_EXPECTED_BY_KIND, "text")
        else _get_kind(base_type)
    )
    if kind is None:
        raise TypeError(
            f'"{name}" is annotated {annotation!r}, which is neither a port type such as Table '
            "nor a param type such as int, float, bool, str, Literal, Column or ReadPath."
        )
    bounds = metadata_by_type.get(Range, Range())
    return Param(
        name,
        kind,
        help,
        required,
        default,
        nullable,
        choices=get_args(base_type) if kind == "choice" else (),
        low=bounds.low,
        high=bounds.high,
        of=metadata_by_type[ColumnsOf].port if ColumnsOf in metadata_by_type else None,
        suffixes=metadata_by_type[Suffixes].allowed if Suffixes in metadata_by_type else (),
    )


def _get_kind(base_type: Any) -> str | None:
    origin, arguments = get_origin(base_type), get_args(base_type)
    if origin is Literal:
        return "choice"
    if origin in (list, Sequence, tuple):
        return {str: "strings", int: "integers"}.get(arguments[0])
    if arguments == (str, str):
        return "mapping"
    return _PLAIN_KINDS.get(base_type)


def _matches_kind(kind: str, value: Any) -> bool:
    if kind in _ITEM_KINDS:
        return isinstance(value, list | tuple) and all(
            _matches_kind(_ITEM_KINDS[kind], item) for item in value
        )
    match kind:
        case "boolean":
            return type(value) is bool
        case "integer":
            return type(value) is int
        case "number":
            return type(value) in (int, float) and abs(value) < 1e308 and not math.isnan(value)
        case "mapping":
            return isinstance(value, dict) and all(isinstance(item, str) for item in value.values())
        case "read_path" | "write_path":
            return isinstance(value, str) and value != "" and "\0" not in value
    return isinstance(value, str)


def _format_value(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False, default=str)
    return text if len(text) <= 60 else f"{text[:59]}…"
