"""Looks a call up before it runs, and stores its result afterwards."""

import hashlib
import io
import marshal
import pickle
import warnings
from collections.abc import Callable, Generator
from functools import cached_property
from threading import Lock
from time import perf_counter, time_ns
from typing import Any

from thinkgraph.engine.cache.dependencies import Dependencies, States, find_change
from thinkgraph.engine.cache.fingerprint import MARSHAL_VERSION, Fingerprint, FingerprintError
from thinkgraph.engine.cache.results import ResultUnpickler, dump_result, open_entry, write_entry
from thinkgraph.engine.cache.tracking import DependencyTracker, pause_tracking
from thinkgraph.engine.scope import SCOPE, TRACKERS
from thinkgraph.engine.threads import TIMER, register_fork_handler
from thinkgraph.engine.values import ATOMIC_TYPES, SKIPPED, find_iterators, resolve_value

_MIN_FLUSH_SECONDS = 0.5
_FLUSH_FACTOR = 10
_MAX_UNSAVED_BYTES = 2**28
_MUTATED = "its arguments changed while it ran"


class _CallInProgress:
    """A call that identical calls wait for. A driver yields it to suspend its node."""

    def __init__(self) -> None:
        self._callbacks: list[Callable[[], object]] | None = []
        self._lock = Lock()

    def add_done_callback(self, callback: Callable[[], object]) -> None:
        with self._lock:
            if self._callbacks is not None:
                self._callbacks.append(callback)
                return
        callback()

    def finish(self) -> None:
        with self._lock:
            callbacks, self._callbacks = self._callbacks or [], None
        for callback in callbacks:
            callback()


_calls_in_progress: dict[str, _CallInProgress] = {}
register_fork_handler(_calls_in_progress.clear)


class _Arguments:
    """Some arguments of a call, and their fingerprint from before it ran."""

    def __init__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._values = (*map(resolve_value, (*args, *kwargs.values())), *kwargs, len(kwargs))
        self.is_immutable = ATOMIC_TYPES.issuperset(map(type, self._values))
        self.definitions: list[object] = []
        if self.is_immutable:  # A traversal would be a fifth of the time of a hit.
            self.digest = hashlib.sha256(marshal.dumps(self._values, MARSHAL_VERSION)).hexdigest()
            return
        if iterators := find_iterators(self._values):
            raise FingerprintError(f"an argument is an iterator ({type(iterators[0]).__name__})")
        start_time = perf_counter()
        self.digest, self.definitions = self.fingerprint.digest, self.fingerprint.definitions
        self.seconds = perf_counter() - start_time

    @cached_property
    def fingerprint(self) -> Fingerprint:
        return Fingerprint(self._values)

    def is_unchanged(self) -> bool:
        try:
            return (
                self.is_immutable
                or Fingerprint(self._values).state_digest == self.fingerprint.state_digest
            )
        except FingerprintError:
            return False


