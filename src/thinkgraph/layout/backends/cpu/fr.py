"""Exact Fruchterman-Reingold on the CPU."""

from typing import Any, NamedTuple

import numpy as np
from numpy import float32

from thinkgraph.layout.arrays import Floats, Integers
from thinkgraph.layout.backends.host import HostWorkspace
from thinkgraph.layout.backends.interface import FrSystem
from thinkgraph.layout.compilation import compile_kernel
from thinkgraph.layout.laws import compute_fr_attraction, compute_fr_repulsion, compute_fr_step

# Python handles Ctrl-C only between kernels, so a call covers at most this many pairs if it can.
_MAX_PAIRS_PER_CALL = 10**9


class WeightedGraph(NamedTuple):
    offsets: Integers
    neighbours: Integers
    weights: Floats
    component_labels: Integers
    component_bounds: Integers


@compile_kernel("i i i i f3", (WeightedGraph, "u1 u1 f1 u1 u1"), (FrSystem, "f1 f1"))
def _run_iterations(
    first: int, last: int, begin: int, end: int, frames: Any, graph: Any, system: Any
) -> None:
    """Move nodes `first` to `last` in iterations `begin` to `end`, alternating between frames."""
    offsets, neighbours, weights, labels, bounds = graph
    for iteration in range(begin, end):
        old, new = frames[iteration & 1], frames[~iteration & 1]
        xs, ys, zs = old[0], old[1], old[2]
        for node in range(first, last):
            x, y, z = xs[node], ys[node], zs[node]
            fx = fy = fz = float32(0)
            for other in range(
                np.uint64(bounds[labels[node]]), np.uint64(bounds[labels[node] + 1])
            ):
                dx, dy, dz = x - xs[other], y - ys[other], z - zs[other]
                factor = compute_fr_repulsion(dx * dx + dy * dy + dz * dz)
                fx, fy, fz = fx + factor * dx, fy + factor * dy, fz + factor * dz
            for slot in range(offsets[node], offsets[node + 1]):
                target = neighbours[slot]
                dx, dy, dz = x - xs[target], y - ys[target], z - zs[target]
                factor = compute_fr_attraction(dx * dx + dy * dy + dz * dz, weights[slot])
                fx, fy, fz = fx + factor * dx, fy + factor * dy, fz + factor * dz
            cap = system.extents[node] * system.cooling[iteration]
            step = compute_fr_step(fx * fx + fy * fy + fz * fz, cap)
            new[0, node], new[1, node], new[2, node] = x + step * fx, y + step * fy, z + step * fz


class FrSimulation:
    def __init__(self, workspace: HostWorkspace, system: FrSystem) -> None:
        graph, components, sizes = workspace.graph, workspace.components, workspace.components.sizes
        self._workspace, self._system = workspace, system
        self._frames = np.empty((2, *workspace.points.shape), dtype=np.float32)
        self._frames[0] = workspace.points
        weights = np.ones(len(graph.neighbours), "f4") if graph.weights is None else graph.weights
        self._graph = WeightedGraph(
            graph.offsets, graph.neighbours, weights, components.label_nodes(), components.bounds
        )
        self._ranges = workspace.pool.split_by_cost(sizes.repeat(sizes) / 10 + 2 * graph.degrees)
        # Threads must synchronize after each iteration. A single one need not return to Python.
        pairs = int(sizes @ sizes) + 20 * len(graph.neighbours)
        self._batch_size = max(1, _MAX_PAIRS_PER_CALL // pairs) if len(self._ranges) == 1 else 1

    def advance(self, first: int, last: int) -> None:
        for begin in range(first, last, self._batch_size):
            end = min(begin + self._batch_size, last)
            self._workspace.pool.run(
                _run_iterations, self._ranges, begin, end, self._frames, self._graph, self._system
            )
        self._workspace.points = self._frames[last & 1]
