"""Observes what the code of a cached node reads and writes.

Three sources report to the trackers of the running call:

- An audit hook sees the files that Python opens and lists, and new processes.
- `sys.monitoring` sees the paths that are passed to libraries, whose native code opens them unseen.
- A subclass of `os.environ`'s class sees the variables that are read.

The last two are removed when no cached node is running. An audit hook cannot be removed, so it is
installed at the first miss, and returns at once outside a cached node.
"""

import os
import re
import sys
import threading
from collections.abc import Callable, Sequence
from collections.abc import Set as AbstractSet
from contextlib import suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path, PurePath
from types import BuiltinFunctionType, CodeType, FrameType, FunctionType, MethodType
from typing import Any, Self

from thinkgraph.engine.cache import dependencies as kinds
from thinkgraph.engine.cache import memoization
from thinkgraph.engine.cache.dependencies import Dependencies
from thinkgraph.engine.cache.fingerprint.libraries import is_installed, is_third_party
from thinkgraph.engine.scope import NO_SCOPE, SCOPE, TRACKERS
from thinkgraph.engine.threads import is_main_thread, register_fork_handler

_FILE_EVENTS = {
    "open",
    "os.listdir",
    "os.scandir",
    "os.rename",
    "sqlite3.connect",
    "tempfile.mkdtemp",
}
_PROCESS_EVENTS = {"subprocess.Popen", "os.system", "os.fork", "os.posix_spawn", "os.spawn"}
_AUDITED_EVENTS = frozenset({*_FILE_EVENTS, *_PROCESS_EVENTS, "_posixsubprocess.fork_exec"})
_PATH_PARAMETER = re.compile(
    r"path|file|source|fname|dir$|directory|folder|database|query|sql|^(src|uri|url|io|f|fp|where)$"
)
_WRITER_NAME = re.compile(r"_?(write|save|sink|dump|export|to_|imwrite)")
_TYPE_TESTS = {
    "exists",
    "lexists",
    "isfile",
    "isdir",
    "_path_exists",
    "_path_isfile",
    "_path_isdir",
}
_STATUS_READERS = {"stat", "lstat", "access", "getsize", "getmtime", "getctime", "__fspath__"}
_NUMERIC_PACKAGES = {"numpy", "scipy", "numba", "thinkgraph"}
_PACKAGE_DIRECTORY = str(Path(__file__).parents[2]) + os.sep
_FREE_TOOL_IDS = (4, 3)
_MEMOIZED_TYPE = type(cache(int))
# Functions of the standard library that keep what they read from a file, by module and name.
_MEMOIZING_FUNCTIONS = {("linecache", "getlines"), ("gettext", "translation"), ("filecmp", "cmp")}
_MEMOIZING_NAMES = {name for _, name in _MEMOIZING_FUNCTIONS}
_MEMOIZED_READ = "it calls {}, which may return what it read from a file earlier"
_DESCRIPTOR_DIRECTORY = "/dev/fd/"

_IS_PAUSED: ContextVar[bool] = ContextVar("thinkgraph_tracking_paused", default=False)


class DependencyTracker:
    """Collects the `dependencies` of one cached call, in each context in which it is entered."""

    def __init__(self) -> None:
        self.dependencies = Dependencies()
        self.initial_hit_counts: dict[memoization.MemoizedReads, int | None] = {}
        self._instance_ids: list[AbstractSet[int]] = []

    def __enter__(self) -> Self:
        _HOOKS.add(self)
        TRACKERS.set((*TRACKERS.get(), self))
        return self

    def __exit__(self, *_: object) -> None:
        TRACKERS.set(TRACKERS.get()[:-1])
        _HOOKS.remove(self)
        for instance_ids in self._instance_ids:
            for record in memoization.find_instance_records(instance_ids):
                record.add_to(self.dependencies)
        for record, hit_count in self.initial_hit_counts.copy().items():
            record.add_to(self.dependencies, hit_count)

    def track_instances(self, instance_ids: AbstractSet[int]) -> None:
        self._instance_ids.append(instance_ids)

    def track_path(self, path: str) -> None:
        with pause_tracking():
            self.dependencies.declare(path)

    def merge(self, dependencies: Dependencies) -> None:
        self.dependencies.merge(dependencies)

    def refuse(self, reason: str) -> None:
        self.dependencies.refuse(reason)


