"""Plots, clusters, networks and layers, at 10,000 and 1,000,000 rows.

Usage: python -m benchmarks.charts [PART...]
"""

import json
import sys
import tempfile
from functools import cache, partial
from pathlib import Path

import networkx as nx
import numpy as np
import polars as pl
from sklearn.cluster import DBSCAN, KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import scale

from benchmarks.measuring import print_table, select_parts, time_call
from thinkgraph.blocks.catalog import clusters, layers, network_sources, networks, plots, samples
from thinkgraph.blocks.catalog.learners import logistic_regression
from thinkgraph.blocks.catalog.scoring import train
from thinkgraph.blocks.table import Table
from thinkgraph.blocks.transforms.clustering.neighbours import find_nearest_neighbours

ROW_COUNTS = (10_000, 1_000_000)
WARM_UP_ROWS = 300
TWO_COLUMNS = ["x1", "x2"]


@cache
def make_blobs(rows):
    return samples.generate_blobs(rows, columns=10, blobs=5, spread=1.5, seed=1)


@cache
def make_edge_table(rows):
    """Five edges a node, nine in ten of them inside a group of 100 nodes."""
    rng, nodes = np.random.default_rng(0), rows // 5
    source = rng.integers(nodes, size=rows)
    same_group = source // 100 * 100 + rng.integers(100, size=rows)
    target = np.where(rng.random(rows) < 0.9, same_group, rng.integers(nodes, size=rows))
    return Table(pl.DataFrame({"source": source, "target": target}))


@cache
def make_network(rows):
    return network_sources.network_from_edges(make_edge_table(rows))


def time_at_each_size(name, run_block, make_input):
    print(name, file=sys.stderr)
    run_block(make_input(WARM_UP_ROWS))
    runs = [time_call(partial(run_block, make_input(rows))) for rows in ROW_COUNTS]
    return [name, *(f"{seconds:.3f}" for seconds, _ in runs)], runs[-1][1]


def print_timings(title, cases):
    header = [title, *(f"{rows:,} rows (s)" for rows in ROW_COUNTS)]
    print_table(header, (time_at_each_size(*case)[0] for case in cases))


def time_plots():
    model = train(make_blobs(WARM_UP_ROWS), logistic_regression(), "class")
    cases = {
        "histogram": partial(plots.histogram, by="class"),
        "bar_chart": partial(plots.bar_chart, value="x1"),
        "box_plot": partial(plots.box_plot, by="class"),
        "scatter_plot": partial(plots.scatter_plot, color="class"),
        "line_chart": partial(plots.line_chart, y=TWO_COLUMNS),
        "correlation": plots.correlation,
        "decision_boundary": partial(plots.decision_boundary, model),
    }

    def measure_case(name, directory):
        row, chart = time_at_each_size(name, cases[name], make_blobs)
        save_seconds = min(
            time_call(partial(chart.save, directory / "chart.svg"))[0] for _ in range(2)
        )
        return [*row, f"{len(json.dumps(chart.spec)) / 1e3:.0f}", f"{save_seconds:.2g}"]

    header = [
        "Plot",
        *(f"{rows:,} rows (s)" for rows in ROW_COUNTS),
        "Its spec (kB)",
        "Saving SVG (s)",
    ]
    with tempfile.TemporaryDirectory() as directory:
        print_table(header, (measure_case(name, Path(directory)) for name in cases))


def time_clusters():
    cases = {
        "k_means": partial(clusters.k_means, clusters=5),
        "dbscan, 2 columns": partial(clusters.dbscan, columns=TWO_COLUMNS),
        "dbscan": clusters.dbscan,
        "hierarchical": clusters.hierarchical,
        "silhouette": partial(clusters.silhouette, cluster="class"),
        "embedding, PCA": clusters.embedding,
        "embedding, t-SNE": partial(clusters.embedding, method="tsne"),
        "network_from_neighbours": network_sources.network_from_neighbours,
    }
    print_timings("Clusters", [(name, run_block, make_blobs) for name, run_block in cases.items()])


