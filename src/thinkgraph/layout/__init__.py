"""Positions for networks. Each name is imported when first used, so that commands start quickly."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from thinkgraph.layout.api import force_layout as force_layout
    from thinkgraph.layout.api import layout_frames as layout_frames
    from thinkgraph.layout.backends.choice import BackendStatus as BackendStatus
    from thinkgraph.layout.backends.choice import backend_statuses as backend_statuses
    from thinkgraph.layout.backends.choice import warm_up as warm_up
    from thinkgraph.layout.errors import BackendUnavailable as BackendUnavailable
    from thinkgraph.layout.errors import LayoutCancelled as LayoutCancelled
    from thinkgraph.layout.errors import LayoutError as LayoutError
    from thinkgraph.layout.errors import LayoutTooLarge as LayoutTooLarge
    from thinkgraph.layout.formats import read_network as read_network
    from thinkgraph.layout.formats import write_network as write_network
    from thinkgraph.layout.network import Network as Network
    from thinkgraph.layout.network import NetworkError as NetworkError
    from thinkgraph.layout.result import Layout as Layout
    from thinkgraph.layout.viewer.notebook import view as view

_MODULE_BY_NAME = {
    "force_layout": "api",
    "layout_frames": "api",
    "BackendStatus": "backends.choice",
    "backend_statuses": "backends.choice",
    "warm_up": "backends.choice",
    "BackendUnavailable": "errors",
    "LayoutCancelled": "errors",
    "LayoutError": "errors",
    "LayoutTooLarge": "errors",
    "Layout": "result",
    "read_network": "formats",
    "write_network": "formats",
    "Network": "network",
    "NetworkError": "network",
    "view": "viewer.notebook",
}
__all__ = list(_MODULE_BY_NAME)


def __getattr__(name: str) -> object:
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_BY_NAME[name]}"), name)


def __dir__() -> list[str]:
    return __all__
