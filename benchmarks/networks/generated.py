"""Connected networks of known kinds, as (m, 2) arrays, numbered in a random order."""

import numpy as np


def shuffle_nodes(edges, seed=0):
    """Generators number neighbours alike, which would flatter the caches."""
    random = np.random.default_rng(seed)
    return random.permutation(edges.max() + 1)[random.permutation(edges)]


def generate_lattice(*sides):
    grid = np.arange(np.prod(sides)).reshape(sides)
    along = [np.moveaxis(grid, axis, 0) for axis in range(len(sides))]
    return shuffle_nodes(
        np.vstack([np.column_stack([g[:-1].ravel(), g[1:].ravel()]) for g in along])
    )


def generate_ring(n):
    return shuffle_nodes(np.column_stack([np.arange(n), (np.arange(n) + 1) % n]))


def generate_balanced_tree(branching, n):
    children = np.arange(1, n)
    return shuffle_nodes(np.column_stack([(children - 1) // branching, children]))


def generate_random_tree(n, seed=0):
    children = np.arange(1, n)
    return shuffle_nodes(
        np.column_stack([np.random.default_rng(seed).integers(children), children])
    )


def generate_star(leaves):
    return generate_balanced_tree(leaves, leaves + 1)


def generate_hubs(count, leaves):
    """A ring of hubs, each with its own leaves."""
    centres = np.arange(count)
    spokes = np.column_stack([centres.repeat(leaves), count + np.arange(count * leaves)])
    return shuffle_nodes(np.vstack([np.column_stack([centres, (centres + 1) % count]), spokes]))


def generate_power_law(n, edge_count, seed=0):
    """Chung-Lu with a degree exponent of 2.5, over a random tree that keeps it connected."""
    ends = n * np.random.default_rng(seed).random((edge_count - n + 1, 2)) ** 3
    return shuffle_nodes(np.vstack([ends.astype(np.int64), generate_random_tree(n, seed)]))


def generate_scale_free(n, links, seed=0):
    """Preferential attachment: each new node links to the ends of random earlier edges."""
    draws = np.random.default_rng(seed).random((n, links)).tolist()
    ends = [0, 1]
    for node in range(2, n):
        for target in {ends[int(draw * len(ends))] for draw in draws[node]}:
            ends += [node, target]
    return shuffle_nodes(np.reshape(ends, (-1, 2)))


def generate_planted_partition(count, size, inner_degree=8, outer_degree=2, seed=0):
    """Communities of equal size. Unlike the others, it is unshuffled: node i is in i // size."""
    random, n = np.random.default_rng(seed), count * size
    sources = random.integers(n, size=n * inner_degree // 2)
    inner = np.column_stack(
        [sources, sources // size * size + random.integers(size, size=len(sources))]
    )
    return np.vstack([inner, random.integers(n, size=(n * outer_degree // 2, 2))])
