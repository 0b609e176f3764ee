"""What a layout returns."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from thinkgraph.layout.arrays import Floats, Integers


@dataclass(frozen=True, eq=False)
class Layout:
    """Positions for the nodes of a network, and how they were found."""

    positions: Floats = field(repr=False)
    """(n, dim) float32, a row for each of `nodes`."""
    nodes: Sequence[Hashable] = field(repr=False)
    edges: Integers = field(repr=False)
    """(m, 2) rows of `positions`, in the order given."""
    method: str
    iterations: int
    """How many have run: fewer than `total_iterations` in all frames but the last."""
    total_iterations: int
    backend: str
    reason: str
    """Why that back end ran."""

    def by_node(self) -> dict[Hashable, Floats]:
        """Return a dict from each node to its point, as `networkx.draw` takes it."""
        return dict(zip(self.nodes, self.positions, strict=True))

    def _repr_html_(self) -> str:
        from thinkgraph.layout.viewer.display import render_layout_html

        return render_layout_html(self.nodes, self.edges, self.positions)
