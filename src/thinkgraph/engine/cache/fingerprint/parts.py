"""Splits any value into the smaller values that decide how it behaves.

The user's functions, classes and modules are split. Those of a library are named.
"""

import copyreg
import sys
import threading
import types
import weakref
from annotationlib import Format, ForwardRef, get_annotations
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, reduce
from itertools import chain
from types import FunctionType, ModuleType
from typing import Any, NamedTuple, TypeAliasType, TypeVar

from thinkgraph.engine.cache.fingerprint.bytecode import (
    DottedName,
    Import,
    find_references,
)
from thinkgraph.engine.cache.fingerprint.libraries import is_library
from thinkgraph.engine.planning.structure import Node, Structure

type Parts = tuple[object, ...]

IMMUTABLE_TYPE_FLAG = 1 << 8
_LAZY_IMPORT: Any = getattr(types, "LazyImportType", None)
_READS_ANY_GLOBAL = {"globals", "eval", "exec"}
_IMPORTS_BY_NAME = {"__import__", "import_module"}
# Attributes that Python and pydantic derive from the rest, some lazily or from addresses.
_DERIVED_ATTRIBUTES = {
    *("__dict__", "__weakref__", "__doc__", "__firstlineno__", "__slotnames__", "_abc_impl"),
    *("__annotations__", "__annotations_cache__", "__annotate_func__", "__signature__"),
    *("__pydantic_core_schema__", "__pydantic_validator__", "__pydantic_serializer__"),
    *("__pydantic_parent_namespace__", "__pydantic_setattr_handlers__"),
}


class FingerprintError(TypeError):
    """A change of this value, or of something that it refers to, could not be detected."""


class Variable(NamedTuple):
    """A value with the name that an error should call it."""

    name: str
    value: object


class Library(NamedTuple):
    """A dependency on the release of the library that holds `module`."""

    module: str


class Memoized(NamedTuple):
    """The values of an object's `cached_property` attributes, which merely reading it sets."""

    values: dict[str, object]


class LocalImport(NamedTuple):
    """An import statement inside a function of `package`."""

    statement: Import
    package: str | None


class Untraceable(NamedTuple):
    """Code whose references cannot be known before it runs."""

    reason: str


def get_parts(value: Any) -> Parts:
    """Return a tag for the kind of `value`, then its parts. Raise if it has no readable state."""
    if split := _SPLITTERS.get(type(value)):
        return split(value)
    if isinstance(value, type):
        return _split_class(value)
    if isinstance(value, ModuleType):
        if is_library(value.__name__):
            return ("library", value.__name__, Library(value.__name__))
        return ("module", *_get_variables(vars(value)))  # Any of its names may be used.
    if isinstance(value, Structure):  # Without its plans and durations, which change as it runs.
        specs = [spec._replace(limits=(), executor=None) for spec in value._specs.values()]
        columns = [node.name for node in value._nodes], value._functions, value._sources, specs
        edits = list(value._specs), value._after, value._disabled, value._output
        return ("graph", *columns, value._constants, value._defaults, *edits)
    if value is sys.stdout or value is sys.stderr:
        return ("console",)
    kind = (type(value).__module__.partition(".")[0], type(value).__name__)
    if kind == ("polars", "LazyFrame"):
        raise FingerprintError("a LazyFrame may read files that have changed; collect it first")
    if kind == ("numba", "CPUDispatcher"):  # Its pickle holds a random id.
        return ("jit", type(value), value.py_func, value.targetoptions, value.locals)
    if isinstance(value, Mapping) and kind[1] == "_Environ":  # Reads of it are tracked instead.
        return ("environment",)
    return _split_reduced(value)


def _split_reduced(value: Any) -> Parts:
    kind, reducer = type(value), copyreg.dispatch_table.get(type(value))
    reduced: Any = reducer(value) if reducer else value.__reduce_ex__(5)
    if isinstance(reduced, str):  # Built-ins, and wrappers such as `functools.cache`.
        module, attributes = getattr(value, "__module__", None), getattr(value, "__dict__", None)
        library = Library(str(module)) if is_library(module) else None
        return _name_in_library(value, module, reduced) or (
            "named",
            kind,
            reduced,
            library,
            attributes,
        )
    create, arguments, state, items, pairs = (*reduced, None, None, None)[:5]
    memoized = {}
    if type(state) is dict:
        memoized = {
            name: item
            for name, item in state.items()
            if type(name) is str and isinstance(getattr(kind, name, None), cached_property)
        }
        # Merely reading an object can give it an empty `__dict__`.
        state = {name: item for name, item in state.items() if name not in memoized} or None
    contents = list(items or ()), list(pairs or ())
    return ("object", kind, create, arguments, state, *contents, Memoized(memoized))


def _name_in_library(value: Any, module_name: Any, name: str) -> Parts | None:
    if not is_library(module_name):
        return None
    module = sys.modules.get(module_name)
    found = reduce(lambda owner, part: getattr(owner, part, None), name.split("."), module)
    return ("library", module_name, name, Library(module_name)) if found is value else None


