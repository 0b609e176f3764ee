"""The studio's workspace directory: its flows and its data files."""

import filecmp
import os
import re
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import count, islice
from pathlib import Path
from typing import Any

from starlette.exceptions import HTTPException

from thinkgraph.blocks.errors import BlockError
from thinkgraph.flows.format import (
    FLOW_SUFFIX,
    MAX_FLOW_BYTES,
    Flow,
    FlowError,
    get_identity,
    parse_flow,
    read_flow,
    read_flow_bytes,
    serialize_flow,
)
from thinkgraph.flows.path_policy import PathPolicy, get_file_identity, is_code
from thinkgraph.flows.trash import reserve_trash_path
from thinkgraph.server.studio.locator import FlowTracker, Locator, compute_revision
from thinkgraph.table_io.atomic import replace_atomically
from thinkgraph.table_io.errors import TableError
from thinkgraph.table_io.source import open_source
from thinkgraph.table_io.workbook import list_sheet_names

UPLOAD_LIMIT = 4 * 2**30
MAX_LISTED_ENTRIES = 5000
_MAX_NAME_BYTES = 200
# What Windows forbids is refused everywhere, so that a workspace can move between systems.
_INVALID_NAME = re.compile(
    r'[\0-\x1f/\\:*?"<>|]|^[.~]|[. ]$|^(con|prn|aux|nul|com\d|lpt\d)(\.|$)', re.I
)
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_SKIPPED_DIRECTORIES = {"node_modules", "__pycache__", "venv", "site-packages"}


