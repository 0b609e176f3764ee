"""Pickled results of cached calls: on disk, and the small recent ones in memory too."""

import io
import os
import pickle
import threading
from collections import OrderedDict
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

from thinkgraph.engine.cache.store import Store
from thinkgraph.engine.threads import register_fork_handler

_FILE_NAME = "result.pickle"
_MAX_MEMORY_BYTES = 2**30
_MAX_BYTES_IN_BOTH = 2**20
_ENTRY_OVERHEAD_BYTES = 1024


class _MemoryTier:
    """Holds bytes, not values, so a node that changes its argument cannot change the cache."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._lock = threading.Lock()
        self._entries: OrderedDict[str, tuple[bytes, object]] = OrderedDict()
        self._size = 0

    def get(self, path: str) -> bytes | None:
        with self._lock:
            if path not in self._entries:
                return None
            self._entries.move_to_end(path)
            content, signature = self._entries[path]
        # Deleting the directory must clear a running program's cache too.
        return content if signature == _read_signature(path) else None

    def put(self, path: str, content: bytes) -> None:
        signature = _read_signature(path)
        with self._lock:
            if path in self._entries:
                self._size -= len(self._entries.pop(path)[0]) + _ENTRY_OVERHEAD_BYTES
            self._entries[path] = content, signature
            self._size += len(content) + _ENTRY_OVERHEAD_BYTES
            while self._size > _MAX_MEMORY_BYTES:
                self._size -= len(self._entries.popitem(last=False)[1][0]) + _ENTRY_OVERHEAD_BYTES


def _read_signature(path: str) -> object:
    with suppress(OSError):
        status = os.stat(path)  # noqa: PTH116 (pathlib would double the time of a hit)
        return status.st_size, status.st_mtime_ns
    return None


_MEMORY = _MemoryTier()
register_fork_handler(_MEMORY.clear)


def open_entry(key: str, uses_disk: bool) -> io.BufferedIOBase | None:
    """Return the bytes that are stored under `key`, or None. Raise `OSError` if a read fails."""
    store = Store("calls")
    directory = f"{store.directory}{os.sep}{key}"
    if (content := _MEMORY.get(path := f"{directory}{os.sep}{_FILE_NAME}")) is not None:
        with suppress(OSError):
            os.utime(directory)
    elif not uses_disk or (entry := store.get(key)) is None:
        return None
    elif (file := entry / _FILE_NAME).stat().st_size > _MAX_BYTES_IN_BOTH:
        return file.open("rb")
    else:
        _MEMORY.put(path, content := file.read_bytes())
    return io.BytesIO(content)


def write_entry(key: str, chunks: list[bytes], uses_disk: bool) -> None:
    """Store `chunks` under `key`. If the disk refuses, keep small ones in memory, and raise."""
    store = Store("calls")
    size = sum(memoryview(chunk).nbytes for chunk in chunks)
    if not uses_disk and size >= _MAX_MEMORY_BYTES:
        raise MemoryError('it is larger than the 1 GiB that cache="memory" holds')
    try:
        if uses_disk:
            store.discard(key)
            with store.put(key) as entry, (entry / _FILE_NAME).open("wb") as file:
                file.writelines(chunks)
    finally:
        if size <= _MAX_BYTES_IN_BOTH or not uses_disk:
            _MEMORY.put(str(store.directory / key / _FILE_NAME), b"".join(chunks))


def dump_result(value: object, definitions: list[object]) -> list[bytes]:
    """Return the chunks of a pickle that refers to `definitions` by position.

    So a result is loaded as an instance of the call's own classes. Large buffers are views, which
    go to disk with no copy.
    """
    from thinkgraph.engine.executors.serialization import CodePickler

    positions = {id(definition): position for position, definition in enumerate(definitions)}

    class ResultPickler(CodePickler):
        def reducer_override(self, value: object) -> Any:
            if (position := positions.get(id(value))) is not None:
                return _get_definition, (position,)
            return super().reducer_override(value)

    chunks: list[bytes] = []
    ResultPickler(SimpleNamespace(write=chunks.append)).dump(value)
    return chunks


def _get_definition(position: int) -> object:
    raise pickle.UnpicklingError(f"definition {position} can be loaded only by ResultUnpickler")


class ResultUnpickler(pickle.Unpickler):
    """Loads what `dump_result` wrote, once `definitions` is set."""

    definitions: list[object]

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        return self.definitions.__getitem__ if found is _get_definition else found
