"""Digests of values and code, equal across processes, that change when a result could."""

import hashlib
import marshal
import os
import sys
import time
from collections.abc import Collection, Iterator
from importlib.util import resolve_name
from pathlib import PurePath
from pickle import PickleBuffer
from types import CodeType, FunctionType
from typing import Any

from thinkgraph.engine.cache.fingerprint import parts
from thinkgraph.engine.cache.fingerprint.bytecode import Import, find_references, summarize_code
from thinkgraph.engine.cache.fingerprint.libraries import get_release, is_library
from thinkgraph.engine.cache.fingerprint.parts import FingerprintError, Variable
from thinkgraph.engine.values import ATOMIC_TYPES

__all__ = ["MARSHAL_VERSION", "Fingerprint", "FingerprintError", "compute_fingerprint"]

_BUFFER_TYPES = frozenset({PickleBuffer, memoryview, bytearray})
_MARKER_TYPES = frozenset({parts.Library, parts.Memoized, parts.LocalImport, parts.Untraceable})
MARSHAL_VERSION = 2  # Later versions record which equal objects are also identical.
_READS_ARGV = frozenset({"argv", "orig_argv", "parse_args", "parse_known_args"})
_READS_WORKING_DIRECTORY = frozenset(
    {"getcwd", "cwd", "abspath", "realpath", "absolute", "resolve"}
)
_READS_TIME_ZONE = frozenset({"fromtimestamp", "timestamp", "astimezone", "localtime", "mktime"})
_CHUNK_BYTES = 2**23
_RANDOM_GENERATORS = frozenset({"Random", "RandomState", "Generator"})
_PYTHON_VERSION = f"{sys.implementation.name} {sys.version_info}".encode()


def compute_fingerprint(value: object) -> str:
    """Return a hex digest of `value`, or of a function and all that it refers to.

    That is its code, defaults and closure, the user's globals, classes and modules that it names,
    and the releases of Python and of the libraries that it uses. Comments and line numbers do not
    count.

    Raises:
        FingerprintError: Something that it refers to has no readable state.
    """
    return Fingerprint(value).digest


