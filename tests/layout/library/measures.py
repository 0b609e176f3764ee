import numpy as np
from scipy.spatial import KDTree


def compute_edge_lengths(edges, positions):
    edges = np.asarray(edges)
    return np.linalg.norm(positions[edges[:, 0]] - positions[edges[:, 1]], axis=1)


def compute_min_distance(positions):
    return KDTree(positions).query(positions, k=2)[0][:, 1].min()


def compute_aspect_ratio(positions):
    """The spread along the narrowest axis, over that along the widest."""
    spreads = np.linalg.svd(positions - positions.mean(axis=0), compute_uv=False)
    return spreads[-1] / spreads[0]


def build_disjoint_union(*networks):
    """One edge list, and each network's nodes in it."""
    firsts = np.cumsum([0, *(edges.max() + 1 for edges in networks)])
    edges = np.vstack([edges + first for edges, first in zip(networks, firsts, strict=False)])
    return edges, np.split(np.arange(firsts[-1]), firsts[1:-1])
