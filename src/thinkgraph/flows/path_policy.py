"""The rules for which files a flow may read and write."""

# Unlike those of Path, the functions of os.path never raise on a symlink loop or an overlong name.
# ruff: noqa: PTH110, PTH111, PTH112

import os
from dataclasses import dataclass
from pathlib import Path

from thinkgraph.blocks.errors import BlockError
from thinkgraph.flows.format import FLOW_SUFFIX

_CODE_SUFFIXES = (
    *(".py", ".pyc", ".pyd", ".pyi", ".pyw", ".pth", ".ipynb", ".so", ".dll", ".dylib", ".exe"),
    *(".sh", ".bat", ".cmd", ".ps1", ".js", ".mjs", ".ts", ".toml", "makefile"),
)


@dataclass(frozen=True)
class PathPolicy:
    """Resolves and validates a flow's paths.

    Args:
        directory: The base of relative paths, and the only directory that a flow may write in.
        flow_file: The flow's own file, which is protected whatever its name.
        confined: Restrict reading to `directory` too.
        overridden: The (node, param) pairs that the user set for this run. The flow may be
            untrusted, but these may point anywhere.
    """

    directory: Path
    flow_file: Path | None = None
    confined: bool = False
    overridden: frozenset[tuple[str, str]] = frozenset()

    def resolve_read_path(self, node: str, param: str, text: str) -> Path:
        """Return the file to read for `text`, the value of `node`'s `param`. It may not exist.

        Raises:
            BlockError: The path is not allowed, or an override names two different files.
        """
        if self.confined:
            return self.resolve_inside(text)
        path = _resolve_path(self.directory, text)
        if (node, param) not in self.overridden:
            return path
        cwd_path = _resolve_path(Path.cwd(), text)
        if cwd_path != path and os.path.exists(cwd_path) and os.path.exists(path):
            raise BlockError(f'"{text}" could be {path} or {cwd_path}. Give the absolute path.')
        return cwd_path if os.path.exists(cwd_path) else path

    def resolve_write_path(self, node: str, param: str, text: str) -> Path:
        """Return the file to write for `text`, the value of `node`'s `param`.

        Raises:
            BlockError: The path is not allowed.
        """
        is_trusted = (node, param) in self.overridden
        path = _resolve_path(self.directory, text) if is_trusted else self.resolve_inside(text)
        check_writable(path, self.flow_file)
        return path

    def resolve_inside(self, text: str) -> Path:
        """Return the path `text` with its symbolic links resolved.

        Raises:
            BlockError: It is outside `directory`, or has a hidden component such as `.git`.
        """
        directory, path = self.directory.resolve(), _resolve_path(self.directory, text)
        if not path.is_relative_to(directory):
            hint = "" if self.confined else " To write there, give the path with --set."
            raise BlockError(f'"{text}" is outside the flow\'s directory.{hint}')
        if any(part.startswith(".") for part in path.relative_to(directory).parts):
            raise BlockError(f'"{text}" is a hidden file or is in a hidden directory.')
        return path


def check_writable(path: Path, flow_file: Path | None) -> None:
    """Check that a run may write `path`.

    Raises:
        BlockError: `path` is `flow_file`, another flow, code or a directory.
    """
    # Windows drops trailing dots and spaces.
    name = path.name.lower().rstrip(". ")
    if name.endswith(FLOW_SUFFIX) or (
        flow_file and get_file_identity(path) == get_file_identity(flow_file)
    ):
        raise BlockError(f'"{path.name}" is a flow, which a run may not overwrite.')
    if is_code(name):
        raise BlockError(f'"{path.name}" is named like code, which a run may not write.')
    if os.path.isdir(path):
        raise BlockError(f'"{path.name}" is a directory. Name a file in it.')


def is_code(name: str) -> bool:
    """Return whether the file name `name` is that of a program, script or build file."""
    return name.lower().endswith(_CODE_SUFFIXES)


def get_file_identity(path: Path) -> object:
    """Return a key that is equal for two paths of one file, on case-insensitive systems too."""
    try:
        status = path.stat()
    except OSError:
        return os.path.normcase(path)
    return status.st_dev, status.st_ino


def _resolve_path(directory: Path, text: str) -> Path:
    return Path(os.path.realpath(directory / os.path.expanduser(text)))
