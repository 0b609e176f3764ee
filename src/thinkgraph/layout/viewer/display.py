"""A scene as an object that Jupyter displays."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from html import escape
from os import PathLike

from thinkgraph.layout.arrays import Floats, Integers
from thinkgraph.layout.network import Network, convert_node_id
from thinkgraph.layout.viewer.page import render_page, write_page
from thinkgraph.layout.viewer.scene import Scene, build_scene

# A notebook stores its outputs, and displays a cell's last value without a request.
MAX_IMPLICIT_ITEMS = 500_000


@dataclass(frozen=True)
class View:
    """A picture that Jupyter displays, and that can be saved as one HTML file."""

    scene: Scene = field(repr=False)
    height: int = 560

    def save(self, path: str | PathLike[str]) -> None:
        """Write the view as a self-contained HTML page, atomically.

        Args:
            path: The file to create or replace.

        Raises:
            OSError: The file cannot be written.
        """
        write_page(self.scene, path)

    def _repr_html_(self) -> str:
        page = escape(render_page(self.scene))
        return (
            f'<iframe title="Network" sandbox="allow-scripts allow-downloads" srcdoc="{page}" '
            f'style="width: 100%; height: {self.height:d}px; border: 0"></iframe>'
        )


def build_plain_network(nodes: Sequence[Hashable], edges: Integers) -> Network:
    """A layout's nodes and edges as a network without attributes."""
    return Network(list(map(convert_node_id, nodes)), edges)


def render_layout_html(nodes: Sequence[Hashable], edges: Integers, positions: Floats) -> str:
    """What Jupyter displays for a layout."""
    if len(nodes) + len(edges) > MAX_IMPLICIT_ITEMS:
        return (
            f"<p>A layout of {len(nodes):,} nodes and {len(edges):,} edges. "
            "To show it, call <code>thinkgraph.layout.view(layout)</code>.</p>"
        )
    return View(build_scene(build_plain_network(nodes, edges), positions))._repr_html_()