class Fingerprint:
    """The digest of `value`, and what the traversal found.

    Without `is_strict`, it serves to compare two processes: it leaves out library releases and
    what cannot be read, and imports nothing.

    Attributes:
        state_digest: As `digest`, without `cached_property` values, which a read may set.
        definitions: Functions and classes, in an order that equal digests share.
        strings: Strings and paths in the data, in their groups. Some may name files.
        literals: The strings in the code.
        object_ids: The ids of the objects that it refers to.
        names: The names in the code.
        imports: Without `is_strict`, the import statements inside functions.
    """

    def __init__(self, value: object, is_strict: bool = True) -> None:
        self.definitions: list[object] = []
        self.strings: list[Collection[object]] = []
        self.literals: list[str] = []
        self.names: set[str] = set()
        self.imports: list[Import] = []
        self._is_strict = is_strict
        self._hash = hashlib.sha256(_PYTHON_VERSION if is_strict else b"")
        self._seen: dict[int, tuple[int, object]] = {}  # Holding an object keeps its id unique.
        self._memoized: list[object] = []
        self._traverse(value)
        self.state_digest = self._hash.digest()
        for memoized in self._memoized:
            self._traverse(memoized)
        # No hook reports these reads.
        if is_strict and not _READS_ARGV.isdisjoint(self.names):
            self._write(sys.argv)
        if is_strict and not _READS_WORKING_DIRECTORY.isdisjoint(self.names):
            self._write(os.getcwd())  # noqa: PTH109
        if is_strict and not _READS_TIME_ZONE.isdisjoint(self.names):
            self._write(time.tzname, time.timezone, time.altzone)
        self.object_ids = set(self._seen)
        self._seen.clear()
        self.digest = self._hash.hexdigest()

    def _traverse(self, root: object) -> None:
        stack: list[tuple[Any, str]] = [(root, "")]
        while stack:
            value, name = stack.pop()
            if type(value) is Variable:
                name, value = value
                self._write("variable", name)
            try:
                if children := self._visit(value):
                    stack += [(child, name) for child in reversed(children)]
            except Exception as error:
                if self._is_strict:
                    what = f"{name} ({type(value).__name__})" if name else type(value).__name__
                    raise FingerprintError(f"cannot tell when {what} changes: {error}") from error

    def _visit(self, value: Any) -> list[object] | None:
        """Hash what can be hashed at once, and return the parts that remain."""
        kind = type(value)
        if kind in ATOMIC_TYPES:
            self._write("atom", value)
            if kind is str:
                self.strings.append((value,))
        elif kind in _BUFFER_TYPES:
            view = memoryview(value)
            self._write("buffer", kind.__name__, view.format, view.shape, view.strides)
            content = PickleBuffer(view).raw() if view.contiguous else memoryview(view.tobytes())
            self._hash.update(content if len(content) <= _CHUNK_BYTES else _hash_chunks(content))
        elif kind is tuple and ATOMIC_TYPES.issuperset(map(type, value)):
            self._write("flat", value)
            self.strings.append(value)
        elif kind is CodeType:
            digest, strings = summarize_code(value)
            self._write("code", digest)
            self.literals += strings
            self.names |= find_references(value).names
        elif kind in _MARKER_TYPES:
            return list(self._visit_marker(value))
        elif not self._is_strict and kind.__name__ in _RANDOM_GENERATORS:
            self._write("random generator")  # A copy in each call would repeat the same numbers.
        elif seen := self._seen.get(id(value)):
            self._write("again", seen[0])
        else:
            if not _is_compared_by_value(kind):
                self._seen[id(value)] = (len(self._seen), value)
            return self._split(value, kind)
        return None

    def _visit_marker(self, marker: Any) -> Iterator[object]:
        match marker:
            case parts.Library(module) if self._is_strict:
                self._write("release", get_release(module))
            case parts.Memoized(values) if values and self._is_strict:
                self._memoized.append((len(self._seen), values))
            case parts.Untraceable(reason):
                raise FingerprintError(reason)
            case parts.LocalImport((module, level, names), package):
                try:
                    name = resolve_name("." * level + module, package)
                    if not self._is_strict:
                        self.imports.append(Import(name, 0, names))
                    elif is_library(name):
                        yield parts.Library(name)
                    elif names:
                        imported = __import__(name, fromlist=names)
                        yield from (parts.follow_attributes(imported, (name, n)) for n in names)
                    else:
                        yield Variable(name, __import__(name))
                except ImportError:
                    yield "absent"

    def _split(self, value: Any, kind: type) -> list[object] | None:
        if kind is list and (item_types := set(map(type, value))) <= ATOMIC_TYPES:
            self._write("flat", value)
            self.strings += [value] * (str in item_types)
            return None
        if kind is dict and ATOMIC_TYPES.issuperset(map(type, value)):
            self._write("keys", list(value))
            return [tuple(value.values())]
        children = parts.get_parts(value)
        atoms = [child if type(child) in ATOMIC_TYPES else ... for child in children]
        self._write("parts", atoms)
        if kind in (list, tuple, dict):
            self.strings.append(atoms[1:])
        elif isinstance(value, PurePath):
            self.strings.append((str(value),))
            self._write("path", str(value))
            return [kind]
        elif isinstance(value, type | FunctionType):
            self.definitions.append(value)
        elif kind.__name__ == "cell" and type(atoms[-1]) is str:
            self.strings.append(atoms[1:])
        return [child for child in children if type(child) not in ATOMIC_TYPES]

    def _write(self, *atoms: Any) -> None:
        self._hash.update(marshal.dumps(atoms, MARSHAL_VERSION))


def _hash_chunks(content: memoryview) -> bytes:
    """Return the digests of a large buffer's chunks. hashlib releases the GIL, so threads help."""
    from concurrent.futures import ThreadPoolExecutor

    chunks = [content[i : i + _CHUNK_BYTES] for i in range(0, len(content), _CHUNK_BYTES)]
    with ThreadPoolExecutor(os.process_cpu_count(), "thinkgraph-hash") as pool:
        return b"".join(pool.map(lambda chunk: hashlib.sha256(chunk).digest(), chunks))


def _is_compared_by_value(kind: type) -> bool:
    """Return whether equal objects of this type, such as dates or dtypes, are interchangeable."""
    has_value_hash = kind.__hash__ not in (None, object.__hash__)  # type: ignore[comparison-overlap]
    return has_value_hash and kind is not tuple and bool(kind.__flags__ & parts.IMMUTABLE_TYPE_FLAG)
