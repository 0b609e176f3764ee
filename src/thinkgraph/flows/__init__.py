"""The flow file: validate it, compile it to a graph, cache its results, export it."""

from typing import TYPE_CHECKING, Any

from thinkgraph.flows.format import FlowError

if TYPE_CHECKING:
    from thinkgraph.flows.api import run_flow

__all__ = ["FlowError", "run_flow"]


def __getattr__(name: str) -> Any:
    # Reading a flow's file should not wait for the table libraries to load.
    if name == "run_flow":
        from thinkgraph.flows.api import run_flow

        return run_flow
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
