"""Short texts for values and errors.

A preview takes constant time, and calls no `__repr__` of the user's, which might be slow, print or
change the value.
"""

import pickle
import re
import sys
from io import BytesIO
from itertools import islice
from pathlib import Path
from traceback import format_exception
from typing import Any

from thinkgraph import engine
from thinkgraph.engine.values import RemoteValue

MAX_PREVIEW_LENGTH = 400
_MAX_ITEMS = 8
_MAX_TRACEBACK_LENGTH = 8000
_MAX_INTEGER_BITS = 1000
_MAX_LOADED_BYTES = 2048
_SCALAR_TYPES = frozenset({type(None), bool, float, complex, range})
_SCALAR_MODULES = frozenset({"datetime", "decimal", "fractions", "pathlib", "uuid"})
_BRACKETS: dict[type, str] = {list: "[{}]", tuple: "({})"} | dict.fromkeys(
    [set, frozenset, dict], "{{{}}}"
)
_CARET_LINE = re.compile(r"^ +[~^]+\n", re.MULTILINE)  # It misaligns once lines wrap.
_ENGINE_DIRECTORY = str(Path(engine.__file__).parent)


def format_preview(value: object) -> str:
    """Return at most `MAX_PREVIEW_LENGTH` characters that describe `value`. This never raises."""
    try:
        return truncate_text(_format_value(value, MAX_PREVIEW_LENGTH), MAX_PREVIEW_LENGTH)
    except Exception:  # For example, another thread resized it.
        return f"<{type(value).__name__}>"


def format_traceback(error: BaseException) -> str:
    """Return the end of the traceback of `error`, without the engine's outer frames."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename.startswith(_ENGINE_DIRECTORY):
        frames = frames.tb_next
    text = _CARET_LINE.sub("", "".join(format_exception(type(error), error, frames))).rstrip()
    if len(text) <= _MAX_TRACEBACK_LENGTH:
        return text
    return f"{text[: _MAX_TRACEBACK_LENGTH // 4]}\n…\n{text[-3 * _MAX_TRACEBACK_LENGTH // 4 :]}"


def truncate_text(text: str, max_length: int) -> str:
    """Return `text`, shortened with an ellipsis if it exceeds `max_length`."""
    return text if len(text) <= max_length else f"{text[: max_length - 1]}…"


def _format_value(value: Any, length: int) -> str:
    kind = type(value)
    if kind in _SCALAR_TYPES or (kind is int and value.bit_length() <= _MAX_INTEGER_BITS):
        return repr(value)
    if kind is str or kind is bytes:
        return repr(value) if len(value) <= length else f"{value[:length]!r}…"
    if kind in _BRACKETS:
        return _format_items(value, kind, length)
    name, package = kind.__name__, kind.__module__.partition(".")[0]
    if package in _SCALAR_MODULES:
        return repr(value)
    if package == "numpy" and hasattr(value, "shape"):
        if not value.shape:
            return str(value)
        first_items = _format_items(value.flat[: _MAX_ITEMS + 1].tolist(), list, length, False)
        return f"{name} {_format_shape(value)}, {value.dtype}: {first_items}"
    if package in ("pandas", "polars", "pyarrow", "scipy", "torch") and hasattr(kind, "shape"):
        has_columns = name == "DataFrame"
        columns = _format_items(list(value.columns[:9]), list, length, False) if has_columns else ""
        return f"{name} {_format_shape(value)} {columns}".rstrip()
    if issubclass(kind, RemoteValue):
        return _format_remote_value(value, length)
    fields = getattr(kind, "__dataclass_fields__", None) or getattr(kind, "_fields", None)
    if fields and length > 40:
        # A field that the class hides from its repr may be a secret.
        shown = [f for f in fields if type(fields) is not dict or fields[f].repr][:_MAX_ITEMS]
        texts = [f"{f}={_format_value(getattr(value, f), length // 4)}" for f in shown]
        return f"{name}({', '.join(texts)}{', …' * (len(fields) > len(shown))})"
    for base in _BRACKETS:
        if issubclass(kind, base) and package == "collections":
            return f"{name}({_format_items(value, base, length)})"
    return f"<{name}>"


def _format_shape(value: Any) -> str:
    return " × ".join(f"{size:,}" for size in value.shape)


def _format_items(items: Any, kind: type, length: int, shows_count: bool = True) -> str:
    """Format items until their text reaches `length`, so that nesting multiplies no work."""
    texts: list[str] = []
    remaining = length
    for item in islice(items, _MAX_ITEMS if length > 20 else 0):
        text = _format_value(item, length // 4)
        if kind is dict:
            text += f": {_format_value(items[item], length // 4)}"
        texts.append(text)
        if (remaining := remaining - len(text)) < length // 4:
            break
    if len(items) > len(texts):
        texts.append(f"… {len(items):,} items" if shows_count else "…")
    return _BRACKETS[kind].format(", ".join(texts))


class _BuiltinUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        raise pickle.UnpicklingError(name)


def _format_remote_value(value: Any, length: int) -> str:
    """A value is never fetched. One that is here as a small pickle of built-in types is loaded."""
    client = sys.modules["thinkgraph.engine.executors.client"]
    if not isinstance(value, client.SerializedResult):
        return "<on the cluster>"
    frames = value._serialized.frames
    size = sum(memoryview(frame).nbytes for frame in frames)
    try:
        if size <= _MAX_LOADED_BYTES:
            return _format_value(_BuiltinUnpickler(BytesIO(frames[0])).load(), length)
    except pickle.UnpicklingError:
        pass
    return f"<{size:,} bytes, passed between workers>"