def time_networks():
    cases = [("network_from_edges", network_sources.network_from_edges, make_edge_table)]
    cases += [("communities", networks.communities, make_network)]
    for measure in ("degree", "pagerank", "betweenness"):
        cases += [
            (f"centrality, {measure}", partial(networks.centrality, measure=measure), make_network)
        ]
    cases += [("layout_network", networks.layout_network, make_network)]
    cases += [("node_table", network_sources.node_table, make_network)]
    for _, run_block, make_input in cases:
        # Large enough to load the compiled code, which would otherwise count as work.
        run_block(make_input(20_000))
    print_timings("Networks (a row is an edge)", cases)


def time_layers():
    learner = layers.sequential([layers.relu(layers.linear(layers.relu(layers.linear())))])
    cases = [
        (
            "train, two hidden layers of 64",
            partial(train, learner=learner, target="class"),
            make_blobs,
        ),
        ("generate_blobs", samples.generate_blobs, int),
        ("generate_reviews", samples.generate_reviews, int),
    ]
    print_timings("Layers and generators", cases)


def time_peers():
    large_table, medium_table = make_blobs(ROW_COUNTS[1]), make_blobs(100_000)
    network = make_network(ROW_COUNTS[0])
    points_10d = scale(medium_table.frame.drop("class"))
    points_2d = scale(medium_table.frame[TWO_COLUMNS])
    graph = nx.Graph(network.network.edges.tolist())

    def compare_clusters(table, labels):
        index = adjusted_rand_score(table.frame["cluster"].to_physical(), labels)
        return f"adjusted Rand {index:.3f}"

    def compare_betweenness(value, scores):
        our_result = value.frame["betweenness"].to_numpy()[list(scores)]
        return f"largest difference {np.abs(our_result - list(scores.values())).max():.0e}"

    cases = {
        "k-means, 1,000,000 rows; scikit-learn, one start": (
            lambda: clusters.k_means(large_table, 5),
            lambda: KMeans(5, random_state=0).fit_predict(scale(large_table.frame.drop("class"))),
            compare_clusters,
        ),
        "DBSCAN, 100,000 rows of 2, radius 0.1; scikit-learn": (
            lambda: clusters.dbscan(medium_table, 0.1, 10, TWO_COLUMNS),
            lambda: DBSCAN(0.1, min_samples=10, n_jobs=-1).fit_predict(points_2d),
            compare_clusters,
        ),
        "10 nearest neighbours, 100,000 rows of 10; scikit-learn, exact": (
            lambda: find_nearest_neighbours(points_10d, points_10d, 10)[1],
            lambda: (
                NearestNeighbors(algorithm="brute").fit(points_10d).kneighbors(points_10d, 10)[1]
            ),
            lambda our_result, exact: (
                f"recall {(our_result[:, :, None] == exact[:, None]).any(1).mean():.3f}"
            ),
        ),
        "Exact betweenness, 10,000 edges; NetworkX": (
            lambda: networks.centrality(network, "betweenness"),
            lambda: nx.betweenness_centrality(graph),
            compare_betweenness,
        ),
    }

    def measure_case(name, run_ours, run_peer, agreement):
        print(name, file=sys.stderr)
        run_ours()
        (our_time, actual), (peer_time, expected) = time_call(run_ours), time_call(run_peer)
        times = [f"{our_time:.3g}", f"{peer_time:.3g}", f"{peer_time / our_time:.1f}×"]
        return [name, *times, agreement(actual, expected)]

    header = ["Job and peer", "thinkgraph (s)", "Peer (s)", "Ratio", "Agreement"]
    print_table(header, (measure_case(name, *case) for name, case in cases.items()))


def main():
    parts = select_parts([time_plots, time_clusters, time_networks, time_layers, time_peers])
    print("## Plots, clusters, networks and layers\n")
    print(
        "`python -m benchmarks.charts`. Each block is called once as a function, with its default\n"
        "settings, after a small call has loaded its libraries. Tables are five Gaussian blobs\n"
        "in ten columns. Networks have five edges a node, mostly inside groups of 100. A plot's\n"
        "spec and the time to draw it are those of the larger table.\n"
    )
    for part in parts:
        part()


if __name__ == "__main__":
    main()
