"""Keep in `.trash/` any file that a flow replaces, unless a flow wrote its present content."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from thinkgraph.blocks.context import note
from thinkgraph.blocks.errors import BlockError
from thinkgraph.engine.cache.store import get_cache_directory
from thinkgraph.flows.format import FLOW_SUFFIX
from thinkgraph.flows.keys import hash_file


def reserve_trash_path(directory: Path, name: str) -> Path:
    """Create an empty file in `directory/.trash`, for the caller to replace.

    Args:
        directory: The parent of the trash, which is created if necessary.
        name: The file's name. It gets a number if the trash has that name already.

    Returns:
        The new file's path.

    Raises:
        BlockError: `.trash` is not a real directory. A symbolic link could point anywhere.
        OSError: The directory cannot be written.
    """
    trash = directory / ".trash"
    if trash.is_symlink() or trash.is_file():
        raise BlockError(f'cannot keep "{name}": {trash} is a link or a file. Remove it first.')
    trash.mkdir(exist_ok=True)
    suffix = FLOW_SUFFIX if name.endswith(FLOW_SUFFIX) else Path(name).suffix
    path, numbers = trash / name, count(2)
    while True:
        try:
            path.touch(0o600, exist_ok=False)
            return path
        except FileExistsError:
            path = trash / f"{name.removesuffix(suffix)} ({next(numbers)}){suffix}"


@contextmanager
def back_up_unless_generated(path: Path, flow_directory: Path) -> Iterator[None]:
    """Guard a body that writes `path`: if it changes a user's file, the trash has the original.

    The file is copied, not renamed, so it stays in place if the write fails or is killed, and
    a block can still append to it.

    Args:
        path: The file to be written, which need not exist.
        flow_directory: Holds the trash for every file inside it. Any other file's is beside it.

    Raises:
        BlockError: As for `reserve_trash_path`.
        OSError: The copy cannot be made. The body does not run.
    """
    old_digest, record = _compute_digest(path), _get_record_path(path)
    backup = None
    try:
        if old_digest and old_digest != _read_record(record):
            directory = flow_directory if path.is_relative_to(flow_directory) else path.parent
            backup = reserve_trash_path(directory, path.name)
            shutil.copy2(path, backup)
        yield
    finally:
        new_digest = _compute_digest(path)
        if backup and new_digest == old_digest:
            backup.unlink()
        elif backup:
            note(
                f'No flow wrote the previous "{path.name}", so it was moved to '
                f'"{os.path.relpath(backup, backup.parents[1])}".'
            )
        if new_digest and new_digest != old_digest:
            # Without a record, the next run makes a redundant backup, which loses nothing.
            with suppress(OSError):
                record.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                record.write_text(new_digest)


def _compute_digest(path: Path) -> str | None:
    return hash_file(path) if path.is_file() else None


def _get_record_path(path: Path) -> Path:
    """The file with the digest of what a flow last wrote to `path`.

    It is in the user's cache, where the author of a downloaded flow cannot forge it.
    """
    return get_cache_directory() / "written" / hashlib.sha256(os.fsencode(path)).hexdigest()


def _read_record(record: Path) -> str | None:
    with suppress(OSError, ValueError):
        return record.read_text()
    return None
