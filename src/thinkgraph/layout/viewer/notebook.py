"""The viewer from Python: in a notebook's output, or saved as a page."""

from typing import Any

from thinkgraph.layout.api import force_layout
from thinkgraph.layout.attributes import build_layout_arguments, choose_method
from thinkgraph.layout.network import Network
from thinkgraph.layout.result import Layout
from thinkgraph.layout.viewer.display import View, build_plain_network
from thinkgraph.layout.viewer.scene import build_scene


def view(
    network: Any,
    layout: Layout | None = None,
    *,
    title: str = "",
    color: str | None = None,
    size: str | None = None,
    label: str | None = None,
    height: int = 560,
    method: str | None = None,
) -> View:
    """Build the 3D view of a network.

    Args:
        network: A `Network`, a NetworkX graph or a `Layout`.
        layout: Its positions. By default they are computed.
        title: The heading of the view.
        color: The node attribute that colours the nodes at first.
        size: The node attribute that sizes them.
        label: The node attribute that names them.
        height: The height in a notebook, in pixels.
        method: The layout method, if `layout` is not given. By default "auto" or "cluster",
            whichever suits the network. The view says which.

    Returns:
        An object that Jupyter displays, and whose `save(path)` writes one HTML file.

    Raises:
        NetworkError: An attribute does not exist, or `layout` is of another network.
    """
    if isinstance(network, Layout):
        layout = layout or network
        network = build_plain_network(network.nodes, network.edges)
    elif not isinstance(network, Network):
        network = Network.from_networkx(network)
    explanation = None
    if layout is None:
        arguments = build_layout_arguments(network, method=method)
        arguments["method"], explanation = choose_method(arguments)
        layout = force_layout(**arguments)
    scene = build_scene(
        network, layout.positions, title, color, size, label, layout.method, explanation
    )
    return View(scene, height)
