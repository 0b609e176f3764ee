"""Build a graph, run it, see it."""

TYPE_CHECKING = False  # Importing `typing` would take longer than all the rest of this file.
if TYPE_CHECKING:
    from thinkgraph.engine.channels import Channel, Rendezvous, Shared
    from thinkgraph.engine.errors import (
        Cancelled,
        ChannelClosed,
        ChannelError,
        CycleError,
        NodeError,
        RunCancelled,
        RunError,
        RunTimeout,
    )
    from thinkgraph.engine.graph import Graph
    from thinkgraph.engine.lifecycle import Task
    from thinkgraph.engine.limits import Limit
    from thinkgraph.engine.planning.structure import Node
    from thinkgraph.engine.run import Run
    from thinkgraph.engine.scheduler.core import Handle
    from thinkgraph.engine.scope import cancelled, emit, progress, spread, track_file
    from thinkgraph.engine.tracing.events import Event
    from thinkgraph.engine.tracing.spans import Span
else:

    def __getattr__(name):
        """Load the engine at first use, so that commands which need none start quickly."""
        for module, names in _NAMES_BY_MODULE.items():
            if name in names:
                from importlib import import_module

                globals()[name] = getattr(import_module(f"thinkgraph.engine.{module}"), name)
                return globals()[name]
        raise AttributeError(f"module 'thinkgraph' has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__all__})


_NAMES_BY_MODULE = {
    "channels": ("Channel", "Rendezvous", "Shared"),
    "errors": (
        *("Cancelled", "ChannelClosed", "ChannelError", "CycleError"),
        *("NodeError", "RunCancelled", "RunError", "RunTimeout"),
    ),
    "graph": ("Graph",),
    "lifecycle": ("Task",),
    "limits": ("Limit",),
    "planning.structure": ("Node",),
    "run": ("Run",),
    "scheduler.core": ("Handle",),
    "scope": ("cancelled", "emit", "progress", "spread", "track_file"),
    "tracing.events": ("Event",),
    "tracing.spans": ("Span",),
}
__all__ = [
    "Cancelled",
    "Channel",
    "ChannelClosed",
    "ChannelError",
    "CycleError",
    "Event",
    "Graph",
    "Handle",
    "Limit",
    "Node",
    "NodeError",
    "Rendezvous",
    "Run",
    "RunCancelled",
    "RunError",
    "RunTimeout",
    "Shared",
    "Span",
    "Task",
    "cancelled",
    "emit",
    "progress",
    "spread",
    "track_file",
]