class pause_tracking:  # noqa: N801 (used as a function)
    """Hides the cache's own reads from the enclosing cached calls."""

    def __enter__(self) -> None:
        self._token = _IS_PAUSED.set(True)

    def __exit__(self, *_: object) -> None:
        _IS_PAUSED.reset(self._token)


def _get_trackers() -> Sequence[Any]:
    """A thread that a node started has no context, so its reads count for every running call."""
    if _IS_PAUSED.get():
        return ()
    if trackers := TRACKERS.get():
        return trackers
    if SCOPE.get() is not NO_SCOPE or is_main_thread():
        return ()
    return (
        () if threading.current_thread().name.startswith("thinkgraph") else _HOOKS.trackers.copy()
    )


def _notify_trackers(method: Callable[..., object], *args: Any) -> None:
    if trackers := _get_trackers():
        with pause_tracking():
            for recorder in (*trackers, *memoization.find_active_records()):
                method(recorder.dependencies, *args)


def _use_memoized_reads(record: memoization.MemoizedReads) -> bool:
    """Add `record` to the running calls, and return whether there are any."""
    for tracker in (trackers := _get_trackers()):
        tracker.initial_hit_counts.setdefault(record, record.get_hit_count())
    return bool(trackers)


def _record_write(path: str, is_output: bool = True) -> None:
    if TRACKERS.get():
        _notify_trackers(Dependencies.add_written, path, is_output)
    elif is_output:  # The thread may be unrelated, so its write must not hide a read.
        _notify_trackers(Dependencies.add_name, path, True)


def _is_user_code(filename: str) -> bool:
    return not (is_installed(filename) or filename.startswith(("<frozen", _PACKAGE_DIRECTORY)))


def _handle_audit_event(event: str, details: tuple[Any, ...]) -> None:
    if not _HOOKS.trackers or event not in _AUDITED_EVENTS or not _get_trackers():
        return
    frame: FrameType | None = sys._getframe(1)
    if event not in _FILE_EVENTS:
        while frame and not (
            is_third_party(name := frame.f_code.co_filename) or _is_user_code(name)
        ):
            frame = frame.f_back
        # A library may start a process to inspect the machine.
        if frame and _is_user_code(frame.f_code.co_filename):
            for tracker in TRACKERS.get():
                tracker.refuse("it starts a process, whose reads cannot be observed")
        return
    target = details[1] if event == "os.rename" else details[0] or "."
    if frame and frame.f_code.co_filename.startswith("<frozen importlib"):
        return
    if frame and frame.f_code.co_name.startswith("_rmtree"):  # It lists only what it removes.
        return
    is_write = event == "os.rename" or (event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR))
    if isinstance(target, int):
        if is_write or not (path := _resolve_descriptor(target)):
            return
    else:
        with pause_tracking():
            path = os.fsdecode(target)
        is_os_open = event == "open" and details[1] is None
        if is_os_open or (event == "os.rename" and details[3] >= 0):
            for candidate in _find_dir_fd_paths(path):
                _notify_trackers(Dependencies.observe, kinds.FILE, candidate)
                if is_write:
                    _notify_trackers(Dependencies.refuse, f"it may write {path} through dir_fd")
    if event == "os.rename":
        _record_write(path)
    elif event == "tempfile.mkdtemp":
        _notify_trackers(Dependencies.add_temporary, path)
    elif event == "sqlite3.connect":
        _notify_trackers(
            Dependencies.observe, kinds.FILE, path.removeprefix("file:").partition("?")[0]
        )
    elif event != "open":
        _notify_trackers(Dependencies.observe, kinds.DIRECTORY, path)
    else:
        flags = details[2]
        if not flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL):
            _notify_trackers(Dependencies.observe, kinds.FILE, path)
        if is_write:
            _record_write(path, not flags & os.O_APPEND)


def _resolve_descriptor(descriptor: int | str) -> str | None:
    """Return the path of an open file or directory, if the system reports it, as Linux does."""
    link = f"{_DESCRIPTOR_DIRECTORY}{descriptor}"
    with pause_tracking(), suppress(OSError):
        return path if os.path.isabs(path := os.readlink(link)) else None  # noqa: PTH115, PTH117
    if os.path.isdir(link):  # noqa: PTH112
        _notify_trackers(Dependencies.refuse, "it may read files through a directory descriptor")
    return None


