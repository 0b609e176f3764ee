"""Whether a file has changed. Cached nodes and flows both use this check."""

import hashlib
import os
import stat
import time
from contextlib import suppress

from thinkgraph.engine.cache.store import Store

type Signature = tuple[tuple[int, ...], ...]
type FileState = tuple[Signature, str | None]

# File times can be as coarse as 2 seconds, so a newer file may change without showing it.
_SETTLED_NANOSECONDS = 2 * 10**9
_MAX_REHASHED_BYTES = 2**20
_LOG_SUFFIXES = ("-wal", ".wal")  # SQLite and DuckDB keep recent changes beside the database.


def read_file_state(path: str) -> FileState | None:
    """Return evidence of the file's content, or None if `path` is not a readable regular file."""
    with suppress(OSError):
        if signature := _read_signature(path):
            return signature, None if _is_settled(signature) else _hash_file(path)
    return None


def is_file_unchanged(path: str, state: FileState | None) -> bool:
    """Return whether the file is as it was when `read_file_state` returned `state`."""
    try:
        if state is None or state[1] is None:
            return _read_signature(path) == (state and state[0])
        return compute_file_digest(path) == state[1]
    except OSError:
        return state is None


def compute_file_digest(path: str) -> str:
    """Return a hash of the file's content. That of a large file is stored until it changes.

    Raises:
        OSError: `path` is not a readable regular file.
    """
    if (signature := _read_signature(path)) is None:
        raise OSError(0, "it is not a file")
    if signature[0][2] <= _MAX_REHASHED_BYTES or not _is_settled(signature):
        return _hash_file(path)
    store, key = Store("digests"), hashlib.sha256(repr(signature).encode()).hexdigest()
    if entry := store.get(key):
        with suppress(OSError, ValueError):
            return (entry / "sha256").read_text()
    digest = _hash_file(path)
    with suppress(OSError), store.put(key) as entry:
        (entry / "sha256").write_text(digest)
    return digest


def _find_logs(path: str) -> list[str]:
    logs = [path + suffix for suffix in _LOG_SUFFIXES]
    return [log for log in logs if os.access(log, os.F_OK) and os.stat(log).st_size]


def _read_signature(path: str) -> Signature | None:
    if not stat.S_ISREG((status := os.stat(path)).st_mode):
        return None
    statuses = [status, *map(os.stat, _find_logs(path))]
    return tuple((s.st_dev, s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in statuses)


def _is_settled(signature: Signature) -> bool:
    return time.time_ns() - max(max(part[-2:]) for part in signature) > _SETTLED_NANOSECONDS


def _hash_file(path: str) -> str:
    digest = hashlib.sha256()
    for part in (path, *_find_logs(path)):
        with open(part, "rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()
