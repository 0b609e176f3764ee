"""The client's side that all backends share: encode requests, and decode results."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from operator import methodcaller
from types import FunctionType
from typing import Any

from thinkgraph.engine.executors.base import Backend, Call, PendingTask, TaskResult
from thinkgraph.engine.executors.module_state import compute_module_digests, is_user_module
from thinkgraph.engine.executors.serialization import (
    SerializedError,
    SerializedValue,
    serialize_plain,
    serialize_value,
)
from thinkgraph.engine.executors.worker import TaskBatch, call_task
from thinkgraph.engine.lifecycle import LEASES, Task
from thinkgraph.engine.values import ATOMIC_TYPES, Marker, RemoteValue

_IMMUTABLE_TYPES = ATOMIC_TYPES | {Marker}


class SerializedResult(RemoteValue):
    """A value on its way from one worker to another, which the client need not load."""

    def __init__(self, value: SerializedValue, backend: Backend) -> None:
        self.backend = backend
        self._serialized = value

    @cached_property
    def _value(self) -> Any:
        return self._serialized.load()

    def fetch(self) -> Any:
        return self._value

    def __reduce__(self) -> tuple[Any, ...]:
        return methodcaller("load"), (self._serialized,)


def _serialize_for_worker(value: object, *options: Any) -> SerializedValue:
    try:
        return serialize_value(value, *options)
    except Exception as error:
        raise TypeError(
            f"its code or arguments cannot be sent to another process: {error}. "
            'Give the node executor="threads", or create that object in a Task\'s init.'
        ) from error


def get_call_parts(call: Call) -> list[Any]:
    """Return the function and the arguments of `call`."""
    return [call[1], *call[2], *call[3].values()]


def _has_only_atoms(call: Call) -> bool:
    return not call[3] and _IMMUTABLE_TYPES.issuperset(map(type, call[2]))


class BatchEncoder:
    """Serializes an object that several of `tasks` use only once. Each call loads its own copy.

    `wrap_shared` may replace such a payload with any object that has the same `load`.
    """

    def __init__(
        self, tasks: Iterable[PendingTask], wrap_shared: Callable[[Any], Any] = lambda value: value
    ) -> None:
        calls = [call for task in tasks for call in task.request.calls]
        self._use_counts = Counter([id(call[1]) for call in calls])
        for call in calls:
            if not _has_only_atoms(call):
                self._use_counts.update({*map(id, get_call_parts(call)[1:])})
        self._payloads: dict[tuple[Any, ...], tuple[Any, dict[Any, str]]] = {}
        self._wrap_shared = wrap_shared
        self.used_payloads: dict[int, Any] = {}
        """The payloads of the last batch, by id."""

    def encode(self, tasks: Sequence[PendingTask]) -> SerializedValue:
        """Return the serialized `TaskBatch`. Raise `TypeError` if a task cannot be serialized."""
        batch, self.used_payloads = TaskBatch([], {}), {}
        function_payloads: dict[tuple[Any, ...], Any] = {}
        for task in tasks:
            modules = task.by_value_modules = task.session.by_value_modules
            calls, around, *flags = task.request
            encoded = []
            for call in calls:
                if not _has_only_atoms(call):
                    encoded.append(self._encode_call(task, call, batch))
                    continue
                if (key := (id(call[1]), modules)) not in function_payloads:
                    function_payloads[key] = self._encode_call(task, call, batch)[3]
                encoded.append((call[0], call[2], None, function_payloads[key]))
            hook = around and _serialize_for_worker(around, task.by_value_modules)
            batch.requests.append((encoded, hook, *flags))
        return serialize_plain(batch)

    def _encode_call(self, task: PendingTask, call: Call, batch: TaskBatch) -> tuple[Any, ...]:
        parts, payloads = get_call_parts(call), []
        groups: tuple[list[int], list[int]] = [], []
        for position, part in enumerate(parts):
            if type(part) not in _IMMUTABLE_TYPES:
                groups[self._use_counts[id(part)] > 1].append(position)
        for is_shared, positions in enumerate(groups):
            if not positions:
                continue
            values = [parts[position] for position in positions]
            if (key := (task.by_value_modules, *map(id, values))) not in self._payloads:
                references: list[Any] = []
                payload = _serialize_for_worker(values, task.by_value_modules, references)
                digests = compute_module_digests(references, task.session.module_digests)
                self._payloads[key] = self._wrap_shared(payload) if is_shared else payload, digests
            payload, digests = self._payloads[key]
            if id(payload) not in self.used_payloads:
                self.used_payloads[id(payload)] = payload
                batch.module_digests.update(digests)
            payloads.append((payload, positions, is_shared))
            for position in positions:
                parts[position] = None
        return call[0], parts, tuple(call[3]), payloads


class RemoteBackend(Backend):
    """A backend whose workers receive serialized requests, and keep their own copies of tasks."""

    def __init__(self) -> None:
        self.open_tasks: dict[str, Callable[..., Any]] = {}

    def check_serializable(self, value: object) -> None:
        if isinstance(value, Task) and id(value) in LEASES.leases:
            value = LEASES.leases[id(value)].copy_uninitialized()
        if type(value) not in _IMMUTABLE_TYPES:
            _serialize_for_worker(value)

    @abstractmethod
    def destroy_task(self, token: str) -> None:
        """Have the workers destroy their copies of the `Task` that `token` identifies."""

    def bind_tasks(self, task: PendingTask) -> None:
        """Replace each `Task` among the calls with a call of the worker's copy."""
        calls: Any = task.request.calls
        for position, (path, function, args, kwargs) in enumerate(calls):
            if type(function) is not FunctionType and isinstance(function, Task):
                lease = LEASES.leases[id(function)]
                bound = partial(call_task, lease.token, lease.copy_uninitialized())
                if self.open_tasks.setdefault(lease.token, bound) is bound:
                    lease.exit_stack.callback(self._close_task, lease.token)
                calls[position] = path, self.open_tasks[lease.token], args, kwargs
                task.task_tokens = (*task.task_tokens, lease.token)

    def _close_task(self, token: str) -> None:
        del self.open_tasks[token]
        self.destroy_task(token)

    def should_resend(self, task: PendingTask, result: TaskResult) -> bool:
        """Return whether the worker needs a module of the user's, which now goes by value."""
        module = result.stale_module
        if module is None or task.is_stopped or module in task.by_value_modules:
            return False
        if is_sendable := is_user_module(module):
            task.session.by_value_modules |= {module}
        return is_sendable

    def complete_task(self, task: PendingTask, result: TaskResult, worker: str) -> None:
        """Load what the client needs of `result`, and pass it to the scheduler."""
        durations, value, error, dependencies, _ = result
        if isinstance(error, SerializedError):
            error = error.load()
        if isinstance(value, SerializedValue):
            try:
                is_needed = task.request.is_value_needed and error is None
                value = value.load() if is_needed else SerializedResult(value, self)
            except Exception as load_error:
                value, error = None, load_error
        task.complete(TaskResult(durations, value, error, dependencies), worker)
