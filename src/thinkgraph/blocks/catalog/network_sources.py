"""Blocks that create networks, and save them."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import polars as pl

from thinkgraph.blocks.columns import require_column
from thinkgraph.blocks.context import note
from thinkgraph.blocks.errors import BlockError
from thinkgraph.blocks.networks.building import build_knn_edges, restrict_to_nodes
from thinkgraph.blocks.networks.value import NetworkValue, translate_network_errors
from thinkgraph.blocks.params import (
    Column,
    Columns,
    ColumnsOf,
    Range,
    ReadPath,
    Suffixes,
    WritePath,
)
from thinkgraph.blocks.plots.channels import to_axis_values
from thinkgraph.blocks.spec import block
from thinkgraph.blocks.table import Table
from thinkgraph.blocks.transforms.clustering.points import build_point_matrix
from thinkgraph.blocks.transforms.reshaping import build_reshaped_table
from thinkgraph.layout.network import Network


@block(group="Networks")
def load_network(
    path: ReadPath,
    nodes: ReadPath | None = None,
    source: str | None = None,
    target: str | None = None,
    header: bool | None = None,
    directed: bool = False,
    sheet: str | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    decimal: Literal[".", ","] | None = None,
) -> NetworkValue:
    """Read a network from a file, with the attributes of its nodes and edges.

    Args:
        path: A table of edges, an adjacency matrix or list, JSON, GraphML, GEXF, GML, DOT, Pajek,
            SIF, Matrix Market or METIS. It may be compressed.
        nodes: A table of the nodes' attributes, with their ids in its `id` or first column.
        source: In a table of edges, the column of sources, if its name does not tell.
        target: Likewise, the column of targets.
        header: Whether a table of edges starts with column names, if its content does not tell.
        directed: The edges have a direction, although the file does not say so.
        sheet: The sheet of a workbook, the table of a database, or the file of an archive.
        separator: The character between the fields of a table of edges, or "tab" or "space".
        encoding: The text's encoding, such as "cp1250", if the detected one is wrong.
        decimal: The decimal mark in tables. The other one then groups thousands.
    """
    from thinkgraph.layout.formats import read_network

    with translate_network_errors():
        network = read_network(
            path, nodes, source=source, target=target, header=header, directed=directed,
            sheet=sheet, separator=separator, encoding=encoding, decimal=decimal, on_note=note,
        )  # fmt: skip
    return NetworkValue(network)


@block(group="Data")
def sample_network(
    name: Literal["miserables", "karate", "florence"] = "miserables",
) -> NetworkValue:
    """A small, well-known network to practise on.

    Args:
        name: Characters who meet in Les Misérables (Knuth), friends in a karate club that split
            (Zachary), or marriages between families of Florence (Padgett).
    """
    import networkx

    graph = {
        "miserables": networkx.les_miserables_graph,
        "karate": networkx.karate_club_graph,
        "florence": networkx.florentine_families_graph,
    }[name]()
    return NetworkValue(Network.from_networkx(graph))


@block(group="Networks")
def network_from_edges(
    table: Table,
    nodes: Table | None = None,
    source: Column | None = None,
    target: Column | None = None,
    weight: Column | None = None,
    node_id: Annotated[Column | None, ColumnsOf("nodes")] = None,
    directed: bool = False,
) -> NetworkValue:
    """A network with an edge for each row of a table.

    Args:
        table: The edges. Its other columns become their attributes.
        nodes: A row of attributes for each node.
        source: Where each edge starts. By default a column with such a name, or the first.
        target: Where each edge ends. By default a column with such a name, or the second.
        weight: How strong each edge is, by default the column `weight` if there is one.
        node_id: The column of the nodes that the edges refer to, by default `id` or the first.
        directed: Whether an edge leads only from its source to its target.
    """
    from thinkgraph.layout.formats.frames import build_network_from_frame

    for name in filter(None, (source, target)):
        require_column(name, table.kinds)
    edges = table.frame
    if weight is not None:
        others = [name for name in edges.columns if name.lower() != "weight"]
        edges = edges[others].with_columns(table.column(weight).alias("weight"))
    with translate_network_errors():
        network = replace(build_network_from_frame(edges, source, target), directed=directed)
        network.weights()
    if nodes is None:
        return NetworkValue(network)
    default_id = next(
        (name for name in nodes.kinds if name.lower() == "id"), nodes.frame.columns[0]
    )
    return NetworkValue(restrict_to_nodes(network, nodes.column(node_id or default_id)), rows=nodes)


@block(group="Networks")
def network_from_neighbours(
    table: Table,
    neighbours: Annotated[int, Range(1, 100)] = 5,
    columns: Columns = (),
    standardise: bool = True,
) -> NetworkValue:
    """A network with a node for each row, linked to the rows that are most like it.

    Args:
        neighbours: How many rows each row links to.
        columns: What rows are compared by, by default all the columns of numbers.
        standardise: Give each column the same weight, whatever its units.
    """
    points, used = build_point_matrix(table, columns, standardise)
    network = Network([*range(1, len(points) + 1)], build_knn_edges(points, neighbours))
    return NetworkValue(network, rows=table, source_columns=tuple(used))


@block(group="Plots")
def point_cloud(
    table: Table,
    x: Column = "map_x",
    y: Column = "map_y",
    z: Column = "map_z",
    color: Column | None = None,
) -> NetworkValue:
    """A scatter plot in 3D, to turn and zoom. By default it shows a 3D embedding.

    Args:
        x: The first axis. Each axis is scaled to the same spread.
        y: The second axis.
        z: The third axis.
        color: Colours the points by this column, by default the third axis.
    """
    points = np.column_stack([to_axis_values(table.column(name)) for name in (x, y, z)])
    is_complete = np.isfinite(points).all(axis=1)
    if not is_complete.any():
        raise BlockError(f'There is nothing to draw: no row has all of "{x}", "{y}" and "{z}".')
    if not is_complete.all():
        note(f"Rows left out for a missing value: {(~is_complete).sum():,}.")
    points = points[is_complete] - points[is_complete].mean(axis=0)
    # The viewer sizes its dots for nodes that are about one unit apart.
    spread = points.std(axis=0)
    points *= np.cbrt(len(points)) / np.where(np.ptp(points, axis=0) * spread > 0, spread, np.inf)
    return NetworkValue(
        Network((np.flatnonzero(is_complete) + 1).tolist(), np.empty((0, 2), np.int32)),
        rows=table.take(pl.Series(is_complete), "point_cloud", (x, y, z)),
        source_columns=(x, y, z),
        positions=points.astype(np.float32),
        color=table.column(color or z).name,
    )


@block(group="Networks")
def node_table(network: NetworkValue) -> Table:
    """A row for each node, with its attributes, community, centrality and position."""
    frame, rows = network.frame, network.rows
    if rows is None:
        return Table(frame)
    sources = {name: network.source_columns for name in frame.columns if name not in rows.kinds}
    if network.source_columns:
        return rows.add_non_replayable_columns(frame, "network_from_neighbours", sources)
    return build_reshaped_table(
        rows, frame, "node_table", {name: [name] for name in rows.kinds} | sources
    )


@block(group="Export")
def save_network(
    network: NetworkValue, path: Annotated[WritePath, Suffixes(NetworkValue.formats)]
) -> Path:
    """Write a network to a file.

    Args:
        path: Ending in .html for the 3D view as one page, .csv for the nodes, or .json,
            .graphml or .gexf for other programs.
    """
    network.save(path)
    return path
