"""The stages that the `numpy` and `cpu` back ends share: NumPy, by chunks, on a pool of threads."""

from abc import ABC, abstractmethod

import numpy as np

from thinkgraph.layout import laws
from thinkgraph.layout.adjacency import Adjacency, describe_components, scale_weights
from thinkgraph.layout.arrays import Floats, Integers
from thinkgraph.layout.backends.interface import Landmarks
from thinkgraph.layout.inputs import EdgeList
from thinkgraph.layout.noise import generate_points
from thinkgraph.layout.packing import compute_centres, compute_radii
from thinkgraph.layout.parallel import ThreadPool

_LOW_WORD = 0xFFFFFFFF


class HostWorkspace(ABC):
    """A `Workspace` in main memory. A subclass supplies the searches and the iterations."""

    hops: Integers

    def __init__(self, edges: EdgeList, threads: int) -> None:
        self.pool = ThreadPool(threads)
        rows = self._build_rows(len(edges.nodes), *scale_weights(edges.pairs, edges.weights))
        self.graph = self._renumber_nodes(*rows)
        self.components = self.graph.components
        self.points: Floats = np.zeros((3, self.components.node_count), dtype=np.float32)

    @staticmethod
    @abstractmethod
    def search(
        offsets: Integers, neighbours: Integers, roots: Integers
    ) -> tuple[Integers, Integers]:
        """The hops and the queue of `search_breadth_first`."""

    @abstractmethod
    def triangulate_points(self, landmarks: Landmarks) -> None: ...

    def sort_keys(self, keys: Integers, low_bit: int, high_bit: int) -> Integers:
        """Sort non-negative int64 keys, which are already in order by the bits below `low_bit`."""
        keys.sort()
        return keys

    def read_adjacency(self) -> Adjacency:
        return self.graph

    def read_points(self) -> Floats:
        return self.points.copy()

    def write_points(self, points: Floats) -> None:
        self.points = np.array(points, dtype=np.float32, order="C")

    def read_positions(self, offsets: Floats, dim: int) -> Floats:
        order, count = self.graph.order, self.components.count
        positions = np.empty((len(order), dim), dtype=np.float32)
        positions[order[self.components.node_count :]] = offsets[:dim, count:].T
        labels, rows = self.components.label_nodes(), positions.view(f"V{4 * dim}")

        def write_rows(first: int, last: int) -> None:
            moved = self.points[:dim, first:last] + offsets[:dim].take(labels[first:last], axis=1)
            # Scattering whole rows as opaque items is several times faster than a 2-D index.
            rows.put(order[first:last], np.ascontiguousarray(moved.T).view(rows.dtype))

        self.pool.run_chunks(write_rows, len(labels))
        return positions

    def gather_hops(self, flat_indices: Integers) -> Integers:
        return self.hops.take(flat_indices)

    def project_landmarks(self, landmarks: Landmarks, noise_seed: int, dim: int) -> None:
        self.triangulate_points(landmarks)
        graph, node_count = self.graph, self.components.node_count
        parents = np.empty(node_count, dtype=np.intp)
        noise = self._generate_points(noise_seed, dim)

        def find_parents(first: int, last: int) -> None:
            # A node's parent in the breadth-first tree is its neighbour with the lowest index.
            starts = graph.offsets[first:last]
            lowest = np.minimum.reduceat(graph.neighbours[: graph.offsets[last]], starts)
            parents[first:last] = np.minimum(lowest, np.arange(first, last))

        def add_noise(first: int, last: int) -> None:
            nodes, total = parents[first:last], noise[:, first:last].copy()
            for _ in range(laws.NOISE_ANCESTORS):
                total += noise.take(nodes, axis=1)
                nodes = parents.take(nodes)
            self.points[:dim, first:last] += laws.START_NOISE * total

        self.pool.run_chunks(find_parents, node_count)
        self.pool.run_chunks(add_noise, node_count)

    def randomize_points(self, extents: Floats, seed: int, dim: int) -> None:
        self.points[:dim] = self._generate_points(seed, dim) * extents

    def compute_centres(self) -> Floats:
        return compute_centres(self.points, self.components.bounds)

    def compute_radii(self, centres: Floats) -> Floats:
        return compute_radii(self.points, self.components.bounds, centres)

    def translate_components(self, offsets: Floats) -> None:
        self.points += offsets.repeat(self.components.sizes, axis=1)

    def compute_springs(self, exponents: Floats) -> tuple[Floats, Floats]:
        """The rest length and the base stiffness of each slot."""
        graph = self.graph
        log_degrees = np.log(graph.degrees, dtype=np.float32)
        lengths, stiffness = (
            log_degrees.repeat(graph.degrees),
            np.empty_like(graph.neighbours, "f4"),
        )
        log_weights = None if graph.weights is None else np.log(graph.weights)
        if log_weights is not None:
            log_weights -= log_weights.mean()

        def compute_chunk(first: int, last: int) -> None:
            slots = slice(first, last)
            ends = lengths[slots], log_degrees.take(graph.neighbours[slots])
            spring = laws.compute_edge_length(*ends), laws.compute_base_stiffness(*ends, exponents)
            if log_weights is not None:
                spring = laws.apply_edge_weight(*spring, log_weights[slots], exponents)
            lengths[slots], stiffness[slots] = spring

        self.pool.run_chunks(compute_chunk, len(lengths))
        return lengths, stiffness

    def close(self) -> None:
        self.pool.close()

    def _generate_points(self, seed: int, dim: int) -> Floats:
        node_count = self.components.node_count
        points = np.empty((dim, node_count), dtype=np.float32)

        def generate_chunk(first: int, last: int) -> None:
            points[:, first:last] = generate_points(seed, node_count, dim, first, last)

        self.pool.run_chunks(generate_chunk, node_count)
        return points

    def _build_rows(
        self, node_count: int, pairs: Integers, weights: Floats | None
    ) -> tuple[Integers, Integers, Floats | None]:
        """Sparse rows in the caller's numbering. Repeated edges merge, and add their weights."""
        bits = node_count.bit_length()
        keys: Integers = np.empty(2 * len(pairs), dtype=np.int64)

        def pack_pairs(first: int, last: int) -> None:
            sources, targets = pairs[first:last].astype(np.int64, copy=False).T
            keys[first:last] = sources << bits | targets
            keys[len(pairs) :][first:last] = targets << bits | sources

        self.pool.run_chunks(pack_pairs, len(pairs))
        if weights is None:
            keys = self.sort_keys(keys, 0, 2 * bits)
        else:
            order = self._argsort_pairs(keys, bits)
            keys, weights = keys.take(order), np.tile(weights, 2).take(order)

        is_kept = np.ones(len(keys), dtype=bool)
        neighbours = np.empty(len(keys), dtype=np.uint32)

        def unpack_keys(first: int, last: int) -> None:
            neighbours[first:last] = targets = keys[first:last] & ((1 << bits) - 1)
            is_kept[first:last] = keys[first:last] >> bits != targets
            first = max(first, 1)
            is_kept[first:last] &= keys[first:last] != keys[first - 1 : last - 1]

        self.pool.run_chunks(unpack_keys, len(keys))
        if not is_kept.all():
            keys, neighbours = keys[is_kept], neighbours[is_kept]
        if weights is not None:
            totals = np.add.reduceat(weights, np.flatnonzero(is_kept))
            weights = np.maximum(totals / totals.mean(), laws.MIN_WEIGHT).astype(np.float32)

        offsets = np.empty(node_count + 1, dtype=np.uint32)

        def find_offsets(first: int, last: int) -> None:
            low, high = keys.searchsorted([first << bits, last << bits])
            degrees = np.bincount((keys[low:high] >> bits) - first, minlength=last - first)
            offsets[first:last] = low + degrees.cumsum() - degrees

        self.pool.run_chunks(find_offsets, node_count + 1)
        return offsets, neighbours, weights

    def _argsort_pairs(self, keys: Integers, bits: int) -> Integers:
        """Two sorts of keys that carry their index are several times faster than `np.argsort`."""
        indices = np.arange(len(keys))
        by_target = self.sort_keys((keys & ((1 << bits) - 1)) << 32 | indices, 32, 32 + bits)
        by_target &= _LOW_WORD
        by_source = self.sort_keys(keys.take(by_target) >> bits << 32 | indices, 32, 32 + bits)
        return by_target.take(by_source & _LOW_WORD)

    def _renumber_nodes(
        self, offsets: Integers, neighbours: Integers, weights: Floats | None
    ) -> Adjacency:
        nodes = np.arange(len(offsets) - 1, dtype=np.uint32)
        hops, order = self.search(offsets, neighbours, nodes)
        sizes = np.diff(np.flatnonzero(hops.take(order) == 0), append=len(order))
        if len(sizes) > 1:
            order = order[np.argsort(-sizes.repeat(sizes), kind="stable")]
        components = describe_components(np.sort(sizes)[::-1], int(hops.max(initial=0)))
        rank = np.empty_like(nodes)
        rank[order] = nodes

        degrees = (offsets[1:] - offsets[:-1]).take(order[: components.node_count])
        new_offsets = np.zeros(len(degrees) + 1, dtype=np.uint32)
        np.cumsum(degrees, out=new_offsets[1:])
        new_neighbours = np.empty_like(neighbours)
        new_weights = None if weights is None else np.empty_like(weights)

        def copy_rows(first: int, last: int) -> None:
            low, high = int(new_offsets[first]), int(new_offsets[last])
            shifts = offsets.take(order[first:last]).astype(np.intp) - new_offsets[first:last]
            slots = shifts.repeat(degrees[first:last]) + np.arange(low, high)
            new_neighbours[low:high] = rank.take(neighbours.take(slots))
            if weights is not None and new_weights is not None:
                new_weights[low:high] = weights.take(slots)

        self.pool.run_chunks(copy_rows, len(degrees))
        return Adjacency(components, new_offsets, new_neighbours, new_weights, order)