def _split_function(function: FunctionType) -> Parts:
    if named := _name_in_library(function, function.__module__, function.__qualname__):
        return named
    # A decorator copies `__module__` from what it wraps; the globals tell whose code this is.
    module: Any = function.__globals__.get("__name__")
    is_imported = getattr(sys.modules.get(module), "__dict__", None) is function.__globals__
    if module == "functools" and "registry" in vars(function):
        return ("singledispatch", vars(function)["registry"])
    is_installed = is_imported and is_library(module)
    defaults = function.__defaults__, function.__kwdefaults__
    return (
        "function",
        function.__qualname__,
        function.__code__,
        Variable("a default", defaults) if any(defaults) else None,
        vars(function) or None,
        *map(Variable, function.__code__.co_freevars, function.__closure__ or (), strict=False),
        *([Library(module)] if is_installed else _iter_references(function)),
    )


def _split_class(cls: type) -> Parts:
    if named := _name_in_library(cls, cls.__module__, cls.__qualname__):
        return named
    if cls.__flags__ & IMMUTABLE_TYPE_FLAG:
        library = Library(cls.__module__) if is_library(cls.__module__) else None
        return ("native class", cls.__module__, cls.__qualname__, library)
    members = [
        Variable(*item) for item in [*vars(cls).items()] if item[0] not in _DERIVED_ATTRIBUTES
    ]
    annotations = _split_annotations(cls, cls.__module__)
    return ("class", cls.__qualname__, type(cls), cls.__bases__, *annotations, *members)


def _split_annotations(owner: Any, module_name: str) -> Iterator[object]:
    """An annotation that is a string may name anything in the module."""
    namespace = getattr(sys.modules.get(module_name), "__dict__", {})
    for name, annotation in get_annotations(owner, format=Format.FORWARDREF).items():
        yield Variable(f"the annotation of {name}", annotation)
        if isinstance(annotation, str):
            words = "".join(
                c if c.isidentifier() or c.isdigit() else " " for c in annotation
            ).split()
            yield from (Variable(word, namespace[word]) for word in words if word in namespace)


def _iter_references(function: FunctionType) -> Iterator[object]:
    namespace, references = function.__globals__, find_references(function.__code__)
    for dotted_name in references.globals:
        if not _IMPORTS_BY_NAME.isdisjoint(dotted_name) or dotted_name[:2] == ("sys", "modules"):
            yield Untraceable(f"{function.__qualname__} chooses a module as it runs")
        if dotted_name[0] in namespace:
            yield follow_attributes(namespace[dotted_name[0]], dotted_name)
        elif dotted_name[0] in _READS_ANY_GLOBAL:
            yield from _get_variables(namespace)
    for statement in references.imports:
        yield LocalImport(statement, namespace.get("__package__"))
    # Annotations can act through a decorator or `get_type_hints`. Their names are not followed,
    # since they are mostly classes that the function never uses.
    if function.__annotate__ is not None and (
        code := getattr(function.__annotate__, "__code__", None)
    ):
        yield code.co_names, tuple(item for item in code.co_consts if type(item) is str)


def follow_attributes(value: Any, dotted_name: DottedName) -> Variable:
    """Return what `dotted_name` names: for `helpers.clean`, not the rest of the module."""
    length = 1
    while True:
        if type(value) is _LAZY_IMPORT:
            try:
                value = value.resolve()
            except ImportError:
                value = "absent"
        is_module = isinstance(value, ModuleType) and length < len(dotted_name)
        if not is_module or is_library(value.__name__) or dotted_name[length] not in vars(value):
            return Variable(".".join(dotted_name[:length]), value)
        value = vars(value)[dotted_name[length]]
        length += 1


def _get_variables(namespace: Mapping[str, object]) -> list[Variable]:
    return [
        follow_attributes(value, (name,))
        for name, value in sorted(namespace.items())
        if not name.startswith(("__", "@")) or name in ("__getattr__", "__version__")
    ]


def _split_cell(cell: types.CellType) -> Parts:
    try:
        return ("cell", cell.cell_contents)
    except ValueError:
        return ("empty cell",)


def _split_type_alias(alias: TypeAliasType) -> Parts:
    try:
        return ("alias", alias.__name__, alias.__value__)
    except NameError:
        return ("alias", alias.__name__)


_SPLITTERS: dict[type, Callable[[Any], Parts]] = {
    tuple: lambda items: ("tuple", *items),
    list: lambda items: ("list", *items),
    dict: lambda items: ("dict", *chain.from_iterable(items.items())),
    # Any order would be sound. This one is the same in every process for most members.
    set: lambda items: ("set", sorted(items, key=repr)),
    frozenset: lambda items: ("frozenset", sorted(items, key=repr)),
    types.MappingProxyType: lambda proxy: ("mapping", dict(proxy)),
    FunctionType: _split_function,
    types.CellType: _split_cell,
    types.MethodType: lambda method: ("method", method.__func__, method.__self__),
    types.MemberDescriptorType: lambda slot: ("slot", slot.__name__),
    types.GetSetDescriptorType: lambda slot: ("slot", slot.__name__),
    staticmethod: lambda method: ("staticmethod", method.__func__),
    classmethod: lambda method: ("classmethod", method.__func__),
    property: lambda field: ("property", field.fget, field.fset, field.fdel),
    TypeAliasType: _split_type_alias,
    TypeVar: lambda variable: ("type variable", variable.__name__),
    ForwardRef: lambda reference: ("forward reference", reference.__forward_arg__),
    Node: lambda node: ("node", node.index, node.graph),
    weakref.ref: lambda reference: ("weak", reference()),
    type(threading.Lock()): lambda _: ("lock",),
    type(threading.RLock()): lambda _: ("lock",),
}
