"""A network on the GPU: its edges are uploaded once, and only its positions are downloaded."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate

import numpy as np

from thinkgraph.layout.adjacency import Adjacency, split_into_tiles
from thinkgraph.layout.arrays import Floats, Integers
from thinkgraph.layout.backends.cuda import abi
from thinkgraph.layout.backends.cuda.device import Device
from thinkgraph.layout.backends.cuda.graph import (
    GraphBuilder,
    HostSearch,
    RecordSorter,
    TileMeasurer,
)
from thinkgraph.layout.backends.cuda.stream import Stream
from thinkgraph.layout.backends.interface import FrSystem, Landmarks, Simulation, SpringSystem
from thinkgraph.layout.inputs import EdgeList
from thinkgraph.layout.laws import CELL_BITS, NODE_BITS

# Python handles Ctrl-C only between launches, and a display's watchdog ends a long one.
_MAX_PAIRS_PER_LAUNCH = 5 * 10**10


def _in_context[**P, Result](
    method: Callable[Concatenate[Any, P], Result],
) -> Callable[Concatenate[Any, P], Result]:
    """Run a method with its stream's context current, since any thread may call it."""

    @wraps(method)
    def call_in_context(self: Any, /, *arguments: P.args, **options: P.kwargs) -> Result:
        with self.stream.device.make_current():
            return method(self, *arguments, **options)

    return call_in_context


class CudaWorkspace:
    def __init__(self, device: Device, edges: EdgeList, search_on_host: HostSearch) -> None:
        with device.make_current():
            self.stream = stream = Stream(device)
            try:
                self.graph = GraphBuilder(stream, edges, search_on_host).build()
                self.components = components = self.graph.components
                self.bounds = stream.upload(components.bounds)
                self._total_count = len(edges.nodes)
                self.frames = abi.Frames(
                    *(stream.allocate(12 * len(edges.nodes)) for _ in range(2))
                )
                self._offsets = stream.allocate(12 * (components.count + components.isolated_count))
                self._measurer = TileMeasurer(stream, components.bounds)
            except BaseException:
                stream.close()
                raise
        self.hops = self.pivots = 0

    @_in_context
    def read_adjacency(self) -> Adjacency:
        rows, download = self.graph.rows, self.stream.download
        return Adjacency(
            self.components,
            download(rows.offsets, np.uint32, rows.node_count + 1),
            download(rows.neighbours, np.uint32, rows.slot_count),
            download(rows.weights, np.float32, rows.slot_count) if rows.has_weights else None,
            download(self.graph.numbering.order, np.uint32, self._total_count),
        )

    @_in_context
    def read_points(self) -> Floats:
        return self.stream.download(self.frames.points, np.float32, 3, self.components.node_count)

    @_in_context
    def write_points(self, points: Floats) -> None:
        self.stream.upload(points.astype(np.float32, copy=False), self.frames.points)

    @_in_context
    def read_positions(self, offsets: Floats, dim: int) -> Floats:
        stream, count, (points, output) = self.stream, self._total_count, self.frames
        source = points, self.components.node_count, count, *self.graph.numbering
        stream.upload(offsets.T, self._offsets)
        stream.launch_strided("export_positions", count, source, self._offsets, dim, output)
        return stream.download(output, np.float32, count, dim)

    @_in_context
    def compute_hops(self, pivots: Integers) -> None:
        stream, rows, (row_count, component_count) = self.stream, self.graph.rows, pivots.shape
        self.pivots = stream.upload(pivots)
        self.hops = self.hops or stream.allocate(4 * row_count * rows.node_count)
        queue_size = (rows.slot_count + 3 * rows.node_count) // 4
        with stream.allocate_temporary(4 * row_count * queue_size) as (queues,):
            arguments = rows, self.pivots, component_count, queues, queue_size, self.hops
            stream.launch("compute_hops", row_count, abi.SEARCH_BLOCK_SIZE, *arguments)

    @_in_context
    def gather_hops(self, flat_indices: Integers) -> Integers:
        stream, count = self.stream, flat_indices.size
        with stream.allocate_temporary(8 * count, 4 * count) as (indices, output):
            stream.upload(flat_indices.astype(np.int64, copy=False), indices)
            stream.launch_strided("gather_integers", count, self.hops, indices, count, output)
            return stream.download(output, np.uint32, *flat_indices.shape)

    @_in_context
    def project_landmarks(self, landmarks: Landmarks, noise_seed: int, dim: int) -> None:
        arrays = abi.LandmarkArrays(*map(self.stream.upload, landmarks))
        self._launch_on_points(
            "project_landmarks", self.graph.numbering, arrays, self.hops, noise_seed, dim
        )

    @_in_context
    def randomize_points(self, extents: Floats, seed: int, dim: int) -> None:
        self._launch_on_points("randomize_points", self.stream.upload(extents), seed, dim)

    @_in_context
    def compute_centres(self) -> Floats:
        sums = self._measurer.compute_sums(self.frames.points, self.components.node_count)
        return sums / self.components.sizes

    @_in_context
    def compute_radii(self, centres: Floats) -> Floats:
        return self._measurer.compute_radii(self.frames.points, self.components.node_count, centres)

    @_in_context
    def translate_components(self, offsets: Floats) -> None:
        self.stream.upload(offsets.T, self._offsets)
        labels = self.graph.numbering.component_labels
        self._launch_on_points("translate_components", labels, self._offsets)

    @_in_context
    def start_fr(self, system: FrSystem) -> Simulation:
        return _FrSimulation(self, system).advance

    @_in_context
    def start_springs(self, system: SpringSystem) -> Simulation:
        return _SpringSimulation(self, system).advance

    def swap_frames(self) -> None:
        self.frames = abi.Frames(self.frames.next_points, self.frames.points)

    def close(self) -> None:
        self.stream.close()

    def _launch_on_points(self, kernel: str, *arguments: Any) -> None:
        count = self.components.node_count
        self.stream.launch_strided(kernel, count, self.frames.points, count, *arguments)


