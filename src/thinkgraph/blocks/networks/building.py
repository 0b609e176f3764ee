"""Networks from tables."""

from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from thinkgraph.blocks.errors import BlockError
from thinkgraph.layout.network import Network


def restrict_to_nodes(network: Network, keys: pl.Series) -> Network:
    """Return the same edges among the nodes `keys`, in their order. Ids match by their text.

    Raises:
        BlockError: A key is missing or repeated, or an edge names a node that is not a key.
    """
    listed = keys.cast(pl.String)
    for row in (listed.is_null() | ~listed.is_first_distinct()).arg_true()[:1]:
        problem = "is empty" if listed[row] is None else f'repeats "{listed[row]}"'
        raise BlockError(f'In row {row + 1} of the nodes, "{keys.name}" {problem}.')
    named = pl.Series(network.ids).cast(pl.String)
    indices = named.replace_strict(listed, range(len(listed)), default=-1, return_dtype=pl.Int32)
    edges = indices.to_numpy()[network.edges]
    for row, end in np.argwhere(edges < 0)[:1]:
        raise BlockError(
            f'The edge in row {row + 1} names "{named[int(network.edges[row, end])]}", '
            f'which is not in the column "{keys.name}" of the nodes.'
        )
    ids = keys if keys.dtype.is_integer() else listed
    return replace(network, ids=ids.to_list(), edges=edges)


def build_knn_edges(points: NDArray[np.float64], neighbours: int) -> NDArray[np.int32]:
    """Return an edge for each pair of `points` where either is among the other's `neighbours`."""
    from thinkgraph.blocks.transforms.clustering.neighbours import find_nearest_neighbours

    nearest = find_nearest_neighbours(points, points, min(neighbours + 1, len(points)))[1]
    own = np.arange(len(points), dtype=np.int64)[:, None]
    others = nearest != own
    # Among equal rows, one may not find itself, and then has a neighbour too many.
    others[others.all(axis=1), -1] = False
    pairs = (np.minimum(own, nearest) << 32 | np.maximum(own, nearest))[others]
    pairs.sort()
    pairs = pairs[np.diff(pairs, prepend=-1) > 0]
    return np.column_stack([pairs >> 32, pairs & 0xFFFFFFFF]).astype(np.int32)