class Workspace:
    """Accesses nothing outside `directory`, and overwrites only a revision that the caller has.

    Methods raise `HTTPException`: 404 for an absent flow, 409 for a conflict, 413 for a flow that
    is too large, and 422 for an invalid name.
    """

    def __init__(self, directory: Path) -> None:
        self.directory = directory.resolve()
        self.path_policy = PathPolicy(self.directory, confined=True)
        self._write_lock = threading.Lock()
        self._tracker = FlowTracker()

    def list_flows(self) -> list[dict[str, Any]]:
        """Return each flow's name, title and modification time, newest first."""
        flows = []
        for name, stat_result in self.stat_flows().items():
            title = None
            with suppress(FlowError):
                title = read_flow(self.directory / name).get("title")
            title = title or name.removesuffix(FLOW_SUFFIX)
            flows.append({"name": name, "title": title, "modified": stat_result.st_mtime})
        return sorted(flows, key=lambda flow: -flow["modified"])

    def stat_flows(self) -> dict[str, os.stat_result]:
        """Return the `stat` of each flow file, by name."""
        entries = (
            entry
            for entry in self._list_entries(self.directory)
            if entry.name.endswith(FLOW_SUFFIX)
        )
        return dict(self._stat_entries(entries))

    def stat_data_files(self) -> dict[str, os.stat_result]:
        """Return the `stat` of each data file by relative path, in breadth-first order."""
        entries = islice(self._walk(), MAX_LISTED_ENTRIES)
        data = (e for e in entries if not e.name.endswith(FLOW_SUFFIX) and not is_code(e.name))
        return dict(self._stat_entries(data))

    def read(self, name: str, locator: Locator | None = None) -> dict[str, Any]:
        """Return a flow and its version. An invalid flow raises `FlowError`.

        Args:
            name: The flow's file.
            locator: If given, the flow is found even if it was moved or trashed since.
        """
        with self._write_lock:
            path = self._require_flow(name, locator)
            content = read_flow_bytes(path)
            flow = parse_flow(content, name)
            current = Locator.from_content(path, content, get_identity(flow))
        return {"flow": flow, **self._describe_version(name, path, current)}

    def save(
        self, name: str, flow: Flow, revision: str | None, locator: Locator | None = None
    ) -> dict[str, Any]:
        """Write `flow` over `revision`, or as a new file if that is None. Return its version.

        `name` and `locator` are as for `read`.
        """
        content = serialize_flow(flow).encode()
        if len(content) > MAX_FLOW_BYTES:
            raise HTTPException(413, f"A flow may be at most {MAX_FLOW_BYTES // 2**20} MiB.")
        with self._write_lock:
            if (path := self._find_flow(name, locator)) is None:
                raise HTTPException(409, f"{name} was deleted or replaced since it was opened.")
            if path.exists() and revision is None:
                raise HTTPException(409, f"There is already a flow named {name}.")
            old = Locator.from_content(path, read_flow_bytes(path), "") if path.exists() else None
            # The same content means that this save was sent twice, as after a lost response.
            if old and old.revision not in (revision, compute_revision(content)):
                raise HTTPException(409, f"{name} was changed elsewhere since it was opened.")
            with replace_atomically(path) as temporary_file:
                temporary_file.write_bytes(content)
            new = Locator.from_content(path, content, get_identity(flow))
            if old:
                self._tracker.record_save(old, new)
        return self._describe_version(name, path, new)

    def rename(self, name: str, to: str, locator: Locator | None = None) -> None:
        """Rename a flow to `to`, which must not be in use. The others are as for `read`."""
        self._get_flow_path(to)
        with self._write_lock:
            path, target = self._require_flow(name, locator), self.directory / to
            if target.exists() and get_file_identity(target) != get_file_identity(path):
                raise HTTPException(409, f"There is already a flow named {to}.")
            # If `name` is a symbolic link, the link is renamed.
            (self.directory / name if path == self._get_flow_path(name) else path).rename(target)

    def move_to_trash(self, name: str) -> None:
        """Move the flow `name` to .trash/, under a numbered name if its own is in use there."""
        with self._write_lock:
            self._require_flow(name)
            (self.directory / name).replace(reserve_trash_path(self.directory, name))

    def list_sheets(self, path: str) -> list[str]:
        """Return the names of a workbook's visible sheets, or none if it cannot be opened."""
        file = self.path_policy.resolve_inside(path)
        if file.suffix.lower() in _WORKBOOK_SUFFIXES and file.is_file():
            # The node that reads the file reports why it cannot be opened.
            with suppress(TableError, OSError):
                return list_sheet_names(open_source(file))
        return []

    def check_upload_name(self, name: str) -> None:
        """Reject `name` if it is invalid, or names a flow or code."""
        _check_name(name)
        if name.lower().endswith(FLOW_SUFFIX) or is_code(name):
            raise HTTPException(422, f"{name} is a flow or code. Only data files can be uploaded.")

    def store_upload(self, upload: Path, name: str) -> str:
        """Move `upload` to `name`, numbered if that file has other content. Return the name."""
        with self._write_lock:
            for path in _generate_numbered_paths(self.directory, name):
                if not os.path.lexists(path):
                    upload.rename(path)
                    break
                if not path.is_symlink() and filecmp.cmp(path, upload, shallow=False):
                    break
        return path.name

    def _get_flow_path(self, name: str) -> Path:
        _check_name(name)
        if not name.endswith(FLOW_SUFFIX):
            raise HTTPException(422, f"A flow's name must end in {FLOW_SUFFIX}.")
        return self.path_policy.resolve_inside(name)

    def _find_flow(self, name: str, locator: Locator | None) -> Path | None:
        path = self._get_flow_path(name)
        return self._tracker.find_flow(locator, path, self._list_flow_paths()) if locator else path

    def _require_flow(self, name: str, locator: Locator | None = None) -> Path:
        if (path := self._find_flow(name, locator)) is None or not path.is_file():
            raise HTTPException(404, f"There is no flow named {name}.")
        return path

    def _list_flow_paths(self) -> Iterator[Path]:
        """The regular flow files of the workspace and of its trash."""
        trash = self.directory / ".trash"
        for directory in [self.directory] if trash.is_symlink() else [self.directory, trash]:
            for entry in self._list_entries(directory):
                if entry.name.endswith(FLOW_SUFFIX) and entry.is_file(follow_symlinks=False):
                    yield Path(entry.path)

    def _describe_version(self, name: str, path: Path, locator: Locator) -> dict[str, Any]:
        has_moved = path != self._get_flow_path(name)
        return {
            "name": path.name if has_moved else name,
            "trashed": has_moved and path.parent != self.directory,
            "revision": locator.revision,
            "locator": str(locator),
        }

    def _walk(self) -> Iterator[os.DirEntry[str]]:
        directories: deque[str | Path] = deque([self.directory])
        while directories:
            for entry in self._list_entries(directories.popleft()):
                if entry.is_dir(follow_symlinks=False) and entry.name not in _SKIPPED_DIRECTORIES:
                    directories.append(entry.path)
                yield entry

    def _list_entries(self, directory: str | Path) -> list[os.DirEntry[str]]:
        with suppress(OSError), os.scandir(directory) as entries:
            # A name that is not valid text cannot be sent as JSON.
            visible = (
                e for e in entries if not e.name.startswith(".") and _is_valid_unicode(e.name)
            )
            return sorted(visible, key=lambda entry: entry.name.casefold())
        return []

    def _stat_entries(
        self, entries: Iterator[os.DirEntry[str]]
    ) -> Iterator[tuple[str, os.stat_result]]:
        for entry in entries:
            with suppress(OSError, BlockError):
                if entry.is_file() and (
                    not entry.is_symlink() or self.path_policy.resolve_inside(entry.path)
                ):
                    yield Path(entry.path).relative_to(self.directory).as_posix(), entry.stat()


def _check_name(name: str) -> None:
    if not _is_valid_unicode(name) or not 0 < len(name.encode()) <= _MAX_NAME_BYTES:
        raise HTTPException(422, f"A file's name must be text of 1 to {_MAX_NAME_BYTES} bytes.")
    if match := _INVALID_NAME.search(name):
        raise HTTPException(422, f"A file's name cannot have {match[0]!r} where {name!r} has it.")


def _is_valid_unicode(name: str) -> bool:
    return not re.search("[\ud800-\udfff]", name)


def _generate_numbered_paths(directory: Path, name: str) -> Iterator[Path]:
    suffix = Path(name).suffix
    yield directory / name
    yield from (
        directory / f"{name.removesuffix(suffix)} ({number}){suffix}" for number in count(2)
    )
