"""Draw layouts side by side, to see what the figures cannot: folds and tangles."""

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure


def save_sheet(path, drawings, columns=4):
    """`drawings` maps a title to (edges, positions). 3D ones are seen a little off their axes."""
    rows = -(-len(drawings) // columns)
    figure = Figure(figsize=(4.5 * columns, 4.5 * rows), layout="constrained")
    for index, (title, (edges, positions)) in enumerate(drawings.items()):
        points = _project_to_plane(positions)
        axes = figure.add_subplot(rows, columns, index + 1, title=title, aspect="equal")
        width = np.clip(25 / len(edges) ** 0.5, 0.08, 1)
        axes.add_collection(LineCollection(points[edges, :2], lw=width, color="#456", alpha=0.5))
        order = np.argsort(points[:, -1])
        size = np.clip(4000 / len(points), 0.05, 15)
        axes.scatter(*points[order, :2].T, s=size, c=points[order, -1], lw=0, zorder=3)
        axes.set_axis_off()
    figure.savefig(path, dpi=100)


def _project_to_plane(positions):
    centred = positions - positions.mean(axis=0)
    points = centred @ np.linalg.eigh(centred.T @ centred).eigenvectors[:, ::-1]
    if points.shape[1] == 2:
        return points
    return points @ np.linalg.qr([[1, 0.1, 0], [0, 1, 0], [0.3, 0.35, 1]]).Q
