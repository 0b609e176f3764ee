"""Blocks that analyse a network and lay it out."""

from dataclasses import replace
from typing import Annotated, Literal

import numpy as np

from thinkgraph.blocks.context import note, progress, threads
from thinkgraph.blocks.networks.value import NetworkValue, compute_layout, translate_network_errors
from thinkgraph.blocks.params import Range, Seed
from thinkgraph.blocks.spec import block


@block(group="Networks")
def communities(
    network: NetworkValue, resolution: Annotated[float, Range(0.001, 1_000)] = 1.0, seed: Seed = 0
) -> NetworkValue:
    """Find groups of nodes that link mostly to each other, and colour the nodes by them.

    It uses the Louvain method, with the edges' weights, and adds the attribute `community`.

    Args:
        resolution: A higher one gives more and smaller communities.
        seed: Another seed visits the nodes in another order.
    """
    from thinkgraph.layout.communities import find_communities

    graph = network.network
    progress(message="Finding communities")
    with translate_network_errors():
        indices = find_communities(graph.edges, len(graph.ids), graph.weights(), resolution, seed)
    note(f"Communities: {indices.max(initial=-1) + 1:,}.")
    name = network.make_attribute_name("community")
    labels = [f"C{number}" for number in (indices + 1).tolist()]
    return replace(network, network=graph.with_attributes(**{name: labels}), color=name)


@block(group="Networks")
def centrality(
    network: NetworkValue,
    measure: Literal["pagerank", "degree", "betweenness", "closeness"] = "pagerank",
    seed: Seed = 0,
) -> NetworkValue:
    """Measure how important each node is, add that as an attribute, and size the nodes by it.

    Args:
        measure: PageRank is high for a node with strong links from important nodes. Degree counts
            its edges. Betweenness is the share of shortest paths that pass through it. Closeness
            is the mean of 1 / distance from the other nodes.
        seed: Picks the nodes from which paths are followed, in a large network.
    """
    from thinkgraph.blocks.networks.centrality import compute_pagerank, compute_path_centralities

    graph = network.network
    with translate_network_errors():
        if measure == "degree":
            values = np.bincount(graph.edges.ravel(), minlength=len(graph.ids)).tolist()
        elif measure == "pagerank":
            values = compute_pagerank(graph).tolist()
        else:
            values = compute_path_centralities(graph, seed)[measure].tolist()
    name = network.make_attribute_name(measure)
    return replace(network, network=graph.with_attributes(**{name: values}), size=name)


@block(group="Networks", title="3D layout")
def layout_network(
    network: NetworkValue,
    dimensions: Literal[3, 2] = 3,
    color: str | None = None,
    size: str | None = None,
    label: str | None = None,
    seed: Seed = 0,
    method: Literal["recommended", "auto", "cluster"] = "recommended",
) -> NetworkValue:
    """Place the nodes so that linked ones lie close, and show them in a view to turn and search.

    Args:
        dimensions: 2 gives a flat picture.
        color: The attribute that colours the nodes, by default their community.
        size: The attribute that sizes them, by default the last centrality or else their degree.
        label: The attribute that names them, by default `label`, `name` or their id.
        seed: Another seed gives another arrangement.
        method: `auto` keeps distances, and `cluster` separates communities. `recommended` chooses
            between them from the network's structure.
    """
    from thinkgraph.layout.viewer.scene import resolve_initial_attributes

    color, size = color or network.color, size or network.size
    with translate_network_errors():
        resolve_initial_attributes(network.merge_attributes(), color, size, label)
        layout, explanation = compute_layout(
            network.network,
            dim=dimensions,
            seed=seed,
            method=None if method == "recommended" else method,
            progress=lambda done, total: progress(done / max(total, 1), "Placing nodes"),
            threads=threads(),
        )
    note(explanation)
    return replace(
        network,
        positions=layout.positions,
        method=layout.method,
        color=color,
        size=size,
        label=label,
    )
