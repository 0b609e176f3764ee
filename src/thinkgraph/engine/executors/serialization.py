"""Values and exceptions serialized for another process. Large buffers stay out of band."""

import io
import marshal
import pickle
import sys
import traceback
import types
from annotationlib import Format, ForwardRef, get_annotations
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import lru_cache, partial, reduce, singledispatch
from threading import RLock
from types import CodeType, FunctionType, ModuleType, TracebackType
from typing import Any, NamedTuple, SupportsIndex, TypeAliasType, TypeVar
from weakref import WeakSet

import cloudpickle

from thinkgraph.engine.threads import register_fork_handler
from thinkgraph.engine.values import ATOMIC_TYPES

_OUT_OF_BAND_BYTES = 2**16
_MAX_CAUSE_DEPTH = 20
_LAZY_IMPORT = getattr(types, "LazyImportType", None)

_local_classes: WeakSet[type] = WeakSet()
_received_classes: WeakSet[type] = WeakSet()
_registry_lock = [RLock()]
register_fork_handler(lambda: _registry_lock.__setitem__(0, RLock()))


class WorkerDied(RuntimeError):  # noqa: N818
    """The process that ran a node ended before the node did."""


class SerializedValue:
    """A pickle and its buffers. It passes through further pickles without being loaded."""

    __slots__ = ("frames",)

    def __init__(self, *frames: Any) -> None:
        self.frames = frames

    def load(self, copies_buffers: bool = False) -> Any:
        """Return the value. Without `copies_buffers`, all loads share its large arrays."""
        pickled, *buffers = self.frames
        return pickle.loads(pickled, buffers=map(bytearray, buffers) if copies_buffers else buffers)

    def __sizeof__(self) -> int:
        return sum(memoryview(frame).nbytes for frame in self.frames)

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        wrap = pickle.PickleBuffer if int(protocol) >= 5 else bytearray
        return SerializedValue, tuple(map(wrap, self.frames))


class OutOfBandBuffers(list[memoryview]):
    """The large buffers that are left out of a pickle."""

    def is_in_band(self, buffer: pickle.PickleBuffer) -> bool:
        if (view := buffer.raw()).nbytes >= _OUT_OF_BAND_BYTES:
            self.append(view)
        return view.nbytes < _OUT_OF_BAND_BYTES


def serialize_plain(value: object) -> SerializedValue:
    """Serialize the engine's own messages, in which the user's objects are already serialized."""
    buffers = OutOfBandBuffers()
    return SerializedValue(pickle.dumps(value, 5, buffer_callback=buffers.is_in_band), *buffers)


def serialize_value(
    value: object, by_value_modules: frozenset[str] = frozenset(), seen: list[Any] | None = None
) -> SerializedValue:
    """Serialize `value`, with the code of lambdas, closures, scripts and `by_value_modules`.

    Its code objects, and the functions, classes and modules that go by name, are added to `seen`.
    """
    buffers, file = OutOfBandBuffers(), io.BytesIO()
    pickler = CodePickler(file, protocol=5, buffer_callback=buffers.is_in_band)
    pickler.seen = seen
    if not by_value_modules:
        pickler.dump(value)
    else:
        with _registry_lock[0], ExitStack() as stack:
            for name in by_value_modules - cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(module := sys.modules[name])
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
            pickler.dump(value)
        if seen:
            seen[:] = [
                v for v in seen if type(v) is not ModuleType or v.__name__ not in by_value_modules
            ]
    return SerializedValue(file.getvalue(), *buffers)


class CodePickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Also sends deferred annotations, `type` aliases, lazy imports and functools' wrappers."""

    seen: list[Any] | None = None

    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        if kind is _LAZY_IMPORT:
            return next, (iter([value.resolve()]),)
        if kind is TypeAliasType:
            return _reduce_type_alias(value)
        if kind is TypeVar:
            try:
                _ = value.__bound__, value.__constraints__
            except NameError, AttributeError:
                return TypeVar, (value.__name__,)
        if kind is ForwardRef:  # It holds the namespaces of its owner.
            return ForwardRef, (value.__forward_arg__,)
        if kind is _MEMOIZED_TYPE and not _is_sent_by_name(value):
            return _create_memoized, (value.__wrapped__, value.cache_parameters())
        is_dispatcher = kind is FunctionType and value.__code__ is _DISPATCHER_CODE
        if is_dispatcher and not _is_sent_by_name(value):
            registry = dict(value.registry)
            return singledispatch, (value.__wrapped__,), registry, None, None, _register_overloads
        if kind is CodeType:  # cloudpickle would drop the file name that tracebacks need.
            reduced: Any = marshal.loads, (marshal.dumps(value),)
        else:
            try:
                reduced = super().reducer_override(value)
            except NameError, AttributeError:  # An annotation that only type checkers can resolve.
                if kind is not FunctionType:
                    raise
                reduced = super().reducer_override(_copy_with_forward_references(value))
        if isinstance(value, type) and reduced is not NotImplemented and len(reduced) == 6:
            if value not in _received_classes:
                _local_classes.add(value)
            *creation, state, _, _, set_state = reduced
            annotations = get_annotations(value, format=Format.FORWARDREF)
            return *creation, (state, annotations), None, None, partial(_set_class_state, set_state)
        is_named = reduced is NotImplemented and isinstance(value, _NAMED_TYPES)
        if self.seen is not None and (is_named or kind is CodeType or hasattr(kind, "cache_info")):
            self.seen.append(value)
        return reduced


_NAMED_TYPES = (type, FunctionType, ModuleType)
_MEMOIZED_TYPE = type(lru_cache(int))
_DISPATCHER_CODE: CodeType = singledispatch(int).__code__  # type: ignore[attr-defined]


