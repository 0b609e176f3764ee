"""Start from given positions, in any units, and initialize the nodes that have none.

A short layout from scratch is the reference: it gives the scale of the positions, shows whether
they are tangled, and supplies a shape where too few are given to define one.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from thinkgraph.layout.adjacency import Adjacency, Components
from thinkgraph.layout.anchors import Anchors
from thinkgraph.layout.arrays import Floats, Integers, Mask
from thinkgraph.layout.backends.interface import Workspace
from thinkgraph.layout.methods import Start, start_simulation
from thinkgraph.layout.noise import derive_seed, generate_points
from thinkgraph.layout.options import Options
from thinkgraph.layout.packing import compute_centres, compute_radii, pack_components

REFERENCE_ITERATIONS = {"auto": 20, "cluster": 100, "fr": 20}
# Given edges this many times longer than the reference's mean that the start is not a layout.
_MAX_EDGE_STRETCH = 1.5
# They are shorter than this only if adjacent nodes were given the same point.
_MIN_EDGE_STRETCH = 0.25
# The mobility of converged nodes while new nodes are inserted, and while the whole is refined.
_INSERTION_MOBILITY, _REFINEMENT_MOBILITY = 0.0005, 0.1
_MOBILITY_ITERATIONS = 80
# An axis with less than this fraction of the largest variance holds only rounding errors.
_MAX_DEGENERATE_VARIANCE = 1e-10
# The fraction of the reference's variance on such axes from which the network needs them.
_MIN_REQUIRED_VARIANCE = 0.02


class Units(NamedTuple):
    """The caller's coordinates are `origin + scale * points`."""

    origin: Floats
    scale: float


class WarmStart:
    """The start for given positions, and the conversion of frames back to their units."""

    def __init__(self, workspace: Workspace, options: Options, anchors: Anchors) -> None:
        graph, linked_count = workspace.read_adjacency(), workspace.components.node_count
        self._workspace, self._order = workspace, graph.order
        self._given = given = anchors.points[graph.order].T
        is_given, is_pinned = ~np.isnan(given[0]), anchors.pinned[graph.order]
        self.start: Start | None = None
        self._units = Units(np.zeros((options.dim, 1)), 1.0)
        if is_given[linked := slice(linked_count)].any():
            reference = _compute_reference_layout(workspace, graph, options, is_given[linked])
            self.start, self._units = _build_start(
                graph, given[:, linked], is_pinned[linked], reference, options
            )
        self._restore_scale: Callable[[Floats], Floats] | None = None
        if self.start and self.start.is_converged and is_given[linked].all():
            if is_pinned[linked].sum() > 1:
                self.start, self._units = _calibrate_scale(
                    workspace, graph, options, self.start, self._units
                )
            self._restore_scale = partial(
                _restore_scale, graph, given=given[:, linked], is_pinned=is_pinned[linked]
            )
        isolated_ends = np.arange(linked_count, len(is_given)) + 1
        self._bounds = np.concatenate([graph.components.bounds, isolated_ends])
        self._keeps_point = is_pinned | (is_given & (np.arange(len(is_given)) >= linked_count))
        is_anchor = is_given if self.start is None or self.start.is_converged else is_pinned
        self._is_fixed_component = np.logical_or.reduceat(is_anchor, self._bounds[:-1])

    def read_positions(self, margin: float) -> Floats:
        (origin, scale), bounds = self._units, self._bounds
        points = np.zeros_like(self._given)
        linked = origin + scale * self._workspace.read_points()[: len(points)]
        if self._restore_scale:
            linked = self._restore_scale(linked)
        points[:, : linked.shape[1]] = linked
        points = np.where(self._keeps_point, self._given, points)
        centres = compute_centres(points, bounds)
        radii = compute_radii(points, bounds, centres)
        offsets = pack_components(centres, radii, margin * scale, self._is_fixed_component)
        positions = np.empty(points.shape[::-1], dtype=np.float32)
        positions[self._order] = (points + offsets.repeat(np.diff(bounds), axis=1)).T
        return positions


