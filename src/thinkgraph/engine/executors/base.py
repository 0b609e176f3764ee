"""The contract between the scheduler and a backend: one request in, one result out."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from thinkgraph.engine.limits import Limit
from thinkgraph.engine.planning.options import Hook

type Call = tuple[str, Callable[..., Any], tuple[Any, ...], dict[str, Any]]
"""A node's path, function and arguments. An argument may be `PREVIOUS` or a `RemoteValue`."""

MAX_BATCH_SIZE = 256


class TaskRequest(NamedTuple):
    """A chain of calls for one worker. Each may take the value of the one before."""

    calls: Sequence[Any]
    """`Call`s, or their encoded form on the way to another process."""
    around: Hook | None = None
    is_observed: bool = False
    """A listener or a timeout needs the "started" event and those of the node."""
    is_value_needed: bool = False
    """The client is sure to fetch the last value, so it is returned at once."""
    is_tracked: bool = False
    """The calls belong to a cached node, whose dependencies are to be recorded."""


class TaskResult(NamedTuple):
    """The outcome of a request. After an error, the last call in `durations` is the failed one."""

    durations: Sequence[float] = ()
    value: Any = None
    """The last call's value or, after an error, the value that the failed call received."""
    error: Any = None
    dependencies: Any = None
    stale_module: str | None = None
    """A module that the worker lacks, or has in another state. No call was made."""


class RunSession:
    """What a backend keeps for the length of one run."""

    def __init__(self) -> None:
        self.workers: int | None = None
        self.by_value_modules: frozenset[str] = frozenset()
        self.module_digests: dict[tuple[str, str], tuple[float, Any]] = {}


class PendingTask(ABC):
    """A request between its submission and its result. Any thread may call its methods.

    Exactly one call of `complete`, or one `withdraw` that returns True, must follow a submission,
    even after a stop, since permits are held until then.

    Attributes:
        sort_key: The negated priority and seconds of the longest remaining path. Lowest first.
        backend_handle: The backend's record of the request, such as a batch or a future.
    """

    is_stopped = False
    backend_handle: Any = None
    task_tokens: Sequence[str] = ()
    by_value_modules: frozenset[str] = frozenset()

    def __init__(
        self, request: TaskRequest, sort_key: tuple[float, float], session: RunSession
    ) -> None:
        self.request = request
        self.sort_key = sort_key
        self.session = session
        # A timeout must be able to kill its worker without harming other tasks.
        self.max_batch_size = 1 if request.is_observed else MAX_BATCH_SIZE

    @abstractmethod
    def withdraw(self) -> bool:
        """Call this before a queued request starts. If True, drop it: its run has paused."""

    @abstractmethod
    def handle_event(self, kind: str, fields: dict[str, Any]) -> None:
        """Pass on an event from the worker. A timeout counts from "started"."""

    @abstractmethod
    def complete(self, result: TaskResult, worker: str) -> None:
        """Pass on the result, whose value may be a `RemoteValue`."""


class Backend(ABC):
    """Executes requests elsewhere. One backend serves many runs at once."""

    limit: Limit | None = None
    """If set, further tasks wait in the scheduler."""
    counts_workers = False
    """It enforces `RunSession.workers` itself, so the scheduler need not hold tasks back."""
    stop_description = "its executor was asked to stop it"
    """Ends the sentence "it took more than 5 s, and …"."""

    def start_run(self) -> None:  # noqa: B027
        """Prepare for a run, or raise if none is possible."""

    def check_serializable(self, value: object) -> None:  # noqa: B027
        """Raise if a node's function or constant argument cannot be sent to a worker."""

    @abstractmethod
    def submit(self, task: PendingTask) -> None:
        """Send `task` without waiting for it."""

    @abstractmethod
    def stop(self, task: PendingTask) -> None:
        """Stop `task`, whose `is_stopped` is set, without waiting for it."""
