"""The options of a node and of a run, and their validation."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple, TypedDict

from thinkgraph.engine.errors import format_unknown_name
from thinkgraph.engine.limits import Limit

type Hook = Callable[[str], AbstractContextManager[object]]
type ExceptionTypes = type[BaseException] | tuple[type[BaseException], ...]

DEFAULT_WORKERS = min(32, (os.cpu_count() or 1) + 4)


class NodeOptions(TypedDict, total=False):
    """The keywords of `Graph.add` and of the other methods that add a node."""

    kwargs: Mapping[str, Any] | None
    name: str | None
    after: Any
    when: Any
    always: bool
    cost: float | None
    priority: float
    retries: int
    retry_on: ExceptionTypes | None
    backoff: float
    timeout: float | None
    on_error: Callable[[Any], Any] | None
    limit: Limit | Iterable[Limit] | None
    executor: Any
    cache: bool | Literal["memory"]


class RunOptions(TypedDict, total=False):
    """The further keywords of `Graph.run`, `start`, `run_async` and `stream`."""

    overrides: Mapping[Any, Any] | None
    keep_going: bool
    timeout: float | None
    on_event: Callable[[Any], object] | None
    around: Hook | None
    progress: bool


class NodeSpec(NamedTuple):
    """All that defines a node besides its function and the sources of its arguments."""

    is_input: bool = False
    is_async: bool = False
    is_builtin: bool = False
    """Its function is the engine's and never blocks, so it may run on an event loop."""
    bodies: tuple[Any, ...] | None = None
    """Set for a control node, whose function is a generator of batches over these graphs."""
    keywords: tuple[str, ...] = ()
    """The names under which the last arguments are passed."""
    has_condition: bool = False
    """The last source is the `when` node, not an argument."""
    omits_skipped: bool = False
    """Skipped arguments are omitted, instead of skipping the node."""
    accepts_skipped: bool = False
    """Skipped arguments are passed as `SKIPPED`."""
    is_anonymous: bool = False
    """The node is the body of a control node, whose name it takes."""
    always: bool = False
    cost: float | None = None
    priority: float = 0
    retries: int = 0
    retry_on: ExceptionTypes = Exception
    backoff: float = 0.0
    timeout: float | None = None
    on_error: Callable[[Any], Any] | None = None
    limits: tuple[Limit, ...] = ()
    executor: Any = None


DEFAULT_SPEC = NodeSpec()


def apply_options(spec: NodeSpec, options: NodeOptions) -> NodeSpec:
    """Return `spec` with `options` applied. Raise `TypeError` or `ValueError` for a bad one."""
    hint = "keywords for the function go in kwargs={...}"
    _check_option_names(options, NodeOptions.__optional_keys__, hint)
    if not isinstance(kwargs := options.get("kwargs") or {}, Mapping):
        raise TypeError(f"kwargs must be a mapping, not {kwargs!r}")
    cost, timeout, limit = options.get("cost"), options.get("timeout"), options.get("limit")
    limits = tuple(limit) if isinstance(limit, Iterable) else (limit,) if limit else ()
    if not all(isinstance(item, Limit) for item in limits):
        raise TypeError(f"limit must be a Limit or several, not {limit!r}")
    retry_on = Exception if (given := options.get("retry_on")) is None else given
    for kind in retry_on if isinstance(retry_on, tuple) else (retry_on,):
        if not (isinstance(kind, type) and issubclass(kind, BaseException)):
            raise TypeError(f"retry_on must be an exception type or a tuple of them, not {given!r}")
    if not isinstance(always := options.get("always", False), bool):
        raise TypeError(f"always must be True or False, not {always!r}")
    return spec._replace(
        keywords=tuple(kwargs),
        has_condition=options.get("when") is not None,
        always=always,
        cost=None if cost is None else check_number("cost", cost),
        priority=check_number("priority", options.get("priority", 0), minimum=float("-inf")),
        retries=check_integer("retries", options.get("retries", 0), minimum=0),
        retry_on=retry_on,
        backoff=check_number("backoff", options.get("backoff", 0.0)),
        timeout=None if timeout is None else check_number("timeout", timeout),
        on_error=check_callable("on_error", options.get("on_error")),
        limits=limits,
        executor=options.get("executor"),
    )


class RunSettings:
    """The validated options of one run."""

    def __init__(self, workers: int | Limit | None, executor: Any, options: RunOptions) -> None:
        self.pool: Limit | None = None
        self.keep_going = self.progress = False
        self.timeout: float | None = None
        self.on_event: Callable[[Any], object] | None = None
        self.around: Hook | None = None
        if isinstance(workers, Limit):
            self.pool, self.workers = workers, workers.size
        else:
            self.workers = DEFAULT_WORKERS if workers is None else check_integer("workers", workers)
        self.is_serial = workers == 1
        self.has_worker_count = workers is not None
        self.executor = None if executor == "threads" else executor
        if options:
            hint = "the values of inputs go in inputs={...}"
            _check_option_names(options, RunOptions.__optional_keys__, hint)
            if (timeout := options.get("timeout")) is not None:
                self.timeout = check_number("timeout", timeout)
            self.keep_going = options.get("keep_going", False)
            self.on_event = check_callable("on_event", options.get("on_event"))
            self.around = check_callable("around", options.get("around"))
            self.progress = options.get("progress", False)


def _check_option_names(options: Mapping[str, object], allowed: frozenset[str], hint: str) -> None:
    for name in options.keys() - allowed:
        raise TypeError(f"{format_unknown_name('option', name, allowed)} ({hint})")


def check_callable[Function](name: str, value: Function) -> Function:
    """Return `value`. Raise `TypeError` for parameter `name` unless it is callable or None."""
    if value is not None and not callable(value):
        raise TypeError(f"{name} must be a function, not {value!r}")
    return value


def check_integer(name: str, value: Any, minimum: int = 1) -> int:
    """Return `value` as an int. Raise for parameter `name` unless it is at least `minimum`."""
    if type(value) is not int and not isinstance(value, Integral):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    check_number(name, value, minimum)
    return int(value)


def check_number(name: str, value: Any, minimum: float = 0) -> float:
    """Return `value` as a float. Raise for parameter `name` unless it is at least `minimum`."""
    if type(value) not in (int, float) and not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if not float(value) >= minimum:
        raise ValueError(f"{name} must be {minimum} or more, not {value!r}")
    return float(value)