def _compute_reference_layout(
    workspace: Workspace, graph: Adjacency, options: Options, is_given: Mask
) -> Floats:
    """(dim, n) points at the scale of `options.method`. Overwrites the workspace's points."""
    # A short `fr` has the right scale but a folded shape, which a few pins cannot be aligned with.
    has_few_points = 2 * is_given.sum() < len(is_given)
    method = "auto" if options.method == "fr" and has_few_points else options.method
    reference_options = options._replace(method=method, iterations=REFERENCE_ITERATIONS[method])
    start_simulation(workspace, reference_options, None)(0, reference_options.iterations)
    points = workspace.read_points()[: options.dim]
    if method == options.method:
        return points
    # At equilibrium under `fr`, the cubes of the edge lengths sum to the number of node pairs.
    cubes = np.sum(_compute_edge_lengths(points, graph.list_sources(), graph.neighbours) ** 3)
    sizes = graph.components.sizes
    return np.asarray(points * np.cbrt(sizes @ (sizes - 1) / cubes))


def _build_start(
    graph: Adjacency, given: Floats, is_pinned: Mask, reference: Floats, options: Options
) -> tuple[Start, Units]:
    """`given`, with NaN for a missing position, and `reference` are (dim, n)."""
    components, (dim, node_count) = graph.components, given.shape
    is_given = ~np.isnan(given[0])
    given_centres = _compute_given_centres(components, given, is_given)
    target = np.where(is_given, given - given_centres, 0)
    source = reference - _compute_given_centres(components, reference, is_given)
    spreads = np.square(target).sum(), np.square(source[:, is_given]).sum()
    scale = float(np.sqrt(spreads[0] / spreads[1])) if min(spreads) > 0 else 1.0
    units = Units(given[:, is_given].mean(axis=1, keepdims=True), scale)

    is_anchored = np.logical_or.reduceat(is_given, components.bounds[:-1]).repeat(components.sizes)
    aligned = _align_components(components, source, target)
    fitted = aligned + (given_centres - units.origin) / scale
    # Components with no given node stay distant from the others until they are packed.
    clearance = 4 * np.abs(fitted[:, is_anchored]).max() + 2 * np.abs(reference).max()
    fitted = np.where(is_anchored, fitted, reference + (0 if is_anchored.all() else clearance))
    points = np.where(is_given, (given - units.origin) / scale, fitted)

    edge_length = _compute_mean_edge_length(graph, reference, is_given)
    stretch = _compute_mean_edge_length(graph, points, is_given) / edge_length
    is_converged = bool(2 * is_given.sum() >= is_anchored.sum() and stretch <= _MAX_EDGE_STRETCH)
    if is_given.all() and options.iterations:
        # No force moves a node off a line or a plane that holds every node.
        offsets = _project_onto_degenerate_axes(aligned, target) * ~is_pinned
        if np.square(offsets).sum() > _MIN_REQUIRED_VARIANCE * np.square(aligned).sum():
            points, is_converged = points + offsets, False
    mobility = np.ones(node_count, dtype=np.float32)
    if is_converged:
        # The reference's edges reach their lengths before it has expanded to its full size.
        stretch = max(stretch, _MIN_EDGE_STRETCH)
        points, units = points / stretch, units._replace(scale=scale * stretch)
        jitter = generate_points(derive_seed(options.seed, 4), node_count, dim, 0, node_count)
        _insert_new_nodes(graph, points, is_given, jitter * edge_length / 2)
        mobility[is_given] = _REFINEMENT_MOBILITY if is_given.all() else _INSERTION_MOBILITY
        # Drift grows with the number of steps and with their momentum, which `cluster` has more of.
        mobility[is_given] /= max(1, options.iterations / _MOBILITY_ITERATIONS) ** 1.5
    mobility[is_pinned] = 0
    padded = np.zeros((3, node_count), dtype=np.float32)
    padded[:dim] = points
    return Start(padded, mobility, is_converged), units


def _calibrate_scale(
    workspace: Workspace, graph: Adjacency, options: Options, start: Start, units: Units
) -> tuple[Start, Units]:
    """Scale `start` as a trial refinement without pins does. Overwrites the workspace's points.

    This serves components with several pins, which `_restore_scale` cannot correct afterwards.
    """
    trial = start._replace(mobility=np.full_like(start.mobility, start.mobility.max()))
    start_simulation(workspace, options, trial)(0, options.iterations)
    before, after = (
        float(_compute_edge_lengths(points, graph.list_sources(), graph.neighbours).mean())
        for points in (start.points, workspace.read_points())
    )
    ratio = after / before if before and after else 1.0
    return start._replace(points=start.points * ratio), units._replace(scale=units.scale / ratio)