def _find_dir_fd_paths(path: str) -> list[str]:
    """Return a relative `path` under each open directory, since no hook reports `dir_fd`."""
    descriptors = []
    with pause_tracking(), suppress(OSError):
        if not Path(path).is_absolute():
            descriptors = [e.name for e in Path(_DESCRIPTOR_DIRECTORY).iterdir() if e.is_dir()]
    return [f"{parent}/{path}" for parent in map(_resolve_descriptor, descriptors) if parent]


@cache
def _get_path_parameters(code: CodeType) -> tuple[str, ...]:
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    if is_third_party(code.co_filename) or code.co_filename.startswith(_PACKAGE_DIRECTORY):
        return tuple(filter(_PATH_PARAMETER.search, names))
    return names[:1] if code.co_name in _TYPE_TESTS or code.co_name in _STATUS_READERS else ()


def _handle_function_start(code: CodeType, offset: int) -> object:
    """Inspect the arguments of library functions that take a path. Disable the event elsewhere."""
    if _is_user_code(code.co_filename):
        _HOOKS.monitor_calls(code)
        if (record := memoization.find_record(code)) is None:
            return sys.monitoring.DISABLE
        record.execution_count += _use_memoized_reads(record)
        return None
    if code.co_name in _MEMOIZING_NAMES and _check_memoizing_function(sys._getframe(1)):
        return None
    is_engine_code = code.co_filename.startswith(memoization.ENGINE_DIRECTORY)
    if is_engine_code or not (names := _get_path_parameters(code)):
        return sys.monitoring.DISABLE
    if _get_trackers():
        frame = sys._getframe(1)
        # `os.makedirs` tests for the directories that it then creates.
        if frame.f_back is None or frame.f_back.f_code.co_name != "makedirs":
            for name in names:
                _record_argument(code.co_name, frame.f_locals.get(name))
    return None


def _check_memoizing_function(frame: FrameType) -> bool:
    """Return whether `frame` runs such a function. If the node's own code calls it, refuse."""
    module, name = frame.f_globals.get("__name__"), frame.f_code.co_name
    if (module, name) not in _MEMOIZING_FUNCTIONS:
        return False
    while frame.f_back and frame.f_globals.get("__name__") in (module, "inspect"):
        frame = frame.f_back
    caller = frame.f_code.co_filename
    if _is_user_code(caller) or caller.startswith(memoization.ENGINE_DIRECTORY):
        _notify_trackers(Dependencies.refuse, _MEMOIZED_READ.format(f"{module}.{name}"))
    return True


def _handle_call(code: CodeType, offset: int, function: Any, first_argument: Any) -> object:
    """Inspect the first argument of a native function that the user's code calls."""
    kind = type(function)
    if kind is FunctionType or (kind is MethodType and type(function.__func__) is FunctionType):
        return sys.monitoring.DISABLE
    if kind is _MEMOIZED_TYPE:
        return _handle_memoized_call(function)
    if function is os.DirEntry.stat:
        function, kind, first_argument = os.stat, BuiltinFunctionType, first_argument.path
    owner = getattr(function, "__objclass__", None) or function
    package = str(getattr(owner, "__module__", None) or "builtins").partition(".")[0]
    name = str(getattr(function, "__name__", ""))
    if package in sys.stdlib_module_names:
        if kind is not BuiltinFunctionType or not (name in _STATUS_READERS or name in _TYPE_TESTS):
            return sys.monitoring.DISABLE
        if isinstance(first_argument, str | PurePath) and _get_trackers():
            _record_argument(name, _find_dir_fd_paths(str(first_argument)))
    elif not is_third_party(getattr(sys.modules.get(package), "__file__", None) or ""):
        return sys.monitoring.DISABLE
    elif not isinstance(first_argument, str | PurePath):
        # The first argument of a method is the object, and the others are not reported.
        if package not in _NUMERIC_PACKAGES and not isinstance(function, type):
            _HOOKS.note_opaque_call()
        return sys.monitoring.DISABLE
    _record_argument(name, first_argument)
    return None