class _FrSimulation:
    def __init__(self, workspace: CudaWorkspace, system: FrSystem) -> None:
        self._workspace, self.stream, components = workspace, workspace.stream, workspace.components
        warp_count = self.stream.device.multiprocessor_count * abi.BLOCK_SIZE // abi.WARP_SIZE
        # Tiles save loads, but only a warp for each node keeps the GPU busy with a small network.
        tile_size = abi.FR_TILE_SIZE if components.node_count > 2 * warp_count else 1
        tiles = split_into_tiles(components.bounds, tile_size)
        self._tiles = abi.Tiles(len(tiles), self.stream.upload(tiles))
        self._extents, self._cooling = map(self.stream.upload, system)
        pair_count = int(components.sizes @ components.sizes) + 100 * components.node_count
        self._batch_size = max(1, _MAX_PAIRS_PER_LAUNCH // pair_count)

    @_in_context
    def advance(self, first: int, last: int) -> None:
        workspace = self._workspace
        for begin in range(first, last, self._batch_size):
            count = min(self._batch_size, last - begin)
            self.stream.launch_cooperative(
                "run_fr_iterations",
                self._tiles.tile_count * 4 * abi.WARP_SIZE,  # Few warps in each of many blocks.
                *(workspace.frames, workspace.graph.rows, self._tiles, workspace.bounds),
                *(self._extents, self._cooling + 4 * begin, count),
            )
            if count % 2:
                workspace.swap_frames()
            self.stream.synchronize()


class _SpringSimulation:
    def __init__(self, workspace: CudaWorkspace, system: SpringSystem) -> None:
        self._workspace, self._system, self.stream = workspace, system, workspace.stream
        stream, rows, count = (
            workspace.stream,
            workspace.graph.rows,
            workspace.components.node_count,
        )
        self._motion = abi.Motion(*(stream.allocate(4 * width * count) for width in (3, 4, 1)))
        sizes = 4 * rows.slot_count, 4 * rows.slot_count, 8 * count + 8
        springs = abi.Springs._make([*map(stream.allocate, sizes), 0])
        exponents = stream.upload(system.stiffness_exponents)
        arguments = rows, workspace.graph.mean_log_weight, exponents, springs, self._motion
        stream.launch_cooperative("initialize_springs", rows.slot_count, *arguments)
        self._hub_chunk_count = stream.read_integer(springs.hub_chunk_offsets + 8 * count)
        self._springs = springs._replace(hub_forces=stream.allocate(16 * self._hub_chunk_count))
        if system.mobility is not None:
            stream.upload(system.mobility, self._motion.mobility)
        self._coefficients = stream.upload(system.coefficients)
        self._near_weights = stream.upload(system.near_weights)
        tables = system.schedule, system.cell_transforms, system.near_offsets, system.strides
        self._tables = [(stream.upload(table), 4 * table[:1].size) for table in tables]
        self._keys, self._spare_keys = (
            abi.Records(stream.allocate(8 * count), 0) for _ in range(2)
        )
        self._sorter = RecordSorter(stream, count)

    @_in_context
    def advance(self, first: int, last: int) -> None:
        for iteration in range(first, last):
            self._launch_iteration(iteration)
            self._workspace.swap_frames()
        self.stream.synchronize()

    def _launch_iteration(self, iteration: int) -> None:
        workspace, stream, rows = self._workspace, self.stream, self._workspace.graph.rows
        points, count = workspace.frames.points, rows.node_count
        gains, transform, offsets, strides = (
            address + iteration * size for address, size in self._tables
        )

        stream.launch_strided(
            "compute_curve_keys", count, points, count, transform, self._keys.keys
        )
        bits = NODE_BITS, NODE_BITS + CELL_BITS
        (keys, _), _ = self._sorter.sort(self._keys, self._spare_keys, count, *bits)
        curve = abi.Curve(keys, offsets, self._near_weights)
        arguments = points, count, *curve, gains, self._motion.near_forces
        stream.launch("repel_near_nodes", -(-count // abi.BLOCK_SIZE), abi.BLOCK_SIZE, arguments)
        if thread_count := self._hub_chunk_count * abi.WARP_SIZE:
            stream.launch_strided(
                "sum_hub_springs", thread_count, points, rows, self._springs, gains
            )

        group_count, group_size, component_count = self._system.pivots.shape
        first_row = iteration % group_count * group_size
        sample = abi.Sample(
            component_count,
            workspace.graph.numbering.component_labels,
            workspace.bounds,
            self._coefficients,
            workspace.pivots + 4 * first_row * component_count,
            workspace.hops + 4 * first_row * count,
            strides,
        )
        stream.launch_strided(
            "move_nodes", count, workspace.frames, rows, self._springs, self._motion, sample, gains
        )