def _restore_scale(graph: Adjacency, points: Floats, given: Floats, is_pinned: Mask) -> Floats:
    """Give refined `points` the mean edge length and the component centres of `given`.

    The reference only estimates the scale at which the forces balance, and repeated refinement
    would compound its error. A component is scaled about its pin; with several it is unchanged.
    """
    components = graph.components
    pin_counts = np.add.reduceat(is_pinned, components.bounds[:-1], dtype=np.int64)
    pin_counts = pin_counts.repeat(components.sizes)
    is_scalable = pin_counts < 2
    if not (length := _compute_mean_edge_length(graph, points, is_scalable)):
        return points
    scale = _compute_mean_edge_length(graph, given, is_scalable) / length
    is_origin = is_pinned | (pin_counts == 0)
    scaled = scale * (points - _compute_given_centres(components, points, is_origin))
    scaled += _compute_given_centres(components, given, is_origin)
    return np.where(is_scalable, scaled, points)


def _project_onto_degenerate_axes(points: Floats, target: Floats) -> Floats:
    """The part of `points` along the axes on which the centred `target` has no variance."""
    variances, axes = np.linalg.eigh(target @ target.T)
    axes = axes[:, variances <= _MAX_DEGENERATE_VARIANCE * variances[-1]]
    return np.asarray(axes @ (axes.T @ points))


def _compute_given_centres(components: Components, points: Floats, is_given: Mask) -> Floats:
    """For each node, the mean of the given nodes in its component."""
    firsts = components.bounds[:-1]
    sums = np.add.reduceat(np.where(is_given, points, 0), firsts, axis=1, dtype=np.float64)
    counts = np.add.reduceat(is_given, firsts, dtype=np.int64)
    return np.asarray((sums / np.maximum(counts, 1)).repeat(components.sizes, axis=1))


def _align_components(components: Components, source: Floats, target: Floats) -> Floats:
    """Rotate each component of `source` to fit `target` best (orthogonal Procrustes)."""
    products = np.add.reduceat(target[:, None] * source[None], components.bounds[:-1], axis=2)
    left, _, right = np.linalg.svd(products.transpose(2, 0, 1))
    rotations = (left @ right).repeat(components.sizes, axis=0)
    return np.asarray(np.einsum("nab,bn->an", rotations, source))


def _compute_mean_edge_length(graph: Adjacency, points: Floats, is_given: Mask) -> float:
    """Over the edges between given nodes or, if there are none, over all edges."""
    sources, targets = graph.list_sources(), graph.neighbours
    if (both_given := is_given[sources] & is_given[targets]).any():
        sources, targets = sources[both_given], targets[both_given]
    return float(_compute_edge_lengths(points, sources, targets).mean())


def _compute_edge_lengths(points: Floats, sources: Integers, targets: Integers) -> Floats:
    return np.asarray(np.sqrt(sum(np.square(axis[sources] - axis[targets]) for axis in points)))


def _insert_new_nodes(graph: Adjacency, points: Floats, is_given: Mask, jitter: Floats) -> None:
    """Put each new node at the mean of its positioned neighbours, in breadth-first order."""
    has_point, frontier, degrees = is_given.copy(), np.flatnonzero(is_given), graph.degrees
    while len(frontier):
        counts = degrees[frontier]
        slots = (graph.offsets[frontier] - (counts.cumsum() - counts)).repeat(counts)
        targets = graph.neighbours[slots + np.arange(len(slots))]
        is_new = ~has_point[targets]
        sources = frontier.repeat(counts)[is_new]
        frontier, rows, links = np.unique(targets[is_new], return_inverse=True, return_counts=True)
        for axis, shift in zip(points, jitter, strict=True):
            axis[frontier] = np.bincount(rows, axis[sources]) / links + shift[frontier]
        has_point[frontier] = True
