"""The `numpy` back end. It loads and compiles nothing, so it is first to finish a small network."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from thinkgraph.layout import laws
from thinkgraph.layout.adjacency import search_breadth_first
from thinkgraph.layout.arrays import Floats, Integers
from thinkgraph.layout.backends.host import HostWorkspace
from thinkgraph.layout.backends.interface import (
    EDGE_GAIN,
    FAR_GAIN,
    MOMENTUM,
    NEAR_COUNT,
    NEAR_GAIN,
    PIVOT_GAIN,
    RATE,
    FrSystem,
    Landmarks,
    Simulation,
    SpringSystem,
)
from thinkgraph.layout.inputs import EdgeList

# Node pairs in one NumPy operation, so that its arrays stay in the cache.
_PAIRS_PER_BATCH = 32_768
# Up to this depth, a bit-parallel search by levels is faster than a loop in Python.
_MAX_BIT_PARALLEL_DEPTH = 500


def get_description() -> str:
    return f"NumPy {np.__version__}"


def open_workspace(edges: EdgeList, threads: int, may_decline: bool) -> "NumpyWorkspace":
    return NumpyWorkspace(edges, threads)


def search_from_roots(
    offsets: Integers, neighbours: Integers, roots: Integers
) -> tuple[Integers, Integers]:
    hops = np.full(len(offsets) - 1, -1, dtype=np.int32)
    queue = np.empty(len(hops), dtype=np.uint32)
    # Python reads single items several times faster from a memoryview than from an array.
    search_breadth_first(*(array.data for array in (offsets, neighbours, roots, hops, queue)))
    return hops, queue


class NumpyWorkspace(HostWorkspace):
    search = staticmethod(search_from_roots)

    def compute_hops(self, pivots: Integers) -> None:
        graph, depth = self.graph, self.components.depth
        shape = len(pivots), self.components.node_count
        self.hops = np.empty(shape, dtype=np.min_scalar_type(2 * depth))
        if depth <= _MAX_BIT_PARALLEL_DEPTH:
            for first in range(0, len(pivots), 64):
                self._search_bit_parallel(pivots[first : first + 64], self.hops[first : first + 64])
            return
        offsets, neighbours, queue = (
            graph.offsets.tolist(),
            graph.neighbours.tolist(),
            [0] * shape[1],
        )
        for roots, row in zip(pivots, self.hops, strict=True):
            hops = [-1] * len(row)
            search_breadth_first(offsets, neighbours, roots.tolist(), hops, queue)
            row[:] = hops

    def _search_bit_parallel(self, pivots: Integers, rows: Integers) -> None:
        """Up to 64 searches with one bit each. Every level reads every edge."""
        neighbours, firsts = self.graph.neighbours.astype(np.intp), self.graph.offsets[:-1]
        bits = 1 << np.arange(len(pivots), dtype=np.uint64)
        unreached = np.full(len(firsts), bits.sum(), dtype="<u8")
        np.bitwise_and.at(unreached, pivots, ~bits[:, None])
        hops = np.zeros((len(firsts), 64), dtype=rows.dtype)
        while unreached.any():
            hops += np.unpackbits(unreached.view(np.uint8), bitorder="little").reshape(-1, 64)
            unreached &= np.bitwise_and.reduceat(unreached.take(neighbours), firsts)
        for nodes in _split_range(len(firsts), 4096):  # A whole transpose would miss the cache.
            rows[:, nodes] = hops[nodes, : len(rows)].T

    def triangulate_points(self, landmarks: Landmarks) -> None:
        self.points.fill(0)
        for components, nodes, size in self.components.group_by_size():
            first, last = landmarks.offsets[[components.start, components.stop]]
            count = components.stop - components.start
            means = landmarks.means[first:last].reshape(count, -1)
            basis = landmarks.basis[first:last].reshape(count, -1, 3)
            rows = landmarks.pivot_rows[first:last][: means.shape[1]]
            points = self.points[:, nodes].reshape(3, count, size)
            for batch in _split_range(len(rows), 16):
                hops = self.hops[rows[batch], nodes].reshape(-1, count, size)
                squares = np.square(hops, dtype=np.float32) - means.T[batch, :, None]
                # einsum, unlike BLAS, sums in one order whatever the number of threads.
                points += np.einsum("cpd,pcn->dcn", basis[:, batch], squares)

    def start_fr(self, system: FrSystem) -> Simulation:
        return _FrSimulation(self, system).advance

    def start_springs(self, system: SpringSystem) -> Simulation:
        return _SpringSimulation(self, system).advance


class _EdgeSimulation:
    def __init__(self, workspace: NumpyWorkspace) -> None:
        self._points: Floats = workspace.points
        self._components = workspace.components
        self._degrees = workspace.graph.degrees
        self._neighbours = workspace.graph.neighbours.astype(np.intp)
        self._firsts = workspace.graph.offsets[:-1].astype(np.intp)

    def _measure_edges(self) -> tuple[Floats, Floats]:
        deltas = self._points.repeat(self._degrees, axis=1)
        deltas -= self._points.take(self._neighbours, axis=1)
        return deltas, _compute_squared_norms(deltas)

    def _sum_by_node(self, slots: Floats) -> Floats:
        return np.add.reduceat(slots, self._firsts, axis=-1)


class _FrSimulation(_EdgeSimulation):
    def __init__(self, workspace: NumpyWorkspace, system: FrSystem) -> None:
        super().__init__(workspace)
        self._system = system
        self._weights = laws.ONE if workspace.graph.weights is None else workspace.graph.weights
        self._force: Floats = np.empty_like(self._points)
        self._batches = list(self._generate_batches())

    def _generate_batches(self) -> Iterator[tuple[Floats, Floats, Floats]]:
        """Views of some nodes, of all nodes in their components, and of their forces."""
        for _, nodes, size in self._components.group_by_size():
            points = self._points[:, nodes].reshape(3, -1, size)
            force = self._force[:, nodes].reshape(3, -1, size)
            for batch in _split_range(points.shape[1], _PAIRS_PER_BATCH // size**2):
                for rows in _split_range(size, _PAIRS_PER_BATCH // size):
                    yield (
                        points[:, batch, rows, None],
                        points[:, batch, None],
                        force[:, batch, rows],
                    )

    def advance(self, first: int, last: int) -> None:
        system, force = self._system, self._force
        for cooling in system.cooling[first:last]:
            for own, others, total in self._batches:
                deltas = own - others
                repulsion = laws.compute_fr_repulsion(_compute_squared_norms(deltas))
                np.einsum("acij,cij->aci", deltas, repulsion, out=total)
            edges, d2 = self._measure_edges()
            force += self._sum_by_node(edges * laws.compute_fr_attraction(d2, self._weights))
            step = laws.compute_fr_step(_compute_squared_norms(force), system.extents * cooling)
            self._points += force * step


class _SpringSimulation(_EdgeSimulation):
    def __init__(self, workspace: NumpyWorkspace, system: SpringSystem) -> None:
        super().__init__(workspace)
        node_count = self._components.node_count
        self._system = system
        self._mobility = laws.ONE if system.mobility is None else system.mobility
        self._hops = workspace.hops.reshape(*system.pivots.shape[:2], node_count)
        self._lengths, self._stiffness = workspace.compute_springs(system.stiffness_exponents)
        self._labels = self._components.label_nodes()
        self._velocity = np.zeros_like(self._points)
        self._margin = int(system.near_offsets.max(initial=0))
        self._curve = np.full((3, node_count + 2 * self._margin), laws.PADDING_COORDINATE)
        self._windows = sliding_window_view(self._curve, node_count, axis=1)
        self._near_weights = np.tile(system.near_weights, 2)[:, None]
        offsets = system.near_offsets.astype(np.intp)
        self._near_rows = self._margin + np.hstack([offsets, -offsets])
        self._tiles = list(_split_range(node_count, _PAIRS_PER_BATCH // NEAR_COUNT))

    def advance(self, first: int, last: int) -> None:
        for iteration in range(first, last):
            gains = self._system.schedule[iteration]
            force, total = self._compute_near_forces(iteration, gains)
            for nodes in self._tiles:
                far_force, stiffness = self._compute_far_forces(nodes, iteration, gains)
                force[:, nodes] += far_force
                total[nodes] += stiffness
            edge_gain, length_gain, *shape = gains[EDGE_GAIN:]
            deltas, d2 = self._measure_edges()
            stiffness = laws.compute_edge_stiffness(d2, edge_gain * self._stiffness, *shape)
            springs = laws.compute_spring_force(d2, length_gain * self._lengths, stiffness)
            force += self._sum_by_node(deltas * springs)
            total += self._sum_by_node(stiffness)
            self._velocity *= gains[MOMENTUM]
            self._velocity += force * (gains[RATE] * self._mobility / total)
            self._points += self._velocity

    def _compute_near_forces(self, iteration: int, gains: Floats) -> tuple[Floats, Floats]:
        transform, margin = self._system.cell_transforms[iteration], self._margin
        cells = np.einsum("ab,bn->an", transform[:, :3], self._points) + transform[:, 3:]
        x, y, z = cells.astype(np.int64)
        order = laws.get_key_node(np.sort(laws.compute_curve_key(x, y, z, np.arange(len(x)))))
        self._curve[:, margin:-margin] = self._points.take(order, axis=1)
        force, total = np.empty_like(self._points), np.empty(len(order), dtype=np.float32)
        gain, inner, outer, saturation = gains[NEAR_GAIN:EDGE_GAIN]
        for tile in self._tiles:
            others = self._windows[:, self._near_rows[iteration], tile]
            deltas = self._windows[:, margin, None, tile] - others
            factors = laws.compute_near_repulsion(_compute_squared_norms(deltas), inner, outer)
            factors *= self._near_weights
            sums = factors.sum(axis=0)
            scale = laws.compute_near_scale(sums, gain, saturation)
            force[:, order[tile]] = scale * _sum_weighted(deltas, factors)
            total[order[tile]] = scale * sums * laws.NEAR_STIFFNESS
        return force, total

    def _compute_far_forces(
        self, nodes: slice, iteration: int, gains: Floats
    ) -> tuple[Floats, Floats]:
        system, group = self._system, iteration % len(self._system.pivots)
        own, labels = self._points[:, None, nodes], self._labels[nodes]
        if labels[0] == labels[-1]:
            labels = labels[:1]
        pivot_strength, pivot_softening, far_strength, far_softening = system.coefficients[labels].T

        deltas = own - self._points.take(system.pivots[group][:, labels], axis=1)
        hops = self._hops[group, :, nodes].astype(np.float32)
        stiffness = (
            pivot_strength * gains[PIVOT_GAIN] * laws.compute_pivot_stiffness(hops, pivot_softening)
        )
        springs = laws.compute_spring_force(_compute_squared_norms(deltas), hops, stiffness)
        force = _sum_weighted(deltas, springs)

        first, end = (self._components.bounds[labels + side].astype(np.intp) for side in (0, 1))
        strides = system.strides[iteration, :, None] * (end - first).astype(np.float32)
        partners = np.arange(nodes.start, nodes.stop) + strides.astype(np.intp)
        partners -= (partners >= end) * (end - first)
        deltas = own - self._points.take(partners, axis=1)
        repulsion = laws.compute_far_repulsion(_compute_squared_norms(deltas), far_softening)
        force += far_strength * gains[FAR_GAIN] * _sum_weighted(deltas, repulsion)
        return force, stiffness.sum(axis=0)


def _split_range(count: int, length: int) -> Iterator[slice]:
    length = max(length, 1)
    return (slice(first, min(first + length, count)) for first in range(0, count, length))


def _compute_squared_norms(vectors: Floats) -> Floats:
    return np.asarray(np.einsum("a...,a...->...", vectors, vectors))


def _sum_weighted(deltas: Floats, factors: Floats) -> Floats:
    return np.asarray(np.einsum("akn,kn->an", deltas, factors))
