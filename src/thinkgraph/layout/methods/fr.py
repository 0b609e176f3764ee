"""Exact Fruchterman-Reingold, with an ideal distance k of 1, on each component."""

import numpy as np

from thinkgraph.layout.adjacency import Components
from thinkgraph.layout.backends.interface import FrSystem, Simulation, Workspace
from thinkgraph.layout.methods import Start
from thinkgraph.layout.noise import derive_seed
from thinkgraph.layout.options import Options

# The cap on a step in the first and last iteration, as a fraction of the start's half-width.
FIRST_CAP, LAST_CAP = 0.6, 0.004


def start_simulation(workspace: Workspace, options: Options, start: Start | None) -> Simulation:
    system = build_system(workspace.components, options.iterations)
    if start:
        return workspace.start_fr(system._replace(extents=system.extents * start.mobility))
    workspace.randomize_points(system.extents, derive_seed(options.seed, 0), options.dim)
    return workspace.start_fr(system)


def build_system(components: Components, iterations: int) -> FrSystem:
    sizes = components.sizes
    remaining = 1 - np.arange(iterations, dtype=np.float32) / max(iterations - 1, 1)
    return FrSystem(
        extents=np.sqrt(sizes).astype(np.float32).repeat(sizes),
        cooling=LAST_CAP + (FIRST_CAP - LAST_CAP) * remaining**3,
    )
