"""What a cached call depends on besides its code and arguments: files and the environment."""

# pathlib is several times slower, and would read "" as the directory ".".
# ruff: noqa: PTH100, PTH110, PTH111, PTH112, PTH113, PTH118, PTH120, PTH207, PTH208

import glob
import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from typing import Any

from thinkgraph.engine.cache.files import is_file_unchanged, read_file_state
from thinkgraph.engine.cache.fingerprint import Fingerprint
from thinkgraph.engine.cache.fingerprint.libraries import is_installed
from thinkgraph.engine.cache.store import get_cache_directory

type States = dict[tuple[str, str], Any]
"""By kind and name. The kinds are the constants below, and appear in the reason for a miss."""

FILE, PATH_TYPE, DIRECTORY, PATTERN = "the file", "the path", "the directory", "the pattern"
VARIABLE, ENVIRONMENT = "the environment variable", "the environment"
MAX_DIRECTORY_FILES = 100_000
_MIN_SAMPLED_STRINGS = 1000
_MAX_PATH_LENGTH = 4096
_PATTERN = re.compile(r"^[^\n]*(?:/\*+|[*?\]][^\s*]*\.\w+|/[^\s/]*\*[^\s/]*)$")
_FILE_NAME = re.compile(r"^[^\n]*\.[A-Za-z]\w{0,9}$")
_QUOTED = re.compile(r"""['"]([^'"\n]+)""")
_EXTENSION = re.compile(r"^(\.\w+)['\"]")
_ATTACH_STATEMENT = re.compile(r"(?i)\s*attach\s+(database\b|['?:])")
_SYSTEM_DIRECTORIES = ("/proc/", "/sys/", "/dev/")


def read_state(kind: str, name: str) -> Any:
    """Return the present state of a dependency. The environment's values are hashed."""
    if kind == FILE:
        return read_file_state(name)
    if kind == PATH_TYPE:
        return os.path.exists(name), os.path.isdir(name)
    if kind == PATTERN:
        return sorted(glob.glob(name, recursive=True))
    if kind == DIRECTORY:
        try:
            return sorted(set(os.listdir(name)) - {"__pycache__", get_cache_directory().name})
        except OSError:
            return None
    value = os.environ.get(name) if kind == VARIABLE else sorted(os.environ.items())
    return hashlib.sha256(ascii(value).encode()).digest()


def find_change(states: States) -> str | None:
    """Return which of `states` has changed, as the reason for a miss, or None."""
    for (kind, name), state in states.items():
        if not (
            is_file_unchanged(name, state) if kind == FILE else read_state(kind, name) == state
        ):
            return f"{kind} {name} changed" if name else f"{kind} changed"
    return None


def is_data_path(path: str) -> bool:
    """Return whether `path` is outside the system, the installed libraries and the cache."""
    path = os.path.abspath(path) + os.sep
    excluded = (*_SYSTEM_DIRECTORIES, f"{get_cache_directory()}{os.sep}")
    return not (path.startswith(excluded) or is_installed(path))


def _may_be_path(text: object) -> bool:
    is_short = isinstance(text, str) and len(text) < _MAX_PATH_LENGTH
    return is_short and "\0" not in str(text) and bool(str(text).strip("/\\."))


