"""The base class of the values that wires carry, and the panels that display them."""

import sys
from collections.abc import Iterable, Sequence
from copy import copy
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self, TypedDict, cast

Number = Annotated[float, "number port"]
"""A number that arrives on a wire. A plain `float` is a param."""


class GridPanel(TypedDict):
    """A small table with all its rows inline."""

    kind: Literal["grid"]
    title: str
    columns: list[str]
    rows: list[list[Any]]


class TextPanel(TypedDict):
    """Plain text."""

    kind: Literal["text"]
    title: str
    text: str


class ChartPanel(TypedDict):
    """A Vega-Lite chart with its data inline."""

    kind: Literal["chart"]
    title: str
    spec: dict[str, Any]


class FetchedPanel(TypedDict):
    """Data too large to inline: the page requests the value's `frame` or its `scene()`."""

    kind: Literal["table", "network"]


Panel = GridPanel | TextPanel | ChartPanel | FetchedPanel


class _BlockNotes(tuple[str, ...]):
    """Distinguishes the notes of a block from a `notes` attribute that a subclass defines."""


class Value:
    """A port type. The terminal, notebooks and the studio display any value through these methods.

    Attributes:
        port: The type's name, which is also the name of a block's only output of this type.
        formats: The file suffixes that `save` writes, such as ".csv".
        notes: What the block that returned this value decided. `repr` shows them too.
    """

    port: ClassVar[str]
    formats: ClassVar[tuple[str, ...]] = ()
    notes: tuple[str, ...] = _BlockNotes()

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # `@dataclass` replaces an inherited `__repr__`, but keeps one in the class's namespace.
        if "__repr__" not in vars(cls):
            cls.__repr__ = cls.__repr__  # type: ignore[method-assign]

    def __repr__(self) -> str:
        return "\n".join([f"<{type(self).__name__}: {self.headline()}>", *_format_notes(self)])

    def _repr_html_(self) -> str:
        from thinkgraph.blocks.interop.notebook import render_value

        return render_value(self, _get_block_notes(self))

    def summary(self) -> Any:
        """Return a small JSON value, for `thinkgraph run --json`."""
        return self.headline()

    def headline(self) -> str:
        """Return a one-line description, for the node on the canvas."""
        return self.port

    def panels(self) -> list[Panel]:
        """Return the full display, for the node's window and the terminal."""
        return []

    def returned_by(self, block: str, inputs: Sequence[Value]) -> Self:
        """Return the value to pass downstream. `@block` calls this on each output.

        Args:
            block: The name of the block that returned this value.
            inputs: The values that the block received.
        """
        return self

    def save(self, path: Path) -> None:
        """Write the value atomically.

        Args:
            path: The file. Its suffix, one of `formats`, selects the format.

        Raises:
            NotImplementedError: The type has no file format.
            OSError: The file cannot be written.
        """
        raise NotImplementedError


def attach_notes[V: Value](value: V, notes: Iterable[str]) -> V:
    """Return `value` with these `notes`, as a copy, since a block may return its input."""
    notes = _BlockNotes(notes)
    if isinstance(value.notes, _BlockNotes) and value.notes != notes:
        value = copy(value)
        vars(value)["notes"] = notes  # Works on frozen dataclasses too.
    return value


def print_result(label: str, result: Value | float | Path) -> None:
    """Print a block's result: every metric of scores, the rows of a table, or else a headline.

    Args:
        label: The text in front of the result.
        result: What the block returned. Its notes go to standard error.
    """
    if not isinstance(result, Value):
        return print(f"{label}:", result)
    if result.port == "scores":
        _print_nested(label, result.summary())
    elif result.port == "table":
        print(f"{label}:", cast(Any, result).frame)
    else:
        print(f"{label}:", result.headline())
    for line in _format_notes(result):
        print(line, file=sys.stderr)
    return None


def render_outputs(outputs: Any) -> str:
    """Return the HTML of a block's `NamedTuple` of `outputs`, with their shared notes once."""
    from thinkgraph.blocks.interop.notebook import render_named_values

    values = [value for value in outputs if isinstance(value, Value)]
    notes = dict.fromkeys(text for value in values for text in _get_block_notes(value))
    return render_named_values(outputs._asdict(), notes)


def _get_block_notes(value: Value) -> tuple[str, ...]:
    return value.notes if isinstance(value.notes, _BlockNotes) else ()


def _format_notes(value: Value) -> list[str]:
    return [f"  note: {text}" for text in _get_block_notes(value)]


def _print_nested(label: str, value: Any, indent: str = "") -> None:
    if isinstance(value, dict | list):
        print(f"{indent}{label}:")
        for key, member in value.items() if isinstance(value, dict) else enumerate(value, 1):
            _print_nested(str(key), member, indent + "  ")
    else:
        print(f"{indent}{label}:", f"{value:.4f}" if isinstance(value, float) else value)