def _handle_memoized_call(wrapper: Any) -> object:
    code = getattr(wrapper.__wrapped__, "__code__", None)
    if code is None or not _is_user_code(code.co_filename):
        # A library's memoized function that takes a path, or its reader that the user memoized.
        name, module = getattr(wrapper, "__name__", ""), sys.modules.get(wrapper.__module__)
        is_wrapped_by_user = getattr(module, name, None) is not wrapper
        takes_path = code is not None and _get_path_parameters(code)
        if not (takes_path or (is_wrapped_by_user and memoization.READER_NAME.search(name))):
            return sys.monitoring.DISABLE
        _notify_trackers(Dependencies.refuse, _MEMOIZED_READ.format(f"a memoized {name}"))
        return None
    with pause_tracking():
        record = memoization.register_wrapper(wrapper, code)
    if record is None:
        return sys.monitoring.DISABLE
    _use_memoized_reads(record)
    return None


def _record_argument(function_name: str, value: object) -> None:
    for item in value if type(value) in (list, tuple) else (value,):  # type: ignore[attr-defined]
        if not isinstance(item, str | PurePath):
            return
        if "\0" in (path := str(item)):
            continue
        if function_name in _TYPE_TESTS:
            _notify_trackers(Dependencies.observe, kinds.PATH_TYPE, path)
        elif _WRITER_NAME.match(function_name):
            _record_write(path)
        else:
            is_status_read = function_name in _STATUS_READERS
            with pause_tracking():
                if is_status_read and os.path.isdir(path):  # noqa: PTH112
                    continue
            _notify_trackers(Dependencies.add_name, path, True)


class _Environ(type(os.environ)):  # type: ignore[misc]
    """The class of `os.environ` while a cached node runs."""

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str | bytes):
            _notify_trackers(Dependencies.observe, kinds.VARIABLE, os.fsdecode(key))
        return super().__getitem__(key)

    def __iter__(self) -> Any:
        _notify_trackers(Dependencies.observe, kinds.ENVIRONMENT, "")
        return super().__iter__()


class _Hooks:
    """Installs the hooks for as long as `trackers` is not empty."""

    def __init__(self) -> None:
        self.trackers: list[DependencyTracker] = []
        self._lock = threading.Lock()
        self._tool_id: int | None = None
        self._has_audit_hook = self._has_opaque_call = False

    def add(self, tracker: DependencyTracker) -> None:
        with self._lock:
            if not self.trackers:
                self._install()
            self.trackers.append(tracker)
            if self._tool_id is None:
                tracker.refuse("other tools hold the sys.monitoring ids that track its files")

    def remove(self, tracker: DependencyTracker) -> None:
        with self._lock:
            # A call site is reported once, so it counts for all the calls that overlap.
            tracker.dependencies.has_opaque_call |= self._has_opaque_call
            if tracker in self.trackers:
                self.trackers.remove(tracker)
                if not self.trackers:
                    self._uninstall()

    def reset(self) -> None:
        self._lock = threading.Lock()
        if self.trackers:
            self.trackers = []
            self._uninstall()

    def note_opaque_call(self) -> None:
        self._has_opaque_call = True

    def monitor_calls(self, code: CodeType) -> None:
        try:
            sys.monitoring.set_local_events(self._tool_id or 0, code, sys.monitoring.events.CALL)
        except ValueError:  # The hooks have just been removed.
            return

    def _install(self) -> None:
        monitoring, events = sys.monitoring, sys.monitoring.events
        if not self._has_audit_hook:
            self._has_audit_hook = True
            sys.addaudithook(_handle_audit_event)
        self._set_environ_class(_Environ)
        self._has_opaque_call = False
        self._tool_id = next((i for i in _FREE_TOOL_IDS if monitoring.get_tool(i) is None), None)
        if (tool_id := self._tool_id) is not None:
            monitoring.use_tool_id(tool_id, "thinkgraph")
            monitoring.register_callback(tool_id, events.PY_START, _handle_function_start)
            monitoring.register_callback(tool_id, events.CALL, _handle_call)
            monitoring.set_events(tool_id, events.PY_START)
            # `clear_tool_id` leaves an event disabled in code that has not run since.
            monitoring.restart_events()

    def _uninstall(self) -> None:
        self._set_environ_class(_Environ.__base__)
        if self._tool_id is not None:
            sys.monitoring.clear_tool_id(self._tool_id)
            sys.monitoring.free_tool_id(self._tool_id)

    def _set_environ_class(self, cls: Any) -> None:
        for environ in (os.environ, getattr(os, "environb", None)):
            if type(environ) in (_Environ, _Environ.__base__):
                environ.__class__ = cls


_HOOKS = _Hooks()
register_fork_handler(_HOOKS.reset)
