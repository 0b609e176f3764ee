"""The `@block` decorator, which reads a function's signature and docstring as ports and params."""

import inspect
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import wraps
from itertools import chain, repeat
from numbers import Integral, Real
from pathlib import Path
from typing import Any, cast, get_args, get_origin, get_type_hints, overload

import polars as pl

from thinkgraph.blocks.context import collect_notes, log_notes
from thinkgraph.blocks.errors import BlockError
from thinkgraph.blocks.extras import describe_missing_extra
from thinkgraph.blocks.interop.frames import convert_frame, is_frame
from thinkgraph.blocks.params import Param, describe_param, unwrap_annotation
from thinkgraph.blocks.table import Table
from thinkgraph.blocks.values import Number, Value, attach_notes, render_outputs

_ARGUMENT_HELP = re.compile(r"^ {4}(\w+): (.*(?:\n {8}.*)*)", re.MULTILINE)
_SECTION_HEADING = re.compile(r"^(Args|Attributes|Returns|Yields|Raises):\n", re.MULTILINE)


@dataclass(frozen=True)
class Port:
    """An input or an output of a block.

    Attributes:
        many: The input takes several wires, and the function receives a list in their order.
        is_frame: The function takes or returns a polars DataFrame where the wire has a `Table`.
    """

    name: str
    type: str
    help: str = ""
    required: bool = True
    many: bool = False
    is_frame: bool = False


