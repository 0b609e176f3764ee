"""The system of forces behind `auto` and `cluster`, in time linear in nodes and edges.

From a start by landmark MDS, four forces act on each node: springs along its edges, springs to
pivots with their hop distances as lengths, repulsion from nodes near it on a space-filling curve,
and repulsion from a few far nodes. Pivots, curve and far nodes change every iteration.
"""

from typing import NamedTuple

import numpy as np

from thinkgraph.layout.arrays import Floats
from thinkgraph.layout.backends.interface import (
    FAR_COUNT,
    NEAR_COUNT,
    PIVOT_GROUP_SIZE,
    Simulation,
    SpringSystem,
    Workspace,
)
from thinkgraph.layout.methods import Start
from thinkgraph.layout.methods.pivots import DistanceStatistics, choose_pivots, fit_landmarks
from thinkgraph.layout.noise import derive_seed, generate_fractions
from thinkgraph.layout.options import Options
from thinkgraph.layout.packing import pack_components

CELLS_PER_HOP = 12


Knots = tuple[float, ...]
"""A value at equal intervals from the first iteration to the last, interpolated geometrically."""


class Gains(NamedTuple):
    """In the order of the columns of `SpringSystem.schedule`, after the rate and the momentum."""

    pivot: Knots
    far: Knots
    near: Knots
    near_inner_softening: Knots
    near_outer_softening: Knots
    near_saturation: Knots
    edge: Knots
    length: Knots
    short_edge: Knots
    short_edge_decay: Knots


class Parameters(NamedTuple):
    """What distinguishes one spring method from another."""

    gains: Gains
    momentum: tuple[float, float]
    """In the first iteration and in the last."""
    rate_exponent: float
    final_rate: float
    stiffness_exponents: tuple[float, float, float]
    near_bands: tuple[int, ...]
    """NEAR_COUNT widths along the curve. One random node of each band represents the whole band."""


def start_springs(
    workspace: Workspace, options: Options, start: Start | None, parameters: Parameters
) -> Simulation:
    pivot_seed, noise_seed, stride_seed, cell_seed = (
        derive_seed(options.seed, i) for i in range(4)
    )
    pivots = choose_pivots(workspace.components, pivot_seed)
    if start is None:  # Otherwise its reference layout has computed the same hops.
        workspace.compute_hops(pivots)
    landmarks, statistics = fit_landmarks(workspace, pivots, options.dim)
    if start is None:
        # MDS puts whole branches on one point. Noise shared with ancestors separates them intact.
        workspace.project_landmarks(landmarks, noise_seed, options.dim)
        _separate_components(workspace, options.dim)
    jitter = generate_fractions(stride_seed, options.iterations, FAR_COUNT)
    bands = np.array(parameters.near_bands)
    draws = generate_fractions(derive_seed(options.seed, 5), options.iterations, NEAR_COUNT)
    near_offsets = bands.cumsum() - (draws * bands).astype(np.int64)
    system = SpringSystem(
        start.mobility if start else None,
        pivots.reshape(-1, PIVOT_GROUP_SIZE, workspace.components.count),
        _compute_coefficients(statistics),
        _build_schedule(parameters, options.iterations, bool(start and start.is_converged)),
        _build_cell_transforms(cell_seed, options.iterations, options.dim),
        np.array(parameters.stiffness_exponents, dtype=np.float32),
        near_offsets.astype(np.uint32),
        bands.astype(np.float32),
        # Far enough below 1 that a float32 product with a size stays below that size.
        strides=((np.arange(FAR_COUNT) + jitter) / FAR_COUNT * 0.9999).astype(np.float32),
    )
    return workspace.start_springs(system)


def _separate_components(workspace: Workspace, dim: int) -> None:
    """Leave each component twice its radius, so that none repels another as it expands."""
    if workspace.components.count > 1:
        centres = workspace.compute_centres()
        offsets = np.zeros_like(centres, dtype=np.float32)
        offsets[:dim] = pack_components(centres[:dim], 2 * workspace.compute_radii(centres), 4)
        workspace.translate_components(offsets)


def _compute_coefficients(statistics: DistanceStatistics) -> Floats:
    """A small world needs strong far repulsion and pivot springs; a wide mesh needs neither."""
    width = np.minimum(statistics.mean, 35) / 5
    variation = np.maximum(statistics.variation, 0.1) / 0.25
    square = statistics.mean**2
    pivot_strength = 0.6 * square / (width**1.5 * variation**0.75 * PIVOT_GROUP_SIZE)
    far_strength = 11 / (np.sqrt(variation) * FAR_COUNT)
    columns = [pivot_strength, 0.6 * square, far_strength, 0.015 * square]
    return np.column_stack(columns).astype(np.float32)


def _build_schedule(parameters: Parameters, iterations: int, is_converged: bool) -> Floats:
    """A converged start keeps the final gains throughout."""
    progress = np.linspace(0, 1, iterations)
    momentum = np.interp(progress, [0, 1], parameters.momentum)
    decay = (1 - progress) ** parameters.rate_exponent
    # Steps are stable up to a rate of 1 + momentum.
    rate = 0.97 * (1 + momentum) * (parameters.final_rate + (1 - parameters.final_rate) * decay)
    progress = np.maximum(progress, is_converged)
    gains = [
        np.exp(np.interp(progress * (len(knots) - 1), range(len(knots)), np.log(knots)))
        for knots in parameters.gains
    ]
    return np.column_stack([rate, momentum, *gains]).astype(np.float32)


def _build_cell_transforms(seed: int, iterations: int, dim: int) -> Floats:
    """Rotate and shift the grid of cells at random, so that the curve's discontinuities move."""
    draws = generate_fractions(seed, 6, iterations)
    transforms = np.zeros((iterations, 3, 4))
    transforms[:, :, :3] = np.eye(3) * CELLS_PER_HOP
    for angle, (a, b) in zip(draws[:3], [(0, 1), (1, 2), (0, 1)][: 2 * dim - 3], strict=False):
        plane = (transforms[:, a] + 1j * transforms[:, b]) * np.exp(2j * np.pi * angle)[:, None]
        transforms[:, a], transforms[:, b] = plane.real, plane.imag
    transforms[:, :dim, 3] = 8192 * (1 + draws[3 : 3 + dim].T)
    return transforms.astype(np.float32)
