"""Runs the kernels of the spring methods, `auto` and `cluster`, on the CPU."""

from collections import defaultdict

import numpy as np

from thinkgraph.layout import laws
from thinkgraph.layout.adjacency import Components, split_into_tiles
from thinkgraph.layout.arrays import Floats, Integers
from thinkgraph.layout.backends.cpu import spring_kernels as kernels
from thinkgraph.layout.backends.cpu.search import get_hop_code
from thinkgraph.layout.backends.cpu.sort import KeySorter
from thinkgraph.layout.backends.host import HostWorkspace
from thinkgraph.layout.backends.interface import Landmarks, SpringSystem


def triangulate_points(workspace: HostWorkspace, landmarks: Landmarks) -> None:
    tiles = _split_nodes(workspace.components)
    kernel = kernels.compile_triangulation(get_hop_code(workspace.hops))

    def triangulate_tiles(first: int, last: int) -> None:
        kernel(
            tiles[first:last],
            kernels.allocate_scratch(),
            landmarks,
            workspace.hops,
            workspace.points,
        )

    ranges = workspace.pool.split_by_cost(50 + 20.0 * (tiles[:, 1] - tiles[:, 0]))
    workspace.pool.run(triangulate_tiles, ranges)


class SpringSimulation:
    def __init__(self, workspace: HostWorkspace, system: SpringSystem) -> None:
        graph, pool, node_count = workspace.graph, workspace.pool, workspace.components.node_count
        self._workspace, self._system = workspace, system
        self._move_nodes = kernels.compile_move(get_hop_code(workspace.hops))
        self._hops = workspace.hops.reshape(*system.pivots.shape[:2], node_count)
        self._springs = kernels.Springs(
            graph.offsets, graph.neighbours, *workspace.compute_springs(system.stiffness_exponents)
        )
        self._state = kernels.State(
            workspace.points,
            next_points=np.empty_like(workspace.points),
            velocity=np.zeros_like(workspace.points),
            near_forces=np.empty((node_count, 4), dtype=np.float32),
            mobility=np.ones(node_count, "f4") if system.mobility is None else system.mobility,
        )
        # For each range, by its first index.
        self._scratch: dict[int, Floats] = defaultdict(kernels.allocate_scratch)
        self._keys: Integers = np.empty(node_count, dtype=np.int64)
        self._sorter = KeySorter(pool, node_count)
        self._tiles = _split_nodes(graph.components)
        firsts, ends, _ = self._tiles.T
        slot_counts = graph.offsets[ends] - graph.offsets[firsts]
        self._key_ranges = pool.split_evenly(node_count, item_nanoseconds=3)
        self._near_ranges = pool.split_evenly(node_count, item_nanoseconds=15)
        self._move_ranges = pool.split_by_cost(100 + 15.0 * (ends - firsts) + 2.5 * slot_counts)

    def advance(self, first: int, last: int) -> None:
        pool, system = self._workspace.pool, self._system
        for iteration in range(first, last):
            state, transform = self._state, system.cell_transforms[iteration]
            outputs = self._keys, state.near_forces
            pool.run(kernels.compute_keys, self._key_ranges, state.points, transform, *outputs)
            self._keys = self._sorter.sort(
                self._keys, laws.NODE_BITS, laws.NODE_BITS + laws.CELL_BITS
            )
            curve = kernels.Curve(self._keys, system.near_offsets[iteration], system.near_weights)
            pool.run(self._repel_near_nodes, self._near_ranges, curve, system.schedule[iteration])
            group = iteration % len(system.pivots)
            sample = kernels.Sample(
                self._workspace.components.bounds,
                system.coefficients,
                system.pivots[group],
                self._hops[group],
                system.strides[iteration],
            )
            pool.run(self._move_tiles, self._move_ranges, sample, system.schedule[iteration])
            self._state = kernels.State(state.next_points, state.points, *state[2:])
        self._workspace.points = self._state.points

    def _repel_near_nodes(self, first: int, last: int, curve: kernels.Curve, gains: Floats) -> None:
        state, scratch = self._state, self._scratch[first]
        kernels.repel_near_nodes(
            first, last, scratch, state.points, curve, gains, state.near_forces
        )

    def _move_tiles(self, first: int, last: int, sample: kernels.Sample, gains: Floats) -> None:
        tiles = self._tiles[first:last]
        self._move_nodes(tiles, self._scratch[first], self._state, self._springs, sample, gains)


def _split_nodes(components: Components) -> Integers:
    """Long tiles prefetch better, but a small network needs short ones to balance its threads."""
    tile_size = min(kernels.MAX_TILE_SIZE, 256 * (1 + components.node_count // 32_768))
    return split_into_tiles(components.bounds, tile_size)