class MapSession:
    """What the items of one cached map share: the code, and all arguments but the first.

    They are hashed once. Results wait here until one check, for many items, has shown that the
    shared arguments did not change meanwhile.
    """

    def __init__(self) -> None:
        self.unsaved: dict[str, list[bytes]] = {}
        self._shared: tuple[Fingerprint, _Arguments] | FingerprintError | None = None
        self._named: Dependencies | None = None
        self._save: Callable[[dict[str, list[bytes]]], object] = len
        self._cancel_timer: Callable[[], object] | None = None
        self._unsaved_bytes = 0
        self._is_closed = False
        self._lock = Lock()

    def get_shared(
        self, function: object, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[Fingerprint, _Arguments]:
        with self._lock:
            try:
                self._shared = self._shared or (Fingerprint(function), _Arguments(args, kwargs))
            except FingerprintError as error:
                self._shared = error
            if isinstance(self._shared, FingerprintError):
                raise FingerprintError(*self._shared.args)
            return self._shared

    def get_named_paths(self, *fingerprints: Fingerprint) -> Dependencies:
        with self._lock:
            if self._named is None:
                self._named = Dependencies()
                for fingerprint in fingerprints:
                    self._named.add_fingerprint(fingerprint)
            return self._named

    def defer(self, key: str, content: bytes, seconds: float, save: Callable[..., object]) -> None:
        with self._lock:
            self.unsaved[key], self._save = [content], save
            self._unsaved_bytes += len(content)
            if not self._is_closed and self._unsaved_bytes < _MAX_UNSAVED_BYTES:
                delay = max(_MIN_FLUSH_SECONDS, _FLUSH_FACTOR * seconds)
                self._cancel_timer = self._cancel_timer or TIMER.call_later(delay, self._flush)
                return
        self._flush()

    def close(self) -> None:
        self._is_closed = True
        self._flush()

    def _flush(self) -> None:
        with self._lock, pause_tracking():
            if self._cancel_timer:
                self._cancel_timer()
            if self.unsaved:
                self._save(self.unsaved)
            self.unsaved, self._unsaved_bytes, self._cancel_timer = {}, 0, None


class CachedFunction:
    """The cache of one function, task or graph. `mode` is True or "memory"."""

    def __init__(self, function: object, mode: object, name: str) -> None:
        if mode is not True and mode != "memory":
            raise ValueError(f'cache must be True, False or "memory", not {mode!r}')
        self._function, self._uses_disk, self._name = function, mode is True, name
        self._code_digest: str | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return CachedFunction, (self._function, self._uses_disk or "memory", self._name)

    def drive_call(
        self,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        map_session: MapSession | None,
        create_batch: Callable[..., object],
    ) -> Generator[Any, Any, Any]:
        """The driver of one call: return the stored value, or yield its batch and store that."""
        session = map_session or MapSession()
        try:
            with pause_tracking():
                code, rest = session.get_shared(self._function, args[1:], kwargs)
                first = _Arguments(args[:1], {})
        except FingerprintError as error:
            SCOPE.get().report_cache_lookup(str(error))
            self._warn(error)
            return (yield create_batch())[0]
        key = hashlib.sha256(f"{code.digest}{rest.digest}{first.digest}".encode()).hexdigest()
        definitions = code.definitions + rest.definitions + first.definitions
        value, miss_reason = self._load(key, code, definitions, session)
        call = _CallInProgress() if miss_reason else None
        if call and (other := _calls_in_progress.setdefault(key, call)) is not call:
            yield other
            value, miss_reason = self._load(key, code, definitions, session)
        SCOPE.get().report_cache_lookup(miss_reason)
        if miss_reason is None:
            return value
        try:
            tracker, start_time_ns = DependencyTracker(), time_ns()
            with pause_tracking():
                tracker.merge(session.get_named_paths(code, rest.fingerprint))
                tracker.dependencies.add_fingerprint(first.fingerprint)
            for fingerprint in (code, rest.fingerprint, first.fingerprint):
                tracker.track_instances(fingerprint.object_ids)
            (value,) = yield create_batch(tracker=tracker)
            with pause_tracking():
                states = tracker.dependencies.finalize(code.literals, start_time_ns)
                refusal = tracker.dependencies.refusal
                _report_to_enclosing_calls(states, refusal)
                if refusal is None and not first.is_unchanged():
                    refusal = _MUTATED
                if refusal:
                    self._warn(refusal)
                elif refusal is None and value is not SKIPPED:
                    self._store(key, states, value, definitions, rest, map_session)
            return value
        finally:
            if call and _calls_in_progress.get(key) is call:
                del _calls_in_progress[key]
                call.finish()

    def _load(
        self, key: str, code: Fingerprint, definitions: list[object], session: MapSession
    ) -> tuple[Any, str | None]:
        """Return a fresh copy of the stored value, or the reason for a miss."""
        previous_digest, self._code_digest = self._code_digest, code.digest
        try:
            with pause_tracking():
                chunks = session.unsaved.get(key)
                file = io.BytesIO(chunks[0]) if chunks else open_entry(key, self._uses_disk)
                if file is None and previous_digest not in (None, code.digest):
                    return None, "its code, or a value that the code refers to, changed"
                if file is None:
                    return None, "no result is stored for this code and these arguments"
                with file:
                    if change := find_change(states := pickle.load(file)):
                        return None, change
                    unpickler = ResultUnpickler(file)
                    unpickler.definitions = definitions
                    value = unpickler.load()
        except Exception as error:  # An entry may name a class that no longer exists.
            return None, f"the stored result cannot be read: {error}"
        _report_to_enclosing_calls(states, None)
        return value, None

    def _store(
        self,
        key: str,
        states: States,
        value: object,
        definitions: list[object],
        shared: _Arguments,
        session: MapSession | None,
    ) -> None:
        """Store the value. A failure to do so does not fail the node."""

        def save(entries: dict[str, list[bytes]]) -> None:
            try:
                if not shared.is_unchanged():
                    raise ValueError(_MUTATED)
                for entry_key, entry_chunks in entries.items():
                    write_entry(entry_key, entry_chunks, self._uses_disk)
            except Exception as error:
                self._warn(error)

        try:
            chunks = [pickle.dumps(states), *dump_result(resolve_value(value), definitions)]
        except Exception as error:
            self._warn(error)
            return
        if session is None or shared.is_immutable:
            save({key: chunks})
        else:
            session.defer(key, b"".join(chunks), shared.seconds, save)

    def _warn(self, reason: object) -> None:
        message = f'The result of node "{self._name}" is not saved in the cache: {reason}'
        warnings.warn(message, RuntimeWarning, stacklevel=1)


def _report_to_enclosing_calls(states: States, refusal: str | None) -> None:
    for tracker in TRACKERS.get():
        dependencies = Dependencies()
        dependencies.observed, dependencies.refusal = states, refusal
        tracker.merge(dependencies)
