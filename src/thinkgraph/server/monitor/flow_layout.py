"""Positions in 3D for a large graph, in which every edge points along the x axis."""

import numpy as np
from numpy.typing import NDArray

from thinkgraph.layout import force_layout

_ITERATIONS = 30
_LENGTH = 3.0
"""The length along x, in multiples of the diameter."""


def compute_flow_positions(predecessors: list[list[int]]) -> NDArray[np.float64]:
    """Return a point for each node, given the earlier nodes that it waits for.

    x is the node's layer. y and z come from a force-directed layout, less each layer's centre.
    """
    depths = [0] * len(predecessors)
    for node, others in enumerate(predecessors):
        if others:
            depths[node] = 1 + max([depths[other] for other in others])
    edges = [(other, node) for node, others in enumerate(predecessors) for other in others]
    layers = np.array(depths)
    # One thread leaves the other cores to the script.
    points = force_layout(
        np.array(edges, dtype=np.int64).reshape(-1, 2),
        len(layers),
        iterations=_ITERATIONS,
        threads=1,
    ).positions.astype(np.float64)
    sizes = np.bincount(layers)
    centroids = np.column_stack([np.bincount(layers, column) / sizes for column in points.T])
    points -= centroids[layers]
    section = points @ np.linalg.eigh(points.T @ points).eigenvectors[:, :0:-1]
    section /= 2 * np.abs(section).max() or 1
    x = layers / max(len(sizes) - 1, 1) * _LENGTH
    if sizes.max() ** 2 < len(layers):  # A long, thin graph is wound into a helix.
        angles = x / _LENGTH * 2 * np.pi * len(sizes) ** 0.25
        section = section / 5 + np.column_stack([np.cos(angles), np.sin(angles)]) / 2
    return np.column_stack([x, section])
