"""The layout methods. Each prepares a system of forces for a back end to iterate."""

from importlib import import_module
from typing import NamedTuple

from thinkgraph.layout.arrays import Floats
from thinkgraph.layout.backends.interface import Simulation, Workspace
from thinkgraph.layout.options import Options


class Start(NamedTuple):
    """The initial state of a workspace's nodes, in the method's own units."""

    points: Floats
    """(3, n) float32."""
    mobility: Floats
    """From 0, pinned, to 1."""
    is_converged: bool
    """Most nodes are where an earlier layout put them, so no iteration needs to untangle them."""


def start_simulation(workspace: Workspace, options: Options, start: Start | None) -> Simulation:
    """Set the workspace's points to `start`, or else to the method's own initial points.

    A `start` requires an earlier simulation of the same method and seed on this workspace.
    """
    if start:
        workspace.write_points(start.points)
    method = import_module(f"{__name__}.{options.method}")
    simulation: Simulation = method.start_simulation(workspace, options, start)
    return simulation
