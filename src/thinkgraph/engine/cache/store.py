"""The one store of results on disk, under one size limit, that threads and processes share."""

import json
import os
import shutil
import stat
import tempfile
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

MAX_TOTAL_BYTES = 4 * 2**30
_MANIFEST = "checksums.json"
_TEMPORARY_DIRECTORY = ".partial"
_USAGE_COUNTER = ".written"
_STALE_TEMPORARY_SECONDS = 3600
_BLOCK_BYTES = 4096
_CHECKED_BYTES = 2**20


def get_cache_directory() -> Path:
    """Return the directory that `THINKGRAPH_CACHE` names, or else the user's cache directory."""
    if configured := os.environ.get("THINKGRAPH_CACHE"):
        path = _join_path(configured)
        return path if path.is_absolute() else path.absolute()
    from platformdirs import user_cache_dir

    return _join_path(user_cache_dir("thinkgraph", appauthor=False))


@lru_cache(maxsize=64)
def _join_path(*parts: str | Path) -> Path:
    """Reusing a `Path` saves parsing it again, which would be a fifth of the time of a hit."""
    return Path(*parts)


class Store:
    """A named part of the store. An entry is a directory of files, which appears atomically.

    The least recently used entries are evicted once all parts together exceed `MAX_TOTAL_BYTES`,
    or this part exceeds `max_bytes`.
    """

    def __init__(self, name: str, max_bytes: int | None = None) -> None:
        self._root = get_cache_directory()
        self.directory = _join_path(self._root, name)
        self.max_bytes = max_bytes

    def get(self, key: str) -> Path | None:
        """Return the entry's directory, or None if it is absent, damaged or not private."""
        entry = self.directory / key
        try:
            self._check_private()
            if (entry / _MANIFEST).read_bytes() != _compute_manifest(entry):
                return None
        except OSError:
            return None
        with suppress(OSError):  # A cache that cannot be written can still be read.
            os.utime(entry)
        return entry

    @contextmanager
    def put(self, key: str) -> Iterator[Path]:
        """Yield an empty directory, whose files become the entry unless an intact one exists.

        Raises:
            PermissionError: Another user owns the cache directory, or can write to it.
            OSError: The disk is full.
        """
        temporary = self._create_temporary_directory()
        try:
            yield temporary
            (temporary / _MANIFEST).write_bytes(_compute_manifest(temporary))
            self._reserve_space(_measure_entry(temporary))
            if self.get(key) is None:
                self.discard(key)
                with suppress(OSError):  # Another writer has just stored the same result.
                    temporary.rename(self.directory / key)
        finally:
            shutil.rmtree(temporary, ignore_errors=True)

    def discard(self, key: str) -> None:
        """Remove an entry, if there is one."""
        with suppress(OSError):
            self._check_private()
            shutil.rmtree(self.directory / key)

    def get_size(self) -> int:
        """Return the bytes that this part uses."""
        return sum(size for _, size, _ in _scan_entries([self.directory]))

    def _check_private(self) -> None:
        """Entries hold pickles, so whoever can write them can run code as this user."""
        for directory in (self._root, self.directory) if hasattr(os, "getuid") else ():
            status = directory.stat()
            if status.st_uid != os.getuid() or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
                raise PermissionError(
                    f"another user owns the cache directory {directory}, or can write to it. "
                    "Run chmod go-w on it, or set THINKGRAPH_CACHE to a private directory"
                )

    def _create_temporary_directory(self) -> Path:
        parent = self.directory / _TEMPORARY_DIRECTORY
        for directory in (self._root, self.directory):
            directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._check_private()
        parent.mkdir(mode=0o700, exist_ok=True)
        for other in parent.iterdir():
            with suppress(OSError):
                if time.time() - other.stat().st_mtime > _STALE_TEMPORARY_SECONDS:
                    shutil.rmtree(other)
        return Path(tempfile.mkdtemp(dir=parent))

    def _reserve_space(self, size: int) -> None:
        if self.max_bytes is not None:
            _evict_entries(self.directory, [self.directory], self.max_bytes, size)
        # Directories that no store has written are left alone.
        parts = (path for path in self._root.iterdir() if (path / _TEMPORARY_DIRECTORY).is_dir())
        _evict_entries(self._root, parts, MAX_TOTAL_BYTES, size)


def _evict_entries(
    directory: Path, parts: Iterable[Path], max_bytes: int, needed_bytes: int
) -> None:
    # A scan frees a tenth of the limit. Until that is used, writers only append a byte per block.
    headroom = max_bytes // 10
    with (directory / _USAGE_COUNTER).open("ab", buffering=0) as counter:
        counter.write(bytes(needed_bytes // _BLOCK_BYTES))
        if counter.tell() * _BLOCK_BYTES <= headroom:
            return
        counter.truncate(0)
    entries = sorted(_scan_entries(parts))
    excess = sum(size for _, size, _ in entries) + needed_bytes + headroom - max_bytes
    for _, size, entry in entries:
        if excess <= 0:
            break
        shutil.rmtree(entry, ignore_errors=True)
        excess -= size


def _scan_entries(parts: Iterable[Path]) -> Iterator[tuple[float, int, Path]]:
    for entry in (entry for part in parts for entry in part.glob("[!.]*")):
        with suppress(OSError):  # Another process may be removing it.
            yield entry.stat().st_mtime, _measure_entry(entry), entry


def _compute_manifest(entry: Path) -> bytes:
    files = [file for file in entry.iterdir() if file.name != _MANIFEST]
    return json.dumps({f.name: _compute_checksum(f) for f in files}, sort_keys=True).encode()


def _compute_checksum(path: Path) -> list[int]:
    """For a large file, it covers both ends, and the modification time stands for the rest."""
    with path.open("rb") as file:
        status = os.fstat(file.fileno())
        checksum = [status.st_size, zlib.crc32(file.read(min(status.st_size, _CHECKED_BYTES)))]
        if status.st_size > _CHECKED_BYTES:
            file.seek(-_CHECKED_BYTES, os.SEEK_END)
            checksum += [zlib.crc32(file.read()), status.st_mtime_ns]
    return checksum


def _measure_entry(entry: Path) -> int:
    with os.scandir(entry) as files:
        block_count = 1 + sum(-(-file.stat().st_size // _BLOCK_BYTES) for file in files)
    return block_count * _BLOCK_BYTES
