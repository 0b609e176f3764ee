"""The exceptions that a run raises, and helpers for their messages."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any


class Cancelled(BaseException):
    """Raised inside a node that was cancelled. Do not catch it."""


class RunError(RuntimeError):
    """A run ended early.

    Attributes:
        run: The `Run`, with the values and times of the nodes that finished.
        others: The run's further failures.
    """

    run: Any
    others: Sequence[NodeError] = ()

    def __reduce__(self) -> tuple[Any, ...]:
        # The graph and its values are not sent to another process.
        return RunError, (str(self),)


class NodeError(RunError):
    """A node failed. `__cause__` is the exception that it raised.

    Attributes:
        node: The `Node`.
        path: Its name after those of the nodes that contain it, such as `train[3]/fit`.
    """

    def __init__(
        self,
        node: Any,
        path: str,
        cause: BaseException,
        detail: str = "",
        get_call: Callable[[], tuple[tuple[Any, ...], dict[str, Any]]] = lambda: ((), {}),
    ) -> None:
        super().__init__()
        self.node = node
        self.path = path
        self.others = []
        self.__cause__ = cause
        self._detail = detail
        self._get_call = get_call

    @property
    def arguments(self) -> tuple[Any, ...]:
        """The positional arguments of the failed call."""
        return self._get_call()[0]

    @property
    def kwargs(self) -> dict[str, Any]:
        """The keyword arguments of the failed call."""
        return self._get_call()[1]

    def __str__(self) -> str:
        from traceback import format_exception_only

        cause = "".join(format_exception_only(self.__cause__)).strip()
        text = f'node "{self.path}" failed{self._detail}: {cause}'
        if self.others:
            text += f"\nAlso failed: {format_names([other.path for other in self.others])}"
        return text

    def __repr__(self) -> str:
        return f"NodeError({self.path!r}, {self.__cause__!r})"


class RunCancelled(RunError):  # noqa: N818
    """The run was cancelled through its handle."""


class RunTimeout(RunError, TimeoutError):  # noqa: N818
    """The run exceeded its `timeout`."""


class CycleError(ValueError):
    """The graph has a cycle. Each of `nodes` must run before the next."""

    def __init__(self, nodes: Sequence[Any]) -> None:
        self.nodes = list(nodes)
        names = " -> ".join(node.name for node in (*nodes, nodes[0]))
        super().__init__(f"these nodes form a cycle: {names}")


class ChannelClosed(Exception):  # noqa: N818
    """The channel accepts no more items, or has no more to return."""


class ChannelError(RuntimeError):
    """The other side of a channel or rendezvous failed, so the items are incomplete."""


def format_names(names: Sequence[str], max_count: int = 10) -> str:
    """Return the first `max_count` of `names`, quoted, and the count of the others."""
    text = ", ".join(f'"{name}"' for name in names[:max_count])
    return text if len(names) <= max_count else f"{text} and {len(names) - max_count} more"


def format_unknown_name(kind: str, name: object, known_names: Iterable[str]) -> str:
    """Return a message that `name` is unknown, with the closest of `known_names`."""
    from difflib import get_close_matches
    from itertools import islice

    closest = sorted(get_close_matches(str(name), list(islice(known_names, 10_000)), n=2))
    suggestion = " or ".join(f'"{match}"' for match in closest)
    return f'no {kind} named "{name}"' + (f". Did you mean {suggestion}?" if closest else "")