@dataclass(frozen=True)
class Block:
    """A block's description, from which the palette, forms, validation, docs and export derive."""

    name: str
    title: str
    group: str
    help: str
    inputs: dict[str, Port]
    params: dict[str, Param]
    outputs: dict[str, Port]
    function: Callable[..., Any]
    extra: str | None

    @property
    def is_built_in(self) -> bool:
        """Whether the block ships with thinkgraph."""
        return _is_built_in(self.function)

    @property
    def unavailable(self) -> str | None:
        """The reason why the block cannot run in this environment, or None if it can."""
        return describe_missing_extra(self.extra) if self.extra else None

    def call(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Call the function with wire values.

        Args:
            arguments: The values of its inputs and params, by name.

        Returns:
            The outputs, by port name.

        Raises:
            BlockError: The block raised it, or its result does not match its annotation.
        """
        keywords = {name: self._convert_argument(name, value) for name, value in arguments.items()}
        with collect_notes() as notes:
            returned = self.function(**keywords)
        if len(self.outputs) == 1:
            returned = (returned,)
        elif not isinstance(returned, tuple) or len(returned) != len(self.outputs):
            raise BlockError(f"the block must return a tuple of {', '.join(self.outputs)}.")
        outputs = {}
        for port, value in zip(self.outputs.values(), returned, strict=True):
            if port.is_frame and isinstance(value, pl.DataFrame):
                value = Table(value)
            if port.is_frame or any(other.is_frame for other in self.inputs.values()):
                value = _finalize_output(value, self.name, arguments.values(), notes)
            outputs[port.name] = _validate_output(port, value)
        return outputs

    def convert_input(self, name: str, value: Any) -> Any:
        """Return the argument `name` as the function takes it.

        Another library's frame or estimator is converted, and one name becomes a list of columns.

        Raises:
            TypeError: The input takes a table or a learner, and `value` cannot be one.
        """
        if isinstance(value, str) and name in self.params and self.params[name].kind == "columns":
            return [value] if value else []
        port = self.inputs.get(name)
        if port is None or port.type not in ("table", "learner") or value is None:
            return value
        try:
            if port.many and not is_frame(value):
                return [_convert_value(port, item) for item in value]
            return [_convert_value(port, value)] if port.many else _convert_value(port, value)
        except TypeError as error:
            raise TypeError(f'{self.name}, argument "{name}": {error}') from None

    def _convert_argument(self, name: str, value: Any) -> Any:
        is_wired_param = name in self.inputs and name in self.params
        return self.params[name].validate_value(value) if is_wired_param else value


@overload
def block[Function: Callable[..., Any]](function: Function, /) -> Function: ...
@overload
def block[Function: Callable[..., Any]](
    *, group: str = ..., title: str | None = ..., extra: str | None = ...
) -> Callable[[Function], Function]: ...
def block[Function: Callable[..., Any]](
    function: Function | None = None,
    /,
    *,
    group: str = "My blocks",
    title: str | None = None,
    extra: str | None = None,
) -> Function | Callable[[Function], Function]:
    """Make a typed function a block, as `@block` or `@block(group=…)`.

    Arguments of a port type (`Table`, `Number`, …) are inputs, and the rest are params. A block
    with several outputs returns a `NamedTuple`. The docstring and its `Args:` are the help.

    Args:
        function: The function to decorate.
        group: Its section of the palette.
        title: Its label, by default from the function's name.
        extra: The extra of thinkgraph that it needs, which is also the name of a module.

    Returns:
        A function with the same signature, whose results carry the block's `notes`. If it
        returns only numbers, paths or frames, the notes go to the logger "thinkgraph". It also
        takes a pandas, polars or Arrow frame for a `Table`, and a scikit-learn estimator for a
        `Learner`.

    Raises:
        TypeError: An annotation is missing, or is neither a port type nor a param type.
    """

    def decorate(function: Function) -> Function:
        parameter_names = tuple(inspect.signature(function).parameters)

        @wraps(function)
        def wrapper(*arguments: Any, **keywords: Any) -> Any:
            description: Block = vars(wrapper)["block"]
            convert = description.convert_input
            arguments = tuple(
                map(convert, chain(parameter_names, repeat("")), arguments, strict=False)
            )
            keywords = {name: convert(name, value) for name, value in keywords.items()}
            return _call_with_notes(function, description, arguments, keywords)

        try:
            vars(wrapper)["block"] = _describe_block(wrapper, group, title, extra)
        except TypeError as error:
            raise TypeError(f"block {function.__name__}: {error}") from None
        return cast(Function, wrapper)

    return decorate if function is None else decorate(function)


def get_default_port_name(port_type: str) -> str:
    """Return the name of a block's only output, given its `port_type`."""
    return "value" if port_type == "number" else port_type


def parse_docstring(docstring: str) -> tuple[str, dict[str, str]]:
    """Split a dedented docstring into its description and its sections by heading ("Args", …)."""
    description, *parts = _SECTION_HEADING.split(docstring)
    return description.strip(), dict(zip(parts[::2], parts[1::2], strict=True))


def _convert_value(port: Port, value: Any) -> Any:
    if port.type == "learner":
        return value if isinstance(value, Value) else _convert_estimator(value)
    if port.is_frame:
        frame = value.frame if isinstance(value, Table) else value
        return frame.clone() if isinstance(frame, pl.DataFrame) else convert_frame(frame)
    return value if isinstance(value, Table) else Table(convert_frame(value))


def _convert_estimator(estimator: Any) -> Value:
    from thinkgraph.blocks.interop.estimators import convert_estimator

    return convert_estimator(estimator)


def _convert_output(port: Port, value: Any) -> Any:
    """A block that is annotated to return a `Table` or a `Learner` may return a foreign one."""
    is_foreign_table = port.type == "table" and not port.is_frame and is_frame(value)
    is_estimator = port.type == "learner" and hasattr(value, "get_params")
    return _convert_value(port, value) if is_foreign_table or is_estimator else value


def _call_with_notes(
    function: Callable[..., Any],
    description: Block,
    arguments: tuple[Any, ...],
    keywords: dict[str, Any],
) -> Any:
    with collect_notes() as notes:
        result = function(*arguments, **keywords)
    name, inputs = function.__name__, (*arguments, *keywords.values())
    if len(description.outputs) == 1:
        result = _convert_output(next(iter(description.outputs.values())), result)
    outputs = result if isinstance(result, tuple) else (result,)
    if not any(isinstance(output, Value) for output in outputs):
        log_notes(name, notes)
        return result
    finalized = [_finalize_output(output, name, inputs, notes) for output in outputs]
    return getattr(result, "_make", tuple)(finalized) if outputs is result else finalized[0]


def _finalize_output(output: Any, name: str, arguments: Iterable[Any], notes: Iterable[str]) -> Any:
    if not isinstance(output, Value):
        return output
    groups = (value if isinstance(value, list | tuple) else [value] for value in arguments)
    inputs = [value for group in groups for value in group if isinstance(value, Value)]
    return attach_notes(output.returned_by(name, inputs), notes)


def _validate_output(port: Port, value: Any) -> Any:
    if port.type == "number" and isinstance(value, Real):
        return int(value) if isinstance(value, Integral) else float(value)
    if port.type == "path" and isinstance(value, str | Path):
        return Path(value)
    if isinstance(value, Value) and value.port == port.type:
        return value
    raise BlockError(
        f'the output "{port.name}" must have the type {port.type}, '
        f"but the block returned {type(value).__name__}."
    )


def _describe_block(
    function: Callable[..., Any], group: str, title: str | None, extra: str | None
) -> Block:
    hints = get_type_hints(function, include_extras=True)
    description, sections = parse_docstring(inspect.getdoc(function) or "")
    argument_help = dict(_ARGUMENT_HELP.findall(sections.get("Args", "")))
    inputs, params = {}, {}
    for name, parameter in inspect.signature(function).parameters.items():
        if name not in hints:
            raise TypeError(f'"{name}" has no type annotation.')
        required = parameter.default is parameter.empty
        help = " ".join(argument_help.get(name, "").split())
        base_type = unwrap_annotation(hints[name])[0]
        many = get_origin(base_type) in (list, Sequence)
        wire_type = get_args(base_type)[0] if many else hints[name]
        if port_type := _get_input_type(wire_type):
            inputs[name] = Port(name, port_type, help, required, many, _is_frame(wire_type))
            continue
        default = None if required else parameter.default
        params[name] = describe_param(name, hints[name], help, required, default)
        # In a user's `def double(x: float)`, x may be meant as an input or as a param.
        if required and hints[name] in (int, float) and not _is_built_in(function):
            inputs[name] = Port(name, "number", help, required=False)
    return Block(
        name=function.__name__,
        title=title or function.__name__.replace("_", " ").capitalize(),
        group=group,
        help="\n\n".join(" ".join(paragraph.split()) for paragraph in description.split("\n\n")),
        inputs=inputs,
        params=params,
        outputs=_describe_outputs(hints.get("return")),
        function=function,
        extra=extra,
    )


def _is_built_in(function: Callable[..., Any]) -> bool:
    return function.__module__.startswith("thinkgraph.")


def _is_frame(annotation: Any) -> bool:
    return unwrap_annotation(annotation)[0] is pl.DataFrame


def _get_input_type(annotation: Any) -> str | None:
    base_type, metadata, _ = unwrap_annotation(Table if _is_frame(annotation) else annotation)
    if get_args(Number)[1] in metadata:
        return "number"
    return base_type.port if isinstance(base_type, type) and issubclass(base_type, Value) else None


def _get_output_type(annotation: Any) -> str:
    plain_types = {float: "number", int: "number", Path: "path"}
    base_type = unwrap_annotation(annotation)[0]
    if port_type := _get_input_type(annotation) or plain_types.get(base_type):
        return port_type
    raise TypeError(
        "it must be annotated to return a port type such as Table or Number, "
        f"or a NamedTuple of them, not {annotation!r}."
    )


def _describe_outputs(annotation: Any) -> dict[str, Port]:
    if hasattr(annotation, "_fields"):
        hints = get_type_hints(annotation, include_extras=True)
        # A NamedTuple can have no base class to inherit this from.
        annotation._repr_html_ = getattr(annotation, "_repr_html_", render_outputs)
    else:
        hints = {get_default_port_name(_get_output_type(annotation)): annotation}
    return {
        name: Port(name, _get_output_type(hint), is_frame=_is_frame(hint))
        for name, hint in hints.items()
    }
