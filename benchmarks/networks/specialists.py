# /// script
# requires-python = ">=3.11"
# dependencies = ["networkit>=11.2", "s-gd2>=1.8.1", "scipy"]
# ///
"""The best at one thing each, in 3D: s_gd2 at stress, NetworKit's PivotMDS at speed.

Run by uv in an environment of its own, on a directory of NAME.npy edge lists. Writes NAME.PEER.npz.
"""

import sys
import time
from pathlib import Path

import networkit
import numpy as np
import s_gd2
from scipy.sparse import coo_array
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import squareform


def run_pivot_mds(edges, n):
    graph = networkit.Graph(n)
    for source, target in edges.tolist():
        graph.addEdge(source, target)

    def run():
        layout = networkit.viz.PivotMDS(graph, 3, 50)
        layout.run()
        return layout.getCoordinates()

    return run


def run_sgd(edges, n):
    graph = coo_array((np.ones(len(edges)), tuple(edges.T)), shape=(n, n)).tocsr()

    def run():
        hops = squareform(shortest_path(graph, directed=False, unweighted=True))
        return s_gd2.mds_direct(n, hops, hops**-2, num_dimensions=3, random_seed=1)

    return run


def main(directory):
    for path in directory.glob("*.npy"):
        edges = np.load(path)
        n = int(edges.max()) + 1
        runs = {"PivotMDS": run_pivot_mds(edges, n), "s_gd2": run_sgd(edges, n)}
        runs["PivotMDS"]()
        for peer, run in runs.items():
            start_time = time.perf_counter()
            positions = run()
            seconds = time.perf_counter() - start_time
            np.savez(directory / f"{path.stem}.{peer}.npz", seconds=seconds, positions=positions)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
