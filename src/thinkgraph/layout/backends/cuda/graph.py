"""Builds a network's renumbered sparse rows on the GPU, from one upload of its edges."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from thinkgraph.layout.adjacency import (
    Components,
    describe_components,
    scale_weights,
    split_into_tiles,
)
from thinkgraph.layout.arrays import Floats, Integers
from thinkgraph.layout.backends.cuda import abi
from thinkgraph.layout.backends.cuda.abi import Numbering, Records, Rows, SearchState, Tiles
from thinkgraph.layout.backends.cuda.stream import Stream
from thinkgraph.layout.inputs import EdgeList

HostSearch = Callable[[Integers, Integers, Integers], tuple[Integers, Integers]]

# A level of the search costs the GPU about as long as this many visits cost the CPU. So a network
# that goes on with narrower levels, such as a long chain, is searched on the host.
FREE_LEVELS, VISITS_PER_LEVEL = 2_000, 500
VISITS_PER_THREAD, MEASURED_TILE_SIZE = 64, 1024
# Keeps a weight that is negligible beside the largest from becoming 0 in float32.
_MIN_SCALED_WEIGHT = 1e-30
# A sort is fastest with at least this many keys for each thread.
_KEYS_PER_THREAD = 4


class DeviceGraph(NamedTuple):
    components: Components
    rows: Rows
    numbering: Numbering
    mean_log_weight: int
    """The address of a float, if there are weights."""


class RecordSorter:
    """Sorts up to `max_count` records."""

    def __init__(self, stream: Stream, max_count: int) -> None:
        self._stream = stream
        limit = stream.device.multiprocessor_count
        thread_count = stream.count_blocks(max_count // _KEYS_PER_THREAD, limit) * abi.BLOCK_SIZE
        self._table = stream.allocate(8 * ((thread_count // abi.WARP_SIZE << abi.RADIX_BITS) + 1))

    def sort(
        self, source: Records, spare: Records, count: int, low_bit: int, high_bit: int
    ) -> tuple[Records, Records]:
        """Sort stably by a range of bits. Returns the sorted buffers, and then the other ones."""
        arguments = source, spare, source.weights != 0, count, low_bit, high_bit, self._table
        self._stream.launch_cooperative("sort_records", count // _KEYS_PER_THREAD, *arguments)
        pass_count = len(range(low_bit, high_bit, abi.RADIX_BITS))
        return (spare, source) if pass_count % 2 else (source, spare)


class TileMeasurer:
    """Sums points by component: the GPU sums tiles in float32, and the host those in float64."""

    def __init__(self, stream: Stream, bounds: Integers) -> None:
        rows = split_into_tiles(bounds, MEASURED_TILE_SIZE)
        self._stream, self._tiles = stream, Tiles(len(rows), stream.upload(rows))
        self._first_tiles = rows[:, 0].searchsorted(bounds[:-1])
        self._centres = stream.allocate(12 * len(self._first_tiles))
        self._results = stream.allocate(16 * len(rows))

    def compute_sums(self, points: int, plane_size: int) -> Floats:
        results = self._measure(points, plane_size, np.zeros((3, len(self._first_tiles))))
        return np.add.reduceat(results[:3], self._first_tiles, axis=1, dtype=np.float64)

    def compute_radii(self, points: int, plane_size: int, centres: Floats) -> Floats:
        squares = self._measure(points, plane_size, centres)[3]
        return np.asarray(np.sqrt(np.maximum.reduceat(squares, self._first_tiles)))

    def _measure(self, points: int, plane_size: int, centres: Floats) -> Floats:
        stream, count = self._stream, self._tiles.tile_count
        stream.upload(centres.T.astype(np.float32), self._centres)
        arguments = points, plane_size, self._tiles, self._centres, self._results
        stream.launch_strided("measure_tiles", count * abi.WARP_SIZE, *arguments)
        return stream.download(self._results, np.float32, count, 4).T


class GraphBuilder:
    """The steps of `HostWorkspace`'s constructor, with the same result."""

    def __init__(self, stream: Stream, edges: EdgeList, search_on_host: HostSearch) -> None:
        self._stream, self._search_on_host = stream, search_on_host
        self._pairs, self._weights = scale_weights(edges.pairs, edges.weights)
        self._node_count, self._key_count = len(edges.nodes), 2 * len(self._pairs)
        self._bits = self._node_count.bit_length()
        self._capacity = max(self._key_count, self._node_count) + 1
        self._sorter = RecordSorter(stream, self._capacity)

    def build(self) -> DeviceGraph:
        stream, has_weights = self._stream, self._weights is not None
        sizes = [8 * self._capacity] * 2 + [4 * self._key_count * has_weights] * 3
        sizes += [4 * self._key_count] * 2 + [4 * self._node_count + 4]
        with stream.allocate_temporary(*sizes) as (keys, spare_keys, *buffers):
            weights, spare_weights, row_weights, sources, neighbours, offsets = buffers
            records = Records(keys, weights * has_weights), Records(spare_keys, spare_weights)
            rows = Rows(self._node_count, 0, offsets, sources, neighbours, row_weights, has_weights)
            rows = self._build_rows(*records, rows)
            components, order_keys = self._order_nodes(rows, keys, spare_keys)
            new_rows, numbering = self._renumber_rows(rows, components, order_keys)
            mean_log_weight = self._normalize_weights(new_rows, row_weights) if has_weights else 0
        return DeviceGraph(components, new_rows, numbering, mean_log_weight)

    def _build_rows(self, records: Records, spare: Records, rows: Rows) -> Rows:
        stream, pairs, count = self._stream, self._pairs, self._key_count
        if not (pairs.dtype.isnative and pairs.itemsize >= 4):
            pairs = pairs.astype(np.int32)
        stream.upload(pairs, spare.keys)
        if self._weights is not None:
            stream.upload(np.maximum(self._weights, _MIN_SCALED_WEIGHT).astype("f4"), spare.weights)
        edges = spare.keys, pairs.itemsize // 4, len(pairs), spare.weights, rows.has_weights
        stream.launch_strided("pack_edges", count, edges, self._bits, records)
        records, spare = self._sorter.sort(records, spare, count, 0, 2 * self._bits)
        arguments = records, count, self._bits, spare.keys, rows
        stream.launch_cooperative("build_rows", self._capacity, *arguments)
        return rows._replace(slot_count=stream.read_integer(spare.keys + 8 * count))

    def _order_nodes(self, rows: Rows, keys: int, counts: int) -> tuple[Components, int]:
        """The components, and the address of keys of (component, node) in the new order."""
        stream, node_count, bits = self._stream, self._node_count, self._bits
        sizes = [8 * node_count] * 2 + [4 * node_count] * 4
        with stream.allocate_temporary(*sizes) as (root_keys, spare_keys, *buffers):
            roots, queue, first_visits, claims = buffers
            scalar = stream.upload(np.zeros(1, dtype=np.int64))
            arguments = rows, bits, claims, roots, root_keys, scalar
            stream.launch_cooperative("label_components", self._capacity, *arguments)
            root_keys = self._sort_keys(root_keys, spare_keys, bits, 2 * bits)
            root_count = stream.read_integer(scalar)
            sorted_roots = stream.download(root_keys, np.int64, root_count)

            state = SearchState(queue, first_visits, claims, keys, counts)
            source = root_keys, root_count, bits
            limits = FREE_LEVELS, VISITS_PER_LEVEL
            # Most levels are narrow, and a barrier is cheaper among fewer blocks.
            thread_count = self._capacity // VISITS_PER_THREAD
            stream.launch_cooperative(
                "search_in_order", thread_count, rows, source, state, limits, scalar
            )
            if (depth := stream.read_integer(scalar)) < 0:
                depth = self._search_chains(rows, sorted_roots & ((1 << bits) - 1), queue)

            stream.launch_cooperative(
                "pack_queue", node_count, node_count, queue, roots, source, claims, keys
            )
            keys = self._sort_keys(keys, counts, 32, 32 + (root_count - 1).bit_length())
        return describe_components(node_count - (sorted_roots >> bits), depth), keys

    def _sort_keys(self, keys: int, spare: int, low_bit: int, high_bit: int) -> int:
        records = Records(keys, 0), Records(spare, 0)
        return int(self._sorter.sort(*records, self._node_count, low_bit, high_bit)[0].keys)

    def _search_chains(self, rows: Rows, roots: Integers, queue: int) -> int:
        """Fill `queue` by a search on the host, and return its depth."""
        offsets = self._stream.download(rows.offsets, np.uint32, rows.node_count + 1)
        neighbours = self._stream.download(rows.neighbours, np.uint32, rows.slot_count)
        hops, order = self._search_on_host(offsets, neighbours, roots.astype(np.uint32))
        self._stream.upload(order, queue)
        return int(hops.max())

    def _renumber_rows(
        self, old: Rows, components: Components, keys: int
    ) -> tuple[Rows, Numbering]:
        allocate, slot_bytes = self._stream.allocate, 4 * old.slot_count
        new = old._replace(
            node_count=components.node_count,
            offsets=allocate(4 * components.node_count + 4),
            sources=allocate(slot_bytes),
            neighbours=allocate(slot_bytes),
            weights=allocate(slot_bytes) if old.has_weights else 0,
        )
        numbering = Numbering(*(allocate(4 * old.node_count) for _ in Numbering._fields))
        self._stream.launch_cooperative("renumber_rows", self._capacity, old, keys, new, numbering)
        return new, numbering

    def _normalize_weights(self, rows: Rows, log_weights: int) -> int:
        """Scale the weights to a mean of 1, and return the address of their mean logarithm."""
        stream = self._stream
        measurer = TileMeasurer(stream, np.array([0, rows.slot_count]))

        def upload_mean(values: int) -> int:
            # With a plane size of 0, each value is a point with three equal coordinates.
            total = measurer.compute_sums(values, plane_size=0)[0]
            return stream.upload((total / rows.slot_count).astype(np.float32))

        mean = upload_mean(rows.weights)
        stream.launch_strided("normalize_weights", rows.slot_count, rows, mean, log_weights)
        return upload_mean(log_weights)
