"""Messages over a socket, and large values through shared memory."""

import mmap
import os
import pickle
import socket
import struct
import sys
import weakref
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from threading import Lock
from typing import Any, SupportsIndex

from thinkgraph.engine.executors.serialization import SerializedValue, serialize_plain

_HEADER = struct.Struct("QQ")  # The size of the pickle, and the number of buffers after it.
_MIN_SHARED_BYTES = 2**20
_ALIGNMENT = 64


class Connection:
    """Any thread may send, and one may receive. Both raise `OSError` once the peer is gone."""

    def __init__(self, endpoint: socket.socket) -> None:
        endpoint.setblocking(True)
        endpoint.set_inheritable(False)
        self._socket = endpoint
        self._file = endpoint.makefile("rb", buffering=2**16)
        self._send_lock = Lock()

    def send(self, message: object) -> None:
        pickled, *buffers = serialize_plain(message).frames
        sizes = struct.pack(f"{len(buffers)}Q", *map(len, buffers)) if buffers else b""
        with self._send_lock:
            self._socket.sendall(_HEADER.pack(len(pickled), len(buffers)) + sizes + pickled)
            for buffer in buffers:
                self._socket.sendall(buffer)

    def receive(self) -> Any:
        size, buffer_count = _HEADER.unpack(self._read(_HEADER.size))
        if not buffer_count:
            return pickle.loads(self._read(size))
        sizes = struct.unpack(f"{buffer_count}Q", self._read(8 * buffer_count))
        return pickle.loads(self._read(size), buffers=list(map(self._read, sizes)))

    def close(self) -> None:
        """Takes no lock, so it is safe in a forked child."""
        with suppress(OSError):
            socket.close(self._socket.detach())

    def _read(self, size: int) -> bytearray:
        content = bytearray(size)
        if self._file.readinto(content) != size:
            raise ConnectionResetError("the other process has ended")
        return content


class MappedValue(SerializedValue):
    """A serialized value in a file. Each load maps it copy-on-write."""

    __slots__ = ("__weakref__", "_path", "_sizes")

    def __init__(self, path: Path, sizes: list[int]) -> None:
        self._path = path
        self._sizes = sizes

    def load(self, copies_buffers: bool = False) -> Any:
        with self._path.open("rb") as file:
            view = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
        offsets = accumulate(map(_align_size, self._sizes), initial=0)
        frames = [view[start : start + n] for start, n in zip(offsets, self._sizes, strict=False)]
        return SerializedValue(*frames).load()

    def take_ownership(self) -> None:
        """Remove the file once this object is dropped. Existing mappings stay valid."""
        weakref.finalize(self, _remove_file, self._path, os.getpid())

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        return MappedValue, (self._path, self._sizes)


def move_to_shared_memory(value: SerializedValue, directory: Path) -> SerializedValue:
    """Return `value` as a file in `directory`, or unchanged if it is small or there is no space."""
    if sys.getsizeof(value) < _MIN_SHARED_BYTES:
        return value
    path = directory / os.urandom(16).hex()
    try:
        with path.open("wb") as file:
            for frame in value.frames:
                file.write(frame)
                file.write(bytes(_align_size(len(frame)) - len(frame)))
    except OSError:
        _remove_file(path, os.getpid())
        return value
    return MappedValue(path, [len(frame) for frame in value.frames])


def _align_size(size: int) -> int:
    return size + -size % _ALIGNMENT


def _remove_file(path: Path, owner_id: int) -> None:
    # A forked child owns nothing. Windows refuses while the file is mapped.
    if os.getpid() == owner_id:
        with suppress(OSError):
            path.unlink()
