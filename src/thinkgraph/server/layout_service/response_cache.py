"""A size-limited LRU cache of layout responses, in memory and on disk."""

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version

from thinkgraph.engine.cache.store import Store

MEMORY_BYTES = 32 * 2**20
DISK_BYTES = 2**30
_ENTRY_OVERHEAD = 256
_ENTRY_FILE_NAME = "reply.json"


class ResponseCache:
    """Thread-safe. Keys include `backend`, since back ends give different positions."""

    def __init__(self, backend: str) -> None:
        self._salt = f"{version('thinkgraph')} {backend} ".encode()
        self._memory: OrderedDict[str, bytes] = OrderedDict()
        self._memory_bytes = 0
        self._lock = threading.Lock()
        self._disk = Store("layouts", DISK_BYTES)

    def compute_key(self, request: bytes) -> str:
        """Return the key of the request body `request`."""
        digest = hashlib.sha256(self._salt)
        digest.update(request)
        return digest.hexdigest()

    def get(self, key: str, use_disk: bool = True) -> tuple[bytes, str] | None:
        """Return the response under `key` and its source, "memory" or "disk", or None."""
        with self._lock:
            if key in self._memory:
                self._memory.move_to_end(key)
                return self._memory[key], "memory"
        if not use_disk or (content := self._read_from_disk(key)) is None:
            return None
        self._store_in_memory(key, content)
        return content, "disk"

    def get_or_compute(
        self, key: str, compute: Callable[[], bytes], use_disk: bool = True
    ) -> tuple[bytes, str]:
        """Return the response under `key`, and its cache status: "memory", "disk" or "miss".

        Args:
            key: From `compute_key`.
            compute: Gives the response on a miss. Its errors propagate.
            use_disk: Whether to read and write the disk cache too.
        """
        if cached := self.get(key, use_disk):
            return cached
        content = compute()
        if use_disk:
            self._write_to_disk(key, content)
        self._store_in_memory(key, content)
        return content, "miss"

    def _store_in_memory(self, key: str, content: bytes) -> None:
        with self._lock:
            if key in self._memory or len(content) > MEMORY_BYTES // 4:
                return
            self._memory[key] = content
            self._memory_bytes += len(content) + _ENTRY_OVERHEAD
            while self._memory_bytes > MEMORY_BYTES:
                self._memory_bytes -= len(self._memory.popitem(last=False)[1]) + _ENTRY_OVERHEAD

    def _read_from_disk(self, key: str) -> bytes | None:
        # Another process may evict the entry at any moment.
        with suppress(OSError):
            if entry := self._disk.get(key):
                return (entry / _ENTRY_FILE_NAME).read_bytes()
        return None

    def _write_to_disk(self, key: str, content: bytes) -> None:
        # A full or read-only disk costs only the caching.
        with suppress(OSError), self._disk.put(key) as entry:
            (entry / _ENTRY_FILE_NAME).write_bytes(content)