def _is_sent_by_name(function: Any) -> bool:
    """Return whether a worker can import `function`, and its module is not sent by value."""
    module = function.__module__
    if module == "__main__" or module in cloudpickle.list_registry_pickle_by_value():
        return False
    names = getattr(function, "__qualname__", "").split(".")
    found = reduce(lambda owner, name: getattr(owner, name, None), names, sys.modules.get(module))
    return found is function


def _create_memoized(function: Callable[..., Any], parameters: dict[str, Any]) -> object:
    return lru_cache(**parameters)(function)


def _register_overloads(dispatcher: Any, registry: dict[type, Callable[..., Any]]) -> None:
    for kind, function in registry.items():
        dispatcher.register(kind, function)


def _set_class_state(set_state: Callable[..., object], cls: type, state: Any) -> None:
    """A class that returns from a worker keeps its methods, which see their module's globals."""
    if cls not in _local_classes:
        _received_classes.add(cls)
        set_state(cls, state[0])
        if state[1]:
            cls.__annotations__ = state[1]


def _copy_with_forward_references(function: FunctionType) -> FunctionType:
    defaults, closure = function.__defaults__, function.__closure__
    copy = FunctionType(function.__code__, function.__globals__, None, defaults, closure)
    for name in ("__name__", "__qualname__", "__module__", "__doc__", "__kwdefaults__", "__dict__"):
        setattr(copy, name, getattr(function, name))
    copy.__annotations__ = get_annotations(function, format=Format.FORWARDREF)
    return copy


def _reduce_type_alias(alias: Any) -> Any:
    module = sys.modules.get(alias.__module__)
    if alias.__module__ != "__main__" and getattr(module, alias.__name__, None) is alias:
        return NotImplemented
    try:
        value = alias.__value__
    except NameError, AttributeError:
        value = Any
    # The value is the state, which is pickled after the alias, because it may refer to the alias.
    cell: list[Any] = []
    arguments = alias.__name__, bool(alias.__type_params__), cell
    return _create_type_alias, arguments, (cell, value), None, None, _set_type_alias_value


def _create_type_alias(name: str, is_generic: bool, cell: list[Any]) -> Any:
    namespace = {"__name__": "__main__", "__cell": cell}
    exec(f"type {name}{'[*Parameters]' * is_generic} = __cell[0]", namespace)
    return namespace[name]


def _set_type_alias_value(alias: object, state: tuple[list[Any], Any]) -> None:
    state[0].append(state[1])


def serialize_unless_atomic(value: object) -> Any:
    """Return a number, a boolean or None as it is, and any other `value` serialized."""
    is_small = type(value) in ATOMIC_TYPES and type(value) not in (str, bytes)
    return value if is_small else serialize_value(value)


class SerializedError(NamedTuple):
    """An exception in a form that can always be pickled."""

    value: SerializedValue | None
    summary: str
    frames: list[tuple[str, int, str]]
    """The file, line and function of each entry of its traceback."""
    origin: SerializedError | None
    """Its `__cause__` if `has_cause`, and otherwise its `__context__`."""
    has_cause: bool

    def load(self) -> BaseException:
        """Return the exception or, if it could not be pickled, a `RuntimeError` with its text."""
        error: BaseException = RuntimeError(self.summary)
        if self.value is not None:
            with suppress(Exception):
                error = self.value.load()
        if self.origin is not None:
            setattr(error, "__cause__" if self.has_cause else "__context__", self.origin.load())
        entry = None
        for file, line, function in reversed(self.frames):
            code = _FRAME_CODE.replace(co_filename=file, co_name=function, co_firstlineno=line)
            entry = TracebackType(entry, FunctionType(code, {})().gi_frame, 0, line)
        return error.with_traceback(entry)


def serialize_error(error: BaseException, depth: int = _MAX_CAUSE_DEPTH) -> SerializedError:
    """Serialize `error` with its traceback, and up to `depth` of the exceptions behind it."""
    summary = "".join(traceback.format_exception_only(error)).strip()
    frames = [
        (frame.f_code.co_filename, line or 0, frame.f_code.co_name)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__package__") != __package__
    ]
    earlier = error.__cause__ if error.__suppress_context__ else error.__context__
    origin = serialize_error(earlier, depth - 1) if earlier is not None and depth else None
    value = _serialize_exception(error)
    return SerializedError(value, summary, frames, origin, error.__suppress_context__)


def _create_frame() -> Iterator[None]:
    """A generator has a frame without running. Renamed, it stands for a frame on the worker."""
    yield


# This line table has no columns, so that no carets are drawn under the worker's lines.
_FRAME_CODE = _create_frame.__code__.replace(co_linetable=b"\xef\x00" * 4)


class _Reduction(NamedTuple):
    """Pickles as `reduced`, bypassing Dask's reducers for exceptions, which lose attributes."""

    reduced: Any

    def __reduce__(self) -> Any:
        return self.reduced


def _serialize_exception(error: BaseException) -> SerializedValue | None:
    with suppress(Exception):
        value = serialize_value(_Reduction(error.__reduce__()))
        # Pickle calls the class with `args`, which is wrong for many custom exceptions.
        if str(value.load()) == str(error):
            return value
    for attributes in (vars(error), None):
        with suppress(Exception):
            return serialize_value(
                _Reduction((_create_error, (type(error), error.args), attributes))
            )
    return None


def _create_error(kind: type[BaseException], args: tuple[Any, ...]) -> BaseException:
    error = kind.__new__(kind)
    error.args = args
    return error