class Dependencies:
    """What a call was seen to do, and what it may have read unseen. It can be pickled.

    Attributes:
        observed: What it certainly read, in the state before the first read.
        named: Files that it named, which native code may have read, in the state at that time.
        directories: Named directories, each with whether native code certainly received it.
        written: Absolute paths, each with whether it is an output rather than an appended log.
        temporary: The temporary directories that it created, which hold no input.
        has_opaque_call: It called native code with arguments that could not be seen.
        refusal: Why the result must not be stored. If it is empty, there is no warning.
    """

    def __init__(self) -> None:
        self.observed: States = {}
        self.named: States = {}
        self.directories: dict[str, bool] = {}
        self.written: dict[str, bool] = {}
        self.temporary: set[str] = set()
        self.has_opaque_call = False
        self.refusal: str | None = None

    def merge(self, other: Dependencies) -> None:
        """Add what was recorded elsewhere. The first state of each dependency counts."""
        for target, source in ((self.observed, other.observed), (self.named, other.named)):
            for key, state in source.copy().items():
                target.setdefault(key, state)
        self.directories.update(other.directories)
        self.written.update(other.written)
        self.temporary |= other.temporary
        self.has_opaque_call |= other.has_opaque_call
        self.refusal = other.refusal if self.refusal is None else self.refusal

    def observe(self, kind: str, name: str) -> None:
        if (kind, name) in self.observed:
            return
        if kind in (VARIABLE, ENVIRONMENT) or (
            os.path.abspath(name) not in self.written and is_data_path(name)
        ):
            self.observed[kind, name] = read_state(kind, name)

    def add_written(self, path: str, is_output: bool = True) -> None:
        if is_data_path(path):
            path = os.path.abspath(path)
            self.written[path] = is_output or self.written.get(path, False)

    def refuse(self, reason: str) -> None:
        self.refusal = self.refusal or reason

    def add_temporary(self, directory: str) -> None:
        self.temporary.add(directory)

    def add_name(self, text: str, is_certain: bool) -> None:
        """Add the file, directory or pattern that `text` may name.

        `is_certain` means that it was passed as a path, so that it counts even if it is absent.
        """
        if not _may_be_path(text):
            return
        path = os.path.expanduser(text.removeprefix("file://")) if text[0] in "~f" else text
        if (FILE, path) in self.named or (PATTERN, path) in self.named:
            return
        if os.path.isdir(path):
            if is_data_path(path):
                self.directories[path] = is_certain or self.directories.get(path, False)
        elif os.path.isfile(path) or (is_certain and not _PATTERN.match(path)):
            if is_data_path(path) and (os.path.exists(path) or _FILE_NAME.match(path)):
                self.named[FILE, path] = read_state(FILE, path)
        elif (_PATTERN.match(path) and not path.startswith(("/*", "**"))) or is_certain:
            self._add_pattern(self.named, path)
        if "'" in text or '"' in text:  # Such as SQL.
            for quoted in _QUOTED.findall(text):
                self.add_name(quoted, is_certain)

    def add_fingerprint(self, fingerprint: Fingerprint) -> None:
        """Add the paths among the strings of a call's code or arguments."""
        for group in fingerprint.strings:
            sample: Any = group
            if len(group) >= _MIN_SAMPLED_STRINGS:
                sample = filter(_may_be_path, sample[:: len(group) // 10])
                if not any(map(os.path.exists, sample)):
                    continue
            for text in filter(_may_be_path, set(group)):
                self.add_name(str(text), False)
        for text in set(fingerprint.literals):
            # In code, a bare word is more often a key than the directory of that name.
            if "/" in text or "\\" in text or not (_may_be_path(text) and os.path.isdir(text)):
                self.add_name(text, False)

    def declare(self, path: str) -> None:
        """Add a file, directory or pattern that the call certainly depends on."""
        path = os.path.expanduser(path)
        if os.path.isdir(path):
            self._add_tree(self.observed, path)
        elif not os.path.exists(path) and any(character in path for character in "*?["):
            self._add_pattern(self.observed, path)
        else:
            for kind in (PATH_TYPE, FILE):
                self.observed.setdefault((kind, path), read_state(kind, path))

    def finalize(self, literals: Iterable[str], start_time_ns: int) -> States:
        """After the call, return the states that a later hit must find. This may set `refusal`."""
        written = self.written.copy()
        states = {
            k: v for k, v in self.named.copy().items() if os.path.abspath(k[1]) not in written
        }
        accessed = [
            os.path.abspath(name) for kind, name in [*self.observed, *states] if kind == FILE
        ]
        candidates = self.directories.copy()
        unseen: States = {}
        literals = set(literals)
        # SQLite opens an attached database without an audit event.
        self.has_opaque_call |= any(map(_ATTACH_STATEMENT.match, literals))
        for literal in literals if self.has_opaque_call else ():
            # Native code may have received a path that was built from this fragment.
            for fragment in (literal, *_QUOTED.findall(literal)):
                for path in (fragment, os.path.dirname(fragment)):
                    if _may_be_path(path) and os.path.isdir(path) and is_data_path(path):
                        candidates[path] = True
            if extension := _EXTENSION.match(literal):
                self._add_pattern(unseen, f"*{extension[1]}")
        for directory, is_certain in candidates.items():
            # If the call was seen to use files in the directory, it depends on only those.
            prefix = os.path.abspath(directory) + os.sep
            is_explained = any(path.startswith(prefix) for path in (*accessed, *written))
            if is_certain or self.has_opaque_call or not is_explained:
                self._add_tree(unseen, directory)
        for (kind, name), state in unseen.items():
            if os.path.abspath(name) not in written and (kind, name) not in states:
                states[kind, name] = state
                if kind == FILE and state and state[0][0][-1] > start_time_ns:
                    self.refuse("")  # It changed during the call.
        states |= self.observed
        if temporary := tuple(self.temporary):
            states = {
                key: state for key, state in states.items() if not key[1].startswith(temporary)
            }
        for path, is_output in written.items():
            if is_output and (state := read_state(FILE, path)) is not None:
                states.setdefault((FILE, path), state)
        return states

    def _add_pattern(self, states: States, pattern: str) -> None:
        matches: Any = states.setdefault((PATTERN, pattern), read_state(PATTERN, pattern))
        for path in matches:
            if os.path.isdir(path):
                self._add_tree(states, path)
            else:
                states.setdefault((FILE, path), read_state(FILE, path))

    def _add_tree(self, states: States, directory: str) -> None:
        for count, (kind, path) in enumerate(_walk_directory(directory)):
            if count >= MAX_DIRECTORY_FILES:
                self.refusal = f"{directory} holds more than {MAX_DIRECTORY_FILES:,} files"
                return
            if (kind, path) not in states:
                states[kind, path] = read_state(kind, path)


def _walk_directory(directory: str) -> Iterator[tuple[str, str]]:
    for parent, names, files in os.walk(directory):
        names[:] = [n for n in names if _is_visible(n) and is_data_path(os.path.join(parent, n))]
        yield DIRECTORY, parent
        yield from ((FILE, os.path.join(parent, name)) for name in files if _is_visible(name))


def _is_visible(name: str) -> bool:
    """SQLite's "-shm" file holds no data, and each reader of its database changes it."""
    return not (name.startswith(".") or name.endswith("-shm") or name == "__pycache__")
