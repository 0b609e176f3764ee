"""The value that network blocks exchange: a network and its display settings."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from thinkgraph.blocks.columns import make_unique_name
from thinkgraph.blocks.errors import BlockError
from thinkgraph.blocks.table import Table
from thinkgraph.blocks.values import Panel, Value
from thinkgraph.layout.errors import LayoutError
from thinkgraph.layout.formats.cells import unify_value_types
from thinkgraph.layout.network import Network
from thinkgraph.layout.result import Layout

MAX_SIZE_WITHOUT_LAYOUT = 20_000
"""Nodes and edges in all. A larger network is drawn only after a layout block."""


@dataclass(frozen=True, eq=False)
class NetworkValue(Value):
    port: ClassVar[str] = "network"
    formats: ClassVar[tuple[str, ...]] = (".html", ".json", ".graphml", ".gexf", ".csv")

    network: Network
    rows: Table | None = None
    """The table whose rows the nodes are, if they are."""
    source_columns: tuple[str, ...] = ()
    """The columns of `rows` from which the edges were made."""
    positions: NDArray[np.float32] | None = None
    color: str | None = None
    size: str | None = None
    label: str | None = None
    method: str | None = None
    """The layout method that computed `positions`."""

    def make_attribute_name(self, name: str) -> str:
        """A name for a new attribute, numbered if the nodes have one of that name."""
        columns = () if self.rows is None else self.rows.kinds
        return make_unique_name(name, {*columns, *self.network.node_attributes})

    def merge_attributes(self) -> Network:
        """The network with the table's columns among its attributes."""
        columns = {} if self.rows is None else self.rows.frame.to_dict(as_series=False)
        return replace(
            self.network,
            node_attributes=columns | self.network.node_attributes,
            table_columns=self.network.table_columns.union(columns),
        )

    @cached_property
    def frame(self) -> pl.DataFrame:
        """A row for each node."""
        columns = [
            pl.Series(name, unify_value_types(values)[1])
            for name, values in self.network.node_attributes.items()
        ]
        if self.rows is not None:
            nodes = self.rows.frame.with_columns(columns)
        else:
            key = make_unique_name("id", self.network.node_attributes)
            nodes = pl.DataFrame([pl.Series(key, unify_value_types(self.network.ids)[1]), *columns])
        for axis, values in zip(
            "xyz", () if self.positions is None else self.positions.T, strict=False
        ):
            nodes = nodes.with_columns(
                pl.Series(make_unique_name(f"layout_{axis}", nodes.columns), values)
            )
        return nodes

    def summary(self) -> dict[str, Any]:
        return {"nodes": len(self.network.ids), "edges": len(self.network.edges)}

    def headline(self) -> str:
        return f"{len(self.network.ids):,} nodes, {len(self.network.edges):,} edges"

    def panels(self) -> list[Panel]:
        is_small = len(self.network.ids) + len(self.network.edges) <= MAX_SIZE_WITHOUT_LAYOUT
        if is_small or self.positions is not None:
            return [{"kind": "network"}, {"kind": "table"}]
        advice = "To see a network of this size, wire it into a 3D layout block."
        return [{"kind": "text", "title": self.headline(), "text": advice}, {"kind": "table"}]

    def scene(self) -> dict[str, Any]:
        from thinkgraph.layout.attributes import get_stored_positions
        from thinkgraph.layout.viewer.scene import build_scene

        with translate_network_errors():
            positions, method = self.positions, self.method
            if positions is None:
                positions = get_stored_positions(self.network)
            if positions is None:
                layout = compute_layout(self.network)[0]
                positions, method = layout.positions, layout.method
            return build_scene(
                self.merge_attributes(), positions, "", self.color, self.size, self.label, method
            )

    def save(self, path: Path) -> None:
        from thinkgraph.layout.formats import write_network
        from thinkgraph.layout.viewer.page import write_page

        with translate_network_errors():
            if path.suffix.lower() == ".html":
                write_page(self.scene(), path)
            else:
                network = self.merge_attributes()
                if self.positions is not None:
                    network = network.with_positions(self.positions)
                write_network(network, path)


def compute_layout(network: Network, **options: Any) -> tuple[Layout, str]:
    """Return `force_layout` of `network` with `options`, and a sentence on its method."""
    from thinkgraph.layout import force_layout
    from thinkgraph.layout.attributes import build_layout_arguments, choose_method
    from thinkgraph.layout.backends.choice import CPU_FROM

    arguments = build_layout_arguments(network, **options)
    arguments["method"], explanation = choose_method(arguments)
    if len(network.ids) + len(network.edges) // 10 < CPU_FROM:
        # Otherwise the positions would depend on whether another block has loaded Numba.
        arguments["backend"] = "numpy"
    return force_layout(**arguments), explanation


@contextmanager
def translate_network_errors() -> Iterator[None]:
    """Raise BlockError in place of LayoutError."""
    try:
        yield
    except LayoutError as error:
        raise BlockError(str(error)) from None
